"""A validator: does the text run as a read-only query on the shop's SQLite schema?

    python examples/sql/validator.py [PORT]

It knows whether a query runs, not whether it answers the question.
"""

import json
import sqlite3
import sys
import time
from contextlib import closing
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

SCHEMA = """
CREATE TABLE customers (id INTEGER PRIMARY KEY, name TEXT, country TEXT);
CREATE TABLE products (id INTEGER PRIMARY KEY, name TEXT, price REAL);
CREATE TABLE orders (
    id INTEGER PRIMARY KEY,
    customer_id INTEGER REFERENCES customers,
    product_id INTEGER REFERENCES products,
    quantity INTEGER,
    ordered_on TEXT
);
"""
READING = {
    sqlite3.SQLITE_SELECT,
    sqlite3.SQLITE_READ,
    sqlite3.SQLITE_FUNCTION,
    sqlite3.SQLITE_RECURSIVE,
}


def fault_in(query: str) -> str | None:
    """A model wrote the query, so it gets a database of its own, no writes and one second."""
    deadline = time.monotonic() + 1
    with closing(sqlite3.connect(":memory:")) as database:
        database.executescript(SCHEMA)
        database.setlimit(sqlite3.SQLITE_LIMIT_LENGTH, 1_000_000)
        database.set_authorizer(
            lambda action, *_: sqlite3.SQLITE_OK if action in READING else sqlite3.SQLITE_DENY
        )
        database.set_progress_handler(lambda: time.monotonic() > deadline, 1_000)
        try:
            rows = database.execute(query)
            rows.fetchmany(100)
        except sqlite3.Error as error:
            return f"SQLite says: {error}"
        return None if rows.description else "It must be a SELECT statement."


class Handler(BaseHTTPRequestHandler):
    def do_POST(self) -> None:
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        fault = fault_in(request["text"])
        body = json.dumps({"passed": fault is None, "feedback": fault or ""}).encode()
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)


if __name__ == "__main__":
    server = ThreadingHTTPServer(("127.0.0.1", int(sys.argv[1]) if sys.argv[1:] else 8090), Handler)
    print(f"Validating SQL on port {server.server_port}", flush=True)
    server.serve_forever()
