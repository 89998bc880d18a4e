"""Runs a stdio server, and stops it if the worker dies. Arguments: WORKER_PID COMMAND...

A server should exit when its input closes, but a busy or careless one does not, and a worker
killed with SIGKILL can do nothing about it. This runs as a script, with no import of Redraft.
"""

import os
import signal
import subprocess
import sys
import time

GRACE_SECONDS = 2


def main(worker: int, command: list[str]) -> None:
    server = subprocess.Popen(command)
    os.close(0)  # Or the worker would not see the pipes close when the server exits.
    os.close(1)
    while server.poll() is None and os.getppid() == worker:
        time.sleep(0.25)
    deadline = time.monotonic() + GRACE_SECONDS
    while server.poll() is None and time.monotonic() < deadline:
        time.sleep(0.05)
    if os.getpgrp() == os.getpid():  # The MCP client gives each server a group of its own.
        os.killpg(0, signal.SIGKILL)  # Whatever the server started goes too.
    server.kill()


if __name__ == "__main__":
    main(int(sys.argv[1]), sys.argv[2:])
