"""The routes about the service as a whole, with its metrics for Prometheus."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any, Literal, cast

from fastapi import APIRouter, Request, Response
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, generate_latest
from prometheus_client.core import CounterMetricFamily as Counter
from prometheus_client.core import GaugeMetricFamily as Gauge
from prometheus_client.core import HistogramMetricFamily, Metric

from redraft.client import Client
from redraft.errors import Unavailable
from redraft.schemas.base import Made
from redraft.schemas.fleet import Histogram, Totals
from redraft.schemas.recipe import Recipe
from redraft.schemas.result import ENDINGS, Reason, Status
from redraft.schemas.teams import Token
from redraft.schemas.trust import VersionTrust
from redraft.service.admission.resolving import inputs_of
from redraft.web.guard import Caller
from redraft.web.openapi import forward, gives
from redraft.web.problems import refusals

router = APIRouter(tags=["service"], responses=refusals(401, 403, 503))

_TRUST: list[tuple[str, str, Callable[[VersionTrust], Any]]] = [
    ("trusted", "1 while its texts are released unread.", lambda v: v.state == "trusted"),
    ("wrong_at_most", "The bound on its share of wrong texts.", lambda v: v.wrong_at_most),
    ("waiting", "Its passing texts that wait.", lambda v: v.waiting),
    ("unanswered", "Its spot checks that have no verdict.", lambda v: v.unanswered),
    ("recall", "Texts to recall.", lambda v: v.recall and len(v.recall.run_ids)),
    ("ended_seconds", "When trust last ended.", lambda v: v.recall and v.recall.at.timestamp()),
]


class RecipeView(Made):
    name: str
    description: str
    inputs: dict[str, bool]
    """Each placeholder that a request fills, with whether it is required."""
    recipe: Recipe


class Ending(Made):
    status: Status
    meaning: str


@router.get("/v1/recipes")
async def list_recipes(client: Caller) -> dict[Literal["recipes"], list[RecipeView]]:
    """The recipes that a request may name, each with the inputs that it takes."""
    views = [
        RecipeView(name=name, description=each.description, inputs=inputs_of(each), recipe=each)
        for name, each in (await client.catalog()).recipes.items()
    ]
    return {"recipes": views}


@router.get("/v1/endings")
async def list_endings() -> dict[Literal["endings"], dict[Reason, Ending]]:
    """Each `reason`, with its status and its meaning in plain words."""
    return {"endings": {why: Ending(status=s, meaning=m) for why, (s, m) in ENDINGS.items()}}


forward(router.get("/v1/status", name="get_status"), Caller, Client.status)
forward(router.get("/v1/trust", name="get_trust"), Caller, Client.trust)
forward(router.get("/v1/usage", name="get_usage", responses=refusals(422)), Caller, Client.usage)


@router.get("/v1/token")
async def get_token(request: Request) -> Token | None:
    """The name, team and role of the request's token. Null for the operator."""
    return cast(Token | None, request.auth)


@router.get("/healthz", openapi_extra={"security": []})
async def get_health(client: Caller) -> dict[str, str]:
    """200 while Redis answers. Needs no token."""
    try:
        await client.workers()
    except Unavailable:  # its message names the address, and anyone may ask here
        raise Unavailable("Redis cannot be reached. /v1/status says why.") from None
    return {"status": "ok"}


@router.get("/metrics", **gives("In Prometheus's text format.", "text/plain"))
def get_metrics(client: Caller) -> Response:
    """For Prometheus. The figures are the whole fleet's, so scrape one server."""
    text = generate_latest(Collector(client._blocking))
    return Response(text, media_type=CONTENT_TYPE_PLAIN_0_0_4)


@dataclass
class Collector:
    client: Client

    def collect(self) -> Iterator[Metric]:
        client = self.client
        # Only the teams that are configured, which bounds the label's values.
        teams = {name: client.totals(name) for name in client.catalog().teams}
        totals, status = client.totals(), client.status()
        budgets = client.usage(by="").budgets if teams else []  # it reads the whole month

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
