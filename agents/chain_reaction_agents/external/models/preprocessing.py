"""Working out which game a Stable-Baselines3 model was trained on, and how it saw that game.

Nothing is guessed: where the evidence is not enough, an error tells the user what to pass. The evidence is the model's
environment, if that can still be read, and otherwise what the model records. These words are used below:

- An *interface* is the rules and the kind of observation.
- A *label* is a record of an interface. Our environments attach one to their spaces, so it is saved with a model.
- A *way* is a `Preprocessing`: an interface and the wrappers around it.
- `wrap` is a function, given by the user, that puts the training's observation wrappers around an environment.
"""

import dataclasses
import functools
import math
from typing import Any, NamedTuple

import numpy as np
from gymnasium import spaces, wrappers

from chain_reaction_env.game.interface import LABEL, Interface
from chain_reaction_env.game.rules import MAX_SIDE, MIN_SIDE, Rules
from chain_reaction_env.game.variants import VARIANTS

from . import live_wrappers
from .wrapper_stack import Wrap, WrapperStack, is_vector_wrapper, layers

_HOW_TO_WRAP = (
    "Pass make_agent(model, wrap=wrap), where wrap(env) returns env inside the observation wrappers of its "
    "training; or, if there were none, wrap='none', in a spec as model.zip:wrap=none"
)
_HOW_TO_NORMALISE = (
    'make_agent(model, wrap=lambda env: VecNormalize.load("vecnormalize.pkl", DummyVecEnv([lambda: env])))'
)
_NORMALISED = (
    f"the model was trained with VecNormalize, whose statistics are saved separately. Pass {_HOW_TO_NORMALISE}"
)
_PERHAPS_NORMALISED = (
    "the model has not trained in its present environment, and no longer shows whether VecNormalize changed its "
    "observations. If not, pass make_agent(model, wrap='none'), or load it without env=. If so, it needs those "
    f"statistics: pass {_HOW_TO_NORMALISE}"
)


class ModelFacts(NamedTuple):
    """What a model records about its training, whether the model is in memory or in a file."""

    observation_space: spaces.Space
    actions: int  # how many actions the model has
    # The label on the model's action space. It describes the model's first environment, which may not be its latest.
    label: Interface | None
    trained: bool
    last: Any  # (games, ...): the last observations that the model saw, or None
    # The last observations before VecNormalize changed them. Off-policy algorithms keep them even without VecNormalize.
    original: Any

    @classmethod
    def of(cls, model: Any) -> "ModelFacts":
        actions = model.action_space
        if not isinstance(actions, spaces.Discrete):
            raise ValueError(f"the model's actions are {actions}, not this game's cells")
        label = Interface.from_label(getattr(actions, LABEL, None))
        trained = getattr(model, "num_timesteps", 1) > 0
        last = getattr(model, "_last_obs", None)
        original = getattr(model, "_last_original_obs", None)
        return cls(model.observation_space, int(actions.n), label, trained, last, original)


class Preprocessing(NamedTuple):
    """One way in which a model may have seen the game."""

    interface: Interface
    wraps: tuple[Wrap, ...] = ()

    def stack(self) -> WrapperStack:
        return WrapperStack(self.interface, self.wraps)


def find_preprocessing(
    facts: ModelFacts, model: Any, wrap: Wrap | None, stated_rules: Rules | None
) -> list[Preprocessing]:
    """Find a `Preprocessing` for each set of rules that the model may have been trained on.

    `stated_rules` holds the rules that the user has named, if any. Raise ValueError if the model's observations cannot
    be reproduced.
    """
    venv = getattr(model, "env", None)
    is_live = venv is not None and live_wrappers.is_readable(venv)
    if is_live:
        found = _from_environment(facts, model, wrap)
    else:
        found = _from_facts(facts, wrap, has_normaliser=_normalises(venv), stated_rules=stated_rules)
    if venv is not None:
        # Checking an unknown wrapper needs an environment that can be read, and an observation from training.
        # Without both, or if the user has given `wrap`, unknown wrappers are taken on trust.
        trusted = wrap is not None or not is_live or not facts.trained
        found = [_with_vector_wrappers(way, venv, facts, trusted) for way in found]

    wanted = _shape(facts.observation_space)
    fitting = [way for way in found if _shape(way.stack().env.observation_space) == wanted]
    if not fitting:
        given = _shape(found[0].stack().env.observation_space)
        raise ValueError(f"the model takes observations of shape {wanted}, and is given {given}. {_HOW_TO_WRAP}")

    stack = fitting[0].stack()  # the checks below concern normalising, and use only the first way
    if facts.trained and any(map(_has_empty_statistics, stack.layers)):
        raise ValueError("wrap normalises with empty statistics: give that wrapper the `obs_rms` of the training")
    # Wrappers that were read from the model's environment are taken to be complete, so no normaliser can be missing.
    has_wrappers_from_env = is_live and not wrap and bool(fitting[0].wraps)
    may_lack_a_normaliser = not has_wrappers_from_env and not _normalises(stack.env)
    if may_lack_a_normaliser and _was_normalised(facts, stack.env.observation_space):
        raise ValueError(_NORMALISED)
    return fitting


def _with_vector_wrappers(way: Preprocessing, venv: Any, facts: ModelFacts, trusted: bool) -> Preprocessing:
    """Add the vector wrappers of the model's environment, unless the user's `wrap` already includes some."""
    if any(map(is_vector_wrapper, way.stack().layers)):
        return way
    outer = live_wrappers.vector_wraps(venv, way.interface, list(way.wraps), facts.last, trusted)
    return Preprocessing(way.interface, (*way.wraps, *outer))


def _from_environment(facts: ModelFacts, model: Any, wrap: Wrap | None) -> list[Preprocessing]:
    """Read the game and its Gymnasium wrappers from the model's live environment."""
    games = model.env.unwrapped
    env_interface = Interface.from_label(getattr(games.action_space, LABEL, None))
    if env_interface is None:
        [rules] = games.get_attr("rules", live_wrappers.FIRST_GAME)
        env_interface = Interface(rules)
    interfaces = [env_interface]
    # A model forgets its last observation when it gets a new environment. So a trained model with no last observation
    # was trained in an earlier environment, which its label may describe.
    has_not_trained_here = facts.trained and facts.last is None
    if has_not_trained_here:
        if facts.label:
            interfaces.append(facts.label)
        # Without `facts.last` to compare with `facts.original`, there is no telling whether VecNormalize was used.
        if facts.original is not None and model.get_vec_normalize_env() is None and not wrap:
            raise ValueError(_PERHAPS_NORMALISED)

    if not wrap:
        wraps = live_wrappers.gymnasium_wraps(games, env_interface, trusted=not facts.trained)
    else:
        wraps = [wrap]
        if games.has_attr("obs_rms"):  # the running statistics of a `NormalizeObservation`
            [statistics] = games.get_attr("obs_rms", live_wrappers.FIRST_GAME)
            wraps.append(functools.partial(live_wrappers.lend_statistics, statistics))
    return [Preprocessing(interface, tuple(wraps)) for interface in interfaces]


def _from_facts(
    facts: ModelFacts, wrap: Wrap | None, has_normaliser: bool, stated_rules: Rules | None
) -> list[Preprocessing]:
    """Work out the preprocessing from the model's records alone, when there is no environment to read.

    A way is ruled out if it could not have produced the model's last observation. Among the remaining ways, those with
    the user's `stated_rules` are preferred, and then those that match the model's label.
    """
    # Observations do not reveal the `surplus` rule (whether extra orbs are kept or lost), so the stated rule is used.
    if stated_rules and facts.label:
        rules = dataclasses.replace(facts.label.rules, surplus=stated_rules.surplus)
        facts = facts._replace(label=facts.label._replace(rules=rules))
    is_normalised = has_normaliser or _was_normalised(facts)
    seen = facts.original if is_normalised else facts.last
    if seen is None and not facts.trained:
        found = _ways_that_fit_the_shape(facts)
    else:
        found = _ways_that_could_show(facts, seen)

    if wrap:
        interfaces = [way.interface for way in found] or _candidate_interfaces(facts)
        found = [Preprocessing(interface, (wrap,)) for interface in interfaces]
    else:
        found = [way for way in found if _has_same_type_and_bounds(way.interface, facts.observation_space)]
    if not found:
        raise ValueError(f"the model does not record which wrappers it was trained with. {_HOW_TO_WRAP}")

    as_stated = [way for way in found if way.interface.rules == stated_rules]
    if as_stated:
        return as_stated
    # A label describes the model's first environment, and the model may since have trained on the other variant
    # (paper or classic). A "board" observation looks the same under both variants, so it cannot confirm the label.
    label_may_be_stale = facts.trained and facts.label is not None and facts.label.observation == "board"
    as_labelled = [way for way in found if way.interface == facts.label]
    if as_labelled and not label_may_be_stale:
        return as_labelled
    return found


def _ways_that_fit_the_shape(facts: ModelFacts) -> list[Preprocessing]:
    """The ways, with plain, flattened or stacked observations, that fit the shape of the model's observation space."""
    ways = []
    for interface in _candidate_interfaces(facts):
        form = _form(interface.shape, facts.observation_space.shape)
        if form:
            ways.append(Preprocessing(interface, form.wraps))
    return ways


def _ways_that_could_show(facts: ModelFacts, seen: Any) -> list[Preprocessing]:
    """The ways, with plain, flattened or stacked observations, that could have given the batch `seen`."""
    if not isinstance(seen, np.ndarray):
        return []
    ways = []
    for interface in _candidate_interfaces(facts):
        form = _form(interface.shape, seen.shape[1:])
        if form and interface.could_show(seen[form.newest]):
            ways.append(Preprocessing(interface, form.wraps))
    return ways


class _Form(NamedTuple):
    """A common form of observations: plain, flattened or stacked. Stacking joins "frames" from several turns."""

    wraps: tuple[Wrap, ...]
    newest: Any = ...  # an index: `batch[newest]` keeps just the newest frames. The default, `...`, keeps everything.


def _form(plain: tuple[int, ...], shape: tuple[int, ...] | None) -> _Form | None:
    """The form that changes an observation's shape from `plain` to `shape`, or None if there is no such form."""
    from stable_baselines3.common.vec_env import VecFrameStack

    if not shape:
        return None
    if shape == plain:
        return _Form(wraps=())
    if shape == (math.prod(plain),):
        return _Form(wraps=(wrappers.FlattenObservation,))
    if shape[1:] == plain[1:] and shape[0] % plain[0] == 0:  # frames stacked along the first axis
        frames = shape[0] // plain[0]
        stacking = live_wrappers.vector_wrap(VecFrameStack, frames, "first")
        return _Form(wraps=(stacking,), newest=np.s_[:, -plain[0] :])
    if shape[:-1] == plain[:-1] and shape[-1] % plain[-1] == 0:  # frames stacked along the last axis
        frames = shape[-1] // plain[-1]
        stacking = live_wrappers.vector_wrap(VecFrameStack, frames, "last")
        return _Form(wraps=(stacking,), newest=np.s_[..., -plain[-1] :])
    return None


def _candidate_interfaces(facts: ModelFacts) -> list[Interface]:
    """The interfaces that the model may have been trained on: both variants, paper and classic, on the label's board.

    Without a label, the candidates are both variants on every board with as many cells as the model has actions.
    """
    if label := facts.label:
        return [label._replace(rules=dataclasses.replace(label.rules, variant=variant)) for variant in VARIANTS]
    sides = range(MIN_SIDE, MAX_SIDE + 1)
    boards = [(rows, cols) for rows in sides for cols in sides if rows * cols == facts.actions]
    if not boards:
        raise ValueError(f"the model has {facts.actions} actions, and no board has that many cells")
    return [Interface(Rules(variant, *board)) for variant in VARIANTS for board in boards]


def _was_normalised(facts: ModelFacts, space: Any = None) -> bool:
    """Whether the model's last observation appears to have been normalised.

    Two tests are tried: whether the game could give an observation, and whether the observation lies within the bounds
    of `space`, the wrappers' observation space. The answer is yes if `facts.original` passes a test that `facts.last`
    fails.
    """
    if not isinstance(facts.last, np.ndarray) or not isinstance(facts.original, np.ndarray):
        return False
    if _ways_that_could_show(facts, facts.original) and not _ways_that_could_show(facts, facts.last):
        return True
    return _is_within(space, facts.original) and not _is_within(space, facts.last)


def _is_within(space: Any, seen: np.ndarray) -> bool:
    if not isinstance(space, spaces.Box):
        return False
    return bool(space.low.min() <= seen.min() and seen.max() <= space.high.max())


def _has_same_type_and_bounds(interface: Interface, space: Any) -> bool:
    """Whether `space` has the dtype and bounds of the plain observations. Flattening and stacking preserve both."""
    plain: Any = interface.spaces()[0]  # the observation space, which comes before the action space
    same_bounds = plain.low.min() == space.low.min() and plain.high.max() == space.high.max()
    return plain.dtype == space.dtype and same_bounds


def _has_empty_statistics(layer: Any) -> bool:
    """Whether `layer` is a normaliser that has seen no observations. Its statistics then have a count below 1."""
    statistics = vars(layer).get("obs_rms")
    return getattr(statistics, "count", 1) < 1


def _shape(space: spaces.Space) -> Any:
    if isinstance(space, spaces.Dict):
        return {key: _shape(part) for key, part in space.items()}
    return space.shape


def _normalises(venv: Any) -> bool:
    """Whether `venv` includes a `VecNormalize` that normalises observations."""
    return any(is_vector_wrapper(layer) and vars(layer).get("norm_obs") for layer in layers(venv))
