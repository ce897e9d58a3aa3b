"""Measure the steps per second through each interface, and compare them with other environments.

Each measurement plays its games twice. The first time, it chooses random legal actions and records them. The second
time, it replays those actions from the same seed. Only the replay is timed, so choosing the actions costs nothing.

A ply is one player's move. A step is the learner's move together with the opponent's reply, so it is usually two plies.
"""

import dataclasses
import functools
import sys
import tracemalloc
from pathlib import Path

import gymnasium as gym
import numpy as np
import psutil
from pettingzoo import AECEnv
from timing import CLASSIC, ID, fastest, on_one_core, print_rows, rng

from chain_reaction_agents import dataset
from chain_reaction_agents.reporting import plots
from chain_reaction_agents.reporting.tables import duration
from chain_reaction_env import IDS, Positions, Rules

CARTPOLE_MASK = np.ones(2)  # CartPole has no mask, since its two actions are always legal


def random_legal(masks: np.ndarray) -> np.ndarray:
    """Choose a random legal action from each mask."""
    # A legal action gets a random number from 1 to 2, and an illegal one gets 0. The highest number is chosen.
    return (masks * (1 + rng.random(masks.shape, np.float32))).argmax(axis=-1)


def single_rate(env_id: str, steps: int = 50_000, **arguments: object) -> float:
    """Return the steps per second of `gym.make`. The time includes the resets."""
    env = gym.make(env_id, **arguments)
    actions = []
    info = env.reset(seed=0)[1]
    for _ in range(steps):
        mask = info.get("action_mask", CARTPOLE_MASK)
        actions.append(int(random_legal(mask)))
        *_, terminated, truncated, info = env.step(actions[-1])
        if terminated or truncated:
            info = env.reset()[1]

    def replay() -> None:
        for action in actions:
            _, _, terminated, truncated, _ = env.step(action)
            if terminated or truncated:
                env.reset()

    return steps / fastest(replay, lambda: env.reset(seed=0))


def vector_rates(env_id: str, games: int = 1024, steps: int = 300, **arguments: object) -> tuple[float, float]:
    """Return the steps per second and the plies per second of `gym.make_vec`. CartPole has 0 plies."""
    envs = gym.make_vec(env_id, games, **arguments)
    actions = []
    plies = 0
    info = envs.reset(seed=0)[1]
    for _ in range(steps):
        if "action_mask" not in info:
            actions.append(random_legal(np.tile(CARTPOLE_MASK, (games, 1))))
            continue
        actions.append(random_legal(info["action_mask"]))
        episodes = envs._batch.games  # a record for each game, which `envs.step` updates in place
        # An episode is "closed" if the previous step ended it. This step replaces it, so its plies count from 0.
        plies_before = np.where(episodes["closed"], 0, episodes["plies"])
        info = envs.step(actions[-1])[-1]
        plies += int((episodes["plies"] - plies_before).sum())

    def replay() -> None:
        for action in actions:
            # A learner holds a step's arrays during the next step, so the environment cannot reuse them. Do the same.
            _results = envs.step(action)

    seconds = fastest(replay, lambda: envs.reset(seed=0))
    return games * steps / seconds, plies / seconds


def pgx_rate(env_id: str, games: int = 1024, steps: int = 300, **arguments: object) -> float:
    """Return the plies per second through pgx's interface. `env_id` names Chain Reaction or one of pgx's own games."""
    import jax
    import pgx
    from pgx.experimental import auto_reset

    from chain_reaction_env.jax import make

    env = (make if env_id in IDS else pgx.make)(env_id, **arguments)
    keys = jax.random.split(jax.random.key(0), games)
    step = jax.jit(jax.vmap(auto_reset(env.step, env.init)))
    first = jax.jit(jax.vmap(env.init))(keys)
    state = first
    actions = []
    for _ in range(steps):
        actions.append(jax.numpy.asarray(random_legal(np.asarray(state.legal_action_mask)), "int32"))
        state = step(state, actions[-1], keys)

    def replay() -> None:
        state = first
        for action in actions:
            state = step(state, action, keys)
        jax.block_until_ready(state)

    return games * steps / fastest(replay)


def gymnax_rates(
    games: int = 1024, steps: int = 300, scanned: bool = False, **arguments: object
) -> tuple[float, float]:
    """Return the steps per second and the plies per second of `make_gymnax`.

    If `scanned` is true, the steps run inside `jax.lax.scan`. Otherwise a Python loop makes one call for each step.
    """
    import jax

    from chain_reaction_env.jax import make_gymnax

    env, params = make_gymnax(ID, **arguments)
    keys = list(jax.random.split(jax.random.key(0), (steps, games)))

    @jax.jit
    @jax.vmap
    def step(key: jax.Array, state: object, action: jax.Array) -> tuple:
        return _without_final_observation(env.step(key, state, action, params))

    observations, first = jax.vmap(env.reset)(keys[0])
    state = first
    actions = []
    plies = 0
    for key in keys:
        actions.append(jax.numpy.asarray(random_legal(np.asarray(env.action_mask(state))), "int32"))
        _, state, reward, terminated, *_ = step(key, state, actions[-1])
        replies = games - (reward > 0).sum()  # the opponent replies unless the learner has just won
        # `step` has replaced each ended game with a new one, in which the opponent may already have made a move.
        openers = state.plies[terminated].sum()
        plies += int(games + replies + openers)

    def replay() -> None:
        state = first
        for key, action in zip(keys, actions, strict=True):
            state = step(key, state, action)[1]
        jax.block_until_ready(state)

    def next_pair(pair: tuple, key_and_action: tuple) -> tuple[tuple, None]:
        """Step once, from one (observations, state) pair to the next.

        Nothing reads the observations. They are passed along because JAX would not compute an unused result.
        """
        _, state = pair
        key, action = key_and_action
        return step(key, state, action)[:2], None

    scan = jax.jit(functools.partial(jax.lax.scan, next_pair))
    stacked = jax.numpy.stack(keys), jax.numpy.stack(actions)

    def replay_scanned() -> None:
        jax.block_until_ready(scan((observations, first), stacked))

    seconds = fastest(replay_scanned if scanned else replay)
    return games * steps / seconds, plies / seconds


def _without_final_observation(results: tuple) -> tuple:
    """Drop `final_observation` from a step's info. pgx and `make_vec` do not compute it, so this is a fair race."""
    *others, info = results
    return *others, {name: value for name, value in info.items() if name != "final_observation"}


def gymnax_rows(pgx_interface_plies: float) -> dict[str, str]:
    """Return the rows that compare `make_gymnax` with the other interfaces."""
    # With these settings JAX has to call back to the Numba kernels on every step, which is its slowest case.
    settings = {"steps": 20, "opponent": "minimax", "observation": "features-v2", "start": "mixed"}
    gymnasium_rate = vector_rates(ID, autoreset_mode="SameStep", **settings)[0]
    ratios = [gymnax_rates(scanned=scanned, **settings)[0] / gymnasium_rate for scanned in (True, False)]
    _, gymnax_plies = gymnax_rates()
    return {
        "Speed of `make_gymnax` relative to `gym.make_vec`: inside `jax.lax.scan`, and in a Python loop": (
            "{:.2f}x, {:.2f}x".format(*ratios)
        ),
        "Speed of `make_gymnax` relative to this game's pgx interface": f"{gymnax_plies / pgx_interface_plies:.2f}x",
    }


def sb3_rate(games: int = 1024, steps: int = 300) -> float:
    """Return the steps per second of `ChainReactionVecEnv`, including the calls that get MaskablePPO its masks."""
    from sb3_contrib.common.maskable.utils import get_action_masks

    from chain_reaction_env.sb3 import ChainReactionVecEnv

    envs = ChainReactionVecEnv(ID, games)

    def reset() -> None:
        envs.seed(0)
        envs.reset()

    def replay() -> None:
        for action in actions:
            _results = envs.step(action), get_action_masks(envs)  # held during the next step, as a learner would

    reset()
    actions = []
    for _ in range(steps):
        actions.append(random_legal(envs.action_masks()))
        envs.step(actions[-1])
    return games * steps / fastest(replay, reset)


def open_spiel_rate(name: str, games: int) -> float:
    """Return the plies per second of an OpenSpiel game, with an observation and a mask computed for each ply."""
    import pyspiel

    import chain_reaction_env.openspiel  # noqa: F401

    game = pyspiel.load_game(name)
    records = []
    for _ in range(games):
        state = game.new_initial_state()
        while not state.is_terminal():
            state.apply_action(rng.choice(state.legal_actions()))
        records.append(state.history())

    def replay() -> None:
        for record in records:
            state = game.new_initial_state()
            for action in record:
                state.observation_tensor()
                state.legal_actions_mask()
                state.apply_action(action)

    return sum(map(len, records)) / fastest(replay)


def pettingzoo_rate(env: AECEnv, games: int = 100) -> float:
    """Return the plies per second of a PettingZoo environment."""
    records = []
    for _ in range(games):
        env.reset()
        records.append([])
        while True:
            observation, _, terminated, truncated, _ = env.last()
            if terminated or truncated:
                break
            records[-1].append(int(random_legal(observation["action_mask"])))
            env.step(records[-1][-1])

    def replay() -> None:
        for record in records:
            env.reset()
            for action in record:
                env.last()
                env.step(action)

    return sum(map(len, records)) / fastest(replay)


@functools.cache
def seconds_per_cell(rules: str) -> float:
    """Return the time of one game's step in a batch, divided by the number of cells on the board."""
    parsed = Rules.parse(rules)
    return 1 / vector_rates(ID, **dataclasses.asdict(parsed))[0] / parsed.cells


def bytes_per_game(games: int, **arguments: object) -> float:
    """Return the peak memory of a batch, per game. It includes the spaces, and the results of two steps at once."""
    gym.make_vec(ID, 1, **arguments).reset()  # so that what is loaded only once is not counted
    tracemalloc.start()
    envs = gym.make_vec(ID, games, **arguments)
    results = envs.reset(seed=0)
    for _ in range(4):
        info = results[-1]
        results = envs.step(info["action_mask"].argmax(axis=1))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak / games


def memory_growth(steps: int = 10**8, games: int = 1024) -> int:
    """Return the bytes by which the process grows during `steps` steps, after 1,000 calls to warm up."""
    envs = gym.make_vec(ID, games)
    resident = []
    info = envs.reset(seed=0)[1]
    for calls in (1000, steps // games + 1):
        for _ in range(calls):
            info = envs.step(info["action_mask"].argmax(axis=1))[-1]
        resident.append(psutil.Process().memory_info().rss)
    return resident[1] - resident[0]


def seconds_for_features(env_id: str, kind: str, games: int = 1024) -> float:
    """Return the seconds that it takes to compute one position's features.

    The positions come from games between minimax agents, which build longer chain reactions than random players do.
    """
    data = dataset("minimax:depth=3", games=40, rules=IDS[env_id], observation="board")
    positions = Positions.from_observations(data.rules, rng.permutation(data.observations)[:games])
    return fastest(lambda: positions.observations(kind)) / len(positions)


def memory_rows() -> dict[str, str]:
    per_game = [f"{bytes_per_game(games):,.0f}" for games in (1024, 65_536)]
    per_cell = [f"{bytes_per_game(1024, rows=side, cols=side) / side**2:.0f}" for side in (10, 20)]
    return {
        "Bytes per game, in batches of 1,024 and 65,536": ", ".join(per_game),
        "Bytes per cell, on 10x10 and 20x20": ", ".join(per_cell),
        "Growth of resident memory over 100 million steps": f"{memory_growth():,} bytes",
    }


def feature_rows() -> dict[str, str]:
    rows = {}
    for kind in "features", "features-v2":
        times = [duration(seconds_for_features(env_id, kind)) for env_id in IDS]
        rows[f'Time to compute `"{kind}"` for a position on 5x5, 7x7, classic 5x5 and 9x6'] = ", ".join(times)
    steps, _ = vector_rates(ID, steps=60, observation="features")
    rows['Time per game of a step with `observation="features"`, in a batch of 1,024'] = duration(1 / steps)
    return rows


def draw_chart(rates: dict[str, float]) -> None:
    axes = plots.new_axes(4.2)
    colours = [plots.BLUE if "Chain" in name else plots.ORANGE for name in rates]
    axes.barh(list(rates), list(rates.values()), color=colours)
    # The limits of the y axis are reversed, so that the first bar is at the top.
    axes.set(xscale="log", xlabel="Steps or plies per second, on one core", ylim=(len(rates) - 0.4, -0.6))
    plots.save(axes.figure, Path(__file__).parents[3] / "docs" / "images" / "speed.png", overwrite=True)


def measure_on_one_core(minimax_two_threads: float, large_batch: list[float]) -> None:
    """Take the one-core measurements, and print both tables.

    The caller measures what needs two cores. `minimax_two_threads` is the steps per second against depth-5 minimax on
    two threads. `large_batch` holds the steps per second of 16,384 games on one thread and on two.
    """
    from pettingzoo.classic.connect_four import connect_four

    from chain_reaction_env.aec import env as aec_env

    steps, plies = vector_rates(ID)
    same_step = vector_rates(ID, autoreset_mode="SameStep")[0]
    jax_plies = pgx_rate(ID)
    connect_four_plies = pgx_rate("connect_four")
    cartpole_batch = vector_rates("CartPole-v1")[0]
    minimax_steps = vector_rates(ID, steps=100, opponent="minimax")[0]
    single_steps = single_rate(ID)
    cartpole_single = single_rate("CartPole-v1")
    rates = {
        "Chain Reaction, 1,024 games, plies": plies,
        "Chain Reaction in JAX, 1,024 games, plies": jax_plies,
        "pgx Connect Four, 1,024 games, plies": connect_four_plies,
        "Chain Reaction, 1,024 games, steps": steps,
        "CartPole, 1,024 games, steps": cartpole_batch,
        "Chain Reaction through SB3, 1,024 games, steps": sb3_rate(),
        "Chain Reaction against depth 3, 1,024 games, steps": vector_rates(ID, steps=60, opponent="minimax:depth=3")[0],
        "Chain Reaction against depth 5, 1,024 games, steps": minimax_steps,
        "Chain Reaction, one game, steps": single_steps,
        "CartPole, one game, steps": cartpole_single,
        "OpenSpiel Connect Four, one game, plies": open_spiel_rate("connect_four", 1000),
        "Chain Reaction through OpenSpiel, plies": open_spiel_rate("python_chain_reaction", 200),
        "Chain Reaction through PettingZoo, plies": pettingzoo_rate(aec_env()),
        "PettingZoo Connect Four, plies": pettingzoo_rate(connect_four.env()),
    }
    print_rows({name: f"{rate:,.0f}" for name, rate in rates.items()}, ("Environment", "Per second"))
    if "--picture" in sys.argv:
        draw_chart(rates)

    board_steps, _ = vector_rates(ID, observation="board")
    classic_steps, classic_plies = vector_rates(CLASSIC)
    _, four_player_plies = vector_rates(CLASSIC, players=4)
    huge_batch_steps, _ = vector_rates(ID, 65_536)
    ratios = {
        "Speed of one game, relative to CartPole": f"{single_steps / cartpole_single:.2f}x",
        "Speed of 1,024 games, relative to pgx's Connect Four": f"{plies / connect_four_plies:.1f}x",
        "Speed in JAX on 5x5, relative to pgx's Connect Four": f"{jax_plies / connect_four_plies:.2f}x",
        "The same with balanced starts": f"{pgx_rate(ID, start='balanced') / connect_four_plies:.2f}x",
        "The same on classic 9x6, from the empty board": f"{pgx_rate(CLASSIC) / connect_four_plies:.2f}x",
        **gymnax_rows(jax_plies),
        "Speed of 1,024 games, relative to 1,024 CartPoles": f"{steps / cartpole_batch:.2f}x",
        'The previous row, with `observation="board"`': f"{board_steps / cartpole_batch:.2f}x",
        "Time of a step with same-step autoreset, relative to next-step": f"{steps / same_step:.2f}x",
        "Speed-up from a second thread, with 16,384 games": f"{large_batch[1] / large_batch[0]:.2f}x",
        "Speed-up from a second thread, against depth 5": f"{minimax_two_threads / minimax_steps:.2f}x",
        "Time of a step on classic 9x6 relative to 5x5, with one game": f"{single_steps / single_rate(CLASSIC):.2f}x",
        "Time of a step on classic 9x6 relative to 5x5, with 1,024 games": f"{steps / classic_steps:.2f}x",
        "Speed with four players relative to two, on classic 9x6": f"{four_player_plies / classic_plies:.2f}x",
        "Time per game in a batch of 65,536, relative to a batch of 1,024": f"{steps / huge_batch_steps:.2f}x",
        "Time per cell relative to 8x8: on 9x9, on classic 15x10 and on 20x20": ", ".join(
            f"{seconds_per_cell(rules) / seconds_per_cell('8x8'):.2f}x" for rules in ("9x9", "classic-15x10", "20x20")
        ),
    }
    print_rows(ratios | memory_rows() | feature_rows())


def main() -> None:
    minimax_two_threads = vector_rates(ID, steps=100, opponent="minimax", threads=2)[0]
    large_batch = [vector_rates(ID, 16_384, 100, threads=threads)[0] for threads in (1, 2)]
    with on_one_core():
        measure_on_one_core(minimax_two_threads, large_batch)
