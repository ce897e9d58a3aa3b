"""The settings and the status in the checkpoints of earlier releases, as today's."""

from typing import Any

from chain_reaction_env import Rules


def todays_settings(stored: dict[str, Any], version: int) -> dict[str, Any]:
    settings = dict(stored)
    if version < 2:
        settings = _from_version_1(settings)
    if version < 4:
        settings = _from_version_3(settings)
    return settings


def todays_status(stored: dict[str, Any]) -> dict[str, Any]:
    """Before version 4, the time of training was not told from that of measuring."""
    return {"training_seconds": stored["seconds"], "training_cpu_seconds": stored.get("cpu_seconds", 0)} | stored


def _from_version_1(settings: dict[str, Any]) -> dict[str, Any]:
    """It stored the same few for every algorithm, and had the rest built in."""
    unused = [] if settings["algo"] == "policy" else ["teacher"]
    if settings["algo"] == "value":
        rules = Rules.parse(settings["rules"])
        # That release's own threshold, which stays whatever `sizing` says now
        rate, trace = (3.0, 0.7) if rules.variant == "paper" and rules.cells <= 25 else (0.4, 0.4)
        settings |= {"units": 0, "learning_rate": rate, "trace": trace, "exploration": 0.1}
        unused += ["channels", "blocks"]
    return {name: value for name, value in settings.items() if name not in unused}


def _from_version_3(settings: dict[str, Any]) -> dict[str, Any]:
    """Its runs played every game out, and `train` never played itself."""
    if settings.get("observation") == "features":
        settings["decided"] = 1
    if settings["algo"] == "ladder":
        settings["self_play"] = 0
    return settings
