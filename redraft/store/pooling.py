"""Several workers' catalogs as one, and how they differ."""

from collections.abc import Iterator, Sequence
from typing import Any

from redraft.schemas.fleet import Catalog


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


def differences(groups: Sequence[tuple[Catalog, list[str]]]) -> list[str]:
    """In words. Each catalog comes with the names of the workers that have it."""
    has: dict[str, list[str]] = {}
    for catalog, workers in groups:
        for thing in _contents(catalog):
            has.setdefault(thing, []).extend(workers)
    everyone = [name for _, workers in groups for name in workers]
    said = [
        f"{thing}: not on {', '.join(name for name in everyone if name not in names)}"
        for thing, names in has.items()
        if len(names) < len(everyone)
    ]
    if not groups:
        return said
    newest, holders = groups[-1]
    changed = [f"the recipe {name}" for name in newest.recipes if _varies(groups, name)]
    changed += ["the ceilings"] * any(each.ceilings != newest.ceilings for each, _ in groups)
    return said + [f"{thing}: not the same everywhere; {holders[-1]}'s holds" for thing in changed]


def _working(problems: dict[str, str | None]) -> list[str]:
    return [name for name, problem in problems.items() if not problem]


def _varies(groups: Sequence[tuple[Catalog, list[str]]], recipe: str) -> bool:
    versions = [each.recipes[recipe] for each, _ in groups if recipe in each.recipes]
    return any(version != versions[0] for version in versions)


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
