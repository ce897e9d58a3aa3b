import csv
import itertools
import json
import math
import re

import numpy as np
import pytest
from helpers import first_legal
from reference import Game as Plain
from scipy import optimize, stats

from chain_reaction_agents import (
    Game,
    MatchError,
    MatchResult,
    blunders,
    compare,
    evaluate,
    exploit,
    make_book,
    place,
    read_games,
    round_robin,
)
from chain_reaction_agents.arena.ratings import elo_model, statistics
from chain_reaction_agents.arena.ratings.ladder import ladder, rungs
from chain_reaction_agents.arena.studies import placement
from chain_reaction_agents.arena.studies.placement import find_level, rated_rungs
from chain_reaction_env import IDS, Book, Rules, State, make_agent


def moves_of(result):
    return [game.moves for game in result.games]


def test_each_opening_is_played_from_both_sides_and_scored_by_the_reference():
    result = evaluate("minimax:depth=2", first_legal, 60, seed=1, empty_games=10, max_moves=50)
    book, points = [game for game in result.games if game.opening], 0
    for game in book:
        winner = Plain.start(game.rules, game.moves).winner
        assert game.winner == winner
        assert game.moves[: game.opening] in Book.shipped("5x5").evaluation
        points += 0.5 if winner is None else game.agents[winner] == "minimax:depth=2"
    for a, b in zip(book[::2], book[1::2], strict=True):
        assert a.moves[: a.opening] == b.moves[: b.opening]
        assert a.agents == b.agents[::-1]
    assert result.score == pytest.approx(points / 60)
    assert [tally.games for tally in (*result.book, *result.empty_board)] == [30, 30, 5, 5]
    assert sum(tally.truncations for tally in result.book) == sum(game.result == "truncated" for game in book) > 0


def test_repeated_games_are_counted_and_never_narrow_the_interval():
    agents, book = ("minimax:depth=2,ties=first", "minimax:depth=1,ties=first"), make_book(Rules.paper(), 0, 1, 5)
    once, often = (evaluate(*agents, games, book=book) for games in (10, 500))
    assert often.distinct_games == len({game.moves for game in once.games if game.opening}) <= 10
    assert often.interval == once.interval
    assert [tally.distinct for tally in often.empty_board] == [1, 1]


@pytest.mark.parametrize("wins", [0, 1, 25, 49, 50])
def test_on_wins_and_losses_the_interval_is_clopper_pearson(wins):
    expected = stats.binomtest(wins, 50).proportion_ci()
    assert statistics.interval(np.array([1.0] * wins + [0.0] * (50 - wins))) == pytest.approx(expected, abs=0.005)


def test_split_pairs_leave_a_width():
    low, high = statistics.interval(np.full(100, 0.5))
    assert 0.45 < low < 0.49
    assert 0.51 < high < 0.55


@pytest.mark.parametrize("openings", [10, 100, 500])
@pytest.mark.parametrize("games_differ", [True, False])
@pytest.mark.parametrize("truth", [0.5, 0.9, 0.99])
@pytest.mark.slow
def test_the_interval_covers_the_truth(truth, games_differ, openings):
    rng = np.random.default_rng(0)
    samples = (rng.random((400, openings, 2 if games_differ else 1)) < truth).mean(axis=2)
    intervals = np.array([statistics.interval(sample, draws=2000) for sample in samples])
    assert np.mean((intervals[:, 0] <= truth) & (truth <= intervals[:, 1])) >= 0.93


def test_the_sequential_test_stops_early_with_the_right_verdict():
    better, worse = (
        evaluate(*pair, 4000, sprt=(0, 50)) for pair in (("minimax:depth=2", "random"), ("random", "minimax:depth=2"))
    )
    assert (better.verdict, worse.verdict) == ("H1", "H0")
    assert len(better.games) < 500 > len(worse.games)


def test_the_sequential_test_plays_on_until_it_decides_and_stops_there():
    result = evaluate("minimax:depth=2", "minimax:depth=2", sprt=(0, 15), empty_games=0)
    looks = [statistics.sprt_verdict(result.opening_scores[:n], 0, 15) for n in range(50, len(result.games) // 2, 50)]
    assert result.verdict == "H0"
    assert len(result.games) > 1000
    assert not any(looks)


def test_the_sequential_test_rarely_errs():
    rng, verdicts = np.random.default_rng(0), []
    for scores in (rng.random((300, 5000, 2)) < 0.5).mean(axis=2):
        verdicts.append(next(filter(None, (statistics.sprt_verdict(scores[:n], 0, 30) for n in range(50, 5000, 50)))))
    assert verdicts.count("H1") <= 0.06 * len(verdicts)


def test_ratings_agree_with_a_general_optimiser_and_cover_the_truth():
    truth, rng = {"a": 0, "b": 150, "c": -300}, np.random.default_rng(0)
    pairs = [("a", "b"), ("a", "c"), ("b", "c")]
    scores = {(x, y): rng.binomial(2, 1 / (1 + 10 ** ((truth[y] - truth[x]) / 400)), 3000) / 2 for x, y in pairs}

    def misfit(free):
        elo = dict(zip("abc", [0, *free], strict=True))
        chances = {(x, y): 1 / (1 + 10 ** ((elo[y] - elo[x]) / 400)) for x, y in pairs}
        return -sum((s * math.log(chances[p]) + (1 - s) * math.log(1 - chances[p])).sum() for p, s in scores.items())

    fitted = elo_model.fit(scores, {"a": 0})
    assert [fitted[name].elo for name in "bc"] == pytest.approx(optimize.minimize(misfit, [0, 0]).x, abs=0.5)
    assert all(fitted[name].low <= elo <= fitted[name].high < fitted[name].low + 30 for name, elo in truth.items())


def test_rating_intervals_cover_the_truth_when_openings_suit_an_agent_against_everyone():
    rng, rivals, covered = np.random.default_rng(0), dict.fromkeys("abcdef", 0.0), 0
    for _ in range(150):
        suits = rng.choice([0.1, 0.9], 100)
        rating = elo_model.fit({("new", rival): rng.binomial(2, suits) / 2 for rival in rivals}, rivals)["new"]
        covered += rating.low <= 0 <= rating.high
    assert covered >= 0.9 * 150  # treating the pairings as independent covers 60%


def test_a_tournament_is_anchored_and_resumes_without_replaying(tmp_path):
    record, agents = tmp_path / "games.jsonl", ["minimax:depth=2", "random"]
    whole = round_robin(agents, 20, record=record)
    assert list(whole.ratings) == ["minimax", "minimax:depth=2", "random"]
    assert whole.ratings["minimax"].elo == 0
    lines = record.read_text().splitlines(keepends=True)
    record.write_text("".join(lines[:53]) + lines[53][:99])
    resumed = round_robin(agents, 20, record=record, resume=True)
    assert resumed.ratings == whole.ratings
    assert record.read_text().startswith("".join(lines[:53]))  # with their times, which no new game would repeat
    with pytest.raises(ValueError, match="other settings"):
        round_robin(agents, 20, seed=1, record=record, resume=True)
    with pytest.raises(FileExistsError):
        round_robin(agents, 20, record=record)


@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("cut", [0, 1, 50])
def test_resuming_keeps_every_whole_game(tmp_path, line_end, cut):
    record = tmp_path / "games.jsonl"
    round_robin(["random"], 4, record=record)
    text = record.read_text()
    record.write_bytes(text[: len(text) - cut].replace("\n", line_end).encode())
    round_robin(["random"], 6, record=record, resume=True)
    assert [game.number for game in read_games(record)] == list(range(6))


def test_a_failed_start_leaves_no_record(tmp_path):
    with pytest.raises(ValueError, match="threads"):
        evaluate("random", threads=0, record=tmp_path / "games.jsonl")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("rules", IDS.values(), ids=str)
def test_each_ladder_rises_with_depth(rules):
    elos = [ladder(rules)[spec].elo for spec in rungs(rules)]
    assert elos == sorted(elos)
    assert ladder(rules)["minimax"].elo == 0


@pytest.mark.parametrize("rules", [None, "classic-5x5"])
def test_a_rung_is_placed_beside_itself(rules):
    placement = place("minimax:depth=2,ties=first", games=20, rules=rules)
    assert placement.position in ("between depth 1 and depth 2", "between depth 2 and depth 3")
    assert str(placement.rules) == (rules or "paper-5x5")
    with pytest.raises(ValueError, match="not for paper-4x4: use a tournament"):
        place("random", rules="4x4")


def test_the_seed_and_not_the_threads_decides_the_games():
    match = {"agent": "search:nodes=500", "opponent": "minimax:depth=3", "games": 300}
    one, two, other = (moves_of(evaluate(**match, seed=seed, threads=n)) for seed, n in ((7, 1), (7, 2), (8, 1)))
    assert one == two
    assert len(set(one) & set(other)) < len(one) // 10


@pytest.mark.parametrize(
    ("fault", "message"),
    [(lambda: 1 / 0, "ZeroDivisionError"), (lambda: 99, "99 is illegal"), (lambda: None, "None is illegal")],
)
def test_a_failing_agent_is_named_and_finished_games_are_kept(tmp_path, fault, message):
    class Flaky:
        calls = 0

        def select_move(self, state):
            self.calls += 1
            return fault() if self.calls == 700 else state.legal_moves()[0]

    with pytest.raises(MatchError, match=rf"'Flaky'.*{message}") as failure:
        evaluate(Flaky(), "minimax:depth=2", record=tmp_path / "games.jsonl")
    assert "State(paper-5x5, player=" in str(failure.value)
    assert read_games(tmp_path / "games.jsonl") == failure.value.games != []


def test_names_stay_text_in_tables_and_spreadsheets(tmp_path):
    class Named:
        name = "=<b>x</b>\x1b[2J"

        def select_move(self, state: State):
            return state.legal_moves()[0]

    result = evaluate(Named(), "minimax", 2)
    result.save_csv(tmp_path / "games.csv")
    assert "\x1b" not in str(result)
    assert "<b>" not in result._repr_html_()
    assert "<table>" in result._repr_html_()
    assert next(csv.DictReader((tmp_path / "games.csv").read_text().splitlines()))["player_0"] == "'" + Named.name
    assert json.loads(json.dumps(result.to_dict(), allow_nan=False))["score"] == 0


def test_each_figure_of_a_result_belongs_to_the_right_agent():
    """The first agent takes 1 s a move and the second 3. It wins from the book, and from the empty board only first."""

    def game(number, opening, winner, fault=""):
        seconds = (2.0, 6.0) if number % 2 == 0 else (6.0, 2.0)
        moves = (0, 1, 0, 1, 0, 1)[: opening + 4]
        return Game(Rules.paper(), ("a", "b"), moves, "won", winner, opening, 0, number, seconds, fault=fault)

    games = [game(0, 2, 0, "crashed"), game(1, 2, 1), game(0, 0, 0), game(1, 0, 0)]
    result = MatchResult(("a", "b"), Rules.paper(), 0, games)
    assert (result.score, result.seat_scores, result.forfeits, result.seconds_per_move) == (1, [1, 0], (0, 1), (1, 3))


def test_a_cross_table_reads_from_the_rows_side():
    scores = round_robin(["random"], 10).scores
    assert (scores["minimax", "random"], scores["random", "minimax"]) == (1, 0)


@pytest.mark.slow
def test_a_curve_rates_a_strong_agent_without_the_slowest_rungs(monkeypatch):
    played = set()

    def watched(rated, games, play):
        return find_level(rated, games, lambda rung, size: played.add(rung) or play(rung, size))

    monkeypatch.setattr(placement, "find_level", watched)
    rating, on_the_ladder = placement.quick_rating("value:depth=1", Rules.paper()), ladder(Rules.paper())
    rated = on_the_ladder["value:depth=1"]
    assert rating.low < rated.high
    assert rated.low < rating.high
    assert max(played, key=lambda rung: on_the_ladder[rung].elo) == "minimax:depth=7"


@pytest.mark.parametrize("rules", ["paper-5x5", "classic-9x6"])
@pytest.mark.slow
def test_a_placement_covers_the_truth_although_the_rungs_are_uncertain(rules):
    """The rungs' true ratings are off by errors that build up along the ladder, as large as their intervals say."""
    rng, rated, covered = np.random.default_rng(0), rated_rungs(Rules.parse(rules)), 0
    elos, lows, highs = np.array(list(rated.values()), float).T
    variances, anchor = ((highs - lows) / 3.92) ** 2, list(rated).index("minimax")
    for _ in range(300):
        steps = rng.normal(size=len(elos) - 1) * np.sqrt(np.abs(np.diff(variances)))
        errors = np.append(0, steps.cumsum())
        true, own = dict(zip(rated, elos + errors - errors[anchor], strict=True)), rng.uniform(elos[0], elos[-1])

        def play(rung, games, true=true, own=own):
            return rng.binomial(2, 1 / (1 + 10 ** ((true[rung] - own) / 400)), games // 2) / 2

        rating = find_level(rated, 200, play)
        covered += rating.low <= own <= rating.high
    assert covered >= 0.93 * 300


def test_a_placement_orders_agents_that_never_beat_the_papers_and_plays_near_them(tmp_path):
    placements = [place(f"value:depth=1,epsilon={share}", 100) for share in (0.9, 0.7, 0.5, 0.3, 0.1)]
    assert [each.rating.elo for each in placements] == sorted(each.rating.elo for each in placements)
    recorded = place("value:depth=1,epsilon=0.7", 100, record=tmp_path / "games.jsonl")
    whole = [match for match in recorded.matches if len(match.games) == 100]
    assert len(whole) == 3
    assert all(0.05 < match.score < 0.95 for match in whole)
    assert read_games(tmp_path / "games.jsonl") == [game for match in recorded.matches for game in match.games]


def test_a_one_sided_report_names_a_closer_opponent():
    def closer(agent, opponent):
        [other] = re.findall(r"to say much: ([\w:=,.]+), or", str(evaluate(agent, opponent, 100, empty_games=0)))
        return other

    for agent, opponent in (
        ("minimax:depth=1,epsilon=0.5", "minimax"),
        (first_legal, closer(first_legal, "minimax")),  # far below its opponent, it takes a second hint
        ("random", "minimax"),
        ("minimax:depth=4", "random"),
    ):
        assert 0.02 < evaluate(agent, closer(agent, opponent), 200, empty_games=0).score < 0.98
    assert "one-sided" not in str(evaluate("random", "random", 20))


def test_no_closer_opponent_is_guessed_if_neither_agent_has_a_rating():
    match = evaluate("search:depth=2", first_legal, 20, empty_games=0)
    assert match.score > 0.95
    assert "one-sided" not in str(match)


@pytest.mark.parametrize("openings", [2, 5, 10])
def test_equals_are_rarely_told_apart_even_by_a_few_games(openings):
    rng, pairs = np.random.default_rng(0), list(itertools.combinations("abcd", 2))
    found = [elo_model.ranks({pair: rng.binomial(2, 0.5, openings) / 2 for pair in pairs}) for _ in range(80)]
    assert np.mean([each == (1, 4) for ranks in found for each in ranks.values()]) >= 0.93


@pytest.mark.parametrize("gap", [0, 15, 60])
def test_ranks_cover_the_true_rank(gap):
    rng, names, covered, widths = np.random.default_rng(0), "abcdef", [], []
    for _ in range(60):
        scores = {
            (a, b): rng.binomial(2, 1 / (1 + 10 ** ((i - j) * gap / 400)), 50) / 2
            for (i, a), (j, b) in itertools.combinations(enumerate(names), 2)
        }
        found = elo_model.ranks(scores)
        covered += [found[name][0] <= rank <= found[name][1] for rank, name in enumerate(names, 1)]
        widths += [worst - best for best, worst in found.values()]
    assert np.mean(covered) >= 0.93
    assert gap < 60 or np.mean(widths) < 1.5


def test_repeating_a_game_from_the_empty_board_does_not_make_a_tournament_surer():
    weak, strong = "minimax:depth=1,ties=first", "minimax:depth=4,ties=first"
    once = round_robin([strong, weak], 2, start="empty", anchor=weak)
    often = round_robin([strong, weak], 400, start="empty", anchor=weak)
    assert often.matches[0].distinct_games == 2
    assert often.matches[0].interval == pytest.approx(once.matches[0].interval)
    assert often.ranks == once.ranks == {strong: (1, 2), weak: (1, 2)}
    assert often.ratings[strong].elo == pytest.approx(once.ratings[strong].elo)
    assert often.ratings[strong].low < 0


@pytest.mark.parametrize("how", [{"forfeit": True}, {"move_seconds": 5}])
def test_a_player_that_sometimes_fails_is_rated_with_its_forfeits_counted_apart(how):
    moves = itertools.count()

    def unreliable(observation, mask):
        return -1 if next(moves) % 50 == 49 else mask.argmax()

    placement = place(unreliable, 20, **how)
    assert placement.forfeits == sum(bool(game.fault) for match in placement.matches for game in match.games) > 0
    assert f"Forfeits {placement.forfeits} of" in " ".join(str(placement).split())


def test_every_report_says_what_its_agent_was_shown():
    agent = make_agent(first_legal, observation="board")
    reports = [
        evaluate(agent, "random", 2),
        place(agent, 2),
        round_robin([agent], 2, anchor="random"),
        compare({"mine": agent}, "random", 2),
        blunders(agent),
        exploit(agent),
    ]
    for report in reports:
        assert "Observes" in str(report)
        assert '"board"' in json.dumps(report.to_dict())
