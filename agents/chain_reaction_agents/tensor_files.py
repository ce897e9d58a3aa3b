"""Arrays and a JSON description in one safetensors file: the form of saved agents and checkpoints."""

import json
from typing import Any

import numpy as np
import safetensors
import safetensors.numpy

from chain_reaction_env.files import FilePath, Format, write_atomically

Tensors = dict[str, np.ndarray]
AGENT = Format("agent", version=1, max_megabytes=1024)
_KEY = "chain_reaction"


def save_tensors(path: FilePath, form: Format, tensors: Tensors, about: dict[str, Any], overwrite: bool) -> None:
    arrays = {name: np.asarray(array, order="C") for name, array in tensors.items()}
    write_atomically(path, safetensors.numpy.save(arrays, {_KEY: json.dumps(form.header | about)}), overwrite)


def load_tensors(path: FilePath, form: Format) -> tuple[Tensors, dict[str, Any]]:
    form.check_size(path)
    try:
        with safetensors.safe_open(path, "numpy") as file:
            about = json.loads((file.metadata() or {}).get(_KEY, "{}"))
            form.check_header(about)
            return {name: file.get_tensor(name) for name in file.keys()}, about  # noqa: SIM118
    except safetensors.SafetensorError as error:
        raise ValueError(f"damaged, cut off or not a safetensors file ({error})") from None
