"""For `make run`: exit with 0 if `redraft run`, given these options, would use the local model."""

import argparse
import sys
from contextlib import suppress

from redraft.embedded.worker_model import falls_back, target_of
from redraft.errors import RedraftError
from redraft.settings import load_settings

if __name__ == "__main__":
    parser = argparse.ArgumentParser(add_help=False, allow_abbrev=False)
    parser.add_argument("--model", nargs="?")
    model, local = parser.parse_known_args()[0].model, False
    with suppress(RedraftError):  # the command itself reports it
        if (settings := load_settings()).redis_url is None:
            by_default = not model and falls_back(settings)
            local = by_default or target_of(settings, model).on_this_machine
    sys.exit(0 if local else 1)
