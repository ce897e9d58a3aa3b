"""Gumbel AlphaZero's tree search, guided by any evaluator, as the function `tree_search` and as an agent."""

import functools
import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from chain_reaction_env import BatchAgent, Positions, Rules, State
from chain_reaction_env.agents.base import check_noise
from chain_reaction_env.plumbing.arrays import as_numpy
from chain_reaction_env.plumbing.checks import one_of, whole, within
from chain_reaction_env.plumbing.threads import check_for_stop

from ..kernels import gumbel

# An evaluator maps n unfinished positions to logits of shape (n, cells) and values of shape (n,). The values lie
# between -1 and 1, and are for the player to move.
Evaluator = Callable[[Positions], tuple[ArrayLike, ArrayLike]]
SIMULATIONS = 128
MAX_SIMULATIONS = 1_000_000
_VISIT_OFFSET = 50  # the 50 in the formula for `value_scale` in `tree_search`, as in the mctx library
_BYTES_AT_ONCE = 2**30  # the memory limit for the trees. A batch that needs more is searched in parts
_NO_POSITIONS = Positions.initial("2x2", 0)


class Found(NamedTuple):
    """The result of `tree_search` for n positions. The entries of illegal moves are 0."""

    moves: np.ndarray  # (n,) int64
    policy: np.ndarray  # (n, cells) float32: the improved policy, to train on
    values: np.ndarray  # (n,) float32: the mean of all the backed-up values, for the player to move
    visits: np.ndarray  # (n, cells) int32
    move_values: np.ndarray  # (n, cells) float32: each move's mean value, or an estimate if it was not visited


def tree_search(
    positions: Positions,
    evaluator: Evaluator,
    simulations: int = 64,
    noise: np.ndarray | None = None,
    *,
    considered: int = 16,
    value_scale: float = 0.1,
    rescale: bool = True,
) -> Found:
    """Run Gumbel AlphaZero's tree search on many positions together, with one call of `evaluator` for each simulation.

    Args:
        positions: Unfinished positions of a game for two players.
        evaluator: A function from `Positions` to logits of shape (n, cells), and values of shape (n,) from -1 to 1 for
            the player to move.
        simulations: How many positions are added to each tree.
        noise: One random uint64 for each position, which seeds the random choice of moves at the root. With None,
            nothing is random.
        considered: The greatest number of moves that the search considers at the root.
        value_scale: How much values count against logits. A move's value is multiplied by
            `value_scale * (50 + the highest visit count)`, and is then added to the move's logit.
        rescale: Whether the values of a node's moves are stretched to the range from 0 to 1 before being multiplied.

    Returns:
        For each position, the chosen move, the improved policy and the value.

    Example:
        >>> def no_opinion(positions):
        ...     return np.zeros((len(positions), 25)), np.zeros(len(positions))
        >>> tree_search(Positions.initial("5x5", 3), no_opinion).policy.shape
        (3, 25)
    """
    rules = positions.rules
    simulations = whole("simulations", simulations, 0, MAX_SIMULATIONS)
    considered = min(whole("considered", considered, 1, 10**6), rules.cells)
    value_scale = within("value_scale", value_scale, 0, 1e6)
    rescale = one_of("rescale", rescale, (False, True))
    settings = np.array([(value_scale, _VISIT_OFFSET, considered, rescale)], gumbel.SETTINGS)
    rules.require_two_players("tree search")
    if positions.over().any():
        raise ValueError("a finished game has no moves: leave out the positions that are `over()`")
    gumbels = np.zeros((len(positions), rules.cells))  # the random amounts that are added to the root's logits
    if noise is not None:
        check_noise(positions, noise)
        gumbel.draw_gumbels(np.ascontiguousarray(noise), gumbels)
    # A node takes one record, plus 8 bytes for each cell: 4 for a child's index and 4 for a prior probability.
    bytes_per_node = gumbel.node_dtype(rules.dtype).itemsize + 8 * rules.cells
    bytes_per_tree = (simulations + 1) * bytes_per_node
    part_size = max(1, _BYTES_AT_ONCE // bytes_per_tree)
    # An empty batch is searched as one empty part, so that the result's arrays have the right shapes.
    parts = [slice(first, first + part_size) for first in range(0, max(1, len(positions)), part_size)]
    results = [_search(positions[part], evaluator, simulations, gumbels[part], settings) for part in parts]
    # Join the results field by field.
    return results[0] if len(results) == 1 else Found(*map(np.concatenate, zip(*results, strict=True)))


class TreeSearchAgent(BatchAgent):
    """An agent that plays the move that `tree_search` chooses, with no random noise.

    Args:
        evaluator: A function from `Positions` to logits of shape (n, cells), and values of shape (n,) from -1 to 1 for
            the player to move.
        simulations: How many positions are added to each tree.
        considered: The greatest number of moves that the search considers at the root.
        value_scale: How much values count against logits. A move's value is multiplied by
            `value_scale * (50 + the highest visit count)`, and is then added to the move's logit.
        rescale: Whether the values of a node's moves are stretched to the range from 0 to 1 before being multiplied.

    Example:
        >>> def no_opinion(positions):
        ...     return np.zeros((len(positions), 25)), np.zeros(len(positions))
        >>> TreeSearchAgent(no_opinion).select_move(State.from_moves("5x5", [6, 7]))
        6
    """

    def __init__(
        self,
        evaluator: Evaluator,
        simulations: int = SIMULATIONS,
        *,
        considered: int = 16,
        value_scale: float = 0.1,
        rescale: bool = True,
    ) -> None:
        self.evaluator = evaluator
        self.settings: dict[str, Any] = {"considered": considered, "value_scale": value_scale, "rescale": rescale}
        self.simulations = whole("simulations", simulations, 0, MAX_SIMULATIONS)
        self.search(_NO_POSITIONS)  # an empty search checks the settings, so that an invalid one fails here

    def check_rules(self, rules: Rules) -> None:
        rules.require_two_players("tree search")

    def search(self, positions: Positions, noise: np.ndarray | None = None) -> Found:
        """`tree_search` with this agent's evaluator and settings."""
        return tree_search(positions, self.evaluator, self.simulations, noise, **self.settings)

    def select_moves(self, positions: Positions, noise: np.ndarray) -> np.ndarray:
        return self.search(positions).moves

    def move_values(self, state: State) -> dict[int, float]:
        """Each legal move's probability under the search's improved policy."""
        policy = self.search(Positions.of([state])).policy[0]
        return {move: float(policy[move]) for move in state.legal_moves()}


def _search(
    roots: Positions, evaluator: Evaluator, simulations: int, gumbels: np.ndarray, settings: np.ndarray
) -> Found:
    """Search from all the roots together, with one tree for each root.

    In each tree, node 0 is the root, and simulation number s may add node s + 1. `settings` is an array of one record.
    """
    rules = roots.rules
    games = len(roots)
    shape = games, simulations + 1, rules.cells
    forest = gumbel.Forest(
        grids=rules.grid,
        settings=settings,
        nodes=np.zeros(shape[:2], gumbel.node_dtype(rules.dtype)),
        children=np.zeros(shape, np.int32),
        priors=np.empty(shape, np.float32),
        gumbels=gumbels,
        schedule=_schedule(int(settings["considered"][0]), simulations),
        worth=np.empty(rules.cells),
        scores=np.empty(rules.cells),
    )
    forest.nodes["position"][:, 0] = roots.bitboards

    def evaluate(node: int, trees: np.ndarray, positions: Positions) -> None:
        """Evaluate node number `node` in each of `trees`, and back its value up."""
        check_for_stop()
        given_logits, given_values = evaluator(positions)
        logits = np.ascontiguousarray(as_numpy(given_logits), np.float32)
        values = np.ascontiguousarray(as_numpy(given_values), np.float32)
        if logits.shape != (len(trees), rules.cells) or values.shape not in ((len(trees),), (len(trees), 1)):
            raise ValueError(
                f"the evaluator must give logits {len(trees), rules.cells} and values {(len(trees),)}, "
                f"not {logits.shape} and {values.shape}"
            )
        if not gumbel.back_up(forest, node, trees, logits, values.ravel()):
            raise ValueError("the evaluator must give finite logits, and values from -1 to 1: squash them with tanh")

    if games:
        evaluate(node=0, trees=np.arange(games), positions=roots[:])  # the evaluator gets a copy of the roots
    for simulation in range(simulations if games else 0):  # an empty batch needs no simulations
        leaves = gumbel.Leaves(
            games=np.empty(games, np.int64),
            bitboards=np.empty(games, rules.dtype),
            depths=np.empty(games, np.int64),
            last_moves=np.empty(games, np.int16),
        )
        leaf_count = gumbel.descend(forest, simulation, leaves)  # the number of new leaves that need a value
        if leaf_count:
            trees, bitboards, depths, last_moves = (array[:leaf_count] for array in leaves)
            players = ((roots.players[trees] + depths) % 2).astype(np.int8)
            evaluate(simulation + 1, trees, Positions(rules, bitboards, players, last_moves))
    policy = np.zeros(gumbels.shape, np.float32)
    visits = np.zeros(gumbels.shape, np.int32)
    move_values = np.zeros(gumbels.shape, np.float32)
    moves = np.empty(games, np.int64)
    gumbel.conclude(forest, moves, policy, visits, move_values)
    root_values = forest.nodes["value"][:, 0].copy()
    return Found(moves, policy, root_values, visits, move_values)


@functools.lru_cache(maxsize=8)
def _schedule(considered: int, simulations: int) -> np.ndarray:
    """Build the table for sequential halving, which decides how the root's moves share the simulations.

    The simulations are split into equal phases. Each phase visits the remaining moves equally often, and then drops the
    worse half of those moves. With 4 moves and 8 simulations, phase 1 visits all four moves once, and phase 2 visits
    the best two moves twice more.

    If there are m moves, simulation number s picks a move that has had `schedule[m, s]` visits so far. In the example,
    `schedule[4]` is 0, 0, 0, 0, 1, 1, 2, 2.
    """
    # The rows for fewer than two moves stay as 0, 1, 2 and so on, since a single move gets every visit.
    schedule = np.tile(np.arange(simulations, dtype=np.int32), (considered + 1, 1))
    for move_count in range(2, considered + 1):
        phases = math.ceil(math.log2(move_count))
        moves_left = move_count
        visits = 0  # the visits that each remaining move has had
        row: list[int] = []
        while len(row) < simulations:
            rounds = max(1, simulations // (phases * moves_left))  # a round visits each remaining move once
            row += [count for count in range(visits, visits + rounds) for _ in range(moves_left)]
            visits += rounds
            moves_left = max(2, moves_left // 2)
        schedule[move_count] = row[:simulations]
    return schedule
