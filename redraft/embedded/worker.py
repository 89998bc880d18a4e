"""The embedded stack's worker: a real Celery worker in a process of its own."""

import os
import pickle
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from redraft.embedded.locks import Lock
from redraft.embedded.worker_model import Say
from redraft.errors import SettingsError, Unavailable
from redraft.processes import Supervised
from redraft.settings import Settings
from redraft.store import Store
from redraft.trace_context import is_asked_for

START_SECONDS = 600
SETTLE_SECONDS = 2.0
"""A worker that was told to stop may still claim the step that it had just received."""
TRACING_SECONDS = 15.0
"""A worker that traces sends its last spans as it stops, and is given this long to."""
_PROVIDERS = ("GEMINI_", "GOOGLE_", "OPENAI_", "TAVILY_")


class Worker:
    def __init__(self, settings: Settings, folder: Path, hold: Lock) -> None:
        self.log = folder / "worker.log"
        flex = any(config.service_tier == "flex" for config in settings.models.values())
        call = max(settings.call_timeout_seconds, settings.flex_timeout_seconds if flex else 0)
        self._longest_step = 2 * call + settings.lease_seconds
        self._traces = is_asked_for(settings.env)
        # -P: a celery.py or redis.py in the user's folder must not shadow the libraries.
        command = [sys.executable, "-P", "-m", "redraft.workers", "--embedded"]
        # The settings alone decide its keys and servers, whatever SDKs would find for themselves.
        env = {name: value for name, value in os.environ.items() if not name.startswith(_PROVIDERS)}
        env |= settings.env
        given, ready = pickle.dumps(settings), '"action": "ready"'
        with hold.handing_over() as fd:
            self.process = Supervised(command, given, env=env, log=self.log, ready=ready, hold=fd)

    def wait_until_ready(self, check: Callable[[], None]) -> None:
        """`check` raises if it never will be."""
        deadline = time.monotonic() + START_SECONDS
        while not self.process.gone() and time.monotonic() < deadline:
            if self.process.started(0.5):
                return
            check()
        said = "\n".join(line for line in self.process.said if not line.startswith("{"))
        if refusal := f"\n{said}".partition("\nredraft: ")[2]:
            raise SettingsError(refusal)
        cause = said.rpartition("\n")[2][:300].rstrip(".") or "it gave no reason"
        raise SettingsError(f"The embedded worker did not start: {cause}. Its log is {self.log}.")

    def finish(self, store: Store, say: Say) -> None:
        """Let calls in flight commit, unless their runs have ended. The caller then kills it."""
        self.process.ask_to_stop()
        with suppress(Unavailable):
            self._await_calls(store, say)
        if self._traces:
            self.process.gone(TRACING_SECONDS)

    def _await_calls(self, store: Store, say: Say) -> None:
        open_runs = store.fleet.status().runs
        if not (open_runs["queued"] or open_runs["running"] or store.due.in_flight()):
            return
        began = last_busy = time.monotonic()
        told = False
        while not self.process.gone(0.05):
            now = time.monotonic()
            if store.due.in_flight():
                last_busy = now
                if not told and now - began > 1:
                    say("Waiting for the calls in flight to be saved. Ctrl-C abandons them.")
                    told = True
            if now - last_busy > SETTLE_SECONDS or now - began > self._longest_step:
                return
