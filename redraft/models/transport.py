"""HTTP for the SDKs, with one deadline on the whole exchange.

A socket's timeout limits each read, so a dripped reply outlasts it. Here one watchdog thread
shuts the socket down at the deadline instead. Idle connections wait on a stack, so taking one
costs the same with 100 as with 1; httpx2's own pool examines them all on each request.
"""

import contextlib
import http.client
import select
import socket
import ssl
import threading
import time
from collections import deque
from collections.abc import Mapping
from functools import cached_property
from typing import Any
from urllib import request as urllib_request

import httpx2

MAX_REPLY_BYTES = 16_000_000
_IDLE_SECONDS = 50  # Under the minute after which load balancers drop a connection silently.
_TOO_LARGE = f"the reply is over {MAX_REPLY_BYTES:,} bytes"


class _Line:
    """One connection, used by one call at a time."""

    sock: socket.socket | None = None
    used_at = 0.0
    expired = False

    def exchange(self, request: httpx2.Request) -> httpx2.Response:
        raise NotImplementedError

    def close(self) -> None:
        raise NotImplementedError

    def cut(self) -> None:
        """From another thread: make the call's read or write return now."""
        self.expired = True
        if sock := self.sock:
            with contextlib.suppress(OSError):
                socket.socket.shutdown(sock, socket.SHUT_RDWR)  # Beneath TLS, which has no lock.

    def connected(self, sock: socket.socket) -> None:
        self.sock = sock
        if self.expired:
            raise TimeoutError

    def reusable(self) -> bool:
        if not self.sock or self.sock.fileno() < 0:
            return False
        if time.monotonic() - self.used_at > _IDLE_SECONDS:
            return False
        # An idle socket with something to read has been closed by the server.
        if not hasattr(select, "poll"):
            return not select.select([self.sock], [], [], 0)[0]
        poll = select.poll()
        poll.register(self.sock, select.POLLIN)
        return not poll.poll(0)


class _Direct(_Line):
    """Through http.client, which takes a fraction of the CPU of httpx2's own transport."""

    def __init__(self, url: httpx2.URL, tls: ssl.SSLContext | None, seconds: float) -> None:
        host = url.raw_host.decode()
        self._http = (
            http.client.HTTPSConnection(host, url.port or 443, timeout=seconds, context=tls)
            if tls
            else http.client.HTTPConnection(host, url.port or 80, timeout=seconds)
        )

    def exchange(self, request: httpx2.Request) -> httpx2.Response:
        connection = self._http
        if self.sock is None:
            connection.connect()
            connection.sock.settimeout(None)
            self.connected(connection.sock)
        path = request.url.raw_path.decode()
        connection.putrequest(request.method, path, skip_host=True, skip_accept_encoding=True)
        for name, value in request.headers.raw:
            connection.putheader(name.decode(), value)
        connection.endheaders(request.read())
        with connection.getresponse() as reply:
            if (reply.length or 0) > MAX_REPLY_BYTES:
                raise httpx2.ReadError(_TOO_LARGE)
            body = reply.read(MAX_REPLY_BYTES + 1 if reply.length is None else None)
            if len(body) > MAX_REPLY_BYTES:
                raise httpx2.ReadError(_TOO_LARGE)
            return httpx2.Response(reply.status, headers=reply.getheaders(), content=body)

    def close(self) -> None:
        self._http.close()


class _Proxied(_Line):
    """Through httpx2, which knows every kind of proxy."""

    def __init__(self, proxy: str, tls: ssl.SSLContext, seconds: float) -> None:
        self._http = httpx2.HTTPTransport(proxy=proxy, verify=tls)
        self._extensions = {"trace": self._trace, "timeout": {"connect": seconds}}

    def _trace(self, event: str, info: dict[str, Any]) -> None:
        if event.endswith(("connect_tcp.complete", "start_tls.complete")):
            self.connected(info["return_value"].get_extra_info("socket"))

    def exchange(self, request: httpx2.Request) -> httpx2.Response:
        request.extensions = self._extensions
        with contextlib.closing(self._http.handle_request(request)) as reply:
            body = bytearray()
            for chunk in reply.iter_raw():
                body += chunk
                if len(body) > MAX_REPLY_BYTES:
                    raise httpx2.ReadError(_TOO_LARGE)
            return httpx2.Response(reply.status_code, headers=reply.headers, content=bytes(body))

    def close(self) -> None:
        self._http.close()


class Transport(httpx2.BaseTransport):
    """Never retries. `env` gives the usual proxy and certificate variables."""

    def __init__(self, env: Mapping[str, str], seconds: float, connections: int) -> None:
        self._env, self._seconds, self._connections = env, seconds, connections
        self._idle: dict[tuple[str, str, int | None], deque[_Line]] = {}
        self._deadlines: dict[_Line, float] = {}  # In order, since all calls get the same time.
        self._lock = threading.Lock()
        self._closed = threading.Event()
        threading.Thread(target=self._watch, name="redraft-deadlines", daemon=True).start()

    def handle_request(self, request: httpx2.Request) -> httpx2.Response:
        url = request.url
        idle = self._idle.setdefault((url.scheme, url.host, url.port), deque())
        line = self._take(idle) or self._open(url)
        with self._lock:
            if self._closed.is_set():
                raise httpx2.ConnectError("the worker is stopping")
            self._deadlines[line] = time.monotonic() + self._seconds
        try:
            try:
                response = line.exchange(request)
            finally:
                with self._lock:
                    self._deadlines.pop(line, None)
            if line.expired:  # A reply that ends with its connection looks whole when cut.
                raise TimeoutError
        except Exception as error:
            line.close()
            if line.expired or isinstance(error, TimeoutError):
                raise httpx2.ReadTimeout("the deadline passed") from None
            if isinstance(error, OSError | http.client.HTTPException):
                kind = httpx2.ReadError if line.sock else httpx2.ConnectError
                raise kind(str(error) or type(error).__name__) from error
            raise
        line.used_at = time.monotonic()
        if len(idle) < self._connections:
            idle.append(line)
        else:
            line.close()
        response.request = request
        return response

    def close(self) -> None:
        with self._lock:
            self._closed.set()
            for line in self._deadlines:
                line.cut()
        for idle in list(self._idle.values()):
            while reusable := self._take(idle):
                reusable.close()

    @staticmethod
    def _take(idle: deque[_Line]) -> _Line | None:
        with contextlib.suppress(IndexError):
            while not (line := idle.pop()).reusable():
                line.close()
            return line
        return None

    def _open(self, url: httpx2.URL) -> _Line:
        if url.scheme not in ("http", "https") or not url.host:
            raise httpx2.UnsupportedProtocol("a base URL must start with http:// or https://")
        if proxy := proxy_for(self._env, url):
            return _Proxied(proxy, self._tls, self._seconds)
        return _Direct(url, self._tls if url.scheme == "https" else None, self._seconds)

    @cached_property
    def _tls(self) -> ssl.SSLContext:
        file, folder = self._env.get("SSL_CERT_FILE"), self._env.get("SSL_CERT_DIR")
        if file or folder:
            return ssl.create_default_context(cafile=file, capath=folder)
        return httpx2.create_ssl_context()

    def _watch(self) -> None:
        pause = self._seconds
        while not self._closed.wait(min(pause, 3_600)):
            pause = self._seconds
            with self._lock:
                for line, deadline in list(self._deadlines.items()):
                    if (left := deadline - time.monotonic()) > 0:
                        pause = left
                        break
                    del self._deadlines[line]
                    line.cut()


def proxy_for(env: Mapping[str, str], url: httpx2.URL) -> str | None:
    def variable(prefix: str) -> str:
        return env.get(f"{prefix}_proxy") or env.get(f"{prefix.upper()}_PROXY", "")

    proxy = variable(url.scheme) or variable("all")
    bypass = urllib_request.proxy_bypass_environment  # type: ignore[attr-defined]
    if not proxy or any(
        bypass(host, {"no": variable("no")}) for host in (url.netloc.decode(), url.host)
    ):
        return None
    return proxy if "://" in proxy else f"http://{proxy}"
