"""What the tasks of one worker process share."""

import hashlib
import logging
import time
from collections.abc import Callable
from contextlib import suppress
from functools import lru_cache, partial
from typing import TypeVar

from redis import ResponseError

from redraft.dispatcher.signals import Refusal
from redraft.errors import InvalidRequest, NotFound, Unavailable
from redraft.models.names import resolve
from redraft.models.pool import Models
from redraft.schemas.recipe import Recipe
from redraft.service.admission import permitted
from redraft.service.admission.catalog import catalog_of
from redraft.settings import Settings
from redraft.store import Store
from redraft.tasks.leases import Leases
from redraft.tasks.slots import Slots
from redraft.tools.toolbox import Toolbox
from redraft.verifier.support import Verifier

T = TypeVar("T")
log = logging.getLogger("redraft")


class Runtime:
    def __init__(self, settings: Settings, redis_url: str, slots: int) -> None:
        self.settings = settings
        self.slots = slots
        self.catalog = catalog_of(settings)
        self.store = Store(redis_url, connections=slots + 9)
        self.models = Models(slots)
        self.tools = Toolbox(settings)
        self.leases = Leases(self.store, settings)
        self.limited = Slots(self.store)
        offer = hashlib.blake2b(self.catalog.model_dump_json().encode(), digest_size=6)
        self.digest = self.store.inbox.digest = offer.hexdigest()
        self.started_at: float | None = None
        """By Redis's clock, at its first heartbeat."""
        self.verifier = Verifier(name) if (name := self.catalog.verifier) else None
        self.wake_sweeper: Callable[[], None] = lambda: None
        self.redis_is_away = False
        self.recipe = lru_cache(256)(self._recipe)
        self.refusal = lru_cache(256)(self._refusal)
        self.target = lru_cache(256)(partial(resolve, settings))

    def close(self) -> None:
        self.leases.stop()
        self.tools.close()
        self.models.close()
        self.store.close()

    def note_outage(self, error: Unavailable | None) -> None:
        """Log when an outage begins and, given None, when it ends."""
        was_away, self.redis_is_away = self.redis_is_away, error is not None
        if error is not None and not was_away:
            log.warning("redis_away", extra={"cause": str(error)})
        elif error is None and was_away:
            log.info("redis_back")

    def make_room(self, error: Unavailable) -> None:
        """A full Redis stops the sweep but still deletes, and expiry is what would make room."""
        if isinstance(error.__context__, ResponseError):  # it is there, and refused
            with suppress(Unavailable):
                for batch_id in self.store.due.expired_batches():
                    with suppress(Unavailable):  # one that is still open needs a write
                        self.store.batches.expire(batch_id)

    def _recipe(self, recipe_hash: str) -> Recipe:
        if recipe := self.store.runs.recipe(recipe_hash):
            return recipe
        raise NotFound(f"The recipe {recipe_hash} is gone, so its runs have ended.")

    def _refusal(self, recipe_hash: str) -> Refusal | None:
        """Why this worker's settings do not let a run of it start."""
        recipe = self.recipe(recipe_hash)
        for name in permitted.tools_of(recipe):
            config = self.settings.all_tools.get(name)
            if config and config.bearer_env and config.bearer_env not in self.settings.env:
                return "credentials", self.catalog.tools[name] or ""
        try:
            permitted.check_recipe(recipe, self.catalog)
            targets = [self.target(model) for model in permitted.models_of(recipe)]
        except InvalidRequest as error:
            return "invalid_request", str(error)
        missing = (target.missing_credentials for target in targets)
        return next((("credentials", problem) for problem in missing if problem), None)


def persist(operation: Callable[[], T]) -> T:
    """Repeat until Redis takes it. For what is safe to repeat and must not be lost."""
    delay = 0.05
    while True:
        try:
            return operation()
        except Unavailable:
            time.sleep(delay)
            delay = min(2 * delay, 0.5)
