"""Proving wins with short, repeatable runs of the solver ("solves"), and remembering the wins that were proved."""

import functools
import threading
from collections.abc import Callable
from typing import NamedTuple

from chain_reaction_env import Rules, State

from ..players.learned import DATA
from .proof import Proof
from .solver import solve

QUICK_SOLVE_NODES = 1000
_MOST_STORED = 1_000_000  # a table of wins is emptied when it holds more positions than this (about 100 MB)
_table_lock = threading.Lock()


class Verdict(NamedTuple):
    winner: int | None  # None if unknown
    move: int | None = None  # the winning move, if the winner is to move


@functools.lru_cache(maxsize=4)
def shipped_proof(rules: Rules) -> Proof | None:
    """The proof that comes with the package for these rules, if there is one."""
    path = DATA / f"{rules}.proof"
    return Proof.load(path) if path.exists() else None


@functools.lru_cache(maxsize=1024)
def strategy(state: State, nodes: int) -> Proof | None:
    """Return the winner's strategy, or None if the solver cannot find the winner with room for `nodes` positions."""
    solution = solve(state, seconds=None, nodes=nodes)
    if solution.winner is None:
        return None
    found = Proof(state.rules, moves=(), winner=solution.winner)
    solution.add_to(found)
    return found


class KnownWins:
    """Finds winning moves with small solves, and remembers them.

    The whole winning strategy is remembered, because a new solve later in the game might not find it again. A stored
    move is never replaced by another winning move, so all callers of the same `KnownWins` get the same move. To
    limit the memory, the stored moves are dropped once there are more than `_MOST_STORED` of them.
    """

    def __init__(self, nodes: int = QUICK_SOLVE_NODES) -> None:
        self.nodes = nodes
        # Each `Proof` here serves only for its `replies`, a table from positions to winning moves. The table holds both
        # players' wins, so the proof's `moves` and `winner` are mere placeholders.
        self._stored_wins: dict[Rules, Proof] = {}

    def winning_move(self, state: State) -> int | None:
        """Return a proven winning move, or None. If no move is known yet, run a small solve first."""
        move = self.known_move(state)
        if move is None:
            self._learn(state)
            move = self.known_move(state)
        return move

    def known_move(self, state: State) -> int | None:
        """Return a winning move from the shipped proof or from memory, or None. This method does not search."""
        for proof in shipped_proof(state.rules), self._stored_wins.get(state.rules):
            move = proof.reply(state) if proof else None
            if move is not None:
                return move
        return None

    def verdict(self, state: State) -> Verdict:
        """Say which player, if any, is sure to win if they play the moves that `winning_move` gives."""
        quick = self.quick_verdict(state)
        if quick.winner is None and _every_move_loses(state, self.winning_move):
            return Verdict(1 - state.player)
        return quick

    def quick_verdict(self, state: State) -> Verdict:
        """Like `verdict`, but solve only this position, and not the positions after its legal moves."""
        if _every_move_loses(state, self.known_move):
            return Verdict(1 - state.player)
        move = self.winning_move(state)
        if move is not None:
            return Verdict(state.player, move)
        # Check again, because the solve in `winning_move` may have stored winning moves for the opponent.
        if _every_move_loses(state, self.known_move):
            return Verdict(1 - state.player)
        return Verdict(None)

    def _learn(self, state: State) -> None:
        """Run a small solve. If it finds the winner, who may be either player, store that player's strategy."""
        found = strategy(state, self.nodes)
        if not found:
            return
        with _table_lock:
            kept = self._stored_wins.get(state.rules)
            if kept is None or len(kept.replies) > _MOST_STORED:
                kept = Proof(state.rules, moves=(), winner=0)
                self._stored_wins[state.rules] = kept
            for position, move in found.replies.items():
                kept.replies.setdefault(position, move)


def _every_move_loses(state: State, winning_move: Callable[[State], int | None]) -> bool:
    """Whether `winning_move` gives the opponent a winning reply to every legal move."""
    for move in state.legal_moves():
        after = state.play(move)
        if after.winner is not None or winning_move(after) is None:
            return False
    return True
