"""Rebuild the solved positions (puzzles) that `evaluate --blunders` tests an agent on.

    python scripts/measure/make_puzzles.py

The positions come from games that start on the empty board. Those games have few orbs, so the solver can find the
result of every legal move. No trained agent plays these games or selects the positions, so the puzzles favour none.
"""

import itertools
import random

import numpy as np

from chain_reaction_agents import Game, evaluate, solve
from chain_reaction_agents.kernels.minimax import WIN
from chain_reaction_agents.players.minimax import minimax_values
from chain_reaction_agents.solving.puzzles import GRADES, PUZZLE_FILE, Puzzle, grade, save_puzzles, winning_moves
from chain_reaction_env import Positions, State

# How many puzzles to collect of each grade. The grade is the length of the win, and long wins are the rarest.
QUOTAS = dict(zip(GRADES, (300, 380, 230, 110), strict=True))
# How many positions the solver may search: to prove that a position is won, and then to solve each of its moves
NODES_PER_POSITION = 1000
NODES_PER_MOVE = 6000
MAX_OTHER_MOVES = 3  # the most moves in a puzzle that do not clearly lose
PLAYERS = ["random", "minimax:depth=2", "minimax:depth=3", "minimax:depth=2,heuristic=orb"]

rng = random.Random(0)
seen_keys = set()
puzzles = {length: [] for length in GRADES}


def needs_more(length: str) -> bool:
    return len(puzzles[length]) < QUOTAS[length]


def puzzle_from(game: Game) -> Puzzle | None:
    """Look for a puzzle in a game. A game gives at most one, so that the puzzles are independent samples."""
    states = list(itertools.accumulate(game.moves[:-1], State.play, initial=State.initial(game.rules)))
    positions = Positions.of(states)
    children, parents, _ = positions.children()
    # Solving is slow, so a quick search picks the candidates: positions in which all but a few moves clearly lose.
    opponent_wins = minimax_values(children, depth=5, heuristic="orb", alpha=WIN - 1, beta=WIN) >= WIN
    losing_counts = np.bincount(parents, weights=opponent_wins)
    other_counts = np.bincount(parents) - losing_counts
    candidates = np.flatnonzero((losing_counts > 0) & (other_counts > 0) & (other_counts <= MAX_OTHER_MOVES)).tolist()
    # A position has the same key as its reflections and rotations.
    keys = {index: positions.take([index]).canonical()[0] for index in candidates}
    for index in rng.sample(candidates, len(candidates)):
        if keys[index] in seen_keys:
            continue
        seen_keys.add(keys[index])
        state = states[index]
        is_won = solve(state, seconds=None, nodes=NODES_PER_POSITION).outcome == "win"
        if is_won and needs_more(grade(state)):
            winning = winning_moves(state, NODES_PER_MOVE)
            if winning:
                return Puzzle(game.moves[:index], winning, grade(state))
    return None


for seed, agent in enumerate(itertools.cycle(PLAYERS)):
    for game in evaluate(agent, agent, games=2, seed=seed, empty_games=200, threads=1).games:
        puzzle = None if game.opening else puzzle_from(game)  # skip the games that start from the book
        if puzzle:
            puzzles[puzzle.grade].append(puzzle)
    print({length: len(found) for length, found in puzzles.items()}, flush=True)
    if not any(map(needs_more, GRADES)):
        break
save_puzzles(itertools.chain(*puzzles.values()), PUZZLE_FILE)
