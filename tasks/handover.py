"""A worker that lacks something a step needs leaves the step to one that has it.

Only when no worker has had it for `handover_seconds` does the step fail.
"""

import random
from collections.abc import Callable
from functools import partial

from redraft.dispatcher.signals import Refusal
from redraft.errors import InvalidRequest
from redraft.schemas.fleet import Catalog
from redraft.schemas.recipe import Recipe
from redraft.schemas.state import Step
from redraft.service.admission import permitted
from redraft.service.admission.catalog import has_key
from redraft.store.offers import Offer
from redraft.store.pooling import pooled
from redraft.store.runs import Stored
from redraft.store.starting import NotStarted, Why
from redraft.tasks.runtime import Runtime

_Able = Callable[[Catalog], bool]

_FOR_CALLS = ("models", "allowed_models", "keyed", "tools")
_FOR_VERIFYING = ("verifier", "validators")

_choices = random.Random()


def of_work(runtime: Runtime, stored: Stored, step: Step) -> Refusal | None:
    """Raises NotStarted if the step is left to another worker. Otherwise: why its run must end,
    if no worker can do it."""
    recipe, refusal = runtime.recipe(stored.run.recipe_hash)
    if refusal is None:
        return None
    offers = _recent_offers(runtime)
    everyone = pooled([*(offer.catalog for offer in offers), runtime.catalog])
    able = partial(_can_work, step, recipe, everyone)
    if able(runtime.catalog):
        return None
    _leave(runtime, stored, step, offers, able, refusal[1])
    return refusal


def of_webhook(runtime: Runtime, stored: Stored, step: Step, url: str) -> None:
    """If no worker may post there, the delivery fails by itself, and its run is as it was."""

    def able(catalog: Catalog) -> bool:
        return _passes(lambda: permitted.check_webhook(url, catalog.webhook_hosts))

    if not able(runtime.catalog):
        _leave(runtime, stored, step, _recent_offers(runtime), able, "the webhook's host")


def _can_work(step: Step, recipe: Recipe, everyone: Catalog, own: Catalog) -> bool:
    """Verifying needs no model or tool, and the other steps no verifier or validator. For those it
    is enough that some worker has them; if none has, the run ends before it spends more."""
    borrowed = _FOR_CALLS if step.traits.calls is None else _FOR_VERIFYING
    catalog = own.model_copy(update={name: getattr(everyone, name) for name in borrowed})
    keyed = all(has_key(catalog, name) for name in permitted.models_of(recipe))
    return keyed and _passes(lambda: permitted.check_recipe(recipe, catalog))


def _passes(check: Callable[[], None]) -> bool:
    try:
        check()
    except InvalidRequest:
        return False
    return True


def _recent_offers(runtime: Runtime) -> list[Offer]:
    store = runtime.store
    since = store.connection.now() - runtime.settings.handover_seconds
    offers = store.offers.of(store.fleet.workers())
    return [offer for offer in offers if offer.workers or offer.seen_at > since]


def _leave(
    runtime: Runtime, stored: Stored, step: Step, offers: list[Offer], able: _Able, lacks: str
) -> None:
    """Returns only if there is nobody to leave it to."""
    store, run = runtime.store, stored.run
    takers = [offer for offer in offers if able(offer.catalog)]
    if not takers:
        # Time in which there was no worker at all does not count: the others may be starting.
        up_since = store.fleet.up_since()
        starting = store.connection.now() < up_since + runtime.settings.handover_seconds
        if not (starting and run.created_at < up_since):
            return
    live = [offer.digest for offer in takers if offer.workers]
    store.runs.hand_over(stored, step, _choices.choice(live) if live else None, lacks)
    raise NotStarted(Why.HANDED_OVER)
