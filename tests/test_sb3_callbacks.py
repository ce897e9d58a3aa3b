"""`SelfPlayCallback` and `MatchCallback`."""

import json
import os

import pytest
from helpers import ID, posix_only, small_ppo
from sb3_contrib import MaskablePPO
from stable_baselines3 import DQN
from stable_baselines3.common.callbacks import CallbackList, EvalCallback, EveryNTimesteps
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.logger import Logger
from stable_baselines3.common.vec_env import SubprocVecEnv

from chain_reaction_agents.learning.curves.plotting import bands
from chain_reaction_agents.sb3 import BoardPolicy, MatchCallback, SelfPlayCallback
from chain_reaction_env import Rules, State
from chain_reaction_env.sb3 import ChainReactionVecEnv

SMALL = {"channels": 8, "blocks": 1}


@pytest.mark.parametrize("workers", [False, True])
@pytest.mark.slow
@posix_only
def test_the_callback_makes_the_opponent_the_models_past(workers):
    how = {"vec_env_cls": SubprocVecEnv, "vec_env_kwargs": {"start_method": "fork"}}
    envs = make_vec_env(ID, 2, **how) if workers else ChainReactionVecEnv(num_envs=2)
    callback = SelfPlayCallback(every=128, size=3, others=["random"])
    MaskablePPO(BoardPolicy, envs, n_steps=32, n_epochs=1, policy_kwargs=SMALL).learn(640, callback)
    anchor, *versions = envs.get_attr("opponent")[1]
    views = {tuple(version.move_values(State.initial("5x5")).values()) for version in versions}
    assert anchor == "random"
    assert len(views) == 3
    envs.close()


def learned_with_curve(folder, seed, **how):
    callback = MatchCallback("random", every=40, games=4, out=folder, **how)
    envs = ChainReactionVecEnv(ID, 4, rows=3, cols=3, illegal_move="random")
    return DQN("MlpPolicy", envs, buffer_size=100, seed=seed).learn(100, callback), callback


def test_a_callbacks_curve_has_its_matches_and_goes_on_with_its_model(tmp_path):
    model, callback = learned_with_curve(tmp_path, 0)
    [band] = bands(tmp_path)
    assert band.x.tolist() == [40, 80, 112]
    assert band.mean[-1] == callback.result.score
    model.ent_coef = 0.5  # as a schedule would set it
    model.learn(100, callback)
    assert bands(tmp_path)[0].x.tolist() == [40, 80, 112, 152, 192, 224]
    with pytest.raises(FileExistsError, match="already holds"):
        learned_with_curve(tmp_path, 0)


@pytest.mark.parametrize(
    ("runs", "lines"),
    [
        ([("a-0", 0, None), ("a-1", 1, None), ("b-0", 2, None)], ["DQN, run=a-* (2 seeds)", "DQN, run=b-*"]),
        ([("a/0", 0, None), ("b/1", 1, None)], ["DQN, run=a/*", "DQN, run=b/*"]),
        ([("a-0", 0, None), ("a-1", 0, None)], ["DQN, run=a-0", "DQN, run=a-1"]),
        ([("x", 0, "wide"), ("y", 1, "wide"), ("x-1", 2, "deep")], ["wide (2 seeds)", "deep"]),
    ],
)
def test_runs_are_grouped_by_their_label_or_else_by_their_folder(tmp_path, monkeypatch, runs, lines):
    monkeypatch.chdir(tmp_path)
    for folder, seed, label in runs:
        learned_with_curve(folder, seed, label=label)
    assert [band.label.replace(os.sep, "/") for band in bands([run[0] for run in runs])] == lines


def test_self_play_goes_on_in_another_environment_and_starts_afresh_for_another_model_or_game():
    callback, model = SelfPlayCallback(every=64), small_ppo()
    model.learn(192, callback)
    for variant, versions in ("paper", 5), ("classic", 2):
        model.set_env(envs := ChainReactionVecEnv(ID, 8, rows=3, cols=3, variant=variant))
        model.learn(64, callback)
        assert envs.get_attr("opponent", 0)[0] == list(callback.versions)
        assert len(callback.versions) == versions
    small_ppo().learn(64, callback)
    assert [version.own_rules() for version in callback.versions] == [Rules.paper(3, 3)] * 2


def logged(model, callbacks, steps=64, **how):
    """Every key and value that is recorded, with the step."""
    model.set_logger(logger := Logger(None, []))
    rows = []
    logger.record = lambda key, value, **_: rows.append((model.num_timesteps, key, value))
    model.learn(steps, callbacks, **how)
    return [row for row in rows if row[1].endswith("/score")]


@pytest.mark.parametrize(
    "under_event",
    [
        lambda callback: EveryNTimesteps(32, callback),
        lambda callback: EveryNTimesteps(32, CallbackList([callback])),
        lambda callback: EvalCallback(make_vec_env(ID, env_kwargs={"rows": 3, "cols": 3}), callback, eval_freq=8),
    ],
)
def test_our_callbacks_act_at_each_event_of_an_event_callback(under_event):
    pool = SelfPlayCallback()
    model = small_ppo().learn(64, under_event(pool))
    assert len(pool.versions) == 1 + pool.n_calls > 1
    assert model.get_env().get_attr("opponent", 0) == [list(pool.versions)]
    match = MatchCallback("random", games=2)
    assert len(logged(small_ppo(), under_event(match))) == match.n_calls > 0


def test_match_callbacks_never_share_a_key():
    model = small_ppo()
    callbacks = [
        MatchCallback(f"minimax:depth={depth}", 64, 8, name=name) for depth, name in enumerate([None, "easy", None], 1)
    ]
    assert logged(model, callbacks) == [
        (64, f"{key}/score", callback.result.score)
        for key, callback in zip(["match", "easy", "match_2"], callbacks, strict=True)
    ]
    later = [MatchCallback(opponent, 64, 2) for opponent in ("random", "minimax:depth=1")]
    assert [key for _, key, _ in logged(model, later)] == ["match_3/score", "match/score"]
    with pytest.raises(ValueError, match="its own name"):
        model.learn(64, [MatchCallback(name="a"), MatchCallback(name="a")])


def test_matches_keep_to_the_multiples_of_every_and_short_calls_add_up():
    model = small_ppo(ChainReactionVecEnv(ID, 64, rows=3, cols=3))
    assert [row[0] for row in logged(model, MatchCallback("random", 100, 2), 512)] == [128, 256, 320, 448, 512]
    callback = MatchCallback("random", 1000, 2)
    assert [len(logged(model, callback, 512)) for _ in range(4)] == [0, 1, 0, 1]


def test_a_loaded_model_goes_on_with_its_curve_from_where_it_was_saved(tmp_path):
    def learn(model, steps, **how):
        return model.learn(steps, MatchCallback("random", 64, 2, out=tmp_path / "run"), **how)

    def load(**changes):
        return MaskablePPO.load(tmp_path / "model", ChainReactionVecEnv(ID, 8, rows=3, cols=3), **changes)

    learn(small_ppo(), 64).save(tmp_path / "model")
    learn(load(), 192, reset_num_timesteps=False)
    assert bands(tmp_path / "run")[0].x.tolist() == [64, 128, 192, 256]
    learn(load(), 64, reset_num_timesteps=False)
    assert bands(tmp_path / "run")[0].x.tolist() == [64, 128]
    assert len(json.loads((tmp_path / "run/curve-1.json").read_text())["curve"]) == 4
    with pytest.raises(FileExistsError, match="reset_num_timesteps=False"):
        learn(load(), 64)
    with pytest.raises(FileExistsError, match="seed=0"):
        learn(load(seed=5), 64, reset_num_timesteps=False)
