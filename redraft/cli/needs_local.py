"""For `make run`: exit with 0 if `redraft run`, given these options, would use the local model."""

import argparse
import sys

from redraft.embedded.worker_model import falls_back, target_of
from redraft.errors import RedraftError
from redraft.settings import load_settings


def needs_local(model: str | None) -> bool:
    try:
        settings = load_settings()
        if settings.redis_url is not None:
            return False
        return (not model and falls_back(settings)) or target_of(settings, model).on_this_machine
    except RedraftError:
        return False  # the command itself reports it


if __name__ == "__main__":
    parser = argparse.ArgumentParser(add_help=False, allow_abbrev=False)
    parser.add_argument("--model", nargs="?")
    sys.exit(0 if needs_local(parser.parse_known_args()[0].model) else 1)
