"""Compiling a user's heuristic function, and reporting the line at which it fails.

The `minimax` agent calls the heuristic to score the positions at the leaves of its search.
"""

import functools
import linecache
import math
import numbers
import pickle
import re
import sys
import traceback
from collections.abc import Callable
from pathlib import Path
from typing import Any

import cloudpickle
import numba
import numpy as np

from chain_reaction_env import AgentError, Rules
from chain_reaction_env.agents.protocols import name_of
from chain_reaction_env.plumbing.signatures import signature_of

from ..kernels.judges import COMPILED, JUDGE
from .snapshots import copy_for_numba, frozen_copy, plain_function

Function = Callable[[np.ndarray, np.ndarray], Any]


class Heuristic:
    """A user's `function(board, critical_mass)`, with a copy of the outside variables that the function reads."""

    def __init__(self, function: Function, compiled: bool) -> None:
        self.name = name_of(plain_function(function))
        try:
            signature_of(function).bind("board", "critical_mass")
        except TypeError:
            raise ValueError(f"a heuristic takes two arguments: write def {self.name}(board, critical_mass)") from None
        self.function = frozen_copy(function)
        self.compiled: Any = None  # the compiled function, if there is one
        if compiled:
            self.compiled = self._compile()

    def __reduce__(self) -> tuple[Any, ...]:
        return _unpickle_heuristic, (cloudpickle.dumps(self.function), self.compiled is not None)

    def __deepcopy__(self, memo: dict[int, Any]) -> "Heuristic":
        return self

    def value(self, board: np.ndarray, critical_mass: np.ndarray) -> float:
        """Evaluate a board in plain Python, so that an error message can say which line failed.

        The search also falls back on this method when the compiled function fails.
        """
        try:
            # Compiled code raises an error on dividing by zero. To reproduce that error here, NumPy must raise too.
            with np.errstate(divide="raise" if self.compiled else None):
                value = self.function(board.copy(), critical_mass.copy())
        except Exception as error:
            where = self._describe_line(_innermost_line(error, self._file))
            raise self._agent_error(f"raised {error!r} at {where}", board) from error
        if getattr(value, "shape", None) == ():  # a NumPy scalar, or an array with no axes
            value = value.item()
        if not isinstance(value, numbers.Real) or math.isnan(value):
            where = self._describe_line(self._returning_line(board, critical_mass))
            raise self._agent_error(f"must return a number, and returned {value!r:.60} at {where}", board)
        return float(value)

    @property
    def _code(self) -> Any:
        return getattr(plain_function(self.function), "__code__", None)

    @property
    def _file(self) -> str:
        return self._code.co_filename if self._code else ""

    def _compile(self) -> Any:
        """Compile the function into a C callback for the kernels, or raise a ValueError that explains the failure."""
        try:
            # If the function has more than two parameters, `extra_arguments` holds the values of the others.
            function, extra_arguments = copy_for_numba(self.function, arguments=2)

            # On failure this returns NaN. The kernel then calls `Heuristic.value`, which reports the error.
            def call_safely(board: Any, critical_mass: Any, rows: int, cols: int) -> float:
                usual_arguments = (numba.carray(board, (rows, cols)), numba.carray(critical_mass, (rows, cols)))
                arguments = usual_arguments + extra_arguments
                try:
                    value = function(*arguments)
                except Exception:
                    return math.nan
                return math.nan if value is None else value

            return numba.cfunc(COMPILED)(call_safely)
        except Exception as error:
            refusal = self._compile_error(error)
        self._try_on_a_board()  # Python explains an ordinary bug better than the compiler does
        raise refusal

    def _try_on_a_board(self) -> None:
        """Run the function in plain Python on a sample board, and raise a ValueError if it has a bug."""
        rules = Rules.paper()
        board = np.zeros((rules.rows, rules.cols), np.int8)
        board[1, 1] = 3
        board[3, 3] = -3
        try:
            self.value(board, rules.critical_mass)
        except AgentError as error:
            # An IndexError or a ValueError is ignored, since the function may be meant for a different board.
            if not isinstance(error.__cause__, IndexError | ValueError):
                raise ValueError(str(error)) from error.__cause__

    def _compile_error(self, error: Exception) -> ValueError:
        """Turn Numba's long report into a short error."""
        report = re.sub(r"\x1b\[\d*m", "", str(error))  # remove the terminal's colour codes
        # The reason is the first line of text, apart from Numba's headings "Failed in ... pipeline".
        reason = next((line for line in report.splitlines() if line.strip() and "Failed in" not in line), "")
        # After the reason, the report lists places, innermost call first, in the form: File "example.py", line 12
        places = re.findall(r'File "(.+)", line (\d+)', report)
        lines = [int(line) for file, line in places if Path(file).name == Path(self._file).name]
        where = self._describe_line(lines[0] if lines else None)
        return ValueError(
            f"the heuristic {self.name} cannot be compiled, because of {where} "
            f"({reason.strip():.200}). Use only numbers, loops and NumPy there; or pass compile=False, which runs "
            "it as plain Python, far more slowly"
        )

    def _returning_line(self, board: np.ndarray, critical_mass: np.ndarray) -> int | None:
        """Run the function again under a profiler, to find the number of the line at which it returns."""
        lines = []

        def note_return(frame: Any, event: str, _: Any) -> None:
            if event == "return" and frame.f_code is self._code:
                lines.append(frame.f_lineno)

        earlier_profiler = sys.getprofile()
        sys.setprofile(note_return)
        try:
            self.function(board.copy(), critical_mass.copy())
        finally:
            sys.setprofile(earlier_profiler)
        return lines[-1] if lines else None

    def _describe_line(self, line: int | None) -> str:
        """Describe a line of the function for an error message. If `line` is None, describe its first line."""
        if not self._code:
            return "its code"
        line = line or self._code.co_firstlineno
        text = linecache.getline(self._file, line).strip()
        return f"line {line} of {Path(self._file).name}" + (f", `{text}`" if text else "")

    def _agent_error(self, what: str, board: np.ndarray) -> AgentError:
        return AgentError(f"the heuristic {self.name} {what}, for the board {board.tolist()}")


class Judges:
    """Lets compiled searches call a heuristic, on one thread and under one set of rules.

    A search calls the heuristic through a NumPy record, the "judge" (see `kernels/judges.py`). `array` holds one judge.

    Keep a reference to this object while a search runs, because `array` holds only the addresses of the functions.
    """

    def __init__(self, heuristic: Heuristic, rules: Rules) -> None:
        self.array = np.zeros(1, JUDGE)
        judge = self.array[0]
        # The search writes each position that it wants scored into `judge["board"]`. `board` is a view of it.
        board = judge["board"][: rules.cells].reshape(rules.rows, rules.cols)
        # This attribute keeps the function alive, since the array stores only its address.
        self._plain = functools.partial(heuristic.value, board, rules.critical_mass)
        judge["plain"] = id(self._plain)
        judge["compiled"] = heuristic.compiled.address if heuristic.compiled else 0
        judge["rows"] = rules.rows
        judge["cols"] = rules.cols
        # The compiled heuristic gets a fresh copy of this for each call, in case it changes its argument.
        judge["true_critical_mass"][: rules.cells] = rules.critical_mass.ravel()


def _unpickle_heuristic(function: bytes, compiled: bool) -> Heuristic:
    return Heuristic(pickle.loads(function), compiled)


def _innermost_line(error: Exception, file: str) -> int | None:
    """The number of the innermost line of `file` in the error's traceback, if there is one."""
    lines = [frame.lineno for frame in traceback.extract_tb(error.__traceback__) if frame.filename == file]
    return lines[-1] if lines else None
