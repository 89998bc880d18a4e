"""An MCP server's tools, for the worker's threads. The client is async, so it gets a thread too."""

import contextlib
import json
import re
import time
from collections.abc import Awaitable, Callable, Iterator, Mapping
from typing import Any, TypeVar

import mcp
from anyio.from_thread import start_blocking_portal
from mcp import types

from redraft.errors import CallFailed
from redraft.schemas.calls import ToolResult, ToolSpec
from redraft.settings import Settings, ToolConfig
from redraft.text.markup import parsed
from redraft.tools import results
from redraft.tools.mcp_session import Session, refused
from redraft.tools.results import Part

T = TypeVar("T")

_LISTING_SECONDS = 300
_TAVILY_STATUS = {
    401: re.compile(r"(invalid|missing) (\w+ ){0,3}key|unauthori[sz]ed", re.I),
    432: re.compile(r"usage limit|pay-as-you-go limit", re.I),
    429: re.compile(r"rate limit|excessive requests", re.I),
}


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
        texts = [block.text for block in blocks if isinstance(block, types.TextContent)]
        texts = [text for text in texts if text.strip()]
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
