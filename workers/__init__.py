"""The Celery worker. `celery -A redraft.workers …` finds `app` here."""

import sys
from functools import cache
from typing import Any

from redraft.errors import SettingsError
from redraft.settings import load_settings


def __getattr__(name: str) -> Any:
    # Made on demand, because it reads the settings and may start the embedded Redis.
    if name != "app":
        raise AttributeError(f"module 'redraft.workers' has no attribute {name!r}")
    try:
        return _app()
    except SettingsError as error:
        print(f"redraft: {error}", file=sys.stderr)
        raise SystemExit(2) from None


@cache
def _app() -> Any:
    from celery.signals import import_modules

    from redraft.workers.application import create_app
    from redraft.workers.flower import adapt_celery_command

    import_modules.connect(adapt_celery_command)
    return create_app(load_settings())
