"""Rebuild the solved positions that `evaluate --blunders` uses: python scripts/measure/make_puzzles.py

Games from the empty board supply them, since small armies are what a solver can settle move by move.
No learned agent plays or filters, so the choice favours none.
"""

import itertools
import random

import numpy as np

from chain_reaction_agents import Game, evaluate, solve
from chain_reaction_agents.kernels.minimax import WIN
from chain_reaction_agents.players.minimax import minimax_values
from chain_reaction_agents.solving.puzzles import GRADES, PUZZLE_FILE, Puzzle, grade, save_puzzles, winning_moves
from chain_reaction_env import Positions, State

QUOTAS = dict(zip(GRADES, (300, 380, 230, 110), strict=True))  # long wins are the hardest to come by
# The solver's budgets, in positions
FIRST_LOOK = 1000
EACH_MOVE = 6000
PLAYERS = ["random", "minimax:depth=2", "minimax:depth=3", "minimax:depth=2,heuristic=orb"]

rng = random.Random(0)
seen = set()
puzzles = {length: [] for length in GRADES}


def needs_more(length: str) -> bool:
    return len(puzzles[length]) < QUOTAS[length]


def puzzle_from(game: Game) -> Puzzle | None:
    """At most one position of a game, so that the positions are independent samples."""
    states = list(itertools.accumulate(game.moves[:-1], State.play, initial=State.initial(game.rules)))
    positions = Positions.of(states)
    children, parents, _ = positions.children()
    # Such positions are rare, so the solver sees only those that a short search has mostly settled.
    losing = np.bincount(parents, minimax_values(children, 5, "orb", WIN - 1, WIN) >= WIN)
    others = np.bincount(parents) - losing
    sharp = np.flatnonzero((losing > 0) & (others > 0) & (others <= 3)).tolist()
    keys = {index: positions.take([index]).canonical()[0] for index in sharp}
    for index in rng.sample(sharp, len(sharp)):
        if keys[index] not in seen:
            seen.add(keys[index])
            state = states[index]
            wanted = solve(state, None, nodes=FIRST_LOOK).outcome == "win" and needs_more(grade(state))
            winning = winning_moves(state, EACH_MOVE) if wanted else None
            if winning:
                return Puzzle(game.moves[:index], winning, grade(state))
    return None


for seed, agent in enumerate(itertools.cycle(PLAYERS)):
    for game in evaluate(agent, agent, games=2, seed=seed, empty_games=200, threads=1).games:
        puzzle = None if game.opening else puzzle_from(game)
        if puzzle:
            puzzles[puzzle.grade].append(puzzle)
    print({length: len(found) for length, found in puzzles.items()}, flush=True)
    if not any(map(needs_more, GRADES)):
        break
save_puzzles(itertools.chain(*puzzles.values()), PUZZLE_FILE)
