"""The finished games of a match or a tournament, and the record file to which each game is added as it ends.

An entrant is an agent that takes part. A round is a list of games between two entrants, and a fixture is one planned
game. A fingerprint is a short hash of an entrant. When play is resumed from a record, the fingerprints show whether an
entrant has changed.
"""

import contextlib
import threading
import warnings
from collections import Counter
from collections.abc import Iterable, Sequence

from chain_reaction_env.plumbing.wording import argument, setting

from ...plumbing.outputs import Output
from ..records import RECORD, Game, read_games
from ..referee.entrants import Entrant
from .rounds import Round


class Scorebook(contextlib.ExitStack):
    """Holds the finished games, and appends each to the record. Use it in a `with` block.

    Games end in any order, so when the block ends, the record is rewritten in the order of `rounds`.
    """

    def __init__(self, rounds: Sequence[Round], record: Output | None, resume: bool) -> None:
        """`rounds` are all the rounds that may be played. With `resume`, the games in the record are loaded first."""
        super().__init__()
        self._rounds = rounds
        self._lock = threading.Lock()
        self._games = dict[object, Game]()
        # A thread that is being stopped may still finish a game. Once `_open` is False, `add` ignores such games.
        self._open = True
        self._record = record
        if record and resume:
            self._resume(record)
        self.callback(self._close)

    def __len__(self) -> int:
        return len(self._games)

    def add(self, games: Iterable[Game]) -> None:
        """Add finished games. Any thread may call this. A game that is already here is not replaced."""
        with self._lock:
            if not self._open:
                return
            new = {_key(game): game for game in games if _key(game) not in self._games}
            self._games |= new
            if self._record and new:
                self._record.append("".join(map(_record_line, new.values())))

    def games_of(self, rounds: Sequence[Round]) -> list[Game]:
        """The finished games of these rounds, in order."""
        return [game for round_ in rounds for game in self.look_up(round_) if game]

    def look_up(self, round_: Round) -> list[Game | None]:
        """The game of each fixture, or None if it has not been played."""
        # A seating lists the entrants' names by seat. With n players, the seatings repeat every n games. So with two,
        # games 0, 2, 4... have the seating (A, B), and games 1, 3, 5... have (B, A).
        seatings = []
        for number in range(round_.rules.players):
            seatings.append(tuple(round_.entrants[side].name for side in round_.sides(number)))
        games = []
        for number, opening, _ in round_.fixtures:
            agents = seatings[number % round_.rules.players]
            games.append(self._games.get((agents, number, opening)))  # the same key as `_key` makes
        return games

    def keep_only(self, games: Iterable[Game]) -> None:
        """Discard all games except these, and accept no further games."""
        with self._lock:
            self._games = {_key(game): game for game in games}
            self._open = False

    def _resume(self, output: Output) -> None:
        """Load the record's games. If an entrant may have changed, its games are moved to a separate file instead."""
        record = output.path
        if not record.exists():
            raise FileNotFoundError(f"there is no {record} to resume: check its name, or start without resuming")
        planned = {_key(game): game for round_ in self._rounds for game in map(round_.unplayed_game, round_.fixtures)}
        stored = read_games(record, warn=lambda _: None)
        outdated = []
        outdated_counts = Counter[str]()  # by the name of the entrant that has changed
        for game in stored:
            plan = planned.get(_key(game))
            if not plan or (plan.rules, plan.seed) != (game.rules, game.seed):
                raise ValueError(
                    f"{record} holds games from other settings: resume with the same agents, in the same order, "
                    "the same rules, book and seed, and no fewer games"
                )
            _check_limits(record, game, plan)
            fingerprints = zip(game.agents, game.fingerprints, plan.fingerprints, strict=True)
            # An entrant with an empty fingerprint cannot be checked, so it is assumed to have changed.
            changed_names = {name for name, old, new in fingerprints if old != new or not new}
            if changed_names:
                outdated_counts.update(changed_names)
                outdated.append(game)
            else:
                self._games[_key(game)] = game
        if outdated:
            outdated_file = record.with_name(f"{record.stem}-outdated{record.suffix}")
            entrants = {entrant.name: entrant for round_ in self._rounds for entrant in round_.entrants}
            for name, count in outdated_counts.items():
                why = _why_changed(entrants[name])
                message = (
                    f"the {count:,} games of {name} are played again, since {why}. The old ones go to {outdated_file}"
                )
                warnings.warn(message, stacklevel=2)
            with Output(outdated_file, RECORD.mark, resume=True) as outdated_output:
                earlier = read_games(outdated_file, warn=lambda _: None) if outdated_file.exists() else []
                outdated_output.write("".join(map(_record_line, earlier + outdated)))
        self._rewrite(output)  # this drops a last line that was cut off when a process was killed

    def _close(self) -> None:
        with self._lock:
            self._open = False
            if self._record and self._games:
                self._rewrite(self._record)

    def _rewrite(self, record: Output) -> None:
        record.write(_record_line(game).encode() for game in self.games_of(self._rounds))


def _record_line(game: Game) -> str:
    return f"{game.to_json()}\n"


def _check_limits(record: object, stored: Game, planned: Game) -> None:
    """Raise ValueError if the games' limits on time or memory differ. Nothing is checked if either has no `limits`."""
    for name, old, new in zip(("move_seconds", "megabytes"), stored.limits, planned.limits, strict=False):
        if old != new:
            advice = (
                f"without {argument(name)}" if old is None else f"with {setting(name, _without_decimal_point(old))}"
            )
            raise ValueError(f"{record} was played under other limits: resume it {advice}, or start anew")


def _without_decimal_point(number: float) -> float:
    """Turn 2.0 into 2, for a message. Other numbers, such as 0.5, stay as they are."""
    return int(number) if number == int(number) else number


def _why_changed(entrant: Entrant) -> str:
    if entrant.file:
        return f"something in {entrant.file.path.parent} has changed, or its parameters, or whether it can start"
    if not entrant.fingerprint:
        return "a plain Python object cannot be checked for changes: name it by a spec or a .py file"
    if entrant.is_object:
        return "its weights have changed"
    return "its spec or its file has changed"


def _key(game: Game) -> object:
    """What identifies a game among those of one scorebook: its agents, its number and its opening."""
    return game.agents, game.number, game.moves[: game.opening]
