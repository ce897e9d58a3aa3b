"""Gumbel AlphaZero's search (Danihelka, Guez, Schrittwieser and Silver, 2022), with one tree for each game.

A simulation has three steps: `descend` adds a leaf to every tree, the evaluator scores the leaves, and `back_up`
records the evaluator's answers. The evaluator is the caller's function, usually a network: see `players/tree.py`.

Node 0 is the root, which is nobody's child, so a 0 in `children` means no child. A node's value is for the player to
move at that node. The code calls a move's action value its "worth":

    worth           = -(the value of the child that the move leads to)
    improved policy = softmax(the evaluator's logits + scale * worth)
"""

import functools
from typing import NamedTuple

import numpy as np

from chain_reaction_env.kernels.cells import count, first_cell, rest
from chain_reaction_env.kernels.chance import STRIDE, scramble
from chain_reaction_env.kernels.compiler import inlined, integer, kernel, routine
from chain_reaction_env.kernels.game import Grid, Row, legal, load, lost, play_cell, store

# `tree_search` in `players/tree.py` explains these settings.
SETTINGS = np.dtype([("value_scale", "f8"), ("visit_offset", "f8"), ("considered", "i8"), ("rescale", "?")], align=True)


@functools.cache
def node_dtype(position: np.dtype) -> np.dtype:
    """The dtype of a node. `raw` is the evaluator's value, and `value` is the mean of the values backed up here."""
    return np.dtype(
        [("position", position), ("raw", "f4"), ("value", "f4"), ("visits", "i4"), ("parent", "i4")], align=True
    )


class Forest(NamedTuple):
    """The trees of all the games, and the scratch space for searching them."""

    grids: np.ndarray  # one Grid, which describes the board
    settings: np.ndarray  # one SETTINGS
    nodes: np.ndarray  # (games, simulations + 1)
    children: np.ndarray  # int32 (games, simulations + 1, cells): the node that each move leads to
    priors: np.ndarray  # float32 (games, simulations + 1, cells): the logarithms of the evaluator's policy
    gumbels: np.ndarray  # (games, cells): the Gumbel noise that is added to the score of each root move
    # If m root moves are considered, simulation number s starts with a move that has had `schedule[m, s]` visits.
    # `_schedule` in `players/tree.py` gives an example.
    schedule: np.ndarray  # (the largest m + 1, simulations)
    worth: np.ndarray  # (cells,): scratch for one node's action values, with estimates for the untried moves
    scores: np.ndarray  # (cells,): scratch for one node's improved policy, as logits or as probabilities


class Leaves(NamedTuple):
    """The new nodes that need a value. They fill the first rows of each array."""

    games: np.ndarray  # the game whose tree holds the leaf
    bitboards: np.ndarray  # the leaf's position
    depths: np.ndarray  # the plies from the root to the leaf
    last_moves: np.ndarray  # the move that led to the leaf


@inlined
def _visits(forest: Forest, game: int, node: int, cell: int) -> int:
    child = forest.children[game, node, cell]
    return forest.nodes[game, child].visits if child else 0


@routine
def _improve(forest: Forest, game: int, node: int) -> int:
    """Fill `forest.worth` and `forest.scores` for a node's legal moves, and return the highest visit count among them.

    `worth` receives the action values, and `scores` the logits of the improved policy. A move that was never tried has
    no child, so its worth is estimated (see `mixed` below).
    """
    grid = forest.grids[0]
    settings = forest.settings[0]
    here = forest.nodes[game, node]
    moves = legal(grid, load(here.position))
    tried = 0
    most_visits = 0
    prior_sum = 0.0
    worth_sum = 0.0
    low = np.inf
    high = -np.inf
    remaining = moves
    while remaining:
        cell = first_cell(remaining)
        remaining = rest(remaining)
        child = forest.children[game, node, cell]
        if child:
            worth = -forest.nodes[game, child].value
            forest.worth[cell] = worth
            prior = max(np.exp(forest.priors[game, node, cell]), 1e-38)  # never 0, since `prior_sum` is a divisor below
            tried += 1
            most_visits = max(most_visits, forest.nodes[game, child].visits)
            prior_sum += prior
            worth_sum += prior * worth
            low = min(low, worth)
            high = max(high, worth)
    # `mixed` is the estimate for untried moves. It is a weighted mean of two values:
    # - `raw`, the evaluator's value of the node, with weight 1
    # - `worth_sum / prior_sum`, the tried moves' average worth, with weight `visits - 1`, their total visits
    mixed = (here.raw + (here.visits - 1) * worth_sum / prior_sum) / here.visits if tried else float(here.raw)
    # `low` and `high` must cover the untried moves too. As in the mctx library, illegal moves count as untried.
    if tried < grid.cells:
        low = min(low, mixed)
        high = max(high, mixed)
    scale = settings.value_scale * (settings.visit_offset + most_visits)
    if settings.rescale:
        scale /= max(high - low, 1e-8)
    while moves:
        cell = first_cell(moves)
        moves = rest(moves)
        if not forest.children[game, node, cell]:
            forest.worth[cell] = mixed
        # Subtracting `high` from every move's worth does not change the softmax, and keeps the scaled values small.
        forest.scores[cell] = forest.priors[game, node, cell] + scale * (forest.worth[cell] - high)
    return most_visits


@routine
def _softmax(grid: Grid, here: Row, scores: np.ndarray) -> None:
    """Replace the legal moves' `scores` with their softmax, in place."""
    moves = legal(grid, load(here.position))
    top = -np.inf
    total = 0.0
    remaining = moves
    while remaining:
        top = max(top, scores[first_cell(remaining)])
        remaining = rest(remaining)
    remaining = moves
    while remaining:
        cell = first_cell(remaining)
        remaining = rest(remaining)
        scores[cell] = np.exp(scores[cell] - top)
        total += scores[cell]
    while moves:
        scores[first_cell(moves)] /= total
        moves = rest(moves)


@routine
def _root_move(forest: Forest, game: int, visits: int) -> int:
    """Among the root moves with exactly `visits` visits, choose the one with the highest score plus Gumbel noise.

    With `visits` taken from `forest.schedule`, this performs sequential halving: the worse half of the moves is
    repeatedly dropped. The caller must first fill `forest.scores`, by calling `_improve` for the root.
    """
    moves = legal(forest.grids[0], load(forest.nodes[game, 0].position))
    best = first_cell(moves)
    highest = -np.inf
    while moves:
        cell = first_cell(moves)
        moves = rest(moves)
        # The score is never -inf, so that any move can beat the starting value of `highest`.
        score = max(forest.scores[cell] + forest.gumbels[game, cell], -1e9)
        if _visits(forest, game, 0, cell) == visits and score > highest:
            best = cell
            highest = score
    return best


@routine
def _inner_move(forest: Forest, game: int, node: int) -> int:
    """The move whose share of the visits is furthest below its probability under the improved policy."""
    here = forest.nodes[game, node]
    _improve(forest, game, node)
    _softmax(forest.grids[0], here, forest.scores)
    moves = legal(forest.grids[0], load(here.position))
    best = 0
    highest = -np.inf
    while moves:
        cell = first_cell(moves)
        moves = rest(moves)
        lag = forest.scores[cell] - _visits(forest, game, node, cell) / here.visits
        if lag > highest:
            best = cell
            highest = lag
    return best


@inlined
def _add_value(forest: Forest, game: int, node: int, value: float) -> None:
    """Add a visit and `value` to `node` and to each of its ancestors, negating the value at each level."""
    while True:
        here = forest.nodes[game, node]
        here.visits += 1
        here.value += (value - here.value) / here.visits
        if not node:
            return
        node = integer(here.parent)
        value = -value


@kernel
def descend(forest: Forest, simulation: int, leaves: Leaves) -> int:
    """Add node `simulation + 1` to each tree, and return how many `leaves` need a value.

    A leaf where the game is over needs no value, since its result is backed up at once. If that leaf is already in the
    tree, no node is added.
    """
    grid = forest.grids[0]
    found = 0
    root = integer(0)
    for game in range(len(forest.nodes)):
        p = load(forest.nodes[game, root].position)
        _improve(forest, game, root)
        considered = min(count(legal(grid, p)), forest.settings[0].considered)
        cell = _root_move(forest, game, forest.schedule[considered, simulation])
        node = root
        depth = 1
        child = integer(forest.children[game, node, cell])
        while child and not lost(load(forest.nodes[game, child].position)):
            node = child
            depth += 1
            cell = _inner_move(forest, game, child)
            child = integer(forest.children[game, node, cell])
        if not child:
            child = simulation + 1
            forest.children[game, node, cell] = child
            store(forest.nodes[game, child].position, play_cell(grid, load(forest.nodes[game, node].position), cell))
            forest.nodes[game, child].parent = node
        p = load(forest.nodes[game, child].position)
        if lost(p):
            _add_value(forest, game, child, -1.0)  # -1 is the value of a loss for the child's mover
        else:
            store(leaves.bitboards[found], p)
            leaves.games[found] = game
            leaves.depths[found] = depth
            leaves.last_moves[found] = cell
            found += 1
    return found


@kernel
def back_up(forest: Forest, node: int, games: np.ndarray, logits: np.ndarray, values: np.ndarray) -> bool:
    """Record the evaluator's logits and value at `node` in each of `games`, and back the value up to the root.

    Return whether all the evaluator's answers were valid: logits that give a policy, and values from -1 to 1.
    """
    all_valid = True
    for i, game in enumerate(games):
        here = forest.nodes[game, node]
        moves = legal(forest.grids[0], load(here.position))
        top = -np.inf
        total = 0.0
        remaining = moves
        while remaining:
            top = max(top, logits[i, first_cell(remaining)])
            remaining = rest(remaining)
        remaining = moves
        while remaining:
            total += np.exp(logits[i, first_cell(remaining)] - top)
            remaining = rest(remaining)
        while moves:  # store the log-softmax of the legal moves' logits
            cell = first_cell(moves)
            moves = rest(moves)
            forest.priors[game, node, cell] = logits[i, cell] - top - np.log(total)
        # The highest logit adds exp(0) = 1 to `total`, so `total >= 1` fails only if the sum is NaN.
        all_valid &= total >= 1 and abs(values[i]) <= 1.001
        here.raw = values[i]
        _add_value(forest, game, node, float(values[i]))
    return all_valid


@kernel
def conclude(forest: Forest, moves: np.ndarray, policy: np.ndarray, visits: np.ndarray, worth: np.ndarray) -> None:
    """Fill `moves` with each root's chosen move.

    `policy`, `visits` and `worth` receive each root move's probability under the improved policy, its visit count and
    its action value. They have the shape (games, cells), and only their entries for legal moves are filled.
    """
    grid = forest.grids[0]
    root = integer(0)
    for game in range(len(forest.nodes)):
        most_visits = _improve(forest, game, root)  # this also fills `forest.scores`
        moves[game] = _root_move(forest, game, most_visits)
        _softmax(grid, forest.nodes[game, root], forest.scores)
        remaining = legal(grid, load(forest.nodes[game, root].position))
        while remaining:
            cell = first_cell(remaining)
            remaining = rest(remaining)
            policy[game, cell] = forest.scores[cell]
            worth[game, cell] = forest.worth[cell]
            visits[game, cell] = _visits(forest, game, root, cell)


@kernel
def draw_gumbels(noise: np.ndarray, out: np.ndarray) -> None:
    """Fill `out` (games, cells) with standard Gumbel samples. Each row is made from its game's random uint64."""
    for game in range(len(noise)):
        for cell in range(out.shape[1]):
            # `bits` is a random 52-bit integer, so (bits + 0.5) / 2**52 is uniform and strictly between 0 and 1.
            bits = scramble(noise[game] + STRIDE * np.uint64(cell + 1)) >> np.uint64(12)
            out[game, cell] = -np.log(-np.log((bits + 0.5) / 2.0**52))
