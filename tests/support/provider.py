"""A scripted model provider on loopback, speaking Gemini's and OpenAI's wire formats.

    with Provider() as provider:                  # or .close(); .reset() between tests
        settings = load_settings(provider.env)    # or lay provider.env over a worker's environment
        provider.script(writer=["one", "two"], critic=[verdict(5, "Flat."), verdict(9)])
        provider.script(lambda request: "A draft" if request.role == "writer" else verdict(9))
        provider.requests, provider.of("critic"), provider.wait_for(3, role="writer")

A Request has .role, .model, .system, .turns, .text, .tools, .tool_results, .schema, .body,
.opening, .files, .headers, .at and .answered_at.

A request whose response schema has "score" is a critic's; every other one is a writer's (plans,
refinements and compositions too). A script is a function of the Request, or a list for each role.
A list's items are Replies, strings (plain text) or functions of the Request. Its last item repeats;
a role with no list gets `fatal`, so that a forgotten script ends the run at once. A request from
`grounded` is a judge's, and is answered only from that role's list; with none, all is supported.

Replies: text, data, verdict, call, calls, cut_off, finish, blocked, no_candidates, thinking_only,
http_error, throttled, daily_quota, no_credit, bad_key, html, raw, reset. Any reply can be slowed:
`reply.after(0.2)`, `reply.dripped(0.1, headers=True)`, or held until the test lets it go:

    gate = Gate()
    provider.script(writer=[text("late").held(gate), "next"])
    gate.wait()       # until a call is being held; gate.wait(3) for three
    gate.release()

`gemini-…` and `openai:NAME` models both reach it through `provider.env`.
"""

import contextlib
import json
import re
import socket
import socketserver
import struct
import threading
import time
import traceback
from collections.abc import Callable
from dataclasses import dataclass, field, replace

from tests.support.provider_wire import Request, encode

KEY = "scripted-key-0123456789"


class Gate:
    """Holds calls until it is released."""

    def __init__(self):
        self._open = threading.Event()
        self._changed = threading.Condition()
        self.arrived = 0

    def wait(self, count=1, timeout=60):
        with self._changed:
            reached = self._changed.wait_for(lambda: self.arrived >= count, timeout)
        assert reached, f"{self.arrived} of {count} calls reached the gate"

    def release(self):
        self._open.set()

    def hold(self):
        with self._changed:
            self.arrived += 1
            self._changed.notify_all()
        self._open.wait()


@dataclass(frozen=True)
class Reply:
    text: str | None = None
    calls: tuple = ()
    finish: str = "STOP"
    """Gemini's word; OpenAI's is derived from it."""
    usage: tuple | None = (10, 5)
    """Input and output tokens; None sends no usage."""
    thinking: int = 0
    cached: int = 0
    model: str | None = None
    tier: str | None = None
    """The service tier that it reports."""
    status: int = 200
    bodies: dict | None = None
    """For each wire format, a body to send as it is."""
    headers: dict = field(default_factory=dict)
    reset: bool = False
    delay: float = 0
    drip: float = 0
    drip_headers: bool = False
    gate: Gate | None = None

    def after(self, seconds):
        return replace(self, delay=seconds)

    def dripped(self, seconds_per_byte=0.1, *, headers=False):
        return replace(self, drip=seconds_per_byte, drip_headers=headers)

    def held(self, gate):
        return replace(self, gate=gate)


def text(value, **options):
    """Options are Reply's fields, such as usage=(100, 50), thinking=20 or model="gemini-…"."""
    return Reply(text=value, **options)


def data(value, **options):
    return text(json.dumps(value), **options)


def edits(*pairs):
    return data({"edits": [{"find": old, "replace": new} for old, new in pairs]})


def verdict(score, feedback="Fine.", unmet=(), **options):
    return data({"feedback": feedback, "unmet": list(unmet), "score": score}, **options)


def rulings(*sentences, omitted=()):
    """Each sentence's verdict, its quotations, and perhaps the words at fault."""
    ruled = [
        {"number": number, "quotes": quotes, "fault": "".join(fault), "verdict": verdict}
        for number, (verdict, quotes, *fault) in enumerate(sentences, 1)
    ]
    return data({"sentences": ruled, "omitted": list(omitted)})


def all_supported(request):
    source, _, numbered = request.turns[0].rpartition("\n<text>\n")
    quotes = re.findall(r"(?:\A<source>|^Source \d+:)\s+(\w.*)", source, re.MULTILINE)
    return rulings(*[("supported", quotes)] * len(re.findall(r"^\[\d+] ", numbered, re.MULTILINE)))


def call(name, /, **arguments):
    return calls((name, arguments))


def calls(*pairs, **options):
    """Parallel function calls, each a (name, arguments)."""
    return Reply(calls=pairs, **options)


def finish(reason, value=None, **options):
    return Reply(text=value, finish=reason, **options)


def cut_off(value="It was a dark and", **options):
    return finish("MAX_TOKENS", value, **options)


def thinking_only(tokens=99):
    return finish("MAX_TOKENS", usage=(10, 0), thinking=tokens)


def raw(body, status=200, *, openai=None, headers=None):
    """A body of bytes, a string or JSON data."""
    bodies = {"gemini": body, "openai": body if openai is None else openai}
    return Reply(status=status, bodies=bodies, headers=headers or {})


def blocked(reason="PROHIBITED_CONTENT"):
    filtered = {"choices": [{"finish_reason": "content_filter", "message": {"content": None}}]}
    return raw({"promptFeedback": {"blockReason": reason}}, openai=filtered)


def no_candidates():
    return raw(
        {"usageMetadata": {"promptTokenCount": 10}},
        openai={"choices": [], "usage": {"prompt_tokens": 10}},
    )


def html(status=200):
    page = "<html><body>Sign in to this network</body></html>"
    return raw(page, status, headers={"Content-Type": "text/html"})


def http_error(status=503, message="The model is overloaded.", *, details=(), code=None):
    error = {"code": status, "message": message, "details": list(details)}
    return raw({"error": error}, status, openai={"error": {"message": message, "code": code}})


def _quota(period, seconds):
    kind = "type.googleapis.com/google.rpc."
    quota = f"GenerateRequestsPer{period}PerProjectPerModel"
    return [
        {"@type": kind + "QuotaFailure", "violations": [{"quotaId": quota}]},
        {"@type": kind + "RetryInfo", "retryDelay": f"{seconds}s"},
    ]


def throttled(seconds=1):
    """A per-minute 429."""
    reply = http_error(429, "Slow down.", details=_quota("Minute", seconds))
    return replace(reply, headers={"Retry-After": str(seconds)})


def daily_quota():
    return http_error(429, "Quota exceeded.", details=_quota("Day", 47), code="insufficient_quota")


def no_credit():
    return http_error(402, "Your prepayment is used up.")


def bad_key():
    details = [{"@type": "type.googleapis.com/google.rpc.ErrorInfo", "reason": "API_KEY_INVALID"}]
    message = f"This key is not valid: {KEY}"
    return http_error(400, message, details=details, code="API_KEY_INVALID")


def fatal(message="The test scripted no reply for this call."):
    return http_error(400, message)


def reset():
    """The connection is reset with no answer."""
    return Reply(reset=True)


class _Handler(socketserver.StreamRequestHandler):
    disable_nagle_algorithm = True

    def handle(self):
        with contextlib.suppress(OSError):  # The caller gave up, or was killed.
            while (request := self._read()) and self._answer(request):
                pass

    def _read(self):
        start = self.rfile.readline().split()
        headers = {}
        while line := self.rfile.readline().strip() if start else None:
            name, _, value = line.decode().partition(":")
            headers[name.lower()] = value.strip()
        length = int(headers.get("content-length", 0))
        body = self.rfile.read(length)
        if not length or len(body) < length:
            return None
        port = self.client_address[1]
        return Request(start[1].decode(), headers, json.loads(body), connection=port)

    def _answer(self, request):
        reply, over = self.server.provider._reply_to(request)
        if reply.gate:
            reply.gate.hold()
        if reply.delay:
            over.wait(reply.delay)
        if reply.reset or over.is_set():
            self.request.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
            self.request.close()
            return False
        head, body = encode(reply, request)
        message = head + body
        at_once = len(message) if not reply.drip else 0 if reply.drip_headers else len(head)
        request.answered_at = time.time()
        self.request.sendall(message[:at_once])
        for index in range(at_once, len(message)):
            if over.wait(reply.drip):
                return False
            self.request.sendall(message[index : index + 1])
        return reply.headers.get("Connection") != "close"


class _Server(socketserver.ThreadingTCPServer):
    daemon_threads = True
    request_queue_size = 1024


class Provider:
    def __init__(self, tls=None):
        """`tls` is a server-side SSLContext, for HTTPS."""
        self._changed = threading.Condition()
        self._over = threading.Event()
        self._gates = set()
        self.reset()
        self._server = _Server(("127.0.0.1", 0), _Handler)
        self._server.provider = self
        if tls:
            self._server.socket = tls.wrap_socket(self._server.socket, server_side=True)
        self.url = f"{'https' if tls else 'http'}://127.0.0.1:{self._server.server_address[1]}"
        self.env = {
            "GEMINI_API_KEY": KEY,
            "GOOGLE_API_KEY": "",
            "GOOGLE_GEMINI_BASE_URL": self.url,
            "GOOGLE_GENAI_USE_ENTERPRISE": "false",
            "OPENAI_API_KEY": KEY,
            "OPENAI_BASE_URL": f"{self.url}/v1",
            "no_proxy": "127.0.0.1,localhost",
        }
        threading.Thread(target=self._server.serve_forever, args=(0.1,), daemon=True).start()

    def script(
        self, function: Callable | None = None, *, writer=(), critic=(), judge=(all_supported,)
    ):
        """Replace the script. The requests seen so far are kept."""
        with self._changed:
            self._function = function
            self._queues = {"writer": list(writer), "critic": list(critic), "judge": list(judge)}

    def of(self, role):
        return [request for request in list(self.requests) if role in (None, request.role)]

    def wait_for(self, count=1, role=None, timeout=60):
        """The requests, of one role if given, once there are at least `count`."""
        with self._changed:
            arrived = self._changed.wait_for(lambda: len(self.of(role)) >= count, timeout)
        assert arrived, f"{len(self.of(role))} of {count} requests arrived"
        return self.of(role)

    def reset(self):
        """Forget the script and the requests, and drop the calls still held, late or dripping."""
        with self._changed:
            self._over.set()
            self._over = threading.Event()
            while self._gates:
                self._gates.pop().release()
            self.requests = []
            self.script()

    def close(self):
        self.reset()
        self._server.shutdown()
        self._server.server_close()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.close()

    def _reply_to(self, request):
        with self._changed:
            over, reply, queue = self._over, self._function, self._queues[request.role]
            if reply is None or request.role == "judge":
                reply = queue.pop(0) if len(queue) > 1 else queue[0] if queue else fatal()
            self.requests.append(request)
            self._changed.notify_all()
        try:
            reply = reply(request) if callable(reply) else reply
        except Exception:
            reply = fatal(f"The test's script raised: {traceback.format_exc(limit=-1)}")
        reply = text(reply) if isinstance(reply, str) else reply
        if reply.gate:
            with self._changed:
                self._gates.add(reply.gate)
        return reply, over
