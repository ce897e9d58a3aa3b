"""Measure how often `review` finds a blunder that we have planted in a game. docs/baselines.md has the results.

    python scripts/measure/check_review.py [PART]

The `value` agent plays against itself from the book's openings. Once in each game, one side throws away a winning
position: it plays a move that, by its own estimate, lowers its chance of winning by at least 30 percentage points.
PART chooses the openings: "evaluation", which is the default, "validation" or "training".
"""

import sys
import time

import numpy as np

from chain_reaction_agents import Game, review
from chain_reaction_env import Book, Rules, State, make_agent

PART = sys.argv[1] if sys.argv[1:] else "evaluation"
GAMES = 100
BLUNDER_COST = 0.3
rng = np.random.default_rng(0)
agent = make_agent("value", seed=0)


def choose_blunder(state: State) -> int | None:
    """Return a random blunder, or None if the player to move is not ahead or has no move that is bad enough."""
    chances = {move: agent.prospects(value) for move, value in agent.move_values(state).items()}
    best = max(chances.values())
    blunders = [move for move, chance in chances.items() if chance <= best - BLUNDER_COST]
    return int(rng.choice(blunders)) if blunders and best > 0.5 else None


def lost_game(rules: Rules, opening: tuple[int, ...], seat: int) -> tuple[Game, int] | None:
    """Play a game in which `seat` blunders once. Return it and the blunder's ply, or None if `seat` did not lose."""
    moves = list(opening)
    state = State.from_moves(rules, opening)
    earliest_blunder_ply = len(opening) + rng.integers(60)
    blunder_ply = None
    while state.winner is None and len(moves) < rules.max_moves:
        move = None
        if blunder_ply is None and state.player == seat and len(moves) >= earliest_blunder_ply:
            move = choose_blunder(state)
        if move is None:
            move = agent.select_move(state)
        else:
            blunder_ply = len(moves)
        moves.append(move)
        state = state.play(move)
    if blunder_ply is None or state.winner != 1 - seat:
        return None
    # In a match, a game's `number` gives the seat of the first agent, which is the one that `review` examines.
    return Game.of(rules, ["value", "value"], moves, opening=len(opening), number=seat), blunder_ply


for rules in Rules.paper(), Rules.classic(9, 6):
    lost = []
    for number, opening in enumerate(Book.shipped(rules).openings(PART)):
        if found := lost_game(rules, opening, number % 2):
            lost.append(found)
        if len(lost) == GAMES:
            break
    games, plies = zip(*lost, strict=True)
    review(games[0])  # load the compiled code before the clock starts
    started = time.perf_counter()
    mistakes = review(games, threads=1)
    seconds = time.perf_counter() - started
    blamed_plies = {mistake.game.moves: mistake.ply for mistake in mistakes}
    correct = sum(blamed_plies.get(game.moves) == ply for game, ply in zip(games, plies, strict=True))
    print(f"{rules}: it names the blunder in {correct} of {len(games)} lost games, in {seconds:.1f} s of one core")
