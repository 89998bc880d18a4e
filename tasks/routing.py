"""Which model a step calls: its own or, while that one is failing, a fallback."""

from typing import NamedTuple

from redraft.models.target import Target
from redraft.schemas.state import Run, Step
from redraft.service.admission.parsing import short_hash
from redraft.store.gates import Gate, Outage
from redraft.tasks.runtime import Runtime
from redraft.tasks.slots import Limit

INTERACTIVE_WAIT_SECONDS = 120
"""The longest that somebody who is waiting for a run is left to wait for its model."""
ATTACHED_BYTES_AT_ONCE = 200_000_000
"""In one worker's calls. While a call is in flight, it takes over three times that in memory."""


class Route(NamedTuple):
    target: Target
    gate: Gate


def choose(runtime: Runtime, model: str | None, run: Run, step: Step) -> Route:
    """The first model that is working or due a probe; failing that, one worth waiting for."""
    targets = _candidates(runtime, model, run)
    chosen, waits_from, has_spare = 0, step.since, False
    if len(targets) > 1:
        outages = runtime.store.gates.outages([target.gate for target in targets])
        with_quota = [n for n, each in enumerate(outages) if each is None or each.kind != "quota"]
        chosen = (_worth_calling(outages, step) or with_quota or [0])[0]
        has_spare = any(n != chosen for n in with_quota)
        # A step has been waiting only since the last of its models went down.
        now = runtime.store.connection.now()
        waits_from = max(step.since, *(each.since if each else now for each in outages))
    target, seconds = targets[chosen], runtime.settings.outage_seconds
    if run.priority == "interactive":
        seconds = min(seconds, INTERACTIVE_WAIT_SECONDS)
    gate = Gate(
        target.gate,
        target.requests_per_minute,
        target.tokens_per_minute,
        address=short_hash(target.base_url or ""),
        waits_from=waits_from,
        wait_seconds=seconds,
        has_fallback=len(targets) > 1,
        has_spare=has_spare,
        budget_usd=runtime.catalog.budget_of(run.team),
    )
    return Route(target, gate)


def limits_of(target: Target, run: Run) -> list[Limit]:
    """How many such calls a worker makes at once."""
    if most := target.calls_at_once:
        return [Limit(target.key, most)]
    if size := sum(file.size for file in run.attachments):
        # Only runs of a like size share a limit, or small ones would keep a large one out.
        return [Limit(f"attachments {size.bit_length()}", ATTACHED_BYTES_AT_ONCE // size)]
    return []


def _worth_calling(outages: list[Outage | None], step: Step) -> list[int]:
    """Best first."""
    working = [n for n, each in enumerate(outages) if each is None]
    due = {n: each.idle for n, each in enumerate(outages) if each and each.idle >= 0}
    if not working:  # they take turns, since any of them may be the first to return
        return sorted(due, key=lambda n: -due[n])
    # A step that has failed once leaves the probing to others.
    return working if step.tried_at else sorted([*working, *due])


def _candidates(runtime: Runtime, model: str | None, run: Run) -> list[Target]:
    """The step's own model, then each fallback that this run could have named itself."""
    own, catalog = runtime.target(model), runtime.catalog
    names = [
        name
        for name in own.config.fallback
        if (catalog.allowed_models is None or name in catalog.allowed_models)
        and not runtime.target(name).missing_credentials
    ]
    priced = [name for name in names if catalog.models[name]]
    if priced != names and _has_cost_limit(runtime, run):
        names = priced
    by_gate = {own.gate: own}  # another name for a failing model is no way round it
    for target in map(runtime.target, names):
        by_gate.setdefault(target.gate, target)
    files = [(file.media_type, file.size) for file in run.attachments]
    return [target for target in by_gate.values() if not target.refuses(files)] or [own]


def _has_cost_limit(runtime: Runtime, run: Run) -> bool:
    catalog = runtime.catalog
    if run.rules.max_cost_usd or catalog.ceilings.max_cost_usd or catalog.budget_of(run.team):
        return True
    return run.row is not None and runtime.store.batches.has_cost_limit(run.row.batch_id)
