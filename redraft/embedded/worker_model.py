"""Which model the embedded worker runs, and getting it ready where the user can watch."""

from collections.abc import Callable

from redraft.errors import InvalidRequest, SettingsError
from redraft.models.local.weights import DEFAULT_WEIGHTS, fetch_weights
from redraft.models.names import resolve
from redraft.models.target import Target
from redraft.schemas.fleet import Catalog
from redraft.settings import Settings

Say = Callable[[str], None]

LOCAL_CALL_TIMEOUT_SECONDS = 900.0
"""A long reply at one token a second, which is what a small and busy machine gives."""


def target_of(settings: Settings, name: str | None = None) -> Target:
    try:
        return resolve(settings, name)
    except InvalidRequest as error:
        raise SettingsError(str(error)) from None


def falls_back(settings: Settings) -> bool:
    """Only a model that nobody chose is replaced, and only for want of any key."""
    target = target_of(settings)
    keyless = target.api_key is None and target.missing_credentials is not None
    allowed = "local" in (settings.allowed_models or ["local"])
    return keyless and allowed and "model" not in settings.model_fields_set


def default_model(settings: Settings) -> str:
    return "local" if falls_back(settings) else settings.model


def lacking(settings: Settings, catalog: Catalog) -> list[str]:
    """What these settings would give a worker, and the one that published `catalog` has not."""
    found = []
    if (model := default_model(settings)) != catalog.default_model:
        found.append(f"it uses the model {catalog.default_model}, not {model}")
    for name, tool in settings.all_tools.items():
        if tool.folder and catalog.sources.get(name) != str(tool.folder):
            found.append(f"it does not search {tool.folder}")
        elif name not in catalog.tools:
            found.append(f"it has no tool {name}")
    return found


def prepare(settings: Settings, say: Say) -> Settings:
    """The settings for the worker. A local model's weights are fetched first."""
    if not falls_back(settings):
        if problem := target_of(settings).missing_credentials:
            raise SettingsError(f"{problem} Or choose the model `local`, which needs none.")
        return fit_for(settings, settings.model, say)
    settings = settings.model_copy(update={"model": "local"})
    try:
        return fit_for(settings, "local", say, "GEMINI_API_KEY is not set, so this uses")
    except SettingsError as error:
        raise SettingsError(f"{error} Or set GEMINI_API_KEY.") from None


def fit_for(settings: Settings, model: str, say: Say, lead: str = "Using") -> Settings:
    """If that model runs on this machine, fetch it and allow it the time that it needs."""
    target = target_of(settings, model)
    if not target.on_this_machine:
        return settings
    weights = target.model or DEFAULT_WEIGHTS
    caution = " A small model is a lenient critic: rely on the checks, not its scores."
    say(f"{lead} the local model ({weights}).{caution if target.small else ''}")
    fetch_weights(weights, settings.cache_dir, say)
    if "call_timeout_seconds" in settings.model_fields_set:
        return settings
    return settings.model_copy(update={"call_timeout_seconds": LOCAL_CALL_TIMEOUT_SECONDS})
