"""Machines unlike this one, simulated."""

import contextlib
import errno
import os
import signal
import subprocess
import sys
import threading
import tomllib
from pathlib import Path

import psutil
import pytest
from helpers import COMMAND, ROOT, posix_only, python
from packaging.requirements import Requirement

from chain_reaction_agents import evaluate, read_games, solve, train
from chain_reaction_agents.cli.options import quoted
from chain_reaction_agents.plumbing import outputs
from chain_reaction_env import State, make_agent
from chain_reaction_env.kernels.cache import _stamp
from chain_reaction_env.plumbing.threads import check_for_stop, thread_map

TINY = {"steps": 1, "games": 4, "batch": 8, "channels": 8, "blocks": 1, "rules": "3x3"}

# Windows


def test_ctrl_c_needs_no_help_from_an_endless_wait(monkeypatch):
    """On Windows a signal is seen only once a wait has timed out, so none may be endless."""
    wait = threading.Condition.wait

    def windows_wait(self, timeout=None):
        assert timeout is not None or threading.current_thread() is not threading.main_thread()
        return wait(self, timeout)

    def endless(_):
        while True:
            check_for_stop()

    list(thread_map(lambda _: threading.Event().wait(0.1), [0, 1], 2))  # starting a thread also waits, briefly
    timer = threading.Timer(0.3, signal.raise_signal, [signal.SIGINT])
    timer.start()
    monkeypatch.setattr(threading.Condition, "wait", windows_wait)
    with pytest.raises(KeyboardInterrupt):
        list(thread_map(endless, [0, 1], 2))


def test_commands_that_are_printed_work_in_cmd_exe(monkeypatch):
    assert quoted(Path("my runs/a")) == "'my runs/a'"
    monkeypatch.setattr(sys, "platform", "win32")
    assert quoted(Path("my runs/a")) == '"my runs/a"'


NARROW_INTEGERS = """
import sys, numpy as np
def narrowed(make):
    def narrow(*given, **named):
        array, ours = make(*given, **named), sys._getframe(1).f_globals["__name__"].startswith("chain_reaction")
        stated = "dtype" in named or any(isinstance(each, (type, np.dtype, np.ndarray)) for each in given)
        return array.astype(np.int32) if ours and not stated and getattr(array, "dtype", None) == np.int64 else array
    return narrow
for name in "arange", "array", "asarray", "full", "cumsum":
    setattr(np, name, narrowed(getattr(np, name)))
"""
ALL_SORTS = """
import gc, re, gymnasium as gym, numba
from chain_reaction_agents import dataset, evaluate
from chain_reaction_env import Positions, State
def fails(observation, mask):
    return 1 // int(mask.sum() % 5) * 0 + int(mask.argmax())
for mode in "NextStep", "SameStep":
    pool = ["minimax:depth=1", "random"]
    envs = gym.make_vec("ChainReaction-5x5", 8, opponent=pool, autoreset_mode=mode, shaping="orbs")
    info = envs.reset(seed=0)[1]
    for _ in range(60):
        seen, *_, info = envs.step(info["action_mask"].argmax(axis=1))
    print(seen.sum(), info["seat"], envs.call("reset", seed=1)[0][0].sum())
env = gym.make("ChainReaction-5x5", opponent="minimax:depth=1")
print(env.reset(seed=0, options={"state": State.from_moves("5x5", [0, 9])})[1]["seat"].dtype)
for agent in fails, "minimax:depth=2,epsilon=0.2":
    print([game.moves for game in evaluate(agent, "random", 4, empty_games=2, forfeit=True).games])
print(dataset("random", games=2).actions, Positions.from_moves("5x5", [[1, 2]]).transformed(3).boards())
kernels = [each for each in gc.get_objects() if type(each) is numba.core.registry.CPUDispatcher]
print([each.__name__ for each in kernels if re.search(r"\\b[aA]rray\\(int32", str(each.signatures))])
"""


def test_numpy_1s_default_integer_of_32_bits_changes_nothing_and_reaches_no_kernel():
    assert python(NARROW_INTEGERS + ALL_SORTS) == (usual := python(ALL_SORTS))
    assert usual.endswith("[]")


@pytest.fixture
def opened(monkeypatch):
    """The names of files that some reader has open, each with how many more tries will find it so."""
    names, replace = {}, os.replace

    def on_windows(source, target):
        if Path(target).exists() and names.get(Path(target).name):
            names[Path(target).name] -= 1
            raise PermissionError(errno.EACCES, "Access is denied")
        replace(source, target)

    monkeypatch.setattr(os, "replace", on_windows)
    monkeypatch.setattr(outputs, "_WAITS", (0, 0, 0))
    return names


@pytest.mark.parametrize("name", ["agent.safetensors", "checkpoint.safetensors", "curve.png"])
def test_a_reader_does_not_end_a_run(tmp_path, opened, name):
    opened[name] = 4
    with pytest.warns(UserWarning, match=f"another program has .*{name} open"):
        run = train("value", tmp_path, rules="3x3", steps=3000, eval_every=1000, threads=1, callback=bool)
    assert run.complete
    assert not opened[name]
    assert not list(tmp_path.glob("*.held-back"))


@pytest.mark.filterwarnings("ignore:another program")
def test_a_file_that_stays_open_loses_nothing(tmp_path, opened):
    opened.update({"agent.safetensors": 10**6, "games.jsonl": 10**6})
    with pytest.raises(PermissionError, match=r"the run is saved.*agent\.safetensors\.held-back"):
        train("value", tmp_path, rules="3x3", steps=2000, threads=1)
    match = evaluate("random", "random", 4, empty_games=0, record=tmp_path / "games.jsonl")
    assert {game.moves for game in read_games(tmp_path / "games.jsonl")} == {game.moves for game in match.games}
    opened.clear()
    assert train(out=tmp_path, resume=True).complete


@pytest.mark.filterwarnings("ignore:another program")
def test_a_resumed_run_goes_on_from_a_checkpoint_that_was_held_back(tmp_path, opened):
    opened["checkpoint.safetensors"] = 10**6
    with pytest.raises(PermissionError, match="the run is saved"):
        train("value", tmp_path, rules="3x3", steps=2000, threads=1)
    agent = (tmp_path / "agent.safetensors").read_bytes()
    with pytest.raises(PermissionError, match=r"^another program has .*checkpoint"):
        train(out=tmp_path, resume=True)
    opened.clear()
    assert train(out=tmp_path, resume=True).complete
    assert (tmp_path / "agent.safetensors").read_bytes() == agent


def test_a_run_goes_on_when_even_the_held_back_file_is_open(tmp_path, opened):
    opened.update({"curve.png": 10**6, "curve.png.held-back": 10**6})
    with pytest.warns(UserWarning) as warned:
        assert train("value", tmp_path, rules="3x3", steps=3000, eval_every=1000, threads=1, callback=bool).complete
    assert "the run goes on" in str(warned[-1].message)


@pytest.mark.slow
def test_redirected_output_takes_any_name(tmp_path):
    train("value", tmp_path / "Δ日本", rules="3x3", steps=1, threads=1)
    command = [*COMMAND, "tournament", "Δ日本", "random", "--games", "2", "--out", "杯"]
    done = subprocess.run(command, cwd=tmp_path, env=os.environ | {"PYTHONIOENCODING": "cp1252"}, capture_output=True)
    assert done.returncode == 0
    assert rb"\u65e5" in done.stdout


# Macs


def test_intel_macs_alone_are_held_to_numbas_last_wheels_for_them():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]
    numba = [each for each in map(Requirement, project["dependencies"]) if each.name == "numba"]

    def allowed(version, system, machine):
        where = {"sys_platform": system, "platform_machine": machine}
        return all(version in each.specifier for each in numba if not each.marker or each.marker.evaluate(where))

    assert allowed("0.62.1", "darwin", "x86_64")
    assert not allowed("0.63.0", "darwin", "x86_64")
    assert allowed("0.68.1", "darwin", "arm64")
    assert allowed("0.68.1", "linux", "x86_64")


@pytest.mark.parametrize("algo", ["klent", "alphazero", "policy", "ppo", "ladder"])
def test_no_float64_goes_to_the_device(tmp_path, algo):
    import torch

    class Mps(torch.overrides.TorchFunctionMode):
        def __torch_function__(self, function, types, args=(), kwargs=None):
            result = function(*args, **(kwargs or {}))
            if "device" in (kwargs or {}) or function is torch.Tensor.to:
                assert getattr(result, "dtype", None) != torch.float64
            return result

    with Mps():
        assert train(algo, tmp_path, threads=1, **TINY).finished


# Clusters, and frozen programs


def test_the_default_number_of_threads_is_within_the_limit_on_384_cores(tmp_path, monkeypatch):
    monkeypatch.setattr(os, "sched_getaffinity", lambda process: set(range(384)), raising=False)
    assert train("value", tmp_path, rules="3x3", steps=1).finished
    assert len(evaluate("random", "random", 2, empty_games=0).games) == 2
    assert solve(State.initial("2x2"), seconds=30).winner is not None


NO_LOCKS = """
import fcntl, os, re, signal, subprocess, sys
def refuse(*_):
    raise OSError({}, "no locks")
if {}:
    fcntl.flock = refuse
from chain_reaction_agents.plumbing.outputs import Output
with Output("result", re.compile(b"mine"), overwrite=True) as output:
    output.write("mine")
    if sys.argv[1:] == ["first"]:
        print(subprocess.run([sys.executable, __file__], capture_output=True, text=True).stderr, flush=True)
        os.kill(os.getpid(), signal.SIGKILL)
"""


@posix_only
@pytest.mark.parametrize("error", [errno.ENOLCK, errno.EOPNOTSUPP, 524])
def test_without_locks_a_run_starts_keeps_a_second_out_and_may_be_killed(tmp_path, error):
    (tmp_path / "run.py").write_text(NO_LOCKS.format(error, True))
    first = subprocess.run([sys.executable, "run.py", "first"], cwd=tmp_path, capture_output=True, text=True)
    assert "another run is writing result" in first.stdout
    subprocess.run([sys.executable, "run.py"], cwd=tmp_path, check=True)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["result", "run.py"]


@posix_only
@pytest.mark.parametrize("lacks_locks", ["sys.argv[1:]", "not sys.argv[1:]"], ids=["first", "second"])
def test_a_run_with_locks_and_one_without_keep_each_other_out(tmp_path, lacks_locks):
    (tmp_path / "run.py").write_text(NO_LOCKS.format(errno.ENOLCK, lacks_locks))
    first = subprocess.run([sys.executable, "run.py", "first"], cwd=tmp_path, capture_output=True, text=True)
    assert "another run is writing result" in first.stdout


def test_a_frozen_program_has_every_built_in_agent_and_loads_files():
    code = """
from importlib import metadata
metadata.Distribution.discover = classmethod(lambda cls, **_: iter(()))
from chain_reaction_agents.players.learned import DATA
from chain_reaction_env import make_agent
from chain_reaction_env.agents.sources import agent_names
print(len([make_agent(spec) for spec in [*agent_names(), DATA / "ppo-paper-5x5.safetensors"]]))
"""
    assert python(code) == "12"


def test_a_frozen_program_that_is_built_again_compiles_again(tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "executable", str(program := tmp_path / "program"))
    program.touch()
    first = _stamp.__wrapped__(tmp_path)
    os.utime(program, (0, 0))
    assert _stamp.__wrapped__(tmp_path) != first


def test_a_frozen_program_does_not_start_itself_for_an_entrant(tmp_path, monkeypatch):
    (file := tmp_path / "mine.py").write_text("agent = 'random'")
    monkeypatch.setattr(sys, "frozen", True, raising=False)
    with pytest.raises(ValueError, match="import it, and pass its agent"):
        evaluate(file, "random", 2)


STARTS_ENGINES = """
import subprocess, sys
code = "import time; held = bytearray(b'x') * {megabytes} * 2**20; print(flush=True); time.sleep(30)"
for _ in range(3):
    engine = subprocess.Popen([sys.executable, "-c", code], stdout=subprocess.PIPE)
    engine.stdout.readline()
open("engine.log", "w").write(str(engine.pid))
def agent(observation, mask):
    {move}
"""


@posix_only
@pytest.mark.parametrize("move", ["return mask.argmax()", "__import__('os')._exit(1)"])
@pytest.mark.slow
def test_an_entrys_engine_ends_with_it_where_orphans_are_nobodys_descendants(tmp_path, monkeypatch, move):
    (tmp_path / "sitecustomize.py").write_text("import ctypes\nctypes.CDLL.prctl = lambda *_: 0\n")
    (tmp_path / "entry.py").write_text(STARTS_ENGINES.format(megabytes=0, move=move))
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    evaluate(tmp_path / "entry.py", "random", 2, empty_games=0, move_seconds=5)
    with contextlib.suppress(psutil.NoSuchProcess):
        engine = psutil.Process(int((tmp_path / "engine.log").read_text()))
        psutil.wait_procs([engine], timeout=1)
        assert engine.status() == psutil.STATUS_ZOMBIE


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:.*could not start")
def test_the_limit_on_memory_covers_an_entrys_engines_where_only_root_sees_what_they_share(tmp_path, monkeypatch):
    def denied(process):
        raise psutil.AccessDenied(process.pid)

    monkeypatch.setattr(psutil.Process, "memory_full_info", denied)
    (tmp_path / "entry.py").write_text(STARTS_ENGINES.format(megabytes=250, move="__import__('time').sleep(1)"))
    match = evaluate(tmp_path / "entry.py", "random", 2, empty_games=0, move_seconds=5, megabytes=500)
    assert all("more than 500 MB" in game.fault for game in match.games)


def test_on_windows_a_files_process_is_in_a_group_that_ctrl_c_does_not_reach(tmp_path, monkeypatch):
    class Popen(subprocess.Popen):
        def __init__(self, *arguments, creationflags=0, **others):
            flags.append(creationflags)
            super().__init__(*arguments, **others)

    flags = []
    monkeypatch.setattr(subprocess, "Popen", Popen)
    monkeypatch.setattr(subprocess, "CREATE_NEW_PROCESS_GROUP", 0x200, raising=False)
    (tmp_path / "entry.py").write_text("agent = 'random'")
    make_agent(tmp_path / "entry.py")
    assert flags == [0x200]


@pytest.mark.torch
def test_train_needs_no_foreach_kernels_which_mps_lacks(tmp_path, monkeypatch, few_curve_games):
    for name in "_device_has_foreach_support", "_has_foreach_support":
        monkeypatch.setattr(f"torch.nn.utils.clip_grad.{name}", lambda *_: False)
    assert train("ladder", tmp_path, rules="3x3", steps=1, games=4, batch=8, threads=1).finished


@pytest.mark.skipif(sys.version_info < (3, 14), reason="earlier annotations are evaluated at once")
def test_an_agents_annotations_may_name_what_was_never_imported(tmp_path):
    (tmp_path / "entry.py").write_text("def agent(observation: Unknown, mask: Unknown): return mask.argmax()")
    assert make_agent(tmp_path / "entry.py").select_move(State.initial("5x5")) == 0
