"""A command's connection: to REDRAFT_REDIS_URL, or to the embedded stack."""

import shlex
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass
from pathlib import Path

from redraft.cli.options import named_recipe
from redraft.cli.terminal import activity, count, say
from redraft.client import Client
from redraft.embedded import Stack
from redraft.embedded.worker_model import default_model, fit_for, target_of
from redraft.errors import InvalidRequest, SettingsError
from redraft.schemas.fleet import Catalog
from redraft.schemas.recipe import Recipe
from redraft.service.admission.catalog import catalog_of, has_key
from redraft.service.admission.permitted import models_of
from redraft.settings import Settings, load_settings
from redraft.store import Store


def settings_with(source: Path | None) -> Settings:
    settings = load_settings()
    if source is None:
        return settings
    if not source.expanduser().is_dir():
        raise InvalidRequest(f"--source {source}: there is no such folder.")
    return settings.model_copy(update={"source_dir": source.expanduser().resolve()})


@contextmanager
def open_session(source: Path | None = None) -> Iterator["Session"]:
    """It starts no worker, and so spends nothing, until `work` is called."""
    settings = settings_with(source)
    with ExitStack() as opened:
        embedded = settings.redis_url is None
        stack = opened.enter_context(closing(Stack(settings, notice))) if embedded else None
        client = opened.enter_context(Client(stack.url if stack else None, settings=settings))
        opened.callback(activity, None)
        yield Session(settings, client, client._store, stack, source is not None)


def notice(text: str) -> None:
    say(text, "warn")


@dataclass
class Session:
    settings: Settings
    client: Client
    store: Store
    stack: Stack | None
    """None unless it is the embedded stack."""
    source_given: bool

    @property
    def source_option(self) -> str:
        """What a later command needs, to give this one's runs the same folder."""
        given = self.stack and self.source_given
        return f" --source {shlex.quote(str(self.settings.source_dir))}" if given else ""

    def lacks_worker(self) -> bool:
        """Whether it is for this command to start one."""
        return bool(self.stack and not self.stack.owner() and not self.client.workers())

    def catalog(self, model: str | None = None) -> Catalog:
        """What a request is held to. With no embedded worker, the stored one is out of date."""
        if self.stack:
            self.stack.require_room()
        if self.lacks_worker():
            settings = self._worker_settings([model])
            return catalog_of(settings.model_copy(update={"model": default_model(settings)}))
        catalog = self.client.catalog()
        self._need_source(catalog)
        return catalog

    def recipe(self, choice: str | Recipe, model: str | None = None) -> Recipe:
        return named_recipe(choice, lambda: self.catalog(model).recipes)

    def work(self, *recipes: str | Recipe, model: str | None = None, own: int = 0) -> None:
        """Make sure of a worker for runs of these recipes, with this model in every role.

        An embedded one takes every open run, not only the command's `own`, and the user pays.
        """
        if self.stack is None:
            self.warn_of_no_worker()
            return
        if self.lacks_worker():
            runs = self.client.status().runs
            if (others := runs["queued"] + runs["running"] - own) > 0:
                notice(f"The worker also takes up {count(others, 'unfinished run')} from before.")
        chosen = [self.recipe(each, model) for each in recipes]
        models = [name for each in chosen for name in ([model] if model else models_of(each))]
        models = list(dict.fromkeys(models + [r.escalate.model for r in chosen if r.escalate]))
        settings = self._worker_settings(models)
        for name in filter(None, models):
            problem = target_of(settings, name).missing_credentials
            if problem and not self.stack.owner():
                raise SettingsError(problem)
        for name in filter(None, models):
            if name != default_model(settings):
                settings = fit_for(settings, name, notice)
        owner = self.stack.work(settings, starting=lambda: activity("Starting a worker"))
        activity(None)
        if owner:
            self._fit_to_join(owner, models)

    def check(self) -> None:
        """Raise if the embedded stack went down and cannot be brought back."""
        if self.stack and self.stack.failure:
            raise SettingsError(
                f"Stopped waiting. {self.stack.failure} What was saved is kept, and goes on with "
                "the next worker."
            )

    def warn_of_no_worker(self) -> None:
        if not (self.client.workers() or (self.stack and self.stack.owner())):
            notice(
                "No worker is running, so nothing happens until one is. Start one with: "
                f"redraft worker{self.source_option}"
            )

    def _worker_settings(self, models: list[str | None]) -> Settings:
        """A default model that no role uses is neither demanded nor downloaded."""
        settings = self.settings
        if None in models or not set(models) <= set(settings.allowed_models or models):
            return settings
        on_this_machine = [name for name in models if target_of(settings, name).on_this_machine]
        default = target_of(settings)
        if on_this_machine or default.on_this_machine or default.missing_credentials:
            return settings.model_copy(update={"model": (on_this_machine or models)[0]})
        return settings

    def _fit_to_join(self, owner: str, models: list[str | None]) -> None:
        settings, catalog = self.settings, self.client.catalog()
        self._need_source(catalog)
        theirs = catalog.default_model
        if None in models and theirs != default_model(settings):
            if "model" in settings.model_fields_set:
                raise SettingsError(
                    f"{owner} and uses the model {theirs}, but yours is {settings.model}. Wait "
                    "until that command ends, or name a model with --model."
                )
            notice(f"{owner}, so this uses its model, {theirs}.")
        for name in filter(None, models):
            known = name in catalog.models or name not in settings.models
            if known and not has_key(catalog, name):
                key = target_of(settings, name).key_variable
                raise SettingsError(
                    f"{owner}, which has no {key} for the model {name}. Wait until that command "
                    "ends, or restart it with the key set."
                )

    def _need_source(self, catalog: Catalog) -> None:
        wanted, theirs = self.settings.source_dir, catalog.sources.get("search")
        if not self.source_given or (theirs and Path(theirs).resolve() == wanted):
            return
        has = f"searches {theirs}" if theirs else "has no folder to search"
        if owner := self.stack and self.stack.owner():
            raise SettingsError(
                f"{owner} and {has}, so it cannot search {wanted}. Wait until that command ends, "
                "or restart it with this --source."
            )
        raise SettingsError(
            f"--source {wanted}: the workers read the folder, and the last one that started {has}. "
            f"Start them with: redraft worker --source {shlex.quote(str(wanted))}"
        )
