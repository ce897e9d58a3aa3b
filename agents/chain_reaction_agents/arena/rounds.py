"""Playing a round: a fixed batch of games between two agents, in step, on one thread.

A game's moves depend on its agents, opening and seed alone. Rounds can therefore run anywhere, in any order.
"""

import time
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from chain_reaction_env import AgentError, BatchAgent, Positions, Rules
from chain_reaction_env.agents.adapters import OneByOne
from chain_reaction_env.agents.base import ask, illegal_move_error
from chain_reaction_env.agents.specs import fingerprint, is_spec, prepare
from chain_reaction_env.book import Opening

from .records import Game

# Knuth's 64-bit linear congruential generator gives each game new noise for each ply.
_MULTIPLIER, _INCREMENT = np.uint64(6364136223846793005), np.uint64(1442695040888963407)


class Entrant(NamedTuple):
    name: str
    agent: BatchAgent
    spec: str | None  # kept for an agent with a generator of its own, which each round makes anew
    fingerprint: str

    @classmethod
    def of(cls, agent: Any, rules: Rules, name: str | None = None) -> "Entrant":
        ready = prepare(agent, rules)
        spec = str(agent) if is_spec(agent) and isinstance(ready, OneByOne) else None
        return cls(name or ready.name, ready, spec, fingerprint(str(agent)) if is_spec(agent) else "")

    @property
    def thread_safe(self) -> bool:
        return self.agent.thread_safe


class Fixture(NamedTuple):
    """A game yet to be played. The first entrant has seat `number % 2`."""

    number: int
    opening: Opening
    noise: int


class Round(NamedTuple):
    entrants: tuple[Entrant, Entrant]
    rules: Rules
    max_moves: int
    seed: int
    fixtures: list[Fixture]

    def unplayed(self, fixture: Fixture) -> Game:
        """The fixture's record before its first move."""
        a, b = self.entrants[::-1] if fixture.number % 2 else self.entrants
        opening, fingerprints = fixture.opening, (a.fingerprint, b.fingerprint)
        return Game(
            self.rules, (a.name, b.name), opening, "unfinished", None, len(opening), self.seed, fixture.number,
            fingerprints=fingerprints,
        )  # fmt: skip


def play_round(round_: Round) -> tuple[list[Game], AgentError | None]:
    """The finished games, and the failure that cut the round short if there was one."""
    seed = round_.fixtures[0].noise >> 33
    agents = [prepare(e.spec, round_.rules, seed + i) if e.spec else e.agent for i, e in enumerate(round_.entrants)]
    games: list[Game] = []
    failure = None
    try:
        for agent in agents:
            if agent.thread_safe:  # so it keeps no state, and an untimed move can pay for loading and compiling
                ask(agent, Positions.from_moves(round_.rules, [round_.fixtures[0].opening]), np.zeros(1, np.uint64))
        for mover in (0, 1):
            fixtures = [f for f in round_.fixtures if (f.number + len(f.opening)) % 2 == mover]
            games.extend(_in_step(round_, fixtures, (agents[mover], agents[1 - mover])))
    except AgentError as error:
        failure = error
    return sorted(games, key=lambda game: game.number), failure


def _in_step(round_: Round, fixtures: list[Fixture], agents: tuple[BatchAgent, BatchAgent]) -> Iterator[Game]:
    """Play games in which `agents[0]` is to move, and yield each as it ends."""
    positions = Positions.from_moves(round_.rules, [fixture.opening for fixture in fixtures])
    going, noise = np.arange(len(fixtures)), np.array([fixture.noise for fixture in fixtures], np.uint64)
    history = np.zeros((len(fixtures), 64), np.int16)
    seconds = [0.0, 0.0]  # of each game still going: a batch's time is shared equally
    for ply in range(round_.max_moves):
        if not len(going):
            return
        agent, noise = agents[ply % 2], noise * _MULTIPLIER + _INCREMENT
        started = time.perf_counter()
        cells = ask(agent, positions, noise)
        seconds[ply % 2] += (time.perf_counter() - started) / len(going)
        positions = after_moves(agent, positions, cells)
        if ply == history.shape[1]:
            history = np.hstack([history, history])
        history[going, ply] = cells
        won = positions.over()
        ended = won | (ply + 1 == round_.max_moves)
        if ended.any():
            for game, is_won in zip(going[ended].tolist(), won[ended].tolist(), strict=True):
                yield _record(round_, fixtures[game], history[game, : ply + 1].tolist(), is_won, seconds)
            kept = np.flatnonzero(~ended)
            positions, going, noise = positions.take(kept), going[kept], noise[kept]


def after_moves(agent: BatchAgent, positions: Positions, cells: np.ndarray) -> Positions:
    """The positions one move on. An illegal move is an AgentError that names the agent and the position."""
    try:
        return positions.play(cells)
    except ValueError:
        state, cell = next((s, c) for s, c in zip(positions, cells.tolist(), strict=True) if c not in s.legal_moves())
        raise illegal_move_error(agent, state, cell) from None


def _record(round_: Round, fixture: Fixture, played: list[int], won: bool, seconds: list[float]) -> Game:
    moves, mover = (*fixture.opening, *played), len(fixture.opening) % 2
    return round_.unplayed(fixture)._replace(
        moves=moves,
        result="won" if won else "truncated",
        winner=(len(moves) - 1) % 2 if won else None,
        seconds=(round(seconds[mover], 7), round(seconds[1 - mover], 7)),
    )
