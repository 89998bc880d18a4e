"""The one way to call a model: every outcome is a ModelReply or a classified CallFailed."""

import operator
import threading
from collections.abc import Callable
from dataclasses import replace
from functools import partial

import httpx2

from redraft.errors import CallFailed, RedraftError, SettingsError
from redraft.models import names, prices
from redraft.models.answers import Answer, Tokens, failed
from redraft.models.dialects import Dialects
from redraft.models.network import Network
from redraft.models.provider import Provider
from redraft.models.refusals import Refusal
from redraft.models.registry import load
from redraft.models.sight import Sight
from redraft.models.target import Target
from redraft.schemas.calls import Failure, ModelCall, ModelReply, ModelTurn, Params, Spend, UserTurn
from redraft.settings import Settings

_BYTES_PER_TOKEN = 3  # English prose has about 4, so an estimate errs on the dear side.
_TOKENS_PER_FILE = 2_000
_LONGEST_CAUSE = 500

Send = Callable[[Target, ModelCall], Answer]
Through = Callable[[Send, Target, ModelCall], Answer]


class Models:
    """Thread-safe. Make it after any fork: processes must not share connections."""

    def __init__(self, settings: Settings, connections: int) -> None:
        self._settings = settings
        self._network = Network(connections)
        self._connected: dict[tuple[str | None, ...], Provider] = {}
        self._locks: dict[tuple[str | None, ...], threading.Lock] = {}
        self._dialects, self._sight = Dialects(), Sight()

    def prepare(self, target: Target) -> None:
        """Do now what would slow the first call. Raises SettingsError if it cannot work."""
        try:
            self._connect(target)
        except CallFailed as error:
            raise SettingsError(error.failure.cause) from None
        prices.has_price(target.config.model, target.config.prices, target.base_url)

    def call(self, target: Target, call: ModelCall, through: Through = operator.call) -> ModelReply:
        """`through` is handed each request in its final form, and the way to send it."""
        try:
            return self._call(target, call, through)
        except Exception as error:
            failure = _classify(error, target)
        cause = failure.cause
        if key := target.api_key(self._settings):
            cause = cause.replace(key, "[key]") if len(key) >= 8 else cause
        if len(cause) > _LONGEST_CAUSE:
            cause = cause[: _LONGEST_CAUSE - 1] + "…"
        raise CallFailed(failure.model_copy(update={"cause": cause}))

    def test(self, target: Target) -> Spend | None:
        """Make the plainest of calls. What it cost, or None if it got no answer either."""
        seconds = target.timeout_seconds if target.flex else min(target.timeout_seconds, 30)
        call = ModelCall(turns=[UserTurn(text="Say OK.")], params=Params(max_output_tokens=16))
        try:
            return self.call(replace(target, timeout_seconds=seconds), call).spend
        except CallFailed as error:
            return error.failure.spend

    def close(self) -> None:
        self._network.close()

    def _call(self, target: Target, call: ModelCall, through: Through) -> ModelReply:
        # Admission has checked the kinds, but against settings that may since have changed.
        if why := target.refuses([(f.media_type, len(f.data)) for f in call.attachments]):
            raise failed("fatal", why)
        call, send = _for_model(call, target), self._connect(target).ask
        answer = self._dialects.ask(partial(through, send), target, call)
        answer = self._sight.checked(
            partial(self._dialects.ask, send, target), target, call, answer
        )
        spend = _spend(target, call, answer)
        if not answer.fault and (answer.turn.calls or answer.turn.text.strip()):
            return ModelReply(turn=_signed(answer.turn, target), spend=spend)
        kind, cause = answer.fault or ("unusable", "the reply was empty")
        raise CallFailed(Failure(kind=kind, cause=cause, spend=spend))

    def _connect(self, target: Target) -> Provider:
        # One for each server, not each model: callers may name any number of models.
        weights = target.model if target.on_this_machine else None
        server = (target.provider, target.config.base_url, target.config.api_key_env, weights)
        with self._locks.setdefault(server, threading.Lock()):
            if server not in self._connected:
                if problem := names.missing_credentials(self._settings, target):
                    raise failed("credentials", problem)
                provider = load(target.provider)
                self._connected[server] = provider(self._settings, target, self._network)
            return self._connected[server]


def _classify(error: Exception, target: Target) -> Failure:
    if isinstance(error, CallFailed):
        return error.failure
    if isinstance(error, Refusal):
        return error.failure(target.key_variable, target.flex)
    if isinstance(error, TimeoutError):
        setting = f"REDRAFT_{'FLEX' if target.flex else 'CALL'}_TIMEOUT_SECONDS"
        cause = f"the call timed out after {target.timeout_seconds:g} s ({setting})"
        return Failure(kind="transient", cause=cause)
    if isinstance(error, RedraftError | httpx2.UnsupportedProtocol | httpx2.InvalidURL):
        return Failure(kind="fatal", cause=str(error))
    if isinstance(error, httpx2.RequestError):
        fix = "; set SSL_CERT_FILE" if "certificate" in str(error) else ""
        cause = f"the connection to the provider failed: {str(error) or type(error).__name__}{fix}"
        return Failure(kind="transient", cause=cause)
    # Such as JSON of a shape that no provider documents.
    cause = f"the call went wrong in an unexpected way ({type(error).__name__}: {error})"
    return Failure(kind="transient", cause=cause)


def _signed(turn: ModelTurn, target: Target) -> ModelTurn:
    native = turn.native and {**turn.native, "by": target.key}
    return turn.model_copy(update={"native": native})


def _for_model(call: ModelCall, target: Target) -> ModelCall:
    """A model that takes over an exchange would refuse another's thought signatures."""
    turns = [
        turn.model_copy(update={"native": None})
        if isinstance(turn, ModelTurn) and (turn.native or {}).get("by", target.key) != target.key
        else turn
        for turn in call.turns
    ]
    return call.model_copy(update={"turns": turns})


def _spend(target: Target, call: ModelCall, answer: Answer) -> Spend:
    # Uncounted tokens are estimated, or a server that reports none would escape every limit.
    tokens = answer.tokens or Tokens(
        input=len(call.model_dump_json(exclude_defaults=True).encode()) // _BYTES_PER_TOKEN
        + _TOKENS_PER_FILE * len(call.attachments),
        output=len(answer.turn.model_dump_json(exclude={"native"}).encode()) // _BYTES_PER_TOKEN,
    )
    config = target.config
    return Spend(
        input_tokens=tokens.input,
        output_tokens=tokens.output,
        cost_usd=prices.cost(
            tokens, config.model, answer.model, config.prices, answer.tier, target.base_url
        ),
        model=answer.model or config.model,
    )
