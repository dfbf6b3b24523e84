"""Reads a request's body within limits, so that no request can use up the extender's memory."""

import asyncio

from aiohttp import hdrs, web

MAX_BODY_BYTES = 32 * 2**20
MAX_VALUES = 1_000_000
"""Parsed, a body of tiny values would take thirty times its size."""

_SMALL_BODY_BYTES = 256 * 2**10
_READ_SECONDS = 2


class Bodies:
    def __init__(self) -> None:
        self._one_large_at_a_time = asyncio.Lock()

    async def read(self, request: web.Request) -> bytes:
        """The whole body. Raises an HTTP error for a body past a limit."""
        if hdrs.CONTENT_ENCODING in request.headers:
            raise web.HTTPUnsupportedMediaType(text="the body must not be compressed")
        size = request.content_length
        if size is not None and size > MAX_BODY_BYTES:
            raise _too_large(f"is larger than {MAX_BODY_BYTES >> 20} MiB")
        try:
            async with asyncio.timeout(_READ_SECONDS):
                if size is not None and size <= _SMALL_BODY_BYTES:
                    return await request.read()
                async with self._one_large_at_a_time:
                    body = await _read_large(request)
        except TimeoutError:
            raise web.HTTPRequestTimeout(text=f"the body took over {_READ_SECONDS} s") from None
        if sum(map(body.count, (b",", b"[", b"{"))) > MAX_VALUES:
            raise _too_large(f"has more than {MAX_VALUES:,} values")
        return bytes(body)


async def _read_large(request: web.Request) -> bytearray:
    """The request's own `read` would keep the body for as long as the connection lingers."""
    body = bytearray()
    async for chunk in request.content.iter_any():
        body += chunk
        if len(body) > MAX_BODY_BYTES:
            raise _too_large(f"is larger than {MAX_BODY_BYTES >> 20} MiB")
    return body


def _too_large(how: str) -> web.HTTPException:
    text = (
        f"the body {how}: set nodeCacheCapable, so that the scheduler sends only the nodes' names"
    )
    return web.HTTPRequestEntityTooLarge(MAX_BODY_BYTES, 0, text=text)
