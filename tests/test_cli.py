import csv
import io
import json
from importlib import metadata
from pathlib import Path

import pytest
from helpers import python
from PIL import Image

from chain_reaction_agents import read_games


def test_help_loads_no_heavy_library():
    code = "import sys, chain_reaction_agents.cli; print({'numpy', 'numba', 'torch', 'gymnasium'} & set(sys.modules))"
    assert python(code) == "set()"


def test_evaluate_record_and_replay(cli):
    result = json.loads(
        cli("evaluate", "minimax:depth=2", "random", "--games", 10, "--json", "--record", "g.jsonl", "--csv", "g.csv")
    )
    assert result["score"] > 0.8
    assert sum(seat["wins"] + seat["losses"] for seat in result["book"]) == result["games"] == 10
    assert len(Path("g.csv").read_text().splitlines()) == 21
    game = read_games("g.jsonl")[2]
    assert str(game.state()) in cli("replay", "g.jsonl", "--game", 3)
    cli("replay", "g.jsonl", "--game", 3, "--gif", "g.gif")
    assert Image.open("g.gif").n_frames > len(game.moves)
    assert "already exists" in cli("replay", "g.jsonl", "--gif", "g.gif", fails=True)


@pytest.mark.parametrize(("flags", "numbers"), [((), [0, 1, 2, 3]), (("--game", 3), [2])])
def test_replay_exports_the_chosen_game_or_else_all(cli, flags, numbers):
    cli("evaluate", "random", "random", "--games", 4, "--empty-games", 0, "--record", "g.jsonl")
    cli("replay", "g.jsonl", "--csv", "g.csv", *flags)
    games = read_games("g.jsonl")
    rows = csv.DictReader(Path("g.csv").read_text().splitlines())
    assert [int(row["number"]) for row in rows] == [games[number].number for number in numbers]


def test_several_opponents_give_a_line_each(cli):
    lines = cli("evaluate", "minimax:depth=2", "random", "minimax", "--games", 4).splitlines()
    assert [line.split()[0] for line in lines[-3:]] == ["random", "minimax", "Observes:"]


def test_openings_and_tournament(cli):
    cli("openings", "book.json", "--rules", "classic 4x4", "--training", 5, "--evaluation", 5)
    arguments = "tournament", "random", "minimax:depth=2", "--book", "book.json", "--games", 10, "--json"
    standings = json.loads(cli(*arguments))
    assert standings["rules"] == "classic-4x4"
    assert list(standings["ratings"])[-1] == "random"
    assert Image.open("runs/tournament/ratings.png").width > 500
    assert "--resume" in cli(*arguments, fails=True)
    assert json.loads(cli(*arguments, "--resume")) == standings


def test_ladder_and_blunders(cli):
    assert "random is " in cli("evaluate", "random", "--ladder", "--games", 2)
    assert json.loads(cli("evaluate", "minimax", "--blunders", "--json"))["grades"]["1-3"]["blunders"] == 0


def test_solve_and_verify(cli):
    assert "The second player (1) wins, by playing" in cli("solve", "--rules", "4x4", "--moves", "[5]", "--out", "p")
    assert "Verified: the second player (1) wins paper-4x4 after 5" in cli("solve", "--verify", "p")
    Path("p").write_text("".join(Path("p").read_text().splitlines(keepends=True)[:-1]))
    assert "p is rejected: the proof has no reply" in cli("solve", "--verify", "p", fails=True)
    assert "Unknown" in cli("solve", "--megabytes", 0.01)


def test_a_game_in_the_terminal(cli, monkeypatch):
    monkeypatch.setattr("sys.stdin", io.StringIO("banana\n0\nu\n 0 \n0\n"))
    output = cli("play", "--terminal", "--rules", "2x2", "--seat", 0, "--agent", "minimax:depth=1,ties=first")
    assert "Choose one of 0, 1, 2, 3" in output
    assert output.count("plays 1") == 2
    assert output.endswith("You win!\n")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("evaluate nobody", "choose from"),
        ("evaluate random --games 0", "games must be"),
        ("evaluate random --rules 50x50", "from 2 to 20"),
        ("evaluate random --sprt 5 0", "lower first"),
        ("evaluate random --book missing.json", "missing.json: No such file"),
        ("evaluate random --record file/games.jsonl", "cannot write in file"),
        ("evaluate random random --blunders", "leave out the opponents"),
        ("evaluate random --blunders --part validation", "plays no match"),
        ("tournament random random", "enter each once"),
        ("train --out file/run", "cannot write in"),
        ("train --resume", "no run to resume"),
        ("selfplay --algo dqn", "'value', 'ppo', 'policy', 'alphazero', 'klent'"),
        pytest.param("selfplay --algo policy --teacher random", "teacher must be", marks=pytest.mark.torch),
        ("solve --moves 12,12", "ply 2"),
        ("replay file", "no whole game"),
    ],
)
def test_a_mistake_gets_one_line(cli, arguments, message):
    Path("file").touch()
    error = cli(*arguments.split(), fails=True)
    assert error.startswith("error: ")
    assert message in error
    assert "\n" not in error


def test_a_missing_extra_gives_the_install_command(cli, monkeypatch):
    monkeypatch.setattr("importlib.util.find_spec", lambda name: None)
    assert 'pip install "chain-reaction-env[train]"' in cli("train", fails=True)
    assert 'pip install "chain-reaction-env[web]"' in cli("play", fails=True)


def test_the_version_and_the_traceback_are_there_for_the_asking(cli):
    assert cli("--version") == f"chain-reaction {metadata.version('chain-reaction-env')}\n"
    for arguments in (("--traceback", "evaluate", "nobody"), ("evaluate", "nobody", "--traceback")):
        with pytest.raises(ValueError, match="unknown agent"):
            cli(*arguments)
