"""Making the gymnax environment from the arguments of `gym.make`."""

from typing import TYPE_CHECKING, Any

from ..episodes.batch import ARGUMENTS, refuse_unknown
from ..episodes.shaping import shaping_for
from ..game.rules import rules_from
from ..plumbing.checks import one_of, whole
from ..plumbing.threads import MAX_THREADS
from .episodes import Episodes
from .game import Game
from .opponents import Opponents

if TYPE_CHECKING:
    from .gymnax_env import ChainReactionGymnax, EnvParams

_RULES = "variant", "rows", "cols", "players", "surplus"


def make_gymnax(env_id: str = "ChainReaction-5x5", **arguments: Any) -> "tuple[ChainReactionGymnax, EnvParams]":
    """A gymnax environment for one learner, and its parameters. It takes the arguments of `gym.make`.

    `opponent` may also be a `JaxOpponent`. docs/jax.md says what runs on the device.
    """
    from .gymnax_env import ChainReactionGymnax, EnvParams  # gymnax takes seconds to import

    refuse_unknown(arguments.keys() - ARGUMENTS.keys(), ARGUMENTS)
    rules = rules_from(arguments.get("rules", env_id), **{name: arguments.get(name) for name in _RULES})
    given = ARGUMENTS | arguments
    game = Game(rules, given["start"])
    interface = game.interface(given["observation"])
    threads = whole("threads", given["threads"], 1, MAX_THREADS)
    opponents = None if given["opponent"] is None else Opponents(given["opponent"], game, interface, threads)
    seat = one_of("seat", given["seat"], ("random", 0, 1))
    illegal_move = one_of("illegal_move, since JAX cannot raise,", given["illegal_move"], ("forfeit", "random"))
    max_moves = rules.max_moves if given["max_moves"] is None else whole("max_moves", given["max_moves"], 1, 10**9)
    episodes = Episodes(
        game,
        opponents,
        seat=seat if isinstance(seat, int) else None,
        max_moves=max_moves,
        replaces_illegal_moves=illegal_move == "random",
        shaping=shaping_for(given["shaping"], given["shaping_scale"], given["shaping_discount"]),
    )
    if given["max_episode_steps"] in (None, -1):
        max_steps = max_moves + 1  # which no episode reaches
    else:
        max_steps = whole("max_episode_steps", given["max_episode_steps"], 1, 10**9)
    params = EnvParams(max_steps, opponents.weights if opponents else None)
    return ChainReactionGymnax(episodes, interface.observation, params), params
