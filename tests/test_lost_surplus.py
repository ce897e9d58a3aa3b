"""`surplus="lost"`: an exploding cell is emptied. The fuzz in test_rules.py takes it through every environment."""

import random

import gymnasium as gym
import numpy as np
import pytest
import reference
from helpers import FEW, ID, random_moves, vectors
from test_minimax import every_choice

from chain_reaction_agents import Proof, evaluate, read_games, solve, train
from chain_reaction_env import Book, Rules, State, make_agent

LOST = Rules.paper(surplus="lost")
VECTORS = vectors("lost_surplus")


def rules_of(vector):
    return Rules(vector["variant"], vector["rows"], vector["cols"], surplus="lost")


@pytest.mark.parametrize("vector", VECTORS)
def test_recorded_games(vector):
    for plies, board in vector["boards"].items():
        state = State.from_moves(rules_of(vector), vector["moves"][: int(plies)])
        assert state.board.ravel().tolist() == board
    assert State.from_moves(rules_of(vector), vector["moves"]).winner == vector["winner"]


@pytest.mark.parametrize("heuristic", ["orb", "cell"])
@pytest.mark.parametrize("vector", VECTORS)
def test_best_moves(vector, heuristic):
    state = State.from_moves(rules_of(vector), vector["moves"][: vector["after"]])
    agent = make_agent("minimax", depth=vector["depth"], heuristic=heuristic)
    assert every_choice(agent, state) == vector[heuristic]


@pytest.mark.parametrize("rules", ["paper-4x4-lost", "classic-3x4-lost"])
@pytest.mark.parametrize("heuristic", ["orb", "cell"])
def test_minimax_takes_no_shortcut_that_needs_the_surplus_kept(rules, heuristic):
    rules = Rules.parse(rules)
    agent = make_agent("minimax", depth=3, heuristic=heuristic)
    for seed in range(40):
        moves = random_moves(rules, 15 + seed, seed)
        expected = reference.best_moves(reference.Game.start(rules, moves), 3, heuristic)
        assert agent.best_moves(State.from_moves(rules, moves)) == expected


@pytest.mark.parametrize("text", ["paper-5x5-lost", "classic-9x6-4p-lost"])
def test_its_name_reads_back(text):
    assert str(Rules.parse(text)) == text
    assert Rules.parse(text) != Rules.parse(text.removesuffix("-lost"))


@pytest.mark.parametrize("arguments", [{"surplus": "lost"}, {"rules": "paper-5x5-lost"}, {"rules": LOST}])
def test_environments_take_it(arguments):
    assert gym.make(ID, **arguments).unwrapped.rules == LOST
    assert gym.make_vec(ID, 2, **arguments).unwrapped.rules == LOST


def test_the_solver_agrees_with_brute_force():
    rules = Rules.parse("classic-2x4-lost")
    truth = reference.winners(reference.Game.start(rules))
    for game in random.Random(0).sample(sorted(truth), 200):
        assert solve(State.from_board(rules, game.board, game.player), None, nodes=100_000).winner == truth[game]


def test_records_and_proofs_keep_the_rule(tmp_path):
    result = evaluate("random", "random", rules="paper-3x3-lost", record=tmp_path / "games", **FEW)
    assert read_games(tmp_path / "games") == list(result.games)
    solve(State.initial("paper-3x3-lost")).proof().save(tmp_path / "proof")
    proof = Proof.load(tmp_path / "proof")
    assert proof.rules == Rules.paper(3, 3, surplus="lost")
    assert proof.verify().positions > 0


def test_a_book_of_the_other_reading_is_refused():
    with pytest.raises(ValueError, match="paper-5x5"):
        evaluate("random", "random", rules=LOST, book=Book.shipped("paper-5x5"), **FEW)


@pytest.mark.usefixtures("few_curve_games")
def test_a_trained_agent_keeps_the_rule(tmp_path):
    run = train("value", tmp_path / "run", rules="paper-3x3-lost", steps=2000, threads=1)
    assert make_agent(run.agent_path).rules == Rules.paper(3, 3, surplus="lost")


def test_openspiel_plays_the_vectors():
    pyspiel = pytest.importorskip("pyspiel")
    from chain_reaction_env.openspiel import NAME

    for vector in VECTORS:
        state = pyspiel.load_game(NAME, {"rules": str(rules_of(vector))}).new_initial_state()
        for move in vector["moves"][:-1]:
            state.apply_action(move)
        game = reference.Game.start(rules_of(vector), vector["moves"][:-1])
        assert np.array_equal(state.observation_tensor(0), game.observation(0).ravel())
