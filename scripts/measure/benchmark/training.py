"""Where training spends its time, and what a second core gains."""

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


def training_split(algo: str, seconds: float = 30) -> str:
    """Where a whole run spends its time, but for the points of its learning curve."""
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
    inside: list[str] = []

    def timed(function: Callable, part: str) -> Callable:
        def call(*arguments: object, **keywords: object) -> object:
            if not inside and function.__name__ != "advance":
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
        train(algo, f"{folder}/timed", minutes=seconds / 60, threads=1, eval_every=10**12)
    return ", ".join(f"{spent[part] / spent.total():.1%}" for part in ("environment", "search", "network"))


def timed_run(algo: str, steps: int, threads: int, **settings: object) -> tuple[float, BatchAgent]:
    """Steps a second, without the run's start and its learning curve, and its agent."""
    with tempfile.TemporaryDirectory() as folder:
        train(algo, f"{folder}/warm", steps=1, threads=threads, **settings)
        run = train(algo, f"{folder}/timed", steps=steps, threads=threads, eval_every=10**12, **settings)
        return run.status.steps / run.status.training_seconds, make_agent(run)


def three_runs(rules: str, steps: int, threads: int, opponent: str) -> np.ndarray:
    """Of `train`: the mean of their steps a second, and of their scores."""
    figures = []
    for seed in range(3):
        rate, agent = timed_run("ladder", steps, threads, rules=rules, seed=seed)
        match = evaluate(agent, opponent, 2000, rules=rules, part="validation", empty_games=0)
        figures.append((rate, match.score))
    return np.mean(figures, axis=0)


@contextlib.contextmanager
def one_core_held() -> Iterator[None]:
    """By another program, which never rests."""
    code = f"import os\nos.sched_setaffinity(0, {{{max(CORES)}}})\nwhile True: pass"
    with subprocess.Popen([sys.executable, "-c", code]) as other:
        try:
            yield
        finally:
            other.kill()


def training_on_threads() -> dict[str, str]:
    """It needs two cores."""
    rates = []
    gains = []
    scores = []
    for rules, steps, depth in ("paper-5x5", 600_000, 5), ("classic-9x6", 300_000, 3):
        opponent = f"minimax:depth={depth},heuristic=orb"
        rate, score = three_runs(rules, steps, 1, opponent)
        shared_rate, shared_score = three_runs(rules, steps, 2, opponent)
        rates.append(f"{rate:,.0f}")
        gains.append(f"{shared_rate / rate:.2f}x")
        scores.append(f"{score:.1%} and {shared_score:.1%}")
    budgets = {
        "ladder": 300_000,
        "ppo": 60_000,
        "value": 10**6,
        "alphazero": 20_000,
        "klent": 150_000,
        "policy": 40_000,
    }
    with one_core_held():
        costs = {a: timed_run(a, steps, 1)[0] / timed_run(a, steps, 2)[0] for a, steps in budgets.items()}
    return {
        "Steps a second of `train` on one core: 5x5, classic 9x6": ", ".join(rates),
        "Speed-up from a second core: 5x5, classic 9x6": ", ".join(gains),
        "Scores after training on one core and on two: 5x5, classic 9x6": ", ".join(scores),
        "Time on two threads relative to one, while another program keeps a core busy": ", ".join(
            f"`{a}` {c:.2f}x" for a, c in costs.items()
        ),
    }


def main() -> None:
    with on_one_core():
        rows = {
            "Shares of the time of `train`: environment, search and network": training_split("ladder"),
            "The same for `selfplay --algo alphazero`": training_split("alphazero"),
        }
    print_rows(rows | training_on_threads())
