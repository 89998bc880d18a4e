"""Every Redis key that Redraft uses. Celery adds `_kombu.*`. Scripts write `$DUE` for DUE.

A "member" is a StepMessage as JSON. From its commit until its outcome, a step's member is in
one of: sent (its message is in a lane), DUE, LEASES, or a set named in PARKED. A parked step that
is to look again by itself is in DUE too.
"""

from typing import NamedTuple

from redraft.schemas.message import QUEUE
from redraft.schemas.teams import team_of


class Family(str):
    """The prefix of one kind of key. Calling it with an id names one key."""

    def __call__(self, name: str | int) -> str:
        return f"{self}{name}"


FORMAT = "redraft:format"  # string: the format of all that is stored; see migration.py
SWEEP = "redraft:sweep"  # hash: the last sweep, until when leases are spared, and `up_since`

# Runs
run = Family("redraft:run:")  # hash: version, status, state, records, `event:N`; and a channel
recipe = Family("redraft:recipe:")  # hash: body, and users (the open runs that need it)
# String: the file with this SHA-256. + `:text`, a PDF's text. + `:holders`, a zset: run id, or a
# submitter's token -> until when it needs the file.
attachment = Family("redraft:attachment:")
celery_result = Family("celery-task-meta-")  # string, and a channel: Celery's own, for one task
RUNS = "redraft:runs"  # zset: run id -> created
TIMERS = "redraft:timers"  # zset: run id -> its deadline, or the end of its wait
EXPIRY = "redraft:expiry"  # zset: "status run_id" -> when to drop its index entries
ENDINGS = "redraft:endings"  # stream: runs that have ended, while some worker traces

# Fields of a run's hash that are no part of the full run, and are read only when asked for
ASIDE = "~"
TERMS_FIELD = "~terms"  # what a search finds it by
OPTIONS_FIELD = "~options"  # what a rerun needs; a batch's hash has one too
SUMMARY_FIELD = "~summary"  # what its `batch.ended` webhook sends
ATTEMPT_FIELD = "~attempt:"  # + step and ticket: one model call
PART_FIELD = "~part:"  # + a hash: one message of a prompt
COPY_FIELD = "~copy:"  # + the id of a run that was given its text
RESULT_FIELD = "~result:"  # + a task id: a Celery result that holds its text

# Steps
sent = Family("redraft:sent:")  # zset: member -> when its message was put in that lane
offered = Family("redraft:offered:")  # list: that lane's messages that have just woken a worker
DUE = "redraft:due"  # zset: member -> when to publish it (back-off)
LEASES = "redraft:leases"  # zset: member -> when its claim runs out
PARKED = "redraft:parked"  # hash: member -> the gate lane or other set that it waits in
gate = Family("redraft:gate:")  # hash: a model's pacing and health; + `:LANE`, a zset of members
GATES = "redraft:gates"  # set: gates that have steps waiting
HANDED_OVER = "redraft:handed-over"  # zset: members that a worker has left to others
left_to = Family("redraft:for:")  # + `:LANE`, list: messages for the workers with this digest
bell = Family("redraft:bell:")  # list: a token that wakes one of those workers
takers = Family("redraft:takers:")  # set: workers that began on this task, and never came through
UNACKED = "redraft:unacked"  # with :index and :mutex, kombu's record of entry tasks in progress
TRIES = f"{UNACKED}:tries"  # hash: how often each of those has been taken

# Batches
batch = Family("redraft:batch:")  # hash: its settings, cost and counts by status
# Hash: row index -> how often it was restarted; a mark on each deleted row's run id; and for a kept
# row, `kept:INDEX` -> "STATUS RUN_ID [follows]" and `run:RUN_ID` -> its index.
batch_tries = Family("redraft:batch-tries:")
# Hash: `layout`; row index -> its line; `kept:INDEX` -> its copy; `settled:N` if skipped.
batch_sheet = Family("redraft:batch-sheet:")
batch_followers = Family("redraft:batch-followers:")  # set: batches that kept an open row of it
batch_calls = Family("redraft:batch-calls:")  # set: members in flight, while it has a cost limit
batch_held = Family("redraft:batch-held:")  # zset: members of the rows that may not start yet
BATCHES = "redraft:batches"  # zset: batch id -> created
BATCH_EXPIRY = "redraft:batch-expiry"  # zset: batch id -> last activity plus the retention
HOLDING = "redraft:holding"  # set: batches whose rows wait for their turn
MIGRATED = "redraft:migrated"  # set: batches that Redraft 0.1 stored
MIGRATED_RECIPES = "redraft:migrated-recipes"  # string: the named recipes in those batches' ids
KEEPING = "redraft:keeping"  # set: batches that have kept a row of an earlier one
RESTLESS = "redraft:restless"  # set: batches that may yet have a `batch.ended` webhook to send

# The fleet
WORKERS = "redraft:fleet:workers"  # hash: name -> WorkerInfo
CATALOG = "redraft:fleet:catalog"  # string: the Catalog of the live workers together
OFFERS = "redraft:fleet:offers"  # hash: digest -> the Catalog of the workers that name it
OFFERS_SEEN = "redraft:fleet:offers-seen"  # zset: digest -> the last heartbeat that named it
DEAD_LETTERS = "redraft:dead-letters"  # list of DeadLetter, newest first
RETIREMENTS = "redraft:retirements"  # hash: model -> the day that its provider will withdraw it
TOTALS = "redraft:totals"  # hash of counters

# Teams and trust
TOKENS = "redraft:tokens"  # hash: a secret's SHA-256 -> its Token
TOKEN_NAMES = "redraft:token-names"  # hash: name -> that SHA-256
usage_teams = Family("redraft:usage:")  # set: who used anything that month; the operator is ""
LEDGERS = "redraft:ledgers"  # zset: a Ledger as JSON -> when a text last passed
TRUST_DUE = "redraft:trust-due"  # hash: a Ledger as JSON -> a count of its notes, until settled

# Clients
class_questions = Family("redraft:class:")  # channel: texts for an `output_type` to judge
class_answer = Family("redraft:class-answer:")  # list, briefly: the fault that it found in one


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


def lane(number: int) -> str:
    """List: Celery's own queue for one priority, under kombu's name for it."""
    return f"{QUEUE}\x06\x16{number}" if number else QUEUE


def usage(month: str, team: str | None) -> str:
    """Hash: "counter [day, recipe, model]" -> its sum; and `spent`, the month's whole cost."""
    return f"redraft:usage:{month}:{team or ''}"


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
