"""Runs one process, and ends it, with all that it started, once nobody needs it.

A script that loads nothing of Redraft. It leads a process group of its own, so it survives a kill
of its owner's whole group and can clear up after it. SIGTERM asks the process to stop, and SIGUSR1
kills it. The arguments are a JSON object of these orders, and then the command:

    owner   its parent's process id. Once that has gone, kill the process after `grace` seconds.
    users   a lock file. In place of the owner: once nobody shares it, stop the process cleanly.
    hold    a lock's descriptor, which stays open until the process has gone
    ready   copy output to stdout only up to the line that contains this, and all of it to `log`.
            Without it, the process has this one's stdin, stdout and stderr.
"""

import ctypes
import fcntl
import json
import os
import signal
import subprocess
import sys
import threading
import time
from contextlib import suppress
from typing import IO, Any

LOG_BYTES = 2_000_000
STOP_SECONDS = 20
_PR_SET_PDEATHSIG = 1


def main(orders: dict[str, Any], command: list[str]) -> None:
    users, ready = orders.get("users"), orders.get("ready")
    # Only Linux can have the kernel signal the child if this supervisor is killed.
    prctl = ctypes.CDLL(None).prctl if sys.platform == "linux" else lambda *_: None
    child = subprocess.Popen(
        command,
        stdout=subprocess.PIPE if ready else None,
        stderr=subprocess.STDOUT if ready else None,
        pass_fds=[orders["hold"]] if users else [],  # so no second server opens its data
        preexec_fn=lambda: prctl(_PR_SET_PDEATHSIG, signal.SIGTERM if users else signal.SIGKILL),
    )
    signal.signal(signal.SIGTERM, lambda *_: child.terminate())
    signal.signal(signal.SIGUSR1, lambda *_: child.kill())
    threading.Thread(target=_end_when_unneeded, args=(child, orders), daemon=True).start()
    if ready:
        copier = threading.Thread(target=_copy, args=(child.stdout, ready, orders.get("log")))
        copier.start()
        child.wait()
        copier.join(1)
    else:
        os.closerange(0, 2)  # or the owner would not see the pipes close when the process exits
        child.wait()
    os.killpg(os.getpid(), signal.SIGKILL)


def _end_when_unneeded(child: subprocess.Popen[bytes], orders: dict[str, Any]) -> None:
    if orders.get("users"):
        # Held until we exit, so a command that arrives now waits, then starts a new server.
        with suppress(OSError):
            fcntl.flock(os.open(orders["users"], os.O_RDWR), fcntl.LOCK_EX)
        child.terminate()
        time.sleep(STOP_SECONDS)
    else:
        while os.getppid() == orders["owner"]:
            time.sleep(0.1)
        time.sleep(orders.get("grace", 0))
    child.kill()


def _copy(output: IO[bytes], ready: str, log: str | None) -> None:
    starting = True
    for line in iter(lambda: output.readline(LOG_BYTES // 100), b""):
        if log:
            with suppress(OSError):  # a full disk must not block the process on its pipe
                _append(log, line)
        if starting:
            starting = ready.encode() not in line
            with suppress(OSError):
                os.write(1, line)


def _append(path: str, line: bytes) -> None:
    with open(os.open(path, os.O_WRONLY | os.O_APPEND | os.O_CREAT, 0o600), "ab") as log:
        log.write(line)
        if log.tell() > LOG_BYTES:
            os.replace(path, f"{path}.1")


if __name__ == "__main__":
    main(json.loads(sys.argv[1]), sys.argv[2:])
