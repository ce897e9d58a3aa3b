"""A run's logs for TensorBoard."""

import contextlib
import importlib.util
import time
from collections.abc import Callable, Iterator
from pathlib import Path

from ..plumbing.outputs import name_file_in_errors
from .run_folder import EVENTS_PREFIX

Log = Callable[[int, dict[str, float]], None]


@contextlib.contextmanager
def event_log(folder: Path) -> Iterator[Log]:
    """Yield a function that logs a step's figures for TensorBoard. Without TensorBoard, the function does nothing."""
    if not importlib.util.find_spec("tensorboard"):
        yield lambda step, figures: None
        return
    from tensorboard.compat.proto.event_pb2 import Event
    from tensorboard.compat.proto.summary_pb2 import Summary
    from tensorboard.summary.writer.record_writer import RecordWriter

    path = folder / f"{EVENTS_PREFIX}{time.time_ns()}"
    with path.open("xb", buffering=0) as file:

        def log(step: int, figures: dict[str, float]) -> None:
            summary = Summary(value=[Summary.Value(tag=tag, simple_value=value) for tag, value in figures.items()])
            with name_file_in_errors(path):
                RecordWriter(file).write(Event(wall_time=time.time(), step=step, summary=summary).SerializeToString())

        yield log
