"""Starting the server."""

import errno
import socket
import threading
import webbrowser
from collections.abc import Sequence
from types import FrameType

import uvicorn

from chain_reaction_env import Rules, State

from ..players.evaluator import quick_evaluator
from ..players.minimax import Minimax
from ..solving.known_wins import KnownWins
from . import views
from .app import make_app
from .roster import Roster


def serve(agents: Sequence[str], rules: Rules, port: int, browser: bool, command: str) -> None:
    """Serve the web page until Ctrl-C.

    If the server stops, the page tells the user to restart it by running `command` with the same `--port`.
    """
    try:
        listener = socket.create_server(("127.0.0.1", port))
    except OSError as error:
        reason = "is in use" if error.errno == errno.EADDRINUSE else f"cannot be opened ({error.strerror})"
        raise OSError(f"port {port} {reason}: choose another with --port, or any free one with --port 0") from None
    with listener:
        _warm_up(rules)
        port = listener.getsockname()[1]  # if port 0 was asked for, the system has chosen a free port
        address = f"http://127.0.0.1:{port}/"
        print(f"Chain Reaction is at {address} (Ctrl-C stops it)", flush=True)
        if browser:
            threading.Thread(target=webbrowser.open, args=[address], daemon=True).start()
        restart_command = f"{command} --port {port}"
        _Server(Roster(agents), rules, restart_command).run([listener])


class _Server(uvicorn.Server):
    def __init__(self, roster: Roster, rules: Rules, command: str) -> None:
        app = make_app(roster, rules, command)
        super().__init__(uvicorn.Config(app, log_level="warning", timeout_graceful_shutdown=2))
        self._roster = roster

    def handle_exit(self, sig: int, frame: FrameType | None) -> None:
        """On Ctrl-C, refuse the requests that are waiting for an agent. Otherwise Uvicorn would log errors for them."""
        self._roster.closing = True
        super().handle_exit(sig, frame)


def _warm_up(rules: Rules) -> None:
    """Compile the Numba code before serving, so that no request spends its time limit on compiling.

    Only the very first start has to compile it. Later starts load it from Numba's cache.
    """
    first_move, reply = 0, 1  # any two different cells would do
    state = State.from_moves(rules, [first_move])
    views.position(rules, [first_move])
    Minimax(depth=1).select_move(state)
    views.analysis(quick_evaluator(rules), state.play(reply), KnownWins())
