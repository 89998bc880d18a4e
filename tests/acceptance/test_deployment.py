"""docker-compose.yml, with no Docker engine: as Compose reads it, and as local processes."""

import json
import os
import re
import shutil
import socket
import subprocess
import sys
from pathlib import Path

import httpx2
import pytest
import yaml
from dotenv import dotenv_values

from redraft.settings import Settings
from tests.conftest import ROOT
from tests.support.provider import Gate, Provider, text, verdict
from tests.support.stack import clean_env, free_port, server_binary, until

SECRETS = {"REDIS_PASSWORD": "a1b2c3", "REDRAFT_API_TOKEN": "d4e5" * 16, "FLOWER_PASSWORD": "f6a7"}


def write_dotenv(folder, values):
    """.env.example, filled in."""
    lines = "".join(f"{name}={value}\n" for name, value in values.items())
    (folder / ".env").write_text((ROOT / ".env.example").read_text() + lines)


def services_of(folder):
    """Each service with its variables filled in and its env_file merged, as Compose does."""
    values = dotenv_values(folder / ".env")
    source = re.sub(
        r"\$\{(\w+):([-?])([^}]*)\}",
        lambda found: values.get(found[1]) or {"-": found[3]}[found[2]],
        (ROOT / "docker-compose.yml").read_text(),
    )
    services = yaml.safe_load(source)["services"]
    for service in services.values():
        service["environment"] = {
            **(values if "env_file" in service else {}),
            **service["environment"],
        }
    return services


@pytest.fixture
def compose(tmp_path):
    for command in (["docker", "compose"], ["docker-compose"]):
        found = shutil.which(command[0])
        if found and not subprocess.run([*command, "version"], capture_output=True).returncode:
            shutil.copy(ROOT / "docker-compose.yml", tmp_path)
            return lambda: subprocess.run(
                [*command, "config", "--format", "json"], capture_output=True, text=True
            )
    pytest.skip("needs `docker compose` or `docker-compose` on PATH")


def test_compose_accepts_the_file_and_reads_it_as_the_next_tests_do(compose, tmp_path):
    write_dotenv(tmp_path, SECRETS)
    done = compose()
    assert (done.returncode, done.stderr) == (0, "")
    theirs, ours = json.loads(done.stdout)["services"], services_of(tmp_path)
    assert set(theirs) == set(ours) == {"redis", "worker", "api", "flower"}
    for name, service in ours.items():
        assert theirs[name]["command"] == service["command"]
        assert theirs[name]["environment"] == service["environment"]
        assert theirs[name]["healthcheck"]["test"] == service["healthcheck"]["test"]


@pytest.mark.parametrize("missing", SECRETS)
def test_compose_refuses_to_start_without_a_credential(compose, tmp_path, missing):
    write_dotenv(tmp_path, {**SECRETS, missing: ""})
    done = compose()
    assert done.returncode and missing in done.stderr


def test_redis_is_private_workers_can_scale_and_only_they_hold_keys(tmp_path):
    write_dotenv(tmp_path, SECRETS)
    services = services_of(tmp_path)
    assert "ports" not in services["redis"] and services["redis"]["volumes"] == ["redis:/data"]
    assert "./config:/config:ro" in services["worker"]["volumes"]
    assert not {"ports", "container_name", "hostname"} & set(services["worker"])
    grace = int(services["worker"]["stop_grace_period"].removesuffix("s"))
    assert grace > 2 * Settings().call_timeout_seconds
    assert [n for n, each in services.items() if "GEMINI_API_KEY" in each["environment"]] == [
        "worker"
    ]
    assert re.findall(r"^USER (\d+)$", (ROOT / "Dockerfile").read_text(), re.M) == ["10001"]


def test_the_example_settings_are_real_and_show_the_true_defaults():
    shown = re.findall(r"^(?:# )?REDRAFT_(\w+)=(\S*)$", (ROOT / ".env.example").read_text(), re.M)
    assert {name.lower() for name, _ in shown} <= set(Settings.model_fields)
    for name, value in shown:
        if value and (default := getattr(Settings(), name.lower())):
            assert value == str(default)


class Deployment:
    """The services as processes. Only addresses change: loopback, and free ports."""

    def __init__(self, folder):
        self.folder, self.services, self.processes = folder, services_of(folder), []
        self.ports = {port: str(free_port()) for port in ("6379", "8000", "5555")}
        self.programs = folder / "bin"
        self.programs.mkdir()
        server = Path(shutil.which(server_binary()))
        cli = shutil.which(server.with_name(server.name.replace("server", "cli")))
        if not (cli := cli or shutil.which("redis-cli")):
            pytest.skip("needs redis-cli on PATH")
        (self.programs / "redis-server").symlink_to(server)
        (self.programs / "redis-cli").symlink_to(cli)

    def start(self, name):
        command = self.services[name]["command"]
        if name == "redis":
            command = [*command, "--bind", "127.0.0.1", "--port", "6379"]
        self.processes.append(self._spawn(name, command))
        return self.processes[-1]

    def healthy(self, name):
        kind, *command = self.services[name]["healthcheck"]["test"]
        command = ["sh", "-c", *command] if kind == "CMD-SHELL" else command
        return self._spawn(name, command).wait(60) == 0

    def listens(self, port):
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", int(self.ports[port]))) == 0

    def http(self, port, **options):
        url = f"http://127.0.0.1:{self.ports[port]}"
        return httpx2.Client(base_url=url, trust_env=False, timeout=90, **options)

    def _spawn(self, name, command):
        home = self.folder / name  # as in the image, with no .env in it
        home.mkdir(exist_ok=True)
        env = {key: self._local(value) for key, value in self.services[name]["environment"].items()}
        path = [self.programs, Path(sys.executable).parent, os.environ["PATH"]]
        env = clean_env(**env, PATH=os.pathsep.join(map(str, path)))
        return subprocess.Popen([self._local(part) for part in command], env=env, cwd=home)

    def _local(self, value):
        value = value.replace("@redis:", "@127.0.0.1:").replace("0.0.0.0", "127.0.0.1")
        value = re.sub(r"^/config/", f"{self.folder}/config/", value)
        return re.sub(r"\b(6379|8000|5555)\b", lambda found: self.ports[found[1]], value)


@pytest.fixture
def deployed(tmp_path):
    with Provider() as provider:
        write_dotenv(tmp_path, {**SECRETS, **provider.env})
        shutil.copytree(ROOT / "config", tmp_path / "config")
        with (tmp_path / "config/redraft.toml").open("a") as config:
            config.write('[teams.shop]\nrecipes = ["own"]\n')
        (tmp_path / "config/recipes/own.yaml").write_text("critics: [{}]")
        made = Deployment(tmp_path)
        made.provider = provider
        yield made
        for process in made.processes:
            process.kill()
            process.wait()


def test_the_same_commands_and_environment_carry_a_run_through_a_rolling_restart(deployed):
    assert not deployed.healthy("redis")
    redis = deployed.start("redis")
    until(lambda: deployed.healthy("redis"))
    assert not any(deployed.healthy(name) for name in ("worker", "api", "flower"))
    first, *servers = (deployed.start(name) for name in ("worker", "api", "flower"))
    until(lambda: deployed.listens("8000") and deployed.listens("5555"))

    assert deployed.http("8000").get("/v1/runs").status_code == 401
    assert deployed.http("5555").get("/tasks").status_code == 401
    api = deployed.http("8000", headers={"authorization": f"Bearer {SECRETS['REDRAFT_API_TOKEN']}"})
    flower = deployed.http("5555", auth=("redraft", SECRETS["FLOWER_PASSWORD"]))
    assert api.get("/v1/status").json()["warnings"] == []  # append-only, and no eviction
    until(lambda: flower.get("/workers?json=1").json()["data"])
    until(lambda: api.get("/v1/status").json()["workers"])
    assert all(deployed.healthy(name) for name in ("worker", "api", "flower"))

    gate = Gate()
    deployed.provider.script(writer=[text("A draft.").held(gate)], critic=[verdict(9)])
    request = {"task": "Announce it", "recipe": "own", "team": "shop"}
    run_id = api.post("/v1/runs", json=request).json()["run_id"]
    gate.wait()
    second = deployed.start("worker")
    until(lambda: len(api.get("/v1/status").json()["workers"]) == 2)
    first.terminate()
    gate.release()
    run = api.get(f"/v1/runs/{run_id}?wait=60").json()
    assert (run["status"], run["output"], run["usage"]["model_calls"]) == ("success", "A draft.", 2)
    until(lambda: "success: approved" in flower.get("/api/tasks").text)

    for process in (second, *servers):
        process.terminate()
    assert [process.wait(60) for process in (first, second, *servers)] == [0] * 4
    redis.terminate()
    assert redis.wait(60) == 0
