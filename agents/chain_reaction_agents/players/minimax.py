"""The paper's minimax agent. Every result is measured against it, so its strength must never change.

The search itself is in `kernels/minimax.py`. A "searcher" is the record that holds a search's state, and `judges` is
the record through which the search calls a user's heuristic. A position's "noise" is a random number that breaks ties.
"""

import functools
import math
from collections.abc import Callable

import numpy as np

from chain_reaction_env import Positions, Rules, State
from chain_reaction_env.agents.base import CompiledAgent, blank_moves
from chain_reaction_env.kernels.compiler import specialised
from chain_reaction_env.plumbing.checks import one_of, whole
from chain_reaction_env.plumbing.threads import MAX_THREADS, per_thread, thread_map

from ..kernels import minimax
from ..kernels.judges import INFINITY, as_number
from ..kernels.minimax import WIN
from ..kernels.ties import earliest
from . import paranoid
from .heuristic import Function, Heuristic, Judges
from .limits import MAX_DEPTH, check_depth


@per_thread
def workspace(rules: Rules, heuristic: str) -> tuple[np.ndarray, np.ndarray]:
    """This thread's searcher record and cache, for a built-in heuristic."""
    return minimax.workspace(rules.dtype, by_cells=heuristic == "cell")


@per_thread
def _user_workspace(rules: Rules, heuristic: Heuristic, depth: int) -> tuple[np.ndarray, np.ndarray, Judges]:
    """This thread's searcher record, cache and judges, for a user's heuristic.

    Each `depth` has its own cache. A user's heuristic scores a leaf from the agent's side, and whether the agent is to
    move at a leaf depends on `depth`. So a value that is cached at one depth may be wrong at another.
    """
    return *minimax.workspace(rules.dtype, by_cells=False), Judges(heuristic, rules)


@per_thread
def _one_position_search(rules: Rules, heuristic: str) -> tuple[Callable[..., None], np.ndarray, np.ndarray]:
    """Return `choose`, a compiled search of one position, with its input array `noise` and its output array `move`."""
    fixed = rules.grid, *workspace(rules, heuristic), None  # the arguments that never change. None means no judges
    noise = np.zeros(1, np.uint64)
    move = np.zeros(1, np.int64)
    # `specialised` compiles for these arguments' types and ignores their values, so any position and depth will do.
    any_position = np.zeros(1, rules.dtype)
    any_depth = 0
    choose = specialised(minimax.choose, *fixed, any_position, any_depth, noise, move)
    return functools.partial(choose, *fixed), noise, move


def minimax_values(
    positions: Positions, depth: int, heuristic: str = "orb", alpha: int = -INFINITY, beta: int = INFINITY
) -> np.ndarray:
    """Each position's minimax value for its mover. Values between alpha and beta are exact. A win is `WIN` or more."""
    rules = positions.rules
    out = np.empty(len(positions), np.int64)
    searcher, cache = workspace(rules, heuristic)
    no_judges = None
    minimax.values(rules.grid, searcher, cache, no_judges, positions.bitboards, depth, alpha, beta, out)
    return out


class Minimax(CompiledAgent):
    """Searches `depth` plies ahead, and scores the leaves by counting cells or orbs, or with a user's function.

    A function `heuristic(board, critical_mass)` is compiled, unless `compile` is False. With several `threads`, the
    moves of one position are searched in parallel.

    With three or more players the search is paranoid: it assumes that all the opponents work together to minimise the
    agent's lead over them.
    """

    name = "minimax"

    def __init__(
        self,
        depth: int = 5,
        heuristic: str | Function = "cell",
        ties: str = "random",
        threads: int = 1,
        compile: bool = True,
        seed: int | None = None,
    ) -> None:
        super().__init__(seed)
        self.depth = whole("depth", depth, 1, MAX_DEPTH)
        self.ties = one_of("ties", ties, ("random", "first"))
        self.threads = whole("threads", threads, 1, MAX_THREADS)
        self.heuristic: str | Heuristic
        if callable(heuristic):
            self.heuristic = Heuristic(heuristic, one_of("compile", compile, (True, False)))
            self.thread_safe = bool(compile)
        else:
            self.heuristic = one_of("heuristic", heuristic, ("cell", "orb"), alternative="a function, a .py file")

    def check_rules(self, rules: Rules) -> None:
        check_depth(self.depth, rules)

    def select_moves(self, positions: Positions, noise: np.ndarray) -> np.ndarray:
        rules = positions.rules
        check_depth(self.depth, rules)
        moves = blank_moves(positions, noise)
        if self.ties == "first":
            noise = np.zeros_like(noise)  # with 0, ties go to the first move
        searcher, cache, judges = self._workspace(rules)
        if rules.players > 2:
            return paranoid.choose(positions, noise, self._counted_unit, self.depth, judges=_judges_array(judges))
        if self.threads > 1:
            for i, state in enumerate(positions):
                # `earliest` breaks the tie between the best moves in the same way as the search on one thread.
                moves[i] = earliest(noise[i], np.array(self.best_moves(state), np.int64))
        else:
            minimax.choose(
                rules.grid, searcher, cache, _judges_array(judges), positions.bitboards, self.depth, noise, moves
            )
        return moves

    def select_move(self, state: State) -> int:
        """Choose one move without building a batch. Building one would add a fifth to the time of a depth-5 search."""
        # A subclass may override `select_moves`, which the shortcut would bypass.
        shortcut_applies = type(self) is Minimax and self.threads == 1 and isinstance(self.heuristic, str)
        rules = state._rules
        if state._over or not shortcut_applies or rules.players > 2:
            return super().select_move(state)
        check_depth(self.depth, rules)
        choose, noise, move = _one_position_search(rules, self.heuristic)
        random_bits = self._random.getrandbits(64)
        noise[0] = random_bits if self.ties == "random" else 0  # with 0, ties go to the first move
        choose(state._bitboard, self.depth, noise, move)
        return move.item()

    def move_values(self, state: State) -> dict[int, float]:
        """The exact value of every legal move. With a heuristic of your own, wins and losses are infinite."""
        values = self._integer_values(state)
        if isinstance(self.heuristic, str):
            return dict(values)
        return {move: as_number(value) for move, value in values.items()}

    def describe(self, value: float) -> str:
        if abs(value) >= (WIN if isinstance(self.heuristic, str) else math.inf):
            return "win" if value > 0 else "loss"
        return f"{value:+.0f}" if isinstance(self.heuristic, str) else f"{value:+.3g}"

    def prospects(self, value: float) -> float | None:
        """Convert a value from `move_values` to a scale from 0 (lost) to 1 (won), or to None if that cannot be done."""
        if isinstance(self.heuristic, Heuristic):  # the scale of a user's heuristic is unknown
            return None
        scale = 16 if self.heuristic == "orb" else 8  # a lead of this size gives a winning chance of about 88%
        return (1 + math.tanh(value / scale)) / 2

    def best_moves(self, state: State) -> list[int]:
        """All the moves that tie for the best value, in ascending order."""
        values = self._integer_values(state, only_the_best=True)
        best = max(values.values())
        return [move for move, value in values.items() if value == best]

    @property
    def _counted_unit(self) -> str:
        """What the search counts at a leaf: "cell" or "orb". The search ignores this if it has a user's function."""
        return self.heuristic if isinstance(self.heuristic, str) else "orb"

    def _workspace(self, rules: Rules) -> tuple[np.ndarray, np.ndarray, Judges | None]:
        if isinstance(self.heuristic, str):
            return *workspace(rules, self.heuristic), None
        searcher, cache, judges = _user_workspace(rules, self.heuristic, self.depth)
        judges.array["moves_last"] = self.depth % 2  # at an odd depth, the agent makes the search's last move
        return searcher, cache, judges

    def _integer_values(self, state: State, only_the_best: bool = False) -> dict[int, int]:
        """Each legal move's value, in the integers that the search uses.

        With `only_the_best`, only the best moves get exact values. The values of the other moves may be too high, but
        stay below the best value.
        """
        rules = state.rules
        self.check_rules(rules)
        if rules.players > 2:
            _, _, judges = self._workspace(rules)
            return paranoid.move_values(state, self._counted_unit, self.depth, _judges_array(judges))
        best = 1 - INFINITY  # the best value so far. This starting value gives the first search beta = INFINITY

        def value(move: int) -> int:
            # Threads share `best` without a lock. An outdated `best` can only be too low, which just prunes less.
            nonlocal best
            child = Positions.of([state.play(move)]).bitboards
            # The search finds the child's value for the opponent. If `best` is 5, a move that ties gives -5. Values are
            # integers, so -4 or more means that this move is worse, and the search can stop there.
            beta = 1 - best if only_the_best else INFINITY
            child_value = np.empty(1, np.int64)
            searcher, cache, judges = self._workspace(rules)
            minimax.values(
                rules.grid, searcher, cache, _judges_array(judges), child, self.depth - 1, -INFINITY, beta, child_value
            )
            move_value = -child_value.item()
            best = max(best, move_value)
            return move_value

        moves = state.legal_moves()
        return dict(zip(moves, thread_map(value, moves, self.threads), strict=True))


def _judges_array(judges: Judges | None) -> np.ndarray | None:
    return judges.array if judges else None
