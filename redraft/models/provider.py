"""What each module in `providers` implements."""

from abc import ABC, abstractmethod
from typing import TYPE_CHECKING, ClassVar

from redraft.models.answers import Answer
from redraft.models.profile import Profile
from redraft.models.target import Target
from redraft.schemas.attachments import Attachment, Kind
from redraft.schemas.calls import ModelCall, UserTurn
from redraft.settings import ModelConfig, Settings

if TYPE_CHECKING:
    from redraft.models.network import Network


class Provider(ABC):
    """The class describes a provider. An instance serves every thread's calls to one server."""

    on_this_machine: ClassVar[bool] = False
    """Such a model is free, needs no key, and is named by a file or a download."""
    takes_grammars: ClassVar[bool] = False
    """Whether an alias may say `grammar = true`."""
    reads: ClassVar[frozenset[Kind]] = frozenset()
    """The kinds of attachment that `ask` sends."""
    price_list: ClassVar[str | None] = None
    """Its id in genai-prices. With None, a model is priced by its name alone."""

    @abstractmethod
    def __init__(self, settings: Settings, target: Target, network: "Network") -> None: ...

    @abstractmethod
    def ask(self, target: Target, call: ModelCall) -> Answer:
        """Make exactly one request, through the network."""

    @classmethod
    def profile(cls, settings: Settings, config: ModelConfig, is_default: bool) -> Profile:
        return Profile()

    @classmethod
    def default_url(cls, settings: Settings) -> str | None:
        """The server that the environment names. None stands for the provider's own."""
        return None

    @classmethod
    def key_variable(cls, settings: Settings, usual_server: bool) -> str | None:
        """The variable that holds the key, unless the alias names another."""
        return None

    @classmethod
    def needs_key(cls, settings: Settings, target: Target) -> bool:
        return True


def opening(call: ModelCall) -> list[str | Attachment]:
    """The first turn's parts. Several files go with their names, so that a task can name one."""
    first, parts = call.turns[0], list[str | Attachment]()
    assert isinstance(first, UserTurn)
    for file in call.attachments:
        parts += [f"{file.name}:", file] if len(call.attachments) > 1 else [file]
    return [*parts, first.text] if first.text else parts
