"""Game records. A record is a JSON Lines file, with one whole game on each line.

A seat is a player's number, and seat 0 moves first. A game may begin with an opening, which is a few moves that the
agents did not choose. Openings come from a stored list, called a book.
"""

import contextlib
import itertools
import json
import math
import re
import warnings
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from typing import Any, NamedTuple

from chain_reaction_env import Positions, Rules, State, __version__
from chain_reaction_env.game import render, seats
from chain_reaction_env.plumbing.checks import one_of, valid_seed, whole
from chain_reaction_env.plumbing.formats import Format, reading
from chain_reaction_env.plumbing.paths import FilePath

from ..plumbing.outputs import Output

RECORD = Format("record", version=3, max_megabytes=2048, if_too_large="each line is a whole game, so split it by lines")
_CHECKED_AT_ONCE = 4096  # how many games are replayed in one batch, to check a record
_OPTIONAL = "slowest", "fault", "cause", "out_at", "limits", "package_version"  # fields written only if set
_PICTURES = 6  # how many positions of a game a notebook shows


class Game(NamedTuple):
    """One recorded game. Games come from `read_games`, from a match's `games`, or from `Game.of`.

    Attributes:
        rules: The rules that it was played under.
        agents: The players' names, by seat.
        moves: Every move from the empty board.
        result: "won", "forfeited", "truncated", or "unfinished" for a game that was saved midway.
        winner: The winner's seat, or None.
        opening: How many of the first moves came from the book.
        seed: The seed of its match.
        number: Its index in its match. The first agent that was passed to the match has the seat `number % players`.
        seconds: The thinking time, by seat.
        fingerprints: A short hash of each agent, by seat. A resumed tournament uses it to notice a changed agent.
        fault: After a forfeit, a message that says how the player to move failed. Otherwise it is empty.
        out_at: With three or more players, the ply at which each seat went out, or None for a seat that is still in.
        slowest: The time of each seat's slowest move, if that was measured.
        cause: The cause of a forfeit in a word, as in `AgentError`.
        limits: The referee's limits, if there were any, as (seconds for a move, megabytes of memory).
        package_version: The release of this package that played the game, if that is known.

    Example:
        >>> Game.of(Rules.paper(), ["ann", "bob"], [6, 7, 6]).winner
        0
    """

    rules: Rules
    agents: tuple[str, ...]
    moves: tuple[int, ...]
    result: str
    winner: int | None
    opening: int = 0
    seed: int = 0
    number: int = 0
    seconds: tuple[float, ...] = (0.0, 0.0)
    fingerprints: tuple[str, ...] = ("", "")
    fault: str = ""
    out_at: tuple[int | None, ...] = ()
    slowest: tuple[float, ...] = ()
    cause: str = ""
    limits: tuple[float | None, ...] = ()
    package_version: str = ""

    @classmethod
    def of(cls, rules: Rules, agents: Sequence[str], moves: Sequence[int], opening: int = 0, number: int = 0) -> "Game":
        """Make a game from its moves. Its result is "won" if the moves end the game, and otherwise "unfinished"."""
        state, out_at = _replay(rules, moves)
        return cls(
            rules,
            tuple(agents),
            tuple(moves),
            result="unfinished" if state.winner is None else "won",
            winner=state.winner,
            opening=opening,
            number=number,
            seconds=(0.0,) * rules.players,
            fingerprints=("",) * rules.players,
            out_at=out_at,
            package_version=__version__,
        )

    @property
    def seat(self) -> int:
        """The seat, in this game, of the first agent that was passed to the match."""
        return self.number % self.rules.players

    @property
    def winner_on_the_board(self) -> int | None:
        """The winner's seat if the game was won by a move. None otherwise, as after a forfeit."""
        return None if self.fault else self.winner

    def state(self) -> State:
        """The final position."""
        return State.from_moves(self.rules, self.moves)

    def movers(self) -> list[int]:
        """The seat that made each move."""
        out_at = self.out_at or (None, None)  # with two players, nobody goes out before the end
        return seats.movers(out_at, len(self.moves))

    def score(self, seat: int) -> float:
        """The score of the player in `seat`, which is (its total reward + 1) / 2.

        With two players, a win scores 1 and a truncated game 0.5.
        """
        if self.out_at:  # three or more players
            return (seats.returns(self.out_at)[seat] + 1) / 2
        return 0.5 if self.winner is None else float(self.winner == seat)

    def place(self, seat: int) -> int | None:
        """How many players outlasted `seat`: 0 for the winner. None if the game stopped before `seat` won or lost."""
        if seat == self.winner:
            return 0
        if not self.out_at:  # two players
            return None if self.winner is None else 1
        went_out = self.out_at[seat]
        if went_out is None:
            return None
        return sum(other is None or other > went_out for other in self.out_at)

    def moves_by(self, seat: int) -> int:
        """How many moves `seat` made after the opening."""
        return self.movers()[self.opening :].count(seat)

    def to_json(self) -> str:
        """The game as one line of a record."""
        data = RECORD.header | self._asdict() | {"rules": str(self.rules)}
        for field in _OPTIONAL:
            if not data[field]:
                del data[field]
        return json.dumps(data, separators=(",", ":"))

    def _repr_html_(self) -> str:
        """Pictures for a notebook: a few positions, evenly spaced from the end of the opening to the last move."""
        after_opening = len(self.moves) - self.opening
        plies = sorted({self.opening + after_opening * step // (_PICTURES - 1) for step in range(_PICTURES)})
        pictures = [(State.from_moves(self.rules, self.moves[:ply])._repr_png_(), f"Ply {ply}") for ply in plies]
        players = " against ".join(f"{name} ({render.LOOKS[seat].name})" for seat, name in enumerate(self.agents))
        ending = self.result if self.winner is None else f"{render.LOOKS[self.winner].name} won"
        return render.gallery(f"{players}: {ending}", pictures)


def _replay(rules: Rules, moves: Sequence[int]) -> tuple[State, tuple[int | None, ...]]:
    """Play the moves, and return the final position and the game's `out_at`."""
    state = State.from_moves(rules, moves)
    if rules.players == 2:
        return state, ()
    out_at: seats.OutAt = [None] * rules.players
    positions = itertools.accumulate(moves, State.play, initial=State.initial(rules))
    for plies, position in enumerate(positions):
        out_at = seats.updated(out_at, position.alive, plies)
    return state, tuple(out_at)


def _parse(data: Any) -> Game:
    RECORD.check_header(data)
    rules = Rules.parse(data["rules"])
    moves = _parse_moves(data, rules)
    winner = None if data["winner"] is None else whole("winner", data["winner"], 0, rules.players - 1)
    possible_results = ("truncated", "unfinished") if winner is None else ("won", "forfeited")
    result = one_of("result", data["result"], possible_results)
    fault, cause = _parse_forfeit(data, rules) if result == "forfeited" else ("", "")
    return Game(
        rules=rules,
        agents=_parse_texts(data, "agents", rules),
        moves=moves,
        result=result,
        winner=winner,
        opening=whole("opening", data["opening"], 0, len(moves)),
        seed=valid_seed(data["seed"]),
        number=whole("number", data["number"], 0, 2**62),
        seconds=_parse_times(data, "seconds", rules),
        fingerprints=_parse_texts(data, "fingerprints", rules),
        fault=fault,
        out_at=tuple(data["out_at"]) if rules.players > 2 else (),
        slowest=_parse_times(data, "slowest", rules) if "slowest" in data else (),
        cause=cause,
        limits=tuple(None if limit is None else float(limit) for limit in data.get("limits", ())),
        package_version=str(data.get("package_version", "")),
    )


def _parse_moves(data: dict[str, Any], rules: Rules) -> tuple[int, ...]:
    moves = tuple(data["moves"])
    if not isinstance(data["moves"], list) or not all(type(move) is int and 0 <= move < rules.cells for move in moves):
        raise ValueError(f"moves must be whole numbers from 0 to {rules.cells - 1}")
    return moves


def _parse_forfeit(data: dict[str, Any], rules: Rules) -> tuple[str, str]:
    """Return a forfeit's `fault` (the error message) and its `cause` (a word).

    Records from release 0.2.0 store no cause. Their forfeits are crashes or illegal moves, and `fault` shows which.
    """
    fault = data["fault"]
    seat_to_move = len(data["moves"]) % 2  # only a game of two players can be forfeited
    mover_lost = data["winner"] != seat_to_move
    if not (fault and isinstance(fault, str) and rules.players == 2 and mover_lost):
        raise ValueError("a forfeit needs its `fault` as text, and is lost by the player to move")
    implied_cause = "crash" if " raised " in fault else "illegal move"
    return fault, str(data.get("cause", implied_cause))


def _parse_times(data: dict[str, Any], field: str, rules: Rules) -> tuple[float, ...]:
    times = tuple(map(float, data[field]))
    if not isinstance(data[field], list) or len(times) != rules.players or not all(0 <= t < math.inf for t in times):
        raise ValueError(f"{field} must be {rules.players} times, none of them negative")
    return times


def _parse_texts(data: dict[str, Any], field: str, rules: Rules) -> tuple[str, ...]:
    texts = data[field]
    if not isinstance(texts, list) or len(texts) != rules.players or not all(type(text) is str for text in texts):
        raise ValueError(f"{field} must be {rules.players} strings")
    return tuple(texts)


def _check_moves(games: list[tuple[str, Game]]) -> None:
    """Check that each game's moves give its recorded result. `games` holds pairs of (place in the file, game).

    If the games all have the same two-player rules, they are first replayed in one batch, which is quicker. If they do
    not, or if the batch fails the check, they are replayed one by one, so that an error can name the faulty line.
    """
    rules, *other_rules = {game.rules for _, game in games}
    with contextlib.suppress(ValueError):  # an illegal move, which the loop below reports with its line
        if not other_rules and rules.players == 2:
            ends = Positions.from_moves(rules, [game.moves for _, game in games])
            if [end.winner for end in ends] == [game.winner_on_the_board for _, game in games]:
                return
    for where, game in games:
        with reading(where):
            state, out_at = _replay(game.rules, game.moves)
            if state.winner != game.winner_on_the_board:
                raise ValueError(f"the moves give the winner {state.winner}, but the record says {game.winner}")
            if out_at != game.out_at:
                raise ValueError(f"the moves give out_at {list(out_at)}, but the record says {list(game.out_at)}")


def parse_games(text: str, source: object, warn: Callable[[str], None] = warnings.warn) -> list[Game]:
    """Parse the text of a record, and replay every game to check it.

    A damaged line raises ValueError. A last line that is cut off is skipped, with a warning.
    """
    lines = re.split(r"\r\n?|\n", text)
    games = []
    for number, line in enumerate(lines, 1):
        if not line.strip():
            continue
        where = f"{source}, line {number}"
        if number == len(lines) and _is_cut_off(line):
            warn(f"{where} is cut off, and was skipped")
        else:
            with reading(where):
                games.append((where, _parse(json.loads(line))))
    for start in range(0, len(games), _CHECKED_AT_ONCE):
        _check_moves(games[start : start + _CHECKED_AT_ONCE])
    return [game for _, game in games]


def _is_cut_off(line: str) -> bool:
    """Whether the line starts like a recorded game but is not complete JSON."""
    try:
        json.loads(line)
    except (ValueError, RecursionError):
        prefix = '{"format":'  # every line of a record starts with this
        start = line.strip()[: len(prefix)]
        return prefix.startswith(start)  # the line may be cut inside the prefix, as in '{"for'
    return False


def read_games(path: FilePath, warn: Callable[[str], None] = warnings.warn) -> list[Game]:
    """Read the games of a record file. Each game is replayed, to check it.

    Args:
        path: The record, as `evaluate`, `round_robin` or the web page wrote it.
        warn: A function that is called with a warning if the last line was cut off.

    Returns:
        The games, in the file's order.

    Example:
        >>> from chain_reaction_agents import evaluate
        >>> result = evaluate("random", "random", games=2, empty_games=0, record="games.jsonl")
        >>> len(read_games("games.jsonl"))
        2
    """
    with reading(path):
        text = RECORD.read_text(path)
    return parse_games(text, path, warn)


def claim_record(path: FilePath | None, overwrite: bool, resume: bool = False) -> AbstractContextManager[Output | None]:
    """Lock the file in which games will be recorded, so that no other writer uses it during the `with` block.

    If `path` is None, nothing is locked, and `with claim_record(...) as output` sets `output` to None.
    """
    if path is None:
        if resume:
            raise ValueError("there is nothing to resume without a record: pass `record`, the file of the games so far")
        return contextlib.nullcontext()
    return Output(path, RECORD.mark, overwrite, resume)
