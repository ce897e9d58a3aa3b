"""The progress bar of long jobs. It is written to standard error, and is shown only in a terminal or a notebook."""

import contextlib
from collections.abc import Callable, Iterator


@contextlib.contextmanager
def progress_bar(show: bool = True) -> Iterator[Callable[[float, str], None]]:
    """Yield a function `update(done, status)` that moves the bar. `done` is from 0 to 1, and `status` is text."""
    if not show:
        yield lambda done, status: None
        return
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeElapsedColumn

    console = Console(stderr=True)
    columns = BarColumn(24), TaskProgressColumn(), TimeElapsedColumn(), TextColumn("{task.description}", markup=False)
    hidden = not (console.is_terminal or console.is_jupyter)
    with Progress(*columns, console=console, transient=True, disable=hidden, redirect_stdout=False) as bar:
        task = bar.add_task("", total=1)
        yield lambda done, status: bar.update(task, completed=done, description=status)
