"""An MCP server's tools, for the worker's threads. The client is async, so it gets a thread too."""

import asyncio
import contextlib
import json
import logging
import os
import re
import sys
import threading
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator, Mapping
from typing import Any, TypeVar

import httpx2
import mcp
from anyio.from_thread import start_blocking_portal
from mcp import types
from mcp.client.stdio import stdio_client
from mcp.client.streamable_http import streamable_http_client

from redraft.errors import CallFailed
from redraft.processes import supervised
from redraft.schemas.calls import ToolResult, ToolSpec
from redraft.settings import Settings, ToolConfig
from redraft.text.markup import parsed
from redraft.tools import results
from redraft.tools.results import Part

T = TypeVar("T")

_LISTING_SECONDS = 300
_TAVILY_STATUS = {
    401: re.compile(r"(invalid|missing) (\w+ ){0,3}key|unauthori[sz]ed", re.I),
    432: re.compile(r"usage limit|pay-as-you-go limit", re.I),
    429: re.compile(r"rate limit|excessive requests", re.I),
}

# These libraries' logs quote URLs, which may hold keys, and messages, which hold users' text.
logging.getLogger("httpx2").setLevel(logging.WARNING)
logging.getLogger("mcp").setLevel(logging.CRITICAL)

_open: set[asyncio.Task[None]] = set()
"""The event loop itself keeps no task alive."""


class McpTools:
    def __init__(
        self, name: str, config: ToolConfig, settings: Settings, opened: contextlib.ExitStack
    ) -> None:
        self._name, self._config, self._settings = name, config, settings
        self._seconds = settings.call_timeout_seconds
        self._session: Session | None = None
        self._listing: tuple[float, list[ToolSpec]] | None = None
        self._loop = opened.enter_context(start_blocking_portal(name=name))
        # Stopping the loop cancels its sessions, and waits until they have closed.
        opened.callback(self._loop.call, self._loop.stop, True)

    def specs(self) -> list[ToolSpec]:
        if self._listing is None or time.monotonic() > self._listing[0]:
            self._listing = time.monotonic() + _LISTING_SECONDS, self._run(_listed, probe=True)
        return self._listing[1]

    def call(self, remote_name: str, arguments: dict[str, Any]) -> ToolResult:
        async def send(client: mcp.Client) -> types.CallToolResult:
            try:
                return await client.call_tool(remote_name, arguments)
            except mcp.MCPError as error:
                if error.code not in (types.INVALID_PARAMS, types.METHOD_NOT_FOUND):
                    raise
                said = types.TextContent(type="text", text=error.message)
                return types.CallToolResult(content=[said], is_error=True)

        # A call that cannot be retried must not be spent on finding that the session has died.
        reply = self._run(send, probe=not self._config.read_only)
        return self._result(reply, remote_name, arguments)

    def _run(self, work: Callable[[mcp.Client], Awaitable[T]], probe: bool) -> T:
        future = self._loop.start_task_soon(self._attempt, work, probe)
        try:
            return future.result(self._seconds)
        except TimeoutError:
            future.cancel()
            raise self._failure(TimeoutError()) from None

    async def _attempt(self, work: Callable[[mcp.Client], Awaitable[T]], probe: bool) -> T:
        if probe and self._session and not self._session.retired:
            with contextlib.suppress(Exception):  # A failure retires the session.
                async with self._session.use() as client:
                    await client.list_tools()
        if self._session is None or self._session.retired:
            self._session = Session(self._name, self._config, self._settings)
        session = self._session
        try:
            async with session.use() as client:
                return await work(client)
        except Exception as error:
            raise self._failure(error, session.last_words) from None

    def _failure(self, error: BaseException, last_words: str = "") -> CallFailed:
        causes = list(_causes(error))
        for cause in causes:
            if isinstance(cause, CallFailed):
                return cause
        if any(isinstance(cause, TimeoutError) for cause in causes):
            late = f"timed out after {self._seconds:g} s (REDRAFT_CALL_TIMEOUT_SECONDS)"
            return CallFailed("transient", f"the tool {self._name!r} {late}")
        what = str(causes[0]) or type(causes[0]).__name__
        what += f"; its server last said: {last_words}" if last_words else ""
        return CallFailed("transient", f"the tool {self._name!r} failed: {what}")

    def _result(
        self, reply: types.CallToolResult, tool: str, arguments: Mapping[str, Any]
    ) -> ToolResult:
        blocks, data = list(reply.content), reply.structured_content
        texts = [b.text for b in blocks if isinstance(b, types.TextContent) and b.text.strip()]
        if data is not None and (not texts or results.adds_to(data, texts)):
            texts.append(json.dumps(data, ensure_ascii=False))
        data = data or (parsed(texts[0].strip()) if texts else None)
        # Tavily's hosted server reports its failures as successes.
        disguised = isinstance(data, dict) and bool(data.get("error")) and "detail" in data
        is_error = bool(reply.is_error) or disguised
        if is_error and tool.startswith("tavily") and (status := _tavily_status(data, texts)):
            raise refused(self._name, self._config, status)
        parts = [part for text in texts for part in results.split(text, tool, arguments)]
        parts += [_other(block) for block in blocks if not isinstance(block, types.TextContent)]
        return results.assemble(parts, self._config.max_result_chars, is_error)


async def _listed(client: mcp.Client) -> list[ToolSpec]:
    tools: list[types.Tool] = []
    cursor, seen = None, set[str | None]()
    while cursor not in seen:  # The last page's is None, as the first one's was.
        seen.add(cursor)
        page = await client.list_tools(cursor=cursor)
        tools, cursor = tools + page.tools, page.next_cursor
    return [
        ToolSpec(name=tool.name, description=tool.description or "", parameters=tool.input_schema)
        for tool in tools
    ]


def _other(block: types.ContentBlock) -> Part:
    if isinstance(block, types.EmbeddedResource):
        if isinstance(block.resource, types.TextResourceContents):
            return Part(block.resource.text, str(block.resource.uri), labelled=True)
    elif isinstance(block, types.ResourceLink):
        return Part(block.description or block.name, str(block.uri), labelled=True)
    return Part(f"({block.type} left out: only text is passed on)")


def _tavily_status(data: Any, texts: list[str]) -> int | None:
    status = data.get("status") if isinstance(data, dict) else None
    if isinstance(status, int):
        return status if status in (401, 429, 432, 433) or status >= 500 else None
    said = " ".join([*texts, str(data)])
    return next((code for code, words in _TAVILY_STATUS.items() if words.search(said)), None)


def _causes(error: BaseException) -> Iterator[BaseException]:
    if isinstance(error, BaseExceptionGroup):
        for member in error.exceptions:
            yield from _causes(member)
    else:
        yield error
        if error.__cause__:
            yield from _causes(error.__cause__)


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
