"""The `search` agent, and the alpha-beta base class that it shares with the `value` agent.

The `search` agent scores the leaves with a hand-written heuristic, and the `value` agent with a learned network. A
position's "noise" is a random number that breaks ties between moves.
"""

import copy
import math
from typing import NoReturn

import numpy as np

from chain_reaction_env import Positions, Rules, State
from chain_reaction_env.agents.base import CompiledAgent, blank_moves
from chain_reaction_env.plumbing.checks import positive, whole
from chain_reaction_env.plumbing.threads import per_thread

from ..kernels import search
from ..kernels.value import ValueNetwork
from . import paranoid
from .limits import MAX_DEPTH, check_depth

DEFAULT_NODES = 20_000
workspace = per_thread(search.workspace)


class AlphaBeta(CompiledAgent):
    """Alpha-beta search that deepens iteratively until it reaches the limit of `depth`, `nodes` or `seconds`.

    A subclass may override `network` to score the leaves with a value network.
    """

    depth: int
    nodes = paranoid.UNLIMITED
    seconds = math.inf
    _SCORE_PER_LOGIT = search.SCORE_PER_LOGIT  # a value divided by this is the log-odds of winning

    def network(self, rules: Rules) -> ValueNetwork | None:
        return None

    def module(self) -> NoReturn:
        """Raise a ValueError, because neither a search nor a value network's lookup tables have a PyTorch form."""
        raise ValueError(f"agent {self.name!r} has no PyTorch form: take a neural one, such as klent or ppo-features")

    def check_rules(self, rules: Rules) -> None:
        # A budget of nodes or seconds ends a search of any depth. Without one, too deep a search would never finish.
        if self.nodes == paranoid.UNLIMITED and self.seconds == math.inf:
            check_depth(self.depth, rules)

    def select_moves(self, positions: Positions, noise: np.ndarray) -> np.ndarray:
        return self._search(positions, self.depth, noise).moves

    def values(self, positions: Positions) -> np.ndarray:
        """Every move's value, of shape (n, cells), with -inf for illegal moves.

        Each move is searched separately, with the full allowance of `nodes` and `seconds`.
        """
        children, parents, moves = positions.children()
        values = np.full((len(positions), positions.rules.cells), -np.inf)
        no_noise = np.zeros(len(moves), np.uint64)
        opponents_values = self._search(children, self.depth - 1, no_noise).values
        values[parents, moves] = -opponents_values
        return values

    def position_values(self, positions: Positions) -> np.ndarray:
        """Each position's value for the player to move, of shape (n,)."""
        return self._search(positions, self.depth, noise=np.zeros(len(positions), np.uint64)).values

    def move_values(self, state: State) -> dict[int, float]:
        values = self.values(Positions.of([state]))[0]
        return {move: float(values[move]) for move in state.legal_moves()}

    def describe(self, value: float) -> str:
        if abs(value) > search.DECIDED:
            return "win" if value > 0 else "loss"
        return self._format_estimate(value)

    def prospects(self, value: float) -> float:
        """Convert a value to a chance of winning. The formula is the logistic function, written with tanh."""
        return (1 + math.tanh(value / self._SCORE_PER_LOGIT / 2)) / 2

    def _format_estimate(self, value: float) -> str:
        """Format the value of an undecided position. By default it is shown as the network's chance of winning."""
        return f"{self.prospects(value):.0%}"

    def _search(self, positions: Positions, depth: int, noise: np.ndarray) -> search.Found:
        rules = positions.rules
        rules.require_two_players(f"evaluating positions with {self.name}")
        self.check_rules(rules)
        moves = blank_moves(positions, noise)
        found = search.Found(moves, values=np.empty_like(moves))  # the kernel fills both arrays
        budget = search.Budget(depth, self.nodes, self.seconds)
        search.choose(rules.grid, workspace(), self.network(rules), positions.bitboards, budget, noise, found)
        return found


class Search(AlphaBeta):
    """The strongest agent that uses no learning. If no limit is given, it searches 20,000 positions for each move."""

    name = "search"
    _SCORE_PER_LOGIT = 800  # an orb is worth 100, so a lead of eight orbs gives log-odds of 1

    def __init__(
        self,
        depth: int | None = None,
        nodes: int | None = None,
        seconds: float | None = None,
        seed: int | None = None,
    ) -> None:
        super().__init__(seed)
        self.depth = search.MAX_PLIES if depth is None else whole("depth", depth, 1, MAX_DEPTH)
        if nodes is not None:
            self.nodes = whole("nodes", nodes, 1, 10**11)
        if seconds is not None:
            self.seconds = positive("seconds", seconds, 3600)
        if depth is None and nodes is None and seconds is None:
            self.nodes = DEFAULT_NODES

    def select_moves(self, positions: Positions, noise: np.ndarray) -> np.ndarray:
        if positions.rules.players == 2:
            return super().select_moves(positions, noise)
        self.check_rules(positions.rules)
        return paranoid.choose(positions, noise, "threats", self.depth, self.nodes, self.seconds)

    def move_values(self, state: State) -> dict[int, float]:
        """Each legal move's value. The move that `select_move` would make now always gets the highest value.

        The search in `select_move` does not find the value of every move, so each move is searched again on its own.
        The new searches might prefer a different move. To prevent that, the values of the moves that were not chosen
        are capped just below the chosen move's value.
        """
        [chosen] = self.select_moves(Positions.of([state]), self._next_noise())
        if state.rules.players == 2:
            per_move_search = copy.copy(self)
            # Divide the time limit among the moves, since each move gets its own search.
            per_move_search.seconds = self.seconds / len(state.legal_moves())
            values = AlphaBeta.move_values(per_move_search, state)
        else:
            one_round = state.rules.players  # this search has no limit on nodes or seconds, so it must be shallow
            values = dict(paranoid.move_values(state, "threats", depth=min(self.depth, one_round)))
        return {move: value if move == chosen else min(value, values[chosen] - 1) for move, value in values.items()}

    def _format_estimate(self, value: float) -> str:
        return f"{value / 100:+.1f}"  # the lead in orbs
