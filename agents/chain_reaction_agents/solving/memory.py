"""The solver's memory: guesses, which may be forgotten, and proven wins, which never are. Both grow as needed."""

from typing import NamedTuple

import numpy as np

from chain_reaction_env import Rules

from ..kernels.guesses import BUCKET, GUESS, remember_all
from ..kernels.wins import Wins, add_all, board_dtype

_FIRST_SLOTS = 1 << 10
_GROWTH = 4
_FULLEST = 0.875  # the share of the wins' slots that may be used


class Findings(NamedTuple):
    """What a search can hand to another, with no free slots."""

    guesses: np.ndarray
    wins: Wins


def slots_in(megabytes: float, rules: Rules) -> int:
    """How many guesses fit, beside as many slots for wins."""
    return int(megabytes * 2**20) // (GUESS.itemsize + 2 + board_dtype(rules.words).itemsize)


class Memory:
    def __init__(self, rules: Rules, max_slots: int) -> None:
        self.max_slots = max(BUCKET, max_slots)
        self.won = 0
        self._refused = False
        slots = min(_FIRST_SLOTS, self.max_slots)
        self.guesses = np.zeros(slots, GUESS)
        self.wins = _no_wins(slots, board_dtype(rules.words))

    @property
    def room(self) -> int:
        """For further wins."""
        return int(_FULLEST * len(self.wins.marks)) - self.won

    @property
    def full(self) -> bool:
        """Whether the wins have outgrown the limit."""
        return self._refused or (self.room == 0 and len(self.wins.marks) == self.max_slots)

    def reserve(self, guesses: int, wins: int) -> None:
        """Grow, within the limit, to be half empty with this many guesses in all and this many further wins."""
        if (slots := self._grown(len(self.guesses), guesses)) > len(self.guesses):
            old = self.guesses
            self.guesses = np.zeros(slots, GUESS)
            remember_all(self.guesses, old)
        if (slots := self._grown(len(self.wins.marks), self.won + wins)) > len(self.wins.marks):
            known = self.wins
            self.wins = _no_wins(slots, self.wins.boards.dtype)
            add_all(self.wins, known)

    def forget_open_guesses(self) -> None:
        """All but the proofs and disproofs, which no change of guide outdates."""
        self.guesses[(self.guesses["succeed"] > 0) & (self.guesses["fail"] > 0)] = 0

    def findings(self, most_guesses: int) -> Findings:
        """All the wins, and the guesses that took most work."""
        work = self.guesses["work"]
        used = self.wins.marks != 0
        sample = work[:: max(1, len(work) >> 20)]  # slots are filled at random, so these stand for all
        least = np.quantile(sample, max(0, 1 - most_guesses / len(work)))
        return Findings(self.guesses[work > least], Wins(self.wins.marks[used], self.wins.boards[used]))

    def absorb(self, findings: Findings) -> None:
        """Only all of a search's wins together are sound, so if they do not fit, it is `full` without them."""
        self.reserve(len(findings.guesses), len(findings.wins.marks))
        if len(findings.wins.marks) > self.room:
            self._refused = True
            return
        self.won += add_all(self.wins, findings.wins)
        remember_all(self.guesses, findings.guesses)

    def _grown(self, slots: int, entries: int) -> int:
        while slots < min(2 * entries, self.max_slots):
            slots *= _GROWTH
        return min(slots, self.max_slots)


def _no_wins(slots: int, board: np.dtype) -> Wins:
    return Wins(np.zeros(slots, np.int16), np.zeros(slots, board))
