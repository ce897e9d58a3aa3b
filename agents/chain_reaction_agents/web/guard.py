"""Protecting the server from other websites that are open in the user's browser."""

from starlette.datastructures import Headers, MutableHeaders
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

_LOCAL_NAMES = ("127.0.0.1", "localhost")
_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; frame-ancestors 'none'; base-uri 'none'",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-cache",
}


class LocalOnly:
    """Middleware that refuses requests from other websites, and adds security headers to every response.

    The Host header must name 127.0.0.1 or localhost. This stops DNS rebinding, in which another site points its own
    domain name at this machine: such a request still carries that site's name as its Host.

    The Origin header, if there is one, must be the address of the server's own page. This stops a page on another site
    from calling the server directly.
    """

    def __init__(self, app: ASGIApp) -> None:
        self.app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(_HEADERS)
            await send(message)

        # A response is itself an ASGI application, so a refusal can take the place of the real application.
        app = self.app
        if scope["type"] == "http":
            headers = Headers(scope=scope)
            host = headers.get("host", "").lower()
            if host.partition(":")[0] not in _LOCAL_NAMES:
                app = JSONResponse({"error": "foreign Host: open the page at 127.0.0.1"}, 403)
            elif "origin" in headers and headers["origin"].lower() != f"http://{host}":
                app = JSONResponse({"error": "foreign Origin: only the server's own page may call it"}, 403)
        await app(scope, receive, send_with_headers)
