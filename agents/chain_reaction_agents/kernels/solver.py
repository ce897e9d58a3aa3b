"""Depth-first proof-number search, which asks whether the attacker can force a win.

The attacker is the player whose win is to be proved. The other player is the defender, whose moves are "defences".
`attacking` says whether the attacker is to move in the position `p`.

A "yes" can always be trusted: either `_certify` has checked the win, or a short minimax has found it. A "no" proves
nothing, because a repeated position is treated as the attacker's failure, even though it might be won along another
path. To prove a loss, search again with the other player as the attacker.

A position has two "numbers". `succeed` estimates the work needed to show that the mover reaches their goal, and `fail`
the work needed to show that they do not. Each falls to 0 once its outcome is shown. The attacker's goal is to win, and
the defender's is to prevent that. The "proof number" is whichever of the two stands for the attacker's win, and the
"disproof number" is the other.

The numbers are stored in the table of "guesses". The "guides" are the networks that estimate the numbers of a new
position. A position's "canonical image" is the one board that stands for all its reflections and rotations.

The "horizon" is the depth of the short minimax. The arrays `grids`, `walkers` and `searchers` each hold one record.
"""

from typing import NamedTuple

import numpy as np

from chain_reaction_env.kernels.cells import count, first_cell, lowest, rest
from chain_reaction_env.kernels.chance import STRIDE
from chain_reaction_env.kernels.compiler import inlined, integer, kernel, routine
from chain_reaction_env.kernels.game import Bitboard, Grid, Row, fingerprint, legal, load, lost, play, play_cell, same
from chain_reaction_env.kernels.python_calls import check_for_stop

from . import wins
from .cost import Guides, cost
from .guesses import Numbers, find, remember
from .judges import INFINITY
from .minimax import WIN, negamax
from .symmetry import canonical
from .value import logit
from .wins import NO_WIN, Wins

MAX_PLIES = 400  # a longer line of play is treated as the attacker's failure
_HUGE = 1e30  # the cap on a finite sum of numbers, since infinity is reserved for results that are known
_UNKNOWN = Numbers(1.0, 1.0)  # given to a position whose proof has failed its check, so that it is searched again
_PATIENCE = 1.5  # the search stays in a child until that child looks this many times as hard as the next best child
# A position's learned cost is the logarithm of the size of its proof. Below this cost, minimax is worth trying.
_NEARLY_WON = 8.0
# A new position's proof number is size ** _PROOF_POWER, where `size` is the predicted size of its proof. Its disproof
# number is size ** _DISPROOF_POWER.
_PROOF_POWER = 0.7
_DISPROOF_POWER = -0.3
# Ctrl-C is noticed only in `check_for_stop`. The search calls it about once every _WORK_PER_CHECK / cells positions.
_WORK_PER_CHECK = 1 << 14

# A walker holds one thread's settings and counters.
WALKER = np.dtype(
    [
        ("thread", "i8"),
        ("horizon", "i8"),  # wins within this many plies are left to minimax
        ("by_cost", "?"),  # true if the guides predict the costs of proofs, and false if they predict who wins
        ("nodes", "i8"),  # the new positions, which had no entry in the table of guesses
        ("work", "i8"),  # all the positions generated, whether new or not
        ("max_work", "i8"),
        ("work_since_check", "i8"),
        ("room", "i8"),  # how many more wins this thread may store
    ],
    align=True,
)
CHILD = np.dtype([("key", "u8"), ("succeed", "f8"), ("fail", "f8"), ("move", "i4")], align=True)


class Shared(NamedTuple):
    """The memory that all threads share."""

    images: np.ndarray  # see `symmetry.image_table`
    guesses: np.ndarray
    wins: Wins
    paths: np.ndarray  # uint64 (threads, MAX_PLIES + 1): the keys on each thread's path from the root, then zeros
    stop: np.ndarray  # bool (1,): set by the first thread to finish


class Own(NamedTuple):
    """The memory that belongs to one thread."""

    walkers: np.ndarray  # one WALKER
    children: np.ndarray  # CHILD (MAX_PLIES, cells): the children of each position on the thread's path
    searchers: np.ndarray  # `searchers` and `cache` come from `minimax.workspace`
    cache: np.ndarray
    guides: Guides


class Choice(NamedTuple):
    """A position's numbers, and the child to search next."""

    numbers: Numbers
    child: int
    runner_up: float  # the smallest `fail` among the other children


@inlined
def _key(p: Bitboard, attacking: bool) -> np.uint64:
    """The hash of a position, which also depends on whether its mover is the attacker."""
    return fingerprint(p) + STRIDE * np.uint64(1 + attacking)


@inlined
def _known_result(mover_succeeds: bool) -> Numbers:
    """The numbers of a position whose result is known."""
    return Numbers(0.0, np.inf) if mover_succeeds else Numbers(np.inf, 0.0)


@inlined
def _is_below(numbers: Numbers, limits: Numbers) -> bool:
    return numbers.succeed < limits.succeed and numbers.fail < limits.fail


@inlined
def _minimax(grid: Grid, own: Own, p: Bitboard, depth: int, low: int) -> int:
    """The mover's minimax value. It is exact if it is above `low`, and otherwise it is an upper bound."""
    return negamax(grid, own.searchers[0], own.cache, None, p, depth, integer(low), integer(INFINITY))


@inlined
def _estimate_by_value(grid: Grid, own: Own, p: Bitboard, attacking: bool) -> Numbers:
    """Estimate a position's numbers from a short minimax and the value network.

    The minimax must end on the attacker's move. The horizon is odd, so one ply is added when the defender is to move.
    """
    lead = _minimax(grid, own, p, own.walkers[0].horizon + (not attacking), -INFINITY)
    if abs(lead) >= WIN:
        return _known_result(lead > 0)
    # The mover's log-odds of winning are estimated from a mix of the minimax's lead in orbs and the network's output.
    # Both guides are the same value network here, so `guides.attacking` serves for either mover.
    log_odds = lead / 6 + float(logit(grid, own.guides.attacking, p)) / 2
    odds = np.exp(min(max(log_odds, -20), 20))
    # High odds lower `succeed` and raise `fail`. Each number also grows with the cells of the player who would be
    # beaten, since each of those cells is a move that needs an answer.
    return Numbers((1 + count(p.theirs)) / odds, (1 + count(p.mine)) * odds)


@inlined
def _estimate_by_cost(grid: Grid, own: Own, p: Bitboard, attacking: bool) -> Numbers:
    """Estimate a position's numbers from the learned cost of its proof: see `cost.py`."""
    log_size = cost(grid, own.guides, p, attacking)
    if attacking and log_size < _NEARLY_WON and _minimax(grid, own, p, own.walkers[0].horizon, WIN - 1) >= WIN:
        return _known_result(True)  # the mover, who is the attacker, succeeds
    proof = np.exp(_PROOF_POWER * log_size)
    disproof = np.exp(_DISPROOF_POWER * log_size)
    return Numbers(proof, disproof) if attacking else Numbers(disproof, proof)


@routine
def _estimate(grid: Grid, own: Own, p: Bitboard, attacking: bool) -> Numbers:
    """Settle a new position by a short minimax, or guess how hard it is."""
    if lost(p):
        return _known_result(False)  # the mover fails
    if own.walkers[0].by_cost:
        return _estimate_by_cost(grid, own, p, attacking)
    return _estimate_by_value(grid, own, p, attacking)


@inlined
def _has_child(children: np.ndarray, found: int, key: np.uint64) -> bool:
    """Whether one of the first `found` children has this key."""
    for i in range(found):
        if children[i].key == key:
            return True
    return False


@inlined
def _repeats(path: np.ndarray, ply: int, key: np.uint64) -> bool:
    """Whether the position `key` at `ply` has already occurred on the path, or is too deep."""
    for earlier in range(ply - 2, -1, -2):  # only the plies that have the same mover
        if path[earlier] == key:
            return True
    return ply == MAX_PLIES


@routine
def _expand(grid: Grid, shared: Shared, own: Own, p: Bitboard, attacking: bool, ply: int) -> int:
    """Fill `own.children[ply]` with the distinct children of `p`, and return how many were stored.

    The expansion stops early at a move that is known to reach the mover's goal.
    """
    walker = own.walkers[0]
    children = own.children[ply]
    moves = legal(grid, p)
    found = 0
    while moves:
        after = play(grid, p, lowest(moves))
        child = children[found]
        child.move = first_cell(moves)
        moves = rest(moves)
        image = after if lost(after) else canonical(shared.images, after)
        child.key = _key(image, not attacking)
        walker.work += 1
        if _has_child(children, found, child.key):
            continue
        found += 1
        slot = find(shared.guesses, child.key)
        if slot >= 0:
            child.succeed = shared.guesses[slot].succeed
            child.fail = shared.guesses[slot].fail
        else:
            # The stored wins are positions with the attacker to move, so only a defender's move can lead to one.
            proven = not attacking and not lost(after) and wins.move_of(shared.wins, image) != NO_WIN
            numbers = _known_result(True) if proven else _estimate(grid, own, after, not attacking)
            child.succeed, child.fail = numbers
            remember(shared.guesses, child.key, numbers, 1.0)  # the work spent so far is this one position
            walker.nodes += 1
        # A position that is repeated, or is too deep, counts as the attacker's failure unless it is already won.
        attackers_proof_number = child.fail if attacking else child.succeed
        if attackers_proof_number != 0 and _repeats(shared.paths[walker.thread], ply + 1, child.key):
            childs_mover_succeeds = attacking  # if the attacker moves in `p`, then the defender moves in the child
            child.succeed, child.fail = _known_result(childs_mover_succeeds)
        if child.fail == 0:  # the opponent is known to fail after this move
            break
    return found


@inlined
def _choose(children: np.ndarray, found: int) -> Choice:
    """Combine the children's numbers into their parent's, and find the most promising child.

    The mover succeeds if the opponent fails in any one child, and fails only if the opponent succeeds in all of them.
    """
    best = 0
    runner_up = np.inf
    fail = 0.0
    for i in range(found):
        fail += children[i].succeed
        if children[i].fail < children[best].fail:
            runner_up = children[best].fail
            best = i
        elif i != best:
            runner_up = min(runner_up, children[i].fail)
    capped_fail = fail if fail == np.inf else min(fail, _HUGE)
    return Choice(Numbers(children[best].fail, capped_fail), best, runner_up)


@inlined
def _is_taken(paths: np.ndarray, ply: int, key: np.uint64) -> bool:
    """Whether any thread has the position `key` on its path at `ply`."""
    for thread in range(len(paths)):
        if paths[thread, ply] == key:
            return True
    return False


@inlined
def _unclaimed_defence(paths: np.ndarray, children: np.ndarray, found: int, ply: int, best: int) -> int:
    """Choose a defence to search, keeping the threads apart.

    Every defence needs an answer, so a thread takes the best unanswered defence that no other thread is searching. If
    there is no such defence, the thread takes `best`.
    """
    if not _is_taken(paths, ply + 1, children[best].key):
        return best
    free = -1
    for i in range(found):
        is_available = children[i].succeed > 0 and not _is_taken(paths, ply + 1, children[i].key)
        if is_available and (free < 0 or children[i].fail < children[free].fail):
            free = i
    return best if free < 0 else free


@routine
def _is_answered(grid: Grid, shared: Shared, own: Own, p: Bitboard) -> bool:
    """Whether every defence in `p` has a proven answer.

    If some defence has none, the guesses are reset for two positions: `p`, and the position after that defence.
    """
    if lost(p):
        return True
    defences = legal(grid, p)
    while defences:
        child = play(grid, p, lowest(defences))
        defences = rest(defences)
        image = child if lost(child) else canonical(shared.images, child)
        stored = not lost(child) and wins.move_of(shared.wins, image) != NO_WIN
        if not stored and _minimax(grid, own, child, own.walkers[0].horizon, WIN - 1) < WIN:
            # True and False are `attacking`: the attacker moves in `child`, but not in `p`. 0.0 is the work to add.
            remember(shared.guesses, _key(image, True), _estimate(grid, own, child, True), 0.0)
            remember(shared.guesses, _key(canonical(shared.images, p), False), _UNKNOWN, 0.0)
            return False
    return True


@inlined
def _certify(grid: Grid, shared: Shared, own: Own, p: Bitboard, move: int) -> bool:
    """Add `p` to the proven wins if `move` really wins and there is room. Return whether both conditions held."""
    walker = own.walkers[0]
    if walker.room == 0 or not _is_answered(grid, shared, own, play_cell(grid, p, move)):
        return False
    walker.room -= wins.add(shared.wins, p, move)  # `add` returns True, which counts as 1, if the position is new
    return True


@inlined
def _must_stop(grid: Grid, shared: Shared, walker: Row) -> bool:
    """Whether the work or the room for wins has run out, or another thread has finished."""
    walker.work_since_check += grid.cells
    if walker.work_since_check > _WORK_PER_CHECK:
        walker.work_since_check = 0
        check_for_stop()
    # The budget is mostly spent on new positions (`nodes`), because generating an old position again is cheap.
    # About half of all generated positions are new, so `2 * nodes` is on the same scale as `max_work`.
    spent = 2 * walker.nodes + walker.work // 8
    return spent >= walker.max_work or walker.room == 0 or shared.stop[0]


@inlined
def _limits_for_child(child: Row, choice: Choice, is_best: bool, limits: Numbers) -> Numbers:
    """The limits for the search of a child.

    The search stays in the child until its parent reaches a limit, or until another child looks clearly easier.
    """
    # The parent's `fail` is the sum of its children's `succeed`. So this child's `succeed` may grow by as much as the
    # parent's `fail` may, which is `limits.fail - choice.numbers.fail`.
    succeed_limit = limits.fail - choice.numbers.fail + child.succeed
    if is_best:
        return Numbers(succeed_limit, min(limits.succeed, _PATIENCE * choice.runner_up))
    # `_unclaimed_defence` chose this child, to keep away from another thread.
    return Numbers(succeed_limit, _PATIENCE * child.fail)


@routine
def _search(grid: Grid, shared: Shared, own: Own, p: Bitboard, attacking: bool, ply: int, limits: Numbers) -> Numbers:
    """Search below a canonical position until one of its numbers reaches its limit, or the budget runs out."""
    walker = own.walkers[0]
    children = own.children[ply]
    key = _key(p, attacking)
    if attacking and wins.move_of(shared.wins, p) != NO_WIN:  # another thread or machine has already proved it
        remember(shared.guesses, key, _known_result(True), 0.0)
        return _known_result(True)
    shared.paths[walker.thread, ply] = key
    work_before = walker.work
    found = _expand(grid, shared, own, p, attacking, ply)
    choice = _choose(children, found)
    while _is_below(choice.numbers, limits) and not _must_stop(grid, shared, walker):
        chosen = choice.child if attacking else _unclaimed_defence(shared.paths, children, found, ply, choice.child)
        child = children[chosen]
        after = canonical(shared.images, play_cell(grid, p, integer(child.move)))
        child_limits = _limits_for_child(child, choice, chosen == choice.child, limits)
        child.succeed, child.fail = _search(grid, shared, own, after, not attacking, ply + 1, child_limits)
        choice = _choose(children, found)

    numbers = choice.numbers
    # The numbers may rest on a wrong guess, so the attacker's win counts only once `_certify` has checked it.
    if attacking and numbers.succeed == 0 and not _certify(grid, shared, own, p, integer(children[choice.child].move)):
        numbers = _UNKNOWN
    remember(shared.guesses, key, numbers, float(walker.work - work_before))
    shared.paths[walker.thread, ply] = 0
    return numbers


@kernel
def attack(grids: np.ndarray, shared: Shared, own: Own, bitboards: np.ndarray, attacking: bool) -> float:
    """Continue the search until `max_work` is spent, and return the attacker's proof number (0 for a proven win).

    The root's children are always examined, however small the budget is.
    """
    grid = grids[0]
    root = canonical(shared.images, load(bitboards[0]))
    numbers = _search(grid, shared, own, root, attacking, integer(0), Numbers(np.inf, np.inf))
    shared.stop[0] = True
    if attacking:
        return numbers.succeed
    # The defender moves at the root, so the attacker's proof number is `fail`.
    if numbers.fail == 0 and not _is_answered(grid, shared, own, root):
        return _UNKNOWN.fail  # a 0 would claim a proof, but some defence has no proven answer
    return numbers.fail


@kernel
def recall(shared: Shared, bitboards: np.ndarray, attacking: bool, slots: np.ndarray) -> None:
    """Fill `slots` with each unfinished position's slot in the table of guesses, or with -1 if it has none."""
    for i in range(len(bitboards)):
        slots[i] = find(shared.guesses, _key(canonical(shared.images, load(bitboards[i])), attacking))


@inlined
def _quickest_win(grid: Grid, own: Own, p: Bitboard) -> int:
    """The first move of the shortest win within the horizon, or NO_WIN."""
    for depth in range(1, own.walkers[0].horizon + 1, 2):  # a win ends on the winner's move, so its depth is odd
        moves = legal(grid, p)
        while moves:
            child = play(grid, p, lowest(moves))
            # The window from -WIN to 1 - WIN asks only whether the opponent, who moves in `child`, loses.
            value = negamax(grid, own.searchers[0], own.cache, None, child, depth - 1, integer(-WIN), integer(1 - WIN))
            if value <= -WIN:  # the opponent loses
                return first_cell(moves)
            moves = rest(moves)
    return NO_WIN


@inlined
def _stored_win(grid: Grid, shared: Shared, p: Bitboard) -> int:
    """The move in `p` that matches the winning move stored for its canonical image, or NO_WIN."""
    image = canonical(shared.images, p)
    moves = legal(grid, p)
    stored = wins.move_of(shared.wins, image)
    if stored != NO_WIN:
        # The stored move is a cell of `image`. Find the move in `p` that gives the same position, up to symmetry.
        wanted = canonical(shared.images, play_cell(grid, image, stored))
        while moves:
            if same(canonical(shared.images, play(grid, p, lowest(moves))), wanted):
                return first_cell(moves)
            moves = rest(moves)
    return NO_WIN


@kernel
def winning_moves(grids: np.ndarray, shared: Shared, own: Own, bitboards: np.ndarray, moves: np.ndarray) -> None:
    """Fill `moves` with a proven winning move for each position, or NO_WIN.

    A player who plays such a move at every turn never goes round in a circle, and so does reach the win.
    """
    for i in range(len(bitboards)):
        if i % 256 == 255:  # now and then, let Python notice Ctrl-C
            check_for_stop()
        move = _quickest_win(grids[0], own, load(bitboards[i]))
        moves[i] = move if move != NO_WIN else _stored_win(grids[0], shared, load(bitboards[i]))
