"""Chain Reaction as an OpenSpiel game. A seat is a player's number, and a ply is one player's move."""

from typing import Any

import numpy as np
import pyspiel
from open_spiel.python.observation import IIGObserverForPublicInfoGame

from ..game import seats
from ..game.rules import Rules, rules_from
from ..game.state import State
from ..kernels.runner import MAX_PLAYERS
from ..plumbing.checks import whole

NAME = "python_chain_reaction"
_TERMINAL = int(pyspiel.PlayerId.TERMINAL)
# These parameters each override one setting of the parameter "rules". For example, "paper-5x5" with rows=7 is 7x5.
_RULE_SETTINGS = "variant", "rows", "cols", "players", "surplus"
# An OpenSpiel parameter cannot be None, so "" and 0 mean that the value comes from the parameter "rules".
_DEFAULTS = {"rules": "paper-5x5", "variant": "", "rows": 0, "cols": 0, "players": 0, "surplus": "", "max_moves": 0}
_TYPE = pyspiel.GameType(
    short_name=NAME,
    long_name="Python Chain Reaction",
    dynamics=pyspiel.GameType.Dynamics.SEQUENTIAL,
    chance_mode=pyspiel.GameType.ChanceMode.DETERMINISTIC,
    information=pyspiel.GameType.Information.PERFECT_INFORMATION,
    utility=pyspiel.GameType.Utility.ZERO_SUM,
    reward_model=pyspiel.GameType.RewardModel.TERMINAL,
    max_num_players=MAX_PLAYERS,
    min_num_players=2,
    provides_information_state_string=True,
    provides_information_state_tensor=False,
    provides_observation_string=True,
    provides_observation_tensor=True,
    parameter_specification=_DEFAULTS,
)


class ChainReactionGame(pyspiel.Game):
    """Chain Reaction as an OpenSpiel game.

    `params` may hold "rules", such as "classic-6x5", and any of "variant", "rows", "cols", "players" and "surplus" to
    override one setting of those rules. It may also hold "max_moves".

    A game that reaches "max_moves" plies is stopped. Stopping earns no reward, so the returns then depend only on
    which players have already gone out, and when. A player who is out gets no more turns.
    """

    def __init__(self, params: dict[str, Any] | None = None) -> None:
        given: dict[str, Any] = _DEFAULTS | (params or {})
        overrides = {name: given[name] or None for name in _RULE_SETTINGS}  # `rules_from` ignores a None
        rules = rules_from(given["rules"], **overrides)
        max_moves = whole("max_moves", given["max_moves"], 0, 10**9) or rules.max_moves
        info = pyspiel.GameInfo(
            num_distinct_actions=rules.cells,
            max_chance_outcomes=0,
            num_players=rules.players,
            min_utility=-1.0,
            max_utility=1.0,
            utility_sum=0.0,
            max_game_length=max_moves,
        )
        super().__init__(_TYPE, info, params or {})
        self.rules = rules

    def __reduce__(self) -> tuple[Any, ...]:
        return ChainReactionGame, (self.get_parameters(),)

    def new_initial_state(self, state: State | None = None) -> "ChainReactionState":
        """Return a new OpenSpiel state that starts from `state`, or by default from the empty board."""
        if state is not None and state.rules != self.rules:
            raise ValueError(f"the state has the rules {state.rules}, but the game has {self.rules}")
        return ChainReactionState(self, state or State.initial(self.rules))

    def make_py_observer(self, iig_obs_type: Any = None, params: Any = None) -> Any:
        """Return the observer for OpenSpiel's observation type `iig_obs_type`.

        "iig" stands for imperfect-information game. The default observer shows the board as the environments' "planes"
        observation. If the type asks for the history, or leaves out public information, OpenSpiel's observer is used.
        """
        if iig_obs_type is None or (iig_obs_type.public_info and not iig_obs_type.perfect_recall):
            return _Observer(self.rules)
        return IIGObserverForPublicInfoGame(iig_obs_type, params)


class ChainReactionState(pyspiel.State):
    """A game in progress, as OpenSpiel sees it. `position` is the `State` that this package's agents take."""

    def __init__(self, game: ChainReactionGame, position: State) -> None:
        super().__init__(game)
        self.position = position
        self._plies = 0
        self._max_plies = game.max_game_length()
        self._player = position.player if position.winner is None else _TERMINAL
        alive = position.alive
        # For each seat, the number of plies after which it went out, or None if it is still in
        self._out_at = [None if seat in alive else 0 for seat in range(position.rules.players)]

    def current_player(self) -> int:
        """Return the seat to move, or OpenSpiel's terminal id once the game has ended."""
        return self._player

    def is_terminal(self) -> bool:
        """Return whether the game has been won or has reached its limit of moves."""
        return self._player == _TERMINAL

    def returns(self) -> list[float]:
        """Return each seat's total reward. The rewards are all 0 until the game ends."""
        return seats.returns(self._out_at) if self.is_terminal() else [0.0] * len(self._out_at)

    # OpenSpiel's own versions of the next three methods call back into Python many times,
    # and take five times as long.

    def legal_actions(self, player: int | None = None) -> list[int]:
        """Return the legal moves of `player`, by default the player to move. Any other player has none."""
        return self.position.legal_moves() if self._is_to_move(player) else []

    def legal_actions_mask(self, player: int | None = None) -> list[int]:
        """Return a list with 1 for each legal move of `player`, by default the player to move, and 0 elsewhere."""
        return self.position.action_mask().tolist() if self._is_to_move(player) else [0] * self.position.rules.cells

    def observation_tensor(self, player: int | None = None) -> list[float]:
        """Return the planes that `player` sees, as a flat list. By default `player` is the player to move."""
        if player is None and self._player == _TERMINAL:
            raise pyspiel.SpielError("nobody is to move in a finished game: say which player observes")
        return self.position.observation(player).ravel().tolist()

    def _is_to_move(self, player: int | None) -> bool:
        return self._player != _TERMINAL and player in (None, self._player)

    def _legal_actions(self, player: int) -> list[int]:
        return self.position.legal_moves()

    def _apply_action(self, action: int) -> None:
        position = self.position.play(action)
        self.position = position
        self._plies += 1
        is_won = position.winner is not None
        self._player = _TERMINAL if is_won or self._plies >= self._max_plies else position.player
        # With two players, nobody goes out until the game is won. With more, somebody may go out at any move.
        if is_won or len(self._out_at) > 2:
            self._out_at = seats.updated(self._out_at, position.alive, self._plies)

    def _action_to_string(self, player: int, action: int) -> str:
        return "({},{})".format(*divmod(action, self.position.rules.cols))

    def __str__(self) -> str:
        return str(self.position)


class _Observer:
    """An OpenSpiel observer that shows the same planes as the environments, from the observing player's side."""

    def __init__(self, rules: Rules) -> None:
        self.tensor = np.zeros(np.prod(rules.observation_shape), np.float32)
        # OpenSpiel reads both attributes. They share memory, so writing to `dict` also fills `tensor`.
        self.dict = {"observation": self.tensor.reshape(rules.observation_shape)}

    def set_from(self, state: ChainReactionState, player: int) -> None:
        self.dict["observation"][:] = state.position.observation(player)

    def string_from(self, state: ChainReactionState, player: int) -> str:
        return str(state)


pyspiel.register_game(_TYPE, ChainReactionGame)
