"""Games in the terminal."""

import sys
import time

from chain_reaction_env import Rules, State
from chain_reaction_env.agents.specs import prepare
from chain_reaction_env.display import show

from .arena.records import Game
from .tables import printable


def replay(game: Game, title: str, delay: float) -> None:
    print(printable(f"{title} on {game.rules}: {game.agents[0]} (o) against {game.agents[1]} (x)"))
    state = State.initial(game.rules)
    for ply, move in enumerate(game.moves, 1):
        print(f"Ply {ply}: {move}" + (" (opening)" if ply <= game.opening else ""))
        state = state.play(move)
        show(state, "human")
        if sys.stdout.isatty():
            time.sleep(delay)
    if game.fault:
        print(printable(f"Forfeited: {game.fault}"))
    print(f"The game is {game.result}." if game.winner is None else printable(f"{game.agents[game.winner]} wins."))


def play_against(spec: str, rules: Rules, seat: int) -> None:
    agent, states = prepare(spec, rules), [State.initial(rules)]
    print(f"You are {'ox'[seat]}, against {agent.name}. A cell's number is its row's plus its column's.")
    print("Type a cell's number, u to undo or q to quit.\n")
    while (state := states[-1]).winner is None:
        if state.player != seat:
            states.append(state.play(agent.select_move(state)))
            print(f"{agent.name} plays {states[-1].last_move}")
            continue
        show(state, "human")
        try:
            answer = input("Your move: ").strip().lower()
        except EOFError:
            return
        if answer in ("q", "quit"):
            return
        if answer in ("u", "undo"):
            states, agent = states[:-2] or states, prepare(spec, rules)  # it may remember the moves taken back
        else:
            try:
                states.append(state.play(int(answer)))
            except ValueError:
                print(f"Choose one of {', '.join(map(str, state.legal_moves()))}.")
    show(state, "human")
    print("You win!" if state.winner == seat else f"{agent.name} wins.")
