"""The Gymnasium environment.

It plays through a `Batch`, as the vector environments do. Here the batch holds only one game, whose index is 0.
"""

import operator
import struct
from typing import Any

import gymnasium
import numpy as np
from gymnasium.envs.registration import EnvSpec

from .agents.protocols import Opponent
from .episodes import display
from .episodes.batch import ARGUMENTS, RANDOM, Batch, arguments_among, fixed_argument_error
from .episodes.env_spec import Spec
from .episodes.shaping import GAMMA
from .game.book import Start
from .game.rules import RulesLike
from .game.state import State
from .kernels.episodes import SEAT, SIGNALS
from .plumbing.checks import whole
from .plumbing.signatures import listing_choices

# TorchRL needs every value in an info to have a dtype, so an info holds NumPy's numbers and not Python's.
_NUMPY_INTS = tuple(np.arange(8, dtype=np.int64))  # 0 to 7, which covers every seat
# An info's flags are zero-dimensional arrays of this dtype, because `SyncVectorEnv` would gather NumPy's scalar
# booleans into an array of objects.
_FLAG = np.dtype(bool)
# A step reports its result in an int8 array called `signals`. This function unpacks that array into Python integers.
_read_signals: Any = struct.Struct(f"{len(SIGNALS)}b").unpack


class ChainReactionEnv(gymnasium.Env[np.ndarray, Any]):
    """One game against an opponent, as a Gymnasium environment. `gym.make` returns an instance of this class.

    A step is the learner's move and the opponent's reply. The reward is 1 for a win and -1 for a loss.

    Args:
        render_mode: None, "ansi" for text, "rgb_array" for a picture, or "human" to print each step.
        rules: An id such as "ChainReaction-7x7", text such as "classic-6x5", or a `Rules`. It overrides the rules of
            the id that was passed to `gym.make`.
        variant: "paper" or "classic". This and the next four arguments each override one setting of the rules.
        rows: The board's height, from 2 to 20.
        cols: The board's width, from 2 to 20.
        players: The number of players, from 2 to 8.
        surplus: "kept" or "lost": what becomes of the extra orbs in an exploding cell.
        opponent: Any agent, or a pool from which each episode draws one agent: a list of agents, or a dict of agents
            and their weights. With None the caller plays every seat.
        seat: The learner's place in the turn order, where 0 moves first, or "random" to draw it in each episode.
        start: Where games begin: "empty" for the empty board, "balanced" for mid-game positions in which neither side
            is ahead, "mixed" for anything from the empty board up to such a position, or a sequence of states.
        observation: "planes", "board", "features-v2" or "features".
        shaping: "orbs" or "cells" to add rewards for gaining a lead, or None for only the game's own rewards.
        shaping_scale: The factor by which the shaping rewards are multiplied.
        shaping_discount: The learner's discount factor, gamma, which the shaping must match.
        illegal_move: "forfeit" loses the game, "random" plays a legal move instead, and "raise" raises ValueError.
        max_moves: The number of moves, by all players, after which a game is truncated. By default 40 for each cell.
        max_episode_steps: The number of steps after which an episode is truncated. By default there is no such limit.
        threads: How many threads share a step and the opponent's searches.

    Example:
        >>> import gymnasium as gym
        >>> env = gym.make("chain_reaction_env:ChainReaction-5x5", opponent="minimax:depth=2")
        >>> observation, info = env.reset(seed=0)
        >>> observation.shape, info["action_mask"].shape
        ((7, 5, 5), (25,))
    """

    metadata = display.METADATA
    _spec: Spec | None = None

    @listing_choices
    def __init__(
        self,
        render_mode: str | None = None,
        *,
        rules: RulesLike = "paper-5x5",
        variant: str | None = None,
        rows: int | None = None,
        cols: int | None = None,
        players: int | None = None,
        surplus: str | None = None,
        opponent: Opponent = RANDOM,
        seat: int | str = "random",
        start: Start = "empty",
        observation: str = "planes",
        shaping: str | None = None,
        shaping_scale: float = 1,
        shaping_discount: float = GAMMA,
        illegal_move: str = "forfeit",
        max_moves: int | None = None,
        max_episode_steps: int | None = None,
        threads: int = 1,
    ) -> None:
        arguments = arguments_among(locals())
        self.render_mode = display.check_render_mode(render_mode)
        self._batch = Batch(None, **arguments)  # None asks for a single game, with no batch axis
        self._arguments = self._batch.fixed_arguments(arguments)
        self.rules = self._batch.rules
        self._rivals = self.rules.players - 1
        self.observation_space, self.action_space = self._batch.interface.spaces()
        # The batch takes its actions and seeds as arrays. These two arrays are reused in every call.
        self._action = np.zeros(1, np.int64)
        self._seed = np.zeros(1, np.uint64)

    @property
    def spec(self) -> EnvSpec | None:
        """The specification from which `gym.make` made this environment, or None if it was made directly."""
        return self._spec

    @spec.setter
    def spec(self, spec: EnvSpec | None) -> None:
        self._spec = Spec.of(spec) if spec else None  # a `Spec` can be copied whatever opponent it holds

    @property
    def state(self) -> State:
        """The current position. To start an episode from a position, pass `options={"state": state}` to `reset`."""
        return self._batch.state(0)

    @property
    def opponent(self) -> Any:
        """The opposing agent or pool of agents, as it was given. Assigning to this property calls `set_opponent`."""
        return self._batch.opponent_of(0)

    @opponent.setter
    def opponent(self, opponent: Opponent) -> None:
        self.set_opponent(opponent)

    def set_opponent(self, opponent: Opponent) -> None:
        """Replace the opponent, starting with its next move. `opponent` is an agent, a pool of agents or None."""
        self._batch.set_opponent(opponent)
        if opponent is None:
            # Each space carries a label that describes the game, and a model is saved with its spaces. Updating the
            # labels lets a saved model record that it played both sides.
            interface = self._batch.interface._replace(both_sides=True)
            interface.label(self.observation_space, self.action_space)

    def play_both_sides(self, steps: int) -> None:
        """Let the caller play every seat for the next `steps` steps, as with `opponent=None`.

        After those steps the opponent plays again. Passing 0 brings the opponent back at once.
        """
        self._batch.play_both_sides(whole("steps", steps, 0, 2**62))

    def action_masks(self) -> np.ndarray:
        """Return an int8 array of shape (cells,), with 1 for each legal move and 0 elsewhere."""
        return self._batch.observe().masks

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[np.ndarray, dict[str, Any]]:
        """Start a new episode, and return its first observation and its info.

        `seed` seeds `np_random`. Each episode draws one number from `np_random`, and derives all its random choices
        from that number. `options={"state": state}` starts the episode from a given position.
        """
        batch = self._batch
        if seed is not None:
            batch.seed([seed])
            super().reset(seed=int(seed))
        self._seed[0] = self.np_random.bit_generator.random_raw()
        start_state = options.get("state") if options else None
        observation, mask, signals = batch.reset(games=None, state=start_state, seeds=self._seed)
        if self.render_mode == "human":
            self.render()
        return observation, self._info(mask, signals.item(SEAT), forfeit=0, game_reward=0, won=0)

    def step(self, action: Any) -> tuple[np.ndarray, float, bool, bool, dict[str, Any]]:
        """Play the cell `action`, which is `row * cols + col`, and let the opponent reply.

        Return the observation, the reward, `terminated`, `truncated` and the info.
        """
        batch = self._batch
        try:
            self._action[0] = operator.index(action)
        except (TypeError, OverflowError):
            raise batch.out_of_range_error(action) from None
        observation, mask, signals = batch.step(self._action)
        points, won, terminated, truncated, forfeit, seat = _read_signals(signals)
        if self.render_mode == "human":
            self.render()
        game_reward = points / self._rivals  # the winner gets a point from each of the other players, so a win gives 1
        info = self._info(mask, seat, forfeit, game_reward, won)
        return (
            observation,
            batch.rewards(signals).item() if batch.shaping else game_reward,
            terminated == 1,
            truncated == 1,
            info,
        )

    def render(self) -> Any:
        """Show the position according to `render_mode`. Return text for "ansi", or a picture for "rgb_array"."""
        return display.show(self.state, self.render_mode)

    def close(self) -> None:
        """Release the opponents' processes. Only an opponent that was given as a `.py` file has one."""
        self._batch.close()

    def _info(self, mask: np.ndarray, seat: int, forfeit: int, game_reward: float, won: int) -> dict[str, Any]:
        batch = self._batch
        info = {
            "action_mask": mask,
            "seat": _NUMPY_INTS[seat],
            "illegal_move": np.ones((), _FLAG) if forfeit else np.zeros((), _FLAG),
            "opponent": batch.opponent_indices()[0] if batch.pooled else _NUMPY_INTS[0],
        }
        if batch.both_sides:
            # `game_reward` is the mover's reward. If it is 0, nobody has just gone out, so every seat gets 0.
            info["rewards"] = batch.rewards_by_seat()[0] if game_reward else np.zeros(batch.rules.players)
        if batch.shaping:
            info |= {"game_reward": np.float64(game_reward), "is_success": np.array(won == 1)}
        return info


def _fixed(name: str) -> property:
    """Return a read-only property for the constructor's argument `name`."""

    def refuse(env: ChainReactionEnv, value: Any) -> None:
        raise fixed_argument_error(name)

    return property(lambda env: env._arguments[name], refuse, doc=f"The `{name}` that the environment was made with.")


# Expose the constructor's arguments as read-only properties. Otherwise a vector environment's `set_attr("seat", 1)`
# would seem to work, but would change nothing. Three are left out: `opponent` and `rules` are already defined, and
# `gym.make` gives `max_episode_steps` to its `TimeLimit` wrapper instead of to this class.
for _name in ARGUMENTS.keys() - {"opponent", "max_episode_steps", "rules"}:
    setattr(ChainReactionEnv, _name, _fixed(_name))
