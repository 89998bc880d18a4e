"""The fleet's counters and gauges, read from Redis, in Prometheus's text format."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from prometheus_client import generate_latest
from prometheus_client.core import (
    CounterMetricFamily,
    GaugeMetricFamily,
    HistogramMetricFamily,
    Metric,
)
from prometheus_client.registry import Collector

from redraft.schemas.fleet import FleetStatus, Histogram, Totals
from redraft.schemas.result import ENDINGS


def exposition(totals: Totals, status: FleetStatus) -> bytes:
    return generate_latest(_Reading(totals, status))


@dataclass
class _Reading(Collector):
    totals: Totals
    status: FleetStatus

    def collect(self) -> Iterator[Metric]:
        yield from _counters(self.totals)
        yield from _gauges(self.status)


def _counters(totals: Totals) -> Iterator[Metric]:
    ended = CounterMetricFamily("redraft_runs_ended", "Ended runs.", labels=["status", "reason"])
    for reason, (status, _) in ENDINGS.items():  # zeros too, so that rate() sees the first one
        ended.add_metric([status, reason], totals.endings.get(reason, 0))
    yield ended

    iterations = HistogramMetricFamily("redraft_run_iterations", "Drafts in each ended run.")
    iterations.add_metric([], _buckets(totals.iterations), totals.iterations.sum)
    yield iterations

    steps = HistogramMetricFamily("redraft_step_seconds", "Time of each step.", labels=["step"])
    for kind, histogram in totals.step_seconds.items():
        steps.add_metric([kind], _buckets(histogram), histogram.sum)
    yield steps

    tokens = CounterMetricFamily("redraft_tokens", "Models' tokens.", labels=["direction"])
    tokens.add_metric(["input"], totals.input_tokens)
    tokens.add_metric(["output"], totals.output_tokens)
    yield tokens
    yield CounterMetricFamily("redraft_cost_usd", "Cost of the priced calls.", totals.cost_usd)


def _gauges(status: FleetStatus) -> Iterator[Metric]:
    yield _labelled("redraft_runs", "Stored runs.", "status", status.runs)
    yield _labelled("redraft_queue_depth", "Steps not yet claimed.", "queue", status.queues)
    workers = status.workers
    for name, meaning, value in (
        ("oldest_step_seconds", "Age of the oldest unclaimed step.", status.oldest_step_seconds),
        ("workers", "Live workers.", len(workers)),
        ("worker_slots", "Steps they can run at once.", sum(w.concurrency for w in workers)),
        ("worker_slots_busy", "Steps they are running.", sum(w.busy for w in workers)),
        ("dead_letters", "Stored messages that could not be run.", status.dead_letter_count),
    ):
        yield GaugeMetricFamily(f"redraft_{name}", meaning, value)


def _labelled(name: str, meaning: str, label: str, values: Mapping[str, int]) -> Metric:
    gauge = GaugeMetricFamily(name, meaning, labels=[label])
    for key, value in values.items():
        gauge.add_metric([key], value)
    return gauge


def _buckets(histogram: Histogram) -> list[tuple[str, float]]:
    return [(str(bound).replace("inf", "+Inf"), count) for bound, count in histogram.buckets]
