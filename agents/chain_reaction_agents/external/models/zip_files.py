"""Loading Stable-Baselines3 .zip files as agents, without running the pickles that they hold.

Unpickling can run any code, so it is avoided. The zip holds a JSON file, in which each pickle comes with a readable
copy of most of its values. That copy lacks a few arrays, which are found by scanning the pickle's bytes.
"""

import base64
import io
import json
import math
import pickle
import pickletools
import pkgutil
import re
import zipfile
from typing import Any

import numpy as np
from gymnasium import spaces

from chain_reaction_env.game.interface import LABEL, Interface
from chain_reaction_env.plumbing.checks import require_extra
from chain_reaction_env.plumbing.formats import reading
from chain_reaction_env.plumbing.paths import FilePath

from ...networks import NETWORKS
from .agent import ModelAgent
from .preprocessing import ModelFacts
from .wrapper_stack import Wrap

_MAX_BYTES = 2**30
_OLD_POLICY_MODULE = "chain_reaction_agents.players.sb3_policy"  # named in models saved by release 0.2.0
# The policy classes that can be built without unpickling. Each key is the class's module, as a saved model records it.
_POLICIES = {
    "stable_baselines3.common.policies": "ActorCriticPolicy",
    "stable_baselines3.dqn.policies": "DQNPolicy",
    "sb3_contrib.common.maskable.policies": "MaskableActorCriticPolicy",
    "sb3_contrib.common.recurrent.policies": "RecurrentActorCriticPolicy",
    "sb3_contrib.qrdqn.policies": "QRDQNPolicy",
    _OLD_POLICY_MODULE: "BoardPolicy",
} | {network.path("policy"): network.classes["policy"] for network in NETWORKS.values()}
# A saved model may name this package's `BoardExtractor` by the path of its old module or of its present one.
_EXTRACTORS = [f"<class '{path}.BoardExtractor'>" for path in (_OLD_POLICY_MODULE, NETWORKS["network"].path("policy"))]
# The entries of a policy's saved arguments that playing does not need
_OF_NO_USE_IN_PLAY = {":type:", ":serialized:", "optimizer_class", "optimizer_kwargs", "ortho_init", "control_variate"}
# The policy arguments that are plain values, and so can be read from the model's JSON
_PLAIN_ARGUMENTS = {"net_arch", "normalize_images", "share_features_extractor", "n_quantiles"}
_PLAIN_ARGUMENTS |= {"lstm_hidden_size", "n_lstm_layers", "shared_lstm", "enable_critic_lstm"}
_PLAIN_ARGUMENTS |= {name for network in NETWORKS.values() for name in network.size_arguments}


def load_zip(
    path: FilePath,
    temperature: float = 0,
    wrap: Wrap | str | None = None,
    rules: str | None = None,
    transfer: bool = False,
    device: str = "cpu",
    seed: int | None = None,
) -> ModelAgent:
    """Load a saved model as an agent. Raise ValueError if that would mean running a pickle."""
    require_extra("train")
    import torch

    from ...networks.devices import find_device

    with reading(path):
        data, weights = _read_members(path)
        module = data["policy_class"].get("__module__")
        arguments = _read_arguments(data["policy_kwargs"])
        # A space such as a `Dict` has no shape, and its parts cannot be read without unpickling.
        if module not in _POLICIES or arguments is None or data["observation_space"]["_shape"] is None:
            raise _needs_pickle_error(path)
        facts = _read_facts(data)
        build = pkgutil.resolve_name(f"{module}:{_POLICIES[module]}")
        # Building a policy draws initial weights, which must not disturb the caller's random generator.
        with torch.random.fork_rng(devices=[]):
            # The lambda is the learning-rate schedule, which playing does not use.
            policy = build(facts.observation_space, spaces.Discrete(facts.actions), lambda progress: 0.0, **arguments)
        try:
            # `weights_only` reads tensors and refuses everything that could run code.
            policy.load_state_dict(torch.load(io.BytesIO(weights), map_location="cpu", weights_only=True))
        except (RuntimeError, pickle.UnpicklingError):
            raise _needs_pickle_error(path) from None
        if not all(tensor.isfinite().all() for tensor in policy.parameters()):
            raise ValueError("the weights hold NaN or infinity: the file is damaged, or its training diverged")
    policy.to(find_device(device))
    return ModelAgent(policy, facts, temperature, wrap, rules, transfer, seed=seed)


def _read_facts(data: dict[str, Any]) -> ModelFacts:
    """Read what a saved model records about its training, from its JSON `data`."""
    box = data["observation_space"]
    actions = data["action_space"]
    shape = tuple(box["_shape"])
    dtype = np.dtype(box["dtype"])
    low, high = _read_bounds(box, shape, dtype)
    space = spaces.Box(low, high, shape, dtype.type)
    # A label is an attribute that our environments put on their spaces, to record the rules and the observation.
    setattr(space, LABEL, box.get(LABEL))
    label = Interface.from_label(actions.get(LABEL))
    trained = data["num_timesteps"] > 0
    last = _read_array(data.get("_last_obs"), games=data["n_envs"], shape=shape)
    original = _read_array(data.get("_last_original_obs"), games=data["n_envs"], shape=shape)  # before any normalising
    return ModelFacts(space, int(actions["n"]), label, trained, last, original)


def _scan_pickle(saved: dict[str, Any]) -> list[Any]:
    """The plain values in a pickle. The pickle is only scanned, and is never run."""
    return [field for _, field, _ in pickletools.genops(base64.b64decode(saved[":serialized:"]))]


def _read_bounds(box: dict[str, Any], shape: tuple[int, ...], dtype: np.dtype) -> list[np.ndarray]:
    """The `low` and `high` arrays of a pickled `Box`.

    `box` is the space's entry in the model's JSON. The pickle holds four unnamed arrays. Their names are among the
    keys of `box`, which lists them in the same order as the pickle.
    """
    names = [name for name in box if name in ("low", "high", "bounded_below", "bounded_above")]
    entries = math.prod(shape)
    # The possible sizes in bytes. The two `bounded_` arrays hold one-byte bools, and `low` and `high` hold `dtype`.
    sizes = entries, entries * dtype.itemsize
    contents = [field for field in _scan_pickle(box) if isinstance(field, bytes | bytearray) and len(field) in sizes]
    arrays = dict(zip(names, contents, strict=False))
    return [np.frombuffer(arrays[name], dtype).reshape(shape) for name in ("low", "high")]


def _read_array(saved: dict[str, str] | None, games: int, shape: tuple[int, ...]) -> np.ndarray | None:
    """Rebuild a pickled batch of observations from the pickle's dtype code and its longest string of bytes.

    The result has the shape (games, *shape). If the observations do not fit `shape`, each is left as a flat row.
    """
    if not saved:
        return None
    fields = _scan_pickle(saved)
    # A dtype code is a kind (bool, int, unsigned or float) and a size in bytes, such as "f4".
    codes = [field for field in fields if isinstance(field, str) and re.fullmatch(r"[biuf][1248]", field)]
    content = max((field for field in fields if isinstance(field, bytes | bytearray)), key=len, default=b"")
    numbers = np.frombuffer(content, dtype=codes[0])  # the pickle of one array has just one code
    fits_shape = numbers.size == games * math.prod(shape)
    return numbers.reshape(games, *shape) if fits_shape else numbers.reshape(games, -1)


def _read_members(path: FilePath) -> tuple[dict[str, Any], bytes]:
    """Read the model's JSON `data`, and the bytes of its policy's weights, from the zip file."""
    try:
        with zipfile.ZipFile(path) as archive:
            if not {"data", "policy.pth"} <= set(archive.namelist()):
                raise ValueError("cut off, or not a Stable-Baselines3 model: it lacks `data` or `policy.pth`")
            if sum(archive.getinfo(name).file_size for name in ("data", "policy.pth")) > _MAX_BYTES:
                raise ValueError("a model may hold at most 1 GB")
            return json.loads(archive.read("data")), archive.read("policy.pth")
    except zipfile.BadZipFile as error:
        raise ValueError(f"damaged, cut off or not a zip file ({error})") from None


def _read_arguments(readable_copy: dict[str, Any]) -> dict[str, Any] | None:
    """Read the policy's arguments from the readable copy that Stable-Baselines3 stores beside the pickled ones.

    Return None if any argument cannot be recovered from that copy.
    """
    import torch

    arguments = {name: value for name, value in readable_copy.items() if name not in _OF_NO_USE_IN_PLAY}
    # The readable copy gives a class as its `str`, such as "<class 'torch.nn.modules.activation.ReLU'>".
    activations = {str(kind): kind for kind in vars(torch.nn.modules.activation).values() if isinstance(kind, type)}
    known = _PLAIN_ARGUMENTS  # the names of the arguments that can be recovered
    if activation := activations.get(arguments.get("activation_fn", "")):
        arguments["activation_fn"] = activation
        known = known | {"activation_fn"}
    if arguments.get("features_extractor_class") in _EXTRACTORS:
        arguments["features_extractor_class"] = pkgutil.resolve_name(f"{_OLD_POLICY_MODULE}:BoardExtractor")
        known = known | {"features_extractor_class", "features_extractor_kwargs"}
    # Where a value does not fit in JSON, the readable copy holds only a string that describes it.
    unreadable = any(isinstance(arguments.get(name), str) for name in ("net_arch", "features_extractor_kwargs"))
    return arguments if arguments.keys() <= known and not unreadable else None


def _needs_pickle_error(path: FilePath) -> ValueError:
    return ValueError(
        "this model's policy is not a standard one, and opening it means running the code pickled in the "
        "file. If you trust the file, evaluate it in Python, with your algorithm in place of MaskablePPO:\n"
        "    from sb3_contrib import MaskablePPO; from chain_reaction_agents import evaluate\n"
        f"    print(evaluate(MaskablePPO.load({str(path)!r})))"
    )
