"""`PolicyAgent`, which gives a policy its observations, masks the policy's scores, and chooses moves from them.

All the agents that play by a policy share this code.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from ..game.positions import Positions
from ..game.rules import RulesLike
from ..game.state import State
from ..plumbing.arrays import as_numpy
from ..plumbing.checks import one_of
from .base import Turns
from .declaring import UNSTATED, DeclaringAgent
from .errors import AgentError, UnfitAgent
from .handling import ArrayFunction, handling_of, module_of
from .protocols import name_of
from .sampling import greedy, sample, valid_temperature

PADDED_SIZES = 8, 32, 128, 512  # the batch sizes for `pad=True`. A larger batch is split.


class PolicyAgent(DeclaringAgent):
    """An agent that plays by a policy's scores for the cells. It leaves out the illegal moves for you.

    Args:
        forward: A function that takes a NumPy batch of n observations and returns scores of shape (n, cells), such as
            logits or action values. It may use any framework, and may return a tuple that starts with the scores. A
            `torch.nn.Module`, or one of its methods, is given tensors instead of NumPy arrays.
        observation: The kind of observation that `forward` takes. If it is None and the agent is an environment's
            opponent, the agent sees the same kind as the learner.
        rules: The only rules that the agent may play. Its matches then use these rules by default.
        temperature: At 0 the agent plays the legal move with the highest score. Above 0 it samples from
            `softmax(scores / temperature)`.
        pad: Whether batches are padded to four fixed sizes, so that JAX compiles the policy only four times.
        seed: Fixes the moves that `select_move` samples.

    Example:
        >>> fullest = PolicyAgent(lambda boards: boards.reshape(len(boards), -1), observation="board")
        >>> fullest.select_move(State.from_moves("5x5", [12, 0]))
        12
    """

    _has_given_scores = False  # becomes true once `_first_of` has accepted one of the policy's outputs

    def __init__(
        self,
        forward: Callable[[Any], Any],
        observation: str | None = UNSTATED,
        rules: RulesLike | None = None,
        temperature: float = 0,
        pad: bool = False,
        seed: int | None = None,
    ) -> None:
        if isinstance(forward, type) or not callable(forward):
            raise ValueError(f"forward must be a function or a network object, such as Net(), not {forward!r:.80}")
        module = module_of(forward)
        player = forward if module is None else module  # the object that has the name and any declared attributes
        super().__init__(player, observation, rules, seed)
        self.name = name_of(player)
        self.forward = handling_of(forward).on_arrays()
        self.temperature = valid_temperature(temperature)
        self.pad = one_of("pad", pad, (False, True))

    def take_turns(self, turns: Turns) -> np.ndarray:
        if self.temperature:
            return sample(self._masked_scores(turns), self.temperature, turns.noise)
        return greedy(turns.positions, self._scores(turns))

    def logits(self, positions: Positions) -> np.ndarray:
        """(n, cells): the policy's scores, with -inf for illegal moves."""
        self.check_rules(positions.rules)
        agent: Any = self.with_slots(len(positions))  # `self`, or a fresh copy if it keeps data for each game
        return agent._masked_scores(Turns.of_separate_games(positions, np.zeros(len(positions), np.uint64)))

    def move_values(self, state: State) -> dict[int, float]:
        """The logit or action value of each legal move."""
        logits = self.logits(Positions.of([state]))[0]
        return {move: float(logits[move]) for move in state.legal_moves()}

    def describe(self, value: float) -> str:
        return f"{value:.2f}"

    def _masked_scores(self, turns: Turns) -> np.ndarray:
        return np.where(turns.positions.masks().view(bool), self._scores(turns), -np.inf)

    def _scores(self, turns: Turns) -> np.ndarray:
        """The unmasked scores, of shape (n, cells).

        A subclass overrides this method if its policy needs more than the current observation.
        """
        positions = turns.positions
        kind = self.observation or turns.observation
        if not self.pad:
            return self._call(positions, kind)
        parts = []
        largest = PADDED_SIZES[-1]
        for first in range(0, len(positions), largest):
            rows = np.arange(first, min(first + largest, len(positions)))
            padded_size = min(size for size in PADDED_SIZES if size >= len(rows))
            padded = positions.take(np.resize(rows, padded_size))  # `resize` repeats the rows to fill the batch
            parts.append(self._call(padded, kind)[: len(rows)])
        return np.concatenate(parts)

    def _call(self, positions: Positions, kind: str) -> np.ndarray:
        rules = positions.rules
        observations = positions.observations(kind)
        try:
            output = self.forward(observations)
        except Exception as error:
            form = "a tensor" if isinstance(self.forward, ArrayFunction) else "a NumPy array"
            where_and_advice = (
                f"when it was given {form} of {kind} of shape {observations.shape} from {rules}. "
                'If it takes another observation or board, give it the attribute `observation`, such as "features-v2", '
                "or `rules`; or pass those to make_agent, or in its spec: my_agent.py:observation=features-v2"
            )
            raise AgentError.from_exception(self.name, error, where_and_advice) from error
        if isinstance(output, tuple) or _is_list_of_batches(output):
            output = self._first_of(output)
        scores = as_numpy(getattr(output, "logits", output))  # a distribution keeps its scores in `logits`
        # With only one position, the batch axis may be missing, because the policy may have called `squeeze`.
        batch_axis_ok = scores.shape[:1] == (len(positions),) or len(positions) == 1
        if not batch_axis_ok or scores.size != len(positions) * rules.cells:
            raise UnfitAgent(
                f"agent {self.name!r} must give a score for each cell of {rules}, of shape "
                f"{len(positions), rules.cells}, and gave a {type(output).__name__} of shape {scores.shape}. "
                "Return the logits, alone or first in a tuple; or, for another board, pass rules=...",
                "illegal move",
            )
        return scores.reshape(len(positions), rules.cells)

    def _first_of(self, outputs: Any) -> Any:
        """The first of a policy's outputs, which must be the scores.

        A one-hot first output is refused, because it is probably the policy's chosen action and not its scores.
        """
        first = outputs[0]
        # Only the first call is checked. Very confident scores can look one-hot, and must not stop a match halfway.
        if not self._has_given_scores and _is_one_hot(as_numpy(first)):
            raise UnfitAgent(
                f"agent {self.name!r} gives a one-hot action first in its tuple, where the scores must come. Pass the "
                "network that gives the scores, or wrap it in a module whose forward returns them",
                "illegal move",
            )
        self._has_given_scores = True
        return first


def _is_one_hot(batch: np.ndarray) -> bool:
    """Whether every row holds only zeros and ones, with at least one 1. Tied moves may each have a 1."""
    if batch.ndim < 2 or batch.dtype.hasobject:
        return False
    rows = batch.reshape(len(batch), -1)
    return bool(np.allclose(rows[rows != 0], 1) and rows.any(axis=1).all())


def _is_list_of_batches(output: Any) -> bool:
    """Whether `output` is a list of several outputs, such as [logits, values], and not a list of rows of scores."""
    return isinstance(output, list) and len(output) > 1 and getattr(output[0], "ndim", 0) > 1
