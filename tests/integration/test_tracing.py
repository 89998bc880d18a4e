"""OpenTelemetry, from real workers to an OTLP receiver on loopback."""

import socket
from contextlib import closing

import pytest
from opentelemetry.sdk.trace import TracerProvider

from redraft.store import Store, keys
from redraft.workers.lifecycle import tracer_for
from tests.conftest import Fleet
from tests.support import provider as says
from tests.support.caller import make_app
from tests.support.collector import Collector
from tests.support.command import Commands
from tests.support.web import Server

TRACE, PARENT = "4bf92f3577b34da6a3ce929d0e0e4736", "00f067aa0ba902b7"
TRACEPARENT = f"00-{TRACE}-{PARENT}-01"
CAPTURE = "OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT"


@pytest.fixture(scope="module")
def collector():
    with closing(Collector()) as made:
        yield made


@pytest.fixture(scope="module")
def traced(tmp_path_factory, collector):
    """Two workers of one slot each, so that calls made at once are made by both."""
    with closing(Fleet(tmp_path_factory.mktemp("traced"))) as fleet:
        for name in ("one", "two"):
            own = {"OTEL_RESOURCE_ATTRIBUTES": f"worker={name}"}
            fleet.worker(concurrency=1, wait=False, **collector.env, **own)
        for worker in fleet.workers:
            worker.wait_until_ready()
        yield fleet
    fleet.assert_no_internal_errors()


def test_a_run_is_one_trace_across_workers_with_no_user_text(traced, collector):
    gate = says.Gate()
    traced.provider.script(
        writer=[says.http_error(500, "private"), "Too long and private.", "Private kettle."],
        critic=[says.verdict(9, "Private.").held(gate)],
    )
    recipe = {"critics": [{"name": "a"}, {"name": "b"}], "approval": {}}
    checks = [{"type": "length", "unit": "words", "max": 2}]
    with TracerProvider().get_tracer("shop").start_as_current_span("checkout") as caller:
        run = traced.client.submit(
            "private", recipe=recipe, checks=checks, metadata={"a": "private"}
        )
    gate.wait(2)
    gate.release()
    run.wait(60)
    usage = run.approve().usage  # so it ends in this process, which exports nothing

    root, *steps = spans = collector.of(run.id, 6)
    kinds = ["run", "draft", "draft", "refine", "critique", "critique"]
    assert [span.name for span in spans] == [f"redraft.{kind}" for kind in kinds]
    assert {span.trace_id for span in spans} == {f"{caller.context.trace_id:032x}"}
    assert root.parent == f"{caller.context.span_id:016x}"
    assert {step.parent for step in steps} == {root.id}
    assert {step.resource["worker"] for step in steps} == {"one", "two"}
    assert root.resource["service.name"] == "redraft"

    failed, long, short, critique, _ = said = [step.attributes for step in steps]
    assert (failed["error.type"], steps[0].raw.status.code) == ("transient", 2)
    assert (long["redraft.failed_checks"], short["redraft.passed"]) == (["length"], True)
    assert (critique["redraft.score"], critique["redraft.passed"]) == (9, True)
    assert sum(each.get("gen_ai.usage.input_tokens", 0) for each in said) == usage.input_tokens
    assert sum(each.get("redraft.cost_usd", 0) for each in said) == pytest.approx(usage.cost_usd)
    assert root.attributes["redraft.usage.cost_usd"] == usage.cost_usd
    assert critique["gen_ai.usage.cost"] == critique["redraft.cost_usd"] > 0
    assert critique["gen_ai.provider.name"] == "gcp.gemini"
    assert root.attributes["redraft.status"] == "success"
    assert not any(b"private" in span.raw.SerializeToString().lower() for span in spans)


def test_http_celery_and_the_command_join_their_callers_trace(traced, collector, tmp_path):
    traced.provider.script(writer=["A kettle."])
    request, headers = {"task": "Hi", "recipe": {}}, {"traceparent": TRACEPARENT}
    with Server(traced.url, traced.folder) as server:
        ids = [server.http.post("/v1/runs", json=request, headers=headers).json()["run_id"]]
        alone = server.http.post("/v1/runs", json=request, headers={"traceparent": "00-x"})
        rows = {"rows": [{"task": "Hi"}, {"task": "long " * 20_000}], "recipe": {}, "batch_id": "b"}
        assert server.http.post("/v1/batches", json=rows, headers=headers).status_code == 202
    with make_app(traced.url) as app:
        ids.append(app.send_task("redraft.submit", [request], queue="redraft", headers=headers).id)
    (tmp_path / "plain.yaml").write_text("name: plain")
    with closing(Commands(tmp_path, REDRAFT_REDIS_URL=traced.url)) as redraft:
        done = redraft("submit", "Hi", "--recipe", "plain.yaml", TRACEPARENT=TRACEPARENT)
        ids.append(done.out.strip())

    for run_id in ids:
        root, step = collector.of(run_id, 3 if run_id == ids[1] else 2)[:2]
        assert (root.trace_id, root.parent, step.trace_id) == (TRACE, PARENT, TRACE)
    own = [collector.of(run_id, 2) for run_id in (alone.json()["run_id"], "b:1", "b:2")]
    assert len({TRACE, *(root.trace_id for root, _ in own)}) == 4
    assert all((step.trace_id, step.parent) == (root.trace_id, root.id) for root, step in own)
    links = [[link.span_id.hex() for link in root.raw.links] for root, _ in own]
    assert links == [[], [PARENT], [PARENT]]


def test_text_is_sent_when_asked_for_and_an_unsampled_run_sends_nothing(fleet, collector):
    fleet.provider.script(writer=["A kettle."])
    late = {"OTEL_BSP_SCHEDULE_DELAY": "600000", CAPTURE: "true"}
    worker = fleet.worker(**collector.env | late)
    with make_app(fleet.url) as app:
        unsampled = {"headers": {"traceparent": f"00-{TRACE}-{PARENT}-00"}, "queue": "redraft"}
        quiet = app.send_task("redraft.submit", [{"task": "Hi", "recipe": {}}], **unsampled).get(60)
    run = fleet.client.submit("Describe a kettle", recipe={})
    run.result(60)
    worker.stop()  # which sends what it has

    _, step = collector.of(run.id, 2)
    assert "Describe a kettle" in step.attributes["gen_ai.input.messages"]
    assert "A kettle." in step.attributes["gen_ai.output.messages"]
    assert collector.of(quiet["run_id"], 0) == []


def test_the_embedded_worker_sends_its_spans_before_the_command_exits(collector, tmp_path):
    late = collector.env | {"OTEL_BSP_SCHEDULE_DELAY": "600000"}
    with says.Provider() as provider, closing(Commands(tmp_path, **provider.env | late)) as redraft:
        provider.script(writer=["A kettle."], critic=[says.verdict(9)])
        run_id = redraft("run", "Describe a kettle", "--json").json["run_id"]
    names = [span.name for span in collector.of(run_id, 0)]
    assert names == ["redraft.run", "redraft.draft", "redraft.critique"]


def test_a_collector_that_never_answers_holds_up_no_run_and_no_shutdown(fleet):
    fleet.provider.script(writer=["A kettle."])
    with socket.create_server(("127.0.0.1", 0)) as deaf:
        deaf.settimeout(60)
        worker = fleet.worker(
            OTEL_EXPORTER_OTLP_ENDPOINT=f"http://127.0.0.1:{deaf.getsockname()[1]}",
            OTEL_EXPORTER_OTLP_TIMEOUT=3_600,
            OTEL_BSP_SCHEDULE_DELAY=1,
            OTEL_BSP_MAX_QUEUE_SIZE=2,
            OTEL_BSP_MAX_EXPORT_BATCH_SIZE=1,
        )
        fleet.client.submit("First", recipe={}).result(60)
        with deaf.accept()[0]:  # its exporter is now stuck
            batch = fleet.client.submit_batch([{"task": "Hi"}] * 10, recipe={})
            assert batch.wait(60).counts == {"success": 10}
            assert worker.stop(timeout=25) == 0


@pytest.mark.parametrize(
    ("env", "warning"),
    [
        ({}, None),
        ({"OTEL_TRACES_EXPORTER": "none"}, None),
        ({"OTEL_TRACES_EXPORTER": "otlp", "OTEL_SDK_DISABLED": "true"}, None),
        ({"OTEL_TRACES_EXPORTER": "pigeon"}, "the exporter 'pigeon'"),
    ],
)
def test_tracing_is_off_unless_asked_for_rightly(shared, caplog, env, warning):
    with closing(Store(shared.url)) as store:
        assert tracer_for(env, store) is None
    assert [warning in record.cause for record in caplog.records] == [True] * bool(warning)
    shared.client.submit("Hi").cancel()
    assert not shared.redis.client.exists(keys.ENDINGS)
