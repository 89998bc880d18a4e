"""What checks ask of a writer beforehand: in words, and as a shape."""

import json
from collections.abc import Sequence
from contextlib import suppress

from redraft.checks import registry
from redraft.checks.shaping import Shape
from redraft.schemas.checks import Check


def describe(check: Check, *, small: bool = False) -> str:
    """The rule, as one instruction for the writer's brief."""
    with suppress(Exception):  # running the check reports a broken plugin
        if loaded := registry.load(check):
            return str(loaded.describe_for_small_model() if small else loaded.describe())
    options = json.dumps(check.model_extra, ensure_ascii=False, default=str)
    return f'Pass the "{check.type}" check{f" {options}" if check.model_extra else ""}.'


def shape_of(checks: Sequence[Check]) -> Shape:
    shape = Shape()
    for check in checks:
        with suppress(Exception):
            if loaded := registry.load(check):
                loaded.shape_reply(shape)
    return shape
