"""The progress of `eval` and `calibrate`: a bar on a terminal, and lines in a log."""

from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TypeVar

from rich.console import Console
from rich.progress import BarColumn, Progress, TextColumn

from redraft.cli.terminal import say

T = TypeVar("T")

_LINES = 50


@contextmanager
def tallying(
    total: int, title: str, marks: Callable[[T], dict[str, bool]]
) -> Iterator[Callable[[T], None]]:
    """Gives a function to call with each finished item. It counts the item's true `marks`."""
    console = Console(stderr=True)
    done, tally = 0, Counter[str]()
    columns = (BarColumn(16), TextColumn("{task.description}", markup=False))
    with Progress(
        *columns, console=console, transient=True, disable=not console.is_terminal
    ) as bar:
        job = bar.add_task(f"0/{total:,}", total=total)

        def on_done(item: T) -> None:
            nonlocal done
            done += 1
            tally.update({name: int(mark) for name, mark in marks(item).items()})
            counts = ", ".join(f"{name} {number:,}" for name, number in tally.items())
            line = f"{done:,}/{total:,} | {title}: {counts}"
            bar.update(job, completed=done, description=line)
            if not console.is_terminal and done % max(1, total // _LINES) == 0:
                say(line, "dim")

        try:
            yield on_done
        except KeyboardInterrupt:
            bar.stop()
            say("Stopped. Run the same command to resume.", "warn")
            raise
