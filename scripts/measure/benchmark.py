"""Every speed figure of docs/performance.md, side by side: python scripts/measure/benchmark.py [--picture]

Run it on an idle Linux machine, with the `benchmark` dependency group installed. Legal actions are recorded
first and then replayed from the same seed, so that only the environment is timed. With --picture it draws
docs/images/speed.png again.
"""

import collections
import contextlib
import dataclasses
import functools
import os
import pkgutil
import runpy
import subprocess
import sys
import tempfile
import time
import tracemalloc
from collections.abc import Callable, Iterator
from pathlib import Path
from unittest import mock

import gymnasium as gym
import numpy as np
import psutil

from chain_reaction_agents import dataset, evaluate, place, train
from chain_reaction_agents.reporting import plots
from chain_reaction_agents.reporting.tables import Table, duration
from chain_reaction_env import IDS, BatchAgent, Positions, Rules, State, make_agent

ID = "ChainReaction-5x5"
CLASSIC = "ChainReactionClassic-9x6"
REPEATS = 9
CORES = os.sched_getaffinity(0)
rng = np.random.default_rng(0)


def fastest(work: Callable[[], object], prepare: Callable[[], object] = lambda: None, repeats: int = REPEATS) -> float:
    times = []
    for _ in range(repeats):
        prepare()
        started = time.perf_counter()
        work()
        times.append(time.perf_counter() - started)
    return min(times)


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
        "`make_gymnax` against depth 5 with features, steps over `make_vec`'s: under `scan`, and a call a step": (
            "{:.2f}x, {:.2f}x".format(*with_host)
        ),
        "`make_gymnax` wholly on the device, plies over the pgx form's": f"{in_gymnax()[1] / pgx_form_plies:.2f}x",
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


def seconds_a_move(spec: str, rules: str = "5x5", plies: int | None = None, count: int = 2000) -> float:
    """On every seventh position of random games, or of their first `plies`."""
    games = evaluate("random", "random", 2, rules=rules, empty_games=count // 8).games
    lines = [game.moves[:ply] for game in games for ply in range(3, len(game.moves[:plies]), 7)]
    states = [State.from_moves(rules, line) for line in lines[:count]]
    agent = make_agent(spec, seed=0)
    return fastest(lambda: [agent.select_move(state) for state in states]) / len(states)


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


def start_up() -> tuple[float, float]:
    """Seconds from a new process to the first step against minimax, with a cold cache and a warm one."""
    make = f"gymnasium.make('chain_reaction_env:{ID}', opponent='minimax', seat=0)"
    code = f"import gymnasium; env = {make}; env.reset(); env.step(0)"
    with tempfile.TemporaryDirectory() as cache:

        def run() -> None:
            subprocess.run([sys.executable, "-c", code], env=os.environ | {"NUMBA_CACHE_DIR": cache}, check=True)

        started = time.perf_counter()
        run()
        return time.perf_counter() - started, fastest(run)


def match_overhead() -> float:
    """A match's time over the time that its agents spent searching."""
    evaluate("minimax", games=2)  # loads the book and the kernels
    started = time.perf_counter()
    games = evaluate("minimax", "minimax:heuristic=orb", 1000, empty_games=0, threads=1).games
    return (time.perf_counter() - started) / sum(sum(game.seconds) for game in games)


def policy_overhead() -> str:
    """What `PolicyAgent` adds to each move of a two-layer MLP, in a 1,000-game match."""
    import torch

    class Timed(torch.nn.Sequential):
        seconds = 0.0

        def __call__(self, observations: torch.Tensor) -> torch.Tensor:
            started = time.perf_counter()
            logits = super().__call__(observations)
            Timed.seconds += time.perf_counter() - started
            return logits

    def once() -> tuple[float, float]:
        Timed.seconds = 0
        games = evaluate(network, "random", 1000, empty_games=0, threads=1).games
        moves = sum(g.moves_by(g.seat) for g in games)
        seconds = sum(g.seconds[g.seat] for g in games)
        return (seconds - Timed.seconds) / moves, Timed.seconds / moves

    torch.set_num_threads(1)
    network = Timed(torch.nn.Flatten(), torch.nn.Linear(175, 128), torch.nn.ReLU(), torch.nn.Linear(128, 25))
    return " beside ".join(map(duration, min(once() for _ in range(REPEATS))))


def features(env_id: str, kind: str, games: int = 1024) -> float:
    """Seconds a position, on those of games between two searches. Their chains are longer than random play's."""
    data = dataset("minimax:depth=3", games=40, rules=IDS[env_id], observation="board")
    positions = Positions.from_observations(data.rules, rng.permutation(data.observations)[:games])
    return fastest(lambda: positions.observations(kind)) / len(positions)


def placing() -> float:
    return fastest(lambda: place("ppo", threads=1), repeats=3) / fastest(
        lambda: evaluate("ppo", empty_games=0, threads=1), repeats=3
    )


def refereeing() -> float:
    """The seconds that a process and a clock add to each move of a function, leaving out its start."""

    def match(games: int, move_seconds: float | None) -> np.ndarray:
        started = time.perf_counter()
        agent = file if move_seconds else lambda observation, mask: mask.argmax()
        played = evaluate(agent, "random", games, empty_games=0, move_seconds=move_seconds, threads=1).games
        return np.array([time.perf_counter() - started, sum(game.moves_by(game.seat) for game in played)])

    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder, "entry.py")
        file.write_text("def agent(observation, mask): return mask.argmax()")
        match(2, 1), match(2, None)
        (refereed, moves), (plain, _) = (match(2000, seconds) - match(2, seconds) for seconds in (1, None))
    return (refereed - plain) / moves


def file_over_object() -> float:
    """A network's 1,000-game match from its file, over the same from the object. Start-up is left out."""
    code = """
import torch
torch.set_num_threads(1)
agent = torch.nn.Sequential(torch.nn.Flatten(), torch.nn.Linear(175, 128), torch.nn.ReLU(), torch.nn.Linear(128, 25))
"""

    def match(agent: object) -> float:
        return fastest(lambda: evaluate(agent, "random", 1000, threads=1))

    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder, "entry.py")
        file.write_text(f"import torch\ntorch.manual_seed(0){code}")
        return match(make_agent(file)) / match(runpy.run_path(str(file))["agent"])


def search_at_equal_time() -> str:
    """`search` gets a limit a little under depth 7's mean, since it looks at the clock only now and then."""
    rival = "minimax:depth=7,heuristic=orb"
    seconds = 0.8 * evaluate(rival, "search:nodes=5000", 100, empty_games=0, threads=1).seconds_per_move[0]
    match = evaluate(f"search:seconds={seconds}", rival, 1000, empty_games=0, threads=1)
    times = " against ".join(map(duration, match.seconds_per_move))
    return "{:.1%} ({:.1%} to {:.1%}), at {} a move".format(match.score, *match.interval, times)


def training_split(algo: str, seconds: float = 30) -> str:
    """Where a whole run spends its time, but for the points of its learning curve."""
    parts = {
        "chain_reaction_env.vector:ChainReactionVectorEnv.step": "environment",
        "chain_reaction_agents.learning.actors:play": "environment",
        "chain_reaction_env.episodes.runner:GameRunner.ask": "search",
        "chain_reaction_agents.players.tree:tree_search": "search",
        "chain_reaction_agents.networks.board.compiled:CompiledBoardNetwork.__call__": "network",
        "chain_reaction_agents.learning.selfplay:SelfPlayTrainer.advance": "network",
        "chain_reaction_agents.learning.ppo:LadderTrainer.advance": "network",
    }
    spent: collections.Counter[str] = collections.Counter()
    inside: list[str] = []

    def timed(function: Callable, part: str) -> Callable:
        def call(*arguments: object, **keywords: object) -> object:
            if not inside and function.__name__ != "advance":
                return function(*arguments, **keywords)
            inside.append(part)
            started = time.perf_counter()
            result = function(*arguments, **keywords)
            took = time.perf_counter() - started
            spent[inside.pop()] += took
            if inside:
                spent[inside[-1]] -= took
            return result

        return call

    with tempfile.TemporaryDirectory() as folder, contextlib.ExitStack() as patches:
        train(algo, f"{folder}/warm", steps=1, threads=1)
        for name, part in parts.items():
            patches.enter_context(mock.patch(name.replace(":", "."), timed(pkgutil.resolve_name(name), part)))
        train(algo, f"{folder}/timed", minutes=seconds / 60, threads=1, eval_every=10**12)
    return ", ".join(f"{spent[part] / spent.total():.1%}" for part in ("environment", "search", "network"))


def timed_run(algo: str, steps: int, threads: int, **settings: object) -> tuple[float, BatchAgent]:
    """Steps a second, without the run's start and its learning curve, and its agent."""
    with tempfile.TemporaryDirectory() as folder:
        train(algo, f"{folder}/warm", steps=1, threads=threads, **settings)
        run = train(algo, f"{folder}/timed", steps=steps, threads=threads, eval_every=10**12, **settings)
        return run.status.steps / run.status.training_seconds, make_agent(run)


def three_runs(rules: str, steps: int, threads: int, opponent: str) -> np.ndarray:
    """Of `train`: the mean of their steps a second, and of their scores."""
    figures = []
    for seed in range(3):
        rate, agent = timed_run("ladder", steps, threads, rules=rules, seed=seed)
        match = evaluate(agent, opponent, 2000, rules=rules, part="validation", empty_games=0)
        figures.append((rate, match.score))
    return np.mean(figures, axis=0)


@contextlib.contextmanager
def one_core_held() -> Iterator[None]:
    """By another program, which never rests."""
    code = f"import os\nos.sched_setaffinity(0, {{{max(CORES)}}})\nwhile True: pass"
    with subprocess.Popen([sys.executable, "-c", code]) as other:
        try:
            yield
        finally:
            other.kill()


def training_on_threads() -> dict[str, str]:
    """It needs two cores."""
    rates = []
    gains = []
    scores = []
    for rules, steps, depth in ("paper-5x5", 600_000, 5), ("classic-9x6", 300_000, 3):
        opponent = f"minimax:depth={depth},heuristic=orb"
        rate, score = three_runs(rules, steps, 1, opponent)
        shared_rate, shared_score = three_runs(rules, steps, 2, opponent)
        rates.append(f"{rate:,.0f}")
        gains.append(f"{shared_rate / rate:.2f}x")
        scores.append(f"{score:.1%} and {shared_score:.1%}")
    budgets = {
        "ladder": 300_000,
        "ppo": 60_000,
        "value": 10**6,
        "alphazero": 20_000,
        "klent": 150_000,
        "policy": 40_000,
    }
    with one_core_held():
        costs = {a: timed_run(a, steps, 1)[0] / timed_run(a, steps, 2)[0] for a, steps in budgets.items()}
    return {
        "Steps a second of `train` on one core: 5x5, classic 9x6": ", ".join(rates),
        "The same on two cores, over one": ", ".join(gains),
        "Their scores on one core and on two": ", ".join(scores),
        "Time on two threads over one, with one core held": ", ".join(f"`{a}` {c:.2f}x" for a, c in costs.items()),
    }


def draw(rates: dict[str, float]) -> None:
    axes = plots.new_axes(4.2)
    colours = [plots.BLUE if "Chain" in name else plots.ORANGE for name in rates]
    axes.barh(list(rates), list(rates.values()), color=colours)
    axes.set(xscale="log", xlabel="A second, on one core", ylim=(len(rates) - 0.4, -0.6))
    plots.save(axes.figure, Path(__file__).parents[2] / "docs" / "images" / "speed.png", overwrite=True)


def main() -> None:
    from pettingzoo.classic.connect_four import connect_four

    from chain_reaction_env.aec import env as aec_env

    two_threads = vector(ID, steps=100, opponent="minimax", threads=2)[0]
    many = [vector(ID, 16_384, 100, threads=threads)[0] for threads in (1, 2)]
    os.sched_setaffinity(0, {min(CORES)})  # from here on, one core for everyone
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
    print(
        Table("", ("Environment", "A second"), [(name, f"{rate:,.0f}") for name, rate in rates.items()]).markdown(),
        end="\n\n",
    )
    if "--picture" in sys.argv:
        draw(rates)

    cold, warm = start_up()
    classic = vector(CLASSIC)
    ratios = {
        "One game, over CartPole": f"{one / pole:.2f}x",
        "1,024 games, plies over pgx's": f"{plies / pgx:.1f}x",
        "The same in JAX: 5x5, with balanced starts, and classic 9x6": ", ".join(
            f"{rate / pgx:.2f}x" for rate in (jax_plies, in_jax(ID, start="balanced"), in_jax(CLASSIC))
        ),
        **one_learner_in_jax(jax_plies),
        "1,024 games, steps over vector CartPole's": f"{steps / poles:.2f}x",
        'The same with `observation="board"`': f"{vector(ID, observation='board')[0] / poles:.2f}x",
        "Cost of same-step autoreset over next-step": f"{steps / same_step:.2f}x",
        "Two threads over one, 16,384 games": f"{many[1] / many[0]:.2f}x",
        "Two threads over one, against depth 5": f"{two_threads / deep:.2f}x",
        "Depth-5 `select_move`, Orb and Cell": ", ".join(
            duration(seconds_a_move(f"minimax:heuristic={h}")) for h in ("orb", "cell")
        ),
        "Cost of a classic 9x6 step over 5x5, one game": f"{one / single(CLASSIC):.2f}x",
        "Cost of a classic 9x6 step over 5x5, 1,024 games": f"{steps / classic[0]:.2f}x",
        "Plies a second on classic 9x6, four players over two": f"{vector(CLASSIC, players=4)[1] / classic[1]:.2f}x",
        "Cost of a game's step at 65,536 games over 1,024": f"{steps / vector(ID, 65_536)[0]:.2f}x",
        "Cost of a cell's step over 8x8's: 9x9, classic 15x10, 20x20": ", ".join(
            f"{cell_seconds(rules) / cell_seconds('8x8'):.2f}x" for rules in ("9x9", "classic-15x10", "20x20")
        ),
        "Cost of a depth-5 move on 9x9 over 8x8: in the first 100 plies, and in whole games": ", ".join(
            f"{seconds_a_move('minimax', '9x9', plies, 500) / seconds_a_move('minimax', '8x8', plies, 500):.2f}x"
            for plies in (100, None)
        ),
        "Bytes a game at 1,024 and 65,536 games": f"{bytes_a_game(1024):,.0f}, {bytes_a_game(65_536):,.0f}",
        "Bytes a cell at 10x10 and 20x20": ", ".join(
            f"{bytes_a_game(1024, rows=n, cols=n) / n**2:.0f}" for n in (10, 20)
        ),
        "Growth of resident memory over 100 million steps": f"{memory_growth():,} bytes",
        "New process to first step against minimax: cold cache, warm cache": f"{cold:.1f} s, {warm:.2f} s",
        "A 1,000-game depth-5 match over its search time": f"{match_overhead():.2f}x",
        "`PolicyAgent`'s own work a move, beside a two-layer MLP's": policy_overhead(),
        **{
            f'`"{kind}"` of a position on 5x5, 7x7, classic 5x5 and 9x6': ", ".join(
                duration(features(each, kind)) for each in IDS
            )
            for kind in ("features", "features-v2")
        },
        'A game\'s step with `observation="features"`, 1,024 games': duration(
            1 / vector(ID, steps=60, observation="features")[0]
        ),
        '`place("ppo")` over a 1,000-game match': f"{placing():.2f}x",
        "A network's match from its file, over the same from the object": f"{file_over_object():.2f}x",
        "What the referee adds to a move": duration(refereeing()),
        "Score of `search` against depth-7 Orb in equal time": search_at_equal_time(),
        "Time of `train` in environment, search and network": training_split("ladder"),
        "The same for `selfplay --algo alphazero`": training_split("alphazero"),
    }
    os.sched_setaffinity(0, CORES)
    ratios |= training_on_threads()
    print(Table("", ("Measure", "Result"), list(ratios.items())).markdown())


if __name__ == "__main__":
    main()
