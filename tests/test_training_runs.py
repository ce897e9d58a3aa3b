"""`train` as a researcher uses it: settings, starting points, fixed measuring steps and plots."""

import dataclasses
import random
import signal

import numpy as np
import pytest
import torch
from helpers import FEW, SAMPLES, python
from PIL import Image

from chain_reaction_agents import LearningCurve, evaluate, plot_runs, train
from chain_reaction_agents.arena.ratings.ladder import ladder
from chain_reaction_agents.learning.curves.plotting import bands
from chain_reaction_agents.learning.run import Run
from chain_reaction_agents.learning.settings import ALGORITHMS, CHANGEABLE
from chain_reaction_agents.plumbing.tensor_files import AGENT, load_tensors
from chain_reaction_env import Book, Rules, make_agent

TINY = {"rules": "3x3", "threads": 1, "steps": 1}
NETWORK = {"channels": 12, "blocks": 1, "games": 16, "batch": 64}


def size(algo):
    return {} if algo == "value" else NETWORK


def weights(run):
    return np.concatenate([array.ravel() for _, array in sorted(run.trainer.agent().contents()[0].items())])


@pytest.mark.parametrize("algo", ALGORITHMS)
@pytest.mark.slow
def test_a_run_repeats_exactly_and_leaves_global_settings_alone(tmp_path, algo):
    def globals_():
        generators = torch.get_rng_state().tolist(), np.random.get_state()[1].tolist(), random.getstate()
        return torch.get_num_threads(), torch.backends.mkldnn.enabled, generators

    before, settings = globals_(), TINY | size(algo) | {"steps": 600, "threads": 1 if algo == "value" else 2}
    first, again, other = (
        train(algo, tmp_path / name, seed=seed, **settings) for name, seed in zip("abc", (0, 0, 1), strict=True)
    )
    assert np.array_equal(weights(first), weights(again))
    assert not np.array_equal(weights(first), weights(other))
    assert globals_() == before
    assert first.agent_path.exists()
    assert first.curve[-1]["steps"] >= 600


@pytest.mark.parametrize("algo", ALGORITHMS)
@pytest.mark.slow
def test_every_hyperparameter_is_a_flag_is_stored_and_matters(tmp_path, cli, algo):
    def learned(**changes):
        with Run(tmp_path / "unused", algo=algo, **base | changes) as run:
            for _ in range(4):
                run.trainer.advance(0.5, 500)
            return weights(run)

    base = TINY | size(algo) | {"steps": 10**6} | ({"epochs": 2, "pool_every": 1} if algo == "ppo" else {})
    base |= {"promotion": 0.01} if algo == "ladder" else {}
    command = ["train"] if algo == "ladder" else ["selfplay", "--algo", algo]
    settings, usual, help_ = Run(tmp_path / "unused", algo=algo, **base).settings, learned(), cli(command[0], "--help")
    special = {
        "teacher": "search:depth=1",
        "promotion": 1.0,
        "pool_size": 1,
        "pool_every": 9,
        "window": 600 if algo == "klent" else 1,
        "batch": 8,
        "clip": 0.001,
        "considered": 2,
        "move_weight": 1.0,
        "units": 16,
        "deepest": 0,
        "self_play": 0.5,
        "decided": 0.0,
    }
    for field in dataclasses.fields(settings):
        assert "--" + field.name.replace("_", "-") in help_
        value = getattr(settings, field.name)  # None for the size of a network that it does not have
        if field.name not in CHANGEABLE | {"rules", "observation"} and (value is not None or field.name in special):
            changed = (
                special[field.name] if field.name in special else value + 4 if isinstance(value, int) else value / 2
            )
            assert not np.array_equal(learned(**{field.name: changed}), usual), field.name
    cli(
        *command,
        *(part for name, value in (TINY | size(algo)).items() for part in ("--" + name.replace("_", "-"), value)),
        "--learning-rate",
        0.5,
        "--out",
        "r",
    )
    assert load_tensors(tmp_path / "r" / "agent.safetensors", AGENT)[1]["training"]["settings"]["learning_rate"] == 0.5


@pytest.mark.parametrize(
    ("algo", "settings", "message"),
    [
        ("klent", {"simulations": 3}, "klent has no setting simulations: its settings are"),
        ("value", {"trace": 2}, "trace must be a number from 0 to 1"),
        ("alphazero", {"device": "abacus"}, "choose auto, cpu"),
        ("alphazero", {"init": "value"}, "only from a network"),
        ("value", {"init": "minimax"}, "only from a value agent"),
        ("ppo", {"init": "ppo", "channels": 8}, "has channels=32"),
    ],
)
def test_a_wrong_setting_is_named_and_leaves_no_run(tmp_path, algo, settings, message):
    with pytest.raises(ValueError, match=message):
        train(algo, tmp_path, **settings)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(("algo", "init"), [("alphazero", "policy"), ("ppo", "ppo"), ("value", "value")])
@pytest.mark.parametrize("rules", ["paper-5x5", "paper-6x6"])
@pytest.mark.slow
def test_a_run_starts_as_its_init_on_any_rules(tmp_path, algo, init, rules):
    start = Run(tmp_path, algo=algo, init=init, rules=rules).trainer.agent()
    start.simulations = 0
    ours, theirs = (
        evaluate(agent, "minimax:depth=1", rules=rules, **FEW) for agent in (start, f"{init}:transfer=true")
    )
    assert [game.moves for game in ours.games] == [game.moves for game in theirs.games]
    assert ours.score > 0.6


def test_init_brings_its_rules_and_other_rules_need_transfer(tmp_path):
    first = train("klent", tmp_path / "a", **TINY, **NETWORK)
    assert train("ppo", tmp_path / "b", init=first.agent_path, steps=1, games=8).settings.rules == "paper-3x3"
    with pytest.raises(ValueError, match="transfer=true"):
        evaluate(first.agent_path, rules="5x5")
    assert (
        evaluate(f"{first.agent_path}:transfer=true,simulations=4", "random", rules="5x5", **FEW).rules == Rules.paper()
    )
    with pytest.raises(ValueError, match="alphazero or klent"):
        make_agent("ppo:simulations=4")


@pytest.mark.parametrize(
    "device", ["cpu", pytest.param("cuda", marks=pytest.mark.skipif(not torch.cuda.is_available(), reason="no GPU"))]
)
def test_a_network_searches_alike_on_a_device(tmp_path, device):
    path, positions = (
        train("alphazero", tmp_path, device=device, steps=1, **NETWORK).agent_path,
        Book.shipped("5x5").positions("training")[:20],
    )
    compiled, by_torch = (make_agent(f"{path}:simulations=2{extra}") for extra in ("", f",device={device}"))
    assert make_agent(path).simulations == 128
    np.testing.assert_allclose(np.exp(compiled.logits(positions)), np.exp(by_torch.logits(positions)), atol=0.01)


@pytest.mark.slow
def test_seeds_line_up_and_are_plotted_as_a_band(tmp_path, cli):
    common = {"rules": "3x3", "steps": 9000, "eval_every": 3000}
    runs = [
        train("value", tmp_path / name, **common, **own)
        for name, own in (("a", {}), ("b", {"seed": 1}), ("c", {"trace": 0}))
    ]
    assert all([point["steps"] // 100 for point in run.curve] == [30, 60, 90] for run in runs)
    assert all(run.curve[-1]["steps"] == run.status.steps for run in runs)
    seeds, single = bands([run.folder for run in runs], measure="elo")
    scores = np.array(
        [np.interp(seeds.x, *zip(*((p["steps"], p["elo"]) for p in run.curve), strict=True)) for run in runs[:2]]
    )
    assert (seeds.label, single.label) == ("value, trace=0.7 (2 seeds)", "value, trace=0.0")
    assert np.array_equal([seeds.low, seeds.mean, seeds.high], [scores.min(0), scores.mean(0), scores.max(0)])
    cli("plot", "a", "b", "c", "--by", "minutes", "--out", "curves.png")
    assert Image.open("curves.png").width > 500
    assert "already exists" in cli("plot", "a", "--out", "curves.png", fails=True)
    assert "holds no run" in cli("plot", "d", "--out", "other.png", fails=True)


def test_a_run_and_its_folder_stand_for_its_agent(tmp_path):
    run = train("value", tmp_path / "a", rules="3x3", steps=2000)
    by_file, *others = (evaluate(each, "random", **FEW) for each in (run.agent_path, run, run.folder, f"{run}:depth=3"))
    assert all([game.moves for game in other.games] == [game.moves for game in by_file.games] for other in others)
    assert train("value", tmp_path / "b", init=run, steps=1).settings.rules == "paper-3x3"
    assert [band.label for band in bands([run])] == ["value"]


@pytest.mark.slow
def test_a_curves_point_is_a_match_against_the_papers_agent(tmp_path):
    run = train("value", tmp_path, steps=400_000, threads=1, eval_every=10**9)
    match = evaluate(run.trainer.agent(), "minimax:depth=5,heuristic=cell", 200, part="validation", empty_games=0)
    assert 0 < run.curve[-1]["score"] == match.score < 1


def test_a_point_stands_at_the_steps_that_were_really_taken_and_a_finished_run_opens(tmp_path):
    run = train("klent", tmp_path, rules="3x3", steps=500, eval_every=200, **NETWORK)
    assert [point["steps"] for point in run.curve] == [256, 512]
    assert train(out=tmp_path, resume=True).status == run.status


def test_ctrl_c_saves_a_run_and_ends_the_program(tmp_path, monkeypatch):
    monkeypatch.setattr(Run, "_describe_progress", lambda *_: signal.raise_signal(signal.SIGINT))
    with pytest.raises(KeyboardInterrupt):
        train("value", tmp_path, rules="3x3", minutes=10)
    assert Run(tmp_path, resume=True).status.steps > 0


def test_a_curve_refuses_points_that_do_not_belong_and_a_short_run_is_pointed_out(tmp_path):
    short, long = (LearningCurve(tmp_path / str(seed), "mine", seed=seed) for seed in range(2))
    match = evaluate("random", "random", 2, part="validation")
    short.add(10, match), long.add(10, match), long.add(100, match)
    for steps, other in (5, match), (20, evaluate("random", "minimax:depth=1", 2, part="validation")):
        with pytest.raises(ValueError, match=r"same rules, opponent and part|steps that never fall"):
            short.add(steps, other)
    with pytest.warns(UserWarning, match="ends at 10 steps"):
        bands([tmp_path / "0", tmp_path / "1"])


def test_train_learns_from_features_unless_it_is_told_or_sized_for_planes_or_has_more_players(tmp_path):
    def seen(algo="ladder", **settings):
        return Run(tmp_path, algo=algo, **settings).trainer.agent().observation

    assert seen() == seen("ppo", width=8) == seen(init="ppo-features") == "features-v2"
    assert seen("ppo", observation=" Features") == seen(init=SAMPLES / "moves-3.safetensors") == "features"
    assert (
        seen(observation="planes")
        == seen(blocks=1)
        == seen(rules="5x5-3p")
        == seen("ppo")
        == seen(init="ppo")
        == "planes"
    )
    for settings, message in (
        ({"observation": "features", "channels": 8}, "use `width` and `layers`"),
        ({"observation": "features", "rules": "5x5-3p"}, "two players only"),
        ({"algo": "klent", "init": "ppo-features"}, "klent sees planes"),
    ):
        with pytest.raises(ValueError, match=message):
            seen(**settings)


def test_a_callback_sees_each_point_and_stops_a_run_that_is_then_saved(tmp_path):
    def prune(point):
        raise LookupError(point["steps"])

    points, budget = [], {"rules": "3x3", "steps": 90_000, "eval_every": 3000}
    run = train("value", tmp_path, callback=lambda point: points.append(point) or len(points) < 2, **budget)
    assert points == run.curve == Run(tmp_path, resume=True).curve
    assert len(points) == 2
    assert not run.finished
    assert all(point["elo_low"] <= point["elo"] <= point["elo_high"] for point in points)
    with pytest.raises(LookupError):
        train(out=tmp_path, resume=True, callback=prune)
    with pytest.raises(ValueError, match="callback must be a function"):
        train(out=tmp_path, resume=True, callback=[prune])
    assert len(Run(tmp_path, resume=True).curve) == 3


@pytest.mark.parametrize("rules", ["paper-5x5", "classic-4x4", "paper-4x4-3p"])
def test_a_curve_tells_weak_agents_apart_on_any_rules(tmp_path, rules):
    curve = LearningCurve(tmp_path, "mine")
    weak, better = (
        curve.measure(steps, spec, rules) for steps, spec in enumerate(["random", "minimax:depth=2,ties=first"])
    )
    assert weak["elo"] + 100 < better["elo"]
    assert bands(tmp_path, measure="elo")[0].mean.tolist() == [
        weak["elo"],
        better["elo"],
    ]


def test_old_curves_are_plotted_beside_new_ones(tmp_path):
    LearningCurve(tmp_path, "mine").add(5, evaluate("minimax:depth=2", "minimax:depth=2", 40, part="validation"))
    plot_runs([tmp_path, SAMPLES / "curve-1.json"], tmp_path / "curves.png")
    [band] = bands([tmp_path, SAMPLES / "curve-1.json"], measure="elo")
    assert band.low < ladder(Rules.paper())["minimax:depth=2"].elo < band.high


def test_a_last_minibatch_of_one_is_no_divergence(tmp_path):
    assert train("ppo", tmp_path, rules="3x3", steps=1, games=64, batch=33, threads=1, channels=8, blocks=1).finished


@pytest.mark.slow
def test_compiling_is_no_part_of_a_budget():
    code = """
import time, numba
from chain_reaction_agents.plumbing.clock import working_time
from numba.extending import overload
def slow(): ...
overload(slow)(lambda: time.sleep(2) or (lambda: 0))
wall, working = time.monotonic(), working_time()
numba.njit(lambda: slow())()
print(time.monotonic() - wall - (working_time() - working) >= 2)
"""
    assert python(code) == "True"


def test_train_with_no_algorithm_does_what_the_command_does(cli, few_curve_games):
    cli("train", "--out", "by-command", "--steps", 64, "--rules", "3x3")
    by_command = train(out="by-command", resume=True)
    assert train(out="in-python", steps=64, rules="3x3").settings == by_command.settings
