"""Gives each `MatchCallback` of a model its own log key, so that none overwrites another's figures."""

import itertools
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary


class _Holder(NamedTuple):
    """The callback that holds a key."""

    learn_start: float  # the start time of the `learn` call in which it took the key
    callback_id: int
    opponent: str  # the name of the agent that the callback plays against


# `_holders[model][key]` is the callback that logs under that key.
_holders: WeakKeyDictionary[Any, dict[str, _Holder]] = WeakKeyDictionary()


def take_key(model: Any, callback: object, name: str | None, opponent: str) -> str:
    """Reserve a log key: `name` if it is given, or else the first free one of "match", "match_2" and so on."""
    holders = _holders.setdefault(model, {})
    taker = _Holder(model.start_time, id(callback), opponent)

    def is_free(key: str) -> bool:
        if key not in holders:
            return True
        holder = holders[key]
        if holder.learn_start == taker.learn_start:  # Within one call of `learn`, only the holder may use the key.
            return holder.callback_id == taker.callback_id
        # The key was taken in an earlier call of `learn`. A callback that was given a `name` may always take it over.
        # Any other callback must have the same opponent as the holder.
        return bool(name) or holder.opponent == opponent

    numbered = itertools.chain(["match"], (f"match_{number}" for number in itertools.count(2)))
    candidates = [name] if name else numbered
    for key in candidates:
        if is_free(key):
            holders[key] = taker
            return key
    raise ValueError(f"two MatchCallbacks log under {name!r}: give each its own name")
