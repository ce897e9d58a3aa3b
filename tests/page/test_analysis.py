"""The analysis is true of the game on show, and keeps nothing waiting."""

import re

import pytest
from browsing import FIRST, beats, cell, downloaded, hold_the_explosion, play, says, start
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


def test_hint_undo_analysis_and_their_settings_outlive_a_reload(page):
    start(page, "minimax:depth=1", "", speed=3)
    says(page, status="Your move")
    page.click("#hint")
    says(page, notice="a proven win")
    page.click(".hinted")
    says(page, ply="3 of 3")
    page.check("#analyse")
    page.select_option("#analyst", "minimax")
    says(page, verdict="Proven win for You (Orange), by the starred move")
    page.reload()
    says(
        page,
        ply="3 of 3",
        verdict="Proven win for You (Orange)",
        graph_legend="prospects",
        heat_legend="from lost to won",
    )
    assert (page.input_value("#speed"), page.input_value("#analyst")) == ("3", "minimax")
    assert page.locator("[data-label]").count() == page.locator(".legal").count() > 0
    page.click("#undo")
    says(page, ply="1 of 1")


def test_no_hint_is_offered_while_a_move_explodes(page):
    start(page, "", "minimax", speed=-1)
    play(page, 12)
    hold_the_explosion(page)
    play(page, 12)
    assert page.locator(".exploding").count()
    assert page.is_disabled("#hint")


@pytest.mark.parametrize("agent", ["search", "mcts"])
def test_the_heat_map_is_hottest_where_the_agent_plays(page, agent):
    hottest = "cells => cells.map(cell => 'label' in cell.dataset ? +cell.style.getPropertyValue('--heat') : -1)"
    start(page, agent, agent, speed=-1, variant="classic", rows=4, cols=4)
    page.click("#pause")
    page.locator("#speed").fill("4")
    page.check("#analyse")
    page.select_option("#analyst", agent)
    for _ in range(8):
        says(page, verdict=re.compile("solved|Proven"))
        heats, ply = page.locator(".cell").evaluate_all(hottest), page.inner_text("#ply")
        page.click("#step")
        expect(page.locator("#ply")).not_to_have_text(ply)
        says(page, status="Paused")
        assert heats[downloaded(page).moves[-1]] == max(heats)


def test_heat_is_absolute_and_the_graph_follows_the_proof_and_the_analyst(page):
    def first_players_heights():
        says(page, verdict=re.compile("solved|Proven"))
        expect(page.locator("#graph .p0")).to_have_attribute("d", re.compile("H300V"))
        return [90 - float(y) for y in re.findall(r"L[^,]+,([-\d.e]+)", page.get_attribute("#graph .p0", "d"))]

    start(page, "", "")
    play(page, 12, 6)
    page.check("#analyse")
    assert first_players_heights() == [0, 0, 0]
    assert page.inner_text("#verdict") == "Proven win for Player 2 (Orange)."
    assert float(cell(page, 12).evaluate("cell => cell.style.getPropertyValue('--heat')")) < 0.5
    page.click("#new-game")
    start(page, "", "", variant="classic")
    play(page, 0, 9, 20)
    by_judge = first_players_heights()
    page.select_option("#analyst", "minimax:depth=1")
    assert first_players_heights() != by_judge
