"""Buttons hold still, every press counts, and what the page says fits and is true."""

import re

import pytest
from browsing import FIRST, QUIET, beats, downloaded, play, play_to_the_end, says, start
from helpers import SAMPLES
from playwright.sync_api import expect

from chain_reaction_agents import Game, evaluate
from chain_reaction_env import Rules

pytestmark = pytest.mark.slow
PHONE = {"viewport": {"width": 360, "height": 640}}
LONG_NAME = "Wolfeschlegelsteinhausenbergerdorff"


def press_slowly(page, selector, times):
    """In one place, 250 ms apart, which the browser counts as a double and a triple click."""
    box = page.locator(selector).bounding_box()
    page.mouse.move(box["x"] + box["width"] / 2, box["y"] + box["height"] / 2)
    for count in range(1, times + 1):
        page.mouse.down(click_count=count)
        page.mouse.up(click_count=count)
        page.wait_for_timeout(250)


def place_of_undo(page):
    """On the page, wherever that is scrolled to."""
    return page.locator("#undo").evaluate("button => [button.offsetLeft, button.offsetTop, button.offsetWidth]")


def open_game(page, tmp_path, game):
    (tmp_path / "game.jsonl").write_text(game.to_json() + "\n")
    page.set_input_files("#record-file", tmp_path / "game.jsonl")
    says(page, ply=f"0 of {len(game.moves)}")


@pytest.mark.parametrize("screen", [{}, PHONE])
def test_undo_stays_where_it_is_from_the_start_to_the_end_and_back(visit, screen):
    page = visit(**screen)
    start(page, "", "")
    at_start = place_of_undo(page)
    play(page, 6, 7, 6)
    says(page, status="wins")
    assert place_of_undo(page) == at_start
    page.click("#undo")
    says(page, ply="2 of 2")
    assert place_of_undo(page) == at_start


def test_presses_a_quarter_of_a_second_apart_all_count(page):
    page.fill("[name=players]", "4")
    page.fill("[name=name0]", "Ann")
    press_slowly(page, "#swap", 3)
    expect(page.locator("[name=name3]")).to_have_value("Ann")
    start(page, "", "", players=2)
    play(page, *QUIET[:5])
    press_slowly(page, "#undo", 3)
    says(page, ply="2 of 2")


def test_no_arrow_press_on_the_slider_is_lost(page):
    start(page, "", "")
    page.set_input_files("#record-file", SAMPLES / "record-1.jsonl")
    says(page, ply="0 of 53")
    page.focus("#timeline")
    for _ in range(20):
        page.keyboard.press("ArrowRight")
    expect(page.locator("#ply")).to_have_text("20 of 53")


def test_the_last_undo_keeps_the_focus(page):
    start(page, "", "")
    play(page, 6)
    page.focus("#undo")
    page.keyboard.press("Enter")
    expect(page.locator("#undo")).to_be_disabled()
    beats(page, 1)
    expect(page.locator("#undo")).to_be_focused()


def test_asking_again_leaves_one_hint(page):
    start(page, "", "")
    for move in 0, 24:
        page.route("**/api/hint", lambda route, _, move=move: route.fulfill(json={"move": move, "proven": False}))
        page.click("#hint")
        expect(page.locator(".cell").nth(move)).to_have_class(re.compile("hinted"))
    expect(page.locator("[data-word=Hint]")).to_have_count(1)


def test_two_people_are_named_in_the_banner_and_in_the_results(page):
    start(page, "", "", FIRST, rows=3, cols=3, players=3, name0="Ann", name1="Bob")
    play_to_the_end(page, 0)
    says(page, status=re.compile("wins"))
    says(page, status="Ann (Blue)")
    says(page, status="Bob (Orange)")
    says(page, results=re.compile(r"Ann won \d and Bob won \d of 1 against"))


def test_the_banner_of_eight_players_is_whole_on_a_phone(visit, tmp_path):
    page = visit(**PHONE)
    start(page, "", "")
    game = evaluate("random", "minimax:depth=1", 1, rules="classic-4x4-8p", empty_games=1).games[0]
    open_game(page, tmp_path, game)
    page.locator("#timeline").fill(str(len(game.moves)))
    says(page, status="eighth" if len(set(game.out_at)) == 8 else "wins")
    assert page.locator("#status").evaluate("banner => banner.scrollHeight <= banner.clientHeight")


def test_the_banner_of_eight_players_is_on_the_phones_first_screen(visit):
    page = visit(**PHONE)
    start(page, "", *[FIRST] * 7, variant="classic", rows=4, cols=4, players=8)
    play_to_the_end(page, 0)
    says(page, status=re.compile("wins|won"))
    assert page.locator("#status").evaluate("banner => banner.offsetTop + banner.offsetHeight") <= 640


def test_a_long_name_leaves_open_in_view(visit):
    page = visit(**PHONE)
    start(page, "", FIRST, rows=3, cols=3, name0=LONG_NAME)
    play_to_the_end(page, 0)
    box = page.locator("#results td button").bounding_box()
    assert box["x"] + box["width"] <= 360


def test_a_cell_that_is_too_small_shows_no_word(visit):
    page = visit(**PHONE)
    start(page, "", "", rows=20, cols=20)
    page.route("**/api/hint", lambda route: route.fulfill(json={"move": 0, "proven": False}))
    page.click("#hint")
    says(page, notice="row 1, column 1")
    assert page.locator("[data-word]").evaluate("orbs => getComputedStyle(orbs, '::after').content") == "none"


def test_why_lost_names_the_player_and_the_proof_and_an_error_does_not_hide_it(page):
    start(page, "", "")
    play(page, 6, 7, 6)
    page.click("#review")
    says(page, notice="Player 2 (Orange) played row 2, column 3, and turned a win into a loss")
    page.route("**/api/analysis", lambda route: route.fulfill(status=400, json={"error": "it broke"}))
    page.check("#analyse")
    says(page, error="it broke")
    expect(page.locator("#notice")).to_be_visible()


def test_a_game_with_never_a_chance_gets_an_answer_and_no_error(page, tmp_path):
    start(page, "", "")
    open_game(page, tmp_path, evaluate("minimax:depth=1", "perfect", 2, empty_games=2).games[0])
    page.click("#review")
    says(page, notice="never had a chance")
    says(page, notice="starts out lost")
    expect(page.locator("#error")).to_be_hidden()


def test_the_dialog_refuses_an_agent_by_its_name(page):
    page.select_option("[name=agent1]", "klent")
    page.select_option("[name=variant]", "classic")
    says(page, setup_problem="KLENT network does not play")


def test_a_missing_analyst_is_named(page):
    start(page, "", "")
    page.check("#analyse")
    page.select_option("#analyst", "klent")
    page.click("#new-game")
    start(page, "", "", rows=4, cols=4)
    says(page, analyst_problem="KLENT network is not offered")


def test_a_reload_keeps_the_records_filter(page, tmp_path):
    start(page, "", "")
    open_game(page, tmp_path, Game.of(Rules.paper(), ["ann", "bob"], [6, 7, 6]))
    page.select_option("#record-filter", label="lost by bob (1)")
    page.reload()
    expect(page.locator("#record-filter")).to_have_value("lost by bob (1)")
    assert downloaded(page).moves == (6, 7, 6)


def test_the_page_says_when_the_server_is_compiling(page):
    def compiling(route):
        route.fulfill(json=route.fetch().json() | {"compiling": "compiling minimax for this machine."})

    start(page, "", "")
    page.route("**/api/about", compiling)
    says(page, compiling="The server is compiling minimax")
    page.unroute_all(behavior="ignoreErrors")
    expect(page.locator("#compiling")).to_be_empty()
