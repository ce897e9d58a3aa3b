"""The file of a `LearningCurve`. It names its writer, so that `overwrite` spares a run in progress."""

import itertools
import json
import secrets
import threading
from pathlib import Path
from typing import Any

import psutil

from chain_reaction_env import __version__
from chain_reaction_env.plumbing.files import write_atomically
from chain_reaction_env.plumbing.formats import Format, reading

from .points import Point, checked_points

CURVE = Format("curve", version=3, max_megabytes=64)
POINTS_FILE = "curve.json"


def read_curve(path: Path) -> tuple[dict[str, Any], list[Point]]:
    """Its settings and its points."""
    with reading(path):
        stored = CURVE.read_json(path)
        return dict(stored["settings"]), checked_points(stored["curve"])


class CurveFile:
    def __init__(self, path: Path) -> None:
        self.path = path
        self._writer = _this_thread() | {"run": secrets.token_hex(4)}
        self._last_seen = self._stored_writer()

    def check_unused(self) -> None:
        """A notebook's cell may replace what it wrote before, but not what another program or thread may add to."""
        writer = self._last_seen or {}
        with reading(self.path):
            is_in_use = "process" in writer and _is_another_that_runs(writer)
        if is_in_use:
            raise FileExistsError(
                f"another run, in process {writer['process']}, may still be writing {self.path}: "
                "wait for that program to end, or choose another folder"
            )

    def write(self, settings: dict[str, str], points: list[Point]) -> None:
        if self._stored_writer() not in (None, self._last_seen):
            raise FileExistsError(f"another run has written {self.path} since this one began: give each its own folder")
        content = {"package_version": __version__, "writer": self._writer, "settings": settings, "curve": points}
        write_atomically(self.path, json.dumps(CURVE.header | content, indent=1) + "\n", overwrite=True)
        self._last_seen = self._writer

    def keep_a_copy(self) -> None:
        """As curve-1.json, or with the next free number."""
        copies = (self.path.with_name(f"curve-{number}.json") for number in itertools.count(1))
        write_atomically(next(copy for copy in copies if not copy.exists()), self.path.read_bytes())

    def _stored_writer(self) -> dict[str, Any] | None:
        """None if there is no file."""
        if not self.path.exists():
            return None
        with reading(self.path):
            return dict(CURVE.read_json(self.path).get("writer", {}))


def _this_thread() -> dict[str, Any]:
    process = psutil.Process()
    return {"process": process.pid, "started": process.create_time(), "thread": threading.get_ident()}


def _is_another_that_runs(writer: dict[str, Any]) -> bool:
    own = _this_thread()
    if (writer["process"], writer["started"]) == (own["process"], own["started"]):
        others = {thread.ident for thread in threading.enumerate()} - {own["thread"]}
        return writer["thread"] in others
    try:
        process = psutil.Process(writer["process"])
        return process.create_time() == writer["started"] and process.status() != psutil.STATUS_ZOMBIE
    except psutil.Error:
        return False
