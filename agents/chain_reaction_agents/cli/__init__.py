"""The `chain-reaction` command. Commands import what they need when they run, so `--help` is quick."""

import io
import sys
import warnings
from typing import Annotated

import typer

from ..plumbing.interrupts import sigterm_as_ctrl_c
from . import compiling, games, learning, matches, solving, studies

_TRACEBACK = "--traceback"

app = typer.Typer(
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
for _command in (
    learning.train,
    learning.selfplay,
    learning.plot,
    studies.scorecard,
    matches.evaluate,
    matches.tournament,
    studies.compare,
    studies.exploit,
    matches.openings,
    solving.solve,
    games.replay,
    games.play,
):
    app.command()(_command)
app.command("compile")(compiling.compile_kernels)


def _print_version(asked: bool) -> None:
    if asked:
        from chain_reaction_env import __version__

        print("chain-reaction", __version__)
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[bool, typer.Option("--version", callback=_print_version, help="Print the version.")] = False,
    traceback: Annotated[bool, typer.Option(_TRACEBACK, help="With any command: show where an error arose.")] = False,
) -> None:
    """Train, rate, solve and play agents for the board game Chain Reaction."""
    # --traceback is declared here only so that the help lists it. `main` handles that flag.


def main() -> None:
    from chain_reaction_env.plumbing.wording import on_the_command_line

    # When output goes to a file, Windows uses an encoding that lacks most Unicode characters. Escape those characters.
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    shows_traceback = _TRACEBACK in sys.argv
    # Typer would accept --traceback only before the command's name. It may come anywhere, so it is removed here.
    # The other arguments stay in sys.argv. If they were passed to `app`, wildcards would not be expanded on Windows.
    sys.argv[:] = [word for word in sys.argv if word != _TRACEBACK]
    if not shows_traceback:
        warnings.formatwarning = lambda message, *_, **__: f"warning: {message}\n"
    try:
        with sigterm_as_ctrl_c(), on_the_command_line():
            app(prog_name="chain-reaction")
    except (MemoryError, OSError, ValueError, ImportError, RuntimeError) as error:
        if shows_traceback:
            raise
        sys.exit(f"error: {_in_one_line(error)}")


def _in_one_line(error: Exception) -> str:
    """The message to print for an error, in place of its traceback."""
    if isinstance(error, MemoryError):
        return "out of memory; ask for a smaller board, network, --megabytes or --games"
    if isinstance(error, OSError) and error.filename:
        return f"{error.filename}: {error.strerror}"
    # A message of several lines comes from a user's file and already includes its traceback, so it needs no hint.
    if isinstance(error, RuntimeError) and "\n" not in str(error):
        return f"{error} ({_TRACEBACK} shows where)"
    return str(error)
