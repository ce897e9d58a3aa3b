"""A round robin: a tournament in which every agent plays a match against every other.

An entrant is an agent that takes part, and a pairing is two entrants that play a match. The anchor is the entrant whose
rating is fixed at 0. A referee enforces the limits on time and memory. Games normally start from a book, which is a
list of balanced openings.
"""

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
from .rounds import PIECE_SIZE, Round
from .schedule import MAX_GAMES, Conditions, PlayOptions, Schedule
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
        book: A `Book` or the path of one. By default the book shipped for the rules, or else one made with seed 0.
        part: Which openings of the book are played. Tune on "validation" or "training", and keep "evaluation" for the
            figure that you report.
        start: "balanced" to start from the book, or "empty".
        anchor: The agent that is rated 0. It joins the tournament if it is not among `agents`. By default it is the
            paper's Cell agent, a depth-5 minimax that counts cells.
        move_seconds: A time limit for each move. By default `.py` files get 10 seconds, and other agents no limit.
        megabytes: The memory that an agent in a `.py` file may use.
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
    # A string and a PyTorch module can be iterable, yet each is a single agent.
    if is_spec(agents) or not isinstance(agents, Iterable) or module_of(agents) is not None:
        raise ValueError(f"a tournament takes a list of agents, and was given one: write [{agents!r:.60}, ...]")
    named_agents = list(agents.items()) if isinstance(agents, Mapping) else [(None, agent) for agent in agents]
    whole("the number of agents", len(named_agents), 1, MAX_AGENTS)
    # The anchor may join the n agents as an extra entrant, and n + 1 entrants make n * (n + 1) / 2 pairings.
    most_pairings = len(named_agents) * (len(named_agents) + 1) // 2
    whole("games", games, 1, MAX_GAMES // most_pairings, reason=f"A tournament may have {MAX_GAMES:,} games in all")
    if rules is not None:  # check this before spending time on making a book
        as_rules(rules).require_two_players("rating")
    with claim_record(record, overwrite, resume) as output, Referee(move_seconds, megabytes, record) as referee:
        resumable = record is not None
        entrants = referee.make_entrants(named_agents, resumable)
        anchor_entrant = _find_anchor(anchor, named_agents, entrants)
        if not anchor_entrant:
            [newcomer] = referee.make_entrants([(None, anchor)], resumable)
            anchor_entrant = _find_same_agent(newcomer, entrants)  # the anchor may have been entered under another name
            if not anchor_entrant:
                anchor_entrant = newcomer
                entrants.append(newcomer)
        conditions = Conditions.of(entrants, rules, book, seed, part=part, start=start)
        conditions.rules.require_two_players("rating")
        _warn_of_other_rules(entrants, conditions.rules)
        names = [entrant.name for entrant in entrants]
        if len(names) < 2:
            raise ValueError(f"a tournament needs an agent besides {anchor_entrant.name}")
        repeated = [name for name in names if names.count(name) > 1]
        if repeated:
            raise ValueError(f"two agents are called {repeated[0]!r}: enter each once, or name them with a dict")
        options = PlayOptions(threads=threads, cluster=cluster, record=output, resume=resume, progress=progress)
        matches = play_pairings(conditions, list(itertools.combinations(entrants, 2)), games, forfeit=True, **options)
    isolated = [entrant.agent for entrant in entrants if isinstance(entrant.agent, Isolated)]
    logs = {agent.name: agent.log for agent in isolated if agent.log}
    observations = {entrant.name: entrant.agent.observes() for entrant in entrants}
    return Standings(anchor_entrant.name, matches, logs, observations)


def play_pairings(
    conditions: Conditions,
    pairs: Sequence[tuple[Entrant, Entrant]],
    games: int,
    forfeit: bool = False,
    **options: Unpack[PlayOptions],
) -> list[MatchResult]:
    """Play a match for each pair of entrants, and return the results in the same order.

    Each match is planned as one `Round`, which is a list of games between two entrants.
    """
    rounds = [conditions.round(pair, games, forfeit=forfeit, pairing=i) for i, pair in enumerate(pairs)]
    with Schedule(rounds, **options) as schedule:
        some_have_own_process = any(round_.isolated_agents for round_ in rounds)
        schedule.play(_order_for_parallel_play(rounds) if some_have_own_process else rounds)
        return [conditions.result(round_.entrants, schedule.scorebook.games_of([round_])) for round_ in rounds]


def _warn_of_other_rules(entrants: Sequence[Entrant], rules: Rules) -> None:
    """Warn about each `.py` file that declares different rules from the tournament's."""
    for agent in (entrant.agent for entrant in entrants):
        if isinstance(agent, Isolated) and agent.declared_rules not in (None, rules):
            problem = f"{agent.name} is made for {agent.declared_rules}, and the tournament is on {rules}"
            warnings.warn(f"{problem}: see {argument('rules')}", stacklevel=3)


def _order_for_parallel_play(rounds: Sequence[Round]) -> list[Round]:
    """Split the rounds into pieces, and order them so that, where possible, consecutive pieces share no entrant.

    A `.py` entrant's process plays one piece at a time, so only pieces with different entrants can run in parallel.
    """
    numbers: dict[str, int] = {}  # a number for each entrant, counting from 0
    pieces = []
    for round_ in rounds:
        for entrant in round_.entrants:
            numbers.setdefault(entrant.name, len(numbers))
        # A round is split only if several threads may play it at once.
        pieces += round_.split(PIECE_SIZE) if round_.allows_threads else [round_]

    def order(piece: Round) -> tuple[bool, int, int]:
        # A heat is a group of pairings that can all play at once. With n entrants, the pairing (i, j) is in heat
        # (i + j) % n. Entrant i gets a different heat with each j, so it plays at most once in each heat. For example,
        # with four entrants, heat 3 holds the pairings (0, 3) and (1, 2).
        first, second = piece.entrants
        heat = (numbers[first.name] + numbers[second.name]) % len(numbers)
        first_game = piece.fixtures[0].number
        was_split = piece.allows_threads
        # Rounds that were not split come first. Then come all the first pieces, all the second pieces, and so on.
        return was_split, first_game, heat

    return sorted(pieces, key=order)


def _find_anchor(
    anchor: Any, named_agents: Sequence[tuple[object, Any]], entrants: Sequence[Entrant]
) -> Entrant | None:
    """Find the anchor among the entrants, as the same object or by its name or spec. Return None if it is not there.

    A spec is text that describes an agent, such as "minimax:depth=3". The default anchor, `PAPERS_AGENT`, is never
    matched by name or spec, since a user's own agent may share its name, "minimax". Instead, `round_robin` looks for
    the default anchor with `_find_same_agent`.
    """
    text = as_text(anchor).strip() if is_spec(anchor) else str(anchor)
    for (_, agent), entrant in zip(named_agents, entrants, strict=True):
        text_matches = text == entrant.name or (is_spec(agent) and text == as_text(agent).strip())
        if agent is anchor or (text_matches and anchor is not PAPERS_AGENT):
            return entrant
    return None


def _find_same_agent(anchor: Entrant, entrants: Sequence[Entrant]) -> Entrant | None:
    """Return the first entrant that is the same agent as the anchor, or None if there is none."""
    return next((entrant for entrant in entrants if _is_same_agent(entrant, anchor)), None)


def _is_same_agent(entrant: Entrant, anchor: Entrant) -> bool:
    """Whether the entrant is the same agent as the anchor, perhaps under another name."""
    a = entrant.agent
    b = anchor.agent
    if type(a) is Minimax and type(b) is Minimax:
        return (a.depth, a.heuristic, a.ties) == (b.depth, b.heuristic, b.ties)
    if entrant.file and anchor.file:
        return entrant.file.path == anchor.file.path and entrant.file.parameter_text == anchor.file.parameter_text
    # A fingerprint is a hash of an agent. It is empty if the agent cannot be hashed, and then it proves nothing.
    return bool(anchor.fingerprint) and (a.name, entrant.fingerprint) == (b.name, anchor.fingerprint)
