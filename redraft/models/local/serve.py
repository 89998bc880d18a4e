"""The process that holds the model. Run as a script, so that it loads nothing of Redraft.

Its settings are JSON in the variable SERVE. It prints its address, and serves until it is killed.
"""

import json
import os
import sys
import threading


def main() -> None:
    import xllamacpp

    settings = json.loads(os.environ["SERVE"])
    params = xllamacpp.CommonParams()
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
    server = xllamacpp.Server(params)  # which returns once the model is loaded
    print(f"\nServing at {server.listening_address}", flush=True)
    threading.Event().wait()


if __name__ == "__main__":
    try:
        main()
    except Exception as error:
        print(f"{type(error).__name__}: {error}", file=sys.stderr, flush=True)
    os._exit(1)
