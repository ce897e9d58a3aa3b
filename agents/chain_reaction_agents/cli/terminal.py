"""Games in the terminal."""

import sys
import time

from chain_reaction_env import Rules, State
from chain_reaction_env.agents.specs import prepare
from chain_reaction_env.episodes.display import show
from chain_reaction_env.game.render import LOOKS, player_name
from chain_reaction_env.plumbing.checks import one_of

from ..arena.records import Game
from ..reporting.tables import printable


def replay(game: Game, title: str, delay: float) -> None:
    names = (f"{name} ({look.glyph})" for name, look in zip(game.agents, LOOKS, strict=False))
    print(printable(f"{title} on {game.rules}: {' against '.join(names)}"))
    state = State.initial(game.rules)
    for ply, move in enumerate(game.moves, 1):
        print(f"Ply {ply}: {move}" + (" (opening)" if ply <= game.opening else ""))
        state = _play_and_announce(state, move)
        show(state, "human")
        if sys.stdout.isatty():
            time.sleep(delay)
    if game.fault:
        print(printable(f"Forfeited: {game.fault}"))
    if game.winner is None:
        print(f"The game is {game.result}.")
    else:
        print(printable(f"{game.agents[game.winner]} wins."))


def play_against(spec: str, rules: Rules, seat: int) -> None:
    """Let a person play in the terminal, as the player with the number `seat`.

    Every other player is the agent that `spec` describes, such as "minimax:depth=3".
    """
    one_of("--seat", seat, range(rules.players))
    agents = [prepare(spec, rules) for _ in range(rules.players)]  # one for each seat. The person's is never used.
    opponent_name = agents[0].name  # all the agents have the same name
    states = [State.initial(rules)]
    print(f"You are {LOOKS[seat].glyph}, against {opponent_name}.")
    print("A cell's number is the number beside its row plus the number above its column.")
    print("Type a cell's number, u to undo or q to quit.\n")
    while states[-1].winner is None and seat in states[-1].alive:
        state = states[-1]
        if state.player != seat:
            move = agents[state.player].select_move(state)
            glyph = f" ({LOOKS[state.player].glyph})" if rules.players > 2 else ""
            print(f"{opponent_name}{glyph} plays {move}")
            states.append(_play_and_announce(state, move))
            continue
        show(state, "human")
        try:
            answer = input("Your move: ").strip().lower()
        except EOFError:
            return
        if answer in ("q", "quit"):
            return
        if answer in ("u", "undo"):
            # Go back to the person's previous turn, if there was one.
            earlier_turns = [ply for ply, position in enumerate(states[:-1]) if position.player == seat]
            if earlier_turns:
                states = states[: earlier_turns[-1] + 1]
            # The agents are made again, since the old ones may remember the undone moves.
            agents = [prepare(spec, rules) for _ in agents]
        else:
            try:
                states.append(_play_and_announce(state, int(answer)))
            except ValueError:
                print(f"Choose one of {', '.join(map(str, state.legal_moves()))}.")
    state = states[-1]
    show(state, "human")
    if state.winner is None:  # with three or more players, the person can go out before the game ends
        print("You are out.")
    else:
        print("You win!" if state.winner == seat else f"{opponent_name} wins.")


def _play_and_announce(state: State, move: int) -> State:
    """Play a move. Unless the move ends the game, announce any player who has just gone out."""
    after = state.play(move)
    for seat in state.alive:
        if seat not in after.alive and after.winner is None:
            print(f"{player_name(seat)} is out.")
    return after
