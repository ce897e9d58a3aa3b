import json

import pytest

from chain_reaction_agents import Game, evaluate, read_games, review
from chain_reaction_env import Rules, State


def lost_games(result):
    return [game for game in result.games if game.winner == 1 - game.seat]


@pytest.mark.parametrize("rules", ["paper-5x5", "classic-4x3"])
def test_each_lost_game_gets_one_of_the_losers_own_moves_and_a_better_one(rules):
    result = evaluate("minimax:depth=1", "minimax:depth=3", 12, rules=rules)
    mistakes = review(result)
    assert [mistake.game for mistake in mistakes] == lost_games(result) != []
    for m in mistakes:
        assert m.state == State.from_moves(rules, m.game.moves[: m.ply]) and m.state.player == m.game.seat
        assert m.ply >= m.game.opening and m.played == m.game.moves[m.ply] != m.better in m.state.legal_moves()
        assert 0 <= m.after <= m.before <= 1
    assert sum(mistakes.by_phase.values()) == len(mistakes) and f"lost {len(mistakes)} of 24" in str(mistakes)
    assert mistakes[0]._repr_html_().count("<img") == 2 and "<table>" in mistakes._repr_html_()


def test_a_move_that_throws_away_a_win_is_named():
    game = Game.of(Rules.paper(), ["ann", "bob"], [0, 24, 0, 24, 1, 23, 5, 19, 1, 23, 5, 19])
    moves = (6, 7, 6)  # the first player wins at once
    assert State.from_moves("5x5", moves).winner == 0
    [mistake] = review(Game.of(Rules.paper(), ["ann", "bob"], moves), "bob")
    assert (mistake.ply, mistake.played, mistake.proven, mistake.after) == (1, 7, True, 0)
    assert "proven to lose" in str(mistake) and not review(game)


def test_what_is_called_proven_is_lost_whatever_is_played():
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
    assert proven and len(proven) < len(mistakes)
    assert all(mover_wins(mistake.state.play(mistake.played), 5) for mistake in proven)


def test_records_forfeits_and_the_command(cli):
    result = evaluate("minimax:depth=1", "minimax:depth=2", 6, record="games.jsonl")
    expected = review(result).to_dict()
    assert review("games.jsonl").to_dict() == review(read_games("games.jsonl"), threads=1).to_dict() == expected
    assert json.loads(cli("replay", "games.jsonl", "--review", "--json")) == expected
    first = expected["mistakes"][0]
    assert f"At ply {first['ply']} it played {first['played']}" in cli(
        "replay", "games.jsonl", "--review", "--game", first["game"]
    )
    assert "--agent one of" in cli("replay", "games.jsonl", "--review", "--agent", "nobody", fails=True)
    forfeited = review(evaluate(lambda observation, mask: 99, "random", 2, forfeit=True))
    assert (len(forfeited), forfeited.losses) == (0, 4) and "forfeit" in str(forfeited)


def test_bad_input_is_refused():
    with pytest.raises(ValueError, match="two players"):
        review(evaluate("random", "random", 3, rules="classic-3x3-3p"))
    with pytest.raises(ValueError, match="result of `evaluate`"):
        review([0.5])
