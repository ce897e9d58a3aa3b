"""Curves that can be trusted, running a cell again, pictures, provenance and networks as modules."""

import json
import signal
import subprocess
import sys
import threading

import numpy as np
import pytest
import torch
from helpers import SAMPLES, random_moves

from chain_reaction_agents import LearningCurve, evaluate, exploit, plot_runs, read_games, train
from chain_reaction_agents.plumbing import clock
from chain_reaction_env import Book, Positions, State, __version__, make_agent
from chain_reaction_env.plumbing.threads import check_for_stop

PNG = b"\x89PNG"


def point(curve, steps=1):
    return curve.measure(steps, "random", games=2, threads=1)


def test_a_curve_is_measured_on_the_rules_that_it_was_given(tmp_path):
    curve = LearningCurve(tmp_path, "mine", rules=" Classic-9x6")
    wide = curve.measure(1, "minimax:depth=2")
    assert json.loads(curve.path.read_text())["settings"]["rules"] == "classic-9x6"
    assert (
        wide["score"]
        == evaluate("minimax:depth=2", curve.settings["against"], 200, rules="classic-9x6", part="validation").score
    )
    with pytest.raises(ValueError, match="rules=classic-9x6"):
        curve.measure(2, "random", "paper-5x5")


@pytest.mark.parametrize("told", [{"against": "myself"}, {"part": "training"}, {"rows": 9}, {"variant": "classic"}])
def test_nothing_that_a_curve_was_told_is_replaced(tmp_path, told):
    with pytest.raises(ValueError, match="this curve has {}={}".format(*next(iter(told.items())))):
        point(LearningCurve(tmp_path, "mine", **told))


def test_a_curves_minutes_leave_out_waiting_and_every_curves_measuring(tmp_path, monkeypatch):
    clocks = {"processor_time": 0.0, "working_time": 0.0}
    for name in clocks:
        monkeypatch.setattr(getattr(clock, name), "_now", lambda name=name: clocks[name])
    for each in clock.processor_time, clock.working_time, clock._training_time, clock._training_processor_time:
        monkeypatch.setattr(each, "_seconds_paused", 0)

    def slow(observation, mask):
        clocks.update({name: value + 1 for name, value in clocks.items()})
        return mask.argmax()

    curves = [LearningCurve(tmp_path / name, "mine") for name in "ab"]
    for steps in 1, 2:
        clocks.update(processor_time=clocks["processor_time"] + 60, working_time=clocks["working_time"] + 180)
        for curve in curves:
            curve.measure(steps, slow, games=2)
    for curve in curves:
        assert [(each["minutes"], each["wall_minutes"]) for each in curve.points] == [(1, 3), (2, 6)]


def test_measuring_waits_for_the_training_that_jax_has_yet_to_finish():
    jax = pytest.importorskip("jax")
    learn = jax.jit(lambda start: jax.lax.fori_loop(0, 100, lambda _, w: jax.numpy.tanh(w @ w), start))
    weights = learn(jax.numpy.eye(300))
    with clock.measuring():
        assert weights.is_ready()


def test_a_short_budget_is_not_spent_on_a_costly_first_point(tmp_path, monkeypatch, few_curve_games):
    monkeypatch.setattr("chain_reaction_agents.learning.run.expected_seconds", lambda *_: 1000)
    run = train("value", tmp_path, rules="paper-7x7", minutes=60, steps=100_000, threads=1)
    assert [point["steps"] for point in run.curve] == [run.status.steps]


def test_a_run_replaces_its_own_files_and_no_others(tmp_path, few_curve_games):
    old = train("value", tmp_path, steps=300, threads=1)
    foreign = [tmp_path / "notes.txt", tmp_path / "events.out.tfevents.17.host"]
    for path in foreign:
        path.write_text("mine")
    with pytest.raises(FileExistsError, match=r"resume=True.*overwrite=True.*`out`"):
        train("value", tmp_path, steps=300)
    with pytest.raises(ValueError, match="trace"):
        train("value", tmp_path, overwrite=True, trace=7)
    assert train(out=tmp_path, resume=True).curve == old.curve
    new = train("value", tmp_path, overwrite=True, init=old, steps=600, threads=1)
    assert train(out=tmp_path, resume=True).curve == new.curve != old.curve
    assert all(path.exists() for path in foreign)
    assert len(list(tmp_path.glob("events*"))) == 2
    assert new._repr_mimebundle_()["image/png"].startswith(PNG)
    (tmp_path / "agent.safetensors").write_text("someone else's")
    with pytest.raises(FileExistsError, match="not ours"):
        train("value", tmp_path, overwrite=True, steps=300)


def test_a_run_spares_a_picture_of_the_users_and_measures_the_point_that_ctrl_c_cut_short(tmp_path, monkeypatch):
    (tmp_path / "curve.png").write_text("mine")
    with pytest.raises(FileExistsError, match="not ours"):
        train("value", tmp_path, steps=1)
    (tmp_path / "curve.png").unlink()

    def interrupted(*_, **__):
        signal.raise_signal(signal.SIGINT)
        check_for_stop()

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr("chain_reaction_agents.learning.run.play_for_point", interrupted)
        train("value", tmp_path, steps=1)
    assert len(train(out=tmp_path, resume=True).curve) == 1


def test_a_run_in_progress_is_never_replaced(tmp_path):
    refusals = []

    def intrude(replace):
        def attempt():
            with pytest.raises(FileExistsError, match="another run") as refusal:
                replace()
            refusals.append(refusal)

        thread = threading.Thread(target=attempt)
        thread.start()
        thread.join()

    train("value", tmp_path, steps=1, callback=lambda _: intrude(lambda: train("value", tmp_path, overwrite=True)))
    point(live := LearningCurve(tmp_path, "mine"))
    intrude(lambda: LearningCurve(tmp_path, "mine", overwrite=True))
    point(live, 2)
    assert len(refusals) == 2


@pytest.mark.slow
def test_a_curve_is_replaced_once_its_program_has_ended(tmp_path):
    code = (
        "import sys; from chain_reaction_agents import *\n"
        "curve = LearningCurve(sys.argv[1], 'a'); curve.measure(9, 'random', games=2)"
    )
    with subprocess.Popen(
        [sys.executable, "-c", f"{code}; print(flush=True); input()", tmp_path], stdin=-1, stdout=-1
    ) as other:
        other.stdout.readline()
        with pytest.raises(FileExistsError, match="another run"):
            LearningCurve(tmp_path, "b", overwrite=True)
        other.communicate(b"\n")
    first = LearningCurve(tmp_path, "b", overwrite=True)
    point(first)
    point(second := LearningCurve(tmp_path, "c", overwrite=True))
    with pytest.raises(FileExistsError, match="since this one began"):
        point(first, 2)
    stored = json.loads(second.path.read_text())
    assert (stored["settings"]["algo"], len(stored["curve"]), stored["package_version"]) == ("c", 1, __version__)


def test_things_show_as_pictures(tmp_path):
    curve = LearningCurve(tmp_path, "$mine")
    assert "<table>" in curve._repr_mimebundle_()["text/html"]
    point(curve)
    assert curve._repr_mimebundle_()["image/png"].startswith(PNG)
    assert plot_runs([curve])._repr_png_().startswith(PNG)
    curve.close()
    assert [path.name for path in tmp_path.iterdir()] == ["curve.json"]
    game = evaluate("random", "random", 2).games[0]._replace(agents=("<b>", "b"))
    assert game._repr_html_().count("<img") == 6
    assert "&lt;b&gt; (Blue)" in game._repr_html_()
    assert Book.shipped("5x5").positions("training")._repr_html_().count("<img") == 12


def test_results_name_the_release_and_a_live_networks_weights(tmp_path):
    network = torch.nn.Sequential(torch.nn.Flatten(), torch.nn.Linear(175, 25))
    first, again = evaluate(network, "random", 2), evaluate(network, "random", 2, record=tmp_path / "games.jsonl")
    network[1].bias.data += 1
    assert first.fingerprints == again.fingerprints != evaluate(network, "random", 2).fingerprints
    assert first.to_dict()["package_version"] == read_games(tmp_path / "games.jsonl")[0].package_version == __version__
    assert read_games(SAMPLES / "record-1.jsonl")[0].package_version == ""


@pytest.mark.parametrize(
    "spec", ["klent", "ppo-features", SAMPLES / "moves-3.safetensors", SAMPLES / "network-1.safetensors"]
)
def test_a_module_is_the_agents_network_and_can_learn_apart_from_it(spec):
    agent = make_agent(spec)
    module = agent.module()
    positions = Positions.from_moves(module.rules, [random_moves(module.rules, 12, seed) for seed in range(9)])
    expected = agent.logits(positions)
    logits, _ = module(torch.from_numpy(positions.observations(module.observation)))
    legal = positions.masks() == 1
    np.testing.assert_allclose(logits.detach().numpy()[legal], expected[legal], atol=1e-3)
    logits[torch.from_numpy(legal)].sum().backward()
    torch.optim.SGD(module.parameters(), 1).step()
    assert (agent.logits(positions) == expected).all()
    assert evaluate(module, "random", 2).rules == module.rules


def test_errors_speak_python(tmp_path):
    with pytest.raises(ValueError, match="no PyTorch form"):
        make_agent("value").module()
    with pytest.raises(ValueError, match=r"train\('value', rules='paper-20x20'\)"):
        evaluate("value", rules="20x20")
    with pytest.raises(ValueError, match="`channels` and `blocks` size"):
        train("ladder", tmp_path, observation="features", channels=8)
    state = State.from_moves("5x5", [0, 24])
    assert (state.observation("features") == state.observation(kind="features")).all()


@pytest.mark.slow
def test_exploit_beats_an_agent_that_an_ordinary_opponent_sometimes_beats():
    found = exploit("ppo-features", rules="classic-9x6", seconds=600)
    assert found.game.state().winner == 0
    assert found.questions < 20_000
