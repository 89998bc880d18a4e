"""Holding a request to the operator's settings: when it is submitted, and again on the worker."""

from collections.abc import Mapping, Sequence
from urllib.parse import urlsplit

from redraft.checks.validation import validate_checks
from redraft.errors import InvalidRequest, TooLarge, at, missing_extra
from redraft.files.attachments import inspect
from redraft.models.names import FORMS, parse, resolve
from redraft.models.prices import has_price
from redraft.schemas.attachments import MAX_ATTACHMENT_BYTES, MAX_ATTACHMENTS, NOUNS, Attachment
from redraft.schemas.checks import CLIENTS_CLASS, ValidatorCheck
from redraft.schemas.fleet import Catalog
from redraft.schemas.recipe import Recipe
from redraft.settings import Settings


def models_of(recipe: Recipe) -> list[str | None]:
    """None stands for the worker's default."""
    judges = (check.model for check in recipe.grounded("model"))
    return list(dict.fromkeys([*_readers_of(recipe), *judges]))


def _readers_of(recipe: Recipe) -> list[str | None]:
    """The models that are shown the run's attachments."""
    roles = [recipe.writer, recipe.rewriter, recipe.plan, recipe.compose, *recipe.critics]
    return list(dict.fromkeys(role.model for role in (*roles, recipe.escalate) if role is not None))


def tools_of(recipe: Recipe) -> list[str]:
    return list(dict.fromkeys([*recipe.writer.tools, *recipe.rewriter.tools]))


def validators_of(recipe: Recipe) -> list[str]:
    checks = (check for checks in recipe.check_lists.values() for check in checks)
    names = dict.fromkeys(check.name for check in checks if isinstance(check, ValidatorCheck))
    return [name for name in names if not name.startswith(CLIENTS_CLASS)]


def check_recipe(recipe: Recipe, catalog: Catalog) -> None:
    for field, checks in recipe.check_lists.items():
        validate_checks(checks, catalog.check_types, field)
    if recipe.grounded("verifier") and catalog.verifier is None:
        missing = missing_extra("verify", "The check `grounded`, by the verifier,")
        raise InvalidRequest(
            f"{missing} Do that where the workers run, with REDRAFT_VERIFIER_MODEL not off. "
            "On Linux install PyTorch's CPU build first, or pip fetches gigabytes of CUDA."
        )
    for name in models_of(recipe):
        _check_model(name or catalog.default_model, catalog)
    if recipe.limits.max_cost_usd or catalog.ceilings.max_cost_usd:
        check_priced(recipe, catalog)
    for name in tools_of(recipe):
        _check_configured("tools", name, "tools", catalog.tools)
    for name in validators_of(recipe):
        _check_configured("validator", name, "validators", catalog.validators)


def check_priced(recipe: Recipe, catalog: Catalog, limit: str = "max_cost_usd") -> None:
    for name in (model or catalog.default_model for model in models_of(recipe)):
        listed = name in catalog.models
        if not (catalog.models[name] if listed else has_price(resolve(Settings(), name))):
            raise InvalidRequest(
                f"{limit}: the price of {name} is not known, so a cost limit cannot be kept. "
                "Give it `prices` under an alias in redraft.toml."
            )


def _check_model(name: str, catalog: Catalog) -> None:
    if catalog.allowed_models is not None and name not in catalog.allowed_models:
        raise InvalidRequest(
            f"model: {name!r} is not allowed here. Use one of {', '.join(catalog.allowed_models)}."
        )
    if name in catalog.models:
        return
    if not (parsed := parse(name)):
        raise InvalidRequest(
            f"model: {name!r} is not known. Use {FORMS}, or one of {', '.join(catalog.models)}."
        )
    provider, weights = parsed
    if provider.on_this_machine and weights and catalog.allowed_models is None:
        raise InvalidRequest(
            f"model: {name!r} names a file or a download, which only the operator may do. Set it "
            "as REDRAFT_MODEL, or give it an alias in redraft.toml."
        )


def _check_configured(
    field: str, name: str, section: str, problems: Mapping[str, str | None]
) -> None:
    if name not in problems:
        fix = f"Add [{section}.{name}] to the workers' redraft.toml"
        if (section, name) == ("tools", "search"):
            fix = "Set TAVILY_API_KEY for the workers, or search a folder with --source DIR"
        known = ", ".join(problems) or "none"
        raise InvalidRequest(f"{field}: {name!r} is not configured (configured: {known}). {fix}.")
    if problem := problems[name]:
        raise InvalidRequest(f"{field}: {problem.removesuffix('.')}.")


def check_limits(files: Sequence[Attachment]) -> None:
    """Of one run."""
    if len(files) > MAX_ATTACHMENTS:
        raise TooLarge(
            f"attachments: there are {len(files)}; the limit is {MAX_ATTACHMENTS}. Leave some out."
        )
    if (size := sum(len(file.data) for file in files)) > MAX_ATTACHMENT_BYTES:
        raise TooLarge(
            f"attachments: they are {size:,} bytes together; the limit is 20 MB "
            f"({MAX_ATTACHMENT_BYTES:,}). Make them smaller, or leave some out."
        )


def check_readable(files: Sequence[Attachment], recipe: Recipe, catalog: Catalog) -> None:
    for file in files:
        with at("attachments"):
            kind = inspect(file).kind
        for model in (name or catalog.default_model for name in _readers_of(recipe)):
            parsed = None if model in catalog.reads else parse(model)
            if kind not in (parsed[0].reads if parsed else catalog.reads.get(model, ())):
                text = ", or give its text as an input (--input-file)" if kind == "pdf" else ""
                raise InvalidRequest(
                    f"attachments: the model {model} cannot read {NOUNS[kind]}, such as "
                    f"{file.name!r}, and every role sees them. "
                    f"Name a model that can, such as a Gemini one{text}."
                )


def check_webhook(url: str, hosts: Sequence[str]) -> None:
    """An allowed host with no port stands for the scheme's own port."""
    try:
        parts = urlsplit(url)
        host, port = parts.hostname or "", parts.port
    except ValueError:
        parts, host, port = urlsplit(""), "", None
    # Parsers disagree on user names, backslashes and control characters, so none is let through.
    plain = url.isascii() and url.isprintable() and not set(url) & set(" \\")
    if parts.scheme not in ("http", "https") or not host or "@" in parts.netloc or not plain:
        raise InvalidRequest(
            "webhook_url: it must be an http or https URL in ASCII, with no space and no user name."
        )
    host = f"[{host}]" if ":" in host else host
    usual = 443 if parts.scheme == "https" else 80
    names = {host, f"{host}:{usual}"} if port in (None, usual) else {f"{host}:{port}"}
    if not names & {allowed.lower() for allowed in hosts}:
        raise InvalidRequest(
            f"webhook_url: the host {parts.netloc} is not allowed (allowed: "
            f"{', '.join(hosts) or 'none'}). Add it to the workers' REDRAFT_WEBHOOK_HOSTS."
        )
