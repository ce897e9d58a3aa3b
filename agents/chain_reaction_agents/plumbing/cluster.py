"""Running tasks on a Dask cluster. Every machine in the cluster must have the same code and weights as this one.

A failure of the cluster is reported in one line, and never causes an endless wait.
"""

import concurrent.futures
import contextlib
import functools
import hashlib
import logging
import pickle
import threading
import time
import uuid
import warnings
from collections.abc import Callable, Iterator, Sequence
from importlib import metadata
from pathlib import Path
from typing import Any

import cloudpickle
import distributed

import chain_reaction_env

PACKAGE = "chain-reaction-env"
CONNECT_SECONDS = 10
WORKERLESS_SECONDS = 20  # long enough for Dask's supervisor (the "nanny") to restart a worker
_POLL_SECONDS = 0.25


@functools.cache
def release() -> str:
    """The version, and a hash of the code and weights, since two checkouts of one version can play differently."""
    digest = hashlib.sha256()
    for folder in (Path(chain_reaction_env.__file__).parent, Path(__file__).parents[1]):
        for path in sorted(folder.rglob("*"), key=Path.as_posix):
            if path.suffix in (".py", ".proof"):
                digest.update(path.read_text("utf-8").encode())  # read as text, so that line endings do not matter
            elif path.suffix == ".safetensors":
                digest.update(path.read_bytes())
    return f"{metadata.version(PACKAGE)} ({digest.hexdigest()[:8]})"


class Cluster(contextlib.ExitStack):
    """A connection to a Dask cluster, for use in a `with` statement.

    Dask runs a task again if its worker dies, and workers may join at any time.
    """

    def __init__(self, address: str) -> None:
        super().__init__()
        self.address = address
        self._had_worker_at = time.monotonic()  # when the cluster was last known to have a worker
        # `cleanup` collects the clean-up steps. It runs them if connecting fails, and otherwise hands them to `self`.
        with contextlib.ExitStack() as cleanup:
            cleanup.enter_context(_quiet())
            try:
                self._client = distributed.Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
            except OSError:
                raise ConnectionError(
                    f"no Dask scheduler answers at {address}: start one, or check the address"
                ) from None
            cleanup.callback(self._close)
            with contextlib.suppress(TimeoutError):
                self._client.wait_for_workers(1, CONNECT_SECONDS)
            if not self.threads:
                raise ConnectionError(
                    f"the cluster at {address} has no workers: start one with `dask worker {address}`"
                )
            self._check_installs()
            self.push(cleanup.pop_all())

    @property
    def threads(self) -> int:
        """The total number of threads on the workers that are connected at the moment."""
        with self._explain_errors():
            return sum(self._client.nthreads().values())

    def share(self, value: Any) -> distributed.Future:
        """Share a value as an argument of many tasks. It is sent to each worker once, and each task gets a copy."""
        with self._explain_errors():
            # Submit a task that just returns the pickled value. If the workers that hold the value die, Dask can run
            # the task again. Dask's usual way to share data, `scatter()`, would lose the value.
            return self._client.submit(bytes, cloudpickle.dumps(value), pure=False)

    def submit(self, function: Callable[..., Any], *arguments: Any) -> distributed.Future:
        # The arguments are sent as bytes, so that the scheduler does not unpickle them, and so that Dask cannot mistake
        # a tuple for a task. A future, such as one from `share()`, is passed unchanged.
        packed = [value if isinstance(value, distributed.Future) else cloudpickle.dumps(value) for value in arguments]
        with self._explain_errors():
            return self._client.submit(_call, release(), cloudpickle.dumps(function), *packed, pure=False)

    def relay(self, function: Callable[[Any], None]) -> Callable[[Any], None]:
        """A proxy for `function` that a task can call.

        When a task calls the proxy, the argument is sent back at once to the process that called `relay`. There, one of
        Dask's threads calls `function` with it.
        """
        topic = f"{PACKAGE}-{uuid.uuid4()}"
        with self._explain_errors():
            # An event is a pair: a timestamp, and the bytes that `_send` logged.
            self._client.subscribe_topic(topic, lambda event: function(pickle.loads(event[1])))
        return functools.partial(_send, topic)

    def result(self, task: distributed.Future) -> Any:
        """Wait for a task, and return its result.

        A finished task's worker may die before it hands over the result, so every fetch has a time limit.
        """
        time_limit = 2  # seconds
        while True:
            self.first_done([task])
            with self._explain_errors():
                try:
                    return task.result(time_limit)
                except TimeoutError:
                    if task.status == "error":  # the task itself raised the TimeoutError
                        raise
            time_limit *= 2  # the result may just be large, so allow more time

    def first_done(self, tasks: Sequence[distributed.Future]) -> distributed.Future:
        """Wait until any of `tasks` is done, and return that task."""
        finished = threading.Event()
        for task in tasks:
            task.add_done_callback(lambda _: finished.set())
        while not (done := [task for task in tasks if task.done()]):
            if finished.wait(_POLL_SECONDS):
                finished.clear()
            elif self.threads:
                self._had_worker_at = time.monotonic()
            elif time.monotonic() - self._had_worker_at > WORKERLESS_SECONDS:
                raise ConnectionError(
                    f"the cluster at {self.address} has had no workers for {WORKERLESS_SECONDS} s: "
                    f"start one with `dask worker {self.address}`"
                )
        self._had_worker_at = time.monotonic()
        return done[0]

    def _check_installs(self) -> None:
        """Raise ImportError unless the scheduler and every worker have the same release as this machine."""
        # Dask sends only a function's name, so a machine that lacks this package cannot run `release()`. Each machine
        # is therefore asked first for the package's version number, which needs only the standard library.
        version = functools.partial(metadata.version, PACKAGE)
        checks = [(version, version()), (release, release())]  # pairs of (function, result on this machine)
        for ask, ours in checks:
            answers = self._client.run(ask, on_error="return")  # maps each worker's address to its result or error
            try:
                answers["the scheduler"] = self._client.run_on_scheduler(ask)
            except ImportError as error:
                answers["the scheduler"] = error
            for machine, theirs in answers.items():
                if theirs != ours:
                    raise _mismatch_error(machine, "none" if isinstance(theirs, Exception) else theirs, ours)

    @contextlib.contextmanager
    def _explain_errors(self) -> Iterator[None]:
        """Turn Dask's failures into one-line errors that say what to do."""
        try:
            if self._client.status != "running":
                raise OSError  # reported below as a scheduler that has gone
            yield
        except distributed.KilledWorker:
            raise ConnectionError("one task has killed several workers in turn: look in their logs") from None
        except ModuleNotFoundError as error:
            raise ImportError(f"a worker cannot import {error.name}: install it there") from None
        except (OSError, concurrent.futures.CancelledError, distributed.client.ClosedClientError) as error:
            raise ConnectionError(f"the Dask scheduler at {self.address} has gone: start it again") from error

    def _close(self) -> None:
        with contextlib.suppress(OSError):
            self._client.close(timeout=2)


def _mismatch_error(machine: str, theirs: str, ours: str) -> ImportError:
    return ImportError(f"{machine} has {PACKAGE} {theirs}, and this machine {ours}: install the same everywhere")


def _send(topic: str, value: Any) -> None:
    distributed.get_worker().log_event(topic, pickle.dumps(value))


def _call(expected: str, function: bytes, *arguments: bytes) -> Any:
    """Run a task on a worker, which must have the release `expected`."""
    if release() != expected:  # this worker joined after `_check_installs` ran
        raise _mismatch_error("a worker", release(), expected)
    return pickle.loads(function)(*map(pickle.loads, arguments))


@contextlib.contextmanager
def _quiet() -> Iterator[None]:
    """Silence Dask, which logs pages of text about a lost connection. `_explain_errors` reports it in one line."""
    loggers = [
        logging.getLogger(name) for name in ("distributed", "distributed.client", "tornado.application", "asyncio")
    ]
    levels = [logger.level for logger in loggers]
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Sending large graph")
        for logger in loggers:
            logger.setLevel(logging.CRITICAL + 1)
        try:
            yield
        finally:
            for logger, level in zip(loggers, levels, strict=True):
                logger.setLevel(level)
