"""Real Dask processes, started by the docs' own commands."""

import contextlib
import os
import re
import shlex
import signal
import socket
import subprocess
import sys
import threading
import time
from pathlib import Path

import psutil
import pytest
from distributed import Client
from helpers import COMMAND, ROOT, posix_only

from chain_reaction_agents import evaluate, read_games, solve, train
from chain_reaction_agents.plumbing import cluster
from chain_reaction_env import BatchAgent, State

DOCUMENTED = dict(re.findall(r"^dask (scheduler|worker) (.*) &$", (ROOT / "docs" / "evaluation.md").read_text(), re.M))
LONG = {"agent": "search:nodes=2000", "opponent": "minimax", "games": 1200, "seed": 7}
pytestmark = posix_only


class Dask(contextlib.ExitStack):
    def __init__(self, folder):
        super().__init__()
        with socket.create_server(("127.0.0.1", 0)) as probe:
            self.port = probe.getsockname()[1]
        self.folder, self.address = folder, f"tcp://127.0.0.1:{self.port}"
        self.scheduler = self._start("scheduler", f"{DOCUMENTED['scheduler']} --port {self.port}")

    def worker(self, documented=False, **variables):
        arguments = DOCUMENTED["worker"].replace("8786", str(self.port))
        return self._start(
            "worker",
            arguments if documented else arguments.replace("--nworkers 2", "--no-nanny --nthreads 1"),
            **variables,
        )

    def wait_for(self, workers):
        with Client(self.address, timeout=60) as client:
            client.wait_for_workers(workers, 60)

    def _start(self, kind, arguments, **variables):
        command = [Path(sys.executable).with_name("dask"), kind, *shlex.split(arguments)]
        environment = os.environ | {"DASK_TEMPORARY_DIRECTORY": str(self.folder)} | variables
        process = subprocess.Popen(
            command, env=environment, stderr=subprocess.DEVNULL, start_new_session=True, cwd=self.folder
        )
        self.callback(process.wait)
        self.callback(kill, process)
        return process


def kill(process):
    with contextlib.suppress(ProcessLookupError):
        os.killpg(process.pid, signal.SIGKILL)


def once_games_are_in(record, action):
    def watch():
        while not (record.exists() and record.stat().st_size):
            time.sleep(0.01)
        action()

    threading.Thread(target=watch, daemon=True).start()


@pytest.fixture
def dask(tmp_path):
    with Dask(tmp_path) as started:
        yield started


def test_the_documented_commands_listen_on_loopback_only_and_an_agent_is_sent_once(dask):
    class Heavy(BatchAgent):
        games_at_once, sent = 100, []

        def select_moves(self, positions, noise):
            return positions.masks().argmax(axis=1)

        def __getstate__(self):
            self.sent.append(1)
            return {}

    workers = dask.worker(documented=True)
    dask.wait_for(2)
    assert len(evaluate(Heavy(), "random", 500, cluster=dask.address).games) == 700
    assert len(Heavy.sent) == 1
    parents = [psutil.Process(process.pid) for process in (dask.scheduler, workers)]
    sockets = [each for parent in parents for p in (parent, *parent.children(True)) for each in p.net_connections()]
    listening = [each.laddr.ip for each in sockets if each.status == psutil.CONN_LISTEN]
    assert len(listening) >= 6
    assert set(listening) == {"127.0.0.1"}


@pytest.mark.release
def test_losing_one_worker_changes_no_game_and_losing_the_last_ends_the_match(dask, tmp_path, monkeypatch):
    first, second, record = dask.worker(), dask.worker(), tmp_path / "games.jsonl"
    expected = [game.moves for game in evaluate(**LONG).games]
    dask.wait_for(2)
    once_games_are_in(record, lambda: kill(first))
    assert [game.moves for game in evaluate(**LONG, cluster=dask.address, record=record).games] == expected
    assert first.poll() is not None
    monkeypatch.setattr(cluster, "WORKERLESS_SECONDS", 1)
    once_games_are_in(record := tmp_path / "cut.jsonl", lambda: kill(second))
    with pytest.raises(ConnectionError, match=r"no workers.*finished games are in") as failure:
        evaluate(**LONG, cluster=dask.address, record=record)
    assert read_games(record) == failure.value.games != []


@pytest.mark.slow
def test_losing_the_last_worker_with_a_finished_result_does_not_hang(dask, monkeypatch):
    worker = dask.worker()
    dask.wait_for(1)
    monkeypatch.setattr(cluster, "WORKERLESS_SECONDS", 1)
    with cluster.Cluster(dask.address) as connected:
        task = connected.first_done([connected.submit(abs, -1)])
        os.killpg(worker.pid, signal.SIGSTOP)  # the scheduler still believes in it when the fetch begins
        threading.Timer(0.5, kill, [worker]).start()
        with pytest.raises(ConnectionError, match="no workers"):
            connected.result(task)


def test_losing_the_scheduler_is_one_line(dask, tmp_path):
    dask.worker()
    dask.wait_for(1)
    once_games_are_in(tmp_path / "games.jsonl", lambda: kill(dask.scheduler))
    arguments = "evaluate", "search:nodes=2000", "--cluster", dask.address, "--record", tmp_path / "games.jsonl"
    done = subprocess.run([*COMMAND, *arguments], capture_output=True, text=True, timeout=100)
    assert done.returncode == 1, done.stderr
    assert "has gone" in done.stderr, done.stderr
    assert "\n" not in done.stderr.strip(), done.stderr


def test_a_worker_with_another_version_or_other_weights_is_refused(dask, tmp_path, monkeypatch):
    info = tmp_path / "old" / "chain_reaction_env-0.0.1.dist-info"
    info.mkdir(parents=True)
    (info / "METADATA").write_text("Name: chain-reaction-env\nVersion: 0.0.1\n")
    dask.worker()
    dask.wait_for(1)
    with monkeypatch.context() as patch:
        patch.setattr(Path, "read_bytes", lambda path: b"other weights")
        cluster.release.cache_clear()
        with pytest.raises(ImportError, match="install the same everywhere"):
            evaluate("random", games=2, cluster=dask.address)
    cluster.release.cache_clear()
    dask.worker(PYTHONPATH=str(info.parent))
    dask.wait_for(2)
    with pytest.raises(ImportError, match=r"127\.0\.0\.1.* has chain-reaction-env 0\.0\.1"):
        evaluate("random", games=2, cluster=dask.address)


@pytest.mark.torch
@pytest.mark.slow
def test_self_play_outlives_a_worker_and_takes_on_a_new_one(dask, tmp_path, monkeypatch):
    first, sent, share = dask.worker(), [], cluster.Cluster.share
    tasks, submit = [], cluster.Cluster.submit
    dask.wait_for(1)

    def spy(self, value):
        assert all(task.done() for task in tasks)  # or the weights would wait behind a rollout
        sent.append(type(value).__name__)
        if len(sent) == 4:
            kill(first)
            dask.worker()
        return share(self, value)

    monkeypatch.setattr(cluster.Cluster, "share", spy)
    monkeypatch.setattr(cluster.Cluster, "submit", lambda *given: tasks.append(submit(*given)) or tasks[-1])
    monkeypatch.setattr("chain_reaction_agents.learning.actors.LocalActors.collect", None)
    run = train(
        "alphazero", tmp_path / "run", rules="3x3", steps=1280, games=16, channels=8, blocks=1, cluster=dask.address
    )
    assert run.finished
    assert first.poll() is not None
    assert sent == ["Positions"] + ["CompiledBoardNetwork"] * 10


@pytest.mark.slow
def test_a_solve_survives_a_killed_worker_and_joins_one_proof(dask, monkeypatch):
    doomed, _, results = dask.worker(), dask.worker(), []
    dask.wait_for(2)
    result = cluster.Cluster.result

    def killing(self, task):
        if len(results) == 5:
            kill(doomed)
        results.append(result(self, task))
        return results[-1]

    monkeypatch.setattr(cluster.Cluster, "result", killing)
    solution = solve(State.initial("6x6"), 300, cluster=dask.address)
    assert doomed.poll() is not None
    assert sum(nodes for _, nodes, _ in results) > solution.nodes / 2
    assert solution.winner == 1
    assert solution.proof().verify().positions > 1000


@pytest.mark.slow
def test_workers_run_a_file_beside_its_neighbours(dask, tmp_path, monkeypatch):
    (folder := tmp_path / "entry").mkdir()
    (folder / "scores.py").write_text("def fullest(seen): return seen")
    (folder / "mine.py").write_text(
        "from chain_reaction_env import PolicyAgent\n"
        "def forward(seen):\n import scores\n return scores.fullest(seen)\n"
        "agent = PolicyAgent(forward, 'board')"
    )
    monkeypatch.chdir(folder)
    dask.worker()
    dask.wait_for(1)
    here, there = (evaluate("mine.py", "random", 20, cluster=address).games for address in (None, dask.address))
    assert [(game.agents, game.moves) for game in here] == [(game.agents, game.moves) for game in there]
