"""The program that runs in the process of an agent's `.py` file.

The "caller" is the process that uses the file's agents. It sends pickled requests (see process.py), and this program
answers them in turn. Each agent is stored under a number that the caller chooses.
"""

import faulthandler
import functools
import os
import pickle
import secrets
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import cloudpickle
import numpy as np

from chain_reaction_env.agents.base import BatchAgent, CompiledAgent, ask
from chain_reaction_env.game.positions import Positions
from chain_reaction_env.game.rules import Rules

from ...plumbing.clock import own_time
from . import loading
from .messages import TRAITS, Failure, unpack_turns


class Host:
    """Holds the file's agents. Each request gives the name of one of these methods, and its arguments."""

    def __init__(self) -> None:
        self.agents: dict[int, BatchAgent] = {}
        self._make: Callable[[int | None], BatchAgent]  # makes an agent from a seed. `load` sets it.
        self._generators = loading.Generators()
        sys.meta_path.insert(0, self._generators)  # so that it can seed PyTorch as soon as the file imports PyTorch

    def load(self, file: Path, name: str, parameter_text: str, keywords: bytes, gives_heuristic_to: str) -> None:
        """Import the file, and prepare to make its agents.

        For the agent "my_agent.py:depth=3", `name` is "my_agent.py" and `parameter_text` is "depth=3". `keywords` is a
        pickled dict of further parameters. If the file holds only a heuristic, `gives_heuristic_to` names the built-in
        agent that uses the heuristic.
        """
        self._generators.seed(0)  # so that every process of a file starts from the same random state
        module = loading.import_file(file)
        if gives_heuristic_to:
            find_factory = functools.partial(loading.factory_with_heuristic, file, module, gives_heuristic_to)
        else:
            find_factory = functools.partial(loading.factory, file, module)
        self._make = functools.partial(
            loading.make_from_file, find_factory, name, parameter_text, pickle.loads(keywords)
        )

    def make(self, number: int, seed: int | None) -> dict[str, Any]:
        """Make an agent, store it under `number`, and return the attributes that `TRAITS` names."""
        self._generators.seed(seed or 0)
        agent = self._make(seed)
        self.agents[number] = agent
        if seed is None:  # the generators were seeded with 0 above, but an unseeded agent must vary from run to run
            self._generators.seed(secrets.randbits(32))
        return {trait: getattr(agent, trait) for trait in TRAITS}

    def with_slots(self, number: int, origin: int, slots: int) -> None:
        """Make a version of agent number `origin` that plays `slots` games at once, and store it under `number`."""
        self.agents[number] = self.agents[origin].with_slots(slots)

    def warm_up(self, number: int, rules: Rules) -> None:
        """Load this project's compiled code in advance, so that loading it does not count as thinking time."""
        # The first use of each of these members of `State` loads its code. The results are not needed.
        state = Positions.initial(rules, 1)[0]
        state.play(0).observation(kind=self.agents[number].observes() or "planes")
        state.legal_moves()
        state.action_mask()
        _ = state.orbs, state.owners
        if isinstance(self.agents[number], CompiledAgent):  # an empty batch of positions is enough to load its code
            self.agents[number].select_moves(Positions.initial(rules, 0), np.zeros(0, np.uint64))

    def move(self, number: int, name: str, *turns: Any) -> bytes:
        """Return the agent's moves as the bytes of an array. `turns` holds the values from `messages.pack_turns`."""
        self.agents[number].name = name  # the caller may have renamed the agent since it was made
        return ask(self.agents[number], unpack_turns(*turns)).tobytes()

    def log(self, text: str) -> None:
        """Write to standard error (file descriptor 2), which the caller copies to the file's log."""
        os.write(2, text.encode(errors="backslashreplace"))

    def call(self, number: int, method: str, *arguments: Any) -> Any:
        return getattr(self.agents[number], method)(*arguments)

    def save(self, number: int) -> bytes:
        return cloudpickle.dumps(self.agents[number])

    def restore(self, number: int, saved: bytes) -> None:
        self.agents[number] = pickle.loads(saved)


def main() -> None:
    # The file descriptors 0, 1 and 2 are standard input, output and error. Keep private copies of 0 and 1 for the
    # messages, and then redirect the originals.
    requests = os.fdopen(os.dup(0), "rb")
    answers = os.fdopen(os.dup(1), "wb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    # Whatever the file prints, even from C, goes to standard error, so it cannot mix with the answers.
    os.dup2(2, 1)
    faulthandler.enable()  # this shows where a crash in compiled code happened

    def send(answer: object) -> None:
        answers.write(pickle.dumps(answer))
        answers.flush()

    host = Host()
    send(os.getpid())
    while requests.peek(1):  # this waits for a request, and is empty if the caller has closed the pipe
        request = pickle.load(requests)
        if not request:  # the caller sends None to end this process
            break
        released, is_timed, method, arguments = request
        for number in released:  # the agents that the caller no longer needs
            host.agents.pop(number, None)
        # `own_time` leaves out any wait for a free core. That clock is slow to read, so only timed requests use it.
        now: Callable[[], float] = own_time if is_timed else time.perf_counter
        started = now()
        try:
            result = getattr(host, method)(*arguments)
            failure = None
        except Exception as error:
            result = None
            failure = Failure.of(error)
        send((result, failure, now() - started))
