"""The PettingZoo environment, in which the caller plays both sides."""

from typing import Any, ClassVar

import numpy as np
from gymnasium import spaces

from . import display
from .batch import Start
from .checks import require_extra
from .rules import Rules, as_rules
from .single import ChainReactionEnv
from .state import State

require_extra("pettingzoo")

from pettingzoo import AECEnv  # noqa: E402

_OTHER_SIDE = [3, 4, 5, 0, 1, 2, 6]  # the observation's planes as the waiting player sees them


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
    ) -> None:
        super().__init__()
        self.rules = rules = as_rules(rules)
        self._game = ChainReactionEnv(
            render_mode, variant=rules.variant, rows=rules.rows, cols=rules.cols, opponent=None,
            start=start, illegal_move=illegal_move, max_moves=max_moves,
        )  # fmt: skip
        self.render_mode = self._game.render_mode
        self._over = False
        self.possible_agents = ["player_0", "player_1"]
        self.action_spaces = {agent: spaces.Discrete(rules.cells) for agent in self.possible_agents}
        self.observation_spaces = {
            agent: spaces.Dict(
                observation=spaces.Box(0, 1, rules.observation_shape, np.float32),
                action_mask=spaces.Box(0, 1, (rules.cells,), np.int8),
            )
            for agent in self.possible_agents
        }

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
            self.infos[mover] = {"illegal_move": info["illegal_move"]}
            self._accumulate_rewards()

    def observe(self, agent: str) -> dict[str, np.ndarray]:
        if agent == self._mover:
            return {"observation": self._observation.copy(), "action_mask": self._mask.copy()}
        return {"observation": self._observation[_OTHER_SIDE], "action_mask": np.full_like(self._mask, self._over)}

    def render(self) -> Any:
        return self._game.render()

    def close(self) -> None:
        """There is nothing to release."""

    def _turn(self, observation: np.ndarray, info: dict[str, Any]) -> None:
        self._observation, self._mask = observation, info["action_mask"]
        self.agent_selection = self._mover = self.possible_agents[info["seat"]]


env = ChainReactionAEC
