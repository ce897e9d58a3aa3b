"""A Stable-Baselines3 model plays the rules that it was trained on, and sees what it saw in training."""

import functools

import gymnasium as gym
import numpy as np
import pytest
import torch
from gymnasium import wrappers
from helpers import FEW, ID, SAMPLES, play_against, posix_only, random_moves
from sb3_contrib import QRDQN, MaskablePPO, RecurrentPPO
from stable_baselines3 import A2C, DQN, PPO
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.torch_layers import FlattenExtractor
from stable_baselines3.common.vec_env import DummyVecEnv, SubprocVecEnv, VecEnvWrapper, VecFrameStack, VecNormalize

from chain_reaction_agents import blunders, evaluate, place
from chain_reaction_agents.sb3 import MatchCallback
from chain_reaction_env import Rules, State, make_agent
from chain_reaction_env.game.interface import LABEL
from chain_reaction_env.sb3 import ChainReactionVecEnv

CLASSIC = "chain_reaction_env:ChainReactionClassic-5x5"


class Flipped(gym.ObservationWrapper):
    def observation(self, observation):
        return 1 - observation


class Swapped(gym.Wrapper):
    def step(self, action):
        observation, *rest = self.env.step(action)
        return observation[[3, 4, 5, 0, 1, 2, 6]], *rest


class Bonus(gym.Wrapper):
    def step(self, action):
        observation, reward, *rest = self.env.step(action)
        return observation, reward + 0.01, *rest


class VecDoubled(VecEnvWrapper):
    def reset(self):
        return 2 * self.venv.reset()

    def step_wait(self):
        observations, *rest = self.venv.step_wait()
        return 2 * observations, *rest


class VecUnchanged(VecEnvWrapper):
    def reset(self):
        return self.venv.reset()

    def step_wait(self):
        return self.venv.step_wait()


def same(env):
    return env


def trained(inner=same, outer=same, algorithm=PPO, policy="MlpPolicy", **how):
    envs = outer(make_vec_env(CLASSIC, 1, 0, wrapper_class=inner, env_kwargs={"start": "balanced"}, **how))
    small = {"buffer_size": 99} if algorithm in (DQN, QRDQN) else {"n_steps": 64}
    return algorithm(policy, envs, seed=0, **small).learn(64)


def assert_plays_as_in_its_own_environment(model, agent):
    """The library itself plays five games in the training environment, and the agent is shown their states."""
    envs, moves = model.get_env(), set()
    if normaliser := model.get_vec_normalize_env():
        normaliser.training = False
    if envs.has_attr("update_running_mean"):
        envs.env_method("set_wrapper_attr", "update_running_mean", False)
    for _ in range(5):
        observations, hidden, done = envs.reset(), None, False
        agent.reset()
        while not done:
            state, tensor = envs.get_attr("state")[0], model.policy.obs_to_tensor(observations)[0]
            if isinstance(model, RecurrentPPO):
                hidden = hidden or (torch.zeros(model.policy.lstm_hidden_state_shape),) * 2
                distribution, hidden = model.policy.get_distribution(tensor, hidden, torch.zeros(1))
            else:
                distribution = model.policy.get_distribution(tensor)
            move = np.where(state.action_mask(), distribution.distribution.logits[0].detach(), -np.inf).argmax()
            assert agent.select_move(state) == move
            observations, _, [done], _ = envs.step(np.array([move]))
            moves.add(move)
    assert len(moves) > 2


def stacked(order=None):
    return lambda envs: VecFrameStack(envs, 3, order)


SAVED = {
    "plain": {},
    "flat": {"inner": wrappers.FlattenObservation},
    "stacked": {"outer": stacked()},
    "stacked first": {"outer": stacked("first")},
    "rewards normalised": {"outer": lambda envs: VecNormalize(envs, norm_obs=False)},
    "own rewards": {"inner": Bonus},
    "recurrent": {"algorithm": RecurrentPPO, "policy": "MlpLstmPolicy"},
}
LIVE_ONLY = {
    "normalised": {"outer": VecNormalize},
    "normalised and stacked": {"outer": lambda envs: stacked()(VecNormalize(envs))},
    "gymnasium normalised": {"inner": wrappers.NormalizeObservation},
    "gymnasium stacked": {"inner": lambda env: wrappers.FlattenObservation(wrappers.FrameStackObservation(env, 2))},
    "rescaled": {"inner": lambda env: wrappers.RescaleObservation(env, np.float32(-1), np.float32(1))},
    "transformed": {"inner": lambda env: wrappers.TransformObservation(env, lambda seen: seen / 2, None)},
    "timed": {"inner": lambda env: wrappers.TimeAwareObservation(wrappers.TimeLimit(env, 99), normalize_time=True)},
}
UNKNOWN = {"observation": {"inner": Flipped}, "step": {"inner": Swapped}, "vector": {"outer": VecDoubled}}


@pytest.mark.parametrize("name", SAVED | LIVE_ONLY)
def test_a_live_model_needs_no_help(name):
    model = trained(**(SAVED | LIVE_ONLY)[name])
    assert evaluate(model, "random", **FEW).rules == Rules.classic(5, 5)
    assert_plays_as_in_its_own_environment(model, make_agent(model))


@pytest.mark.parametrize("name", SAVED)
@pytest.mark.parametrize("labelled", [True, False], ids=["", "from 0.1.0"])
@pytest.mark.slow
def test_a_saved_model_needs_no_help_where_it_shows_what_it_saw(name, labelled, tmp_path, monkeypatch):
    model = trained(**SAVED[name])
    if not labelled:
        delattr(model.action_space, LABEL)
    model.save(tmp_path / "model")
    loaded = make_agent(type(model).load(tmp_path / "model"))
    monkeypatch.setattr("cloudpickle.loads", None)
    for agent in (loaded, make_agent(tmp_path / "model")):
        assert agent.own_rules() == Rules.classic(5, 5)
        assert_plays_as_in_its_own_environment(model, agent)


@pytest.mark.parametrize("name", LIVE_ONLY)
def test_any_other_saved_model_is_refused(name, tmp_path):
    trained(**LIVE_ONLY[name]).save(tmp_path / "model.zip")
    for model in (tmp_path / "model.zip", PPO.load(tmp_path / "model.zip")):
        with pytest.raises(ValueError, match="wrap="):
            evaluate(model, rules="classic-5x5")


@pytest.mark.parametrize(
    ("observation", "change", "space"),
    [
        ("board", lambda seen: seen / 3, gym.spaces.Box(-3, 3, (5, 5))),
        ("board", np.sign, gym.spaces.Box(-1, 1, (5, 5), np.int8)),
        ("features", lambda seen: seen.clip(-1, 1), None),
        ("features", lambda seen: np.concatenate([seen[:11], np.tanh(seen[11:])]), None),
        ("features-v2", lambda seen: seen * (np.arange(117) != 100)[:, None, None], None),
        ("features-v2", lambda seen: seen * (np.arange(117) != 62)[:, None, None], None),
        *(("features", lambda seen, n=n: seen * (np.arange(87) < n)[:, None, None], None) for n in (11, 36, 58, 86)),
    ],
)
def test_a_saved_model_that_saw_changed_boards_or_features_is_refused(observation, change, space, tmp_path):
    env = gym.make(ID, observation=observation, start="empty" if space else "balanced")
    model = MaskablePPO("MlpPolicy", wrappers.TransformObservation(env, change, space), n_steps=64, seed=0)
    model.learn(0).num_timesteps = 1  # it last saw a game's start
    model.save(tmp_path / "model.zip")
    with pytest.raises(ValueError, match="wrap="):
        make_agent(tmp_path / "model.zip")


def test_a_wrappers_function_plays_as_it_is_now_and_keeps_its_statistics():
    class Scaler:
        calls, factor = 0, 1

        def __call__(self, seen):
            self.calls += 1
            return self.factor * seen

    scaler = Scaler()
    for function in scaler, lambda seen: scaler(seen):
        model = trained(functools.partial(wrappers.TransformObservation, func=function, observation_space=None))
        scaler.calls, scaler.factor, method = 0, -scaler.factor, Scaler.__call__
        evaluate(model, "random", **FEW)
        assert (scaler.calls, Scaler.__call__) == (0, method)
        assert_plays_as_in_its_own_environment(model, make_agent(model))


@pytest.mark.parametrize("name", UNKNOWN)
def test_a_users_own_wrapper_is_refused_and_then_given_by_wrap(name, tmp_path):
    model = trained(**UNKNOWN[name])
    with pytest.raises(ValueError, match=r"(Flipped|Swapped|VecDoubled).*wrap=wrap"):
        evaluate(model)
    with pytest.raises(ValueError, match="wrap=wrap"):
        model.learn(64, MatchCallback())
    wrap = UNKNOWN[name].get("inner", lambda env: VecDoubled(DummyVecEnv([lambda: env])))
    model.save(tmp_path / "model.zip")
    for agent in (model, tmp_path / "model.zip"):
        assert_plays_as_in_its_own_environment(model, make_agent(agent, wrap=wrap))


@pytest.mark.parametrize("algorithm", [PPO, DQN])
def test_saved_statistics_are_demanded_and_then_used(tmp_path, algorithm):
    model, path, statistics = trained(outer=VecNormalize, algorithm=algorithm), tmp_path / "m.zip", tmp_path / "v.pkl"
    model.save(path)
    model.get_env().save(statistics)
    for wrong in (None, same, lambda env: VecNormalize(DummyVecEnv([lambda: env]))):
        with pytest.raises(ValueError, match="statistics"):
            make_agent(path, wrap=wrong)
    agent = make_agent(path, wrap=lambda env: VecNormalize.load(statistics, DummyVecEnv([lambda: env])))
    reloaded = algorithm.load(path, VecNormalize.load(statistics, make_vec_env(CLASSIC)))
    count = model.get_env().obs_rms.count
    games = [play_against(each, "match", variant="classic") for each in (model, agent, reloaded)]
    assert games[0] == games[1] == games[2]
    assert model.get_env().obs_rms.count == count


def test_loading_into_another_environment_leaves_the_rules_open_and_keeps_the_need_for_statistics(tmp_path):
    trained().save(tmp_path / "plain")
    with pytest.raises(ValueError, match="paper-5x5 or classic-5x5"):
        evaluate(PPO.load(tmp_path / "plain", gym.make(ID)))
    PPO.load(tmp_path / "plain", gym.make(ID)).learn(1).save(tmp_path / "tuned")
    assert make_agent(tmp_path / "tuned").own_rules() == Rules.paper()
    trained(outer=VecNormalize).save(tmp_path / "normalised")
    with pytest.raises(ValueError, match="statistics"):
        make_agent(PPO.load(tmp_path / "normalised", gym.make(CLASSIC)))


@posix_only
def test_wrappers_are_read_from_worker_processes_and_a_closed_one_leaves_its_traces():
    def inner(env):
        rewarded = wrappers.TransformReward(env, lambda reward: 2 * reward)  # which plain pickle cannot send
        return wrappers.FlattenObservation(wrappers.NormalizeObservation(rewarded))

    in_workers = {"vec_env_cls": SubprocVecEnv, "vec_env_kwargs": {"start_method": "fork"}}
    model = trained(inner, VecNormalize, **in_workers)
    assert_plays_as_in_its_own_environment(model, make_agent(model))
    model.get_env().close()
    model = trained(wrappers.FlattenObservation, VecNormalize, **in_workers)
    games = play_against(model, "match", variant="classic")
    model.get_env().close()
    assert play_against(model, "match", variant="classic") == games


@pytest.mark.parametrize("place", ["match", "single", "sync", "vector", "sb3"])
@pytest.mark.parametrize("name", ["recurrent", "normalised and stacked"])
@pytest.mark.slow
def test_each_game_of_a_batch_has_its_own_memory(name, place):
    class OneGame:
        def __init__(self):
            self.agent = make_agent(model)

        def __deepcopy__(self, memo):
            return OneGame()

        def reset(self):
            self.agent.reset()

        def select_move(self, state):
            return self.agent.select_move(state)

    model = trained(**(SAVED | LIVE_ONLY)[name])
    together = play_against(model, place, steps=30, variant="classic")
    assert together == play_against(OneGame(), place, steps=30, variant="classic")


def test_a_model_is_never_played_at_another_game_unasked():
    model = trained()
    in_matches = (
        lambda: evaluate(model, rules="5x5"),
        lambda: evaluate(model, "policy"),
        lambda: place(model, rules="5x5"),
    )
    elsewhere = (
        lambda: blunders(model),
        lambda: gym.make(ID, opponent=model),
        lambda: ChainReactionVecEnv(opponent=model),
    )
    for play in (*in_matches, *elsewhere):
        with pytest.raises(ValueError, match="trained for"):
            play()
    assert evaluate(make_agent(model, transfer=True), "random", rules="5x5", **FEW).rules == Rules.paper()


def test_rules_that_cannot_be_known_must_be_given(tmp_path):
    model = PPO("MlpPolicy", gym.make(ID))
    delattr(model.action_space, LABEL)
    model.save(tmp_path / "model.zip")
    for play in (evaluate, place, lambda spec: gym.make(ID, opponent=spec)):
        with pytest.raises(ValueError, match=r"paper-5x5 or classic-5x5.*rules="):
            play(tmp_path / "model.zip")
    assert evaluate(tmp_path / "model.zip", "random", rules="classic-5x5", **FEW).rules == Rules.classic(5, 5)
    assert evaluate(f"{tmp_path}/model.zip:rules=classic-5x5", "random", **FEW).rules == Rules.classic(5, 5)


@pytest.mark.parametrize("name", ["mine", "mine_lr0.001", "mine.zip"])
def test_the_name_given_to_save_is_a_spec(name, tmp_path):
    trained().save(tmp_path / name)
    assert make_agent(f"{tmp_path / name}:temperature=2").temperature == 2


def test_a_model_saved_under_a_built_in_name_is_not_mistaken_for_it(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    trained().save("ppo")
    with pytest.raises(ValueError, match=r"both.*'./ppo.zip'.*'ppo:'"):
        make_agent("ppo")
    assert [make_agent(spec).own_rules().variant for spec in ("./ppo", "ppo.zip", "ppo:")] == ["classic"] * 2 + [
        "paper"
    ]


@pytest.mark.parametrize(
    ("algorithm", "policy"),
    [
        (MaskablePPO, {}),
        (PPO, {"net_arch": {"pi": [9], "vf": [7]}, "activation_fn": torch.nn.ReLU}),
        (A2C, {}),
        (DQN, {"net_arch": [8]}),
        (QRDQN, {"n_quantiles": 3}),
    ],
)
def test_a_stock_zip_plays_like_its_model_and_nothing_is_unpickled(tmp_path, monkeypatch, algorithm, policy):
    model = algorithm(
        "MlpPolicy",
        gym.make(ID),
        policy_kwargs=policy,
        seed=0,
        **({"buffer_size": 9} if algorithm in (DQN, QRDQN) else {}),
    )
    model.save(tmp_path / "model.zip")
    monkeypatch.setattr("cloudpickle.loads", None)
    from_file, in_memory = (evaluate(agent, "random", 10).games for agent in (tmp_path / "model.zip", model))
    assert [game.moves for game in from_file] == [game.moves for game in in_memory]
    with pytest.raises(ValueError, match="takes only that board"):
        evaluate(tmp_path / "model.zip", rules="7x7")


def test_a_model_plays_the_move_that_predict_gives():
    model, state = (
        MaskablePPO("MlpPolicy", gym.make(ID), seed=0),
        State.from_moves("5x5", random_moves(Rules.paper(), 20, 0)),
    )
    assert (
        make_agent(model).select_move(state)
        == model.predict(state.observation(), action_masks=state.action_mask(), deterministic=True)[0]
    )


def test_a_zip_that_needs_its_pickles_is_refused_with_the_way_out(tmp_path):
    class Doubling(FlattenExtractor):
        def forward(self, observations):
            return 2 * super().forward(observations)

    PPO("MlpPolicy", gym.make(ID), policy_kwargs={"features_extractor_class": Doubling}).save(tmp_path / "model.zip")
    with pytest.raises(ValueError, match=r"print\(evaluate\(MaskablePPO.load"):
        make_agent(tmp_path / "model.zip")


@pytest.mark.parametrize("observation", ["planes", "board", "features", "features-v2"])
@pytest.mark.parametrize("variants", [("classic", "paper"), ("paper", "classic")])
@pytest.mark.parametrize("outer", [same, VecNormalize])
def test_a_model_carried_on_to_another_variant_plays_the_one_that_it_shows(tmp_path, observation, variants, outer):
    first, second = (
        outer(ChainReactionVecEnv(ID, 8, variant=variant, observation=observation, start="balanced"))
        for variant in variants
    )
    model = MaskablePPO("MlpPolicy", first, n_steps=8, n_epochs=1, seed=0).learn(64)
    model.set_env(second)
    model.learn(64).save(path := tmp_path / "model.zip")
    wrap = "none"
    if outer is VecNormalize:
        second.save(tmp_path / "statistics")
        wrap = lambda env: VecNormalize.load(tmp_path / "statistics", DummyVecEnv([lambda: env]))  # noqa: E731
    assert make_agent(model).own_rules().variant == variants[1]
    for saved in path, MaskablePPO.load(path):
        if (observation, variants[1]) == ("board", "classic"):  # no test can tell these boards from paper ones
            with pytest.raises(ValueError, match="say which"):
                make_agent(saved, wrap=wrap).own_rules()
            assert make_agent(saved, wrap=wrap, rules="classic-5x5").own_rules().variant == "classic"
        else:
            assert make_agent(saved, wrap=wrap).own_rules().variant == variants[1]


@pytest.mark.parametrize("observation", ["planes", "board"])
def test_a_model_that_was_never_normalised_plays_from_every_checkpoint(tmp_path, observation):
    def games(count):
        return ChainReactionVecEnv(ID, count, observation=observation, variant="classic")

    rules = "classic-5x5" if observation == "board" else None  # which a file of boards cannot settle
    rewards_alone = PPO("MlpPolicy", VecNormalize(games(4), norm_obs=False), n_steps=16, seed=0)
    for model, checkpoints in (rewards_alone, 2), (DQN("MlpPolicy", games(1), buffer_size=99, seed=0), 12):
        for _ in range(checkpoints):
            model.learn(4, reset_num_timesteps=False).save(tmp_path / "model")
            for saved in tmp_path / "model.zip", type(model).load(tmp_path / "model"):
                assert make_agent(saved, rules=rules).own_rules() == Rules.classic(5, 5)
        loaded = type(model).load(tmp_path / "model", model.get_env())
        assert make_agent(loaded, wrap="none" if isinstance(model, DQN) else None).own_rules() == Rules.classic(5, 5)


@pytest.mark.parametrize("algorithm", [PPO, DQN])
def test_a_normalised_model_in_a_plain_environment_is_refused(tmp_path, algorithm):
    trained(outer=VecNormalize, algorithm=algorithm).save(tmp_path / "model")
    for force_reset in True, False:
        with pytest.raises(ValueError, match=r"VecNormalize\.load"):
            make_agent(algorithm.load(tmp_path / "model", gym.make(CLASSIC), force_reset=force_reset))


def test_statistics_are_demanded_behind_other_wrappers_too(tmp_path):
    trained(Flipped, VecNormalize).save(tmp_path / "flipped")
    trained(outer=lambda envs: stacked()(VecNormalize(envs))).save(tmp_path / "stacked")
    for name, wrap in ("flipped", Flipped), ("stacked", lambda env: stacked()(DummyVecEnv([lambda: env]))):
        with pytest.raises(ValueError, match="statistics"):
            make_agent(tmp_path / name, wrap=wrap)


@pytest.mark.parametrize("inner", [same, wrappers.NormalizeObservation])
def test_a_match_never_calls_the_users_own_wrappers(inner):
    calls = []

    class Counted(gym.Wrapper):
        def step(self, action):
            calls.append(action)
            return self.env.step(action)

    class VecCounted(VecEnvWrapper):
        def reset(self):
            calls.append(None)
            return self.venv.reset()

        def step_wait(self):
            return self.venv.step_wait()

    model = trained(lambda env: inner(Counted(env)), VecCounted)
    model.learn(64, MatchCallback("random", every=32, games=2))
    evaluate(model, "random", **FEW)
    assert len(calls) == 2 * (1 + 64)
    assert model.policy.training


def test_a_wrapper_that_changes_nothing_is_no_obstacle_after_the_user_has_played_on():
    model = PPO("MlpPolicy", env := Bonus(gym.make(ID)), n_steps=64, seed=0).learn(64)
    env.reset()
    assert evaluate(model, "random", **FEW).rules == Rules.paper()


@pytest.mark.parametrize(
    ("name", "algorithm", "first"), [("policy", MaskablePPO, [-2.1938, -2.1770]), ("extractor", DQN, [0.3338, -0.3513])]
)
def test_a_model_of_an_earlier_release_plays_as_it_did_and_learns_on(name, algorithm, first):
    path, state = SAMPLES / f"model-{name}-0.2.0.zip", State.from_moves("classic-3x3", [0, 4, 1, 8])
    env = gym.make(CLASSIC, rows=3, cols=3, observation="planes" if name == "policy" else "board")
    assert list(make_agent(path).move_values(state).values())[:2] == pytest.approx(first, abs=1e-4)
    if np.__version__.startswith("1."):
        pytest.skip("SB3's own `load` unpickles arrays, and NumPy 1 cannot read those of NumPy 2")
    model = algorithm.load(path, env)
    assert list(make_agent(model, wrap="none").move_values(state).values())[:2] == pytest.approx(first, abs=1e-4)
    assert make_agent(model.learn(128)).move_values(state) != make_agent(path).move_values(state)


@pytest.mark.parametrize("stack", ["gymnasium", "first", "last"])
def test_a_users_wrapper_is_tested_under_a_stack_of_frames_too(stack, tmp_path):
    class Scaled(gym.Wrapper):
        def step(self, action):
            observation, *rest = self.env.step(action)
            return 2 * observation, *rest

        def reset(self, **arguments):
            observation, info = self.env.reset(**arguments)
            return 2 * observation, info

    def behind(own=same, outer=same):
        if stack == "gymnasium":
            return trained(lambda env: wrappers.FrameStackObservation(own(env), 2), outer)
        return trained(own, lambda envs: stacked(stack)(outer(envs)))

    assert make_agent(behind(Bonus, VecUnchanged)).has_memory
    for model in behind(Scaled), behind(outer=VecDoubled):
        model.save(tmp_path / "model")
        with pytest.raises(ValueError, match="wrap=wrap"):
            make_agent(model)
    with pytest.raises(ValueError, match="VecDoubled"):
        make_agent(PPO.load(tmp_path / "model", model.get_env()))
