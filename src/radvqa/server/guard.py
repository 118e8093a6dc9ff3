"""What every request passes before the application sees it: who is asking, how much, and whether there is room."""

import asyncio
import re
import secrets
from collections.abc import Callable

from starlette.datastructures import Headers, MutableHeaders
from starlette.exceptions import HTTPException
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

MAX_BODY_BYTES = 128_000_000
MAX_WAITING_REQUESTS = 64
MAX_WAITING_BYTES = 8 * MAX_BODY_BYTES
SECONDS_OF_SILENCE = 30
_LOOPBACK_HOST = re.compile(r"(localhost|127(\.[0-9]{1,3}){3}|\[::1\])(:[0-9]+)?")
_OPEN_PATHS = re.compile(r"/|/health|/openapi\.json|/page/[\w.]+")
_RESPONSE_HEADERS = {
    "content-security-policy": "default-src 'self'; img-src 'self' blob:; frame-ancestors 'none'; form-action 'none'",
    "cross-origin-resource-policy": "same-origin",
    "x-content-type-options": "nosniff",
    "referrer-policy": "same-origin",
    "cache-control": "no-store",
}


class Guard:
    def __init__(self, app: ASGIApp, token: str | None, count: Callable[[int], None]) -> None:
        self._app, self._token, self._count = app, token, count
        self._waiting_requests = self._waiting_bytes = 0

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        headers, received = Headers(scope=scope), 0

        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(_RESPONSE_HEADERS)
                self._count(message["status"])
            await send(message)

        async def receive_within_limit() -> Message:
            nonlocal received
            try:
                message = await asyncio.wait_for(receive(), SECONDS_OF_SILENCE)
            except TimeoutError:
                raise HTTPException(408, "The request's body stopped arriving.") from None
            received += len(message.get("body", b""))
            if received > MAX_BODY_BYTES:
                raise _too_large()
            return message

        length = MAX_BODY_BYTES if "transfer-encoding" in headers else int(headers.get("content-length", 0))
        is_work = scope["method"] == "POST"
        if refusal := self._refusal(scope["path"], headers) or (is_work and self._lack_of_room(length)):
            response = JSONResponse({"detail": refusal.detail}, refusal.status_code, refusal.headers)
            return await response(scope, receive, send_with_headers)
        if not is_work:
            return await self._app(scope, receive, send_with_headers)
        self._waiting_requests += 1
        self._waiting_bytes += length
        try:
            return await self._app(scope, receive_within_limit, send_with_headers)
        finally:
            self._waiting_requests -= 1
            self._waiting_bytes -= length

    def _refusal(self, path: str, headers: Headers) -> HTTPException | None:
        host = headers.get("host", "").lower()
        # Without a token, the Host check is what stops a web page from reaching us by DNS rebinding.
        if not self._token and not _LOOPBACK_HOST.fullmatch(host):
            return HTTPException(403, "This server answers only to localhost. Start it with --token for other names.")
        if "origin" in headers and headers["origin"].lower() not in (f"http://{host}", f"https://{host}"):
            return HTTPException(403, "Requests from other sites are refused.")
        given, expected = headers.get("authorization", "").encode("latin-1"), f"Bearer {self._token}".encode()
        if self._token and not _OPEN_PATHS.fullmatch(path) and not secrets.compare_digest(given, expected):
            return HTTPException(401, "Send the header `Authorization: Bearer TOKEN`.", {"www-authenticate": "Bearer"})
        return None

    def _lack_of_room(self, length: int) -> HTTPException | None:
        if length > MAX_BODY_BYTES:
            return _too_large()
        if self._waiting_requests >= MAX_WAITING_REQUESTS or self._waiting_bytes + length > MAX_WAITING_BYTES:
            return HTTPException(503, "The server is busy. Try again shortly.", {"retry-after": "1"})
        return None


def _too_large() -> HTTPException:
    return HTTPException(413, f"The request is larger than the limit of {MAX_BODY_BYTES:,} bytes.")
