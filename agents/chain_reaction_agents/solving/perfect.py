"""The `perfect` agent."""

import copy
import functools

import numpy as np

from chain_reaction_env import BatchAgent, Positions, Rules, State
from chain_reaction_env.agents.base import CompiledAgent, Turns, blank_moves
from chain_reaction_env.agents.per_game import NewGames
from chain_reaction_env.plumbing.checks import whole

from ..kernels.search import WIN
from ..players.learned import DATA
from ..players.search import Search
from .proof import Proof
from .solver import solve

DEFAULT_NODES = 1000
_MOST_HELD = 1_000_000  # positions, about 100 MB


@functools.lru_cache(maxsize=4)
def shipped_proof(rules: Rules) -> Proof | None:
    path = DATA / f"{rules}.proof"
    return Proof.load(path) if path.exists() else None


def winning_move(state: State, nodes: int, held: Proof | None = None) -> int | None:
    """By the shipped proof, or by `solve` with so many `nodes`.

    `held` keeps each win that is found. The next position's own solve might not find it again.
    """
    for proof in filter(None, [shipped_proof(state.rules), held]):
        if (move := proof.reply(state)) is not None:
            return move
    solution = solve(state, seconds=None, nodes=nodes)
    if held and solution.outcome == "win":
        solution.add_to(held)
    return solution.move


@functools.lru_cache(maxsize=4096)
def verdict(state: State, nodes: int = DEFAULT_NODES) -> tuple[int | None, int | None]:
    """Who is sure to win if `perfect` plays that side from here on, and its move if it is to move."""
    move = winning_move(state, nodes)
    if move is not None:
        return state.player, move
    # It meets only the positions after the other's move, so it must be able to prove each of those by itself.
    for child in map(state.play, state.legal_moves()):
        if child.winner is not None or winning_move(child, nodes) is None:
            return None, None
    return 1 - state.player, None


class Perfect(CompiledAgent):
    """Plays a proven win where the shipped proof or `solve` with as many `nodes` has one; else as `search`."""

    name = "perfect"

    def __init__(self, nodes: int = DEFAULT_NODES, seed: int | None = None) -> None:
        super().__init__(seed)
        self.nodes = whole("nodes", nodes, 1, 10**7)
        self._search = Search()
        self._slots: NewGames | None = None
        # The wins that it has proved. In a runner each slot has its own, so that no game affects another.
        self._held: dict[int | Rules, Proof] = {}

    def check_rules(self, rules: Rules) -> None:
        rules.require_two_players("agent 'perfect'")

    def select_moves(self, positions: Positions, noise: np.ndarray) -> np.ndarray:
        rules = positions.rules
        if rules not in self._held or len(self._held[rules].replies) > _MOST_HELD:
            self._held[rules] = Proof(rules, (), 0)
        return self._play(positions, noise, [self._held[rules]] * len(positions))

    def with_slots(self, slots: int) -> BatchAgent:
        twin = copy.copy(self)
        twin._slots = NewGames(slots)
        twin._held = {}
        return twin

    def take_turns(self, turns: Turns) -> np.ndarray:
        if self._slots is None:
            return self.select_moves(turns.positions, turns.noise)
        for slot in turns.slots[self._slots.new_games(turns)].tolist():
            self._held[slot] = Proof(turns.positions.rules, (), 0)
        return self._play(turns.positions, turns.noise, [self._held[slot] for slot in turns.slots.tolist()])

    def _play(self, positions: Positions, noise: np.ndarray, held: list[Proof]) -> np.ndarray:
        cells = blank_moves(positions, noise)
        proven = [winning_move(state, self.nodes, wins) for state, wins in zip(positions, held, strict=True)]
        cells[:] = [-1 if move is None else move for move in proven]
        open_ = np.flatnonzero(cells < 0)
        cells[open_] = self._search.select_moves(positions.take(open_), noise[open_])
        return cells

    def move_values(self, state: State) -> dict[int, float]:
        self._search._random = self._random  # whose next noise `select_move` would pass on to it
        values = self._search.move_values(state)
        move = winning_move(state, self.nodes)
        return values if move is None else values | {move: WIN}

    def describe(self, value: float) -> str:
        return self._search.describe(value)

    def prospects(self, value: float) -> float:
        return self._search.prospects(value)
