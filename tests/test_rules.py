import copy
import itertools
import pickle
import random

import numpy as np
import pytest
from fuzz import fuzz
from helpers import any_rules, random_moves, rules_of, seeds, vectors
from hypothesis import example, given
from reference import Game, neighbours

from chain_reaction_env import Positions, Rules, State
from chain_reaction_env.game.rules import is_loaded


@pytest.mark.parametrize("vector", vectors("games"))
def test_recorded_games(vector):
    state = State.initial(rules_of(vector))
    boards = {}
    for ply, move in enumerate(vector["moves"], 1):
        state = state.play(move)
        boards[str(ply)] = state.board.ravel().tolist()
    assert vector["boards"].items() <= boards.items()
    assert state.winner == vector["winner"]


@pytest.mark.parametrize("vector", vectors("perft"), ids=lambda vector: str(rules_of(vector)))
def test_perft(vector):
    """Equal positions are merged and weighted, which makes every count in the file affordable."""
    positions, weights = Positions.initial(rules_of(vector), 1), np.ones(1, np.int64)
    *counts, last = vector["counts"]
    for count in counts:
        children, parents, _ = positions.children()
        assert weights[parents].sum() == count
        going = np.flatnonzero(~children.over())
        keys = children.bitboards[going].view(f"V{children.bitboards.itemsize}")
        if children.rules.cells > 50 and len(going) > 10**6:  # too many to merge quickly, and no need
            positions, weights = children.take(going), weights[parents[going]]
            continue
        _, first, same = np.unique(keys, return_index=True, return_inverse=True)
        positions, weights = children.take(going[first]), np.bincount(same, weights[parents[going]]).astype(np.int64)
    assert positions.masks().sum(axis=1) @ weights == last


@given(any_rules, seeds)
@example(Rules.classic(15, 10), 0)
@example(Rules.paper(16, 16), 0)
@example(Rules.paper(17, 17), 0)
@example(Rules.classic(19, 19), 0)
def test_random_games_match_the_reference(rules, seed):
    rng, state, game = random.Random(seed), State.initial(rules), Game.start(rules)
    for _ in range(3 * rules.cells):
        assert state.legal_moves() == game.legal()
        move = rng.choice(game.legal())
        state, game = state.play(move), game.play(move)
        assert (state.winner, state.player) == (game.winner, game.player)
        if game.winner is not None:
            assert state.legal_moves() == []
            assert (state.board * (1 - 2 * game.winner) >= 0).all()
            break
        assert tuple(state.board.ravel().tolist()) == game.board


@pytest.mark.slow
def test_every_interface_matches_the_reference():
    assert min(fuzz(15_000, tops=(6, 9, 11)).values()) > 2000


@given(any_rules, seeds)
def test_each_wave_explodes_all_full_cells_at_once(rules, seed):
    state = State.from_moves(rules, random_moves(rules, 2 * rules.cells, seed))
    mass = rules.critical_mass.ravel()
    for move in state.legal_moves()[:8]:
        waves = state.waves(move)
        assert np.array_equal(waves[-1].board, state.play(move).board)
        for (before, exploding), (after, _) in itertools.pairwise(waves):
            orbs = np.abs(before).ravel()
            assert exploding == np.flatnonzero(orbs >= mass).tolist() != []
            for cell in exploding:
                orbs[cell] -= mass[cell]
                orbs[neighbours(rules.rows, rules.cols, cell)] += 1
            assert np.array_equal(np.abs(after).ravel(), orbs)


def test_a_capture_as_a_picture():
    state = State.from_board(Rules.paper(3, 3), [[0, -3, 0], [0, 3, 0], [0, 0, -1]], player=0)
    assert state.play(4).board.tolist() == [
        [1, 0, 1],
        [1, 1, 1],
        [0, 1, -1],
    ]


@given(any_rules, seeds)
def test_states_are_values(rules, seed):
    state = State.from_moves(rules, random_moves(rules, 30, seed))
    copies = [
        pickle.loads(pickle.dumps(state)),
        copy.deepcopy(state),
        State.from_board(rules, state.board, state.player),
    ]
    assert {state, *copies} == {state}
    state.board[:] = 1
    assert state == copies[0] != state.play(state.legal_moves()[0])
    with pytest.raises(AttributeError):
        state.player = 1


@pytest.mark.parametrize("move", [-1, 25, 12, 2**70, 1.0, "3", None])
def test_an_illegal_move_names_the_legal_ones(move):
    with pytest.raises(ValueError, match=r"legal moves are \[0, 1,"):
        State.from_moves("paper", [12]).play(move)


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: Rules.paper(1, 5), "rows must be a whole number from 2 to 20"),
        (lambda: Rules.classic(5, 21), "cols must be"),
        (lambda: Rules.paper(5.5, 5), "rows must be"),
        (lambda: Rules("chess", 5, 5), "'paper', 'classic'"),
        (lambda: Rules.parse("huge"), "like paper-5x5"),
        (lambda: State.from_board("2x2", [[4, 0], [0, -1]], 0), "not stable"),
        (lambda: State.from_board("2x2", [[1, 1], [0, 0]], 1), "no orbs"),
        (lambda: State.from_moves("2x2", [0, 1, 0, 1]), "ply 4.*already won"),
    ],
)
def test_mistakes_are_explained(make, message):
    with pytest.raises(ValueError, match=message):
        make()


def test_positions_take_masks_and_refuse_strangers():
    positions, mask = Positions.initial(Rules.paper(), 3).play([0, 1, 2]), np.array([False, True, True])
    assert list(positions.take(mask)) == [State.from_moves("5x5", [move]) for move in (1, 2)]
    positions.put(mask, Positions.initial(Rules.paper(), 2))
    assert [state == State.initial("5x5") for state in positions] == mask.tolist()
    with pytest.raises(ValueError, match="not 2 of paper-8x8"):
        positions.put(mask, Positions.initial(Rules.paper(8, 8), 2))


def test_rules_can_be_typed_carelessly():
    assert Rules.parse(" Classic 9 X 6 ") == Rules.parse("classic") == Rules.classic()
    assert Rules.parse("7x7") == Rules.paper(7, 7)


def test_positions_are_chosen_and_joined_as_a_list_would_be():
    positions = Positions.from_moves("classic 3x3", [[cell, 8] for cell in range(5)])
    states = list(positions)
    for which in (slice(1, 3), slice(None, None, -2), [4, 0], np.array([-1]), np.arange(5) % 2 == 0, []):
        assert list(positions[which]) == [states[i] for i in np.arange(5)[which]]
    assert positions[np.int64(-1)] == states[-1]
    assert positions[0].last_move == 8
    joined = positions[:2] + Positions.initial("classic-3x3", 1) + positions[2:]
    assert list(joined) == [*states[:2], State.initial("classic-3x3"), *states[2:]]
    assert list(joined.play([7] * 6))[3] == states[2].play(7)
    assert list(Positions.from_boards("classic-3x3", positions.boards(), positions.players)) == states
    with pytest.raises(ValueError, match="same rules"):
        positions + Positions.initial("3x3", 1)
    with pytest.raises(IndexError):
        positions[[0.5]]


@pytest.mark.parametrize("rules", ["paper-4x4", "classic-3x4"])
def test_a_loaded_cell_is_one_whose_move_explodes(rules):
    state, rng, seen = State.from_moves(rules, [0, 11]), np.random.default_rng(0), set()
    while state.winner is None:
        loaded = is_loaded(state.orbs, state.rules.critical_mass).ravel()
        for move in state.legal_moves():
            assert loaded[move] == (len(state.waves(move)) > 1)
            seen.add(bool(loaded[move]))
        state = state.play(rng.choice(state.legal_moves()))
    assert seen == {False, True}
