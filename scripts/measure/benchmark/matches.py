"""The time of a move, and what a match adds to it."""

import runpy
import tempfile
import time
from pathlib import Path

import numpy as np
from timing import REPEATS, fastest, on_one_core, print_rows

from chain_reaction_agents import evaluate, place
from chain_reaction_agents.reporting.tables import duration
from chain_reaction_env import State, make_agent

WHOLE_GAMES = {
    "paper-5x5": 400,
    "paper-7x7": 60,
    "classic-5x5": 200,
    "classic-9x6": 20,
    "classic-8x8": 12,
    "paper-9x9": 10,
}


def seconds_a_move(spec: str, rules: str = "5x5", plies: int | None = None, count: int = 2000) -> float:
    """On every seventh position of random games, or of their first `plies`."""
    games = evaluate("random", "random", 2, rules=rules, empty_games=count // 8).games
    lines = [game.moves[:ply] for game in games for ply in range(3, len(game.moves[:plies]), 7)]
    states = [State.from_moves(rules, line) for line in lines[:count]]
    agent = make_agent(spec, seed=0)
    return fastest(lambda: [agent.select_move(state) for state in states]) / len(states)


def match_overhead() -> float:
    """A match's time over the time that its agents spent searching."""
    evaluate("minimax", games=2)  # loads the book and the kernels
    started = time.perf_counter()
    games = evaluate("minimax", "minimax:heuristic=orb", 1000, empty_games=0, threads=1).games
    return (time.perf_counter() - started) / sum(sum(game.seconds) for game in games)


def policy_overhead() -> str:
    """What `PolicyAgent` adds to each move of a two-layer MLP, in a 1,000-game match."""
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
        moves = sum(g.moves_by(g.seat) for g in games)
        seconds = sum(g.seconds[g.seat] for g in games)
        return (seconds - Timed.seconds) / moves, Timed.seconds / moves

    torch.set_num_threads(1)
    network = Timed(torch.nn.Flatten(), torch.nn.Linear(175, 128), torch.nn.ReLU(), torch.nn.Linear(128, 25))
    return ", ".join(map(duration, min(once() for _ in range(REPEATS))))


def placement_time() -> float:
    return fastest(lambda: place("ppo", threads=1), repeats=3) / fastest(
        lambda: evaluate("ppo", empty_games=0, threads=1), repeats=3
    )


def referee_overhead() -> float:
    """The seconds that a process and a clock add to each move of a function, leaving out its start."""

    def match(games: int, move_seconds: float | None) -> np.ndarray:
        started = time.perf_counter()
        agent = file if move_seconds else lambda observation, mask: mask.argmax()
        played = evaluate(agent, "random", games, empty_games=0, move_seconds=move_seconds, threads=1).games
        return np.array([time.perf_counter() - started, sum(game.moves_by(game.seat) for game in played)])

    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder, "entry.py")
        file.write_text("def agent(observation, mask): return mask.argmax()")
        match(2, 1), match(2, None)
        (refereed, moves), (plain, _) = (match(2000, seconds) - match(2, seconds) for seconds in (1, None))
    return (refereed - plain) / moves


def file_over_object() -> float:
    """A network's 1,000-game match from its file, over the same from the object. Start-up is left out."""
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
    """`search` gets a limit a little under depth 7's mean, since it looks at the clock only now and then."""
    rival = "minimax:depth=7,heuristic=orb"
    seconds = 0.8 * evaluate(rival, "search:nodes=5000", 100, empty_games=0, threads=1).seconds_per_move[0]
    match = evaluate(f"search:seconds={seconds}", rival, 1000, empty_games=0, threads=1)
    times = " against ".join(map(duration, match.seconds_per_move))
    return "{:.1%} ({:.1%} to {:.1%}), at {} a move".format(match.score, *match.interval, times)


def in_whole_games(agent: object, rules: str, games: int) -> float:
    """The seconds of one of its moves, in games against Orb from the empty board."""

    def once() -> float:
        match = evaluate(agent, "minimax:heuristic=orb", 2, rules=rules, part="training", empty_games=games, threads=1)
        return match.seconds_per_move[0]

    return min(once() for _ in range(3))


def orbs(board: np.ndarray, critical_mass: np.ndarray) -> int:
    return board.sum()


def own_heuristic() -> dict[str, str]:
    make_agent("minimax", heuristic=lambda board, critical_mass: 0).select_move(State.initial("5x5"))  # loads Numba
    started = time.perf_counter()
    agent = make_agent("minimax", heuristic=orbs)
    agent.select_move(State.initial("5x5"))
    ready = time.perf_counter() - started
    times = in_whole_games(agent, "paper-5x5", 200), in_whole_games(agent, "classic-9x6", 2)
    return {
        "A depth-5 move with your own heuristic `board.sum()`: on paper 5x5, and on classic 9x6": ", ".join(
            map(duration, times)
        ),
        "Time to compile a new heuristic and play the first move with it": f"{ready:.2f} s",
    }


def minimax_rows() -> dict[str, str]:
    rows = {}
    for rules, games in WHOLE_GAMES.items():
        seconds = in_whole_games("minimax:heuristic=orb", rules, games)
        rows[f"A depth-5 Orb move in whole games on {rules}"] = duration(seconds)
    return rows


def match_rows() -> dict[str, str]:
    return {
        "One call of `select_move` at depth 5: for Orb, and for Cell": ", ".join(
            duration(seconds_a_move(f"minimax:heuristic={h}")) for h in ("orb", "cell")
        ),
        "Time of a 1,000-game match at depth 5, relative to its agents' thinking time": f"{match_overhead():.2f}x",
        "Time for a move by a two-layer MLP: the overhead of `PolicyAgent`, and the MLP itself": policy_overhead(),
        'Time of `place("ppo")`, relative to a 1,000-game match': f"{placement_time():.2f}x",
        "Time of a match with a network in a `.py` file, relative to the plain network": f"{file_over_object():.2f}x",
        "The referee's overhead for a move": duration(referee_overhead()),
        "Score of `search` against depth-7 Orb in equal time": search_at_equal_time(),
    }


def main() -> None:
    with on_one_core():
        print_rows(minimax_rows() | own_heuristic() | match_rows())
