"""Which model the embedded worker runs, and getting it ready where the user can watch."""

from collections.abc import Callable

from redraft.errors import InvalidRequest, SettingsError
from redraft.models import local
from redraft.models.names import Target, api_key, missing_credentials, resolve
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
    return (
        "model" not in settings.model_fields_set
        and api_key(settings, target) is None
        and missing_credentials(settings, target) is not None
        and "local" in (settings.allowed_models or ["local"])
    )


def prepare(settings: Settings, say: Say) -> Settings:
    """The settings for the worker. A local model's weights are fetched first."""
    fell_back = falls_back(settings)
    if fell_back:
        settings = settings.model_copy(update={"model": "local"})
    target = target_of(settings)
    if problem := missing_credentials(settings, target):
        raise SettingsError(f"{problem} Or choose the model `local`, which needs none.")
    if target.provider != "local":
        return settings
    weights = target.model or local.DEFAULT_WEIGHTS
    lead = "GEMINI_API_KEY is not set, so this uses" if fell_back else "Using"
    say(
        f"{lead} the local model ({weights}). A small model is a lenient critic: rely on the "
        "checks, not its scores."
    )
    try:
        local.fetch_weights(weights, settings.cache_dir, say)
    except SettingsError as error:
        raise SettingsError(f"{error}{' Or set GEMINI_API_KEY.' if fell_back else ''}") from None
    if "call_timeout_seconds" in settings.model_fields_set:
        return settings
    return settings.model_copy(update={"call_timeout_seconds": LOCAL_CALL_TIMEOUT_SECONDS})
