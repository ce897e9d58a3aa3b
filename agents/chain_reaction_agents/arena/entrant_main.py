"""The program that runs one `.py` entrant for `isolated.py`. It answers pickled requests, one at a time."""

import os
import pickle
import random
import signal
import sys
import traceback
from typing import Any

import numpy as np

from chain_reaction_env import AgentError, BatchAgent, Positions, Rules, State
from chain_reaction_env.agents.base import Turns, ask
from chain_reaction_env.agents.specs import as_batch_agent

from .clock import own_time

TRAITS = "games_at_once", "has_memory", "one_by_one"


def packed(turns: Turns) -> list[bytes]:
    """Pickling the arrays themselves would take longer than the rest of a move."""
    positions = turns.positions
    return [array.tobytes() for array in (positions.bitboards, positions.players, positions.last_moves, *turns[1:4])]


class _Entrant:
    _agent: BatchAgent
    _seated: BatchAgent
    _rules: Rules

    def load(self, spec: str, name: str, seed: int | None) -> tuple[dict[str, Any], Rules | None]:
        random.seed(seed or 0)  # this process is the entrant's alone, so even its global generators can repeat
        np.random.seed(seed or 0)
        self._agent = as_batch_agent(spec, seed)
        self._agent.name = name
        return {trait: getattr(self._agent, trait) for trait in TRAITS}, self._agent.own_rules()

    def sit(self, rules: Rules, slots: int) -> None:
        self._agent.check_rules(rules)
        self._rules, self._seated = rules, self._agent.at_table(slots)
        state = Positions.initial(rules, 1)[0]  # loading the package's own kernels is not thinking
        State.play(state, 0).observation(), state.legal_moves(), state.orbs, state.owners

    def move(self, *parts: bytes) -> bytes:
        types: Any = self._rules.dtype, np.int8, np.int16, np.uint64, np.int64, np.int64
        rows, players, last_moves, *rest = (np.frombuffer(bytearray(p), t) for p, t in zip(parts, types, strict=True))
        noise, slots, identities = rest
        return ask(
            self._seated, Turns(Positions(self._rules, rows, players, last_moves), noise, slots, identities)
        ).tobytes()


def main() -> None:
    for each in signal.SIGINT, signal.SIGTERM:  # a job's signal reaches us too, and must not look like our failure
        signal.signal(each, signal.SIG_IGN)
    requests, answers = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)  # whatever the entrant prints, even from C, goes to its log
    entrant = _Entrant()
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
