"""The process that holds the model. Run as a script, so that it loads nothing of Redraft.

It reads its settings as one line of JSON, prints its address, and lives until its standard input
closes. The kernel closes that when the worker dies, however it dies.
"""

import json
import os
import sys
import threading
from typing import Any


def main() -> None:
    settings = json.loads(sys.stdin.readline())
    threading.Thread(target=_exit_with_parent).start()
    address = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)  # whatever llama.cpp prints goes to the log

    import xllamacpp

    server = xllamacpp.Server(_configured(xllamacpp.CommonParams(), settings))
    print(server.listening_address, file=address, flush=True)
    threading.Event().wait()


def _configured(params: Any, settings: dict[str, Any]) -> Any:
    params.model.path = settings["path"]
    params.hostnames = ["127.0.0.1"]
    params.port = 0
    params.api_keys = [settings["api_key"]]
    params.ui = params.endpoint_slots = params.warmup = False
    params.verbosity = 1  # errors only
    params.cpuparams.n_threads = params.cpuparams_batch.n_threads = settings["threads"]
    # Warm enough that a second try differs from the first.
    params.sampling.temp, params.sampling.min_p = 0.8, 0.05
    # On a CPU the fused attention routine writes more slowly than the plain one.
    params.flash_attn_type = type(params.flash_attn_type)(0)
    params.n_parallel = settings["slots"]
    params.n_ctx = settings["context"]
    params.kv_unified = True  # one pool, so that any one call may use all of the context
    # Keeps the writer's brief while a critic has the slot, to spare a rewrite reading it again.
    params.cache_ram_mib = 512
    # A call that was given up on is noticed between batches.
    params.n_batch = params.n_ubatch = 256
    return params


def _exit_with_parent() -> None:
    sys.stdin.read()
    os._exit(0)


if __name__ == "__main__":
    try:
        main()
    except Exception as error:
        print(f"{type(error).__name__}: {error}", file=sys.stderr, flush=True)
    os._exit(1)
