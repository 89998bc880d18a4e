"""The HTTP server on a free port, with keep-alives that a test need not wait for."""

import redraft.web.runs
from redraft.settings import load_settings

redraft.web.runs.KEEP_ALIVE_SECONDS = 0.3
redraft.web.serve(load_settings(), port=0)
