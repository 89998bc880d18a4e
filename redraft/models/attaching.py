"""What the providers share in sending attachments."""

from redraft.models.answers import failed
from redraft.models.target import Target
from redraft.schemas.attachments import NOUNS, Attachment, kind_of
from redraft.schemas.calls import ModelCall, UserTurn


def check_readable(target: Target, call: ModelCall) -> None:
    """Admission has checked this, but against settings that may since have changed."""
    for kind in {kind_of(file.media_type) for file in call.attachments} - target.reads:
        raise failed("fatal", f"the model {target.config.model} cannot read {NOUNS[kind]}")


def opening(call: ModelCall) -> list[str | Attachment]:
    """The first turn's parts. Several files go with their names, so that a task can name one."""
    first, parts = call.turns[0], list[str | Attachment]()
    assert isinstance(first, UserTurn)
    for file in call.attachments:
        parts += [f"{file.name}:", file] if len(call.attachments) > 1 else [file]
    return [*parts, first.text] if first.text else parts
