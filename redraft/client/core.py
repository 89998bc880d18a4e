"""What a client and its handles share: the store, the catalog, and reading what is submitted."""

import atexit
import copy
from collections.abc import Mapping
from contextlib import ExitStack
from functools import cached_property
from pathlib import Path
from typing import Any

from redraft.client.options import as_fields
from redraft.client.typed import fault_in, validator_name
from redraft.errors import InvalidRequest
from redraft.files.attachments import from_path
from redraft.schemas.batch import Batch, Summary, TableReport
from redraft.schemas.fleet import Catalog
from redraft.schemas.request import BatchRequest, Request, Resumption, TableRequest
from redraft.service import runs
from redraft.service.admission.parsing import parse
from redraft.service.admission.teams import recipes_for
from redraft.service.tables import output, submitting
from redraft.settings import Settings, load_settings
from redraft.store import Store
from redraft.store.batches import CHUNK
from redraft.store.classes import answering

LONGEST_PAGE = CHUNK
CONNECTIONS = 8
"""At most, however many threads share the client. All who wait share one of them."""


class Core:
    def __init__(self, redis_url: str | None, settings: Settings | None) -> None:
        self._settings = settings
        self.team: str | None = None
        """The one team that it sees and acts for. None is the operator, who sees them all."""
        self._owned = ExitStack()
        self._classes: dict[str, Any] = {}
        self.store = Store(redis_url or self._own_url(), CONNECTIONS - 1)  # its watcher has its own
        self._owned.callback(self.store.close)

    def for_team(self, team: str | None) -> "Core":
        """It shares this one's connections, and is never closed itself."""
        scoped = copy.copy(self)
        scoped.team = team
        return scoped

    def close(self) -> None:
        atexit.unregister(self.close)
        self._owned.close()

    def catalog(self) -> Catalog:
        """The workers' settings; until one has ever started on this Redis, this process's own."""
        self.store.requirements.check()
        catalog = self.store.fleet.catalog() or self._own_catalog
        if self.team is None:
            return catalog
        return catalog.model_copy(update={"recipes": recipes_for(self.team, catalog)})

    def fields_of(self, options: Mapping[str, Any]) -> dict[str, Any]:
        """A request's. From now until it is closed, it judges texts by their `output_type`."""
        fields, wanted = as_fields(options), options.get("output_type")
        if wanted and (name := validator_name(wanted)):
            is_new, self._classes[name] = name not in self._classes, wanted
            if is_new:
                store, judge = self.store, lambda text: fault_in(self._classes[name], text)
                self._owned.enter_context(answering(store.connection, store.watcher, name, judge))
        return fields

    def submit(self, request: object) -> tuple[str, bool]:
        parsed = parse(Request, self._as_own(request))
        run, created = runs.submit(self.store, parsed, self.catalog())
        return run.id, created

    def submit_batch(self, request: object) -> tuple[str, bool]:
        parsed = parse(BatchRequest, self._as_own(request))
        work, _ = submitting.prepare(self.store, parsed, self.catalog())
        return work.batch_id, work.start(self.store)

    def submit_table(self, request: object, folder: Path | None = None) -> TableReport:
        asked = parse(TableRequest, self._as_own(request))
        return submitting.submit_table(self.store, asked, self.catalog(), folder)

    def resume_batch(self, batch_id: str, request: object) -> Batch:
        work = submitting.resumed(self.store, batch_id, parse(Resumption, request), self.catalog())
        work.resume(self.store)
        return self.store.batches.get(batch_id)

    def write_batch(self, batch_id: str, path: Path) -> None:
        output.write(self.store, batch_id, path)

    def summary(self, batch_id: str) -> Summary:
        return output.summarise(self.store, batch_id)

    def _as_own(self, request: object) -> object:
        fields = as_json(request)
        if self.team is None or not isinstance(fields, dict):
            return fields
        if fields.get("team") not in (None, self.team):
            raise InvalidRequest(f"team: this token is of the team {self.team}. Leave it out.")
        return fields | {"team": self.team}

    @cached_property
    def _own_catalog(self) -> Catalog:
        from redraft.service.admission.catalog import catalog_of

        return catalog_of(self._settings or load_settings())

    def _own_url(self) -> str:
        settings = self._settings = self._settings or load_settings()
        if settings.redis_url is not None:
            return settings.redis_url.get_secret_value()
        from redraft.embedded import embedded_stack

        url: str = self._owned.enter_context(embedded_stack(settings))
        atexit.register(self.close)
        return url


def as_json(given: object) -> object:
    """The signatures take any Mapping, also as a field's value, and a Path as an attachment."""
    if not isinstance(given, Mapping):
        return given
    fields = {key: dict(each) if isinstance(each, Mapping) else each for key, each in given.items()}
    if isinstance(files := fields.get("attachments"), list):
        fields["attachments"] = [from_path(f) if isinstance(f, Path) else f for f in files]
    return fields


def page_size(limit: int) -> int:
    if not 1 <= limit <= LONGEST_PAGE:
        raise InvalidRequest(f"limit: {limit} is out of range; use 1 to {LONGEST_PAGE}.")
    return limit
