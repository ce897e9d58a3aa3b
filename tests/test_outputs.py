"""Every writer keeps the one rule for files: no finished result and no foreign file is ever lost."""

import contextlib
import errno
import gc
import os
import pickle
import random
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from helpers import SAMPLES, first_legal

from chain_reaction_agents import (
    LearningCurve,
    MatchError,
    compare,
    evaluate,
    exploit,
    make_book,
    place,
    plot_runs,
    read_games,
    round_robin,
    solve,
    train,
)
from chain_reaction_env import State, make_agent

SMALL = {"rules": "3x3", "threads": 1}
CURVE = SAMPLES / "curve-1.json"


def match(seed):
    return evaluate("random", "random", 2, seed, part="validation", **SMALL)


def cup(seed, **how):
    return round_robin(["minimax:depth=1"], 2, seed, anchor="random", **SMALL, **how)


def curve(seed, **how):
    with LearningCurve("out", "mine", **how) as learning:
        learning.add(seed, match(seed))


def model(seed, **how):
    from stable_baselines3 import A2C

    from chain_reaction_agents.sb3 import MatchCallback
    from chain_reaction_env.sb3 import ChainReactionVecEnv

    envs = ChainReactionVecEnv(num_envs=1, rows=3, cols=3, illegal_move="random")
    A2C("MlpPolicy", envs).learn(5, MatchCallback("random", games=2, seed=seed, out="out", **how))


# By name: its files in the folder `out`, and a function of a seed. A negative seed is a bad argument.
IN_PYTHON = {
    "evaluate": ("a", lambda seed, **how: evaluate("random", "random", 2, seed, record="out/a", **SMALL, **how)),
    "round_robin": ("a", lambda seed, **how: cup(seed, record="out/a", **how)),
    "place": ("a", lambda seed, **how: place("random", 2, seed, record="out/a", **how)),
    "games' csv": ("a", lambda seed, **how: match(seed).save_csv("out/a", **how)),
    "standings' csv": ("a", lambda seed, **how: cup(seed).save_csv("out/a", **how)),
    "standings' plot": ("a.svg", lambda seed, **how: cup(seed).plot("out/a.svg", **how)),
    "compare": ("a", lambda seed, **how: compare({"a": "random"}, "random", 2, seed, **SMALL).save_csv("out/a", **how)),
    "plot_runs": ("a.pdf", lambda seed, **how: plot_runs([CURVE] * (seed > 0), "out/a.pdf", **how)),
    "exploit": ("a", lambda seed, **how: exploit("random", 1, seed, rules="3x3").save("out/a", **how)),
    "book": ("a", lambda seed, **how: make_book("3x3", seed, 4, 4).save("out/a", **how)),
    "proof": ("a", lambda seed, **how: solve(State.initial("2x3"), seed).proof().save("out/a", **how)),
    "search": ("a", lambda seed, **how: solve(State.initial("2x3"), seed, checkpoint="out/a", **how)),
    "agent": ("a", lambda seed, **how: make_agent(SAMPLES / "network-1.safetensors", seed).save("out/a", **how)),
    "curve": ("curve.json", curve),
    "callback": ("curve.json", model),
    "train": (
        "agent.safetensors checkpoint.safetensors curve.png",
        lambda seed, **how: train("value", "out", steps=100, seed=seed, **SMALL, **how),
    ),
}
COMMANDS = {
    "evaluate random random --games 2 --rules 3x3 --record out/a --csv out/b --seed {}": "a b",
    "tournament minimax:depth=1 --anchor random --games 2 --rules 3x3 --out out --csv out/a --seed {}": (
        "games.jsonl standings.csv ratings.png a"
    ),
    "compare run --opponent random --games 2 --csv out/a --latex out/b --seed {}": "a b",
    "exploit random --rules 3x3 --record out/a --seconds {}": "a",
    "replay games.jsonl --gif out/a --csv out/b --delay {}": "a b",
    "openings out/a --rules 3x3 --training 4 --evaluation 4 --seed {}": "a",
    "solve --rules 2x3 --out out/a --seconds {}": "a",
}


@pytest.fixture(
    params=[*IN_PYTHON, *COMMANDS], ids=lambda name: name if name in IN_PYTHON else f"{name.split()[0]} command"
)
def writer(request, cli, few_curve_games, monkeypatch):
    """Its files, and a function that runs it. If it `fails`, that gives the message."""
    name = request.param
    files = IN_PYTHON[name][0] if name in IN_PYTHON else COMMANDS[name]
    if name.startswith("compare run"):
        train("value", "run", steps=1, **SMALL)
    if name.startswith("replay"):
        evaluate("random", "random", 2, record="games.jsonl", **SMALL)

    def write(seed, overwrite, fails=False):
        if name in COMMANDS:
            return cli(*name.format(seed).split(), *["--overwrite"] * overwrite, fails=fails)
        with pytest.raises((OSError, ValueError)) if fails else contextlib.nullcontext() as caught:
            IN_PYTHON[name][1](seed, overwrite=overwrite)
        return fails and str(caught.value)

    return [Path("out", file) for file in files.split()], write


@pytest.fixture(scope="module")
def second_program():
    """Gives a function that makes it hold one file, or none."""
    code = """
import re, sys
from chain_reaction_agents.plumbing.outputs import Output
for line in sys.stdin:
    held = line.strip() and Output(line.strip(), re.compile(b""), overwrite=True)
    print(flush=True)
"""
    with subprocess.Popen([sys.executable, "-c", code], stdin=-1, stdout=-1, text=True, bufsize=1) as other:

        def hold(path):
            other.stdin.write(f"{path.resolve() if path else ''}\n")
            other.stdout.readline()

        yield hold
        other.kill()


def contents():
    return {path.name: path.read_bytes() for path in Path("out").glob("[!.]*") if "tfevents" not in path.name}


def disk_is_full(*_):
    raise OSError(errno.ENOSPC, "No space left on device")


@pytest.mark.slow
def test_no_result_and_no_foreign_file_is_ever_lost(writer, second_program, monkeypatch):
    files, write = writer
    rng = random.Random(0)
    write(rng.randrange(1, 50), overwrite=False)
    before = contents()
    assert before.keys() == {file.name for file in files}
    for overwrite in False, True:
        write(-1, overwrite, fails=True)
        assert contents() == before

        with monkeypatch.context() as patch:
            patch.setattr(os, "fsync", disk_is_full)
            why = write(rng.randrange(1, 50), overwrite, fails=True)
        assert ("No space" if overwrite else "overwrite") in why
        assert contents() == before

        if files[0].name == "curve.json":
            gc.collect()  # a callback whose model has failed holds its curve for as long as it lives
        second_program(rng.choice(files))
        why = write(rng.randrange(1, 50), overwrite, fails=True)
        # Without `overwrite`, another of its files may be in the way first.
        assert re.search("another run is writing" if overwrite else "another run is writing|overwrite", why)
        second_program(None)
        assert contents() == before

    for overwrite, file in ((overwrite, file) for overwrite in (False, True) for file in files):
        shutil.rmtree("out")
        file.parent.mkdir()
        file.write_text("my thesis")
        assert "not ours" in write(rng.randrange(1, 50), overwrite, fails=True)
        assert contents() == {file.name: b"my thesis"}

    for name, content in before.items():
        Path("out", name).write_bytes(content)
    numbers = [file.stat().st_ino for file in files]
    kept_open = [file.open("rb") for file in files] if os.name == "posix" else []  # so no number is used again
    write(rng.randrange(50, 60), overwrite=True)
    assert all(file.stat().st_ino != earlier for file, earlier in zip(files, numbers, strict=True))
    assert not list(Path("out").glob(".*"))
    for file in kept_open:
        file.close()


@pytest.mark.parametrize("play", [evaluate, place])
def test_a_record_stays_until_a_new_game_has_ended(tmp_path, play):
    record = tmp_path / "games.jsonl"
    evaluate("random", "random", 2, record=record)
    before = record.read_bytes()
    with pytest.raises(MatchError):
        play(lambda observation, mask: 1 / 0, record=record, overwrite=True)
    assert record.read_bytes() == before


def test_a_run_stays_until_the_new_one_has_learned_and_both_its_files_are_written(cli, monkeypatch, few_curve_games):
    train("value", "out", steps=100, **SMALL)
    before = contents()
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr("chain_reaction_agents.learning.value.ValueTrainer.advance", lambda *_: 1 / 0)
        train("value", "out", steps=100, seed=1, overwrite=True, **SMALL)
    assert contents() == before

    calls = iter([lambda: None, disk_is_full])
    with monkeypatch.context() as patch, pytest.raises(OSError, match=r"No space.*agent"):
        patch.setattr(os, "fsync", lambda _: next(calls)())
        train("value", "out", steps=100, seed=1, overwrite=True, **SMALL)
    assert contents() == before


def test_a_file_that_appears_during_the_work_is_spared_and_ours_is_kept_beside_it(tmp_path):
    record = tmp_path / "games.jsonl"

    def intruder(observation, mask):
        if record.exists():
            record.write_text("my thesis")
        return first_legal(observation, mask)

    with pytest.warns(UserWarning, match="something else has written"):
        played = evaluate(intruder, "random", 6, record=record, **SMALL)
    assert record.read_text() == "my thesis"
    assert [game.moves for game in read_games(f"{record}.held-back")] == [game.moves for game in played.games]


def test_a_run_of_an_early_release_resumes_beside_its_unmarked_picture(tmp_path, few_curve_games):
    train("value", tmp_path, steps=100, **SMALL)
    (tmp_path / "curve.png").write_text("unmarked")
    assert train(out=tmp_path, resume=True, steps=1000).picture_path.name == "curve-resumed.png"
    assert (tmp_path / "curve.png").read_text() == "unmarked"


def test_a_live_curve_is_its_own_programs_until_it_is_closed(cli, second_program):
    live = LearningCurve("out", "mine")
    live.add(1, match(0))
    code = "from chain_reaction_agents import LearningCurve; LearningCurve('out', 'mine', resumed_at=1)"
    assert (
        "another run is writing" in subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stderr
    )
    live.add(2, match(0))
    assert pickle.loads(pickle.dumps(live)).points == live.points
    live.close()
    second_program(live.path)
    second_program(None)
    with pytest.raises(ValueError, match="closed"):
        live.add(3, match(0))


def test_a_cell_that_removes_its_folder_can_run_again(tmp_path):
    curves = []
    for _ in range(2):
        shutil.rmtree(tmp_path / "run", ignore_errors=True)
        curves.append(LearningCurve(tmp_path / "run", "mine"))
        curves[-1].add(1, match(0))
    assert (tmp_path / "run" / ".curve.json.lock").exists()
