"""HTTP for the SDKs, under a deadline.

A socket's own timeout limits each read, so a reply that drips in would outlast it, and nothing can
interrupt a DNS lookup. So each request has a thread of its own, and whoever waits for it hangs up.
"""

import socket
import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, suppress
from functools import partial
from typing import Any, TypeVar

import httpx2

from redraft.errors import CallFailed, SettingsError
from redraft.models.replies import Refusal

T = TypeVar("T")

MAX_REPLY_BYTES = 16_000_000
_IDLE_SECONDS = 50  # Under the minute after which load balancers drop a connection silently.
_TIMEOUTS = httpx2.Timeout(None, connect=10).as_dict()  # Then the host's next address is tried.
# A NAT forgets a connection that is silent for some minutes, and a flex call can be for fifteen.
_KEEPALIVE_SECONDS = 30
_KEEPALIVE_NAMES = "TCP_KEEPIDLE", "TCP_KEEPALIVE", "TCP_KEEPINTVL"  # The second is macOS's first.
_KEEPALIVE_OPTIONS = [getattr(socket, name) for name in _KEEPALIVE_NAMES if hasattr(socket, name)]

_current = threading.local()


class Network(ExitStack):
    """Closing it ends the calls in flight, and closes whatever providers have put on it."""

    def __init__(self, connections: int) -> None:
        super().__init__()
        # With room for requests that were given up, but are still waiting for DNS.
        self._threads = ThreadPoolExecutor(4 * connections, "redraft-call")
        self._flights: set[_Flight] = set()
        self.callback(self._stop)

    def client(self, proxies: bool = True, query: str = "") -> httpx2.Client:
        """For an SDK. `query` is the base URL's, after which an SDK would append its path."""
        try:
            return self.enter_context(closing(_Client(proxies, query)))
        except (ImportError, OSError, ValueError) as error:
            raise SettingsError(f"A proxy or certificate variable is not usable: {error}") from None

    def run(self, request: Callable[[], T], seconds: float) -> T:
        """Make an SDK's request. Raises TimeoutError at the deadline, and Refusal for an error."""
        self._flights.add(flight := _Flight())
        try:
            return self._threads.submit(flight.make, request).result(seconds)
        finally:
            self._flights.discard(flight)
            flight.end()

    def _stop(self) -> None:
        self._threads.shutdown(wait=False, cancel_futures=True)
        for flight in self._flights.copy():
            flight.end()


class _Line(httpx2.Client):
    """One connection. A shared pool would examine all of its connections twice a request, which at
    hundreds of calls at once costs more than the SDK does."""

    open_socket: socket.socket | None = None


class _Flight:
    """One request, and the means to end it from another thread."""

    def __init__(self) -> None:
        self.line: _Line | None = None
        self.lock = threading.Lock()
        self._ended = False

    def make(self, request: Callable[[], T]) -> T:
        _current.flight = self
        return request()

    def follow(self, event: str, info: dict[str, Any]) -> None:
        """httpcore's `trace`. A request that was given up goes no further, so it is not billed."""
        if self.line and event.endswith(("connect_tcp.complete", "start_tls.complete")):
            opened = self.line.open_socket = info["return_value"].get_extra_info("socket")
            opened.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)
            for option in _KEEPALIVE_OPTIONS:
                opened.setsockopt(socket.IPPROTO_TCP, option, _KEEPALIVE_SECONDS)
        if self._ended and event.endswith("send_request_headers.started"):
            raise TimeoutError

    def end(self) -> None:
        with self.lock, suppress(OSError):
            self._ended = True
            if self.line and self.line.open_socket:
                # Not SSLSocket's own, which would first turn TLS off under the other thread.
                socket.socket.shutdown(self.line.open_socket, socket.SHUT_RDWR)


class _Client(httpx2.Client):
    """Lends each request a line."""

    def __init__(self, proxies: bool, query: str) -> None:
        verify = httpx2.create_ssl_context(trust_env=proxies)
        super().__init__(verify=verify, trust_env=False, params=query)
        limits = httpx2.Limits(keepalive_expiry=_IDLE_SECONDS)
        self._new = partial(_Line, verify=verify, trust_env=proxies, limits=limits)
        self._idle = [self._new()]

    def send(self, request: httpx2.Request, **_: Any) -> httpx2.Response:
        flight, body = _current.flight, bytearray()
        request.extensions = {"timeout": _TIMEOUTS, "trace": flight.follow}
        try:
            line = flight.line = self._idle.pop()
        except IndexError:
            line = flight.line = self._new()
        try:
            with closing(line.send(request, stream=True)) as reply:
                for chunk in reply.iter_bytes():
                    body += chunk
                    if len(body) > MAX_REPLY_BYTES:
                        raise CallFailed(
                            "transient", f"the reply is over {MAX_REPLY_BYTES:,} bytes"
                        )
        finally:
            with flight.lock:
                flight.line = None
            self._idle.append(line)
        text = body.decode(reply.encoding or "utf-8", "replace")
        if not reply.is_success:
            raise Refusal(reply.status_code, text, reply.headers)
        return httpx2.Response(200, text=text, request=request)

    def close(self) -> None:
        while self._idle:
            self._idle.pop().close()
