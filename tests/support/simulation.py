"""Drives the pure dispatcher as workers and people would, with no Redis and no clock."""

from redraft.dispatcher import advance, signals
from redraft.schemas.calls import Failure, Spend, Verdict
from redraft.schemas.records import Records
from redraft.schemas.request import Reply
from redraft.schemas.result import Review
from redraft.schemas.state import Rules, Run
from redraft.store import results

DEFAULTS = {
    "max_iterations": 5,
    "max_repeats": 2,
    "patience": 2,
    "max_attempts": 4,
    "max_steps": 100,
    "critics": [("editor", 8)],
    "checked": True,
    "wait_seconds": 60,
}
SPEND = Spend(input_tokens=10, output_tokens=5, cost_usd=0.25)


def checks(failed=0, total=2):
    return [Review(source=f"c{n}", passed=n >= failed, feedback="too long") for n in range(total)]


class Simulation:
    def __init__(self, draft=None, **rules):
        rules = Rules(**{**DEFAULTS, **rules}, given_draft=draft is not None)
        self.run = Run(
            id="r",
            request_hash="",
            recipe_hash="",
            recipe_name="",
            rules=rules,
            retention_seconds=1,
        )
        self.now, self.events, self.records = 1000.0, [], {"brief:0": b"{}"}
        self.send(signals.Start(draft))

    def send(self, signal):
        """Every state passes through JSON, as it does between workers."""
        stored = self.run.model_dump_json()
        move = advance(self.run, signal, self.now)
        assert self.run.model_dump_json() == stored, "advance changed the run it was given"
        if move:
            self.run = Run.model_validate_json(move.run.model_dump_json())
            self.events += move.events
            self.records |= move.records
        return move

    @property
    def due(self):
        return [step.kind for step in self.run.steps]

    @property
    def full(self):
        return results.full_run(self.run, Records(self.records))

    @property
    def ending(self):
        return self.run.status, self.run.reason

    def claim(self, step=None):
        step = step or next(step for step in self.run.steps if step.owner is None)
        self.send(signals.Claim(step.id, step.ticket, step.iteration, "worker"))
        return {"step": step.id, "ticket": step.ticket}

    def do(self, product, spend=SPEND, **fields):
        return self.send(signals.Outcome(product, spend=spend, **fields, **self.claim()))

    def write(self, text, *scores, failed=0, unmet=()):
        """One draft, then a verdict from each critic."""
        self.do(signals.Checked(text, checks(failed)))
        for score in scores:
            self.do(Verdict(feedback="More.", unmet=list(unmet), score=score))

    def fail(self, kind, **fields):
        return self.do(Failure(kind=kind, cause=kind, **fields), spend=None)

    def reply(self, action, text=None, reviews=()):
        reply = Reply(wait_id=self.run.wait.id, action=action, text=text)
        return self.send(signals.Replied(reply, reviews))
