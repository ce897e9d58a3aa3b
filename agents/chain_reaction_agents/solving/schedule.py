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

AttackFunction = Callable[[Positions, int, int, int], float]  # as `Prover.attack`

_FIRST_EPOCH = 1 << 21
_LONGEST_STUDY = 1 << 29  # the networks are small, and have then learned what they can
# The work between looks at the clock, which is less on a wide board
_FIRST_SLICE = 1 << 8
_LONGEST_SLICE = 1 << 18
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
            if self.left[player] == math.inf:
                return math.inf
            return self.spent[player] * (1 if favoured else _FAVOUR)

        return min((0, 1), key=claim)


@dataclass
class SearchPlan:
    root: Positions
    prover: Prover
    effort: Effort = field(default_factory=Effort)
    doubted: bool = False  # whether it has once looked again at giving up

    def advance(self, threads: int, attack: AttackFunction) -> None:
        """One slice, of a second at most unless `attack` is a cluster's."""
        effort = self.effort
        length = _FIRST_EPOCH << self.effort.epoch
        to_study = min(length, _LONGEST_STUDY)
        if effort.epoch and effort.studied < to_study:
            self._study(effort.next_attacker(), self._slice() // 4, threads, to_study)
            return
        self.search(threads, attack)
        if effort.given_up and not self.doubted:
            self.doubted = True
            self._doubt_disproofs()
        if effort.searched >= length and effort.winner is None and not effort.given_up:
            effort.epoch += 1
            effort.studied = 0
            effort.searched = 0
            effort.spent = [0, 0]
            self._doubt_disproofs()

    def search(self, threads: int, attack: AttackFunction) -> None:
        """One slice, with no learning."""
        effort = self.effort
        work = self._slice()
        before = self.prover.work
        attacker = effort.next_attacker()
        effort.left[attacker] = attack(self.root, attacker, work, threads if work >= self._longest_slice // 64 else 1)
        effort.spent[attacker] += self.prover.work - before
        effort.searched += self.prover.work - before

    @property
    def _longest_slice(self) -> int:
        return _LONGEST_SLICE // self.root.rules.words**2

    def _slice(self) -> int:
        return min(_FIRST_SLICE + self.prover.work // (2 * _FAVOUR), self._longest_slice)

    def _doubt_disproofs(self) -> None:
        """Giving up rests on guesses, and a single wrong one can cause it."""
        if math.inf in self.effort.left:
            self.prover.memory.guesses[:] = 0
            self.effort.left = [1.0, 1.0]

    def _study(self, attacker: int, work: int, threads: int, length: int) -> None:
        effort = self.effort
        prover = self.prover
        prover.costs = prover.costs or Costs(prover.rules)
        seeds = np.random.default_rng([effort.epoch, effort.studied]).integers(2**63, size=threads)
        effort.left[attacker] = 1 + prover.costs.study(self.root, attacker, work, effort.studied / length, seeds)
        effort.spent[attacker] += work * threads
        effort.studied += work * threads
        if effort.studied >= length:
            effort.spent = [0, 0]
            prover.memory.forget_open_guesses()
