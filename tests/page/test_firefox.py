"""Playwright drives only a Firefox of its own, so the system's is driven by Mozilla's Marionette."""

import shutil
import socket

import pytest

FIREFOX = shutil.which("firefox-esr") or shutil.which("firefox")
pytestmark = [pytest.mark.slow, pytest.mark.skipif(not FIREFOX, reason="Firefox is not installed")]


@pytest.fixture
def firefox(tmp_path):
    from marionette_driver.marionette import Marionette

    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    browser = Marionette("127.0.0.1", port, bin=FIREFOX, headless=True, gecko_log=str(tmp_path / "gecko.log"))
    browser.start_session()
    yield browser
    browser.quit(in_app=False, clean=True)
    browser.cleanup()


def test_a_whole_game_with_a_double_click(firefox, address):
    from marionette_driver import Wait

    def find(selector):
        return firefox.find_elements("css selector", selector)

    def text(name):
        return firefox.execute_script(f"return document.getElementById('{name}').textContent")

    def wait_until(condition):
        Wait(firefox, timeout=60, interval=0.05).until(lambda _: condition())

    firefox.navigate(address)
    wait_until(lambda: find("dialog[open] [name=agent1] option[value=random]"))
    find("[name=agent1] option[value='']")[0].click()
    find("[name=variant] [value=classic]")[0].click()
    for name in "rows", "cols":
        find(f"[name={name}]")[0].clear()
        find(f"[name={name}]")[0].send_keys("3")
    find("#start")[0].click()
    wait_until(lambda: not find("dialog[open]") and len(find(".legal")) == 9)

    mouse = firefox.actions.sequence("pointer", "mouse", {"pointerType": "mouse"})
    mouse.pointer_move(0, 0, origin=find(".cell")[4]).click().click().perform()
    wait_until(lambda: text("ply") != "0 of 0")
    assert (text("ply"), text("notice")) == ("1 of 1", "")

    while not find(".ended"):
        ply = text("ply")
        firefox.execute_script("document.querySelector('.legal').focus()")
        firefox.actions.sequence("key", "keyboard").send_keys("\ue007").perform()  # Enter
        wait_until(lambda ply=ply: text("ply") != ply and text("status"))
    assert "wins" in text("status")
    assert text("games-won") in ("1 : 0", "0 : 1")
