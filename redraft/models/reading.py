"""Whether a model read all that it was sent. Some servers drop a part, and answer all the same.

What is read costs input tokens. So a doubtful request is made once more, with less or more in it
and for a few tokens of output, and the counts are compared.
"""

import operator
from collections.abc import Callable

from redraft.models.replies import Answer, Tokens
from redraft.models.target import Target, opening
from redraft.schemas.attachments import NOUNS, Attachment, Kind, kind_of
from redraft.schemas.calls import ModelCall, Params, UserTurn

_PLACEHOLDER_TOKENS = 10
"""A server may leave this much in a file's place, such as Ollama's "[img-0]"."""
_FEWEST_CUT_TOKENS = 1_000
"""Ollama's default context is at least 2,048, and of one turn it keeps at least half of that."""


class Reading:
    def __init__(self) -> None:
        self._proven: set[tuple[str, Kind]] = set()

    def fault(
        self, ask: Callable[[ModelCall], Answer], target: Target, call: ModelCall, answer: Answer
    ) -> str | None:
        """What went unread, if anything. Each comparison's tokens are added to the answer's."""
        read, model = answer.tokens.input, target.config.model

        def read_with(files: list[Attachment], more: str = "") -> int:
            words = "\n".join(part for part in opening(call) if isinstance(part, str))
            changes = {
                "attachments": files,
                "turns": [UserTurn(text=words + more), *call.turns[1:]],
                "params": Params(max_output_tokens=16).over(call.params),
                "default_limit": None,
            }
            tokens = ask(call.model_copy(update=changes)).tokens
            answer.tokens = Tokens(*map(operator.add, answer.tokens, tokens))
            return tokens.input

        # Ollama drops the first turns whole, and then cuts what is left to one fixed length.
        doubtful = answer.may_cut_prompts and (read > _FEWEST_CUT_TOKENS or call.turns[1:])
        if doubtful and read and read_with(call.attachments, "\n\nThe end.") == read:
            return (
                f"the prompt is too long for {model}'s context, so Ollama cut it to {read:,} "
                "tokens. Raise OLLAMA_CONTEXT_LENGTH or the model's num_ctx, or shorten the input"
            )
        kinds = {kind_of(file.media_type) for file in call.attachments if target.may_drop_files}
        for kind in sorted(kind for kind in kinds if (target.key, kind) not in self._proven):
            others = [file for file in call.attachments if kind_of(file.media_type) != kind]
            blind, dropped = read and read_with(others), len(call.attachments) - len(others)
            if not blind or read - blind <= _PLACEHOLDER_TOKENS * dropped:
                why = "they added no input tokens" if blind else "its server counts no tokens"
                return (
                    f"nothing shows that {model} saw the attached {NOUNS[kind]}: {why}. Name a "
                    "model that reads them or, if this one does, give its alias "
                    f'attachments = ["{kind}"]'
                )
            self._proven.add((target.key, kind))
        return None
