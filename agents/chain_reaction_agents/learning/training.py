"""`train`: opening a run, new or old, and spending its budget."""

from typing import Any

from chain_reaction_env.plumbing.paths import FilePath

from .run import Callback, Run


def train(
    algo: str | None = None,
    out: FilePath = "runs/train",
    *,
    resume: bool = False,
    overwrite: bool = False,
    progress: bool = False,
    callback: Callback | None = None,
    **settings: Any,
) -> Run:
    """Train by "value" (the default), "alphazero", "klent", "ppo", "policy" or "ladder", in the folder `out`.

    `settings` are the flags of `chain-reaction selfplay`, such as `minutes`, `seed` and `learning_rate`. With
    `resume` the run in `out` goes on, or is only opened if it is finished. Ctrl-C saves it before it ends the program.
    With `overwrite` it replaces the files of an earlier run in `out`, unless that is in progress.
    `callback` is given each new point of the curve. If it returns False, the run stops there, and is saved.
    """
    if callback is not None and not callable(callback):
        raise ValueError(f"callback must be a function of a curve's point, such as print, not {callback!r:.80}")
    if algo:
        settings["algo"] = algo
    with Run(out, resume, overwrite, **settings) as run:
        if not run.complete and not run.train(progress, callback):
            raise KeyboardInterrupt
    return run
