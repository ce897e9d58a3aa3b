"""The solver's search on a Dask cluster. Workers keep no state: each job takes a position, and returns its findings.

The search tries to prove a win for one player, the "attacker". The other player's moves are "defences". "Work" is the
number of positions generated, and a "slice" is a short run of the search with a fixed amount of work.

A job's findings are its proven wins and its "guesses", which estimate the work that is left in unsolved positions.
"""

import itertools
from collections.abc import Iterator

import numpy as np

from chain_reaction_env import Positions, Rules

from ..plumbing.cluster import Cluster
from .guidance import Costs
from .memory import Findings
from .prover import Prover

_JOBS_PER_THREAD = 2  # each thread of the cluster gets more than one job, because some jobs end early
_JOB_SLICES = 16  # a job does the work of this many slices, which makes it last some seconds
_RETURNED_GUESSES = 1 << 14  # a job returns up to about this many guesses


def _job(rules: Rules, costs: Costs | None, position: Positions, work: int) -> tuple[Findings, int, int]:
    """Try to prove a win for the player to move. `position` is a batch of one.

    Return the findings, the number of new positions that the search met, and the work that it did.
    """
    prover = Prover(rules, max_slots=max(2 * work, _RETURNED_GUESSES), costs=costs)
    prover.attack(position, attacker=int(position.players[0]), work=work)
    return prover.memory.findings(_RETURNED_GUESSES), prover.nodes, prover.work


class RemoteAttack:
    """A replacement for `prover.attack` that sends positions to a cluster.

    The local prover keeps the top of the search tree, and everything that the workers prove.
    """

    def __init__(self, prover: Prover, cluster: Cluster) -> None:
        self.prover = prover
        self.cluster = cluster

    def __call__(self, root: Positions, attacker: int, work: int, threads: int) -> float:
        prover = self.prover
        cluster = self.cluster
        visited = dict[bytes, Positions]()  # the positions that `_frontier` passes through, starting with the root
        job_work = _JOB_SLICES * work  # `work` is one slice
        costs = cluster.share(prover.costs)
        frontier = self._frontier(root, attacker, work_limit=job_work / 2, visited=visited)
        positions = itertools.islice(frontier, _JOBS_PER_THREAD * max(1, cluster.threads))
        jobs = [cluster.submit(_job, prover.rules, costs, position, job_work) for position in positions]
        for job in jobs:
            prover.absorb(*cluster.result(job))
        for position in reversed(visited.values()):
            # An attack with `work=0` recomputes a position's guess from its children's guesses. Doing this in reverse
            # order carries the workers' results towards the root.
            prover.attack(position, attacker, work=0)
        # A short local search grows the top of the tree, so that the next call has new positions to send out.
        local_work = work // _JOB_SLICES
        return prover.attack(root, attacker, local_work)

    def _frontier(
        self, position: Positions, attacker: int, work_limit: float, visited: dict[bytes, Positions]
    ) -> Iterator[Positions]:
        """Walk down the tree, and yield the positions to send out. `visited` collects every position that is visited.

        The walk follows the attacker's most promising move, and every defence that is not yet refuted, strongest first.
        Below the root, it yields a position if the attacker is to move and the work spent there is below `work_limit`.
        """
        attacking = position.players[0] == attacker
        is_root = not visited
        # `position` is a batch of one. Its canonical key ignores which seat is to move, so the seat is appended.
        key = position.canonical()[0] + bytes(position.players)
        if key in visited:
            return
        visited[key] = position
        if attacking and not is_root and self.prover.guesses(position, attacker)["work"][0] < work_limit:
            yield position
        elif 0 < self.prover.attack(position, attacker, work=0) < np.inf:  # 0 means proved, and inf means given up
            children, _, _ = position.children()
            children = children.take(~children.over())
            guesses = self.prover.guesses(children, attacker)
            # `fail` and `succeed` estimate the work needed to show that the player who replies to a move will fail, or
            # will succeed. So the best move has the lowest `fail`, and a move whose `succeed` is 0 is already refuted.
            order = np.argsort(guesses["fail"], kind="stable")
            # The attacker needs only its most promising move, but every defence that is not yet refuted needs a proof.
            unrefuted = order[guesses["succeed"][order] > 0]
            followed = order[:1] if attacking else unrefuted
            for child in followed:
                yield from self._frontier(children.take([child]), attacker, work_limit, visited)
