"""Advice for a match's report, about the likely cause of a poor score or a slow match.

Each function yields rows for the report's table, or nothing if it has no advice. A row is a label and its text.
A score "from the book" comes from games that start from stored, balanced openings.
"""

from collections.abc import Iterator

from chain_reaction_env import Rules

from ..ratings.ladder import closer_opponent, has_ladder

Rows = Iterator[tuple[str, str]]

_FAR_BELOW = 0.85  # a score from the empty board is suspicious if it is below this fraction of the score from the book
# A score of at least this from the empty board is never suspicious. The order of play decides most of those games,
# so even a far stronger agent may win only a little over half.
_CLEAR_LEAD = 0.55
# Scores that are low enough to suggest a mistake in training
_HOPELESS_SCORE = 0.05
_POOR_SCORE = 0.25
_POOR_SCORE_AGAINST_RANDOM = 0.85


def on_the_empty_board(book_score: float, empty_score: float, empty_upper: float, observation: str | None) -> Rows:
    """Warn if the agent plays far worse from the empty board. `empty_upper` is the top of that score's interval."""
    is_far_below = empty_score < min(_FAR_BELOW * book_score, _CLEAR_LEAD)
    is_significant = empty_upper < book_score
    if not (is_far_below and is_significant):
        return
    if observation == "features":
        advice = 'train with start="mixed", and with observation="features-v2", which tells the first moves apart'
    else:
        advice = 'if it is a learned agent, train it with start="mixed", which shows it the first moves too'
    yield "Caution", f"it plays far worse from the empty board than from the book: {advice}"


def on_speed(one_game_at_a_time: bool) -> Rows:
    if one_game_at_a_time:
        yield (
            "Speed",
            "it has reset(), so it is taken to have memory, and plays one game at a time. If it remembers "
            "nothing from move to move, give it the attribute has_memory = False, which is far quicker",
        )


def on_training(
    rules: Rules, opponent: str, score: float, observation: str | None, trained_without_opponent: bool
) -> Rows:
    """Name a common mistake in training, if the score is low and the agent may have been trained in that way."""
    poor_score = _POOR_SCORE_AGAINST_RANDOM if opponent == "random" else _POOR_SCORE
    if trained_without_opponent and score < poor_score:
        yield (
            "Hint",
            "it was trained with opponent=None. Unless `learn` is given callback=BothSidesCallback(), "
            "Stable-Baselines3 then takes the other side's gains for its own, and learns nothing",
        )
    elif score < _HOPELESS_SCORE and observation in ("planes", "board") and rules.players == 2:
        yield (
            "Hint",
            f'learning from observation="{observation}" takes hours. The README\'s example needs less than a '
            'minute. It uses MaskablePPO with MovePolicy, observation="features-v2" and start="mixed"',
        )


def on_the_next_opponent(rules: Rules, agent: str, opponent: str, score: float) -> Rows:
    """Suggest a more evenly matched opponent, if the match was one-sided."""
    suggested = closer_opponent(rules, agent, opponent, score)
    if suggested:
        rating = ", or the Elo of a `scorecard`," if has_ladder(rules) else ""
        yield "Next", f"this match is too one-sided to say much: {suggested}{rating} would tell you more"
