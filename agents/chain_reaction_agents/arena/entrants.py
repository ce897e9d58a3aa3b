"""The agents of a match, and the referee who holds them to a clock."""

import contextlib
import re
import tempfile
import warnings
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
from .fingerprints import fingerprint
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
    def of(cls, agent: Any, name: object = None) -> "Entrant":
        ready, script = as_batch_agent(agent), _script(agent)
        spec = script or as_text(agent) if is_spec(agent) and ready.one_by_one else None
        return cls(str(ready.name if name is None else name), ready, spec, fingerprint(agent, ready.name), script)

    @property
    def thread_safe(self) -> bool:
        """Under a clock, Python code must not wait for the GIL."""
        return self.agent.thread_safe and (not self.clock or isinstance(self.agent, CompiledAgent))

    def at_table(self, rules: Rules, slots: int, seed: int) -> BatchAgent:
        if isinstance(self.agent, Isolated):
            self.agent.take_seat(rules, slots, seed)
            return self.agent
        seated = (as_batch_agent(self.spec, seed) if self.spec else self.agent).at_table(slots)
        return Timed(seated, self.clock) if self.clock else seated

    def __reduce__(self) -> tuple[Any, ...]:
        """A worker runs a `.py` file for itself, so that it finds its neighbours and its weights."""
        if not self.script:
            return Entrant, tuple(self)
        return _on_a_worker, (*self[:1], self.agent if isinstance(self.agent, Isolated) else None, *self[2:])


@contextlib.contextmanager
def refereed(
    named: Sequence[tuple[object, Any]], move_seconds: float | None, megabytes: float, record: FilePath | None
) -> Iterator[list[Entrant]]:
    """Entrants from (name or None, agent), each `.py` file in a process of its own, for as long as the block lasts."""
    seconds = None if move_seconds is None else positive("move_seconds", move_seconds, 10**6)
    megabytes, entrants, logs = positive("megabytes", megabytes, 10**7), list[Entrant](), dict[str, Path]()
    for name, agent in named:
        if not (script := _script(agent)):
            entrants.append(Entrant.of(agent, name)._replace(clock=Clock(seconds) if seconds else None))
            continue
        name = as_text(agent).strip() if name is None else str(name)
        log = _new_log(name, record, logs)
        isolated = Isolated(script, name, Clock(seconds or _PATIENT_SECONDS), megabytes, log)
        entrants.append(Entrant(name, isolated, None, fingerprint(agent, name), script))
    apart = [entrant.agent for entrant in entrants if isinstance(entrant.agent, Isolated)]
    with contextlib.ExitStack() as processes:
        for each in apart:
            processes.callback(each.close)
        list(thread_map(Isolated.start, apart, max(1, min(cores(), len(apart)))))
        for each in apart:
            if each.cannot_start:
                warnings.warn(f"{each.cannot_start}. It forfeits its games", stacklevel=4)
        # One entry's mistake must not choose the rules for all the others.
        if len(declared := {each.declared for each in apart if not each.cannot_start}) == 1:
            vars(apart[0])["rules"] = declared.pop()
        yield [e._replace(spec=e.script) if e.script and e.agent.one_by_one else e for e in entrants]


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


def _on_a_worker(name: str, agent: BatchAgent | None, *rest: Any) -> Entrant:
    _, expected, script, _ = rest
    try:
        same = fingerprint(script, name) == expected
    except ValueError:
        same = False
    if not same:
        raise ValueError(f"a worker cannot run {script.rstrip(':')}: put the same folder at that path on every machine")
    return Entrant(name, agent or as_batch_agent(script), *rest)
