"""The one way to list and call tools: every outcome is a result or a classified CallFailed."""

import contextlib
import hashlib
import importlib.util
import re
import shutil
import threading
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any, Protocol

from redraft.errors import CallFailed, missing_extra
from redraft.schemas.calls import ASK_TOOL, FailureKind, ToolResult, ToolSpec
from redraft.settings import Settings, ToolConfig

_LONGEST_NAME = 64


class _Server(Protocol):
    def specs(self) -> list[ToolSpec]: ...
    def call(self, remote_name: str, arguments: dict[str, Any]) -> ToolResult: ...


def problems(settings: Settings) -> dict[str, str | None]:
    """For each tool, what keeps it from working, as far as can be told with no connection."""
    found = {name: _problem(settings, name, config) for name, config in settings.all_tools.items()}
    return {name: problem and problem[1] for name, problem in found.items()}


def validator_problems(settings: Settings) -> dict[str, str | None]:
    """Each validator's name, with what keeps it from working, if anything."""
    unset = "the validator {} needs {}; set it for the workers"
    return {
        name: settings.key_problem(config.bearer_env, unset.format(name, config.bearer_env))
        for name, config in settings.validators.items()
    }


class Toolbox:
    """Thread-safe. It never sends a call twice: whether to retry is the dispatcher's decision."""

    def __init__(self, settings: Settings) -> None:
        self._settings, self._configs = settings, settings.all_tools
        self._servers: dict[str, _Server] = {}
        self._lock, self._opened = threading.Lock(), contextlib.ExitStack()
        self.close = self._opened.close

    def specs(self, names: Sequence[str]) -> list[ToolSpec]:
        specs = []
        for name in dict.fromkeys(names):
            with self._classified(name):
                specs += _permitted(name, self._server(name).specs(), self._configs[name])
        return _uniquely_named(specs)

    def call(self, server: str, remote_name: str, arguments: dict[str, Any]) -> ToolResult:
        with self._classified(server):
            opened, config = self._server(server), self._configs[server]
            # The call may have been proposed on a worker with other settings.
            if config.allow is not None and remote_name not in config.allow:
                raise CallFailed("policy", f"tools.{server}.allow does not list {remote_name!r}")
            return opened.call(remote_name, arguments)

    def _server(self, name: str) -> _Server:
        with self._lock:
            if name not in self._servers:
                self._servers[name] = self._open(name)
            return self._servers[name]

    def _open(self, name: str) -> _Server:
        settings, config = self._settings, self._configs.get(name)
        if config is None:
            raise CallFailed("fatal", f"this worker has no tool {name!r}; add [tools.{name}] to it")
        if problem := _problem(settings, name, config):
            raise CallFailed(*problem)
        if config.folder:
            from redraft.tools.folder import FolderTools

            return FolderTools(name, config.folder, config.max_result_chars, settings)

        from redraft.tools.mcp_tools import McpTools

        return McpTools(name, config, settings, self._opened)

    @contextlib.contextmanager
    def _classified(self, name: str) -> Iterator[None]:
        try:
            yield
            return
        except CallFailed as error:
            failed = error
        except Exception as error:
            what = f"{type(error).__name__}: {error}"
            failed = CallFailed("transient", f"the tool {name!r} failed ({what})")
        config, key = self._configs.get(name), self._settings.key
        secrets = [config.url, key(config.bearer_env), *map(key, config.env)] if config else []
        raise failed.fit_to_show(secrets, "[hidden]", tool=True)


def _problem(settings: Settings, name: str, config: ToolConfig) -> tuple[FailureKind, str] | None:
    tool = f"The tool {name!r}"
    for variable in filter(None, [config.bearer_env, *config.env]):
        if variable not in settings.env:
            fix = "Set it on the worker."
            return "credentials", f"{tool} needs {variable}, which is not set. {fix}"
    if damaged := settings.key_problem(config.bearer_env, None):
        return "credentials", damaged
    if config.folder and not config.folder.expanduser().is_dir():
        return "fatal", f"{tool} searches {config.folder}, which is not a folder. Correct it."
    if not config.folder and importlib.util.find_spec("mcp") is None:
        return "fatal", str(missing_extra("mcp", tool))
    if config.url and not config.url.lower().startswith(("http://", "https://")):
        return "fatal", f"tools.{name}.url must start with http:// or https://."
    if config.command and config.command[0] != "python" and not shutil.which(config.command[0]):
        return "fatal", f"{tool} runs {config.command[0]!r}, which was not found. Install it."
    return None


def _permitted(server: str, listed: list[ToolSpec], config: ToolConfig) -> list[ToolSpec]:
    known = {spec.name: spec for spec in listed}
    # A misspelt name would leave the real function unguarded, or missing, without a word.
    for field, wanted in (("needs_approval", config.needs_approval), ("allow", config.allow or [])):
        unknown = [name for name in wanted if name not in known]
        if unknown and (field == "needs_approval" or len(unknown) == len(wanted)):
            raise CallFailed(
                "fatal",
                f"tools.{server}.{field} names {unknown[0]!r}, which the server does not have; "
                f"it has {', '.join(known) or 'no tools'}",
            )
    # From the operator's settings: a server's claim about itself is not trusted.
    own = {"server": server, "read_only": config.read_only or config.folder is not None}
    return [
        spec.model_copy(
            update={**own, "remote_name": name, "needs_approval": name in config.needs_approval}
        )
        for name, spec in known.items()
        if config.allow is None or name in config.allow
    ]


def _uniquely_named(specs: list[ToolSpec]) -> list[ToolSpec]:
    """A function keeps its own name unless that clashes; then its server's name goes before it."""
    uses = Counter([ASK_TOOL, *(_valid(spec.name) for spec in specs)])
    named: dict[str, ToolSpec] = {}
    for spec in specs:
        name = _valid(spec.name if uses[_valid(spec.name)] == 1 else f"{spec.server}_{spec.name}")
        if name in (ASK_TOOL, *named):
            digest = hashlib.sha256(f"{spec.server}\0{spec.name}".encode()).hexdigest()[:8]
            name = f"{name[: _LONGEST_NAME - 9]}_{digest}"
        named[name] = spec.model_copy(update={"name": name})
    return list(named.values())


def _valid(name: str) -> str:
    """What both Gemini and OpenAI take as a function's name."""
    name = re.sub(r"[^A-Za-z0-9_-]", "_", name)
    return (name if re.match("[A-Za-z_]", name) else f"_{name}")[:_LONGEST_NAME]
