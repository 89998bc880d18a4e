"""What people's verdicts show about a recipe."""

import math
from datetime import datetime
from typing import Literal

from pydantic import computed_field

from redraft.schemas.base import Made


class Recall(Made):
    """The last time that trust ended."""

    at: datetime
    run_ids: list[str]
    """The texts that were released unread since the last good evidence, oldest first."""


class VersionTrust(Made):
    """One version of a recipe, with the models that wrote and judged."""

    team: str | None
    recipe: str
    recipe_version: str
    models: list[str]
    writer: str | None
    """The one of them that wrote. Null for callers' own drafts."""
    state: Literal["earning", "trusted", "measuring"]
    max_wrong: float | None
    wrong_at_most: float
    """With 95% confidence, going by the verdicts that are counted."""
    passed: int
    reviewed: int
    wrong: int
    """Of those reviewed: rejected, edited or sent back."""
    released: int
    waiting: int
    unanswered: int
    """Spot checks that are waiting, and reviews that have gone unread since the last verdict."""
    counted: int
    """The verdicts in the test: in their turn, and since trust last ended."""
    counted_against: int
    """Of those: the wrong ones, and each stretch of reviews that went unread."""
    needed: int | None
    """While earning: about how many more, at the rate so far. Null if that would never do."""
    needed_at_least: int | None
    """While earning: how many more, if none is wrong."""
    bounds: list[tuple[int, float]]
    """`wrong_at_most` after some numbers of counted verdicts, to plot."""
    recall: Recall | None
    first_passed_at: datetime

    @computed_field  # type: ignore[prop-decorator]
    @property
    def summary(self) -> str:
        """Where it stands, in plain words."""
        # Rounded up, so that no bound looks better than it is.
        bound = math.ceil(round(1000 * self.wrong_at_most, 6)) / 10
        shown = f"With 95% confidence, at most {bound:g}% of its passing texts are wrong."
        shown = shown if self.counted else "No verdict is counted yet."
        if self.max_wrong is None:
            return f"{shown} Set approval.max_wrong to have texts released unread."
        limit = f"{100 * self.max_wrong:g}%"
        if self.state == "trusted":
            return f"{shown} The limit is {limit}, so only spot checks wait for a person."
        if self.recall:
            recalled = "Spot checks showed a drop in quality, so the count began again."
            shown = f"{recalled} {shown}" if self.counted else recalled
        if self.needed is None:
            ahead = "At the rate so far it will not get there"
            ahead += f"; it would take {self.needed_at_least or 0:,} more verdicts with none wrong."
        else:
            ahead = f"That should take about {self.needed:,} more verdicts."
        return f"{shown} Every text waits until the bound is down to {limit}. {ahead}"


class Trust(Made):
    versions: list[VersionTrust]
    """Newest first."""
