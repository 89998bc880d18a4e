"""`python -m redraft.workers`: one worker, configured by the settings alone."""

import sys

from redraft.settings import load_settings
from redraft.workers import exiting_on_bad_settings
from redraft.workers.application import run_worker

with exiting_on_bad_settings():
    sys.exit(run_worker(load_settings()))
