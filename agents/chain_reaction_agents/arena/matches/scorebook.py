"""The finished games of one call, and the record in which each is kept as soon as it ends."""

import contextlib
import threading
import warnings
from collections import Counter
from collections.abc import Iterable, Sequence
from pathlib import Path

from chain_reaction_env.plumbing.claims import claim
from chain_reaction_env.plumbing.files import write_atomically
from chain_reaction_env.plumbing.paths import FilePath
from chain_reaction_env.plumbing.wording import argument, setting

from ...plumbing.outputs import check_replaceable, has_format, refuse_both
from ..records import RECORD, Game, append_games, read_games
from ..referee.entrants import Entrant
from .rounds import Round


class Scorebook(contextlib.ExitStack):
    """Use it in a `with`. Games end in any order, so on leaving it writes the record again in that of `rounds`."""

    def __init__(self, rounds: Sequence[Round], record: FilePath | None, resume: bool, overwrite: bool) -> None:
        """`rounds` are all that may be played. The record may exist only to `resume` or to `overwrite` it."""
        super().__init__()
        refuse_both(resume, overwrite)
        self._rounds = rounds
        self._lock = threading.Lock()
        self._games = dict[object, Game]()
        self._open = True  # a thread that is being stopped may yet finish a game, too late
        self._record = None if record is None else Path(record)
        if self._record:
            with contextlib.ExitStack() as opening:
                opening.enter_context(claim(self._record, overwrite=True))
                if resume:
                    self._resume(self._record)
                else:
                    check_replaceable(self._record, overwrite, has_format(RECORD))
                    self._record.unlink(missing_ok=True)
                self.push(opening.pop_all())
            self.callback(self._close)

    def __len__(self) -> int:
        return len(self._games)

    def add(self, games: Iterable[Game]) -> None:
        """From any thread. A game that is already here stays as it is."""
        with self._lock:
            if not self._open:
                return
            new = {_key(game): game for game in games if _key(game) not in self._games}
            self._games |= new
            if self._record and new:
                append_games(new.values(), self._record)

    def of(self, rounds: Sequence[Round]) -> list[Game]:
        """Their finished games, in order."""
        return [game for round_ in rounds for game in self.look_up(round_) if game]

    def look_up(self, round_: Round) -> list[Game | None]:
        names = [tuple(round_.entrants[side].name for side in round_.sides(n)) for n in range(round_.rules.players)]
        return [self._games.get((names[f.number % len(names)], f.number, f.opening)) for f in round_.fixtures]

    def keep_only(self, games: Iterable[Game]) -> None:
        """And take no more."""
        with self._lock:
            self._games = {_key(game): game for game in games}
            self._open = False

    def _resume(self, record: Path) -> None:
        if not record.exists():
            raise FileNotFoundError(f"there is no {record} to resume: check its name, or start without resuming")
        planned = {_key(game): game for round_ in self._rounds for game in map(round_.unplayed, round_.fixtures)}
        stored = read_games(record, warn=lambda _: None)
        outdated = []
        changed = Counter[str]()  # each entrant's outdated games
        for game in stored:
            plan = planned.get(_key(game))
            if not plan or (plan.rules, plan.seed) != (game.rules, game.seed):
                raise ValueError(
                    f"{record} holds games from other settings: resume with the same agents, in the same order, "
                    "the same rules, book and seed, and no fewer games"
                )
            _check_limits(record, game, plan)
            seats = zip(game.agents, game.fingerprints, plan.fingerprints, strict=True)
            if names := {name for name, old, new in seats if old != new}:
                changed.update(names)
                outdated.append(game)
            else:
                self._games[_key(game)] = game
        if outdated:
            aside = record.with_name(f"{record.stem}-outdated{record.suffix}")
            entrants = {entrant.name: entrant for round_ in self._rounds for entrant in round_.entrants}
            for name, count in changed.items():
                why = _why_changed(entrants[name])
                message = f"the {count:,} games of {name} are played again, since {why}. The old ones go to {aside}"
                warnings.warn(message, stacklevel=2)
            append_games(outdated, aside)
            self._rewrite(record)

    def _close(self) -> None:
        with self._lock:
            self._open = False
            if self._record and self._games:
                self._rewrite(self._record)

    def _rewrite(self, record: Path) -> None:
        write_atomically(record, (f"{game.to_json()}\n".encode() for game in self.of(self._rounds)), overwrite=True)


def _check_limits(record: Path, stored: Game, planned: Game) -> None:
    for name, old, new in zip(("move_seconds", "megabytes"), stored.limits, planned.limits, strict=False):
        if old != new:
            mend = f"without {argument(name)}" if old is None else f"with {setting(name, _tidy(old))}"
            raise ValueError(f"{record} was played under other limits: resume it {mend}, or start anew")


def _tidy(number: float) -> float:
    return int(number) if number == int(number) else number


def _why_changed(entrant: Entrant) -> str:
    if entrant.file:
        return f"something in {entrant.file.path.parent} has changed, or its parameters, or whether it can start"
    if entrant.is_object:
        return "the object has changed, or cannot be shown to be the same"
    return "its spec or its file has changed"


def _key(game: Game) -> object:
    return game.agents, game.number, game.moves[: game.opening]
