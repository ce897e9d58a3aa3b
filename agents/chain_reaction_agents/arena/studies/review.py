"""`review`: why an agent lost its games."""

import os
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from chain_reaction_env import __version__
from chain_reaction_env.plumbing.checks import whole
from chain_reaction_env.plumbing.paths import FilePath
from chain_reaction_env.plumbing.threads import MAX_THREADS, cores, thread_map
from chain_reaction_env.plumbing.wording import argument

from ...reporting.tables import Report, Table
from ..matches.result import MatchResult
from ..records import Game, read_games
from .mistakes import Mistake, judge_for, mistake_in

PHASES = "opening", "middle game", "endgame"  # each is a third of the orbs that the board can hold
_LISTED = 10


@dataclass(frozen=True, repr=False)
class Review(Report, Sequence[Mistake]):
    """What `review` found: a `Mistake` for each lost game, in the games' order. It prints a summary."""

    agent: str
    games: Sequence[Game]  # all that it was given
    played: int  # by this agent
    losses: int  # with those that no move lost, such as forfeits
    mistakes: Sequence[Mistake]

    def __len__(self) -> int:
        return len(self.mistakes)

    def __getitem__(self, which: Any) -> Any:
        return self.mistakes[which]

    @property
    def by_phase(self) -> dict[str, int]:
        """How many of the games were lost in each part of the game."""
        counts = Counter(map(_phase, self.mistakes))
        return {phase: counts[phase] for phase in PHASES}

    def to_dict(self) -> dict[str, Any]:
        numbers = self._numbers()
        fields = "ply", "played", "better", "before", "after", "proven"
        mistakes = [
            {"game": numbers[id(mistake.game)]} | {field: getattr(mistake, field) for field in fields}
            for mistake in self.mistakes
        ]
        return {
            "agent": self.agent,
            "package_version": __version__,
            "losses": self.losses,
            "by_phase": self.by_phase,
            "mistakes": mistakes,
        }

    def tables(self) -> Iterator[Table]:
        title = f"{self.agent} lost {self.losses:,} of {self.played:,} games"
        rows = [(f"In the {phase}", f"{count:,}") for phase, count in self.by_phase.items()]
        if self.losses > len(self):
            rows.append(("By forfeit, or with no way out", f"{self.losses - len(self):,}"))
        yield Table(title, (), rows)
        if self.mistakes:
            yield self._table_of_costliest()

    def _table_of_costliest(self) -> Table:
        numbers = self._numbers()

        def row(mistake: Mistake) -> tuple[object, ...]:
            after = "proven lost" if mistake.proven else f"{mistake.after:.0%}"
            return (
                numbers[id(mistake.game)],
                mistake.ply,
                mistake.played,
                after,
                mistake.better,
                f"{mistake.before:.0%}",
            )

        costliest = sorted(self.mistakes, key=lambda mistake: mistake.after - mistake.before)[:_LISTED]
        judges = sorted({judge_for(mistake.game.rules).name for mistake in costliest})
        title = f"The costliest moves, in the opinion of {' and '.join(judges)}"
        return Table(title, ("Game", "Ply", "Played", "Its chance", "Better", "Its chance"), list(map(row, costliest)))

    def _numbers(self) -> dict[int, int]:
        """Of the games, counting from 1 as `replay` does."""
        return {id(game): number for number, game in enumerate(self.games, 1)}

    def _repr_html_(self) -> str:
        return super()._repr_html_() + "".join(mistake._repr_html_() for mistake in self.mistakes[:3])


def review(
    games: MatchResult | Game | Iterable[Game] | FilePath, agent: str | None = None, *, threads: int | None = None
) -> Review:
    """For each game that an agent lost, the move that lost it. `value` is the judge, or `search` where none ships.

    games: a result of `evaluate`, the path of a record, or games, on any rules for two players.
    agent: the name of the one to review. By default it is the first agent of each game's match.
    """
    games = _games_of(games)
    judges = {rules: judge_for(rules) for rules in {game.rules for game in games}}
    names = sorted({name for game in games for name in game.agents})
    if agent is not None and agent not in names:
        raise ValueError(f"no game is of {agent!r}: give {argument('agent')} one of {', '.join(map(repr, names))}")
    lost = [game for game in games if _has_lost(game, agent)]

    def judged(game: Game) -> Mistake | None:
        return None if game.fault else mistake_in(game, int(game.winner == 0), judges[game.rules])

    threads = cores() if threads is None else whole("threads", threads, 1, MAX_THREADS)
    mistakes = [mistake for mistake in thread_map(judged, lost, threads) if mistake]
    firsts = {game.agents[game.seat] for game in games}
    name = agent or (firsts.pop() if len(firsts) == 1 else "The first agent of each match")
    played = sum(agent is None or agent in game.agents for game in games)
    return Review(name, games, played, len(lost), mistakes)


def _games_of(given: Any) -> list[Game]:
    if isinstance(given, str | os.PathLike):
        return read_games(given)
    if isinstance(given, Game):
        return [given]
    games = given.games if isinstance(given, MatchResult) else given
    games = list(games) if isinstance(games, Iterable) else [games]
    for game in games:
        if not isinstance(game, Game):
            raise ValueError(f"review takes the result of `evaluate`, a record's path or games, not {game!r:.60}")
    return games


def _has_lost(game: Game, agent: str | None) -> bool:
    if game.winner is None:
        return False
    loser = 1 - game.winner
    return loser == game.seat if agent is None else game.agents[loser] == agent


def _phase(mistake: Mistake) -> str:
    room = (mistake.game.rules.critical_mass - 1).sum()
    third = int(len(PHASES) * mistake.state.orbs.sum() / room)
    return PHASES[min(third, len(PHASES) - 1)]
