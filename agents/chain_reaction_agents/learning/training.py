"""`train`: opening a run, new or old, and spending its budget."""

import contextlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from chain_reaction_env.plumbing.paths import FilePath
from chain_reaction_env.plumbing.wording import argument, setting

from ..plumbing.outputs import check_replaceable, is_our_plot, refuse_both
from .run import Callback, Run
from .run_folder import CHECKPOINT_FILE, CURVE_FILE, claimed, holds_a_run, remove_run, use_latest_checkpoint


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
    with opened_run(out, resume, overwrite, settings | ({"algo": algo} if algo else {})) as run:
        if not run.complete and not run.train(progress, callback):
            raise KeyboardInterrupt
    return run


@contextlib.contextmanager
def opened_run(out: FilePath, resume: bool, overwrite: bool, settings: dict[str, Any]) -> Iterator[Run]:
    """Be the only writer of a run's folder."""
    refuse_both(resume, overwrite)
    folder = Path(out)
    resuming = setting("resume", True)
    if resume and not (folder / CHECKPOINT_FILE).exists():
        raise FileNotFoundError(
            f"{out} holds no run to resume: check {argument('out')}, or start one without {resuming}"
        )
    with claimed(folder), contextlib.ExitStack() as cleanup:
        if resume:
            use_latest_checkpoint(folder)
        elif holds_a_run(folder) and not overwrite:
            raise FileExistsError(
                f"{out} already holds a run: continue it with {resuming}, replace it with "
                f"{setting('overwrite', True)}, or choose another {argument('out')}"
            )
        elif not holds_a_run(folder):  # a run's own picture is drawn again and again
            check_replaceable(folder / CURVE_FILE, True, is_our_plot)
        run = Run(folder, resume, cleanup, **settings)
        if overwrite and holds_a_run(folder):  # only now, when the new one is known to be sound
            remove_run(folder)
        yield run
