"""`compile_for` compiles the Numba code in advance, so that later programs need not wait for it."""

import tempfile
from collections.abc import Callable

import gymnasium

from chain_reaction_env import IDS, Rules, RulesLike, State, make_agent
from chain_reaction_env.game.observations import KINDS
from chain_reaction_env.game.rules import as_rules
from chain_reaction_env.plumbing.checks import has_extra

from .arena.matches.match import evaluate
from .catalogue import BUILT_IN
from .learning.training import train
from .players.learned import ships_for
from .reporting.progress import progress_bar


def compile_for(rules: RulesLike = "paper-5x5", *, progress: bool = False) -> None:
    """Compile the environments, agents, matches and trainers for one set of rules, into Numba's cache on disk.

    Calling this is optional, since each part compiles when it is first used. Compiling in advance helps when you build
    a container, or when a cluster's workers should not all compile at once. If the environment variable
    `NUMBA_CACHE_DIR` is set, it names the cache's folder.

    Args:
        rules: An environment's id, or rules such as "classic-6x5".
        progress: Whether to show a progress bar.

    Example:
        >>> compile_for("classic-9x6")  # doctest: +SKIP
    """
    rules = as_rules(rules)
    parts: dict[str, Callable[[Rules], None]] = {
        "the environments": _compile_environments,
        "the agents": _compile_agents,
        "the trainers": _compile_trainers,
    }
    with progress_bar(progress) as show:
        for done, (name, compile_part) in enumerate(parts.items()):
            show(done / len(parts), name)
            compile_part(rules)


def _compile_environments(rules: Rules) -> None:
    """Compile the single and vector environments, by taking one step with each kind of observation."""
    any_id = next(iter(IDS))  # any id will do, since the `rules` argument replaces its rules
    kinds = list(KINDS) if rules.players == 2 else ["planes"]
    for kind in kinds:
        arguments = {"rules": rules, "observation": kind, "opponent": "minimax:depth=1", "shaping": "orbs"}
        env = gymnasium.make(any_id, start="mixed", **arguments)  # type: ignore[arg-type]
        _, info = env.reset(seed=0)
        env.step(info["action_mask"].argmax())  # the first legal move
        # With `max_moves=1` and "SameStep", the first step also resets each game, which compiles the resetting code.
        envs = gymnasium.make_vec(any_id, num_envs=2, max_moves=1, autoreset_mode="SameStep", **arguments)  # type: ignore[arg-type]
        _, info = envs.reset(seed=0)
        envs.step(info["action_mask"].argmax(axis=1))
        State.initial(rules).observation(kind=kind)


def _compile_agents(rules: Rules) -> None:
    """Compile each built-in agent that can play these rules, by playing a very short match."""
    state = State.from_moves(rules, [0])
    state.waves(state.legal_moves()[0])  # compiles the code that lists a move's waves of explosions
    for name, entry in BUILT_IN.items():
        if entry.is_learned and not ships_for(name, rules):
            continue
        if name == "perfect" and rules.players > 2:  # this agent uses the solver, which is only for two players
            continue
        agent = make_agent(f"{name}:")  # the colon marks a built-in agent, even if a file has the same name
        evaluate(agent, "random:", games=1, rules=rules, empty_games=0, max_moves=2, threads=1)


def _compile_trainers(rules: Rules) -> None:
    """Compile the trainers, by running each with a budget of one step."""
    algos = []
    if rules.players == 2:
        algos.append("value")  # learns a value function for alpha-beta search, by self-play
    if has_extra("train"):
        algos.append("ladder")  # PPO against itself and against minimax of increasing depth
    for algo in algos:
        with tempfile.TemporaryDirectory() as folder:
            train(algo, folder, rules=rules, steps=1, threads=1)
