"""`train` and `selfplay`."""

from pathlib import Path
from typing import Annotated, Any

from typer import Exit, Option

from .options import Json, OptionalRules, Threads, quoted, show

Out = Annotated[Path, Option(help="The run's folder: agent, checkpoint, learning curve and TensorBoard logs.")]
Resume = Annotated[bool, Option("--resume", help="Continue the run in --out with its own settings.")]
Minutes = Annotated[float | None, Option(help="The time budget, earlier sessions included. Default: 10.")]
Steps = Annotated[int | None, Option(help="A budget of positions, rounded up to whole updates.")]
TrainingSeed = Annotated[int | None, Option(help="Default: 0.")]
SaveEvery = Annotated[float | None, Option(help="Seconds between checkpoints. Default: 20.")]
Channels = Annotated[int | None, Option(help="The neural network's width. Default: 32.")]
Blocks = Annotated[int | None, Option(help="The neural network's depth. Default: 3.")]


def train(
    out: Out = Path("runs/train"),
    resume: Resume = False,
    rules: OptionalRules = None,
    minutes: Minutes = None,
    steps: Steps = None,
    seed: TrainingSeed = None,
    threads: Threads = None,
    save_every: SaveEvery = None,
    channels: Channels = None,
    blocks: Blocks = None,
    as_json: Json = False,
) -> None:
    """Train a policy with MaskablePPO against ever deeper minimax.

    Ctrl-C saves a checkpoint and stops. OUT/agent.safetensors is an agent for every other command. Needs
    the train extra.
    """
    _run("train", algo="ladder", **locals())


def selfplay(
    algo: Annotated[str | None, Option(help="value (default), ppo or policy.")] = None,
    out: Out = Path("runs/selfplay"),
    resume: Resume = False,
    rules: OptionalRules = None,
    minutes: Minutes = None,
    steps: Steps = None,
    seed: TrainingSeed = None,
    threads: Threads = None,
    save_every: SaveEvery = None,
    channels: Channels = None,
    blocks: Blocks = None,
    teacher: Annotated[str | None, Option(help="For policy: search, value or a saved value agent.")] = None,
    as_json: Json = False,
) -> None:
    """Learn from games against itself.

    value learns a value function for alpha-beta, and passes the paper's agent within a minute. ppo runs
    MaskablePPO against its past versions. policy teaches a network the choices of a search.

    Ctrl-C saves a checkpoint and stops. OUT/agent.safetensors is an agent for every other command. Needs
    the train extra.
    """
    _run("selfplay", **locals())


def _run(command: str, out: Path, resume: bool, as_json: bool, **flags: Any) -> None:
    from chain_reaction_env.checks import one_of

    from ..learning.run import CURVE_FILE, train

    if command == "selfplay" and flags["algo"] is not None:
        one_of("--algo", flags["algo"], ("value", "ppo", "policy"))
    run = train(
        out=out, resume=resume, progress=True, **{name: value for name, value in flags.items() if value is not None}
    )
    finished, status = run.finished, run.status
    lines = [f"{'Trained' if finished else 'Stopped after'} {status.steps:,} steps in {status.seconds:,.0f} seconds."]
    if (out / CURVE_FILE).exists():
        lines.append(f"Learning curve: {out / CURVE_FILE}")
    lines.append(f"Evaluate it:    chain-reaction evaluate {quoted(run.agent_path)}")
    if not finished:
        lines.append(f"Continue:       chain-reaction {command} --resume --out {quoted(out)}")
    summary = {"agent": str(run.agent_path), "finished": finished, "steps": status.steps, "seconds": status.seconds}
    show("\n".join(lines), summary | {"curve": status.curve}, as_json)
    if not finished:
        raise Exit(130)
