"""Resuming a tournament never mixes old and new, and never drops games without a word."""

import warnings
from pathlib import Path

import numpy as np
import pytest
from entries import cup, entry

from chain_reaction_agents import evaluate, read_games
from chain_reaction_agents.arena.referee import fingerprints
from chain_reaction_agents.external.files.process import AgentFile
from chain_reaction_env import PolicyAgent
from chain_reaction_env.agents.sources import source_of

RECORD = "cup/games.jsonl"


@pytest.fixture(autouse=True)
def own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.slow
def test_only_the_games_of_the_entry_that_changed_are_played_again_and_it_says_so():
    mine, other = entry("a", **{"deep/weights.bin": "1"}), entry("b")
    cup([mine, other], record=RECORD)
    before = read_games(RECORD)
    Path("entries/a/deep/weights.bin").write_text("2")
    with pytest.warns(UserWarning, match=r"the 4 games of entries.a.agent.py are played again.*has changed") as said:
        cup([mine, other], record=RECORD, resume=True)
    assert len(said) == 1
    assert [game in before for game in read_games(RECORD)] == [mine not in g.agents for g in before]
    assert read_games("cup/games-outdated.jsonl") == [game for game in before if mine in game.agents]


@pytest.mark.parametrize(
    ("written", "is_its_own"),
    [
        ("mine.py", True),
        ("helper.py", True),
        ("data/.hidden/table.csv", True),
        ("../best.npy", True),
        ("other.py", False),
        ("bob/weights.npy", False),
        ("__pycache__/helper.pyc", False),
        ("environment/lib/torch.py", False),
        ("cup/logs/mine.py.log", False),
    ],
)
@pytest.mark.parametrize("large", [False, True])
def test_an_entry_is_what_its_folder_holds_but_for_other_entries_and_our_outputs(
    monkeypatch, written, is_its_own, large
):
    def write(name, text=""):
        Path("flat", name).parent.mkdir(parents=True, exist_ok=True)
        Path("flat", name).write_text(text)

    def fingerprint():
        entries = [Path("flat", name).resolve() for name in ("mine.py", "other.py", "bob/agent.py")]
        return fingerprints.Folders(entries).fingerprint(AgentFile(source_of("flat/mine.py:weights=../best.npy"), {}))

    monkeypatch.setattr(fingerprints, "_MAX_FILES_READ", 0 if large else 99)
    for name in "mine.py", "other.py", "bob/agent.py", "environment/pyvenv.cfg", "../best.npy":
        write(name)
    before = fingerprint()
    cup(["minimax:depth=1"], record="flat/cup/games.jsonl").save_csv("flat/cup/standings.csv")
    write(written, "# changed")
    assert (fingerprint() != before) == is_its_own


@pytest.mark.parametrize(
    ("change", "mend"), [({"move_seconds": None}, "move_seconds=30"), ({"megabytes": 9}, "megabytes=4096")]
)
def test_other_limits_are_refused_by_their_flag(change, mend):
    cup(["minimax:depth=1"], record=RECORD)
    before = Path(RECORD).read_text()
    with pytest.raises(ValueError, match=mend):
        cup(["minimax:depth=1"], record=RECORD, resume=True, **change)
    assert Path(RECORD).read_text() == before


def with_attribute(sign):
    class Mine:
        def __init__(self):
            self.signs = [sign]

        def select_move(self, state):
            return state.legal_moves()[self.signs[0]]

    return Mine()


def with_weights(sign):
    weights = {"only": sign * np.eye(16)}
    return PolicyAgent(lambda boards: boards.reshape(len(boards), -1) @ weights["only"], "board")


def with_network(sign):
    import torch

    torch.manual_seed(0)
    return torch.nn.Sequential(torch.nn.Flatten(), torch.nn.Linear(112, 16), torch.nn.LeakyReLU(sign))


def with_model(sign):
    import gymnasium as gym
    from stable_baselines3 import PPO

    return PPO("MlpPolicy", gym.make("ChainReaction-5x5", rows=4, cols=4), seed=1 + sign)


def kept(agent):
    before = read_games(RECORD)
    with warnings.catch_warnings(record=True) as said:
        warnings.simplefilter("always")
        cup({"mine": agent}, record=RECORD, resume=True)
    were_kept = read_games(RECORD) == before
    assert any("games of mine are played again" in str(each.message) for each in said) != were_kept
    return were_kept


@pytest.mark.parametrize("make", [with_network, with_model])
def test_a_live_networks_games_are_kept_only_if_it_is_the_same(make):
    cup({"mine": make(0)}, record=RECORD)
    assert kept(make(0))
    assert not kept(make(-1))


@pytest.mark.parametrize("make", [with_attribute, with_weights])
@pytest.mark.parametrize("clock", [{}, {"move_seconds": 5}])
def test_any_other_object_is_played_again(make, clock):
    cup({"mine": make(0)}, record=RECORD, **clock)
    with pytest.warns(UserWarning, match="games of mine are played again, since a plain Python object"):
        cup({"mine": make(0)}, record=RECORD, resume=True, **clock)


def test_a_match_copies_nothing_that_a_policy_can_reach():
    class Learner:
        def scores(self, planes):
            return planes[:, 0]

        def __reduce__(self):
            copies.append(self)
            return Learner, ()

    copies = []
    evaluate(PolicyAgent(Learner().scores), "random", 2, record=RECORD)
    assert not copies
