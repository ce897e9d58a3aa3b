"""The HTTP interface. It stores no games: each request carries its game, so browser tabs never disturb each other."""

import dataclasses
import functools
import json
import mimetypes
import re
import secrets
import time
from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ConfigDict, Field, ValidationError
from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.middleware import Middleware
from starlette.requests import ClientDisconnect, Request
from starlette.responses import JSONResponse
from starlette.routing import Mount, Route
from starlette.staticfiles import StaticFiles

from chain_reaction_env import AgentError, BatchAgent, Rules, State
from chain_reaction_env.game.variants import VARIANTS
from chain_reaction_env.kernels.notice import notice, sentence
from chain_reaction_env.plumbing.formats import reading

from ..arena.records import parse_games
from ..players.evaluator import quick_evaluator
from . import views
from .guard import LocalOnly
from .names import OFFERS
from .roster import Roster

MAX_BYTES = 2**18  # the largest request, other than an upload
MAX_RECORD_BYTES = 2**25  # the largest uploaded file of games
MAX_PLIES = 20_000  # a ply is one move by one player
# The queue for each endpoint's requests. Endpoints that are not listed use the queue "page". Each queue has its own
# threads, so analysis never delays a move, and the user can step through a game while an agent thinks.
_QUEUES = {"move": "agents", "analysis": "analysis", "graph": "analysis"}
# The Windows registry can map these suffixes to text/plain, which browsers refuse, so they are set explicitly.
_MEDIA_TYPES = {".js": "text/javascript", ".css": "text/css", ".svg": "image/svg+xml", ".html": "text/html"}


class Question(BaseModel):
    """The body of a request: the game so far, and any details that the endpoint needs."""

    model_config = ConfigDict(strict=True, extra="forbid", allow_inf_nan=False)

    rules: str = Field(max_length=40)
    moves: list[int] = Field([], max_length=MAX_PLIES)
    agent: str = Field("", max_length=1000)
    # For the "graph" endpoint, `first` is the ply at which the returned points begin. For "review", it is the number of
    # opening moves that the players did not choose.
    first: int = Field(0, ge=0, le=MAX_PLIES)
    seed: int = Field(0, ge=0, lt=2**53)  # given the same seed, an agent plays the move that its analysis showed

    def state(self) -> State:
        return State.from_moves(self.rules, self.moves)

    def unfinished_state(self) -> State:
        """Return the position, or raise a ValueError if the game is over."""
        state = self.state()
        if state.winner is not None:
            raise ValueError(f"the game is over: {state.caption()}")
        return state


def make_app(roster: Roster, rules: Rules, command: str = "chain-reaction play") -> Starlette:
    """Build the web application.

    `rules` are the rules that the page shows on the first visit, and `command` is the command that restarts this
    server.
    """
    for suffix, media_type in _MEDIA_TYPES.items():
        mimetypes.add_type(media_type, suffix)

    def move(question: Question) -> dict[str, Any]:
        state = question.unfinished_state()
        started = time.perf_counter()
        cell = roster.move(question.agent, state, question.moves, question.seed)
        return {"move": cell, "seconds": time.perf_counter() - started}

    def analyst(question: Question) -> BatchAgent:
        """The agent that judges positions: the one that the request names, or else `quick_evaluator`."""
        rules = Rules.parse(question.rules)
        return roster.agent(question.agent, rules, question.seed) if question.agent else quick_evaluator(rules)

    handlers: dict[str, Callable[[Question], Any]] = {
        "agents": lambda q: roster.offered(Rules.parse(q.rules)),
        "position": lambda q: views.position(Rules.parse(q.rules), q.moves),
        "move": move,
        "hint": lambda q: views.hint(q.unfinished_state(), roster.known_wins, q.seed),
        "analysis": lambda q: views.analysis(analyst(q), q.unfinished_state(), roster.known_wins),
        "graph": lambda q: views.graph(analyst(q), Rules.parse(q.rules), q.moves, q.first, roster.known_wins),
        "review": lambda q: views.blame(Rules.parse(q.rules), q.moves, q.first, roster.known_wins),
    }

    def endpoint(name: str) -> Callable[[Request], Awaitable[JSONResponse]]:
        async def respond(request: Request) -> JSONResponse:
            question = Question.model_validate_json(await _body(request, MAX_BYTES))
            work = functools.partial(handlers[name], question)
            queue = _QUEUES.get(name, "page")
            return JSONResponse(await roster.think(work, request.is_disconnected, queue))

        return respond

    async def upload(request: Request) -> JSONResponse:
        content = await _body(request, MAX_RECORD_BYTES)
        return JSONResponse(await roster.think(lambda: _games(content), request.is_disconnected, queue="page"))

    server_facts = {
        "id": secrets.token_hex(8),  # lets the page notice a restart, after which the agents may differ
        "command": command,
        "rules": dataclasses.asdict(rules),
        "variants": {name: variant._asdict() for name, variant in VARIANTS.items()},
        "agents": [*roster.extra, *OFFERS],
    }

    async def about(request: Request) -> JSONResponse:
        # If Numba is compiling some part of the package just now, the page says which part.
        compiling = sentence(notice.part) if notice.part else ""
        return JSONResponse(server_facts | {"compiling": compiling})

    routes = [Route(f"/api/{name}", endpoint(name), methods=["POST"]) for name in handlers]
    routes += [Route("/api/games", upload, methods=["POST"]), Route("/api/about", about, methods=["POST"])]
    page_files = StaticFiles(directory=Path(__file__).with_name("static"), html=True)
    return Starlette(
        routes=[*routes, Mount("/", page_files)],
        middleware=[Middleware(LocalOnly)],
        exception_handlers=dict.fromkeys((HTTPException, ValueError, AgentError, ClientDisconnect), _refuse),
    )


def _games(content: bytes) -> dict[str, Any]:
    """Parse an uploaded file of game records, and return its games and any warnings."""
    with reading("the file"):
        text = content.decode("utf-8-sig")  # UTF-8, with or without a byte order mark
    warnings: list[str] = []
    try:
        games = parse_games(text, "the file", warnings.append)
    except ValueError as error:
        # The message may end with the parser's details in brackets. Remove them, as they are of no use to a player.
        raise ValueError(re.sub(r" \(.*\)$", "", str(error))) from None
    if not games:
        raise ValueError("the file holds no whole game")
    return {"games": [json.loads(game.to_json()) for game in games], "warnings": warnings}


async def _body(request: Request, limit: int) -> bytes:
    body = bytearray()
    async for chunk in request.stream():
        body += chunk
        if len(body) > limit:
            raise HTTPException(413, f"the request is larger than {limit / 2**20:g} MB")
    return bytes(body)


def _refuse(request: Request, error: Exception) -> JSONResponse:
    """Turn an error into a JSON response that the page can show."""
    if isinstance(error, HTTPException):
        return JSONResponse({"error": error.detail}, error.status_code)
    if isinstance(error, ValidationError):
        first = error.errors()[0]
        where = ".".join(map(str, first["loc"])) or "the request"
        return JSONResponse({"error": f"{where}: {first['msg']}"}, 400)
    return JSONResponse({"error": str(error)}, 400)
