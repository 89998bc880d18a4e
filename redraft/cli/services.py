"""`redraft worker`, `serve` and `flower`: the commands that run until they are stopped."""

from contextlib import closing, suppress
from importlib.util import find_spec
from typing import Annotated

import typer

from redraft.cli.options import ModelOption, SourceOption, option
from redraft.cli.session import notice, settings_with
from redraft.embedded import Stack
from redraft.errors import Unavailable, missing_extra
from redraft.service.admission.catalog import catalog_of
from redraft.store import Store

Host = Annotated[str, typer.Option(metavar="H", help="The address to listen on.")]
Port = Annotated[int, typer.Option(metavar="P", min=0, max=65_535, help="The port to listen on.")]


def worker(
    concurrency: int | None = option("N", "Calls at once.", min=1, max=2_000),
    model: ModelOption = None,
    source: SourceOption = None,
) -> None:
    """Run a worker. Ctrl-C or SIGTERM finishes the calls in flight, then stops it."""
    from redraft.workers.application import run_worker

    given = {"concurrency": concurrency, "model": model}
    settings = settings_with(source).model_copy(update={k: v for k, v in given.items() if v})
    if settings.redis_url is not None:
        raise typer.Exit(run_worker(settings))
    with closing(Stack(settings, notice)) as stack:
        settings = stack.own(settings)
        # Before others are told of this worker, so that they never read its predecessor's.
        with closing(Store(stack.url)) as store:
            store.fleet.publish(catalog_of(settings), replace=True)
        stack.announce()
        raise typer.Exit(run_worker(settings))


def serve(port: Port = 8000, host: Host = "127.0.0.1", source: SourceOption = None) -> None:
    """Serve the HTTP API and the web page."""
    _need_server_extra("redraft serve", "fastapi", "uvicorn", "prometheus_client")
    from redraft import web

    settings = settings_with(source)
    if url := settings.redis_url:
        with closing(Store(url.get_secret_value())) as store, suppress(Unavailable):
            store.requirements.check()
    web.serve(settings, host, port)


def flower(port: Port = 5555, host: Host = "127.0.0.1") -> None:
    """Serve Flower, Celery's monitor."""
    _need_server_extra("redraft flower", "flower")
    from redraft.workers.flower import run_flower

    run_flower(settings_with(None), host, port)


def _need_server_extra(purpose: str, *modules: str) -> None:
    if not all(map(find_spec, modules)):
        raise missing_extra("server", purpose)
