import dataclasses
import random

import numpy as np
import pytest
import reference
from helpers import rules_of, vectors

from chain_reaction_agents import Proof, blunders, solve
from chain_reaction_agents.players.minimax import minimax_values
from chain_reaction_agents.solving.perfect import shipped_proof, verdict
from chain_reaction_agents.solving.puzzles import GRADES, shipped_puzzles
from chain_reaction_env import Positions, Rules, State, make_agent
from chain_reaction_env.agents.base import Turns

PAPER = Rules.paper()


@pytest.mark.parametrize("vector", vectors("solved"), ids=lambda vector: str(rules_of(vector)))
def test_solved_vectors(vector):
    rules = rules_of(vector)
    twins = rules.symmetries.min(axis=0)
    winners = {move: solve(State.from_moves(rules, [move]), 300).winner for move in set(twins.tolist())}
    assert None not in winners.values()
    assert [move for move, twin in enumerate(twins) if winners[twin] == 0] == vector["winning_first_moves"]


@pytest.mark.parametrize("rules", ["paper-2x2", "paper-2x3", "classic-2x3", "classic-2x4"])
def test_the_solver_agrees_with_brute_force(rules):
    truth = reference.winners(reference.Game.start(Rules.parse(rules)))
    for game in random.Random(0).sample(sorted(truth), min(200, len(truth))):
        solution = solve(State.from_board(rules, game.board, game.player), None, nodes=100_000)
        assert solution.winner == truth[game]
        if solution.outcome == "win":
            after = game.play(solution.move)
            assert truth.get(after, after.winner) == game.player


def test_a_small_budget_gives_unknown_never_a_loss():
    for budget, reason in ({"nodes": 50}, "memory"), ({"seconds": 1e-6}, "time"):
        solution = solve(State.initial(PAPER), **budget)
        assert (solution.outcome, solution.move, solution.stopped_by) == ("unknown", None, reason)


@pytest.mark.parametrize(
    ("rules", "moves", "winner"),
    [("3x3", (), 1), ("4x4", (), 1), ("5x5", (), 1), ("classic-3x3", (4,), 0), ("9x9", (0, 1), 0)],
)
def test_proofs_are_found_saved_and_verified(tmp_path, rules, moves, winner):
    solve(State.from_moves(rules, moves)).proof(moves).save(tmp_path / "proof")
    proof = Proof.load(tmp_path / "proof")
    assert (proof.winner, proof.verify().positions) == (winner, len(proof.replies))


def test_perfect_beats_every_line_after_all_25_openings():
    agent, seen, pending = make_agent("perfect"), set(), [State.initial(PAPER)]
    while pending:
        state = pending.pop()
        for after in map(state.play, state.legal_moves()):
            assert after.winner is None
            key = Positions.of([after]).canonical()[0]
            if key not in seen or state == State.initial(PAPER):
                seen.add(key)
                pending.append(after.play(agent.select_move(after)))
    assert len(seen) == shipped_proof(PAPER).verify().positions > 1000


def test_perfect_keeps_hold_of_a_win_that_its_next_solve_cannot_find():
    start = State.from_moves("4x4", [11, 8, 11, 8, 15, 4, 10, 9, 10, 4, 7, 4, 10, 0])
    move = verdict(start, nodes=100)[1]
    assert verdict(start.play(move).play(0), nodes=100)[1] is None
    direct, at_table = make_agent("perfect:nodes=100"), make_agent("perfect:nodes=100").at_table(1)
    direct._search = at_table._search = make_agent("random")  # without a proof, it would soon go wrong

    def seated(state):
        return at_table.take_turns(Turns.apart(Positions.of([state]), np.zeros(1, np.uint64)))[0]

    for choose in (direct.select_move, seated):
        pending, seen = [start], set()
        while pending:
            after = (state := pending.pop()).play(choose(state))
            defences = set(map(after.play, after.legal_moves())) - seen
            assert all(defence.winner is None for defence in defences) and len(seen) < 5000
            seen |= defences
            pending += defences


def test_a_proof_with_a_line_removed_or_a_losing_reply_is_rejected():
    proof = shipped_proof(PAPER)
    for key in random.Random(0).sample(sorted(proof.replies), 3):
        with pytest.raises(ValueError, match="no reply"):
            dataclasses.replace(proof, replies={k: m for k, m in proof.replies.items() if k != key}).verify()
    opened = State.from_moves(PAPER, [12])
    changed = dataclasses.replace(proof, replies=proof.replies | {proof._key(opened): 7})
    with pytest.raises(ValueError, match="defender wins"):
        changed.verify()
    with pytest.raises(ValueError, match="no reply"):
        dataclasses.replace(proof, winner=0).verify()


def test_a_strategy_that_only_circles_is_rejected():
    """The second player never loses by it, and never has to win either."""
    rules = Rules.paper(2, 3)
    truth = reference.winners(reference.Game.start(rules))
    proof, pending = Proof(rules, (), 1), [reference.Game.start(rules)]
    while pending:
        game = pending.pop()
        if game.player == 0:
            pending += map(game.play, game.legal())
        elif proof.reply(state := State.from_board(rules, game.board, 1)) is None:
            safe = [m for m in game.legal() if truth.get(game.play(m), game.play(m).winner) != 0]
            proof.add(state, max(safe, key=lambda move: game.play(move).winner is None))
            pending.append(game.play(proof.reply(state)))
    with pytest.raises(ValueError, match="for ever"):
        proof.verify()


def test_shipped_positions_are_distinct_and_agree_with_minimax():
    puzzles = shipped_puzzles()
    positions = Positions.from_moves(PAPER, [puzzle.moves for puzzle in puzzles])
    assert len(set(positions.canonical())) == len(puzzles) >= 1000
    for puzzle, state in zip(puzzles, positions, strict=True):
        values = dict(zip(state.legal_moves(), -minimax_values(Positions.of([state]).children()[0], 6), strict=True))
        assert set() < set(puzzle.winning) < values.keys()
        assert all(abs(value) < 10_000 or (value > 0) == (move in puzzle.winning) for move, value in values.items())
        assert (max(values.values()) >= 10_000) == (puzzle.grade in ("1-3", "5-7"))


def test_blunders_fall_with_depth_and_vanish_within_its_reach():
    random_, shallow, deep = map(blunders, ["random", "minimax:depth=1", "minimax:depth=7"])
    assert random_.rate > shallow.rate > deep.rate and list(deep.mistakes) == [*GRADES, "all"]
    assert not deep.mistakes["1-3"].any() and not deep.mistakes["5-7"].any()
