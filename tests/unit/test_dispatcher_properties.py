"""Any order of outcomes, failures and duplicates keeps the run's promises."""

import json
import random
from collections import Counter
from contextlib import suppress
from typing import get_args

from hypothesis import given, settings
from hypothesis import strategies as st

from redraft import Conflict, InvalidRequest
from redraft.dispatcher import signals
from redraft.dispatcher.closing import DOUBTFUL, fails_checks
from redraft.dispatcher.ranking import PASSED
from redraft.schemas.calls import Failure, ModelTurn, ToolCall, ToolResult, ToolSpec, Verdict
from redraft.schemas.records import COMPOSED, DRAFT, Caller
from redraft.schemas.request import Reply
from redraft.schemas.result import ENDINGS, Plan, Reason, Review
from redraft.writing.prompts.exchange import ASK
from tests.support.simulation import SPEND, Simulation, checks

TOOLS = [
    ToolSpec(name="look", parameters={}, read_only=True),
    ToolSpec(name="send", parameters={}),
    ToolSpec(name="pay", parameters={}, needs_approval=True),
    ASK,
]
RETRIED = ["unusable", "cut_off", "transient", "crashed", "throttled"]
FINAL = ["quota", "credentials", "policy", "fatal"]
OUTAGE = Failure(kind="transient", cause="an outage, which is as free as a 429")


def some_rules(rng):
    return {
        "max_iterations": rng.randint(1, 6),
        "max_repeats": rng.randint(1, 3),
        "patience": rng.randint(1, 3),
        "max_attempts": rng.randint(1, 4),
        "max_steps": rng.choice([3, 4, 5, 8, 13, 60, 60]),
        "max_tokens": rng.choice([None, None, None, 100]),
        "max_cost_usd": rng.choice([None, None, None, 1.5]),
        "deadline_seconds": rng.choice([None, None, None, 100]),
        "critics": [(f"critic {n}", rng.randint(5, 9)) for n in range(rng.randint(0, 3))],
        "checked": rng.random() < 0.8,
        "plan": rng.random() < 0.3,
        "compose": rng.random() < 0.3,
        "approval": rng.choice([None, None, "passed", "unmet", "always"]),
        "revisions": rng.choice([None, None, 0, 1, 3]),
        "keep": rng.choice(["best", "latest"]),
        "on_question": rng.choice(["wait", "wait", "stop"]),
        "webhook": rng.random() < 0.2,
        "draft": rng.choice([None, None, None, "text 0"]),
        "escalate_after": rng.choice([None, None, 1, 2, 9]),
    }


class World:
    """Workers that crash, stall and repeat themselves, and people who do anything."""

    def __init__(self, rng):
        self.rng, rules = rng, some_rules(rng)
        self.sim, self.rules = Simulation(**rules), rules
        self.has_slow_check = rng.random() < 0.4
        self.uses_tools = rng.random() < 0.4
        self.in_flight, self.sent = [], []
        self.calls, self.billed, self.tool_runs = 0, 0, Counter()
        self.refused, self.approved, self.ending = set(), False, None
        self.allowed_drafts, self.sent_back_at = rules["max_iterations"], 0
        self.escalated = False

    def play(self):
        for _ in range(3_000):
            if self.sim.run.ended and not self.sim.run.steps and not self.in_flight:
                return self.check_the_end()
            self.move()
            self.check()
        raise AssertionError(f"it never ended: {self.sim.run}")

    def move(self):
        rng, sim, roll = self.rng, self.sim, self.rng.random()
        unclaimed = [step for step in sim.run.steps if step.owner is None]
        if roll < 0.15 and self.sent:
            assert sim.send(rng.choice(self.sent)) is None, "a duplicate changed the run"
        elif roll < 0.153:
            sim.send(signals.Cancel())
        elif roll < 0.16:
            sim.send(Caller(task_id=rng.choice("ab")))
        elif roll < 0.18:
            sim.now += 45
            sim.send(signals.Tick())
        elif roll < 0.21 and self.in_flight:  # a lease lapses, and the call may still come back
            step = rng.choice(self.in_flight)
            crashed = Failure(kind="crashed", cause="")
            sim.send(signals.Outcome(crashed, step.id, step.ticket))
        elif sim.run.status == "waiting" and roll < 0.6:
            self.reply()
        elif unclaimed and (roll < 0.6 or not self.in_flight):
            self.claim(rng.choice(unclaimed))
        elif self.in_flight:
            self.finish(self.in_flight.pop(rng.randrange(len(self.in_flight))))

    def claim(self, step):
        sim, before = self.sim, self.sim.run
        claim = signals.Claim(step.id, step.ticket, step.iteration, "worker")
        sim.send(claim)
        self.sent.append(claim)
        if not sim.run.step(step.id, step.ticket):
            return
        self.in_flight.append(step)
        if before.call_of(step):
            self.calls += 1
            usage, rules = before.usage, before.rules
            assert usage.input_tokens + usage.output_tokens < (rules.max_tokens or 1e9)
            assert usage.cost_usd < (rules.max_cost_usd or 1e9)
            assert sim.now < (before.deadline or 1e9)
            assert step.attempts < rules.max_attempts
        if step.kind == "verify":
            assert step.attempts < before.rules.max_attempts
        if step.kind == "act":
            call = next(call for call in before.pending if call.number == step.index)
            self.tool_runs[step.index] += 1
            assert call.wait is None, "it ran without its approval"
            assert call.read_only or self.tool_runs[step.index] == 1

    def finish(self, step):
        run = self.sim.run
        product = self.product(step)
        failure = product if isinstance(product, Failure) else None
        excused = failure is OUTAGE
        throttled = excused or bool(failure and failure.kind == "throttled")
        billed = not throttled and run.call_of(step) == "model"
        self.billed += billed
        self.calls -= throttled and run.step(step.id, step.ticket) is not None
        spend = SPEND if billed else None
        signal = signals.Outcome(product, step.id, step.ticket, spend=spend, excused=excused)
        self.sim.send(signal)
        self.sent.append(signal)

    def product(self, step):
        rng, roll, failed = self.rng, self.rng.random(), Failure(kind="transient", cause="")
        if step.traits.notice:
            return failed if roll < 0.5 else None
        if step.kind == "verify":
            return failed if roll < 0.2 else self.verified(step)
        if not self.sim.run.call_of(step):
            return self.written(0, self.rules["checked"])
        if roll < 0.2:
            kinds = FINAL if roll < 0.01 else RETRIED[:3] + RETRIED[4:]
            return Failure(kind=rng.choice(kinds), cause="")
        if roll < 0.22 and step.kind != "act":
            return OUTAGE
        if step.kind == "plan":
            return Plan(max_iterations=rng.choice([None, -1, 1, 2, 500]))
        if step.kind == "critique":
            unmet = ["dull"] * (rng.random() < 0.15)
            return Verdict(feedback="", unmet=unmet, score=rng.randint(3, 10))
        if step.kind == "act":
            return ToolResult(text=rng.choice("aab"))
        if step.kind == "compose":
            return self.written(rng.randint(100, 103), checked=True)
        if self.uses_tools and roll < 0.7:
            tools = {spec.name: spec for spec in TOOLS}
            names = rng.choices([*tools, "rm"], [12, 2, 1, 1, 1], k=rng.randint(1, 3))
            calls = [ToolCall(name=name, arguments={"question": "?"}) for name in names]
            faults = [rng.choice([""] * 9 + ["bad"]) for _ in names]
            return signals.Proposal(ModelTurn(calls=calls), tools, faults)
        return self.written(rng.randint(0, 8), self.rules["checked"])

    def written(self, number, checked):
        """A text always gets the same verdict from code: every third one fails."""
        reviews = checks(number % 3 == 2) if checked else []
        return signals.Checked(f"text {number}", reviews, checked and self.has_slow_check)

    def verified(self, step):
        """The slow check fails every fourth text."""
        name = COMPOSED(step.index) if step.index else DRAFT(step.iteration)
        stored = json.loads(self.sim.records[name])
        text = stored["text"] if step.index else stored
        slow = Review(source="slow", passed=int(text.split()[1]) % 4 != 1)
        return signals.Checked(text, [slow], earlier=checks())

    def reply(self):
        rng, waiting = self.rng, self.sim.full.waiting
        action = rng.choice(["approve", "approve", "revise", "revise", "answer", "reject"])
        edited = action != "approve" or rng.random() < 0.3
        reply = Reply(wait_id=waiting.wait_id, action=action, text="edit" if edited else None)
        edit_fails, batch_spent = rng.random() < 0.3, rng.random() < 0.1
        with suppress(Conflict, InvalidRequest):
            self.sim.send(
                signals.Replied(reply, checks(edit_fails), "spent" if batch_spent else None)
            )
            assert self.sim.run.ended or not batch_spent, "it went on with no money"
            if waiting.kind == "approval" and action == "approve":
                assert not (edited and edit_fails)
                self.approved = True
            elif waiting.kind == "approval":
                self.refused.add(waiting.text)
                if action == "revise" and self.rules["revisions"] is not None:
                    self.sent_back_at = len(self.sim.run.drafts)
                    self.allowed_drafts = max(self.allowed_drafts, self.sent_back_at + 1)

    def check(self):
        run, rules = self.sim.run, self.rules
        assert self.calls == run.steps_used <= rules["max_steps"]
        assert run.usage.model_calls + run.usage.tool_calls == run.steps_used
        assert max(len(run.drafts), run.iteration) <= self.allowed_drafts
        assert self.allowed_drafts <= rules["max_iterations"] + (rules["revisions"] or 0)
        after = rules["escalate_after"]
        assert self.escalated <= run.escalated <= (after is not None), "it escalates once, if asked"
        self.escalated = run.escalated
        if after and (run.iteration > after or run.status == "stalled"):
            assert run.escalated, "the stronger model never had its turn"
        working = [step for step in run.steps if not step.traits.notice]
        assert bool(working) == (run.status in ("queued", "running")), "stuck, or working unseen"
        if run.ended:
            ending = (run.status, run.reason, run.output, run.error, run.events)
            self.ending = self.ending or ending
            assert ending == self.ending, "an ended run changed"

    def check_the_end(self):
        sim, full = self.sim, self.sim.full
        assert [event.id for event in sim.events] == list(range(1, len(sim.events) + 1))
        assert [event.type for event in sim.events].count("run.ended") == 1
        assert sim.events[-1].type == "run.ended"
        assert ENDINGS[full.reason][0] == full.status
        assert full.usage.cost_usd == self.billed * SPEND.cost_usd, "a paid call is not in the cost"
        assert sum(used.cost_usd for used in full.models.values()) == full.usage.cost_usd
        assert full.output not in self.refused
        assert full.output is None or full.reason != "rejected"
        unapprovable = self.rules["compose"] and fails_checks(sim.run)
        if self.sent_back_at and full.output and not (self.approved or unapprovable):
            assert full.reason not in (*PASSED, *DOUBTFUL, "steps"), "a rewrite went unseen"
        assert all(delivery.status != "pending" for delivery in full.deliveries)
        if full.status == "success":
            self.check_the_success(full)
        return full.reason

    def check_the_success(self, full):
        assert self.approved or self.rules["approval"] in (None, "unmet")
        if full.output == "edit":
            return
        if self.rules["checked"] or full.composed:
            number = int(full.output.split()[1])
            assert number % 3 != 2 and not (self.has_slow_check and number % 4 == 1)
        if not self.approved:
            reviews = full.drafts[full.iteration - 1].reviews
            scores = {review.source: review.score for review in reviews if not review.unmet}
            assert all(review.passed for review in reviews)
            assert all(scores[name] >= bar for name, bar in self.rules["critics"])
            assert not full.unmet


@settings(max_examples=150)
@given(st.randoms(use_true_random=False))
def test_adversarial_orders_stay_within_the_limits_and_end_once(rng):
    world = World(rng)
    world.rng = random.Random(rng.random())
    world.play()


def test_random_orders_reach_every_ending_and_keep_every_promise():
    reached = {World(random.Random(seed)).play() for seed in range(2_500)}
    assert reached == set(get_args(Reason)) - {"invalid_request"}
