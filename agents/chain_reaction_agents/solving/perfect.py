"""The `perfect` agent."""

import copy

import numpy as np

from chain_reaction_env import BatchAgent, Positions, Rules, State
from chain_reaction_env.agents.base import CompiledAgent, Turns, blank_moves
from chain_reaction_env.agents.per_game import NewGames
from chain_reaction_env.plumbing.checks import whole

from ..kernels.search import WIN
from ..players.search import Search
from .known_wins import QUICK_SOLVE_NODES, KnownWins


class Perfect(CompiledAgent):
    """Plays a proven win if it knows one, and otherwise plays like the alpha-beta agent `search`.

    It looks for a win in the proof that comes with the package. Failing that, it runs the solver. `nodes` is the
    number of positions that the solver may store.
    """

    name = "perfect"

    def __init__(self, nodes: int = QUICK_SOLVE_NODES, seed: int | None = None) -> None:
        super().__init__(seed)
        self.nodes = whole("nodes", nodes, 1, 10**7)
        self._search = Search()
        self.known_wins = KnownWins(self.nodes)
        # When many games are played at once, each game has a numbered place called a slot.
        self._game_tracker: NewGames | None = None  # detects when a new game begins in a slot
        # Games in slots do not use `known_wins`. Each has its own `KnownWins`, so that no game affects another.
        self._wins_by_slot: dict[int, KnownWins] = {}

    def check_rules(self, rules: Rules) -> None:
        rules.require_two_players("agent 'perfect'")

    def select_moves(self, positions: Positions, noise: np.ndarray) -> np.ndarray:
        return self._play(positions, noise, [self.known_wins] * len(positions))

    def with_slots(self, slots: int) -> BatchAgent:
        twin = copy.copy(self)
        twin._game_tracker = NewGames(slots)
        twin._wins_by_slot = {}
        return twin

    def take_turns(self, turns: Turns) -> np.ndarray:
        if self._game_tracker is None:
            return self.select_moves(turns.positions, turns.noise)
        is_new_game = self._game_tracker.new_games(turns)
        for slot in turns.slots[is_new_game].tolist():
            self._wins_by_slot[slot] = KnownWins(self.nodes)
        return self._play(turns.positions, turns.noise, [self._wins_by_slot[slot] for slot in turns.slots.tolist()])

    def _play(self, positions: Positions, noise: np.ndarray, wins_by_position: list[KnownWins]) -> np.ndarray:
        moves = blank_moves(positions, noise)
        proven = [wins.winning_move(state) for state, wins in zip(positions, wins_by_position, strict=True)]
        moves[:] = [-1 if move is None else move for move in proven]
        unproven = np.flatnonzero(moves < 0)
        moves[unproven] = self._search.select_moves(positions.take(unproven), noise[unproven])
        return moves

    def move_values(self, state: State) -> dict[int, float]:
        # Share the random generator, so that the search breaks ties as it would in `select_move`.
        self._search._random = self._random
        values = self._search.move_values(state)
        move = self.known_wins.winning_move(state)
        # WIN is the highest value on the search's scale.
        return values if move is None else values | {move: WIN}

    def describe(self, value: float) -> str:
        return self._search.describe(value)

    def prospects(self, value: float) -> float:
        return self._search.prospects(value)
