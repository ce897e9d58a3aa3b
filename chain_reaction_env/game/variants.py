"""The variants of the game. Other code never checks a variant's name, only the traits that are listed here."""

from typing import NamedTuple


class Variant(NamedTuple):
    """The traits in which one variant differs from another."""

    any_empty_cell: bool  # whether a player may still choose an empty cell after their first move
    opens_with_three: bool  # whether a player's first move places three orbs
    lighter_rim: bool  # whether a cell's critical mass is its number of neighbours. Otherwise it is always 4
    usual_board: tuple[int, int]  # rows and columns
    # The fewest moves in an opening, which is a sequence of moves that leads to a starting position. Shorter openings
    # give too few different positions, so training games would reach the positions that are kept for evaluation.
    shortest_opening: int
    summary: str  # `summary` and `how_to_play` are shown on the web page
    how_to_play: str


VARIANTS = {
    "paper": Variant(
        any_empty_cell=False,
        opens_with_three=True,
        lighter_rim=False,
        usual_board=(5, 5),
        shortest_opening=24,
        summary="After your first move, add only to your own cells. Every cell explodes at 4 orbs.",
        how_to_play="Start on any empty cell, with 3 orbs. After that, add an orb to one of your own cells. At 4 orbs "
        "a cell explodes: each of its four sides gets one and becomes yours, which can set off a chain. Orbs thrown "
        "over the edge leave the board. A player with no orbs is out, and the last one left wins.",
    ),
    "classic": Variant(
        any_empty_cell=True,
        opens_with_three=False,
        lighter_rim=True,
        usual_board=(9, 6),
        shortest_opening=14,
        summary="Add to any empty cell or your own. Corners explode at 2 orbs, edges at 3 and the rest at 4.",
        how_to_play="Add an orb to an empty cell or one of your own. A cell explodes when it holds as many orbs as it "
        "has neighbours: each gets one and becomes yours, which can set off a chain. A player who loses every orb is "
        "out, and the last one left wins.",
    ),
}
