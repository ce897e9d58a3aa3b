"""Makes the environment for gymnax, a library of environments in JAX, from the same arguments as `gym.make` takes."""

from typing import TYPE_CHECKING

from ..agents.protocols import Opponent
from ..episodes.batch import RANDOM
from ..episodes.shaping import GAMMA, shaping_for
from ..game.book import Start
from ..game.rules import RulesLike, rules_from
from ..plumbing.checks import one_of, whole
from ..plumbing.signatures import listing_choices
from ..plumbing.threads import MAX_THREADS
from .episodes import Episodes
from .game import Game
from .opponents import JaxOpponent, Opponents

if TYPE_CHECKING:
    from .gymnax_env import ChainReactionGymnax, EnvParams


@listing_choices
def make_gymnax(
    env_id: str = "ChainReaction-5x5",
    *,
    rules: RulesLike | None = None,
    variant: str | None = None,
    rows: int | None = None,
    cols: int | None = None,
    players: int | None = None,
    surplus: str | None = None,
    opponent: Opponent | JaxOpponent = RANDOM,
    seat: int | str = "random",
    start: Start = "empty",
    observation: str = "planes",
    shaping: str | None = None,
    shaping_scale: float = 1,
    shaping_discount: float = GAMMA,
    illegal_move: str = "forfeit",
    max_moves: int | None = None,
    max_episode_steps: int | None = None,
    threads: int = 1,
) -> "tuple[ChainReactionGymnax, EnvParams]":
    """Make a gymnax environment, in which one learner plays an opponent. The game has two players.

    Args:
        env_id: One of the four registered ids.
        rules: An id such as "ChainReaction-7x7", text such as "classic-6x5", or a `Rules`. It takes the place of the
            rules of `env_id`.
        variant: "paper" or "classic". This and the next four arguments each override one setting of the rules.
        rows: The board's height, from 2 to 20.
        cols: The board's width, from 2 to 20.
        players: Only 2 is supported.
        surplus: "kept" or "lost": what becomes of the extra orbs in an exploding cell.
        opponent: A `JaxOpponent`, any agent that remembers nothing between moves, or None to play both sides. Give a
            list of opponents to draw one for each episode, or a dict that maps each opponent to its relative chance.
        seat: The learner's place in the turn order, where 0 moves first, or "random" to draw it in each episode.
        start: Where games begin: "empty" for the empty board, "balanced" for mid-game positions in which neither side
            is ahead, "mixed" for anything from the empty board up to such a position, or a sequence of states.
        observation: "planes", "board", "features-v2" or "features".
        shaping: "orbs" or "cells" to add rewards for gaining a lead, or None for only the game's own rewards.
        shaping_scale: The factor by which the shaping rewards are multiplied.
        shaping_discount: The learner's discount factor, gamma, which the shaping must match.
        illegal_move: "forfeit" loses the game, and "random" plays a legal move instead.
        max_moves: The number of moves, by all players, after which a game is truncated. By default 40 for each cell.
        max_episode_steps: The number of steps after which an episode is truncated. By default there is no such limit.
        threads: How many threads share a step and the opponent's searches.

    Returns:
        The environment and its parameters.

    Example:
        >>> import jax
        >>> env, params = make_gymnax("ChainReaction-5x5")
        >>> observation, state = env.reset(jax.random.key(0), params)
        >>> observation.shape
        (5, 5, 7)
    """
    from .gymnax_env import ChainReactionGymnax, EnvParams  # gymnax takes seconds to import

    rules = rules_from(rules or env_id, variant=variant, rows=rows, cols=cols, players=players, surplus=surplus)
    game = Game(rules, start)
    interface = game.interface(observation)
    threads = whole("threads", threads, 1, MAX_THREADS)
    opponents = None if opponent is None else Opponents(opponent, game, interface, threads)
    own_seat = one_of("seat", seat, ("random", 0, 1))
    reason = "JAX cannot raise an error inside a step"
    illegal_move = one_of("illegal_move", illegal_move, ("forfeit", "random"), reason=reason)
    max_moves = rules.max_moves if max_moves is None else whole("max_moves", max_moves, 1, 10**9)
    episodes = Episodes(
        game,
        opponents,
        seat=own_seat if isinstance(own_seat, int) else None,  # None stands for "random"
        max_moves=max_moves,
        replaces_illegal_moves=illegal_move == "random",
        shaping=shaping_for(shaping, shaping_scale, shaping_discount),
    )
    if max_episode_steps in (None, -1):  # as in `gym.make`, -1 means no limit
        max_steps = max_moves + 1  # no episode can reach this many steps
    else:
        max_steps = whole("max_episode_steps", max_episode_steps, 1, 10**9)
    params = EnvParams(max_steps, opponent_weights=opponents.weights if opponents else None)
    return ChainReactionGymnax(episodes, interface.observation, params), params
