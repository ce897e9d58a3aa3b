"""Steps a second through each interface, beside other environments.

Legal actions are recorded first and then replayed from the same seed, so that only the environment is timed.
"""

import dataclasses
import functools
import sys
import tracemalloc
from pathlib import Path

import gymnasium as gym
import numpy as np
import psutil
from timing import CLASSIC, ID, fastest, on_one_core, print_rows, rng

from chain_reaction_agents import dataset
from chain_reaction_agents.reporting import plots
from chain_reaction_agents.reporting.tables import duration
from chain_reaction_env import IDS, Positions, Rules


def legal(masks: np.ndarray) -> np.ndarray:
    return (masks * (1 + rng.random(masks.shape, np.float32))).argmax(axis=-1)


def single(env_id: str, steps: int = 50_000, **arguments: object) -> float:
    """Steps a second, resets included."""
    env = gym.make(env_id, **arguments)
    actions = []
    info = env.reset(seed=0)[1]
    for _ in range(steps):
        actions.append(int(legal(info.get("action_mask", np.ones(2)))))
        *_, terminated, truncated, info = env.step(actions[-1])
        if terminated or truncated:
            info = env.reset()[1]

    def replay() -> None:
        for action in actions:
            _, _, terminated, truncated, _ = env.step(action)
            if terminated or truncated:
                env.reset()

    return steps / fastest(replay, lambda: env.reset(seed=0))


def vector(env_id: str, games: int = 1024, steps: int = 300, **arguments: object) -> tuple[float, float]:
    """Steps a second, and plies a second."""
    envs = gym.make_vec(env_id, games, **arguments)
    actions = []
    plies = 0
    before = 0
    info = envs.reset(seed=0)[1]
    for _ in range(steps):
        actions.append(legal(info.get("action_mask", np.ones((games, 2)))))
        if "action_mask" in info:
            episodes = envs._batch.games
            before = np.where(episodes["closed"], 0, episodes["plies"])
        info = envs.step(actions[-1])[-1]
        plies += int((episodes["plies"] - before).sum()) if "action_mask" in info else 0

    def replay() -> None:
        for action in actions:
            _kept_until_the_next_step = envs.step(action)

    seconds = fastest(replay, lambda: envs.reset(seed=0))
    return games * steps / seconds, plies / seconds


def in_jax(env_id: str, games: int = 1024, steps: int = 300, **arguments: object) -> float:
    """Plies a second of this game, or of one of pgx's."""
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
        actions.append(jax.numpy.asarray(legal(np.asarray(state.legal_action_mask)), "int32"))
        state = step(state, actions[-1], keys)

    def replay() -> None:
        state = first
        for action in actions:
            state = step(state, action, keys)
        jax.block_until_ready(state)

    return games * steps / fastest(replay)


def in_gymnax(games: int = 1024, steps: int = 300, scanned: bool = False, **arguments: object) -> tuple[float, float]:
    """Steps a second and plies a second of one learner in JAX. Unless they are `scanned`, each step is a call."""
    import jax

    from chain_reaction_env.jax import make_gymnax

    env, params = make_gymnax(ID, **arguments)
    keys = list(jax.random.split(jax.random.key(0), (steps, games)))
    # Without the last observations of episodes, which a next-step `make_vec` and pgx do not copy either
    step = jax.jit(jax.vmap(lambda *given: _without_final(env.step(*given, params))))
    observations, first = jax.vmap(env.reset)(keys[0])
    state = first
    actions = []
    plies = 0
    for key in keys:
        actions.append(jax.numpy.asarray(legal(np.asarray(env.action_mask(state))), "int32"))
        _, state, reward, terminated, *_ = step(key, state, actions[-1])
        # Its own move, the reply unless it has won, and the opponent's first move of a new game
        plies += int(2 * games - (reward > 0).sum() + state.plies[terminated].sum())

    def replay() -> None:
        state = first
        for key, action in zip(keys, actions, strict=True):
            state = step(key, state, action)[1]
        jax.block_until_ready(state)

    def next_pair(pair: tuple, given: tuple) -> tuple[tuple, None]:
        """The observations are carried, or they would not be made."""
        key, action = given
        return step(key, pair[1], action)[:2], None

    scan = jax.jit(functools.partial(jax.lax.scan, next_pair))
    stacked = jax.numpy.stack(keys), jax.numpy.stack(actions)

    def replay_scanned() -> None:
        jax.block_until_ready(scan((observations, first), stacked))

    seconds = fastest(replay_scanned if scanned else replay)
    return games * steps / seconds, plies / seconds


def _without_final(results: tuple) -> tuple:
    *others, info = results
    return *others, {name: value for name, value in info.items() if name != "final_observation"}


def one_learner_in_jax(pgx_form_plies: float) -> dict[str, str]:
    hard = {"steps": 20, "opponent": "minimax", "observation": "features-v2", "start": "mixed"}
    in_batch = vector(ID, autoreset_mode="SameStep", **hard)[0]
    with_host = [in_gymnax(scanned=scanned, **hard)[0] / in_batch for scanned in (True, False)]
    return {
        "Speed of `make_gymnax` relative to `gym.make_vec`: inside `jax.lax.scan`, and in a Python loop": (
            "{:.2f}x, {:.2f}x".format(*with_host)
        ),
        "Speed of `make_gymnax` relative to this game's pgx interface": f"{in_gymnax()[1] / pgx_form_plies:.2f}x",
    }


def through_sb3(games: int = 1024, steps: int = 300) -> float:
    """Steps a second, with the masks fetched as MaskablePPO does."""
    from sb3_contrib.common.maskable.utils import get_action_masks

    from chain_reaction_env.sb3 import ChainReactionVecEnv

    envs = ChainReactionVecEnv(ID, games)

    def reset() -> None:
        envs.seed(0)
        envs.reset()

    def replay() -> None:
        for action in actions:
            _kept_until_the_next_step = envs.step(action), get_action_masks(envs)

    reset()
    actions = []
    for _ in range(steps):
        actions.append(legal(envs.action_masks()))
        envs.step(actions[-1])
    return games * steps / fastest(replay, reset)


def in_open_spiel(name: str, games: int) -> float:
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
                state.observation_tensor(), state.legal_actions_mask(), state.apply_action(action)

    return sum(map(len, records)) / fastest(replay)


def turn_based(env, games: int = 100) -> float:
    """Plies a second of a PettingZoo environment."""
    records = []
    for _ in range(games):
        env.reset()
        records.append([])
        while True:
            observation, _, terminated, truncated, _ = env.last()
            if terminated or truncated:
                break
            records[-1].append(int(legal(observation["action_mask"])))
            env.step(records[-1][-1])

    def replay() -> None:
        for record in records:
            env.reset()
            for action in record:
                env.last(), env.step(action)

    return sum(map(len, records)) / fastest(replay)


@functools.cache
def cell_seconds(rules: str) -> float:
    parsed = Rules.parse(rules)
    return 1 / vector(ID, **dataclasses.asdict(parsed))[0] / parsed.cells


def bytes_a_game(games: int, **arguments: object) -> float:
    """The peak, with the spaces, the last step's results and the next one's."""
    gym.make_vec(ID, 1, **arguments).reset()
    tracemalloc.start()
    envs = gym.make_vec(ID, games, **arguments)
    kept = envs.reset(seed=0)
    for _ in range(4):
        kept = envs.step(kept[-1]["action_mask"].argmax(axis=1))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak / games


def memory_growth(steps: int = 10**8, games: int = 1024) -> int:
    envs = gym.make_vec(ID, games)
    resident = []
    info = envs.reset(seed=0)[1]
    for rounds in (1000, steps // games + 1):
        for _ in range(rounds):
            info = envs.step(info["action_mask"].argmax(axis=1))[-1]
        resident.append(psutil.Process().memory_info().rss)
    return resident[1] - resident[0]


def features(env_id: str, kind: str, games: int = 1024) -> float:
    """Seconds a position, on those of games between two searches. Their chains are longer than random play's."""
    data = dataset("minimax:depth=3", games=40, rules=IDS[env_id], observation="board")
    positions = Positions.from_observations(data.rules, rng.permutation(data.observations)[:games])
    return fastest(lambda: positions.observations(kind)) / len(positions)


def draw(rates: dict[str, float]) -> None:
    axes = plots.new_axes(4.2)
    colours = [plots.BLUE if "Chain" in name else plots.ORANGE for name in rates]
    axes.barh(list(rates), list(rates.values()), color=colours)
    axes.set(xscale="log", xlabel="A second, on one core", ylim=(len(rates) - 0.4, -0.6))
    plots.save(axes.figure, Path(__file__).parents[3] / "docs" / "images" / "speed.png", overwrite=True)


def one_core(two_threads: float, many: list[float]) -> None:
    """The arguments are the rates that needed two cores."""
    from pettingzoo.classic.connect_four import connect_four

    from chain_reaction_env.aec import env as aec_env

    steps, plies = vector(ID)
    same_step = vector(ID, autoreset_mode="SameStep")[0]
    jax_plies = in_jax(ID)
    pgx = in_jax("connect_four")
    poles = vector("CartPole-v1")[0]
    deep = vector(ID, steps=100, opponent="minimax")[0]
    one = single(ID)
    pole = single("CartPole-v1")
    rates = {
        "Chain Reaction, 1,024 games, plies": plies,
        "Chain Reaction in JAX, 1,024 games, plies": jax_plies,
        "pgx Connect Four, 1,024 games, plies": pgx,
        "Chain Reaction, 1,024 games, steps": steps,
        "CartPole, 1,024 games, steps": poles,
        "Chain Reaction through SB3, 1,024 games, steps": through_sb3(),
        "Chain Reaction against depth 3, 1,024 games, steps": vector(ID, steps=60, opponent="minimax:depth=3")[0],
        "Chain Reaction against depth 5, 1,024 games, steps": deep,
        "Chain Reaction, one game, steps": one,
        "CartPole, one game, steps": pole,
        "OpenSpiel Connect Four, one game, plies": in_open_spiel("connect_four", 1000),
        "Chain Reaction through OpenSpiel, plies": in_open_spiel("python_chain_reaction", 200),
        "Chain Reaction through PettingZoo, plies": turn_based(aec_env()),
        "PettingZoo Connect Four, plies": turn_based(connect_four.env()),
    }
    print_rows({name: f"{rate:,.0f}" for name, rate in rates.items()}, ("Environment", "Per second"))
    if "--picture" in sys.argv:
        draw(rates)

    classic = vector(CLASSIC)
    ratios = {
        "Speed of one game, relative to CartPole": f"{one / pole:.2f}x",
        "Speed of 1,024 games, relative to pgx's Connect Four": f"{plies / pgx:.1f}x",
        "Speed in JAX, relative to pgx's Connect Four: on 5x5, with balanced starts, and on classic 9x6": ", ".join(
            f"{rate / pgx:.2f}x" for rate in (jax_plies, in_jax(ID, start="balanced"), in_jax(CLASSIC))
        ),
        **one_learner_in_jax(jax_plies),
        "Speed of 1,024 games, relative to 1,024 CartPoles": f"{steps / poles:.2f}x",
        'The previous row, with `observation="board"`': f"{vector(ID, observation='board')[0] / poles:.2f}x",
        "Time of a step with same-step autoreset, relative to next-step": f"{steps / same_step:.2f}x",
        "Speed-up from a second thread, with 16,384 games": f"{many[1] / many[0]:.2f}x",
        "Speed-up from a second thread, against depth 5": f"{two_threads / deep:.2f}x",
        "Time of a step on classic 9x6 relative to 5x5, with one game": f"{one / single(CLASSIC):.2f}x",
        "Time of a step on classic 9x6 relative to 5x5, with 1,024 games": f"{steps / classic[0]:.2f}x",
        "Speed with four players relative to two, on classic 9x6": f"{vector(CLASSIC, players=4)[1] / classic[1]:.2f}x",
        "Time per game in a batch of 65,536, relative to a batch of 1,024": f"{steps / vector(ID, 65_536)[0]:.2f}x",
        "Time per cell relative to 8x8: on 9x9, on classic 15x10 and on 20x20": ", ".join(
            f"{cell_seconds(rules) / cell_seconds('8x8'):.2f}x" for rules in ("9x9", "classic-15x10", "20x20")
        ),
        "Bytes per game, in batches of 1,024 and 65,536": f"{bytes_a_game(1024):,.0f}, {bytes_a_game(65_536):,.0f}",
        "Bytes per cell, on 10x10 and 20x20": ", ".join(
            f"{bytes_a_game(1024, rows=n, cols=n) / n**2:.0f}" for n in (10, 20)
        ),
        "Growth of resident memory over 100 million steps": f"{memory_growth():,} bytes",
        **{
            f'Time to compute `"{kind}"` for a position on 5x5, 7x7, classic 5x5 and 9x6': ", ".join(
                duration(features(each, kind)) for each in IDS
            )
            for kind in ("features", "features-v2")
        },
        'Time per game of a step with `observation="features"`, in a batch of 1,024': duration(
            1 / vector(ID, steps=60, observation="features")[0]
        ),
    }
    print_rows(ratios)


def main() -> None:
    two_threads = vector(ID, steps=100, opponent="minimax", threads=2)[0]
    many = [vector(ID, 16_384, 100, threads=threads)[0] for threads in (1, 2)]
    with on_one_core():
        one_core(two_threads, many)
