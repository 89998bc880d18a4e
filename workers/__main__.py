"""`python -m redraft.workers`: one worker. The embedded stack sends its own settings on stdin."""

import pickle
import sys

from redraft.settings import load_settings
from redraft.workers import exiting_on_bad_settings
from redraft.workers.application import run_worker

with exiting_on_bad_settings():
    settings = pickle.load(sys.stdin.buffer) if "--embedded" in sys.argv else load_settings()
    sys.exit(run_worker(settings))
