"""The only list of the built-in agents. It is used to look up specs, and to fill in `--help` and the web page.

A spec is the text that names an agent and its parameters, such as "minimax:depth=3".

This module imports none of the agents, so that `--help` is quick and an environment loads only its own opponent.
"""

from typing import NamedTuple


class Offer(NamedTuple):
    """One choice in the web page's list of agents: the agent's parameters, and the text that the page shows."""

    parameters: str  # written as in a spec, such as "depth=3"
    name: str
    about: str


class Entry(NamedTuple):
    """The description of one built-in agent."""

    maker: str  # the class or function that makes the agent, as "module:name"
    parameters: str  # the main parameters, which `--help` lists
    offers: list[Offer]
    is_learned: bool = False  # whether the agent needs trained weights, which the package has only for some rules


_PLAYERS = "chain_reaction_agents.players"

BUILT_IN = {
    "random": Entry(
        "chain_reaction_env.agents:RandomAgent",
        "",
        [Offer("", "Random", "Plays any legal move.")],
    ),
    "minimax": Entry(
        f"{_PLAYERS}.minimax:Minimax",
        "depth, heuristic, ties, threads, compile",
        [
            Offer("depth=1", "One move ahead", "Takes the most cells that it can now."),
            Offer("depth=2", "Two moves ahead", "Counts cells after its move and your reply."),
            Offer("depth=3", "Three moves ahead", "Counts cells three moves on."),
            Offer("", "The paper's agent", "Counts cells five moves on. The paper calls it Cell."),
            Offer("depth=7", "Seven moves ahead", "Counts cells seven moves on."),
        ],
    ),
    "search": Entry(
        f"{_PLAYERS}.search:Search",
        "depth, nodes, seconds",
        [Offer("", "Deep search", "Looks as far ahead as 20,000 positions allow.")],
    ),
    "mcts": Entry(
        f"{_PLAYERS}.mcts:MCTS",
        "simulations",
        [Offer("", "Monte Carlo", "Plays out 1,000 random games before each move.")],
    ),
    "perfect": Entry(
        "chain_reaction_agents.solving.perfect:Perfect",
        "nodes",
        [Offer("", "Solver", "Plays a proven win where it knows one, and otherwise searches.")],
    ),
    "value": Entry(
        f"{_PLAYERS}.value:ShippedValue",
        "depth",
        [
            Offer("depth=1", "Learned judge", "Judges the position after each move by what it learned in self-play."),
            Offer("depth=3", "Learned judge, 3 ahead", "Looks three moves ahead, and judges by what it learned."),
            Offer("depth=5", "Learned judge, 5 ahead", "Looks five moves ahead, and judges by what it learned."),
        ],
        is_learned=True,
    ),
    "alphazero": Entry(
        f"{_PLAYERS}.saved:shipped_alphazero",
        "simulations, temperature",
        [Offer("", "AlphaZero", "A neural network that guides a search.")],
        is_learned=True,
    ),
    "klent": Entry(
        f"{_PLAYERS}.saved:shipped_klent",
        "temperature",
        [Offer("", "KLENT network", "A neural network that learned each move's value. It does not look ahead.")],
        is_learned=True,
    ),
    "policy": Entry(
        f"{_PLAYERS}.saved:shipped_policy",
        "temperature",
        [Offer("", "Taught network", "A neural network that learned from a search. It does not look ahead.")],
        is_learned=True,
    ),
    "ppo": Entry(
        f"{_PLAYERS}.saved:shipped_ppo",
        "temperature",
        [Offer("", "PPO network", "A neural network that learned by playing itself. It does not look ahead.")],
        is_learned=True,
    ),
    "ppo-features": Entry(
        f"{_PLAYERS}.saved:ShippedFeatures",
        "temperature",
        [Offer("", "PPO with features", "A small neural network that is told what each move leads to.")],
        is_learned=True,
    ),
}
