"""The settings of a training run. A checkpoint stores them, so a resumed run needs none."""

import dataclasses
from dataclasses import dataclass

from chain_reaction_env import Rules
from chain_reaction_env.checks import one_of, positive, whole, within
from chain_reaction_env.threads import MAX_THREADS

from ..players.limits import MAX_BLOCKS, MAX_CHANNELS

ALGORITHMS = ("ladder", "value", "ppo", "policy")  # "ladder" is the `train` command
DEFAULT_MINUTES = 10
CHANGEABLE = ("minutes", "steps", "threads", "save_every")  # on resuming


@dataclass
class Settings:
    algo: str = "value"
    rules: str = "paper-5x5"
    minutes: float | None = None  # the run ends when either budget is spent
    steps: int | None = None  # positions learned from
    seed: int = 0
    threads: int | None = None  # by default all cores
    save_every: float = 20  # seconds between checkpoints
    channels: int = 32  # the size of a neural network
    blocks: int = 3
    teacher: str | None = None  # for "policy"

    def __post_init__(self) -> None:
        self.algo = one_of("algo", self.algo, ALGORITHMS)
        self.rules = str(Rules.parse(self.rules))
        if self.minutes is None and self.steps is None:
            self.minutes = DEFAULT_MINUTES
        if self.minutes is not None:
            positive("minutes", self.minutes, 10**6)
        if self.steps is not None:
            whole("steps", self.steps, 1, 10**15)
        if self.threads is not None:
            whole("threads", self.threads, 1, MAX_THREADS)
        within("save_every", self.save_every, 0, 10**6)
        whole("seed", self.seed, 0, 2**31 - 1)
        whole("channels", self.channels, 4, MAX_CHANNELS)
        whole("blocks", self.blocks, 1, MAX_BLOCKS)
        if self.teacher and self.algo != "policy":
            raise ValueError("only --algo policy has a teacher")

    def resumed_with(self, given: dict[str, object]) -> "Settings":
        """These settings with a new budget or thread count. Any other change is refused."""
        budget = {"minutes": None, "steps": None} if given.keys() & {"minutes", "steps"} else {}
        new = dataclasses.replace(self, **budget | given)  # type: ignore[arg-type]
        for name in given.keys() - CHANGEABLE:
            if getattr(new, name) != getattr(self, name):
                raise ValueError(f"this run has {self._flag(name)}, which cannot change on resuming")
        return new

    def _flag(self, name: str) -> str:
        value = getattr(self, name)
        return "the algorithm of `chain-reaction train`" if value == "ladder" else f"--{name} {value}"
