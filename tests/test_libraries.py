"""OpenSpiel, TorchRL and data sets."""

import pickle

import gymnasium as gym
import numpy as np
import pyspiel
import pytest
from helpers import ID, first_legal, rules_of, vectors
from open_spiel.python.algorithms import mcts
from reference import Game

from chain_reaction_agents import dataset, evaluate
from chain_reaction_env import Book, Rules, State, make_agent
from chain_reaction_env.openspiel import NAME, BotAgent


@pytest.mark.parametrize("parameters", [{}, {"variant": "classic", "rows": 3, "cols": 4}, {"max_moves": 7}])
def test_openspiels_own_checker_passes(parameters):
    game = pyspiel.load_game(NAME, parameters)
    pyspiel.random_sim_test(game, num_sims=5, serialize=True, verbose=False)
    assert pickle.loads(pickle.dumps(game)).rules == game.rules


def test_openspiel_plays_the_vectors_and_shows_each_seat_its_side():
    for vector in vectors("games")[::5]:
        state = pyspiel.load_game(NAME, {key: vector[key] for key in ("variant", "rows", "cols")}).new_initial_state()
        for move in vector["moves"][:-1]:
            state.apply_action(move)
        game = Game.start(rules_of(vector), vector["moves"][:-1])
        assert all(state.observation_tensor(seat) == game.observation(seat).ravel().tolist() for seat in (0, 1))
        state.apply_action(vector["moves"][-1])
        assert state.returns() == {None: [0, 0], 0: [1, -1], 1: [-1, 1]}[vector["winner"]]


def test_openspiels_mcts_plays_a_match():
    game, rng = pyspiel.load_game(NAME, {"variant": "classic", "rows": 3, "cols": 3}), np.random.RandomState(0)
    bot = mcts.MCTSBot(game, 2, 60, mcts.RandomRolloutEvaluator(1, rng), random_state=rng)
    result = evaluate(BotAgent(bot, game), "random", 20, empty_games=0)
    assert result.rules == Rules.classic(3, 3)
    assert result.score > 0.7


def test_torchrl_builds_it_by_name_and_masks_from_the_info():
    from torchrl.envs import ActionMask, GymEnv, TransformedEnv

    env = GymEnv("ChainReaction-5x5", categorical_action_encoding=True).auto_register_info_dict()
    steps = TransformedEnv(env, ActionMask()).rollout(300, break_when_any_done=False)
    assert steps["next", "done"].any()
    assert not steps["next", "illegal_move"].any()


def test_a_data_set_replays_by_the_reference_from_training_openings():
    data, book = dataset("minimax:depth=2", first_legal, games=9, seed=1), Book.shipped("5x5")
    openings = dict(zip(map(bytes, book.positions("training").observations()), book.training, strict=True))
    starts = {openings[bytes(data.observations[data.games == number][0])]: number for number in range(9)}
    assert len(starts) == 9
    assert data.games.max() == 8
    for opening, number in starts.items():
        game, rows, movers = Game.start(data.rules, opening), np.flatnonzero(data.games == number), []
        for row in rows:
            assert np.array_equal(data.observations[row], game.observation(game.player))
            assert np.flatnonzero(data.masks[row]).tolist() == game.legal()
            assert data.agents[row] == 0 or data.actions[row] == game.legal()[0]
            movers.append(game.player)
            game = game.play(data.actions[row])
        assert data.returns[rows].tolist() == [1 if mover == game.winner else -1 for mover in movers]


def test_a_data_set_may_start_empty_hold_boards_and_not_outgrow_memory():
    data = dataset("random", games=3, start="empty", observation="board", rules="classic-5x5")
    assert data.observations.shape == (len(data), 5, 5)
    assert not data.observations[0].any()
    with pytest.raises(ValueError, match="16 GB"):
        dataset("random", games=10**6, rules="classic-9x6")


@pytest.mark.parametrize("parameters", [{"rows": 3, "cols": 3}, {"players": 3, "max_moves": 9}])
def test_the_quick_methods_answer_as_openspiels_own_do(parameters):
    state, rng = pyspiel.load_game(NAME, parameters).new_initial_state(), np.random.default_rng(0)
    while True:
        for name in ("legal_actions", "legal_actions_mask", "observation_tensor"):
            for seat in [(0,), (1,), ()][: 2 if state.is_terminal() and name == "observation_tensor" else 3]:
                assert getattr(state, name)(*seat) == getattr(pyspiel.State, name)(state, *seat)
        if state.is_terminal():
            break
        state.apply_action(rng.choice(state.legal_actions()))
    with pytest.raises(pyspiel.SpielError):
        state.observation_tensor()


class Follower(pyspiel.Bot):
    """It keeps its own copy of the game from what it is told, and plays the first legal move."""

    def __init__(self, game, seat):
        super().__init__()
        self.game, self.seat, self.restarts, self.histories = game, seat, 0, []

    def player_id(self):
        return self.seat

    def restart(self):
        self.restart_at(self.game.new_initial_state())

    def restart_at(self, state):
        self.state, self.restarts = state, self.restarts + 1

    def inform_action(self, state, player_id, action):
        assert (state.history(), player_id) == (self.state.history(), self.state.current_player())
        self.state.apply_action(action)

    def step(self, state):
        assert state.position == self.state.position
        assert state.current_player() == self.seat
        self.state.apply_action(action := state.legal_actions()[0])
        self.histories.append((*state.history(), action))
        return action


@pytest.mark.parametrize("players", [2, 3])
@pytest.mark.slow
def test_a_bot_for_each_seat_is_told_each_whole_game_of_a_match(players):
    game, bots = pyspiel.load_game(NAME, {"players": players, "variant": "classic", "rows": 4, "cols": 5}), {}
    agent = BotAgent(lambda seat: bots.setdefault(seat, Follower(game, seat)), game)
    games = evaluate(agent, "random", 6, empty_games=6).games
    assert sum(bot.restarts for bot in bots.values()) == len(games) == 12
    for played in games:
        assert any(
            played.moves[: len(seen)] == seen for seen in bots[played.seat].histories if len(seen) > played.opening
        )


@pytest.mark.parametrize("arguments", [{}, {"start": "balanced"}, {"players": 3}])
@pytest.mark.parametrize("games", [1, 3])
def test_bots_follow_an_environments_games(arguments, games):
    game, bots = pyspiel.load_game(NAME, {"players": arguments.get("players", 2)}), {}
    agent = BotAgent(lambda seat: bots.setdefault(seat, Follower(game, seat)), game)
    ours, plain = (gym.make_vec(ID, games, opponent=each, **arguments) for each in (agent, first_legal))
    info, _ = ours.reset(seed=0)[1], plain.reset(seed=0)
    for _ in range(40):
        moves = info["action_mask"].cumsum(axis=1).argmax(axis=1)
        seen, *_, info = ours.step(moves)
        assert np.array_equal(seen, plain.step(moves)[0])
    assert max(len(seen) for bot in bots.values() for seen in bot.histories) > 6


def test_a_bot_for_one_seat_is_never_asked_for_another():
    game = pyspiel.load_game(NAME)
    with pytest.raises(ValueError, match="function from a seat to a bot"):
        BotAgent(pyspiel.make_uniform_random_bot(0, 1), game)
    with pytest.raises(ValueError, match="bot for seat 0, and must now play seat 1"):
        evaluate(BotAgent(Follower(game, 0), game), "random", 4)
    assert len(evaluate(BotAgent(lambda seat: pyspiel.make_uniform_random_bot(seat, 1), game), "random", 4).games) > 4
    one = pyspiel.make_uniform_random_bot(0, 1)
    with pytest.raises(ValueError, match="gives two seats a bot"):
        evaluate(BotAgent(lambda seat: one, game), "random", 4)


def test_a_bot_that_would_crash_is_refused():
    game = pyspiel.load_game(NAME)
    bot = pyspiel.MCTSBot(game, pyspiel.RandomRolloutEvaluator(1, 0), 2.0, 10, 100, False, 0, False)
    with pytest.raises(ValueError, match=r"open_spiel\.python\.algorithms\.mcts"):
        evaluate(BotAgent(bot, game), "random", 4)


BOT_FILE = """
import pyspiel
from chain_reaction_env.openspiel import NAME, BotAgent
class Counting(pyspiel.Bot):
    def __init__(self, seat):
        super().__init__()
    def step(self, state):
        return state.legal_actions()[len(state.history()) % len(state.legal_actions())]
agent = BotAgent(Counting, pyspiel.load_game(NAME))
"""


def test_a_refereed_bot_has_its_games_history(tmp_path):
    (file := tmp_path / "bot.py").write_text(BOT_FILE)
    here, refereed = (evaluate(file, "random", 4, empty_games=2, move_seconds=limit) for limit in (None, 60))
    assert [game.moves for game in here.games] == [game.moves for game in refereed.games]
    with pytest.raises(ValueError, match="needs a method restart_at"):
        make_agent(file).select_move(State.from_moves("5x5", [0, 24, 0]))
