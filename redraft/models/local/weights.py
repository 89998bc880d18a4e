"""Finding, downloading and converting the local model's weights."""

import gc
import os
import re
from contextlib import suppress
from importlib.util import find_spec
from pathlib import Path

from rich.filesize import decimal

from redraft.errors import SettingsError, missing_extra
from redraft.files.text import Notify

DEFAULT_WEIGHTS = "HuggingFaceTB/SmolLM2-1.7B-Instruct"

_ON_HUB = re.compile(r"(\w[\w.-]*/\w[\w.-]*)(?:/((?:\w[^/]*/)*[^/]+\.gguf))?", re.ASCII)
_DESCRIPTION = ["config.json", "tokenizer.json", "tokenizer_config.json"]


def fetch_weights(weights: str | None, cache_dir: Path, say: Notify = lambda _: None) -> Path:
    """The GGUF file for `weights`: a path, `owner/repo/file.gguf` or `owner/repo`.

    Once it has been fetched this touches no network.
    """
    if not all(map(find_spec, ("xllamacpp", "huggingface_hub", "gguf"))):
        raise missing_extra("local", "The local model")  # before gigabytes are fetched for nothing
    name = weights or DEFAULT_WEIGHTS
    path = Path(os.path.expanduser(name))
    if name.endswith(".gguf") and os.path.isfile(path):
        return path.absolute()
    if not (on_hub := _ON_HUB.fullmatch(name)) or on_hub[1].endswith(".gguf"):
        raise SettingsError(
            f"local:{name} names no weights. After `local:` give the path of an existing .gguf "
            "file, or owner/repo/file.gguf or owner/repo on Hugging Face."
        )
    repo, file = on_hub.groups()
    try:
        return _hub_file(repo, file, say) if file else _converted(repo, cache_dir, say)
    except OSError as error:
        raise SettingsError(
            f"Cannot prepare the local model {name}: {_first_line(error)}. "
            f"Check that there is room in {cache_dir}, and that it can be written."
        ) from None


def _hub_file(repo: str, file: str, say: Notify) -> Path:
    from huggingface_hub import try_to_load_from_cache

    if isinstance(cached := try_to_load_from_cache(repo, file), str):
        return Path(cached)
    path = _download(repo, [file], say) / file
    if not path.is_file():
        raise SettingsError(f"{repo} on Hugging Face has no file {file}. Check its spelling.")
    return path


def _converted(repo: str, cache_dir: Path, say: Notify) -> Path:
    target = cache_dir / "models" / f"{repo.replace('/', '--')}.gguf"
    if target.is_file():
        return target
    from filelock import FileLock

    from redraft.models.local.convert import check_convertible, convert

    target.parent.mkdir(parents=True, exist_ok=True)
    say(f"Preparing {repo}, or waiting for another process that is.")
    with FileLock(target.with_suffix(".lock")):
        if target.is_file():
            return target
        check_convertible(_download(repo, _DESCRIPTION), repo)
        folder = _download(repo, [*_DESCRIPTION, "model*.safetensors"], say)
        say(f"Converting {repo} into {target}. This is done once.")
        partial = target.with_suffix(".partial")  # one name, so that killed attempts cannot pile up
        try:
            convert(folder, partial)
            with partial.open("rb+") as file:
                os.fsync(file.fileno())
            return partial.replace(target)
        finally:
            partial.unlink(missing_ok=True)


def _download(repo: str, patterns: list[str], say: Notify | None = None) -> Path:
    """Into Hugging Face's own cache. With `say`, tell the size and draw progress bars."""
    from huggingface_hub import snapshot_download
    from huggingface_hub.errors import DryRunError
    from huggingface_hub.utils.tqdm import disable_progress_bars

    try:
        with disable_progress_bars():
            files = []
            if say:
                with suppress(DryRunError):  # offline: the cache may still have it all
                    files = snapshot_download(repo, allow_patterns=patterns, dry_run=True)
            size = sum(file.file_size or 0 for file in files if file.will_download)
            if not (say and size):
                return Path(snapshot_download(repo, allow_patterns=patterns))
        say(f"Downloading {repo} from Hugging Face ({decimal(size)}). This is done once.")
        folder = Path(snapshot_download(repo, allow_patterns=patterns))
        gc.collect()  # the hub never closes its bars, which would redraw over later output
        return folder
    except Exception as error:  # the hub's errors and its HTTP library's share no base
        raise SettingsError(
            f"Cannot download {repo} from Hugging Face: {_first_line(error)}. Check the name, "
            "the connection and the free disk space, or name a file with local:PATH.gguf."
        ) from None


def _first_line(error: Exception) -> str:
    return (str(error).strip() or type(error).__name__).splitlines()[0].rstrip(".")
