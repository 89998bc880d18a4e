"""A step as Celery's protocol 2 has it on Redis.

It is built here, not by Celery, so that the commit can push it in the same script as the state:
no crash can fall between the two, and a client needs no Celery to start a run.
"""

import base64

from pydantic_core import from_json, to_json

from redraft.schemas.base import MESSAGE_FORMAT
from redraft.schemas.message import QUEUE, StepMessage, task_id
from redraft.schemas.state import Run, Step
from redraft.store import keys
from redraft.store.connection import Command

STEP_TAG_PREFIX = "step:"


def member_of(run: Run, step: Step) -> bytes:
    return to_json(StepMessage.of(run, step))


def message_of(member: bytes) -> StepMessage:
    return StepMessage(*from_json(member))


def push(message: StepMessage, lane: int, now: float, **flags: bool) -> Command:
    """`flags` join its arguments."""
    own_id = task_id(message.run_id, message.step, message.ticket)
    kwargs = {
        "run_id": message.run_id,
        "iteration": message.iteration,
        "step": message.step,
        "ticket": message.ticket,
        "format": MESSAGE_FORMAT,
        **flags,
    }
    envelope = {
        "sent": now,  # first, where unclaimed.lua looks for it
        "body": base64.b64encode(to_json([[], kwargs, {}])),
        "content-encoding": "utf-8",
        "content-type": "application/json",
        "headers": {
            "lang": "py",
            "task": f"redraft.{message.kind}",
            "id": own_id,
            "root_id": message.root or task_id(message.run_id, 1, 0),
            "parent_id": message.parent,
            "argsrepr": "()",
            "kwargsrepr": repr({"run_id": message.run_id, "iteration": message.iteration}),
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
