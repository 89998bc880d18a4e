"""CPU for each model call: this checkout, earlier commits and other engines, side by side.

Each engine is a process that does one round for each line that it reads. They take turns, so that
a noisy minute touches them all.
"""

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

from benchmarks.speed.rig import ROOT, Model, rig
from benchmarks.speed.workload import AT_ONCE, CALLS_PER_RUN, DELAY

Figures = dict[str, float]


def cpu(model: Model, options: argparse.Namespace) -> None:
    model.set(DELAY)
    with ExitStack() as stack:
        sources = {"redraft": ROOT} | {
            ref: stack.enter_context(_exported(ref)) for ref in options.commits
        }
        plans = {name: (source, "cpu") for name, source in sources.items()}
        plans |= {name: (ROOT, "peers", name) for name in options.peers}
        engines = {name: stack.enter_context(_engine(model, *plan)) for name, plan in plans.items()}
        for name, engine in engines.items():
            _round(name, engine, AT_ONCE)  # the warm-up
        rounds = [
            {name: _round(name, engine, options.runs) for name, engine in engines.items()}
            for _ in range(options.rounds)
        ]
    for name in engines:
        parts = {key: [each[name][key] for each in rounds] for key in rounds[0][name]}
        total = _spread(parts.pop("cpu"))
        rest = "".join(f"; {key} {statistics.median(each):.2f}" for key, each in parts.items())
        print(f"{name:10} {total} ms a call{rest}")
    for name in list(engines)[1:]:
        ratios = [each["redraft"]["cpu"] / each[name]["cpu"] for each in rounds]
        print(f"Redraft against {name}: {_spread(ratios)}")


def _spread(values: list[float]) -> str:
    return f"{statistics.median(values):.2f} ({min(values):.2f} to {max(values):.2f})"


@contextmanager
def _exported(ref: str) -> Iterator[str]:
    """That commit's package, to be run on the libraries that are installed now."""
    command = ["git", "archive", ref, "redraft", "schemas", "tasks", "workers"]
    archive = subprocess.run(command, cwd=ROOT, stdout=subprocess.PIPE)
    if archive.returncode:
        sys.exit(f"{ref} is not a commit of this repository.")
    with tempfile.TemporaryDirectory() as folder:
        subprocess.run(["tar", "-xC", folder], input=archive.stdout, check=True)
        yield folder


@contextmanager
def _engine(
    model: Model, source: object, module: str, *arguments: str
) -> Iterator[subprocess.Popen[str]]:
    env = {"PATH": os.environ["PATH"], "PYTHONPATH": f"{source}:{ROOT}", **model.env}
    command = [sys.executable, "-m", f"benchmarks.speed.{module}", *arguments]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with (
        tempfile.TemporaryDirectory() as folder,
        subprocess.Popen(command, cwd=folder, env=env, **pipes) as process,
    ):
        yield process


def _round(name: str, engine: subprocess.Popen[str], runs: int) -> Figures:
    """In milliseconds a call."""
    print(runs, file=engine.stdin, flush=True)
    reply = next((line for line in engine.stdout if line.startswith("{")), None)
    if reply is None:
        sys.exit(f"{name} failed. Is the `peers` group installed?")
    return {key: 1000 * spent / (runs * CALLS_PER_RUN) for key, spent in json.loads(reply).items()}


def _redraft() -> None:
    """Whichever release is first on the path. The caller's process is shown, but not counted."""
    with rig(dict(os.environ)) as stack:
        for line in sys.stdin:
            before, started = stack.cpu(), time.monotonic()
            stack.run(int(line), AT_ONCE)
            used = stack.cpu_since(before) | {"wall": time.monotonic() - started}
            print(json.dumps({"cpu": used["worker"] + used["redis"], **used}), flush=True)


if __name__ == "__main__":
    _redraft()
