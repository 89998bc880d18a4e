"""A wrong inference is worse than none, so most cases are of tasks that demand no count."""

import pytest

from redraft.checks.inference import infer_checks


def inferred(task):
    return [(each.check.unit, each.check.min, each.check.max) for each in infer_checks(task)]


@pytest.mark.parametrize(
    ("task", "expected"),
    [
        ("Explain indexing to a 10 year old in exactly 4 short lines", ("lines", 4, 4)),
        ("Write a two-line greeting", ("lines", 2, 2)),
        ("a two-line greeting", ("lines", 2, 2)),
        ("Describe the kettle in under fifty words.", ("words", None, 49)),
        ("Describe the kettle. Keep it under 120 characters.", ("characters", None, 119)),
        ("Announce the sale in 30 words or fewer.", ("words", None, 30)),
        ("Write 3 bullet points about tea.", ("bullets", 3, 3)),
        ("Explain DNS in 2-3 sentences.", ("sentences", 2, 3)),
        ("Write an essay of at least 1,000 words on tea.", ("words", 1000, None)),
        ("In one sentence, say why the sky is blue.", ("sentences", 1, 1)),
        ("Summarise these 3 paragraphs in two sentences: One.\n\nTwo.", ("sentences", 2, 2)),
        ("Suggest a headline, and keep it below 40 characters.", ("characters", None, 39)),
        ("Propose a title for my talk in at most 8 words.", ("words", None, 8)),
        ("Write a subject line (max 50 characters).", ("characters", None, 50)),
        ("Come up with a slogan but make sure it's under 10 words.", ("words", None, 9)),
        ("Draft a bio, keeping it to 60 words or fewer.", ("words", None, 60)),
        ("Write a bio for Ann and limit it to 60 words.", ("words", None, 60)),
        ("Write a caption. It must not exceed 90 characters.", ("characters", None, 90)),
        ("Write a tagline for a bakery. No more than 30 characters.", ("characters", None, 30)),
        ("Review Hamlet in three sentences.", ("sentences", 3, 3)),
        ("Write a story. Use at least 50 words. Use at most 80 words.", ("words", 50, 80)),
    ],
)
def test_a_count_that_the_task_demands_of_the_reply_is_inferred(task, expected):
    assert inferred(task) == [expected]


@pytest.mark.parametrize(
    "task",
    [
        "Summarise these 3 paragraphs",
        'Translate "Answer in exactly 4 lines" into French.',
        "Proofread this: Write a poem in 4 lines.",
        "Explain why a sonnet has 14 lines.",
        "Write about a poet who spoke in three words.",
        "Write a blurb for Murder in Five Lines.",
        "Summarise the film Life in 2 Sentences for me.",
        "Write a review of Six Word Memoirs.",
        "Write an email with a subject line of at most 30 characters.",
        "Write a post. Keep the title under 30 characters.",
        "Write a story with 3 characters.",
        "Describe the kettle in 100 words.",
        "Write three slogans of at most 5 words each.",
        "Write a title, then 4 lines about tea.",
        "Explain how to parse a file in 10 lines of code.",
        "Do not write 4 lines.",
        "Greet the guests in Thai in at most 5 words.",
        "Reply to the email below.\n\nPlease answer in two sentences.",
    ],
)
def test_a_count_of_anything_else_is_not(task):
    assert inferred(task) == []


@pytest.mark.parametrize(
    ("words", "most"), [("at most twenty-five words", 25), ("under a hundred words", 99)]
)
def test_a_count_in_words_is_quoted_as_it_was_typed(words, most):
    [found] = infer_checks(f"Describe it in {words}.")
    assert (found.words, found.check.max) == (words, most)
