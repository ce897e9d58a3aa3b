"""The table and the picture of docs/solution.md: python scripts/measure/solve_boards.py [RULES]...

Each board gets 30 minutes and 16 GB. Every proof is checked before its row is printed.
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


def row(rules: Rules) -> str:
    solution = solve(State.initial(rules), seconds=1800, megabytes=16_000, threads=1, progress=True)
    if solution.winner is None:
        result = [f"unknown: out of {solution.stopped_by}", "", ""]
    else:
        verified = solution.proof().verify()
        result = [("first", "second")[solution.winner], f"{verified.positions:,}", str(verified.longest_game)]
    return (
        "| " + " | ".join([str(rules), result[0], f"{solution.nodes:,}", f"{solution.seconds:.1f}", *result[1:]]) + " |"
    )


def draw_replies(path: Path) -> None:
    """A 5x5 grid of boards: each opening in its own place, with the reply marked."""
    rules = Rules.paper()
    proof = shipped_proof(rules)
    replies = [state.play(proof.reply(state)) for state in map(State.initial(rules).play, range(25))]
    boards = [
        np.pad(render.picture(s.orbs, s.owners, s.last_move), ((14, 14), (14, 14), (0, 0)), constant_values=255)
        for s in replies
    ]
    sheet = np.vstack([np.hstack(boards[first : first + 5]) for first in range(0, 25, 5)])
    Image.fromarray(sheet).reduce(3).quantize(128).save(path)


if not sys.argv[1:]:
    draw_replies(Path(__file__).parents[2] / "docs" / "images" / "replies.png")
print(
    "| Rules | Winner | Positions searched | Seconds | Positions in the proof | Longest game |\n" + "| --- " * 6 + "|"
)
for name in sys.argv[1:] or BOARDS:
    print(row(Rules.parse(name)), flush=True)
