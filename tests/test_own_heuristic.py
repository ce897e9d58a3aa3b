"""A user's function as the heuristic of the paper's minimax."""

import functools
import math
import pickle
import signal
import threading

import gymnasium as gym
import numpy as np
import pytest
import reference
from helpers import random_moves, rules_of, vectors
from test_minimax import every_choice

from chain_reaction_agents import evaluate
from chain_reaction_env import AgentError, Rules, State, make_agent

MIDGAME = State.from_moves(Rules.paper(), random_moves(Rules.paper(), 9, 0))
WEIGHTS = np.array([1.0, 0.0])


def orbs(board, critical_mass):
    return board.sum()


def lopsided(board, critical_mass):
    """Not the negative of the opponent's view, and no whole number."""
    loaded = board == critical_mass - 1
    return 0.25 * (board > 0).sum() + 1.5 * loaded.sum() + board[0, 1] - 0.125 * ((board < 0) * board * board).sum()


@functools.cache
def agent_of(function, depth):
    return make_agent("minimax", heuristic=function, depth=depth)


def unpruned(game, seat, depth):
    """Minimax for `seat`, against all the others together."""
    if seat not in game.alive or game.winner is not None:
        return (1e6 + depth) * (1 if seat in game.alive else -1)
    if depth == 0:
        board = np.array([orbs if owner == seat else -orbs for orbs, owner in game.cells])
        masses = np.array([game.mass(cell) for cell in range(len(game.cells))])
        return lopsided(board.reshape(game.rows, game.cols), masses.reshape(game.rows, game.cols))
    values = [unpruned(game.play(move), seat, depth - 1) for move in game.legal()]
    return max(values) if game.player == seat else min(values)


def test_the_sum_of_the_board_has_orbs_best_moves_on_all_the_vectors():
    for vector in vectors("minimax"):
        state = State.from_moves(rules_of(vector), vector["moves"])
        assert agent_of(orbs, vector["depth"]).best_moves(state) == vector["orb"]
        assert every_choice(agent_of(orbs, vector["depth"]), state) == vector["orb"]


@pytest.mark.parametrize("rules", ["paper-4x4", "classic-3x3", "paper-4x4-lost", "paper-4x4-3p", "paper-9x9"])
@pytest.mark.parametrize("depth", [1, 2, 3, 4])
def test_a_lopsided_heuristic_agrees_with_an_unpruned_search_from_every_seat(rules, depth):
    rules = Rules.parse(rules)
    for plies in range(5, 9):
        moves = random_moves(rules, plies, depth)
        state = State.from_moves(rules, moves)
        game = reference.Party.start(rules, moves)
        expected = {move: unpruned(game.play(move), game.player, depth - 1) for move in game.legal()}
        best = [move for move, value in expected.items() if value == max(expected.values())]
        shown = {move: value if abs(value) < 1e6 else value * math.inf for move, value in expected.items()}
        assert agent_of(lopsided, depth).move_values(state) == shown
        assert every_choice(agent_of(lopsided, depth), state) == best


def off_the_board(board, critical_mass):
    return board[7, 0]


def raising(board, critical_mass):
    if board.sum() != 100:
        raise KeyError("no such thing")
    return 0


def not_a_number(board, critical_mass):
    return math.nan * board.sum()


def dividing(board, critical_mass):
    return 1 / int((board == 9).sum())


def forgetting_to_return(board, critical_mass):
    if board.sum() > 100:
        return 1


@pytest.mark.parametrize("compiled", [True, False])
@pytest.mark.parametrize(
    ("function", "line"),
    [
        (off_the_board, r"board\[7, 0\]"),
        (raising, "raise KeyError"),
        (not_a_number, "return math.nan"),
        (dividing, "return 1 /"),
        (forgetting_to_return, "if board.sum"),
    ],
)
def test_a_mistake_is_an_error_that_names_the_line_and_the_position(function, line, compiled):
    with pytest.raises((AgentError, ValueError), match=rf"line \d+ of test_own_heuristic.py, `.*{line}.*board \[\["):
        make_agent("minimax", heuristic=function, depth=2, compile=compiled).select_move(MIDGAME)


@pytest.mark.parametrize("compiled", [True, False])
def test_writing_to_the_arguments_does_not_alter_the_search(compiled):
    def vandal(board, critical_mass):
        value = board.sum() + critical_mass.sum() - 100
        board[:] = 3
        critical_mass[:] = 0
        return value

    agent = make_agent("minimax", heuristic=vandal, depth=3, compile=compiled)
    assert agent.move_values(MIDGAME) == agent_of(orbs, 3).move_values(MIDGAME)


def weighted_by_a_global(board, critical_mass):
    return WEIGHTS[0] * board.sum() + WEIGHTS[1] * cells_of(board)


def cells_of(board):
    return np.sign(board).sum()


@pytest.mark.parametrize("compiled", [True, False])
def test_globals_are_read_when_the_agent_is_made(compiled):
    agents = {}
    for name, weights in {"orb": (1, 0), "cell": (0, 1)}.items():
        WEIGHTS[:] = weights
        agents[name] = make_agent("minimax", heuristic=weighted_by_a_global, depth=2, compile=compiled)
    WEIGHTS[:] = 0
    for name, agent in agents.items():
        assert agent.move_values(MIDGAME) == make_agent(f"minimax:depth=2,heuristic={name}").move_values(MIDGAME)


def scaled(board, critical_mass, factor=2):
    return factor * board.sum()


def with_list(weights):
    return lambda board, critical_mass: weights[0] * board.sum()


def with_dictionary(weights):
    return lambda board, critical_mass: weights["orbs"] * board.sum()


@pytest.mark.parametrize(
    "function", [scaled, functools.partial(scaled, factor=2.0), with_list([2, 0.5]), with_dictionary({"orbs": 2})]
)
def test_weights_may_be_given_in_the_usual_ways(function):
    doubled = {move: 2 * value for move, value in agent_of(orbs, 2).move_values(MIDGAME).items()}
    assert make_agent("minimax", heuristic=function, depth=2).move_values(MIDGAME) == doubled


def in_plain_python(board, critical_mass):
    total = board.sum()
    return float(pickle.loads(pickle.dumps(total)))


def test_what_cannot_be_compiled_is_refused_with_its_line_and_runs_when_asked():
    with pytest.raises(ValueError, match=r"pickle.loads.*compile=False"):
        make_agent("minimax", heuristic=in_plain_python)
    agent = make_agent("minimax", heuristic=in_plain_python, compile=False, depth=3)
    assert agent.move_values(MIDGAME) == agent_of(orbs, 3).move_values(MIDGAME)


def test_ctrl_c_stops_a_plain_function():
    called = threading.Event()

    def interrupted(board, critical_mass):
        if not called.is_set():
            called.set()
            signal.raise_signal(signal.SIGINT)
        return 0

    with pytest.raises(KeyboardInterrupt):
        make_agent("minimax", heuristic=interrupted, compile=False, depth=9).select_move(MIDGAME)


def test_a_function_with_other_arguments_is_told_which_to_take():
    with pytest.raises(ValueError, match=r"write def cells_of\(board, critical_mass\)"):
        make_agent("minimax", heuristic=cells_of)


def test_the_agent_can_be_pickled():
    copy = pickle.loads(pickle.dumps(agent_of(lopsided, 2)))
    assert copy.move_values(MIDGAME) == agent_of(lopsided, 2).move_values(MIDGAME)


@pytest.fixture
def spec(tmp_path):
    (tmp_path / "mine.py").write_text("def heuristic(board, critical_mass):\n    return board.sum()\n")
    return f"minimax:depth=2,heuristic={tmp_path / 'mine.py'}"


def test_a_file_plays_orbs_games_under_the_referee(spec):
    expected = evaluate("minimax:depth=2,heuristic=orb", "random", 6, empty_games=0)
    refereed = evaluate(spec, "random", 6, empty_games=0, move_seconds=30)
    assert [game.moves for game in refereed.games] == [game.moves for game in expected.games]


def test_a_file_has_move_values(spec):
    assert make_agent(spec).move_values(MIDGAME) == agent_of(orbs, 2).move_values(MIDGAME)


def boards_against(opponent):
    with gym.make("ChainReaction-5x5", opponent=opponent, observation="board") as env:
        boards = [env.reset(seed=0)[0]]
        for _ in range(5):
            boards.append(env.step(np.flatnonzero(env.unwrapped.action_masks())[0])[0])
    return np.array(boards)


def test_it_is_an_opponent_as_an_object_and_as_a_file(spec):
    expected = boards_against("minimax:depth=2,heuristic=orb")
    assert np.array_equal(boards_against(agent_of(orbs, 2)), expected)
    assert np.array_equal(boards_against(spec), expected)


def test_it_is_an_opponent_in_jax():
    import jax

    from chain_reaction_env.jax import make_gymnax

    def reply_of(opponent):
        env, params = make_gymnax(opponent=opponent, seat=0, observation="board")
        _, state = env.reset(jax.random.key(0), params)
        return env.step(jax.random.key(1), state, 12, params)[0]

    own = make_agent("minimax:ties=first", heuristic=lambda board, critical_mass: board.sum())
    assert np.array_equal(reply_of(own), reply_of("minimax:heuristic=orb,ties=first"))


def test_a_files_heuristic_is_an_analyst_on_the_page(tmp_path, monkeypatch):
    from chain_reaction_agents.web import views
    from chain_reaction_agents.web.roster import Roster

    monkeypatch.chdir(tmp_path)
    (tmp_path / "mine.py").write_text("def heuristic(board, critical_mass): return board.sum()")
    roster = Roster(["minimax:heuristic=mine.py"])
    [name] = roster.extra
    state = State.from_moves("5x5", [12])
    seen = views.analysis(roster.agent(name, state.rules, 0), state, roster.known_wins)
    assert len(seen["moves"]) == 24
    assert seen["chosen"] in make_agent("minimax:heuristic=orb").best_moves(state)


def test_abs_takes_a_board():
    def heuristic(board, critical_mass):
        return (abs(board) * np.sign(board)).sum() + abs(-1)

    state = State.from_moves("5x5", [12])
    own = make_agent("minimax:depth=3", heuristic=heuristic)
    assert own.best_moves(state) == make_agent("minimax:depth=3,heuristic=orb").best_moves(state)
