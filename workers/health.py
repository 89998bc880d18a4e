"""`python -m redraft.workers.health`: exit 0 if a worker on this host has a recent heartbeat.

For a container's health check. It loads no Celery and waits for no slot, so a busy worker passes.
"""

import socket
import sys

from redraft.errors import RedraftError
from redraft.settings import load_settings
from redraft.store import Store

try:
    url, host = load_settings().redis_url, socket.gethostname()
    if url is None:
        sys.exit("REDRAFT_REDIS_URL is not set; give this check the worker's own.")
    names = [worker.name for worker in Store(url.get_secret_value()).fleet.workers()]
except RedraftError as error:
    sys.exit(str(error))
if not any(name.rpartition("@")[2].partition(":")[0] == host for name in names):
    sys.exit(f"No worker on {host} has a recent heartbeat. See its log.")
