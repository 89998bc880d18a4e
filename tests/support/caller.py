"""Another service's own Celery app. It imports nothing of Redraft's.

Run as a script, it is that service's worker: python caller.py REDIS_URL
"""

import sys

from celery import Celery


def make_app(url):
    app = Celery("shop", broker=url, backend=url, set_as_current=False)

    @app.task(name="shop.take", bind=True, shared=False)
    def take(self, value, *extra):
        app.backend.client.incr(f"taken:{self.request.id}")
        return {
            "value": value,
            "extra": [repr(each) for each in extra],
            "queue": self.request.delivery_info["routing_key"],
            "parent": self.request.parent_id,
            "imported_redraft": "redraft" in sys.modules,
        }

    @app.task(name="shop.request", shared=False)
    def request(task):
        return {"task": task}

    return app


if __name__ == "__main__":
    quiet = ["--without-mingle", "--without-gossip", "--without-heartbeat"]
    make_app(sys.argv[1]).worker_main(["worker", "-P", "solo", "-Q", "celery,shop", *quiet])
