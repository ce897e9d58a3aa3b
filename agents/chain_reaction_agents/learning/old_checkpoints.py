"""Converting the settings and status in the checkpoints of earlier releases to the current format."""

from typing import Any

from chain_reaction_env import Rules


def upgrade_settings(stored: dict[str, Any], version: int) -> dict[str, Any]:
    settings = dict(stored)
    if version < 2:
        settings = _from_version_1(settings)
    if version < 4:
        settings = _from_version_2_or_3(settings)
    return settings


def upgrade_status(stored: dict[str, Any]) -> dict[str, Any]:
    """Fill in the training times, which were not stored before version 4.

    The total times stand in for them, although the totals include the time spent on measuring the learning curve.
    """
    return {"training_seconds": stored["seconds"], "training_cpu_seconds": stored.get("cpu_seconds", 0)} | stored


def _from_version_1(settings: dict[str, Any]) -> dict[str, Any]:
    """Convert the settings of version 1, which stored the same few setting names for every algorithm.

    Drop the names that this run's algorithm does not use. If the algorithm is "value", also add the settings that
    version 1 hard-coded.
    """
    unused = [] if settings["algo"] == "policy" else ["teacher"]
    if settings["algo"] == "value":
        rules = Rules.parse(settings["rules"])
        # Do not replace this with `sizing.allows_large_steps`. That function may change, but version 1's rule must not.
        is_small_paper_board = rules.variant == "paper" and rules.cells <= 25
        rate, trace = (3.0, 0.7) if is_small_paper_board else (0.4, 0.4)
        settings |= {"units": 0, "learning_rate": rate, "trace": trace, "exploration": 0.1}
        unused += ["channels", "blocks"]
    return {name: value for name, value in settings.items() if name not in unused}


def _from_version_2_or_3(settings: dict[str, Any]) -> dict[str, Any]:
    """Convert the settings of version 2 or 3, in which every game was played out and `train` never used self-play."""
    if settings.get("observation") == "features":
        # Training may give up a game whose estimated value is beyond +-`decided`. With 1, no game is given up.
        settings["decided"] = 1
    if settings["algo"] == "ladder":  # the algorithm of `train`
        settings["self_play"] = 0
    return settings
