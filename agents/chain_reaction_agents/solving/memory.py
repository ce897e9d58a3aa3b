"""The solver's memory, which consists of two hash tables that grow as needed.

One table holds "guesses", which estimate how much more work it will take to prove or disprove a position. A guess may
be forgotten. The other table holds the proven wins, which are never forgotten. Each of its slots has a board and a
"mark". The mark is the winning move plus 1, or 0 if the slot is empty.
"""

from typing import NamedTuple

import numpy as np

from chain_reaction_env import Rules

from ..kernels.guesses import BUCKET, GUESS, remember_all
from ..kernels.wins import Wins, add_all, board_dtype

_FIRST_SLOTS = 1 << 10
_GROWTH = 4  # the factor by which a table grows
_FULLEST = 0.875  # wins may fill at most this fraction of their table


class Findings(NamedTuple):
    """The guesses and wins that one search can pass to another. The arrays contain no empty slots."""

    guesses: np.ndarray
    wins: Wins


def slots_in(megabytes: float, rules: Rules) -> int:
    """The number of slots that each of the two tables can have within `megabytes`."""
    bytes_per_win = 2 + board_dtype(rules.words).itemsize  # a 2-byte mark and a board
    return int(megabytes * 2**20) // (GUESS.itemsize + bytes_per_win)


class Memory:
    """The tables of guesses and wins. Each has at most `max_slots` slots, and `won` is the number of stored wins."""

    def __init__(self, rules: Rules, max_slots: int) -> None:
        self.max_slots = max(BUCKET, max_slots)
        self.won = 0
        self._refused = False  # whether `absorb` has turned away wins for lack of room
        slots = min(_FIRST_SLOTS, self.max_slots)
        self.guesses = np.zeros(slots, GUESS)
        self.wins = _empty_wins_table(slots, board_dtype(rules.words))

    @property
    def room(self) -> int:
        """The number of further wins that fit in the table at its present size."""
        return int(_FULLEST * len(self.wins.marks)) - self.won

    @property
    def full(self) -> bool:
        """Whether the proven wins need more room than `max_slots` allows."""
        return self._refused or (self.room == 0 and len(self.wins.marks) == self.max_slots)

    def reserve(self, total_guesses: int, new_wins: int) -> None:
        """Grow the tables, up to `max_slots`, so that each will be at most half full."""
        guess_slots = self._size_for(len(self.guesses), total_guesses)
        if guess_slots > len(self.guesses):
            old = self.guesses
            self.guesses = np.zeros(guess_slots, GUESS)
            remember_all(self.guesses, old)
        win_slots = self._size_for(len(self.wins.marks), self.won + new_wins)
        if win_slots > len(self.wins.marks):
            known = self.wins
            self.wins = _empty_wins_table(win_slots, self.wins.boards.dtype)
            add_all(self.wins, known)

    def forget_open_guesses(self) -> None:
        """Forget the guesses that are still estimates. Call this when the networks that make the estimates change."""
        # `succeed` and `fail` estimate the work to settle the position either way. If one of them is 0, it is settled.
        is_open = (self.guesses["succeed"] > 0) & (self.guesses["fail"] > 0)
        self.guesses[is_open] = 0

    def findings(self, max_guesses: int) -> Findings:
        """Return all the wins, and the guesses that took the most work (at most about `max_guesses` of them)."""
        work = self.guesses["work"]
        # Choose a threshold of work so that roughly `max_guesses` entries lie above it. Hashing scatters the entries
        # at random, so a sample of about a million slots is enough.
        sample = work[:: max(1, len(work) >> 20)]
        share_to_drop = max(0, 1 - max_guesses / len(work))
        threshold = np.quantile(sample, share_to_drop)
        used = self.wins.marks != 0
        return Findings(self.guesses[work > threshold], Wins(self.wins.marks[used], self.wins.boards[used]))

    def absorb(self, findings: Findings) -> None:
        """Add another search's findings to this memory.

        The proof of a win relies on other wins, later in the game, so none may be left out. If the wins do not all fit,
        nothing is added, and the memory becomes `full`.
        """
        self.reserve(len(findings.guesses), len(findings.wins.marks))
        if len(findings.wins.marks) > self.room:
            self._refused = True
            return
        self.won += add_all(self.wins, findings.wins)
        remember_all(self.guesses, findings.guesses)

    def _size_for(self, slots: int, entries: int) -> int:
        """Multiply `slots` by `_GROWTH` until it is at least `2 * entries`, and cap the result at `max_slots`."""
        while slots < min(2 * entries, self.max_slots):
            slots *= _GROWTH
        return min(slots, self.max_slots)


def _empty_wins_table(slots: int, board: np.dtype) -> Wins:
    return Wins(np.zeros(slots, np.int16), np.zeros(slots, board))
