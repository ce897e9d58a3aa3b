import hashlib
import json

import numpy as np
import pytest
from helpers import SAMPLES

from chain_reaction_agents import LearningCurve, evaluate, place, plot_runs, round_robin, scorecard
from chain_reaction_agents.arena.matches.match import plan_rounds
from chain_reaction_agents.arena.matches.schedule import Conditions
from chain_reaction_agents.arena.ratings.protocols import OPPONENTS, PROTOCOLS, SEED
from chain_reaction_agents.arena.referee.entrants import Entrant
from chain_reaction_agents.arena.studies.placement import rated_rungs
from chain_reaction_env import IDS, PolicyAgent, make_agent

# Published figures rest on these. A change needs a new protocol, and never a new digest.
DIGESTS = {
    "paper-5x5/v1": "4aa58375d110798d",
    "classic-5x5/v1": "7c7027a9077d139b",
    "paper-7x7/v1": "f6e4ae7118ce0c2b",
    "classic-9x6/v1": "939b52c8f8c90c40",
}
WEAK = "minimax:depth=2"


@pytest.fixture(scope="module")
def card():
    return scorecard(WEAK, threads=2)


def figures(card):
    return card.scores, card.empty_scores, card.elo


def test_each_id_has_a_protocol():
    assert {protocol.rules for protocol in PROTOCOLS} == set(IDS.values())


@pytest.mark.parametrize("protocol", PROTOCOLS, ids=lambda protocol: protocol.name)
def test_a_protocol_keeps_its_openings_opponents_and_ratings(protocol):
    pair = Entrant.of("random"), Entrant.of("random")
    conditions = Conditions.of(pair, protocol.rules, None, SEED)
    rounds = plan_rounds(conditions, pair, protocol.book_games, protocol.empty_games)
    opponents = {name: make_agent(spec) for name, spec in OPPONENTS.items()}
    content = {
        "games": [round_.fixtures for round_ in rounds],
        "max_moves": conditions.max_moves,
        "opponents": {name: (each.depth, each.heuristic, each.ties) for name, each in opponents.items()},
        "rung_games": protocol.rung_games,
        "rungs": rated_rungs(protocol.rules),
    }
    assert hashlib.sha256(json.dumps(content).encode()).hexdigest()[:16] == DIGESTS[protocol.name]


def test_the_figures_are_those_of_evaluate_and_place(card):
    match = evaluate(WEAK, "minimax:heuristic=orb", 1000, empty_games=1000)
    assert card.protocol == "paper-5x5/v1"
    assert card.scores["orb"] == (match.score, *match.interval)
    assert card.empty_scores["orb"] == (match.empty_score, *match.empty_interval)
    assert card.elo == pytest.approx(place(WEAK).rating)


def test_the_card_is_the_same_on_any_number_of_threads(card):
    assert figures(scorecard(WEAK, threads=1)) == figures(card)


def test_several_seeds_give_each_and_their_mean_and_a_repeat_does_not_count(card):
    several = scorecard([WEAK, "minimax:depth=3", WEAK])
    first, second = several.seeds
    assert figures(first) == figures(card)
    assert several.scores["cell"].mean == pytest.approx((first.scores["cell"].mean + second.scores["cell"].mean) / 2)
    assert several.elo.mean == pytest.approx((first.elo.mean + second.elo.mean) / 2)
    assert several.elo.low < first.elo.mean < second.elo.mean < several.elo.high
    assert "Seed 2" in str(several)
    assert "agent 3 of the scorecard" in str(several)


def test_it_says_what_a_reader_needs_in_every_form_and_names_stay_text():
    agent = PolicyAgent(lambda boards: boards.reshape(len(boards), -1), observation="board")
    agent.name = "a_b|*c*"
    card = scorecard(agent)
    for text in str(card), card.to_markdown(), card.to_latex():
        for fact in "paper-5x5/v1", card.package_version, 'observation="board"', "Time a move":
            assert fact in text
    assert r"a\_b|\*c\*" in card.to_markdown()
    assert r"a\_b\textbar{}" in card.to_latex()
    assert json.loads(json.dumps(card.to_dict()))["scores"]["cell"]["mean"] == card.scores["cell"].mean


def test_a_player_that_sometimes_fails_is_rated_and_its_forfeits_are_counted():
    def unreliable(observation, mask):
        return 99 if observation[:6].sum() == 9 else int(mask.argmax())

    card = scorecard(unreliable, rules="ChainReaction-5x5")
    assert 0 < card.forfeits < 4000
    assert np.isfinite(card.elo).all()
    assert f"{card.forfeits:,} of" in str(card)


def test_other_rules_are_refused_with_what_to_use():
    with pytest.raises(ValueError, match="not for paper-6x6: on other rules, use `evaluate`"):
        scorecard("random", rules="6x6")


def test_the_command_writes_each_form(cli, card, tmp_path):
    data = json.loads(cli("scorecard", WEAK, "--json", "--markdown", "card.md", "--latex", "card.tex"))
    assert data["elo"] == card.elo._asdict()
    assert "| Against Cell, from the book |" in (tmp_path / "card.md").read_text()
    assert "tabular" in (tmp_path / "card.tex").read_text()
    assert "--overwrite" in cli("scorecard", WEAK, "--markdown", "card.md", fails=True)


def test_a_tournaments_elo_names_its_scale():
    assert "Elo relative to random" in str(round_robin([WEAK], games=2, anchor="random"))


def test_a_plot_names_each_scale_that_is_not_the_scorecards(tmp_path):
    for rules in "paper-5x5", "paper-4x4":
        with LearningCurve(tmp_path / rules, rules, rules=rules) as curve:
            curve.measure(1, WEAK, games=4)
    figure = plot_runs([tmp_path / "paper-5x5", tmp_path / "paper-4x4", SAMPLES / "curve-2.json"])
    other_rules, older = figure.axes[0].get_title().splitlines()
    assert other_rules.startswith("paper-4x4")
    assert other_rules.endswith("Elo relative to minimax")
    assert older.endswith("Elo on the scale of an older release")


def test_with_more_players_the_places_give_the_score():
    match = evaluate("minimax:depth=1", "random", 60, rules="classic-4x4-3p", empty_games=0)
    places = np.sum([tally.places for tally in match.book], axis=0)
    shared = [game for game in match.games if len(set(game.out_at)) < 3 and game.winner != game.seat]
    points = places @ [1, 0.5, 0] - len(shared) / 4  # those who go out together share the points of two places
    assert points / 60 == pytest.approx(match.score)
    assert "3rd" in str(match)
    assert "Wins" not in str(match)
