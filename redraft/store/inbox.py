"""Steps as Celery's protocol 2 has them on Redis, and taking them from the lanes.

A message is built here, not by Celery, so that the commit can push it in the same script as the
state: no crash can fall between the two, and a client needs no Celery to start a run. None ever
exists only in a worker's memory.
"""

import base64
from collections.abc import Sequence
from typing import NamedTuple

from pydantic_core import from_json, to_json

from redraft.schemas.base import MESSAGE_FORMAT
from redraft.schemas.message import QUEUE, StepMessage, task_id
from redraft.schemas.state import Run, Step
from redraft.store import keys
from redraft.store.connection import Command, Part

STEP_TAG_PREFIX = "step:"

PRIORITIES = (0, 3, 6, 9)
"""kombu's lanes. Steps use the first three; a Celery caller's `priority` can choose any."""
HANDED_OVER = -1
"""For wait(): the steps left to this worker, in any lane."""
WAIT_SECONDS = 1


def member_of(run: Run, step: Step) -> bytes:
    return to_json(StepMessage.of(run, step))


def message_of(member: bytes) -> StepMessage:
    return StepMessage(*from_json(member))


def push(message: StepMessage, lane: int, now: float, **flags: bool) -> Command:
    """`flags` join its arguments."""
    own_id = task_id(message.run_id, message.step, message.ticket)
    visible = {"run_id": message.run_id, "iteration": message.iteration}
    kwargs = visible | {"step": message.step, "ticket": message.ticket, "format": MESSAGE_FORMAT}
    envelope = {
        "sent": now,  # first, where unclaimed.lua looks for it
        "body": base64.b64encode(to_json([[], kwargs | flags, {}])),
        "content-encoding": "utf-8",
        "content-type": "application/json",
        "headers": {
            "lang": "py",
            "task": f"redraft.{message.kind}",
            "id": own_id,
            "root_id": message.root or task_id(message.run_id, 1, 0),
            "parent_id": message.parent,
            "argsrepr": "()",
            "kwargsrepr": repr(visible),
            "ignore_result": True,
        },
        "properties": {
            "body_encoding": "base64",
            "delivery_tag": f"{STEP_TAG_PREFIX}{own_id}@{now}",
            "delivery_info": {"exchange": "", "routing_key": QUEUE},
            "priority": lane,
        },
    }
    return "LPUSH", keys.lane(lane), to_json(envelope)


class Taken(NamedTuple):
    lane: int
    body: bytes
    tag: bytes | None = None
    """Its name in the record of unacknowledged messages. A step is not recorded."""
    tries: int = 1
    task_id: bytes = b""


class Inbox(Part):
    digest = ""
    """Of this worker's catalog. Steps that others leave to such workers come first."""

    def wait(self, lane: int) -> bool:
        """Whether a message came to the lane within a second. Follow it by take() or put_back().

        A script cannot block, and BRPOP hands the only copy to a connection that may be dead. This
        moves the message aside within Redis, which wakes one waiting worker and not all of them.
        Any worker's next take() returns it to the head of its lane.
        """
        if lane == HANDED_OVER:
            return self._redis.call("BLPOP", keys.bell(self.digest), WAIT_SECONDS) is not None
        move = ("BLMOVE", keys.lane(lane), keys.offered(lane), "RIGHT", "LEFT", WAIT_SECONDS)
        return self._redis.call(*move) is not None

    def take(self, order: Sequence[int], most: int) -> tuple[list[Taken], bool]:
        """The oldest messages of these lanes in turn, and whether more are waiting."""
        request = {"order": order, "digest": self.digest, "most": most}
        left, found = self._redis.script("take", request)
        return [Taken(*each) for each in found], left > 0

    def put_back(self) -> None:
        """Leave what wait() found to another worker."""
        self.take((), 0)

    def renew(self, tags: Sequence[str]) -> None:
        """Their worker is alive, so these messages are not to be delivered again yet."""
        if pairs := [part for tag in tags for part in (self._redis.now(), tag)]:
            self._redis.call("ZADD", f"{keys.UNACKED}:index", "XX", *pairs)

    def forget(self, tag: bytes) -> None:
        """Drop the record of a message that will never be acknowledged."""
        commands = [("HDEL", keys.UNACKED, tag), ("ZREM", f"{keys.UNACKED}:index", tag)]
        self._redis.call_all([*commands, ("HDEL", keys.TRIES, tag)])
