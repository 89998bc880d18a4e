"""The one way to call a model: every outcome is a ModelReply or a classified CallFailed."""

import operator
import threading
from collections.abc import Callable
from copy import copy
from functools import partial
from typing import Any

import httpx2

from redraft.errors import CallFailed, RedraftError, SettingsError
from redraft.models import prices
from redraft.models.dialects import Dialects, Send
from redraft.models.network import Network
from redraft.models.reading import Reading
from redraft.models.replies import NO_TURN, Answer, Refusal, Tokens
from redraft.models.target import Target
from redraft.schemas.calls import ModelCall, ModelReply, Params, Spend, UserTurn

_BYTES_PER_TOKEN = 3  # English prose has about 4, so an estimate errs on the dear side.
_TOKENS_PER_FILE = 2_000

Through = Callable[[Send, Target, ModelCall], Answer]


class Models:
    """Thread-safe. Make it after any fork: processes must not share connections."""

    def __init__(self, connections: int) -> None:
        self._network = Network(connections)
        self._clients: dict[object, Any] = {}
        self._locks: dict[object, threading.Lock] = {}
        self._dialects, self._reading = Dialects(), Reading()
        self.close = self._network.close

    def prepare(self, target: Target) -> None:
        """Do now what would slow the first call. Raises SettingsError if it cannot work."""
        try:
            self._connect(target)
        except CallFailed as error:
            raise SettingsError(error.failure.cause) from None
        prices.has_price(target)

    def call(self, target: Target, call: ModelCall, through: Through = operator.call) -> ModelReply:
        """`through` is handed each request in its final form, and the way to send it."""
        try:
            return self._call(target, call, through)
        except Exception as error:
            failed = _classify(error, target)
        raise failed.fit_to_show([target.api_key], "[key]")

    def test(self, target: Target) -> Spend | None:
        """Make the plainest of calls. What it cost, or None if it got no answer either."""
        if not (target := copy(target)).flex:
            target.timeout_seconds = min(target.timeout_seconds, 30)
        call = ModelCall(turns=[UserTurn(text="Say OK.")], params=Params(max_output_tokens=16))
        try:
            return self.call(target, call).spend
        except CallFailed as error:
            return error.failure.spend

    def _call(self, target: Target, call: ModelCall, through: Through) -> ModelReply:
        # Admission has checked the kinds, but against settings that may since have changed.
        if why := target.refuses([(f.media_type, len(f.data)) for f in call.attachments]):
            raise CallFailed("fatal", why)
        send = partial(self._send, self._connect(target))
        answer = self._dialects.ask(partial(through, send), target, call)
        again = partial(self._dialects.ask, send, target)
        try:
            if not answer.fault and (unread := self._reading.fault(again, target, call, answer)):
                answer.fault = "fatal", unread
        except Exception:  # The answer is paid for, so its cost must be reported.
            answer.fault = "transient", "the test of whether the model read it all failed"
        spend = _spend(target, call, answer)
        if not answer.fault and (answer.turn.calls or answer.turn.text.strip()):
            return ModelReply(turn=answer.turn, spend=spend)
        raise CallFailed(*answer.fault or ("unusable", "the reply was empty"), spend=spend)

    def _send(self, client: Any, target: Target, call: ModelCall) -> Answer:
        return self._network.run(partial(target.ask, client, call), target.timeout_seconds)

    def _connect(self, target: Target) -> Any:
        # One for each server, not each model: callers may name any number of models.
        weights = target.model if target.on_this_machine else None
        server = (target.provider, target.config.base_url, target.config.api_key_env, weights)
        with self._locks.setdefault(server, threading.Lock()):
            if server not in self._clients:
                if problem := target.missing_credentials:
                    raise CallFailed("credentials", problem)
                self._clients[server] = target.connect(self._network)
            return self._clients[server]


def _classify(error: Exception, target: Target) -> CallFailed:
    if isinstance(error, CallFailed):
        return error
    if isinstance(error, Refusal):
        return error.failure(target.key_variable, target.flex)
    if isinstance(error, RedraftError | httpx2.UnsupportedProtocol | httpx2.InvalidURL):
        return CallFailed("fatal", str(error))
    if isinstance(error, TimeoutError):
        setting = f"REDRAFT_{'FLEX' if target.flex else 'CALL'}_TIMEOUT_SECONDS"
        cause = f"the call timed out after {target.timeout_seconds:g} s ({setting})"
    elif isinstance(error, httpx2.RequestError):
        fix = "; set SSL_CERT_FILE" if "certificate" in str(error) else ""
        cause = f"the connection to the provider failed: {str(error) or type(error).__name__}{fix}"
    else:  # Such as JSON of a shape that no provider documents.
        cause = f"the call went wrong in an unexpected way ({type(error).__name__}: {error})"
    return CallFailed("transient", cause)


def _spend(target: Target, call: ModelCall, answer: Answer) -> Spend:
    # Uncounted tokens are estimated, or a server that reports none would escape every limit.
    if not any(tokens := answer.tokens) and answer.turn is not NO_TURN:
        read = len(call.model_dump_json(exclude_defaults=True).encode()) // _BYTES_PER_TOKEN
        written = len(answer.turn.model_dump_json(exclude={"native"}).encode()) // _BYTES_PER_TOKEN
        tokens = Tokens(read + _TOKENS_PER_FILE * len(call.attachments), written)
    return Spend(
        input_tokens=tokens.input,
        output_tokens=tokens.output,
        cost_usd=prices.cost(target, tokens, answer.model, answer.tier),
        model=answer.model or target.config.model,
    )
