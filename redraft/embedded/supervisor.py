"""Runs one process of the stack, keeps its log bounded, and ends it once nobody needs it.

A script that loads nothing of Redraft. It has a session of its own, so it survives a kill of the
command's whole process group and can clear up after it. Its one argument is JSON:

    command, log   what to run, and where its output goes
    ready          output is also copied to stdout, up to the line that contains this
    hold           a lock's descriptor, which stays open until the process has gone
    users          a lock file: once nobody shares it, stop the process cleanly.
                   Without it: "stop" on stdin stops the process cleanly. Anything else kills it,
                   as does the end of stdin, which the kernel sends when the owner dies.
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
from collections.abc import Callable
from contextlib import suppress
from typing import IO

LOG_BYTES = 2_000_000
STOP_SECONDS = 20
_PR_SET_PDEATHSIG = 1


def main() -> int:
    orders = json.loads(sys.argv[1])
    users = orders.get("users")
    child = subprocess.Popen(
        orders["command"],
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        pass_fds=[orders["hold"]] if users else [],  # so no second server opens its data
        process_group=0,
        preexec_fn=_dying_with_us(signal.SIGTERM if users else signal.SIGKILL),
    )
    signal.signal(signal.SIGTERM, lambda *_: child.terminate())
    if users:
        _in_thread(_stop_when_unused, child, users)
    else:
        _in_thread(_obey_owner, child)
    copier = _in_thread(_copy, child.stdout, orders["log"], orders["ready"].encode())
    code = child.wait()
    _kill_group(child)
    copier.join(1)
    os.close(orders["hold"])
    return code


def _dying_with_us(how: int) -> Callable[[], None] | None:
    """Has the kernel signal the child if this supervisor is killed. Only Linux can do it."""
    if sys.platform != "linux":
        return None
    prctl = ctypes.CDLL(None).prctl
    return lambda: prctl(_PR_SET_PDEATHSIG, int(how))


def _in_thread(function: Callable[..., None], *arguments: object) -> threading.Thread:
    thread = threading.Thread(target=function, args=arguments, daemon=True)
    thread.start()
    return thread


def _stop_when_unused(child: subprocess.Popen[bytes], users: str) -> None:
    # The lock is held until we exit, so a command that arrives now waits, then starts a new server.
    with suppress(OSError):
        fcntl.flock(os.open(users, os.O_RDWR), fcntl.LOCK_EX)
    child.terminate()
    time.sleep(STOP_SECONDS)
    _kill_group(child)


def _obey_owner(child: subprocess.Popen[bytes]) -> None:
    while os.read(0, len(b"stop\n")) == b"stop\n":
        child.terminate()
    _kill_group(child)


def _kill_group(child: subprocess.Popen[bytes]) -> None:
    with suppress(OSError):
        os.killpg(child.pid, signal.SIGKILL)


def _copy(output: IO[bytes], path: str, ready: bytes) -> None:
    starting = True
    for line in iter(lambda: output.readline(LOG_BYTES // 100), b""):
        with suppress(OSError):  # a full disk must not block the process on its pipe
            _append(path, line)
        if starting:
            starting = ready not in line
            with suppress(OSError):
                os.write(1, line)


def _append(path: str, line: bytes) -> None:
    with open(os.open(path, os.O_WRONLY | os.O_APPEND | os.O_CREAT, 0o600), "ab") as log:
        log.write(line)
        if log.tell() > LOG_BYTES:
            os.replace(path, f"{path}.1")


if __name__ == "__main__":
    os._exit(1 if main() else 0)
