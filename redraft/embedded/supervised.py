"""A process under a supervisor (supervisor.py), as the command that starts it sees it."""

import json
import subprocess
import sys
import threading
from collections import deque
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from redraft.embedded.locks import Lock


class Supervised:
    """The supervisor inherits the lock `hold`, and keeps it for as long as the process lives."""

    def __init__(
        self,
        command: Sequence[str],
        *,
        env: Mapping[str, str],
        log: Path,
        ready: str,
        hold: Lock,
        users: Path | None = None,
        cwd: Path | None = None,
        umask: int = -1,
    ) -> None:
        assert hold.fd is not None
        orders = {"command": command, "log": log, "ready": ready, "hold": hold.fd, "users": users}
        supervisor = str(Path(__file__).with_name("supervisor.py"))
        try:
            self._supervisor = subprocess.Popen(
                [sys.executable, "-I", "-S", supervisor, json.dumps(orders, default=str)],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                pass_fds=[hold.fd],
                env=env,
                cwd=cwd,
                umask=umask,
                start_new_session=True,
            )
        finally:
            hold.hand_over()
        self._ready = ready
        self._started = False
        self._settled, self._gone = threading.Event(), threading.Event()
        self.said: deque[str] = deque(maxlen=40)
        """The last lines of its output while it started."""
        threading.Thread(target=self._read_output, name="redraft-supervised", daemon=True).start()

    def started(self, timeout: float) -> bool:
        """Wait until it is ready. False if it exited first, or at the timeout."""
        self._settled.wait(timeout)
        return self._started

    def gone(self, timeout: float | None = 0) -> bool:
        return self._gone.wait(timeout)

    def ask_to_stop(self) -> None:
        assert self._supervisor.stdin
        with suppress(OSError, ValueError):
            self._supervisor.stdin.write(b"stop\n")
            self._supervisor.stdin.flush()

    def kill(self) -> None:
        assert self._supervisor.stdin
        with suppress(OSError, ValueError):
            self._supervisor.stdin.write(b"kill\n")  # a forked copy of us may hold the pipe open
            self._supervisor.stdin.close()
        self.gone(10)

    def _read_output(self) -> None:
        assert self._supervisor.stdout
        with suppress(OSError), self._supervisor:  # closes the pipes and reaps it
            for line in self._supervisor.stdout:
                self.said.append(line.decode(errors="replace").rstrip())
                if self._ready in self.said[-1]:
                    self._started = True
                    self._settled.set()
        self._gone.set()
        self._settled.set()
