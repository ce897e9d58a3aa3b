"""The commands `evaluate`, `tournament` and `openings`."""

import sys
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Context, Option

import chain_reaction_agents as api

from ..plumbing import marks
from .options import (
    AGENTS_HELP,
    BookFile,
    Cluster,
    CsvFile,
    Forfeit,
    Json,
    Megabytes,
    MoveSeconds,
    OptionalRules,
    Overwrite,
    Part,
    RulesFlag,
    Seed,
    Threads,
    claim_outputs,
    prints_to_stderr,
    show,
)


def evaluate(
    context: Context,
    agent: Annotated[str, Argument(help=AGENTS_HELP)],
    opponents: Annotated[
        list[str] | None, Argument(help="The opponents. Default: minimax, the paper's Cell agent.")
    ] = None,
    games: Annotated[
        int | None,
        Option(
            help="Games from the opening book in each match. Default: 1000, or 200 with --ladder, "
            "or up to the whole book with --sprt."
        ),
    ] = None,
    empty_games: Annotated[int | None, Option(help="Games from the empty board. Default: --games, up to 200.")] = None,
    rules: OptionalRules = None,
    book: BookFile = None,
    part: Part = "evaluation",
    seed: Seed = 0,
    sprt: Annotated[
        tuple[float, float] | None,
        Option(
            metavar="ELO0 ELO1", help="Stop once a sequential test finds an Elo lead of at most ELO0 or at least ELO1."
        ),
    ] = None,
    ladder: Annotated[
        bool, Option("--ladder", help="Instead of one match, rate the agent by playing built-in agents of known Elo.")
    ] = False,
    blunders: Annotated[
        bool, Option("--blunders", help="Instead of a match, count the agent's mistakes in solved positions.")
    ] = False,
    forfeit: Forfeit = False,
    move_seconds: MoveSeconds = None,
    megabytes: Megabytes = 4096,
    record: Annotated[Path | None, Option(help="Write the games to this new file, for `replay`.")] = None,
    csv: CsvFile = None,
    overwrite: Overwrite = False,
    threads: Threads = None,
    cluster: Cluster = None,
    as_json: Json = False,
) -> None:
    """Play a match from balanced openings. Each opening is played from both sides.

    The score counts a win as 1 and a truncated game as a half. The score from the empty board is
    shown beside it. With several opponents, one line is printed for each.
    """
    from chain_reaction_env import Rules

    from ..arena.game_tables import save_csv
    from ..arena.matches.overview import overview
    from ..arena.matches.schedule import Conditions
    from ..arena.records import RECORD
    from ..arena.referee.entrants import Entrant
    from ..sizing import PAPERS_AGENT

    claim_outputs(context, overwrite, (record, RECORD.mark), (csv, marks.GAMES_CSV))
    if ladder or blunders:
        custom_rules = rules is not None and Rules.parse(rules) != Rules.paper()
        if opponents or book or sprt or empty_games:
            raise ValueError(
                "--ladder and --blunders choose their own opponents and positions: "
                "leave out the opponents, --book, --sprt and --empty-games"
            )
        custom_part = part != "evaluation"
        match_options = ladder, record, csv, games, custom_rules, custom_part, forfeit, move_seconds, cluster
        if blunders and any(match_options):
            raise ValueError(
                "--blunders plays no match, and its positions are for paper-5x5: "
                "leave out every other option but --seed and --json"
            )
    if blunders:
        with prints_to_stderr():
            mistakes = api.blunders(agent, seed)
        return show(mistakes, mistakes.to_dict(), as_json)
    options: Any = {"threads": threads, "cluster": cluster, "record": record, "overwrite": overwrite, "progress": True}
    options |= {"forfeit": forfeit, "move_seconds": move_seconds, "megabytes": megabytes}
    if ladder:
        games_per_opponent = 200 if games is None else games
        with prints_to_stderr():
            placement = api.place(agent, games_per_opponent, seed, rules=rules, part=part, **options)
        matches = placement.matches
        show(placement, placement.to_dict(), as_json)
    else:
        opponents = opponents or [PAPERS_AGENT]
        if record and len(opponents) > 1:
            raise ValueError("--record takes one opponent: use `tournament` to record several matches")
        with prints_to_stderr():
            # Load every agent first, to choose one set of rules for all the matches. A broken agent is then also
            # reported before any game is played. With a time limit this step is skipped, because loading a `.py` agent
            # here would run its code without the limits on time and memory.
            if len(opponents) > 1 and move_seconds is None:
                everyone = [Entrant.of(spec) for spec in (agent, *opponents)]
                rules = str(Conditions.of(everyone, rules, book, seed).rules)
            options |= {"rules": rules, "book": book, "part": part, "empty_games": empty_games, "sprt": sprt}
            matches = [api.evaluate(agent, opponent, games, seed, **options) for opponent in opponents]
        if len(matches) == 1:
            show(matches[0], matches[0].to_dict(), as_json)
        else:
            show(overview(matches), {"matches": [match.to_dict() for match in matches]}, as_json)
    if csv:
        save_csv((game for match in matches for game in match.games), csv, overwrite)


def tournament(
    context: Context,
    agents: Annotated[list[str], Argument(help=AGENTS_HELP)],
    games: Annotated[int, Option(help="Games for each pair.")] = 200,
    out: Annotated[Path, Option(help="The folder for the games, standings and logs.")] = Path("runs/tournament"),
    anchor: Annotated[
        str | None, Option(help="The agent that is rated 0. It is added if it is not listed. Default: minimax.")
    ] = None,
    start: Annotated[str, Option(help="How games start: balanced (from the opening book) or empty.")] = "balanced",
    move_seconds: MoveSeconds = None,
    megabytes: Megabytes = 4096,
    resume: Annotated[
        bool, Option("--resume", help="Keep the games already in --out. Give the same other arguments as before.")
    ] = False,
    rules: OptionalRules = None,
    book: BookFile = None,
    part: Part = "evaluation",
    seed: Seed = 0,
    csv: CsvFile = None,
    overwrite: Overwrite = False,
    threads: Threads = None,
    cluster: Cluster = None,
    as_json: Json = False,
) -> None:
    """Play a round robin and rate the agents. Each .py file runs in a process of its own, and forfeits if it fails."""
    from chain_reaction_env.plumbing.checks import has_extra

    from ..arena.game_tables import save_csv
    from ..arena.records import RECORD
    from ..plumbing.outputs import Output
    from ..reporting.plots import claim_picture
    from ..sizing import PAPERS_AGENT

    record = out / "games.jsonl"
    standings_file = out / "standings.csv"
    if resume and not out.is_dir():
        raise FileNotFoundError(f"{out} holds no tournament to resume: check --out, or start one without --resume")
    message_if_exists = (
        f"{out} already holds a tournament: continue it with --resume, replace it with --overwrite, "
        "or choose another --out"
    )
    # Reserve the output files until the command ends. This raises an error if a file exists and must not be replaced.
    # So it is safe to write the standings and the plot with `overwrite=True` below.
    context.with_resource(Output(record, RECORD.mark, overwrite, resume, refusal=message_if_exists))
    claim_outputs(context, resume or overwrite, (standings_file, marks.STANDINGS_CSV), (csv, marks.GAMES_CSV))
    picture = context.with_resource(claim_picture(out / "ratings.png", overwrite, resume))
    with prints_to_stderr():
        standings = api.round_robin(
            agents,
            games,
            seed,
            rules=rules,
            book=book,
            part=part,
            start=start,
            anchor=anchor or PAPERS_AGENT,
            move_seconds=move_seconds,
            megabytes=megabytes,
            threads=threads,
            cluster=cluster,
            progress=True,
            record=record,
            resume=resume and record.exists(),  # the tournament may have stopped before any game ended
            overwrite=overwrite,
        )
    show(standings, standings.to_dict(), as_json)
    standings.save_csv(standings_file, overwrite=True)
    if csv:
        save_csv((game for match in standings.matches for game in match.games), csv, resume or overwrite)
    if not has_extra("plot"):
        picture.remove()  # an existing picture would show earlier standings
        ending = ". For a plot, install the plot extra and run again with --resume"
    else:
        standings.plot(picture.path, overwrite=True)
        ending = ", with a plot"
    print(f"\nThe games and standings are in {out}{ending}", file=sys.stderr)


def openings(
    context: Context,
    out: Annotated[Path, Argument(help="The new book file, such as book.json.")],
    rules: RulesFlag = "paper-5x5",
    training: Annotated[int, Option(help="Openings to train on.")] = 2000,
    evaluation: Annotated[int, Option(help="Openings to evaluate on.")] = 1000,
    validation: Annotated[int | None, Option(help="Openings to tune on. Default: a quarter of --evaluation.")] = None,
    seed: Seed = 0,
    overwrite: Overwrite = False,
    as_json: Json = False,
) -> None:
    """Make a book of balanced openings, for matches and training to start from.

    The book has three parts, for training, validation and evaluation, and no position is in two parts.

    On a small board, the book may have fewer openings than were asked for.
    """
    from chain_reaction_env.game.book import BOOK, PARTS, caution

    claim_outputs(context, overwrite, (out, BOOK.mark))
    book = api.make_book(rules, seed, training, evaluation, validation)
    book.save(out, overwrite)
    sizes = {part: len(book.openings(part)) for part in PARTS}
    counts = ", ".join(f"{size:,} {part}" for part, size in sizes.items())
    text = f"Wrote {counts} openings for {book.rules} to {out}"
    if warning := caution(book.met):  # `met` is the share of the evaluation openings that arise in training games
        text += f"\nCaution: {warning}"
    show(text, {"book": str(out), "rules": str(book.rules), **sizes, "met": book.met}, as_json)
