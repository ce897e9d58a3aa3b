"""A `.py` file runs as Python would run it, wherever it is a spec."""

import copy
import json
import pickle
import subprocess
import sys
import time
from pathlib import Path

import gymnasium as gym
import psutil
import pytest
from entries import FULLEST, cup, entry
from helpers import ID, python

from chain_reaction_agents import MatchError, evaluate
from chain_reaction_agents.web.roster import Roster
from chain_reaction_env import State, make_agent

BY_SIGN = "return max(state.legal_moves(), key=lambda move: SIGN * int(state.orbs.flat[move]))"
PICK = "return state.legal_moves()[{} % len(state.legal_moves())]"
# Each is the arguments of `entry`.
VARIED = {
    "numba": (
        "import numba\n@numba.njit(cache=True)\ndef twice(n): return 2 * n",
        PICK.format("twice(int(state.orbs.sum()))"),
        {},
    ),
    "pickle": (
        "import pickle\nclass Table:\n    place = 1",
        PICK.format("pickle.loads(pickle.dumps(Table())).place"),
        {},
    ),
    "pool": (
        """
        import functools, multiprocessing
        def square(n): return n * n
        @functools.cache
        def table():
            with multiprocessing.get_context("spawn").Pool(1) as pool:
                return pool.map(square, range(3))
        """,
        PICK.format("table()[2]"),
        {},
    ),
    "source-max": (
        "import sys\nsys.path.insert(0, 'src')\nfrom brain import SIGN",
        BY_SIGN,
        {"src/brain.py": "SIGN = 1"},
    ),
    "source-min": (
        "import sys\nsys.path.insert(0, 'src')\nfrom brain import SIGN",
        BY_SIGN,
        {"src/brain.py": "SIGN = -1"},
    ),
    "late import": ("", "from lib import late\n" + PICK.format("late.PLACE"), {"lib/late.py": "PLACE = 3"}),
    "relative file": ("import json\nSIGN = json.load(open('cache.json'))", BY_SIGN, {"cache.json": "-1"}),
    "chdir": ("import os\nos.chdir('data')", PICK.format("int(open('place').read())"), {"data/place": "2"}),
    "stdout": ("import io, sys\nsys.stdout = io.TextIOWrapper(sys.stdout.buffer)", f"print('é')\n{FULLEST}", {}),
    "thread": ("import threading\nthreading.Thread(target=threading.Event().wait, daemon=True).start()", FULLEST, {}),
    "arguments": (
        "import argparse\nparser = argparse.ArgumentParser()\nparser.add_argument('-n', default=5)",
        PICK.format("parser.parse_args().n"),
        {},
    ),
    "signals": (
        "import signal\nSIGN = 1 if signal.getsignal(signal.SIGTERM) == signal.SIG_DFL else -1",
        BY_SIGN,
        {},
    ),
    "一人目 " + "长" * 60: (
        "import dataclasses\n@dataclasses.dataclass\nclass Config:\n    n: 'int' = 7",
        PICK.format("Config().n"),
        {},
    ),
}
PLAIN_PYTHON = """
import json, sys
from chain_reaction_env import State
from agent import agent
if __name__ == "__main__":
    moves = [agent().select_move(State.from_moves("4x4", game)) for game in json.load(sys.stdin)]
    print(json.dumps(moves), file=sys.stderr)
"""


@pytest.fixture(autouse=True)
def own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.slow
def test_varied_entries_play_the_same_moves_under_the_referee_as_under_plain_python():
    files = [entry(name, top, move, **others) for name, (top, move, others) in VARIED.items()]
    standings = cup(files, record="cup/games.jsonl")
    assert not any(standings.forfeits.values())
    assert len(set(standings.logs.values())) == len(files) >= 12
    games = [game for match in standings.matches for game in match.games]
    for file in files:
        own = [(g, ply) for g in games for ply in range(g.opening, len(g.moves)) if g.agents[ply % 2] == file]
        questions = json.dumps([game.moves[:ply] for game, ply in own])
        command = [sys.executable, "-X", "utf8", "-c", PLAIN_PYTHON]
        plain = subprocess.run(command, input=questions, cwd=Path(file).parent, capture_output=True, text=True)
        assert json.loads(plain.stderr) == [game.moves[ply] for game, ply in own], file


@pytest.mark.slow
def test_a_file_is_imported_once_and_each_pairing_or_seed_calls_its_class_again():
    note = "print({!r}, file=open('../../calls', 'a'))"
    file = entry("a", note.format("import"), f"{FULLEST}\n")
    Path(file).write_text(Path(file).read_text() + f"    def __init__(self): {note.format('make')}\n")
    cup([file, "minimax:depth=1", "minimax:depth=2"])
    assert Path("calls").read_text().split() == ["import"] + ["make"] * 4
    Path("calls").unlink()
    env = gym.make(ID, opponent=file)
    for seed in range(3):
        env.reset(seed=seed)
    assert Path("calls").read_text().split() == ["import"] + ["make"] * 4


@pytest.mark.torch
@pytest.mark.release
def test_pytorch_is_seeded_as_it_comes_in_and_can_compile_the_files_own_code():
    code = """
import torch
class Block(torch.nn.Linear):
    def forward(self, planes):
        return torch.tanh(planes.flatten(1) @ self.weight.T)
agent = torch.compile(Block(175, 25), backend="eager")
"""
    Path("mine.py").write_text(code)
    agent, state = make_agent("mine.py"), State.initial("5x5")
    assert len(set(agent.move_values(state).values())) > 20
    assert pickle.loads(pickle.dumps(agent)).move_values(state) == agent.move_values(state)


def test_an_error_shows_the_files_own_traceback_and_the_callers_folder_stays():
    here, path = Path.cwd(), list(sys.path)
    file = entry("a", "import os, helper\nos.chdir('..')", "helper.fail()", **{"helper.py": "def fail():\n    1 / 0"})
    with pytest.raises(MatchError, match=r'(?s)agent.py", line 5.*helper.py", line 2, in fail.*ZeroDivisionError'):
        evaluate(file, "random", 2)
    with pytest.raises(ValueError, match=r'(?s)line 1 of agent.py raised KeyError.*agent.py", line 1'):
        make_agent(entry("b", "{}[0]"))
    assert (Path.cwd(), sys.path) == (here, path)
    assert "helper" not in sys.modules


@pytest.mark.parametrize("duplicate", [copy.deepcopy, lambda env: pickle.loads(pickle.dumps(env))])
def test_a_copy_of_an_environment_goes_on_from_what_its_file_remembers(duplicate):
    file = entry("a", "", "self.moves += 1\n" + PICK.format("self.moves"))
    Path(file).write_text(Path(file).read_text() + "    def reset(self): self.moves = 0\n")
    env = gym.make(ID, opponent=file, variant="classic")
    env.reset(seed=0)

    def states(env):
        return [(env.step(env.state.legal_moves()[-1]), env.state)[1] for _ in range(3)]

    states(env)
    twin = duplicate(env)
    assert states(twin) == states(env)


def test_the_page_has_a_files_move_values_and_plays_it_as_it_is_now():
    Path("mine.py").touch()
    roster, state = Roster(["mine.py"]), State.from_moves("5x5", [0])
    for sign, move in (1, 24), (-1, 1):
        code = f"import numpy, chain_reaction_env as env\nagent = env.PolicyAgent(lambda _: {sign} * numpy.arange(25))"
        Path("mine.py").write_text(code)
        assert roster.move("mine.py", state, [0], 0) == move
        assert roster.agent("mine.py", state.rules, 0).move_values(state)[7] == 7 * sign


@pytest.mark.skipif(sys.platform != "linux", reason="elsewhere an orphan leaves the tree")
def test_nothing_that_a_file_has_started_outlives_its_agent():
    orphan = "import subprocess, sys; print(subprocess.Popen(['sleep', '60'], start_new_session=True).pid)"
    top = f"import os, subprocess, sys\nsubprocess.run([sys.executable, '-c', {orphan!r}], stdout=open('pid', 'w'))"
    agent = make_agent(entry("a", top))
    started = psutil.Process(int(Path("entries/a/pid").read_text()))
    del agent
    deadline = time.monotonic() + 30
    while started.is_running() and started.status() != psutil.STATUS_ZOMBIE:
        assert time.monotonic() < deadline


def test_a_file_keeps_its_own_modules_and_move_values_beside_the_callers(monkeypatch):
    Path("src").mkdir()
    Path("src/__init__.py").touch()
    Path("src/brain.py").write_text("WORTH = 'the caller'")
    monkeypatch.syspath_prepend(Path.cwd())
    file = entry("a", "from src.brain import WORTH", **{"src/brain.py": "WORTH = 7"})
    Path(file).write_text(Path(file).read_text() + "    def move_values(self, state): return {0: WORTH}\n")
    assert make_agent(file).move_values(State.initial("5x5")) == {0: 7}


@pytest.mark.parametrize("make", [gym.make, lambda *given, **named: gym.make_vec(*given, 2, **named)])
def test_closing_an_environment_ends_its_files_process_and_it_can_still_be_used(tmp_path, make):
    (tmp_path / "rival.py").write_text("def agent(observation, mask): return mask.argmax()")
    before = set(psutil.Process().children())
    env = make("ChainReaction-5x5", opponent=tmp_path / "rival.py", seat=1)
    first = env.reset(seed=0)[0]
    env.close()
    assert set(psutil.Process().children()) <= before
    assert (env.reset()[0] == first).all()


@pytest.mark.slow
def test_a_file_has_the_environment_that_python_would_give_it(tmp_path):
    (tmp_path / "mine.py").write_text("def agent(observation, mask): return mask.argmax()")
    (tmp_path / "run").mkdir()
    (tmp_path / "run" / "agent.py").write_text(
        "import os, sys\nfrom mine import agent\n"
        "open('seen', 'w').write(os.environ['PYTHONPATH'] + str('/added' in sys.path))"
    )
    code = "import sys; sys.path.insert(0, '/added'); import chain_reaction_env as e; e.make_agent('run/agent.py')"
    python(code, tmp_path, PYTHONPATH=".")
    assert (tmp_path / "run" / "seen").read_text() == f"{tmp_path}False"
