"""The native `VecEnv` beside `DummyVecEnv`, and what the project adds to Stable-Baselines3."""

import copy
import json
import os
import pickle

import gymnasium as gym
import numpy as np
import pytest
import torch
from gymnasium.utils.env_checker import data_equivalence
from helpers import FEW, ID, first_legal, mostly_legal, play_against, posix_only
from sb3_contrib import MaskablePPO
from sb3_contrib.common.maskable.evaluation import evaluate_policy
from stable_baselines3 import DQN, PPO
from stable_baselines3.common.callbacks import CallbackList, EvalCallback, EveryNTimesteps
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.logger import Logger
from stable_baselines3.common.vec_env import SubprocVecEnv, VecFrameStack, VecNormalize

from chain_reaction_agents import evaluate
from chain_reaction_agents.learning.curves.plotting import bands
from chain_reaction_agents.sb3 import BoardExtractor, BoardPolicy, MatchCallback, MovePolicy, Muon, SelfPlayCallback
from chain_reaction_env import Book, Rules, State, make_agent
from chain_reaction_env.sb3 import ChainReactionVecEnv
from chain_reaction_env.wrappers import MaskInObservation

SMALL = {"channels": 8, "blocks": 1}


def both(games=5, **arguments):
    native, dummy = ChainReactionVecEnv(ID, games, **arguments), make_vec_env(ID, games, seed=3, env_kwargs=arguments)
    native.seed(3)
    assert np.array_equal(native.reset(), dummy.reset())
    return native, dummy


def assert_same_infos(ours, theirs):
    for a, b in zip(ours, theirs, strict=True):
        assert all(np.array_equal(a[key], b[key]) for key in b.keys() - {"episode"})
        assert a.keys() - {"is_success"} <= b.keys()


@pytest.mark.parametrize(
    "arguments",
    [
        {"opponent": "random"},
        {"opponent": ["minimax:depth=2", "random"], "observation": "board"},
        {"shaping": "orbs"},
        {"max_episode_steps": 9},
    ],
)
def test_the_native_vecenv_matches_dummy_step_for_step(arguments):
    (native, dummy), rng, episodes = both(max_moves=30, **arguments), np.random.default_rng(0), 0
    for _ in range(150):
        assert_same_infos(native.reset_infos, dummy.reset_infos)
        masks = np.stack(native.env_method("action_masks"))
        assert np.array_equal(masks, dummy.env_method("action_masks"))
        actions = mostly_legal(masks, rng)
        (*ours, our_infos), (*theirs, their_infos) = native.step(actions), dummy.step(actions)
        assert data_equivalence(ours, theirs, exact=True)
        assert_same_infos(our_infos, their_infos)
        for game in np.flatnonzero(ours[2]):
            a, b, episodes = our_infos[game]["episode"], their_infos[game], episodes + 1
            assert (a["r"], a["l"]) == (b.get("game_reward", b["episode"]["r"]), b["episode"]["l"])
    assert episodes > 30


@pytest.mark.parametrize(
    "use",
    [
        lambda envs: (
            envs.get_attr("state", [3, -1]),
            envs.get_attr("rules", 0),
            envs.has_attr("action_masks"),
            envs.has_attr("x"),
        ),
        lambda envs: (envs.set_attr("note", "a", 1), envs.get_attr("note", 1), envs.has_attr("note")),
        lambda envs: (envs.env_method("set_opponent", first_legal, indices=[0, 2]), envs.reset().tolist()),
        lambda envs: (
            envs.env_method("reset", seed=1, indices=2)[0][0].tolist(),
            np.stack(envs.env_method("action_masks")).tolist(),
        ),
        lambda envs: (
            envs.set_options([{}, {"state": State.from_moves("5x5", [0, 9])}, {}, {}, {}]),
            envs.reset().tolist(),
        ),
        lambda envs: (envs.render().tolist(), len(envs.get_images()), envs.env_is_wrapped(gym.wrappers.ClipReward)),
    ],
)
def test_the_native_vecenv_answers_as_dummy_does(use):
    native, dummy = both(start="balanced", render_mode="rgb_array")
    assert use(native) == use(dummy)


def test_logged_returns_are_the_games_own_under_shaping_and_normalising():
    envs = VecNormalize(ChainReactionVecEnv(num_envs=4, shaping="orbs", start="balanced"), norm_obs=False)
    rewards, _ = evaluate_policy(MaskablePPO("MlpPolicy", envs, seed=0), envs, 12, return_episode_rewards=True)
    assert set(rewards) == {-1, 1}


@pytest.mark.parametrize("observation", ["planes", "board"])
@pytest.mark.parametrize(
    "make",
    [
        lambda env: MaskablePPO(BoardPolicy, env, n_steps=64, policy_kwargs=SMALL | {"optimizer_class": Muon}),
        lambda env: DQN(
            "CnnPolicy", env, buffer_size=99, learning_starts=9,
            policy_kwargs={"features_extractor_class": BoardExtractor, "features_extractor_kwargs": SMALL},
        ),
    ],
    ids=["policy", "extractor"],
)  # fmt: skip
@pytest.mark.slow
def test_the_boards_network_trains_and_its_zip_is_a_spec(tmp_path, monkeypatch, make, observation):
    model = make(gym.make(ID, variant="classic", rows=3, cols=4, observation=observation)).learn(64)
    model.save(tmp_path / "model")
    loaded = type(model).load(tmp_path / "model")
    monkeypatch.setattr("cloudpickle.loads", None)
    live = evaluate(model, "random", **FEW)
    rules = "classic-3x4" if observation == "board" else None  # which a file of boards cannot show
    saved = [evaluate(agent, "random", rules=rules, **FEW) for agent in (loaded, tmp_path / "model.zip")]
    assert live.rules == Rules.classic(3, 4)
    assert all([game.moves for game in each.games] == [game.moves for game in live.games] for each in saved)


def test_a_saved_model_of_boards_is_asked_for_the_rules_that_its_file_cannot_settle(tmp_path):
    model = small_ppo(ChainReactionVecEnv(ID, 8, observation="board")).learn(64)
    model.save(tmp_path / "paper")
    model.set_env(ChainReactionVecEnv(ID, 8, observation="board", variant="classic"))
    model.learn(64).save(tmp_path / "carried")
    assert evaluate(tmp_path / "paper.zip", "random", 2).rules == Rules.paper()
    with pytest.raises(ValueError, match="rules="):
        evaluate(tmp_path / "carried.zip", "random", 2)
    match = evaluate(f"{tmp_path}/carried.zip:rules=classic-5x5", "random", 2)
    assert match.rules == Rules.classic(5, 5)
    assert 'observation="board"' in str(match)


def test_the_boards_network_sees_the_same_in_either_observation():
    planes, board = (
        make_agent(MaskablePPO(BoardPolicy, gym.make(ID, variant="classic", observation=kind), seed=0))
        for kind in ("planes", "board")
    )
    state = Book.shipped("classic-5x5").positions("training")[0]
    assert planes.move_values(state) == board.move_values(state)
    with pytest.raises(ValueError, match="own observations"):
        MaskablePPO(BoardPolicy, gym.wrappers.FlattenObservation(gym.make(ID)))


@pytest.mark.parametrize("envs", [lambda: gym.make(ID), lambda: ChainReactionVecEnv(num_envs=2, max_moves=9)])
def test_a_model_trained_with_the_mask_in_its_observation_plays(envs):
    model, state = PPO("MultiInputPolicy", MaskInObservation(envs()), n_steps=32).learn(64), State.initial("5x5")
    seen = {"observation": state.observation(), "action_mask": state.action_mask().astype(bool)}
    assert make_agent(model).select_move(state) == model.predict(seen, deterministic=True)[0]


def test_a_frozen_model_stays_as_it_was_and_a_live_one_moves_on():
    model = MaskablePPO("MlpPolicy", VecNormalize(ChainReactionVecEnv(num_envs=4)), n_steps=16, seed=0).learn(64)
    frozen, live, state = make_agent(model, frozen=True), make_agent(model), State.initial("5x5")
    before = live.move_values(state)
    model.learn(64)
    assert frozen.move_values(state) == before != live.move_values(state)


def test_a_model_samples_from_the_games_noise():
    agent = make_agent(MaskablePPO("MlpPolicy", gym.make(ID), seed=0), temperature=1)
    assert play_against(agent, "vector") == play_against(agent, "sync")
    envs = gym.make_vec(ID, 200, opponent=agent, seat=1)
    envs.reset(seed=0)
    assert len(set(envs.states)) > 20


@pytest.mark.parametrize("duplicate", [copy.deepcopy, lambda env: pickle.loads(pickle.dumps(env))])
def test_a_copy_of_an_environment_keeps_what_its_model_remembers(duplicate):
    model = PPO("MlpPolicy", VecFrameStack(VecNormalize(ChainReactionVecEnv(num_envs=4)), 3), n_steps=16).learn(64)
    env = gym.make(ID, opponent=make_agent(model), start="balanced")

    def play(env, steps):
        return [env.step(env.action_masks().argmax())[0].tolist() for _ in range(steps)]

    env.reset(seed=0)
    play(env, 2)
    twin = duplicate(env)
    assert play(env, 5) == play(twin, 5)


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


def small_ppo(envs=None, policy="MlpPolicy", **arguments):
    envs = envs or ChainReactionVecEnv(ID, 8, rows=3, cols=3)
    return MaskablePPO(policy, envs, n_steps=8, batch_size=32, n_epochs=1, seed=0, **arguments)


@pytest.mark.parametrize("observation", ["planes", "board"])
def test_the_boards_network_refuses_normalised_observations(observation):
    envs = VecNormalize(ChainReactionVecEnv(ID, 8, observation=observation))
    extractor = {"features_extractor_class": BoardExtractor}
    for model in small_ppo(envs, BoardPolicy), DQN("CnnPolicy", envs, buffer_size=99, policy_kwargs=extractor):
        with pytest.raises(ValueError, match="norm_obs=False"):
            model.learn(256)


@pytest.mark.parametrize("duplicate", [copy.deepcopy, lambda env: pickle.loads(pickle.dumps(env))])
def test_an_environment_against_a_model_in_training_can_be_copied(duplicate):
    model = small_ppo(ChainReactionVecEnv(ID, 8)).learn(64)
    for envs in gym.make_vec(ID, 2, opponent=[model, "random"]), gym.make(ID, opponent=model):
        moves = envs.reset(seed=0)[1]["action_mask"].argmax(axis=-1)
        assert np.array_equal(duplicate(envs).step(moves)[0], envs.step(moves)[0])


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


@pytest.mark.parametrize("policy", [MovePolicy, BoardPolicy])
def test_our_policies_give_the_chances_that_sb3s_own_distribution_would(policy):
    envs = ChainReactionVecEnv(ID, 8, start="balanced", observation="features" if policy is MovePolicy else "planes")
    network = small_ppo(envs, policy).policy
    seen = torch.from_numpy(envs.reset())
    masks = envs.action_masks()
    expected = network.get_distribution(seen, masks)
    moves, _, log_chances = network(seen, action_masks=masks)
    torch.testing.assert_close(log_chances, expected.log_prob(moves))
    torch.testing.assert_close(network.evaluate_actions(seen, moves, masks)[1:], (log_chances, expected.entropy()))
    assert torch.equal(network(seen, True, masks)[0], expected.mode())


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


def test_the_default_shaping_is_neutral_for_the_default_gamma():
    """The discounted bonuses of a game from the empty board add up to nothing."""
    env, gamma = gym.make(ID, shaping="orbs", seat=0), small_ppo().gamma
    info, bonuses, over = env.reset(seed=0)[1], [], False
    while not over:
        _, reward, over, _, info = env.step(info["action_mask"].argmax())
        bonuses.append(reward - info["game_reward"])
    assert any(bonuses)
    assert bonuses @ gamma ** np.arange(len(bonuses)) == pytest.approx(0, abs=1e-9)


@pytest.mark.parametrize(("control_variate", "weight_of_the_move"), [(0, 0), (4, 0.8)])
def test_the_control_variate_turns_ppos_returns_into_expected_sarsas(control_variate, weight_of_the_move):
    """With lambda 0.8, a return is r + gamma * (V' + 0.8 * (G' - B')), where B is V for PPO, and Q for SARSA."""
    envs = ChainReactionVecEnv(ID, 1, observation="features-v2", start="balanced")
    settings = {"control_variate": control_variate}
    model = MaskablePPO(MovePolicy, envs, 0, n_steps=4, batch_size=4, gae_lambda=0.8, policy_kwargs=settings, seed=0)
    buffer = model.learn(4).rollout_buffer
    observations = torch.as_tensor(buffer.observations)
    with torch.no_grad():
        values = model.policy.predict_values(observations).numpy().ravel()
        action_values = model.policy.evaluate_actions(observations, torch.as_tensor(buffer.actions))[0].numpy().ravel()
    returns = buffer.returns.ravel()
    assert not buffer.rewards.any()
    assert not np.allclose(values, action_values, atol=1e-4)
    expected = values + 0.8 * (returns - values) - weight_of_the_move * (action_values - values)
    assert returns[:-1] == pytest.approx(model.gamma * expected[1:], abs=1e-6)


@pytest.mark.parametrize("kind", ["features", "features-v2"])
def test_the_move_policy_trains_saves_and_refuses_what_is_not_features(tmp_path, monkeypatch, kind):
    def envs(**arguments):
        return ChainReactionVecEnv(ID, 8, observation=kind, rows=3, cols=4, variant="classic", **arguments)

    settings = {"width": 12, "layers": 3, "optimizer_class": Muon, "control_variate": 4}
    model = small_ppo(envs(max_moves=9), MovePolicy, policy_kwargs=settings)
    model.learn(128).save(tmp_path / "model")
    loaded = MaskablePPO.load(tmp_path / "model")
    with pytest.raises(ValueError, match="norm_obs=False"):
        small_ppo(VecNormalize(envs()), MovePolicy).learn(64)
    with pytest.raises(ValueError, match='observation="features-v2"'):
        small_ppo(policy=MovePolicy)
    monkeypatch.setattr("cloudpickle.loads", None)
    live, *saved = (evaluate(agent, "random", **FEW) for agent in (model, loaded, tmp_path / "model.zip"))
    assert live.rules == Rules.classic(3, 4)
    assert all([game.moves for game in each.games] == [game.moves for game in live.games] for each in saved)


@pytest.mark.parametrize(
    "change",
    [
        lambda rows: rows,
        lambda rows: rows[::-1],
        lambda rows: rows[:2],
        lambda rows: [rows[0], rows[2], rows[1]],
        lambda rows: [1 - rows[0], *rows[1:]],
        lambda rows: [row.fill(7) or row for row in rows],
    ],
)
@pytest.mark.parametrize("axis", [{}, {"axis": 1}])
def test_the_masks_stack_as_any_list_of_arrays_would(change, axis):
    envs = ChainReactionVecEnv(ID, 3, start="balanced")
    envs.seed(0)
    envs.reset()
    rows = change(envs.env_method("action_masks"))
    stacked = np.stack(rows, **axis)
    assert type(stacked) is np.ndarray
    assert np.array_equal(stacked, np.stack([row.tolist() for row in rows], **axis))
    assert not any(np.shares_memory(stacked, row) for row in rows)


@pytest.mark.parametrize(
    "keep",
    [
        lambda envs, infos: infos[1]["action_mask"],
        lambda envs, infos: infos[1]["action_mask"].reshape(5, 5),
        lambda envs, infos: torch.from_numpy(infos[1]["action_mask"]),
        lambda envs, infos: envs.env_method("action_masks")[0],
        lambda envs, infos: envs.env_method("action_masks"),
    ],
)
def test_a_mask_never_changes_in_the_callers_hands(keep):
    envs = ChainReactionVecEnv(ID, 3, start="balanced")
    envs.seed(0)
    envs.reset()
    for trial in range(3):
        kept = keep(envs, envs.step(envs.action_masks().argmax(axis=1))[3])
        then, envs = np.asarray(kept).copy(), copy.deepcopy(envs) if trial == 1 else envs
        for _ in range(6):
            envs.step(envs.action_masks().argmax(axis=1))
            assert np.array_equal(envs.action_masks(), envs.positions.masks())
            assert np.array_equal(envs.action_masks(), list(envs.env_method("action_masks")))
        assert np.array_equal(kept, then)


@pytest.mark.parametrize(("policy", "observation"), [(MovePolicy, "features"), (BoardPolicy, "planes")])
def test_our_policies_say_that_they_need_masks(policy, observation):
    with pytest.raises(ValueError, match="needs MaskablePPO"):
        PPO(policy, gym.make(ID, observation=observation))
