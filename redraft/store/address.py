"""One Redis URL, in the spellings that redis-py and Celery each need, and one safe to print."""

from typing import NamedTuple
from urllib.parse import parse_qsl, quote, unquote, urlencode, urlsplit

from redraft.errors import SettingsError

_SOCKET_SCHEMES = ("unix", "socket", "redis+socket")
_TLS_OPTIONS = (
    "ssl_ca_certs",
    "ssl_certfile",
    "ssl_keyfile",
    "ssl_cert_reqs",
    "ssl_check_hostname",
)


class Address(NamedTuple):
    redis_py: str
    celery: str
    shown: str

    def __repr__(self) -> str:
        return self.shown


def parse_address(url: str) -> Address:
    """Rebuilt from its parts, because the two libraries read the same options differently."""
    try:
        parts = urlsplit(url.strip())
        port = parts.port or 6379
    except ValueError:
        raise _refusal("its host or port cannot be read") from None
    options = dict(parse_qsl(parts.query, keep_blank_values=True))
    stray = "@" in parts.query and not options.keys() & {"password", "username", *_TLS_OPTIONS}
    if parts.fragment or stray or (parts.hostname and "@" in parts.path):
        raise _refusal("its password has a character that must be escaped")
    user = quote(options.pop("username", unquote(parts.username or "")), safe="")
    password = quote(options.pop("password", unquote(parts.password or "")), safe="")
    login = f"{user}:{password}@" if user or password else ""
    db = options.pop("db", None) or options.pop("virtual_host", None)
    is_socket = parts.scheme in _SOCKET_SCHEMES
    if is_socket and (parts.hostname or not parts.path.startswith("/")):
        raise _refusal("a socket's path must be absolute")
    if not is_socket and (parts.scheme not in ("redis", "rediss") or not parts.hostname):
        raise _refusal("it has another scheme or no host")
    db = db or ("" if is_socket else parts.path.strip("/")) or "0"
    if not (db.isascii() and db.isdecimal()):
        raise _refusal("its database is not a number")
    if options.keys() - set(_TLS_OPTIONS if parts.scheme == "rediss" else ()):
        known = ", ".join(_TLS_OPTIONS)
        raise _refusal(f"it has an option other than db and, for rediss://, {known}")
    if is_socket:
        place = f"{login}{parts.path}"
        celery = f"redis+socket://{place}?virtual_host={db}"
        return Address(f"unix://{place}?db={db}", celery, shown=f"unix://{parts.path}")
    host = parts.hostname or ""
    place = f"[{host}]:{port}/{db}" if ":" in host else f"{host}:{port}/{db}"
    query = f"?{urlencode(_verifying(options))}" if parts.scheme == "rediss" else ""
    full = f"{parts.scheme}://{login}{place}{query}"
    return Address(full, full, f"{parts.scheme}://{place}")


def _verifying(options: dict[str, str]) -> dict[str, str]:
    """Left to itself, Celery's broker would not check the server's certificate."""
    needed = options.get("ssl_cert_reqs", "required").lower().removeprefix("cert_")
    if needed not in ("required", "optional", "none"):
        raise _refusal("its ssl_cert_reqs is not required, optional or none")
    if options.get("ssl_check_hostname", "true").lower() not in ("true", "false"):
        raise _refusal("its ssl_check_hostname is not true or false")
    return {**options, "ssl_cert_reqs": needed}


def _refusal(why: str) -> SettingsError:
    # The value itself is left out: it may hold a password.
    return SettingsError(
        f"The Redis URL (REDRAFT_REDIS_URL) is not valid: {why}. Use redis://[:password@]host:port"
        "/db, rediss://… or unix:///path/to/socket, with any of @ / ? # % in the password "
        "percent-encoded."
    )
