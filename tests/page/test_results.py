"""A game counts once, when every person's place is settled, and is found again as it was played."""

import json
import re

import pytest
from browsing import (
    FIRST,
    beats,
    downloaded,
    duplicate,
    hold_the_explosion,
    play,
    play_to_the_end,
    says,
    start,
)
from helpers import SAMPLES
from playwright.sync_api import expect
from serving import served

pytestmark = pytest.mark.slow
TINY = {"variant": "classic", "rows": 2, "cols": 2}


def rows(page):
    return page.evaluate("Object.values(localStorage).map(JSON.parse)")


def test_nothing_counts_while_a_person_is_still_playing(page):
    start(page, "", "", FIRST, variant="classic", rows=3, cols=3, players=3, name0="Ann", name1="Bob")
    play(page, 7, 8, 7, 8)  # Bob's corner takes Ann's only cell
    says(page, side_0="Out", status=re.compile(r"Bob \(Orange\) to move"))
    assert rows(page) == []
    page.click("#undo")
    expect(page.locator(".side.out")).to_have_count(0)
    play_to_the_end(page, 0)
    says(page, results="of 1 against")
    [row] = rows(page)
    assert row["counts"]
    assert "still in" not in page.inner_text("#results")
    assert row["won"] == (downloaded(page).winner in (0, 1))


@pytest.mark.release
def test_analysis_after_going_out_is_no_help_and_the_same_ending_is_one_row_in_any_tab(page):
    start(page, "", FIRST, FIRST, speed=0, variant="classic", rows=3, cols=3, players=3)
    play(page, 1)
    says(page, ply="3 of 3")
    other = duplicate(page)
    play(page, 3)
    says(page, status=re.compile("You are out|You lost"))
    page.check("#analyse")
    says(page, status="You lost")
    play(other, 3)
    says(other, status="You lost")
    [row] = rows(page)
    assert row["counts"]
    assert not row["assisted"]
    assert row["record"]["result"] == "won"


def test_time_away_is_no_thinking(page):
    def turn(state, seconds):
        page.clock.set_fixed_time(now + seconds)
        page.evaluate(
            """state => {
                Object.defineProperty(document, "visibilityState", { value: state, configurable: true });
                document.dispatchEvent(new Event("visibilitychange"));
            }""",
            state,
        )

    now = page.evaluate("Date.now()") / 1000
    page.clock.set_fixed_time(now)
    start(page, "", "")
    turn("hidden", 7)
    turn("visible", 1000)
    play(page, 6)
    assert downloaded(page).seconds[0] == pytest.approx(7, abs=0.01)


def test_an_ending_that_does_not_count_says_so(page):
    start(page, "", FIRST, **TINY)
    play(page, 1, 1)
    says(page, status="You won")
    assert "not counted" not in page.inner_text("#status")
    for ply in "2 of 2", "0 of 0":
        page.click("#undo")
        says(page, ply=ply, notice="counted as it first ended")
    play(page, 3, 3)
    says(page, status=re.compile("You lost.*not counted"), games_won="1 : 0")


def test_an_opened_result_has_its_players_and_calls_no_move_a_book_move(visit, tmp_path):
    specs = [f"entries/{name}/agent.py" for name in ("ann", "bob")]
    for spec in specs:
        (tmp_path / spec).parent.mkdir(parents=True)
        (tmp_path / spec).write_text("def agent(observation, mask): return mask.argmax()")
    with served("--agent", specs[0], "--agent", specs[1], cwd=tmp_path) as server:
        page = visit(server.address)
        start(page, specs[1], "", name1="Cy", **TINY)
        says(page, ply="1 of 1")
        page.click("#play-on")
        start(page)
        play_to_the_end(page, 0)
        page.click("#results td button")
        says(page, ply=re.compile("^0 of"))
        assert page.locator(".side .name").all_inner_texts() == ["bob", "Cy"]
        page.click("#forward")
        says(page, given="Given move")
        page.click("#play-on")
        seats = [page.input_value(f"[name={name}]") for name in ("agent0", "agent1", "name1")]
        assert seats == [specs[1], "", "Cy"]


def test_results_stored_by_the_third_release_are_listed_and_open(page):
    stored = json.loads((SAMPLES / "page-results-2.json").read_text())
    page.evaluate("stored => Object.entries(stored).forEach(([k, v]) => localStorage[k] = JSON.stringify(v))", stored)
    page.reload()
    page.click("#cancel")
    says(page, results=re.compile(r"won 0 of 1 .*Ann third, Bob still in.*won 1 of 1", re.S))
    page.locator("#results td button").first.click()
    says(page, side_0="Ann", side_2="minimax:depth=1")
    page.click("#play-on")
    beats(page, 1)
    assert page.input_value("[name=agent2]") == "minimax:depth=1"


def test_a_game_counts_as_it_first_ended_whatever_is_undone(page):
    start(page, "", FIRST, variant="classic", rows=2, cols=2)
    play(page, 3, 3)  # the agent answers 0, and then takes the board
    says(page, status="You lost", games_won="0 : 1", results="won 0 of 1")
    for ply in ("2 of 2", "0 of 0"):
        page.click("#undo")
        says(page, ply=ply, games_won="0 : 1", results="won 0 of 1")
    play(page, 1, 1)
    says(page, status="You won, as Blue", games_won="0 : 1", results=re.compile(r"won 0 of 1.*Agent.*You\*†"))
    page.click("#rematch")
    says(page, games_won="1 : 0", results="won 0 of 1")


def test_a_rematch_during_the_winning_chain_keeps_the_win_and_a_double_click_is_one(page):
    start(page, "", "", name0="Ann", speed=-1)
    hold_the_explosion(page)
    play(page, 6, 7, 6)
    page.wait_for_selector(".exploding", state="attached")
    page.dblclick("#rematch")
    beats(page, 1)
    says(page, ply="0 of 0", games_won="0 : 1", side_1="Ann")


def test_a_reload_keeps_the_time_of_the_turn(page):
    start(page, "", "")
    page.clock.set_fixed_time(page.evaluate("Date.now()") / 1000 + 100)
    page.reload()
    play(page, 6)
    assert downloaded(page).seconds[0] >= 100


def test_results_stored_by_the_first_release_show_and_can_be_cleared(page):
    page.evaluate(
        "text => localStorage['chain-reaction-results-1'] = text", (SAMPLES / "page-results-1.json").read_text()
    )
    page.reload()
    page.click("#cancel")
    says(page, results="You won 1 of 2 against minimax on paper-5x5")
    expect(page.locator("#results tr").last).to_have_text("Agent2395 sAnn*")
    page.once("dialog", lambda dialog: dialog.accept())
    page.click("#clear-results")
    says(page, results="Finish a game")
