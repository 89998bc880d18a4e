"""Child processes that end with their parent, however it dies. See supervisor.py."""

import json
import os
import signal
import subprocess
import sys
import threading
from collections import deque
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any


def supervised(command: Sequence[str], **orders: object) -> list[str]:
    """The command under a supervisor. Start it in a session of its own."""
    script = str(Path(__file__).with_name("supervisor.py"))
    told = json.dumps({"owner": os.getpid(), **orders}, default=str)
    return [sys.executable, "-I", "-S", script, told, *command]


class Supervised:
    """A server, which is ready once it prints a line with `ready` in it. `options` are Popen's."""

    def __init__(
        self,
        command: Sequence[str],
        stdin: bytes = b"",
        *,
        ready: str,
        log: Path | None = None,
        hold: int | None = None,
        users: Path | None = None,
        **options: Any,
    ) -> None:
        self._supervisor = subprocess.Popen(
            supervised(command, ready=ready, log=log, hold=hold, users=users),
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            pass_fds=[] if hold is None else [hold],
            start_new_session=True,  # Ctrl-C is for the owner, which may want to finish first
            **options,
        )
        self._ready, self._started = ready, False
        self._settled, self._gone = threading.Event(), threading.Event()
        self.said: deque[str] = deque(maxlen=40)
        """The last lines of its output while it started."""
        threading.Thread(target=self._talk, args=[stdin], name="redraft-child", daemon=True).start()

    def started(self, timeout: float) -> bool:
        """Wait until it is ready. False if it exited first, or at the timeout."""
        self._settled.wait(timeout)
        return self._started

    def gone(self, timeout: float = 0) -> bool:
        """Once it is, `said` is complete."""
        # `poll` knows nothing while the reading thread reaps it, but that closes the pipe first.
        pipe = self._supervisor.stdout
        exited = self._supervisor.poll() is not None or (pipe and pipe.closed)
        return self._gone.wait(None if exited else timeout)

    def ask_to_stop(self) -> None:
        self._supervisor.terminate()

    def kill(self) -> None:
        self._supervisor.send_signal(signal.SIGUSR1)
        self.gone(10)

    def _talk(self, stdin: bytes) -> None:
        assert self._supervisor.stdin
        with suppress(BrokenPipeError), self._supervisor.stdin as pipe:  # its output will say why
            pipe.write(stdin)
        with self._supervisor:  # closes the pipe and reaps it
            for line in self._supervisor.stdout or ():
                self.said.append(line.decode(errors="replace").rstrip())
                if self._ready in self.said[-1]:
                    self._started = True
                    self._settled.set()
        self._gone.set()
        self._settled.set()
