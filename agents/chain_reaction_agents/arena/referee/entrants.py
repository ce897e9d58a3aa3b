"""Entrants, which are the agents that take part in a match, and the referee that limits their time and memory.

A spec is text that describes an agent, such as "minimax:depth=3" or a path. A fingerprint is a short hash of an agent.
When a tournament is resumed, the fingerprints show whether an agent has changed. Under a referee, a `.py` file becomes
an `Isolated` agent, which runs in its own process.
"""

import contextlib
import re
import unicodedata
import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

from chain_reaction_env import BatchAgent, Rules
from chain_reaction_env.agents.base import CompiledAgent
from chain_reaction_env.agents.sources import as_text, is_spec, source_of
from chain_reaction_env.agents.specs import as_batch_agent
from chain_reaction_env.plumbing.checks import positive
from chain_reaction_env.plumbing.paths import FilePath
from chain_reaction_env.plumbing.threads import cores, thread_map

from ...external.files.agent import FileAgent
from ...external.files.guarded import Limits
from ...external.files.process import AgentFile
from . import fingerprints
from .clock import Clock, Timed
from .isolated import Isolated

MEGABYTES = 4096  # the default limit on the memory of a `.py` entrant
_DEFAULT_MOVE_SECONDS = 10  # The time limit of a `.py` entrant, in a tournament that sets no limit of its own.
_LONGEST_STEM = 150  # the most bytes in the stem of a log file's name


class Entrant(NamedTuple):
    """An agent in a match, with its name, its fingerprint and its limits."""

    name: str
    agent: BatchAgent
    # `spec` is set only for an agent that is asked one position at a time (`one_by_one`), and that comes from a spec or
    # a `.py` file. It may have its own random generator, so it is created again with a new seed for each round.
    spec: str | None
    fingerprint: str  # empty if there is no way to check that the agent is unchanged
    is_object: bool = False  # whether the agent was given as an object rather than as a spec
    clock: Clock | None = None  # None without a time limit, and for an `Isolated` agent, which holds its own clock
    limits: tuple[float | None, ...] = ()  # the referee's (seconds for a move, megabytes), or () without a referee

    @classmethod
    def of(cls, agent: Any, name: object = None) -> "Entrant":
        batch_agent = as_batch_agent(agent)
        name = str(batch_agent.name if name is None else name)
        if isinstance(batch_agent, FileAgent):
            spec = batch_agent.name if batch_agent.one_by_one else None
            return cls(name, batch_agent, spec, fingerprints.of_file(batch_agent.file))
        if not is_spec(agent):
            return cls(name, batch_agent, spec=None, fingerprint=fingerprints.of_weights(batch_agent), is_object=True)
        spec = as_text(agent) if batch_agent.one_by_one else None
        return cls(name, batch_agent, spec, fingerprints.of_spec(agent, batch_agent.name))

    @property
    def file(self) -> AgentFile | None:
        """The `.py` file that defines the agent, if there is one."""
        return self.agent.file if isinstance(self.agent, FileAgent | Isolated) else None

    @property
    def has_own_generator(self) -> bool:
        """Whether the agent may have its own random generator, which is seeded again for each round of games."""
        return bool(self.spec)

    @property
    def declared_rules(self) -> Rules | None:
        """The rules that an `Isolated` agent's file says it is made for. Otherwise None."""
        return self.agent.declared_rules if isinstance(self.agent, Isolated) else None

    @property
    def start_error(self) -> str:
        """The reason why the agent cannot start, or "" if there is none."""
        return self.agent.start_error if isinstance(self.agent, Isolated) else ""

    @property
    def thread_safe(self) -> bool:
        """Whether threads may share the agent.

        A timed agent is shared only if it is compiled. An agent in plain Python would wait for the GIL while other
        threads run, and those waits would count as its thinking time.
        """
        return self.agent.thread_safe and (not self.clock or isinstance(self.agent, CompiledAgent))

    def with_slots(self, rules: Rules, slots: int, seed: int) -> BatchAgent:
        """The agent, prepared to play `slots` games at once, and timed if the entrant has a clock."""
        agent = self.agent
        if isinstance(agent, Isolated):
            agent.start_round(rules, slots, seed)
            return agent
        if isinstance(agent, FileAgent):
            agent = agent.make_again(seed)
        elif self.spec:
            agent = as_batch_agent(self.spec, seed)
        seated = agent.with_slots(slots)
        return Timed(seated, self.clock) if self.clock else seated


class Referee(contextlib.ExitStack):
    """Turns agents into entrants with limits.

    Use it in a `with` block. When the block ends, each `.py` entrant's process is stopped.
    """

    def __init__(self, move_seconds: float | None, megabytes: float, record: FilePath | None) -> None:
        super().__init__()
        self._seconds = None if move_seconds is None else positive("move_seconds", move_seconds, 10**6)
        self._megabytes = positive("megabytes", megabytes, 10**7)
        self._record = record
        self._log_stems: set[str] = set()

    def make_entrants(self, named_agents: Sequence[tuple[object, Any]], resumable: bool = False) -> list[Entrant]:
        """Make an entrant from each pair (name or None, agent), and start the `.py` files.

        `resumable` says whether play may later resume from a record. If so, a `.py` file's fingerprint covers its whole
        folder, and not only the file.
        """
        entrants = [self._entrant(name, agent) for name, agent in named_agents]
        if resumable:  # This must come before any file is run, since a file may write to its folder.
            entrants = _add_folder_fingerprints(entrants, [agent for _, agent in named_agents])
        isolated_agents = [entrant.agent for entrant in entrants if isinstance(entrant.agent, Isolated)]
        self.callback(_close, isolated_agents)
        threads = max(1, min(cores(), len(isolated_agents)))
        list(thread_map(Isolated.start, isolated_agents, threads))
        for isolated in isolated_agents:
            if isolated.start_error:
                where = f". See {isolated.log}" if isolated.log else ""
                warnings.warn(f"{isolated.start_error}. It forfeits its games{where}", stacklevel=3)
        return list(map(self._apply_limits, entrants))

    def make_match_entrants(self, agents: Sequence[Any], resumable: bool = False) -> list[Entrant]:
        """Make the entrants of a match. Unlike a tournament, a match has limits only if `move_seconds` is set."""
        if self._seconds:
            return self.make_entrants([(None, agent) for agent in agents], resumable)
        entrants = list(map(Entrant.of, agents))
        return _add_folder_fingerprints(entrants, agents) if resumable else entrants

    def _entrant(self, name: object, agent: Any) -> Entrant:
        source = source_of(agent) if is_spec(agent) else None
        if not source or not source.is_python:
            entrant = Entrant.of(agent, name)
            return entrant._replace(clock=Clock(self._seconds) if self._seconds else None)
        name = as_text(agent).strip() if name is None else str(name)
        limits = Limits(self._megabytes, self._new_log(name))
        isolated = Isolated(source, name, Clock(self._seconds or _DEFAULT_MOVE_SECONDS), limits)
        return Entrant(name, isolated, spec=None, fingerprint=fingerprints.of_file(isolated.file))

    def _apply_limits(self, entrant: Entrant) -> Entrant:
        """Return the entrant with the referee's limits and its final fingerprint.

        The fingerprint includes whether the entrant could start. If an entrant that failed to start is able to start
        later, its fingerprint changes, so a resumed tournament plays its forfeited games again.
        """
        if isinstance(entrant.agent, Isolated):
            fingerprint = fingerprints.combine(entrant.fingerprint, bool(entrant.start_error))
            spec = entrant.name if entrant.agent.one_by_one else None  # `one_by_one` is known once the file has run
            entrant = entrant._replace(spec=spec, fingerprint=fingerprint)
        elif self._seconds and entrant.fingerprint:
            # The fingerprint includes the time limit, so that it matches the fingerprints in records from release
            # 0.3.0. Those records store the limit nowhere else.
            entrant = entrant._replace(fingerprint=fingerprints.combine(entrant.fingerprint, self._seconds))
        return entrant._replace(limits=(self._seconds, self._megabytes))

    def _new_log(self, name: str) -> Path | None:
        """A unique path for an entrant's log, in the folder `logs` beside the record. None if there is no record."""
        if self._record is None:
            return None
        # Replace each run of characters that are unsafe in a file name with an underscore.
        plain = re.sub(r"[^\w.-]+", "_", unicodedata.normalize("NFC", name))
        # Keep the end of a long name. The cut may fall inside a character, whose remaining bytes are then dropped.
        stem = plain.encode()[-_LONGEST_STEM:].decode(errors="ignore").strip("._") or "entry"
        while stem.casefold() in self._log_stems:
            stem += f"-{len(self._log_stems)}"
        self._log_stems.add(stem.casefold())
        return Path(self._record).resolve().with_name("logs") / f"{stem}.log"


def _add_folder_fingerprints(entrants: Sequence[Entrant], agents: Sequence[Any]) -> list[Entrant]:
    """Return the entrants, with each `.py` file's fingerprint extended to what its folder holds now.

    `agents` holds the specs or objects from which the entrants were made.
    """
    sources = (source_of(agent) for agent in agents if is_spec(agent))
    entrant_files = [source.file.resolve() for source in sources if source.file]
    folders = fingerprints.Folders(entrant_files)
    return [
        entrant._replace(fingerprint=folders.fingerprint(entrant.file)) if entrant.file else entrant
        for entrant in entrants
    ]


def _close(agents: Sequence[Isolated]) -> None:
    """Stop every agent's process, even if stopping one of them raises an error."""
    with contextlib.ExitStack() as closing:
        for agent in agents:
            closing.callback(agent.file.close)
