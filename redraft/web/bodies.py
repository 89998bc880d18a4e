"""Reading a JSON body, and refusing it for its size or depth while it is still arriving."""

import asyncio
from collections.abc import AsyncIterator
from typing import Any, NamedTuple

from fastapi import Request

from redraft.errors import InvalidRequest, TooLarge
from redraft.schemas.base import MAX_DEPTH, MAX_REQUEST_BYTES
from redraft.service.admission.parsing import Nesting, decode, too_deep

SILENCE_SECONDS = 60

_FILES_KEY = b'"attachments"'


class Bounds(NamedTuple):
    size: int
    depth: int
    fix: str
    with_files: int = 0
    """A greater size, for a body that has attachments."""


ONE = Bounds(MAX_REQUEST_BYTES, MAX_DEPTH, "Shorten it.")
RUN = ONE._replace(with_files=30_000_000)  # 20 MB is 27 in base64, and more if it is wrapped
BATCH = Bounds(100_000_000, MAX_DEPTH + 2, "Split the batch.")  # a row lies two levels down


async def pieces(request: Request, bounds: Bounds) -> AsyncIterator[bytes]:
    widest = bounds._replace(size=max(bounds.size, bounds.with_files))
    check_size(int(request.headers.get("content-length", 0)), widest)
    size, nesting, stream, recent = 0, Nesting(), request.stream(), b""
    while True:
        try:
            async with asyncio.timeout(SILENCE_SECONDS):
                piece = await anext(stream, None)
        except TimeoutError:
            raise InvalidRequest(
                f"The body stopped arriving for {SILENCE_SECONDS} seconds. Send it again."
            ) from None
        if piece is None:
            return
        size += len(piece)
        # All else fits the usual limit, so this key must come before that is passed.
        if bounds != widest and _FILES_KEY in (recent := recent[-len(_FILES_KEY) :] + piece):
            bounds = widest
        check_size(size, bounds)
        if nesting.deepest(piece) > bounds.depth:
            raise too_deep("body")
        yield piece


async def read_json(request: Request, bounds: Bounds = ONE, optional: bool = False) -> Any:
    body = b"".join([piece async for piece in pieces(request, bounds)])
    return {} if optional and not body.strip() else decode(body)


def check_size(size: int, bounds: Bounds) -> None:
    if size > bounds.size:
        raise TooLarge(
            f"The body is at least {size:,} bytes; the limit is {bounds.size // 10**6} MB "
            f"({bounds.size:,}). {bounds.fix}"
        )
