"""Under which key each `MatchCallback` of a model logs, so that none writes over another's figures."""

import itertools
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary


class _Holder(NamedTuple):
    call: float  # when that call of `learn` began
    callback: int  # its `id`
    opponent: str


_holders: WeakKeyDictionary[Any, dict[str, _Holder]] = WeakKeyDictionary()  # by model and key


def take_key(model: Any, callback: object, name: str | None, opponent: str) -> str:
    """`name`, or else the first of "match", "match_2" and so on that is free."""
    holders = _holders.setdefault(model, {})
    taker = _Holder(model.start_time, id(callback), opponent)

    def is_free(key: str) -> bool:
        holder = holders.get(key, taker)
        if holder.call == taker.call:
            return holder.callback == taker.callback
        # The key of an earlier call passes to an unnamed one only if that plays the same opponent.
        return bool(name) or holder.opponent == opponent

    numbered = itertools.chain(["match"], (f"match_{number}" for number in itertools.count(2)))
    for key in filter(is_free, [name] if name else numbered):
        holders[key] = taker
        return key
    raise ValueError(f"two MatchCallbacks log under {name!r}: give each its own name")
