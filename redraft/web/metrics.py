"""The fleet's counters and gauges, read from Redis, in Prometheus's text format."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from prometheus_client.core import CounterMetricFamily as Counter
from prometheus_client.core import GaugeMetricFamily as Gauge
from prometheus_client.core import HistogramMetricFamily, Metric

from redraft.client import Client
from redraft.schemas.fleet import Histogram, Totals
from redraft.schemas.result import ENDINGS
from redraft.schemas.trust import VersionTrust

_TRUST: list[tuple[str, str, Callable[[VersionTrust], Any]]] = [
    ("trusted", "1 while its texts are released unread.", lambda v: v.state == "trusted"),
    ("wrong_at_most", "The bound on its share of wrong texts.", lambda v: v.wrong_at_most),
    ("waiting", "Its passing texts that wait.", lambda v: v.waiting),
    ("unanswered", "Its spot checks that have no verdict.", lambda v: v.unanswered),
    ("recall", "Texts to recall.", lambda v: v.recall and len(v.recall.run_ids)),
    ("ended_seconds", "When trust last ended.", lambda v: v.recall and v.recall.at.timestamp()),
]


@dataclass
class Collector:
    client: Client

    def collect(self) -> Iterator[Metric]:
        client = self.client
        # Only the teams that are configured, which bounds the label's values.
        teams = {name: client.totals(name) for name in client.catalog().teams}
        totals, status, budgets = client.totals(), client.status(), client.usage(by="").budgets

        def add(counter: Counter, read: Callable[[Totals], float], **labels: str) -> None:
            """A sample for each team, and one with no team for all the rest."""
            shares = [({"team": name}, read(own)) for name, own in teams.items()]
            rest = max(0, round(read(totals) - sum(share for _, share in shares), 9))
            for team, value in (({}, rest), *shares):
                counter.add_sample(f"{counter.name}_total", labels | team, value)

        ended = Counter("redraft_runs_ended", "Ended runs.")
        for reason, (ending, _) in ENDINGS.items():  # zeros too, so that rate() sees the first one
            add(ended, lambda t: t.endings.get(reason, 0), status=ending, reason=reason)  # noqa: B023
        tokens = Counter("redraft_tokens", "Models' tokens.")
        add(tokens, lambda t: t.input_tokens, direction="input")
        add(tokens, lambda t: t.output_tokens, direction="output")
        cost = Counter("redraft_cost_usd", "Cost of the priced calls.")
        add(cost, lambda t: t.cost_usd)
        yield from (ended, tokens, cost)
        limits = {each.team: each.monthly_budget_usd for each in budgets}
        yield _by("budget_usd", "Each team's monthly budget.", "team", limits)
        spent = {each.team: each.spent_usd for each in budgets}
        yield _by("budget_spent_usd", "What it has spent this month.", "team", spent)

        drafts = totals.iterations
        yield HistogramMetricFamily(
            "redraft_run_iterations", "Drafts in each ended run.", _buckets(drafts), drafts.sum
        )
        steps = HistogramMetricFamily("redraft_step_seconds", "Time of each step.", labels=["step"])
        for kind, histogram in totals.step_seconds.items():
            steps.add_metric([kind], _buckets(histogram), histogram.sum)
        yield steps

        yield _by("runs", "Stored runs.", "status", status.runs)
        yield _by("queue_depth", "Steps not yet claimed.", "queue", status.queues)
        workers = status.workers
        for name, meaning, value in (
            ("oldest_step_seconds", "The oldest unclaimed step's age.", status.oldest_step_seconds),
            ("workers", "Live workers.", len(workers)),
            ("worker_slots", "Steps they can run at once.", sum(w.concurrency for w in workers)),
            ("worker_slots_busy", "Steps they are running.", sum(w.busy for w in workers)),
            ("dead_letters", "Stored messages that could not be run.", status.dead_letter_count),
        ):
            yield Gauge(f"redraft_{name}", meaning, value)
        yield from _trust(client.trust().versions)


def _by(name: str, meaning: str, label: str, values: Mapping[str, float]) -> Metric:
    metric = Gauge(f"redraft_{name}", meaning, labels=[label])
    for key, value in values.items():
        metric.add_metric([key], value)
    return metric


def _buckets(histogram: Histogram) -> list[tuple[str, float]]:
    return [(str(bound).replace("inf", "+Inf"), count) for bound, count in histogram.buckets]


def _trust(versions: list[VersionTrust]) -> Iterator[Metric]:
    labels = ["team", "recipe", "recipe_version", "models", "writer", "max_wrong"]
    for name, meaning, value in _TRUST:
        gauge = Gauge(f"redraft_trust_{name}", meaning, labels=labels)
        for v in versions:
            whose = [v.team or "", v.recipe, v.recipe_version, ",".join(v.models), v.writer or ""]
            gauge.add_metric([*whose, str(v.max_wrong or "")], float(value(v) or 0))
        yield gauge
