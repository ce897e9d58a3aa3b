"""`selfplay --algo policy`: expert iteration. A network plays itself, and a search grades every legal move."""

import contextlib

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from chain_reaction_env.agents.sources import BuiltIn
from chain_reaction_env.agents.specs import prepare
from chain_reaction_env.plumbing.threads import thread_map

from ..external.files.agent import in_this_process
from ..kernels.search import SCORE_PER_LOGIT
from ..players.evaluator import value_is_stronger
from ..players.search import AlphaBeta
from .rollouts import Games
from .settings import PolicySettings
from .torch_trainer import TorchTrainer
from .trainer import Figures

# Log-odds of 6 are a 99.8% chance of winning. So above SURE or below -SURE, the exact log-odds matter little.
SURE = 6


class PolicyTrainer(TorchTrainer):
    """Trains a network to imitate a "teacher", which is an agent that grades moves by alpha-beta search.

    Each step learns from the current positions of many games. The same forward pass then chooses the next moves in
    those games.
    """

    def __init__(self, settings: PolicySettings, session: int, cleanup: contextlib.ExitStack) -> None:
        super().__init__(settings, session, cleanup)
        self.settings = settings
        # The built-in agent `value` scores positions with a learned network, and `search` with a fixed heuristic.
        name = settings.teacher or BuiltIn("value:depth=3" if value_is_stronger(self.rules) else "search:depth=3")
        teacher = in_this_process(prepare(name, self.rules))
        if not isinstance(teacher, AlphaBeta):
            raise ValueError(f"the teacher must be `search`, `value` or a saved value agent, not {name!r}")
        self.teacher = teacher
        self._starts = self.starts(settings.empty_share)
        self._games = Games(self._starts, settings.games, self.rng)

    def advance(self, progress: float, steps_wanted: int) -> tuple[int, Figures]:
        rate = self.set_rate(progress)
        count = self.settings.games
        batch_count = -(-count // self.settings.batch)  # rounded up
        batches = np.array_split(self.rng.permutation(count), batch_count)
        positions_by_batch = map(self._games.positions.take, batches)
        grades = list(thread_map(self.teacher.values, positions_by_batch, self.threads))
        losses, regrets = [], []
        for batch, batch_grades in zip(batches, grades, strict=True):
            loss, regret = self._learn_and_move(batch, batch_grades)
            losses.append(loss)
            regrets.append(regret)
        return count, {"loss": float(np.mean(losses)), "regret": float(np.mean(regrets)), "learning_rate": rate}

    def _learn_and_move(self, games: np.ndarray, grades: np.ndarray) -> tuple[float, float]:
        """Take one gradient step, and play one move in each of `games`. Return the loss and the mean regret.

        `games` holds the games' indices. `grades` is (games, cells), and holds the teacher's log-odds of winning after
        each move, multiplied by `SCORE_PER_LOGIT`. An illegal move's grade is -inf.

        With P for the teacher's estimate of the chance of winning after a move:

            regret = P(the teacher's best move) - P(the network's favourite move)
        """
        positions = self._games.positions.take(games)
        teachers_log_odds = torch.from_numpy(grades / SCORE_PER_LOGIT).float().to(self.device)
        legal = teachers_log_odds.isfinite()
        targets = _compress_extremes(teachers_log_odds.nan_to_num())  # `nan_to_num` makes -inf finite
        logits, values = self.network(torch.from_numpy(positions.observations()).to(self.device))
        loss = _loss(self.settings, logits, values, targets, legal)
        self.descend(loss)

        legal_logits = logits.detach().masked_fill(~legal, -torch.inf)
        policy = (legal_logits / self.settings.temperature).softmax(1)
        moves = torch.multinomial(policy, num_samples=1)[:, 0].cpu().numpy()
        self._games.play(games, moves, self._starts, self.rng)
        win_chances = targets.sigmoid()
        favourites = legal_logits.argmax(1, keepdim=True)
        regret = win_chances.amax(1) - win_chances.gather(1, favourites)[:, 0]
        return loss.item(), regret.mean().item()


def _compress_extremes(log_odds: Tensor) -> Tensor:
    """Shrink log-odds beyond `SURE` logarithmically, which keeps their order. So 10 becomes 6 + log(1 + 4) = 7.6.

    Simply clamping the log-odds would grade the best move of a lost position no higher than a move that loses at once.
    """
    clamped = log_odds.clamp(-SURE, SURE)
    return clamped + log_odds.sign() * (log_odds - clamped).abs().log1p()


def _loss(settings: PolicySettings, logits: Tensor, values: Tensor, targets: Tensor, legal: Tensor) -> Tensor:
    """The loss for matching the teacher's preferences, plus the loss for predicting each move's chance of winning.

    `targets` holds the teacher's log-odds for each move. The second loss teaches the network far more than the first.
    """
    network_logits = (logits / settings.sharpness).masked_fill(~legal, -1e9)
    teacher_logits = (targets / settings.sharpness).masked_fill(~legal, -1e9)
    log_odds = logits + values[:, None]  # the network's log-odds of winning after each move
    chance_loss = functional.binary_cross_entropy_with_logits(log_odds[legal], targets.sigmoid()[legal])
    preference_loss = functional.cross_entropy(network_logits, teacher_logits.softmax(1))
    return preference_loss + settings.value_weight * chance_loss
