import _thread
import contextlib
import signal
import subprocess
import time
from unittest.mock import patch

import numpy as np
import pytest
import torch
from helpers import COMMAND, SIGKILL, any_rules, for_release, posix_only, python, random_moves, seeds, variants
from hypothesis import given, settings
from hypothesis import strategies as st
from sb3_contrib import MaskablePPO
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from chain_reaction_agents import evaluate, train
from chain_reaction_agents.arena.studies import placement
from chain_reaction_agents.learning.curriculum import Curriculum
from chain_reaction_agents.learning.curves import points
from chain_reaction_agents.learning.experience import Actor
from chain_reaction_agents.learning.past_versions import PastVersions
from chain_reaction_agents.learning.ppo import LadderTrainer
from chain_reaction_agents.learning.run import Run
from chain_reaction_agents.learning.run_folder import CHECKPOINT
from chain_reaction_agents.learning.settings import make_settings
from chain_reaction_agents.networks.base import Outputs, on_threads
from chain_reaction_agents.networks.board import compiled_block
from chain_reaction_agents.networks.board.module import BoardNetwork
from chain_reaction_agents.networks.devices import compiled
from chain_reaction_agents.networks.move.module import MoveNetwork
from chain_reaction_agents.players.network_agent import NetworkAgent
from chain_reaction_agents.plumbing.tensor_files import load_tensors
from chain_reaction_agents.sb3 import MatchCallback
from chain_reaction_env import Positions, Rules, State, make_agent
from chain_reaction_env.plumbing.threads import check_for_stop
from chain_reaction_env.sb3 import ChainReactionVecEnv

ID = "ChainReaction-5x5"


@pytest.fixture
def short_matches(monkeypatch):
    """A curve's matches would otherwise outlast a small run."""
    monkeypatch.setattr(points, "curve_games", lambda rules: 2)
    monkeypatch.setattr(placement, "rating_games", lambda rules: 2)
    yield
    placement.rated_rungs.cache_clear()


@pytest.mark.parametrize(
    ("algo", "rules", "steps"),
    [
        ("value", "4x4", 500_000),
        for_release("value", "classic-4x4", 500_000),
        ("ladder", "4x4", 50_000),
        ("ppo", "4x4", 50_000),
        ("policy", "4x4", 50_000),
        ("alphazero", "4x4", 25_000),
        ("klent", "4x4", 300_000),
        for_release("value", "classic-5x13", 100_000),
    ],
)
@pytest.mark.slow
def test_each_algorithm_learns_and_resumes_whole(tmp_path, short_matches, algo, rules, steps):
    def score():
        spec = f"{run.agent_path}:depth=1" if algo == "value" else f"{run.agent_path}:simulations=0"
        return evaluate(spec, "minimax:depth=1", 200, empty_games=0).score

    run = Run(
        tmp_path,
        algo=algo,
        rules=rules,
        steps=steps,
        threads=1,
        **({} if algo == "value" else {"channels": 16, "blocks": 2}),
    )
    run.save()
    before = score()
    assert run.train()
    assert score() > max(0.7, before + 0.2)
    logged = EventAccumulator(str(tmp_path)).Reload().Tags()["scalars"]
    assert {"score", "elo"} <= set(logged)
    assert (tmp_path / "curve.png").exists()

    resumed = Run(tmp_path, resume=True, steps=run.status.steps + 1)
    (tensors, state), (kept, kept_state) = run.trainer.snapshot(), resumed.trainer.snapshot()
    assert (state, run.status) == (kept_state, resumed.status)
    assert tensors.keys() == kept.keys()
    assert all(np.array_equal(tensors[name], kept[name]) for name in tensors)
    assert algo == "value" or any(name.endswith("momentum") for name in kept)
    assert algo != "ppo" or len(resumed.trainer.pool.members) > 1
    assert resumed.train()
    assert resumed.status.steps > steps
    assert resumed.status.progress == 1


@pytest.mark.parametrize(
    ("command", "stop"),
    [(["train"], signal.SIGINT), for_release(["selfplay"], SIGKILL), for_release(["selfplay"], signal.SIGTERM)],
)
@pytest.mark.slow
@posix_only
def test_a_stopped_run_leaves_an_agent_and_resumes(tmp_path, cli, command, stop):
    with subprocess.Popen([*COMMAND, *command, "--out", tmp_path, "--rules", "3x3", "--threads", "1"]) as process:
        while not any(log.stat().st_size for log in tmp_path.glob("events.*")):  # until it has logged an update
            assert process.poll() is None
            time.sleep(0.05)
        process.send_signal(stop)
    assert process.returncode == (-stop if stop == SIGKILL else 130)
    steps = load_tensors(tmp_path / "checkpoint.safetensors", CHECKPOINT)[1]["status"]["steps"]
    assert make_agent(tmp_path / "agent.safetensors").select_move(State.initial("3x3")) in range(9)
    assert "--resume" in cli(*command, "--out", tmp_path, fails=True)
    assert "cannot change" in cli(*command, "--out", tmp_path, "--resume", "--rules", "4x4", fails=True)
    assert "Trained" in cli(*command, "--out", tmp_path, "--resume", "--steps", steps + 1)
    assert "trained for paper-3x3" in cli("evaluate", tmp_path / "agent.safetensors", "--rules", "5x5", fails=True)


@pytest.mark.parametrize("seed", [1, for_release(2)])
@pytest.mark.slow
def test_policy_learns_the_best_move_of_a_position_that_is_surely_lost(tmp_path, short_matches, seed):
    # The teacher gives every first move a chance of about 0.2% or less, but a corner loses in four plies.
    small = {"steps": 60_000, "channels": 16, "blocks": 2, "teacher": "value:depth=2", "threads": 1}
    run = Run(tmp_path, algo="policy", empty_share=0.99, seed=seed, **small)
    run.train()
    logits = make_agent(run.agent_path).logits(Positions.initial(Rules.paper(), 1))[0]
    assert logits[12] > logits[0] + 0.4


@pytest.mark.parametrize("network", [MoveNetwork(16, 1), BoardNetwork(16, 1)], ids=["features", "planes"])
def test_a_network_gives_the_same_on_threads(network):
    positions = Positions.initial("5x5", 200).play(np.arange(200) % 25)
    snapshot = compiled(network)
    np.testing.assert_equal(on_threads(snapshot, positions, 3), snapshot(positions))


def test_ppo_learns_from_older_rollouts_only_after_its_first_fifth():
    def weights(threads, progress):
        with contextlib.ExitStack() as cleanup:
            trainer = LadderTrainer(make_settings("ladder", games=128, rollout=2, threads=threads), 0, cleanup)
            for _ in range(3):
                trainer.advance(progress, 1)
            return trainer.network.head.weight.tolist()

    assert weights(threads=2, progress=0.19) == weights(threads=1, progress=0.19)
    assert weights(threads=2, progress=0.21) != weights(threads=1, progress=0.21)
    assert weights(threads=2, progress=0.21) == weights(threads=4, progress=0.21)


@pytest.mark.parametrize("both_sides", [0, 1])
def test_ppos_returns_are_the_discounted_result_from_each_movers_side(both_sides):
    def knows_nothing(positions):
        return Outputs(np.zeros((len(positions), 9), np.float32), np.zeros(len(positions), np.float32), None)

    settings = make_settings("ladder", rules="3x3", games=1, rollout=200, trace=1, discount=0.9)
    experience, wins = Actor(settings, both_sides, Positions.initial("3x3", 1), seed=0).play(knows_nothing)
    steps = experience.take(np.arange(200)[::-1])
    last = np.flatnonzero(np.abs(steps.returns) == 1)
    won = steps.positions.play(steps.moves).over()
    assert len(last) > 3
    assert np.array_equal(won[last], steps.returns[last] == 1)
    assert won.sum() == won[last].sum()
    assert wins == ([] if both_sides else won[last].tolist())
    factor = -0.9 if both_sides else 0.9
    np.testing.assert_allclose(steps.returns[: last[0]], factor * steps.returns[1 : last[0] + 1], rtol=1e-5)
    np.testing.assert_allclose(np.exp(-steps.log_chances), steps.positions.masks().sum(axis=1), rtol=1e-5)


@pytest.mark.slow
def test_train_learns_on_several_threads_and_repeats_itself(tmp_path, short_matches):
    settings = {"rules": "4x4", "steps": 30_000, "games": 128, "rollout": 4, "threads": 2, "eval_every": 10**9}
    first, second = (train("ladder", tmp_path / name, **settings) for name in "ab")
    weights = [run.trainer.snapshot()[0] for run in (first, second)]
    assert all(np.array_equal(weights[0][name], weights[1][name]) for name in weights[0])
    assert evaluate(first, "minimax:depth=2", 100, empty_games=0).score > 0.8


@pytest.mark.parametrize("threads", [1, 2])
@pytest.mark.parametrize("during", ["curves.points.evaluate", "experience.softmax"])
def test_ctrl_c_does_not_wait_for_a_curves_point_or_an_update(tmp_path, monkeypatch, during, threads):
    def endless(*_, **__):
        _thread.interrupt_main()
        for _ in range(6000):
            time.sleep(0.01)
            check_for_stop()
        raise AssertionError("it was not stopped")

    monkeypatch.setattr(f"chain_reaction_agents.learning.{during}", endless)
    with pytest.raises(KeyboardInterrupt):
        train("ladder", tmp_path, rules="3x3", steps=10**6, eval_every=1, threads=threads)
    resumed = Run(tmp_path, resume=True)
    assert not resumed.curve
    assert (resumed.status.steps > 0) == (during == "curves.points.evaluate")


def test_the_ladder_climbs_only_on_wins():
    ladder, rng = Curriculum(top=1), np.random.default_rng(0)
    ladder.record([True, False] * 500, 0.85)
    assert ladder.opponent(rng) == "random"
    for _ in range(3):
        ladder.record([True] * 300, 0.85)
    assert ladder.opponent(rng).startswith("minimax:depth=1,")


def test_the_pool_prefers_hard_opponents():
    pool, rng = PastVersions(BoardNetwork(4, 1), Rules.paper(), 24, 1.5), np.random.default_rng(0)
    pool.add_learner()
    pool.add_learner()
    drawn = []
    for _ in range(100):
        pool.opponent(rng)
        drawn.append(pool._current)
        pool.record([pool._current == 0] * 50)
    assert drawn.count(1) > 90


@pytest.mark.parametrize("rules", [Rules.paper(), Rules.classic(3, 7)], ids=str)
def test_the_network_treats_symmetric_boards_alike(rules):
    board = Positions.from_moves(rules, [random_moves(rules, 25, 0)]).boards()[0]
    images = Positions.from_boards(rules, board[rules.symmetries], np.zeros(len(rules.symmetries)))
    logits = NetworkAgent(compiled(BoardNetwork(8, 3)), rules).logits(images)
    np.testing.assert_allclose(logits, logits[0][rules.symmetries], atol=1e-5)


def network_and_positions(rules, channels, blocks, seed):
    torch.manual_seed(seed)
    network = BoardNetwork(channels, blocks)
    for parameter in network.parameters():
        parameter.data += 0.1 * torch.randn_like(parameter)
    # Nearly every cell is loaded, so that chains are longer than the network follows them.
    rng = np.random.default_rng(seed)
    full = (rules.critical_mass.ravel() - 1) * rng.choice([-1, 1, 0], (2, rules.cells), p=[0.45, 0.45, 0.1])
    full[:, :2] = 1, -1  # each player has an orb
    games = [random_moves(rules, plies, seed) for plies in (0, rules.cells, 2 * rules.cells)]
    return network, Positions.from_moves(rules, games) + Positions.from_boards(rules, full, [0, 1])


@given(any_rules, st.sampled_from([4, 16, 21, 48]), st.integers(1, 4), seeds)
def test_the_compiled_forward_pass_is_pytorchs_whatever_the_batch(rules, channels, blocks, seed):
    network, positions = network_and_positions(rules, channels, blocks, seed)
    kernel = compiled(network)
    for ours, theirs in zip(kernel(positions), network(torch.from_numpy(positions.observations())), strict=False):
        np.testing.assert_allclose(ours, theirs.detach(), rtol=1e-3, atol=1e-4 * (1 + theirs.abs().max().item()))
    assert np.array_equal(kernel(positions[2:3]).logits[0], kernel(positions).logits[2])


@settings(max_examples=20)
@given(any_rules, st.sampled_from([16, 48]), st.integers(1, 4), st.sampled_from([1, 3]), seeds)
def test_the_compiled_gradients_are_pytorchs(rules, channels, blocks, threads, seed):
    network, positions = network_and_positions(rules, channels, blocks, seed)
    observations, found = torch.from_numpy(positions.observations()), []
    slopes = torch.randn(len(positions), rules.cells), torch.randn(len(positions))
    with patch.object(compiled_block, "_MIN_WORK_PER_THREAD", 1):
        for network.kernel_threads in (0, threads):
            outputs = network(observations)
            found.append(
                torch.cat([each.flatten() for each in torch.autograd.grad(outputs, network.parameters(), slopes)])
            )
    assert not torch.equal(*found)
    assert (found[0] - found[1]).norm() < 2e-3 * found[0].norm()
    by_parameter = (each.split([parameter.numel() for parameter in network.parameters()]) for each in found)
    assert all((theirs - ours).norm() < 0.02 * theirs.norm() + 1e-5 for theirs, ours in zip(*by_parameter, strict=True))


def test_compiled_blocks_keep_a_nan_to_its_position_and_refuse_what_they_cannot_do():
    network, positions = network_and_positions(Rules.paper(), 16, 2, 0)
    network.kernel_threads, observations = 1, torch.from_numpy(positions.observations())
    [slope] = torch.autograd.grad(network(observations)[1].sum(), network.embed.weight, create_graph=True)
    with pytest.raises(RuntimeError, match="differentiate twice"):
        slope.square().sum().backward()
    observations[1, 0, 0, 0] = torch.nan
    assert network(observations)[1].isnan().tolist() == [False, True, False, False, False]


@pytest.mark.slow
def test_shipped_agents_and_value_self_play_need_no_torch(tmp_path):
    code = """
import sys
from chain_reaction_agents import train
from chain_reaction_agents import evaluate
run, NAMES = train("value", "run", steps=1000), ("value", "klent", "policy", "ppo", "ppo-features", "alphazero")
print(len({evaluate(run.agent_path, name, 2).agents for name in NAMES}), "torch" in sys.modules)
"""
    assert python(code, tmp_path) == "6 False"


@pytest.mark.slow
def test_the_callback_logs_a_match(tmp_path):
    model = MaskablePPO(
        "MlpPolicy", ChainReactionVecEnv(ID, 8, rows=4, cols=4), n_steps=16, n_epochs=1, tensorboard_log=str(tmp_path)
    )
    callback = MatchCallback("random", every=100, games=20)
    model.learn(256, callback)
    logged = EventAccumulator(str(next(tmp_path.iterdir()))).Reload()
    assert logged.Scalars("match/score")[-1].value == pytest.approx(callback.result.score)
    assert logged.Scalars("match/empty_score")[-1].value == pytest.approx(callback.result.empty_score)
    assert logged.Scalars("match/elo")[-1].value == pytest.approx(callback.rating.elo)
    assert callback.result.rules == Rules.paper(4, 4)
    assert logged.Scalars("rollout/ep_len_mean")


@given(variants, st.sampled_from([(2, 2), (5, 5), (9, 6), (8, 8)]), st.sampled_from([5, 64]), st.integers(1, 3), seeds)
def test_the_compiled_move_network_is_pytorchs_whatever_the_batch(variant, size, width, layers, seed):
    torch.manual_seed(seed)
    kind = ["features", "features-v2"][seed % 2]
    rules, network = Rules(variant, *size), MoveNetwork(width, layers, kind)
    positions = Positions.from_moves(rules, [random_moves(rules, n * rules.cells // 2, seed) for n in range(5)])
    ours, theirs = compiled(network)(positions).logits, network(torch.from_numpy(positions.observations(kind)))[0]
    np.testing.assert_allclose(ours, theirs.detach(), atol=1e-3)
    logits, values = network.judge(positions, legal := positions.masks() == 1)
    np.testing.assert_allclose(ours, logits.detach(), atol=1e-3)
    np.testing.assert_allclose(
        np.tanh(compiled(network)(positions).advantages)[legal], values.detach()[legal], atol=1e-5
    )
    assert np.array_equal(compiled(network)(positions[3:4]).logits[0], ours[3])


@pytest.mark.slow
def test_train_learns_from_features_and_its_agent_plays_on_a_device_and_other_boards(tmp_path):
    run = train("ladder", tmp_path, steps=100_000, threads=1, eval_every=50_000, deepest=2)
    assert run.curve[-1]["score"] > 0.25
    assert run.curve[-1]["empty_score"] > 0.25
    games = [[game.moves for game in evaluate(spec, "random", 20).games[20:]] for spec in (run, f"{run}:device=cpu")]
    assert games[0] == games[1]
    assert evaluate(f"{run}:transfer=true", "minimax:depth=1", 20, rules="7x7", empty_games=0).score > 0.8


@pytest.mark.parametrize("steps", [1e3, np.int32(1000), np.array(1000), torch.tensor(1000)])
def test_a_budget_may_be_any_whole_number(tmp_path, steps):
    with Run(tmp_path, algo="value", steps=steps) as run:
        assert repr(run.settings.steps) == "1000"


@pytest.mark.parametrize("steps", [0, -1, 2.5, float("nan"), "many", True])
def test_a_budget_that_is_no_whole_number_of_steps_is_named(tmp_path, steps):
    with pytest.raises(ValueError, match="steps must be a whole number"):
        train("ladder", tmp_path, steps=steps)


@pytest.mark.parametrize(
    ("answer", "stops"), [(0, False), (None, False), (np.False_, True), (torch.tensor(False), True)]
)
def test_only_false_from_a_callback_stops_a_run(tmp_path, few_curve_games, answer, stops):
    run = train("value", tmp_path, rules="3x3", steps=20_000, eval_every=10_000, threads=1, callback=lambda _: answer)
    assert run.finished != stops


def test_the_callers_own_handler_hears_of_sigterm_once_the_run_is_saved(tmp_path, few_curve_games):
    def terminate(point):
        signal.raise_signal(signal.SIGTERM)

    heard = []
    earlier = signal.signal(signal.SIGTERM, lambda *_: heard.append(Run(tmp_path, resume=True).status.steps))
    try:
        with pytest.raises(KeyboardInterrupt):
            train("value", tmp_path, rules="3x3", steps=10**6, eval_every=1, threads=1, callback=terminate)
    finally:
        signal.signal(signal.SIGTERM, earlier)
    assert heard == [Run(tmp_path, resume=True).status.steps]


def test_runs_that_overlap_leave_pytorchs_settings_as_they_were(tmp_path):
    code = """
import torch
from chain_reaction_agents.learning.run import Run
def settings():
    return torch.get_num_threads(), torch.backends.mkldnn.enabled, torch.get_rng_state().tolist()
torch.set_num_threads(3)
before = settings()
runs = [Run(name, algo="ladder", rules="3x3", steps=1) for name in "ab"]
for run in runs:  # the first to begin is the first to end
    run.__exit__()
print(settings() == before)
"""
    assert python(code, tmp_path) == "True"
