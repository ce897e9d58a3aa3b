"""Which game a Stable-Baselines3 model was trained on, and how it saw it. Nothing here is guessed."""

import dataclasses
import functools
import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import gymnasium
import numpy as np
from gymnasium import spaces, wrappers

from ..game.interface import LABEL, Interface
from ..game.rules import MAX_SIDE, MIN_SIDE, USUAL_BOARDS, Rules
from . import live_wrappers
from .stage import Lens, Wrap, layers, vectorised

_HOW_TO_WRAP = (
    "Pass make_agent(model, wrap=wrap), where wrap(env) returns env inside the observation wrappers of its training"
)
_NORMALISED = (
    "the model was trained behind VecNormalize, whose statistics are saved apart from it. Pass make_agent(model, "
    'wrap=lambda env: VecNormalize.load("vecnormalize.pkl", DummyVecEnv([lambda: env])))'
)


class Traces(NamedTuple):
    """What a model keeps of its training, saved or not."""

    observation_space: spaces.Space
    actions: int
    label: Interface | None  # from its action space
    trained: bool
    on_policy: bool
    last: np.ndarray | None  # (games, ...): what it saw last
    before_normalising: np.ndarray | None  # the same as VecNormalize was given it

    @classmethod
    def of(cls, model: Any) -> "Traces":
        def array(name: str) -> np.ndarray | None:
            return seen if isinstance(seen := getattr(model, name, None), np.ndarray) else None

        actions = model.action_space
        if not isinstance(actions, spaces.Discrete):
            raise ValueError(f"the model's actions are {actions}, not this game's cells")
        label, trained = Interface.from_label(getattr(actions, LABEL, None)), getattr(model, "num_timesteps", 1) > 0
        seen = array("_last_obs"), array("_last_original_obs")
        return cls(model.observation_space, int(actions.n), label, trained, hasattr(model, "gae_lambda"), *seen)


@dataclass(frozen=True)
class Sight:
    """One way in which a model may have seen the game."""

    interface: Interface
    wraps: tuple[Wrap, ...] = ()

    def lens(self) -> Lens:
        return Lens(self.interface, self.wraps)

    @functools.cached_property
    def has_memory(self) -> bool:
        """Whether a wrapper may show more than the present position."""
        stack = layers(self.lens().env) if self.wraps else []
        return any(map(_may_remember, stack))


def sights(traces: Traces, venv: Any = None, wrap: Wrap | None = None) -> list[Sight]:
    """The model's sight: one for each set of rules that it may have been trained on. ValueError if unknown."""
    if venv is not None and live_wrappers.is_readable(venv):
        found = [_live(traces, venv, wrap)]
    elif wrap is not None:
        found = [_with_vector_wraps(Sight(interface, (wrap,)), venv, trusted=True) for interface in _games(traces)]
    else:
        found = _from_traces(traces, venv)
    fitting = [sight for sight in found if _fits(sight, traces)]
    if not fitting:
        shapes = _shape(traces.observation_space), _shape(found[0].lens().env.observation_space)
        raise ValueError("the model takes observations of shape {}, and is given {}. ".format(*shapes) + _HOW_TO_WRAP)
    if traces.trained and any(_lacks_statistics(layer) for layer in layers(fitting[0].lens().env)):
        raise ValueError("wrap normalises with empty statistics: give that wrapper the `obs_rms` of the training")
    if wrap is not None and _was_normalised(traces) and not any(map(_normalises, layers(fitting[0].lens().env))):
        raise ValueError(_NORMALISED)
    return fitting


def _live(traces: Traces, venv: Any, wrap: Wrap | None) -> Sight:
    interface = Interface.from_label(getattr(venv.unwrapped.action_space, LABEL, None))
    interface = interface or Interface(venv.get_attr("rules", 0)[0])
    if traces.trained and traces.last is None:  # loaded into this environment, and not yet trained there
        interface = traces.label or interface
        if (
            wrap is None
            and traces.on_policy
            and traces.before_normalising is not None
            and not any("obs_rms" in vars(layer) for layer in layers(venv))
        ):
            raise ValueError(_NORMALISED)
    if wrap is not None:
        own = Sight(interface, (wrap, live_wrappers.lend_statistics(venv.unwrapped)))
        return _with_vector_wraps(own, venv, trusted=True)
    sight = Sight(interface, tuple(live_wrappers.gymnasium_wraps(venv, interface)))
    return _with_vector_wraps(sight, venv, trusted=False)


def _with_vector_wraps(sight: Sight, venv: Any, trusted: bool) -> Sight:
    """Add those of the model's own environment, unless the user's `wrap` has already made a `VecEnv`."""
    if venv is None or not isinstance(sight.lens().env, gymnasium.Env):
        return sight
    outer = live_wrappers.vector_wraps(venv, sight.interface, list(sight.wraps), trusted)
    return dataclasses.replace(sight, wraps=(*sight.wraps, *outer))


def _from_traces(traces: Traces, venv: Any) -> list[Sight]:
    """With no environment to read, the last observation must be recognisably ours."""
    normaliser = next(filter(_normalises, layers(venv)), None)
    seen = traces.before_normalising if normaliser else traces.last
    if not normaliser and _was_normalised(traces):
        raise ValueError(_NORMALISED)
    if seen is None and traces.trained:
        raise ValueError(
            f"the model keeps no trace of what it saw in training. {_HOW_TO_WRAP}; or, if there were none, "
            "wrap='none', in a spec as model.zip:wrap=none"
        )
    found = list(_recognised(traces, seen))
    if not found:
        raise ValueError(f"the model was trained behind wrappers that it does not record. {_HOW_TO_WRAP}")
    outer = (live_wrappers.normalised_like(normaliser),) if normaliser else ()
    return [dataclasses.replace(sight, wraps=sight.wraps + outer) for sight in found]


def _recognised(traces: Traces, seen: np.ndarray | None) -> Iterator[Sight]:
    """The plain, flattened or stacked sights that can give `seen`. The label settles what that leaves open."""
    shape = traces.observation_space.shape or ()
    found = []
    for interface in _games(traces._replace(label=None)):
        if traces.label and traces.label.rules.cells == interface.rules.cells:
            interface = traces.label._replace(
                rules=dataclasses.replace(interface.rules, players=traces.label.rules.players)
            )
        for wraps, newest in _forms(interface.shape, shape):
            if seen is None or interface.could_show(seen[newest]):
                found.append(Sight(interface, wraps))
    yield from [sight for sight in found if sight.interface == traces.label] or found


def _forms(plain: tuple[int, ...], shape: tuple[int, ...]) -> Iterator[tuple[tuple[Wrap, ...], Any]]:
    """The wrappers that turn `plain` into `shape`, each with the index of the present position in a batch."""
    if shape == plain:
        yield (), ...
    elif shape == (math.prod(plain),):
        yield (wrappers.FlattenObservation,), ...
    elif len(shape) == len(plain) and shape[1:] == plain[1:] and not shape[0] % plain[0]:
        yield (functools.partial(_stacked, shape[0] // plain[0], "first"),), np.s_[:, -plain[0] :]
    elif len(shape) == len(plain) and shape[:-1] == plain[:-1] and not shape[-1] % plain[-1]:
        yield (functools.partial(_stacked, shape[-1] // plain[-1], "last"),), np.s_[..., -plain[-1] :]


def _stacked(frames: int, order: str, env: Any) -> Any:
    from stable_baselines3.common.vec_env import VecFrameStack

    return VecFrameStack(vectorised(env), frames, order)


def _games(traces: Traces) -> list[Interface]:
    """The game of the label, or else every game with the model's number of cells."""
    if traces.label:
        return [traces.label]
    sides = range(MIN_SIDE, MAX_SIDE + 1)
    boards = [(rows, cols) for rows in sides for cols in sides if rows * cols == traces.actions]
    if not boards:
        raise ValueError(f"the model has {traces.actions} actions, and no board has that many cells")
    return [Interface(Rules(variant, *board)) for variant in USUAL_BOARDS for board in boards]


def _was_normalised(traces: Traces) -> bool:
    if traces.last is None or traces.before_normalising is None:
        return False
    # Off-policy algorithms fill both even without VecNormalize, a step apart. Only it makes up new numbers.
    novel = ~np.isin(traces.last, traces.before_normalising)
    return bool(novel.mean() > 0.2)


def _fits(sight: Sight, traces: Traces) -> bool:
    return _shape(sight.lens().env.observation_space) == _shape(traces.observation_space)


def _shape(space: spaces.Space) -> Any:
    return {key: _shape(part) for key, part in space.items()} if isinstance(space, spaces.Dict) else space.shape


def _normalises(layer: Any) -> bool:
    return "venv" in vars(layer) and "obs_rms" in vars(layer) and layer.norm_obs


def _lacks_statistics(layer: Any) -> bool:
    return getattr(vars(layer).get("obs_rms"), "count", 1) < 1


def _may_remember(layer: Any) -> bool:
    if "mask_keys" in vars(layer):
        return False
    if isinstance(layer, gymnasium.Wrapper):
        steps = gymnasium.Wrapper.step, gymnasium.ObservationWrapper.step
        resets = gymnasium.Wrapper.reset, gymnasium.ObservationWrapper.reset
        return type(layer).step not in steps or type(layer).reset not in resets
    return "venv" in vars(layer) and type(layer).__name__ not in ("VecNormalize", "VecTransposeImage", "VecMonitor")
