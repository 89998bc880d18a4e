"""`python -m redraft.workers`: one worker, configured by the settings alone."""

import sys

from redraft.errors import SettingsError
from redraft.settings import load_settings
from redraft.workers.application import run_worker

try:
    sys.exit(run_worker(load_settings()))
except SettingsError as error:
    print(f"redraft: {error}", file=sys.stderr)
    sys.exit(2)
