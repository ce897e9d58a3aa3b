import functools
import json

import pytest

from chain_reaction_agents import Game, evaluate, make_book, read_games, review, solve
from chain_reaction_agents.arena.studies.mistakes import judge_for
from chain_reaction_env import Rules, State

QUICK_WIN = (6, 7, 6)  # the second player's first move is beside the first player's, who then wins at once


def outcome(state):
    return solve(state, None, nodes=1000).outcome


@pytest.mark.parametrize("rules", ["paper-5x5", "classic-4x3"])
def test_a_mistake_is_the_losers_own_move_and_the_judge_prefers_the_better_one(rules):
    book = make_book(rules, training=1, evaluation=6)
    result = evaluate("minimax:depth=1", "minimax:depth=3", 12, book=book, empty_games=0)
    mistakes = review(result)
    assert len(mistakes) >= 6
    for mistake in mistakes:
        assert mistake.state == State.from_moves(rules, mistake.game.moves[: mistake.ply])
        assert mistake.state.player == mistake.game.seat != mistake.game.winner
        assert mistake.ply >= mistake.game.opening
        assert mistake.played == mistake.game.moves[mistake.ply]
        assert 0 <= mistake.after < mistake.before <= 1
        if mistake.judge != "the solver":
            values = judge_for(mistake.state.rules).move_values(mistake.state)
            assert values[mistake.better] > values[mistake.played]
            assert f"in the opinion of {mistake.judge}" in str(mistake)
    assert sum(mistakes.by_phase.values()) == len(mistakes)
    assert mistakes[0]._repr_html_().count("<img") == 2


@pytest.mark.slow
@pytest.mark.parametrize("rules", ["paper-5x5", "classic-3x3"])
def test_review_agrees_with_the_solver_on_games_from_the_empty_board(rules):
    result = evaluate("minimax:depth=1,epsilon=0.3", "perfect:nodes=100", 2, rules=rules, empty_games=12)
    found = review([game for game in result.games if not game.opening])
    for mistake in found:
        assert outcome(mistake.state) != "loss"
        after_better = mistake.state.play(mistake.better)
        assert after_better.winner is not None or outcome(after_better) != "win"
    proofs = [mistake for mistake in found if mistake.judge == "the solver"]
    assert proofs
    for mistake in proofs:
        after = solve(mistake.state.play(mistake.played), None, nodes=100_000)
        assert after.outcome == "win"
    for loss in found.explained:
        if loss.proven:
            own_plies = range(loss.game.seat, len(loss.game.moves), 2)
            states = [State.from_moves(rules, loss.game.moves[:ply]) for ply in own_plies]
            assert {solve(state, None, nodes=100_000).outcome for state in states} == {"loss"}


def test_a_move_that_throws_away_a_proven_win_is_named_and_one_game_reviews_its_loser():
    [mistake] = review(Game.of(Rules.paper(), ["ann", "bob"], QUICK_WIN))
    assert (mistake.ply, mistake.played, mistake.proven, mistake.judge) == (1, 7, True, "the solver")
    assert str(mistake).startswith("At ply 1, bob (Orange) played 7, and turned a win into a loss")


def test_a_first_player_who_never_had_a_chance_is_told_so():
    games = evaluate("minimax:depth=1", "perfect", 2, empty_games=2).games
    found = review(games[0])
    [loss] = found.explained
    assert not found
    assert (loss.proven, loss.began_lost, loss.had_a_chance) == (True, True, False)
    assert "never had a chance" in str(found)
    assert "starts out lost" in str(found)


def test_nothing_is_called_proven_when_the_loser_never_chose_a_move():
    game = Game.of(Rules.paper(), ["ann", "bob"], QUICK_WIN, opening=len(QUICK_WIN) - 1, number=1)
    [loss] = review([game]).explained
    assert not loss.proven


def test_a_repeated_game_is_listed_once():
    found = review([Game.of(Rules.paper(), ["ann", "bob"], QUICK_WIN, number=1)] * 3)
    assert (found.losses, len(found)) == (3, 1)


def test_of_two_agents_with_one_name_only_the_first_is_counted():
    games = [Game.of(Rules.paper(), ["net", "net"], QUICK_WIN, number=number) for number in range(2)]
    assert review(games, "net").losses == 1


def test_what_is_called_proven_is_lost_whatever_is_played():
    @functools.cache
    def mover_wins(state, plies):
        """Within so many plies, by trying everything."""
        children = [state.play(move) for move in state.legal_moves()]
        if any(child.winner is not None for child in children):
            return True
        return plies > 2 and any(mover_loses(child, plies - 1) for child in children)

    def mover_loses(state, plies):
        children = [state.play(move) for move in state.legal_moves()]
        return all(child.winner is None and mover_wins(child, plies - 1) for child in children)

    mistakes = review(evaluate("random", "minimax:depth=3", 40, rules="classic-3x3"))
    proven = [mistake for mistake in mistakes if mistake.proven]
    assert proven
    assert all(mover_wins(mistake.state.play(mistake.played), 13) for mistake in proven)


def test_records_forfeits_and_the_command(cli):
    result = evaluate("minimax:depth=1", "minimax:depth=2", 6, record="games.jsonl")
    expected = review(result).to_dict()
    assert review("games.jsonl").to_dict() == review(read_games("games.jsonl"), threads=1).to_dict() == expected
    assert json.loads(cli("replay", "games.jsonl", "--review", "--json")) == expected
    first = expected["mistakes"][0]
    assert f"At ply {first['ply']}, minimax:depth=1" in cli(
        "replay", "games.jsonl", "--review", "--game", first["game"]
    )
    assert "--agent one of" in cli("replay", "games.jsonl", "--review", "--agent", "nobody", fails=True)
    forfeited = review(evaluate(lambda observation, mask: 99, "random", 2, forfeit=True))
    assert (len(forfeited), forfeited.losses) == (0, 4)
    assert "forfeit" in str(forfeited)


def test_bad_input_is_refused():
    with pytest.raises(ValueError, match="two players"):
        review(evaluate("random", "random", 3, rules="classic-3x3-3p"))
    with pytest.raises(ValueError, match="result of `evaluate`"):
        review([0.5])
