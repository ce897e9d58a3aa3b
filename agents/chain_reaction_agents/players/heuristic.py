"""A user's heuristic: compiling it, and saying where it went wrong."""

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
from .snapshots import for_numba, frozen, plain_function

Function = Callable[[np.ndarray, np.ndarray], Any]


class Heuristic:
    """`function(board, critical_mass)`, with its variables as they are now."""

    def __init__(self, function: Function, compiled: bool) -> None:
        self.name = name_of(plain_function(function))
        try:
            signature_of(function).bind("board", "critical_mass")
        except TypeError:
            raise ValueError(f"a heuristic takes two arguments: write def {self.name}(board, critical_mass)") from None
        self.function = frozen(function)
        self.compiled: Any = None
        if compiled:
            self.compiled = self._compile()

    def __reduce__(self) -> tuple[Any, ...]:
        return _unpickled, (cloudpickle.dumps(self.function), self.compiled is not None)

    def __deepcopy__(self, memo: dict[int, Any]) -> "Heuristic":
        return self

    def value(self, board: np.ndarray, critical_mass: np.ndarray) -> float:
        """In plain Python, where a mistake shows its line. The compiled function comes here when it fails."""
        try:
            with np.errstate(divide="raise" if self.compiled else None):  # as compiled code does
                value = self.function(board.copy(), critical_mass.copy())
        except Exception as error:
            where = self._place(_last_line(error, self._file))
            raise self._failure(f"raised {error!r} at {where}", board) from error
        if getattr(value, "shape", None) == ():
            value = value.item()
        if not isinstance(value, numbers.Real) or math.isnan(value):
            where = self._place(self._returning_line(board, critical_mass))
            raise self._failure(f"must return a number, and returned {value!r:.60} at {where}", board)
        return float(value)

    @property
    def _code(self) -> Any:
        return getattr(plain_function(self.function), "__code__", None)

    @property
    def _file(self) -> str:
        return self._code.co_filename if self._code else ""

    def _compile(self) -> Any:
        try:
            function, rest = for_numba(self.function, arguments=2)

            def caught(board: Any, critical_mass: Any, rows: int, cols: int) -> float:
                boards = numba.carray(board, (rows, cols)), numba.carray(critical_mass, (rows, cols))
                arguments = boards + rest
                try:
                    value = function(*arguments)
                except Exception:
                    return math.nan
                return math.nan if value is None else value

            return numba.cfunc(COMPILED)(caught)
        except Exception as error:
            refusal = self._refusal(error)
        self._try_on_a_board()  # a plain mistake is better told by Python than by the compiler
        raise refusal

    def _try_on_a_board(self) -> None:
        rules = Rules.paper()
        board = np.zeros((rules.rows, rules.cols), np.int8)
        board[1, 1] = 3
        board[3, 3] = -3
        try:
            self.value(board, rules.critical_mass)
        except AgentError as error:
            if not isinstance(error.__cause__, IndexError | ValueError):  # which another board may not give
                raise ValueError(str(error)) from error.__cause__

    def _refusal(self, error: Exception) -> ValueError:
        """Numba names the innermost place first, after its reason."""
        report = re.sub(r"\x1b\[\d*m", "", str(error))
        reason = next((line for line in report.splitlines() if line.strip() and "Failed in" not in line), "")
        places = re.findall(r'File "(.+)", line (\d+)', report)
        lines = [int(line) for file, line in places if Path(file).name == Path(self._file).name]
        return ValueError(
            f"the heuristic {self.name} cannot be compiled, because of {self._place(lines[0] if lines else None)} "
            f"({reason.strip():.200}). Use only numbers, loops and NumPy there; or pass compile=False, which runs "
            "it as plain Python, far more slowly"
        )

    def _returning_line(self, board: np.ndarray, critical_mass: np.ndarray) -> int | None:
        lines = []

        def note(frame: Any, happening: str, _: Any) -> None:
            if happening == "return" and frame.f_code is self._code:
                lines.append(frame.f_lineno)

        earlier = sys.getprofile()
        sys.setprofile(note)
        try:
            self.function(board.copy(), critical_mass.copy())
        finally:
            sys.setprofile(earlier)
        return lines[-1] if lines else None

    def _place(self, line: int | None) -> str:
        if not self._code:
            return "its code"
        line = line or self._code.co_firstlineno
        text = linecache.getline(self._file, line).strip()
        return f"line {line} of {Path(self._file).name}" + (f", `{text}`" if text else "")

    def _failure(self, what: str, board: np.ndarray) -> AgentError:
        return AgentError(f"the heuristic {self.name} {what}, for the board {board.tolist()}")


class Judges:
    """What the kernels take of a heuristic, for one thread under one set of rules. Hold it while they run."""

    def __init__(self, heuristic: Heuristic, rules: Rules) -> None:
        self.array = np.zeros(1, JUDGE)
        judge = self.array[0]
        board = judge["board"][: rules.cells].reshape(rules.rows, rules.cols)
        self._plain = functools.partial(heuristic.value, board, rules.critical_mass)  # the array has only its address
        judge["plain"] = id(self._plain)
        judge["compiled"] = heuristic.compiled.address if heuristic.compiled else 0
        judge["rows"] = rules.rows
        judge["cols"] = rules.cols
        judge["true_critical_mass"][: rules.cells] = rules.critical_mass.ravel()


def _unpickled(function: bytes, compiled: bool) -> Heuristic:
    return Heuristic(pickle.loads(function), compiled)


def _last_line(error: Exception, file: str) -> int | None:
    lines = [frame.lineno for frame in traceback.extract_tb(error.__traceback__) if frame.filename == file]
    return lines[-1] if lines else None
