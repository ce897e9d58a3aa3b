"""The project's neural networks. Each has its own folder, and other code finds them through `NETWORKS`.

A folder has three main files. `module.py` is the network in PyTorch, for learning. `compiled.py` loads the
network's weights and plays without PyTorch. `policy.py` wraps the network as a policy for Stable-Baselines3. A saved
Stable-Baselines3 model records the import path of that `policy.py`, and needs the same path in order to load.
"""

import pkgutil
from typing import Any, NamedTuple


class Network(NamedTuple):
    """Describes one kind of network: where its code is, and what it takes."""

    folder: str
    classes: dict[str, str]  # the name of the class in each of the three files
    observations: tuple[str, ...]  # the kinds of observation that it can take, with the usual kind first
    size_arguments: tuple[str, ...]  # the arguments that set its size, which are also settings of a training run

    def load(self, file: str) -> Any:
        """Import and return the class in `file`, which is "module", "compiled" or "policy".

        "module" and "policy" need PyTorch, so no file is imported until it is asked for.
        """
        return pkgutil.resolve_name(f"{self.path(file)}:{self.classes[file]}")

    def path(self, file: str) -> str:
        """The import path of `file`, such as "chain_reaction_agents.networks.board.policy"."""
        return f"{__name__}.{self.folder}.{file}"


# The keys are the values of `kind` in a saved agent's file.
NETWORKS = {
    "network": Network(
        folder="board",
        classes={"module": "BoardNetwork", "compiled": "CompiledBoardNetwork", "policy": "BoardPolicy"},
        observations=("planes",),
        size_arguments=("channels", "blocks"),
    ),
    "moves": Network(
        folder="move",
        classes={"module": "MoveNetwork", "compiled": "CompiledMoveNetwork", "policy": "MovePolicy"},
        observations=("features-v2", "features"),
        size_arguments=("width", "layers"),
    ),
}


def network_for(observation: str) -> Network:
    return next(network for network in NETWORKS.values() if observation in network.observations)
