"""Setting up a game, playing it and opening a record."""

import re

import pytest
from browsing import FIRST, QUIET, beats, cell, downloaded, hold_the_explosion, play, says, start
from helpers import SAMPLES
from playwright.sync_api import expect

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


def test_quick_taps_on_one_cell_all_count(visit):
    page = visit(has_touch=True, is_mobile=True, viewport={"width": 390, "height": 760})
    start(page, "", FIRST, variant="classic")
    play(page, 27, press="tap")
    for count in (2, 3):  # as a browser numbers taps that follow each other within half a second
        says(page, status="Your move")
        cell(page, 27).dispatch_event("click", {"detail": count})
        expect(cell(page, 27)).to_have_attribute("aria-label", re.compile(f"{count} blue"))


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
