"""Entries as students hand them in: a folder with an agent.py."""

import textwrap
from pathlib import Path

from chain_reaction_agents import round_robin

FULLEST = "return max(state.legal_moves(), key=lambda move: state.orbs.flat[move])"


def entry(name, top="", move=FULLEST, **files):
    """`top` is the file's beginning, and `move` the body of `select_move`."""
    method = textwrap.indent(textwrap.dedent(move), " " * 8)
    files["agent.py"] = f"{textwrap.dedent(top)}\nclass agent:\n    def select_move(self, state):\n{method}\n"
    for file, text in files.items():
        path = Path("entries", name, file)
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(textwrap.dedent(text), encoding="utf-8")
    return str(Path("entries", name, "agent.py"))


def cup(agents, **given):
    return round_robin(agents, **{"games": 2, "anchor": "random", "rules": "4x4", "move_seconds": 30} | given)
