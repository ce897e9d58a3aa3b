"""`compare`: does one way of training give better agents than another?

Each way of training is represented by a group of agents, one for each training seed. Every agent plays the same
opponent. Some games start from a book (a list of balanced openings), and the others from the empty board.
"""

from collections.abc import Iterable, Mapping
from typing import Any

from chain_reaction_env import AnyAgent, Book, RulesLike
from chain_reaction_env.agents.handling import module_of
from chain_reaction_env.agents.sources import is_spec, source_of
from chain_reaction_env.agents.specs import as_batch_agent
from chain_reaction_env.game.rules import as_rules
from chain_reaction_env.plumbing.checks import one_of, whole
from chain_reaction_env.plumbing.paths import FilePath

from ...plumbing.outputs import has_mark
from ...plumbing.tensor_files import AGENT, load_agent_file
from ...sizing import PAPERS_AGENT
from ..matches.match import GAMES, plan_rounds
from ..matches.result import MatchResult
from ..matches.schedule import MAX_GAMES, Conditions, play
from ..referee.entrants import Entrant
from .comparison import Comparison

MAX_GROUPS = 50
MAX_AGENTS = 1000


def compare(
    groups: Mapping[str, Iterable[AnyAgent]],
    opponent: AnyAgent = PAPERS_AGENT,
    games: int = GAMES,
    seed: int = 0,
    *,
    rules: RulesLike | None = None,
    book: Book | FilePath | None = None,
    part: str = "evaluation",
    empty_games: int | None = None,
    forfeit: bool = False,
    threads: int | None = None,
    cluster: str | None = None,
    progress: bool = False,
) -> Comparison:
    """Say which of several ways of training gives better agents. Every agent plays the same openings.

    If two agents of a group make identical moves in every game, they are treated as copies, and count as one seed. An
    agent from an unfinished training run is left out, unless all the runs of its group are unfinished.

    Args:
        groups: A dict from a name to a list of agents, one for each training seed. A verdict needs at least two seeds
            in each group.
        opponent: Any agent. By default the paper's Cell agent.
        games: How many games each agent plays from the book.
        seed: Fixes the choice of openings and every random move.
        rules: An id such as "ChainReaction-7x7", text such as "classic-6x5", or a `Rules`. By default the rules of the
            book or of a trained agent, or else paper 5x5.
        book: A `Book` or the path of one. By default the shipped book for the rules. If there is none, a book is
            generated. `seed` has no effect on that book.
        part: Which openings of the book are played. Tune on "validation" or "training", and keep "evaluation" for the
            figure that you report.
        empty_games: How many further games start from the empty board. By default as many as `games`, up to 200.
        forfeit: Whether an agent that crashes or plays an illegal move loses that game. Otherwise the failure raises
            `MatchError`.
        threads: How many threads play. By default one for each core.
        cluster: The address of a Dask scheduler, to play there instead.
        progress: Whether to show a progress bar.

    Returns:
        Each group's score and the differences between groups. They print as tables.

    Example:
        >>> groups = {"weak": ["random", "minimax:depth=1"], "strong": ["minimax:depth=3", "minimax:depth=4"]}
        >>> comparison = compare(groups, "minimax:depth=2", games=100)
        >>> comparison.difference("strong", "weak").mean > 0.5
        True
    """
    if not isinstance(groups, Mapping):
        raise ValueError('compare takes named groups of agents, such as {"plain": [a0, a1], "shaped": [b0, b1]}')
    whole("the number of groups", len(groups), 1, MAX_GROUPS)
    agents = {name: group_members(name, group) for name, group in groups.items()}
    count = whole("the number of agents", sum(map(len, agents.values())), 1, MAX_AGENTS)
    games = whole("games", games, 1, MAX_GAMES // count, reason=f"The agents may play {MAX_GAMES:,} games in all")
    rival = Entrant.of(opponent)
    if book is not None and not isinstance(book, Book):
        book = Book.load(book)
    everyone = [agent for members in agents.values() for agent in members]
    rules = common_rules(everyone, rules or (book.rules if book else None))
    conditions = Conditions.of([rival], rules, book, seed, part=part)

    if one_of("forfeit", forfeit, (False, True)):
        conditions.rules.require_two_players("forfeiting")

    def play_match(agent: AnyAgent) -> MatchResult:
        entrant = Entrant.of(agent)
        entrant.agent.check_rules(conditions.rules)
        rounds = plan_rounds(conditions, (entrant, rival), games, empty_games, forfeit)
        return conditions.result((entrant, rival), play(rounds, threads=threads, cluster=cluster, progress=progress))

    matches = {name: list(map(play_match, members)) for name, members in agents.items()}
    unfinished = {name: list(map(_is_unfinished, members)) for name, members in agents.items()}
    return Comparison(matches, unfinished)


def common_rules(agents: list[AnyAgent], rules: RulesLike | None) -> RulesLike | None:
    """Return `rules` if it is given, or else the rules of the first agent that has its own, or else None.

    Every agent is loaded here, so that a missing or broken one is reported before a game is played. Once the rules are
    known, each further agent is also checked against them. The agents are loaded one at a time and then dropped,
    because a loaded `.py` agent keeps a process running.
    """
    for agent in map(as_batch_agent, agents):
        rules = rules or agent.own_rules()
        if rules:
            agent.check_rules(as_rules(rules))
    return rules


def _is_unfinished(agent: AnyAgent) -> bool:
    """Whether the agent comes from one of this package's training runs, and that run has time or steps left."""
    file = source_of(agent).file if is_spec(agent) else None  # type: ignore[arg-type]
    if not file or not has_mark(file, AGENT.mark):  # it is not an agent file that this package wrote
        return False
    _, description = load_agent_file(file)
    training = description.get("training") or {}
    share_done = training.get("status", {}).get("progress", 1)  # a file that records no progress counts as finished
    return share_done < 1


def group_members(name: str, group: Any) -> list[AnyAgent]:
    """The group's agents as a list. A single agent counts as a group of one."""
    # A string and a PyTorch module can be iterable, yet each is a single agent.
    if is_spec(group) or module_of(group) is not None or not isinstance(group, Iterable):
        return [group]
    members = list(group.values() if isinstance(group, Mapping) else group)
    if not members:
        raise ValueError(f"the group {name!r} has no agent: give it one for each seed")
    return members
