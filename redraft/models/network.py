"""HTTP for the SDKs. Calls run on one event loop, since only there can a deadline end them.

A socket's own timeout limits each read, so a reply that drips in would outlast it.
"""

import asyncio
import json
import threading
from collections.abc import Awaitable, Coroutine
from contextlib import ExitStack, aclosing
from functools import partial
from typing import TypeVar

import httpx2

from redraft.errors import SettingsError
from redraft.models.answers import failed, read_body

T = TypeVar("T")

MAX_REPLY_BYTES = 16_000_000
_IDLE_SECONDS = 50  # Under the minute after which load balancers drop a connection silently.


class Network(ExitStack):
    """Closing it ends the calls in flight, and closes whatever providers have put on it."""

    def __init__(self, connections: int) -> None:
        super().__init__()
        self._turns = asyncio.Semaphore(connections)
        self._runner = asyncio.Runner(loop_factory=asyncio.new_event_loop)
        self._loop, self._lock = self._runner.get_loop(), threading.Lock()
        self._thread = threading.Thread(target=self._loop.run_forever, daemon=True)
        self._thread.start()
        self.callback(self._stop)

    def client(
        self, key_variable: str | None, proxies: bool = True, query: str = ""
    ) -> httpx2.AsyncClient:
        """For an SDK. It raises CallFailed for every error reply, even one with status 200.

        `query` is the base URL's, after which an SDK would append its path.
        """
        try:
            connections = _Connections(key_variable, proxies)
            client = httpx2.AsyncClient(transport=connections, timeout=None, params=query)
        except (ImportError, OSError, ValueError) as error:
            raise SettingsError(f"A proxy or certificate variable is not usable: {error}") from None
        self.callback(lambda: self._wait(client.aclose()))
        return client

    def run(self, request: Awaitable[T], seconds: float) -> T:
        """Wait for an SDK's request. Raises TimeoutError at the deadline."""

        async def in_time() -> T:
            async with self._turns, asyncio.timeout(seconds):
                return await request

        return self._wait(in_time())

    def _wait(self, work: Coroutine[None, None, T]) -> T:
        with self._lock:  # Work handed to a loop that is stopping would never end.
            future = asyncio.run_coroutine_threadsafe(work, self._loop)
        return future.result()

    def _stop(self) -> None:
        with self._lock:
            self._loop.call_soon_threadsafe(self._loop.stop)
            self._thread.join()
            self._runner.close()  # It cancels what is left.


class _Connections(httpx2.AsyncBaseTransport):
    """A client for each call in flight. One shared pool would examine all of its connections twice
    a request, which at hundreds of calls at once costs more than the SDK does."""

    def __init__(self, key_variable: str | None, proxies: bool) -> None:
        self._variable = key_variable
        self._new = partial(
            httpx2.AsyncClient,
            verify=httpx2.create_ssl_context(trust_env=proxies),
            trust_env=proxies,
            limits=httpx2.Limits(keepalive_expiry=_IDLE_SECONDS),
        )
        self._idle = [self._new()]

    async def handle_async_request(self, request: httpx2.Request) -> httpx2.Response:
        client, body = self._idle.pop() if self._idle else self._new(), bytearray()
        try:
            async with aclosing(await client.send(request, stream=True)) as reply:
                async for chunk in reply.aiter_bytes():
                    body += chunk
                    if len(body) > MAX_REPLY_BYTES:
                        raise failed("transient", f"the reply is over {MAX_REPLY_BYTES:,} bytes")
        finally:
            self._idle.append(client)
        text = body.decode(reply.encoding or "utf-8", "replace")
        retry_after = reply.headers.get("retry-after")
        checked = json.dumps(read_body(reply.status_code, text, retry_after, self._variable))
        return httpx2.Response(200, text=checked, headers={"Content-Type": "application/json"})

    async def aclose(self) -> None:
        while self._idle:
            await self._idle.pop().aclose()
