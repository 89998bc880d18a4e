"""Half a surrogate pair, which JSON and file names can carry and UTF-8 cannot.

A request that holds one is refused. In any other text it becomes U+FFFD where the text comes in, so
nothing further on need think of it.
"""

import re

_HALF = re.compile("[\ud800-\udfff]")
# An escaped backslash and a whole pair are matched too, so as to be stepped over.
_ESCAPED_HALF = re.compile(r"\\(?:\\|ud[89ab]..\\ud[c-f]..|(ud[89a-f][0-9a-f]{2}))", re.IGNORECASE)


def whole(text: str) -> str:
    return text if text.isascii() else _HALF.sub("\ufffd", text)


def whole_json(text: str) -> str:
    """JSON as it stands before it is parsed. Every position in it is kept."""
    return _ESCAPED_HALF.sub(lambda found: r"\ufffd" if found[1] else found[0], whole(text))
