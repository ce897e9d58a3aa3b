"""The function `train`, which starts or resumes a run and trains until its budget is spent."""

from typing import Any

from chain_reaction_env import RulesLike
from chain_reaction_env.plumbing.paths import FilePath

from .run import Callback, Run


def train(
    algo: str | None = None,
    out: FilePath = "runs/train",
    *,
    rules: RulesLike | None = None,
    minutes: float | None = None,
    steps: int | None = None,
    seed: int | None = None,
    threads: int | None = None,
    init: FilePath | None = None,
    resume: bool = False,
    overwrite: bool = False,
    progress: bool = False,
    callback: Callback | None = None,
    **settings: Any,
) -> Run:
    """Train an agent with one of the built-in trainers. Ctrl-C saves the run and then ends the program.

    Args:
        algo: "ladder", "value", "alphazero", "klent", "ppo" or "policy". The default is "ladder", which is PPO
            against ever deeper minimax opponents, as in the command `chain-reaction train`. A resumed run keeps
            its own algorithm.
        out: The run's folder, for the agent, the checkpoint, the learning curve and the logs.
        rules: An id such as "ChainReaction-7x7", text such as "classic-6x5", or a `Rules`. By default paper 5x5.
        minutes: The time budget. It is 10 unless `steps` is given.
        steps: The budget, as a number of positions to play.
        seed: Fixes every random choice. By default 0.
        threads: How many threads work. By default one for each core.
        init: A saved or shipped agent to start from, which may be for other rules.
        resume: Whether to go on with the run in `out`. A finished run is returned with no more training.
        overwrite: Whether an earlier run in `out` may be replaced.
        progress: Whether to show a progress bar.
        callback: A function that is given each new point of the learning curve. If it returns False, the run is saved
            and stops.
        **settings: The algorithm's own settings, such as `learning_rate`. They are the flags of the commands `train`
            and `selfplay`.

    Returns:
        The run. It can be passed wherever an agent can.

    Example:
        >>> run = train("value", "runs/quick", rules="3x3", steps=1000)
        >>> run.finished
        True
    """
    if callback is not None and not callable(callback):
        raise ValueError(f"callback must be a function of a curve's point, such as print, not {callback!r:.80}")
    if algo is None and not resume:
        algo = "ladder"
    common = {
        "algo": algo,
        "rules": rules,
        "minutes": minutes,
        "steps": steps,
        "seed": seed,
        "threads": threads,
        "init": init,
    }
    settings |= {name: value for name, value in common.items() if value is not None}
    with Run(out, resume, overwrite, **settings) as run:
        if not run.complete:
            was_interrupted = not run.train(progress, callback)
            if was_interrupted:
                raise KeyboardInterrupt
    return run
