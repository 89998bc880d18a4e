"""Every Redis key that Redraft uses. Celery adds `_kombu.*` and `celery-task-meta-*`.

A "member" is a StepMessage as JSON. From its commit until its outcome, a step's member is in
one of: sent (its message is in a lane), DUE, LEASES, or a set named in PARKED. A parked step that
is to look again by itself is in DUE too.
"""

from typing import NamedTuple

from redraft.schemas.message import QUEUE
from redraft.schemas.teams import team_of

FORMAT = "redraft:format"  # string: the format of all that is stored; see migration.py
DUE = "redraft:due"  # zset: member -> when to publish it (back-off)
LEASES = "redraft:leases"  # zset: member -> when its claim runs out
PARKED = "redraft:parked"  # hash: member -> the gate lane or other set that it waits in
GATES = "redraft:gates"  # set: gates that have steps waiting
TIMERS = "redraft:timers"  # zset: run id -> its deadline, or the end of its wait
EXPIRY = "redraft:expiry"  # zset: "status run_id" -> when to drop its index entries
RUNS = "redraft:runs"  # zset: run id -> created
BATCHES = "redraft:batches"  # zset: batch id -> created
BATCH_EXPIRY = "redraft:batch-expiry"  # zset: batch id -> last activity plus the retention
HOLDING = "redraft:holding"  # set: batches whose rows wait for their turn
MIGRATED = "redraft:migrated"  # set: batches that Redraft 0.1 stored
KEEPING = "redraft:keeping"  # set: batches that have kept a row of an earlier one
RESTLESS = "redraft:restless"  # set: batches that may yet have a `batch.ended` webhook to send
CATALOG = "redraft:fleet:catalog"  # string: the Catalog of the live workers together
OFFERS = "redraft:fleet:offers"  # hash: digest -> the Catalog of the workers that name it
OFFERS_SEEN = "redraft:fleet:offers-seen"  # zset: digest -> the last heartbeat that named it
HANDED_OVER = "redraft:handed-over"  # zset: members that a worker has left to others
WORKERS = "redraft:fleet:workers"  # hash: name -> WorkerInfo
DEAD_LETTERS = "redraft:dead-letters"  # list of DeadLetter, newest first
UNACKED = "redraft:unacked"  # with :index and :mutex, kombu's record of entry tasks in progress
RETIREMENTS = "redraft:retirements"  # hash: model -> the day that its provider will withdraw it
ENDINGS = "redraft:endings"  # stream: runs that have ended, while some worker traces
LEDGERS = "redraft:ledgers"  # zset: a Ledger as JSON -> when a text last passed
TRUST_DUE = "redraft:trust-due"  # hash: a Ledger as JSON -> a count of its notes, until settled
TOKENS = "redraft:tokens"  # hash: a secret's SHA-256 -> its Token
TOKEN_NAMES = "redraft:token-names"  # hash: name -> that SHA-256
TOTALS = "redraft:totals"  # hash of counters
SWEEP = "redraft:sweep"  # hash: the last sweep, until when leases are spared, and `up_since`

# Fields of a run's hash that are no part of the full run, and are read only when asked for.
ASIDE = "~"
TERMS_FIELD = "~terms"  # what a search finds it by
OPTIONS_FIELD = "~options"  # what a rerun needs; a batch's hash has one too
ATTEMPT_FIELD = "~attempt:"  # + step and ticket: one model call
PART_FIELD = "~part:"  # + a hash: one message of a prompt
COPY_FIELD = "~copy:"  # + the id of a run that was given its text
RESULT_FIELD = "~result:"  # + a task id: a Celery result that holds its text


def run(run_id: str) -> str:
    """Hash: version, status, state (the Run), its records and `event:N`. Also a pub/sub channel."""
    return f"redraft:run:{run_id}"


def of_team(index: str, team: str | None) -> str:
    """That team's own copy of an index, with only its entries. With no team, everyone's."""
    return f"{index}@{team}" if team else index


def listing(stored_id: str, *indexes: str) -> list[str]:
    """Every copy of these indexes that has this run or batch."""
    team = team_of(stored_id)
    return [*indexes, *(of_team(index, team) for index in indexes if team)]


def runs_with(status: str | None) -> str:
    """Zset: run id -> created. With no status, every run."""
    return f"{RUNS}:{status}" if status else RUNS


def recipe(recipe_hash: str) -> str:
    """Hash: body, and users (the open runs that need it)."""
    return f"redraft:recipe:{recipe_hash}"


class AttachmentKeys(NamedTuple):
    data: str  # string: the file
    text: str  # string: a PDF's text
    holders: str  # zset: run id, or a submitter's token -> until when it needs the file


def attachment(sha256: str) -> AttachmentKeys:
    key = f"redraft:attachment:{sha256}"
    return AttachmentKeys(key, f"{key}:text", f"{key}:holders")


class TrustKeys(NamedTuple):
    counts: str  # hash: counters, each limit's Backing, and `turn`, which counting raises
    marks: str  # string: a character for each verdict that is counted
    line: str  # zset: Entry -> when it passed, until it is counted or released
    released: str  # zset: [when it passed, run id] -> its place among the verdicts
    recalled: str  # zset: `released` as it was when trust last ended


def trust(digest: str, limit: float | None) -> TrustKeys:
    key = f"redraft:trust:{digest}"
    own = (f"{key}:{name}:{limit}" for name in ("line", "released", "recalled"))
    return TrustKeys(key, f"{key}:marks", *own)


def usage(month: str, team: str | None) -> str:
    """Hash: "counter [day, recipe, model]" -> its sum; and `spent`, the month's whole cost."""
    return f"redraft:usage:{month}:{team or ''}"


def usage_teams(month: str) -> str:
    """Set: the teams that used anything. The operator is ""."""
    return f"redraft:usage:{month}"


def celery_result(task_id: str) -> str:
    """String, and a pub/sub channel: Celery's own, for one task's result."""
    return f"celery-task-meta-{task_id}"


def lane(number: int) -> str:
    """List: Celery's own queue for one priority, under kombu's name for it."""
    return f"{QUEUE}\x06\x16{number}" if number else QUEUE


def offered(number: int) -> str:
    """List: messages of that lane that have woken a worker, for the moment until it takes one."""
    return f"redraft:offered:{number}"


def sent(number: int) -> str:
    """Zset: member -> when its message was put in that lane."""
    return f"redraft:sent:{number}"


def gate(model: str) -> str:
    """Hash: one model's pacing and health. `<gate>:<lane>` is a zset of the members that wait."""
    return f"redraft:gate:{model}"


def model_of(gate_key: str) -> str:
    return gate_key.removeprefix(gate(""))


def own_lane(digest: str, number: int) -> str:
    """List: messages of that lane which are left to the workers with this catalog."""
    return f"redraft:for:{digest}:{number}"


def own_bell(digest: str) -> str:
    """List: a token that wakes one of those workers."""
    return f"redraft:for:{digest}:bell"


def class_questions(name: str) -> str:
    """A pub/sub channel: the texts that a client's `output_type` is to judge."""
    return f"redraft:class:{name}"


def class_answer(token: str) -> str:
    """List, for a few seconds: the fault that the class found in one text."""
    return f"redraft:class-answer:{token}"


def batch(batch_id: str) -> str:
    """Hash: its settings, cost and counts by status."""
    return f"redraft:batch:{batch_id}"


def batch_tries(batch_id: str) -> str:
    """Hash: row index -> how often it was restarted; a mark on each deleted row's run id; and for
    a kept row, `kept:INDEX` -> "STATUS RUN_ID [follows]" and `run:RUN_ID` -> its index."""
    return f"redraft:batch-tries:{batch_id}"


def batch_sheet(batch_id: str) -> str:
    """Hash: `layout`; row index -> its line; `kept:INDEX` -> its copy; `settled:N` if skipped."""
    return f"redraft:batch-sheet:{batch_id}"


def batch_followers(batch_id: str) -> str:
    """Set: the later batches that kept a row of this one while its run was open."""
    return f"redraft:batch-followers:{batch_id}"


def of_batch(batch_id: str) -> dict[str, str]:
    """For the scripts that keep and forget rows."""
    own = {"batch": batch(batch_id), "tries": batch_tries(batch_id), "sheet": batch_sheet(batch_id)}
    return {"id": batch_id, "run": run(""), "keeping": KEEPING, **own}


def takers(run_id: str, step: int, ticket: int) -> str:
    """Set: the workers that began on a step that was sent again, and have not come through."""
    return f"redraft:takers:{step}.{ticket}:{run_id}"


def batch_calls(batch_id: str) -> str:
    """Set: members of its rows' model calls in flight, while it has a cost limit."""
    return f"redraft:batch-calls:{batch_id}"


def batch_held(batch_id: str) -> str:
    """Zset: members of the rows that may not start yet."""
    return f"redraft:batch-held:{batch_id}"


def watcher(token: str) -> str:
    """Pub/sub channel that wakes one client's listening thread."""
    return f"redraft:watcher:{token}"
