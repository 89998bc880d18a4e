"""Draw the seeded sample of tasks behind the figures in docs/measurements.md.

python benchmarks/quality.py TASKS.jsonl > sample.jsonl
redraft eval sample.jsonl --model local --calls 4 --no-best-of-n
"""

import argparse
import json
import random
from pathlib import Path
from typing import Any

MOST_WORDS = 150


def is_short(task: dict[str, Any]) -> bool:
    """A small model on a CPU takes minutes over a long text."""
    return not any(
        check.get("unit") == "words" and (check.get("min") or 0) > MOST_WORDS
        for check in task["checks"]
    )


def main() -> None:
    parser = argparse.ArgumentParser(description="Print a seeded sample of short tasks.")
    parser.add_argument("tasks", type=Path, help="JSON Lines of task and checks")
    parser.add_argument("--size", type=int, default=60)
    parser.add_argument("--seed", type=int, default=2)
    parser.add_argument("--rest", action="store_true", help="print the others, to tune on")
    options = parser.parse_args()
    tasks = [json.loads(line) for line in options.tasks.read_bytes().splitlines() if line.strip()]
    eligible = list(filter(is_short, tasks))
    if not 0 < options.size <= len(eligible):
        parser.error(f"--size is {options.size}; give 1 to {len(eligible)}, the eligible tasks")
    sample = random.Random(options.seed).sample(eligible, options.size)
    chosen = [task for task in eligible if task not in sample] if options.rest else sample
    for task in chosen:
        print(json.dumps({name: task[name] for name in ("key", "task", "checks") if name in task}))


if __name__ == "__main__":
    main()
