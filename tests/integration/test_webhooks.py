"""Webhooks from real workers to receivers on loopback."""

import socket

import pytest
from standardwebhooks import Webhook, WebhookVerificationError

from redraft import InvalidRequest
from redraft.dispatcher.notices import RETRY_SECONDS
from redraft.store import keys
from tests.conftest import Fleet
from tests.support.receiver import SECRET, Receiver
from tests.support.stack import until

PLAIN = {"name": "plain", "writer": {"instructions": "Write."}}
APPROVED = {**PLAIN, "approval": {}}
TEXT = 'Grüße, "quoted" \u2028 🫖 {braces}'


@pytest.fixture(scope="module")
def receiver():
    made, deaf = Receiver(), socket.socket()
    deaf.bind(("127.0.0.1", 0))  # ours, and not listening
    made.closed_host = f"127.0.0.1:{deaf.getsockname()[1]}"
    made.env = {
        "REDRAFT_WEBHOOK_SECRET": SECRET,
        "REDRAFT_WEBHOOK_HOSTS": f"{made.host},{made.closed_host}",
    }
    yield made
    made.close()
    deaf.close()


@pytest.fixture(scope="module")
def other():
    """A receiver that is not on the list."""
    made = Receiver()
    yield made
    made.close()


@pytest.fixture(scope="module")
def hooked(tmp_path_factory, receiver):
    fleet = Fleet(tmp_path_factory.mktemp("webhooks"))
    fleet.provider.script(writer=[TEXT])
    fleet.worker(REDRAFT_CALL_TIMEOUT_SECONDS=2, **receiver.env)
    yield fleet
    fleet.close()
    fleet.assert_no_internal_errors()


def delivery(run, attempts=1, index=0):
    """Once that many attempts are recorded."""

    def recorded():
        found = run.get().deliveries[index : index + 1]
        return found and found[0].attempts >= attempts and found[0]

    return until(recorded)


def hurry(fleet, run):
    """Bring the run's next retry forward. Returns when it was due."""
    redis = fleet.redis.client
    ((member, due),) = until(lambda: list(redis.zscan_iter(keys.DUE, match=f"*{run.id}*")))
    redis.zadd(keys.DUE, {member: 0}, xx=True)
    return due


def test_a_wait_and_an_ending_each_send_a_signed_result(hooked, receiver):
    url = receiver.url("/both?token=1")
    run = hooked.client.submit("One", recipe=APPROVED, webhook_url=url, metadata={"sku": "K1"})
    waiting = run.wait(60)
    (first,) = receiver.at("/both?token=1", 1)
    run.approve(wait_id=first.verified["data"]["waiting"]["wait_id"])
    _, second = receiver.at("/both?token=1", 2)

    for post, kind, result in (first, "run.waiting", waiting), (second, "run.ended", run.result()):
        assert list(post.verified) == ["type", "timestamp", "data"]
        assert post.verified["type"] == kind
        assert post.verified["data"] == result.model_dump(mode="json")
        assert post.headers["content-type"] == "application/json"
    assert second.verified["data"]["output"] == TEXT
    assert first.verified["timestamp"] < second.verified["timestamp"]
    assert first.headers["webhook-id"] != second.headers["webhook-id"]
    with pytest.raises(WebhookVerificationError):
        Webhook(SECRET).verify(second.body.replace(b"K1", b"K2"), second.headers)
    assert [(each.type, each.status) for each in (delivery(run), delivery(run, index=1))] == [
        ("run.waiting", "delivered"),
        ("run.ended", "delivered"),
    ]


def test_a_retried_wait_keeps_its_body_after_the_run_has_moved_on(hooked, receiver):
    run = hooked.client.submit("One", recipe=APPROVED, webhook_url=receiver.url("/old", 500, 204))
    delivery(run)
    run.approve("An edit.")
    hurry(hooked, run)
    waits = [post for post in receiver.at("/old", 3) if post.verified["type"] == "run.waiting"]
    assert len(waits) == 2 and waits[0].body == waits[1].body
    assert delivery(run, 2).type == "run.waiting"


def test_a_receivers_retry_after_is_heeded(hooked, receiver):
    run = hooked.client.submit("One", recipe=PLAIN, webhook_url=receiver.url("/busy", 429, 204))
    delivery(run)
    assert hurry(hooked, run) - receiver.at("/busy")[0].at >= 899


def test_a_failing_receiver_is_tried_for_a_day_and_changes_nothing(hooked, receiver):
    limits = {"max_steps": 1, "max_attempts": 1}
    url = receiver.url("/failing", 503)
    run = hooked.client.submit("One", recipe=PLAIN, limits=limits, webhook_url=url)
    result, pauses = run.result(60), []
    for attempt in range(1, len(RETRY_SECONDS) + 1):
        assert delivery(run, attempt).status == "pending"
        assert hooked.redis.client.ttl(keys.run(run.id)) == -1  # kept for as long as it is needed
        pauses.append(hurry(hooked, run) - receiver.at("/failing")[attempt - 1].at)
    last = delivery(run, 10)
    assert (last.status, last.error) == ("failed", "the receiver answered 503")
    assert pauses == sorted(pauses) and pauses[0] >= 5 and 23 < sum(pauses) / 3600 < 25
    assert run.result() == result and result.status == "success"
    assert list(run.events())[-1].type == "run.ended"
    assert len({(post.headers["webhook-id"], post.body) for post in receiver.at("/failing")}) == 1
    assert hooked.redis.client.ttl(keys.run(run.id)) > 0


@pytest.mark.parametrize(
    ("answer", "status", "error"),
    [
        (302, "pending", "302, and redirects are not followed"),
        (307, "pending", "307, and redirects are not followed"),
        (404, "pending", "404"),
        (410, "failed", "410"),
        ("hang up", "pending", "could not be reached"),
        ("drip", "pending", "did not answer within 2 seconds"),
        (None, "pending", "could not be reached"),
    ],
)
def test_a_bad_answer_shows_on_the_run_and_leaves_its_ending(
    hooked, receiver, answer, status, error
):
    url = receiver.url(f"/bad-{answer}".replace(" ", ""), answer)
    run = hooked.client.submit(
        "One", recipe=PLAIN, webhook_url=url if answer else f"http://{receiver.closed_host}/"
    )
    result = run.result(60)
    shown = delivery(run)
    assert shown.status == status and error in shown.error
    assert run.result() == result and (result.status, result.error) == ("success", None)
    assert not receiver.at("/elsewhere")


def test_a_cancelled_run_sends_its_ending(hooked, receiver):
    run = hooked.client.submit("One", recipe=APPROVED, webhook_url=receiver.url("/cancelled"))
    run.cancel()
    until(lambda: "cancelled" in [p.verified["data"]["status"] for p in receiver.at("/cancelled")])


@pytest.mark.parametrize(
    "url",
    [
        "http://{other}/",
        "http://localhost:{port}/",
        "http://{host}@{other}/",
        "http://{other}\\@{host}/",
        "http://{other}/{host}",
        "http://{host}/\r\nx: y",
        "ftp://{host}/",
        "{host}",
        "",
    ],
)
def test_any_other_url_is_refused_at_submit(hooked, receiver, other, url):
    url = url.format(host=receiver.host, other=other.host, port=receiver.host.split(":")[1])
    with pytest.raises(InvalidRequest, match="webhook_url"):
        hooked.client.submit("One", webhook_url=url)
    with pytest.raises(InvalidRequest, match="webhook_url"):
        hooked.client.submit_batch([{"task": "One"}], webhook_url=url)


def test_retries_outlast_restarts_and_a_worker_checks_the_host_again(fleet, receiver, other):
    hosts = {"REDRAFT_WEBHOOK_HOSTS": f"{receiver.host},{other.host}", "REDRAFT_LEASE_SECONDS": 1}
    fleet.provider.script(writer=[TEXT])
    first = fleet.worker(**{**receiver.env, **hosts})
    urls = receiver.url("/again", 500, 204), receiver.url("/cut", "drip", 204), other.url("/", 500)
    backing_off, cut_short, no_longer_allowed = (
        fleet.client.submit("One", recipe=PLAIN, webhook_url=url) for url in urls
    )
    delivery(backing_off), delivery(no_longer_allowed), receiver.at("/cut", 1)
    first.kill()
    sent_to_other = len(other.posts)
    fleet.redis.restart()
    fleet.worker(REDRAFT_HANDOVER_SECONDS=0.1, **receiver.env)

    for run, path in (backing_off, "/again"), (cut_short, "/cut"):
        assert delivery(run, 2).status == "delivered"
        before, after = receiver.at(path)
        assert after.verified == before.verified and after.body == before.body
        assert after.headers["webhook-id"] == before.headers["webhook-id"]
        assert after.headers["webhook-timestamp"] > before.headers["webhook-timestamp"]
    until(lambda: delivery(no_longer_allowed).status == "failed")
    assert "is not allowed" in delivery(no_longer_allowed).error
    assert len(other.posts) == sent_to_other
