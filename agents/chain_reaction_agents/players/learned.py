"""What learned agents have in common: they belong to one set of rules, and are saved as one file."""

from pathlib import Path
from typing import Any

from chain_reaction_env import Rules
from chain_reaction_env.files import FilePath

from ..tensor_files import AGENT, Tensors, save_tensors

DATA = Path(__file__).parents[1] / "data"


class Learned:
    kind: str
    rules: Rules

    def contents(self) -> tuple[Tensors, dict[str, Any]]:
        """The weights, and the architecture that they fit."""
        raise NotImplementedError

    def save(self, path: FilePath, overwrite: bool = False, training: dict[str, Any] | None = None) -> None:
        """The path is then an agent spec."""
        tensors, architecture = self.contents()
        about = {"kind": self.kind, "rules": str(self.rules), "architecture": architecture, "training": training}
        save_tensors(path, AGENT, tensors, about, overwrite)


def check_trained_for(name: str, trained: Rules, asked: Rules) -> None:
    if trained != asked:
        raise ValueError(f"agent {name!r} was trained for {trained} and cannot play {asked}: train one for those rules")


def shipped(name: str) -> dict[Rules, Path]:
    """The files of a shipped agent, by rules."""
    paths = sorted(DATA.glob(f"{name}-*.safetensors"), reverse=True)
    return {Rules.parse(path.stem.removeprefix(name + "-")): path for path in paths}
