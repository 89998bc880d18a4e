"""HTTP for the SDKs. Calls run on one event loop, since only there can a deadline end them.

A socket's own timeout limits each read, so a reply that drips in would outlast it.
"""

import asyncio
from collections.abc import AsyncIterator, Awaitable
from contextlib import ExitStack
from typing import Any, TypeVar

import httpx2
from anyio.from_thread import start_blocking_portal

from redraft.errors import SettingsError
from redraft.models.answers import failed, raise_for_error

T = TypeVar("T")

MAX_REPLY_BYTES = 16_000_000
_IDLE_SECONDS = 50  # Under the minute after which load balancers drop a connection silently.


class Network(ExitStack):
    """Closing it ends the calls in flight, and closes whatever providers have put on it."""

    def __init__(self, seconds: float, connections: int) -> None:
        super().__init__()
        self._seconds, self._connections = seconds, connections
        self._portal = self.enter_context(start_blocking_portal(name="redraft-models"))
        self.callback(self._portal.call, self._portal.stop, True)

    def client(self, key_variable: str | None, proxies: bool = True) -> httpx2.AsyncClient:
        """For an SDK. It raises CallFailed for every error reply, even one with status 200."""

        async def check(response: httpx2.Response) -> None:
            response.stream = _Bounded(response.stream)
            await response.aread()
            retry_after = response.headers.get("retry-after")
            raise_for_error(response.status_code, response.text, retry_after, key_variable)

        limits = httpx2.Limits(max_connections=self._connections, keepalive_expiry=_IDLE_SECONDS)
        try:
            client = httpx2.AsyncClient(
                limits=limits, timeout=None, trust_env=proxies, event_hooks={"response": [check]}
            )
        except (ImportError, OSError, ValueError) as error:
            raise SettingsError(f"A proxy or certificate variable is not usable: {error}") from None
        self.callback(self._portal.call, client.aclose)
        return client

    def run(self, request: Awaitable[T]) -> T:
        """Wait for an SDK's request. Raises TimeoutError at the deadline."""

        async def in_time() -> T:
            async with asyncio.timeout(self._seconds):
                return await request

        return self._portal.call(in_time)


class _Bounded(httpx2.AsyncByteStream):
    def __init__(self, stream: Any) -> None:
        self._stream = stream

    async def __aiter__(self) -> AsyncIterator[bytes]:
        size = 0
        async for chunk in self._stream:
            if (size := size + len(chunk)) > MAX_REPLY_BYTES:
                raise failed("transient", f"the reply is over {MAX_REPLY_BYTES:,} bytes")
            yield chunk

    async def aclose(self) -> None:
        await self._stream.aclose()
