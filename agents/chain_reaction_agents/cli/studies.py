"""The commands `scorecard`, `compare` and `exploit`. Typer prints each command's docstring as its help."""

import sys
from pathlib import Path
from typing import Annotated

from typer import Argument, Context, Option

import chain_reaction_agents as api

from ..plumbing import marks
from .options import (
    AGENTS_HELP,
    BookFile,
    Cluster,
    Forfeit,
    Json,
    OptionalRules,
    Overwrite,
    Part,
    Seed,
    Threads,
    claim_outputs,
    prints_to_stderr,
    show,
)

_RUNS_HELP = (
    "The runs' folders. For a learner of your own, give the agent's file instead: the model.zip or .py file that is "
    "in the same folder as the run's curve.json."
)


def scorecard(
    context: Context,
    agents: Annotated[list[str], Argument(help=f"One agent, or one for each training seed. {AGENTS_HELP}")],
    rules: Annotated[
        str | None,
        Option(
            help="The rules: paper-5x5, classic-5x5, paper-7x7 or classic-9x6, or the id of one of these. "
            "Default: the agent's own rules, or else paper-5x5."
        ),
    ] = None,
    markdown: Annotated[Path | None, Option(help="Write the card as Markdown to this new file.")] = None,
    latex: Annotated[Path | None, Option(help="Write the card as LaTeX to this new file.")] = None,
    overwrite: Overwrite = False,
    threads: Threads = None,
    cluster: Cluster = None,
    as_json: Json = False,
) -> None:
    """Measure an agent's standard figures: its scores against the paper's two agents, and its Elo.

    Every scorecard for the same rules is measured in the same way, so you can compare yours with anyone else's.
    """
    from ..plumbing.outputs import write_file

    claim_outputs(context, overwrite, (markdown, marks.MARKDOWN), (latex, marks.LATEX))
    with prints_to_stderr():
        card = api.scorecard(agents, rules=rules, threads=threads, cluster=cluster, progress=True)
    show(card, card.to_dict(), as_json)
    if markdown:
        write_file(markdown, marks.MARKDOWN, card.to_markdown(), overwrite)
    if latex:
        write_file(latex, marks.LATEX, card.to_latex(), overwrite)


def compare(
    context: Context,
    runs: Annotated[list[Path], Argument(help=_RUNS_HELP)],
    opponent: Annotated[
        str | None, Option(help="The opponent of every run. Default: minimax, the paper's Cell agent.")
    ] = None,
    games: Annotated[int, Option(help="Games from the opening book for each run.")] = 1000,
    empty_games: Annotated[int | None, Option(help="Games from the empty board. Default: --games, up to 200.")] = None,
    rules: OptionalRules = None,
    book: BookFile = None,
    part: Part = "evaluation",
    seed: Seed = 0,
    forfeit: Forfeit = False,
    csv: Annotated[Path | None, Option(help="Write the scores and the differences to this new file.")] = None,
    latex: Annotated[Path | None, Option(help="Write the tables as LaTeX to this new file.")] = None,
    overwrite: Overwrite = False,
    threads: Threads = None,
    cluster: Cluster = None,
    as_json: Json = False,
) -> None:
    """Say which way of training gives better agents. Runs that differ only in their seed are one group."""
    from ..learning.curves.groups import group_runs
    from ..learning.run_folder import AGENT_FILE
    from ..plumbing.outputs import write_file
    from ..sizing import PAPERS_AGENT

    claim_outputs(context, overwrite, (csv, marks.COMPARISON_CSV), (latex, marks.LATEX))
    groups = {label: [run.path for run in members] for label, members in group_runs(runs).items()}
    for run in runs:
        if run.is_dir() and not (run / AGENT_FILE).exists():
            raise ValueError(f"{run} holds a curve but no agent: name the agent's file in it, as in runs/*/model.zip")
    with prints_to_stderr():
        comparison = api.compare(
            groups,
            opponent or PAPERS_AGENT,
            games,
            seed,
            rules=rules,
            book=book,
            part=part,
            empty_games=empty_games,
            forfeit=forfeit,
            threads=threads,
            cluster=cluster,
            progress=True,
        )
    show(comparison, comparison.to_dict(), as_json)
    if csv:
        comparison.save_csv(csv, overwrite)
    if latex:
        write_file(latex, marks.LATEX, comparison.to_latex(), overwrite)


def exploit(
    context: Context,
    agent: Annotated[str, Argument(help=AGENTS_HELP)],
    seat: Annotated[int, Option(min=0, max=1, help="The agent's seat: 0 moves first, and 1 moves second.")] = 1,
    seconds: Annotated[float, Option(help="The time budget.")] = 60,
    rules: OptionalRules = None,
    record: Annotated[
        Path | None, Option(help="Write the game that the agent lost to this new file, for `replay`.")
    ] = None,
    overwrite: Overwrite = False,
    as_json: Json = False,
) -> None:
    """Search for a way to beat an agent, starting from the empty board.

    First, some built-in agents play against the agent. If none of them wins, a search takes the opponent's side. It
    tries every legal move, asks the agent for its answer to each, and goes on with the most promising games.

    The result is "beaten" if the agent loses a game, and "unbeatable" if every possible game against it was tried and
    it lost none. If the time runs out first, the result is "unknown".
    """
    from ..arena.records import RECORD

    claim_outputs(context, overwrite, (record, RECORD.mark))
    with prints_to_stderr():
        found = api.exploit(agent, seat, seconds, rules=rules, progress=True)
    show(found, found.to_dict(), as_json)
    if record and found.game:
        found.save(record, overwrite)
        print(f"\nThe game is in {record}", file=sys.stderr)
