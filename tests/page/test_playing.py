import json
import re
import signal

import pytest
from browsing import FIRST, QUIET, SLOW, beats, cell, cut_off, downloaded, hold_the_explosion, play, says, start
from helpers import SAMPLES, posix_only
from playwright.sync_api import expect
from serving import served

from chain_reaction_agents import Game, evaluate, exploit, read_games
from chain_reaction_env import Rules

pytestmark = pytest.mark.slow


def test_enter_starts_a_game_right_after_a_change_of_size_and_the_keyboard_plays_it(page):
    page.fill("[name=rows]", "6")
    page.keyboard.press("Enter")
    expect(page.locator(".cell.legal")).to_have_count(30)
    expect(cell(page, 0)).to_be_focused()
    for key in ("ArrowDown", *["ArrowRight"] * 6, "Enter"):
        page.keyboard.press(key)
    expect(cell(page, 9)).to_have_attribute("aria-label", "Row 2, column 5: 3 blue")


def test_a_whole_game_against_minimax(page):
    start(page, "", "minimax", name0="<b>x</b>")
    while True:
        says(page, status=re.compile(r"<b>x</b> \(Blue\) to move|You lost: The paper's agent \(Orange\) wins"))
        if "wins" in page.inner_text("#status"):
            break
        play(page, page.locator(".cell").evaluate_all("cells => cells.findIndex(cell => cell.matches('.legal'))"))
    says(page, games_won="0 : 1", results="You won 0 of 1 against minimax on paper-5x5")
    expect(page.locator("#results td").first).to_have_text("<b>x</b>")
    game = downloaded(page)
    assert (game.agents, game.winner, game.opening) == (("<b>x</b>", "minimax"), 1, 0)
    page.click("#rematch")
    says(page, games_won="1 : 0", ply="1 of 1")


def test_two_agents_can_be_paused_stepped_and_watched_to_the_end(page):
    start(page, "random", "minimax:depth=3", speed=-1)
    page.click("#pause")
    says(page, status="Paused")
    ply = int(page.inner_text("#ply").split()[0])
    page.click("#step")
    says(page, ply=f"{ply + 1} of {ply + 1}")
    page.locator("#speed").fill("4")
    page.click("#pause")
    says(page, status="wins")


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


def test_a_double_click_or_a_click_during_an_animation_makes_one_move(page):
    start(page, "", "", speed=-1)
    play(page, 6, 18)
    hold_the_explosion(page)
    cell(page, 6).dblclick()
    page.wait_for_selector(".exploding", state="attached")
    cell(page, 18).dispatch_event("click")
    page.evaluate("release()")
    says(page, status="(Orange) to move", ply="3 of 3")


def test_two_tabs_are_two_games(page, address):
    start(page, "", "")
    play(page, 6)
    other = page.context.new_page()
    other.goto(address)
    start(other, "", "")
    play(other, 1, 20)
    page.reload()
    says(page, ply="1 of 1")


# Nothing is lost or miscounted


def test_what_is_shown_is_what_is_kept_while_the_server_is_away(page):
    start(page, "", "")
    play(page, *QUIET)
    cut_off(page)
    for control in ("#undo", "#undo", "#undo", "#rematch"):
        page.click(control)
        says(page, error="does not answer")
    assert list(downloaded(page).moves) == QUIET
    page.unroute("**/api/*")
    page.reload()
    says(page, ply="10 of 10")


def test_every_control_with_the_server_stopped(visit):
    with served() as server:
        page = visit(server.address)
        start(page, "", "")
        play(page, *QUIET[:3])
        page.set_input_files("#record-file", SAMPLES / "record-1.jsonl")
        says(page, status="to move", ply="0 of")
        page.click("#play-on")
        start(page, "", "")
        play(page, *QUIET)
        page.click("#back")
        page.check("#analyse")
        says(page, ply="9 of 10", graph_legend="prospects")
    page.on("dialog", lambda dialog: dialog.dismiss())
    for control in [cell(page, 23), *page.locator("main button:not(.cell, #return, #dismiss)").all()]:
        control.dispatch_event("click")
        if control.get_attribute("id") == "play-on":
            page.click("#start")
            page.keyboard.press("Escape")
    page.click("#new-game")
    page.fill("[name=rows]", "6")
    page.click("#start")
    says(page, setup_problem="does not answer")
    page.click("#cancel")
    page.locator("#timeline").fill("2")
    page.select_option("#record-game", index=1)
    page.select_option("#analyst", "random")
    page.set_input_files("#record-file", SAMPLES / "record-1.jsonl")
    page.locator("#graph").dispatch_event("click")
    says(page, error="does not answer", ply="9 of 10")
    assert (
        list(downloaded(page).moves)
        == QUIET
        == json.loads(page.evaluate("sessionStorage['chain-reaction-state-2']"))["game"]["moves"]
    )
    page.locator("#return").dispatch_event("click")
    says(page, ply="3 of 3")


def test_an_agents_failure_stays_on_show_until_it_is_tried_again(page):
    start(page, "", "random")
    page.route("**/api/move", lambda route: route.fulfill(status=400, json={"error": "it raised KeyError"}))
    play(page, 12)
    says(page, error="raised KeyError", status="Random (Orange) has not moved")
    page.unroute("**/api/move")
    page.set_input_files("#record-file", SAMPLES / "book-1.json")
    says(page, error="cannot be opened")
    page.click("#dismiss")
    beats(page)
    says(page, error="raised KeyError", ply="1 of 1")
    page.click("#retry")
    says(page, ply="2 of 2")
    expect(page.locator("#error")).to_be_hidden()


def test_an_abandoned_games_time_out_stays_out_of_the_next(page):
    held = []
    page.route("**/api/move", lambda route: held.append(route))
    start(page, "random", "")
    says(page, status="thinking")
    page.click("#new-game")
    start(page, "", "")
    held[0].fulfill(status=422, json={"error": "the agent thought for too long"})
    beats(page)
    expect(page.locator("#error")).to_be_hidden()


def test_names_follow_people_and_colours_stay_with_their_pieces(page):
    start(page, "", "", rows=2, cols=2)
    play(page, 0, 1, 0)
    page.click("#rematch")
    says(
        page, side_0="Player 2", side_1="Player 1", games_won="0 : 1", notice="Player 2 (Blue), then Player 1 (Orange)"
    )
    page.click("#new-game")
    page.select_option("[name=agent1]", "random")
    page.fill("[name=name0]", "Ann")
    start(page, "random", "")
    says(page, side_0="random", side_1="Ann")
    page.click("#new-game")
    page.click("#swap")
    start(page)
    says(page, side_0="Ann", side_1="random")


def test_an_agent_that_cannot_play_the_board_is_never_replaced_unasked(page):
    page.select_option("[name=agent1]", "klent")
    page.fill("[name=rows]", "6")
    page.click("#start")
    says(page, setup_problem="KLENT network does not play paper-6x5")
    start(page, rows=5)
    says(page, side_1="klent")


def test_play_does_not_start_rules_that_were_typed_after_it_was_pressed(page):
    held = []
    page.route("**/api/agents", lambda route: held.append(route))
    page.fill("[name=rows]", "6")
    page.click("#start")
    page.fill("[name=rows]", "5")
    beats(page, 1)
    for route in held:
        route.continue_()
    beats(page)
    assert held
    assert page.is_visible("#setup")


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


@pytest.mark.parametrize(
    "leave",
    [
        lambda page: page.click("#rematch"),
        lambda page: page.set_input_files("#record-file", SAMPLES / "record-1.jsonl"),
    ],
)
def test_a_game_under_way_is_set_aside_and_not_wiped(page, leave):
    start(page, "", "")
    play(page, *QUIET[:3])
    leave(page)
    says(page, ply=re.compile("^0 of"))
    page.reload()
    page.click("#return")
    says(page, ply="3 of 3")


def test_playing_on_credits_only_the_new_moves_and_keeps_the_list_of_games(page):
    page.click("#cancel")
    page.set_input_files("#record-file", SAMPLES / "record-1.jsonl")
    game = read_games(SAMPLES / "record-1.jsonl")[2]
    page.select_option("#record-game", index=2)
    says(page, ply=f"0 of {len(game.moves)}")
    page.locator("#timeline").fill(str(len(game.moves)))
    says(page, status=f"{game.agents[game.winner]} (Blue) wins")
    page.locator("#timeline").fill("4")
    says(page, ply="4 of")
    page.click("#play-on")
    start(page, "", "")
    play(page, game.moves[4])
    assert (downloaded(page).opening, downloaded(page).moves) == (4, game.moves[:5])
    page.reload()
    expect(page.locator("#record-game option")).to_have_count(4)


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


@posix_only
def test_stepping_again_does_not_restart_an_agent_and_ctrl_c_is_quiet(visit):
    with served("--agent", SLOW, "--rules", "classic") as server:
        page, asked = visit(server.address), []
        page.on("request", lambda request: request.url.endswith("/move") and asked.append(1))
        start(page, SLOW, SLOW)
        for _ in range(3):
            page.click("#step")
        says(page, status="thinking")
        server.process.send_signal(signal.SIGINT)
        says(page, error="does not answer")
        assert len(asked) == 1
        assert "Traceback" not in server.process.communicate(timeout=30)[1]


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


# It explains itself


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


def test_a_record_shows_an_agents_losses_and_its_book_moves(page, tmp_path):
    games = evaluate("minimax:depth=2", "minimax:depth=1", 30, empty_games=0, record=tmp_path / "match.jsonl").games
    lost = [number for number, game in enumerate(games) if game.agents[game.winner] == "minimax:depth=1"]
    page.click("#cancel")
    page.set_input_files("#record-file", tmp_path / "match.jsonl")
    page.select_option("#record-filter", label=f"lost by minimax:depth=2 ({len(lost)})")
    assert page.locator("#record-game option").evaluate_all("all => all.map(each => +each.value)") == lost != []
    page.locator("#timeline").fill(str(games[0].opening))
    says(page, given="Book move")
    page.click("#forward")
    expect(page.locator("#given")).to_be_empty()
    exploit("minimax:depth=2").save(tmp_path / "exploit.jsonl")
    page.set_input_files("#record-file", tmp_path / "exploit.jsonl")
    says(page, record_game="exploit won", side_1="minimax:depth=2")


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


def test_quick_taps_on_one_cell_all_count(visit):
    page = visit(has_touch=True, is_mobile=True, viewport={"width": 390, "height": 760})
    start(page, "", FIRST, variant="classic")
    play(page, 27, press="tap")
    for count in (2, 3):  # as a browser numbers taps that follow each other within half a second
        says(page, status="Your move")
        cell(page, 27).dispatch_event("click", {"detail": count})
        expect(cell(page, 27)).to_have_attribute("aria-label", re.compile(f"{count} blue"))


@pytest.mark.parametrize(("motion", "moves"), [("reduce", False), ("no-preference", True)])
def test_nothing_moves_under_reduced_motion(visit, motion, moves):
    page = visit(reduced_motion=motion)
    start(page, "", "", speed=-1)
    hold_the_explosion(page)
    play(page, 6, 18, 6)
    page.wait_for_selector(".exploding", state="attached")
    assert bool(page.evaluate("document.getAnimations().length")) == moves


def test_a_party_of_people_and_agents_shows_who_is_out_and_the_final_order(page):
    start(page, "", FIRST, "", FIRST, variant="classic", rows=3, cols=3, players=4, name2="Ann")
    rules, went_out = Rules.classic(3, 3, 4), False
    while True:
        says(page, status=re.compile(r"(Player 1|Ann) \(\w+\) to move|wins"))
        state = (game := downloaded(page)).state()
        if state.winner is not None:
            break
        went_out |= len(state.alive) < 4
        if state.player in (0, 2):
            assert page.locator(".side.out").count() == 4 - len(state.alive)
            play(page, state.legal_moves()[-1])
    assert went_out
    assert game.out_at == Game.of(rules, game.agents, game.moves).out_at
    expect(page.locator(".side.out")).to_have_count(3)
    says(page, status=re.compile("wins · .* second"))
    page.check("#analyse")
    says(page, graph_legend="share of the orbs")
    page.click("#rematch")
    says(page, results=re.compile(r"of 1 .*Player 1 \w+, Ann \w+"))
    says(page, side_3="Ann", **{f"side_{(state.winner + 1) % 4}": "1 won"})


def test_the_surplus_can_be_lost(page):
    page.select_option("[name=surplus]", "lost")
    start(page, "", "")
    play(page, 0, 24)
    assert downloaded(page).rules == Rules.paper(surplus="lost")
    expect(page.locator("#rules")).to_contain_text("loses any extra orbs")
