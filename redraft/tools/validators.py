"""Asking an operator's service for its verdict on a text."""

import asyncio
from collections.abc import Mapping
from functools import cache

import httpx2
from pydantic import BaseModel, JsonValue, StrictBool, ValidationError

from redraft.checks import CannotRun
from redraft.settings import Settings, ValidatorConfig
from redraft.tools.toolbox import validator_problems

MAX_REPLY_BYTES = 1_000_000
MAX_FEEDBACK = 4_000
_WORTH_RETRYING = (408, 425, 429)
_certificates = cache(httpx2.create_ssl_context)


class _Verdict(BaseModel, defer_build=True):
    passed: StrictBool
    feedback: str | None = None


def validate(
    settings: Settings, about: Mapping[str, JsonValue], name: str, text: str
) -> tuple[bool, str]:
    """Whether the text passed, and the feedback. `about` is the rest of the request's body."""
    unknown = f"add [validators.{name}] to redraft.toml"
    if problem := validator_problems(settings).get(name, unknown):
        raise CannotRun(problem, lasting=True)
    config = settings.validators[name]
    key, body = settings.key(config.bearer_env), {"text": text, **about}
    try:
        verdict = _Verdict.model_validate_json(asyncio.run(_post(name, config, key, body)))
    except TimeoutError:
        raise CannotRun(f"{name} gave no answer within {config.timeout_seconds:g} s") from None
    except httpx2.HTTPError as error:  # its words may hold the address, and that a key
        raise CannotRun(f"{name} cannot be reached ({type(error).__name__})") from None
    except ValidationError:
        raise CannotRun(
            f'{name} must answer with {{"passed": true or false, "feedback": "..."}}'
        ) from None
    return verdict.passed, (verdict.feedback or "").strip()[:MAX_FEEDBACK]


async def _post(
    name: str, config: ValidatorConfig, key: str | None, body: Mapping[str, JsonValue]
) -> bytes:
    """On an event loop, since only there does a deadline end a reply that drips in."""
    # Uncompressed, so that the bound on the reply is a bound on memory.
    headers = {"Accept-Encoding": "identity"} | ({"Authorization": f"Bearer {key}"} if key else {})
    async with (
        asyncio.timeout(config.timeout_seconds),
        httpx2.AsyncClient(verify=_certificates(), timeout=None) as client,
        client.stream("POST", config.url, json=body, headers=headers) as reply,
    ):
        if (status := reply.status_code) != 200:
            fix = ", and no redirect is followed; correct its url" * reply.is_redirect
            lasting = 300 <= status < 500 and status not in _WORTH_RETRYING
            raise CannotRun(f"{name} answered {status}{fix}", lasting=lasting)
        read = bytearray()
        async for chunk in reply.aiter_raw():
            read += chunk
            if len(read) > MAX_REPLY_BYTES:
                raise CannotRun(f"the answer of {name} is over {MAX_REPLY_BYTES:,} bytes")
        return bytes(read)
