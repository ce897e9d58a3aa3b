"""Measure the time and memory of a tournament for a class of 60 students. docs/performance.md has the results.

    python scripts/measure/measure_tournament.py [ENTRIES] [GAMES]

An entry is one student's agent. The memory figure is the total for this process and the entries' processes. Memory that
several processes share is counted once, which works only on Linux.
"""

import contextlib
import sys
import tempfile
import threading
import time
from pathlib import Path

import psutil

from chain_reaction_agents import round_robin

ENTRIES = int(sys.argv[1]) if sys.argv[1:] else 60
GAMES = int(sys.argv[2]) if sys.argv[2:] else 2
# The source code of every entry. `str.format` gives each entry its own `seed`.
CODE = """
import numpy as np
class agent:
    def __init__(self):
        self.table = np.random.default_rng({seed}).random(2**17)  # a megabyte, made anew for each pairing
    def select_move(self, state):
        def worth(move):
            lead = state.play(move).board.sum() * (1, -1)[state.player]
            return lead + self.table[move]
        return max(state.legal_moves(), key=worth)
"""
gigabytes = []
finished = threading.Event()


def sample_memory(record: Path) -> None:
    """Add the memory in use to `gigabytes` every ten seconds, until the tournament ends."""
    while not finished.wait(10):
        with contextlib.suppress(psutil.Error):
            processes = [psutil.Process(), *psutil.Process().children(recursive=True)]
            if record.exists():  # the first game has been recorded, so every entry has started
                gigabytes.append(sum(process.memory_full_info().pss for process in processes) / 2**30)


with tempfile.TemporaryDirectory() as folder:
    files = [Path(folder, str(number), "agent.py") for number in range(ENTRIES)]
    for number, file in enumerate(files):
        file.parent.mkdir()
        file.write_text(CODE.format(seed=number))
    record = Path(folder, "cup", "games.jsonl")
    started = time.perf_counter()
    threading.Thread(target=sample_memory, args=[record], daemon=True).start()
    standings = round_robin(files, GAMES, anchor="random", move_seconds=1, record=record)
    seconds = time.perf_counter() - started
    finished.set()

games = sum(len(match.games) for match in standings.matches)
# `game.opening` counts the moves that came from the opening book, which no entry played.
moves = sum(len(game.moves) - game.opening for match in standings.matches for game in match.games)
print(f"{games:,} games and {moves:,} moves in {seconds:.0f} s, with {sum(standings.forfeits.values())} forfeits")
print(f"At most {max(gigabytes):.2f} GB. Every ten seconds: {' '.join(f'{each:.2f}' for each in gigabytes)}")
