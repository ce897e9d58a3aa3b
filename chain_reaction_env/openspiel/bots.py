"""Lets OpenSpiel's bots play as this package's agents.

An agent is shown only a position, but a bot expects to be told every move of its game. So this module keeps each game's
history, which it calls a line. A seat is a player's number in the turn order.
"""

import copy
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
import pyspiel

from ..agents.base import BatchAgent, Turns
from ..agents.declaring import DeclaringAgent
from ..agents.errors import UnfitAgent
from ..game.state import State
from .game import ChainReactionGame

# Several error messages end with this advice.
_ADVICE = "pass a function from a seat to a bot, such as lambda seat: pyspiel.make_uniform_random_bot(seat, 0)"


class _Line(NamedTuple):
    """The history of a game so far. `start` is the empty board, unless the game's first moves are unknown."""

    start: State
    moves: tuple[int, ...]
    position: State

    def then(self, move: int) -> "_Line":
        """Return this line extended by `move`."""
        return _Line(self.start, (*self.moves, move), self.position.play(move))


class _Follower:
    """A bot, together with the game that it has been told about.

    When the bot must move in a different game, it is restarted and told that game's moves.
    """

    def __init__(self, bot: Any, game: ChainReactionGame) -> None:
        if isinstance(bot, pyspiel.MCTSBot):
            raise UnfitAgent(
                "pyspiel.MCTSBot crashes on any game that is written in Python: "
                "use MCTSBot from open_spiel.python.algorithms.mcts"
            )
        self.bot = bot
        self._game = game
        # What the bot knows of its game: the starting position, its own seat and the moves so far
        self._told: tuple[State, int, list[int]] | None = None
        self._state: Any = None  # the OpenSpiel state of the bot's game

    def step(self, line: _Line) -> int:
        """Tell the bot the moves of `line` that it has not yet seen, and return the move that it chooses."""
        seat = line.position.player
        moves = list(line.moves)
        # The bot can carry on only if the start and the seat are the same, and `moves` begins with the moves it knows.
        can_carry_on = False
        if self._told:
            known_start, known_seat, known_moves = self._told
            can_carry_on = known_start == line.start and known_seat == seat and known_moves == moves[: len(known_moves)]
        if not can_carry_on:
            self._restart(line.start)
        self._told = None  # if the bot fails, the next call restarts it
        for unseen_move in moves[len(self._state.history()) :]:
            mover = self._state.current_player()
            if mover == seat and self.bot.provides_force_action():
                self.bot.force_action(self._state.clone(), unseen_move)
            else:
                self.bot.inform_action(self._state.clone(), mover, unseen_move)
            self._state.apply_action(unseen_move)
        move = int(self.bot.step(self._state.clone()))
        if move in self._state.legal_actions():
            self._state.apply_action(move)
            self._told = line.start, seat, [*moves, move]
        return move

    def _restart(self, start: State) -> None:
        self._state = self._game.new_initial_state(start)
        if start == State.initial(start.rules):
            self.bot.restart()
            return
        try:
            self.bot.restart_at(self._state.clone())
        except pyspiel.SpielError as error:
            raise UnfitAgent(
                f"this game's first moves are unknown, so the bot needs a method restart_at(state): {error}"
            ) from None


class BotAgent(DeclaringAgent):
    """An agent whose moves are chosen by OpenSpiel bots.

    A bot is restarted for each game, and is told of each move that it did not choose. The states that it is shown
    include their history.

    Args:
        bots: A function from a seat to a bot, or one bot that can play every seat.
        game: The OpenSpiel game that the bots were made for.

    Example:
        >>> game = pyspiel.load_game("python_chain_reaction")
        >>> agent = BotAgent(lambda seat: pyspiel.make_uniform_random_bot(seat, 0), game)
    """

    games_at_once = 1  # a bot follows only one game at a time
    one_by_one = True  # a bot is called once for each position, and may use a random generator of its own
    needs_history = True

    def __init__(self, bots: Callable[[int], Any] | Any, game: ChainReactionGame) -> None:
        super().__init__(player=None, observation=None, rules=game.rules)
        # A plain `pyspiel.Bot` is written in C++, and kills the process if it is asked to play the wrong seat.
        if type(bots) is pyspiel.Bot:
            raise ValueError(f"this bot was made for one seat, and does not say which: {_ADVICE}")
        if not hasattr(bots, "step") and not callable(bots):
            raise ValueError(f"{bots!r:.80} is not a bot: {_ADVICE}")
        # A bot's class also has `step`, but it counts as a function from a seat to a bot.
        self._is_one_bot = hasattr(bots, "step") and not isinstance(bots, type)
        self.bots = bots
        self.game = game
        self.name = type(bots).__name__ if self._is_one_bot else "bot"
        self._followers: dict[int | None, _Follower] = {}  # keyed by seat, or by None if one bot plays every seat
        self._lines: dict[int, _Line] = {}  # each game's history, keyed by the game's number

    def with_slots(self, slots: int) -> BatchAgent:
        twin = copy.copy(self)
        twin._lines = {}
        return twin

    def take_turns(self, turns: Turns) -> np.ndarray:
        players = self.game.rules.players
        cells = []
        for position, slot in zip(turns.positions, turns.slots.tolist(), strict=True):
            # With two players, a slot is a game's number. With more, each seat of a game has its own slot, which is
            # `game_number * players + seat`.
            game_number = slot if players == 2 else slot // players
            line = self._line_to(position, self._lines.get(game_number), turns.moves_so_far(slot))
            move = self._follower(position.player).step(line)
            cells.append(move)
            self._lines[game_number] = line.then(move) if move in position.legal_moves() else line
        return np.array(cells, np.int64)

    def _line_to(self, position: State, previous: _Line | None, moves: Sequence[int] | None) -> _Line:
        """Return a history that leads to `position`, or start a new history there if none is known.

        In a match, `moves` holds the game's moves from the empty board. If `moves` is None, the history is guessed
        from two candidates: the `previous` line of this game, and the empty line of a game that has just begun. Each
        candidate is tried as it is, and then with `position.last_move` added.
        """
        empty = State.initial(position.rules)
        if moves is not None:
            lines = [_Line(empty, tuple(moves), position)]
        else:
            lines = [] if previous is None else [previous]
            lines.append(_Line(empty, (), empty))
            move = position.last_move
            lines += [line.then(move) for line in lines if move is not None and move in line.position.legal_moves()]
        max_length = self.game.max_game_length()  # OpenSpiel would end the game after this many moves
        fitting = (line for line in lines if line.position == position and len(line.moves) < max_length)
        return next(fitting, _Line(position, (), position))

    def _follower(self, seat: int) -> _Follower:
        """Return the follower that plays `seat`, and make it on first use. Check that its bot can play that seat."""
        key = None if self._is_one_bot else seat
        if key not in self._followers:
            bot = self.bots if key is None else self.bots(seat)
            if type(bot) is pyspiel.Bot and any(bot is other.bot for other in self._followers.values()):
                raise UnfitAgent(f"agent {self.name!r} gives two seats a bot that can play only one seat: {_ADVICE}")
            self._followers[key] = _Follower(bot, self.game)
        # `player_id` may be a number or a method. A bot without it is taken to suit any seat.
        bot_seat = getattr(self._followers[key].bot, "player_id", seat)
        if callable(bot_seat):
            bot_seat = bot_seat()
        if bot_seat != seat:
            raise UnfitAgent(
                f"agent {self.name!r} is a bot for seat {bot_seat}, and must now play seat {seat}: {_ADVICE}"
            )
        return self._followers[key]
