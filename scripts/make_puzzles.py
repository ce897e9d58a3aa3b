"""Rebuild the solved positions that `evaluate --blunders` uses: python scripts/make_puzzles.py"""

import collections
import itertools
import random

from chain_reaction_agents import evaluate, solve
from chain_reaction_agents.solving.puzzles import GRADES, PUZZLE_FILE, Puzzle, grade, save_puzzles, winning_moves
from chain_reaction_env import Positions, State

EACH_GRADE = 300
FIRST_LOOK, EACH_MOVE = 3000, 15_000  # the solver's budgets, in positions

rng, puzzles, seen = random.Random(0), collections.defaultdict(list), set()
pairings = itertools.cycle(
    itertools.product(["minimax:depth=3", "minimax:heuristic=orb", "search:nodes=300"], repeat=2)
)
for seed, agents in enumerate(pairings):
    for game in evaluate(*agents, games=100, seed=seed, empty_games=0).games:
        # At most one position of a game, so that they are independent samples.
        for ply in rng.sample(range(game.opening, len(game.moves)), min(12, len(game.moves) - game.opening)):
            state = State.from_moves(game.rules, game.moves[:ply])
            key = Positions.of([state]).canonical()[0]
            if key in seen or state.player != game.winner or solve(state, None, nodes=FIRST_LOOK).outcome != "win":
                continue
            seen.add(key)
            length = grade(state)
            winning = len(puzzles[length]) < EACH_GRADE and winning_moves(state, EACH_MOVE)
            if winning and len(winning) < len(state.legal_moves()):
                puzzles[length].append(Puzzle(game.moves[:ply], winning, length))
                break
    print({length: len(puzzles[length]) for length in GRADES}, flush=True)
    if all(len(puzzles[length]) == EACH_GRADE for length in GRADES):
        break
save_puzzles((puzzle for length in GRADES for puzzle in puzzles[length]), PUZZLE_FILE)
