"""One connection to an MCP server, over streamable HTTP or stdio."""

import asyncio
import contextlib
import logging
import os
import sys
import threading
from collections.abc import AsyncIterator
from typing import Any

import httpx2
import mcp
from mcp.client.stdio import stdio_client
from mcp.client.streamable_http import streamable_http_client

from redraft.errors import CallFailed
from redraft.processes import supervised
from redraft.settings import Settings, ToolConfig

# These libraries' logs quote URLs, which may hold keys, and messages, which hold users' text.
logging.getLogger("httpx2").setLevel(logging.WARNING)
logging.getLogger("mcp").setLevel(logging.CRITICAL)

_open: set[asyncio.Task[None]] = set()
"""The event loop itself keeps no task alive."""


class Session:
    """Lives on the event loop. Calls share it; once retired, it closes after the last of them."""

    def __init__(self, name: str, config: ToolConfig, settings: Settings) -> None:
        self._name, self._config, self._settings = name, config, settings
        self._ready: asyncio.Future[mcp.Client] = asyncio.get_running_loop().create_future()
        self._users = 0
        self._stop = asyncio.Event()
        self.retired = False
        self.last_words = ""
        """The last line of a stdio server's stderr."""
        # One task opens and closes the client, as its cancel scopes require.
        _open.add(task := asyncio.create_task(self._hold()))
        task.add_done_callback(_open.discard)

    @contextlib.asynccontextmanager
    async def use(self) -> AsyncIterator[mcp.Client]:
        self._users += 1
        try:
            yield await asyncio.shield(self._ready)
        except BaseException:
            self.retired = True
            raise
        finally:
            self._users -= 1
            if self.retired and not self._users:
                self._stop.set()

    async def _hold(self) -> None:
        try:
            async with contextlib.AsyncExitStack() as stack:
                async with asyncio.timeout(self._settings.call_timeout_seconds):
                    transport = await (self._http if self._config.url else self._stdio)(stack)
                    # A tool that has run must not count as failed because of its result's shape.
                    client = mcp.Client(transport, cache=None, validate_tool_results=False)
                    self._ready.set_result(await stack.enter_async_context(client))
                await self._stop.wait()
        except Exception as error:
            if not self._ready.done():
                self._ready.set_exception(error)
                self._ready.exception()  # Or asyncio logs it when no caller is left to read it.
        finally:
            self.retired = True

    async def _http(self, stack: contextlib.AsyncExitStack) -> Any:
        key = self._settings.key(self._config.bearer_env)
        http = httpx2.AsyncClient(
            headers={"Authorization": f"Bearer {key}"} if key else {},
            timeout=httpx2.Timeout(None, connect=self._settings.call_timeout_seconds),
            limits=httpx2.Limits(max_connections=None),
            event_hooks={"response": [self._check_status]},
        )
        await stack.enter_async_context(http)
        return streamable_http_client(
            self._config.url or "", http_client=http, keep_open_on_network_error=True
        )

    async def _check_status(self, response: httpx2.Response) -> None:
        """The MCP client would report these as a nameless error. One of httpx's, it passes on."""
        request, status = response.request, response.status_code
        # Older servers fail the version probe in all sorts of ways, and the handshake follows it.
        if request.method != "POST" or request.headers.get("mcp-method") == "server/discover":
            return
        if status in (401, 402, 403, 429, 432, 433) or status >= 500:
            why = refused(self._name, self._config, status, response.headers.get("retry-after", ""))
            raise httpx2.RequestError(f"HTTP {status}") from why

    async def _stdio(self, stack: contextlib.AsyncExitStack) -> Any:
        command = list(self._config.command or ())
        if command[0] == "python":
            command[0] = sys.executable
        if os.name == "posix":
            # A server should exit when its input closes, but a busy or careless one does not.
            command = supervised(command, grace=2)
        passed = {name: self._settings.env[name] for name in self._config.env}
        read, write = os.pipe()
        errors = stack.enter_context(os.fdopen(write, "w"))
        threading.Thread(target=self._listen, args=(read,), daemon=True).start()
        server = mcp.StdioServerParameters(command=command[0], args=command[1:], env=passed)
        return stdio_client(server, errlog=errors)

    def _listen(self, pipe: int) -> None:
        """Not logged, as it may quote a user; but it says why a server would not start."""
        with os.fdopen(pipe, errors="replace") as lines:
            while line := lines.readline(10_000):
                self.last_words = line.strip() or self.last_words


def refused(name: str, config: ToolConfig, status: int, retry_after: str = "") -> CallFailed:
    """For an HTTP status from the tool's server, or from the service behind it."""
    tool, said = f"the tool {name!r}", f"(HTTP {status})"
    if status in (401, 403):
        variables = config.bearer_env or " or ".join(config.env)
        fix = f"check the key in {variables}" if variables else "name its key in `bearer_env`"
        return CallFailed("credentials", f"{tool} was refused {said}; {fix}")
    if status in (402, 432, 433):  # The last two are Tavily's, for a plan that is used up.
        return CallFailed("quota", f"{tool} has no quota or credit left {said}")
    delay = float(retry_after[:6]) if retry_after.isdecimal() else None
    if status == 429:
        return CallFailed("throttled", f"{tool} is rate limited {said}", retry_after=delay)
    return CallFailed("transient", f"{tool} failed {said}", retry_after=delay)
