"""The program that runs one `.py` entrant for `isolated.py`. It answers pickled requests, one at a time."""

import faulthandler
import gc
import os
import pickle
import random
import signal
import sys
import traceback
from collections.abc import Sequence
from typing import Any

import numpy as np

from chain_reaction_env import AgentError, BatchAgent, Positions, Rules, State
from chain_reaction_env.agents.base import Turns, ask
from chain_reaction_env.agents.specs import as_batch_agent

from .clock import own_time

TRAITS = "games_at_once", "has_memory", "one_by_one"
_opened: dict[str, bool] = {}  # whether each file was opened for writing


def packed(turns: Turns) -> list[bytes]:
    """Pickling the arrays themselves would take longer than the rest of a move."""
    positions = turns.positions
    return [array.tobytes() for array in (positions.bitboards, positions.players, positions.last_moves, *turns[1:4])]


class _Entrant:
    _agent: BatchAgent
    _seated: BatchAgent
    _rules: Rules

    def load(self, spec: str, name: str, seed: int | None) -> tuple[dict[str, Any], Rules | None, list[str]]:
        """How it likes to be asked, its rules, and the files that it has read and not written."""
        vars(self).clear()
        gc.collect()  # the last load's weights
        _seed_globals(seed or 0)
        _opened.clear()
        self._agent = as_batch_agent(spec, seed)
        self._agent.name = name
        read = sorted(path for path, written in _opened.items() if not written)
        return {trait: getattr(self._agent, trait) for trait in TRAITS}, self._agent.own_rules(), read

    def sit(self, rules: Rules, slots: int, seed: int) -> None:
        self._agent.check_rules(rules)
        if not self._agent.one_by_one:  # the others have just been loaded with it
            _seed_globals(seed)
        self._rules, self._seated = rules, self._agent.with_slots(slots)
        state = Positions.initial(rules, 1)[0]  # loading the package's own kernels is not thinking
        State.play(state, 0).observation(), state.legal_moves(), state.orbs, state.owners

    def move(self, histories: dict[int, Sequence[int] | None], *parts: bytes) -> bytes:
        types: Any = self._rules.dtype, np.int8, np.int16, np.uint64, np.int64, np.int64
        rows, players, last_moves, *rest = (np.frombuffer(bytearray(p), t) for p, t in zip(parts, types, strict=True))
        noise, slots, identities = rest
        positions = Positions(self._rules, rows, players, last_moves)
        return ask(self._seated, Turns(positions, noise, slots, identities, moves_so_far=histories.get)).tobytes()


def _seed_globals(seed: int) -> None:
    """This process is the entrant's alone, so even its global generators can repeat."""
    random.seed(seed)
    np.random.seed(seed)
    if "torch" in sys.modules:
        sys.modules["torch"].manual_seed(seed)


def _note_opening(event: str, arguments: tuple[Any, ...]) -> None:
    if event == "open" and isinstance(arguments[0], str | os.PathLike) and len(_opened) < 10**5:
        path = os.fspath(arguments[0])
        _opened[path] = _opened.get(path) or bool(arguments[2] & (os.O_WRONLY | os.O_RDWR))


def main() -> None:
    for each in signal.SIGINT, signal.SIGTERM:  # a job's signal reaches us too, and must not look like our failure
        signal.signal(each, signal.SIG_IGN)
    requests, answers = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)  # whatever the entrant prints, even from C, goes to its log
    faulthandler.enable()  # so that the log shows where a crash in compiled code happened
    entrant = _Entrant()
    sys.addaudithook(_note_opening)
    while requests.peek(1):
        method, *arguments = pickle.load(requests)
        started = own_time()
        try:
            result, failure = getattr(entrant, method)(*arguments), None
        except Exception as error:
            traceback.print_exc(file=sys.__stderr__)
            result, failure = None, (str(error), error.cause if isinstance(error, AgentError) else "crash")
        answers.write(pickle.dumps((result, failure, own_time() - started)))
        answers.flush()


if __name__ == "__main__":
    main()
