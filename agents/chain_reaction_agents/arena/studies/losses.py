"""The explanation that `review` gives for one lost game.

Each explanation names its judge. That is the solver if the explanation is proven. Otherwise it is an agent that
searches ahead and gives an opinion, and its name is a spec such as "search:depth=5".
"""

from typing import Any, NamedTuple

from chain_reaction_env import State
from chain_reaction_env.game import render

from ..records import Game

SOLVER = "the solver"


class Mistake(NamedTuple):
    """A costly move in a lost game, together with a better move.

    Attributes:
        game: The lost game.
        ply: The move's index in `game.moves`.
        state: The position before the move.
        played: The move that was played.
        better: The move that `judge` prefers.
        before: The chance of winning before the move, when the player could still choose `better`.
        after: The chance of winning after the move `played`.
        proven: Whether `played` is proven to lose.
        judge: Who gave the chances: "the solver" if `better` is proven to win, and otherwise an agent's spec.
    """

    game: Game
    ply: int
    state: State
    played: int
    better: int
    before: float
    after: float
    proven: bool
    judge: str

    @property
    def player(self) -> str:
        """Whose move it was: the agent's name and its colour."""
        return _name_and_colour(self.game, self.state.player)

    def facts(self) -> dict[str, Any]:
        """The mistake as plain data, without its game."""
        names = "ply", "played", "better", "before", "after", "proven", "judge"
        return {"seat": self.state.player} | {name: getattr(self, name) for name in names}

    def __str__(self) -> str:
        move = f"At ply {self.ply}, {self.player} played {self.played}"
        if self.judge == SOLVER:
            return f"{move}, and turned a win into a loss. Playing {self.better} wins. The solver has proved both."
        outcome = "which is proven to lose" if self.proven else f"for a chance of {self.after:.0%}"
        return f"{move}, {outcome}. Playing {self.better} keeps {self.before:.0%}, in the opinion of {self.judge}."

    def _repr_html_(self) -> str:
        orbs = self.state.orbs
        owners = self.state.owners
        pictures = [
            (render.png(orbs, owners, self.played), f"Played: {self.played}, {self.after:.0%}"),
            (render.png(orbs, owners, self.better), f"Better: {self.better}, {self.before:.0%}"),
        ]
        return render.gallery(str(self), pictures)


class Loss(NamedTuple):
    """Why one game was lost.

    Attributes:
        game: The lost game.
        judge: The spec of the agent that gave its opinion wherever the solver had no proof.
        mistake: The move that lost the game, or None if no move is to blame.
        had_a_chance: Whether the loser had a real chance of winning at any of its moves.
        began_lost: Whether the loser's first position is a proven loss.
        proven: Whether all of the loser's positions are proven losses.
        worst: If no move is to blame, the move that cost most in the judge's opinion. It is None if `mistake` is set,
            or if no move cost enough to count.
    """

    game: Game
    judge: str
    mistake: Mistake | None
    had_a_chance: bool = True
    began_lost: bool = False
    proven: bool = False
    worst: Mistake | None = None

    @property
    def player(self) -> str:
        """The loser's name and colour."""
        loser = 1 if self.game.winner == 0 else 0
        return _name_and_colour(self.game, loser)

    def facts(self) -> dict[str, Any]:
        """The explanation as plain data, without its game."""
        return {
            "judge": self.judge,
            "mistake": self.mistake.facts() if self.mistake else None,
            "had_a_chance": self.had_a_chance,
            "began_lost": self.began_lost,
            "proven": self.proven,
            "worst": self.worst.facts() if self.worst else None,
        }

    def __str__(self) -> str:
        if self.mistake:
            return str(self.mistake)
        if self.proven:
            sentences = [f"{self.player} never had a chance: the solver has proved each of its positions lost."]
        elif self.had_a_chance:
            sentences = [f"No single move of {self.player} lost this game, in the opinion of {self.judge}."]
        else:
            sentences = [f"{self.player} never had a chance, in the opinion of {self.judge}."]
        if self.began_lost:
            sentences.append("That seat starts out lost against perfect play.")
        if self.worst:
            sentences.append(f"Its worst move: {self.worst}")
        return " ".join(sentences)


def _name_and_colour(game: Game, seat: int) -> str:
    return f"{game.agents[seat]} ({render.LOOKS[seat].name})"
