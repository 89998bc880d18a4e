"""Teams' tokens. Each is found by its hash, at every request, so revoking one needs no notice."""

import hashlib
import secrets
from datetime import UTC, datetime

from redraft.errors import Conflict, NotFound
from redraft.schemas.teams import Token, TokenRole
from redraft.store import keys
from redraft.store.connection import Guard, Part

PREFIX = "redraft_"


class Tokens(Part):
    def create(self, name: str, team: str, role: TokenRole) -> str:
        """Returns the secret, which cannot be had again."""
        secret = PREFIX + secrets.token_urlsafe(32)
        token = Token(name=name, team=team, role=role, created_at=datetime.now(UTC))
        digest, unused = _digest(secret), Guard(keys.TOKEN_NAMES, {name: None})
        stored = ("HSET", keys.TOKENS, digest, token.model_dump_json())
        if not self._redis.atomic(stored, ("HSET", keys.TOKEN_NAMES, name, digest), guard=unused):
            raise Conflict(f"There is a token named {name!r}. Revoke it, or use another name.")
        return secret

    def find(self, secret: str) -> Token | None:
        stored = self._redis.call("HGET", keys.TOKENS, _digest(secret))
        return Token.model_validate_json(stored) if stored else None

    def all(self) -> list[Token]:
        tokens = map(Token.model_validate_json, self._redis.call("HVALS", keys.TOKENS))
        return sorted(tokens, key=lambda token: (token.team, token.name))

    def revoke(self, name: str) -> None:
        if (digest := self._redis.call("HGET", keys.TOKEN_NAMES, name)) is None:
            raise NotFound(f"There is no token named {name!r}. `redraft token list` shows them.")
        self._redis.atomic(("HDEL", keys.TOKENS, digest), ("HDEL", keys.TOKEN_NAMES, name))


def _digest(secret: str) -> str:
    """The secret is random and long, so a quick hash is as safe as a slow one."""
    return hashlib.sha256(secret.encode()).hexdigest()
