"""The games that a PPO learner plays, and what it should learn from them. None of this needs PyTorch."""

from typing import Any, NamedTuple

import numpy as np

from chain_reaction_env import Positions
from chain_reaction_env.agents.sampling import softmax
from chain_reaction_env.vector import ChainReactionVectorEnv

from ..networks.base import Forward
from .settings import PPOSettings

# On "features" observations, the network evaluates each move separately. So while it learns, it saves work by skipping
# the moves whose probability is below this.
_NEGLIGIBLE = 0.005
_GIVE_UP_CHANCE = 0.5  # the chance, after each rollout, that a game whose result seems clear is abandoned


class Experience(NamedTuple):
    """The training data from n steps of the learner."""

    positions: Positions
    considered: np.ndarray  # (n, cells) bool: the moves that were likely enough to learn from
    moves: np.ndarray  # (n,)
    log_chances: np.ndarray  # (n,): the log-probability of the move played, among the moves considered
    returns: np.ndarray  # (n,): the target for the action value of the move played
    advantages: np.ndarray  # (n,): the return, minus the mean action value of the position's moves

    def take(self, which: np.ndarray) -> "Experience":
        return Experience(self.positions.take(which), *(array[which] for array in self[1:]))

    @classmethod
    def join(cls, parts: "list[Experience]") -> "Experience":
        positions, *arrays = zip(*parts, strict=True)
        return cls(Positions.concatenate(positions), *map(np.concatenate, arrays))


class _Choice(NamedTuple):
    """The learner's move in each game, and its network's estimates for that position."""

    positions: Positions
    considered: np.ndarray
    moves: np.ndarray
    log_chances: np.ndarray
    played_values: np.ndarray  # the action value of the move played
    likeliest_values: np.ndarray  # the action value of the likeliest move, which the learner plays in a match
    mean_values: np.ndarray  # the mean action value of all moves, weighted by their probabilities


class Actor:
    """Plays a run's games side by side.

    `both_sides` is the number of these games in which the learner is its own opponent. They come first in the batch.
    """

    def __init__(self, settings: PPOSettings, both_sides: int, starts: Positions, seed: int, threads: int = 1) -> None:
        """Set up the games. `threads` is the number of threads for the opponent's search."""
        games = settings.games
        self._settings = settings
        self._rng = np.random.default_rng(seed)
        self._negligible = 0 if settings.observation == "planes" else _NEGLIGIBLE
        self._envs = _environment(settings, starts, threads)
        self._has_opponent = np.arange(games) >= both_sides
        if both_sides:
            self._envs.set_opponent(None, range(both_sides))
        self._envs.reset(seed=seed)
        self._episode_rewards = np.zeros(games)  # each episode's rewards so far, without shaping

    def set_opponent(self, opponent: Any) -> None:
        if self._has_opponent.any():
            self._envs.set_opponent(opponent, np.flatnonzero(self._has_opponent).tolist())

    def play(self, network: Forward) -> tuple[Experience, list[bool]]:
        """Play one rollout. Return its experience, and whether the learner won each game that ended.

        Games in which the learner plays both sides are left out of those results.
        """
        choices = []
        outcomes = []
        wins = []
        for _ in range(self._settings.rollout):
            choice = self._choose(network)
            _, rewards, terminated, truncated, info = self._envs.step(choice.moves)
            ended = terminated | truncated
            choices.append(choice)
            outcomes.append((rewards, ended))
            wins += self._wins_of_ended_games(rewards, ended, info)
        # The returns need the values of the final positions. The moves chosen here are not played.
        final_choice = self._choose(network)
        if self._settings.decided is not None:
            wins += self._abandon_decided_games(final_choice.likeliest_values)
        return self._build_experience(choices, outcomes, final_choice), wins

    def _abandon_decided_games(self, values: np.ndarray) -> list[bool]:
        """Restart some of the games whose result is already clear, since they teach little. The other games go on.

        `values` holds the learner's estimate of each game's result. For each abandoned game against the opponent,
        return whether the learner was expected to win it.
        """
        is_decided = np.abs(values) > self._settings.decided
        given_up = is_decided & (self._rng.random(len(values)) < _GIVE_UP_CHANCE)
        if given_up.any():
            self._envs.reset(options={"reset_mask": given_up})
            self._episode_rewards[given_up] = 0
        return (values[given_up & self._has_opponent] > 0).tolist()

    def _choose(self, network: Forward) -> _Choice:
        """Sample a move in each game from the network's policy."""
        positions = self._envs.positions
        games = np.arange(len(positions))
        # `move_offsets` is how much the network expects each move to add to the position's value.
        logits, values, move_offsets = network(positions)
        if move_offsets is None:  # The network values only the position, so every move is given that value.
            action_values = np.broadcast_to(values[:, None], logits.shape)
        else:
            action_values = np.tanh(values[:, None] + move_offsets)
        chances = softmax(np.where(positions.masks(), logits, -np.inf))
        cumulative = chances.cumsum(axis=1, dtype=np.float64)
        thresholds = self._rng.random((len(games), 1)) * cumulative[:, -1:]
        moves = (cumulative > thresholds).argmax(axis=1)  # the first move whose running total passes the threshold
        considered = chances > self._negligible
        considered[games, moves] = True
        return _Choice(
            positions,
            considered,
            moves,
            log_chances=np.log(chances[games, moves] / chances.sum(axis=1, where=considered)),
            played_values=action_values[games, moves],
            likeliest_values=action_values[games, chances.argmax(axis=1)],
            mean_values=(chances * action_values).sum(axis=1),
        )

    def _wins_of_ended_games(self, rewards: np.ndarray, ended: np.ndarray, info: dict[str, Any]) -> list[bool]:
        """For each game against the opponent that has just ended, return whether the learner won.

        A game counts as won if its rewards add up to more than 0. With more than two players, that means a finish in
        the better half.
        """
        if self._settings.shaping:
            # Use the rewards without shaping. If a game has just restarted, its final reward is in "final_info".
            rewards = info["game_reward"] + info.get("final_info", {}).get("game_reward", 0)
        self._episode_rewards += rewards
        wins = self._episode_rewards[ended & self._has_opponent] > 0
        self._episode_rewards[ended] = 0
        return wins.tolist()

    def _build_experience(self, choices: list[_Choice], outcomes: list[Any], final_choice: _Choice) -> Experience:
        """Build the rollout's experience, with lambda-returns as the targets for the action values.

        Here Q is the network's action value, and `trace` is lambda:

            td_error[t] = return[t] - Q(the move played at t)
            return[t] = reward[t] + discount * (Q(the likeliest move at t + 1) + trace * td_error[t + 1])

        `outcomes` holds each step's rewards, and which games ended there. `final_choice` describes the positions that
        follow the last step.
        """
        # In self-play games, the other side moves in the next position, so that position's value is negated.
        discounts = np.where(self._has_opponent, 1, -1) * self._settings.discount
        steps = []
        next_choice = final_choice
        td_error = 0.0
        for choice, (rewards, ended) in zip(choices[::-1], outcomes[::-1], strict=True):
            future = next_choice.likeliest_values + self._settings.trace * td_error
            continues = ~ended  # A game that has ended gets no future value.
            returns = (rewards + continues * discounts * future).astype(np.float32)
            advantages = returns - choice.mean_values
            steps.append(
                Experience(choice.positions, choice.considered, choice.moves, choice.log_chances, returns, advantages)
            )
            next_choice = choice
            td_error = returns - choice.played_values
        return Experience.join(steps)


def _environment(settings: PPOSettings, starts: Positions, threads: int) -> ChainReactionVectorEnv:
    rules = starts.rules
    shaping = dict[str, Any]()
    if settings.shaping:
        shaping = {"shaping": "orbs", "shaping_scale": settings.shaping, "shaping_discount": settings.discount}
    return ChainReactionVectorEnv(
        settings.games,
        "SameStep",  # A game that ends is restarted within the same step.
        rules=rules,
        start=starts,
        threads=threads,
        # The observations go unused, because the network reads `envs.positions`. So the cheapest kind is chosen.
        observation="board" if rules.players == 2 else "planes",
        **shaping,
    )
