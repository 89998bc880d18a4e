"""One Redis URL, in the spellings that redis-py and Celery each need, and one safe to print."""

from typing import NamedTuple
from urllib.parse import parse_qsl, urlencode, urlsplit

from redraft.errors import SettingsError

_SOCKET_SCHEMES = ("unix", "socket", "redis+socket")


class Address(NamedTuple):
    redis_py: str
    celery: str
    shown: str

    def __repr__(self) -> str:
        return self.shown


def parse_address(url: str) -> Address:
    try:
        parts = urlsplit(url.strip())
        port = parts.port
    except ValueError:
        raise _refusal("its host or port cannot be read") from None
    query = dict(parse_qsl(parts.query))
    if parts.fragment or "@" in parts.query or (parts.hostname and "@" in parts.path):
        raise _refusal("its password has a character that must be escaped")
    if parts.scheme in _SOCKET_SCHEMES:
        db = query.pop("virtual_host", None) or query.pop("db", "0")
        place = f"{parts.netloc}{parts.path}"
        return Address(
            f"unix://{place}?{urlencode({**query, 'db': db})}",
            f"redis+socket://{place}?{urlencode({**query, 'virtual_host': db})}",
            f"unix://{parts.path}",
        )
    if parts.scheme not in ("redis", "rediss") or not parts.hostname:
        raise _refusal("it has another scheme or no host")
    if not (parts.path.strip("/") or "0").isdecimal():
        raise _refusal("its database is not a number")
    if parts.scheme == "rediss":
        # Left to itself, Celery's broker would not check the server's certificate.
        needed = query.get("ssl_cert_reqs", "required")
        query["ssl_cert_reqs"] = needed.lower().removeprefix("cert_")
    full = parts._replace(query=urlencode(query)).geturl()
    return Address(full, full, f"{parts.scheme}://{parts.hostname}:{port or 6379}{parts.path}")


def _refusal(why: str) -> SettingsError:
    # The value itself is left out: it may hold a password.
    return SettingsError(
        f"The Redis URL (REDRAFT_REDIS_URL) is not valid: {why}. Use redis://[:password@]host:port"
        "/db, rediss://… or unix:///path/to/socket, with any of @ / ? # % in the password "
        "percent-encoded."
    )
