"""The PettingZoo environment, in which the caller plays both sides."""

import copy
from typing import Any, ClassVar

import numpy as np
from gymnasium import spaces
from gymnasium.error import ResetNeeded

from . import display
from .batch import Start
from .checks import one_of, require_extra
from .rules import Rules, as_rules
from .single import ChainReactionEnv
from .state import State

require_extra("pettingzoo")

from pettingzoo import AECEnv  # noqa: E402

_OTHER_SIDE = [3, 4, 5, 0, 1, 2, 6]  # the observation's planes as the waiting player sees them
_SET_BY_RESET = {
    "agents", "num_agents", "agent_selection", "rewards", "terminations", "truncations", "infos", "_mover",
}  # fmt: skip


class _NotReset(AttributeError, ResetNeeded):
    """An AttributeError, as PettingZoo's own environments raise."""


class ChainReactionAEC(AECEnv):
    """Agents "player_0" and "player_1" observe {"observation", "action_mask"}, each from its own side."""

    metadata: ClassVar[dict[str, Any]] = {**display.METADATA, "name": "chain_reaction", "is_parallelizable": False}

    def __init__(
        self,
        rules: Rules | str = "paper-5x5",
        start: Start = "empty",
        illegal_move: str = "forfeit",
        max_moves: int | None = None,
        render_mode: str | None = None,
        observation: str = "planes",
    ) -> None:
        super().__init__()
        self.rules = rules = as_rules(rules)
        self._game = ChainReactionEnv(
            render_mode, variant=rules.variant, rows=rules.rows, cols=rules.cols, opponent=None,
            start=start, illegal_move=illegal_move, max_moves=max_moves, observation=observation,
        )  # fmt: skip
        self.render_mode = self._game.render_mode
        self._over = False
        self.possible_agents = ["player_0", "player_1"]
        self.action_spaces = {agent: spaces.Discrete(rules.cells) for agent in self.possible_agents}
        self.observation_spaces = {
            agent: spaces.Dict(
                observation=copy.deepcopy(self._game.observation_space),
                action_mask=spaces.Box(0, 1, (rules.cells,), np.int8),
            )
            for agent in self.possible_agents
        }
        self.state_space = copy.deepcopy(self._game.observation_space)

    def __getattr__(self, name: str) -> Any:
        if name in _SET_BY_RESET:
            raise _NotReset("no game is under way: call reset() first")
        raise AttributeError(f"{type(self).__name__} has no attribute {name!r}")

    @property
    def game_state(self) -> State:
        """The current `State`. PettingZoo reserves the name `state`."""
        return self._game.state

    def observation_space(self, agent: str) -> spaces.Dict:
        return self.observation_spaces[agent]

    def action_space(self, agent: str) -> spaces.Discrete:
        return self.action_spaces[agent]

    def reset(self, seed: int | None = None, options: dict[str, Any] | None = None) -> None:
        self.agents = self.possible_agents.copy()
        self.rewards = dict.fromkeys(self.agents, 0.0)
        self._cumulative_rewards = dict.fromkeys(self.agents, 0.0)
        self.terminations = dict.fromkeys(self.agents, False)
        self.truncations = dict.fromkeys(self.agents, False)
        self.infos: dict[str, dict[str, Any]] = {agent: {} for agent in self.agents}
        self._over = False
        self._turn(*self._game.reset(seed=seed, options=options))

    def step(self, action: Any) -> None:
        self._require_agents()
        if self._over:
            self._was_dead_step(action)
            return
        observation, reward, terminated, truncated, info = self._game.step(action)
        mover = self.agent_selection
        self._turn(observation, info)
        if terminated or truncated:
            self._over = True
            self.rewards = {agent: reward if agent == mover else 0.0 - reward for agent in self.agents}
            self.terminations = dict.fromkeys(self.agents, terminated)
            self.truncations = dict.fromkeys(self.agents, truncated)
            self.infos[mover] = {"illegal_move": bool(info["illegal_move"])}
            self._accumulate_rewards()

    def last(self, observe: bool = True) -> Any:
        self._require_agents()
        return super().last(observe)

    def observe(self, agent: str) -> dict[str, np.ndarray]:
        if one_of("agent", agent, self.possible_agents) == self._mover:
            return {"observation": self._observation.copy(), "action_mask": self._mask.copy()}
        seen = self._observation[_OTHER_SIDE] if self._observation.ndim == 3 else -self._observation
        return {"observation": seen, "action_mask": np.full_like(self._mask, self._over)}

    def state(self) -> np.ndarray:
        """The whole game, as `player_0` observes it."""
        return self.observe(self.possible_agents[0])["observation"]

    def render(self) -> Any:
        return self._game.render()

    def close(self) -> None:
        """There is nothing to release."""

    def _require_agents(self) -> None:
        if not self.agents:
            raise ResetNeeded("the game is over and every agent has left: call reset() first")

    def _turn(self, observation: np.ndarray, info: dict[str, Any]) -> None:
        self._observation, self._mask = observation, info["action_mask"]
        self.agent_selection = self._mover = self.possible_agents[info["seat"]]


env = ChainReactionAEC
