"""Structured output and placeholders, from the client."""

import datetime
import json
from decimal import Decimal

import pytest
from pydantic import AwareDatetime, BaseModel, Field, field_validator

from redraft import Client, InvalidRequest
from tests.support.provider import Gate, text


class Listing(BaseModel):
    title: str = Field(max_length=70)
    price: Decimal = Field(gt=0)
    from_day: datetime.date


GOOD = {"title": "Kettle", "price": 39.5, "from_day": "2026-03-01"}


@pytest.mark.parametrize("model", ["gemini-4-hydrogen", "openai:any"])
def test_a_run_that_succeeds_parses_into_its_class(client, provider, model):
    provider.script(writer=[json.dumps(GOOD | {"from_day": "March"}), json.dumps(GOOD)])
    result = client.submit("Describe it", recipe={}, model=model, output_type=Listing).result(60)
    assert (result.status, result.iterations, result.data) == ("success", 2, GOOD)
    assert result.parsed(Listing).from_day == datetime.date(2026, 3, 1)
    assert list(provider.requests[0].schema["properties"]) == list(GOOD)


def test_prose_has_no_data_and_a_type_must_be_a_class(client, provider):
    provider.script(writer=["A kettle."])
    assert client.submit("Describe it", recipe={}).result(60).data is None
    with pytest.raises(InvalidRequest, match="pydantic class"):
        client.submit("Describe it", output_type=dict)


def test_a_nested_input_is_filled_and_is_part_of_the_source(client, provider):
    provider.script(writer=["It holds 1.7 litres and costs 39.", "It holds 1.7 litres."])
    recipe = {"writer": {"prompt": "Size: {{ item.size }}"}, "checks": [{"type": "from_source"}]}
    inputs = {"item": {"size": "1.7 litres", "cost": 39}}
    assert client.submit(inputs=inputs, recipe=recipe).result(60).iterations == 2
    assert "Size: 1.7 litres" in provider.requests[0].text


def test_a_filter_is_refused_by_name_before_any_spend(client, provider):
    with pytest.raises(InvalidRequest, match=r"\{\{ name \| upper \}\} names no input"):
        client.submit(inputs={"name": "K"}, recipe={"writer": {"prompt": "{{ name | upper }}"}})
    assert provider.requests == []


class Booking(BaseModel):
    city: str = Field(pattern=r"^\w+$")
    at: AwareDatetime
    rooms: dict[int, str]

    @field_validator("city")
    @classmethod
    def _served(cls, city):
        if city == "Atlantis":
            raise ValueError("we do not go there")
        return city


def test_the_errors_of_the_class_itself_go_to_the_refiner(client, provider):
    good = {"city": "Zürich", "at": "2027-03-04T09:30:00Z", "rooms": {"1": "twin"}}
    bad = {"city": "Atlantis", "at": "2027-03-04T09:30:00", "rooms": {"a": "twin"}}
    model = provider.script(writer=[json.dumps(bad), json.dumps(good)])
    run = client.submit("Book it", recipe={}, model=model, output_type=Booking)
    assert run.result(60).parsed(Booking).city == "Zürich"
    said = run.get().drafts[0].reviews[-1].feedback
    assert all(fault in said for fault in ("we do not go there", "timezone", "rooms.a"))


def test_a_text_that_a_closed_client_could_not_judge_says_so_when_it_is_parsed(shared):
    class Unwatched(Booking):
        """No other client has it."""

    bad = json.dumps({"city": "Atlantis", "at": "2027-03-04T09:30:00Z", "rooms": {}})
    model = shared.provider.script(writer=[text(bad).held(gate := Gate())])
    with Client(shared.url) as closed:
        run_id = closed.submit("Book it", recipe={}, model=model, output_type=Unwatched).id
    gate.release()
    result = shared.client.run(run_id).result(60)
    assert result.status == "success"
    with pytest.raises(ValueError, match=r"(?s)keep that client open.*we do not go there"):
        result.parsed(Unwatched)
    with pytest.raises(ValueError, match="only its best draft"):
        result.model_copy(update={"status": "stalled"}).parsed(Unwatched)
