"""A stored batch and a repeated run_id are found by these hashes, so they never change."""

import pytest

from redraft.schemas.request import Request
from redraft.service.admission.parsing import identity

# Each hash was printed by commit e778685.
HASHES = [
    ({"type": "length", "unit": "words", "max": 60, "markup": "html"}, "55825b412aa598e5870c67be"),
    ({"type": "contains", "terms": ["a"], "min": 1, "field": "a.b"}, "3669b0db001cc3ae6011a90a"),
    ({"type": "excludes", "terms": ["a"], "forms": "en"}, "946f7cbaf0baa913088a2be3"),
    ({"type": "ends_with", "text": "."}, "91a3ddbbe200e4df9e8b60db"),
    ({"type": "case", "value": "lower"}, "f1e2e9a2f396fa46cdff5133"),
    ({"type": "regex", "pattern": "!", "max": 0, "message": "Calm."}, "b8d4e7789d8970be456319ae"),
    ({"type": "json", "schema": {"type": "object"}}, "4230620296c088a0759d9b0f"),
    ({"type": "readability", "max_grade": 8}, "4f399676d9c802c7f6f15610"),
    ({"type": "coverage"}, "d77c42935c30e70a0e886b60"),
    ({"type": "citations"}, "5680514d7416a6f4eb748462"),
    ({"type": "clean"}, "a5d0a8cbb2a4dda11585a630"),
    ({"type": "clean", "field": "body"}, "e5904525f60b3a538e0e61af"),
    ({"type": "from_source"}, "f5bc191342de6ed03f9ed843"),
    (
        {"type": "from_source", "kinds": ["numbers", "urls", "emails", "phones"]},
        "83b3b9670e76fb141332a622",
    ),
    (
        {"type": "from_source", "source": "{{ facts }}", "kinds": ["names"]},
        "1887ba32d0308d1a6a61883c",
    ),
    ({"type": "mentions"}, "11e6ffe1b439d81b20a7c2c3"),
    ({"type": "mentions", "min_share": 0.7}, "1c6524f4249e09825d4564fd"),
    ({"type": "mentions", "min_share": 1}, "ed0729fa46b0191af8b3f6e9"),
    ({"type": "mentions", "min_share": 1.0}, "a55e75afaaa3d5202c9a0389"),
    ({"type": "grounded"}, "b67107653dd472ae71de64c4"),
    ({"type": "grounded", "threshold": 0.5, "source": "s"}, "e7b9b064046d950176a5c9f3"),
    ({"type": "preserves", "source": "{{ en }}"}, "3f9bff3fb3c04166063f6008"),
    (
        {"type": "preserves", "source": "s", "kinds": ["placeholders", "tags"]},
        "e549e19d3843ff3db77810de",
    ),
    ({"type": "language", "value": "de", "field": "de"}, "bba78d42f8ce45c088e6fcdc"),
    ({"type": "validator", "name": "sql"}, "60c09672c91c3a9086a5bcf1"),
    ({"type": "exclamations", "max": 0}, "7e004a87ffb476c107e61b99"),
]


@pytest.mark.parametrize(("check", "expected"), HASHES, ids=str)
def test_a_request_has_the_hash_that_the_last_release_gave_it(check, expected):
    recipe = {"checks": [check], "compose": {"checks": [check]}}
    request = Request.model_validate({"task": "t", "checks": [check], "recipe": recipe})
    assert identity(request, {"run_id"}) == expected
    published = request.recipe.model_validate_json(request.recipe.model_dump_json())
    assert identity(request.model_copy(update={"recipe": published}), {"run_id"}) == expected
