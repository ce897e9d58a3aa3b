"""What learned agents have in common: they belong to one set of rules, and are saved as one file."""

import functools
from pathlib import Path
from typing import Any

from chain_reaction_env import Rules, __version__
from chain_reaction_env.game.variants import VARIANTS
from chain_reaction_env.plumbing.outputs import write_file
from chain_reaction_env.plumbing.paths import FilePath
from chain_reaction_env.plumbing.wording import in_callers_words

from ..plumbing.tensor_files import AGENT, Tensors, packed_tensors

DATA = Path(__file__).parents[1] / "data"


class Learned:
    kind: str
    name: str
    rules: Rules
    transfer = False  # whether it may play other rules than it was trained for

    def check_rules(self, rules: Rules) -> None:
        if rules != self.rules and not self.transfer:
            raise ValueError(
                f"agent {self.name!r} was trained for {self.rules} and cannot play {rules}: "
                "train one for those rules, or add transfer=true to its spec"
            )

    def contents(self) -> tuple[Tensors, dict[str, Any]]:
        """The weights, and the architecture that they fit."""
        raise NotImplementedError

    def packed(self, training: dict[str, Any] | None = None) -> bytes:
        """The content of its file. `training` describes the run that it comes from."""
        tensors, architecture = self.contents()
        about = {"kind": self.kind, "rules": str(self.rules), "architecture": architecture, "training": training}
        return packed_tensors(AGENT, tensors, about | {"package_version": __version__})

    def save(self, path: FilePath, overwrite: bool = False) -> None:
        """The path is then an agent spec."""
        write_file(path, AGENT.mark, self.packed(), overwrite)


@functools.cache
def shipped(name: str) -> dict[Rules, Path]:
    """The files of a shipped agent, by rules."""
    paths = sorted(DATA.glob(f"{name}-*.safetensors"), reverse=True)
    names = {path.stem.removeprefix(f"{name}-"): path for path in paths}  # `ppo` must not take `ppo-features`
    return {Rules.parse(rules): path for rules, path in names.items() if rules.partition("-")[0] in VARIANTS}


def shipped_file(name: str, rules: Rules, transfer: bool, command: str) -> Path:
    """With `transfer`, rules that have none get that of their variant's usual board. `command` trains another."""
    rules.require_two_players(f"agent {name!r}")
    files = shipped(name)
    if rules not in files and not transfer:
        algo = "ladder" if command == "train" else name
        training = in_callers_words(f"train({algo!r}, rules='{rules}')", f"`chain-reaction {command} --rules {rules}`")
        raise ValueError(
            f"agent {name!r} ships for {', '.join(map(str, files))}, not {rules}: "
            f"add transfer=true, or train one with {training}"
        )
    return files.get(rules) or files[Rules.parse(rules.variant)]
