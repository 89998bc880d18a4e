"""The only code that knows Redis keys. They are all listed in keys.py."""

from redraft.store.attachments import Attachments
from redraft.store.batches import Batches
from redraft.store.calls import CallLog
from redraft.store.connection import Connection
from redraft.store.due import Due
from redraft.store.erasure import Erasure
from redraft.store.fleet import Fleet
from redraft.store.gates import Gates
from redraft.store.inbox import Inbox
from redraft.store.requirements import Requirements
from redraft.store.rests import Rests
from redraft.store.rows import Rows
from redraft.store.runs import Runs
from redraft.store.search import Search
from redraft.store.tokens import Tokens
from redraft.store.trust import Ledgers
from redraft.store.usage import Spending
from redraft.store.views import Views
from redraft.store.watch import Watcher

__all__ = ["Store"]


class Store:
    """Safe across threads. On first use it connects, and upgrades what an older release stored.
    It raises Unavailable when it cannot reach Redis."""

    def __init__(self, url: str, connections: int = 20) -> None:
        self.connection = Connection(url, connections)
        self.requirements = Requirements(self.connection)
        self.runs = Runs(self.connection)
        self.attachments = Attachments(self.connection)
        self.views = Views(self.connection)
        self.search = Search(self.connection)
        self.calls = CallLog(self.connection)
        self.batches = Batches(self.connection)
        self.rows = Rows(self.connection)
        self.rests = Rests(self.connection)
        self.trust = Ledgers(self.connection)
        self.tokens = Tokens(self.connection)
        self.usage = Spending(self.connection)
        self.gates = Gates(self.connection)
        self.erasure = Erasure(self.connection)
        self.due = Due(self.connection)
        self.fleet = Fleet(self.connection)
        self.inbox = Inbox(self.connection)
        self.watcher = Watcher(self.connection)

    def close(self) -> None:
        self.watcher.close()
        self.connection.close()
