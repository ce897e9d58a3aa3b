"""The commands `replay` and `play`."""

import json
import sys
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Context, Option

from ..plumbing import marks
from .options import AGENTS_HELP, CsvFile, Json, OptionalRules, Overwrite, claim_outputs, quoted, show


def replay(
    context: Context,
    file: Annotated[Path, Argument(help="A record from `evaluate --record`, `tournament` or the browser.")],
    game: Annotated[
        int | None,
        Option(help="Which game of the file, counting from 1. Default: the first, or all with --csv or --review."),
    ] = None,
    review: Annotated[
        bool,
        Option(
            "--review", help="Instead of showing a game, find the losing move of each lost game. --game picks one game."
        ),
    ] = False,
    agent: Annotated[
        str | None, Option(help="With --review: the agent whose losses are reviewed. Default: the match's first agent.")
    ] = None,
    gif: Annotated[Path | None, Option(help="Instead of showing the game, write it to this new animated GIF.")] = None,
    csv: CsvFile = None,
    overwrite: Overwrite = False,
    delay: Annotated[float, Option(min=0, max=60, help="Seconds between moves on a terminal.")] = 0.5,
    as_json: Json = False,
) -> None:
    """Show a recorded game in the terminal, export it, or review why games were lost."""
    from chain_reaction_env.plumbing.checks import whole

    from ..arena.game_tables import save_csv
    from ..arena.records import read_games
    from . import animation, terminal

    if review and gif:
        raise ValueError("--gif cannot be used with --review: leave one out")
    if agent and not review:
        raise ValueError("--agent needs --review: add --review, or leave out --agent")
    claim_outputs(context, overwrite, (gif, marks.GIF), (csv, marks.GAMES_CSV))
    games = read_games(file, lambda warning: print(f"warning: {warning}", file=sys.stderr))
    if not games:
        raise ValueError(f"{file} holds no whole game")
    number = 1 if game is None else whole("--game", game, low=1, high=len(games))
    chosen = games[number - 1]
    if gif:
        animation.save_gif(chosen, gif, overwrite)
        print(f"Wrote game {number} to {gif}", file=sys.stderr)
    if csv:
        save_csv(games if game is None else [chosen], csv, overwrite)
        exported = f"{len(games):,} games" if game is None else f"game {number}"
        print(f"Wrote {exported} to {csv}", file=sys.stderr)
    if review:
        _review(games, number=game, agent=agent, as_json=as_json)  # without --game, every lost game is reviewed
    elif as_json:
        print(json.dumps(json.loads(chosen.to_json()), indent=2))
    elif not gif and not csv:
        terminal.replay(chosen, f"Game {number} of {len(games):,}", delay)


def _review(games: list[Any], number: int | None, agent: str | None, as_json: bool) -> None:
    """Review all of an agent's losses, or only game `number`. For a single game, `agent` defaults to the loser."""
    from ..arena.studies.review import review
    from ..reporting.tables import printable

    if len(games) == 1:
        number = 1
    if number is None:
        report = review(games, agent, progress=True)
        return show(report, report.to_dict(), as_json)
    report = review(games[number - 1], agent)
    data = report.to_dict()
    # `review` was given one game, and so numbered it 1. Restore the game's number in the file.
    for finding in data["mistakes"] + data["unblamed"]:  # "unblamed" lists the losses in which no move is to blame
        finding["game"] = number
    if not report.explained:  # the agent did not lose this game, or lost it by forfeit
        return show(report, data, as_json)
    loss = report.explained[0]  # the only one, since one game was reviewed
    mistake = loss.mistake or loss.worst  # the move that lost the game, or else the costliest move
    text = f"{mistake.state}\n{printable(loss)}" if mistake else printable(loss)
    show(text, data, as_json)


def play(
    agent: Annotated[
        list[str] | None,
        Option(help=f"Add this agent to the opponents that you can choose. The flag may be repeated. {AGENTS_HELP}"),
    ] = None,
    port: Annotated[int, Option(min=0, max=65535, help="The port on 127.0.0.1. 0 picks a free port.")] = 8765,
    browser: Annotated[bool, Option(help="Open the page in a browser.")] = True,
    terminal: Annotated[
        bool, Option("--terminal", help="Play in the terminal, against the first --agent or else minimax.")
    ] = False,
    rules: OptionalRules = None,
    seat: Annotated[
        int, Option(min=0, help="With --terminal: your seat. 0 moves first, 1 moves second, and so on.")
    ] = 1,
) -> None:
    """Play, watch and analyse games in the browser (needs the web extra), or play in the terminal."""
    from chain_reaction_env.agents.specs import as_batch_agent
    from chain_reaction_env.plumbing.checks import require_extra

    from ..arena.matches.schedule import rules_for
    from ..sizing import PAPERS_AGENT

    specs = agent or []
    loaded = [as_batch_agent(spec) for spec in specs]  # load them all, so that a broken agent is refused now
    chosen_rules = rules_for(loaded[:1], rules)  # the rules are checked against the first agent only
    if terminal:
        from .terminal import play_against

        return play_against(specs[0] if specs else PAPERS_AGENT, chosen_rules, seat)
    require_extra("web")
    from ..web.serve import serve

    restart_command = "chain-reaction play"
    for spec in specs:
        restart_command += f" --agent {quoted(spec)}"
    if rules:
        restart_command += f" --rules {chosen_rules}"
    serve(specs, chosen_rules, port, browser, restart_command)
