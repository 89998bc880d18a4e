"""Start a run over HTTP, follow its events and print the text. Standard library only.

redraft serve
python examples/http_client.py "Announce our new kettle"

REDRAFT_URL is the server (default http://127.0.0.1:8000), and REDRAFT_API_TOKEN its token, if any.
"""

import json
import os
import sys
import urllib.error
import urllib.request

URL = os.environ.get("REDRAFT_URL", "http://127.0.0.1:8000").rstrip("/")
TOKEN = os.environ.get("REDRAFT_API_TOKEN")


def call(path, body=None):
    headers = {"Content-Type": "application/json"}
    if TOKEN:
        headers["Authorization"] = f"Bearer {TOKEN}"
    data = None if body is None else json.dumps(body).encode()
    try:
        # An event stream sends a keep-alive every 15 seconds, so it never meets this timeout.
        return urllib.request.urlopen(urllib.request.Request(URL + path, data, headers), timeout=90)
    except urllib.error.HTTPError as refusal:
        sys.exit(f"{refusal.code}: {json.load(refusal)['detail']}")
    except urllib.error.URLError as error:
        sys.exit(f"Cannot reach {URL}: {error.reason}. Is `redraft serve` running?")


def main():
    task = " ".join(sys.argv[1:]) or "Announce our new kettle"
    run = json.load(call("/v1/runs", {"task": task, "recipe": "tweet"}))
    path = f"/v1/runs/{run['run_id']}"

    for line in call(f"{path}/events"):  # closes when the run ends
        if line.startswith(b"data:"):
            event = json.loads(line[5:])
            print(f"draft {event['iteration']}: {event['type']}", file=sys.stderr)

    while run["reason"] is None:  # a long poll; it repeats only if the stream was cut
        run = json.load(call(f"{path}?wait=60"))
    print(f"{run['status']} ({run['reason']}), score {run['score']}", file=sys.stderr)
    print(run["output"] or "")
    return 0 if run["status"] == "success" else 1


if __name__ == "__main__":
    sys.exit(main())
