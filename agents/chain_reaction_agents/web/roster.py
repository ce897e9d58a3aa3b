"""The agents that the web page may choose from, and the code that runs them with a time limit.

A spec is the text that names an agent, such as "minimax:depth=3" or a file's path. A seat is a player's place in the
order of turns, counted from 0.
"""

import asyncio
import itertools
import threading
from collections import defaultdict
from collections.abc import Awaitable, Callable, Sequence
from concurrent.futures import Future
from pathlib import Path
from typing import Any, TypeVar, cast

from starlette.exceptions import HTTPException

from chain_reaction_env import AgentError, BatchAgent, Rules, State
from chain_reaction_env.agents.errors import illegal_move_error
from chain_reaction_env.agents.sources import BuiltIn, source_of
from chain_reaction_env.agents.specs import as_batch_agent, check_can_play, prepare
from chain_reaction_env.plumbing.threads import Stopped, stoppable

from ..arena.ratings.ladder import ladder
from ..catalogue import BUILT_IN
from ..external.files.agent import FileAgent
from ..players.learned import ships_for
from ..plumbing.clock import working_time
from ..sizing import instant_depth
from ..solving.known_wins import KnownWins
from ..solving.perfect import Perfect
from .names import OFFERS, built_in, own_agents, tidy_spec

Result = TypeVar("Result")
THINKING_SECONDS = 20
_MAX_THINKERS = 16  # the most threads in each of `think`'s queues
_MOST_KEPT = 16  # the most agents that are kept between moves
_MOST_WATCHED = 1000  # the most files in a `.py` agent's folder that are watched for changes
_POLL_SECONDS = 0.05
# The agent `perfect`, which looks for proven wins, is too slow to rate. It takes the rating of the agent `search`,
# since it plays like that agent when it has no proof.
_RANKED_AS = {"perfect": "search"}
# The levels of difficulty. An agent is "Beginner" if it is rated no higher than `random`, "Easy" if no higher than
# `minimax:depth=2`, and so on. Above the last entry it is "Master".
_LEVELS = {
    "random": "Beginner",
    "minimax:depth=2": "Easy",
    "minimax:depth=4": "Medium",
    "minimax:depth=6": "Hard",
    "minimax:depth=9": "Expert",
}


class Roster:
    """The agents that this server offers.

    The page can only choose from them by name. It cannot supply a new spec, so it cannot make the server open a file of
    its choice. `extra` holds the specs of the user's own agents, which were given with `--agent`.
    """

    def __init__(self, extra: Sequence[str], thinking_seconds: float = THINKING_SECONDS) -> None:
        # Each key is a tidied spec, by which the page names the agent. The value is the spec as the user typed it.
        self.extra = {tidy_spec(spec): spec for spec in extra}
        self.thinking_seconds = thinking_seconds
        # The wins proved so far. The analysis, the hint and the `perfect` agent share them, so that all three agree.
        self.known_wins = KnownWins()
        self._described = own_agents(list(self.extra))
        # For each of `think`'s queues, a semaphore that limits the number of running threads.
        self._thinkers = defaultdict[str, threading.Semaphore](lambda: threading.BoundedSemaphore(_MAX_THINKERS))
        self.closing = False  # once this is set, requests stop waiting for agents
        # The agents of games in progress, keyed by name, rules, seat and the moves up to the agent's last move.
        self._playing: dict[tuple[object, ...], BatchAgent] = {}
        # The running `.py` agents, as {(name, to_play): (agent, times)}. `to_play` is False for analysis. `times` holds
        # the modification times of the files in the agent's folder, taken when the agent started.
        self._python_agents: dict[tuple[str, bool], tuple[FileAgent, object]] = {}

    def offered(self, rules: Rules) -> list[dict[str, Any]]:
        """List the agents that can play `rules`: the user's own first, then the built-in ones from the weakest up."""
        # A ladder is a shipped table of Elo ratings. Only the ladder for the paper's rules rates all the agents.
        ratings = ladder(Rules.paper())
        elos = {
            spec: ratings[_RANKED_AS.get(spec, spec)].elo
            for spec in OFFERS
            if spec not in self.extra and _suits(spec, rules)
        }

        def level(elo: float) -> str:
            return next((name for spec, name in _LEVELS.items() if elo <= ratings[spec].elo), "Master")

        own = [self._described[name] | {"level": "Yours"} for name in self.extra if self._can_play(name, rules)]
        ranked = sorted(elos, key=elos.__getitem__)
        return own + [built_in(spec) | {"level": level(elos[spec])} for spec in ranked]

    def agent(self, name: str, rules: Rules, seed: int, to_play: bool = False) -> BatchAgent:
        """Make a new agent, so that browser tabs do not disturb each other.

        The agent is for playing a game if `to_play` is true, and otherwise for analysis.
        """
        if name not in self.extra and name not in OFFERS:
            raise ValueError(f"{name} is not offered by this server: start it again with --agent {name}")
        if name not in self.extra and not _suits(name, rules):
            raise ValueError(f"{name} is not offered on {rules}: choose another agent or board")
        if name in self.extra and source_of(self.extra[name]).is_python:
            return check_can_play(self._python_agent(name, to_play).make_again(seed), rules)
        agent = prepare(self.extra.get(name, BuiltIn(name)), rules, seed)
        if isinstance(agent, Perfect) and agent.nodes == self.known_wins.nodes:
            agent.known_wins = self.known_wins
        return agent

    def _python_agent(self, name: str, to_play: bool) -> FileAgent:
        """Return the agent that a `.py` file defines.

        It runs in one process for games and in another for analysis. Each process is restarted when a file in the
        agent's folder has changed.
        """
        if known := self._python_agents.get((name, to_play)):
            agent, times = known
            if _modification_times(agent.file.path.parent) == times:
                return agent
        agent = cast(FileAgent, as_batch_agent(self.extra[name]))
        self._python_agents[name, to_play] = agent, _modification_times(agent.file.path.parent)
        return agent

    def _can_play(self, name: str, rules: Rules) -> bool:
        try:
            self.agent(name, rules, seed=0)
        except (ValueError, AgentError):
            return False
        return True

    def move(self, name: str, state: State, moves: Sequence[int], seed: int) -> int:
        """Return the named agent's move.

        The agent object that made this seat's last move is reused, since it may remember the game.
        """
        # `_playing` stores that agent under the moves as they stood after its last turn. Since then, each opponent has
        # moved once, unless that opponent is out. So try dropping the last 1, 2, ... moves until the agent is found.
        kept_agent = None
        for moves_since in range(1, state.rules.players):
            earlier_moves = moves[:-moves_since]
            kept_agent = self._playing.pop((name, state.rules, state.player, *earlier_moves), None)
            if kept_agent:
                break
        agent = kept_agent or self.agent(name, state.rules, seed, to_play=True)
        # Reseed the agent, and keep the rest of its state.
        BatchAgent.__init__(agent, seed)
        cell = agent.select_move(state)
        if cell not in state.legal_moves():
            raise illegal_move_error(agent.name, state, cell)
        self._playing[name, state.rules, state.player, *moves, cell] = agent
        for abandoned in list(self._playing)[:-_MOST_KEPT]:  # all but the most recently used agents
            self._playing.pop(abandoned, None)
        return cell

    async def think(self, work: Callable[[], Result], abandoned: Callable[[], Awaitable[bool]], queue: str) -> Result:
        """Run `work` on its own thread, so that it delays neither other tabs nor the server's exit.

        The wait ends early if the time limit passes, the server is closing, or `abandoned` says that the client has
        gone. `queue` names a group of requests that share a limit on threads. At that limit, `work` is refused.
        """
        thinkers = self._thinkers[queue]
        if not thinkers.acquire(blocking=False):
            raise HTTPException(429, "too many agents are thinking at once: try again in a moment")
        answer: Future[Result] = Future()
        stop = threading.Event()

        def run() -> None:
            try:
                if answer.set_running_or_notify_cancel():
                    stoppable_work = stoppable(lambda _: work(), stop)  # `stoppable` needs a function of one argument
                    answer.set_result(stoppable_work(None))
            except Stopped:
                pass
            except Exception as error:
                answer.set_exception(error)
            finally:
                thinkers.release()

        threading.Thread(target=run, daemon=True).start()
        waiting = asyncio.wrap_future(answer)
        deadline = working_time() + self.thinking_seconds
        try:
            while True:
                finished, _ = await asyncio.wait([waiting], timeout=_POLL_SECONDS)
                if finished:
                    return waiting.result()
                if self.closing:
                    raise HTTPException(503, "the server is stopping")
                if await abandoned():
                    raise HTTPException(503, "the request was abandoned")
                if working_time() > deadline:
                    raise HTTPException(
                        422, f"the agent thought for over {self.thinking_seconds:g} s: retry, or choose a quicker one"
                    )
        finally:
            stop.set()
            waiting.cancel()


def _suits(spec: str, rules: Rules) -> bool:
    """Whether a built-in agent can play these rules, at a depth that is quick enough for the page."""
    name, _, depth = spec.partition(":depth=")
    if BUILT_IN[name].is_learned and not ships_for(name, rules):
        return False
    if rules.players > 2 and name == "perfect":
        return False
    if spec == "minimax":
        depth = "5"  # its default depth
    return not depth or int(depth) <= instant_depth(rules)


def _modification_times(folder: Path) -> dict[Path, int]:
    """The modification times of the folder's files, down to three levels, with the shallowest files first."""
    # `[!.]*` skips the folder's hidden entries. Logs and the caches of Python and Numba are skipped too.
    paths = itertools.chain(folder.glob("[!.]*"), folder.glob("[!.]*/*"), folder.glob("[!.]*/*/*"))
    files = (path for path in paths if path.suffix not in (".log", ".pyc", ".nbi", ".nbc") and path.is_file())
    return {path: path.stat().st_mtime_ns for path in itertools.islice(files, _MOST_WATCHED)}
