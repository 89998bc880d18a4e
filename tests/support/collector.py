"""An OTLP/HTTP receiver on loopback, which decodes what it is sent by the protocol's own schema."""

import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import NamedTuple

from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

from tests.support.stack import until


class Span(NamedTuple):
    name: str
    trace_id: str
    id: str
    parent: str
    attributes: dict
    resource: dict
    raw: object


def _value(value):
    found = getattr(value, value.WhichOneof("value"))
    return [_value(each) for each in found.values] if value.HasField("array_value") else found


def _attributes(holder):
    return {each.key: _value(each.value) for each in holder.attributes}


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers["content-length"]))
        assert self.path == "/v1/traces"
        for group in ExportTraceServiceRequest.FromString(body).resource_spans:
            for span in (span for scope in group.scope_spans for span in scope.spans):
                ids = (each.hex() for each in (span.trace_id, span.span_id, span.parent_span_id))
                made = Span(span.name, *ids, _attributes(span), _attributes(group.resource), span)
                self.server.spans.append(made)
        self.send_response(200)
        self.send_header("content-length", "0")
        self.end_headers()

    def log_message(self, *arguments):
        pass


class Collector:
    def __init__(self):
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
        self.spans = self._server.spans = []
        self.env = {
            "OTEL_EXPORTER_OTLP_ENDPOINT": f"http://127.0.0.1:{self._server.server_port}",
            "OTEL_BSP_SCHEDULE_DELAY": "50",
            "no_proxy": "127.0.0.1",
        }
        threading.Thread(target=self._server.serve_forever, daemon=True).start()

    def of(self, run_id, count):
        """The run's spans in the order that they began, once there are that many."""

        def own():
            return [span for span in self.spans if span.attributes["redraft.run_id"] == run_id]

        until(lambda: len(own()) >= count)
        return sorted(own(), key=lambda span: span.raw.start_time_unix_nano)

    def close(self):
        self._server.shutdown()
        self._server.server_close()
