"""Asking an entrant for its moves, so that a failure costs only the games that are at fault."""

import time
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from chain_reaction_env import AgentError, BatchAgent, Positions
from chain_reaction_env.agents.base import Turns
from chain_reaction_env.episodes.runner import think

from .clock import Timed
from .isolated import Isolated

_NO_ANSWER = -1  # an illegal move, in place of one that the agent failed to give
_LONGEST_WAIT = 0.5  # seconds, after which the moves so far are handed on, since they may have ended games


class Answers(NamedTuple):
    turns: np.ndarray  # indices
    cells: np.ndarray
    seconds: np.ndarray  # for each
    failures: dict[int, AgentError]  # by index


def answers(agent: BatchAgent, turns: Turns, threads: int, forfeit: bool) -> Iterator[Answers]:
    """An answer to each turn. With `forfeit`, a batch that fails is asked again turn by turn, unless it was late."""
    everyone = np.arange(len(turns.slots))
    if len(everyone) > 1 and not agent.one_by_one:
        try:
            cells, seconds = _timed(agent, turns.take(everyone) if forfeit else turns, threads)
        except AgentError as error:
            if not forfeit:
                raise
            if error.cause == "time":
                nothing = np.full(len(everyone), _NO_ANSWER), np.zeros(len(everyone))
                yield Answers(everyone, *nothing, dict.fromkeys(everyone.tolist(), error))
                return
        else:
            yield Answers(everyone, cells, np.full(len(everyone), seconds / len(everyone)), {})
            return
    yield from _a_few_at_a_time(agent, turns, forfeit)


def _a_few_at_a_time(agent: BatchAgent, turns: Turns, forfeit: bool) -> Iterator[Answers]:
    """With `forfeit`, one at a time. Otherwise more and more, for as long as the answers come quickly."""
    count, handed, asked, size, since = len(turns.slots), 0, 0, 1, time.monotonic()
    cells, seconds, failures = np.full(count, _NO_ANSWER), np.zeros(count), dict[int, AgentError]()
    goes_on = _goes_on(turns.positions) if forfeit and count > 1 else None
    while asked < count:
        first, asked = asked, min(asked + size, count)
        try:
            cells[first:asked], took = _timed(agent, turns.part(first, asked), 1)
            seconds[first:asked] = took / (asked - first)
            size *= 4 if not forfeit and took < _LONGEST_WAIT / 4 else 1
        except AgentError as error:
            if not forfeit:
                raise
            failures[first] = error
        ended = goes_on is not None and (first, int(cells[first])) not in goes_on
        if asked == count or ended or time.monotonic() - since > _LONGEST_WAIT:
            yield Answers(np.arange(handed, asked), cells[handed:asked], seconds[handed:asked], failures)
            handed, since, failures = asked, time.monotonic(), {}


def _goes_on(positions: Positions) -> set[tuple[int, int]]:
    """The turns and moves after which a game is not over, and so can wait for the other games' answers."""
    children, parents, moves = positions.children()
    return set(zip(parents[going := ~children.over()].tolist(), moves[going].tolist(), strict=True))


def _timed(agent: BatchAgent, turns: Turns, threads: int) -> tuple[np.ndarray, float]:
    if isinstance(agent, Timed | Isolated):  # these leave out starting, and waiting for a core
        return agent.take_turns(turns), agent.seconds
    return think(agent, turns, threads)
