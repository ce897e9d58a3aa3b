"""`solve`, which finds out who wins a position under perfect play."""

import contextlib
import math
import threading
from dataclasses import dataclass, field

from chain_reaction_env import Positions, State
from chain_reaction_env.plumbing.checks import positive, require_extra, whole
from chain_reaction_env.plumbing.paths import FilePath
from chain_reaction_env.plumbing.threads import MAX_THREADS, cores
from chain_reaction_env.plumbing.wording import in_callers_words, setting

from ..plumbing.clock import working_time
from ..plumbing.interrupts import deferred_interrupt
from ..plumbing.outputs import Output
from ..reporting.progress import progress_bar
from .memory import slots_in
from .proof import Proof, batches
from .prover import Prover
from .saved_search import SEARCH, load_search, save_search
from .schedule import AttackFunction, SearchPlan

_WORK_PER_SLOT = 50  # with `seconds=None`, a solve may generate this many positions for each one that it may store
_SAVE_SECONDS = 60  # the shortest time between two saves
_SAVE_SHARE = 1 / 20  # the greatest fraction of the time that saving may take


@dataclass(frozen=True)
class Solution:
    """The result of `solve`, with the number of positions and the time that it took."""

    state: State
    winner: int | None  # None if unknown
    move: int | None  # a winning move, if the player to move wins
    nodes: int  # how many positions the search looked at
    seconds: float
    # Why the winner is unknown: "memory", "repetition" or "time". With `seconds=None`, "time" means that the budget of
    # positions ran out.
    stopped_by: str | None
    _prover: Prover = field(repr=False)

    @property
    def outcome(self) -> str:
        """The result for the player to move: "win", "loss" or "unknown"."""
        if self.winner is None:
            return "unknown"
        return "win" if self.winner == self.state.player else "loss"

    def proof(self, moves: tuple[int, ...] = ()) -> Proof:
        """Return the winner's whole strategy.

        `moves` must lead to the solved position, because a proof file identifies its position by those moves.
        """
        if self.winner is None:
            raise ValueError("there is no proof: the position was not solved")
        if State.from_moves(self.state.rules, moves) != self.state:
            raise ValueError("give the moves that lead to the solved position")
        proof = Proof(self.state.rules, tuple(moves), self.winner)
        self.add_to(proof)
        return proof

    def add_to(self, strategy: Proof) -> None:
        """Add the winner's moves to `strategy`. Do not go past a position for which `strategy` already has a move."""
        root = Positions.of([self.state])
        # `pending` holds batches of positions in which the winner is to move.
        if self.state.player == self.winner:
            pending = [root]
        else:
            children, _, _ = root.children()
            pending = [children]
        while pending:
            positions = strategy.unanswered(pending.pop())
            moves = self._prover.winning_moves(positions)
            strategy.add_all(positions, moves)
            after = positions.play(moves)
            unfinished = after.take(~after.over())
            children, _, _ = unfinished.children()  # the position after each of the loser's moves
            pending += batches(children)


def solve(
    state: State,
    seconds: float | None = 60,
    megabytes: float = 1024,
    *,
    nodes: int | None = None,
    threads: int | None = None,
    cluster: str | None = None,
    checkpoint: FilePath | None = None,
    resume: bool = False,
    overwrite: bool = False,
    progress: bool = False,
) -> Solution:
    """Prove who wins a position under perfect play, or say that the budget was too small.

    Args:
        state: An unfinished position of a game for two players.
        seconds: The time budget. If it is None, the search instead stops after generating `50 * nodes` positions, so
            the answer is reproducible.
        megabytes: The memory budget.
        nodes: How many positions may be stored. If this is given, `megabytes` is ignored.
        threads: The number of search threads. The default is one for each core, or just one if `seconds` is None.
        cluster: The address of a Dask scheduler whose workers join in the search.
        checkpoint: A new file in which the search is saved from time to time, and on Ctrl-C.
        resume: Whether to continue from `checkpoint`. `seconds` then includes the time that was already spent.
        overwrite: Whether an earlier `checkpoint` may be replaced.
        progress: Whether to show a progress bar.

    Returns:
        The solution. Its `winner` is None if that is unknown.

    Example:
        >>> from chain_reaction_env import State
        >>> solve(State.initial("paper-3x3")).winner
        1
    """
    root = _root(state)
    max_seconds = math.inf if seconds is None else positive("seconds", seconds, 10**7)
    if nodes is None:
        nodes = max(1, slots_in(positive("megabytes", megabytes, 100_000), state.rules))
    slots = whole("nodes", nodes, 1, 2**31 - 2)
    if threads is None:
        threads = cores() if seconds else 1
    threads = whole("threads", threads, 1, MAX_THREADS)
    with contextlib.ExitStack() as cleanup:
        file = cleanup.enter_context(_claim_checkpoint(checkpoint, resume, overwrite)) if checkpoint else None
        plan = _resume_search(root, slots, file) if resume else SearchPlan(root, Prover(root.rules, slots))
        # `attack` is the function that tries to prove one position, either on the cluster or in this process.
        attack = _remote_attack(plan.prover, cluster, cleanup) if cluster else plan.prover.attack
        max_work = math.inf if seconds else _WORK_PER_SLOT * slots
        update_bar = cleanup.enter_context(progress_bar(progress))
        interrupted = cleanup.enter_context(deferred_interrupt()) if file else threading.Event()
        effort = plan.effort
        prover = plan.prover
        began = working_time() - effort.seconds  # a resumed solve counts the time that it has already spent
        save_at = working_time() + _SAVE_SECONDS
        while not (_is_over(plan) or effort.seconds >= max_seconds or prover.work >= max_work or interrupted.is_set()):
            try:
                plan.advance(threads, attack)
            except (ConnectionError, ImportError):  # these errors come from the cluster, and leave the search intact
                if file:
                    save_search(file, plan)
                raise
            now = working_time()
            effort.seconds = now - began
            budget_used = max(effort.seconds / max_seconds, prover.work / max_work)
            update_bar(budget_used, f"of the budget; {prover.nodes:,} positions")
            if file and now >= save_at:
                save_search(file, plan)
                saving_seconds = working_time() - now
                save_at = now + max(_SAVE_SECONDS, saving_seconds / _SAVE_SHARE)
        if file:
            save_search(file, plan)
        if interrupted.is_set():
            raise KeyboardInterrupt
    return _solution(state, plan)


def _root(state: State) -> Positions:
    state.rules.require_two_players("the solver")
    if state.winner is not None:
        raise ValueError(f"there is nothing to solve: {state.caption()}")
    return Positions.of([state])


def _claim_checkpoint(checkpoint: FilePath, resume: bool, overwrite: bool) -> Output:
    """Reserve the checkpoint file for writing. If it holds an earlier search, `resume` or `overwrite` is needed."""
    refusal = (
        f"{checkpoint} holds an earlier search: continue it with {setting('resume', True)}, "
        f"or replace it with {setting('overwrite', True)}"
    )
    return Output(checkpoint, SEARCH.mark, overwrite, resume, refusal)


def _resume_search(root: Positions, slots: int, file: Output | None) -> SearchPlan:
    if file and file.path.exists():
        return load_search(file.path, root, slots)
    problem = f"{file.path} does not exist" if file else "no file was named"
    option = in_callers_words("`checkpoint`", "--out")
    raise FileNotFoundError(f"{problem}, so there is no search to resume: check {option}")


def _remote_attack(prover: Prover, address: str, cleanup: contextlib.ExitStack) -> AttackFunction:
    require_extra("cluster")
    from ..plumbing.cluster import Cluster
    from .remote import RemoteAttack

    return RemoteAttack(prover, cleanup.enter_context(Cluster(address)))


def _is_over(plan: SearchPlan) -> bool:
    return plan.effort.winner is not None or plan.effort.given_up or plan.prover.memory.full


def _solution(state: State, plan: SearchPlan) -> Solution:
    prover = plan.prover
    effort = plan.effort
    move = int(prover.winning_moves(plan.root)[0]) if effort.winner == state.player else None
    # A line of play that repeats a position wins for nobody, so the search may give up with no winner.
    if effort.given_up:
        reason = "repetition"
    else:
        reason = "memory" if prover.memory.full else "time"
    stopped_by = reason if effort.winner is None else None
    return Solution(state, effort.winner, move, prover.nodes, effort.seconds, stopped_by, prover)
