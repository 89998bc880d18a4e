"""Whether a model saw the files that it was sent. Some servers drop them, and answer all the same.

A file that is read costs input tokens. So the first time that a model is sent a kind of file, the
request is made once more without them, for a few tokens of output, and the counts are compared.
"""

from collections.abc import Callable
from dataclasses import replace

from redraft.models.answers import Answer, Tokens
from redraft.models.provider import opening
from redraft.models.target import Target
from redraft.schemas.attachments import NOUNS, Kind, kind_of
from redraft.schemas.calls import ModelCall, Params, UserTurn

_PLACEHOLDER_TOKENS = 10
"""A server may leave this much in a file's place, such as Ollama's "[img-0]"."""


class Sight:
    def __init__(self) -> None:
        self._proven: set[tuple[str, Kind]] = set()

    def checked(
        self, ask: Callable[[ModelCall], Answer], target: Target, call: ModelCall, answer: Answer
    ) -> Answer:
        """With the tokens of any comparison added, and a fault if a file went unseen."""
        kinds = {kind_of(file.media_type) for file in call.attachments}
        if answer.fault or not target.profile.may_drop_files:
            return answer
        read = answer.tokens.input if answer.tokens else 0
        for kind in sorted(kind for kind in kinds if (target.key, kind) not in self._proven):
            others = [file for file in call.attachments if kind_of(file.media_type) != kind]
            words = "\n".join(part for part in opening(call) if isinstance(part, str))
            without = {
                "attachments": others,
                "turns": [UserTurn(text=words), *call.turns[1:]],
                "params": Params(max_output_tokens=16).over(call.params),
                "default_limit": None,
            }
            paid = answer.tokens
            control = paid and ask(call.model_copy(update=without)).tokens
            if paid and control:
                both = replace(paid, input=paid.input + control.input)
                answer = replace(answer, tokens=replace(both, output=paid.output + control.output))
            least = _PLACEHOLDER_TOKENS * (len(call.attachments) - len(others))
            if not control or read - control.input <= least:
                return replace(answer, fault=("fatal", _unseen(target, kind, control)))
            self._proven.add((target.key, kind))
        return answer


def _unseen(target: Target, kind: Kind, control: Tokens | None) -> str:
    why = "they added no input tokens" if control else "its server counts no tokens"
    return (
        f"nothing shows that {target.config.model} saw the attached {NOUNS[kind]}: {why}. Name a "
        f'model that reads them or, if this one does, give its alias attachments = ["{kind}"]'
    )
