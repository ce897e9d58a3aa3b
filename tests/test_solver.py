import dataclasses
import functools
import json
import random
import signal
import subprocess
import sys

import numpy as np
import pytest
import reference
from helpers import COMMAND, SIGKILL, for_release, posix_only, rules_of, vectors

from chain_reaction_agents import Proof, blunders, evaluate, solve
from chain_reaction_agents.players.minimax import minimax_values
from chain_reaction_agents.plumbing.tensor_files import load_tensors, pack_tensors
from chain_reaction_agents.solving import known_wins, perfect, schedule
from chain_reaction_agents.solving.known_wins import KnownWins, shipped_proof
from chain_reaction_agents.solving.prover import Prover
from chain_reaction_agents.solving.puzzles import GRADES, shipped_puzzles
from chain_reaction_agents.solving.saved_search import SEARCH
from chain_reaction_env import Positions, Rules, State, make_agent
from chain_reaction_env.agents.base import Turns

PAPER = Rules.paper()


@pytest.mark.parametrize(
    "vector",
    [for_release(vector) if rules_of(vector) == Rules.classic(3, 4) else vector for vector in vectors("solved")],
    ids=lambda vector: str(rules_of(vector)),
)
@pytest.mark.slow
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
    [("3x3", (), 1), ("4x4", (), 1), ("5x5", (), 1), ("classic-3x3", (4,), 0), for_release("9x9", (0, 1), 0)],
)
def test_proofs_are_found_saved_and_verified(tmp_path, rules, moves, winner):
    solve(State.from_moves(rules, moves)).proof(moves).save(tmp_path / "proof")
    proof = Proof.load(tmp_path / "proof")
    assert (proof.winner, proof.verify().positions) == (winner, len(proof.replies))


def test_a_table_a_tenth_the_size_of_the_search_still_solves_6x6():
    start = State.initial("6x6")
    searched = solve(start, threads=1).nodes
    solution = solve(start, nodes=searched // 10, threads=1)
    assert solution.nodes > searched // 2  # far more than it could store
    assert solution.winner == 1
    assert solution.proof().verify().positions > 1000


@pytest.mark.parametrize("threads", [1, 2, 5])
@pytest.mark.parametrize(("rules", "winner"), [("5x5", 1), ("classic-2x5", 0)])
def test_learned_costs_and_threads_give_proofs_that_verify(monkeypatch, tmp_path, rules, winner, threads):
    monkeypatch.setattr(schedule, "_FIRST_EPOCH", 1 << 14)
    monkeypatch.setattr(schedule, "_LONGEST_SLICE", 1 << 14)
    solution = solve(State.initial(rules), 300, threads=threads, checkpoint=tmp_path / "search")
    assert "costs.0.tables" in load_tensors(tmp_path / "search", SEARCH)[0]
    assert solution.winner == winner
    assert solution.proof().verify().positions > 500


def test_wrong_guesses_cost_only_time():
    """As if hashes had collided: the table says of open positions that the attacker wins them."""
    truth = reference.winners(reference.Game.start(rules := Rules.classic(2, 4)))
    for game in random.Random(1).sample(sorted(truth), 30):
        prover, root = Prover(rules, 1 << 16), Positions.of([State.from_board(rules, game.board, game.player)])
        prover.attack(root, game.player, 200)
        guesses = prover.memory.guesses
        guesses["succeed"][::2], guesses["fail"][::2] = 0, np.inf
        guesses["succeed"][1::2], guesses["fail"][1::2] = np.inf, 0
        claims = [prover.attack(root, player, 10_000) == 0 for player in (0, 1)]
        assert not claims[1 - truth[game]]


def test_a_wrong_disproof_or_an_edited_verdict_does_not_end_a_solve(tmp_path):
    start, kept = State.initial("4x5"), tmp_path / "search"
    assert solve(start, None, nodes=200, checkpoint=kept).winner is None
    tensors, about = load_tensors(kept, SEARCH)
    about["progress"]["left"] = [0, 1]
    kept.write_bytes(pack_tensors(SEARCH, tensors, about))
    assert solve(start, checkpoint=kept, resume=True).winner == 1

    plan = schedule.SearchPlan(Positions.of([start]), Prover(start.rules, 1 << 20))
    plan.effort.left[0] = np.inf
    plan.prover.attack(plan.root, 1, 0)
    plan.prover.memory.guesses["succeed"], plan.prover.memory.guesses["fail"] = np.inf, 0
    while plan.effort.winner is None and not plan.effort.given_up:
        plan.advance(1, plan.prover.attack)
    assert plan.has_restarted
    assert plan.effort.winner == 1


@pytest.mark.parametrize("rules", ["4x4", "classic-4x4"])
def test_perfect_proves_what_solve_does_and_a_verdict_is_a_win_for_it(rules):
    moves = evaluate("minimax:depth=2", "minimax:depth=1", 2, rules=rules, empty_games=2).games[0].moves
    proven = 0
    for ply in range(len(moves) - 10, len(moves)):
        state = State.from_moves(rules, moves[:ply])
        solution = solve(state, None, nodes=300)
        if solution.outcome == "win":
            assert make_agent("perfect:nodes=300").select_move(state) == solution.move
        winner = KnownWins(300).verdict(state).winner
        if winner is not None:
            proven += 1
            agents = {winner: make_agent("perfect:nodes=300"), 1 - winner: make_agent("search:depth=5", seed=0)}
            while state.winner is None:
                state = state.play(agents[state.player].select_move(state))
            assert state.winner == winner
    assert proven >= 2


def test_a_solve_without_a_clock_repeats():
    first, second = (solve(State.initial("4x5"), None, nodes=10_000) for _ in range(2))
    assert (first.nodes, first.proof().replies) == (second.nodes, second.proof().replies)


@pytest.mark.parametrize("ending", [SIGKILL, signal.SIGINT])
@pytest.mark.slow
@posix_only
def test_a_solve_that_was_ended_resumes_to_a_proof(tmp_path, ending):
    program = f"""
import os
from chain_reaction_agents import cli
from chain_reaction_agents.solving import schedule, solver
solver._SAVE_SECONDS, solver._SAVE_SHARE = {0 if ending == SIGKILL else 1000}, 1e9
advance = schedule.SearchPlan.advance
def ending(self, *arguments):
    advance(self, *arguments)
    if self.prover.nodes > 10_000:
        os.kill(os.getpid(), {ending})
schedule.SearchPlan.advance = ending
cli.main()"""
    arguments, kept = ["solve", "--rules", "6x6", "--out", tmp_path / "proof", "--json"], tmp_path / "proof.search"
    # With luck, several threads finish before the signal.
    process = subprocess.run([sys.executable, "-c", program, *arguments, "--threads", "1"])
    before = load_tensors(kept, SEARCH)[1]
    assert process.returncode
    assert before["nodes"] > 5000
    assert not (tmp_path / "proof").exists()
    refused = subprocess.run([*COMMAND, *arguments], capture_output=True, text=True)
    assert "continue it with --resume" in refused.stderr
    done = json.loads(subprocess.run([*COMMAND, *arguments, "--resume"], capture_output=True, check=True).stdout)
    assert done["nodes"] > before["nodes"]
    assert done["seconds"] > before["progress"]["seconds"]
    assert Proof.load(tmp_path / "proof").verify().positions > 1000
    assert not kept.exists()


def test_a_saved_search_keeps_its_work_and_is_refused_where_it_does_not_belong(tmp_path):
    start, kept = State.initial("6x6"), tmp_path / "search"
    solve(start, threads=1, checkpoint=tmp_path / "whole")
    work = load_tensors(tmp_path / "whole", SEARCH)[1]["work"]
    part = solve(start, None, nodes=work // 75, checkpoint=kept)
    wins = len(load_tensors(kept, SEARCH)[0]["marks"])
    assert part.winner is None
    for state, how, message in [
        (start.play(0), {}, "another position"),
        (start, {"nodes": 10}, "raise `megabytes`"),
    ]:
        with pytest.raises(ValueError, match=message):
            solve(state, checkpoint=kept, resume=True, **how)
    damaged = bytearray(kept.read_bytes())
    damaged[-1] ^= 1
    (tmp_path / "damaged").write_bytes(damaged)
    with pytest.raises(ValueError, match="checksum"):
        solve(start, checkpoint=tmp_path / "damaged", resume=True)
    with pytest.raises(FileNotFoundError, match="no search to resume"):
        solve(start, checkpoint=tmp_path / "none", resume=True)
    resumed = solve(start, 1e-6, checkpoint=kept, resume=True)
    assert resumed.nodes == part.nodes > 10_000
    assert len(load_tensors(kept, SEARCH)[0]["marks"]) == wins > 0
    assert solve(start, checkpoint=kept, resume=True).proof().verify().positions > 1000


def test_the_checker_agrees_with_a_plain_walk_in_batches_of_any_size(monkeypatch):
    proof = solve(State.initial("classic-2x4")).proof()

    @functools.cache
    def longest(game):
        if game.winner is not None:
            return 0
        moves = game.legal() if game.player == 0 else [proof.reply(State.from_board(proof.rules, game.board, 1))]
        return 1 + max(longest(game.play(move)) for move in moves)

    expected = len(proof.replies), longest(reference.Game.start(proof.rules))
    assert proof.verify() == expected
    monkeypatch.setattr("chain_reaction_agents.solving.proof._BATCH_CELLS", 64)
    assert proof.verify() == expected
    proof.add(State.from_moves(proof.rules, [0, 7]).play(0).play(7).play(1).play(3), 1)
    with pytest.raises(ValueError, match="1 of the proof's lines can never be reached"):
        proof.verify()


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


def test_perfect_keeps_hold_of_a_win_that_its_next_solve_cannot_find(monkeypatch):
    start = State.from_moves("4x4", [12, 15, 12, 15, 13, 11, 8, 14, 13, 11, 8, 11, 13, 7, 8, 7])
    strategy = known_wins.strategy
    monkeypatch.setattr(known_wins, "strategy", lambda state, nodes: strategy(state, nodes if state == start else 1))
    later = start.play(KnownWins(100).winning_move(start)).play(7)
    assert KnownWins(100).winning_move(later) is None
    monkeypatch.setattr(perfect, "Search", lambda: make_agent("random"))  # without a proof, it would soon go wrong
    direct, with_slots = make_agent("perfect:nodes=100"), make_agent("perfect:nodes=100").with_slots(1)

    def seated(state):
        return with_slots.take_turns(Turns.of_separate_games(Positions.of([state]), np.zeros(1, np.uint64)))[0]

    for choose in (direct.select_move, seated):
        pending, seen = [start], set()
        while pending:
            after = (state := pending.pop()).play(choose(state))
            defences = set(map(after.play, after.legal_moves())) - seen
            assert all(defence.winner is None for defence in defences)
            assert len(seen) < 5000
            seen |= defences
            pending += defences


def test_a_proof_with_a_line_removed_or_a_losing_reply_is_rejected():
    proof = shipped_proof(PAPER)
    for key in random.Random(0).sample(sorted(proof.replies), 3):
        with pytest.raises(ValueError, match="no reply"):
            dataclasses.replace(proof, replies={k: m for k, m in proof.replies.items() if k != key}).verify()
    changed = dataclasses.replace(proof, replies=proof.replies | {b"." * 12 + b"c" + b"." * 12: 7})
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
    assert random_.rate > shallow.rate > deep.rate
    assert list(deep.mistakes) == [*GRADES, "all"]
    assert [len(each) for each in deep.mistakes.values()] == [300, 380, 230, 110, 1020]
    assert not deep.mistakes["1-3"].any()
    assert not deep.mistakes["5-7"].any()
