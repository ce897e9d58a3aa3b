import os
import re
import shutil

import pytest
from helpers import SAMPLES
from playwright.sync_api import expect, sync_playwright
from serving import served

from chain_reaction_agents import read_games

CHROMIUM = next(filter(None, map(shutil.which, ["chromium", "chromium-browser", "google-chrome"])), None)
pytestmark = pytest.mark.skipif(not CHROMIUM and not os.environ.get("CI"), reason="Chromium is not installed")
expect.set_options(timeout=30_000)


@pytest.fixture(scope="module")
def address():
    with served() as address:
        yield address


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=CHROMIUM)


@pytest.fixture
def page(browser, address):
    """Fails the test on any console error, and on any request that leaves the server."""
    context, problems = browser.new_context(), []
    context.on("console", lambda message: message.type == "error" and problems.append(message.text))
    context.on("weberror", lambda error: problems.append(error.error))
    context.on("request", lambda request: address[:-1] in request.url or problems.append(request.url))
    page = context.new_page()
    page.goto(address)
    yield page
    expect(page.locator("#error")).to_be_hidden()
    context.close()
    assert problems == []


def start(page, first, second, **names):
    expect(page.locator("#setup")).to_be_visible()
    for field, agent in (("agent0", first), ("agent1", second)):
        page.select_option(f"[name={field}]", value=agent)
    for field, name in names.items():
        page.fill(f"[name={field}]", name)
    page.click("#start")
    page.locator("#speed").fill("4")


def cell(page, number):
    return page.locator(".cell").nth(number)


def play(page, *moves):
    for move in moves:
        expect(cell(page, move)).to_have_class(re.compile("legal"))
        cell(page, move).click()


def expect_ply(page, text):
    expect(page.locator("#ply")).to_have_text(text)


def test_one_click_starts_a_game(page):
    page.click("#start")
    expect(page.locator("#status")).to_have_text("Your move")
    expect(page.locator(".cell.legal")).to_have_count(25)


def test_enter_starts_a_game_right_after_a_change_of_size(page):
    page.fill("[name=rows]", "6")
    page.keyboard.press("Enter")
    expect(page.locator(".cell.legal")).to_have_count(30)


def test_a_whole_game_against_minimax(page, tmp_path):
    start(page, "", "minimax", name0="<b>x</b>")
    while True:
        expect(page.locator("#status")).to_have_text(re.compile("<b>x</b> to move|wins"))
        if "wins" in page.inner_text("#status"):
            break
        ply = page.inner_text("#ply")
        page.locator(".cell.legal").first.click()
        expect(page.locator("#ply")).not_to_have_text(ply)
    expect(page.locator("#games-won")).to_have_text("0 : 1")
    expect(page.locator("#results")).to_contain_text("minimax on paper-5x5: won 0 of 1")
    expect(page.locator("#results td").first).to_have_text("<b>x</b>")
    with page.expect_download() as download:
        page.click("#download")
    [game] = read_games(download.value.path())
    assert (game.agents, game.winner) == (("<b>x</b>", "minimax"), 1)
    page.click("#rematch")
    expect(page.locator("#games-won")).to_have_text("1 : 0")
    expect_ply(page, "1 of 1")


def test_two_agents_can_be_paused_stepped_and_watched_to_the_end(page):
    start(page, "random", "minimax:depth=3")
    page.locator("#speed").fill("-1")
    page.click("#pause")
    expect(page.locator("#status")).to_contain_text("Paused")
    ply = int(page.inner_text("#ply").split()[0])
    page.click("#step")
    expect_ply(page, f"{ply + 1} of {ply + 1}")
    page.locator("#speed").fill("4")
    page.click("#pause")
    expect(page.locator("#status")).to_contain_text("wins")


def test_hint_undo_analysis_and_reload(page):
    start(page, "minimax:depth=1", "")
    expect(page.locator("#status")).to_have_text("Your move")
    page.click("#hint")
    expect(page.locator("#status")).to_contain_text("a proven win")
    page.click(".hinted")
    expect_ply(page, "3 of 3")
    board = page.inner_html("#board")
    page.reload()
    expect_ply(page, "3 of 3")
    assert page.locator(".cell .orb").count() == board.count('class="orb"') > 0
    page.check("#analyse")
    expect(page.locator("#verdict")).to_have_text("Proven win for You.")
    assert page.locator("[data-label]").count() == page.locator(".legal").count() > 0
    assert page.get_attribute("#graph-area", "d").count("L") == 4
    page.click("#undo")
    expect_ply(page, "1 of 1")


def test_a_double_click_or_a_click_during_an_animation_makes_one_move(page):
    start(page, "", "")
    page.locator("#speed").fill("-1")
    play(page, 6, 18)
    expect_ply(page, "2 of 2")
    cell(page, 6).dblclick()
    page.wait_for_selector(".exploding", state="attached")
    cell(page, 18).dispatch_event("click")
    expect_ply(page, "3 of 3")
    page.reload()
    expect_ply(page, "3 of 3")


def test_the_keyboard_plays_and_two_tabs_are_two_games(page, address):
    start(page, "", "")
    expect(page.locator(".cell.legal")).to_have_count(25)
    cell(page, 0).focus()
    for key in ("ArrowDown", "ArrowRight", "Enter"):
        page.keyboard.press(key)
    expect(cell(page, 6)).to_have_attribute("aria-label", "Row 2, column 2: 3 blue")
    other = page.context.new_page()
    other.goto(address)
    start(other, "", "")
    play(other, 1, 20)
    expect_ply(other, "2 of 2")
    page.reload()
    expect_ply(page, "1 of 1")


def test_an_uploaded_record_is_replayed_and_played_on(page):
    page.click("#cancel")
    page.set_input_files("#record-file", SAMPLES / "record-1.jsonl")
    game = read_games(SAMPLES / "record-1.jsonl")[2]
    page.select_option("#record-game", index=2)
    expect_ply(page, f"0 of {len(game.moves)}")
    page.locator("#timeline").fill(str(len(game.moves)))
    expect(page.locator("#status")).to_have_text(f"{game.agents[game.winner]} wins")
    page.locator("#timeline").fill("3")
    page.click("#forward")
    expect_ply(page, f"4 of {len(game.moves)}")
    page.click("#play-on")
    start(page, "", "")
    play(page, game.moves[4])
    expect_ply(page, "5 of 5")
