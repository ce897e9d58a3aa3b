"""Masked PPO against minimax, in the style of PureJaxRL: python scripts/ppo_jax.py [UPDATES] [PART]

It needs the `jax` extra. The whole training is one compiled function, which `vmap` runs for three seeds at once.
One small network gives each move a logit and a value, from that move's features (see docs/features.md).

At the end, the networks play minimax from a book of balanced openings. PART chooses the openings: "evaluation", which
is the default, or "validation" while you tune.
"""

import functools
import sys
import time
from typing import NamedTuple

import jax
import jax.numpy as jnp
import optax

from chain_reaction_agents import compare
from chain_reaction_env import PolicyAgent
from chain_reaction_env.jax import make_gymnax

UPDATES = int(sys.argv[1]) if sys.argv[1:] else 500
PART = sys.argv[2] if sys.argv[2:] else "evaluation"
SEEDS = 3
GAMES = 256  # games that each seed plays side by side
STEPS = 8  # steps of each game for one update
MINIBATCHES = 8
WIDTH = 64  # units in each hidden layer
LEARNING_RATE = 4e-3
LAMBDA = 0.5  # how far a return looks ahead
CLIP = 0.3  # PPO's clip range
ENTROPY = 0.05  # the weight of the entropy bonus
VALUE_WEIGHT = 100  # the weight of the value loss, where the policy loss has 1
# The network outputs a score and a raw value for each move. The move's logit is the score plus VALUE_GAIN times the raw
# value. So the policy prefers moves of high value from the start, and the scores need only learn corrections.
VALUE_GAIN = 50

env, params = make_gymnax("ChainReaction-5x5", opponent="minimax", observation="features-v2", start="mixed")
FEATURES = env.observation_space(params).shape[-1]
schedule = optax.linear_schedule(LEARNING_RATE, 0, UPDATES * MINIBATCHES)
optimiser = optax.chain(optax.clip_by_global_norm(0.5), optax.adam(schedule))


class Sample(NamedTuple):
    """One step of play. `action_value` is the value of the move played, and `value` is the value of the position."""

    observation: jax.Array
    mask: jax.Array
    action: jax.Array
    log_prob: jax.Array
    action_value: jax.Array
    value: jax.Array
    reward: jax.Array
    done: jax.Array


def initial_weights(key):
    shapes = (FEATURES, WIDTH), (WIDTH, WIDTH), (WIDTH, 2)
    draw = jax.nn.initializers.variance_scaling(1 / 3, "fan_in", "uniform")
    keys = jax.random.split(key, len(shapes))
    return [(draw(key, shape), jnp.zeros(shape[1])) for key, shape in zip(keys, shapes, strict=True)]


def network(weights, observations):
    """Logits and action values, both (n, cells), from observations (n, rows, cols, features)."""
    x = observations.reshape(-1, FEATURES)  # one row for each cell of each game
    for matrix, bias in weights[:-1]:
        x = jax.nn.relu(x @ matrix + bias)
    matrix, bias = weights[-1]
    scores, raw_values = (x @ matrix + bias).T.reshape(2, len(observations), -1)
    return scores + VALUE_GAIN * jax.lax.stop_gradient(raw_values), jnp.tanh(raw_values)


def evaluate_positions(weights, observations, masks):
    """The moves' log probabilities and values, and each position's expected value under the policy."""
    logits, action_values = network(weights, observations)
    log_probs = jax.nn.log_softmax(jnp.where(masks, logits, -1e9))
    return log_probs, action_values, (jnp.exp(log_probs) * action_values).sum(axis=1)


def of_played_moves(by_move, actions):
    """From an array (n, cells), take each row's entry for the move that was played."""
    return jnp.take_along_axis(by_move, actions[:, None], axis=1)[:, 0]


def play(weights, games, key):
    """Play one step of every game. `games` is a pair: the observations and the environment's states."""
    observation, state = games
    action_key, step_key = jax.random.split(key)
    mask = env.action_mask(state)
    log_probs, action_values, value = evaluate_positions(weights, observation, mask)
    action = jax.random.categorical(action_key, log_probs)
    step = jax.vmap(env.step, in_axes=(0, 0, 0, None))
    game_keys = jax.random.split(step_key, GAMES)
    next_observation, next_state, reward, terminated, truncated, _ = step(game_keys, state, action, params)
    log_prob = of_played_moves(log_probs, action)
    action_value = of_played_moves(action_values, action)
    done = terminated | truncated
    return (next_observation, next_state), Sample(
        observation, mask, action, log_prob, action_value, value, reward, done
    )


def back_up(future, sample):
    """Work out one move's lambda return. `scan` calls this for each step, from the last to the first.

    `future` is the next position's value plus a correction. The correction is LAMBDA times the amount by which the next
    move's return exceeded that move's predicted value.
    """
    target = sample.reward + jnp.where(sample.done, 0, future)
    previous_future = sample.value + LAMBDA * (target - sample.action_value)  # the `future` of the move before
    return previous_future, target


def loss(weights, sample, target):
    log_probs, action_values, _ = evaluate_positions(weights, sample.observation, sample.mask)
    advantage = jax.nn.standardize(target - sample.value, epsilon=1e-12)
    ratio = jnp.exp(of_played_moves(log_probs, sample.action) - sample.log_prob)
    gain = jnp.minimum(ratio * advantage, ratio.clip(1 - CLIP, 1 + CLIP) * advantage)
    error = of_played_moves(action_values, sample.action) - target
    entropy = -(jnp.exp(log_probs) * log_probs).sum(axis=1)
    return (VALUE_WEIGHT * error**2 - gain - ENTROPY * entropy).mean()


def learn(learner, minibatch):
    """Take one step of the optimiser. `learner` is a pair: the weights and the optimiser's state."""
    weights, moments = learner
    changes, moments = optimiser.update(jax.grad(loss)(weights, *minibatch), moments)
    return (optax.apply_updates(weights, changes), moments), None


def update(carry, key):
    """Play STEPS steps of every game, and learn from each sample once."""
    learner, games = carry
    weights, _ = learner
    games, samples = jax.lax.scan(functools.partial(play, weights), games, jax.random.split(key, STEPS))
    observation, state = games
    _, _, last_value = evaluate_positions(weights, observation, env.action_mask(state))
    _, targets = jax.lax.scan(back_up, last_value, samples, reverse=True)
    # Each minibatch has samples from all the games, which are independent, so the samples need no shuffling.
    minibatches = jax.tree.map(lambda x: x.reshape(MINIBATCHES, -1, *x.shape[2:]), (samples, targets))
    learner, _ = jax.lax.scan(learn, learner, minibatches)
    return (learner, games), None


def train(key):
    weights_key, reset_key, updates_key = jax.random.split(key, 3)
    weights = initial_weights(weights_key)
    games = jax.vmap(env.reset, in_axes=(0, None))(jax.random.split(reset_key, GAMES), params)
    learner = weights, optimiser.init(weights)
    (learner, _), _ = jax.lax.scan(update, (learner, games), jax.random.split(updates_key, UPDATES))
    weights, _ = learner
    return weights


def agent_of(seed):
    """Make an agent from the trained weights of one seed."""
    weights = jax.tree.map(lambda by_seed: by_seed[seed], trained_weights)
    # `PolicyAgent` passes (n, features, rows, cols), and the network takes (n, rows, cols, features).
    forward = jax.jit(lambda features: network(weights, features.transpose(0, 2, 3, 1)))
    return PolicyAgent(forward, observation="features-v2", pad=True)


started = time.process_time()
seed_keys = jax.random.split(jax.random.key(0), SEEDS)
train_all_seeds = jax.jit(jax.vmap(train))
trained_weights = jax.block_until_ready(train_all_seeds(seed_keys))
print(f"{UPDATES * STEPS * GAMES:,} steps in {(time.process_time() - started) / SEEDS:.0f} core-seconds a seed")
table = compare({"PPO in JAX": [agent_of(seed) for seed in range(SEEDS)]}, "minimax", part=PART, empty_games=1000)
print(table)
