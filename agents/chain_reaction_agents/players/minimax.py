"""The paper's agent. It is the yardstick of every result, so it never gets stronger or weaker."""

import functools
import math
from collections.abc import Callable

import numpy as np

from chain_reaction_env import Positions, Rules, State
from chain_reaction_env.agents.base import CompiledAgent, blank_moves
from chain_reaction_env.kernels.compiler import specialised
from chain_reaction_env.kernels.moves import index_below
from chain_reaction_env.plumbing.checks import one_of, whole
from chain_reaction_env.plumbing.threads import MAX_THREADS, per_thread, thread_map

from ..kernels import minimax
from ..kernels.minimax import INFINITY, WIN
from . import paranoid
from .limits import MAX_DEPTH, check_depth


@per_thread
def workspace(rules: Rules, heuristic: str) -> tuple[np.ndarray, np.ndarray]:
    return minimax.workspace(rules.dtype, heuristic == "cell")


@per_thread
def _chooser(rules: Rules, heuristic: str) -> Callable[[np.ndarray, int, int], int]:
    fixed = rules.grid, *workspace(rules, heuristic)
    return functools.partial(specialised(minimax.choose_one, *fixed, np.zeros(1, rules.dtype), 0, 0), *fixed)


def minimax_values(
    positions: Positions, depth: int, heuristic: str = "orb", alpha: int = -INFINITY, beta: int = INFINITY
) -> np.ndarray:
    """Each mover's minimax value, exact between alpha and beta. Wins are `WIN` and more."""
    rules = positions.rules
    out = np.empty(len(positions), np.int64)
    minimax.values(rules.grid, *workspace(rules, heuristic), positions.bitboards, depth, alpha, beta, out)
    return out


class Minimax(CompiledAgent):
    """Looks `depth` plies ahead and counts cells or orbs. `threads` share out one position's moves.

    With more players it is paranoid: all the others minimise its lead over them together.
    """

    name = "minimax"

    def __init__(
        self,
        depth: int = 5,
        heuristic: str = "cell",
        ties: str = "random",
        threads: int = 1,
        seed: int | None = None,
    ) -> None:
        super().__init__(seed)
        self.depth = whole("depth", depth, 1, MAX_DEPTH)
        self.heuristic = one_of("heuristic", heuristic, ("cell", "orb"))
        self.ties = one_of("ties", ties, ("random", "first"))
        self.threads = whole("threads", threads, 1, MAX_THREADS)

    def check_rules(self, rules: Rules) -> None:
        check_depth(self.depth, rules)

    def select_moves(self, positions: Positions, noise: np.ndarray) -> np.ndarray:
        rules = positions.rules
        check_depth(self.depth, rules)
        cells = blank_moves(positions, noise)
        if self.ties == "first":
            noise = np.zeros_like(noise)
        if rules.players > 2:
            return paranoid.choose(positions, noise, self.heuristic, self.depth)
        if self.threads > 1:
            ties = list(map(self.best_moves, positions))
            index_below(noise, np.array([len(best) for best in ties], np.int64), cells)
            return np.array([best[index] for best, index in zip(ties, cells, strict=True)], np.int64)
        searcher, cache = workspace(rules, self.heuristic)
        minimax.choose(rules.grid, searcher, cache, positions.bitboards, self.depth, noise, cells)
        return cells

    def select_move(self, state: State) -> int:
        """Without the arrays of a batch, which would cost a fifth of a depth-5 search."""
        if state._over or self.threads > 1 or type(self) is not Minimax or state._rules.players > 2:
            return super().select_move(state)
        rules = state._rules
        noise = self._random.getrandbits(64) >> 32
        check_depth(self.depth, rules)
        return _chooser(rules, self.heuristic)(state._bitboard, self.depth, noise * (self.ties == "random"))

    def move_values(self, state: State) -> dict[int, float]:
        """The exact value of every legal move."""
        self.check_rules(state.rules)
        if state.rules.players > 2:
            return paranoid.move_values(state, self.heuristic, self.depth)

        def value(move: int) -> int:
            return -int(minimax_values(Positions.of([state.play(move)]), self.depth - 1, self.heuristic)[0])

        moves = state.legal_moves()
        return dict(zip(moves, thread_map(value, moves, self.threads), strict=True))

    def describe(self, value: float) -> str:
        if abs(value) >= WIN:
            return "win" if value > 0 else "loss"
        return f"{value:+.0f}"

    def prospects(self, value: float) -> float:
        return (1 + math.tanh(value / (16 if self.heuristic == "orb" else 8))) / 2

    def best_moves(self, state: State) -> list[int]:
        """All the equally best moves, ascending."""
        self.check_rules(state.rules)
        if state.rules.players > 2:
            worth = self.move_values(state)
            return [move for move in worth if worth[move] == max(worth.values())]
        best = 1 - INFINITY

        def value(move: int) -> int:
            # A thread may read or write an outdated bound. That is always too low, so it only prunes less.
            nonlocal best
            child = Positions.of([state.play(move)])
            found = -int(minimax_values(child, self.depth - 1, self.heuristic, beta=1 - best)[0])
            best = max(best, found)
            return found

        moves = state.legal_moves()
        values = list(thread_map(value, moves, self.threads))
        return [move for move, found in zip(moves, values, strict=True) if found == max(values)]
