"""How the solver divides its work between learning and searching, and between the two players.

The search tries to prove a win for one player, the "attacker". The winner is not known in advance, so the solver
switches between the two possible attackers.

A solve runs in stages called epochs. In epoch 0, a value network guides the search. That is enough for small boards.
Each later epoch begins with a "study", in which networks learn to predict a proof's size, or "cost". These networks
then guide the epoch's search. Each epoch searches for twice as long as the one before.

All lengths are measured in work, which is the number of positions generated, and never in time.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

from chain_reaction_env import Positions

from .guidance import Costs
from .prover import Prover

AttackFunction = Callable[[Positions, int, int, int], float]  # the signature of `Prover.attack`

_FIRST_EPOCH = 1 << 21  # the length of the search in epoch 0
_LONGEST_STUDY = 1 << 29  # the networks are small, so they learn nothing more after this much work
# A slice is the work done between two checks of the clock. Slices grow as the solve goes on, and their greatest
# length is lower on large boards.
_FIRST_SLICE = 1 << 8
_LONGEST_SLICE = 1 << 18
_FAVOUR = 8  # the player who seems nearer to a proof gets this many times as much work as the other


@dataclass
class Effort:
    """The progress of a solve. Each list is indexed by the attacker's seat."""

    seconds: float = 0
    epoch: int = 0
    studied: int = 0  # the work spent on learning in this epoch
    searched: int = 0  # the work spent on searching in this epoch
    # The work spent on each attacker since the current study or search began.
    spent: list[int] = field(default_factory=lambda: [0, 0])
    # An estimate of how much is left to prove: 0 means proven, and inf means that the search has given up.
    left: list[float] = field(default_factory=lambda: [1.0, 1.0])

    @property
    def winner(self) -> int | None:
        return self.left.index(0) if 0 in self.left else None

    @property
    def given_up(self) -> bool:
        return min(self.left) == math.inf

    def next_attacker(self) -> int:
        """Choose the player who has had less than their share of the work. The shares are `_FAVOUR` to 1."""

        def weighted_work(player: int) -> float:
            if self.left[player] == math.inf:
                return math.inf
            favoured = self.left[player] <= self.left[1 - player]
            return self.spent[player] * (1 if favoured else _FAVOUR)

        return min((0, 1), key=weighted_work)


@dataclass
class SearchPlan:
    """A solve in progress, which advances one slice of work at a time."""

    root: Positions
    prover: Prover
    effort: Effort = field(default_factory=Effort)
    has_restarted: bool = False  # whether the search has already been restarted once after giving up

    def advance(self, threads: int, attack: AttackFunction) -> None:
        """Do one slice of learning or searching. A slice takes at most a second, unless `attack` runs on a cluster."""
        effort = self.effort
        search_length = _FIRST_EPOCH << self.effort.epoch
        study_length = min(search_length, _LONGEST_STUDY)
        if effort.epoch and effort.studied < study_length:  # epoch 0 has no study
            self._study(effort.next_attacker(), work=self._slice_length() // 4, threads=threads, length=study_length)
            return
        self.search(threads, attack)
        if effort.given_up and not self.has_restarted:
            self.has_restarted = True
            self._restart_if_either_gave_up()
        if effort.searched >= search_length and effort.winner is None and not effort.given_up:
            effort.epoch += 1
            effort.studied = 0
            effort.searched = 0
            effort.spent = [0, 0]
            self._restart_if_either_gave_up()

    def search(self, threads: int, attack: AttackFunction) -> None:
        """Do one slice of searching, with no learning."""
        effort = self.effort
        work = self._slice_length()
        before = self.prover.work
        attacker = effort.next_attacker()
        slice_threads = threads if work >= self._longest_slice // 64 else 1  # a short slice runs on one thread
        effort.left[attacker] = attack(self.root, attacker, work, slice_threads)
        effort.spent[attacker] += self.prover.work - before
        effort.searched += self.prover.work - before

    @property
    def _longest_slice(self) -> int:
        words = self.root.rules.words  # a set of cells takes this many 64-bit words, so it is 1 for up to 64 cells
        return _LONGEST_SLICE // words**2

    def _slice_length(self) -> int:
        return min(_FIRST_SLICE + self.prover.work // (2 * _FAVOUR), self._longest_slice)

    def _restart_if_either_gave_up(self) -> None:
        """Clear all the guesses if the search has given up for either player.

        The guesses are the search's stored estimates of the work left in each position. They can be wrong, and a single
        wrong guess can make the search give up.
        """
        if math.inf in self.effort.left:
            self.prover.memory.guesses[:] = 0
            self.effort.left = [1.0, 1.0]

    def _study(self, attacker: int, work: int, threads: int, length: int) -> None:
        """Do one slice of learning, with `work` for each thread. `length` is the work of the whole study."""
        effort = self.effort
        prover = self.prover
        prover.costs = prover.costs or Costs(prover.rules)
        seeds = np.random.default_rng([effort.epoch, effort.studied]).integers(2**63, size=threads)
        progress = effort.studied / length
        # During a study, `left` holds the root's estimated cost. The 1 is added because 0 would mean proven.
        effort.left[attacker] = 1 + prover.costs.study(self.root, attacker, work, progress, seeds)
        effort.spent[attacker] += work * threads
        effort.studied += work * threads
        if effort.studied >= length:
            effort.spent = [0, 0]
            prover.memory.forget_open_guesses()
