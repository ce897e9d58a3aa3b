"""`BothSidesCallback`: its returns, what it leaves behind, and what it refuses."""

import itertools

import gymnasium as gym
import numpy as np
import pytest
import torch
from helpers import FEW, ID, first_legal, posix_only
from sb3_contrib import MaskablePPO, RecurrentPPO
from stable_baselines3 import A2C, DQN, PPO
from stable_baselines3.common.callbacks import BaseCallback, CheckpointCallback, EvalCallback, EveryNTimesteps
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.vec_env import SubprocVecEnv, VecFrameStack, VecNormalize

from chain_reaction_agents import evaluate
from chain_reaction_agents.sb3 import BothSidesCallback, MovePolicy, SelfPlayCallback
from chain_reaction_env.sb3 import ChainReactionVecEnv
from chain_reaction_env.wrappers import MaskInObservation

# Classic 2x2, where a cell explodes at two orbs. The first game is won by the first player's second move. The second
# is cut off after three plies, and the third after the rollout's last step is still going.
SCRIPT = [0, 1, 0, 0, 3, 1, 0]
TINY = {"variant": "classic", "rows": 2, "cols": 2, "seat": 0, "max_moves": 3, "illegal_move": "raise"}
GAMMA = 0.5
VALUE = 0.8  # of every position
KINDS = {
    "native": lambda **arguments: ChainReactionVecEnv(ID, 1, **arguments),
    "dummy": lambda **arguments: make_vec_env(ID, 1, env_kwargs=arguments),
    "no opponent": lambda **arguments: make_vec_env(ID, 1, env_kwargs=arguments | {"opponent": None}),
    "dict": lambda **arguments: MaskInObservation(ChainReactionVecEnv(ID, 1, **arguments)),
}


class EachStep(BaseCallback):
    def __init__(self, action):
        super().__init__()
        self.action = action

    def _on_step(self):
        self.action(self)
        return True


def policy_for(envs):
    return "MultiInputPolicy" if isinstance(envs.observation_space, gym.spaces.Dict) else "MlpPolicy"


def scripted_rollout(algorithm, envs, **arguments):
    model = algorithm(policy_for(envs), envs, n_steps=len(SCRIPT), gamma=GAMMA, **arguments)
    moves = iter(SCRIPT)
    model.policy.predict_values = lambda seen: torch.tensor([[VALUE]])
    model.policy.forward = lambda seen, **_: (torch.tensor([next(moves)]), torch.tensor([[VALUE]]), torch.zeros(1))
    model.train = lambda: None
    model.learn(len(SCRIPT), BothSidesCallback())
    return model.rollout_buffer


@pytest.mark.filterwarnings("ignore:You have specified a mini-batch")
@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("algorithm", [PPO, A2C, MaskablePPO])
@pytest.mark.parametrize(
    ("gae_lambda", "returns"),
    [
        (1, [0.25, -0.5, 1, -0.1, 0.2, -0.4, -0.4]),
        (0, [-0.4, -0.4, 1, -0.4, -0.4, -0.4, -0.4]),
    ],
)
def test_a_rollouts_returns_turn_their_sign_at_each_ply(algorithm, kind, gae_lambda, returns):
    buffer = scripted_rollout(algorithm, KINDS[kind](**TINY), gae_lambda=gae_lambda)
    assert buffer.returns.ravel() == pytest.approx(returns)
    assert buffer.advantages.ravel() == pytest.approx(np.array(returns) - VALUE)


def test_shaping_takes_only_the_movers_potential_off_each_return():
    """The second player is an orb behind, on four cells. The cut-off game ends with the first player an orb ahead."""
    envs = ChainReactionVecEnv(ID, 1, shaping="orbs", shaping_discount=GAMMA, **TINY)
    returns = scripted_rollout(A2C, envs, gae_lambda=1).returns.ravel()
    assert returns[:3] == pytest.approx([0.25, -0.5 + 0.25, 1])
    last = -GAMMA * (VALUE - 0.25)  # a shaped value is the true one less the potential
    assert returns[3:6] == pytest.approx([GAMMA**2 * last, -GAMMA * last + 0.25, last])


def targets_by_row(model, rows):
    """What DQN learns towards, if every next position is worth VALUE."""
    batch = model.replay_buffer._get_samples(np.arange(rows))
    discounts = model.gamma if batch.discounts is None else batch.discounts
    return (batch.rewards + (1 - batch.dones) * discounts * VALUE).ravel().tolist(), batch


def scripted_dqn(envs, script=SCRIPT, **arguments):
    model = DQN(policy_for(envs), envs, buffer_size=50, learning_starts=99, **{"train_freq": 1} | arguments)
    moves = iter(script)
    model._sample_action = lambda *_: (np.array([next(moves)]),) * 2
    return model


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("train_freq", [1, 7])
def test_a_replay_buffers_targets_turn_their_sign(kind, train_freq):
    model = scripted_dqn(KINDS[kind](**TINY), gamma=GAMMA, train_freq=train_freq).learn(7, BothSidesCallback())
    assert targets_by_row(model, 7)[0] == pytest.approx([-0.4, -0.4, 1, -0.4, -0.4, -0.4, -0.4])


@pytest.mark.parametrize(
    ("n_steps", "gamma", "targets", "orbs_seen"),
    [
        (2, 0.5, [0.2, -0.5, 1, 0.2, 0.2, -0.4, -0.4], [2, 3, 3, 2, 3, 3, 1]),
        (2, 1, [0.8, -1, 1, 0.8, 0.8, -0.8, -0.8], [2, 3, 3, 2, 3, 3, 1]),
        (3, 0.5, [0.25, -0.5, 1, -0.1, 0.2, -0.4, -0.4], [3, 3, 3, 3, 3, 3, 1]),
    ],
)
def test_returns_over_several_plies_turn_at_each(n_steps, gamma, targets, orbs_seen):
    envs = ChainReactionVecEnv(ID, 1, observation="board", **TINY)
    model = scripted_dqn(envs, gamma=gamma, n_steps=n_steps).learn(7, BothSidesCallback())
    found, batch = targets_by_row(model, 7)
    assert found == pytest.approx(targets)
    assert batch.next_observations.abs().sum(dim=(1, 2)).tolist() == orbs_seen


def test_one_replay_buffer_holds_games_of_both_kinds():
    envs = ChainReactionVecEnv(ID, 1, opponent=first_legal, **TINY | {"max_moves": 50})
    model = scripted_dqn(envs, [3, 3, 0, 3], gamma=GAMMA)
    for callback in None, BothSidesCallback(), None:
        model.learn(1, callback)
    assert targets_by_row(model, 3)[0] == pytest.approx([0.4, -0.4, 0.4])


def plies_of_a_step(envs):
    """On the classic rules a ply adds one orb."""

    def orbs():
        return np.array([state.orbs.sum() for state in envs.get_attr("state")])

    before = orbs()
    envs.step(np.array(envs.env_method("action_masks")).argmax(axis=1))
    return set(orbs() - before)


def small(envs, algorithm=MaskablePPO, **arguments):
    return algorithm("MlpPolicy", envs, n_steps=4, batch_size=4, n_epochs=1, seed=0, **arguments)


def classic(kind):
    arguments = {"variant": "classic", "opponent": ["random", "minimax:depth=1"]}
    if kind == "native":
        return VecNormalize(ChainReactionVecEnv(ID, 2, **arguments))
    how = {"vec_env_cls": SubprocVecEnv, "vec_env_kwargs": {"start_method": "fork"}} if kind == "workers" else {}
    return make_vec_env(ID, 2, env_kwargs=arguments, **how)


@pytest.mark.parametrize("kind", ["native", "dummy", pytest.param("workers", marks=posix_only)])
def test_the_opponent_sits_out_and_then_returns(kind):
    envs = classic(kind)
    seats = []
    watch = EachStep(lambda self: seats.append(self.locals["infos"][0]["seat"]))
    small(envs).learn(16, [BothSidesCallback(), watch])
    assert all(earlier != later for earlier, later in itertools.pairwise(seats))
    assert plies_of_a_step(envs) == {2}
    assert envs.get_attr("opponent") == [["random", "minimax:depth=1"]] * 2
    envs.close()


@pytest.mark.parametrize("kind", ["native", "dummy"])
@pytest.mark.parametrize("resets", [True, False])
def test_the_opponent_returns_after_ctrl_c_too(kind, resets):
    def interrupt(self):
        if self.n_calls == 3:
            raise KeyboardInterrupt

    envs = classic(kind)
    model = small(envs)
    with pytest.raises(KeyboardInterrupt):
        model.learn(64, [BothSidesCallback(), EachStep(interrupt)])
    if resets:
        envs.reset()
    else:
        plies_of_a_step(envs)  # the step that had been granted
    assert plies_of_a_step(envs) == {2}
    assert model.gamma == model.rollout_buffer.gamma == 0.99


def test_every_checkpoint_can_go_on_against_an_opponent(tmp_path):
    model = scripted_dqn(ChainReactionVecEnv(ID, 1, variant="classic"), script=range(8))  # nothing explodes
    model.learn(8, [CheckpointCallback(3, tmp_path, save_replay_buffer=True), BothSidesCallback()])
    loaded = DQN.load(tmp_path / "rl_model_6_steps", ChainReactionVecEnv(ID, 1, variant="classic"))
    loaded.load_replay_buffer(tmp_path / "rl_model_replay_buffer_6_steps.pkl")
    assert loaded.gamma == 0.99
    assert targets_by_row(loaded, 5)[0] == pytest.approx([-0.99 * VALUE] * 5)


@pytest.mark.parametrize("kind", ["native", "dummy"])
def test_the_logs_are_from_the_first_players_side(kind):
    script = [0, 1, 0, 0, 3, 1, 3, 0, 1, 0]  # the second game is the second player's
    arguments = TINY | {"max_moves": 50, "shaping": "orbs"}
    model = scripted_dqn(KINDS[kind](**arguments), script).learn(10, BothSidesCallback(), log_interval=None)
    assert model.logger.name_to_value["selfplay/first_player_wins"] == pytest.approx(2 / 3)
    assert [episode["r"] for episode in model.ep_info_buffer] == [1, -1, 1]
    assert not model.ep_success_buffer


@pytest.mark.parametrize(
    ("make", "why"),
    [
        (lambda: small(ChainReactionVecEnv(ID, 2, players=3)), "two players"),
        (lambda: small(VecFrameStack(ChainReactionVecEnv(ID, 2), 2)), "frame stack"),
        (lambda: small(gym.wrappers.FrameStackObservation(gym.make(ID), 2), PPO), "frame stack"),
        (lambda: small(gym.wrappers.DelayObservation(gym.make(ID), 2), PPO), "delay"),
        (lambda: small(gym.wrappers.MaxAndSkipObservation(gym.make(ID), 2), PPO), "frame skip"),
        (lambda: RecurrentPPO("MlpLstmPolicy", gym.make(ID)), "recurrent"),
        (lambda: small(gym.make("CartPole-v1"), PPO), "needs Chain Reaction"),
    ],
)
def test_a_game_or_a_view_that_cannot_be_right_is_refused(make, why):
    with pytest.raises(ValueError, match=why):
        make().learn(8, BothSidesCallback())


@pytest.mark.parametrize(
    ("make", "why"),
    [
        (lambda: [BothSidesCallback(), SelfPlayCallback()], "cannot be combined"),
        (lambda: [BothSidesCallback(), BothSidesCallback()], "cannot be combined"),
        (lambda: EveryNTimesteps(4, BothSidesCallback()), "every step"),
        (lambda: EvalCallback(make_vec_env(ID), BothSidesCallback(), eval_freq=1, verbose=0), "every step"),
    ],
)
def test_company_that_cannot_be_right_is_refused(make, why):
    with pytest.raises(ValueError, match=why):
        small(ChainReactionVecEnv(ID, 2)).learn(8, make())


@pytest.mark.parametrize(
    "give",
    [
        lambda envs: ChainReactionVecEnv(ID, 2, opponent=None),
        lambda envs: envs.set_opponent(None),
        lambda envs: envs.set_attr("opponent", None, 1),
        lambda envs: envs.env_method("set_opponent", None),
    ],
)
def test_the_native_environment_gives_both_sides_only_to_the_callback(give):
    with pytest.raises(ValueError, match="BothSidesCallback"):
        give(ChainReactionVecEnv(ID, 2))


@pytest.mark.parametrize("later", [False, True])
def test_a_poor_model_that_had_no_opponent_is_told_why(tmp_path, later):
    env = gym.make(ID) if later else gym.make(ID, opponent=None)
    model = small(env)
    model.get_env().env_method("set_opponent", None)
    model.learn(8).save(tmp_path / "model")
    for agent in model, tmp_path / "model.zip":
        assert "BothSidesCallback" in str(evaluate(agent, "minimax:depth=2", **FEW))
    assert "BothSidesCallback" not in str(evaluate(small(gym.make(ID)), "minimax:depth=2", **FEW))


@pytest.mark.slow
def test_it_learns_to_beat_an_opponent_that_it_has_never_met():
    envs = ChainReactionVecEnv(ID, 64, observation="features-v2", start="mixed")
    model = MaskablePPO(MovePolicy, envs, 0.003, n_steps=8, batch_size=128, n_epochs=1, seed=0)
    model.learn(20_000, BothSidesCallback())
    assert evaluate(model, "random", 100, empty_games=0, part="validation").score > 0.9
