import json

from hypothesis import given
from hypothesis import strategies as st

from redraft.unicode import whole, whole_json


@given(st.lists(st.sampled_from(["\ud83d ", " \udc00", "😀", "\\", "\\ud800", "a"])), st.booleans())
def test_only_half_a_pair_is_replaced_whether_raw_or_escaped(pieces, escaped):
    text = "".join(pieces)
    expected = text.replace("\ud83d", "\ufffd").replace("\udc00", "\ufffd")
    assert whole(text) == json.loads(whole_json(json.dumps(text, ensure_ascii=escaped))) == expected
