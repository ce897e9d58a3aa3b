"""Asking an agent for its moves in many games, so that a failure forfeits only the games in which it happened.

A turn is one game's position in which the agent is to move.
"""

import time
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from chain_reaction_env import AgentError, BatchAgent, Positions
from chain_reaction_env.agents.base import Turns
from chain_reaction_env.episodes.runner import think

from ..referee.clock import OnTheClock

_NO_ANSWER = -1  # an illegal move, which stands in for a move that the agent failed to give
# With a slow agent, the answers collected so far are yielded after this many seconds, without waiting for the rest.
_LONGEST_WAIT = 0.5
_GROWTH = 4  # a group of turns grows by this factor, if the larger group should still take less than _LONGEST_WAIT


class Answers(NamedTuple):
    """An agent's answers to some of the turns that it was given."""

    turns: np.ndarray  # the indices of the turns that are answered
    cells: np.ndarray  # the moves
    # (2, n): row 0 is each move's thinking time, and row 1 is its elapsed time. The two differ only under a time limit,
    # where the thinking time is 0 if the agent was late or starting up. A batch's time is split equally over its moves.
    seconds: np.ndarray
    failures: dict[int, AgentError]  # by the turn's index


def answers(agent: BatchAgent, turns: Turns, threads: int, forfeit: bool) -> Iterator[Answers]:
    """Yield the agent's answers to all the turns.

    The turns are normally sent as one batch. If the agent fails or is late, the error is raised. But with `forfeit`,
    the agent is asked again instead, one turn at a time, to find the games in which it fails.
    """
    all_turns = np.arange(len(turns.slots))
    if len(all_turns) > 1 and not agent.one_by_one:  # a `one_by_one` agent handles one position at a time anyway
        try:
            # The agent may change the arrays that it is given, so it gets a copy if the turns may be needed again.
            asked = turns.take(all_turns) if forfeit else turns
            cells, seconds = _ask_and_time(agent, asked, threads)
        except AgentError:
            if not forfeit:
                raise
        else:
            seconds_by_move = np.full((2, len(all_turns)), seconds / len(all_turns))
            yield Answers(all_turns, cells, seconds_by_move, failures={})
            return
    yield from _ask_in_small_groups(agent, turns, forfeit)


def _ask_in_small_groups(agent: BatchAgent, turns: Turns, forfeit: bool) -> Iterator[Answers]:
    """Ask for the moves in small groups, and yield the answers.

    With `forfeit`, each group is a single turn. Otherwise the groups grow for as long as the answers come quickly.
    """
    count = len(turns.slots)
    yielded = 0  # how many turns' answers have been yielded
    asked = 0  # how many turns the agent has been asked about
    group_size = 1
    last_yield = time.monotonic()
    cells = np.full(count, _NO_ANSWER)
    seconds = np.zeros((2, count))
    failures = dict[int, AgentError]()
    # A move that ends its game is yielded at once, so that the game can be recorded.
    continuing_moves = _continuing_moves(turns.positions) if forfeit and count > 1 else None
    while asked < count:
        first = asked
        asked = min(asked + group_size, count)
        try:
            cells[first:asked], spent = _ask_and_time(agent, turns.part(first, asked), threads=1)
            seconds[:, first:asked] = spent / (asked - first)
            if not forfeit and spent.max() < _LONGEST_WAIT / _GROWTH:
                group_size *= _GROWTH
        except AgentError as error:
            if not forfeit:
                raise
            failures[first] = error
            # A failed move has no thinking time. Its elapsed time (row 1) is known only if there is a time limit.
            seconds[1, first] = agent.answer_seconds if isinstance(agent, OnTheClock) else 0
        ends_its_game = False
        if continuing_moves is not None:  # `forfeit` is on, so the group was the single turn `first`
            ends_its_game = (first, int(cells[first])) not in continuing_moves
        if asked == count or ends_its_game or time.monotonic() - last_yield > _LONGEST_WAIT:
            yield Answers(np.arange(yielded, asked), cells[yielded:asked], seconds[:, yielded:asked], failures)
            yielded = asked
            last_yield = time.monotonic()
            failures = {}


def _continuing_moves(positions: Positions) -> set[tuple[int, int]]:
    """The legal moves that do not end their game, as pairs (index of the turn, move)."""
    children, parents, moves = positions.children()
    continues = ~children.over()
    return set(zip(parents[continues].tolist(), moves[continues].tolist(), strict=True))


def _ask_and_time(agent: BatchAgent, turns: Turns, threads: int) -> tuple[np.ndarray, np.ndarray]:
    """Return the agent's moves, and a (2, 1) array of its thinking time and its elapsed time."""
    if isinstance(agent, OnTheClock):
        return agent.take_turns(turns), np.array([[agent.thinking_seconds], [agent.answer_seconds]])
    cells, seconds = think(agent, turns, threads)
    return cells, np.array([[seconds], [seconds]])
