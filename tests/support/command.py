"""The `redraft` command as a real process, with pipes or on a terminal.

    redraft = Commands(tmp_path, **provider.env)      # keywords in capitals are its environment
    done = redraft("run", "Hello")                    # .code, .out, .err, .json
    running = redraft.start("run", "Hello")           # .expect("Draft 1"), .signal(…), .finish()
    asking = redraft.start("run", "Hello", terminal=True)   # and .type("a")

No command can download a model unless the test says where its cache is.
"""

import json
import os
import pty
import subprocess
import sys
import threading
from contextlib import suppress
from pathlib import Path

import psutil

from tests.support.stack import clean_env, until


class Command:
    def __init__(self, arguments, env, cwd, stdin=b"", terminal=False, prefix=()):
        self._keyboard, screen = pty.openpty() if terminal else (None, subprocess.PIPE)
        self.process = subprocess.Popen(
            [*prefix, sys.executable, "-m", "redraft", *map(str, arguments)],
            env=env,
            cwd=cwd,
            stdin=screen,
            stdout=subprocess.PIPE,
            stderr=screen,
            start_new_session=True,
        )
        self.pid = self.process.pid
        if terminal:
            os.close(screen)
        else:
            with suppress(BrokenPipeError), self.process.stdin as pipe:
                pipe.write(stdin)
        self._out, self._err, self._seen = bytearray(), bytearray(), 0
        streams = [
            (self.process.stdout.fileno(), self._out),
            (self._keyboard if terminal else self.process.stderr.fileno(), self._err),
        ]
        self._readers = [threading.Thread(target=_read, args=s, daemon=True) for s in streams]
        for reader in self._readers:
            reader.start()

    out = property(lambda self: self._out.decode(errors="replace"))
    err = property(lambda self: self._err.decode(errors="replace"))
    json = property(lambda self: json.loads(self.out))
    code = property(lambda self: self.process.poll())

    def expect(self, text, timeout=100):
        """Wait for it on stderr, after whatever was expected last."""

        def arrived():
            over = not self._readers[1].is_alive()
            found = text in self.err[self._seen :]
            assert found or not over, f"it ended without saying {text!r}:\n{self.err}"
            return found

        until(arrived, timeout, f"it never said {text!r}")
        self._seen = self.err.index(text, self._seen) + len(text)
        return self

    def type(self, line):
        os.write(self._keyboard, f"{line}\n".encode())

    def signal(self, number):
        """To its whole process group, as a terminal does."""
        os.killpg(self.pid, number)
        return self

    def finish(self, timeout=100):
        self.process.wait(timeout)
        for reader in self._readers:
            reader.join(timeout)
        assert "Traceback" not in self.err, self.err
        return self

    def close(self):
        with self.process:
            self.process.kill()
        if self._keyboard is not None:
            os.close(self._keyboard)


def _read(descriptor, into):
    with suppress(OSError):
        while data := os.read(descriptor, 65_536):
            into += data


class Commands:
    def __init__(self, folder, **env):
        self.folder = Path(folder)
        self.env = {
            "REDRAFT_DATA_DIR": self.folder / "data",
            "REDRAFT_CACHE_DIR": self.folder / "cache",
            "HF_HUB_CACHE": self.folder / "hub",
            "HF_HUB_OFFLINE": "1",
            **env,
        }
        self.prefix = []
        """A program that runs each command."""
        self._started = []

    def __call__(self, *arguments, **options):
        return self.start(*arguments, **options).finish()

    def start(self, *arguments, stdin=b"", terminal=False, **env):
        env = clean_env(**{**self.env, **env})
        self._started.append(Command(arguments, env, self.folder, stdin, terminal, self.prefix))
        return self._started[-1]

    def processes(self):
        """Whatever the commands started that still lives: it all works inside their folder."""
        return [
            each
            for each in psutil.process_iter(["cwd", "status", "cmdline"])
            if each.pid != os.getpid()
            and each.info["status"] != psutil.STATUS_ZOMBIE
            and Path(each.info["cwd"] or "/").is_relative_to(self.folder.resolve())
        ]

    def close(self):
        for command in self._started:
            command.close()
