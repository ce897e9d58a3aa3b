"""The game in JAX against `Positions`, the reference engine and the perft counts: python tests/fuzz_jax.py"""

import dataclasses

import jax
import numpy as np
from helpers import rules_of, vectors
from pgx.experimental import auto_reset
from reference import Party

from chain_reaction_env import IDS, Positions, Rules
from chain_reaction_env.jax import make

GAMES, CHUNK = 160, 4096  # enough games for the longest chains to be played apart
PLAIN_GAMES = 8  # that the reference engine follows too


def fuzz_jax(rules, plies):
    """Raise at the first difference in so many random plies. Return how many games ended."""
    env, rng, ended = make(**dataclasses.asdict(rules), max_moves=10**9), np.random.default_rng(0), 0
    keys, positions = jax.random.split(jax.random.key(0), GAMES), Positions.initial(rules, GAMES)
    states, step = jax.jit(jax.vmap(env.init))(keys), jax.jit(jax.vmap(auto_reset(env.step, env.init)))
    plain = [Party.start(rules)] * PLAIN_GAMES
    for _ in range(plies // GAMES + 1):
        moves = (positions.masks() * rng.uniform(1, 2, (GAMES, rules.cells))).argmax(axis=1)
        movers = np.asarray(states.current_player)
        states, positions = step(states, moves, keys), positions.play(moves)
        won = positions.over()
        positions.put(won, Positions.initial(rules, int(won.sum())))
        np.testing.assert_array_equal(states.terminated, won)
        np.testing.assert_array_equal(states.rewards, won[:, None] * np.where(np.c_[movers] == (0, 1), 1, -1))
        np.testing.assert_array_equal(states.legal_action_mask, positions.masks())
        np.testing.assert_array_equal(states.observation, positions.observations().transpose(0, 2, 3, 1))
        assert env.positions(states).bitboards.tobytes() == positions.bitboards.tobytes()
        for game, before in enumerate(plain):
            after = before.play(moves[game])
            assert (after.winner is not None) == states.terminated[game]
            plain[game] = after if after.winner is None else Party.start(rules)
            expected = plain[game].observation(plain[game].player).transpose(1, 2, 0)
            np.testing.assert_array_equal(np.asarray(states.observation)[game], expected)
        ended += won.sum()
    return ended


def perft_jax(rules, depth, most=np.inf):
    """How many games there are of each length. Equal positions are merged, and more than `most` end the count."""
    env = make(**dataclasses.asdict(rules))
    states, weights, counts = jax.tree.map(lambda x: np.asarray(x)[None], env.init(jax.random.key(0))), np.ones(1), []
    step = jax.jit(lambda *arguments: jax.vmap(env.step)(*arguments).replace(observation=None))
    states = states.replace(observation=None)
    while True:
        parents, moves = states.legal_action_mask.nonzero()
        counts.append(int(weights[parents].sum()))
        if len(counts) == depth or len(parents) > most:
            return counts
        chunks = np.resize(np.arange(len(parents)), (len(parents) // CHUNK + 1, CHUNK))  # one size, compiled once
        parts = [step(_taken(states, parents[chunk]), moves[chunk]) for chunk in chunks]
        children = jax.tree.map(lambda *columns: np.concatenate(columns), *parts)
        going = np.flatnonzero(~children.terminated[: len(parents)])
        boards = env.positions(children).bitboards[going]
        _, first, same = np.unique(boards.view(f"V{boards.itemsize}"), return_index=True, return_inverse=True)
        states, weights = _taken(children, going[first]), np.bincount(same, weights[parents[going]])


def _taken(states, rows):
    return jax.tree.map(lambda column: column[rows], states)


if __name__ == "__main__":
    for rules in (*IDS.values(), Rules.classic(15, 10), Rules.paper(surplus="lost"), Rules.classic(surplus="lost")):
        print(f"{rules}: a million plies agree, in {fuzz_jax(rules, 10**6):,} games", flush=True)
    for vector in vectors("perft"):
        assert perft_jax(rules_of(vector), len(vector["counts"])) == vector["counts"]
        print(f"{rules_of(vector)}: all {len(vector['counts'])} perft counts agree", flush=True)
