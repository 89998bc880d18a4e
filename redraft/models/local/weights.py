"""Finding, downloading and converting the local model's weights."""

import gc
import os
import re
from collections.abc import Callable
from importlib.util import find_spec
from pathlib import Path

from redraft.errors import SettingsError, missing_extra

DEFAULT_WEIGHTS = "HuggingFaceTB/SmolLM2-1.7B-Instruct"

Say = Callable[[str], None]

_ON_HUB = re.compile(r"(\w[\w.-]*/\w[\w.-]*)(?:/((?:\w[^/]*/)*[^/]+\.gguf))?", re.ASCII)
_DESCRIPTION = ["config.json", "tokenizer.json", "tokenizer_config.json"]
_TENSORS = ["model*.safetensors"]


def fetch_weights(weights: str | None, cache_dir: Path, say: Say | None = None) -> Path:
    """The GGUF file for `weights`: a path, `owner/repo/file.gguf` or `owner/repo`.

    Once it has been fetched this touches no network.
    """
    require("xllamacpp")  # before gigabytes are fetched for nothing
    name = weights or DEFAULT_WEIGHTS
    path = Path(os.path.expanduser(name))
    if name.endswith(".gguf") and os.path.isfile(path):
        return path.absolute()
    on_hub = _ON_HUB.fullmatch(name)
    if on_hub is None or on_hub[1].endswith(".gguf"):
        raise SettingsError(
            f"local:{name} names no weights. After `local:` give the path of an existing .gguf "
            "file, or owner/repo/file.gguf or owner/repo on Hugging Face."
        )
    repo, file = on_hub.groups()
    say = say or (lambda _: None)
    try:
        return _hub_file(repo, file, say) if file else _converted(repo, cache_dir, say)
    except OSError as error:
        raise SettingsError(
            f"Cannot prepare the local model {name}: {_first_line(error)}. "
            f"Check that there is room in {cache_dir}, and that it can be written."
        ) from None


def require(*modules: str) -> None:
    if not all(map(find_spec, modules)):
        raise missing_extra("local", "The local model")


def _hub_file(repo: str, file: str, say: Say) -> Path:
    require("huggingface_hub")
    from huggingface_hub import try_to_load_from_cache

    cached = try_to_load_from_cache(repo, file)
    if isinstance(cached, str):
        return Path(cached)
    path = _download(repo, [file], say) / file
    if not path.is_file():
        raise SettingsError(f"{repo} on Hugging Face has no file {file}. Check its spelling.")
    return path


def _converted(repo: str, cache_dir: Path, say: Say) -> Path:
    target = cache_dir / "models" / f"{repo.replace('/', '--')}.gguf"
    if target.is_file():
        return target
    require("huggingface_hub", "gguf", "numpy")
    from filelock import FileLock, Timeout

    target.parent.mkdir(parents=True, exist_ok=True)
    lock = FileLock(target.with_suffix(".lock"))
    try:
        lock.acquire(blocking=False)
    except Timeout:
        say(f"Waiting for another process that is preparing {repo}.")
        lock.acquire()
    try:
        if not target.is_file():
            _convert(repo, target, say)
    finally:
        lock.release()
    return target


def _convert(repo: str, target: Path, say: Say) -> None:
    from rich.console import Console
    from rich.progress import Progress

    from redraft.models.local.convert import check_convertible, convert

    check_convertible(_download(repo, _DESCRIPTION), repo)
    folder = _download(repo, _DESCRIPTION + _TENSORS, say)
    say(f"Converting {repo} into {target}. This is done once.")
    partial = target.with_suffix(".partial")  # one name, so that killed attempts cannot pile up
    console = Console(stderr=True)
    try:
        with Progress(console=console, transient=True, disable=not console.is_terminal) as bar:
            job = bar.add_task("Converting", total=None)
            convert(folder, partial, lambda done, of: bar.update(job, completed=done, total=of))
        with partial.open("rb+") as file:
            os.fsync(file.fileno())
        partial.replace(target)
    finally:
        partial.unlink(missing_ok=True)


def _download(repo: str, patterns: list[str], say: Say | None = None) -> Path:
    """Into Hugging Face's own cache. With `say`, tell the size and draw progress bars."""
    from huggingface_hub import snapshot_download
    from huggingface_hub.utils.tqdm import disable_progress_bars

    try:
        if say and (size := _still_to_fetch(repo, patterns)):
            amount = f"{size / 1e9:.1f} GB" if size >= 1e9 else f"{size / 1e6:.0f} MB"
            say(f"Downloading {repo} from Hugging Face ({amount}). This is done once.")
            folder = Path(snapshot_download(repo, allow_patterns=patterns))
            gc.collect()  # the hub never closes its bars, which would redraw over later output
            return folder
        with disable_progress_bars():
            return Path(snapshot_download(repo, allow_patterns=patterns))
    except Exception as error:  # the hub's errors and its HTTP library's share no base
        raise SettingsError(
            f"Cannot download {repo} from Hugging Face: {_first_line(error)}. Check the name, "
            "the connection and the free disk space, or name a file with local:PATH.gguf."
        ) from None


def _still_to_fetch(repo: str, patterns: list[str]) -> int:
    from huggingface_hub import snapshot_download
    from huggingface_hub.errors import DryRunError
    from huggingface_hub.utils.tqdm import disable_progress_bars

    try:
        with disable_progress_bars():
            files = snapshot_download(repo, allow_patterns=patterns, dry_run=True)
    except DryRunError:
        return 0  # offline: the cache may still have it all
    return sum(file.file_size or 0 for file in files if file.will_download)


def _first_line(error: Exception) -> str:
    return (str(error).strip() or type(error).__name__).splitlines()[0].rstrip(".")
