"""The job that every engine is given: draft, judge, rewrite until the third draft passes."""

MODEL = "gemini-4-hydrogen"
TASK = "Describe our new kettle for the shop."
WRITER = "You write plain, specific product descriptions."
CRITIC = "Score the draft from 1 to 10 and say what to change."
DRAFTS = 3
CALLS_PER_RUN = 2 * DRAFTS
BAR = 8
AT_ONCE, DELAY = 100, 0.2

RECIPE = {
    "writer": {"instructions": WRITER},
    "critics": [{"name": "editor", "instructions": CRITIC, "bar": BAR}],
    "limits": {"max_iterations": DRAFTS},
}
