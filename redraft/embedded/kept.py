"""A process under a keeper (keeper.py), as the command that starts it sees it."""

import json
import subprocess
import sys
import threading
from collections import deque
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from redraft.embedded.locks import Lock


class Kept:
    """The keeper inherits `hold`, and has it for as long as the process lives."""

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
        keeper = str(Path(__file__).with_name("keeper.py"))
        try:
            self._keeper = subprocess.Popen(
                [sys.executable, "-I", "-S", keeper, json.dumps(orders, default=str)],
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
        threading.Thread(target=self._attend, name="redraft-kept", daemon=True).start()

    def started(self, timeout: float) -> bool:
        """Wait until it is ready. False if it exited first, or at the timeout."""
        self._settled.wait(timeout)
        return self._started

    def gone(self, timeout: float | None = 0) -> bool:
        return self._gone.wait(timeout)

    def ask_to_stop(self) -> None:
        assert self._keeper.stdin
        with suppress(OSError, ValueError):
            self._keeper.stdin.write(b"stop\n")
            self._keeper.stdin.flush()

    def kill(self) -> None:
        assert self._keeper.stdin
        with suppress(OSError, ValueError):
            self._keeper.stdin.write(b"kill\n")  # a forked copy of us may hold the pipe open
            self._keeper.stdin.close()
        self.gone(10)

    def _attend(self) -> None:
        assert self._keeper.stdout
        with suppress(OSError), self._keeper:  # closes the pipes and reaps it
            for line in self._keeper.stdout:
                self.said.append(line.decode(errors="replace").rstrip())
                if self._ready in self.said[-1]:
                    self._started = True
                    self._settled.set()
        self._gone.set()
        self._settled.set()
