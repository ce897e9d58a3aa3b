"""`selfplay --algo policy`: expert iteration. A network plays itself, and a search grades every move it had."""

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from chain_reaction_env import Positions
from chain_reaction_env.agents.specs import prepare
from chain_reaction_env.threads import thread_map

from ..kernels.search import LOGIT
from ..players.learned import shipped
from ..players.search import AlphaBeta
from .optimiser import Muon
from .settings import Settings
from .torch_trainer import TorchTrainer

RATE, WARM_UP = 0.01, 0.01
EMPTY_SHARE = 0.1
EXPLORATION = 0.15  # the temperature at which the student plays, in log-odds
SHARPNESS = 0.25  # the temperature of the teacher's preferences
VALUE_WEIGHT = 20
SURE = 6  # log-odds beyond this are all alike


class PolicyTrainer(TorchTrainer):
    """Each step learns from the current position of many games, then moves in them by the same forward pass."""

    def __init__(self, settings: Settings, session: int) -> None:
        super().__init__(settings, session)
        name = settings.teacher or ("value:depth=3" if self.rules in shipped("value") else "search:depth=3")
        teacher = prepare(name, self.rules)
        if not isinstance(teacher, AlphaBeta):
            raise ValueError(f"the teacher must be `search`, `value` or a saved value agent, not {name!r}")
        self.teacher = teacher
        self.optimiser = Muon(self.network.parameters(), RATE)
        self.batch = 256 if self.rules.cells <= 64 else 32
        self._starts = self.starts(EMPTY_SHARE)
        # Many more games than a batch, so that a game's positions are learned far apart.
        self._games = self._new_games(16 * self.batch)
        self._plies = np.zeros(len(self._games), np.int64)

    def advance(self, progress: float) -> tuple[int, dict[str, float]]:
        self.optimiser.param_groups[0]["lr"] = rate = RATE * min(
            0.1 + progress / WARM_UP, 1, max(0.01, (1 - progress) / 0.7)
        )
        batches = self.rng.permutation(len(self._games)).reshape(-1, self.batch)
        grades = list(thread_map(lambda games: self.teacher.values(self._games.take(games)), batches, self.threads))
        losses, regrets = zip(*map(self._learn_and_move, batches, grades), strict=True)
        return batches.size, {"loss": float(np.mean(losses)), "regret": float(np.mean(regrets)), "learning_rate": rate}

    def _learn_and_move(self, games: np.ndarray, grades: np.ndarray) -> tuple[float, float]:
        positions = self._games.take(games)
        targets = torch.from_numpy(grades / LOGIT).float().to(self.device)
        legal, targets = targets.isfinite(), targets.clamp(-SURE, SURE)
        logits, values = self.network(torch.from_numpy(positions.observations()).to(self.device))
        loss = _loss(logits, values, targets, legal)
        self.optimiser.zero_grad()
        loss.backward()
        self.optimiser.step()

        logits = logits.detach().masked_fill(~legal, -torch.inf)
        self._move(games, positions, torch.multinomial((logits / EXPLORATION).softmax(1), 1)[:, 0].cpu().numpy())
        chances = targets.sigmoid()
        regret = chances.amax(1) - chances.gather(1, logits.argmax(1, keepdim=True))[:, 0]
        return loss.item(), regret.mean().item()

    def _move(self, games: np.ndarray, positions: Positions, cells: np.ndarray) -> None:
        positions = positions.play(cells)
        self._games.put(games, positions)
        self._plies[games] += 1
        ended = games[positions.over() | (self._plies[games] >= self.rules.max_moves)]
        self._games.put(ended, self._new_games(len(ended)))
        self._plies[ended] = 0

    def _new_games(self, count: int) -> Positions:
        return self._starts.take(self.rng.integers(len(self._starts), size=count))


def _loss(logits: Tensor, values: Tensor, targets: Tensor, legal: Tensor) -> Tensor:
    """Prefer what the teacher prefers, and predict every move's chance of winning, which teaches far more."""
    ours, theirs = ((x / SHARPNESS).masked_fill(~legal, -1e9) for x in (logits, targets))
    chances = functional.binary_cross_entropy_with_logits((logits + values[:, None])[legal], targets.sigmoid()[legal])
    return functional.cross_entropy(ours, theirs.softmax(1)) + VALUE_WEIGHT * chances
