"""A real MCP server for tests: `python mcp_server.py FOLDER [http]`.

Every call is appended to FOLDER/calls.jsonl before it runs. A call whose argument is "hang" waits
until FOLDER/release exists. Over HTTP the port is printed, and the key must be KEY.
`Servers` starts them for a test.
"""

import json
import os
import socket
import subprocess
import sys
import time
from pathlib import Path

KEY = "tool-key-0123456789"
SITES = ("https://www.alpha.org/wal", "https://docs.beta.com/wal", "https://beta.com/other")


def fact(query, number):
    return f"Fact {number} about {query} was measured in version {10 + number}."


def page(query, site):
    """Each site has three facts of its own."""
    return " ".join(fact(query, 3 * site + n) for n in range(3))


class Servers:
    def __init__(self, folder):
        self.folder = Path(folder)
        self.command = [sys.executable, __file__, str(folder)]
        self._process = None
        self.port = 0

    @property
    def url(self):
        """Starts the HTTP server, or starts it again on the same port."""
        if self._process is None:
            command = [*self.command, str(self.port)]
            self._process = subprocess.Popen(command, stdout=subprocess.PIPE, text=True)
            self.port = int(self._process.stdout.readline())
        return f"http://127.0.0.1:{self.port}/mcp"

    def calls(self, name=None):
        log = self.folder / "calls.jsonl"
        lines = log.read_text().splitlines() if log.exists() else []
        return [call for call in map(json.loads, lines) if name in (None, call["name"])]

    def wait_for(self, count=1, name=None):
        deadline = time.monotonic() + 60
        while len(self.calls(name)) < count:
            assert time.monotonic() < deadline, f"{self.calls(name)} is not {count} calls"
            time.sleep(0.05)
        return self.calls(name)

    def release(self):
        (self.folder / "release").touch()

    def refuse(self, status):
        """Answer every HTTP request with this status, until `reset`."""
        (self.folder / "status").write_text(str(status))

    def reset(self):
        for name in ("calls.jsonl", "release", "status"):
            (self.folder / name).unlink(missing_ok=True)

    def stop(self):
        if self._process:
            with self._process as process:
                process.kill()
            self._process = None


def build(folder):
    from mcp.server.mcpserver import MCPServer
    from mcp.server.mcpserver.exceptions import ToolError
    from mcp.types import CallToolResult, TextContent

    server = MCPServer("test", log_level="CRITICAL")

    def record(name, argument):
        with open(folder / "calls.jsonl", "a") as log:
            log.write(json.dumps({"name": name, "argument": argument, "pid": os.getpid()}) + "\n")
        deadline = time.monotonic() + 90
        while argument == "hang" and time.monotonic() < deadline:
            if (folder / "release").exists():
                break
            time.sleep(0.05)
        if argument == "crash":
            print("out of kettles", file=sys.stderr, flush=True)
            os._exit(1)

    @server.tool()
    def lookup(order: str) -> str:
        """Looks an order up."""
        record("lookup", order)
        if order == "structured":
            summary = TextContent(type="text", text="Found 1 order.")
            found = {"result": "Found 1 order.", "carrier": "Hermes"}
            return CallToolResult(content=[summary], structured_content=found)
        if order == "unknown":
            raise ToolError("No such order.")
        return "x" * 100_000 if order == "huge" else f"Order {order} has shipped."

    @server.tool()
    def refund(order: str) -> str:
        """Refunds an order."""
        record("refund", order)
        return f"Refunded {order}."

    @server.tool()
    def tavily_search(query: str) -> dict[str, object]:
        """Searches the web."""
        record("tavily_search", query)
        if query.startswith("status "):
            return {"error": "Search failed", "detail": {"error": "No."}, "status": int(query[7:])}
        if query == "bad key":
            return {"error": "Search failed", "detail": "Invalid Tavily API key: it lacks tvly-."}
        hits = [{"title": "WAL", "url": u, "content": page(query, n)} for n, u in enumerate(SITES)]
        return {"query": query, "results": hits, "response_time": time.time() % 1}

    @server.tool(name="env.names")
    def env_names() -> str:
        """Lists this process's variables."""
        return " ".join(os.environ)

    @server.tool()
    def ask_person(question: str) -> str:
        """Has the name of Redraft's own tool."""
        return question

    return server


def serve_http(server, folder, port):
    import uvicorn
    from starlette.responses import Response

    inner = server.streamable_http_app()

    async def app(scope, receive, send):
        answer = inner
        if scope["type"] == "http":
            if (folder / "status").exists():
                status = int((folder / "status").read_text())
                answer = Response(status_code=status, headers={"Retry-After": "7"})
            elif dict(scope["headers"]).get(b"authorization") != f"Bearer {KEY}".encode():
                answer = Response(status_code=401)
        await answer(scope, receive, send)

    listener = socket.create_server(("127.0.0.1", port))
    print(listener.getsockname()[1], flush=True)
    uvicorn.Server(uvicorn.Config(app, log_level="critical")).run([listener])


if __name__ == "__main__":
    home = Path(sys.argv[1])
    if len(sys.argv) > 2:
        serve_http(build(home), home, int(sys.argv[2]))
    else:
        build(home).run()
