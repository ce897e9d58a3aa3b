"""How often `review` finds a planted blunder, for docs/baselines.md: python scripts/measure/check_review.py [PART]

`value` plays itself from the book. Once in each game, where its chance of winning is over a half, the first agent
plays a random one of the moves that it knows to cost at least 30 points of that chance.
"""

import sys
import time

import numpy as np

from chain_reaction_agents import Game, review
from chain_reaction_env import Book, Rules, State, make_agent

PART = sys.argv[1] if sys.argv[1:] else "evaluation"
GAMES = 100
COST = 0.3
rng = np.random.default_rng(0)
value = make_agent("value", seed=0)


def blunder_in(state: State) -> int | None:
    chances = {move: value.prospects(worth) for move, worth in value.move_values(state).items()}
    best = max(chances.values())
    bad = [move for move, chance in chances.items() if chance <= best - COST]
    return int(rng.choice(bad)) if bad and best > 0.5 else None


def lost_game(rules: Rules, opening: tuple[int, ...], seat: int) -> tuple[Game, int] | None:
    """With the ply of its blunder."""
    moves = list(opening)
    state = State.from_moves(rules, opening)
    earliest = len(opening) + rng.integers(60)
    planted = None
    while state.winner is None and len(moves) < rules.max_moves:
        move = None
        if planted is None and state.player == seat and len(moves) >= earliest:
            move = blunder_in(state)
            planted = None if move is None else len(moves)
        moves.append(value.select_move(state) if move is None else move)
        state = state.play(moves[-1])
    if planted is None or state.winner != 1 - seat:
        return None
    return Game.of(rules, ["value", "value"], moves, opening=len(opening), number=seat), planted


for rules in Rules.paper(), Rules.classic(9, 6):
    lost = []
    for number, opening in enumerate(Book.shipped(rules).openings(PART)):
        if found := lost_game(rules, opening, number % 2):
            lost.append(found)
        if len(lost) == GAMES:
            break
    games, plies = zip(*lost, strict=True)
    review(games[0])  # which loads the kernels
    started = time.perf_counter()
    mistakes = review(games, threads=1)
    seconds = time.perf_counter() - started
    blamed = {mistake.game.moves: mistake.ply for mistake in mistakes}
    named = sum(blamed.get(game.moves) == ply for game, ply in zip(games, plies, strict=True))
    print(f"{rules}: it names the blunder in {named} of {len(games)} lost games, in {seconds:.1f} s of one core")
