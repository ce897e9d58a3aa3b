"""The referee blames an entry only for its own faults, and holds all of it to the limits."""

import errno
import pickle
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import pytest
from entries import FULLEST, cup, entry
from helpers import first_legal, posix_only

from chain_reaction_agents import evaluate, read_games
from chain_reaction_agents.arena.referee.clock import Clock
from chain_reaction_agents.arena.referee.isolated import Isolated
from chain_reaction_agents.external.files.guarded import Limits
from chain_reaction_env import Rules
from chain_reaction_env.agents.sources import source_of

pytestmark = pytest.mark.filterwarnings("ignore:agent .* could not start")


@pytest.fixture(autouse=True)
def own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.slow
def test_only_the_organiser_chooses_the_rules_and_who_cannot_start_wins_nothing():
    mistaken, broken, flaky = entry("a"), entry("b", "import nothing_of_that_name"), entry("c", "", "raise KeyError")
    Path(mistaken).write_text(Path(mistaken).read_text() + "    rules = 'classic-5x5'\n")
    with pytest.warns(UserWarning, match="made for classic-5x5.*`rules`"):
        standings = cup([mistaken, broken, flaky], rules=None, record="cup/games.jsonl")
    games = read_games("cup/games.jsonl")
    assert {game.rules for game in games} == {Rules.paper()}
    assert {game.agents[game.winner] for game in games if game.winner is not None} == {flaky, "random"}
    assert standings.forfeits_by_cause[broken] == {"start": 4}
    assert standings.forfeits[flaky] == 2
    assert standings.logs[flaky].read_text().count("raise KeyError") == 1


@pytest.mark.slow
@posix_only
def test_the_limits_cover_an_entrys_children_and_hold_behind_a_launcher(monkeypatch):
    launcher = Path("launcher").resolve()
    launcher.write_text(f'#!/bin/sh\n"{sys.executable}" "$@"\nexit $?\n')
    launcher.chmod(0o755)
    monkeypatch.setattr(sys, "executable", str(launcher))
    monkeypatch.setenv("NUMBA_NUM_THREADS", "2")
    child = "import time; held = b'x' * 600 * 2**20; time.sleep(20)"
    greedy = entry("a", f"import subprocess, sys\nsubprocess.run([sys.executable, '-c', {child!r}])")
    modest = entry("b", "import numba\nassert numba.get_num_threads() == 1")
    assert cup([greedy, modest], megabytes=500).forfeits == {greedy: 4, modest: 0, "random": 0}


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs a device that is always full")
@pytest.mark.parametrize("move", ["print('thinking')", "open('/dev/full', 'wb', 0).write(b'x')"])
def test_a_full_disk_ends_the_tournament_and_is_nobodys_forfeit(move):
    file = entry("a", "", f"{move}\n{FULLEST}")
    Path("cup/logs").mkdir(parents=True)
    Path("cup/logs/a.log").symlink_to("/dev/full")
    with pytest.raises(OSError) as raised:
        cup({"a": file}, games=20, record="cup/games.jsonl")
    assert raised.value.errno == errno.ENOSPC
    assert not Path("cup/games.jsonl").exists() or not any(game.fault for game in read_games("cup/games.jsonl"))


def test_the_slowest_move_is_the_true_one_and_no_temporary_folder_stays(monkeypatch, tmp_path):
    monkeypatch.setattr(tempfile, "tempdir", str(temporary := tmp_path / "temporary"))
    temporary.mkdir()
    file = entry("a", "import time\nWAITS = [1.5]", f"time.sleep(WAITS.pop() if WAITS else 0)\n{FULLEST}")
    standings = cup([file], move_seconds=1)
    assert standings.slowest_move(file) > 1
    assert not standings.forfeits[file]
    assert not any(temporary.iterdir())


def test_the_coarse_clocks_of_windows_make_nobody_late(monkeypatch):
    for name in "thread_time", "monotonic":
        monkeypatch.setattr(time, name, lambda: int(time.perf_counter() * 5) * 100.0)
    assert evaluate(first_legal, "minimax", 400, move_seconds=0.5, threads=1).forfeits == (0, 0)


@pytest.mark.slow
def test_the_command_expands_a_star_on_windows_and_resumes_with_its_own_table():
    entry("名前" * 40)
    as_on_windows = """
import os, types, typer.core
from chain_reaction_agents.cli import main
typer.core.os = types.SimpleNamespace(**vars(os) | {"name": "nt"})
main()
"""
    arguments = ["tournament", Path("entries", "*", "agent.py"), "--games", "2", "--csv", "games.csv"]

    def run(*more):
        return subprocess.run([sys.executable, "-c", as_on_windows, *arguments, *more], capture_output=True, text=True)

    for done in run("--traceback"), run("--resume"):
        assert done.returncode == 0, done.stderr
        assert "warning" not in done.stderr.lower(), done.stderr
    Path("games.csv").write_text("my own figures")
    assert "already exists" in run("--resume").stderr


def test_a_class_that_can_be_called_only_once_in_a_process_gets_a_new_one():
    file = entry("a", "import multiprocessing")
    Path(file).write_text(
        Path(file).read_text() + "    def __init__(self): multiprocessing.set_start_method('spawn')\n"
    )
    assert not cup([file]).forfeits[file]


def test_a_copy_of_an_entrant_leaves_the_running_agent_behind(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    entrant = Isolated(source_of(entry("ann")), "ann", Clock(30), Limits(2048, None))
    entrant.start_round(Rules.paper(), slots=1, seed=0)
    copied = pickle.loads(pickle.dumps(entrant))
    entrant.file.end_process()
    assert entrant._round_agent is not None
    assert copied._round_agent is None
