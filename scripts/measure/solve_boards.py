"""Solve small boards, and print the table that is in docs/solution.md.

    python scripts/measure/solve_boards.py [RULES]...

Each board gets up to 30 minutes and 16 GB. Every proof is verified before its row is printed. If you name no rules, the
script also redraws that page's picture.
"""

import sys
from pathlib import Path

import numpy as np
from PIL import Image

from chain_reaction_agents import solve
from chain_reaction_agents.solving.known_wins import shipped_proof
from chain_reaction_env import Rules, State
from chain_reaction_env.game import render

PAPER = ["2x2", "3x3", "3x4", "4x4", "4x5", "5x5", "5x5-lost", "6x6"]
BOARDS = PAPER + [f"classic-{size}" for size in ("2x2", "2x3", "2x4", "2x5", "2x6", "2x7", "3x3", "3x4")]
HEADER = ["Rules", "Winner", "Positions searched", "Seconds", "Positions in the proof", "Longest game"]
MARGIN = 14  # the white pixels around each board in the picture


def print_row(cells: list[str]) -> None:
    print("| " + " | ".join(cells) + " |", flush=True)


def table_row(rules: Rules) -> list[str]:
    solution = solve(State.initial(rules), seconds=1800, megabytes=16_000, threads=1, progress=True)
    effort = f"{solution.nodes:,}", f"{solution.seconds:.1f}"
    if solution.winner is None:
        return [str(rules), f"unknown: out of {solution.stopped_by}", *effort, "", ""]
    verified = solution.proof().verify()
    winner = ("first", "second")[solution.winner]
    return [str(rules), winner, *effort, f"{verified.positions:,}", str(verified.longest_game)]


def draw_replies(path: Path) -> None:
    """Draw the winning reply to each of the 25 first moves, as a 5x5 grid of boards.

    The board at a given row and column of the grid shows the reply to a first move in that row and column.
    """
    rules = Rules.paper()
    proof = shipped_proof(rules)
    boards = []
    for first_move in range(rules.cells):
        state = State.initial(rules).play(first_move)
        state = state.play(proof.reply(state))
        picture = render.picture(state.orbs, state.owners, state.last_move)
        boards.append(np.pad(picture, ((MARGIN, MARGIN), (MARGIN, MARGIN), (0, 0)), constant_values=255))
    grid_rows = [np.hstack(boards[first : first + rules.cols]) for first in range(0, rules.cells, rules.cols)]
    grid = Image.fromarray(np.vstack(grid_rows))
    grid.reduce(factor=3).quantize(colors=128).save(path)


if not sys.argv[1:]:
    draw_replies(Path(__file__).parents[2] / "docs" / "images" / "replies.png")
print_row(HEADER)
print_row(["---"] * len(HEADER))
for name in sys.argv[1:] or BOARDS:
    print_row(table_row(Rules.parse(name)))
