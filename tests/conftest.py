import collections
import gc
import importlib.util
import os
import random
import re
import signal
import sys
import types

import numpy as np
import pytest
from hypothesis import settings

os.environ.setdefault("OMP_NUM_THREADS", "1")  # the tests already run side by side
os.environ.setdefault("JAX_DISABLE_MOST_OPTIMIZATIONS", "1")  # they compile much, and run little
gc.set_threshold(100_000)  # by default, a twentieth of the time goes on scanning the objects of Numba, JAX and PyTorch
signal.signal(signal.SIGINT, signal.default_int_handler)  # a shell's background job starts with it ignored
settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def repeatable_chance(monkeypatch):
    """What a test leaves unseeded draws the same numbers in every run, so that the test cannot fail now and then."""
    entropy = random.Random(0)
    monkeypatch.setattr("numpy.random.bit_generator.randbits", entropy.getrandbits)
    seeded_secrets = types.SimpleNamespace(token_bytes=entropy.randbytes)
    monkeypatch.setattr("chain_reaction_env.episodes.generators.secrets", seeded_secrets)
    random.seed(0)
    np.random.seed(0)
    if "torch" in sys.modules:
        sys.modules["torch"].manual_seed(0)


@pytest.fixture(autouse=True)
def quick_side_work(monkeypatch):
    """Measures a new book's exposure with fewer games, and leaves a run's picture blank.

    Many tests cause both in passing. Those that start a new process, such as the docs' examples, do both in full.
    """
    monkeypatch.setattr("chain_reaction_agents.arena.matches.exposure.GAMES", 10_000)
    monkeypatch.setattr("chain_reaction_agents.learning.run.figure_of", blank_figure)


def blank_figure(*_):
    from chain_reaction_agents.reporting.figure import Plot

    return Plot((1, 1))


@pytest.fixture
def cli(monkeypatch, capsys, tmp_path):
    """Runs the command in an empty folder. Gives its output or, with `fails`, its error message."""
    from chain_reaction_agents.cli import main

    monkeypatch.chdir(tmp_path)

    def run(*arguments, fails=False):
        monkeypatch.setattr(sys, "argv", ["chain-reaction", *map(str, arguments)])
        with pytest.raises(SystemExit) as exit_:
            main()
        output = capsys.readouterr()
        assert bool(exit_.value.code) == fails, (exit_.value.code, output)
        return f"{exit_.value.code}{output.err}" if fails else output.out

    return run


@pytest.fixture
def few_curve_games(monkeypatch):
    """For a test that trains, and does not look at the curve's scores."""
    monkeypatch.setattr("chain_reaction_agents.learning.curves.points.curve_games", lambda rules: 4)


# Without the train extra, a test that needs it is skipped.
TORCH_AND_ITS_USERS = {"torch", "stable_baselines3", "sb3_contrib", "torchrl", "tianshou", "tensorboard"}
HAS_TORCH = importlib.util.find_spec("torch") is not None


def pytest_ignore_collect(collection_path):
    if not HAS_TORCH and collection_path.match("test_*.py"):
        return (
            bool(TORCH_AND_ITS_USERS & set(re.findall(r"^(?:from|import) (\w+)", collection_path.read_text(), re.M)))
            or None
        )


def pytest_collection_modifyitems(items):
    """The files with the most slow tests go first, so that no worker is left with a long file at the end."""
    slow_tests = collections.Counter(item.path for item in items if item.get_closest_marker("slow"))
    items.sort(key=lambda item: -slow_tests[item.path])


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call(item):
    if not HAS_TORCH and item.get_closest_marker("torch"):
        pytest.skip("needs PyTorch")
    try:
        return (yield)
    except ImportError as error:
        if not HAS_TORCH and (error.name in TORCH_AND_ITS_USERS or "'train' extra" in str(error)):
            pytest.skip("needs PyTorch")
        raise
