"""The commands `train`, `selfplay` and `plot`. Each setting of an algorithm is a flag of `train` or `selfplay`."""

import dataclasses
import inspect
from collections import defaultdict
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Context, Exit, Option

from ..learning.settings import ALGORITHMS
from ..plumbing import marks
from .options import Json, Overwrite, claim_outputs, quoted, show

Out = Annotated[Path, Option(help="The run's folder: agent, checkpoint, learning curve and TensorBoard logs.")]
Resume = Annotated[bool, Option("--resume", help="Continue the run in --out with its own settings.")]
# "ladder" is the algorithm of `train`. It is PPO, in which the policy plays itself and ever deeper minimax.
# `selfplay` offers all the other algorithms.
_SELF_PLAY = [algo for algo in ALGORITHMS if algo != "ladder"]


def _note_on_defaults(by_algo: dict[str, dataclasses.Field[Any]], is_for_all: bool) -> str:
    """The end of a flag's help, which gives its default.

    `by_algo` is {algorithm: dataclass field}, for the algorithms that have this setting. `is_for_all` says whether all
    the command's algorithms have it.

    The result has a form such as " Default: 3." or " For ppo, klent: 3. For value: 5."
    """
    algos_by_default_value: dict[Any, list[str]] = defaultdict(list)
    for algo, field in by_algo.items():
        # Some settings have a different default for each kind of observation.
        by_observation = field.metadata.get("defaults", {})
        listed = ", ".join(f"{value} on {kind}" for kind, value in by_observation.items() if value is not None)
        default = listed or field.default
        algos_by_default_value[default].append(algo)
    if is_for_all and len(algos_by_default_value) == 1:
        [default] = algos_by_default_value.keys()
        return "" if default is None else f" Default: {default}."
    note = ""
    for default, algos in algos_by_default_value.items():
        note += f" For {', '.join(algos)}"
        note += "." if default is None else f": {default}."
    return note


def _add_setting_flags(*algorithms: str) -> Callable[[Callable[..., None]], Callable[..., None]]:
    """A decorator that gives a command one flag for each setting of the `algorithms`.

    Typer makes a flag for each parameter in a function's signature. So the decorator edits the signature, and replaces
    `**settings` with one named parameter for each setting.
    """
    fields: dict[str, dict[str, dataclasses.Field[Any]]] = defaultdict(dict)  # {setting's name: {algorithm: field}}
    for algo in algorithms:
        for field in dataclasses.fields(ALGORITHMS[algo]):
            fields[field.name][algo] = field

    def parameter(name: str, by_algo: dict[str, dataclasses.Field[Any]]) -> inspect.Parameter:
        # The flag takes its help text and its type from the first algorithm that has the setting.
        metadata = next(iter(by_algo.values())).metadata
        note = _note_on_defaults(by_algo, is_for_all=len(by_algo) == len(algorithms))
        option = Option(help=metadata["help"] + note)
        annotation = Annotated[metadata["type"] | None, option]  # type: ignore[valid-type]
        # A flag that is left out is None, and `_run` does not pass it on. So the algorithm's own default applies.
        return inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=annotation)

    def decorate(command: Callable[..., None]) -> Callable[..., None]:
        *own_flags, _ = inspect.signature(command).parameters.values()  # the last parameter is **settings
        flags = own_flags + [parameter(name, by_algo) for name, by_algo in fields.items()]
        command.__signature__ = inspect.Signature(flags)  # type: ignore[attr-defined]
        command.__annotations__ = {flag.name: flag.annotation for flag in flags}
        return command

    return decorate


@_add_setting_flags("ladder")
def train(
    out: Out = Path("runs/train"),
    resume: Resume = False,
    overwrite: Overwrite = False,
    as_json: Json = False,
    **settings: Any,
) -> None:
    """Train a policy by PPO, against itself and ever deeper minimax.

    With two players the policy sees features of the position that each move leads to, and training takes minutes.
    With --observation planes it sees only the board, and training takes hours.

    Ctrl-C saves a checkpoint and stops. The trained agent is OUT/agent.safetensors, which you can give to the other
    commands. This command needs the train extra.
    """
    _run("train", "ladder", out, resume, overwrite, as_json, settings)


@_add_setting_flags(*_SELF_PLAY)
def selfplay(
    algo: Annotated[str | None, Option(help=f"The algorithm: {', '.join(_SELF_PLAY)}. Default: value.")] = None,
    out: Out = Path("runs/selfplay"),
    resume: Resume = False,
    overwrite: Overwrite = False,
    as_json: Json = False,
    **settings: Any,
) -> None:
    """Train an agent on games against itself.

    The algorithm `value` learns a value function for alpha-beta search, and overtakes the paper's agents within a
    minute. The other algorithms train a neural network, and need the train extra: `alphazero` learns by tree search,
    `klent` learns with no search, `ppo` plays its past versions, and `policy` learns from a searching teacher.

    Ctrl-C saves a checkpoint and stops. The trained agent is OUT/agent.safetensors, which you can give to the other
    commands.
    """
    from chain_reaction_env.plumbing.checks import one_of

    if algo is not None:
        algo = one_of("--algo", algo, _SELF_PLAY)
    elif not resume:  # a resumed run keeps its own algorithm
        algo = "value"
    _run("selfplay", algo, out, resume, overwrite, as_json, settings)


def plot(
    context: Context,
    runs: Annotated[list[Path], Argument(help="The runs' folders.")],
    out: Annotated[Path, Option(help="The new picture: .png, .svg or .pdf.")] = Path("curves.png"),
    by: Annotated[
        str, Option(help="The horizontal axis: steps, minutes (summed over all cores) or wall_minutes (by the clock).")
    ] = "steps",
    overwrite: Overwrite = False,
) -> None:
    """Compare runs' learning curves. Runs that differ only in their seed share a line and a shaded interval."""
    from ..learning.curves.plotting import plot_runs

    claim_outputs(context, overwrite, (out, marks.PLOT))
    plot_runs(runs, out, by, overwrite=overwrite)
    print(f"Wrote {out}")


def _run(
    command: str, algo: str | None, out: Path, resume: bool, overwrite: bool, as_json: bool, flags: dict[str, Any]
) -> None:
    """Do the training for `train` or `selfplay`, and print a summary with the commands to try next."""
    from ..arena.ratings.ladder import elo_name, has_ladder
    from ..learning.run import Run
    from ..sizing import yardstick

    given = {name: value for name, value in (flags | {"algo": algo}).items() if value is not None}
    with Run(out, resume, overwrite, **given) as run:
        if run.complete:
            spent = f"{run.status.seconds / 60:.1f} minutes and {run.status.steps:,} steps"
            raise ValueError(f"this run has spent its budget, with {spent}: give a larger total --minutes or --steps")
        finished = run.train(progress=True)
    status = run.status
    lines = [f"{'Trained' if finished else 'Stopped after'} {status.steps:,} steps in {status.seconds:,.0f} seconds."]
    latest = status.curve[-1] if status.curve else {}  # the last point of the learning curve
    if "elo" in latest:
        against = yardstick(run.trainer.rules)  # the opponent that the curve is measured against
        scale = elo_name(run.trainer.rules)
        lines.append(f"Last measurement: {scale} {latest['elo']:+.0f}, and {latest['score']:.0%} against {against}.")
        if "empty_score" in latest:
            lines.append(f"From the empty board: {latest['empty_score']:.0%}.")
    # A scorecard needs built-in agents of known Elo, and `has_ladder` says whether these rules have them.
    next_command = "scorecard" if has_ladder(run.trainer.rules) else "evaluate"
    if run.picture_path.exists():
        lines.append(f"Learning curve: {run.picture_path}")
    lines.append(f"Evaluate it:    chain-reaction {next_command} {quoted(run.agent_path)}")
    if not finished:
        lines.append(f"Continue:       chain-reaction {command} --resume --out {quoted(out)}")
    summary = {"agent": str(run.agent_path), "finished": finished, "steps": status.steps, "seconds": status.seconds}
    show("\n".join(lines), summary | {"curve": status.curve}, as_json)
    if not finished:
        raise Exit(130)  # the usual exit status after Ctrl-C
