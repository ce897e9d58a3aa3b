"""What a player does on the page."""

import re

from playwright.sync_api import expect

from chain_reaction_agents import read_games

SLOW, FIRST = "search:seconds=3600", "minimax:depth=1,ties=first"
QUIET = [6, 18, 6, 18, 1, 23, 5, 19, 1, 23]


def start(page, *agents, speed=4, variant=None, **fields):
    expect(page.locator("#setup")).to_be_visible()
    if variant:
        page.select_option("[name=variant]", variant)
    for field in [field for field in ("rows", "cols", "players") if field in fields]:
        page.fill(f"[name={field}]", str(fields.pop(field)))
        page.locator(f"[name={field}]").blur()
    for seat, agent in enumerate(agents):
        page.select_option(f"[name=agent{seat}]", value=agent)
    for field, name in fields.items():
        page.fill(f"[name={field}]", name)
    page.click("#start")
    expect(page.locator("#setup")).to_be_hidden()
    page.locator("#speed").fill(str(speed))


def cell(page, number):
    return page.locator(".cell").nth(number)


def play(page, *moves, press="click"):
    for move in moves:
        expect(cell(page, move)).to_have_class(re.compile("legal"))
        ply = page.inner_text("#ply")
        getattr(cell(page, move), press)()
        expect(page.locator("#ply")).not_to_have_text(ply)


def says(page, **texts):
    for name, text in texts.items():
        expect(page.locator("#" + name.replace("_", "-"))).to_contain_text(text)


def downloaded(page):
    with page.expect_download() as download:
        page.click("#download")
    [game] = read_games(download.value.path())
    return game


def beats(page, count=2):
    """Wait until the page has asked after the server so many times, and so has done all that it owed."""
    for _ in range(count):
        page.wait_for_event("requestfinished", lambda request: request.url.endswith("/about"))


def hold_the_explosion(page):
    """The next wave lasts until `release()`, however slow the machine is."""
    page.evaluate("""() => {
        const later = setTimeout;
        window.setTimeout = (call, ms) => {
            if (ms !== 520 || !document.querySelector(".exploding")) return later(call, ms);
            window.release = () => { window.setTimeout = later; call(); };
        };
    }""")


def cut_off(page, endpoint="*"):
    page.route(f"**/api/{endpoint}", lambda route: route.abort())


def duplicate(page):
    """As the browser's own command does, this copies the tab's sessionStorage."""
    with page.expect_popup() as popup:
        page.evaluate("void open(location.href)")
    return popup.value


def legal(page):
    return page.locator(".cell").evaluate_all("cells => cells.flatMap((cell, i) => cell.matches('.legal') ? i : [])")


def play_to_the_end(page, choice):
    while page.wait_for_selector(".legal, .ended") and not page.locator(".ended").count():
        play(page, legal(page)[choice])
