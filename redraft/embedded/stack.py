"""One command's share in the embedded stack: joining it, owning its worker, taking over."""

import os
import threading
import time
from collections.abc import Callable
from contextlib import ExitStack, suppress
from functools import cache

from pydantic import SecretStr

from redraft.embedded import server, worker_model
from redraft.embedded.locks import Lock
from redraft.embedded.server import Server
from redraft.embedded.worker import Worker
from redraft.embedded.worker_model import Say
from redraft.errors import RedraftError, SettingsError, Unavailable, to_stderr
from redraft.settings import Settings
from redraft.store import Store

WATCH_SECONDS = 0.2
RETRY_SECONDS = 10.0
ERASE_SECONDS = 5.0
FULL_DISK_SECONDS = 10.0
"""How long a command waits for room, with the answers that it cannot save yet."""


class Stack:
    """Making one starts or joins the server. Only `work` or `own` brings a worker."""

    def __init__(self, settings: Settings, say: Say = to_stderr) -> None:
        self.failure: RedraftError | None = None
        """Why the server or the worker could not be brought back, until they are."""
        self._say, self._pid = say, os.getpid()
        self._wanted: Settings | None = None
        self._worker: Worker | None = None
        self._full_since: float | None = None
        self._closed, self._changing = threading.Event(), threading.Lock()
        with ExitStack() as undo:
            with server.writing_to(settings.data_dir):
                self._server = Server(settings.data_dir, say)
                undo.callback(self._server.leave)
                self._server.ensure()
            self.url = self._server.url
            self.store = Store(self.url, connections=2)
            undo.callback(self.store.close)
            # worker.lock is held for as long as a worker's process lives. owner.json is held while
            # that worker takes steps, and says which command owns it.
            self._owning = Lock(self._server.folder / "worker.lock")
            self._ready = Lock(self._server.folder / "owner.json")
            if self._owning.is_free():
                self._forget_workers()
            self._joined = undo.pop_all()
        for watch in (self._watch, self._watch_deletions):
            threading.Thread(target=watch, name="redraft-stack", daemon=True).start()

    def require_room(self) -> None:
        if fault := server.fault(self._server.folder):
            raise fault

    def owner(self) -> str | None:
        """Which command's worker is running, as the start of a sentence."""
        pid = "" if self._ready.is_free(shared=True) else self._ready.path.read_text()
        return f"The embedded worker belongs to another command (process {pid})" if pid else None

    def work(self, settings: Settings, starting: Callable[[], None] = lambda: None) -> str | None:
        """Return once a worker takes steps: with its owner if that is another command.

        From then on, this command starts one with these settings whenever there is none.
        """
        self.require_room()
        began, say_once = time.monotonic(), cache(self._say)
        while (owner := self.owner()) is None and not self._start_worker(settings, starting):
            if time.monotonic() - began > 3:
                say_once("Waiting for another command's worker to start or stop.")
            time.sleep(WATCH_SECONDS / 4)
        self._wanted = settings
        return None if self._worker else owner

    def own(self, settings: Settings) -> Settings:
        """For a process that is itself a worker: wait to be the owner; return its settings."""
        self.require_room()
        say_once = cache(self._say)
        while not self._owning.take():
            if owner := self.owner():
                say_once(f"{owner}. Waiting to take over.")
            time.sleep(WATCH_SECONDS)
        return self._prepared(settings)

    def announce(self) -> None:
        """Tell the other commands that this one's worker takes steps."""
        with server.writing_to(self._server.folder):
            self._ready.path.write_text(str(self._pid))
        self._ready.take(wait=True)

    def close(self) -> None:
        if self._closed.is_set() or os.getpid() != self._pid:  # a fork leaves it to its parent
            return
        with self._joined:
            with self._changing:
                self._closed.set()
            try:
                serving = self._ready.fd is not None
                self._ready.release()
                if fault := self._server.cannot_save():
                    self._say(f"The last changes were not saved, and may be redone. {fault}")
                elif self._worker and serving:
                    self._worker.finish(self.store, self._say)
                self._erase_from_disk()
            finally:
                self._drop_worker()

    def _prepared(self, settings: Settings) -> Settings:
        settings = worker_model.prepare(settings, self._say)
        return settings.model_copy(update={"redis_url": SecretStr(self.url)})

    def _start_worker(self, settings: Settings, starting: Callable[[], None]) -> bool:
        if not self._owning.take():
            return False
        try:
            settings = self._prepared(settings)
            starting()
            self._forget_workers()
            with self._changing, server.writing_to(self._server.folder):
                if self._closed.is_set():
                    return False
                worker = self._worker = Worker(settings, self._server.folder, self._owning)
            worker.wait_until_ready(self.require_room)
            with self._changing:
                if not self._closed.is_set():
                    self.announce()
        except BaseException:
            self._drop_worker()
            raise
        return True

    def _drop_worker(self) -> None:
        worker, self._worker = self._worker, None
        self._ready.release()
        self._owning.release()
        if worker:
            worker.process.kill()
            self._forget_workers()

    def _forget_workers(self) -> None:
        """A killed worker would be listed for ten seconds more. A living one lists itself again."""
        with suppress(Unavailable):
            for worker in self.store.fleet.workers():
                if worker.name.startswith("redraft-"):
                    self.store.fleet.leave(worker.name)

    def _watch(self) -> None:
        while not self._closed.wait(RETRY_SECONDS if self.failure else WATCH_SECONDS):
            try:
                self._mend()
                self._server.resume_syncing()
                self.failure = self._watch_disk()
            except (RedraftError, OSError) as error:
                if not self.failure and not self._closed.is_set():
                    self._say(f"The embedded stack is down, and runs are waiting. {error}")
                self.failure = SettingsError(str(error))

    def _watch_deletions(self) -> None:
        while not self._closed.wait(ERASE_SECONDS):
            self._erase_from_disk()

    def _erase_from_disk(self) -> None:
        """The server's file logs every write, so it holds a deleted run until it is rewritten."""
        with suppress(RedraftError):  # the need is stored, so the next look or command sees it
            self.store.erasure.rewrite_files()

    def _watch_disk(self) -> SettingsError | None:
        """Says at once when the server cannot save. Returns that once it has lasted too long."""
        if (fault := self._server.cannot_save()) is None:
            self._full_since = None
        elif self._full_since is None:
            self._full_since = time.monotonic()
            self._say(f"{fault} Until then nothing is saved, and runs wait.")
        elif time.monotonic() - self._full_since > FULL_DISK_SECONDS:
            return fault
        return None

    def _mend(self) -> None:
        with self._changing:
            if not self._closed.is_set() and self._server.has_died():
                self._server.ensure()
        if self._wanted is None or self._closed.is_set():
            return
        if (worker := self._worker) and worker.process.gone() and not self._closed.is_set():
            self._say(f"The embedded worker died; starting another. Its log is {worker.log}.")
            self._drop_worker()
        if self._worker is None and self._start_worker(self._wanted, lambda: None):
            self._say("This command now runs the embedded worker.")
