"""What is shown can be read and used."""

import json
import re

import pytest
from browsing import (
    FIRST,
    QUIET,
    beats,
    cell,
    hold_the_explosion,
    play,
    play_to_the_end,
    says,
    start,
)
from helpers import SAMPLES
from playwright.sync_api import expect

from chain_reaction_agents import Game
from chain_reaction_env import Rules

pytestmark = pytest.mark.slow
PHONE = {"viewport": {"width": 375, "height": 553}, "has_touch": True}
FROZEN = (
    "() => Object.defineProperty(Event.prototype, 'timeStamp', {get: () => window.now ?? 0})"  # however slow we are
)
BROKEN_WORDS = """root => {
    const broken = [], texts = document.createTreeWalker(root, NodeFilter.SHOW_TEXT);
    while (texts.nextNode()) {
        for (const { 0: word, index } of texts.currentNode.data.matchAll(/[A-Za-z]+/g)) {
            const range = new Range();
            range.setStart(texts.currentNode, index);
            range.setEnd(texts.currentNode, index + word.length);
            if (range.getClientRects().length > 1) broken.push(word);
        }
    }
    return broken;
}"""


def press(page, x, y, count):
    page.mouse.move(x, y)
    page.mouse.down(click_count=count)
    page.mouse.up(click_count=count)


def centre(locator):
    box = locator.bounding_box()
    return box["x"] + box["width"] / 2, box["y"] + box["height"] / 2


def test_the_results_break_no_word_and_a_forfeit_gives_its_whole_reason(page, tmp_path):
    start(page, "", "", FIRST, variant="classic", rows=2, cols=3, players=3, name0="Alexandra", name1="Bartholomew")
    play_to_the_end(page, 0)
    expect(page.locator("#results td button")).to_have_count(1)
    table = page.locator("#results table")
    assert table.evaluate(BROKEN_WORDS) == []
    assert table.bounding_box()["width"] <= page.locator("#results").bounding_box()["width"]
    fault = f"agent '{'folder/' * 15}agent.py' raised KeyError('the reason')"
    game = Game.of(Rules.paper(), ["a", "b"], [6])._replace(result="forfeited", winner=0, fault=fault, cause="crash")
    (tmp_path / "forfeit.jsonl").write_text(game.to_json() + "\n")
    page.set_input_files("#record-file", tmp_path / "forfeit.jsonl")
    says(page, ply="0 of 1")
    page.click("#forward")
    says(page, status=fault)
    assert page.locator("#status").evaluate("node => node.scrollHeight <= node.clientHeight + 2")


def test_the_new_colours_stay_until_the_person_moves(page):
    start(page, "", FIRST)
    page.click("#rematch")
    says(page, ply="1 of 1", status="Your move", notice="then You (Orange)")
    play(page, 24)
    expect(page.locator("#notice")).to_be_empty()


def test_undo_can_be_repeated_by_keyboard_and_by_mouse_but_a_double_click_is_one(page):
    start(page, "", "")
    play(page, *QUIET)
    page.focus("#undo")
    for ply in 9, 8:
        page.keyboard.press("Enter")
        says(page, ply=f"{ply} of {ply}")
    page.evaluate(FROZEN)
    for count, (now, ply) in enumerate([(10**6, 7), (10**6 + 400, 6), (10**6 + 800, 5), (10**6 + 900, 5)], 1):
        page.evaluate(f"window.now = {now}")
        press(page, *centre(page.locator("#undo")), count)
        beats(page, 1)
        says(page, ply=f"{ply} of {ply}")


@pytest.mark.parametrize(("button", "beneath"), [("#cancel", "#speed"), ("#start", "details:has(#results) > summary")])
@pytest.mark.parametrize("touch", [False, True])
def test_a_second_press_on_a_closing_dialog_reaches_nothing_beneath(visit, button, beneath, touch):
    page = visit(has_touch=touch, viewport={"width": 1200, "height": 1400})
    box = page.locator(beneath).bounding_box()
    x, y = box["x"] + 0.9 * box["width"], box["y"] + box["height"] / 2
    own_x, own_y = centre(page.locator(button))
    page.locator("#setup").evaluate(f"dialog => dialog.style.translate = '{x - own_x}px {y - own_y}px'")
    page.evaluate(FROZEN)
    for count in 1, 2:
        if touch:
            page.touchscreen.tap(x, y)
        else:
            press(page, x, y, count)
        expect(page.locator("#setup")).to_be_hidden()
    assert page.evaluate(f"document.elementFromPoint({x}, {y}).closest({json.dumps(beneath)}) !== null")
    beats(page, 1)
    assert page.input_value("#speed") == "0"
    assert page.is_visible("#results")


def test_on_a_phone_the_cells_fit_a_finger_and_the_buttons_stay_put(visit):
    page = visit(**PHONE)
    start(page, "", "", FIRST, FIRST, variant="classic", players=4, name0="A name that makes the status wrap around")
    assert cell(page, 0).bounding_box()["width"] >= 30
    top = "node => node.getBoundingClientRect().top + scrollY"
    before = page.locator("#undo").evaluate(top)
    play(page, 20)
    says(page, status="Player 2")
    assert page.locator("#undo").evaluate(top) == before


def test_out_can_be_read_in_the_dark(visit):
    page = visit(color_scheme="dark")
    start(page, "", "", "", variant="classic", rows=3, cols=3, players=3)
    play(page, 7, 8, 0, 7, 8)
    says(page, side_0="Out")

    def luminance(selector, style):
        colour = page.evaluate(f"getComputedStyle(document.querySelector('{selector}')).{style}")
        shares = [(int(part) / 255) ** 2.2 for part in re.findall(r"\d+", colour)[:3]]
        return 0.2126 * shares[0] + 0.7152 * shares[1] + 0.0722 * shares[2]

    assert page.evaluate("getComputedStyle(document.querySelector('#side-0')).opacity") == "1"
    assert (luminance("#side-0 .counts", "color") + 0.05) / (luminance("body", "backgroundColor") + 0.05) >= 4.5


def test_the_dialog_fits_its_seats_and_one_seat_never_renames_another(page):
    dialog, last = page.locator("#setup").bounding_box(), page.locator("#swap").bounding_box()
    assert dialog["y"] + dialog["height"] - last["y"] - last["height"] < 40
    page.fill("[name=name0]", "Ann")
    page.select_option("[name=agent1]", "")
    page.select_option("[name=agent0]", "random")
    assert page.input_value("[name=name1]") == ""
    page.fill("[name=players]", "8")
    for seat in range(8):
        expect(page.locator(f"[name=agent{seat}]")).to_be_in_viewport(ratio=1)
        x, y = centre(page.locator(f"[name=agent{seat}]"))
        assert page.evaluate(f"document.elementFromPoint({x}, {y}).name") == f"agent{seat}"


@pytest.mark.release
def test_heat_labels_show_only_where_they_fit(page):
    label = "node => getComputedStyle(node, '::after').content"
    for rows, shown in (5, True), (20, False):
        start(page, "", "", rows=rows)
        play(page, 0, 12)
        page.check("#analyse")
        expect(cell(page, 0)).to_have_attribute("title", re.compile("."), timeout=120_000)
        assert (cell(page, 0).evaluate(label) != "none") == shown
        page.uncheck("#analyse")
        page.click("#new-game")


def test_the_rules_an_illegal_click_and_looking_back_are_explained(page):
    page.reload()
    says(page, setup_rules=re.compile("Paper: .*your own cells.*Classic: .*Corners"))
    expect(page.locator("[name=agent1] option[value='minimax:depth=2']")).to_have_text(
        "Easy: Two moves ahead (minimax:depth=2)"
    )
    start(page, "", "")
    play(page, 6, 18)
    for number, reason in (18, "Orange's"), (0, "only to your own cells"):
        cell(page, number).click()
        says(page, notice=reason, rules="leave the board")
    page.click("#back")
    says(page, status="Looking back")
    page.click("#latest")
    says(page, status="Player 1 (Blue) to move")


@pytest.mark.parametrize("size", [(320, 500), (740, 360)])
def test_a_small_screen_shows_the_title_the_whole_board_and_any_message(visit, size):
    page = visit(viewport={"width": size[0], "height": size[1]})
    for part in ("#setup-title", "#start"):
        expect(page.locator(part)).to_be_in_viewport(ratio=0.99)
    start(page, "", "", variant="classic")
    page.evaluate("scrollTo(0, 0)")
    expect(page.locator("#board")).to_be_in_viewport(ratio=0.99)
    page.set_input_files("#record-file", SAMPLES / "book-1.json")
    says(page, error=re.compile(r"book-1\.json cannot be opened.*Choose a \.jsonl file"))
    expect(page.locator("#error")).to_be_in_viewport(ratio=0.99)
    assert page.evaluate("document.documentElement.scrollWidth") <= size[0]


@pytest.mark.parametrize(("motion", "moves"), [("reduce", False), ("no-preference", True)])
def test_nothing_moves_under_reduced_motion(visit, motion, moves):
    page = visit(reduced_motion=motion)
    start(page, "", "", speed=-1)
    hold_the_explosion(page)
    play(page, 6, 18, 6)
    page.wait_for_selector(".exploding", state="attached")
    assert bool(page.evaluate("document.getAnimations().length")) == moves
