"""Measure where training spends its time, and how much faster it is on two cores than on one."""

import collections
import contextlib
import pkgutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from unittest import mock

import numpy as np
from timing import CORES, on_one_core, print_rows

from chain_reaction_agents import evaluate, train
from chain_reaction_env import BatchAgent, make_agent

NEVER = 10**12  # as `eval_every`, this is more steps than any run takes


def training_split(algo: str, seconds: float = 30) -> str:
    """Return the shares of a run's time that go to the environment, the search and the network.

    The matches that the run plays for its learning curve are not counted.
    """
    # The functions to time, and the part that each belongs to. A trainer's `advance` calls the other functions, and
    # the rest of its time counts as the network's.
    parts = {
        "chain_reaction_env.vector:ChainReactionVectorEnv.step": "environment",
        "chain_reaction_agents.learning.actors:play": "environment",
        "chain_reaction_env.episodes.runner:GameRunner.ask": "search",
        "chain_reaction_agents.players.tree:tree_search": "search",
        "chain_reaction_agents.networks.board.compiled:CompiledBoardNetwork.__call__": "network",
        "chain_reaction_agents.learning.selfplay:SelfPlayTrainer.advance": "network",
        "chain_reaction_agents.learning.ppo:LadderTrainer.advance": "network",
    }
    spent: collections.Counter[str] = collections.Counter()
    inside: list[str] = []  # the parts of the timed calls that are in progress, with the innermost last

    def timed(function: Callable, part: str) -> Callable:
        """Wrap a function so that its time is added to `part`, less the time of other timed functions that it calls."""

        def call(*arguments: object, **keywords: object) -> object:
            if not inside and function.__name__ != "advance":  # all training happens within `advance`
                return function(*arguments, **keywords)
            inside.append(part)
            started = time.perf_counter()
            result = function(*arguments, **keywords)
            took = time.perf_counter() - started
            spent[inside.pop()] += took
            if inside:
                spent[inside[-1]] -= took
            return result

        return call

    with tempfile.TemporaryDirectory() as folder, contextlib.ExitStack() as patches:
        train(algo, f"{folder}/warm", steps=1, threads=1)
        for name, part in parts.items():
            patches.enter_context(mock.patch(name.replace(":", "."), timed(pkgutil.resolve_name(name), part)))
        train(algo, f"{folder}/timed", minutes=seconds / 60, threads=1, eval_every=NEVER)
    return ", ".join(f"{spent[part] / spent.total():.1%}" for part in ("environment", "search", "network"))


def timed_run(algo: str, steps: int, threads: int, **settings: object) -> tuple[float, BatchAgent]:
    """Train, and return the steps per second and the trained agent. Start-up and evaluation are not timed."""
    with tempfile.TemporaryDirectory() as folder:
        train(algo, f"{folder}/warm", steps=1, threads=threads, **settings)
        run = train(algo, f"{folder}/timed", steps=steps, threads=threads, eval_every=NEVER, **settings)
        return run.status.steps / run.status.training_seconds, make_agent(run)


def three_runs(rules: str, steps: int, threads: int, opponent: str) -> np.ndarray:
    """Train three seeds. Return their mean steps per second, and their mean score against `opponent`."""
    figures = []
    for seed in range(3):
        rate, agent = timed_run("ladder", steps, threads, rules=rules, seed=seed)
        match = evaluate(agent, opponent, 2000, rules=rules, part="validation", empty_games=0)
        figures.append((rate, match.score))
    return np.mean(figures, axis=0)


@contextlib.contextmanager
def one_core_busy() -> Iterator[None]:
    """Keep one core busy with another process during a `with` block."""
    code = f"import os\nos.sched_setaffinity(0, {{{max(CORES)}}})\nwhile True: pass"
    with subprocess.Popen([sys.executable, "-c", code]) as other:
        try:
            yield
        finally:
            other.kill()


def training_on_threads() -> dict[str, str]:
    """Return the rows that compare training on one thread and on two. The machine must have two cores."""
    rates = []
    speed_ups = []
    one_core_scores = []
    two_core_scores = []
    for rules, steps, depth in ("paper-5x5", 600_000, 5), ("classic-9x6", 300_000, 3):
        opponent = f"minimax:depth={depth},heuristic=orb"
        rate, score = three_runs(rules, steps, 1, opponent)
        two_thread_rate, two_thread_score = three_runs(rules, steps, 2, opponent)
        rates.append(f"{rate:,.0f}")
        speed_ups.append(f"{two_thread_rate / rate:.2f}x")
        one_core_scores.append(f"{score:.1%}")
        two_core_scores.append(f"{two_thread_score:.1%}")
    budgets = {
        "ladder": 300_000,
        "ppo": 60_000,
        "value": 10**6,
        "alphazero": 20_000,
        "klent": 150_000,
        "policy": 40_000,
    }
    slowdowns = []
    with one_core_busy():
        for algo, steps in budgets.items():
            one_thread_rate, _ = timed_run(algo, steps, threads=1)
            two_thread_rate, _ = timed_run(algo, steps, threads=2)
            slowdowns.append(f"`{algo}` {one_thread_rate / two_thread_rate:.2f}x")
    return {
        "Steps a second of `train` on one core: 5x5, classic 9x6": ", ".join(rates),
        "Speed-up from a second core: 5x5, classic 9x6": ", ".join(speed_ups),
        "Score after training on one core: 5x5, classic 9x6": ", ".join(one_core_scores),
        "Score after training on two cores: 5x5, classic 9x6": ", ".join(two_core_scores),
        "Time on two threads relative to one, while another program keeps a core busy": ", ".join(slowdowns),
    }


def main() -> None:
    with on_one_core():
        rows = {
            "Shares of the time of `train`: environment, search and network": training_split("ladder"),
            "The same for `selfplay --algo alphazero`": training_split("alphazero"),
        }
    print_rows(rows | training_on_threads())
