"""`train`: opening a run, new or old, and spending its budget."""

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
    """Doc."""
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
        if not run.complete and not run.train(progress, callback):
            raise KeyboardInterrupt
    return run
