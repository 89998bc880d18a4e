"""The `redraft` command. Text goes to stdout and progress to stderr.

It exits with 0 for success, 1 for any other ending or a failed check, and 2 for bad input or
settings.
"""

import gc
import io
import os
import sys
from importlib import import_module

# Only the module of the command that was named is imported, so that `check` starts quickly.
MODULES = {
    "running": ["run", "submit", "rerun"],
    "showing": ["show"],
    "history": ["list", "export", "cancel", "delete"],
    "reports": ["status", "usage", "trust"],
    "reply_commands": ["approve", "reject", "revise", "answer"],
    "batch": ["batch", "resume"],
    "check": ["check"],
    "evaluate": ["eval"],
    "calibrate": ["calibrate"],
    "improve": ["improve"],
    "recipes": ["recipes"],
    "tokens": ["token"],
    "services": ["worker", "serve", "flower"],
}
_FUNCTIONS = {"list": "list_runs", "eval": "evaluate"}  # the others have their command's name


def main() -> None:
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")
    gc.disable()  # imports make no garbage, yet collecting it is a good part of a short command
    try:
        _dispatch(sys.argv[1:] or ["--help"])
    except KeyboardInterrupt:
        sys.exit(130)
    finally:
        gc.freeze()


def _dispatch(arguments: list[str]) -> None:
    import typer

    from redraft import trace_context
    from redraft.cli.terminal import emit, say
    from redraft.errors import RedraftError

    if arguments == ["--version"]:
        from importlib.metadata import version

        emit(f"redraft {version('redraft')}")
        return
    app = typer.Typer(
        add_completion=False,
        rich_markup_mode=None,
        pretty_exceptions_enable=False,  # they would print local variables, keys among them
        context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
    )
    app.callback(help="Turn a request into reviewed text.")(lambda: None)
    homes = {name: module for module, names in MODULES.items() for name in names}
    for name in [arguments[0]] if arguments[0] in homes else homes:
        command = getattr(import_module(f"redraft.cli.{homes[name]}"), _FUNCTIONS.get(name, name))
        if isinstance(command, typer.Typer):
            app.add_typer(command, name=name)
        else:
            app.command(name)(command)
    gc.freeze()
    gc.enable()
    trace_context.join(os.environ.get("TRACEPARENT"))
    try:
        app(arguments, prog_name="redraft")
    except RedraftError as error:
        say(f"redraft: {error}", "bad", wrap=False)
        sys.exit(2)
