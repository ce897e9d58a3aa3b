"""The PettingZoo environment, in which the caller plays every side.

AEC stands for agent environment cycle, which is PettingZoo's interface for games in which the players take turns. A
seat is a player's number in the turn order.
"""

import copy
from typing import Any, ClassVar, cast

import numpy as np
from gymnasium import spaces
from gymnasium.error import ResetNeeded

from .episodes import display
from .game.book import Start
from .game.rules import RulesLike, as_rules
from .game.state import State
from .plumbing.checks import one_of, require_extra
from .single import ChainReactionEnv

require_extra("pettingzoo")

from pettingzoo import AECEnv  # noqa: E402


class _NotReset(AttributeError, ResetNeeded):
    """The error for using the environment before `reset`. It is an AttributeError, as in PettingZoo's own games."""


class _SetByReset:
    """A placeholder that raises an error if an attribute is read before `reset` sets it.

    A `__getattr__` could do the same, but it would slow down access to every other attribute.
    """

    def __get__(self, env: object, owner: type) -> Any:
        if env is None:
            return self
        raise _NotReset("no game is under way: call reset() first")


def _game_over_error() -> ResetNeeded:
    return ResetNeeded("the game is over and every agent has left: call reset() first")


class ChainReactionAEC(AECEnv):
    """The game as a PettingZoo environment. `env` is another name for this class.

    The agents are "player_0", "player_1" and so on. Each agent observes the game from its own side, as a dict with the
    keys "observation" and "action_mask".

    Args:
        rules: An id such as "ChainReaction-7x7", text such as "classic-6x5", or a `Rules`.
        start: Where games begin: "empty" for the empty board, "balanced" for mid-game positions in which neither side
            is ahead, "mixed" for anything from the empty board up to such a position, or a sequence of states.
        illegal_move: "forfeit" loses the game, "random" plays a legal move instead, and "raise" raises ValueError.
        max_moves: The number of moves, by all players, after which a game is truncated. By default 40 for each cell.
        render_mode: None, "ansi" for text, "rgb_array" for a picture, or "human" to print each step.
        observation: "planes", "board", "features-v2" or "features".

    Example:
        >>> env = ChainReactionAEC("classic-5x5-3p")
        >>> env.reset(seed=0)
        >>> env.agents
        ['player_0', 'player_1', 'player_2']
    """

    metadata: ClassVar[dict[str, Any]] = {**display.METADATA, "name": "chain_reaction", "is_parallelizable": False}
    agents = cast(Any, _SetByReset())
    agent_selection = cast(Any, _SetByReset())
    rewards = cast(Any, _SetByReset())
    terminations = cast(Any, _SetByReset())
    truncations = cast(Any, _SetByReset())
    infos = cast(Any, _SetByReset())
    # The agent to move. It is not always `agent_selection`, because PettingZoo also selects each agent that is
    # terminated or truncated. Such an agent takes one last step, with the action None, and then leaves `agents`.
    _mover = cast(Any, _SetByReset())

    def __init__(
        self,
        rules: RulesLike = "paper-5x5",
        start: Start = "empty",
        illegal_move: str = "forfeit",
        max_moves: int | None = None,
        render_mode: str | None = None,
        observation: str = "planes",
    ) -> None:
        super().__init__()
        rules = as_rules(rules)
        self.rules = rules
        self._game = ChainReactionEnv(
            render_mode,
            rules=rules,
            opponent=None,
            start=start,
            illegal_move=illegal_move,
            max_moves=max_moves,
            observation=observation,
        )
        self.render_mode = self._game.render_mode
        self._over = False
        # The observation and the action mask of the agent to move. `_select_next_agent` sets them.
        self._observation: np.ndarray
        self._mask: np.ndarray
        self._observation_kind = observation
        self._replaces_illegal_moves = illegal_move.strip().lower() == "random"
        self.possible_agents = [f"player_{seat}" for seat in range(rules.players)]
        self.action_spaces = {agent: spaces.Discrete(rules.cells) for agent in self.possible_agents}
        self.observation_spaces = {
            agent: spaces.Dict(
                observation=copy.deepcopy(self._game.observation_space),
                action_mask=spaces.Box(0, 1, (rules.cells,), np.int8),
            )
            for agent in self.possible_agents
        }
        self.state_space = copy.deepcopy(self._game.observation_space)

    @property
    def game_state(self) -> State:
        """The current `State`. PettingZoo reserves the name `state`."""
        return self._game.state

    def observation_space(self, agent: str) -> spaces.Dict:
        """Return the observation space of `agent`, which is a dict of "observation" and "action_mask"."""
        return self.observation_spaces[agent]

    def action_space(self, agent: str) -> spaces.Discrete:
        """Return the action space of `agent`, which has one action for each cell."""
        return self.action_spaces[agent]

    def reset(self, seed: int | None = None, options: dict[str, Any] | None = None) -> None:
        """Start a new game. `seed` seeds its random choices, and `options={"state": state}` sets its first position."""
        observation, info = self._game.reset(seed=seed, options=options)
        self._select_next_agent(observation, info)
        self.agents = self.possible_agents.copy()
        if self.rules.players > 2:  # some players may already be out in the starting position
            self.agents = [self.agents[seat] for seat in self.game_state.alive]
        self.rewards = dict.fromkeys(self.agents, 0.0)
        self._cumulative_rewards = dict.fromkeys(self.agents, 0.0)
        self.terminations = dict.fromkeys(self.agents, False)
        self.truncations = dict.fromkeys(self.agents, False)
        self.infos = {agent: {} for agent in self.agents}
        self._over = False
        self._skip_agent_selection = None  # where PettingZoo keeps the agent to move while other agents leave

    def step(self, action: Any) -> None:
        """Play the cell `action` for the selected agent. If that agent is terminated or truncated, pass None."""
        if not self.agents:
            raise _game_over_error()
        mover = self.agent_selection
        if self.terminations[mover] or self.truncations[mover]:
            self._was_dead_step(action)
            return
        observation, reward, terminated, truncated, info = self._game.step(action)
        self._select_next_agent(observation, info)
        self._cumulative_rewards[mover] = 0.0  # in PettingZoo, this total counts from the agent's own last move
        if reward or terminated or truncated:  # the mover's reward is 0 unless somebody goes out
            self._record_rewards(info["rewards"].tolist(), terminated, truncated)
        # An illegal move is either replaced by a random move, or forfeits and makes `reward` negative. So a step that
        # fails this test was legal, and need not update the info.
        if reward or terminated or truncated or self._replaces_illegal_moves:
            self.infos[mover] = {"illegal_move": bool(info["illegal_move"])}

    def last(self, observe: bool = True) -> Any:
        """Return the selected agent's observation, cumulative reward, termination, truncation and info.

        If `observe` is false, the observation is None.
        """
        if not self.agents:
            raise _game_over_error()
        agent = self.agent_selection
        terminated = self.terminations[agent]
        truncated = self.truncations[agent]
        observation = self.observe(agent) if observe else None
        return observation, self._cumulative_rewards[agent], terminated, truncated, self.infos[agent]

    def observe(self, agent: str) -> dict[str, np.ndarray]:
        """Return a dict of the "observation" and the "action_mask" of `agent`.

        The mask is all zeros while the agent waits for its turn, and all ones once it is out or the game is over.
        """
        if agent == self._mover:
            return {"observation": self._observation.copy(), "action_mask": self._mask.copy()}
        seat = self.possible_agents.index(one_of("agent", agent, self.possible_agents))
        observation = self.game_state.observation(seat, self._observation_kind)
        is_finished = self._over or self.terminations.get(agent, True)  # an agent that has left has no entry
        return {"observation": observation, "action_mask": np.full_like(self._mask, is_finished)}

    def state(self) -> np.ndarray:
        """Return the whole position, as `player_0` observes it."""
        return self.observe(self.possible_agents[0])["observation"]

    def render(self) -> Any:
        """Show the position according to `render_mode`. Return text for "ansi", or a picture for "rgb_array"."""
        return self._game.render()

    def close(self) -> None:
        """Do nothing, because this environment has nothing to release."""

    def _record_rewards(self, rewards: list[float], terminated: bool, truncated: bool) -> None:
        """Record each agent's reward, and whether the agent is terminated or truncated.

        Each terminated or truncated agent must leave, by a step with the action None, before the next move is played.
        """
        alive = self.game_state.alive
        self._over = terminated or truncated
        for agent in self.agents:
            seat = self.possible_agents.index(agent)
            self.rewards[agent] = rewards[seat]
            self.terminations[agent] = terminated or seat not in alive
            self.truncations[agent] = truncated and seat in alive
        self._accumulate_rewards()
        if self._over and self.agent_selection in self.agents:
            return  # every remaining agent must leave, so the one that is already selected can go first
        self._deads_step_first()  # PettingZoo's method, which selects an agent that must leave

    def _select_next_agent(self, observation: np.ndarray, info: dict[str, Any]) -> None:
        """Select the next agent to move, and keep its observation and mask."""
        self._observation = observation
        self._mask = info["action_mask"]
        self._mover = self.possible_agents[info["seat"]]
        self.agent_selection = self._mover


env = ChainReactionAEC
