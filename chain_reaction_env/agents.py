"""What the environments know about agents: two protocols, and adapters to the batched one."""

import operator
import random
from collections.abc import Callable
from typing import Any, Protocol, runtime_checkable

import numpy as np
from gymnasium import spaces

from .kernels import moves
from .positions import Positions
from .rules import Rules
from .state import State


@runtime_checkable
class Agent(Protocol):
    def select_move(self, state: State) -> int: ...


class AgentError(RuntimeError):
    """An agent raised an exception or chose an illegal move."""


class BatchAgent:
    """An agent that answers many positions in one call. Subclasses write `select_moves`."""

    name = "agent"
    thread_safe = False  # whether several threads may call `select_moves` at once

    def __init_subclass__(cls) -> None:
        if cls.name == BatchAgent.name:
            cls.name = cls.__name__

    def __init__(self, seed: int | None = None) -> None:
        self._random = random.Random(None if seed is None else int(seed))

    def select_moves(self, positions: Positions, noise: np.ndarray) -> np.ndarray:
        """An int64 move for each unfinished position.

        `noise` is one random uint64 a position. An agent that takes all its chance from there plays the
        same games however they are batched or spread over threads and machines.
        """
        raise NotImplementedError

    def check_rules(self, rules: Rules) -> None:
        """Raise ValueError if this agent cannot play under `rules`."""

    def move_values(self, state: State) -> dict[int, float] | None:
        """The agent's view of each legal move, higher being better, if it has one."""
        return None

    def describe(self, value: float) -> str:
        """One of `move_values`, in a few characters for a person to read."""
        return f"{value:.0%}"

    def select_move(self, state: State) -> int:
        if state._over:
            raise ValueError(f"there is no move to select: {state.caption()}")
        position = Positions(state._rules, state._record, _PLAYERS[state._player])
        return int(self.select_moves(position, np.array([self._random.getrandbits(64)], np.uint64))[0])

    def __repr__(self) -> str:
        return f"<agent {self.name}>"


_PLAYERS = np.zeros(1, np.int8), np.ones(1, np.int8)


def blank_moves(positions: Positions, noise: np.ndarray) -> np.ndarray:
    """An array for a kernel to fill. Kernels check no bounds, so this checks `noise` for them."""
    if noise.shape != positions.records.shape or noise.dtype.char not in "LQ":
        raise ValueError(f"noise must be {len(positions)} uint64 numbers, not {noise.dtype} of shape {noise.shape}")
    return np.empty(len(noise), np.int64)


class RandomAgent(BatchAgent):
    """Uniform over the legal moves."""

    name = "random"
    thread_safe = True

    def select_moves(self, positions: Positions, noise: np.ndarray) -> np.ndarray:
        cells = blank_moves(positions, noise)
        moves.random_moves(positions.rules.grid, positions.records, noise, cells)
        return cells


class OneByOne(BatchAgent):
    """A function of a `State`, asked about one position at a time."""

    def __init__(self, choose: Callable[[State], Any], name: str) -> None:
        super().__init__()
        self.choose, self.name = choose, name

    def select_moves(self, positions: Positions, noise: np.ndarray) -> np.ndarray:
        return np.array([self._ask(state) for state in positions], np.int64)

    def _ask(self, state: State) -> int:
        try:
            move = self.choose(state)
        except Exception as error:
            raise AgentError(f"agent {self.name!r} raised {error!r} in {state!r}") from error
        try:
            return operator.index(np.int64(operator.index(move)))
        except (TypeError, OverflowError):
            raise illegal_move_error(self, state, move) from None


class _Policy:
    def __init__(self, function: Callable[[np.ndarray, np.ndarray], Any]) -> None:
        self.function = function

    def __call__(self, state: State) -> Any:
        return self.function(state.observation(), state.action_mask())


class ModelAgent(BatchAgent):
    """A Stable-Baselines3 model or policy. It plays its favourite legal move, masked in training or not."""

    def __init__(self, model: Any) -> None:
        super().__init__()
        self.name = type(model).__name__
        self.policy = getattr(model, "policy", model)

    def check_rules(self, rules: Rules) -> None:
        shape = self.policy.observation_space.shape
        if shape != rules.observation_shape or self.policy.action_space != spaces.Discrete(rules.cells):
            raise ValueError(
                f"{self.name} takes observations of shape {shape}, but {rules} gives "
                f"{rules.observation_shape}: use the rules it was trained on"
            )

    def scores(self, positions: Positions) -> np.ndarray:
        """(n, cells) logits or action values."""
        import torch

        self.check_rules(positions.rules)
        self.policy.set_training_mode(False)
        with torch.no_grad():
            observations, _ = self.policy.obs_to_tensor(positions.observations())
            if hasattr(self.policy, "q_net"):
                return self.policy.q_net(observations).cpu().numpy()
            if hasattr(self.policy, "quantile_net"):
                return self.policy.quantile_net(observations).mean(dim=1).cpu().numpy()
            return self.policy.get_distribution(observations).distribution.logits.cpu().numpy()

    def select_moves(self, positions: Positions, noise: np.ndarray) -> np.ndarray:
        return np.where(positions.masks(), self.scores(positions), -np.inf).argmax(axis=1)

    def move_values(self, state: State) -> dict[int, float]:
        scores = self.scores(Positions.of([state]))[0]
        return {move: float(scores[move]) for move in state.legal_moves()}

    def describe(self, value: float) -> str:
        return f"{value:.2f}"


def batched(agent: Any) -> BatchAgent:
    """Any kind of agent object as a `BatchAgent`."""
    if isinstance(agent, BatchAgent):
        return agent
    if isinstance(agent, Agent) and not isinstance(agent, type):
        return OneByOne(agent.select_move, str(getattr(agent, "name", type(agent).__name__)))
    if hasattr(agent, "predict") and hasattr(agent, "observation_space"):
        return ModelAgent(agent)
    if callable(agent) and not isinstance(agent, type):
        return OneByOne(_Policy(agent), getattr(agent, "__name__", type(agent).__name__))
    raise ValueError(
        f"{agent!r} is not an agent: give a spec such as 'minimax:depth=3', an object with "
        "select_move(state), a Stable-Baselines3 model or a function (observation, mask) -> action"
    )


def ask(agent: BatchAgent, positions: Positions, noise: np.ndarray) -> np.ndarray:
    """The agent's moves, as kernels take them. A failure becomes an AgentError that names it."""
    try:
        cells = np.asarray(agent.select_moves(positions, noise))
    except AgentError:
        raise
    except Exception as error:
        where = f"in a batch of {len(positions)} that starts with {positions[0]!r}"
        raise AgentError(f"agent {agent.name!r} raised {error!r} {where}") from error
    if cells.shape != noise.shape or cells.dtype.kind not in "iu":
        raise AgentError(f"agent {agent.name!r} must return {len(noise)} integers, not {cells!r}")
    return np.ascontiguousarray(cells, np.int64)


def illegal_move_error(agent: BatchAgent, state: State, move: object) -> AgentError:
    return AgentError(f"agent {agent.name!r} failed in {state!r}: {state.why_illegal(move)}")
