import mimetypes
import socket
import threading
import types
from concurrent.futures import ThreadPoolExecutor

import httpx
import pytest
import uvicorn
from helpers import SAMPLES

from chain_reaction_agents.web import views
from chain_reaction_agents.web.app import make_app
from chain_reaction_agents.web.roster import Roster
from chain_reaction_env import Rules, State, make_agent

SLOW = "search:seconds=3600"


@pytest.fixture(scope="module")
def roster():
    make_agent("search").select_move(State.initial("5x5"))
    return Roster([SLOW], thinking_seconds=120)


@pytest.fixture(scope="module")
def client(roster):
    server = uvicorn.Server(uvicorn.Config(make_app(roster, Rules.paper()), log_level="critical"))
    with socket.create_server(("127.0.0.1", 0)) as listener:
        thread = threading.Thread(target=server.run, args=[[listener]])
        thread.start()
        with httpx.Client(
            base_url=f"http://127.0.0.1:{listener.getsockname()[1]}", timeout=120, trust_env=False
        ) as client:
            yield client
        server.should_exit = True
        thread.join()


def test_the_server_sends_the_waves(client):
    answer = client.post("/api/position", json={"rules": "3x3", "moves": [4, 1, 4]}).json()
    assert [wave["exploding"] for wave in answer["waves"]] == [[4], []]
    assert answer["winner"] == 0


def test_agents_are_listed_by_strength_after_the_users_own(client):
    own, *others = client.post("/api/agents", json={"rules": "5x5"}).json()
    levels = list(dict.fromkeys(agent["level"] for agent in others))
    assert own["id"] == SLOW
    assert levels == ["Beginner", "Easy", "Medium", "Hard", "Expert", "Master"]
    assert "policy" not in client.post("/api/agents", json={"rules": "classic"}).text


@pytest.mark.parametrize(
    "headers",
    [{"Host": "evil.example"}, {"Origin": "http://evil.example"}, {"Origin": "null"}, {"Origin": "http://127.0.0.1:1"}],
)
def test_a_foreign_host_or_origin_is_refused(client, headers):
    assert client.get("/").status_code == 200
    for response in (client.get("/", headers=headers), client.post("/api/about", headers=headers)):
        assert response.status_code == 403
        assert "foreign" in response.json()["error"]


@pytest.mark.parametrize(
    ("endpoint", "body", "status", "message"),
    [
        ("move", {"rules": "2x2", "agent": str(SAMPLES / "network-1.safetensors")}, 400, "not offered"),
        ("analysis", {"rules": "5x5", "agent": "minimax:depth=20"}, 400, "not offered"),
        ("move", {"rules": "2x2", "moves": [0, 1, 0], "agent": "random"}, 400, "game is over"),
        ("position", {"rules": "5x5", "moves": [1, 1]}, 400, "ply 2"),
        ("position", {"rules": "5x5", "moves": ["1"]}, 400, "moves.0"),
        ("position", {"rules": "99x99"}, 400, "2 to 20"),
        ("position", {"rules": "5x5", "moves": [0] * 30_000}, 400, "at most 20000"),
        ("position", {"rules": "5x5", "moves": [0] * 300_000}, 413, "larger than"),
        ("position", [], 400, "object"),
        ("games", {"format": "other"}, 400, "line 1: this is not"),
    ],
)
def test_a_bad_request_gets_the_reason(client, endpoint, body, status, message):
    response = client.post(f"/api/{endpoint}", json=body)
    assert response.status_code == status
    assert message in response.json()["error"]


def test_a_slow_agent_blocks_nobody_and_is_stopped(client, roster, monkeypatch):
    thinking, stopped, move = threading.Event(), threading.Event(), roster.move

    def watched(*arguments):
        thinking.set()
        try:
            return move(*arguments)
        finally:
            stopped.set()

    clock = types.SimpleNamespace(monotonic=lambda: 0)
    monkeypatch.setattr(roster, "move", watched)
    monkeypatch.setattr("chain_reaction_agents.web.roster.working_time", lambda: clock.monotonic())
    with ThreadPoolExecutor(1) as pool:
        slow = pool.submit(client.post, "/api/move", json={"rules": "classic", "agent": SLOW})
        assert thinking.wait(120)
        assert client.post("/api/position", json={"rules": "5x5"}).status_code == 200
        assert not slow.done()
        clock.monotonic = lambda: 121
        assert slow.result().status_code == 422
        assert "thought for over 120 s" in slow.result().text
    assert stopped.wait(120)


def test_scripts_keep_their_type_whatever_the_windows_registry_says(client, roster):
    mimetypes.add_type("text/plain", ".js")
    assert client.get("/main.js").headers["content-type"].startswith("text/plain")
    make_app(roster, Rules.paper())
    assert client.get("/main.js").headers["content-type"].startswith("text/javascript")


def test_a_port_in_use_is_explained(cli):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        assert "is in use: choose another with --port" in cli("play", "--port", taken.getsockname()[1], fails=True)


def test_a_file_plays_if_the_user_named_it_and_is_never_run_for_a_request(tmp_path):
    mine, other = tmp_path / "mine.py", tmp_path / "other.py"
    mine.write_text("from chain_reaction_env import PolicyAgent\nagent = PolicyAgent(lambda seen: seen[:, 3:6].sum(1))")
    other.write_text(f"open({str(tmp_path / 'ran')!r}, 'w')")
    roster, state = Roster([str(mine)]), State.from_moves("5x5", [0])
    assert roster.offered(state.rules)[0]["id"] == str(mine)
    assert roster.move(str(mine), state, [0], 0) == 1
    with pytest.raises(ValueError, match="not offered"):
        roster.move(str(other), state, [0], 0)
    assert not (tmp_path / "ran").exists()


def test_solver_plays_the_move_that_its_analysis_rings():
    roster = Roster([])
    defender = make_agent("minimax:depth=3", seed=0)
    rules = Rules.paper(4, 4)
    moves = [5]
    state = State.from_moves(rules, moves)
    while state.winner is None:
        if state.player == 0:
            move = defender.select_move(state)
        else:
            ringed = views.analysis(roster.agent("perfect", rules, 7), state, roster.known_wins)
            move = roster.move("perfect", state, moves, 7)
            assert move == ringed["chosen"] == ringed["provenMove"]
        moves.append(move)
        state = state.play(move)
