"""The process that holds the model. Run as a script, so that it loads nothing of Redraft.

It prints its address, and serves until it is killed. Its key is in the variable SERVE_KEY.
"""

import math
import os
import sys
import threading
from contextlib import suppress
from pathlib import Path

READY = "Serving at "


def main(path: str, slots: int, threads: int) -> None:
    import xllamacpp

    params = xllamacpp.CommonParams()
    params.model.path = path
    params.hostnames = ["127.0.0.1"]
    params.port = 0
    params.api_keys = [os.environ["SERVE_KEY"]]
    params.ui = params.endpoint_slots = params.warmup = False
    params.verbosity = 1  # errors only
    threads = threads or min(_cores(), 8)  # beyond that, memory is the limit
    params.cpuparams.n_threads = params.cpuparams_batch.n_threads = threads
    # Warm enough that a second try differs from the first.
    params.sampling.temp, params.sampling.min_p = 0.8, 0.05
    # On a CPU the fused attention routine writes more slowly than the plain one.
    params.flash_attn_type = type(params.flash_attn_type)(0)
    params.n_parallel = slots
    params.n_ctx = 8_192 + 1_024 * (slots - 1)
    params.kv_unified = True  # one pool, so that any one call may use all of the context
    # Keeps the writer's brief while a critic has the slot, to spare a rewrite reading it again.
    params.cache_ram_mib = 512
    # A call that was given up on is noticed between batches.
    params.n_batch = params.n_ubatch = 256
    server = xllamacpp.Server(params)  # which returns once the model is loaded
    print(f"\n{READY}{server.listening_address}", flush=True)
    threading.Event().wait()


def _cores() -> int:
    """Those this process may use. A container's quota can be far below the machine's count."""
    cores = len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1
    with suppress(OSError, ValueError):
        quota, period = Path("/sys/fs/cgroup/cpu.max").read_text().split()
        cores = min(cores, math.ceil(int(quota) / int(period)))
    return cores


if __name__ == "__main__":
    try:
        main(sys.argv[1], *map(int, sys.argv[2:]))
    except Exception as error:
        print(f"{type(error).__name__}: {error}", file=sys.stderr, flush=True)
    os._exit(1)
