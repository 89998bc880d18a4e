"""From the model's answer to a score whose middle, 0.5, is a good place to draw the line."""

import math

from redraft.text.values import not_in_source
from redraft.verifier.model import Answer

# The weights are in log odds, and were chosen for this model (docs/measurements.md).
_CALIBRATED_MODEL = "nli-deberta-v3-base"
# It doubts any rewording, and far more so when it is shown only an excerpt of the source.
_BENEFIT_OF_DOUBT = 3.0
_BENEFIT_OF_DOUBT_IN_EXCERPT = 6.0
# It also overlooks a detail added to a sentence that is otherwise true.
_NEW_WORD = 0.5
_MOST_NEW_WORDS = 12
_NEW_NAME_OR_NUMBER = 5.0


def is_calibrated(model_name: str) -> bool:
    """By its hub id, or a folder named after it. Other models' probabilities stand as they are."""
    return _CALIBRATED_MODEL in model_name


def adjusted(answer: Answer, *, new_words: int, is_excerpt: bool) -> float:
    """The log odds of support. `new_words` counts the claim's words that the source lacks."""
    odds = answer.log_odds - _NEW_WORD * min(new_words, _MOST_NEW_WORDS)
    if not_in_source(answer.claim, answer.premise, ("numbers", "names")):
        odds -= _NEW_NAME_OR_NUMBER
    if answer.contradicted:
        return odds
    return odds + (_BENEFIT_OF_DOUBT_IN_EXCERPT if is_excerpt else _BENEFIT_OF_DOUBT)


def probability(log_odds: float) -> float:
    return 1 / (1 + math.exp(-log_odds))
