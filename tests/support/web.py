"""A real Redraft HTTP server, as a process of its own.

server = Server(fleet.url, folder, REDRAFT_API_TOKEN="...")   # .url, .http, .output(), .stop()
"""

import re
import tempfile
from http.client import HTTPConnection
from pathlib import Path

import httpx2

from tests.support.forking import Forked
from tests.support.stack import clean_env, until


class Server:
    """`redis_url` None brings the embedded stack. Keywords are its environment."""

    def __init__(self, redis_url, folder, **env):
        self.folder = Path(tempfile.mkdtemp(prefix="server-", dir=folder))
        self.token = env.get("REDRAFT_API_TOKEN")
        if redis_url:
            env["REDRAFT_REDIS_URL"] = redis_url
        (log := self.folder / "log").touch()
        self.process = Forked("tests.support.serving", clean_env(**env), self.folder, log)
        try:
            self.url = until(self._address, 120)
        except BaseException:
            self.process.kill()
            raise
        self.port = int(self.url.rpartition(":")[2])
        headers = {"Authorization": f"Bearer {self.token}".encode()} if self.token else {}
        self.http = httpx2.Client(base_url=self.url, headers=headers, timeout=90, trust_env=False)

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        self.http.close()
        self.stop()
        assert "request_error" not in self.output(), self.output()
        assert "Traceback" not in self.output(), self.output()

    def output(self):
        return (self.folder / "log").read_text(errors="replace")

    def stop(self):
        """As an orchestrator would. Returns the exit code."""
        self.process.terminate()
        try:
            return self.process.wait(60)
        finally:
            self.process.kill()

    def _address(self):
        assert self.process.poll() is None, f"the server exited:\n{self.output()}"
        found = re.search(r"Redraft is at (\S+)\n", self.output())
        return found and found[1]


def begin(server, method, path, headers=None):
    """A connection that has sent a request's headers and no more."""
    link = HTTPConnection("127.0.0.1", server.port, timeout=90)
    link.putrequest(method, path)
    for name, value in {"Authorization": f"Bearer {server.token}", **(headers or {})}.items():
        link.putheader(name, value)
    link.endheaders()
    return link
