"""The short scripts, with small budgets: what each computes, against what is known or worked out here."""

import ast
import re
import runpy
import sys

import numpy as np
import pytest
from helpers import ROOT, for_release, rules_of, vectors

import chain_reaction_agents
from chain_reaction_agents import evaluate
from chain_reaction_env import Positions, State

pytestmark = pytest.mark.slow


@pytest.fixture
def run(monkeypatch, capsys, tmp_path):
    """Gives a script's names, with what it `printed`, and the agent and the result of its last match."""

    def run(script, *arguments):
        last = {}

        def watched(agent, *given, **named):
            last.update(scored=agent, result=evaluate(agent, *given, **named))
            return last["result"]

        monkeypatch.chdir(tmp_path)
        monkeypatch.setattr(chain_reaction_agents, "evaluate", watched, raising=False)
        monkeypatch.setattr(sys, "argv", [script, *map(str, arguments)])
        names = runpy.run_path(str(ROOT / "scripts" / script), run_name="__main__")
        return names | last | {"printed": capsys.readouterr().out}

    return run


def rows(printed):
    return [line.strip("| ").split(" | ") for line in printed.splitlines() if line.startswith("|")]


@pytest.mark.parametrize(
    ("script", "budget"),
    [
        ("train_maskable_ppo.py", 1),
        ("train_against_minimax.py", 1),
        ("ppo_single_file.py", 1),
        for_release("alphazero_single_file.py", 1),
        ("klent_single_file.py", 1),
        for_release("train_torchrl.py", 1024),
        for_release("train_tianshou.py", 512),
    ],
)
def test_a_trainer_scores_the_network_that_it_has_trained(run, script, budget):
    from torch.optim.optimizer import register_optimizer_step_pre_hook

    first = {}

    def note(optimiser, *_):
        for weight in optimiser.param_groups[0]["params"]:
            first.setdefault(weight, weight.detach().clone())

    with register_optimizer_step_pre_hook(note):
        found = run(script, budget)
    assert re.search(f"Score +{found['result'].score:.1%}", found["printed"])
    assert first
    assert all(weight.isfinite().all() and not weight.equal(start) for weight, start in first.items())

    def games():
        return [game.moves for game in evaluate(found["scored"], "random", 4, empty_games=0).games]

    trained = games()
    for weight in first:
        weight.data.zero_()
    assert games() != trained


@pytest.mark.parametrize(("script", "budget"), [("dqn_single_file.py", 100), ("selfplay_loop.py", 1500)])
def test_the_quick_learners_come_to_beat_a_greedy_player(run, script, budget):
    assert evaluate(run(script, budget)["scored"], "minimax:depth=1", 200, empty_games=0).score > 0.5  # random: 2%


@pytest.mark.release
def test_the_jax_example_passes_a_win_up_the_tree_and_makes_sound_samples(run):
    import jax

    from chain_reaction_env.jax import make

    found = run("alphazero_jax.py", 0.0001)
    _, (_, masks, policies, returns) = found["self_play"](found["weights"], found["states"], found["key"])
    assert np.allclose((policies * masks).sum(axis=1), 1, atol=1e-4)
    assert 0.6 < np.abs(returns).max() <= 1
    about_to_win = make(start=[State.from_moves("5x5", [0, 1])]).init
    states = jax.vmap(about_to_win)(jax.random.split(found["key"], found["GAMES"]))
    step, _ = jax.jit(found["expand"])(found["weights"], None, np.zeros(found["GAMES"], np.int32), states)
    assert (step.reward == 1).all()
    assert (step.discount == 0).all()
    positions = Positions.from_moves("5x5", [[3, 11]])
    own = found["network"](found["weights"], make(start=positions).init(found["key"]).observation[None])[0]
    assert found["scored"].logits(positions)[0, 3] == pytest.approx(float(own[0, 3]), abs=1e-5)


@pytest.mark.release
def test_ppo_in_jax_trains_three_different_networks_and_scores_those(run, monkeypatch):
    from chain_reaction_agents import compare

    monkeypatch.setattr(
        chain_reaction_agents, "compare", lambda groups, *_, **__: compare(groups, "random", 40), raising=False
    )
    found = run("ppo_jax.py", 4)
    first_layers = np.asarray(found["trained_weights"][0][0])
    assert np.isfinite(first_layers).all()
    assert len({layer.tobytes() for layer in first_layers}) == 3
    assert f"{found['table'].scores['PPO in JAX'].mean:.1%}" in found["printed"]


@pytest.mark.release
def test_the_study_ends_in_a_table_and_a_plot(run, tmp_path, few_curve_games):
    found = run("study.py", 2)
    assert [len(matches) for matches in found["table"].matches.values()] == [3, 3]
    assert "against itself too" in (tmp_path / "runs" / "study" / "table.csv").read_text()
    assert (tmp_path / "runs" / "study" / "curves.png").stat().st_size


def test_the_example_policy_plays_its_fullest_cell(run):
    for game in run("evaluate_my_policy.py")["result"].games[-10:]:
        for ply in range(game.opening + (game.opening + game.seat) % 2, len(game.moves), 2):
            state = State.from_moves(game.rules, game.moves[:ply])
            assert state.orbs.flat[game.moves[ply]] == state.orbs.flat[state.legal_moves()].max()


def test_the_papers_tables_have_its_sweeps_and_its_second_players_wins(run):
    table = rows(run("measure/reproduce_paper.py", 8)["printed"])
    assert [row[3] for row in table if row[0].startswith(("II,", "IV,"))] == ["4 of 4 (100.0%)"] * 4
    assert [(row[4], row[6][:2]) for row in table if row[1] == "first"] == [
        ("1 of 1 (100.0%)", n) for n in ("16", "12")
    ]


def test_the_seats_scores_add_up_to_half_the_players(run):
    table = rows(run("measure/measure_seats.py", 12)["printed"])[2:]
    totals = [sum(map(float, re.findall(r"([\d.]+)%", " ".join(row)))) for row in table]
    assert totals == pytest.approx([150, 200, 150, 200], abs=0.3)


def test_the_solved_boards_agree_with_the_vectors(run):
    known = {str(rules_of(v)): "first" if v["winning_first_moves"] else "second" for v in vectors("solved")}
    small = [name for name in known if name.endswith("3x3")]
    table = rows(run("measure/solve_boards.py", *small)["printed"])[2:]
    assert {row[0]: row[1] for row in table} == {name: known[name] for name in small} != {}


def test_dqn_plays_both_sides_and_is_scored(run):
    assert "DQN against random" in run("dqn_both_sides.py", 256)["printed"]


@pytest.mark.release
def test_the_tuned_heuristic_is_scored_against_both_of_the_papers_agents(run):
    found = run("tune_heuristic.py", 2)
    assert "against minimax:heuristic=orb on" in found["printed"]
    assert found["result"].agents[1] == "minimax"
    assert found["result"].part == "evaluation"


@pytest.mark.parametrize("script", sorted(ROOT.glob("scripts/measure/**/*.py")), ids=lambda path: path.name)
def test_what_a_measuring_script_imports_exists(script, monkeypatch):
    """Most of these scripts are too slow to run here, so a renamed function could break one unnoticed."""
    monkeypatch.syspath_prepend(script.parent)
    own_modules = "chain_reaction_", *(sibling.stem for sibling in script.parent.glob("*.py"))
    for node in ast.walk(ast.parse(script.read_text())):
        if isinstance(node, ast.ImportFrom) and node.module.startswith(own_modules):
            exec(ast.unparse(node), {})
