"""`redraft.deliver`: one attempt at one webhook."""

import asyncio
from datetime import UTC, datetime
from functools import cache
from http import HTTPStatus
from urllib.parse import urlsplit

import httpx2
from pydantic_core import from_json, to_json
from standardwebhooks import Webhook

from redraft.models.replies import seconds_in
from redraft.schemas import records as r
from redraft.schemas.calls import Failure
from redraft.schemas.state import Run, Step
from redraft.schemas.teams import as_seen_by
from redraft.service.admission.parsing import short_hash
from redraft.service.admission.permitted import check_webhook
from redraft.service.tables.output import summarise
from redraft.store import Store
from redraft.store.runs import Stored
from redraft.tasks import handover
from redraft.tasks.job import Job
from redraft.tasks.runtime import Runtime, persist
from redraft.tasks.slots import Limit

LONGEST_ATTEMPT_SECONDS = 15

_tls = cache(httpx2.create_ssl_context)


def limits(runtime: Runtime, stored: Stored, step: Step) -> list[Limit]:
    """A receiver that hangs holds a slot, so it must leave room for runs and other receivers."""
    brief = runtime.store.runs.records(stored.run.id, [r.BRIEF()]).find(r.BRIEF)
    url = (brief and brief.webhook_url) or ""
    # If no worker may post there, the delivery fails by itself, and its run is as it was.
    lacks = "the webhook's host"
    handover.can_do(runtime, stored, step, lambda own: check_webhook(url, own.webhook_hosts), lacks)
    own = Limit(f"webhooks to {urlsplit(url).netloc.lower()}", max(1, runtime.slots // 6))
    return [own, Limit("webhooks", max(1, runtime.slots // 2))]


def deliver(job: Job) -> Failure | None:
    settings, number = job.runtime.settings, job.step.index
    url = job.records.get(r.BRIEF).webhook_url or ""
    check_webhook(url, settings.webhook_hosts)
    assert settings.webhook_secret is not None  # settings refuse hosts without one
    snapshot = job.records.get(r.SNAPSHOT, number)
    kind, data = persist(lambda: _news(job.runtime.store, snapshot))
    at = snapshot.ended_at or (snapshot.wait.since if snapshot.wait else 0)
    when = datetime.fromtimestamp(at, UTC)
    body = to_json({"type": kind, "timestamp": when, "data": as_seen_by(job.run.team, data)})
    message_id = "msg_" + short_hash(f"{job.run.id} {job.run.created_at} {number}")
    # Signed afresh for each attempt: receivers refuse a timestamp over five minutes old.
    now = datetime.now(UTC)
    signer = Webhook(settings.webhook_secret.get_secret_value())
    headers = {
        "content-type": "application/json",
        "user-agent": "redraft",
        "webhook-id": message_id,
        "webhook-timestamp": str(int(now.timestamp())),
        "webhook-signature": signer.sign(message_id, now, body.decode()),
    }
    seconds = min(LONGEST_ATTEMPT_SECONDS, settings.call_timeout_seconds)
    return asyncio.run(_post(url, body, headers, seconds))


def _news(store: Store, run: Run) -> tuple[str, object]:
    if batch_id := run.announces:
        body = store.rests.first_summary(
            run.id, lambda: as_seen_by(run.team, summarise(store, batch_id)).model_dump_json()
        )
        return "batch.ended", from_json(body)
    return "run.ended" if run.ended else "run.waiting", store.views.result_of(run)


async def _post(url: str, body: bytes, headers: dict[str, str], seconds: float) -> Failure | None:
    """What went wrong, if anything. Async for its deadline, which a dripped reply cannot dodge."""
    delay = None
    try:
        async with (
            asyncio.timeout(seconds),
            httpx2.AsyncClient(verify=_tls(), follow_redirects=False, timeout=None) as client,
            client.stream("POST", url, content=body, headers=headers) as response,
        ):
            if response.is_success:
                return None
            cause = f"the receiver answered {response.status_code}"
            delay = seconds_in(response.headers.get("retry-after"))
            if response.status_code == HTTPStatus.GONE:  # in Standard Webhooks, "send no more"
                return Failure(kind="fatal", cause=cause)
            if response.is_redirect:
                cause += ", and redirects are not followed"
    except TimeoutError:
        cause = f"the receiver did not answer within {seconds:g} seconds"
    except (httpx2.HTTPError, httpx2.InvalidURL) as error:
        cause = f"the receiver could not be reached ({type(error).__name__})"
        if "CERTIFICATE_VERIFY_FAILED" in str(error):
            cause = "the receiver's TLS certificate is not trusted"
    return Failure(kind="transient", cause=cause, retry_after=delay)
