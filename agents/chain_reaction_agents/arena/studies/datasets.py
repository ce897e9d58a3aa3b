"""`dataset`: games as arrays, for behaviour cloning and offline reinforcement learning."""

from dataclasses import dataclass, replace

import numpy as np

from chain_reaction_env import AnyAgent, Book, Positions, Rules, RulesLike
from chain_reaction_env.game.interface import Interface
from chain_reaction_env.game.observations import kind_name
from chain_reaction_env.plumbing.checks import one_of, whole
from chain_reaction_env.plumbing.paths import FilePath

from ..matches.schedule import MAX_GAMES, Conditions, play
from ..records import Game
from ..referee.entrants import Entrant

MAX_GIGABYTES = 16


@dataclass(frozen=True, repr=False)
class Dataset:
    """Games as arrays, with one row for each ply after the opening. The games follow one another.

    Each row is from the point of view of the player who moved.
    """

    rules: Rules
    observations: np.ndarray  # (n, ...), of the kind that was asked for
    masks: np.ndarray  # (n, cells) int8: 1 for each legal move
    actions: np.ndarray  # (n,) int64
    returns: np.ndarray  # (n,) float32: the mover's total reward. With two players, 1 for a win and -1 for a loss
    games: np.ndarray  # (n,) int64: which game each row is from
    agents: np.ndarray  # (n,) int8: 0 where `dataset`'s argument `agent` moved, and 1 where `opponent` did

    def __len__(self) -> int:
        return len(self.actions)

    def __repr__(self) -> str:
        return f"<Dataset of {len(self):,} plies from {self.games[-1] + 1:,} games of {self.rules}>"


def dataset(
    agent: AnyAgent,
    opponent: AnyAgent | None = None,
    games: int = 1000,
    seed: int = 0,
    *,
    rules: RulesLike | None = None,
    book: Book | FilePath | None = None,
    start: str = "balanced",
    observation: str = "planes",
    threads: int | None = None,
    cluster: str | None = None,
    progress: bool = False,
) -> Dataset:
    """Play games and return them as arrays, for behaviour cloning or offline reinforcement learning.

    By default the games start from a book, which is a list of balanced openings. The book's evaluation openings are
    never used.

    Args:
        agent: Any agent: a spec such as "minimax:depth=3", a path, a module, a model, a function or an object.
        opponent: Any agent. By default `agent` plays itself.
        games: How many games are played.
        seed: Fixes the choice of openings and every random move.
        rules: An id such as "ChainReaction-7x7", text such as "classic-6x5", or a `Rules`. By default the rules of the
            book or of a trained agent, or else paper 5x5.
        book: A `Book` or the path of one. By default the shipped book. If the rules have none, one is made from seed 0.
        start: "balanced" for the book's training openings, or "empty" for the empty board. "mixed" uses both, and also
            the first few moves of training openings.
        observation: "planes", "board", "features-v2" or "features".
        threads: How many threads play. By default one for each core.
        cluster: The address of a Dask scheduler, to play there instead.
        progress: Whether to show a progress bar.

    Returns:
        Arrays with one row for each ply.

    Example:
        >>> data = dataset("minimax:depth=2", games=10)
        >>> data.observations.shape[1:]
        (7, 5, 5)
    """
    first = Entrant.of(agent)
    second = first if opponent is None else Entrant.of(opponent)
    entrants = first, second
    conditions = Conditions.of(entrants, rules, book, seed, part="training")
    interface = Interface(conditions.rules, kind_name(observation, conditions.rules))
    # A row holds an observation, a mask, and 8 + 4 + 8 + 1 bytes for `actions`, `returns`, `games` and `agents`.
    row_bytes = interface.nbytes + conditions.rules.cells + 21
    # A game has about two plies for each cell.
    games_that_fit = MAX_GIGABYTES * 2**30 // row_bytes // (2 * conditions.rules.cells)
    most_games = min(MAX_GAMES, games_that_fit)
    games = whole("games", games, 1, most_games, reason=f"A dataset must fit in {MAX_GIGABYTES} GB")
    start = one_of("start", start, ("balanced", "empty", "mixed"))
    if start == "mixed":
        openings = conditions.book.mixed_openings()
        order = np.random.default_rng(conditions.seed).permutation(len(openings))
        conditions = replace(conditions, openings=[openings[i] for i in order])
    # With `paired=False`, each game takes the next opening, instead of every opening being played from both sides.
    round_ = conditions.round(entrants, games, from_book=start != "empty", paired=False)
    return _rows(play([round_], threads=threads, cluster=cluster, progress=progress), interface)


def _rows(games: list[Game], interface: Interface) -> Dataset:
    """Replay all the games together, one ply at a time, and collect the rows of the dataset."""
    # `game.opening` is the number of moves in the game's opening. Those moves get no rows.
    lengths = np.array([len(game.moves) - game.opening for game in games])
    actions = np.concatenate([game.moves[game.opening :] for game in games]).astype(np.int64)
    first_rows = lengths.cumsum() - lengths  # where each game begins
    game_of_row = np.repeat(np.arange(len(games)), lengths)
    positions = Positions.initial(interface.rules, len(actions))
    positions.put(first_rows, Positions.from_moves(interface.rules, [game.moves[: game.opening] for game in games]))
    for ply in range(1, lengths.max()):
        rows = first_rows[lengths > ply] + ply
        positions.put(rows, positions.take(rows - 1).play(actions[rows - 1]))
    # (games, players): each player's score, from 0 to 1. The return is 2 * score - 1, which runs from -1 to 1.
    scores = np.array([[game.score(seat) for seat in range(len(game.agents))] for game in games], np.float32)
    movers = positions.players  # the player who moves in each row
    returns = 2 * scores[game_of_row, movers] - 1
    agent_seats = game_of_row % interface.rules.players  # in game n, `dataset`'s `agent` is player `n % players`
    agents = (movers != agent_seats).astype(np.int8)  # 1 where the opponent moved
    observations = positions.observations(interface.observation)
    masks = positions.masks()
    return Dataset(interface.rules, observations, masks, actions, returns, games=game_of_row, agents=agents)
