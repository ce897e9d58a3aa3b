"""The compiled-code cache, in new processes and on copies of the packages."""

import os
import shutil
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from helpers import COMMAND, python

import chain_reaction_agents
import chain_reaction_env

pytestmark = pytest.mark.slow
PLAY = """
from chain_reaction_env import State, make_agent
from chain_reaction_agents.kernels import minimax
for rules in {}:
    state = State.from_moves(rules, [0, 1])
    print(state.play(make_agent("minimax:depth=4").select_move(state)).winner, end=" ")
print("compiled", sum(minimax.choose.stats.cache_misses.values()))
"""
MOVE = """
from chain_reaction_env import State
from chain_reaction_env.kernels.moves import play_one
print(State.initial("5x5").play(3).last_move, "compiled", sum(play_one.stats.cache_misses.values()))
"""


@pytest.fixture
def install(tmp_path):
    for package in (chain_reaction_env, chain_reaction_agents):
        ignored = shutil.ignore_patterns("__pycache__", "data")
        shutil.copytree(Path(package.__file__).parent, tmp_path / package.__name__, ignore=ignored)
    return tmp_path


def test_an_edit_to_the_rules_empties_the_cache(install):
    assert [python(MOVE, install) for _ in range(2)] == ["3 compiled 1", "3 compiled 0"]
    with (install / "chain_reaction_env" / "kernels" / "game.py").open("a") as rules:
        rules.write("# edited\n")
    assert python(MOVE, install) == "3 compiled 1"


@pytest.mark.release
def test_workers_share_a_cold_cache_and_an_edit_to_the_rules_empties_it(install):
    with ThreadPoolExecutor() as pool:
        outputs = pool.map(lambda rules: python(PLAY.format([rules]), install), ["5x5", "9x9", "5x5"])
        assert {output[:1] for output in outputs} == {"0"}
    assert python(PLAY.format(["9x9", "5x5"]), install) == "0 0 compiled 0"
    with (install / "chain_reaction_env" / "kernels" / "game.py").open("a") as rules:
        rules.write("# edited\n")
    assert python(PLAY.format(["5x5"]), install) == "0 compiled 1"


@pytest.mark.release
def test_it_works_with_nowhere_to_cache(install):
    """Files stand where the folders would go, which stops even root."""
    for package in ("chain_reaction_env", "chain_reaction_agents"):
        (install / package / "kernels" / "__pycache__").touch()
    blocked = str(install / "chain_reaction_env" / "kernels" / "__pycache__")
    output = python(PLAY.format(["5x5"]), install, HOME=blocked, XDG_CACHE_HOME=blocked, NUMBA_CACHE_DIR="")
    assert output == "0 compiled 1"
    assert not list(install.rglob("*.nbc"))


@pytest.mark.parametrize(
    "damage", [lambda data: b"", lambda data: data[:999], lambda data: data[:2000] + bytes(2000) + data[4000:]]
)
@pytest.mark.release
def test_a_damaged_cache_is_compiled_again(tmp_path, damage):
    assert python(MOVE, NUMBA_CACHE_DIR=str(tmp_path)) == "3 compiled 1"
    for path in tmp_path.rglob("*.nbc"):
        path.write_bytes(damage(path.read_bytes()))
    assert [python(MOVE, NUMBA_CACHE_DIR=str(tmp_path)) for _ in range(2)] == ["3 compiled 1", "3 compiled 0"]


@pytest.mark.release
@pytest.mark.parametrize("variable", ["NUMBA_DISABLE_JIT", "NUMBA_BOUNDSCHECK", "PYTHONOPTIMIZE"])
def test_it_plays_while_users_debug_their_own_code(tmp_path, variable):
    code = """
import gymnasium as gym, numba
env = gym.make("chain_reaction_env:ChainReaction-5x5", opponent="minimax:depth=3", seat=0)
env.reset()
print(env.step(0)[1], hasattr(numba.njit(lambda: 0), "py_func"))
"""
    assert python(code, NUMBA_CACHE_DIR=str(tmp_path), **{variable: "1"}) == f"0.0 {variable != 'NUMBA_DISABLE_JIT'}"


@pytest.mark.release
@pytest.mark.parametrize(
    "name", ["caching.IndexDataCacheFile", "caching.Cache._load_overload", "caching.IndexDataCacheFile._dump"]
)
def test_it_compiles_without_the_cache_if_a_private_name_goes_away(tmp_path, name):
    code = f"from numba.core import caching; del {name}\n{MOVE}"
    assert [python(code, NUMBA_CACHE_DIR=str(tmp_path)) for _ in range(2)] == ["3 compiled 1"] * 2


def test_a_long_compile_says_so_once_and_a_cached_one_says_nothing(tmp_path):
    code = f"""
import sys
from chain_reaction_env.kernels import notice
notice._PATIENCE = 0
sys.stderr = sys.stdout
{MOVE}"""
    first, second = (python(code, NUMBA_CACHE_DIR=str(tmp_path)) for _ in range(2))
    assert first.count("chain-reaction: compiling the game for this machine. This happens once") == 1
    assert second == "3 compiled 0"


@pytest.mark.release
@pytest.mark.torch
def test_after_the_compile_command_nothing_compiles(tmp_path):
    cache = {"NUMBA_CACHE_DIR": str(tmp_path)}
    subprocess.run([*COMMAND, "compile", "--rules", "6x5"], env=os.environ | cache, check=True)
    code = """
import gymnasium as gym
from numba.core import event
from chain_reaction_agents import evaluate, train
with event.install_recorder("numba:compile") as compiled:
    envs = gym.make_vec("ChainReaction-5x5", 8, rules="6x5", opponent="minimax", observation="features-v2")
    envs.step(envs.reset()[1]["action_mask"].argmax(axis=1))
    evaluate("value", "search:depth=2", 4, rules="6x5")
    evaluate(train(rules="6x5", steps=500, threads=1), games=4)
print(sorted({each.data["dispatcher"].py_func.__name__ for _, each in compiled.buffer}))
"""
    assert python(code, tmp_path, **cache) == "[]"


def test_the_compile_command_takes_any_rules(cli, few_curve_games):
    assert "is compiled" in cli("compile", "--rules", "3x3-3p")
