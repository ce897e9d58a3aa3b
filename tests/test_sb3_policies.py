"""`MovePolicy`, `BoardPolicy` and `BoardExtractor`."""

import gymnasium as gym
import numpy as np
import pytest
import torch
from helpers import FEW, ID, small_ppo
from sb3_contrib import MaskablePPO
from stable_baselines3 import DQN, PPO
from stable_baselines3.common.vec_env import VecNormalize

from chain_reaction_agents import evaluate
from chain_reaction_agents.sb3 import BoardExtractor, BoardPolicy, MovePolicy, Muon
from chain_reaction_env import Book, Rules, make_agent
from chain_reaction_env.sb3 import ChainReactionVecEnv

SMALL = {"channels": 8, "blocks": 1}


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
    model = make(gym.make(ID, variant="classic", rows=4, cols=5, observation=observation)).learn(64)
    model.save(tmp_path / "model")
    loaded = type(model).load(tmp_path / "model")
    monkeypatch.setattr("cloudpickle.loads", None)
    live = evaluate(model, "random", **FEW)
    rules = "classic-4x5" if observation == "board" else None  # which a file of boards cannot show
    saved = [evaluate(agent, "random", rules=rules, **FEW) for agent in (loaded, tmp_path / "model.zip")]
    assert live.rules == Rules.classic(4, 5)
    assert all([game.moves for game in each.games] == [game.moves for game in live.games] for each in saved)


def test_the_boards_network_sees_the_same_in_either_observation():
    planes, board = (
        make_agent(MaskablePPO(BoardPolicy, gym.make(ID, variant="classic", observation=kind), seed=0))
        for kind in ("planes", "board")
    )
    state = Book.shipped("classic-5x5").positions("training")[0]
    assert planes.move_values(state) == board.move_values(state)
    with pytest.raises(ValueError, match="own observations"):
        MaskablePPO(BoardPolicy, gym.wrappers.FlattenObservation(gym.make(ID)))


@pytest.mark.parametrize("observation", ["planes", "board"])
def test_the_boards_network_refuses_normalised_observations(observation):
    envs = VecNormalize(ChainReactionVecEnv(ID, 8, observation=observation))
    extractor = {"features_extractor_class": BoardExtractor}
    for model in small_ppo(envs, BoardPolicy), DQN("CnnPolicy", envs, buffer_size=99, policy_kwargs=extractor):
        with pytest.raises(ValueError, match="norm_obs=False"):
            model.learn(256)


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
        return ChainReactionVecEnv(ID, 8, observation=kind, rows=4, cols=5, variant="classic", **arguments)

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
    assert live.rules == Rules.classic(4, 5)
    assert all([game.moves for game in each.games] == [game.moves for game in live.games] for each in saved)


@pytest.mark.parametrize(("policy", "observation"), [(MovePolicy, "features"), (BoardPolicy, "planes")])
def test_our_policies_say_that_they_need_masks(policy, observation):
    with pytest.raises(ValueError, match="needs MaskablePPO"):
        PPO(policy, gym.make(ID, observation=observation))


def test_a_transferred_model_may_be_given_its_new_rules():
    model = small_ppo(policy=BoardPolicy, policy_kwargs=SMALL).learn(64)
    unstated = evaluate(make_agent(model, transfer=True), "random", rules="5x5", **FEW)
    stated = evaluate(make_agent(model, transfer=True, rules="5x5"), "random", **FEW)
    assert [game.moves for game in stated.games] == [game.moves for game in unstated.games]
