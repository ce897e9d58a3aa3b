"""Which game a Stable-Baselines3 model was trained on, and how it saw it. Nothing here is guessed."""

import dataclasses
import functools
import math
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from gymnasium import spaces, wrappers

from chain_reaction_env.game.interface import LABEL, Interface
from chain_reaction_env.game.rules import MAX_SIDE, MIN_SIDE, Rules
from chain_reaction_env.game.variants import VARIANTS

from . import live_wrappers
from .wrapper_stack import Wrap, WrapperStack, layers

_HOW_TO_WRAP = (
    "Pass make_agent(model, wrap=wrap), where wrap(env) returns env inside the observation wrappers of its "
    "training; or, if there were none, wrap='none', in a spec as model.zip:wrap=none"
)
_HOW_TO_NORMALISE = (
    'make_agent(model, wrap=lambda env: VecNormalize.load("vecnormalize.pkl", DummyVecEnv([lambda: env])))'
)
_NORMALISED = (
    f"the model was trained behind VecNormalize, whose statistics are saved apart from it. Pass {_HOW_TO_NORMALISE}"
)
_PERHAPS_NORMALISED = (
    "the model has not trained in its present environment, and no longer shows whether VecNormalize changed its "
    "observations. If not, pass make_agent(model, wrap='none'), or load it without env=. If so, it needs those "
    f"statistics: pass {_HOW_TO_NORMALISE}"
)


class ModelFacts(NamedTuple):
    """What a model keeps of its training, saved or not."""

    observation_space: spaces.Space
    actions: int
    label: Interface | None  # from its action space: of the first game that it met, and perhaps not of the last
    trained: bool
    last: Any  # (games, ...): what it saw last, or None
    original: Any  # what VecNormalize was given. Off-policy algorithms keep one without it too

    @classmethod
    def of(cls, model: Any) -> "ModelFacts":
        actions = model.action_space
        if not isinstance(actions, spaces.Discrete):
            raise ValueError(f"the model's actions are {actions}, not this game's cells")
        label = Interface.from_label(getattr(actions, LABEL, None))
        trained = getattr(model, "num_timesteps", 1) > 0
        last, original = (getattr(model, name, None) for name in ("_last_obs", "_last_original_obs"))
        return cls(model.observation_space, int(actions.n), label, trained, last, original)


class Preprocessing(NamedTuple):
    """One way in which a model may have seen the game."""

    interface: Interface
    wraps: tuple[Wrap, ...] = ()

    def stack(self) -> WrapperStack:
        return WrapperStack(*self)


def find_preprocessing(facts: ModelFacts, model: Any, wrap: Wrap | None, stated: Rules | None) -> list[Preprocessing]:
    """One for each set of rules that the model may have been trained on. ValueError if what it saw is unknown."""
    venv = getattr(model, "env", None)
    live = venv is not None and live_wrappers.is_readable(venv)
    found = _live(facts, model, wrap) if live else _saved(facts, wrap, _normalises(venv), stated)
    if venv is not None:  # add its vector wrappers, unless `wrap` has
        trusted = bool(wrap or not live or not facts.trained)
        found = [
            Preprocessing(game, (*inner, *live_wrappers.vector_wraps(venv, game, list(inner), facts.last, trusted)))
            if not any("venv" in vars(layer) for layer in WrapperStack(game, inner).layers)
            else Preprocessing(game, inner)
            for game, inner in found
        ]
    wanted = _shape(facts.observation_space)
    fitting = [way for way in found if _shape(way.stack().env.observation_space) == wanted]
    if not fitting:
        given = _shape(found[0].stack().env.observation_space)
        raise ValueError(f"the model takes observations of shape {wanted}, and is given {given}. {_HOW_TO_WRAP}")
    stack = fitting[0].stack()
    if facts.trained and any(getattr(vars(layer).get("obs_rms"), "count", 1) < 1 for layer in stack.layers):
        raise ValueError("wrap normalises with empty statistics: give that wrapper the `obs_rms` of the training")
    is_read_off_wrappers = live and not wrap and fitting[0].wraps
    if not is_read_off_wrappers and not _normalises(stack.env) and _was_normalised(facts, stack.env.observation_space):
        raise ValueError(_NORMALISED)
    return fitting


def _live(facts: ModelFacts, model: Any, wrap: Wrap | None) -> list[Preprocessing]:
    base = model.env.unwrapped
    games = [Interface.from_label(getattr(base.action_space, LABEL, None)) or Interface(base.get_attr("rules", 0)[0])]
    if facts.trained and facts.last is None:  # it was put into this environment, and has not yet trained there
        games += [facts.label] if facts.label else []
        if facts.original is not None and model.get_vec_normalize_env() is None and not wrap:
            raise ValueError(_PERHAPS_NORMALISED)
    if not wrap:
        return [
            Preprocessing(game, tuple(live_wrappers.gymnasium_wraps(base, games[0], not facts.trained)))
            for game in games
        ]
    statistics = base.get_attr("obs_rms", 0) if base.has_attr("obs_rms") else []
    return [
        Preprocessing(game, (wrap, *(functools.partial(live_wrappers.lend_statistics, s) for s in statistics)))
        for game in games
    ]


def _saved(facts: ModelFacts, wrap: Wrap | None, normaliser_at_hand: bool, stated: Rules | None) -> list[Preprocessing]:
    """With no environment to read, the last observation rules games out. The user or the label settles the rest."""
    if stated and facts.label:  # no observation shows what becomes of a surplus
        rules = dataclasses.replace(facts.label.rules, surplus=stated.surplus)
        facts = facts._replace(label=facts.label._replace(rules=rules))
    seen = facts.original if normaliser_at_hand or _was_normalised(facts) else facts.last
    if seen is None and not facts.trained:
        found = [
            Preprocessing(g, wraps)
            for g in _games(facts)
            for wraps, _ in _forms(g.shape, facts.observation_space.shape)
        ]
    else:
        found = list(_showing(facts, seen))
    if wrap:
        found = [Preprocessing(game, (wrap,)) for game in [way.interface for way in found] or _games(facts)]
    else:  # flattening and stacking keep the type and the bounds
        found = [way for way in found if _declared(way.interface.spaces()[0]) == _declared(facts.observation_space)]
    if not found:
        raise ValueError(f"the model does not record which wrappers it was trained behind. {_HOW_TO_WRAP}")
    chosen = [way for way in found if way.interface.rules == stated]
    # A label stays that of a model's first game, and a plain board looks the same under both variants.
    may_be_stale = facts.trained and facts.label is not None and facts.label.observation == "board"
    labelled = [way for way in found if way.interface == facts.label and not may_be_stale]
    return chosen or labelled or found


def _showing(facts: ModelFacts, seen: Any) -> Iterator[Preprocessing]:
    """The plain, flattened or stacked forms that can give the batch `seen`."""
    for game in _games(facts) if isinstance(seen, np.ndarray) else ():
        for wraps, newest in _forms(game.shape, seen.shape[1:]):
            if game.could_show(seen[newest]):
                yield Preprocessing(game, wraps)


def _forms(plain: tuple[int, ...], shape: Any) -> Iterator[tuple[tuple[Wrap, ...], Any]]:
    """The wrappers that turn `plain` into `shape`, each with the index of the present position in a batch."""
    from stable_baselines3.common.vec_env import VecFrameStack

    stacked = functools.partial(functools.partial, live_wrappers.around_vector, VecFrameStack)
    if shape == plain:
        yield (), ...
    elif shape == (math.prod(plain),):
        yield (wrappers.FlattenObservation,), ...
    elif shape and shape[1:] == plain[1:] and not shape[0] % plain[0]:
        yield (stacked(shape[0] // plain[0], "first"),), np.s_[:, -plain[0] :]
    elif shape and shape[:-1] == plain[:-1] and not shape[-1] % plain[-1]:
        yield (stacked(shape[-1] // plain[-1], "last"),), np.s_[..., -plain[-1] :]


def _games(facts: ModelFacts) -> list[Interface]:
    """Both variants of the label's board, or else of every board with the model's number of cells."""
    if label := facts.label:
        return [label._replace(rules=dataclasses.replace(label.rules, variant=variant)) for variant in VARIANTS]
    sides = range(MIN_SIDE, MAX_SIDE + 1)
    boards = [(rows, cols) for rows in sides for cols in sides if rows * cols == facts.actions]
    if not boards:
        raise ValueError(f"the model has {facts.actions} actions, and no board has that many cells")
    return [Interface(Rules(variant, *board)) for variant in VARIANTS for board in boards]


def _was_normalised(facts: ModelFacts, space: Any = None) -> bool:
    """Whether the game, or the wrappers' `space`, can show the original observation, and cannot show the last."""

    def in_space(seen: Any) -> bool:
        return isinstance(space, spaces.Box) and bool(space.low.min() <= seen.min() <= seen.max() <= space.high.max())

    both = isinstance(facts.last, np.ndarray) and isinstance(facts.original, np.ndarray)
    tests = (lambda seen: any(_showing(facts, seen)), in_space) if both else ()
    return any(test(facts.original) and not test(facts.last) for test in tests)


def _declared(space: Any) -> tuple[Any, ...]:
    return space.dtype, space.low.min(), space.high.max()


def _shape(space: spaces.Space) -> Any:
    return {key: _shape(part) for key, part in space.items()} if isinstance(space, spaces.Dict) else space.shape


def _normalises(venv: Any) -> bool:
    return any("venv" in vars(layer) and vars(layer).get("norm_obs") for layer in layers(venv))
