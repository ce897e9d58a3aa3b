"""The analysis is true of the game on show, and keeps nothing waiting."""

import re

import pytest
from browsing import FIRST, beats, cell, downloaded, play, says, start
from helpers import SAMPLES
from playwright.sync_api import expect
from serving import served

from chain_reaction_agents import evaluate, read_games, review

pytestmark = pytest.mark.slow
SLOW_ANALYST = """
import time
def agent(observation, mask):
    time.sleep(3600)
"""


def points(page):
    return page.evaluate("(document.querySelector('#graph .p0')?.getAttribute('d') ?? '').split('L').length - 1")


def graph_is_whole(page):
    expect(page.locator("#graph .p0")).to_have_attribute("d", re.compile("H300V"))


def marked(page, name):
    return page.locator(".cell").evaluate_all(f"cells => cells.findIndex(cell => cell.matches('.{name}'))")


def test_the_verdict_the_hint_the_heat_map_and_the_solver_agree_on_the_move(page):
    start(page, "", "", rows=4, cols=3)
    play(page, 4)
    page.check("#analyse")
    page.select_option("#analyst", "perfect")
    says(page, verdict=re.compile(r"Proven win for Player 2 \(Orange\), by the starred move"))
    page.click("#hint")
    says(page, notice="a proven win")
    proven = marked(page, "proven")
    assert proven == marked(page, "hinted") == marked(page, "chosen") >= 0
    page.click("#play-on")
    start(page, "", "perfect")
    says(page, ply="2 of 2")
    assert downloaded(page).moves == (4, proven)


def test_the_graph_goes_with_its_game_its_analyst_and_its_record(page):
    start(page, "", "")
    page.check("#analyse")
    changes = [
        lambda: page.select_option("#analyst", "minimax:depth=1"),
        lambda: page.click("#rematch"),
        lambda: page.set_input_files("#record-file", SAMPLES / "record-1.jsonl"),
    ]
    for change in changes:
        graph_is_whole(page)
        page.route("**/api/graph", lambda route: route.fulfill(status=400, json={"error": "it broke"}))
        change()
        says(page, error="it broke")
        assert points(page) == 0
        page.unroute("**/api/graph")
        page.click("#retry")
    graph_is_whole(page)
    assert points(page) == 54


def test_the_graph_of_a_slow_analyst_is_drawn_as_it_comes(visit):
    with served("--agent", "search:seconds=0.3") as server:
        page = visit(server.address)
        page.click("#cancel")
        page.set_input_files("#record-file", SAMPLES / "record-1.jsonl")
        says(page, ply="0 of 53")
        page.check("#analyse")
        graph_is_whole(page)
        page.select_option("#analyst", "search:seconds=0.3")
        expect(page.locator("#graph .p0")).to_have_attribute("d", re.compile(r"H\d\d?\.\d+V"))
        says(page, verdict=re.compile("solved|Proven"))
        expect(page.locator("#error")).to_be_hidden()


def test_steps_and_moves_never_wait_for_an_analyst_and_unticking_clears_its_error(visit, tmp_path):
    (tmp_path / "slow.py").write_text(SLOW_ANALYST)
    with served("--agent", "slow.py", "--agent", FIRST, cwd=tmp_path) as server:
        page = visit(server.address)
        start(page, "", FIRST)
        page.check("#analyse")
        page.select_option("#analyst", "slow.py")
        play(page, 12)
        says(page, ply="2 of 2")
        page.set_input_files("#record-file", SAMPLES / "record-1.jsonl")
        for ply in range(40):
            says(page, ply=f"{ply} of 53")
            page.click("#forward")
        page.route("**/api/analysis", lambda route: route.fulfill(status=400, json={"error": "it broke"}))
        page.click("#back")
        says(page, error="it broke", verdict="failed")
        page.uncheck("#analyse")
        expect(page.locator("#error")).to_be_hidden()
        expect(page.locator("#retry")).to_be_hidden()


def test_a_lost_game_goes_to_the_move_that_review_blames(page, tmp_path):
    evaluate("minimax:depth=1", "minimax:depth=3", 2, empty_games=0, record=tmp_path / "lost.jsonl")
    [mistake] = review(read_games(tmp_path / "lost.jsonl")[0])
    start(page, "", "")
    expect(page.locator("#review")).to_be_hidden()
    page.set_input_files("#record-file", tmp_path / "lost.jsonl")
    page.click("#review")
    says(page, ply=f"{mistake.ply} of", notice="Better: row")
    expect(cell(page, mistake.better)).to_have_class(re.compile("hinted"))
    assert marked(page, "blamed") == mistake.played
    page.click("#back")
    beats(page, 1)
    assert marked(page, "hinted") == -1
    assert page.inner_text("#notice") == ""
