"""Running the proof-number search on this machine's threads.

The search, in `kernels/solver.py`, tries to prove a win for one player, the "attacker". Its memory holds the proven
wins. For other positions it holds "guesses", which estimate the work that is left to prove or disprove them.

The search is guided by the cost networks of `guidance.py` if the prover has them, and otherwise by a shipped value
network.
"""

import functools

import numpy as np

from chain_reaction_env import Positions, Rules
from chain_reaction_env.plumbing.threads import thread_map

from ..kernels import solver
from ..kernels.guesses import GUESS
from ..kernels.symmetry import image_table
from ..players.minimax import workspace
from ..sizing import solver_horizon
from .guidance import Costs, value_guides
from .memory import Findings, Memory


@functools.lru_cache(maxsize=8)
def _images(rules: Rules) -> np.ndarray:
    """The table with which the search reflects and rotates positions."""
    return image_table(rules.symmetries, rules.words)


class Prover:
    """A proof-number search and its memory.

    `work` counts every position that the search generates, including repeats. `nodes` counts only the new positions,
    for which the search had to make a first guess.
    """

    def __init__(self, rules: Rules, max_slots: int, costs: Costs | None = None) -> None:
        self.rules = rules
        self.memory = Memory(rules, max_slots)
        self.costs = costs
        self.nodes = 0
        self.work = 0

    def attack(self, root: Positions, attacker: int, work: int, threads: int = 1) -> float:
        """Continue the search for a win by `attacker`, generating about `work` positions on each thread.

        `root` holds the one position that is to be proved. Return the estimated work that a proof still needs: 0 if the
        win is proved, and inf if the search has given up.
        """
        # Allow for one new guess for each position generated, and one new win for every 16.
        new_positions = work * threads
        self.memory.reserve(total_guesses=self.nodes + new_positions, new_wins=new_positions // 16)
        # The free slots for new wins are divided among the threads, so use no more threads than there are free slots.
        threads = max(1, min(threads, self.memory.room))
        shared = self._shared_data(threads)
        room_per_thread = self.memory.room // threads
        # A walker is an array of one record, which holds one thread's settings and counters.
        walkers = [self._walker(thread, work, room_per_thread) for thread in range(threads)]

        def search(walker: np.ndarray) -> float:
            attacking = bool(attacker == root.players[0])
            return solver.attack(self.rules.grid, shared, self._thread_data(walker), root.bitboards, attacking)

        try:
            return min(list(thread_map(search, walkers, threads)))
        finally:
            for walker in walkers:
                counters = walker[0]
                self.nodes += int(counters["nodes"])
                self.work += int(counters["work"])
                self.memory.won += room_per_thread - int(counters["room"])  # each new win used up one slot

    def absorb(self, findings: Findings, nodes: int, work: int) -> None:
        """Add another search's findings and counts to this search."""
        self.nodes += nodes
        self.work += work
        self.memory.absorb(findings)

    def guesses(self, positions: Positions, attacker: int) -> np.ndarray:
        """Return the stored guesses for unfinished positions that all have the same player to move.

        A position with no stored guess gets a default one. Its field `work`, the work already spent on it, is 0.
        """
        slots = np.empty(len(positions), np.int64)
        shared = self._shared_data(threads=1)
        attacking = bool(attacker == positions.players[0])
        solver.recall(shared, positions.bitboards, attacking, slots)  # finds each guess's slot, or gives -1
        # A position with no guess is taken to need 1 unit of work to prove, and 1 to disprove. Its other fields are 0.
        default = np.zeros((), GUESS)
        default["succeed"] = default["fail"] = 1
        return np.where(slots >= 0, self.memory.guesses[slots], default)

    def winning_moves(self, positions: Positions) -> np.ndarray:
        """Return a proven winning move for each position, or -1. Playing these moves never leads round in a circle."""
        moves = np.empty(len(positions), np.int64)
        shared = self._shared_data(threads=1)
        own = self._thread_data(self._walker(thread=0, work=0, room=0))
        solver.winning_moves(self.rules.grid, shared, own, positions.bitboards, moves)
        return moves

    def _shared_data(self, threads: int) -> solver.Shared:
        """The data that all the search threads share."""
        paths = np.zeros((threads, solver.MAX_PLIES + 1), np.uint64)
        stop = np.zeros(1, bool)
        return solver.Shared(_images(self.rules), self.memory.guesses, self.memory.wins, paths, stop)

    def _walker(self, thread: int, work: int, room: int) -> np.ndarray:
        """One thread's settings and counters. `room` is the number of wins that the thread may add."""
        walker = np.zeros(1, solver.WALKER)
        walker["thread"] = thread
        walker["max_work"] = work
        walker["room"] = room
        walker["horizon"] = solver_horizon(self.rules)  # the depth of the minimax that finds short wins
        walker["by_cost"] = self.costs is not None  # whether the guides are cost networks
        return walker

    def _thread_data(self, walker: np.ndarray) -> solver.Own:
        """The data that is private to the calling thread."""
        children = np.empty((solver.MAX_PLIES, self.rules.cells), solver.CHILD)
        guides = self.costs.guides() if self.costs else value_guides(self.rules)
        searcher, cache = workspace(self.rules, "orb")  # for the shallow minimax that finds short wins
        return solver.Own(walker, children, searcher, cache, guides)
