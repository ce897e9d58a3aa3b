"""`evaluate`: one match between two agents."""

import dataclasses

from chain_reaction_env import AnyAgent, Book, RulesLike
from chain_reaction_env.plumbing.checks import one_of, whole
from chain_reaction_env.plumbing.paths import FilePath

from ...sizing import PAPERS_AGENT
from ..ratings.statistics import OpeningScores, sprt_verdict
from ..records import Game, claim_record
from ..referee.entrants import MEGABYTES, Entrant, Referee
from .result import MatchResult
from .rounds import Round
from .schedule import MAX_GAMES, Conditions, play

GAMES = 1000
EMPTY_GAMES = 200


def evaluate(
    agent: AnyAgent,
    opponent: AnyAgent = PAPERS_AGENT,
    games: int | None = None,
    seed: int = 0,
    *,
    rules: RulesLike | None = None,
    book: Book | FilePath | None = None,
    part: str = "evaluation",
    empty_games: int | None = None,
    sprt: tuple[float, float] | None = None,
    max_moves: int | None = None,
    forfeit: bool = False,
    move_seconds: float | None = None,
    megabytes: float = MEGABYTES,
    threads: int | None = None,
    cluster: str | None = None,
    record: FilePath | None = None,
    overwrite: bool = False,
    progress: bool = False,
) -> MatchResult:
    """Play `games` from balanced openings, each from every seat, and report from `agent`'s side.

    With three or more players, `opponent` has all the other seats.

    games: by default 1,000; with `sprt`, as many as it takes, up to the whole book.
    rules: by default those of the book or of a trained agent, or else the paper's 5x5.
    book: by default the shipped one, or one made from seed 0.
    part: of the book. Tune on "validation" or "training", and keep "evaluation" for the final figure.
    empty_games: further games from the empty board, reported by seat. By default `games`, up to 200.
    sprt: (elo0, elo1). Stop once the difference is shown to be at most elo0 or at least elo1.
    forfeit: whether an agent that fails loses that game. Otherwise it ends the match with a MatchError.
    move_seconds: a clock. A failure or a late move forfeits, and a `.py` file may use `megabytes`.
    threads: by default all cores. An agent that is not `thread_safe` is asked on the caller's alone.
    cluster: the address of a Dask scheduler, to play there instead.
    record: a new JSON Lines file that receives the games as they finish.
    overwrite: whether that may replace an earlier record.
    """
    if sprt is not None and not (len(sprt) == 2 and -2000 < sprt[0] < sprt[1] < 2000):
        raise ValueError(f"sprt must be two Elo differences, the lower first, such as (0, 20), not {sprt!r}")
    forfeit = one_of("forfeit", forfeit, (False, True)) or move_seconds is not None
    scores = OpeningScores()

    def decided(latest: list[Game]) -> bool:
        return sprt is not None and sprt_verdict(scores.add(latest), *sprt) is not None

    with claim_record(record, overwrite) as output, Referee(move_seconds, megabytes, record) as referee:
        first, second = referee.entered_for_a_match([agent, opponent])
        if rules is None and book is None:  # the caller has chosen these files, so what they declare counts
            rules = first.declared or second.declared
        pair = first, second
        conditions = Conditions.of(pair, rules, book, seed, max_moves, part)
        if sprt is not None or forfeit:
            conditions.rules.require_two_players("a test of Elo" if sprt else "forfeiting")
        if games is None:
            games = 2 * len(conditions.openings) if sprt else GAMES
        rounds = rounds_of(conditions, pair, games, empty_games, forfeit)
        played = play(rounds, decided, threads=threads, cluster=cluster, record=output, progress=progress)
    logs = [each.log for each in rounds[0].isolated if each.log]
    return dataclasses.replace(conditions.result(pair, played, sprt), logs=logs)


def rounds_of(
    conditions: Conditions, pair: tuple[Entrant, Entrant], games: int, empty_games: int | None, forfeit: bool = False
) -> list[Round]:
    """A match's games from the empty board, and then those from the book."""
    games = whole("games", games, 1, MAX_GAMES)
    if empty_games is None:
        empty_games = min(games, EMPTY_GAMES)
    empty_games = whole("empty_games", empty_games, 0, MAX_GAMES)
    return [
        conditions.round(pair, empty_games, from_book=False, forfeit=forfeit),
        conditions.round(pair, games, from_book=True, forfeit=forfeit),
    ]
