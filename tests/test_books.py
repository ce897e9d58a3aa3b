import itertools
import json

import gymnasium as gym
import numpy as np
import pytest
from helpers import ID, SAMPLES

from chain_reaction_agents import evaluate, make_book, round_robin
from chain_reaction_agents.arena.matches.exposure import share_reached
from chain_reaction_agents.learning.run import Run
from chain_reaction_agents.learning.settings import ALGORITHMS
from chain_reaction_env import IDS, Book, Rules, make_agent
from chain_reaction_env.game.book import PARTS


def keys(book, part):
    """Each opening's board, the same for all its reflections and rotations."""

    def images(state):
        board = state.board * (1 - 2 * state.player)
        turns = [np.rot90(side, k) for side in (board, board.T) for k in range(4)]
        return min(turn.tobytes() for turn in turns if turn.shape == board.shape)

    return [images(state) for state in book.positions(part)]


@pytest.mark.parametrize("rules", IDS.values(), ids=str)
def test_shipped_books_are_large_and_their_parts_share_nothing(rules):
    book = Book.shipped(rules)
    everything = [key for part in PARTS for key in keys(book, part)]
    assert (len(book.training), len(book.validation), len(book.evaluation)) == (8000, 1000, 4000)
    assert len(set(everything)) == len(everything)


@pytest.mark.parametrize("rules", IDS.values(), ids=str)
def test_shipped_books_pass_the_checks_of_a_users_book(rules, tmp_path):
    book = Book.shipped(rules)
    book.save(tmp_path / "book.json")
    assert Book.load(tmp_path / "book.json") == book


@pytest.mark.slow
def test_the_5x5_book_is_fair_to_the_mover():
    games = evaluate("minimax", "minimax", 2000, empty_games=0).games
    assert 0.45 < np.mean([game.score(game.opening % 2) for game in games]) < 0.55


@pytest.mark.slow
def test_self_play_seldom_meets_the_evaluation_openings_and_often_meets_short_ones():
    book, value = Book.shipped("5x5"), make_agent("value:depth=1")
    short = Book(book.rules, 0, tuple(o[:8] for o in book.training), tuple(o[:11] for o in book.evaluation))
    long_met, short_met = (share_reached(b, value, b.positions("training"), 24, games=20_000) for b in (book, short))
    assert long_met < 0.005
    assert short_met > 0.2


def test_the_share_met_counts_reflections_and_nothing_else():
    # Under the paper's rules the only move after [6, 18] is 6, which is also [8, 16, 8] in a mirror.
    book = Book(Rules.paper(), 0, ((6, 18),), ((8, 16, 8), (6, 18, 6), (6, 19, 6), (7, 18, 7)))
    assert share_reached(book, make_agent("random"), book.positions("training"), plies=1, games=10) == 0.5


@pytest.mark.parametrize("rules", ["paper-2x2", "classic-2x2", "paper-3x4", "classic-6x6"])
def test_a_book_is_made_from_a_seed_for_any_rules(rules, tmp_path):
    book = make_book(rules, 1, 20, 10)
    book.save(tmp_path / "book.json")
    assert Book.load(tmp_path / "book.json") == book == make_book(Rules.parse(rules), 1, 20, 10)
    everything = [key for part in PARTS for key in keys(book, part)]
    assert len(set(everything)) == len(everything)


def test_no_seed_trains_on_what_another_evaluates():
    first, second = (make_book("3x3", seed, 300, 300) for seed in (0, 1))
    for a, b in itertools.product(PARTS, PARTS):
        assert bool(set(keys(first, a)) & set(keys(second, b))) == (a == b)


def test_results_say_when_training_reaches_the_openings(cli):
    small, old = make_book("3x3", 0, 200, 100), Book.load(SAMPLES / "book-1.json")
    assert small.met > 0.3
    assert "too small" in repr(small)
    assert "too small" in cli("openings", "b.json", "--rules", "2x3")
    for book in (small, old):
        assert "may score by memory" in str(evaluate("random", games=2, book=book))
        assert "may score by memory" in str(round_robin(["random"], 2, book=book))
    assert "may score by memory" in cli("evaluate", "random", "random", "minimax", "--games", 2, "--book", "b.json")
    assert "Caution" not in str(evaluate("random", games=2))


@pytest.mark.parametrize("part", PARTS)
def test_a_match_plays_the_part_that_it_is_given(cli, part):
    result, openings = evaluate("random", "random", 40, part=part, empty_games=0), getattr(Book.shipped("5x5"), part)
    assert all(game.moves[: game.opening] in openings for game in result.games)
    assert ("for tuning" in str(result)) == (part != "evaluation")
    assert json.loads(cli("evaluate", "random", "--games", 2, "--part", part.upper(), "--json"))["part"] == part


def test_a_book_of_version_1_says_that_it_has_no_validation_part():
    with pytest.raises(ValueError, match="no validation part"):
        evaluate("random", book=SAMPLES / "book-1.json", part="validation")


@pytest.fixture
def parts_read(monkeypatch):
    """Which parts of a book are read from now on."""
    read = set()
    Book.shipped("5x5")  # loading it is not a use of its parts

    def spy(self, name):
        if name in PARTS:  # of any book: caches may hold several copies of this one
            read.add(name)
        return object.__getattribute__(self, name)

    monkeypatch.setattr(Book, "__getattribute__", spy)
    return read


@pytest.mark.parametrize("algo", ALGORITHMS)
@pytest.mark.slow
def test_no_trainer_reads_the_evaluation_part(tmp_path, parts_read, algo):
    size = {} if algo == "value" else {"channels": 4, "blocks": 1}
    assert Run(tmp_path, algo=algo, steps=1, threads=1, **size).train()
    assert parts_read == {"training", "validation"}


def test_the_callback_reads_the_validation_part_alone(parts_read):
    from sb3_contrib import MaskablePPO

    from chain_reaction_agents.sb3 import MatchCallback

    MaskablePPO("MlpPolicy", gym.make(ID), n_steps=64, n_epochs=1).learn(64, MatchCallback("random", 64, games=2))
    assert parts_read == {"validation"}
    evaluate("random", games=2)
    assert parts_read == {"validation", "evaluation"}
