"""Starting and stopping the process that serves the local model."""

import json
import math
import os
import secrets
import sys
import threading
from contextlib import suppress
from functools import partial
from pathlib import Path

from redraft.errors import SettingsError
from redraft.models.local.weights import fetch_weights
from redraft.processes import Supervised

_CONTEXT_TOKENS = 8_192
_TOKENS_PER_EXTRA_SLOT = 1_024
_MOST_THREADS = 8  # beyond this, memory is the limit
_START_SECONDS = 300
_READY = "Serving at "


class LocalModel:
    """One llama.cpp server, private to this process: on loopback, and behind a random key."""

    def __init__(
        self, weights: str | None, cache_dir: Path, threads: int | None = None, slots: int = 1
    ) -> None:
        self.api_key = secrets.token_urlsafe(24)
        self._fetch = partial(fetch_weights, weights, cache_dir)
        self._threads = threads or min(_cores(), _MOST_THREADS)
        self._slots = slots
        self._lock = threading.Lock()
        self._process: Supervised | None = None
        self.base_url = ""
        """Read it after each `start()`: a restarted server has another port."""

    def start(self) -> None:
        """Return once the server answers, starting one unless it is already running."""
        with self._lock:
            if self._process and not self._process.gone():
                return
            try:
                self._launch(self._fetch())
            except BaseException:
                self.close()
                raise

    def close(self) -> None:
        """Takes no lock, so that it can also end a start that is under way."""
        process, self._process = self._process, None
        if process:
            process.kill()

    def _launch(self, path: Path) -> None:
        settings = {
            "path": str(path),
            "api_key": self.api_key,
            "threads": self._threads,
            "slots": self._slots,
            "context": _CONTEXT_TOKENS + _TOKENS_PER_EXTRA_SLOT * (self._slots - 1),
        }
        # By default OpenMP's threads spin for milliseconds while they wait for one another,
        # which on shared cores takes the time from the very thread they wait for.
        env = {"GOMP_SPINCOUNT": "3000", **os.environ, "SERVE": json.dumps(settings)}
        command = [sys.executable, "-P", str(Path(__file__).with_name("serve.py"))]
        process = self._process = Supervised(command, env=env, ready=_READY)
        if not process.started(_START_SECONDS):
            raise _failed_to_start(path, "\n".join(process.said).strip())
        self.base_url = f"{process.said.pop().removeprefix(_READY)}/v1"


def _failed_to_start(path: Path, said: str) -> SettingsError:
    if "libgomp" in said:
        return SettingsError(
            "The local model needs the OpenMP library, libgomp. Install it: `apt install libgomp1` "
            "or `dnf install libgomp`."
        )
    cause = said.splitlines()[0][:300] if said else "its process ended without a word"
    return SettingsError(
        f"The local model did not start from {path}: {cause}. It needs a whole GGUF file and "
        "enough free memory (about 4 GB for the default). Delete a damaged file to fetch it again."
    )


def _cores() -> int:
    """Those this process may use. A container's quota can be far below the machine's count."""
    cores = len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1
    with suppress(OSError, ValueError):
        quota, period = Path("/sys/fs/cgroup/cpu.max").read_text().split()
        cores = min(cores, math.ceil(int(quota) / int(period)))
    return cores
