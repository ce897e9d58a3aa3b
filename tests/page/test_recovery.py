"""Whatever the server does, the page says so, and goes on by itself once it answers again."""

import json
import re
import shutil
import signal

import pytest
from browsing import QUIET, SLOW, beats, cell, cut_off, downloaded, play, says, start
from helpers import SAMPLES, posix_only
from playwright.sync_api import expect
from serving import served

from chain_reaction_agents.players.learned import DATA

pytestmark = pytest.mark.slow
WAITS = """
import os, time
def agent(observation, mask):
    while not os.path.exists("go"):
        time.sleep(0.05)
    return int(mask.argmax())
"""


def options(page, select):
    return page.locator(f"{select} option").evaluate_all("all => all.map(each => each.value)")


def test_an_agent_moves_after_a_restart_whatever_was_done_meanwhile(visit, tmp_path):
    (tmp_path / "waits.py").write_text(WAITS)
    with served("--agent", "waits.py", cwd=tmp_path) as server:
        page = visit(server.address)
        start(page, "", "waits.py")
        page.check("#analyse")
        says(page, verdict=re.compile("solved|Proven"))
        play(page, 12)
        says(page, status="thinking")
        expect(page.locator("#waiting")).to_be_visible()
    says(page, error=f"chain-reaction play --agent waits.py --port {server.port}")
    page.select_option("#analyst", "random")
    page.set_input_files("#record-file", SAMPLES / "book-1.json")
    page.click("#dismiss")
    expect(page.locator("#error")).to_be_hidden()
    (tmp_path / "go").touch()
    with served("--agent", "waits.py", port=server.port, cwd=tmp_path):
        says(page, ply="2 of 2", status="Your move", verdict=re.compile("solved|Proven"))
        expect(page.locator("#error")).to_be_hidden()
        assert page.input_value("#analyst") == "random"


@pytest.mark.release
def test_each_restart_brings_its_own_agents_under_any_spelling(visit, tmp_path):
    for run in "run", "other":
        (tmp_path / run).mkdir()
        shutil.copy(DATA / "value-paper-5x5.safetensors", tmp_path / run / "agent.safetensors")
    with served("--agent", "run", cwd=tmp_path) as server:
        page = visit(server.address)
        start(page, "", "run")
        play(page, 12)
        page.check("#analyse")
        page.select_option("#analyst", "run")
        says(page, ply="2 of 2", graph_legend="Each player's prospects")

    with served("--agent", "other", port=server.port, cwd=tmp_path):
        expect(page.locator("#analyst option[value=other]")).to_have_count(1)
        assert "run" not in options(page, "#analyst")
        play(page, 12)
        says(page, error="run is not offered by this server: start it again with --agent run")
        page.click("#new-game")
        says(page, setup_problem="started without run")
        assert "other" in options(page, "[name=agent1]")

    shutil.copy(DATA / "ppo-features-paper-5x5.safetensors", tmp_path / "run" / "agent.safetensors")
    with served("--agent", "./run/agent.safetensors", "--agent", "run/", port=server.port, cwd=tmp_path):
        says(page, ply="4 of 4", graph_legend="does not judge who is winning")
        expect(page.locator("#setup-problem")).to_be_empty()
        assert [spec for spec in options(page, "[name=agent1]") if "run" in spec or "other" in spec] == ["run"]


@pytest.mark.skipif(not hasattr(signal, "SIGSTOP"), reason="needs SIGSTOP")
@pytest.mark.release
def test_a_suspended_server_is_shown_and_clicks_made_meanwhile_are_dropped(visit):
    with served() as server:
        page = visit(server.address)
        start(page, "", "")
        play(page, 6, 18, 6, 18)
        server.process.send_signal(signal.SIGSTOP)
        for _ in range(3):
            page.click("#undo")
        expect(page.locator("#waiting")).to_be_visible()
        says(page, error="does not answer")
        server.process.send_signal(signal.SIGCONT)
        expect(page.locator("#error")).to_be_hidden()
        beats(page)
        says(page, ply="4 of 4")


def test_a_failed_first_load_is_explained_and_made_good(page, address):
    other = page.context.new_page()
    cut_off(other)
    other.goto(address)
    says(other, error=re.compile(r"does not answer.*--port \d+"))
    for control in other.locator("button:not(#dismiss, dialog *)").all():
        control.dispatch_event("click")
    other.unroute("**/api/*")
    start(other, "", SLOW)


def test_a_record_that_fails_halfway_changes_nothing(page, tmp_path):
    page.click("#cancel")
    page.set_input_files("#record-file", SAMPLES / "record-1.jsonl")
    says(page, record_name="record-1", ply="0 of 53")
    cut_off(page, "position")
    with page.expect_event("requestfailed"):
        page.set_input_files("#record-file", SAMPLES / "record-2.jsonl")
    beats(page, 1)
    says(page, record_name="record-1", ply="0 of 53")


def test_a_bad_file_is_named_plainly_in_a_bar_that_moves_and_covers_nothing(page, tmp_path):
    def boxes():
        return [part.bounding_box() for part in page.locator("#board, #status, nav, aside, #table > .buttons").all()]

    page.click("#cancel")
    before = boxes()
    (tmp_path / "notes.txt").write_text("{not JSON}\n")
    page.set_input_files("#record-file", tmp_path / "notes.txt")
    says(page, error=re.compile(r"notes\.txt cannot be opened.*line 1: damaged, cut off or another kind of file\)"))
    bar = page.locator("#error").bounding_box()
    for box in before:
        assert any(
            box[at] >= bar[at] + bar[to] or bar[at] >= box[at] + box[to] for at, to in [("x", "width"), ("y", "height")]
        )
    assert boxes() == before

    page.evaluate(
        "() => { File.prototype.arrayBuffer = () => Promise.reject(new DOMException('', 'NotReadableError')) }"
    )
    page.set_input_files("#record-file", SAMPLES / "record-1.jsonl")
    says(page, error="record-1.jsonl has changed or gone")
    cell(page, 0).click()
    expect(page.locator("#error")).to_be_hidden()


def test_a_replay_that_goes_on_takes_its_message_away(page):
    start(page, "", "")
    page.set_input_files("#record-file", SAMPLES / "record-1.jsonl")
    says(page, ply=re.compile("^0 of [1-9]"), pause="Play")
    page.route("**/api/position", lambda route: route.fulfill(status=500))
    page.click("#pause")
    says(page, error="the server failed")
    page.unroute("**/api/position")
    expect(page.locator("#error")).to_be_hidden()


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
        says(page, error=re.compile(f"does not answer.*--rules classic-9x6 --port {server.port}"))
        assert len(asked) == 1
        assert "Traceback" not in server.process.communicate(timeout=30)[1]
