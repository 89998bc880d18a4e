"""What `redraft batch` itself costs as its table grows: python -m benchmarks.batch_files

Each size and format is measured in a new process, against a real Valkey with no worker, so no
model is called. Each row's own facts stand in for its output. "Reuse" is all of the next night:
reading the table, now in another order, and the output, keeping every row, and writing again.
"""

import argparse
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from redraft import Client
from redraft.client.options import table_file
from redraft.dispatcher import signals
from redraft.files.recipes.loader import load_recipe
from redraft.files.tables.writing import write_table
from redraft.schemas.request import TableRequest
from redraft.service.tables import output
from redraft.service.tables.rows import collect_seldom
from redraft.service.tables.submitting import prepare
from tests.support.stack import RedisServer, clean_env

RECIPE = Path(__file__).parent.parent / "examples" / "product-copy.yaml"
COLUMNS = ["sku", "name", "price", "notes"]


def products(count):
    for n in range(count):
        notes = f"Holds {n % 17} litres, brushed steel, switches itself off, model {n * 7919}"
        yield {"sku": f"{n:06}", "name": f"Kettle {n}", "price": f"{n % 90} EUR", "notes": notes}


def finish(store, work):
    """Does a worker's part, so that the next night finds real runs."""
    for index, row in enumerate(each.inputs for each in work.rows):
        stored = store.runs.load(f"{work.batch_id}:{index + 1}")
        step = stored.run.steps[0]
        stored = store.runs.apply(stored, signals.Claim(step.id, step.ticket, 1, "benchmark"))
        text = f"The {row['name']} costs {row['price']}. {row['notes']}."
        store.runs.apply(stored, signals.Outcome(signals.Checked(text, []), step.id, step.ticket))


def measure(file, url):
    recipe, out = load_recipe(RECIPE).model_copy(update={"critics": []}), file.with_stem("out")
    spent = []
    collect_seldom()  # as the command does

    def timed(work, *arguments):
        started = time.process_time()
        result = work(*arguments)
        spent.append(time.process_time() - started)
        return result

    def read(**more):
        asked = TableRequest(recipe=recipe, table=table_file(file), **more)
        return prepare(store, asked, client.catalog())[0]

    def reuse():
        work = read(previous=table_file(out))
        work.start(store)
        summary = output.write(store, work.batch_id, out, lines=work.rows)
        assert summary.reused == summary.counts["success"] == summary.total, summary

    with Client(url) as client:
        store = client._store
        work = timed(read)
        timed(work.start, store), timed(work.start, store)
        finish(store, work)
        timed(output.write, store, work.batch_id, out, False, work.rows)
        write_table(file, COLUMNS, reversed(list(products(len(work.rows)))))
        del work
        timed(reuse)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    seconds = " | ".join(f"{each:.2f}" for each in spent)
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
                    write_table(file, COLUMNS, products(count))
                    command = [sys.executable, "-m", __spec__.name, "--measure", file, redis.url]
                    figures = subprocess.check_output(command, text=True, env=clean_env()).strip()
                    stored = redis.client.info("memory")["used_memory"] / 1e6
                finally:
                    redis.close()
            print(f"| {suffix} | {count:,} | {figures} | {stored:.0f} |", flush=True)
    return None


if __name__ == "__main__":
    main()
