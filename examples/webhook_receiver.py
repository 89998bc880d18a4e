"""Receive and verify webhooks: python examples/webhook_receiver.py [PORT]

Give it the workers' REDRAFT_WEBHOOK_SECRET, set their REDRAFT_WEBHOOK_HOSTS to 127.0.0.1:9000,
and submit with webhook_url="http://127.0.0.1:9000/".
"""

import os
import sys
from http.server import BaseHTTPRequestHandler, HTTPServer

from standardwebhooks import Webhook, WebhookVerificationError

webhook = Webhook(os.environ["REDRAFT_WEBHOOK_SECRET"])
seen: set[str] = set()  # a real service keeps these in its database


class Receiver(BaseHTTPRequestHandler):
    def do_POST(self) -> None:
        body = self.rfile.read(int(self.headers.get("content-length", 0)))
        try:
            message = webhook.verify(body, dict(self.headers.items()))
        except WebhookVerificationError:
            self.send_error(401)
            return
        if self.headers["webhook-id"] not in seen:  # a message can arrive twice
            seen.add(self.headers["webhook-id"])
            result = message["data"]
            print(message["type"], result["run_id"], result["status"], flush=True)
        self.send_response(204)
        self.end_headers()


server = HTTPServer(("127.0.0.1", int(sys.argv[1]) if sys.argv[1:] else 9000), Receiver)
print(f"listening on port {server.server_port}", flush=True)
server.serve_forever()
