"""Rebuild the solved positions that `evaluate --blunders` uses: python scripts/make_puzzles.py

Weak players' games supply them, since those pass through the small armies that a solver can settle move by
move. No learned agent plays or filters, so the choice favours none.
"""

import itertools
from collections.abc import Iterator, Sequence

import numpy as np

from chain_reaction_agents import Game, evaluate, solve
from chain_reaction_agents.kernels.minimax import WIN
from chain_reaction_agents.players.minimax import minimax_values
from chain_reaction_agents.solving.puzzles import GRADES, PUZZLE_FILE, Puzzle, grade, save_puzzles, winning_moves
from chain_reaction_env import Positions, State

QUOTAS = dict(zip(GRADES, (250, 350, 300, 120), strict=True))  # long wins are the hardest to come by
FIRST_LOOK, EACH_MOVE = 500, 10_000  # the solver's budgets, in positions
MOST_CELLS = 8  # of either player
PLAYERS = ["random", "minimax:depth=1"]  # each against random


def wins_within(positions: Positions, plies: int) -> np.ndarray:
    return minimax_values(positions, plies, "orb", WIN - 1, WIN) >= WIN


def traps(games: Sequence[Game]) -> Iterator[tuple[Game, int, State]]:
    """The positions, with their game and ply, in which some move loses, but not within four plies."""
    positions = Positions.initial(games[0].rules, len(games))
    for ply in range(1, max(len(game.moves) for game in games)):
        going = [i for i, game in enumerate(games) if len(game.moves) > ply]
        games = [games[i] for i in going]
        positions = positions.take(going).play([game.moves[ply - 1] for game in games])
        mine, theirs = ((positions.boards() * sign > 0).sum(axis=1) for sign in (1, -1))
        small = np.flatnonzero((mine > 1) & (np.maximum(mine, theirs) <= MOST_CELLS))
        children, parents, _ = positions.take(small).children()
        for index in small[np.unique(parents[wins_within(children, 7) & ~wins_within(children, 3)])]:
            yield games[index], ply, positions[index]


puzzles, seen = {length: [] for length in GRADES}, set()
for seed, player in enumerate(itertools.cycle(PLAYERS)):
    played = evaluate(player, "random", 2, seed, empty_games=2000, threads=1).games
    for game, ply, state in traps([game for game in played if not game.opening]):
        key = Positions.of([state]).canonical()[0]
        if key in seen or game in seen:  # one position of a game at most, so that they are independent samples
            continue
        seen.add(key)
        if solve(state, None, nodes=FIRST_LOOK).outcome == "win":
            length = grade(state)
            if len(puzzles[length]) < QUOTAS[length] and (winning := winning_moves(state, EACH_MOVE)):
                puzzles[length].append(Puzzle(game.moves[:ply], winning, length))
                seen.add(game)
    counts = {length: len(found) for length, found in puzzles.items()}
    print(counts, flush=True)
    if counts == QUOTAS:
        break
save_puzzles(itertools.chain(*puzzles.values()), PUZZLE_FILE)
