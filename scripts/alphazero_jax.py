"""Gumbel AlphaZero with mctx, wholly in JAX: python scripts/alphazero_jax.py [MINUTES]

It needs the `jax` extra. A tree search plays both sides of many games, and the network learns to predict the search's
moves and values. A ply is one player's move. After each fifth of the time, the script prints the Elo rating of the
network alone, without the search.
"""

import functools
import sys
import time

import jax
import jax.numpy as jnp
import mctx
import optax
from pgx.experimental import auto_reset

from chain_reaction_agents import evaluate, place
from chain_reaction_env import PolicyAgent
from chain_reaction_env.jax import make

SECONDS = 60 * float(sys.argv[1]) if sys.argv[1:] else 600
GAMES = 256  # games that are played side by side
PLIES = 16  # plies of each game in one call of `self_play`
SIMULATIONS = 6  # positions that the search adds to its tree for each move
BATCH = 128
EPOCHS = 2  # how many times each sample is learned from
CHANNELS = 32
BLOCKS = 4  # residual layers
LEARNING_RATE = 4e-3
LAMBDA = 0.6  # lambda of TD(lambda): how far a value target looks ahead
VALUE_WEIGHT = 5  # the weight of the value loss, where the policy loss has 1
# How the search scales the moves' values before it adds them to the logits.
Q_TRANSFORM = functools.partial(mctx.qtransform_completed_by_mix_value, value_scale=0.2, rescale_values=False)

env = make("ChainReaction-5x5", start="balanced")  # games start in mid-game, with neither side ahead
adam = optax.scale_by_adam()


def initial_weights(key):
    """A (kernel, bias) pair for each layer. A kernel's shape is (height, width, channels in, channels out)."""
    # The first layer reads the observation's 7 planes. The last gives each cell a logit and a part of the value.
    shapes = [(3, 3, 7, CHANNELS), *[(3, 3, CHANNELS, CHANNELS)] * BLOCKS, (1, 1, CHANNELS, 2)]
    draw = jax.nn.initializers.lecun_normal()
    keys = jax.random.split(key, len(shapes))
    return [(draw(key, shape), jnp.zeros(shape[-1])) for key, shape in zip(keys, shapes, strict=True)]


def convolve(layer, x):
    kernel, bias = layer
    return jax.lax.conv_general_dilated(x, kernel, (1, 1), "SAME", dimension_numbers=("NHWC", "HWIO", "NHWC")) + bias


@jax.jit
def network(weights, observations):
    """Logits (n, cells) and values (n,), from observations (n, rows, cols, planes)."""
    x = convolve(weights[0], observations)
    for layer in weights[1:-1]:
        x += convolve(layer, jax.nn.relu(x))
    heads = convolve(weights[-1], jax.nn.relu(x)).reshape(len(x), -1, 2)
    return heads[..., 0], jnp.tanh(heads[..., 1].mean(axis=1))


def expand(weights, key, actions, states):
    """Play one move in each of mctx's trees, and evaluate the new positions.

    The network gives a value for the player who moves next. A discount of -1 turns it into a value for the mover.
    """
    movers = states.current_player
    states = jax.vmap(env.step)(states, actions)
    logits, values = network(weights, states.observation)
    rewards = states.rewards[jnp.arange(GAMES), movers]
    discounts = jnp.where(states.terminated, 0.0, -1.0)
    logits = jnp.where(states.legal_action_mask, logits, -1e9)
    return mctx.RecurrentFnOutput(reward=rewards, discount=discounts, prior_logits=logits, value=values), states


@jax.jit
def self_play(weights, states, key):
    """Play PLIES more plies of each game, and return the new states and the samples.

    The samples are four arrays: the observations, the masks of legal moves, the search's policies and the returns.
    """

    def ply(states, key):
        search_key, reset_key = jax.random.split(key)
        logits, values = network(weights, states.observation)
        root = mctx.RootFnOutput(prior_logits=logits, value=values, embedding=states)
        masks = states.legal_action_mask
        found = mctx.gumbel_muzero_policy(
            weights, search_key, root, expand, SIMULATIONS, invalid_actions=~masks, qtransform=Q_TRANSFORM
        )
        # The search's value of the move that it chose.
        value = found.search_tree.summary().qvalues[jnp.arange(GAMES), found.action]
        after = jax.vmap(auto_reset(env.step, env.init))(states, found.action, jax.random.split(reset_key, GAMES))
        outcome = value, after.rewards[jnp.arange(GAMES), states.current_player], after.terminated
        # `auto_reset` replaces a finished game with a new one, but leaves it marked as finished. The search could not
        # play moves in such a game, so restore the earlier marks, which are all False.
        after = after.replace(terminated=states.terminated, truncated=states.truncated)
        return after, ((states.observation, masks, found.action_weights), outcome)

    def back_up(next_return, outcome):
        """A ply's TD(lambda) return. `next_return` is the opponent's return at the next ply, so it is negated."""
        value, reward, ended = outcome
        target = (1 - LAMBDA) * value + LAMBDA * jnp.where(ended, reward, -next_return)
        return target, target  # `scan` passes the first to the ply before, and collects the second

    states, (samples, outcomes) = jax.lax.scan(ply, states, jax.random.split(key, PLIES))
    # No ply follows the last one, so the opponent's return after it is estimated from the last search.
    values, _, _ = outcomes
    opponents_return = -values[-1]
    _, returns = jax.lax.scan(back_up, opponents_return, outcomes, reverse=True)
    return states, jax.tree.map(lambda x: x.reshape(PLIES * GAMES, *x.shape[2:]), (*samples, returns))


def loss(weights, observations, masks, policies, returns):
    logits, values = network(weights, observations)
    policy_loss = optax.softmax_cross_entropy(jnp.where(masks, logits, -1e9), policies).mean()
    return policy_loss + VALUE_WEIGHT * jnp.square(values - returns).mean()


@jax.jit
def update(weights, moments, samples, rows, learning_rate):
    """Take one step of Adam on the samples that `rows` selects. `moments` is Adam's state."""
    batch = [column[rows] for column in samples]
    directions, moments = adam.update(jax.grad(loss)(weights, *batch), moments)
    return jax.tree.map(lambda weight, direction: weight - learning_rate * direction, weights, directions), moments


def trained_network(planes):
    """`PolicyAgent` passes (n, planes, rows, cols), and the network takes (n, rows, cols, planes)."""
    return network(weights, planes.transpose(0, 2, 3, 1))


key, weights_key, games_key = jax.random.split(jax.random.key(0), 3)
weights = initial_weights(weights_key)
states = jax.vmap(env.init)(jax.random.split(games_key, GAMES))
moments = adam.init(weights)
agent = PolicyAgent(trained_network, pad=True)
started = time.monotonic()
for fifth in range(1, 6):
    while (share_spent := (time.monotonic() - started) / SECONDS) < fifth / 5:
        key, play_key, shuffle_key = jax.random.split(key, 3)
        states, samples = self_play(weights, states, play_key)
        # Each sample's index appears EPOCHS times, in a random order.
        order = jax.random.permutation(shuffle_key, EPOCHS * PLIES * GAMES) % (PLIES * GAMES)
        # This is a Python loop because, inside `scan`, these gradients take ten times as long on a CPU.
        for rows in order.reshape(-1, BATCH):
            weights, moments = update(weights, moments, samples, rows, LEARNING_RATE * (1 - share_spent))
        jax.block_until_ready(weights)
    rating = place(agent, 100, part="validation").rating
    print(f"{share_spent * SECONDS / 60:.1f} minutes: Elo {rating}", flush=True)

print(evaluate(agent))
