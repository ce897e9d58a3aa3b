"""The rules, written as plainly as possible: one orb at a time, on a list. It imports nothing of the product."""

import functools
from typing import NamedTuple

import numpy as np


@functools.cache
def neighbours(rows, cols, cell):
    row, col = divmod(cell, cols)
    around = [(row - 1, col), (row + 1, col), (row, col - 1), (row, col + 1)]
    return [r * cols + c for r, c in around if 0 <= r < rows and 0 <= c < cols]


def in_waves(game, cells, move, orbs):
    """The (orbs, owner) of each cell after a move, where an exploding cell is emptied."""
    cells = list(cells)
    landing = [move] * orbs
    while landing:
        for cell in landing:
            cells[cell] = cells[cell][0] + 1, game.player
        if all(owner in (-1, game.player) for _, owner in cells):
            break
        full = [cell for cell, (orbs, _) in enumerate(cells) if orbs >= game.mass(cell)]
        for cell in full:
            cells[cell] = 0, -1
        landing = [near for cell in full for near in neighbours(game.rows, game.cols, cell)]
    return cells


class Game(NamedTuple):
    variant: str
    rows: int
    cols: int
    board: tuple  # +orbs for player 0, -orbs for player 1
    player: int = 0
    winner: int | None = None
    surplus: str = "kept"

    @classmethod
    def start(cls, rules, moves=()):
        game = cls(rules.variant, rules.rows, rules.cols, (0,) * (rules.rows * rules.cols), surplus=rules.surplus)
        return functools.reduce(cls.play, moves, game)

    @property
    def sign(self):
        return 1 - 2 * self.player

    def mass(self, cell):
        return 4 if self.variant == "paper" else len(neighbours(self.rows, self.cols, cell))

    def legal(self):
        if self.winner is not None:
            return []
        own = [cell for cell, orbs in enumerate(self.board) if orbs * self.sign > 0]
        if self.variant == "paper" and own:
            return own
        return [cell for cell, orbs in enumerate(self.board) if orbs * self.sign >= 0]

    def play(self, move):
        assert move in self.legal()
        board, sign = list(self.board), self.sign
        enemy_cells = sum(orbs * sign < 0 for orbs in board)
        first_move = not any(orbs * sign > 0 for orbs in board)
        flying = [move] * (3 if first_move and self.variant == "paper" else 1)
        if self.surplus == "lost":
            cells = in_waves(self, [(abs(n), int(n < 0) if n else -1) for n in board], move, len(flying))
            if enemy_cells and all(owner != 1 - self.player for _, owner in cells):
                return self._replace(board=None, player=1 - self.player, winner=self.player)
            board = [-orbs if owner == 1 else orbs for orbs, owner in cells]
            flying = []
        while flying:
            cell = flying.pop(0)
            if board[cell] * sign < 0:
                enemy_cells -= 1
                if not enemy_cells:
                    return self._replace(board=None, player=1 - self.player, winner=self.player)
            board[cell] = sign * (abs(board[cell]) + 1)
            if abs(board[cell]) == self.mass(cell):
                board[cell] = 0
                flying += neighbours(self.rows, self.cols, cell)
        return self._replace(board=tuple(board), player=1 - self.player)

    def observation(self, seat):
        planes = np.zeros((7, len(self.board)), np.float32)
        for cell, orbs in enumerate(self.board):
            planes[6, cell] = self.mass(cell) / 4
            if orbs:
                planes[abs(orbs) - 1 + (0 if (orbs > 0) == (seat == 0) else 3), cell] = 1
        return planes.reshape(7, self.rows, self.cols)


def minimax(game, depth, heuristic):
    """With no pruning and no cache."""
    if game.winner is not None:
        return -10_000 - depth
    if depth == 0:
        return game.sign * sum(orbs if heuristic == "orb" else (orbs > 0) - (orbs < 0) for orbs in game.board)
    return max(-minimax(game.play(move), depth - 1, heuristic) for move in game.legal())


def best_moves(game, depth, heuristic):
    values = {move: -minimax(game.play(move), depth - 1, heuristic) for move in game.legal()}
    return [move for move, value in values.items() if value == max(values.values())]


def winners(start):
    """Who wins each position that `start` can reach, by brute force. Endless play has no entry."""
    children, pending = {}, [start]
    while pending:
        game = pending.pop()
        if game not in children:
            children[game] = [game.play(move) for move in game.legal()]
            pending += children[game]
    known = {game: game.winner for game in children if game.winner is not None}
    size = 0
    while size != len(known):
        size = len(known)
        for game in reversed(children):
            if game not in known:
                results = {known.get(child) for child in children[game]}
                if game.player in results:
                    known[game] = game.player
                elif None not in results:
                    known[game] = 1 - game.player
    return {game: known.get(game) for game in children if game.winner is None}


class Party(NamedTuple):
    """Any number of players. `cells` holds each cell's (orbs, owner)."""

    variant: str
    rows: int
    cols: int
    cells: tuple
    totals: tuple  # each seat's rewards so far
    alive: tuple
    player: int = 0
    plies: int = 0
    surplus: str = "kept"

    @classmethod
    def start(cls, rules, moves=()):
        empty = ((0, -1),) * (rules.rows * rules.cols)
        game = cls(rules.variant, rules.rows, rules.cols, empty, (0,) * rules.players, tuple(range(rules.players)))
        return functools.reduce(cls.play, moves, game._replace(surplus=rules.surplus))

    @property
    def winner(self):
        return self.alive[0] if len(self.alive) == 1 else None

    mass = Game.mass

    def legal(self):
        if self.winner is not None:
            return []
        own_only = self.variant == "paper" and self.plies >= len(self.totals)
        return [
            cell for cell, (_, owner) in enumerate(self.cells) if owner == self.player or (owner < 0 and not own_only)
        ]

    def play(self, move):
        assert move in self.legal()
        cells, seats = list(self.cells), len(self.totals)
        enemy_cells = sum(owner not in (-1, self.player) for _, owner in cells)
        flying = [move] * (3 if self.plies < seats and self.variant == "paper" else 1)
        if self.surplus == "lost":
            cells = in_waves(self, cells, move, len(flying))
            flying = []
        while flying:
            cell = flying.pop(0)
            orbs, owner = cells[cell]
            cells[cell] = orbs + 1, self.player
            if owner not in (-1, self.player) and not (enemy_cells := enemy_cells - 1):
                break
            if orbs + 1 == self.mass(cell):
                cells[cell] = 0, -1
                flying += neighbours(self.rows, self.cols, cell)
        alive = tuple(seat for seat in self.alive if seat > self.plies or any(owner == seat for _, owner in cells))
        gone = [seat for seat in self.alive if seat not in alive]
        rewards = [len(gone) if seat in alive else -len(alive) if seat in gone else 0 for seat in range(seats)]
        totals = tuple(total + reward / (seats - 1) for total, reward in zip(self.totals, rewards, strict=True))
        player = min(alive, key=lambda seat: (seat - self.player - 1) % seats)
        return self._replace(cells=tuple(cells), totals=totals, alive=alive, player=player, plies=self.plies + 1)

    def observation(self, seat):
        planes = np.zeros((3 * len(self.totals) + 1, len(self.cells)), np.float32)
        for cell, (orbs, owner) in enumerate(self.cells):
            planes[-1, cell] = self.mass(cell) / 4
            if orbs:
                planes[3 * ((owner - seat) % len(self.totals)) + orbs - 1, cell] = 1
        return planes.reshape(-1, self.rows, self.cols)


def paranoid(game, seat, depth, heuristic):
    """With no pruning."""
    if seat not in game.alive or game.winner is not None:
        return (10_000 + depth) * (1 if seat in game.alive else -1)
    if depth == 0:
        return sum(
            (orbs if heuristic == "orb" else orbs > 0) * (1 if owner == seat else -1) for orbs, owner in game.cells
        )
    return (max if game.player == seat else min)(
        paranoid(game.play(m), seat, depth - 1, heuristic) for m in game.legal()
    )
