"""Tournaments of other people's files, clocks, and keeping every finished game."""

import csv
import json
import signal
import subprocess
import time
import types
from pathlib import Path

import psutil
import pytest
from helpers import COMMAND, SIGKILL, first_legal, posix_only

from chain_reaction_agents import MatchError, evaluate, read_games, round_robin
from chain_reaction_agents.arena.referee import clock, isolated
from chain_reaction_agents.plumbing import clock as clocks
from chain_reaction_env import AgentError, BatchAgent, Rules

FIRST = "def agent(observation, mask): return mask.argmax()\n"
# Each does its worst at its second move, since the first may use the allowance for starting.
AT_SECOND_MOVE = """
import os, subprocess, sys, time
moves = []
def agent(observation, mask):
    moves.append(print("thinking", flush=True))
    if len(moves) == 2:
        {}
    return mask.argmax()
"""
BROKEN = {
    "loops": ("time", AT_SECOND_MOVE.format("10 ** 10 ** 10")),
    "sleeps": ("time", AT_SECOND_MOVE.format("time.sleep(3600)")),
    "quits": ("exit", AT_SECOND_MOVE.format("sys.exit(0)")),
    "segfaults": ("exit", AT_SECOND_MOVE.format("os.kill(os.getpid(), 11)")),
    "raises": ("crash", AT_SECOND_MOVE.format("input()")),
    "cheats": ("illegal move", "def agent(observation, mask): return 99"),
    "misspelt": ("start", "print('starting')\nimport nothing_of_that_name"),
}
SOUND = {
    "seeded": "import random\nrng = random.Random(1)\ndef agent(o, mask): return rng.choice(mask.nonzero()[0])",
    "batched": "from chain_reaction_env import PolicyAgent\nagent = PolicyAgent(lambda b: b, 'board', temperature=1)",
    "remembering": """
import os
class agent:
    def reset(self): self.moves = os.write(1, b"not JSON")
    def select_move(self, state):
        self.moves += 1
        return state.legal_moves()[self.moves % len(state.legal_moves())]
""",
}


@pytest.fixture(autouse=True)
def own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def written(**files):
    for name, code in files.items():
        Path(f"{name}.py").write_text(code)
    return [f"{name}.py" for name in files]


def moves(games):
    return [(game.agents, game.moves, game.result) for game in games]


@pytest.mark.filterwarnings("ignore:agent 'misspelt.py' could not start")
@pytest.mark.parametrize("name", BROKEN)
@pytest.mark.slow
def test_a_broken_file_forfeits_with_its_reason_and_is_started_afresh(name):
    cause, code = BROKEN[name]
    [file] = written(**{name: code})
    standings = round_robin(
        [file], 2, anchor="random", move_seconds=0.5 if cause == "time" else 30, record="games.jsonl"
    )
    assert standings.forfeits_by_cause == {"random": {}, file: {cause: 2}}
    assert cause in str(standings)
    assert all(game.cause == cause and file in game.fault for game in read_games("games.jsonl"))
    log = standings.logs[file].read_text()
    assert (log.count("starting\n"), log.count("thinking\n")) == {"misspelt": (1, 0), "cheats": (0, 0)}.get(
        name, (0, 4)
    )


@pytest.mark.slow
def test_a_file_that_eats_memory_or_hangs_on_import_forfeits(monkeypatch):
    [eater] = written(eater=AT_SECOND_MOVE.format("while True: moves.append(bytearray(b'x') * 10**7)"))
    assert round_robin([eater], 2, anchor="random", megabytes=600).forfeits_by_cause[eater] == {"memory": 2}
    monkeypatch.setattr(isolated, "START_SECONDS", 1)
    with pytest.warns(UserWarning, match="could not start: it took more than 1 s"):
        match = evaluate(*written(hangs="while True: pass"), "random", 10, move_seconds=1)
    assert match.forfeits == (20, 0)
    assert "Forfeits" in str(match)


@pytest.mark.slow
def test_the_referee_changes_no_game_and_the_command_prints_only_json():
    files = written(**SOUND)
    for file in files:
        plain, refereed = (evaluate(file, "random", 4, move_seconds=seconds).games for seconds in (None, 30))
        assert moves(plain) == moves(refereed)
    arguments = ["--games", "4", "--anchor", "random", "--start", "empty", "--json", "--out", "cup"]
    done = subprocess.run([*COMMAND, "tournament", *files, *arguments], stdout=subprocess.PIPE, text=True, check=True)
    found, rows = json.loads(done.stdout), list(csv.DictReader(Path("cup/standings.csv").read_text().splitlines()))
    assert [row["agent"] for row in rows] == list(found["ratings"])
    assert set(found["ratings"]) == {*files, "random"}
    assert found["ratings"]["random"]["elo"] == 0
    assert not any(found["forfeits"].values())
    assert all(float(row["slowest_move"]) >= float(row["seconds_per_move"]) > 0 for row in rows)
    assert {game.opening for game in read_games("cup/games.jsonl")} == {0}
    assert "not JSON" in Path("cup/logs/remembering.py.log").read_text()


@pytest.mark.parametrize("stop", [SIGKILL, signal.SIGTERM])
@posix_only
@pytest.mark.release
def test_no_process_outlives_the_referee_and_resuming_gives_the_same_standings(stop):
    """The file stalls for as long as `stall` exists, in the midst of its games and with a child of its own."""
    stalling = """
import os, random, subprocess, sys
moves = []
def agent(observation, mask):
    moves.append(1)
    if len(moves) == 220 and os.path.exists("../stall"):
        subprocess.Popen([sys.executable, "-c", "open('../stalled', 'w'); 10 ** 10 ** 10"], start_new_session=True)
        10 ** 10 ** 10
    return random.choice(mask.nonzero()[0])
"""
    Path("entry").mkdir()
    files = written(**{"entry/stalling": stalling})
    Path("stall").touch()
    command = [
        *COMMAND,
        "tournament",
        *files,
        *["--games", "20", "--rules", "4x4", "--anchor", "random", "--move-seconds", "999"],
    ]
    with subprocess.Popen(command) as referee:
        while not Path("stalled").exists():
            assert referee.poll() is None
            time.sleep(0.02)
        processes = psutil.Process(referee.pid).children(recursive=True)
        referee.send_signal(stop)
    for _ in range(3000):
        if not (alive := [each for each in processes if each.is_running() and each.status() != psutil.STATUS_ZOMBIE]):
            break
        time.sleep(0.01)
    kept = read_games("runs/tournament/games.jsonl")
    assert len(processes) == 3
    assert not alive
    assert 0 < len(kept) < 20
    assert not any(game.fault for game in kept)
    Path("stall").unlink()
    how = {"games": 20, "rules": "4x4", "anchor": "random", "move_seconds": 999}
    resumed = round_robin(files, record="runs/tournament/games.jsonl", resume=True, **how)
    assert moves(resumed.matches[0].games) == moves(round_robin(files, **how).matches[0].games)
    assert set(kept) < set(resumed.matches[0].games)


def test_a_clock_gives_a_batch_the_time_of_its_moves_and_one_allowance():
    timer = clock.Clock(0.1)
    assert timer.charge("a", 1, 20) == 0
    assert timer.charge("a", 1, 0.09) == 0.09
    assert timer.charge("a", 100, 9) == timer.charge("a", 99, 9) == 9
    for count, seconds in (1, 0.11), (100, 10.1), (5, 40):
        with pytest.raises(AgentError, match=r"more than 0\.1 s"):
            timer.charge("a", count, seconds)
    stuck = clock.Clock(0.1)
    with pytest.raises(AgentError):
        stuck.charge("a", 1, 61)
    stuck.start(0)
    assert stuck.limit(1) == 0.1


@pytest.mark.parametrize("batched", [False, True])
def test_a_late_move_of_an_object_forfeits_and_a_late_batch_is_asked_again(monkeypatch, batched):
    calls = []
    monkeypatch.setattr(clock, "own_time", lambda: 5 * (len(calls) >= 7))

    class Late(BatchAgent):
        def select_moves(self, positions, noise):
            calls.append(len(positions))
            return positions.masks().argmax(axis=1)

    agent = Late() if batched else lambda observation, mask: calls.append(1) or mask.argmax()
    match = evaluate(agent, "random", 4, empty_games=0, move_seconds=1)
    assert match.forfeits == (0 if batched else 1, 0)
    assert (calls[6] > 1) == batched
    assert [max(game.slowest) for game in match.games if game.fault] == ([] if batched else [5])


def test_forfeit_lets_a_match_go_on_and_an_exit_is_a_failure_like_any_other():
    def quitter(observation, mask):
        raise SystemExit(0)

    assert evaluate(quitter, "random", 4, forfeit=True).forfeits == (8, 0)
    assert round_robin([quitter], 2).forfeits_by_cause["quitter"] == {"exit": 2}
    with pytest.raises(MatchError, match="SystemExit"):
        evaluate(quitter)
    with pytest.raises(ValueError, match="two players only"):
        evaluate(quitter, rules=Rules.paper(players=3), forfeit=True, book=None, games=1)


def test_each_game_is_in_the_record_before_the_next_begins():
    class Watcher:
        seen = ()

        def reset(self):
            self.seen += (len(read_games("games.jsonl")) if Path("games.jsonl").exists() else 0,)
            if len(self.seen) == 6:
                raise KeyboardInterrupt

        def select_move(self, state):
            return state.legal_moves()[0]

    with pytest.raises(KeyboardInterrupt):
        evaluate(watcher := Watcher(), "random", 100, record="games.jsonl")
    assert watcher.seen == tuple(range(6))
    assert len(read_games("games.jsonl")) == 5


def test_names_become_text_and_any_entrant_may_be_the_anchor():
    standings = round_robin(
        {0: "random", 2000: first_legal, 3.5: "minimax:depth=2"}, 20, anchor=0, record="games.jsonl"
    )
    assert standings.ratings["0"].elo == 0
    assert set(standings.ranks) == {"0", "2000", "3.5"}
    assert standings.ranks["3.5"] == (1, 1)
    assert read_games("games.jsonl")[0].agents == ("0", "2000")
    assert set(round_robin({"low": "RANDOM", "mine": first_legal}, 2, anchor="random").ratings) == {"low", "mine"}


def test_a_file_that_can_run_only_once_in_a_process_plays_the_rules_that_it_declares():
    once = "import multiprocessing\nmultiprocessing.set_start_method('spawn')\n" + FIRST + "agent.rules = 'classic-5x5'"
    match = evaluate(*written(once=once, plain=FIRST), 2, move_seconds=30)
    assert (match.rules, match.forfeits) == (Rules.classic(5, 5), (0, 0))


@pytest.mark.skipif(not clocks._HAS_SCHEDSTAT, reason="only Linux tells how long a thread waits")
def test_a_wait_for_a_core_while_the_clock_is_read_is_not_counted(monkeypatch):
    waits, times = iter([0, 3 * 10**9, 3 * 10**9, 3 * 10**9]), iter([10, 13])
    monkeypatch.setattr(clocks, "_nanoseconds_waited", lambda _: next(waits))
    monkeypatch.setattr(clocks, "time", types.SimpleNamespace(perf_counter=lambda: next(times)))
    assert clocks.own_time() == 10
    assert clock.Clock(1).charge("a", 1, -1e-6) == 0


def test_entries_that_play_alike_do_not_repeat_each_others_luck():
    for name in "abc":
        Path(f"{name}.py").write_text("import random\nagent = lambda _, mask: random.choice(mask.nonzero()[0])")
    for entries in ["a.py", "b.py", "c.py"], dict.fromkeys("abc", "random"):
        matches = round_robin(entries, 4, start="empty", anchor=next(iter(entries))).matches
        assert len({game.moves for match in matches for game in match.games}) == 12
