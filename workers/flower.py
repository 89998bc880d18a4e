"""Flower, set up for Redraft: by `redraft flower`, and by `celery -A redraft.workers flower`."""

import asyncio
import os
import sys
from importlib.util import find_spec
from typing import Any

from redraft.errors import SettingsError, missing_extra
from redraft.schemas.message import QUEUE
from redraft.schemas.state import LANES
from redraft.settings import Settings, is_loopback
from redraft.store import Store
from redraft.store.address import parse_address
from redraft.workers import exiting_on_bad_settings

USER = "redraft"
"""The name that goes with REDRAFT_API_TOKEN as a password."""
COLUMNS = "name,kwargs,state,result,received,runtime,uuid"


def run_flower(settings: Settings, host: str = "127.0.0.1", port: int = 5555) -> None:
    """By Celery's own command."""
    if find_spec("flower") is None:
        raise missing_extra("server", "Flower")
    from celery.bin.celery import celery

    options = f"--address={host}", f"--port={port}", "--logging=warning"
    print(f"Flower is starting on {host}, port {port}.", file=sys.stderr, flush=True)
    try:
        celery.main(["-A", "redraft.workers", "flower", *options], standalone_mode=False)
    except (OSError, OverflowError, ValueError) as error:
        raise SettingsError(
            f"Flower cannot start on {host} port {port}: {error}. Choose another --host or --port, "
            "or correct the FLOWER_ variables."
        ) from None


def adapt_celery_command(sender: Any, **_: object) -> None:
    """For `import_modules`, the one signal between Flower reading its options and listening."""
    command = sys.modules.get("flower.command")
    context = command and command.click.get_current_context(silent=True)
    if not context or context.info_name != "flower":
        return
    from flower.options import options
    from flower.views import BaseHandler

    with exiting_on_bad_settings():
        _secure(sender.settings, options)
    lanes = _Lanes(sender.redis_url)
    BaseHandler.get_broker = lambda handler: lanes
    # A revoked step would be sent again for ever; `redraft cancel` is how to stop a run.
    options.read_only = True
    # Workers send events anyway. Asking would also turn on those of a caller's own workers.
    options.enable_events = False
    if "FLOWER_TASKS_COLUMNS" not in os.environ and not any(
        argument.replace("-", "_").startswith("__tasks_columns") for argument in sys.argv
    ):
        options.tasks_columns = COLUMNS
    sender.conf.update(
        result_backend="disabled",  # or its API would serve the Result of any submit
        broker_url=parse_address(sender.redis_url).celery,  # shown on its pages, less the password
        broker_transport=None,
    )


def _secure(settings: Settings, options: Any) -> None:
    from flower.api import BaseApiHandler
    from flower.views import BaseHandler

    options.address = options.address or "127.0.0.1"
    if not all(pair.partition(":")[2] for pair in options.basic_auth or ()):
        raise SettingsError("FLOWER_BASIC_AUTH has no password; write it as user:password.")
    if options.basic_auth or options.auth:
        return
    if settings.api_token:
        options.basic_auth = [f"{USER}:{settings.api_token.get_secret_value()}"]
    elif not is_loopback(options.address):
        raise SettingsError(
            f"Flower would listen on {options.address} with no credentials. Set FLOWER_BASIC_AUTH "
            "to user:password, or REDRAFT_API_TOKEN, or listen on 127.0.0.1."
        )
    elif not options.unix_socket:
        # Flower's own switch for an API with no password also lets every web page read it.
        BaseHandler.prepare = BaseApiHandler.prepare = _refuse_foreign_host


def _refuse_foreign_host(handler: Any) -> None:
    if not is_loopback(handler.request.host_name):
        handler.set_status(403)
        handler.finish("With no credentials set, Flower answers only to localhost.")


class _Lanes:
    """In place of Flower's own reader of queues, which drops a Redis URL's options."""

    def __init__(self, url: str) -> None:
        self._store = Store(url, connections=2)

    async def queues(self, names: object) -> list[dict[str, object]]:
        depths = (await asyncio.to_thread(self._store.fleet.status)).queues
        return [{"name": QUEUE, "messages": sum(depths[lane] for lane in LANES.values())}]
