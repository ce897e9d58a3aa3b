"""Kill commands at random moments, and check that nothing finished is lost: python tests/kills.py [KILLS]"""

import collections
import itertools
import random
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from helpers import COMMAND

from chain_reaction_agents import evaluate, read_games, round_robin
from chain_reaction_agents.learning.run_folder import CHECKPOINT
from chain_reaction_agents.plumbing.tensor_files import AGENT, load_tensors

AGENTS, GAMES = ["search:nodes=500", "minimax:depth=4"], 600


def run(folder, *arguments):
    done = subprocess.run([*COMMAND, *map(str, arguments)], cwd=folder, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


def kill(folder, rng, watched, look, *arguments):
    """Kill the command at some time after it starts on `watched`. Return the last that `look` saw while it ran."""
    with subprocess.Popen(
        [*COMMAND, *map(str, arguments)], cwd=folder, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
    ) as process:
        while not (watched.exists() or watched.with_name(f".{watched.name}.lock").exists()):
            assert process.poll() is None
            time.sleep(0.005)
        if rng.random() < 0.8:  # otherwise, while it is still getting ready
            while not watched.exists():
                assert process.poll() is None
                time.sleep(0.005)
        time.sleep(rng.uniform(0, 1.5))
        seen = look()
        process.kill()
    return seen


def steps_in(path, form):
    about = load_tensors(path, form)[1] if path.exists() else {"status": {"steps": -1}}
    return about.get("training", about)["status"]["steps"]


def training(folder, rng, *command):
    checkpoint, agent = folder / "run" / "checkpoint.safetensors", folder / "run" / "agent.safetensors"
    command = *command, "--out", "run", "--rules", "3x3", "--threads", 1, "--save-every", 0
    before = kill(folder, rng, checkpoint, lambda: steps_in(checkpoint, CHECKPOINT), *command)
    saved = steps_in(checkpoint, CHECKPOINT)
    assert saved >= before
    assert saved <= 0 or steps_in(agent, AGENT) >= saved
    run(folder, *command, "--steps", max(saved, 0) + 1, *["--resume"] * (saved >= 0))
    assert steps_in(agent, AGENT) == steps_in(checkpoint, CHECKPOINT) > saved
    assert not list((folder / "run").glob(".*"))
    return saved > 0


def train(folder, rng):
    return training(folder, rng, "train", "--channels", 4, "--blocks", 1)


def selfplay(folder, rng):
    return training(folder, rng, "selfplay")


def recorded(path):
    return [game.moves for game in read_games(path, warn=lambda _: None)] if path.exists() else []


def match(folder, rng):
    record = folder / "games.jsonl"
    before = kill(
        folder, rng, record, lambda: recorded(record), "evaluate", *AGENTS, "--games", 10**5, "--record", record
    )
    kept = recorded(record)  # in the order in which they ended
    assert kept[: len(before)] == before
    if kept:
        last = max(game.number for game in read_games(record, warn=lambda _: None))
        assert set(kept) <= {game.moves for game in evaluate(*AGENTS, last + 2, empty_games=200).games}
    return bool(kept)


def tournament(folder, rng):
    record, command = (
        folder / "cup" / "games.jsonl",
        ("tournament", *AGENTS, "--games", GAMES, "--out", "cup", "--threads", 1),
    )
    before = kill(folder, rng, record, lambda: recorded(record), *command)
    saved = record.exists()
    assert set(before) <= set(recorded(record))
    run(folder, *command, *["--resume"] * saved)
    assert recorded(record) == [game.moves for each in round_robin(AGENTS, GAMES).matches for game in each.games]
    assert not list((folder / "cup").glob(".*"))
    return saved


def kill_many(kills, seed=0):
    """Raise at the first loss. Return how many kills of each command came after something had been saved."""
    rng, after_a_save = random.Random(seed), collections.Counter()
    for trial in itertools.islice(itertools.cycle([train, selfplay, match, tournament]), kills):
        with tempfile.TemporaryDirectory() as folder:
            after_a_save[trial.__name__] += trial(Path(folder), rng)
    return dict(after_a_save)


if __name__ == "__main__":
    kills = int(sys.argv[1]) if sys.argv[1:] else 50
    print(f"Nothing was lost in {kills} kills. Those after a save:", kill_many(kills))
