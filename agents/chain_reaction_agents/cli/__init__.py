"""The `chain-reaction` command. Commands import what they need when they run, so `--help` is quick."""

import sys

import typer

from . import games, learning, matches, solving

app = typer.Typer(
    help="Train, rate, solve and play agents for the board game Chain Reaction.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
for _command in (
    learning.train,
    learning.selfplay,
    matches.evaluate,
    matches.tournament,
    matches.exploit,
    matches.openings,
    solving.solve,
    games.replay,
    games.play,
):
    app.command()(_command)


def main() -> None:
    try:
        app(prog_name="chain-reaction")
    except MemoryError:
        sys.exit("error: out of memory; ask for a smaller board, network, --megabytes or --games")
    except OSError as error:
        sys.exit(f"error: {error.filename}: {error.strerror}" if error.filename else f"error: {error}")
    except (ValueError, ImportError, RuntimeError) as error:
        sys.exit(f"error: {error}")
