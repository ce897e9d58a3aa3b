"""Runs many episodes against an opponent. The Gymnasium and Stable-Baselines3 environments share this code.

These words are used throughout:

- A seat is a player's number in the turn order.
- A pool is a set of opponents, from which each episode draws one. The lineup is a table of every pool's opponents.
- The kernels are the compiled functions in `kernels/episodes.py`, which play the moves. They play the `random` opponent
  themselves. When any other opponent is to move, the game waits until Python has asked that opponent.
- The signals are an int8 array in which the kernels report a step. It has a column for each game, and the rows
  `POINTS`, `VICTORY`, `TERMINATED`, `TRUNCATION`, `FORFEIT` and `SEAT`. The reward is points / (players - 1).
- An outcome is the observations, the masks and the signals together.

`Batch` inherits `self.games`, an array with a record for each game, and `self.all_slots`, the indices of all the
games. In the constructor, the argument `games` is a count. In the other methods, it holds the indices of some games.
"""

import copy
import dataclasses
import functools
import inspect
import pickle
from collections.abc import Callable, Sequence
from typing import Any

import cloudpickle
import numpy as np
from gymnasium.error import ResetNeeded

from ..agents.protocols import Opponent
from ..agents.sources import BuiltIn
from ..game.book import Start, start_positions
from ..game.feature_writer import FeatureWriter, feature_writer
from ..game.interface import Interface
from ..game.observations import KINDS, kind_name
from ..game.rules import RulesLike, rules_from
from ..game.state import State
from ..kernels import episodes as kernels
from ..kernels.compiler import specialised
from ..kernels.episodes import POINTS, SIGNALS, TERMINATED, Episodes, Final, Info, Outcome
from ..plumbing.checks import valid_seed, whole
from ..plumbing.recycler import WORTHWHILE_BYTES, Recycler
from ..plumbing.threads import MAX_THREADS, share_out
from . import generators
from .forfeits import ForfeitWatch
from .opponents import Pools, share_networks
from .runner import GameRunner, as_starts
from .settings import check_game_count, pack_settings
from .shaping import GAMMA, shaping_for

# The least work, measured as games * cells, that is worth giving to a thread. Anything less is quicker to compute than
# to hand over.
_CELLS_PER_THREAD = 50_000  # for playing a step
_FEATURE_CELLS_PER_THREAD = 2000  # for computing the observations "features" and "features-v2"
Arrays = tuple[np.ndarray, ...]  # an `Outcome`, or a plain tuple of the same arrays
_BYTE, _LONG, _FLOAT = map(np.dtype, (np.int8, np.int64, np.float64))
_NO_SEEDS = np.zeros(0, np.uint64)
RANDOM = BuiltIn("random")  # the default opponent


class Batch(GameRunner):
    """A batch of games in which the caller is the learner.

    The caller may keep the observations and masks that it receives, because later steps do not overwrite them.
    """

    def __init__(
        self,
        games: int | None,
        next_step_autoreset: bool = False,
        /,
        *,
        rules: RulesLike = "paper-5x5",
        variant: str | None = None,
        rows: int | None = None,
        cols: int | None = None,
        players: int | None = None,
        surplus: str | None = None,
        opponent: Opponent = RANDOM,
        seat: int | str = "random",
        start: Start = "empty",
        observation: str = "planes",
        shaping: str | None = None,
        shaping_scale: float = 1,
        shaping_discount: float = GAMMA,
        illegal_move: str = "forfeit",
        max_moves: int | None = None,
        max_episode_steps: int | None = None,
        threads: int = 1,
    ) -> None:
        """Set up `games` games. The keyword arguments are those that every environment takes.

        If `games` is None, there is one game, and its observations and masks have no batch axis. Every step then reuses
        the same array for its signals.

        If `next_step_autoreset` is true, then once a step has reported the end of an episode, the next step starts a
        new episode.
        """
        rules = rules_from(rules, variant=variant, rows=rows, cols=cols, players=players, surplus=surplus)
        self.interface = Interface(rules, kind_name(observation, rules), both_sides=opponent is None)
        slots = 1 if games is None else check_game_count(games, self.interface)
        max_moves = rules.max_moves if max_moves is None else whole("max_moves", max_moves, 1, 10**9)
        threads = whole("threads", threads, 1, MAX_THREADS)
        super().__init__(rules, slots, max_moves, threads)
        self.observation = self.interface.observation
        # The environment's stored arguments keep this opponent even after `set_opponent` replaces it. It is remembered
        # here so that `__deepcopy__` can avoid copying its networks.
        self._first_opponent = opponent
        self.shaping = shaping_for(shaping, shaping_scale, shaping_discount)
        settings = pack_settings(self.interface, seat, illegal_move, max_episode_steps, next_step_autoreset)
        self._settings = settings
        lineup = np.zeros(0, kernels.LINEUP)  # empty until `set_opponent` is called below
        self.generators = generators.unseeded(slots)
        starts = self._starts(start)
        self._episodes = Episodes(rules.grid, settings, self.bitboards, self.games, self.generators, starts, lineup)
        self._pools = Pools(slots, rules, self.agent_slots)
        self._steps_without_opponent: int | None = None  # how many steps of `play_both_sides` remain
        # `set_opponent` gives the next four attributes their real values.
        self.pooled = False  # whether any pool has several opponents
        self.without_opponent = np.zeros(slots, bool)  # for each game, whether the caller plays every seat
        self.both_sides = False  # whether the caller plays every seat in at least one game
        # Whether the learner's seat or the opponent's index may change during an episode. Once true, this stays true.
        self.seat_or_opponent_may_change = False
        self.set_opponent(opponent)

        batch_axis = () if games is None else (slots,)
        # The shapes of the observations, the masks and the signals
        self._shapes = (*batch_axis, *self.interface.shape), (*batch_axis, rules.cells), (len(SIGNALS), slots)
        self._dtype = self.interface.dtype
        # A `Recycler` is called like `np.empty`, but reuses the memory of large arrays.
        self._allocate: Callable[..., np.ndarray] = (
            Recycler() if slots * self.interface.nbytes >= WORTHWHILE_BYTES else np.empty
        )
        # This array is reused for a single game's signals, and for signals that nobody will read.
        self._spare_signals = np.empty((len(SIGNALS), slots), _BYTE)
        # If the observations are features, the kernels write each game's position here, from the learner's side.
        # `_add_features` then computes the features from those positions.
        self._feature_positions = np.zeros((slots, 1), rules.dtype) if KINDS[self.observation].features else None
        self._is_single_game = games is None  # whether this is a single game, with no batch axis
        # A step is split into shares, one for each thread. Share i has the games `_edges[i] : _edges[i + 1]`.
        self._shares = max(1, min(self.threads, slots * rules.cells // _CELLS_PER_THREAD))
        self._edges = [slots * share // self._shares for share in range(self._shares + 1)]
        on_illegal_move = settings["illegal_move"][0]  # `settings` is an array of one record
        # Whether `step` accepts illegal moves, and also accepts actions for episodes that have ended
        self._accepts_bad_moves = next_step_autoreset and on_illegal_move != kernels.RAISE
        self._forfeit_watch = ForfeitWatch() if on_illegal_move == kernels.LOSE else None
        # Whether the next step is sure to accept any cell of the board as an action. This can be true only if
        # `_accepts_bad_moves` is true and no game is waiting for its opponent.
        self._takes_any_cell = False

    def fixed_arguments(self, given: dict[str, Any]) -> dict[str, Any]:
        """Return the environment's arguments that cannot change: everything in `given` except `opponent`.

        The values of `rules`, `rows`, `cols` and so on are replaced with the ones that are actually in use.
        """
        arguments = given | dataclasses.asdict(self.rules) | {"rules": self.rules}
        del arguments["opponent"]
        return arguments

    # Opponents and seeds

    def opponent_of(self, game: int) -> Any:
        """Return one game's opponent, in the form in which it was given."""
        return self._pools.given(game)

    def set_opponent(self, opponent: Opponent, games: Sequence[int] | np.ndarray | None = None) -> None:
        """Make an agent or a pool the opponent in `games` (by default all). It takes over from the next move."""
        self._pools.assign(opponent, self.all_slots if games is None else games)
        self._seat_opponents()

    def play_both_sides(self, steps: int) -> None:
        """Let the caller play every seat for the next `steps` steps, after which the opponents return automatically.

        The games therefore get their opponents back even if training is interrupted. To bring the opponents back early,
        pass `steps=0` or call `reset`.
        """
        was_playing_both = self._steps_without_opponent is not None
        self._steps_without_opponent = steps or None
        is_playing_both = self._steps_without_opponent is not None
        if is_playing_both != was_playing_both:
            self._seat_opponents()

    def opponent_indices(self) -> np.ndarray:
        """Return each episode's opponent as an index into its pool, in an int64 array of shape (games,)."""
        return self.games["opponent"].astype(np.int64) if self.pooled else np.zeros(len(self.games), np.int64)

    def seed(self, seeds: Sequence[int | None]) -> None:
        """Seed each game whose entry in `seeds` is not None. The first game's seed also seeds the pools."""
        for game, seed in enumerate(seeds):
            if seed is not None:
                self.generators[game] = generators.pack(valid_seed(seed))
        if seeds[0] is not None:
            agents_were_replaced = self._pools.seed(seeds[0])
            if agents_were_replaced:
                self._seat_opponents()

    def close(self) -> None:
        self._pools.close()
        self._seat_opponents()  # because closing replaces the agents that had a process of their own

    # Playing

    def reset(
        self, games: np.ndarray | None = None, state: State | None = None, seeds: np.ndarray = _NO_SEEDS
    ) -> Outcome:
        """Start new episodes in `games` (by default all), from `state` if it is given. Return every game's outcome.

        `seeds` may hold a uint64 for each restarted game, which is used instead of a seed from the game's own
        generator.
        """
        if self._steps_without_opponent:
            self.play_both_sides(0)
        # `_begin` writes only the restarted games' entries. If only some games restart, `observe` fills in the rest.
        outcome = self._new_outcome() if games is None else self.observe()
        episodes = self._episodes if state is None else self._episodes._replace(starts=self._starts([state]))
        restarting = self.all_slots if games is None else games.astype(_LONG)
        self._begin(episodes, restarting, seeds, outcome)
        return outcome

    def restart(self, games: np.ndarray, observations: np.ndarray, masks: np.ndarray, signals: np.ndarray) -> None:
        """Start new episodes in `games`, and overwrite those games' entries in the three arrays."""
        self._begin(self._episodes, games, _NO_SEEDS, Outcome(observations, masks, signals))

    def autoreset(self, games: np.ndarray, observations: np.ndarray, info: Info, final: Final) -> None:
        """Restart `games`, and overwrite those games' entries in `observations` and `info`.

        `info` holds four arrays: the masks, the seats, the forfeits and the opponents. The entries that will be
        overwritten are first copied to `final`.
        """
        self._keep_final(games, observations, info, final)
        masks = info[0]
        self._begin(self._episodes, games, _NO_SEEDS, (observations, masks, self._spare_signals))
        self._note_restarts(self.games, games, info)

    def observe(self) -> Outcome:
        """Return every game's current observation, mask and signals, without making a move."""
        outcome = self._new_outcome()
        self._report(self._episodes, self.all_slots, self._for_kernels(outcome))
        self._add_features(self.all_slots, outcome.observations)
        return outcome

    def step(self, actions: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Play one action in each game and let the opponents reply. Return the observations, masks and signals.

        `actions` is an int64 array of shape (games,), as `check_actions` returns. If any action is refused, no game
        changes.
        """
        if self._steps_without_opponent is not None:
            self._count_step_without_opponent(self._steps_without_opponent)
        observations_shape, masks_shape, signals_shape = self._shapes
        signals = self._spare_signals if self._is_single_game else np.empty(signals_shape, _BYTE)
        observations = self._allocate(observations_shape, self._dtype)
        # This is a plain tuple, because making an `Outcome` would slow a single game's step by about a tenth.
        outcome = observations, np.empty(masks_shape, _BYTE), signals
        if self.shaping:
            self.shaping.before_step(self)
        written = outcome if self._feature_positions is None else self._for_kernels(outcome)
        if self._shares == 1:
            waiting = self._step(self._episodes, actions, 0, len(actions), written)
        else:
            waiting = self._step_on_threads(actions, Outcome(*written))
        if waiting:  # the number of games that wait for an opponent, or `kernels.REFUSED`
            if waiting == kernels.REFUSED:
                raise self._refusal_error(actions)
            self._let_opponents_move(self.all_slots, written)
        if written is not outcome:  # the observations are features, which are still to be computed
            self._add_features(self.all_slots, observations)
        if self._forfeit_watch and self._forfeit_watch.has_seen_enough(signals):
            self._forfeit_watch = None
        return outcome

    def rewards(self, signals: np.ndarray) -> np.ndarray:
        """Return the last step's rewards, including any shaping, as a float64 array of shape (games,)."""
        plain = self.game_rewards(signals)
        return plain + self.shaping.bonus(self, signals[TERMINATED]) if self.shaping else plain

    def game_rewards(self, signals: np.ndarray) -> np.ndarray:
        """Return the last step's rewards without shaping, as a float64 array of shape (games,)."""
        points = signals[POINTS].astype(_FLOAT)
        return points if self.rules.players == 2 else points / (self.rules.players - 1)

    def rewards_by_seat(self) -> np.ndarray:
        """Return each seat's reward for the last step, without shaping, as float64 of shape (games, players)."""
        return self.games["points"][:, : self.rules.players] / (self.rules.players - 1)

    def check_actions(self, actions: Any) -> np.ndarray:
        """Check the shape and type of a caller's actions, and return them in the form that `step` takes."""
        actions = np.asarray(actions)
        if actions.shape != self.games.shape or actions.dtype.kind not in "iu":
            raise ValueError(
                f"actions must be {len(self.games)} integers from 0 to {self.rules.cells - 1}, "
                f"not {actions.dtype} of shape {actions.shape}"
            )
        return np.ascontiguousarray(actions, _LONG)

    def out_of_range_error(self, action: object) -> ValueError:
        return ValueError(
            f"action {action!r} is outside the action space: give an integer from 0 to {self.rules.cells - 1}"
        )

    def __deepcopy__(self, memo: dict[int, Any]) -> "Batch":
        """Copy the games and the agents. The networks that the user passed in are shared (see `share_networks`)."""
        for given in (self._first_opponent, *self._pools.all_given()):
            share_networks(given, memo)
        twin = object.__new__(type(self))
        memo[id(self)] = twin
        twin._restore(copy.deepcopy(self.__getstate__(), memo))
        return twin

    def __reduce__(self) -> tuple[Any, ...]:
        """Pickle with `cloudpickle`, because plain `pickle` cannot store an opponent that is a lambda."""
        return object.__new__, (type(self),), cloudpickle.dumps(self.__getstate__())

    def __setstate__(self, state: bytes) -> None:
        self._restore(pickle.loads(state))

    def _restore(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        # `rules.grid` is a read-only array that describes the board to the kernels. Copying made it writable, and
        # Numba treats a writable array as a different type. So put the read-only array back.
        self._episodes = self._episodes._replace(grids=self.rules.grid)

    # `specialised` compiles a kernel for the types of the arguments that it is shown. Their values do not matter, so
    # the properties below show it small example arrays with the right dtypes and numbers of axes.

    @functools.cached_property
    def _step(self) -> Callable[..., int]:
        return specialised(kernels.step, self._episodes, self.all_slots, 0, 0, self._example_outcome())

    @functools.cached_property
    def _restart(self) -> Callable[..., int]:
        return specialised(kernels.restart, self._episodes, self.all_slots, _NO_SEEDS, self._example_outcome())

    @functools.cached_property
    def _keep_final(self) -> Callable[..., None]:
        observations = np.empty((1,) * len(self._shapes[0]), self._dtype)
        info = self._example_info()
        return specialised(kernels.keep_final, self.all_slots, observations, info, (observations, info))

    @functools.cached_property
    def _note_restarts(self) -> Callable[..., None]:
        return specialised(kernels.note_restarts, self.games, self.all_slots, self._example_info())

    @functools.cached_property
    def _features(self) -> FeatureWriter:
        return feature_writer(self.rules, KINDS[self.observation].features, "planes first")

    @functools.cached_property
    def _report(self) -> Callable[..., None]:
        return specialised(kernels.report, self._episodes, self.all_slots, self._example_outcome())

    def _example_outcome(self) -> Outcome:
        shapes_and_dtypes = zip(self._shapes, (self._dtype, _BYTE, _BYTE), strict=True)
        arrays = tuple(np.empty((1,) * len(shape), dtype) for shape, dtype in shapes_and_dtypes)
        return Outcome(*self._for_kernels(arrays))

    def _example_info(self) -> Info:
        # The masks, the seats, the forfeits and the opponents. `all_slots` serves as an example of an int64 array.
        return np.empty((1, 1), _BYTE), self.all_slots, np.empty(1, bool), self.all_slots

    def _new_outcome(self) -> Outcome:
        observations_shape, masks_shape, signals_shape = self._shapes
        observations = self._allocate(observations_shape, self._dtype)
        return Outcome(observations, np.empty(masks_shape, _BYTE), np.empty(signals_shape, _BYTE))

    def _count_step_without_opponent(self, steps_left: int) -> None:
        """Count one step of `play_both_sides`, or bring the opponents back if `steps_left` is 0."""
        if steps_left:
            self._steps_without_opponent = steps_left - 1
        else:
            self.play_both_sides(0)

    def _step_on_threads(self, actions: np.ndarray, outcome: Outcome) -> int:
        """Share a step among threads. Return the number of games that wait for an opponent, or `kernels.REFUSED`."""
        # All the actions are checked before any thread starts, so that a refused step changes no game.
        # `any_refused` is slow here, because reading every game from one thread pulls the games out of the other
        # cores' caches. If `_takes_any_cell` is true, it is enough to check that the actions are on the board.
        # Viewed as unsigned, a negative action is huge, so one comparison checks both bounds.
        surely_fine = self._takes_any_cell and actions.view(np.uint64).max() < self.rules.cells
        if not surely_fine and kernels.any_refused(self._episodes, actions):
            return kernels.REFUSED
        step = self._step
        episodes = self._episodes
        edges = self._edges
        self._takes_any_cell = False
        waiting = sum(share_out(lambda i: step(episodes, actions, edges[i], edges[i + 1], outcome), self._shares))
        self._takes_any_cell = self._accepts_bad_moves and not waiting
        return waiting

    def _begin(self, episodes: Episodes, games: np.ndarray, seeds: np.ndarray, outcome: Arrays) -> None:
        self._takes_any_cell = False
        written = self._for_kernels(outcome)
        waiting = self._restart(episodes, games, seeds, written)  # the number of games that wait for an opponent
        if waiting:
            self._let_opponents_move(games, written)
        self._add_features(games, observations=outcome[0])

    def _for_kernels(self, outcome: Arrays) -> Arrays:
        """Return the arrays that the kernels write to. For features, they write positions instead of observations."""
        return outcome if self._feature_positions is None else (self._feature_positions, *outcome[1:])

    def _add_features(self, games: np.ndarray, observations: np.ndarray) -> None:
        positions = self._feature_positions
        if positions is None:
            return
        shares = min(self.threads, len(games) * self.rules.cells // _FEATURE_CELLS_PER_THREAD)
        if shares <= 1:
            self._features.write(positions, observations, games)
        else:
            parts = np.array_split(games, shares)
            share_out(lambda i: self._features.write(positions, observations, parts[i]), shares)

    def _let_opponents_move(self, among: np.ndarray, outcome: Arrays) -> None:
        for agent in range(len(self.agents)):
            slots, _ = self.ask(agent, among)
            # The agent plays `players - 1` seats and has moved once, so up to `players - 2` more moves remain.
            for _ in range(self.rules.players - 2):
                self.ask(agent, slots)
            self._report(self._episodes, slots, outcome)

    def _seat_opponents(self) -> None:
        """Rebuild the kernels' table of opponents from the pools, and seat an opponent in each game."""
        lineup = self._pools.line_up(sitting_out=self._steps_without_opponent is not None)
        self.agents = lineup.agents
        self.pooled = lineup.pooled
        self.without_opponent = lineup.without_opponent
        self.both_sides = bool(lineup.without_opponent.any())
        self.seat_or_opponent_may_change = self.seat_or_opponent_may_change or self.pooled or self.both_sides
        self.games["pool"] = lineup.first_rows
        self._episodes = self._episodes._replace(lineup=lineup.table)
        kernels.reseat(self.games, lineup.table)

    def _starts(self, start: Start) -> np.ndarray:
        starts = start_positions(self.rules, start)
        seat = int(self._settings["seat"][0])
        if seat != kernels.ANY_SEAT and not starts.alive()[:, seat].all():
            raise ValueError(f"seat {seat} is already out in a start state: leave that state out, or use seat='random'")
        return as_starts(starts)

    def _refusal_error(self, actions: np.ndarray) -> Exception:
        """Return the exception that explains why the kernels refused a step."""
        game = int(np.flatnonzero(self.games["refusal"])[0])
        reason = self.games["refusal"][game]
        action = int(actions[game])
        if reason == kernels.NEEDS_RESET:
            return ResetNeeded("no episode is under way: call reset() first")
        if reason == kernels.OUT_OF_RANGE:
            return self.out_of_range_error(action)
        where = f"game {game}: " if len(actions) > 1 else ""
        return ValueError(where + self.state(game).why_illegal(action))


# The keyword arguments that every environment takes, with their defaults.
ARGUMENTS = inspect.getfullargspec(Batch.__init__).kwonlydefaults or {}


def arguments_among(variables: dict[str, Any]) -> dict[str, Any]:
    """Pick out the arguments of `Batch` from an environment's `locals()`.

    Each environment names these arguments in its own signature, and uses this function to pass them on.
    """
    return {name: variables[name] for name in ARGUMENTS}


def fixed_argument_error(name: str) -> AttributeError:
    """Return the error for an attempt to change the argument `name` after the environment is made."""
    return AttributeError(f"{name} is fixed when the environment is made: make a new one with {name}=...")
