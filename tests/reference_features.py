"""docs/features.md, written plainly on the reference engine. It imports nothing of the product."""

from reference import neighbours


class Board:
    """Sets of cells, for one side and the other."""

    def __init__(self, game, sign):
        self.game, self.sign, self.cells = game, sign, range(len(game.board))
        self.mine = {cell for cell in self.cells if game.board[cell] * sign > 0}
        self.theirs = {cell for cell in self.cells if game.board[cell] * sign < 0}
        self.rim = {cell for cell in self.cells if len(self.around({cell})) < 4}

    def around(self, cells):
        return {other for cell in cells for other in neighbours(self.game.rows, self.game.cols, cell)}

    def short(self, orbs):
        return {cell for cell in self.cells if self.game.mass(cell) - abs(self.game.board[cell]) == orbs}

    def orbs(self, cells):
        return sum(abs(self.game.board[cell]) for cell in cells)

    def lead(self):
        return self.orbs(self.mine) - self.orbs(self.theirs)

    def pairs(self, these, those):
        return sum(len(self.around({cell}) & those) for cell in these)

    def chains(self, loaded, attacker, prey):
        """The exploding cells of the best chains, the orbs that each chain takes, and all that any hits."""
        groups, found, by_shortfall = [], [], {n: set().union(*map(self.short, range(1, n + 1))) for n in (2, 3)}
        for fuse in loaded & attacker:
            group = {fuse}
            while more := self.around(group) & loaded - group:
                group |= more
            groups += [] if group in groups else [group]
        for blast in groups:
            while more := {
                cell
                for cell in self.around(blast) - blast
                if cell in loaded or any(cell in by_shortfall[n] and self.pairs({cell}, blast) >= n for n in (2, 3))
            }:
                blast = blast | more
            found.append((self.orbs((blast | self.around(blast)) & prey), blast))
        takes = [*sorted((taken for taken, _ in found), reverse=True), 0, 0]
        best = set().union(*(blast for taken, blast in found if taken == takes[0] > 0))
        everything = set().union(*(blast for _, blast in found))
        return best, takes, everything | self.around(everything)

    def threats(self):
        loaded = self.short(1)
        blast, takes, reach = self.chains(loaded, self.mine, self.theirs)
        hit = blast | self.around(blast)
        spared, safe, left = self.theirs - hit, self.theirs - reach, (loaded | hit & self.short(2)) - blast
        answer, answer_takes, _ = self.chains(left, spared, self.mine | hit)
        return {
            "orbs": takes[0],
            "second": takes[1],
            "cells": 2 * len(hit & self.theirs),
            "size": 2 * len(blast),
            "spared": self.orbs(spared),
            "wipes_out": len(self.cells) * bool(self.theirs and not spared),
            "answer": answer_takes[0],
            "loaded_left": 2 * len(left & spared - answer),
            "safe_orbs": self.orbs(safe),
            "safe_loaded": 2 * len(safe & loaded),
            "safe_front": 2 * len(safe & self.short(2) & self.around(self.mine)),
        }

    def side(self):
        counts = {}
        for short, name in enumerate(["loaded", "two_short", "three_short"], 1):
            cells, feared = self.mine & self.short(short), self.short(1) | (set() if short == 2 else self.short(2))
            calm = cells - self.around(self.theirs & feared)
            counts |= {name: 2 * len(cells), f"rim_{name}": 2 * len(cells & self.rim), f"calm_{name}": 2 * len(calm)}
        loaded = self.mine & self.short(1)
        nearly = self.pairs(loaded, self.mine & self.short(2))
        return counts | {"loaded_pairs": self.pairs(loaded, loaded), "nearly_loaded_pairs": 2 * nearly}


def both(game, sign, prefix, part):
    sides = {"my": part(Board(game, sign)), "their": part(Board(game, -sign))}
    return {prefix.format(side) + name: value for side in sides for name, value in sides[side].items()}


def after_reply(game, sign):
    board = Board(game, sign)
    contacts = {
        f"contact_{a}_{b}": 2 * board.pairs(board.mine & board.short(a), board.theirs & board.short(b))
        for a, b in [(1, 1), (1, 2), (2, 1), (2, 2), (1, 3), (3, 1)]
    }
    sides = both(game, sign, "reply_{}_threat_", Board.threats) | both(game, sign, "reply_{}_", Board.side)
    return sides | contacts | {"reply_lead": board.lead()}


def surroundings(game, move):
    board, (row, col) = Board(game, game.sign), divmod(move, game.cols)
    rings = {"beside": [(0, 1)], "diagonal": [(1, 1)], "two_away": [(0, 2)], "outer": [(1, 2), (2, 2)]}
    found = {}
    for ring, distances in rings.items():
        near = {
            c for c in board.cells if tuple(sorted([abs(c // game.cols - row), abs(c % game.cols - col)])) in distances
        }
        for side, cells in ("my", board.mine), ("their", board.theirs):
            for short, name in enumerate(["loaded", "two_short", "three_short"], 1):
                found[f"{ring}_{side}_{name}"] = len(near & cells & board.short(short)) / 2
    edges = sorted([min(row, game.rows - 1 - row, 3), min(col, game.cols - 1 - col, 3)])
    blast = {move}
    while more := {
        cell
        for cell in board.around(blast) - blast
        if board.pairs({cell}, blast) >= game.mass(cell) - abs(game.board[cell]) < 4
    }:
        blast |= more
    return found | {
        "edge_near": edges[0] / 2,
        "edge_far": edges[1] / 2,
        "blast_size": 8 * len(blast) / len(board.cells),
        "blast_orbs": 4 * board.orbs((blast | board.around(blast)) & board.theirs) / len(board.cells),
        "filled": len(board.mine | board.theirs) / len(board.cells),
    }


def features(game, move):
    """By name. Those that are left out are 0."""
    before, after, sign = Board(game, game.sign), game.play(move), game.sign
    around, loaded = before.around({move}), before.short(1)
    own = {
        "legal": 1,
        "mass": game.mass(move) / 4,
        "rim": move in before.rim,
        "empty": not game.board[move],
        "loads": move in before.short(2) or (game.variant == "paper" and not before.mine),
        "explodes": move in loaded,
        "enemies": len(around & before.theirs) / 4,
        "loaded_enemies": len(around & before.theirs & loaded) / 4,
        "loaded_friends": len(around & before.mine & loaded) / 4,
    }
    if after.winner is not None:
        return own | {"wins": 1}
    board = Board(after, sign)
    counts = {"move_takes": before.orbs(before.theirs) - board.orbs(board.theirs), "move_lead": board.lead()}
    counts |= both(after, sign, "move_{}_threat_", Board.threats)
    replies = [after.play(cell) for cell in board.theirs & board.short(1)]
    if any(reply.winner is not None for reply in replies):
        own["loses"] = 1
    else:
        gains = [board.lead() - 1 - Board(reply, sign).lead() for reply in replies]
        counts["reply_takes"] = most = max([0, *gains])
        best = [after_reply(reply, sign) for reply, gain in zip(replies, gains, strict=True) if gain == most > 0]
        best = best or [after_reply(after, sign)]
        counts |= {name: sum(each[name] for each in best) / len(best) for name in best[0]}
    return own | {name: min(16, 4 * count / len(game.board)) for name, count in counts.items()}
