"""The project's neural networks: a folder for each, and this list, which everything else asks.

A folder has three files. `module.py` is the network in PyTorch, for learning. `compiled.py` loads its weights and
plays without PyTorch. `policy.py` is the same as a policy for Stable-Baselines3, whose saved models record that path.
"""

import pkgutil
from typing import Any, NamedTuple


class Network(NamedTuple):
    folder: str
    classes: dict[str, str]  # by file
    observations: tuple[str, ...]  # the kinds that it can be made for, the usual one first
    size: tuple[str, ...]  # its arguments, which are also settings of a training run

    def load(self, file: str) -> Any:
        """The class of its "module", "compiled" or "policy". Two of those need PyTorch, so none is imported before."""
        return pkgutil.resolve_name(f"{self.path(file)}:{self.classes[file]}")

    def path(self, file: str) -> str:
        return f"{__name__}.{self.folder}.{file}"


# By the `kind` in a saved agent's file
NETWORKS = {
    "network": Network(
        folder="board",
        classes={"module": "BoardNetwork", "compiled": "CompiledBoardNetwork", "policy": "BoardPolicy"},
        observations=("planes",),
        size=("channels", "blocks"),
    ),
    "moves": Network(
        folder="move",
        classes={"module": "MoveNetwork", "compiled": "CompiledMoveNetwork", "policy": "MovePolicy"},
        observations=("features-v2", "features"),
        size=("width", "layers"),
    ),
}


def network_for(observation: str) -> Network:
    return next(network for network in NETWORKS.values() if observation in network.observations)
