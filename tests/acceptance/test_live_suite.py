"""`make test-live` itself, aimed at the scripted provider."""

import io
import re
import subprocess
import sys
from pathlib import Path

import pytest
from PIL import Image

from tests.conftest import ROOT
from tests.support import provider as says
from tests.support.stack import clean_env

COLOURS = {(255, 0, 0): "Red", (0, 128, 0): "Green", (0, 0, 255): "Blue", (255, 255, 0): "Yellow"}


def make_test_live(provider, *arguments, **env):
    """Away from the checkout's .env, and with nothing to install."""
    Path("tests").symlink_to(ROOT / "tests")
    command = ["make", "-f", ROOT / "Makefile", f"VENV={sys.prefix}", "-o", f"{sys.prefix}/.dev"]
    env = clean_env(**{**provider.env, "CI": "", "MAKEFLAGS": "", "ARGS": "", **env})
    done = subprocess.run([*command, "test-live", *arguments], env=env, capture_output=True)
    return done.returncode, (done.stdout + done.stderr).decode()


def attentive(request):
    if says.KEY not in str(request.headers):
        return says.http_error(401, "Incorrect API key: not-a-real-key")
    if request.role == "critic":
        return says.verdict(1, "It does not answer.")
    for media_type, data in request.files:
        if media_type == "application/pdf":
            return re.search(rb"Serial number: (\d+)", data)[1].decode()
        return COLOURS[Image.open(io.BytesIO(data)).getpixel((0, 0))]
    if request.tool_results:
        return request.tool_results[0]
    return says.call(request.tools[0], query="door code") if request.tools else "Paris."


def test_it_passes_on_a_provider_that_works_and_states_its_cost():
    with says.Provider() as provider:
        provider.script(attentive)
        code, said = make_test_live(provider)
        assert code == 0 and "6 passed" in said, said
        assert re.search(r"for at most \$0\.0\d.*Made \d calls, for \$0\.0", said, re.DOTALL), said
        assert [r.wire for r in provider.requests] == ["gemini"] * 7


def test_each_of_its_tests_fails_on_a_provider_that_ignores_what_it_is_sent():
    with says.Provider() as provider:
        provider.script(lambda request: "Anything.")
        code, said = make_test_live(provider, "MODEL=openai:any")
        assert code != 0 and "6 failed" in said, said
        assert {request.wire for request in provider.requests} == {"openai"}


@pytest.mark.parametrize(
    ("env", "why"), [({"CI": "true"}, "never in CI"), ({"GEMINI_API_KEY": ""}, "GEMINI_API_KEY")]
)
def test_it_calls_nothing_in_ci_or_without_a_key(env, why):
    with says.Provider() as provider:
        code, said = make_test_live(provider, **env)
        assert code != 0 and why in said and provider.requests == [], said
