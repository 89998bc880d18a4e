"""`redraft worker`, `serve` and `flower`: the commands that run until they are stopped."""

from contextlib import closing
from pathlib import Path

from typer import Exit

from redraft.cli.options import MODEL, SOURCE, option
from redraft.cli.session import notice, settings_with
from redraft.embedded import Stack
from redraft.service.admission.catalog import catalog_of

_HOST = option("H", "The address to listen on.", "127.0.0.1")


def worker(
    concurrency: int | None = option("N", "Calls at once.", min=1, max=2_000),
    model: str | None = MODEL,
    source: Path | None = SOURCE,
) -> None:
    """Run a worker. Ctrl-C or SIGTERM finishes the calls in flight, then stops it."""
    from redraft.workers.application import run_worker

    given = {"concurrency": concurrency, "model": model}
    settings = settings_with(source).model_copy(update={k: v for k, v in given.items() if v})
    if settings.redis_url is not None:
        raise Exit(run_worker(settings))
    with closing(Stack(settings, notice)) as stack:
        settings = stack.own(settings)
        # Before others are told of this worker, so that they never read its predecessor's.
        stack.store.fleet.publish(catalog_of(settings), replace=True)
        stack.announce()
        raise Exit(run_worker(settings))


def serve(
    port: int = option("P", "The port to listen on.", 8000, min=0, max=65_535),
    host: str = _HOST,
    source: Path | None = SOURCE,
) -> None:
    """Serve the HTTP API and the web page."""
    from redraft import web

    web.serve(settings_with(source), host, port)


def flower(
    port: int = option("P", "The port to listen on.", 5555, min=0, max=65_535), host: str = _HOST
) -> None:
    """Serve Flower, Celery's monitor."""
    from redraft.workers.flower import run_flower

    run_flower(settings_with(None), host, port)
