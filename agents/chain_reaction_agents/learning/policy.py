"""`selfplay --algo policy`: expert iteration. A network plays itself, and a search grades every move it had."""

import contextlib

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from chain_reaction_env import Positions
from chain_reaction_env.agents.sources import BuiltIn
from chain_reaction_env.agents.specs import prepare
from chain_reaction_env.plumbing.threads import thread_map

from ..kernels.search import LOGIT
from ..players.learned import shipped
from ..players.search import AlphaBeta
from .settings import PolicySettings
from .torch_trainer import TorchTrainer
from .trainer import Figures

SURE = 6  # log-odds beyond this matter little


class PolicyTrainer(TorchTrainer):
    """Each step learns from the current position of many games, then moves in them by the same forward pass."""

    def __init__(self, settings: PolicySettings, session: int, cleanup: contextlib.ExitStack) -> None:
        super().__init__(settings, session, cleanup)
        self.settings = settings
        name = settings.teacher or BuiltIn("value:depth=3" if self.rules in shipped("value") else "search:depth=3")
        teacher = prepare(name, self.rules)
        if not isinstance(teacher, AlphaBeta):
            raise ValueError(f"the teacher must be `search`, `value` or a saved value agent, not {name!r}")
        self.teacher = teacher
        self._starts = self.starts(settings.empty_share)
        self._games = self._new_games(settings.games)
        self._plies = np.zeros(len(self._games), np.int64)

    def advance(self, progress: float, wanted: int) -> tuple[int, Figures]:
        rate, count = self.set_rate(progress), len(self._games)
        batches = np.array_split(self.rng.permutation(count), -(-count // self.settings.batch))
        grades = list(thread_map(lambda games: self.teacher.values(self._games.take(games)), batches, self.threads))
        losses, regrets = zip(*map(self._learn_and_move, batches, grades), strict=True)
        return count, {"loss": float(np.mean(losses)), "regret": float(np.mean(regrets)), "learning_rate": rate}

    def _learn_and_move(self, games: np.ndarray, grades: np.ndarray) -> tuple[float, float]:
        positions = self._games.take(games)
        targets = torch.from_numpy(grades / LOGIT).float().to(self.device)
        legal, targets = targets.isfinite(), _compressed(targets.nan_to_num())
        logits, values = self.network(torch.from_numpy(positions.observations()).to(self.device))
        loss = _loss(self.settings, logits, values, targets, legal)
        self.optimiser.zero_grad()
        loss.backward()
        self.optimiser.step()

        logits = logits.detach().masked_fill(~legal, -torch.inf)
        self._move(
            games, positions, torch.multinomial((logits / self.settings.temperature).softmax(1), 1)[:, 0].cpu().numpy()
        )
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


def _compressed(log_odds: Tensor) -> Tensor:
    """Shrink sure results but keep their order: a clamp would tie a lost position's best move with a loss at once."""
    within = log_odds.clamp(-SURE, SURE)
    return within + log_odds.sign() * (log_odds - within).abs().log1p()


def _loss(settings: PolicySettings, logits: Tensor, values: Tensor, targets: Tensor, legal: Tensor) -> Tensor:
    """Prefer what the teacher prefers, and predict every move's chance of winning, which teaches far more."""
    ours, theirs = ((x / settings.sharpness).masked_fill(~legal, -1e9) for x in (logits, targets))
    chances = functional.binary_cross_entropy_with_logits((logits + values[:, None])[legal], targets.sigmoid()[legal])
    return functional.cross_entropy(ours, theirs.softmax(1)) + settings.value_weight * chances
