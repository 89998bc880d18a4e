"""The fleet's counters and gauges, read from Redis, in Prometheus's text format."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass

from prometheus_client.core import CounterMetricFamily as Counter
from prometheus_client.core import GaugeMetricFamily as Gauge
from prometheus_client.core import HistogramMetricFamily, Metric

from redraft.schemas.fleet import FleetStatus, Histogram, Totals
from redraft.schemas.result import ENDINGS
from redraft.schemas.trust import Trust, VersionTrust

_TRUST: list[tuple[str, str, Callable[[VersionTrust], float | None]]] = [
    ("trusted", "1 while its texts are released unread.", lambda v: v.state == "trusted"),
    ("wrong_at_most", "The bound on its share of wrong texts.", lambda v: v.wrong_at_most),
    ("waiting", "Its passing texts that wait.", lambda v: v.waiting),
    ("unanswered", "Its spot checks that have no verdict.", lambda v: v.unanswered),
    ("recall", "Texts to recall.", lambda v: v.recall and len(v.recall.run_ids)),
    ("ended_seconds", "When trust last ended.", lambda v: v.recall and v.recall.at.timestamp()),
]


@dataclass
class Reading:
    """A collector, for `generate_latest`."""

    totals: Totals
    status: FleetStatus
    trust: Trust

    def collect(self) -> Iterator[Metric]:
        yield from _trust(self.trust)
        totals, status, workers = self.totals, self.status, self.status.workers
        ended = Counter("redraft_runs_ended", "Ended runs.", labels=["status", "reason"])
        for reason, (ending, _) in ENDINGS.items():  # zeros too, so that rate() sees the first one
            ended.add_metric([ending, reason], totals.endings.get(reason, 0))
        yield ended

        drafts = totals.iterations
        yield HistogramMetricFamily(
            "redraft_run_iterations", "Drafts in each ended run.", _buckets(drafts), drafts.sum
        )
        steps = HistogramMetricFamily("redraft_step_seconds", "Time of each step.", labels=["step"])
        for kind, histogram in totals.step_seconds.items():
            steps.add_metric([kind], _buckets(histogram), histogram.sum)
        yield steps

        tokens = {"input": totals.input_tokens, "output": totals.output_tokens}
        yield _by(Counter, "tokens", "Models' tokens.", "direction", tokens)
        yield Counter("redraft_cost_usd", "Cost of the priced calls.", totals.cost_usd)
        yield _by(Gauge, "runs", "Stored runs.", "status", status.runs)
        yield _by(Gauge, "queue_depth", "Steps not yet claimed.", "queue", status.queues)
        for name, meaning, value in (
            ("oldest_step_seconds", "The oldest unclaimed step's age.", status.oldest_step_seconds),
            ("workers", "Live workers.", len(workers)),
            ("worker_slots", "Steps they can run at once.", sum(w.concurrency for w in workers)),
            ("worker_slots_busy", "Steps they are running.", sum(w.busy for w in workers)),
            ("dead_letters", "Stored messages that could not be run.", status.dead_letter_count),
        ):
            yield Gauge(f"redraft_{name}", meaning, value)


def _by(
    kind: type[Counter | Gauge], name: str, meaning: str, label: str, values: Mapping[str, int]
) -> Metric:
    metric = kind(f"redraft_{name}", meaning, labels=[label])
    for key, value in values.items():
        metric.add_metric([key], value)
    return metric


def _buckets(histogram: Histogram) -> list[tuple[str, float]]:
    return [(str(bound).replace("inf", "+Inf"), count) for bound, count in histogram.buckets]


def _trust(trust: Trust) -> Iterator[Metric]:
    labels = ["team", "recipe", "recipe_version", "models", "writer", "max_wrong"]
    for name, meaning, value in _TRUST:
        gauge = Gauge(f"redraft_trust_{name}", meaning, labels=labels)
        for v in trust.versions:
            whose = [v.team or "", v.recipe, v.recipe_version, ",".join(v.models), v.writer or ""]
            gauge.add_metric([*whose, str(v.max_wrong or "")], float(value(v) or 0))
        yield gauge
