"""What the games' one core promises every agent, in matches and in each kind of environment."""

import threading

import numpy as np
import pytest
from helpers import first_legal, play_against
from scipy import stats

from chain_reaction_agents import evaluate, read_games, round_robin
from chain_reaction_env import AgentError, BatchAgent, Positions, State, make_agent

PLACES = ["match", "single", "sync", "vector", "sb3"]


class Spy(BatchAgent):
    def __init__(self, spec="random"):  # without the base constructor
        self.inner, self.calls = make_agent(spec), []

    def select_moves(self, positions, noise):
        self.calls.append((list(positions), noise.copy(), threading.current_thread()))
        return self.inner.select_moves(positions, noise)


@pytest.mark.parametrize("place", PLACES)
def test_every_bit_of_a_games_noise_is_fresh(place):
    spy = Spy()
    spy.games_at_once = 1
    play_against(spy, place, steps=1500, games=1)
    noise = np.concatenate([call[1] for call in spy.calls])
    for shift in (0, 1, 2, 31, 62):
        pairs = (noise[:-1] >> shift & 3) * 4 + (noise[1:] >> shift & 3)
        assert stats.chisquare(np.bincount(pairs.astype(int), minlength=16)).pvalue > 1e-4


@pytest.mark.parametrize("place", PLACES)
def test_every_position_has_its_last_move(place):
    spy = Spy()
    play_against(spy, place, variant="classic", start="balanced")
    states = [state for call in spy.calls for state in call[0]]
    assert len(states) > 50
    for state in states:  # the cell is now the opponent's, or it has exploded
        assert state.board.ravel()[state.last_move] * (1 - 2 * state.player) <= 0


class Vandal(BatchAgent):
    def select_moves(self, positions, noise):
        moves = positions.masks().argmax(axis=1)
        positions.put(np.arange(len(positions)), Positions.initial(positions.rules, len(positions)).play(moves))
        positions.players[:], noise[:] = 1, 0
        return moves


@pytest.mark.parametrize("place", PLACES)
def test_an_agent_changes_only_its_own_copies(place):
    assert play_against(Vandal(), place) == play_against(first_legal, place)


def test_an_agent_cannot_change_a_state_or_the_rules():
    state = State.from_moves("5x5", [12, 6])
    for _ in range(2):
        assert Vandal().select_move(state) == 12
        assert state == State.from_moves("5x5", [12, 6])
    for shared in (state.rules.symmetries, state.rules.grid):
        with pytest.raises(ValueError, match="read-only"):
            shared[0] = shared[-1]


def test_each_class_has_its_own_name():
    class Named(Spy):
        name = "named"

    class Child(Named):
        pass

    class Grandchild(Child):
        pass

    assert [agent().name for agent in (Spy, Named, Child, Grandchild)] == ["Spy", "named", "Child", "Grandchild"]
    assert Spy().select_move(State.from_moves("5x5", [12, 6])) == 12


def test_a_match_asks_in_large_batches_and_plays_the_games_of_small_ones():
    spy = Spy("minimax:depth=2")
    large = evaluate(spy, "minimax:depth=2", 1000, empty_games=0)
    small = evaluate("minimax:depth=2", "minimax:depth=2", 1000, empty_games=0)
    sizes = [len(call[0]) for call in spy.calls]
    assert np.median(np.repeat(sizes, sizes)) > 400
    assert len(sizes) < 400
    assert [game.moves for game in large.games] == [game.moves for game in small.games]


def test_only_an_agent_that_is_not_thread_safe_is_kept_on_one_thread():
    unsafe, safe, other = Spy(), Spy("minimax:depth=4"), Spy("minimax:depth=4")
    safe.thread_safe = other.thread_safe = True
    safe.games_at_once = other.games_at_once = 100
    round_robin({"unsafe": unsafe, "safe": safe, "other": other}, 200, threads=2)
    threads = [{call[2] for call in spy.calls} for spy in (unsafe, safe)]
    assert threads[0] == {threading.current_thread()}
    assert len(threads[1] - threads[0]) == 2


def crashes_on_a_full_corner(observation, mask):
    return 1 / 0 if observation[2, 0, 0] else first_legal(observation, mask)


def cheats_on_a_full_corner(observation, mask):
    return int(mask.argmin()) if observation[2, 0, 0] else first_legal(observation, mask)


class CrashesInBatches(BatchAgent):
    def select_moves(self, positions, noise):
        return np.array(list(map(crashes_on_a_full_corner, positions.observations(), positions.masks())))


@pytest.mark.parametrize(
    ("agent", "reason"),
    [
        (crashes_on_a_full_corner, "ZeroDivision"),
        (cheats_on_a_full_corner, "illegal"),
        (CrashesInBatches(), "ZeroDivision"),
    ],
)
@pytest.mark.slow
def test_in_a_tournament_a_failure_forfeits_that_game_alone(tmp_path, cli, agent, reason):
    record = tmp_path / "games.jsonl"
    standings = round_robin({"faulty": agent, "random": "random"}, 60, record=record)
    sound = round_robin({"faulty": first_legal, "random": "random"}, 60)
    forfeits = 0
    for game, whole in zip(*([g for m in s.matches for g in m.games] for s in (standings, sound)), strict=True):
        states = [State.from_moves(game.rules, whole.moves[:n]) for n in range(game.opening, len(whole.moves))]
        fatal = [s for s in states if game.agents[s.player] == "faulty" and s.observation()[2, 0, 0]]
        if fatal:
            assert (game.result, game.state(), game.winner) == ("forfeited", fatal[0], 1 - fatal[0].player)
        else:
            assert (game.result, game.moves) == (whole.result, whole.moves)
        forfeits += bool(fatal)
    assert standings.to_dict()["forfeits"] == {"faulty": forfeits, "random": 0, "minimax": 0}
    assert 0 < forfeits < 120
    assert reason in str(standings)
    assert read_games(record) == [g for m in standings.matches for g in m.games]
    first = next(number for number, game in enumerate(read_games(record), 1) if game.fault)
    assert reason in cli("replay", record, "--game", first)
    with pytest.raises(AgentError, match=reason):
        evaluate(agent, "random", 60)
