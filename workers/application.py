"""The Celery app and its configuration."""

import atexit
import os
import socket
from typing import Any

from celery import Celery, signals
from kombu import Exchange, Queue
from kombu.transport import TRANSPORT_ALIASES

from redraft.models.names import parse, resolve
from redraft.schemas.message import QUEUE
from redraft.schemas.state import STEPS
from redraft.settings import Settings
from redraft.store import keys
from redraft.store.address import parse_address
from redraft.store.connection import CONNECT_SECONDS, REPLY_SECONDS
from redraft.tasks import callers, step
from redraft.tasks.runtime import Runtime
from redraft.workers.consumer import Request
from redraft.workers.flower import adapt_celery_command
from redraft.workers.lifecycle import Lifecycle
from redraft.workers.logs import configure_logging

DEFAULT_CONCURRENCY = 100
TRANSPORT = "redraft"
TRANSPORT_ALIASES[TRANSPORT] = "redraft.workers.transport:Transport"


class App(Celery):  # type: ignore[misc]
    settings: Settings
    redis_url: str
    runtime: Runtime
    """Set when a worker starts; Flower has none."""
    consumer: Any = None
    tracer: Any = None

    def send_event(self, kind: str, **fields: object) -> None:
        """A task event, through the running worker. Like all of them, it is best effort."""
        if dispatcher := self.consumer and self.consumer.event_dispatcher:
            dispatcher.send(kind, **fields)


def create_app(settings: Settings) -> App:
    app = App("redraft", set_as_current=True, fixups=[])
    app.settings, app.redis_url = settings, _redis_url(settings)
    _settle_environment(settings)
    app.conf.update(_configuration(settings, parse_address(app.redis_url).celery))
    app.steps["worker"].add(Lifecycle)
    signals.celeryd_init.connect(configure_logging)  # in time for its first warnings
    signals.setup_logging.connect(configure_logging)
    signals.import_modules.connect(adapt_celery_command)
    options = {"bind": True, "shared": False, "lazy": False, "Request": Request}
    for kind in STEPS:
        app.task(step.run_step, name=f"redraft.{kind}", **options)
    for name in callers.BODIES:
        # Errors are stored so that a caller whose message expired in the queue is told.
        app.task(callers.serve, name=name, store_errors_even_if_ignored=True, **options)
    return app


def run_worker(settings: Settings) -> int:
    """Work until told to stop. Returns the exit code."""
    name = f"redraft-{os.getpid()}@{socket.gethostname()}"
    worker = create_app(settings).Worker(hostname=name, quiet=True)
    worker.start()
    return int(worker.exitcode or 0)


def _settle_environment(settings: Settings) -> None:
    """Celery, Flower and the SDKs read the environment for themselves, but not `.env`."""
    for name in [name for name in os.environ if name.startswith("FLOWER_")]:
        del os.environ[name]  # as in the settings, an empty one counts as unset
    os.environ.update(settings.env)
    # The variables of the service that shares our environment would win over the settings.
    for name in ("BROKER_URL", "BROKER_READ_URL", "BROKER_WRITE_URL", "RESULT_BACKEND"):
        os.environ.pop(f"CELERY_{name}", None)


def _redis_url(settings: Settings) -> str:
    if settings.redis_url is not None:
        return settings.redis_url.get_secret_value()
    from redraft.embedded import Stack

    stack = Stack(settings)
    atexit.register(stack.close)
    return stack.url


def _concurrency(settings: Settings) -> int:
    known = parse(settings.config_of(settings.model).model)  # or the worker says why it is not
    at_once = resolve(settings, None).calls_at_once if known else None
    return settings.concurrency or at_once or DEFAULT_CONCURRENCY


def _configuration(settings: Settings, url: str) -> dict[str, object]:
    tcp = not url.startswith("redis+socket:")
    return {
        # In a socket URL the scheme names the transport, and kombu ignores the setting.
        "broker_url": url if tcp else TRANSPORT + url.removeprefix("redis"),
        "broker_transport": TRANSPORT,
        "broker_connection_max_retries": None,
        "broker_channel_error_retry": True,  # else a full or read-only Redis kills the worker
        "broker_transport_options": {
            "socket_timeout": REPLY_SECONDS,
            "socket_connect_timeout": CONNECT_SECONDS,
            "health_check_interval": REPLY_SECONDS,  # for the subscription to control commands
            "socket_keepalive": True,
            # Only submit, reply and cancel rely on these; a step has its lease. The keys are our
            # own, or this short timeout would redeliver other apps' tasks on the same Redis.
            "visibility_timeout": 2 * settings.lease_seconds,
            "unacked_restore_interval": min(10, settings.lease_seconds),
            "unacked_restore_throttle": 1,
            "unacked_key": keys.UNACKED,
            "unacked_index_key": f"{keys.UNACKED}:index",
            "unacked_mutex_key": f"{keys.UNACKED}:mutex",
            "unacked_mutex_expire": 10,
        },
        "result_backend": url,
        "result_backend_thread_safe": True,
        "result_expires": max(60, round(settings.retention_seconds)),
        "redis_socket_timeout": REPLY_SECONDS,
        "redis_socket_connect_timeout": CONNECT_SECONDS if tcp else None,
        "accept_content": ["json"],
        "task_queues": [Queue(QUEUE, Exchange(QUEUE), routing_key=QUEUE)],
        # The next link of a caller's chain goes where Celery would send it, not to our queue.
        "task_default_queue": "celery",
        "task_acks_late": True,
        "task_ignore_result": True,
        "worker_pool": "threads",  # calls wait on the network; 100 processes would take 5 GB
        "worker_concurrency": _concurrency(settings),
        "worker_prefetch_multiplier": 1,  # priorities and finding lost messages depend on it
        # Count slots by running tasks. Celery's count by connection is lost when Redis restarts,
        # and its remedy leaves most slots idle until as many new tasks have finished.
        "worker_disable_prefetch": True,
        "worker_enable_prefetch_count_reduction": False,
        "worker_consumer": "redraft.workers.consumer:Consumer",
        "worker_send_task_events": True,
        "worker_disable_rate_limits": True,
        "worker_detect_quorum_queues": False,
        "worker_redirect_stdouts": False,
        "worker_cancel_long_running_tasks_on_connection_loss": False,
    }
