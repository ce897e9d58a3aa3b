"""The rules, written as plainly as possible: one orb at a time, on a list. It imports nothing of the product."""

import functools
from typing import NamedTuple

import numpy as np


@functools.cache
def neighbours(rows, cols, cell):
    row, col = divmod(cell, cols)
    around = [(row - 1, col), (row + 1, col), (row, col - 1), (row, col + 1)]
    return [r * cols + c for r, c in around if 0 <= r < rows and 0 <= c < cols]


class Game(NamedTuple):
    variant: str
    rows: int
    cols: int
    board: tuple  # +orbs for player 0, -orbs for player 1
    player: int = 0
    winner: int | None = None

    @classmethod
    def start(cls, rules, moves=()):
        game = cls(rules.variant, rules.rows, rules.cols, (0,) * (rules.rows * rules.cols))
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
