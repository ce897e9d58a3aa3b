"""Depth-first proof-number search: can the attacker force a win?

A "yes" is always sound. A node is marked won only after the children that it rests on, so no proof runs in
a circle, and the table compares whole positions, so no hash collision matters. A "no" proves nothing: a
repeated position counts against the attacker, though it might be won along another path. To prove a loss,
search again with the other player as the attacker.
"""

from typing import NamedTuple

import numpy as np

from chain_reaction_env.kernels.cells import count, first_cell, has, lowest, nothing, only, rest
from chain_reaction_env.kernels.clock import heartbeat
from chain_reaction_env.kernels.compiler import inlined, integer, kernel, routine
from chain_reaction_env.kernels.game import (
    Grid,
    Position,
    Row,
    fingerprint,
    legal,
    load,
    lost,
    orbs_at,
    play,
    same,
    store,
)

from .minimax import INFINITY, WIN, negamax

MAX_PLIES = 300  # a longer line counts against the attacker
_SURE = np.float32(np.inf)
_HUGE = np.float32(1e30)  # sums stop here, so that only a settled child makes one infinite
_PATIENCE = 1.5  # stay in a child until it looks this much harder than the next best

PROVER = np.dtype([("used", "i8"), ("work", "i8"), ("max_work", "i8"), ("horizon", "i8"), ("full", "?")], align=True)


def node_dtype(position: np.dtype) -> np.dtype:
    """`succeed` and `fail` estimate the work to show that the mover gets their way, or does not. 0 is shown."""
    numbers = [("succeed", "f4"), ("fail", "f4"), ("plies", "i4")]  # `plies` bounds the length of a proven win
    return np.dtype([("position", position), *numbers, ("attacking", "?"), ("on_path", "?")], align=True)


class Tree(NamedTuple):
    nodes: np.ndarray  # node 0 is unused
    slots: np.ndarray  # int32, open addressing, twice as long as `nodes`: a node's number, or 0
    children: np.ndarray  # int32 (MAX_PLIES, cells), for the nodes on the current path
    targets: np.ndarray  # (symmetries, cells): where each symmetry takes each cell
    salts: np.ndarray  # uint64 (symmetries, cells): a random number for each of `targets`
    searchers: np.ndarray  # a minimax workspace
    cache: np.ndarray


@routine
def _canonical(tree: Tree, p: Position) -> Position:
    """One of the position's symmetric images, and nearly always the same one for all of them."""
    best, least = 0, np.uint64(0)
    for symmetry in range(len(tree.targets)):
        key, cells = np.uint64(0), p.mine | p.theirs
        while cells:
            cell = first_cell(cells)
            key += tree.salts[symmetry, cell] * np.uint64(orbs_at(p, cell) + 4 * has(p.mine, cell))
            cells = rest(cells)
        if symmetry == 0 or key < least:
            best, least = symmetry, key
    none = ones = twos = mine = theirs = nothing(p.mine)
    cells = p.mine | p.theirs
    while cells:
        cell, image = lowest(cells), only(cells, tree.targets[best, first_cell(cells)])
        ones, twos = ones | (image if p.ones & cell else none), twos | (image if p.twos & cell else none)
        mine, theirs = mine | (image if p.mine & cell else none), theirs | (image if p.theirs & cell else none)
        cells = rest(cells)
    return Position(ones, twos, none, mine, theirs)


@inlined
def _slot(tree: Tree, p: Position, attacking: bool) -> int:
    """Where in `slots` a canonical position is, or would go."""
    slot = integer(fingerprint(p) % np.uint64(len(tree.slots)))
    while tree.slots[slot]:
        node = tree.nodes[tree.slots[slot]]
        if node.attacking == attacking and same(load(node.position), p):
            break
        slot = (slot + 1) % len(tree.slots)
    return slot


@inlined
def _won(node: Row) -> bool:
    """Whether the attacker is proven to win."""
    return (node.succeed if node.attacking else node.fail) == 0


@inlined
def _estimate(grid: Grid, tree: Tree, prover: Row, node: Row, p: Position) -> None:
    """Settle a new node by a short minimax that ends on the attacker's move, or guess how hard it is."""
    depth = prover.horizon + (not node.attacking)
    value = negamax(grid, tree.searchers[0], tree.cache, p, depth, integer(-INFINITY), integer(INFINITY))
    if abs(value) >= WIN:
        node.succeed, node.fail = (0, _SURE) if value > 0 else (_SURE, 0)
        node.plies = depth - (abs(value) - WIN)
    else:
        odds = np.exp(min(max(value / 8, -10), 10))
        node.succeed, node.fail = (1 + count(p.theirs)) / odds, (1 + count(p.mine)) * odds


@routine
def _node(grid: Grid, tree: Tree, prover: Row, p: Position, attacking: bool) -> int:
    """The number of the position's node, which is made if need be. 0 if there is no room."""
    p = _canonical(tree, p)
    slot = _slot(tree, p, attacking)
    if not tree.slots[slot]:
        if prover.used + 1 >= len(tree.nodes):
            prover.full = True
            return 0
        node = tree.nodes[prover.used + 1]
        store(node.position, p)
        node.attacking = attacking
        _estimate(grid, tree, prover, node, p)
        prover.used += 1
        tree.slots[slot] = prover.used
    return integer(tree.slots[slot])


@inlined
def _expand(grid: Grid, tree: Tree, prover: Row, node: Row, children: np.ndarray) -> int:
    """Fill `children` with the node's different children, and return how many there are."""
    p = load(node.position)
    moves, found = legal(grid, p), 0
    while moves and not prover.full:
        child = children[found] = _node(grid, tree, prover, play(grid, p, lowest(moves)), not node.attacking)
        first = 0
        while children[first] != child:
            first += 1
        found += first == found
        moves = rest(moves)
        prover.work += 1
        if prover.work % 256 == 0:
            heartbeat()
    return found


@routine
def _search(grid: Grid, tree: Tree, prover: Row, number: int, ply: int, max_succeed: float, max_fail: float) -> None:
    """Work below a node until one of its numbers reaches its limit, or the budget ends."""
    node, children = tree.nodes[number], tree.children[ply]
    found = _expand(grid, tree, prover, node, children)
    node.on_path = True
    while not prover.full:
        best, easiest, runner_up, fail, others = 0, np.inf, np.inf, 0.0, 0.0
        shortest, longest = MAX_PLIES * MAX_PLIES, 0
        for i in range(found):
            child = tree.nodes[children[i]]
            child_succeed, child_fail = float(child.succeed), float(child.fail)
            if _won(child):
                shortest, longest = min(shortest, child.plies), max(longest, child.plies)
            elif child.on_path or ply + 1 == MAX_PLIES:
                child_succeed, child_fail = (np.inf, 0.0) if child.attacking else (0.0, np.inf)
            if child_fail < easiest:
                best, runner_up, easiest, others = i, easiest, child_fail, fail
            else:
                runner_up, others = min(runner_up, child_fail), others + child_succeed
            fail += child_succeed
        node.succeed, node.fail = easiest, fail if fail == np.inf else min(fail, _HUGE)
        node.plies = 1 + (shortest if node.attacking else longest)
        prover.work += 1
        if easiest >= max_succeed or fail >= max_fail or prover.work >= prover.max_work:
            break
        limit = min(max_succeed, runner_up * _PATIENCE)
        _search(grid, tree, prover, integer(children[best]), ply + 1, max_fail - others, limit)
    node.on_path = False


@kernel
def attack(grids: np.ndarray, tree: Tree, provers: np.ndarray, records: np.ndarray, attacking: bool) -> int:
    """Search on until `max_work`. `attacking` says whether the mover attacks. Return the root's number."""
    grid, prover = grids[0], provers[0]
    root = _node(grid, tree, prover, load(records[0]), attacking)
    if root and tree.nodes[root].succeed and tree.nodes[root].fail:
        _search(grid, tree, prover, root, integer(0), np.float64(np.inf), np.float64(np.inf))
    return root


@kernel
def winning_move(grids: np.ndarray, tree: Tree, provers: np.ndarray, records: np.ndarray) -> int:
    """The move of the shortest proven win, or -1. Each such move shortens the win, so following them ends."""
    grid, p, horizon = grids[0], load(records[0]), provers[0].horizon
    moves, best, shortest = legal(grid, p), -1, MAX_PLIES * MAX_PLIES
    while moves:
        child = play(grid, p, lowest(moves))
        if lost(child):
            return first_cell(moves)
        value = negamax(grid, tree.searchers[0], tree.cache, child, horizon - 1, integer(-INFINITY), integer(1 - WIN))
        node = tree.nodes[tree.slots[_slot(tree, _canonical(tree, child), False)]]
        plies = (
            horizon - 1 + value + WIN
            if value <= -WIN
            else node.plies
            if node.succeed == _SURE and _won(node)
            else shortest
        )
        if plies < shortest:
            best, shortest = first_cell(moves), plies
        moves = rest(moves)
    return best
