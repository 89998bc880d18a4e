"""A post's length as X counts it."""

import re

import regex

from redraft.text.addresses import is_top_level_domain, trim_url

URL_WEIGHT = 23
_MAX_URL = 4096

_LIGHT = re.compile("[\x00-\u10ff\u2000-\u200d\u2010-\u201f\u2032-\u2037]+")
# One character as a reader sees it, which starts with a picture or is a keycap or a flag.
_EMOJI = regex.compile(
    r"(?=(?![©®])\p{Extended_Pictographic}|\p{Regional_Indicator}{2}|.[\ufe0f\u20e3])\X"
)
# X links a bare domain too, but not one inside an address, a tag or a path.
_HOST = re.compile(
    r"(?<![a-z0-9@$#])(?:(?P<scheme>https?://)|(?<![-_./]))"
    r"(?P<host>(?(scheme)[\w-]++(?:\.[\w-]++)++|[a-z0-9-]++(?:\.[a-z0-9-]++)++))(?![@+])",
    re.IGNORECASE,
)
_IN_PATH = r"[!#-;=@-\[\]_a-z|~\u00c0-\u024f\u0400-\u04ff]"
# An en dash may stand inside the path, as in Wikipedia's titles.
_AFTER_HOST = re.compile(
    rf"(?::\d{{1,5}})?(?:/(?:\u2013*+{_IN_PATH})*+)?(?:\?(?:{_IN_PATH}|\?)*+)?"
)


def tweet_weight(text: str) -> int:
    """`text` is in Unicode's composed form already."""
    weight = done = position = 0
    while host := _HOST.search(text, position):
        position = host.end()
        if not (_is_domain(host["host"]) and (rest := _AFTER_HOST.match(text, position))):
            continue
        position = rest.end()
        url = trim_url(text[host.start() : position])
        if len(url) <= _MAX_URL:
            weight += _plain_weight(text[done : host.start()]) + URL_WEIGHT
            done = host.start() + len(url)
    return weight + _plain_weight(text[done:])


def _is_domain(host: str) -> bool:
    try:
        host.encode("idna")  # which allows a label 63 bytes
    except UnicodeError:
        return False
    return is_top_level_domain(host.rpartition(".")[2])


def _plain_weight(text: str) -> int:
    rest, emoji = _EMOJI.subn("", text)
    return 2 * int(emoji) + len(rest) + len(_LIGHT.sub("", rest))
