"""The format of saved agents and checkpoints: arrays and a JSON description in one safetensors file."""

import json
import zlib
from typing import Any

import numpy as np
import safetensors
import safetensors.numpy

from chain_reaction_env.plumbing.formats import Format
from chain_reaction_env.plumbing.paths import FilePath

Tensors = dict[str, np.ndarray]
AGENT = Format("agent", version=5, max_megabytes=1024)
_KEY = "chain_reaction"  # the key of the JSON description in the file's metadata


def pack_tensors(form: Format, tensors: Tensors, about: dict[str, Any]) -> bytes:
    """The bytes of a file that holds `tensors`, with the description `about`."""
    arrays = {name: np.asarray(array, order="C") for name, array in tensors.items()}
    if name := _first_not_finite(arrays):
        raise ValueError(f"nothing was saved, as training diverged ({name} is not finite): lower the learning rate")
    text = json.dumps(form.header | about | {"crc32": _checksum(arrays)})
    return safetensors.numpy.save(arrays, {_KEY: text})


def load_tensors(path: FilePath, form: Format) -> tuple[Tensors, dict[str, Any]]:
    """Read a file's arrays and description. Raise ValueError if it is damaged or has another format."""
    form.check_size(path)
    try:
        with safetensors.safe_open(path, "numpy") as file:
            about = json.loads((file.metadata() or {}).get(_KEY, "{}"))
            form.check_header(about)
            tensors = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
    except safetensors.SafetensorError as error:
        raise ValueError(f"damaged, cut off or not a safetensors file ({error})") from None
    if "crc32" in about and about["crc32"] != _checksum(tensors):  # older files have no checksum
        raise ValueError("it is damaged or was copied only in part, since its checksum is wrong: copy it again")
    if name := _first_not_finite(tensors):
        raise ValueError(f"{name} holds NaN or infinity: the file is damaged, or its training diverged")
    return tensors, about


def load_agent_file(path: FilePath) -> tuple[Tensors, dict[str, Any]]:
    """Load an agent saved by any release of this package, and bring its description up to date.

    The weights need no converting. In version 1 of the format, a value network has no hidden layer, but
    `Layout.check_weights` in players/value_layout.py allows for that.
    """
    tensors, about = load_tensors(path, AGENT)
    # Before version 4, a network of the kind "moves" always took the observation "features".
    if about["kind"] == "moves" and about["version"] < 4:
        about["architecture"]["observation"] = "features"
    return tensors, about


def float_array(tensors: Tensors, name: str, shape: tuple[int, ...]) -> np.ndarray:
    """The stored array `name` as float32. Raise ValueError unless it holds floats and has this shape."""
    if tensors[name].shape != shape or tensors[name].dtype.kind != "f":
        raise ValueError(f"{name} must be floats of shape {shape}, not {tensors[name].dtype} {tensors[name].shape}")
    return tensors[name].astype(np.float32, copy=False)


def _checksum(tensors: Tensors) -> int:
    checksum = 0
    for name in sorted(tensors):
        checksum = zlib.crc32(tensors[name].data, checksum)
    return checksum


def _first_not_finite(tensors: Tensors) -> str | None:
    """The name of the first array that holds NaN or infinity, or None."""
    for name, array in tensors.items():
        if array.dtype.kind == "f" and not np.isfinite(array).all():
            return name
    return None
