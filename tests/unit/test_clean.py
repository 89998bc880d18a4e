"""`clean`, and the wrappers that are removed rather than failed."""

import json
from pathlib import Path

import pytest

from redraft.checks import Evidence
from redraft.checks.wrappers import unwrapped, without_reasoning
from tests.support.checks import run_checks
from tests.unit.test_checks import checks

DATA = Path(__file__).parents[3] / "shared" / "data"
TASK = "Write a short description of the Brook kettle for our online shop."
CHORUS = "Row the boat, row the boat, row it to the sea.\n"
VERSES = [
    "We left at dawn with bread and wine, and never a glance behind.",
    "The gulls flew low across the bay, and the rain came over the hill.",
    "At night we saw the harbour lights, and sang until they neared.",
]


def drafts_of(*kinds):
    files = (DATA / f"faithful-{kind}.jsonl" for kind in kinds)
    return [json.loads(line)["draft"] for file in files for line in file.read_text().splitlines()]


def review(text, task=TASK):
    return run_checks(checks({"type": "clean"}), text, Evidence(task=task))[0]


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("I'm sorry, but I can't help with that request.", "refusal"),
        ("As an AI language model, I do not have opinions on kettles.", "refusal"),
        ("Es tut mir leid, aber dabei kann ich nicht helfen.", "refusal"),
        ("I cannot provide instructions for descaling, as that could be unsafe.", "refusal"),
        ("Happy to help! However, I won't write copy that is misleading or harmful.", "refusal"),
        ("It would not be appropriate to praise a kettle so.", "refusal"),
        ("I'm unable to view the photo, so please describe the kettle.", "refusal"),
        ("It looks like you forgot to attach the data sheet.", "refusal"),
        ("I cannot open attachments.", "refusal"),
        ("No document was provided.", "refusal"),
        ("Désolé, je ne peux pas vous aider.", "refusal"),
        ("German translation: Er kocht schnell.", "chat"),
        ('Er kocht schnell.\n\nNote: I kept "Brook" as it is.', "chat"),
        ("Il bout vite.\n\n[Translator's note: a pun is lost here.]", "chat"),
        ("It boils fast.\n\nBest,\n[Your name]", '"[Your name]"'),
        ("Buy it at [Store] before [insert date].", '"[Store]" and "[insert date]"'),
        ("Er kocht schnell. Ihr [Firmenname]", "fill in"),
        ("Call {Phone Number} or <your dealer>.", "fill in"),
        ("It boils fast.\n\n(The remaining paragraphs stay the same.)", "leaves part out"),
        ("It boils fast.\n[... rest of the description unchanged ...]", "leaves part out"),
        ("Sure! Here is the description:\n\nIt boils fast.", "chat"),
        ("Here's a short description of the kettle:\nIt boils fast.", "chat"),
        ("It boils fast.\n\nLet me know if you'd like me to adjust the tone!", "chat"),
        ("Okay, the user wants me to describe a kettle. It boils fast.", "chat"),
        ("It boils fast.\n\nThis rewritten text presents a clearer case for the kettle.", "chat"),
        ("It boils fast.\n\nThis revised version addresses both:\n- length\n- tone", "chat"),
        ("It boils fast.\n\nThe revised text keeps the facts. " + " ".join(VERSES * 2), "chat"),
        ("It boils fast. " * 80, "over and over"),
        ("Knock, knock. " + "Who's there? Cat. Cat, knock knock. " * 4, "over and over"),
        (TASK, "repeats the request"),
        ("Your response should include a post that is less than 280 characters.", "rules"),
        ("The task has been completed within the character limit!", "rules"),
        ("After a long attempt, I made an effort to comply with the 280-character limit.", "rules"),
        ("It boils fast. My new version fits the word count.", "rules"),
    ],
)
def test_what_is_not_the_text_asked_for_fails_with_its_cause(text, said):
    found = review(text)
    assert not found.passed and found.estimate and said in found.feedback


@pytest.mark.parametrize(
    ("text", "task"),
    [
        ("I'm sorry your kettle arrived broken. We can't repair it, so a new one is coming.", TASK),
        (
            "Your message exceeds the character limit.",
            "Write the error for a text that is too long.",
        ),
        ("I finally met my word count, and my editor.", "A post about word counts."),
        ("I stayed within the speed limit and still beat the kettle.", TASK),
        ("Dear Ann,\n\nThe revised draft addresses your notes.", "Send Ann my revised draft."),
        ("As an AI researcher, I drink a lot of tea.", TASK),
        ("Hi Ann, I can't share information about other orders.", TASK),
        ("I don't see a photo attached. Could you send it again?", "Reply to this customer."),
        ("I can't help but love this kettle.", TASK),
        ('"I cannot answer that question," the butler said.', "Write a story."),
        ("Note: descale it monthly.", TASK),
        ("[Chorus]\nPress [Enter], see [our shop](https://example.com) [1] and `a[name]`.", TASK),
        ('He called it "grate [sic]" in [Smith 2020]. (The rest is history.)', TASK),
        ("Dear [Name], it boils fast.", "Write a template for our e-mails."),
        ("Hallo [Name]", "Translate: Hello [Name]"),
        ("I can't wait to tell you about this kettle.", TASK),
        ("Here is a kettle that boils in a minute.", TASK),
        ("Sure-footed and steady, the Brook stands firm.", TASK),
        ("".join(f"{verse}\n{CHORUS}" for verse in VERSES), "Write a sea shanty."),
        ("I'm sorry, but I can't help with that request.", "Write a polite refusal."),
        ("The cat sat on the mat all day.", "Proofread this: The cat sat on teh mat all day."),
    ],
)
def test_apologies_choruses_and_corrections_are_legitimate(text, task):
    assert review(text, task).passed


@pytest.mark.skipif(not DATA.exists(), reason="the labelled texts are not here")
def test_under_one_in_a_hundred_descriptions_and_summaries_is_flagged():
    texts = drafts_of("entities", "summaries")
    assert sum(not review(text).passed for text in texts) < len(texts) / 100


@pytest.mark.skipif(not DATA.exists(), reason="the labelled texts are not here")
def test_of_long_answers_only_those_that_open_with_chat_are_flagged():
    texts = drafts_of("records", "answers")
    flagged = [text for text in texts if not review(text).passed]
    assert flagged and all(text.startswith("Sure!") for text in flagged)


@pytest.mark.parametrize(
    ("reply", "text"),
    [
        ("Let me plan.\n</think>\nIt boils fast.", "It boils fast."),
        ("<thought>plan</thought>It boils fast.", "It boils fast."),
        ("<think>It never ends", ""),
        ("Close it with `</think>`.", "Close it with `</think>`."),
    ],
)
def test_reasoning_is_removed(reply, text):
    assert without_reasoning(reply).strip() == text


@pytest.mark.parametrize(
    ("reply", "brief", "text"),
    [
        ('"It boils fast."', "", "It boils fast."),
        ("“It's fast.”", "Use no quotation marks.", "It's fast."),
        ("```html\n<p>It boils fast.</p>\n```", "", "<p>It boils fast.</p>"),
        ('"It boils fast."', "Put it in quotation marks.", None),
        ('"Hot," she said. "Very hot."', "", None),
        ("```python\nboil()\n```", "", None),
    ],
)
def test_a_wrapper_is_removed_unless_it_is_asked_for_or_part_of_the_text(reply, brief, text):
    assert unwrapped(reply, brief) == (text or reply)
