"""`python -m redraft.workers.health`: exit 0 if a worker on this host has a recent heartbeat.

For a container's health check. It loads no Celery and waits for no slot, so a busy worker passes.
"""

import socket
import sys

from redraft.errors import RedraftError
from redraft.settings import load_settings
from redraft.store import Store


def problem() -> str | None:
    url, host = load_settings().redis_url, socket.gethostname()
    if url is None:
        return "REDRAFT_REDIS_URL is not set; give this check the worker's own."
    names = [worker.name for worker in Store(url.get_secret_value()).fleet.workers()]
    if not any(name.rpartition("@")[2].partition(":")[0] == host for name in names):
        return f"No worker on {host} has a recent heartbeat. See its log."
    return None


if __name__ == "__main__":
    try:
        sys.exit(problem())
    except RedraftError as error:
        sys.exit(str(error))
