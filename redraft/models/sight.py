"""Whether a model saw the files that it was sent. Some servers drop them, and answer all the same.

A file that is read costs input tokens. So the first time that a model is sent a kind of file, the
request is made once more without them, for a few tokens of output, and the counts are compared.
"""

from collections.abc import Callable
from dataclasses import replace

from redraft.models.answers import Answer
from redraft.models.provider import opening
from redraft.models.target import Target
from redraft.schemas.attachments import NOUNS, Kind, kind_of
from redraft.schemas.calls import FailureKind, ModelCall, Params, UserTurn

_PLACEHOLDER_TOKENS = 10
"""A server may leave this much in a file's place, such as Ollama's "[img-0]"."""


class Sight:
    def __init__(self) -> None:
        self._proven: set[tuple[str, Kind]] = set()

    def checked(
        self, ask: Callable[[ModelCall], Answer], target: Target, call: ModelCall, answer: Answer
    ) -> Answer:
        """With the tokens of any comparison added, and a fault if a file went unseen."""
        if answer.fault or not target.profile.may_drop_files:
            return answer
        kinds, seen = {kind_of(file.media_type) for file in call.attachments}, answer.tokens
        for kind in sorted(kind for kind in kinds if (target.key, kind) not in self._proven):
            blind = _without(call, kind)
            try:
                control = seen and ask(blind).tokens
            except Exception:  # The answer is paid for, so its cost must be reported.
                return replace(answer, fault=("transient", "the test of the model's sight failed"))
            if not (seen and control and (paid := answer.tokens)):
                return replace(answer, fault=_unseen(target, kind, "its server counts no tokens"))
            read, written = paid.input + control.input, paid.output + control.output
            answer = replace(answer, tokens=replace(paid, input=read, output=written))
            files = len(call.attachments) - len(blind.attachments)
            if seen.input - control.input <= _PLACEHOLDER_TOKENS * files:
                return replace(answer, fault=_unseen(target, kind, "they added no input tokens"))
            self._proven.add((target.key, kind))
        return answer


def _without(call: ModelCall, kind: Kind) -> ModelCall:
    words = "\n".join(part for part in opening(call) if isinstance(part, str))
    changes = {
        "attachments": [file for file in call.attachments if kind_of(file.media_type) != kind],
        "turns": [UserTurn(text=words), *call.turns[1:]],
        "params": Params(max_output_tokens=16).over(call.params),
        "default_limit": None,
    }
    return call.model_copy(update=changes)


def _unseen(target: Target, kind: Kind, why: str) -> tuple[FailureKind, str]:
    return "fatal", (
        f"nothing shows that {target.config.model} saw the attached {NOUNS[kind]}: {why}. Name a "
        f'model that reads them or, if this one does, give its alias attachments = ["{kind}"]'
    )
