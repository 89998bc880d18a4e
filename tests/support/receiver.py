"""A webhook receiver on loopback. Each path answers from its own script."""

import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import NamedTuple

from standardwebhooks import Webhook

from tests.support.stack import until

SECRET = "whsec_c2lnbmluZy1rZXktZm9yLXRoZS10ZXN0cy0wMTIzNDU="


class Post(NamedTuple):
    path: str
    headers: dict
    body: bytes
    at: float

    @property
    def verified(self):
        return Webhook(SECRET).verify(self.body, self.headers)


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        receiver = self.server.receiver
        body = self.rfile.read(int(self.headers.get("content-length", 0)))
        headers = {name.lower(): value for name, value in self.headers.items()}
        receiver.posts.append(Post(self.path, headers, body, time.time()))
        script = receiver.scripts.get(self.path, [204])
        answer = script.pop(0) if len(script) > 1 else script[0]
        if answer == "drip":
            self._drip(receiver)
        elif answer != "hang up":
            self.send_response(answer)
            self.send_header("retry-after", "900" if answer == 429 else "")
            self.send_header("location", "/elsewhere")
            self.end_headers()

    do_GET = do_POST

    def _drip(self, receiver):
        try:
            self.wfile.write(b"HTTP/1.1 200 OK\r\nslow: ")
            while not receiver.closed.wait(0.1):
                self.wfile.write(b"z")
        except OSError:
            pass

    def log_message(self, *_):
        pass


class Receiver:
    def __init__(self):
        self.posts, self.scripts, self.closed = [], {}, threading.Event()
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
        self._server.receiver = self
        self.host = f"127.0.0.1:{self._server.server_port}"
        threading.Thread(target=self._server.serve_forever, args=(0.1,), daemon=True).start()

    def url(self, path, *answers):
        """Answers are statuses, "drip" or "hang up". The last one repeats."""
        self.scripts[path] = list(answers or [204])
        return f"http://{self.host}{path}"

    def at(self, path, count=0):
        def posts():
            return [post for post in self.posts if post.path == path]

        until(lambda: len(posts()) >= count)
        return posts()

    def close(self):
        self.closed.set()
        self._server.shutdown()
        self._server.server_close()
