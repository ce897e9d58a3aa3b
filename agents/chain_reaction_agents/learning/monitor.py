"""Watching a run: scores against the paper's agent, TensorBoard logs and the learning curve."""

import time
from pathlib import Path
from typing import Any

from tensorboard.compat.proto.event_pb2 import Event
from tensorboard.compat.proto.summary_pb2 import Summary
from tensorboard.summary.writer.event_file_writer import EventFileWriter

from chain_reaction_env import Rules

from ..arena.match import evaluate
from ..arena.result import MatchResult

CURVE_GAMES = 200


def yardstick(rules: Rules) -> str:
    """The paper's agent, made shallower where its games would take longer than the training."""
    if rules.variant == "paper" and rules.cells <= 49:
        return "minimax"
    return f"minimax:depth={3 if rules.cells <= 64 else 1},heuristic=orb"


def practice_match(agent: Any, rules: Rules, threads: int) -> MatchResult:
    games = CURVE_GAMES if rules.cells <= 25 else max(2, CURVE_GAMES * 25**2 // rules.cells**2)
    return evaluate(agent, yardstick(rules), games, rules=rules, part="validation", empty_games=0, threads=threads)


class Log:
    """TensorBoard's own writer, which needs no PyTorch."""

    def __init__(self, folder: Path) -> None:
        self._writer = EventFileWriter(str(folder))

    def write(self, step: int, figures: dict[str, float]) -> None:
        values = [Summary.Value(tag=tag, simple_value=value) for tag, value in figures.items()]
        self._writer.add_event(Event(wall_time=time.time(), step=step, summary=Summary(value=values)))

    def close(self) -> None:
        self._writer.close()
