"""Every finished game counts once and can be found again, and one gesture does one thing."""

import json
import random
import re

import pytest
from browsing import (
    FIRST,
    beats,
    cell,
    downloaded,
    duplicate,
    hold_the_explosion,
    legal,
    play,
    play_to_the_end,
    says,
    start,
)
from playwright.sync_api import expect

from chain_reaction_env import State

pytestmark = pytest.mark.slow
TINY = {"variant": "classic", "rows": 2, "cols": 2}
WIN = 1, 1  # the first player's moves against FIRST on that board


def test_a_duplicated_tab_has_a_result_of_its_own(page):
    start(page, "", FIRST, variant="classic", rows=2, cols=3)
    play(page, 2)
    says(page, ply="2 of 2")
    other = duplicate(page)
    play_to_the_end(page, 0)
    play_to_the_end(other, -1)
    says(page, results="of 2 against")
    expect(page.locator("#results td button")).to_have_count(2)


@pytest.mark.release
def test_tabs_that_finish_at_the_same_instant_keep_every_result(page, address):
    other = page.context.new_page()
    other.goto(address)
    for round_ in range(1, 3):
        held = []
        for tab in page, other:
            if round_ > 1:
                tab.click("#new-game")
            start(tab, "", FIRST, **TINY)
            play(tab, 1)
            says(tab, status="Your move")
            tab.route("**/api/position", lambda route, _, held=held: held.append((route, route.fetch())), times=1)
            cell(tab, 1).click()
        while len(held) < 2:
            beats(page, 1)
        for route, response in held:
            route.fulfill(response=response)
        says(page, results=f"won {2 * round_} of {2 * round_}")


def test_going_out_of_a_game_of_four_is_a_loss_with_its_place_even_if_it_is_left_at_once(page):
    start(page, "", FIRST, FIRST, FIRST, variant="classic", rows=3, cols=3, players=4)
    play_to_the_end(page, 0)
    says(page, status=re.compile("You are out, fourth as Blue|You lost"))
    page.click("#rematch")
    says(page, ply=re.compile(r"^[01] of"), results=re.compile(r"won 0 of 1 .*Place.*You (second|third|fourth)"))


def test_playing_on_from_a_finished_game_does_not_count_it_again_or_lose_it(page):
    start(page, "", FIRST, **TINY)
    play(page, *WIN)
    says(page, status="You won", results="won 1 of 1")
    page.click("#back")
    says(page, ply="2 of 3")
    page.click("#play-on")
    start(page)
    play(page, 1)
    says(page, status="You won", results=re.compile(r"won 1 of 1.*You\*†"))
    page.click("#return-finished")
    says(page, ply="2 of 3")
    page.locator("#results td button").first.click()
    says(page, ply="0 of 3")
    assert downloaded(page).moves == (1, 0, 1)


def test_a_win_stays_in_the_count_on_returning_to_an_unfinished_game(page):
    start(page, "", "", rows=3, cols=3)
    play(page, 0, 8)
    page.click("#rematch")
    says(page, ply="0 of 0")
    play(page, 0, 1, 0)
    says(page, status="Player 2 (Blue) wins", games_won="1 : 0")
    page.click("#return")
    says(page, ply="2 of 2", side_1="Player 2", games_won="0 : 1")


def test_the_results_open_at_the_game_just_played_and_only_after_its_last_wave(page):
    for rows in 2, 3:
        start(page, "", FIRST, **TINY | {"rows": rows})
        play(page, *WIN) if rows == 2 else play_to_the_end(page, 0)
        expect(page.locator("#results details[open]")).to_contain_text(f"classic-{rows}x2")
        page.click("#new-game")
    start(page, "", FIRST, speed=-1, **TINY)
    play(page, 1)
    hold_the_explosion(page)
    play(page, 1)
    beats(page, 1)
    assert page.inner_text("#status") == ""
    assert "2 of 2" not in page.inner_text("#results")
    page.evaluate("release()")
    says(page, status="You won")
    expect(page.locator("#results details[open]")).to_contain_text("won 2 of 2")


@pytest.mark.parametrize("touch", [False, True])
def test_a_double_click_on_play_makes_no_move(visit, touch):
    page = visit(has_touch=touch, viewport={"width": 900, "height": 1000})
    page.fill("[name=rows]", "12")
    page.fill("[name=cols]", "12")
    page.evaluate(
        "document.getElementById('setup').style.margin = '260px 0 0 -80px'"
    )  # so that Play lies over the board
    box = page.locator("#start").bounding_box()
    x, y = box["x"] + 10, box["y"] + 10
    page.evaluate("() => Object.defineProperty(Event.prototype, 'timeStamp', {get: () => 0})")  # however slow we are
    for count in (1, 2):
        if touch:
            page.touchscreen.tap(x, y)
        else:
            page.mouse.move(x, y)
            page.mouse.down(click_count=count)
            page.mouse.up(click_count=count)
        expect(page.locator(".cell.legal")).to_have_count(144)
        expect(page.locator("#setup")).to_be_hidden()
    assert page.evaluate(f"document.elementFromPoint({x}, {y}).closest('#board') !== null")
    beats(page, 1)
    says(page, ply="0 of 0")


def test_a_double_click_neither_undoes_nor_plays_for_both(page):
    def click_twice(control, between):
        control.hover()
        for count in (1, 2):
            page.mouse.down(click_count=count)
            page.mouse.up(click_count=count)
            says(page, **between)
        beats(page, 1)
        says(page, **between)

    start(page, "", "", variant="classic", rows=4, cols=4)
    play(page, 0, 15)
    click_twice(cell(page, 0), {"status": "(Orange) to move", "ply": "3 of 3"})
    page.click("#back")
    page.evaluate("() => Object.defineProperty(Event.prototype, 'timeStamp', {get: () => 0})")  # however slow we are
    click_twice(page.locator("#latest"), {"status": "(Orange) to move", "ply": "3 of 3"})
    expect(page.locator(".cell:focus")).to_have_count(1)
    page.click("#new-game")
    page.fill("[name=name0]", "Ann")
    page.dblclick("#swap")
    expect(page.locator("[name=name1]")).to_have_value("Ann")


def test_seats_show_as_they_are_typed_and_nothing_moves_or_is_forgotten(page):
    before = page.locator("#start").bounding_box()
    page.fill("[name=rows]", "7")
    page.fill("[name=name0]", "Ann ")
    page.locator("[name=players]").select_text()
    page.keyboard.type("4")
    assert page.locator("#seats fieldset").count() == 4
    assert page.locator("#start").bounding_box() == before
    page.select_option("[name=agent3]", "")
    page.fill("[name=name3]", "Bob")
    for players in "24":
        page.fill("[name=players]", players)
    page.select_option("[name=variant]", "classic")
    page.click("#start")
    says(page, side_0="Ann", side_3="Bob")
    expect(page.locator(".cell")).to_have_count(35)


def test_cancelling_leaves_a_game_against_an_agent_and_the_board_always_gets_the_focus(page):
    def by_keyboard(control):
        page.focus(control)
        page.keyboard.press("Enter")
        expect(page.locator(".cell:focus")).to_have_count(1)

    by_keyboard("#cancel")
    page.keyboard.press("Enter")
    says(page, side_1=FIRST, ply="2 of 2", status="Your move")
    by_keyboard("#rematch")
    says(page, ply="1 of 1")
    by_keyboard("#return")
    page.click("#back")
    says(page, ply="1 of 2")
    by_keyboard("#latest")


# Notes each state in which every person's place is settled, as the game's id and the moves until then
WATCH = """
window.endings = new Set();
const keep = Storage.prototype.setItem;
Storage.prototype.setItem = function (key, value) {
    const { game } = key.includes("state") ? JSON.parse(value) : {};
    const outAt = game?.latest.outAt.filter((_, seat) => !game.sides[seat].agent);
    if (game && outAt.every(Boolean)) endings.add(JSON.stringify([game.id, game.moves.slice(0, Math.max(...outAt))]));
    else if (game && game.latest.winner !== null) endings.add(JSON.stringify([game.id, game.moves]));
    keep.call(this, key, value);
};
"""
# The graph's points, and the moves of the game on show, at one instant
GRAPH = """() => [
    document.querySelector("#graph .p0")?.getAttribute("d") ?? "",
    JSON.parse(sessionStorage["chain-reaction-state-2"]).game.moves,
]"""
CONTROLS = [
    "undo",
    "rematch",
    "return",
    "return-finished",
    "back",
    "forward",
    "latest",
    "hint",
    "analyse",
    "retry",
    "dismiss",
]


def settled_moves(record):
    people = [seat for seat, name in enumerate(record["agents"]) if name != "random"]
    out_at = [record.get("out_at", [None] * 2)[seat] for seat in people]
    return record["moves"][: max(out_at) if all(out_at) else None]


def check_graph(page, rules):
    """With three players its points are shares of the orbs, which can be worked out here."""
    path, moves = page.evaluate(GRAPH)
    shares = [1 - float(y) / 90 for y in re.findall(r"L[^,]+,([-\d.e]+)", path)]
    assert len(shares) <= len(moves) + 1
    for ply, share in enumerate(shares[1:], 1):
        state = State.from_moves(rules, moves[:ply])
        assert share == pytest.approx(state.orbs[state.owners == 0].sum() / state.orbs.sum(), abs=1e-6)
    return len(shares)


@pytest.mark.parametrize("players", [("", "random"), ("", "", "random")], ids=["one person", "two people"])
@pytest.mark.release
def test_random_actions_and_failures_leave_no_move_owed_and_each_ending_listed_once(page, players):
    rng, failing = random.Random(0), random.Random(0)
    party = len(players) > 2
    rules = "classic-2x3-3p" if party else "classic-2x2"

    def unreliable(route):
        fate = failing.choices(["pass", "abort", "busy"], [12, 1, 1])[0]
        if fate == "pass":
            route.fallback()
        elif fate == "abort":
            route.abort()
        else:
            route.fulfill(status=503)

    start(page, *players, **TINY | ({"cols": 3, "players": 3} if party else {}))
    page.check("#analyse")
    page.evaluate(WATCH + "void 0")
    page.route(re.compile("/api/(?!about)"), unreliable)
    points = 0
    for _ in range(90):
        if (cells := legal(page)) and rng.random() < 0.75:
            cell(page, rng.choice(cells)).dispatch_event("click")
        else:
            ended = page.locator(".ended").count() and rng.random() < 0.7
            page.locator("#" + rng.choice(["rematch", "undo"] if ended else CONTROLS)).dispatch_event("click")
        says(page, status=re.compile(r"^(Your move|You won|You lost|Looking back|Paused|Player \d .* to move)| wins"))
        points += check_graph(page, rules) if party else 0
        endings, stored = page.evaluate("[[...endings], {...localStorage}]")
        listed = [(int(key.split()[1]), json.loads(value)) for key, value in stored.items()]
        assert sorted([id_, settled_moves(each["record"])] for id_, each in listed) == sorted(map(json.loads, endings))
        assert sorted(id_ for id_, each in listed if each["counts"]) == sorted({id_ for id_, _ in listed})
    assert len(listed) >= 3
    assert points or not party
    for _, each in listed:
        winner = State.from_moves(rules, each["record"]["moves"]).winner
        assert each["won"] == (winner is not None and each["record"]["agents"][winner] != "random")


def test_playing_on_from_a_results_empty_board_is_a_new_game_and_opening_one_shows_the_board(visit):
    page = visit(viewport={"width": 360, "height": 640})
    start(page, "", FIRST, **TINY)
    play(page, *WIN)
    page.locator("#results td button").click()
    expect(page.locator("#board")).to_be_in_viewport(ratio=0.99)
    page.click("#play-on")
    start(page, "", FIRST)
    play(page, *WIN)
    says(page, results="won 2 of 2")


def test_analysis_while_looking_back_is_help_too(page):
    start(page, "", FIRST, **TINY)
    play(page, 1)
    says(page, ply="2 of 2")
    page.click("#back")
    page.check("#analyse")
    beats(page, 1)
    page.uncheck("#analyse")
    page.click("#forward")
    expect(page.locator(".cell:focus")).to_have_count(1)
    play(page, 1)
    says(page, results="You*Open")


def test_the_same_ending_after_an_undo_is_listed_once_with_three_players(page):
    start(page, "", FIRST, FIRST, variant="classic", rows=3, cols=3, players=3)
    play(page, 1)
    for again in False, True:
        if again:
            page.click("#undo")
            expect(page.locator(".ended")).to_have_count(0)
        play(page, 3)
        says(page, status="You lost")
        assert (game := downloaded(page)).out_at[0] < len(game.moves)
        expect(page.locator("#results td button")).to_have_count(1)
