"""How a solve shares its work between learning and searching, and between the two players as attackers.

Epoch 0 searches by value, which settles small boards. Each later one learns what proofs cost and then searches by
those costs, for twice as long as the last. All is counted in work, the positions generated, and never in time.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

from chain_reaction_env import Positions

from .guidance import Costs
from .prover import Prover

Attack = Callable[[Positions, int, int, int], float]  # as `Prover.attack`

_FIRST_EPOCH = 1 << 21
_LONGEST_STUDY = 1 << 29  # the networks are small, and have then learned what they can
_FIRST_SLICE, _LONGEST_SLICE = 1 << 8, 1 << 18  # of work between looks at the clock; less on a wide board
_FAVOUR = 8  # the player who seems nearer to a proof gets this many times the other's work


@dataclass
class Effort:
    """The lists have an entry for each player as the attacker."""

    seconds: float = 0
    epoch: int = 0
    studied: int = 0  # in this epoch
    searched: int = 0  # in this epoch
    spent: list[int] = field(default_factory=lambda: [0, 0])  # since the last change between study and search
    left: list[float] = field(default_factory=lambda: [1.0, 1.0])  # lower is nearer: 0 is proven, and inf given up

    @property
    def winner(self) -> int | None:
        return self.left.index(0) if 0 in self.left else None

    @property
    def given_up(self) -> bool:
        return min(self.left) == math.inf

    def next_attacker(self) -> int:
        def claim(player: int) -> float:
            favoured = self.left[player] <= self.left[1 - player]
            return math.inf if self.left[player] == math.inf else self.spent[player] * (1 if favoured else _FAVOUR)

        return min((0, 1), key=claim)


@dataclass
class Schedule:
    root: Positions
    prover: Prover
    progress: Effort = field(default_factory=Effort)

    def advance(self, threads: int, attack: Attack, most_work: float = math.inf) -> None:
        """One slice, of a second at most unless `attack` is a cluster's."""
        progress, length = self.progress, _FIRST_EPOCH << self.progress.epoch
        attacker, longest = progress.next_attacker(), _LONGEST_SLICE // self.root.rules.words**2
        work = int(min(_FIRST_SLICE + self.prover.work // (2 * _FAVOUR), longest, most_work))
        if progress.epoch and progress.studied < min(length, _LONGEST_STUDY):
            self._study(attacker, work // 4, threads, min(length, _LONGEST_STUDY))
            return
        before = self.prover.work
        progress.left[attacker] = attack(self.root, attacker, work, threads if work >= longest // 64 else 1)
        progress.spent[attacker] += self.prover.work - before
        progress.searched += self.prover.work - before
        if progress.searched >= length and progress.winner is None:
            progress.epoch, progress.studied, progress.searched, progress.spent = progress.epoch + 1, 0, 0, [0, 0]

    def _study(self, attacker: int, work: int, threads: int, length: int) -> None:
        progress, prover = self.progress, self.prover
        prover.costs = prover.costs or Costs(prover.rules)
        seeds = np.random.default_rng([progress.epoch, progress.studied]).integers(2**63, size=threads)
        progress.left[attacker] = 1 + prover.costs.study(self.root, attacker, work, progress.studied / length, seeds)
        progress.spent[attacker] += work * threads
        progress.studied += work * threads
        if progress.studied >= length:
            progress.spent = [0, 0]
            prover.memory.forget_open_guesses()
