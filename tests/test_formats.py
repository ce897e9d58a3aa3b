"""samples/ has a file of each version of each format. Never change one: every later release must open it."""

import json
import re
import shutil

import numpy as np
import pytest
import safetensors.numpy
from helpers import SAMPLES

from chain_reaction_agents import Proof, read_games, solve
from chain_reaction_agents.learning.curves.plotting import bands
from chain_reaction_agents.learning.run import Run
from chain_reaction_agents.plumbing.outputs import Output
from chain_reaction_agents.solving.saved_search import SEARCH, load_search, save_search
from chain_reaction_env import Book, Positions, Rules, State, make_agent

TEXT_FORMATS = {
    "record-1.jsonl": read_games,
    "book-1.json": Book.load,
    "book-2.json": Book.load,
    "record-2.jsonl": read_games,
    "record-3.jsonl": read_games,
    "book-3.json": Book.load,
    "proof-1.proof": Proof.load,
    "proof-2.proof": Proof.load,
    "curve-4.json": lambda path: [band.mean.tolist() for band in bands([path])],
    "curve-3.json": lambda path: [band.mean.tolist() for band in bands([path], measure="empty_score")],
    "curve-2.json": lambda path: [band.mean.tolist() for band in bands([path], measure="elo")],
    "curve-1.json": lambda path: [band.mean.tolist() for band in bands([path])],
}
LOADERS = TEXT_FORMATS | {"network-1.safetensors": make_agent, "value-1.safetensors": make_agent}


def test_text_samples_open():
    assert [(game.winner, len(game.moves)) for game in read_games(SAMPLES / "record-1.jsonl")] == [
        (0, 53),
        (1, 78),
        (0, 65),
        (1, 80),
    ]
    book = Book.load(SAMPLES / "book-1.json")
    assert (book.rules, len(book.training), len(book.evaluation)) == (Rules.paper(4, 4), 4, 2)
    book = Book.load(SAMPLES / "book-2.json")
    assert (len(book.training), len(book.validation), len(book.evaluation), book.met) == (4, 1, 2, 0)
    assert [(game.result, game.winner) for game in read_games(SAMPLES / "record-2.jsonl")] == [
        ("forfeited", 1),
        ("forfeited", 0),
    ]
    assert Proof.load(SAMPLES / "proof-1.proof").verify().positions == 33
    assert bands([SAMPLES / "curve-1.json"])[0].x.tolist() == [100, 200]
    assert [len(bands([SAMPLES / f"curve-{version}.json"], measure="elo")) for version in (1, 2)] == [0, 1]


@pytest.mark.parametrize(
    ("name", "seen", "within"),
    [
        ("network-1.safetensors", [0.4376, 0.2812, 0.2812], 1e-4),
        ("value-1.safetensors:depth=1", [-6078.0, -6077.0, -6078.0], 0),
        ("value-2.safetensors:depth=1", [-5282.0], 1),
    ],
)
def test_sample_agents_still_see_the_same(name, seen, within):
    agent = make_agent(SAMPLES / name)
    values = agent.move_values(State.from_moves(agent.rules, [0, 3]))
    assert list(values.values()) == pytest.approx(seen, abs=within)


@pytest.mark.parametrize(("version", "seen"), [(3, [0.3284, 0.3323, 0.3393]), (4, [0.0043, 0.0004, 0.9954])])
def test_the_sample_agents_on_features_still_see_the_same(version, seen):
    values = make_agent(SAMPLES / f"moves-{version}.safetensors").move_values(State.from_moves("3x3", [1, 6, 1, 6]))
    assert list(values.values()) == pytest.approx(seen, abs=1e-4)


@pytest.mark.slow
def test_the_sample_search_goes_on_to_a_proof(tmp_path):
    kept = shutil.copy(SAMPLES / "search-1.search", tmp_path)
    solution = solve(State.initial("classic-2x4"), checkpoint=kept, resume=True)
    assert solution.winner == 1
    assert solution.proof().verify().positions > 100


def test_the_samples_with_a_lost_surplus_open():
    games = read_games(SAMPLES / "record-3.jsonl")
    assert [(str(game.rules), game.winner, len(game.moves)) for game in games] == [
        ("paper-3x3-lost", 1, 50),
        ("paper-3x3-lost", 1, 36),
    ]
    assert Book.load(SAMPLES / "book-3.json").rules == Rules.paper(4, 4, surplus="lost")
    assert Proof.load(SAMPLES / "proof-2.proof").verify().positions > 10
    assert make_agent(SAMPLES / "value-5.safetensors").rules == Rules.paper(3, 3, surplus="lost")
    assert bands([SAMPLES / "curve-4.json"])[0].x.tolist() == [100, 200]


@pytest.mark.slow
def test_the_sample_search_with_a_lost_surplus_goes_on_to_a_proof(tmp_path):
    kept = shutil.copy(SAMPLES / "search-2.search", tmp_path)
    solution = solve(State.initial("classic-2x4-lost"), checkpoint=kept, resume=True)
    assert solution.proof().verify().positions > 10


def test_a_search_above_64_cells_keeps_its_wins_and_guesses_when_loaded_and_saved(tmp_path):
    root = Positions.from_moves("5x13", [[0, 26]])
    with Output(tmp_path / "again", SEARCH.mark) as file:
        save_search(file, load_search(SAMPLES / "search-wide-1.search", root, 4096))
    prover = load_search(tmp_path / "again", root, 4096).prover
    replies = root.children()[0]
    for _ in range(2):  # it has proved that the second player wins
        moves = prover.winning_moves(replies)
        assert len(moves)
        assert (moves >= 0).all()
        replies = (replies := replies.play(moves))[~replies.over()].children()[0]
    assert prover.guesses(root, attacker=1)["work"] > 0


def test_the_searching_sample_agent_keeps_its_simulations():
    agent = make_agent(SAMPLES / "network-2.safetensors")
    values = make_agent(SAMPLES / "network-2.safetensors:simulations=0").move_values(
        State.from_moves("3x3", [1, 6, 1, 6])
    )
    assert agent.simulations == 128
    assert list(values.values()) == pytest.approx([0.311, 0.3109, 0.3781], rel=1e-3)


@pytest.mark.parametrize(
    "name",
    [
        "ladder-1",
        "ladder-2",
        "ladder-3",
        "ladder-4",
        "ppo-1",
        "policy-1",
        "value-1",
        "value-2",
        "value-5",
        "alphazero-2",
    ],
)
def test_sample_checkpoints_resume(tmp_path, name):
    shutil.copy(SAMPLES / f"checkpoint-{name}.safetensors", tmp_path / "checkpoint.safetensors")
    assert Run(tmp_path, resume=True, steps=4000).finished
    run = Run(tmp_path, resume=True, steps=10_000)
    assert run.status.steps >= 5000
    assert run.train()
    assert run.status.steps >= 10_000
    observation = {"ladder-3": "features", "ladder-4": "features-v2"}.get(name, "planes")
    assert getattr(run.settings, "observation", "planes") == observation
    assert bool(getattr(run.settings, "self_play", 0)) == (name == "ladder-4")


@pytest.mark.parametrize("name", TEXT_FORMATS)
@pytest.mark.parametrize(
    "change",
    [
        lambda text: text.replace("\n", "\r\n"),
        lambda text: text.replace("\n", "\r"),
        lambda text: "\ufeff" + text,
        lambda text: "\n" + text.replace("\n", " \n\n  "),
        lambda text: text.rstrip(),
        lambda text: text.replace('"paper-', '"Paper '),
    ],
)
def test_files_as_people_save_them(tmp_path, name, change):
    (tmp_path / name).write_bytes(change((SAMPLES / name).read_text()).encode())
    assert TEXT_FORMATS[name](tmp_path / name) == TEXT_FORMATS[name](SAMPLES / name)


@pytest.mark.parametrize("name", LOADERS)
def test_newer_foreign_and_binary_files_are_named(tmp_path, name):
    content, path = (SAMPLES / name).read_bytes(), tmp_path / name
    newer = re.sub(rb'(version\\?": ?)\d', rb"\g<1>9", content)
    foreign = b'{"a": 1}\n' if name in TEXT_FORMATS else safetensors.numpy.save({"a": np.zeros(1)})
    cases = (newer, "version 9.*upgrade"), (foreign, "not a Chain Reaction"), (b"\xff\xfe\x00", "UTF-8|damaged")
    for changed, message in cases:
        path.write_bytes(changed)
        with pytest.raises(ValueError, match=f"{name}.*({message})"):
            LOADERS[name](path)


@pytest.mark.parametrize("name", ["book-1.json", "network-1.safetensors", "value-1.safetensors"])
def test_a_cut_off_file_is_named(tmp_path, name):
    (tmp_path / name).write_bytes((SAMPLES / name).read_bytes()[:-20])
    with pytest.raises(ValueError, match="cut off"):
        LOADERS[name](tmp_path / name)


def test_a_cut_off_record_gives_its_whole_games(tmp_path):
    (tmp_path / "cut").write_bytes((SAMPLES / "record-1.jsonl").read_bytes()[:-20])
    with pytest.warns(UserWarning, match="line 4 is cut off"):
        assert read_games(tmp_path / "cut") == read_games(SAMPLES / "record-1.jsonl")[:3]


@pytest.mark.parametrize(
    "damage",
    [
        {"moves": [0, 0]},
        {"moves": [99]},
        {"moves": "x"},
        {"winner": 5},
        {"agents": "ab"},
        {"seconds": None},
        {"rules": 3},
        {"moves": [0, 1]},
    ],
)
def test_a_damaged_record_names_its_line(tmp_path, damage):
    lines = (SAMPLES / "record-1.jsonl").read_text().splitlines()
    lines[1] = json.dumps(json.loads(lines[1]) | damage)
    (tmp_path / "bad").write_text("\n".join(lines))
    with pytest.raises(ValueError, match="bad, line 2: "):
        read_games(tmp_path / "bad")


def test_an_oversized_file_is_refused_unread(tmp_path):
    with (tmp_path / "huge").open("wb") as file:
        file.truncate(2**34)
    for load in TEXT_FORMATS.values():
        with pytest.raises(ValueError, match="at most"):
            load(tmp_path / "huge")


@pytest.mark.parametrize("name", ["moves-3", "checkpoint-ladder-3"])
def test_a_copy_whose_tail_is_zeros_is_refused(tmp_path, name):
    whole, copy = (SAMPLES / f"{name}.safetensors").read_bytes(), tmp_path / "checkpoint.safetensors"
    copy.write_bytes(whole[:-200].ljust(len(whole), b"\0"))
    with pytest.raises(ValueError, match="checksum"):
        make_agent(copy) if name == "moves-3" else Run(tmp_path, resume=True)
