"""What `redraft batch` itself costs as its table grows: python -m benchmarks.batch_files

Each size and format is measured in a new process, against a real Valkey with no worker, so no
model is called. Each row's own facts stand in for its output, and `--previous` reuses them all.
"""

import argparse
import resource
import subprocess
import sys
import tempfile
import time
from itertools import pairwise
from pathlib import Path

from redraft import Client
from redraft.files.recipes import load_recipe
from redraft.files.tables import write_sheet, write_table
from redraft.schemas.request import TableRequest
from redraft.service.tables.submitting import prepare
from tests.support.stack import RedisServer, clean_env

RECIPE = Path(__file__).parent.parent / "examples" / "product-copy.yaml"


def products(count):
    for n in range(count):
        notes = f"Holds {n % 17} litres, brushed steel, switches itself off, model {n * 7919}"
        yield {"sku": f"{n:06}", "name": f"Kettle {n}", "price": f"{n % 90} EUR", "notes": notes}


def passed(result, row):
    text = f"The {row['name']} costs {row['price']}. {row['notes']}. "
    return result.model_copy(update={"status": "success", "output": text})


def measure(file, url):
    recipe, marks = load_recipe(RECIPE), [time.process_time()]
    asked = TableRequest(recipe=recipe, table={"name": str(file), "data": file.read_bytes()})
    with Client(url) as client:
        table, out = prepare(asked, client.catalog()), file.with_stem("out")
        marks.append(time.process_time())
        for _ in ("submit", "resume"):
            table.start(client._core.store)
            marks.append(time.process_time())
        results = client.batch(table.batch_id).results()
        write_sheet(out, table.sheet, map(passed, results, table.rows.inputs))
        marks.append(time.process_time())
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
        again = prepare(asked, client.catalog(), previous=out)
    assert not again.request.rows, again.reuse
    marks.append(time.process_time())
    seconds = " | ".join(f"{after - before:.2f}" for before, after in pairwise(marks))
    print(f"{seconds} | {peak / (1e6 if sys.platform == 'darwin' else 1e3):.0f}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, nargs="+", default=[5_000, 50_000])
    parser.add_argument("--formats", nargs="+", default=["csv", "jsonl", "xlsx"])
    parser.add_argument("--measure", nargs=2, help=argparse.SUPPRESS)
    given = parser.parse_args()
    if given.measure:
        return measure(Path(given.measure[0]), given.measure[1])
    print("| Format | Rows | Read | Submit | Resume | Write | Reuse | Peak MB | Redis MB |")
    for suffix in given.formats:
        for count in given.rows:
            with tempfile.TemporaryDirectory() as folder:
                file, redis = Path(folder, f"in.{suffix}"), RedisServer(Path(folder, "redis"))
                try:
                    write_table(file, ["sku", "name", "price", "notes"], products(count))
                    command = [sys.executable, "-m", __spec__.name, "--measure", file, redis.url]
                    figures = subprocess.check_output(command, text=True, env=clean_env()).strip()
                    stored = redis.client.info("memory")["used_memory"] / 1e6
                finally:
                    redis.close()
            print(f"| {suffix} | {count:,} | {figures} | {stored:.0f} |", flush=True)
    return None


if __name__ == "__main__":
    main()
