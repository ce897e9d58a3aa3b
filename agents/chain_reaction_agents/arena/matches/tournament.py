"""A round robin under a referee."""

import itertools
import warnings
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Unpack

from chain_reaction_env import AnyAgent, Book, Rules, RulesLike
from chain_reaction_env.agents.handling import module_of
from chain_reaction_env.agents.sources import as_text, is_spec
from chain_reaction_env.game.rules import as_rules
from chain_reaction_env.plumbing.checks import whole
from chain_reaction_env.plumbing.paths import FilePath
from chain_reaction_env.plumbing.wording import argument

from ...players.minimax import Minimax
from ...sizing import PAPERS_AGENT
from ..records import claim_record
from ..referee.entrants import MEGABYTES, Entrant, Referee
from ..referee.isolated import Isolated
from .result import MatchResult
from .rounds import REPORT_EVERY, Round
from .schedule import MAX_GAMES, Conditions, Running, Schedule
from .standings import Standings

MAX_AGENTS = 200


def round_robin(
    agents: Sequence[AnyAgent] | Mapping[Any, AnyAgent],
    games: int = 200,
    seed: int = 0,
    *,
    rules: RulesLike | None = None,
    book: Book | FilePath | None = None,
    part: str = "evaluation",
    start: str = "balanced",
    anchor: Any = PAPERS_AGENT,
    move_seconds: float | None = None,
    megabytes: float = MEGABYTES,
    threads: int | None = None,
    cluster: str | None = None,
    record: FilePath | None = None,
    resume: bool = False,
    overwrite: bool = False,
    progress: bool = False,
) -> Standings:
    """Play a tournament in which every pair of agents meets, and rate them.

    An agent that fails loses that game. Each `.py` file runs in a process of its own.

    Args:
        agents: A list of agents, or a dict that gives each a name.
        games: How many games each pair plays.
        seed: Fixes the choice of openings and every random move.
        rules: An id such as "ChainReaction-7x7", text such as "classic-6x5", or a `Rules`. By default the rules of the
            book or of a trained agent, or else paper 5x5.
        book: A `Book` or the path of one. By default the shipped book, or one made from seed 0.
        part: Which openings of the book are played. Tune on "validation" or "training", and keep "evaluation" for the
            figure that you report.
        start: "balanced" to start from the book, or "empty".
        anchor: The agent that is rated 0. It joins the tournament if it is not among `agents`. By default it is the
            paper's Cell agent.
        move_seconds: A time limit for each move. Without one, only a `.py` file has a limit, of 10 seconds.
        megabytes: The memory that a `.py` agent may use under a referee.
        threads: How many threads play. By default one for each core.
        cluster: The address of a Dask scheduler, to play there instead.
        record: A new JSON Lines file, to which each game is added as it ends.
        resume: Whether to keep the games that are already in `record`, and play only the others.
        overwrite: Whether an earlier record may be replaced.
        progress: Whether to show a progress bar.

    Returns:
        The standings. They print as tables.

    Example:
        >>> standings = round_robin(["minimax:depth=2"], games=20, anchor="random")
        >>> list(standings.ratings)
        ['minimax:depth=2', 'random']
    """
    if is_spec(agents) or not isinstance(agents, Iterable) or module_of(agents) is not None:
        raise ValueError(f"a tournament takes a list of agents, and was given one: write [{agents!r:.60}, ...]")
    named = list(agents.items()) if isinstance(agents, Mapping) else [(None, agent) for agent in agents]
    whole("the number of agents", len(named), 1, MAX_AGENTS)
    # With the anchor added, n agents make n * (n + 1) / 2 pairings.
    whole(f"games, for {len(named)} agents,", games, 1, MAX_GAMES // (len(named) * (len(named) + 1) // 2))
    if rules is not None:  # check this before spending time on making a book
        as_rules(rules).require_two_players("rating")
    with claim_record(record, overwrite, resume) as output, Referee(move_seconds, megabytes, record) as referee:
        resumable = record is not None
        entrants = referee.entered(named, resumable)
        anchored = _find(anchor, named, entrants)
        if not anchored:
            [joining] = referee.entered([(None, anchor)], resumable)
            anchored = next((each for each in entrants if _alike(each, joining)), joining)
            if anchored is joining:
                entrants.append(joining)
        conditions = Conditions.of(entrants, rules, book, seed, part=part, start=start)
        conditions.rules.require_two_players("rating")
        _warn_of_other_rules(entrants, conditions.rules)
        names = [entrant.name for entrant in entrants]
        if len(names) < 2:
            raise ValueError(f"a tournament needs an agent besides {anchored.name}")
        twice = [name for name in names if names.count(name) > 1]
        if twice:
            raise ValueError(f"two agents are called {twice[0]!r}: enter each once, or name them with a dict")
        how = Running(threads=threads, cluster=cluster, record=output, resume=resume, progress=progress)
        matches = play_pairings(conditions, list(itertools.combinations(entrants, 2)), games, forfeit=True, **how)
    apart = [entrant.agent for entrant in entrants if isinstance(entrant.agent, Isolated)]
    logs = {each.name: each.log for each in apart if each.log}
    return Standings(anchored.name, matches, logs, {entrant.name: entrant.agent.observes() for entrant in entrants})


def play_pairings(
    conditions: Conditions,
    pairs: Sequence[tuple[Entrant, Entrant]],
    games: int,
    forfeit: bool = False,
    **how: Unpack[Running],
) -> list[MatchResult]:
    """Play a match for each pair of entrants, and return the results in the same order."""
    rounds = [conditions.round(pair, games, forfeit=forfeit, pairing=i) for i, pair in enumerate(pairs)]
    with Schedule(rounds, **how) as schedule:
        schedule.play(_side_by_side(rounds) if any(round_.isolated for round_ in rounds) else rounds)
        return [conditions.result(round_.entrants, schedule.scorebook.of([round_])) for round_ in rounds]


def _warn_of_other_rules(entrants: Sequence[Entrant], rules: Rules) -> None:
    """Warn about each file that declares other rules. Only the organiser chooses a tournament's rules."""
    for each in (entrant.agent for entrant in entrants):
        if isinstance(each, Isolated) and each.declared not in (None, rules):
            message = (
                f"{each.name} is made for {each.declared}, and the tournament is on {rules}: see {argument('rules')}"
            )
            warnings.warn(message, stacklevel=3)


def _side_by_side(rounds: Sequence[Round]) -> list[Round]:
    """Split and reorder the rounds, so that neighbouring parts share no entrant where possible.

    An entrant's process plays one round at a time, so only parts with different entrants can run in parallel.
    """
    numbers: dict[str, int] = {}
    parts = []
    for round_ in rounds:
        for entrant in round_.entrants:
            numbers.setdefault(entrant.name, len(numbers))
        parts += round_.split(REPORT_EVERY) if round_.shareable else [round_]

    def order(part: Round) -> tuple[bool, int, int]:
        # Two pairings with the same sum of numbers, modulo the number of entrants, share no entrant.
        first, second = part.entrants
        heat = (numbers[first.name] + numbers[second.name]) % len(numbers)
        return part.shareable, part.fixtures[0].number, heat

    return sorted(parts, key=order)


def _find(anchor: Any, named: Sequence[tuple[object, Any]], entrants: Sequence[Entrant]) -> Entrant | None:
    """The entrant that `anchor` is or names, or None.

    The default anchor is never matched by name. The caller looks for an entrant that plays the same way instead.
    """
    text = as_text(anchor).strip() if is_spec(anchor) else str(anchor)
    for (_, agent), entrant in zip(named, entrants, strict=True):
        is_named = text == entrant.name or (is_spec(agent) and text == as_text(agent).strip())
        if agent is anchor or (is_named and anchor is not PAPERS_AGENT):
            return entrant
    return None


def _alike(entrant: Entrant, anchor: Entrant) -> bool:
    """Whether the entrant is the same agent as the anchor, perhaps under another name."""
    a = entrant.agent
    b = anchor.agent
    if type(a) is Minimax and type(b) is Minimax:
        return (a.depth, a.heuristic, a.ties) == (b.depth, b.heuristic, b.ties)
    if entrant.file and anchor.file:
        return (entrant.file.path, entrant.file.listed) == (anchor.file.path, anchor.file.listed)
    return bool(anchor.fingerprint) and (a.name, entrant.fingerprint) == (b.name, anchor.fingerprint)
