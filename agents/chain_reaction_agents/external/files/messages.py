"""How exceptions and turns are packed, to travel between the caller's process and the process of a `.py` agent.

"Our" code means this project's two packages, as opposed to the user's file.
"""

import errno
import functools
import os
import traceback
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

import chain_reaction_env
from chain_reaction_env.agents.base import Turns
from chain_reaction_env.agents.errors import AgentError, UnfitAgent
from chain_reaction_env.game.positions import Positions
from chain_reaction_env.game.rules import Rules

# These attributes of the real agent are copied to its proxy, the `FileAgent` in the caller's process.
TRAITS = "name", "games_at_once", "has_memory", "one_by_one", "needs_history", "trained_without_opponent"
_PACKAGES = Path(__file__).parents[2], Path(chain_reaction_env.__file__).parent
# A traceback frame is ours, and not the user's, if its file name starts with one of these. "<frozen " marks the modules
# that are built into Python, such as the one that imports the user's file.
_OUR_FRAMES = "<frozen ", *(f"{package}{os.sep}" for package in _PACKAGES)
_NO_ROOM = errno.ENOSPC, errno.EDQUOT  # the disk is full, or the user's quota is used up
_parse_rules = functools.cache(Rules.parse)


class Failure(NamedTuple):
    """An exception, sent as text because the caller could not import an exception class that the user defined."""

    kind: str  # "disk" for OSError, "unfit" for UnfitAgent, "value" for ValueError, or "agent" for AgentError
    message: str
    cause: str  # `AgentError.cause`, such as "crash" or "illegal move". It is unrelated to Python's `__cause__`.
    trace: str  # the traceback through the user's own code, if the exception arose there

    @classmethod
    def of(cls, error: BaseException) -> "Failure":
        nested_errors = list(_nested_errors(error))
        innermost = nested_errors[-1]
        cause = error.cause if isinstance(error, AgentError) else "crash"
        if any(isinstance(raised, OSError) and raised.errno in _NO_ROOM for raised in nested_errors):
            kind = "disk"
        elif isinstance(error, UnfitAgent):
            kind = "unfit"
        elif isinstance(error, ValueError):
            kind = "value"
        else:
            kind = "agent"
        return cls(kind, str(error), cause, _users_trace(innermost))

    def error(self, with_trace: bool) -> Exception:
        """The exception to raise in the caller's process."""
        message = f"{self.message}\n{self.trace}".rstrip() if with_trace else self.message
        if self.kind == "disk":
            return OSError(errno.ENOSPC, f"the disk is full: {self.message}")
        if self.kind == "value":
            return ValueError(message)
        error_class = UnfitAgent if self.kind == "unfit" else AgentError
        return error_class(message, self.cause)


def _nested_errors(error: BaseException) -> Iterator[BaseException]:
    """Yield `error`. If our code raised it with `raise error from inner`, go on to `inner`, and so on."""
    yield error
    frames = traceback.extract_tb(error.__traceback__)
    if error.__cause__ and frames and _is_ours(frames[-1]):  # the last frame is the one that raised `error`
        yield from _nested_errors(error.__cause__)


def _is_ours(frame: traceback.FrameSummary) -> bool:
    return frame.filename.startswith(_OUR_FRAMES)


def _users_trace(error: BaseException) -> str:
    """The traceback without our own frames. It is empty if no frames remain and the error is not a SyntaxError."""
    trace = traceback.TracebackException.from_exception(error)
    trace.stack[:] = [frame for frame in trace.stack if not _is_ours(frame)]
    return "".join(trace.format()) if trace.stack or isinstance(error, SyntaxError) else ""


def pack_turns(turns: Turns, with_history: bool) -> tuple[Any, ...]:
    """Convert `turns`, the games in which the agent is to move, to plain values and bytes.

    Arrays are sent as bytes, because pickling them would take longer than all the other work of a move.
    """
    positions = turns.positions
    arrays = positions.bitboards, positions.players, positions.last_moves, turns.noise, turns.slots, turns.identities
    histories = {slot: turns.moves_so_far(slot) for slot in turns.slots.tolist()} if with_history else {}
    return str(positions.rules), turns.observation, histories, [array.tobytes() for array in arrays]


def unpack_turns(rules_name: str, observation: str, histories: dict[int, Any], contents: list[bytes]) -> Turns:
    """Rebuild the turns from the values that `pack_turns` returned. `rules_name` is text such as "paper-5x5"."""
    rules = _parse_rules(rules_name)
    dtypes: Any = rules.dtype, np.int8, np.int16, np.uint64, np.int64, np.int64  # for the arrays of `pack_turns`
    arrays = [np.frombuffer(bytearray(content), dtype) for content, dtype in zip(contents, dtypes, strict=True)]
    bitboards, players, last_moves, noise, slots, identities = arrays
    positions = Positions(rules, bitboards, players, last_moves)
    return Turns(positions, noise, slots, identities, observation, moves_so_far=histories.get)
