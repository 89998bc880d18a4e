"""Bringing a store of Redraft 0.1 (formats 1 and 2) to today's format. Nothing else reads them.

Each run and batch is converted by one compare-and-set, and the store is marked last. So it needs
no lock: any number of processes may do it at once, and any may be killed at any point.

It works on plain JSON. A field that is new and has a default needs nothing here.
"""

import hashlib
import json
import re
import threading
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from datetime import datetime
from functools import cache
from typing import get_args

from pydantic import ValidationError

from redraft.errors import SettingsError, UnknownFormat, to_stderr
from redraft.schemas import records as r
from redraft.schemas.base import FORMAT_VERSION
from redraft.schemas.fleet import Catalog
from redraft.schemas.result import Status
from redraft.store import keys
from redraft.store.batches import CHUNK, Batches, pieces
from redraft.store.connection import Change, Command, Connection, Guard, Json, present, setting
from redraft.store.fleet import WORKER_SILENCE_SECONDS
from redraft.store.search import terms_of

OLD_WORKERS, OLD_CATALOG, OLD_RUNS = "redraft:workers", "redraft:catalog", "redraft:runs-2"
_OLD_KEYS = [OLD_WORKERS, "redraft:catalogs", "redraft:catalogs-seen", OLD_RUNS]
_OLD_KEYS += [f"{OLD_RUNS}:{status}" for status in get_args(Status)]

_UPGRADE = "none from here, since this store now needs Redraft 0.2: upgrade this client"
_CLOSED_CATALOG = json.dumps(
    {
        "recipes": {name: {"name": name} for name in ("write", "tweet", "essay", "describe")},
        "default_model": "local",
        "allowed_models": [_UPGRADE],
        "retention_seconds": 1,
        **{name: {} for name in ("models", "tools", "sources", "ceilings")},
        **{name: [] for name in ("check_types", "webhook_hosts")},
    }
).encode()
"""Left where 0.1 looks for its catalog, so that a forgotten client cannot store a run."""

_one_thread = threading.Lock()


def ensure(redis: Connection) -> None:
    """Return once the store is in today's format."""
    while _is_due(redis):
        with _one_thread:
            if _is_due(redis):
                _migrate(redis)


def _is_due(redis: Connection) -> bool:
    """It is due again if an old worker has since started, which replaces the closed catalog."""
    marked, old_catalog = redis.call("MGET", keys.FORMAT, OLD_CATALOG)
    if int(marked or 0) > FORMAT_VERSION:
        raise UnknownFormat(
            f"Redis at {redis.address.shown} holds runs in format {int(marked)}, and this release "
            f"reads format {FORMAT_VERSION}. Nothing was changed. Upgrade Redraft here."
        )
    return int(marked or 0) < FORMAT_VERSION or old_catalog != _CLOSED_CATALOG


def _migrate(redis: Connection) -> None:
    _refuse_old_workers(redis)
    # Every script here begins by deleting, after which even a full Redis lets it write. Otherwise
    # such a store could not be opened to make room in it.
    closing = ("SET", OLD_CATALOG, _CLOSED_CATALOG.decode())
    redis.atomic(("DEL", keys.FORMAT), *_catalog(redis), closing)
    # In that order, since it is the way in which an old client may still move a run.
    runs = redis.names("ZRANGE", OLD_RUNS, 0, -1) + redis.names("ZRANGE", keys.RUNS, 0, -1)
    batches = redis.names("ZRANGE", keys.BATCHES, 0, -1)
    if runs or batches:
        to_stderr(f"Upgrading the store to format {FORMAT_VERSION}. It is safe to interrupt.")
    for run_ids in _with_progress(runs, "runs"):
        while run_ids:  # one that changes meanwhile is read again
            run_ids = _convert_runs(redis, run_ids)
    for batch_ids in _with_progress(batches, "batches"):
        for batch_id in batch_ids:
            _convert_batch(redis, batch_id)
    redis.atomic(("UNLINK", *_OLD_KEYS), ("SETNX", keys.FORMAT, FORMAT_VERSION))
    if runs or batches:
        to_stderr(f"The store is upgraded (runs: {len(runs):,}, batches: {len(batches):,}).")


def _refuse_old_workers(redis: Connection) -> None:
    """One that was killed is still listed for a while, but beats no more."""
    first, say_once = _heartbeats(redis), cache(to_stderr)
    while beats := _heartbeats(redis):
        if alive := [name for name, at in beats.items() if at != first.get(name)]:
            raise SettingsError(
                f"A worker of an older Redraft is still running on {redis.address.shown}: "
                f"{', '.join(alive)}. Stop that worker, or the redraft command that started it, "
                "and try again. Its runs are kept, and go on after the upgrade."
            )
        say_once(f"Waiting to see whether the older worker {', '.join(beats)} has stopped.")
        time.sleep(0.2)


def _heartbeats(redis: Connection) -> dict[str, float]:
    since = redis.now() - WORKER_SILENCE_SECONDS
    workers = map(json.loads, redis.call("HVALS", OLD_WORKERS))
    seen = {each["name"]: datetime.fromisoformat(each["seen_at"]).timestamp() for each in workers}
    return {name: at for name, at in seen.items() if at > since}


def _convert_runs(redis: Connection, run_ids: Sequence[str]) -> list[str]:
    """Returns those that changed after they were read."""
    changes = {}
    for run_id, fields in _read_runs(redis, run_ids).items():
        try:
            if commands := list(_run(fields)):
                changes[run_id] = _guarded(keys.run(run_id), fields, "version", commands)
        except (ValueError, LookupError, TypeError):  # it must not keep all the others locked away
            to_stderr(f"Run {run_id!r} is damaged, so it is left as it was.")
    return redis.atomic_all(changes)


def _read_runs(redis: Connection, run_ids: Sequence[str]) -> dict[str, Json]:
    """Of those that are there, only the fields that are needed: drafts and calls can be large."""
    aside = (keys.TERMS_FIELD, keys.OPTIONS_FIELD)
    needed = ("version", "state", "snapshot", "reply", r.BRIEF(), r.DRAFT(1), *aside)
    wanted = [
        [name for name in map(bytes.decode, names) if name.startswith(needed)] or ["state"]
        for names in redis.call_all([("HKEYS", keys.run(run_id)) for run_id in run_ids])
    ]
    reads = [("HMGET", keys.run(i), *names) for i, names in zip(run_ids, wanted, strict=True)]
    found = zip(run_ids, map(present, wanted, redis.call_all(reads)), strict=True)
    return {run_id: fields for run_id, fields in found if "state" in fields}


def _run(fields: Mapping[str, bytes]) -> Iterator[Command]:
    run, brief = json.loads(fields["state"]), json.loads(fields[r.BRIEF()])
    if run["format"] >= FORMAT_VERSION:
        return
    heads = [name for name in fields if name == "state" or name.startswith("snapshot")]
    new = {name: _head(json.loads(fields[name]), fields) for name in heads}
    new["version"] = str(int(fields["version"]) + 1)
    if keys.TERMS_FIELD not in fields:
        new[keys.TERMS_FIELD] = terms_of(brief["task"], brief["inputs"], brief["metadata"])
    if keys.OPTIONS_FIELD not in fields and (options := _options(run, brief, fields)):
        new[keys.OPTIONS_FIELD] = options
    yield setting(keys.run(run["id"]), new)
    for index in (keys.RUNS, keys.runs_with(run["status"])):
        yield "ZADD", index, repr(run["created_at"]), run["id"]


def _head(run: Json, fields: Mapping[str, bytes]) -> str:
    """Of the run itself, or of the snapshot that one of its webhooks sends."""
    run["format"] = FORMAT_VERSION
    run.pop("recipe_format", None)
    for iteration, *shortfall in run.pop("shortfalls", []):
        run["drafts"][iteration - 1][6:] = shortfall
    if run["reason"] == "approved":
        last = json.loads(fields.get(r.REPLY(run["replies"]), "{}"))
        signed = (last.get("kind"), last.get("action")) == ("approval", "approve")
        run["approved_by"] = "person" if signed else "judges"
    return json.dumps(run, ensure_ascii=False, separators=(",", ":"))


def _options(run: Json, brief: Json, fields: Mapping[str, bytes]) -> str | None:
    """What a rerun needs. Format 1 kept only a hash of the request, which tells whether it named
    its recipe and overrode nothing."""
    options = {"recipe": run["recipe_name"], "on_question": run["rules"]["on_question"]}
    draft = json.loads(fields[r.DRAFT(1)]) if run["rules"]["given_draft"] else None
    request = {**brief, **options, "priority": run["priority"], "draft": draft}
    unset = [("recipe", "write"), ("on_question", "wait"), ("priority", "interactive")]
    given = {n: v for n, v in request.items() if v not in (None, {}) and (n, v) not in unset}
    text = json.dumps({**given, "limits": {}, "check types": []}, sort_keys=True)
    guess = hashlib.blake2b(text.encode(), digest_size=12).hexdigest()
    return json.dumps(options) if guess == run["request_hash"] else None


def _convert_batch(redis: Connection, batch_id: str) -> None:
    key, names = keys.batch(batch_id), ["total", "created_at", "stopped", "opened", "outage"]
    batch, sheet = present(names, redis.fields(key, names)), keys.batch_sheet(batch_id)
    if "total" not in batch:
        return
    commands = [("HDEL", key, "outage"), *_findable(redis, batch_id)]
    if not redis.call("HEXISTS", sheet, "layout"):
        layout = [_keep_rows(redis, batch_id, int(batch["total"])), [], False, []]
        commands.append(("HSETNX", sheet, "layout", json.dumps(layout)))
    # Format 2 stored an outage as a pause, beside how often the batch had then been opened.
    if batch.get("stopped") == b"paused" and batch.get("outage", b"") == batch.get("opened"):
        unchanged = Guard(key, {name: batch.get(name) for name in names})
        redis.atomic(commands[0], ("HSET", key, "stopped", "outage"), guard=unchanged)
    redis.atomic(*commands, guard=Guard(key, {"created_at": batch["created_at"]}))


def _findable(redis: Connection, batch_id: str) -> list[Command]:
    """By its command, and by the deletion of a run whose text it reused."""
    derived = re.fullmatch("batch-[0-9a-f]{16}", batch_id)
    commands: list[Command] = [("SADD", keys.MIGRATED, batch_id)] if derived else []
    sheet = keys.batch_sheet(batch_id)
    places = json.loads(redis.call("HGET", sheet, "layout") or "[0, 0, 0, []]")[3]
    names = [f"settled:{place}" for place in places]
    for name, line in present(names, redis.fields(sheet, names)).items():
        if result := json.loads(line)[1]:
            run_id = json.loads(result)["run_id"]
            commands.append(("HSET", keys.batch_tries(batch_id), f"run:{run_id}", name))
    return [*commands, ("SADD", keys.KEEPING, batch_id)] if names else commands


def _keep_rows(redis: Connection, batch_id: str, total: int) -> list[str]:
    """Format 1 kept no table, so it is made from the rows' inputs. Returns its columns."""
    columns: Json = {}
    for rows in pieces(range(total)):
        row_of = dict(zip(Batches(redis).run_ids(batch_id, rows), rows, strict=True))
        changes = {}
        for run_id, fields in _read_runs(redis, list(row_of)).items():
            brief = json.loads(fields[r.BRIEF()])
            cells = ({"task": brief["task"]} if brief["task"] else {}) | brief["inputs"]
            columns |= cells
            keep = ("HSETNX", keys.batch_sheet(batch_id), row_of[run_id], json.dumps([{}, cells]))
            changes[run_id] = _guarded(keys.run(run_id), fields, r.BRIEF(), [keep])
        redis.atomic_all(changes)
    return list(columns)


def _catalog(redis: Connection) -> Iterator[Command]:
    """So that callers are held to the operator's settings until the first new worker starts."""
    body = redis.call("GET", OLD_CATALOG)
    if body in (None, _CLOSED_CATALOG):
        return
    old = json.loads(body)
    current = old.pop("current", {})
    catalog = {
        "keyed": ["gemini", "openai", "local", *old["models"]],
        "reads": {name: [] for name in old["models"]},
        **old,
        **current,
        "recipes": old["recipes"] | current.get("recipes", {}),
    }
    with suppress(ValidationError):
        yield "SETNX", keys.CATALOG, Catalog.model_validate(catalog).model_dump_json()
        yield "SET", keys.MIGRATED_RECIPES, json.dumps(catalog["recipes"])


def _with_progress(ids: Sequence[str], what: str) -> Iterator[Sequence[str]]:
    """Some at a time, with a line of progress each second."""
    said_at = time.monotonic()
    for number, some in enumerate(pieces(ids)):
        if time.monotonic() - said_at > 1:
            said_at = time.monotonic()
            to_stderr(f"Upgrading the store: {number * CHUNK:,} of {len(ids):,} {what}.")
        yield some


def _guarded(key: str, read: Json, name: str, commands: list[Command]) -> Change:
    return Guard(key, {name: read[name]}), [("HDEL", key, ""), *commands]
