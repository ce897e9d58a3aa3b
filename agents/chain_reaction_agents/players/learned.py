"""The code that learned agents share. Each such agent belongs to one set of rules, and is saved as one file."""

import functools
import math
from pathlib import Path
from typing import Any

from chain_reaction_env import Rules, __version__
from chain_reaction_env.game.variants import VARIANTS
from chain_reaction_env.plumbing.paths import FilePath
from chain_reaction_env.plumbing.wording import in_callers_words

from ..plumbing.outputs import write_file
from ..plumbing.tensor_files import AGENT, Tensors, pack_tensors

DATA = Path(__file__).parents[1] / "data"
# These two shipped agents can also play boards that they were not trained on. Each number is the size, in cells, of the
# largest board on which the agent beats depth-3 minimax.
_MOST_CELLS = {"value": 144, "ppo-features": 144}


class Learned:
    """A mixin for agents with trained weights. It checks the rules, and saves the agent."""

    kind: str
    name: str
    rules: Rules
    transfer = False  # whether the agent may play under rules that it was not trained for
    file: Path | None = None  # the file that the agent was loaded from

    def check_rules(self, rules: Rules) -> None:
        if rules != self.rules and not self.transfer:
            raise ValueError(
                f"agent {self.name!r} was trained for {self.rules} and cannot play {rules}: "
                "train one for those rules, or add transfer=true to its spec"
            )

    def shipped_weights(self, rules: Rules) -> str | None:
        """The name of the agent's weight file if that file comes with the package, or else None."""
        return self.file.stem if self.file and self.file.parent == DATA else None

    def contents(self) -> tuple[Tensors, dict[str, Any]]:
        """Return the weights, and a description of the architecture that they fit."""
        raise NotImplementedError

    def to_bytes(self, training: dict[str, Any] | None = None) -> bytes:
        """Return the bytes of the agent's file. `training` describes the run that produced the agent."""
        tensors, architecture = self.contents()
        about = {"kind": self.kind, "rules": str(self.rules), "architecture": architecture, "training": training}
        return pack_tensors(AGENT, tensors, about | {"package_version": __version__})

    def save(self, path: FilePath, overwrite: bool = False) -> None:
        """Write the agent to a file. The file's path can then be given wherever an agent is named."""
        write_file(path, AGENT.mark, self.to_bytes(), overwrite)


@functools.cache
def shipped_files(name: str) -> dict[Rules, Path]:
    """The weight files of the shipped agent `name`, keyed by the rules that each was trained for."""
    paths = sorted(DATA.glob(f"{name}-*.safetensors"), reverse=True)  # The order breaks ties in `_nearest_file`.
    paths_by_suffix = {path.stem.removeprefix(f"{name}-"): path for path in paths}
    # The pattern "ppo-*" also matches the files of `ppo-features`, giving suffixes such as "features-paper-5x5".
    # So keep only the suffixes that start with a variant, such as "paper-5x5".
    return {Rules.parse(text): path for text, path in paths_by_suffix.items() if text.partition("-")[0] in VARIANTS}


def ships_for(name: str, rules: Rules) -> bool:
    """Whether the shipped agent `name` plays `rules` without `transfer`."""
    if name in _MOST_CELLS:
        return rules.players == 2 and rules.cells <= _MOST_CELLS[name]
    return rules in shipped_files(name)


def shipped_file(name: str, rules: Rules, transfer: bool, command: str) -> Path:
    """Among the shipped weight files for the variant of `rules`, return the one whose board is nearest in size.

    If the board is too large, the error suggests training new weights with the subcommand `command`.
    """
    rules.require_two_players(f"agent {name!r}")
    if not transfer and not ships_for(name, rules):
        # "ladder" is the training method that the subcommand `train` runs.
        algo = "ladder" if command == "train" else name
        training = in_callers_words(f"train({algo!r}, rules='{rules}')", f"`chain-reaction {command} --rules {rules}`")
        raise ValueError(
            f"agent {name!r} has no weights that are known to be strong on over {_MOST_CELLS[name]} cells, and {rules} "
            f"has {rules.cells}: play `search` there, train weights with {training}, or add transfer=true to try anyway"
        )
    return _nearest_file(name, rules)


@functools.lru_cache(maxsize=64)
def _nearest_file(name: str, rules: Rules) -> Path:
    files = shipped_files(name)
    candidates = [trained_on for trained_on in files if trained_on.variant == rules.variant]
    # Sizes are compared by their ratio, so a board of half the size is as near as a board of twice the size.
    nearest = min(candidates, key=lambda trained_on: abs(math.log(trained_on.cells / rules.cells)))
    return files[nearest]
