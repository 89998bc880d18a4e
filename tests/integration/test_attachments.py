"""Images and PDFs, from each way in to the providers' wire, and how long Redis keeps them."""

import asyncio
import hashlib
import sys
from contextlib import closing
from pathlib import Path

import pytest
from celery import Celery

from redraft import AsyncClient, Attachment, Conflict, InvalidRequest
from redraft.errors import CallFailed
from redraft.models.names import resolve
from redraft.models.pool import Models
from redraft.schemas.calls import ModelCall, ToolSpec, UserTurn
from redraft.settings import Settings
from tests.support import provider as says
from tests.support.files import image, locked_pdf, noise, pdf, sent
from tests.support.stack import until
from tests.support.web import Server

PLAIN = {"writer": {"instructions": "Describe it."}}
SHEET = pdf("Brook Kettle", "Capacity: 1.7 litres")
PHOTO = image("JPEG")


def saved(name, data):
    Path(name).write_bytes(data)
    return name


def stored(fleet):
    return sorted(key.decode() for key in fleet.redis.client.scan_iter("redraft:attachment:*"))


def key_of(data):
    return f"redraft:attachment:{hashlib.sha256(data).hexdigest()}"


@pytest.mark.parametrize("model", ["gemini-4-hydrogen", "eyes"])
def test_every_role_gets_each_file_first_as_the_type_of_its_content(fleet, model):
    fleet.worker(config='[models.eyes]\nmodel = "openai:m"\nattachments = ["image", "pdf"]')
    client, provider = fleet.client, fleet.provider
    provider.script(writer=["One.", "Two."], critic=[says.verdict(4), says.verdict(9)])
    files = [saved("front.png", PHOTO), Path(saved("sheet", SHEET))]
    files.append(Attachment(name="back.webp", data=image("WEBP")))
    run = client.submit("Describe the kettle", model=model, attachments=files)
    assert run.result(60).output == "Two."
    assert [request.role for request in provider.requests] == ["writer", "critic"] * 2
    for request in provider.requests:
        *parts, text = request.opening
        assert parts == [
            *("front.png:", ("image/jpeg", PHOTO)),
            *("sheet:", ("application/pdf", SHEET)),
            *("back.webp:", ("image/webp", image("WEBP"))),
        ]
        assert "Describe the kettle" in text
    listed = [(file.name, file.size) for file in run.get().attachments]
    assert listed[:2] == [("front.png", len(PHOTO)), ("sheet", len(SHEET))]
    assert run.attachment(1).data == SHEET


def test_files_reach_a_model_whose_tools_are_called_as_json():
    call = ModelCall(
        turns=[UserTurn(text="Look it up")],
        tools=[ToolSpec(name="find", parameters={"type": "object"})],
        attachments=[Attachment(name="a.jpg", media_type="image/jpeg", data=PHOTO)],
    )
    alias = {"model": "openai:plain", "tool_calls": "json"}
    with says.Provider() as provider:
        provider.script(writer=[says.data({"answer": "Red."}, usage=None)])
        aliases = {"sees": alias | {"attachments": ["image"]}, "blind": alias | {"attachments": []}}
        settings = Settings.model_validate({"models": aliases, "env": provider.env})
        with closing(Models(1)) as models:
            assert models.call(resolve(settings, "sees"), call).spend.input_tokens > 2_000
            with pytest.raises(CallFailed, match="cannot read images"):
                models.call(resolve(settings, "blind"), call)
        assert [request.files for request in provider.requests] == [[("image/jpeg", PHOTO)]]


def test_a_pdfs_text_is_source_for_drafts_and_for_a_persons_edit(client, provider):
    provider.script(writer=["It holds 2.5 litres.", "It holds 1.7 litres."])
    recipe = {**PLAIN, "checks": [{"type": "from_source"}], "approval": {}}
    run = client.submit("Describe it", recipe=recipe, attachments=[saved("a.pdf", SHEET)])
    assert run.wait(60).output == "It holds 1.7 litres."
    assert '"2.5" is not in what you were given' in provider.requests[1].text
    with pytest.raises(InvalidRequest, match=r"1\.9"):
        run.approve("Room for 1.9 litres.")
    assert run.approve("Room for 1.7 litres.").status == "success"


@pytest.mark.parametrize(
    ("files", "said"),
    [
        ([sent("a.png", b"")], "'a.png' is empty"),
        ([sent("a.png", b"<svg onload='x'/>")], "'a.png' is not a PNG, JPEG, WebP or PDF"),
        ([sent("a.png", image("GIF"))], "is not a PNG"),
        ([sent("a.png", noise(64)[:5_000])], "'a.png' is damaged or cut short"),
        ([sent("a.jpg", image("JPEG", size=(900, 900))[:3_000])], "damaged or cut short"),
        ([sent("a.pdf", SHEET[:200])], "damaged or cut short"),
        ([sent("a.pdf", locked_pdf())], "needs a password"),
        ([sent("a.pdf", pdf(*["Page"] * 1_001))], "has 1,001 pages; the limit is 1,000"),
        ([{"name": "a", "data": "data:image/png;base64,AAAA"}], r"\[0\].data: it is not base64"),
        ([sent("a\r\nb", PHOTO)], "must be one line"),
        ([sent("a.jpg", PHOTO)] * 21, "there are 21; the limit is 20"),
        (["absent.png"], "Cannot read absent.png"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_file_is_refused_before_any_spend(shared, files, said):
    before = stored(shared)
    with pytest.raises(InvalidRequest, match=said):
        shared.client.submit("Describe it", attachments=files)
    assert (shared.provider.requests, stored(shared)) == ([], before)


def test_files_may_be_20_mb_together_and_no_more(client, provider):
    provider.script(writer=["Fine."])
    half = saved("half.jpg", PHOTO.ljust(10_000_000, b"\0"))
    with pytest.raises(InvalidRequest, match=r"together; the limit is 20 MB"):
        client.submit("Describe", recipe=PLAIN, attachments=[half, half, saved("b.jpg", PHOTO)])
    run = client.submit("Describe", recipe=PLAIN, attachments=[half, half])
    assert run.result(100).status == "success"


def test_a_worker_makes_only_so_many_calls_with_large_files_at_once(fleet):
    gate = says.Gate()
    fleet.provider.script(lambda r: says.text("Large.").held(gate) if r.files[1:] else "Small.")
    lowered = "import runpy, redraft.tasks.routing as r; r.ATTACHED_BYTES_AT_ONCE = 250_000"
    program = f"{lowered}; runpy.run_module('redraft.workers', run_name='__main__')"
    worker = fleet.worker(command=[sys.executable, "-c", program])
    large, small = [saved("a.jpg", PHOTO.ljust(50_000, b"\0"))] * 2, [saved("b.jpg", PHOTO)]
    runs = [fleet.client.submit("Describe", recipe=PLAIN, attachments=large) for _ in range(3)]
    gate.wait(2)
    until(lambda: any(line["outcome"] == "waiting its turn" for line in worker.logs("step")))
    assert fleet.client.submit("Go", recipe=PLAIN, attachments=small).result(60).output == "Small."
    assert gate.arrived == 2
    gate.release()
    assert [run.result(60).output for run in runs] == ["Large."] * 3


def test_a_role_whose_model_cannot_read_it_refuses_the_run(fleet):
    fleet.provider.script(lambda request: says.verdict(9) if request.role == "critic" else "Red.")
    fleet.worker(config='[models.eyes]\nmodel = "openai:vision"\nattachments = ["image"]')
    recipe = {"critics": [{"model": "eyes"}]}
    photo, sheet = [saved("a.jpg", PHOTO)], [saved("a.pdf", SHEET)]
    with pytest.raises(InvalidRequest, match=r"eyes cannot read PDFs, such as 'a\.pdf'"):
        fleet.client.submit("Describe", recipe=recipe, attachments=sheet)
    with pytest.raises(InvalidRequest, match="local cannot read images"):
        fleet.client.submit("Describe", model="local", attachments=photo)
    assert fleet.provider.requests == []
    run = fleet.client.submit("Describe", recipe=recipe, attachments=photo)
    assert run.result(60).status == "success"


def test_the_same_id_needs_the_same_files(shared):
    shared.provider.script(writer=["Fine."])

    async def submit(colour):
        async with AsyncClient(shared.url) as client:
            path = saved("a.png", image(colour=colour))
            run = await client.submit("Say", recipe=PLAIN, run_id="files", attachments=[path])
            return run.created

    assert [asyncio.run(submit("green")), asyncio.run(submit("green"))] == [True, False]
    with pytest.raises(Conflict):
        asyncio.run(submit("blue"))
    assert key_of(image(colour="blue")) not in stored(shared)


def test_a_rerun_of_a_row_has_that_rows_files(client, provider):
    provider.script(writer=["Fine."])
    files, rows = [saved("a.jpg", PHOTO), saved("a.pdf", SHEET)], [{"file": "a.pdf"}]
    batch = client.submit_batch(rows, recipe=PLAIN, attachments=files, attach_column="file")
    batch.wait(60)
    again = client.run(next(batch.results()).run_id).rerun()
    assert again.result(60).status == "success"
    assert [request.files for request in provider.requests] == [[("application/pdf", SHEET)]] * 2


def test_a_hundred_runs_keep_one_copy_and_none_in_their_messages(fleet):
    data, redis = noise(1_300), fleet.redis.client
    assert len(data) > 5_000_000
    files = [saved("photo.png", data)]
    fleet.client.submit("The first, with no file", recipe=PLAIN)
    received = redis.info()["total_net_input_bytes"]
    for number in range(50):
        fleet.client.submit(f"Caption {number}", recipe=PLAIN, attachments=files)
    rows = [{"task": f"Row {number}"} for number in range(50)]
    fleet.client.submit_batch(rows, recipe=PLAIN, attachments=files)

    key = key_of(data)
    assert stored(fleet) == [key, f"{key}:holders", f"{key}:text"]
    assert (redis.get(key), redis.zcard(f"{key}:holders"), redis.ttl(key)) == (data, 100, -1)
    assert redis.info()["total_net_input_bytes"] - received < 1.5 * len(data)
    sizes = [redis.memory_usage(each, samples=0) for each in redis.scan_iter()]
    assert len(data) < sum(sizes) < 1.5 * len(data)
    messages = redis.lrange("redraft", 0, -1)
    assert len(messages) == 51 and not any(b"photo" in m or len(m) > 2_000 for m in messages)


def test_a_file_expires_with_its_last_run_or_batch(fleet):
    fleet.provider.script(writer=["Fine."])
    fleet.worker(REDRAFT_RETENTION_DAYS=2 / 86_400)
    client, photo, sheet = fleet.client, saved("a.jpg", PHOTO), saved("a.pdf", SHEET)
    waiting = client.submit("Ask", recipe={**PLAIN, "approval": {}}, attachments=[photo])
    client.submit("Ends", recipe=PLAIN, run_id="ends", attachments=[photo, sheet])
    rows = [{"file": "a.jpg; a.pdf"}, {"file": "a.pdf"}]
    client.submit_batch(rows, recipe=PLAIN, attachments=[photo, sheet], attach_column="file")

    until(lambda: key_of(SHEET) not in stored(fleet) and not client.batches().batches)
    assert sorted(len(request.files) for request in fleet.provider.requests) == [1, 1, 2, 2]
    assert fleet.redis.client.get(key_of(PHOTO)) == PHOTO
    assert waiting.approve().status == "success"
    until(lambda: not stored(fleet))


def test_a_celery_caller_sends_base64(shared):
    shared.provider.script(writer=["Fine."])
    data = noise(700)  # over the 1 MB of a request
    with Celery(broker=shared.url, backend=shared.url, set_as_current=False) as app:
        good, bad = (
            app.send_task(
                "redraft.submit",
                [{"task": "Describe", "recipe": PLAIN, "attachments": [file]}],
                queue="redraft",
            ).get(60)
            for file in (sent("a.png", data), "/a/path/on/the/worker.png")
        )
    assert (good["status"], bad["reason"]) == ("success", "invalid_request")
    assert "should be an object" in bad["error"]
    assert [request.files for request in shared.provider.requests] == [[("image/png", data)]]


def test_http_takes_files_and_serves_them_as_nothing_but_what_they_are(shared, tmp_path):
    shared.provider.script(writer=["Fine."])
    data = noise(700)
    files = [sent('../ü "x".html', data, "text/html"), sent("sheet.pdf", SHEET)]
    with Server(shared.url, tmp_path, REDRAFT_API_TOKEN="token-of-the-test") as server:
        http, request = server.http, {"task": "Describe", "recipe": PLAIN, "attachments": files}
        place = http.post("/v1/runs", json=request).headers["location"]
        run = http.get(place, params={"wait": 60}).json()
        assert run["status"] == "success"
        assert [f["media_type"] for f in run["attachments"]] == ["image/png", "application/pdf"]

        picture, sheet, absent = (http.get(f"{place}/attachments/{n}") for n in range(3))
        assert (picture.content, sheet.content, absent.status_code) == (data, SHEET, 404)
        assert picture.headers["content-type"] == "image/png"
        named = "inline; filename*=UTF-8''%C3%BC%20%22x%22.html.png"
        assert picture.headers["content-disposition"] == named
        assert sheet.headers["content-disposition"].startswith("attachment;")
        assert "sandbox" in sheet.headers["content-security-policy"]
        assert sheet.headers["x-content-type-options"] == "nosniff"
        assert http.get(f"{place}/attachments/0", headers={"Authorization": ""}).status_code == 401

        long = http.post("/v1/runs", json={"attachments": files, "task": "x" * 10**6})
        assert long.status_code == 413 and "1 MB" in long.json()["detail"]
        path = http.post("/v1/runs", json={**request, "attachments": [saved("a.jpg", PHOTO)]})
        assert path.status_code == 422 and "an object" in path.json()["detail"]
        batch = {"rows": [{"f": "b.png"}], "attach_column": "f", "attachments": files}
        assert "'b.png' is not among" in http.post("/v1/batches", json=batch).text

        table = {"table": sent("in.csv", b"task,f\nDescribe,big.png\n"), "attach_column": "f"}
        del table["table"]["media_type"]
        request = {"recipe": PLAIN, "attachments": [sent("big.png", data)]}
        made = http.post("/v1/tables", json={**request, **table})
        assert len(data) > 812_000 and made.status_code == 200, made.text
        shared.client.batch(made.json()["batch_id"]).wait(60)
        [row] = shared.client.batch(made.json()["batch_id"]).results()
        assert [file.size for file in shared.client.get(row.run_id).attachments] == [len(data)]
