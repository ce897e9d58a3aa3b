"""`solve`: who wins a position under perfect play."""

import math
import time
from dataclasses import dataclass, field

import numpy as np

from chain_reaction_env import Positions, Rules, State
from chain_reaction_env.checks import positive, whole

from ..kernels import solver
from ..players.minimax import workspace
from ..progress import progress_bar
from .proof import Proof

_FIRST_SLICE, _LONGEST_SLICE = 1 << 8, 1 << 16  # of work between looks at the clock; less on a wide board


class Search:
    """The table of one solve. It belongs to the thread that made it."""

    def __init__(self, rules: Rules, nodes: int) -> None:
        self.rules = rules
        few_moves = rules.variant == "paper" and rules.cells <= 64  # so a deeper look at each new node pays
        self.provers = np.array([(0, 0, 0, 3 if few_moves else 1, False)], solver.PROVER)
        salts = np.random.default_rng(0).integers(2**64, size=rules.cells, dtype=np.uint64)
        targets = np.argsort(rules.symmetries, axis=1)
        self.tree = solver.Tree(
            np.zeros(nodes + 1, solver.node_dtype(rules.dtype)),
            np.zeros(2 * nodes + 2, np.int32),
            np.zeros((solver.MAX_PLIES, rules.cells), np.int32),
            targets,
            salts[targets],
            *workspace(rules, "orb"),
        )

    @property
    def nodes(self) -> int:
        return int(self.provers["used"][0])

    @property
    def full(self) -> bool:
        return bool(self.provers["full"][0])

    def attack(self, state: State, attacker: int, work: int) -> float:
        """Search on. Return the estimated work left to prove `attacker`'s win: 0 if done, inf if given up."""
        self.provers["max_work"] = self.provers["work"] + work
        attacking = attacker == state.player
        root = solver.attack(self.rules.grid, self.tree, self.provers, Positions.of([state]).records, attacking)
        return float(self.tree.nodes[root]["succeed" if attacking else "fail"]) if root else math.inf

    def winning_move(self, state: State) -> int:
        return solver.winning_move(self.rules.grid, self.tree, self.provers, Positions.of([state]).records)


@dataclass(frozen=True)
class Solution:
    state: State
    winner: int | None  # None if unknown
    move: int | None  # a winning move, if the player to move wins
    nodes: int
    seconds: float
    stopped_by: str | None  # why it is unknown: "time", "memory" or "repetition"
    _search: Search = field(repr=False)

    @property
    def outcome(self) -> str:
        """For the player to move: "win", "loss" or "unknown"."""
        return "unknown" if self.winner is None else "win" if self.winner == self.state.player else "loss"

    def proof(self, moves: tuple[int, ...] = ()) -> Proof:
        """The winner's whole strategy. `moves` must lead to the solved position: the proof file names it so."""
        if self.winner is None:
            raise ValueError("there is no proof: the position was not solved")
        if State.from_moves(self.state.rules, moves) != self.state:
            raise ValueError("give the moves that lead to the solved position")
        proof = Proof(self.state.rules, tuple(moves), self.winner)
        self.add_to(proof)
        return proof

    def add_to(self, strategy: Proof) -> None:
        """Add the winner's replies, up to the positions that `strategy` can already win."""
        pending = [self.state]
        while pending:
            state = pending.pop()
            if state.player != self.winner:
                pending += map(state.play, state.legal_moves())
            elif strategy.reply(state) is None:
                move = self._search.winning_move(state)
                strategy.add(state, move)
                pending.append(state.play(move))


def solve(
    state: State,
    seconds: float | None = 60,
    megabytes: float = 1024,
    *,
    nodes: int | None = None,
    progress: bool = False,
) -> Solution:
    """Prove a win or a loss within the budget, or say that it is unknown.

    `nodes` limits the table in place of `megabytes`. With `seconds=None` it gives the same answer everywhere.
    """
    state.rules.require_two_players("the solver")
    if state.winner is not None:
        raise ValueError(f"there is nothing to solve: {state.caption()}")
    limit = math.inf if seconds is None else positive("seconds", seconds, 10**7)
    if nodes is None:
        node_bytes = solver.node_dtype(state.rules.dtype).itemsize + 8  # with its two slots
        nodes = max(1, int(positive("megabytes", megabytes, 100_000) * 2**20) // node_bytes)
    if seconds:
        Search(state.rules, 1).attack(state, state.player, 1)  # compiling is no part of the budget
    search, started = Search(state.rules, whole("nodes", nodes, 1, 2**31 - 2)), time.monotonic()
    max_work = math.inf if seconds else 50 * nodes  # a search can circle without making nodes

    def solution(winner: int | None, stopped_by: str | None = None) -> Solution:
        move = search.winning_move(state) if winner == state.player else None
        return Solution(state, winner, move, search.nodes, time.monotonic() - started, stopped_by, search)

    left, spent, work = [1.0, 1.0], [0, 0], _FIRST_SLICE
    with progress_bar(progress) as show:
        while min(left) < math.inf:
            # Both players attack in turn. The one who seems nearer to a proof gets up to four times the work.
            shares = [
                math.inf if left[p] == math.inf else spent[p] * (1 if left[p] <= left[1 - p] else 4) for p in (0, 1)
            ]
            attacker = shares.index(min(shares))
            left[attacker] = search.attack(state, attacker, work)
            if left[attacker] == 0:
                return solution(attacker)
            spent[attacker] += work
            work = min(2 * work, _LONGEST_SLICE // state.rules.words**2)
            elapsed = time.monotonic() - started
            if search.full or elapsed >= limit or sum(spent) >= max_work:
                return solution(None, "memory" if search.full else "time")
            show(max(elapsed / limit, search.nodes / nodes), f"of the budget; {search.nodes:,} positions")
    return solution(None, "repetition")
