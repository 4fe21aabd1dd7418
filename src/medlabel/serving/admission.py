"""Decides whether a request is read at all: its API key, its size and the load."""

import asyncio
import secrets
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress

from fastapi import HTTPException, Request
from starlette.requests import ClientDisconnect

BODY_TIMEOUT_SECONDS = 60
_DISCARD_TIMEOUT_SECONDS = 2
# The bodies of all admitted requests together are at most this many times `max_body_size`.
_MAX_PENDING_BODIES = 32


class AdmissionControl:
    """Bounds the requests in progress, and so the service's memory.

    Args:
        api_key: The bearer token that a request must have, or None for no check.
        max_body_size: The largest request body, in bytes.
        max_pending_requests: The most requests in progress at once.
    """

    def __init__(self, api_key: str | None, max_body_size: int, max_pending_requests: int) -> None:
        self.api_key = api_key
        self.max_body_size = max_body_size
        self.max_pending_requests = max_pending_requests
        self._pending_count = self._pending_bytes = 0

    @asynccontextmanager
    async def admit_request(self, request: Request) -> AsyncIterator[bytes]:
        """Yield the body of `request`, which counts toward the load until the block ends.

        Raises:
            HTTPException: 401, 408, 413 or 503.
        """
        # A chunked body declares no size, so it counts as the largest.
        is_chunked = "transfer-encoding" in request.headers
        size = self.max_body_size if is_chunked else int(request.headers.get("content-length", 0))
        try:
            self._check_api_key(request)
            self._check_size(size)
            self._check_load(size)
        except HTTPException:
            await _discard_body(request)
            raise
        self._pending_count += 1
        self._pending_bytes += size
        try:
            yield await self._read_body(request)
        finally:
            self._pending_count -= 1
            self._pending_bytes -= size

    def _check_api_key(self, request: Request) -> None:
        if self.api_key is None:
            return
        scheme, _, token = request.headers.get("authorization", "").partition(" ")
        if scheme.lower() != "bearer" or not secrets.compare_digest(token.encode("latin-1"), self.api_key.encode()):
            raise HTTPException(401, "Send the API key as `Authorization: Bearer KEY`.", {"WWW-Authenticate": "Bearer"})

    def _check_size(self, size: int) -> None:
        if size > self.max_body_size:
            raise HTTPException(413, f"The body is over the limit of {self.max_body_size:,} bytes (--max_body_size).")

    def _check_load(self, size: int) -> None:
        if (
            self._pending_count >= self.max_pending_requests
            or self._pending_bytes + size > _MAX_PENDING_BODIES * self.max_body_size
        ):
            raise HTTPException(503, "The service is overloaded: retry later.", {"Retry-After": "1"})

    async def _read_body(self, request: Request) -> bytes:
        body = bytearray()
        try:
            # Without a timeout, a stalled client would hold its slot and delay shutdown forever.
            async with asyncio.timeout(BODY_TIMEOUT_SECONDS):
                async for part in request.stream():
                    body += part
                    self._check_size(len(body))
        except (TimeoutError, ClientDisconnect):
            message = f"The body did not arrive within {BODY_TIMEOUT_SECONDS} seconds."
            raise HTTPException(408, message, {"Connection": "close"}) from None
        return bytes(body)


async def _discard_body(request: Request) -> None:
    """Closing a socket with unread data resets it, and a client such as urllib would never see the status.

    On a keep-alive connection, uvicorn discards the body itself.
    """
    if request.headers.get("connection", "").lower() == "close" and "expect" not in request.headers:
        with suppress(TimeoutError, ClientDisconnect):
            async with asyncio.timeout(_DISCARD_TIMEOUT_SECONDS):
                async for _ in request.stream():
                    pass
