"""The search on a Dask cluster. Workers keep nothing: each job is a position, and its findings come back."""

import itertools
from collections.abc import Iterator

import numpy as np

from chain_reaction_env import Positions, Rules

from ..plumbing.cluster import Cluster
from .guidance import Costs
from .memory import Findings
from .prover import Prover

_JOBS_A_THREAD = 2  # some end early
_JOB_SLICES = 16  # a job is as long as this many slices of a local search, which makes seconds
_RETURNED_GUESSES = 1 << 14


def _job(rules: Rules, costs: Costs | None, position: Positions, work: int) -> tuple[Findings, int, int]:
    """Try to win `position` for its mover."""
    prover = Prover(rules, max(2 * work, _RETURNED_GUESSES), costs)
    prover.attack(position, int(position.players[0]), work)
    return prover.memory.findings(_RETURNED_GUESSES), prover.nodes, prover.work


class RemoteAttack:
    """Stands in for `prover.attack`. The prover keeps the top of the search, and all that the workers prove."""

    def __init__(self, prover: Prover, cluster: Cluster) -> None:
        self.prover = prover
        self.cluster = cluster

    def __call__(self, root: Positions, attacker: int, work: int, threads: int) -> float:
        prover = self.prover
        cluster = self.cluster
        passed = dict[bytes, Positions]()
        work = _JOB_SLICES * work
        costs = cluster.share(prover.costs)
        frontier = self._frontier(root, attacker, work / 2, passed)
        positions = itertools.islice(frontier, _JOBS_A_THREAD * max(1, cluster.threads))
        for job in [cluster.submit(_job, prover.rules, costs, position, work) for position in positions]:
            prover.absorb(*cluster.result(job))
        for position in reversed(passed.values()):
            prover.attack(position, attacker, 0)  # carry the news towards the root
        return prover.attack(root, attacker, work // _JOB_SLICES**2)

    def _frontier(
        self, position: Positions, attacker: int, enough: float, passed: dict[bytes, Positions]
    ) -> Iterator[Positions]:
        """Open positions of the likeliest proof that have not had `enough` work, the hardest first."""
        attacking = position.players[0] == attacker
        is_root = not passed
        if (key := position.canonical()[0] + bytes(position.players)) in passed:
            return
        passed[key] = position
        if attacking and not is_root and self.prover.guesses(position, attacker)["work"][0] < enough:
            yield position
        elif 0 < self.prover.attack(position, attacker, 0) < np.inf:
            children = position.children()[0]
            children = children.take(~children.over())
            guesses = self.prover.guesses(children, attacker)
            order = np.argsort(guesses["fail"], kind="stable")
            for child in order[:1] if attacking else order[guesses["succeed"][order] > 0]:
                yield from self._frontier(children.take([child]), attacker, enough, passed)
