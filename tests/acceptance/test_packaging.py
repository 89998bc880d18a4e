"""Redraft as others install it, and as `make run` starts it.

Nothing is downloaded: an environment gets links to the installed copies of the base dependencies.
"""

import os
import shutil
import subprocess
import sys
import sysconfig
import venv
from contextlib import closing
from importlib import metadata
from pathlib import Path
from zipfile import ZipFile

import pytest
from packaging.requirements import Requirement

from tests.conftest import ROOT
from tests.support.command import Commands
from tests.support.provider import Provider, verdict
from tests.support.stack import clean_env

pytestmark = pytest.mark.timeout(300)

PIP = [sys.executable, "-m", "pip", "--quiet", "--disable-pip-version-check"]


def succeed(*command, **options):
    done = subprocess.run(command, capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stderr
    return done.stdout


def build(source, folder):
    succeed(
        *PIP, "wheel", "--no-deps", "--no-build-isolation", "--no-cache-dir", "-w", folder, source
    )
    return next(folder.glob("redraft-*.whl"))


def link_dependencies(requirements, extras, site, done):
    for requirement in map(Requirement, requirements):
        wanted = not requirement.marker or any(
            requirement.marker.evaluate({"extra": extra}) for extra in ("", *extras)
        )
        if wanted and (key := (requirement.name.lower(), *requirement.extras)) not in done:
            done.add(key)
            distribution = metadata.distribution(requirement.name)
            for top in {file.parts[0] for file in distribution.files} - {"..", "__pycache__"}:
                if not (site / top).exists():
                    (site / top).symlink_to(distribution.locate_file(top))
            link_dependencies(distribution.requires or [], requirement.extras, site, done)


def install(wheel, folder):
    """With no extras. Returns the folder of its commands."""
    venv.create(folder, symlinks=True)
    succeed(*PIP, "--python", folder / "bin/python", "install", "--no-deps", "--no-index", wheel)
    site = Path(sysconfig.get_path("purelib", "venv", {"base": str(folder)}))
    (installed,) = metadata.distributions(name="redraft", path=[str(site)])
    link_dependencies(installed.requires, (), site, set())
    return folder / "bin"


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    return build(ROOT, tmp_path_factory.mktemp("wheel"))


@pytest.fixture(scope="module")
def installed(wheel, tmp_path_factory):
    return install(wheel, tmp_path_factory.mktemp("venv"))


@pytest.fixture
def service(tmp_path):
    """The folder of a service that has modules of its own with our top-level folders' names."""
    for name in ("tasks", "schemas", "workers"):
        (tmp_path / f"{name}.py").write_text(f"OWNER = 'the service'  # its own {name}\n")
    with Provider() as provider, closing(Commands(tmp_path, **provider.env)) as commands:
        provider.script(writer=["Tea."], critic=[verdict(9)])
        yield clean_env(**commands.env, PYTHONPATH=tmp_path)


def test_the_wheel_holds_one_package(wheel):
    with ZipFile(wheel) as archive:
        names = archive.namelist()
    assert {name.split("/")[0] for name in names if ".dist-info" not in name} == {"redraft"}
    assert len(names) == len(set(names)) and "redraft/py.typed" in names


def test_from_a_wheel_the_command_runs_beside_a_services_own_modules(installed, service):
    assert succeed(installed / "redraft", "run", "Describe tea", env=service) == "Tea.\n"


@pytest.mark.skipif(not (ROOT / ".git").exists(), reason="not a git checkout")
def test_from_a_git_url_the_client_runs_and_loads_no_sdk(service, tmp_path):
    commands = install(build(f"git+{ROOT.as_uri()}", tmp_path / "wheel"), tmp_path / "venv")
    program = """if True:
        import sys, redraft, schemas, tasks
        from redraft import AsyncClient, Client
        assert redraft.__file__.startswith(sys.prefix)
        assert schemas.OWNER == tasks.OWNER == "the service"
        with Client() as client:
            print(client.submit("Describe tea").result(200).output)
        heavy = {"google.genai", "openai", "mcp", "fastapi", "starlette", "celery", "typer"}
        assert not heavy & sys.modules.keys(), heavy & sys.modules.keys()
    """
    assert succeed(commands / "python", "-c", program, env=service) == "Tea.\n"


@pytest.mark.parametrize(
    ("arguments", "extra"),
    [(["serve"], "server"), (["flower"], "server"), (["run", "x", "--model", "local"], "local")],
)
def test_a_missing_extra_names_its_install_command(installed, service, arguments, extra):
    command = [installed / "redraft", *arguments]
    done = subprocess.run(command, env=service, capture_output=True, text=True)
    assert done.returncode == 2 and f"pip install '.[{extra}]'" in done.stderr


def test_the_help_lists_every_command_with_no_extras(installed):
    listed = succeed(installed / "redraft", "--help").partition("Commands:\n")[2]
    assert {line.split()[0] for line in listed.splitlines()} >= {"run", "batch", "eval", "serve"}


@pytest.mark.skipif(not shutil.which("make"), reason="make is not installed")
@pytest.mark.parametrize(
    "task", [None, '-It\'s "$5" $(shell touch ran) `touch ran` $$HOME #1; 100% \\ é\nand more']
)
def test_make_run_gives_the_task_as_it_was_typed(installed, shared, tmp_path, task):
    shutil.copy(ROOT / "Makefile", tmp_path)
    (tmp_path / ".venv").mkdir()
    for name in ("pyproject.toml", "constraints.txt", ".venv/.base", installed / "pip"):
        (tmp_path / name).touch()  # as if make had set it up
    shared.provider.script(writer=["1\n2\n3\n4"], critic=[verdict(9)])
    arguments = [f"BIN={installed}", *([f"TASK={task}"] if task else [])]
    env = {"PATH": os.environ["PATH"], "REDRAFT_REDIS_URL": shared.url}
    assert succeed("make", "run", *arguments, env=env) == "1\n2\n3\n4\n"

    run = shared.client.get(shared.client.runs(limit=1).runs[0].run_id)
    assert run.task == task if task else "database indexing" in run.task
    assert ("length" in [review.source for review in run.drafts[0].reviews]) == (task is None)
    assert not (tmp_path / "ran").exists()
