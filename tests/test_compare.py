import csv
import json
import math

import numpy as np
import psutil
import pytest
from scipy import stats

from chain_reaction_agents import LearningCurve, compare, evaluate, train
from chain_reaction_agents.arena.ratings import seeds
from chain_reaction_env import PolicyAgent, __version__

WEAK = [f"minimax:depth=1,epsilon={share}" for share in (0.6, 0.61, 0.62)]
STRONG = [f"minimax:depth=3,epsilon={share}" for share in (0, 0.01, 0.02)]
OPPONENT = "minimax:depth=2"


@pytest.fixture(scope="module")
def table():
    return compare({"weak": WEAK, "strong": STRONG, "=one_&$": "random"}, OPPONENT, 100)


@pytest.mark.parametrize("degrees", [1, 2, 4, 9, 200])
@pytest.mark.parametrize("risk", [0.05, 0.05 / 45])
def test_students_t_is_scipys(degrees, risk):
    assert seeds.students_t(degrees, risk) == pytest.approx(stats.t.ppf(1 - risk / 2, degrees), rel=1e-3)


def simulated(rng, count, spread, hardness, level=0.5):
    """Scores (seeds, openings) of agents whose true mean is `level`. All meet the same easy and hard openings."""
    chances = rng.normal(level, spread, (count, 1)) + hardness
    return rng.binomial(2, chances.clip(0, 1)) / 2


@pytest.mark.parametrize("counts", [(2, 2), (3, 3), (5, 5), (10, 10), (2, 10)], ids=str)
@pytest.mark.parametrize("spreads", [(0.05, 0.05), (0.1, 0.005), (0, 0)], ids=str)
@pytest.mark.release
def test_equal_groups_are_seldom_called_different_and_the_intervals_cover(counts, spreads):
    rng, trials = np.random.default_rng(0), 1000
    different = covered = 0
    for trial in range(trials):
        hardness = rng.uniform(-0.2, 0.2, 200)
        first, second = (simulated(rng, *each, hardness) for each in zip(counts, spreads, strict=True))
        lead = seeds.difference(first, second, 1)
        different += not lead.low <= 0 <= lead.high
        if trial % 10 == 0:
            score = seeds.group_mean(first)
            covered += 10 * (score.low <= 0.5 <= score.high)
    assert different / trials <= 0.06
    assert covered / trials >= 0.93


def test_a_real_difference_is_found_and_many_groups_make_no_more_false_ones():
    rng, found, false = np.random.default_rng(0), 0, 0
    for _ in range(200):
        groups = [simulated(rng, 10, 0.05, np.zeros(100)) for _ in range(5)]
        leads = [seeds.difference(groups[i], groups[j], 10) for i in range(5) for j in range(i)]
        false += any(lead.low > 0 or lead.high < 0 for lead in leads)
        better, worse = (simulated(rng, 3, 0.02, np.zeros(500), level) for level in (0.65, 0.5))
        found += seeds.difference(better, worse, 1).low > 0
    assert false <= 12
    assert found >= 180


def test_the_groups_play_the_matches_of_evaluate_and_get_verdicts(table):
    alone = [evaluate(agent, OPPONENT, 100) for agent in STRONG]
    assert table.scores["strong"].mean == pytest.approx(np.mean([match.score for match in alone]))
    assert table.empty_scores["strong"].mean == pytest.approx(np.mean([match.empty_score for match in alone]))
    lead, back = table.difference("strong", "weak"), table.difference("weak", "strong")
    assert lead.low > 0
    assert (back.low, back.verdict) == (pytest.approx(-lead.high), "strong is better")
    assert table.difference("strong", "=one_&$", "empty")[1:] == (-1, 1, "no verdict from one seed")
    assert "allowing for 3 comparisons" in str(table)
    assert "=one_&amp;$" in table._repr_html_()


def fixed_policy(seed):
    weights = np.random.default_rng(seed).normal(size=(175, 25))
    return PolicyAgent(lambda planes: planes.reshape(len(planes), -1) @ weights)


def test_agents_that_play_the_same_games_are_one_seed():
    table = compare({"a": [fixed_policy(0), fixed_policy(0)], "b": STRONG}, OPPONENT, 40, empty_games=0)
    assert table.difference("a", "b").verdict == "no verdict from one seed"
    assert "same games as agent 1" in str(table)
    assert len(table.matches["a"]) == 2
    assert math.isnan(table.empty_scores["a"].mean)


def test_files_that_differ_only_in_their_weights_are_seeds_and_run_one_at_a_time(tmp_path):
    def opponent(observation, mask):
        processes.add(len(set(psutil.Process().children()) - before))
        return mask.argmax()

    code = "place = int(open('weights').read())\ndef agent(observation, mask): return mask.nonzero()[0][place]"
    files = [tmp_path / name / "agent.py" for name in "ab"]
    for weight, file in zip((0, -1), files, strict=True):
        file.parent.mkdir()
        file.write_text(code)
        file.with_name("weights").write_text(str(weight))
    before = set(psutil.Process().children())
    processes = set()
    table = compare({"mine": files}, opponent, 2)
    assert len(table.seeds["mine"]) == 2
    assert processes == {1}


def test_a_repeated_game_from_the_empty_board_narrows_no_interval():
    groups = {"a": [fixed_policy(0), fixed_policy(1)], "b": [fixed_policy(2), fixed_policy(3)]}
    once, often = (compare(groups, fixed_policy(9), 2, empty_games=games) for games in (2, 100))
    assert often.empty_scores["a"] == pytest.approx(once.empty_scores["a"], abs=0.01)
    assert often.difference("a", "b", "empty")[:3] == pytest.approx(once.difference("a", "b", "empty")[:3], abs=0.01)


def test_an_unfinished_run_is_no_seed(tmp_path, few_curve_games):
    done = train("value", tmp_path / "done", steps=500, threads=1)
    cut = train("value", tmp_path / "cut", steps=10**6, eval_every=1, seed=1, threads=1, callback=lambda _: False)
    table = compare({"mixed": [done, cut.agent_path], "cut": [cut]}, "random", 2)
    assert table.seeds["mixed"] == table.matches["mixed"][:1]
    assert "its run is unfinished" in str(table)
    assert "no run of cut has spent its budget" in str(table)


def test_each_seeds_score_and_the_games_are_shown(table):
    each = ", ".join(f"{match.score:.1%}" for match in table.matches["strong"])
    assert each in str(table)
    assert each.replace("%", r"\%") in table.to_latex()
    assert "100 games from the book's evaluation part and 100 from the empty board, with seed 0" in table.to_latex()


def test_names_stay_text_in_csv_and_latex(table, tmp_path):
    table.save_csv(path := tmp_path / "table.csv")
    rows = list(csv.DictReader(path.read_text().splitlines()))
    assert len(rows) == 12
    assert rows[2]["group"] == "'=one_&$"
    assert rows[0]["package_version"] == __version__
    assert float(rows[3]["low"]) == table.difference("strong", "weak").low
    latex = table.to_latex()
    assert r"=one\_\&\$ & 1 &" in latex
    assert latex.count(r"\begin{tabular}") == 3
    assert r"\%" in latex
    with pytest.raises(FileExistsError, match="overwrite=True"):
        table.save_csv(path)
    table.save_csv(path, overwrite=True)


def test_the_command_groups_runs_as_plot_does(cli, tmp_path, few_curve_games):
    for seed in range(2):
        for trace in 0.2, 0.7:
            train("value", tmp_path / f"{trace}-{seed}", steps=300, trace=trace, seed=seed, threads=1)
    runs = sorted(tmp_path.iterdir())
    arguments = "compare", *runs, "--games", 10, "--opponent", "random", "--latex", "t.tex", "--csv", "t.csv", "--json"
    groups = json.loads(cli(*arguments))["groups"]
    assert {name: len(group["matches"]) for name, group in groups.items()} == {
        "value, trace=0.2": 2,
        "value, trace=0.7": 2,
    }
    assert "--overwrite" in cli(*arguments, fails=True)
    assert cli(*arguments, "--overwrite")
    LearningCurve("mine", "mine").add(1, evaluate("random", "random", 2))
    assert "name the agent's file" in cli("compare", "mine", fails=True)
    (tmp_path / "mine" / "agent.py").write_text("agent = 'random'")
    assert "mine" in cli("compare", "mine/agent.py", "--games", 2)


@pytest.mark.parametrize(
    ("groups", "message"),
    [
        (["random"], "named groups"),
        ({}, "number of groups"),
        ({"a": []}, "no agent"),
        ({"a": ["klent"]}, "cannot play"),
    ],
)
def test_bad_groups_are_refused(groups, message):
    with pytest.raises(ValueError, match=message):
        compare(groups, rules="classic-5x5")
