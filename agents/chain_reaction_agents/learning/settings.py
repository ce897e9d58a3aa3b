"""The settings that a training run saves: one class for each algorithm. Each field is also a command-line flag.

This module imports nothing heavy at the top, because it is loaded just to print the help of a command.

The neural networks see one of two sorts of observation: "planes", which show only the board, or "features", which
describe each move.
"""

import dataclasses
from dataclasses import dataclass
from functools import partial
from typing import Any, ClassVar

from ..networks import NETWORKS, network_for

DEFAULT_MINUTES = 10
MAX_GIGABYTES = 16  # the limit for each of a run's largest arrays (see `Settings.buffers`)
# The settings that may change when a run is resumed
CHANGEABLE = {"minutes", "steps", "threads", "save_every", "eval_every", "device", "cluster"}
_RATE = "The peak learning rate. The rate falls as the budget is spent."
_EMPTY_SHARE = "The share of games that start from the empty board. The others start from balanced openings."
_TRACE = "Lambda of TD(lambda) and GAE: how far a target looks ahead."
_VALUE_WEIGHT = "The weight of the value loss. The policy loss has weight 1."
# The defaults of PPO on features when the rules are "chaotic", which means that games are long and are decided by a few
# huge chain reactions (see `sizing.is_chaotic`). A game's result then says little about how good each move was, and
# self-play teaches less than on other rules.
_CHAOTIC_DEFAULTS = {"trace": 0.3, "entropy": 0.01, "self_play": 0.0}
# PPO may give up a game whose result seems clear (the setting `decided`). On chaotic rules, it does so by default only
# if at least this many games are played side by side. Otherwise too few games would be played to the end, and the
# learner might never see the losses that correct its over-optimistic values.
_MIN_GAMES_FOR_GIVING_UP = 512


def number(default: float | None, low: float, high: float, meaning: str) -> Any:
    """A numeric setting from `low` to `high`, with `meaning` as its help.

    The setting is an integer if both limits are integers.
    """
    kind = int if isinstance(low, int) and isinstance(high, int) else float
    return dataclasses.field(default=default, metadata={"help": meaning, "type": kind, "range": (low, high)})


def by_observation(planes: float | None, features: float | None, low: float, high: float, meaning: str) -> Any:
    """A `number` with one default for planes and another for features.

    A default of None means that the setting does not apply to that observation.
    """
    defaults = {"planes": planes, "features": features}
    return dataclasses.field(default=None, metadata={**number(None, low, high, meaning).metadata, "defaults": defaults})


def text(default: str | None, meaning: str) -> Any:
    """A text setting, with `meaning` as its help."""
    return dataclasses.field(default=default, metadata={"help": meaning, "type": str})


# Settings that several algorithms have. Each algorithm passes its own default, as in `_rate(0.01)`.
_rate = partial(number, low=0.0, high=100.0, meaning=_RATE)
_trace = partial(number, low=0.0, high=1.0, meaning=_TRACE)
_empty_share = partial(number, low=0.0, high=0.99, meaning=_EMPTY_SHARE)
_value_weight = partial(number, low=0.0, high=1e4, meaning=_VALUE_WEIGHT)


# The settings classes, by the algorithm's name. Each subclass of `Settings` that sets `algo` registers itself here.
ALGORITHMS: dict[str, type["Settings"]] = {}


@dataclass
class Settings:
    """The settings that every algorithm has."""

    algo: ClassVar[str]
    trainer: ClassVar[str]  # The trainer's "module:class" in this folder. It is imported only when a run starts.
    allows_more_players: ClassVar[bool] = False  # whether it can learn games of three or more players

    rules: str = text("paper-5x5", "The rules: an id, or text such as classic-9x6, classic-9x6-4p or paper-5x5-lost.")
    # Each `number` takes the default, the lowest and highest values that are allowed, and the help. A default of None
    # means that the setting is optional, or that its default is worked out later, usually by `defaults_for`.
    minutes: float | None = number(
        None, 1e-6, 1e6, "The time budget, including any time already spent. It is 10 unless --steps is given."
    )
    steps: int | None = number(None, 1, 10**15, "A budget of positions, rounded up to whole updates.")
    seed: int = number(0, 0, 2**31 - 1, "Fixes every random choice.")
    threads: int | None = number(None, 1, 256, "The number of threads. By default one for each core.")
    init: str | None = text(None, "Start from this saved or shipped agent, which may be for other rules.")
    eval_every: int | None = number(
        None, 1, 10**15, "Steps between points of the learning curve. By default a run has about 20 points."
    )
    save_every: float = number(20.0, 0.0, 1e6, "Seconds between checkpoints.")

    def __init_subclass__(cls) -> None:
        if "algo" in vars(cls):
            ALGORITHMS[cls.algo] = cls

    def __post_init__(self) -> None:
        from chain_reaction_env import Rules
        from chain_reaction_env.game.rules import as_rules

        self.rules = str(as_rules(self.rules))
        if not self.allows_more_players:
            Rules.parse(self.rules).require_two_players(f"the algorithm {self.algo}")
        if self.minutes is None and self.steps is None:
            self.minutes = DEFAULT_MINUTES
        self._check_fields()  # first, because the defaults below are worked out from these fields
        for name, default in self.defaults_for(Rules.parse(self.rules)).items():
            if getattr(self, name) is None:
                setattr(self, name, default)
        for names, size in self.buffers(Rules.parse(self.rules).cells).items():
            if size > MAX_GIGABYTES * 2**30:
                raise ValueError(
                    f"with these {names}, a run on {self.rules} would need {size / 2**30:,.0f} GB, "
                    f"and the limit is {MAX_GIGABYTES} GB: choose smaller ones"
                )

    def _check_fields(self) -> None:
        from chain_reaction_env.agents.sources import as_text, is_spec
        from chain_reaction_env.plumbing.checks import whole, within

        for field in dataclasses.fields(self):
            value = getattr(self, field.name)
            kind = field.metadata["type"]
            if value is None and field.default is None:
                continue
            if kind is int:
                value = whole(field.name, value, *field.metadata["range"])
            elif kind is float:
                value = within(field.name, value, *field.metadata["range"])
            elif is_spec(value):  # text or a path
                value = as_text(value)
            else:
                raise ValueError(f"{field.name} must be text, not {value!r}")
            setattr(self, field.name, value)

    def buffers(self, cells: int) -> dict[str, int]:
        """The rough sizes in bytes of the run's largest arrays. Each key names the settings that decide that size."""
        return {}

    def defaults_for(self, rules: Any) -> dict[str, Any]:
        """The defaults that depend on the rules, for the settings that were left as None."""
        return {}

    def stored(self) -> dict[str, Any]:
        return {"algo": self.algo, **dataclasses.asdict(self)}

    def for_resuming(self, given: dict[str, Any]) -> "Settings":
        """The settings for resuming this run. `given` may change only the settings in `CHANGEABLE`."""
        from chain_reaction_env.plumbing.checks import one_of
        from chain_reaction_env.plumbing.wording import in_callers_words, setting

        if "algo" in given and one_of("algo", given["algo"], ALGORITHMS) != self.algo:
            own_algo = setting("algo", self.algo)
            if self.algo == "ladder":
                own_algo = in_callers_words(own_algo, "the algorithm of `chain-reaction train`")
            raise ValueError(f"this run has {own_algo}, which cannot change on resuming")
        # A new budget, in minutes or in steps, replaces both of the old limits.
        budget: dict[str, Any] = {"minutes": None, "steps": None} if given.keys() & {"minutes", "steps"} else {}
        # The stored cluster and device are dropped, because they may no longer exist.
        kept = {name: value for name, value in self.stored().items() if name not in ("cluster", "device")}
        new = make_settings(**(kept | budget | given))
        for name in given.keys() - CHANGEABLE - {"algo"}:
            if getattr(new, name) != getattr(self, name):
                raise ValueError(f"this run has {setting(name, getattr(self, name))}, which cannot change on resuming")
        return new


@dataclass
class ValueSettings(Settings):
    """The settings for a value network, which learns by TD(lambda) from games against itself."""

    algo = "value"
    trainer = "value:ValueTrainer"

    learning_rate: float = _rate(None)
    units: int = number(32, 0, 256, "Units in the hidden layer: a multiple of 16.")
    hidden_rate: float = number(0.1, 0.0, 100.0, "The hidden layer's peak learning rate.")
    trace: float = _trace(0.7)
    exploration: float = number(None, 0.0, 1.0, "Epsilon: the share of random moves.")
    empty_share: float = _empty_share(0.2)

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.units % 16:  # The compiled code works on 16 units at a time.
            raise ValueError(f"units must be a multiple of 16, not {self.units}")

    def defaults_for(self, rules: Any) -> dict[str, Any]:
        from ..sizing import allows_large_steps

        if allows_large_steps(rules):
            return {"learning_rate": 3.0, "exploration": 0.1}
        return {"learning_rate": 1.0, "exploration": 0.03}


@dataclass
class NetworkSettings(Settings):
    """The settings that all the PyTorch trainers share."""

    channels: int = number(32, 4, 512, "The network's width.")
    blocks: int = number(3, 1, 64, "The network's depth.")
    device: str = text("auto", "Where PyTorch runs: auto, cpu, cuda, cuda:N or mps.")
    learning_rate: float = _rate(0.01)
    momentum: float = number(0.9, 0.0, 0.999, "The optimiser's momentum.")
    weight_decay: float = number(0.01, 0.0, 10.0, "The optimiser's weight decay.")
    games: int = number(None, 1, 2**20, "Games played side by side, often called num_envs.")
    batch: int = number(None, 2, 2**20, "The minibatch size: positions in a gradient step.")

    def defaults_for(self, rules: Any) -> dict[str, Any]:
        from ..sizing import network_batch

        return dict.fromkeys(("games", "batch"), network_batch(rules))

    def _activation_bytes(self, cells: int) -> int:
        """The bytes of activations that the network on planes keeps for one batch."""
        return 16 * self.batch * cells * self.channels * self.blocks


@dataclass
class PPOSettings(NetworkSettings):
    allows_more_players = True
    usual_observation: ClassVar[str]  # the default observation with two players

    observation: str = text(
        None,
        "What the network sees: features-v2, features or planes. With two players, `train` defaults to features-v2.",
    )
    # Each `by_observation` takes the default for planes, the default for features, the two limits, and the help.
    channels: int = by_observation(32, None, 4, 512, "The network's width.")
    blocks: int = by_observation(3, None, 1, 64, "The network's depth.")
    width: int = by_observation(None, 64, 4, 512, "Units in each hidden layer.")
    layers: int = by_observation(None, 2, 1, 64, "Hidden layers.")
    learning_rate: float = by_observation(6e-3, 0.01, 0.0, 100.0, _RATE)
    rollout: int = number(16, 1, 10**4, "Steps of each game between updates, often called n_steps.")
    epochs: int = number(1, 1, 100, "Passes over each rollout.")
    discount: float = by_observation(0.97, 1.0, 0.0, 1.0, "Gamma: what a reward is worth if it comes one step later.")
    trace: float = by_observation(0.6, 0.6, 0.0, 1.0, _TRACE)
    entropy: float = by_observation(0.01, 0.05, 0.0, 10.0, "The weight of the policy's entropy.")
    clip: float = by_observation(0.2, 0.3, 1e-3, 10.0, "PPO's clip range: how far an update may move a probability.")
    value_weight: float = by_observation(0.5, 100.0, 0.0, 1e4, _VALUE_WEIGHT)
    shaping: float = by_observation(
        5.0,
        0.0,
        0.0,
        1e3,
        "The scale of reward shaping: the worth of a lead of one orb per cell, where a win is worth 1.",
    )
    decided: float = by_observation(
        None,
        0.7,
        0.0,
        1.0,
        "A game may be stopped early once its estimated value is above this, or below minus this. 1 stops no game.",
    )
    empty_share: float = by_observation(0.8, 0.2, 0.0, 0.99, _EMPTY_SHARE)

    def defaults_for(self, rules: Any) -> dict[str, Any]:
        """Set `self.observation`, and return the defaults for that observation and these rules."""
        from ..sizing import batch_on_features, is_chaotic

        self.observation = self._observation_for(rules)
        kind = "planes" if self.observation == "planes" else "features"
        fields = [field for field in dataclasses.fields(self) if "defaults" in field.metadata]
        defaults = super().defaults_for(rules)
        defaults |= {field.name: field.metadata["defaults"][kind] for field in fields}  # see `by_observation`
        if kind == "features":
            size = batch_on_features(rules, self.steps, self.minutes)
            defaults |= {"games": size, "batch": size}
        if kind == "features" and is_chaotic(rules):
            defaults |= {name: value for name, value in _CHAOTIC_DEFAULTS.items() if name in defaults}
            if (self.games or defaults["games"]) < _MIN_GAMES_FOR_GIVING_UP:
                defaults["decided"] = 1.0  # No game is given up.
        return defaults

    def buffers(self, cells: int) -> dict[str, int]:
        if self.observation == "planes":
            learning_bytes = self._activation_bytes(cells)
        else:
            learning_bytes = 4 * self.batch * cells * (128 + 2 * self.width * self.layers)
        playing_bytes = self.games * self.rollout * (400 + 4 * cells) + 50 * self.games * cells
        return {"games and rollout": playing_bytes, "batch and network": learning_bytes}

    def _observation_for(self, rules: Any) -> str:
        """Choose the kind of observation.

        If the user set `observation`, that is the choice. If the user set only the network's size, then `channels` or
        `blocks` means planes, and `width` or `layers` means features. If the user set neither, the choice is
        `usual_observation`, or planes if there are more than two players.
        """
        from chain_reaction_env.game.observations import kind_name
        from chain_reaction_env.plumbing.checks import one_of
        from chain_reaction_env.plumbing.wording import argument

        networks_given = []  # the networks whose size was given
        for network in NETWORKS.values():
            if any(getattr(self, name) is not None for name in network.size_arguments):
                networks_given.append(network)
        if self.observation:
            wanted = self.observation
        elif networks_given:
            # Take that network's usual observation. If both networks were sized, the loop below raises an error.
            wanted = networks_given[0].observations[0]
        else:
            wanted = self.usual_observation if rules.players == 2 else "planes"
        known = [kind for network in NETWORKS.values() for kind in network.observations]
        kind = one_of("observation", wanted, known)
        for network in networks_given:
            if kind not in network.observations:
                wrong_settings = " and ".join(map(argument, network.size_arguments))
                right_settings = " and ".join(map(argument, network_for(kind).size_arguments))
                raise ValueError(
                    f"{wrong_settings} size the network for {network.observations[0]}: for {kind}, use {right_settings}"
                )
        return kind_name(kind, rules)


@dataclass
class LadderSettings(PPOSettings):
    """The settings of `chain-reaction train`: PPO against a "ladder" of ever deeper minimax opponents."""

    algo = "ladder"
    trainer = "ppo:LadderTrainer"
    usual_observation = "features-v2"

    promotion: float = by_observation(
        0.85, 0.3, 0.0, 1.0, "The share of the last 300 games that the learner must win to face a deeper minimax."
    )
    self_play: float = by_observation(0.0, 0.75, 0.0, 1.0, "The share of games in which the learner plays both sides.")
    deepest: int = number(
        None, 0, 20, "The depth of the last minimax opponent. By default 5, or 3 on classic and large boards."
    )

    def defaults_for(self, rules: Any) -> dict[str, Any]:
        from ..sizing import top_of_curriculum

        if self.self_play:
            rules.require_two_players("self_play")
        return super().defaults_for(rules) | {"deepest": top_of_curriculum(rules)}


@dataclass
class PoolSettings(PPOSettings):
    """The settings of PPO against a pool of the learner's own past versions."""

    algo = "ppo"
    trainer = "ppo:PoolTrainer"
    usual_observation = "planes"

    pool_size: int = number(24, 1, 1000, "Past versions that are kept as opponents.")
    pool_every: int = number(9, 1, 10**6, "Updates between new members of the pool.")
    temperature: float = number(1.5, 0.0, 100.0, "The temperature at which self-play samples its moves.")


@dataclass
class PolicySettings(NetworkSettings):
    """The settings for a network that learns to imitate a "teacher", which is an agent that grades moves by search."""

    algo = "policy"
    trainer = "policy:PolicyTrainer"

    teacher: str | None = text(
        None, "The teacher: search, value or a saved value agent. By default the stronger of search and value."
    )
    temperature: float = number(0.15, 1e-3, 100.0, "The temperature at which self-play samples its moves.")
    sharpness: float = number(0.25, 1e-3, 100.0, "The temperature of the teacher's preferences, in log-odds.")
    value_weight: float = _value_weight(20.0)
    empty_share: float = _empty_share(0.1)

    def defaults_for(self, rules: Any) -> dict[str, Any]:
        # A gradient step takes one position from each of `batch` games. With 16 times that many games, each game is
        # used in only one step out of 16.
        return super().defaults_for(rules) | {"games": 16 * super().defaults_for(rules)["batch"]}

    def buffers(self, cells: int) -> dict[str, int]:
        return {"games": 16 * self.games * cells, "batch and network": self._activation_bytes(cells)}


@dataclass
class SelfPlaySettings(NetworkSettings):
    """The settings that AlphaZero and KLENT share."""

    cluster: str | None = text(None, "The address of a Dask scheduler, whose workers then play.")
    rollout: int = number(8, 1, 10**4, "Steps of each game between updates, often called n_steps.")
    trace: float = _trace(0.6)
    value_weight: float = _value_weight(10.0)
    empty_share: float = _empty_share(0.05)
    window: int = number(25_000, 1, 10**8, "The replay buffer's size, in positions.")
    reuse: float = number(1.5, 0.01, 1e3, "The replay ratio: how often each position is learned from.")

    def buffers(self, cells: int) -> dict[str, int]:
        sample = 100 + 24 * cells  # bytes for one sample, including its copy when it is drawn
        return {
            "games and rollout": self.games * self.rollout * sample,
            "window": self.window * sample,
            "batch and network": self._activation_bytes(cells),
        }


@dataclass
class AlphaZeroSettings(SelfPlaySettings):
    algo = "alphazero"
    trainer = "selfplay:AlphaZeroTrainer"

    simulations: int = number(16, 1, 10**5, "The search's simulations for each move of self-play.")
    considered: int = number(8, 1, 400, "The most moves that the search looks at in its root position.")
    value_scale: float = number(0.5, 0.0, 100.0, "How much the search trusts values over the policy.")
    move_weight: float = number(0.0, 0.0, 1e4, "The weight of the loss on the values of visited moves.")

    def defaults_for(self, rules: Any) -> dict[str, Any]:
        return super().defaults_for(rules) | {"batch": super().defaults_for(rules)["games"] // 2}

    def buffers(self, cells: int) -> dict[str, int]:
        return super().buffers(cells) | {"games and simulations": 16 * self.games * self.simulations * cells}


@dataclass
class KlentSettings(SelfPlaySettings):
    algo = "klent"
    trainer = "selfplay:KlentTrainer"

    rollout: int = number(16, 1, 10**4, "Steps of each game between updates, often called n_steps.")
    trace: float = _trace(0.3)
    value_weight: float = number(30.0, 0.0, 1e4, "The weight of the move-value loss. The other losses have weight 1.")
    # The buffer always keeps the latest rollout, so a `window` of 1 means that rollout alone.
    window: int = number(1, 1, 10**8, "The replay buffer's size, in positions.")
    reuse: float = number(0.35, 0.01, 1e3, "The replay ratio: how often each position is learned from.")
    priority: float = number(1.0, 0.0, 10.0, "Alpha of prioritised replay: how much large TD errors are preferred.")
    correction: float = number(
        0.5, 0.0, 1.0, "Beta of prioritised replay: the share of its bias that is corrected at first. It rises to 1."
    )
    entropy: float = number(0.03, 1e-6, 10.0, "The weight of the policy's entropy.")
    divergence: float = number(0.1, 0.0, 10.0, "The weight of the KL divergence from the last policy.")

    def defaults_for(self, rules: Any) -> dict[str, Any]:
        return super().defaults_for(rules) | {"games": 4 * super().defaults_for(rules)["batch"]}


def make_settings(algo: str, **given: Any) -> Settings:
    """Make the settings of the algorithm `algo`, and refuse any setting that it does not have."""
    from chain_reaction_env.plumbing.checks import one_of

    settings_class = ALGORITHMS[one_of("algo", algo, ALGORITHMS)]
    names = [field.name for field in dataclasses.fields(settings_class)]
    unknown = [name for name in given if name not in names]
    if unknown:
        raise ValueError(f"{settings_class.algo} has no setting {unknown[0]}: its settings are {', '.join(names)}")
    return settings_class(**given)
