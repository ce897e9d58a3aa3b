"""The agents of a match, and the referee who holds them to a clock."""

import contextlib
import re
import tempfile
import warnings
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from chain_reaction_env import BatchAgent, Rules
from chain_reaction_env.agents.base import CompiledAgent
from chain_reaction_env.agents.sources import as_text, is_spec, source_of
from chain_reaction_env.agents.specs import as_batch_agent
from chain_reaction_env.plumbing.checks import positive
from chain_reaction_env.plumbing.files import FilePath
from chain_reaction_env.plumbing.threads import cores, thread_map

from .clock import Clock, Timed
from .fingerprints import fingerprint, object_fingerprint, refereed_fingerprint, script_hash
from .isolated import Isolated

MEGABYTES = 4096
_PATIENT_SECONDS = 10  # a move, for a `.py` entrant in a tournament that sets no clock


class Entrant(NamedTuple):
    name: str
    agent: BatchAgent
    spec: str | None  # kept for an agent with a generator of its own, which each round makes anew
    fingerprint: str
    script: str | None = None  # a `.py` spec, with its whole path
    clock: Clock | None = None  # of one that plays in this process

    @classmethod
    def of(cls, agent: Any, name: object = None, recorded: bool = False) -> "Entrant":
        """An object may be large, so it gets a fingerprint only if its games are `recorded` and may be resumed."""
        ready = as_batch_agent(agent)
        name = str(ready.name if name is None else name)
        if not is_spec(agent):
            return cls(name, ready, None, object_fingerprint(agent) if recorded else "")
        script = _script(agent)
        spec = script or as_text(agent) if ready.one_by_one else None
        return cls(name, ready, spec, fingerprint(agent, ready.name), script)

    @property
    def thread_safe(self) -> bool:
        """Under a clock, Python code must not wait for the GIL."""
        return self.agent.thread_safe and (not self.clock or isinstance(self.agent, CompiledAgent))

    def with_slots(self, rules: Rules, slots: int, seed: int) -> BatchAgent:
        if isinstance(self.agent, Isolated):
            self.agent.take_seat(rules, slots, seed)
            return self.agent
        seated = (as_batch_agent(self.spec, seed) if self.spec else self.agent).with_slots(slots)
        return Timed(seated, self.clock) if self.clock else seated

    def __reduce__(self) -> tuple[Any, ...]:
        """A worker runs a `.py` file for itself, so that it finds its neighbours and its weights."""
        if not self.script:
            return Entrant, tuple(self)
        agent = self.agent if isinstance(self.agent, Isolated) else None
        return _on_a_worker, (self.script, script_hash(self.script), self.name, agent, *self[2:])


@contextlib.contextmanager
def refereed(
    named: Sequence[tuple[object, Any]], move_seconds: float | None, megabytes: float, record: FilePath | None
) -> Iterator[list[Entrant]]:
    """Entrants from (name or None, agent), each `.py` file in a process of its own, for as long as the block lasts."""
    seconds = None if move_seconds is None else positive("move_seconds", move_seconds, 10**6)
    megabytes, entrants, logs = positive("megabytes", megabytes, 10**7), list[Entrant](), dict[str, Path]()
    for name, agent in named:
        if not (script := _script(agent)):
            entrant = Entrant.of(agent, name, recorded=record is not None)
            entrants.append(entrant._replace(clock=Clock(seconds) if seconds else None))
            continue
        name = as_text(agent).strip() if name is None else str(name)
        log = _new_log(name, record, logs)
        isolated = Isolated(script, name, Clock(seconds or _PATIENT_SECONDS), megabytes, log)
        entrants.append(Entrant(name, isolated, None, fingerprint(script, name), script))
    apart = [entrant.agent for entrant in entrants if isinstance(entrant.agent, Isolated)]
    with contextlib.ExitStack() as processes:
        for each in apart:
            processes.callback(each.close)
        list(thread_map(Isolated.start, apart, max(1, min(cores(), len(apart)))))
        for each in apart:
            if each.cannot_start:
                warnings.warn(f"{each.cannot_start}. It forfeits its games. See {each.log}", stacklevel=4)
        # One entry's mistake must not choose the rules for all the others.
        started = [each for each in apart if not each.cannot_start]
        for rules, votes in Counter(each.declared for each in started if each.declared).most_common(1):
            vars(started[0])["rules"] = rules if 2 * votes >= len(started) else None
        yield [_under_limits(entrant, seconds, megabytes) for entrant in entrants]


def _under_limits(entrant: Entrant, seconds: float | None, megabytes: float) -> Entrant:
    """Games under other limits, or from when it could not start, are as outdated as those of other code."""
    if isinstance(agent := entrant.agent, Isolated):
        mark = refereed_fingerprint(entrant.fingerprint, (seconds, megabytes, not agent.cannot_start), agent.files)
        return entrant._replace(spec=entrant.script if agent.one_by_one else None, fingerprint=mark)
    return entrant._replace(fingerprint=refereed_fingerprint(entrant.fingerprint, seconds)) if seconds else entrant


def _script(agent: Any) -> str | None:
    source = source_of(agent) if is_spec(agent) else None
    return f"{source.file.resolve()}:{source.listed}" if source and source.file and source.is_python else None


def _new_log(name: str, record: FilePath | None, taken: dict[str, Path]) -> Path:
    """In the folder `logs` beside the record or, with none, in a temporary one."""
    if taken:
        folder = next(iter(taken.values())).parent
    else:
        folder = (
            Path(record).resolve().with_name("logs") if record else Path(tempfile.mkdtemp(prefix="chain-reaction-"))
        )
    stem = re.sub(r"[^\w.-]+", "_", name).strip("._")[-100:]
    stem += f"-{len(taken)}" * (stem.lower() in taken)
    return taken.setdefault(stem.lower(), folder / f"{stem}.log")


def _on_a_worker(script: str, expected: str, name: str, agent: BatchAgent | None, *rest: Any) -> Entrant:
    try:
        same = script_hash(script) == expected
    except ValueError:
        same = False
    if not same:
        raise ValueError(f"a worker cannot run {script.rstrip(':')}: put the same folder at that path on every machine")
    return Entrant(name, agent or as_batch_agent(script), *rest)
