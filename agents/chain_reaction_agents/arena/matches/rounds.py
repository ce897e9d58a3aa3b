"""Playing a round: a fixed list of games between two agents, which are called its entrants.

A game's moves normally depend only on its agents, opening and seed. Rounds can therefore run anywhere, in any order.
The exception is an agent with its own random generator. It is seeded once for each round, so its moves also depend on
the round's other games.

A seat is a player's place in the order of moves, and a side is an entrant's index, 0 or 1. A `GameRunner` plays many
games at once, each in a numbered slot.
"""

import contextlib
from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from chain_reaction_env import AgentError, Positions, Rules, __version__
from chain_reaction_env.agents.base import SMALL_BATCH, CompiledAgent, Turns, ask
from chain_reaction_env.episodes.runner import GameRunner
from chain_reaction_env.game.book import Opening
from chain_reaction_env.kernels.runner import FORFEITED, TRUNCATED, WAITING, WON

from ..records import Game
from ..referee.clock import Timed
from ..referee.entrants import Entrant
from ..referee.isolated import Isolated
from .answers import answers

PIECE_SIZE = 100  # a round is split into pieces of this many games, and its results are reported piece by piece
OnFinish = Callable[[list[Game]], None]
_RESULTS = {WON: "won", FORFEITED: "forfeited", TRUNCATED: "truncated"}


class Fixture(NamedTuple):
    """A game yet to be played. The first entrant has the seat `number % players`, and the second all the others."""

    number: int
    opening: Opening
    seed: int


class Round(NamedTuple):
    """A fixed list of games between two entrants."""

    entrants: tuple[Entrant, Entrant]
    rules: Rules
    max_moves: int
    seed: int
    forfeit: bool  # whether an agent's failure only loses that game, instead of ending the round
    fixtures: list[Fixture]

    @property
    def games_at_once(self) -> int:
        """The larger of the two agents' batch sizes, or 1 if either agent can follow only one game at a time."""
        sizes = [entrant.agent.games_at_once for entrant in self.entrants]
        return 1 if 1 in sizes else max(sizes)

    @property
    def allows_threads(self) -> bool:
        """Whether several threads may play the round at once, each taking some of its games.

        If not, one thread runs all the games. It may still split a batch of positions among several threads.
        """
        return self.games_at_once <= SMALL_BATCH and all(entrant.thread_safe for entrant in self.entrants)

    @property
    def isolated_agents(self) -> list[Isolated]:
        """The round's agents that are `.py` files under limits on time and memory. Each runs in its own process."""
        return [entrant.agent for entrant in self.entrants if isinstance(entrant.agent, Isolated)]

    def split(self, largest_size: int) -> list["Round"]:
        """Split the round into smaller rounds, called pieces.

        A piece normally has PIECE_SIZE games. It has `largest_size` games if an agent is quicker on large batches and
        neither agent has its own random generator.
        """
        wants_large_batches = self.games_at_once > SMALL_BATCH
        has_own_generator = any(entrant.has_own_generator for entrant in self.entrants)
        size = largest_size if wants_large_batches and not has_own_generator else PIECE_SIZE
        return [self._replace(fixtures=self.fixtures[i : i + size]) for i in range(0, len(self.fixtures), size)]

    def unplayed_game(self, fixture: Fixture) -> Game:
        """The fixture as a `Game` in which only the opening has been played."""
        seated = [self.entrants[side] for side in self.sides(fixture.number)]
        opening = fixture.opening
        return Game(
            self.rules,
            agents=tuple(entrant.name for entrant in seated),
            moves=opening,
            result="unfinished",
            winner=None,
            opening=len(opening),
            seed=self.seed,
            number=fixture.number,
            fingerprints=tuple(entrant.fingerprint for entrant in seated),
            limits=seated[0].limits,
            package_version=__version__,
        )

    def walkover(self, fixture: Fixture) -> Game:
        """The record of a game that is not played, because one or both of the entrants cannot start.

        If only one entrant can start, it wins without being asked for a move. If neither can, the game is truncated.
        """
        game = self.unplayed_game(fixture)
        faults = [self.entrants[side].start_error for side in self.sides(fixture.number)]
        if all(faults):
            return game._replace(result="truncated")
        state = game.state()
        # Only the player to move can forfeit. If that is the working entrant, play any move for it, to pass the turn.
        if not faults[state.player]:
            move = state.legal_moves()[0]
            game = game._replace(moves=(*game.moves, move))
            state = state.play(move)
        if state.winner is not None:
            return game._replace(result="won", winner=state.winner)
        return game._replace(result="forfeited", winner=1 - state.player, fault=faults[state.player], cause="start")

    def sides(self, number: int) -> list[int]:
        """The index of the entrant (0 or 1) in each seat, for the game with this number."""
        first_entrants_seat = number % self.rules.players
        return [0 if seat == first_entrants_seat else 1 for seat in range(self.rules.players)]


class Played(NamedTuple):
    games: list[Game]
    failure: AgentError | None = None  # what cut the round short


def play_round(round_: Round, threads: int, on_finish: OnFinish | None) -> Iterator[Played]:
    """Yield the round's games in order, PIECE_SIZE at a time.

    After a failure, yield the remaining finished games together with the error.
    """
    finished: dict[int, Game] = {}
    indices = range(len(round_.fixtures))
    # The groups of games that are still to be yielded, such as [range(0, 100), range(100, 200)].
    due = [indices[first : first + PIECE_SIZE] for first in indices[::PIECE_SIZE]]
    with contextlib.ExitStack() as locks:
        # A `.py` agent's process serves one round at a time, so this round locks it. Every round takes the locks in the
        # same order, so that two rounds cannot deadlock.
        for agent in sorted(round_.isolated_agents, key=id):
            locks.enter_context(agent.file.locked())
        try:
            for games in _RoundRunner(round_, threads).run():
                finished |= games
                if on_finish:
                    on_finish(list(games.values()))
                while due and all(index in finished for index in due[0]):
                    yield Played([finished.pop(index) for index in due.pop(0)])
        except AgentError as error:
            yield Played([finished[index] for index in sorted(finished)], error)


class _RoundRunner(GameRunner):
    """Plays one round. As soon as a game ends, the next fixture takes its slot, so that batches stay large.

    The inherited `self.games` is a NumPy structured array with a row for each slot. Its fields include "plies" (the
    number of moves since the opening), "player" (the seat to move) and "status".
    """

    def __init__(self, round_: Round, threads: int) -> None:
        slots = min(round_.games_at_once, len(round_.fixtures))
        super().__init__(round_.rules, slots, round_.max_moves, threads)
        self.round = round_
        # The seed for an agent that has its own random generator: the top 31 bits of the first fixture's 64-bit seed.
        seed = round_.fixtures[0].seed >> 33
        self.agents = [
            entrant.with_slots(self.rules, self.agent_slots, seed + i) for i, entrant in enumerate(round_.entrants)
        ]
        self.openings = Positions.from_moves(self.rules, [fixture.opening for fixture in round_.fixtures])
        self.fixture_indices = np.zeros(slots, np.int64)  # which of the round's fixtures is in each slot
        self.history = np.zeros((slots, 64), np.int16)  # each slot's moves after the opening; widened as needed
        self.seconds = np.zeros((slots, self.rules.players))  # each seat's total thinking time
        self.slowest = np.zeros((slots, self.rules.players))  # the seconds of each seat's slowest move
        # When each seat went out, in plies after the opening. It is 0 for a seat that is still in.
        self.out_at = np.zeros((slots, self.rules.players), np.int64)

    def run(self) -> Iterator[dict[int, Game]]:
        """Yield games as they end, by their index in the round."""
        if any(agent.start_error for agent in self.round.isolated_agents):
            yield dict(enumerate(map(self.round.walkover, self.round.fixtures)))
            return
        for agent in self.agents:
            inner = agent.agent if isinstance(agent, Timed) else agent
            if isinstance(inner, CompiledAgent):
                # Ask for one untimed move, so that loading and compiling the agent's code do not count as thinking.
                with contextlib.suppress(AgentError):
                    ask(inner, Turns.of_separate_games(self.openings.take([0]), noise=np.zeros(1, np.uint64)))
        self._start_games(self.all_slots, first=0)
        in_progress = len(self.games)
        started_count = in_progress  # fixtures started so far
        while in_progress:
            for side in range(len(self.agents)):
                free: list[int] = []  # the slots whose games have just ended
                for ended in self._play_moves(side):
                    if ended:
                        yield {int(self.fixture_indices[slot]): game for slot, game in ended.items()}
                        free.extend(ended.keys())
                not_started = len(self.openings) - started_count
                refilled = np.array(sorted(free)[:not_started], np.int64)
                self._start_games(refilled, started_count)
                started_count += len(refilled)
                in_progress += len(refilled) - len(free)

    def moves_so_far(self, agent_slot: int) -> Opening:
        # With three or more players, agent_slot = slot * players + seat. With two, it is simply the game's slot.
        slot = agent_slot // self._agent_slots_per_game
        opening = self.round.fixtures[self.fixture_indices[slot]].opening
        return *opening, *self.history[slot, : self.games["plies"][slot]].tolist()

    def _start_games(self, slots: np.ndarray, first: int) -> None:
        """Start consecutive fixtures in `slots`, beginning with the fixture at index `first`."""
        if len(slots):
            self.fixture_indices[slots] = range(first, first + len(slots))
            self.seconds[slots] = 0
            self.slowest[slots] = 0
            self.out_at[slots] = 0
            fixtures = self.round.fixtures[first : first + len(slots)]
            sides = np.array([self.round.sides(fixture.number) for fixture in fixtures])
            seeds = np.array([fixture.seed for fixture in fixtures], np.uint64)
            starts = self.openings.take(self.fixture_indices[slots])
            self.deal(slots, starts, sides, seeds)

    def _play_moves(self, side: int) -> Iterator[dict[int, Game]]:
        """Play one entrant's move in every game where it has the turn. Yield the games that end, by slot."""
        agent = self.agents[side]
        slots, turns = self.turns(side, self.all_slots)
        for indices, cells, (thinking, elapsed), failures in answers(agent, turns, self.threads, self.round.forfeit):
            moved_slots = slots[indices]
            plies = self.games["plies"][moved_slots]  # counted before the move, so it is the move's column in `history`
            movers = self.games["player"][moved_slots]
            illegal_move_errors = self.play(side, moved_slots, cells)
            if plies.max() >= self.history.shape[1]:
                self.history = np.hstack([self.history, self.history])
            self.history[moved_slots, plies] = cells
            self.seconds[moved_slots, movers] += thinking
            self.slowest[moved_slots, movers] = np.maximum(self.slowest[moved_slots, movers], elapsed)
            if self.rules.players > 2:
                self._note_who_went_out()
            faults = illegal_move_errors | {int(slots[index]): failure for index, failure in failures.items()}
            ended = moved_slots[self.games["status"][moved_slots] != WAITING].tolist()
            if not self.round.forfeit:  # a fault is then raised below, and its game is not recorded
                ended = [slot for slot in ended if slot not in faults]
            yield {slot: self._game_in(slot, faults.get(slot)) for slot in ended}
            if faults and not self.round.forfeit:
                raise next(iter(faults.values()))

    def _note_who_went_out(self) -> None:
        # A game's `out` has one bit for each seat, which is set once that seat is out.
        seat_bits = 1 << np.arange(self.rules.players)
        is_out = (self.games["out"][:, None] & seat_bits) != 0
        slots, seats = np.nonzero(is_out & (self.out_at == 0))
        self.out_at[slots, seats] = self.games["plies"][slots]

    def _game_in(self, slot: int, fault: AgentError | None) -> Game:
        fixture = self.round.fixtures[self.fixture_indices[slot]]
        plies, player, status = self.games[["plies", "player", "status"]][slot].item()
        game = self.round.unplayed_game(fixture)
        players = self.rules.players
        # `self.out_at` counts from the end of the opening, but a `Game` counts from the empty board.
        out_at = [game.opening + ply if ply else None for ply in self.out_at[slot].tolist()]
        return game._replace(
            moves=(*fixture.opening, *self.history[slot, :plies].tolist()),
            result=_RESULTS[status],
            # The winner is the seat before `player`. After a winning move, the turn has passed to the next seat. After
            # a forfeit, which needs a two-player game, the turn is still the loser's.
            winner=None if status == TRUNCATED else (player - 1) % players,
            seconds=tuple(self.seconds[slot].round(7).tolist()),
            slowest=tuple(self.slowest[slot].round(7).tolist()),
            fault=str(fault or "").partition("\n")[0],  # the first line, without a `.py` file's traceback
            cause=fault.cause if fault else "",
            out_at=tuple(out_at) if players > 2 else (),
        )
