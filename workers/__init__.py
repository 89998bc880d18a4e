"""The Celery worker. `celery -A redraft.workers …` finds `app` here."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

from redraft.errors import SettingsError, to_stderr
from redraft.settings import load_settings


@contextmanager
def exiting_on_bad_settings(exit_by: type[SystemExit] = SystemExit) -> Iterator[None]:
    try:
        yield
    except SettingsError as error:
        to_stderr(error)
        raise exit_by(2) from None


@cache
def __getattr__(name: str) -> Any:
    # Made on demand, because it reads the settings and may start the embedded Redis.
    if name != "app":
        raise AttributeError(f"module 'redraft.workers' has no attribute {name!r}")
    from redraft.workers.application import create_app

    with exiting_on_bad_settings():
        return create_app(load_settings())
