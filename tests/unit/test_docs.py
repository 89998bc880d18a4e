"""The manual's links lead somewhere, and its examples load."""

import re
import tomllib
from pathlib import Path

import pytest
from markdown_it import MarkdownIt

from redraft.checks.registry import check_types
from redraft.files.recipes.loader import available_recipes, load_recipe
from redraft.settings import Settings

ROOT = Path(__file__).parents[2]
MANUAL = sorted(ROOT.glob("docs/*.md"))
PAGES = [*MANUAL, *sorted(ROOT.glob("*.md")), ROOT / "examples/README.md"]
SOURCE = ["redraft", "schemas", "tasks", "workers", "benchmarks", "examples"]


def tokens(page):
    return MarkdownIt().enable("table").parse(page.read_text())


def anchors(page):
    """As GitHub makes them from the headings."""
    parts = tokens(page)
    headings = [parts[n + 1].content for n, part in enumerate(parts) if part.type == "heading_open"]
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


def resolves(link, page):
    path, _, anchor = link.partition("#")
    target = page.parent / path if path else page
    return target.exists() and (not anchor or anchor in anchors(target))


def examples(language):
    return [
        pytest.param(part.content, id=f"{page.name}:{part.map[0] + 1}")
        for page in MANUAL
        for part in tokens(page)
        if part.type == "fence" and part.info == language
    ]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_links_and_anchors_resolve(page):
    inline = [child for part in tokens(page) for child in part.children or []]
    links = [link for each in inline if (link := each.attrGet("href") or each.attrGet("src"))]
    assert [link for link in links if "://" not in link and not resolves(link, page)] == []


def test_pages_that_the_source_names_exist():
    files = [path for path in ROOT.iterdir() if path.is_file() and path.name != ".env"]
    files += [path for folder in SOURCE for path in (ROOT / folder).rglob("*.py")]
    named = {
        link
        for path in files
        for link in re.findall(r"\bdocs/[\w-]+\.md(?:#[\w-]+)?", path.read_text(errors="ignore"))
    }
    assert named
    assert [link for link in named if not resolves(link, ROOT / "README.md")] == []


@pytest.mark.parametrize("text", examples("yaml"))
def test_recipe_examples_load(text, tmp_path):
    (tmp_path / "example.yaml").write_text(text)
    assert load_recipe(tmp_path / "example.yaml").name == "example"


@pytest.mark.parametrize("text", examples("toml"))
def test_settings_examples_load(text):
    given = tomllib.loads(text)
    given.pop("project", None)  # a plugin's pyproject.toml
    assert Settings.model_validate(given).model_fields_set >= given.keys()


def test_every_check_and_built_in_recipe_is_in_the_manual():
    for page, names in ("checks.md", check_types()), ("recipes.md", available_recipes(None)):
        text = (ROOT / "docs" / page).read_text()
        assert [name for name in names if f"`{name}`" not in text] == []
