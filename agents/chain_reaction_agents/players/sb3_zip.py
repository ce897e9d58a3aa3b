"""Stable-Baselines3 .zip files as agents, without running the pickles that they hold."""

import io
import json
import pickle
import pkgutil
import re
import zipfile
from typing import Any

import numpy as np
from gymnasium import spaces

from chain_reaction_env.agents.models import ModelAgent
from chain_reaction_env.checks import require_extra
from chain_reaction_env.files import FilePath, reading

_MAX_BYTES = 2**30
_POLICIES = {
    "stable_baselines3.common.policies": "ActorCriticPolicy",
    "stable_baselines3.dqn.policies": "DQNPolicy",
    "sb3_contrib.common.maskable.policies": "MaskableActorCriticPolicy",
}
_OF_NO_USE_IN_PLAY = {":type:", ":serialized:", "optimizer_class", "optimizer_kwargs", "ortho_init"}
_PLAIN = {"net_arch", "normalize_images", "share_features_extractor"}


def load_zip(path: FilePath) -> ModelAgent:
    require_extra("train")
    import torch

    with reading(path):
        data, weights = _members(path)
        module, arguments = data["policy_class"].get("__module__"), _arguments(data["policy_kwargs"])
        if module not in _POLICIES or arguments is None:
            raise _needs_pickle(path)
        shape = tuple(data["observation_space"]["_shape"])
        if len(shape) != 3:
            raise ValueError(f"the model takes observations of shape {shape}, not this game's (7, rows, cols)")
        build = pkgutil.resolve_name(f"{module}:{_POLICIES[module]}")
        with torch.random.fork_rng():
            policy = build(
                spaces.Box(0, 1, shape, np.float32), spaces.Discrete(shape[1] * shape[2]), lambda _: 0.0, **arguments
            )
        try:
            # `weights_only` reads tensors and refuses everything that could run code.
            policy.load_state_dict(torch.load(io.BytesIO(weights), "cpu", weights_only=True))
        except (RuntimeError, pickle.UnpicklingError):
            raise _needs_pickle(path) from None
    return ModelAgent(policy)


def _members(path: FilePath) -> tuple[dict[str, Any], bytes]:
    try:
        with zipfile.ZipFile(path) as archive:
            if not {"data", "policy.pth"} <= set(archive.namelist()):
                raise ValueError("cut off, or not a Stable-Baselines3 model: it lacks `data` or `policy.pth`")
            if sum(archive.getinfo(name).file_size for name in ("data", "policy.pth")) > _MAX_BYTES:
                raise ValueError("a model may hold at most 1 GB")
            return json.loads(archive.read("data")), archive.read("policy.pth")
    except zipfile.BadZipFile as error:
        raise ValueError(f"damaged, cut off or not a zip file ({error})") from None


def _arguments(listed: dict[str, Any]) -> dict[str, Any] | None:
    """The policy's arguments, from the readable copy that SB3 keeps beside their pickle. None if it lacks some."""
    import torch

    arguments = {name: value for name, value in listed.items() if name not in _OF_NO_USE_IN_PLAY}
    if activation := re.fullmatch(
        r"<class 'torch\.nn\.modules\.activation\.(\w+)'>", arguments.get("activation_fn", "")
    ):
        arguments["activation_fn"] = getattr(torch.nn, activation[1])
    known = _PLAIN | {"activation_fn"} if activation else _PLAIN
    return arguments if arguments.keys() <= known and not isinstance(arguments.get("net_arch"), str) else None


def _needs_pickle(path: FilePath) -> ValueError:
    return ValueError(
        "this model's policy is not a standard one, and opening it means running the code pickled in the "
        "file. If you trust the file, evaluate it in Python, with your algorithm in place of MaskablePPO:\n"
        "    from sb3_contrib import MaskablePPO; from chain_reaction_agents import evaluate\n"
        f"    print(evaluate(MaskablePPO.load({str(path)!r})))"
    )
