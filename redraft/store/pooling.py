"""Several workers' catalogs as one, and how they differ."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from redraft.schemas.fleet import Catalog


class Offer(NamedTuple):
    """A catalog that some workers have, or lately had."""

    digest: str
    catalog: Catalog
    workers: list[str]
    """The live ones."""


def pooled(catalogs: Sequence[Catalog]) -> Catalog:
    """Whatever any of them offers. Where they disagree, the last one holds."""
    fields: dict[str, Any] = {}
    for catalog in catalogs:
        for name, value in catalog:
            known = fields.get(name)
            if isinstance(known, dict):
                value = known | value
            elif isinstance(known, list) and value is not None:
                value = list(dict.fromkeys(known + value))
            fields[name] = known if value is None else value
    if any(catalog.allowed_models is None for catalog in catalogs):
        fields["allowed_models"] = None
    for kind in ("tools", "validators"):
        working = [name for catalog in catalogs for name in _working(getattr(catalog, kind))]
        fields[kind] = fields[kind] | dict.fromkeys(working)
    return catalogs[-1].model_copy(update=fields)


def differences(offers: Sequence[Offer]) -> list[str]:
    """In words, between live workers."""
    everyone = [name for offer in offers for name in offer.workers]
    lacking: dict[str, list[str]] = {}
    for offer in offers:
        for thing in _contents(offer.catalog):
            lacking[thing] = [n for n in lacking.get(thing, everyone) if n not in offer.workers]
    said = [f"{thing}: not on {', '.join(names)}" for thing, names in lacking.items() if names]
    if not offers:
        return said
    newest, catalogs = offers[-1].catalog, [offer.catalog for offer in offers]
    changed = [
        f"the recipe {name}"
        for name, recipe in newest.recipes.items()
        if any(each.recipes.get(name, recipe) != recipe for each in catalogs)
    ]
    changed += ["the ceilings"] * any(each.ceilings != newest.ceilings for each in catalogs)
    return said + [f"{thing}: not the same everywhere; {everyone[-1]}'s holds" for thing in changed]


def _working(problems: dict[str, str | None]) -> list[str]:
    return [name for name, problem in problems.items() if not problem]


def _contents(catalog: Catalog) -> Iterator[str]:
    allowed = catalog.allowed_models
    yield f"the default model {catalog.default_model}"
    yield from (f"the model {name}" for name in catalog.models if name != catalog.default_model)
    yield f"leave to use {'any model' if allowed is None else 'only ' + ', '.join(allowed)}"
    yield from (f"a key for {name}" for name in catalog.keyed)
    yield from (f"the recipe {name}" for name in catalog.recipes)
    yield from (f"the check {name}" for name in catalog.check_types)
    yield from (f"the tool {name}" for name in _working(catalog.tools))
    yield from (f"the validator {name}" for name in _working(catalog.validators))
    yield from (f"webhooks to {host}" for host in catalog.webhook_hosts)
    yield from [f"the verifier {catalog.verifier}"] if catalog.verifier else []
