"""A worker that lacks something a step needs leaves the step to one that has it.

Only when no worker has had it for `handover_seconds` does the step fail.
"""

import secrets
import threading
from collections.abc import Callable

from redraft.dispatcher.signals import Refusal
from redraft.errors import InvalidRequest
from redraft.schemas.fleet import Catalog
from redraft.schemas.message import StepMessage
from redraft.schemas.state import Step
from redraft.service.admission import permitted
from redraft.service.admission.catalog import has_key
from redraft.store.fleet import pooled
from redraft.store.runs import NotStarted, Stored
from redraft.tasks.runtime import Runtime

_FOR_CALLS = ("models", "allowed_models", "keyed", "tools")
_FOR_VERIFYING = ("verifier", "validators")

MOST_DEATHS = 3
_one_risk = threading.Lock()


def fleet_catalog(runtime: Runtime) -> Catalog:
    """What the live workers offer together. The stored one may still be its predecessor's."""
    live = {each.digest: each.catalog for each in runtime.store.fleet.offers()}
    live[runtime.digest] = runtime.catalog  # last, as the newest, if it has yet to beat
    return pooled(list(live.values())) if len(live) > 1 else runtime.catalog


def of_lost_work(runtime: Runtime, stored: Stored, step: Step) -> Refusal | None:
    """Reading its recipe runs plugins' code, and a step that dies of that has used no attempt. So
    those that were lost are read one at a time, and the workers that die of each are counted."""
    store, message = runtime.store, StepMessage.of(stored.run, step)
    with _one_risk:
        takers = store.due.add_taker(message, repr(runtime.started_at))
        alive = [runtime.started_at, *(each.started_at for each in store.fleet.workers())]
        try:
            if len(takers - set(map(repr, alive))) >= MOST_DEATHS:
                return "retries_exhausted", "one worker after another died on reading its step"
            return of_work(runtime, stored, step)
        finally:
            store.due.forget_takers(message)


def of_work(runtime: Runtime, stored: Stored, step: Step) -> Refusal | None:
    """Why its run must end, if no worker can do the step."""
    if (refusal := runtime.refusal(stored.run.recipe_hash)) is None:
        return None
    recipe = runtime.recipe(stored.run.recipe_hash)
    # Verifying needs no model or tool, and the other steps no verifier or validator. For those it
    # is enough that some worker has them; if none has, the run ends before it spends more.
    offers = runtime.store.fleet.offers(runtime.settings.handover_seconds)
    everyone = pooled([*(offer.catalog for offer in offers), runtime.catalog])
    borrowed = _FOR_CALLS if step.traits.calls is None else _FOR_VERIFYING

    def require(own: Catalog) -> None:
        catalog = own.model_copy(update={name: getattr(everyone, name) for name in borrowed})
        if not all(has_key(catalog, name) for name in permitted.models_of(recipe)):
            raise InvalidRequest("a key is missing")
        permitted.check_recipe(recipe, catalog)

    return None if can_do(runtime, stored, step, require, refusal[1]) else refusal


def can_do(
    runtime: Runtime, stored: Stored, step: Step, require: Callable[[Catalog], None], lacks: str
) -> bool:
    """Whether this worker's catalog gets past `require`, which refuses one by InvalidRequest.
    Raises NotStarted instead, if the step is left to another worker."""

    def able(catalog: Catalog) -> bool:
        try:
            require(catalog)
        except InvalidRequest:
            return False
        return True

    if able(runtime.catalog):
        return True
    store, patience = runtime.store, runtime.settings.handover_seconds
    takers = [offer for offer in store.fleet.offers(patience) if able(offer.catalog)]
    # Time in which there was no worker at all does not count: the others may be starting.
    up_since = store.fleet.up_since()
    starting = store.connection.now() < up_since + patience
    if not (takers or (starting and stored.run.created_at < up_since)):
        return False
    live = [offer.digest for offer in takers if offer.workers]
    store.runs.hand_over(stored, step, secrets.choice(live) if live else None, lacks)
    raise NotStarted("left to another worker")
