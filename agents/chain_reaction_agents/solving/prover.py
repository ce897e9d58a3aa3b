"""The proof-number search on this machine's threads."""

import functools

import numpy as np

from chain_reaction_env import Positions, Rules
from chain_reaction_env.plumbing.threads import thread_map

from ..kernels import solver
from ..kernels.guesses import GUESS
from ..kernels.symmetry import image_table
from ..players.minimax import workspace
from ..sizing import solver_horizon
from .guidance import Costs, by_value
from .memory import Findings, Memory


@functools.lru_cache(maxsize=8)
def _images(rules: Rules) -> np.ndarray:
    return image_table(rules.symmetries, rules.words)


class Prover:
    """`nodes` counts the positions that it has estimated, and `work` those that it has generated."""

    def __init__(self, rules: Rules, max_slots: int, costs: Costs | None = None) -> None:
        self.rules = rules
        self.memory = Memory(rules, max_slots)
        self.costs = costs
        self.nodes = 0
        self.work = 0

    def attack(self, root: Positions, attacker: int, work: int, threads: int = 1) -> float:
        """Search on, `work` on each thread. Return the estimated work left for a proof: 0 if done, inf if given up."""
        self.memory.reserve(self.nodes + work * threads, work * threads // 16)
        threads = max(1, min(threads, self.memory.room))
        shared = self._shared(threads)
        room = self.memory.room // threads
        walkers = [self._walker(thread, work, room) for thread in range(threads)]

        def search(walker: np.ndarray) -> float:
            attacking = bool(attacker == root.players[0])
            return solver.attack(self.rules.grid, shared, self._own(walker), root.bitboards, attacking)

        try:
            return min(list(thread_map(search, walkers, threads)))
        finally:
            for [walker] in walkers:
                self.nodes += int(walker["nodes"])
                self.work += int(walker["work"])
                self.memory.won += room - int(walker["room"])

    def absorb(self, findings: Findings, nodes: int, work: int) -> None:
        """Take over what another search has found."""
        self.nodes += nodes
        self.work += work
        self.memory.absorb(findings)

    def guesses(self, positions: Positions, attacker: int) -> np.ndarray:
        """The stored guesses for unfinished positions with one mover. An unknown one has had no work."""
        slots = np.empty(len(positions), np.int64)
        solver.recall(self._shared(1), positions.bitboards, bool(attacker == positions.players[0]), slots)
        return np.where(slots >= 0, self.memory.guesses[slots], np.array((0, 1, 1, 0), GUESS))

    def winning_moves(self, positions: Positions) -> np.ndarray:
        """A proven winning move for each position, or -1. Following them always ends the game."""
        moves = np.empty(len(positions), np.int64)
        solver.winning_moves(
            self.rules.grid, self._shared(1), self._own(self._walker(0, 0, 0)), positions.bitboards, moves
        )
        return moves

    def _shared(self, threads: int) -> solver.Shared:
        paths = np.zeros((threads, solver.MAX_PLIES + 1), np.uint64)
        stop = np.zeros(1, bool)
        return solver.Shared(_images(self.rules), self.memory.guesses, self.memory.wins, paths, stop)

    def _walker(self, thread: int, work: int, room: int) -> np.ndarray:
        walker = np.zeros(1, solver.WALKER)
        walker["thread"] = thread
        walker["max_work"] = work
        walker["room"] = room
        walker["horizon"] = solver_horizon(self.rules)
        walker["by_cost"] = self.costs is not None
        return walker

    def _own(self, walker: np.ndarray) -> solver.Own:
        children = np.empty((solver.MAX_PLIES, self.rules.cells), solver.CHILD)
        guides = self.costs.guides() if self.costs else by_value(self.rules)
        return solver.Own(walker, children, *workspace(self.rules, "orb"), guides)
