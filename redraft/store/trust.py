"""Counting the verdicts that runs have noted, releasing what may go, and reporting on it.

Whoever replies does it at once, and every sweeper does what a crash has left undone.
"""

from collections.abc import Iterator, Sequence
from datetime import UTC, datetime
from functools import reduce
from typing import Any

from pydantic_core import from_json, to_json

from redraft.dispatcher import error_rate, sampling, signals
from redraft.dispatcher.error_rate import Trial
from redraft.dispatcher.sampling import Backing, Entry
from redraft.schemas.teams import id_seen_by
from redraft.schemas.trust import Recall, Trust, VersionTrust
from redraft.store import keys
from redraft.store.connection import Command, Guard, Part
from redraft.store.ledger import Ledger, read
from redraft.store.runs import Runs

AT_ONCE = 250
"""Texts of a line. Well above `max_unanswered`, and few enough that a reply stays quick."""
IDLE_SECONDS = 400 * 86_400
"""Evidence that nothing has added to for this long is dropped. No wait is as long."""
MOST_RECALLED = 200_000
MOST_SEARCHED, MOST_SHOWN, POINTS = 10_000, 200, 60
_RIGHT, _WRONG = ".", "x"


class Ledgers(Part):
    def settle_due(self) -> None:
        for name in self._redis.call("HRANDFIELD", keys.TRUST_DUE, 100):
            self.settle(Ledger(*from_json(name)))

    def settle(self, ledger: Ledger) -> None:
        """It stays due until a look at it has found nothing to do."""
        name, released = to_json(ledger).decode(), 0
        while released < AT_ONCE and (notes := self._redis.call("HGET", keys.TRUST_DUE, name)):
            reading = read(self._redis, ledger)
            members = self._redis.call("ZRANGE", ledger.keys.line, 0, AT_ONCE - 1)
            line = [Entry(*from_json(member)) for member in members]
            if commands := self._counting(ledger, reading.evidence, line):
                self._redis.atomic(*commands, guard=reading.guard)
            elif going := list(sampling.going(reading.evidence, line)):
                self._release(going, reading.guard)
                released += len(going)
            else:
                done = [("HDEL", keys.TRUST_DUE, name), *self._keeping(ledger)]
                self._redis.atomic(*done, guard=Guard(keys.TRUST_DUE, {name: notes}))
                return

    def _version(self, ledger: Ledger, seen_by: str | None) -> VersionTrust:
        own, (evidence, unanswered, _) = ledger.keys, read(self._redis, ledger)
        trial, limit = evidence.trial, ledger.max_wrong
        shared, mine = ("passed", "reviewed", "wrong", "released"), ("waiting", "ended_at")
        (first, waiting, ended_at, *counts), marks, recalled = self._redis.call_all(
            [
                ("HMGET", own.counts, "first_passed_at", *map(ledger.field, mine), *shared),
                ("GETRANGE", own.marks, trial.began, trial.counted),
                ("ZRANGE", own.recalled, 0, -1),
            ]
        )
        ids = [id_seen_by(seen_by, run_id) for _, run_id in sorted(map(from_json, recalled))]
        recall = ended_at and Recall(at=datetime.fromtimestamp(float(ended_at), UTC), run_ids=ids)
        bounds = _bounds(trial, marks.decode())
        totals: dict[str, Any] = dict(zip(shared, (int(n or 0) for n in counts), strict=True))
        return VersionTrust(
            **ledger._asdict(),
            **totals,
            state="trusted" if trial.trusted else "earning" if limit else "measuring",
            wrong_at_most=bounds[-1][1],
            waiting=int(waiting or 0),
            unanswered=unanswered + evidence.lapsed,
            counted=trial.verdicts,
            counted_against=trial.wrong,
            needed=trial.needed(trial.wrong / (trial.verdicts or 1)),
            needed_at_least=trial.needed(0),
            bounds=bounds,
            recall=recall,
            first_passed_at=datetime.fromtimestamp(float(first or 0), UTC),
        )

    def report(self, recipe: str | None, team: str | None) -> Trust:
        """Of limits that share their verdicts: the last used, and any that still needs a person."""
        names = self._redis.call("ZREVRANGE", keys.of_team(keys.LEDGERS, team), 0, MOST_SEARCHED)
        ledgers = (Ledger(*from_json(name)) for name in names)
        versions, seen = list[VersionTrust](), set[str]()
        for ledger in [each for each in ledgers if recipe in (None, each.recipe)][:MOST_SHOWN]:
            version = self._version(ledger, team)
            if ledger.keys.counts not in seen or version.waiting or version.recall:
                versions.append(version)
            seen.add(ledger.keys.counts)
        return Trust(versions=sorted(versions, key=lambda v: v.first_passed_at, reverse=True))

    def _counting(self, ledger: Ledger, known: Backing, line: Sequence[Entry]) -> list[Command]:
        """Nothing, if nothing can be counted."""
        own = ledger.keys
        # What was counted under another limit, or under none.
        others = self._redis.call("GETRANGE", own.marks, known.trial.counted, -1).decode()
        trial = reduce(Trial.after, (mark == _WRONG for mark in others), known.trial)
        evidence, marks, left = sampling.count(known._replace(trial=trial), line)
        done = set(line).difference(left)
        done.update(text for text, _ in sampling.going(evidence, left) if text.fate != "open")
        if not (done or others):
            return []
        checks = sum(text.spot_check for text in done)
        commands: list[Command] = [
            ("HSET", own.counts, ledger.field("evidence"), to_json(evidence)),
            ("HINCRBY", own.counts, "turn", 1),
            ("HINCRBY", own.counts, ledger.field("unanswered"), -checks),
            ("APPEND", own.marks, "".join(_WRONG if wrong else _RIGHT for wrong in marks)),
            *(("ZREM", own.line, to_json(text)) for text in done),
        ]
        if known.trial.trusted and evidence.trial.began != known.trial.began:
            commands += [
                ("HSET", own.counts, ledger.field("ended_at"), self._redis.now()),
                ("ZUNIONSTORE", own.recalled, 1, own.released),
                ("UNLINK", own.released),
            ]
        doubtful = f"({evidence.trial.doubtful_from}"
        return [*commands, ("ZREMRANGEBYSCORE", own.released, "-inf", doubtful)]

    def _release(self, going: Sequence[tuple[Entry, int]], guard: Guard) -> None:
        runs, places = Runs(self._redis), {(text.run_id, text.at): place for text, place in going}
        moves = [
            (stored, signals.Release(places[name]))
            for stored in runs.find_all([run_id for run_id, _ in places])
            # Not another run that has since taken its id.
            if (sample := stored.run.sample) and (name := (stored.run.id, sample.at)) in places
        ]
        runs.apply_once(moves, guard)

    def _keeping(self, ledger: Ledger) -> Iterator[Command]:
        idle = self._redis.now() - IDLE_SECONDS
        yield from (("EXPIRE", key, IDLE_SECONDS) for key in ledger.keys)
        yield "ZREMRANGEBYRANK", ledger.keys.released, 0, -MOST_RECALLED - 1
        yield from (("ZREMRANGEBYSCORE", index, "-inf", idle) for index in ledger.indexes)


def _bounds(trial: Trial, marks: str) -> list[tuple[int, float]]:
    """A bound that holds at any time holds for good, so once within the limit it stays there."""
    sizes = {round(trial.verdicts * point / POINTS) for point in range(POINTS + 1)}
    bounds = []
    for size in sorted(sizes):
        bound = round(error_rate.wrong_at_most(size, marks.count(_WRONG, 0, size)), 5)
        earned = trial.trusted_from is not None and trial.began + size >= trial.trusted_from
        bounds.append((size, min(bound, trial.limit or 1) if earned else bound))
    return bounds
