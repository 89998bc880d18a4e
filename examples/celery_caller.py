"""Get reviewed text with Celery alone: this file imports nothing of Redraft's.

With a worker running: REDRAFT_REDIS_URL=redis://localhost:6379/0 python examples/celery_caller.py
"""

import os

from celery import Celery

url = os.environ["REDRAFT_REDIS_URL"]
app = Celery(broker=url, backend=url)

request = {"task": "Announce our new kettle", "recipe": "tweet", "metadata": {"sku": "K1"}}
result = app.send_task("redraft.submit", args=[request], queue="redraft").get(timeout=600)

print(f"{result['status']} ({result['reason']}), drafts: {result['iterations']}")
print(result["output"] or result["error"])
