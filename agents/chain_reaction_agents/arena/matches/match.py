"""`evaluate`: one match between two agents.

The match's score comes from games that start from a book, which is a list of balanced openings. A book has three
separate parts, for training, validation and evaluation. A seat is a player's place in the order of moves.
"""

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
    """Play a match between two agents from balanced openings.

    `agent` plays each opening from every seat. With three or more players, the opponent has all the other seats.

    Args:
        agent: Any agent: a spec such as "minimax:depth=3", a path, a module, a model, a function or an object.
        opponent: Any agent. By default the paper's Cell agent, a depth-5 minimax that counts cells.
        games: How many games start from the book. By default 1,000. With `sprt`, the default is two for each
            opening, and the test may stop the match sooner.
        seed: Fixes the choice of openings and every random move.
        rules: An id such as "ChainReaction-7x7", text such as "classic-6x5", or a `Rules`. By default the rules of the
            book or of a trained agent, or else paper 5x5.
        book: A `Book` or the path of one. By default the book shipped for the rules, or else one made with seed 0.
        part: Which openings of the book are played. Tune on "validation" or "training", and keep "evaluation" for the
            figure that you report.
        empty_games: How many further games start from the empty board. By default as many as `games`, up to 200.
        sprt: Two Elo differences for a sequential probability ratio test. With (0, 20), for example, the match stops
            once the agent's lead is shown to be at most 0 or at least 20.
        max_moves: The number of plies after which a game is truncated. By default 40 for each cell.
        forfeit: Whether an agent that crashes or plays an illegal move loses that game. If False, such a failure
            raises `MatchError`.
        move_seconds: A time limit for each move. If it is set, a late move or any other failure forfeits the game.
        megabytes: The memory that an agent in a `.py` file may use. This limit applies only with `move_seconds`.
        threads: How many threads play. By default one for each core.
        cluster: The address of a Dask scheduler, to play there instead.
        record: A new JSON Lines file, to which each game is added as it ends.
        overwrite: Whether an earlier record may be replaced.
        progress: Whether to show a progress bar.

    Returns:
        The result, from the point of view of `agent`. It prints as tables.

    Example:
        >>> result = evaluate("minimax:depth=3", "random", games=100)
        >>> result.score > 0.9
        True
    """
    if sprt is not None and not (len(sprt) == 2 and -2000 < sprt[0] < sprt[1] < 2000):
        raise ValueError(f"sprt must be two Elo differences, the lower first, such as (0, 20), not {sprt!r}")
    forfeit = one_of("forfeit", forfeit, (False, True)) or move_seconds is not None
    scores = OpeningScores()

    def sprt_has_verdict(latest: list[Game]) -> bool:
        return sprt is not None and sprt_verdict(scores.add(latest), *sprt) is not None

    with claim_record(record, overwrite) as output, Referee(move_seconds, megabytes, record) as referee:
        first, second = referee.make_match_entrants([agent, opponent])
        if rules is None and book is None:
            # A `.py` agent may declare which rules it is made for. If it does, the match is played on those rules.
            rules = first.declared_rules or second.declared_rules
        pair = first, second
        conditions = Conditions.of(pair, rules, book, seed, max_moves, part)
        if sprt is not None or forfeit:
            conditions.rules.require_two_players("a test of Elo" if sprt else "forfeiting")
        if games is None:
            games = 2 * len(conditions.openings) if sprt else GAMES
        rounds = plan_rounds(conditions, pair, games, empty_games, forfeit)
        finished_games = play(
            rounds, sprt_has_verdict, threads=threads, cluster=cluster, record=output, progress=progress
        )
    # A `.py` agent that ran in its own process may have a log. Both rounds have the same agents, so the first will do.
    logs = [isolated.log for isolated in rounds[0].isolated_agents if isolated.log]
    return dataclasses.replace(conditions.result(pair, finished_games, sprt), logs=logs)


def plan_rounds(
    conditions: Conditions, pair: tuple[Entrant, Entrant], games: int, empty_games: int | None, forfeit: bool = False
) -> list[Round]:
    """Plan a match as two rounds (lists of games): first the games from the empty board, then those from the book."""
    games = whole("games", games, 1, MAX_GAMES)
    if empty_games is None:
        empty_games = min(games, EMPTY_GAMES)
    empty_games = whole("empty_games", empty_games, 0, MAX_GAMES)
    return [
        conditions.round(pair, empty_games, from_book=False, forfeit=forfeit),
        conditions.round(pair, games, from_book=True, forfeit=forfeit),
    ]
