"""Measure how long agents take to move, and how much time a match adds on top of that."""

import runpy
import tempfile
import time
from pathlib import Path

import numpy as np
from timing import REPEATS, fastest, on_one_core, print_rows

from chain_reaction_agents import evaluate, place
from chain_reaction_agents.reporting.tables import duration
from chain_reaction_env import State, make_agent

# How many games to time under each set of rules. Larger boards get fewer, since their games are slower.
WHOLE_GAMES = {
    "paper-5x5": 400,
    "paper-7x7": 60,
    "classic-5x5": 200,
    "classic-9x6": 20,
    "classic-8x8": 12,
    "paper-9x9": 10,
}


def select_move_time(spec: str, rules: str = "5x5", count: int = 2000) -> float:
    """Return the mean time of `select_move` on `count` positions: every seventh position of random games."""
    games = evaluate("random", "random", 2, rules=rules, empty_games=count // 8).games
    move_lists = [game.moves[:ply] for game in games for ply in range(3, len(game.moves), 7)]
    states = [State.from_moves(rules, moves) for moves in move_lists[:count]]
    agent = make_agent(spec, seed=0)
    return fastest(lambda: [agent.select_move(state) for state in states]) / len(states)


def match_overhead() -> float:
    """Return the time of a whole match, divided by the time that its agents spent choosing moves."""
    evaluate("minimax", games=2)  # loads the book and the kernels
    started = time.perf_counter()
    games = evaluate("minimax", "minimax:heuristic=orb", 1000, empty_games=0, threads=1).games
    return (time.perf_counter() - started) / sum(sum(game.seconds) for game in games)


def policy_overhead() -> str:
    """Time a two-layer network in a 1,000-game match. Return `PolicyAgent`'s time per move, and the network's own."""
    import torch

    class Timed(torch.nn.Sequential):
        seconds = 0.0

        def __call__(self, observations: torch.Tensor) -> torch.Tensor:
            started = time.perf_counter()
            logits = super().__call__(observations)
            Timed.seconds += time.perf_counter() - started
            return logits

    def once() -> tuple[float, float]:
        Timed.seconds = 0
        games = evaluate(network, "random", 1000, empty_games=0, threads=1).games
        moves = sum(game.moves_by(game.seat) for game in games)
        seconds = sum(game.seconds[game.seat] for game in games)
        return (seconds - Timed.seconds) / moves, Timed.seconds / moves

    torch.set_num_threads(1)
    # The 175 inputs are the 7 planes of a 5x5 observation, and the 25 outputs are the cells' logits.
    network = Timed(torch.nn.Flatten(), torch.nn.Linear(175, 128), torch.nn.ReLU(), torch.nn.Linear(128, 25))
    overhead, network_time = min(once() for _ in range(REPEATS))
    return f"{duration(overhead)}, {duration(network_time)}"


def placement_time() -> float:
    """Return the time that `place` takes to rate an agent, divided by the time of a 1,000-game match."""
    placing = fastest(lambda: place("ppo", threads=1), repeats=3)
    playing = fastest(lambda: evaluate("ppo", empty_games=0, threads=1), repeats=3)
    return placing / playing


def referee_overhead() -> float:
    """Return the seconds that a time limit adds to each move. A referee then runs the agent in a separate process."""

    def match(games: int, move_seconds: float | None) -> np.ndarray:
        """Return the seconds of a match and the number of moves that the agent made in it."""
        started = time.perf_counter()
        agent = file if move_seconds else lambda observation, mask: mask.argmax()
        played = evaluate(agent, "random", games, empty_games=0, move_seconds=move_seconds, threads=1).games
        return np.array([time.perf_counter() - started, sum(game.moves_by(game.seat) for game in played)])

    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder, "entry.py")
        file.write_text("def agent(observation, mask): return mask.argmax()")
        # Warm up both ways of playing.
        match(2, move_seconds=1)
        match(2, move_seconds=None)
        # Subtracting a two-game match removes the time that it takes to start a match.
        refereed, moves = match(2000, move_seconds=1) - match(2, move_seconds=1)
        plain, _ = match(2000, move_seconds=None) - match(2, move_seconds=None)
    return (refereed - plain) / moves


def file_overhead() -> float:
    """Time a match with a network loaded from a `.py` file, and divide by the time with the network passed directly."""
    code = """
import torch
torch.set_num_threads(1)
agent = torch.nn.Sequential(torch.nn.Flatten(), torch.nn.Linear(175, 128), torch.nn.ReLU(), torch.nn.Linear(128, 25))
"""

    def match(agent: object) -> float:
        return fastest(lambda: evaluate(agent, "random", 1000, threads=1))

    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder, "entry.py")
        file.write_text(f"import torch\ntorch.manual_seed(0){code}")
        return match(make_agent(file)) / match(runpy.run_path(str(file))["agent"])


def search_at_equal_time() -> str:
    """Return the score of `search` against depth-7 minimax, when both take about the same time for a move."""
    rival = "minimax:depth=7,heuristic=orb"
    rival_seconds = evaluate(rival, "search:nodes=5000", 100, empty_games=0, threads=1).seconds_per_move[0]
    seconds = 0.8 * rival_seconds  # `search` overruns its limit a little, since it checks the clock only now and then
    match = evaluate(f"search:seconds={seconds}", rival, 1000, empty_games=0, threads=1)
    times = " against ".join(map(duration, match.seconds_per_move))
    return "{:.1%} ({:.1%} to {:.1%}), at {} a move".format(match.score, *match.interval, times)


def move_time_in_games(agent: object, rules: str, games: int) -> float:
    """Return the agent's mean time for a move, in games from the empty board against minimax with the Orb heuristic."""

    def once() -> float:
        match = evaluate(agent, "minimax:heuristic=orb", 2, rules=rules, part="training", empty_games=games, threads=1)
        return match.seconds_per_move[0]

    return min(once() for _ in range(3))


def orbs(board: np.ndarray, critical_mass: np.ndarray) -> int:
    return board.sum()


def own_heuristic_rows() -> dict[str, str]:
    """Time minimax with a heuristic that a user has written."""
    make_agent("minimax", heuristic=lambda board, critical_mass: 0).select_move(State.initial("5x5"))  # loads Numba
    started = time.perf_counter()
    agent = make_agent("minimax", heuristic=orbs)
    agent.select_move(State.initial("5x5"))
    first_move_time = time.perf_counter() - started
    times = move_time_in_games(agent, "paper-5x5", 200), move_time_in_games(agent, "classic-9x6", 2)
    return {
        "A depth-5 move with your own heuristic `board.sum()`: on paper 5x5, and on classic 9x6": ", ".join(
            map(duration, times)
        ),
        "Time to compile a new heuristic and play the first move with it": f"{first_move_time:.2f} s",
    }


def minimax_rows() -> dict[str, str]:
    rows = {}
    for rules, games in WHOLE_GAMES.items():
        seconds = move_time_in_games("minimax:heuristic=orb", rules, games)
        rows[f"A depth-5 Orb move in whole games on {rules}"] = duration(seconds)
    return rows


def match_rows() -> dict[str, str]:
    return {
        "One call of `select_move` at depth 5: for Orb, and for Cell": ", ".join(
            duration(select_move_time(f"minimax:heuristic={name}")) for name in ("orb", "cell")
        ),
        "Time of a 1,000-game match at depth 5, relative to its agents' thinking time": f"{match_overhead():.2f}x",
        "Time for a move by a two-layer MLP: the overhead of `PolicyAgent`, and the MLP itself": policy_overhead(),
        "Time to give `ppo` an Elo rating with `place`, relative to a 1,000-game match": f"{placement_time():.2f}x",
        "Time of a match with a network in a `.py` file, relative to the plain network": f"{file_overhead():.2f}x",
        "The referee's overhead for a move": duration(referee_overhead()),
        "Score of `search` against depth-7 Orb in equal time": search_at_equal_time(),
    }


def main() -> None:
    with on_one_core():
        print_rows(minimax_rows() | own_heuristic_rows() | match_rows())
