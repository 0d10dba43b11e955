import json
import sys
from datetime import timedelta

import pytest
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest
from opentelemetry.proto.trace.v1.trace_pb2 import Span, Status

from tests.harness.stack import run_command
from tests.harness.waiting import eventually
from tocsin import Publisher
from tocsin.domain.traces import Trace, read_traceparent, trace_in
from tocsin.testing.receiver import HANG, HookReceiver

PARENT = "00f067aa0ba902b7"
CLOUD_EVENT = {"specversion": "1.0", "source": "s", "type": "hook.x"}


def trace_id(number):
    return f"{number:032x}"


def traceparent(number, flags="01"):
    return f"00-{trace_id(number)}-{PARENT}-{flags}"


def within(number, flags="01"):
    return {"traceparent": traceparent(number, flags)}


def spans_at(collector):
    requests = [ExportTraceServiceRequest.FromString(hook.body) for hook in collector.accepted]
    return [span for r in requests for of in r.resource_spans for scope in of.scope_spans for span in scope.spans]


def attributes(holder):
    return {each.key: getattr(each.value, each.value.WhichOneof("value")) for each in holder.attributes}


@pytest.mark.parametrize(
    "text",
    [
        *("", "nonsense", None, 7, traceparent(0), traceparent(1).replace(PARENT, "0" * 16), traceparent(10).upper()),
        *(traceparent(1)[:-1], traceparent(1) + "-more", "ff" + traceparent(1)[2:], traceparent(1) + "\r\nx: y"),
    ],
)
def test_a_bad_traceparent_is_none(text):
    assert read_traceparent(text) is None


def test_later_versions_and_flags_are_read_as_far_as_they_are_known():
    trace = Trace(bytes.fromhex(trace_id(1)), bytes.fromhex(PARENT))
    assert read_traceparent(f" cc{traceparent(1, '03')[2:]}-more ") == trace
    assert read_traceparent(traceparent(1, "02")).traceparent == traceparent(1, "00")
    assert trace_in({"Ce-Traceparent": traceparent(1), "traceparent": traceparent(2)}) == trace
    assert trace_in({"Traceparent": traceparent(1), "ce-traceparent": "bad"}) == trace


async def test_with_no_exporter_the_trace_comes_by_every_way_in_and_reaches_the_ledger_and_webhooks(
    stack, config, hooks
):
    acme, by_hook = config["tenants"]["acme"], {"channel": "webhook", "address": hooks.url()}
    acme["policies"] = {"night": {"steps": [{"notify": by_hook, "wait": "10m"}, {"notify": by_hook, "wait": "1d"}]}}
    acme["rules"] += [
        {"name": "pages", "match": {"kind": "page"}, "escalate": "night"},
        {
            "name": "chain",
            "match": {"kind": "chain"},
            "notify": by_hook | {"address": hooks.url("/no"), "fallback": by_hook},
        },
    ]
    hooks.script = lambda hook: 400 if hook.path == "/no" else 200
    config["sources"] = {"orders": {"stream": "ORDERS", "tenant": "acme", "kind": "hook.x", "id": "{{ data.id }}"}}
    await stack.jetstream.add_stream(name="ORDERS", subjects=["orders"])
    await stack.start(config)
    api, later = await stack.api("publish", "viewer"), stack.clock.now() + timedelta(minutes=11)
    binary = {f"ce-{name}": value for name, value in CLOUD_EVENT.items()}

    await stack.publish("hook.x", id="1", headers={"Traceparent": traceparent(1)})
    await stack.publish("hook.x", CLOUD_EVENT | within(2), id="2", headers=within(99))
    await stack.publish("hook.x", headers=binary | {"ce-id": "3", "ce-traceparent": traceparent(3)})
    await api.post("/v1/events", json={"kind": "hook.x", "id": "4"}, headers=within(4))
    batch = [CLOUD_EVENT | {"id": "5"} | within(5), CLOUD_EVENT | {"id": "6", "traceparent": "bad"}]
    await api.post("/v1/events", json=batch, headers=within(6))
    await api.post("/v1/events", json={}, headers=binary | {"ce-id": "7", "ce-traceparent": traceparent(7)})
    await stack.jetstream.publish("orders", b'{"id": 8}', headers=within(8))
    await stack.jetstream.publish("orders", json.dumps(CLOUD_EVENT | {"id": "9"} | within(9)).encode())
    async with Publisher(stack.nats.url) as publisher:
        await publisher.publish("acme", "hook.x", id="10", traceparent=traceparent(10))
    await stack.publish("hook.x", id="11", send_at=later.isoformat(), headers=within(11))
    await stack.publish("chain", id="12", headers=within(12))
    await stack.publish("page", id="13", headers=within(13))
    await stack.publish("hook.x", id="untraced", headers={"traceparent": "00-nonsense"})
    await stack.reaches(14, "attempts")
    stack.clock.move_to(later)
    await hooks.hooks.reaches(16)

    def number_of(event_id):
        return None if event_id == "untraced" else int(event_id.removeprefix("s#"))

    deliveries = await stack.settled()
    assert sorted(number_of(d.event_id) or 0 for d in deliveries) == sorted([*range(14), 12, 13])
    for delivery in deliveries:
        number, [hook] = number_of(delivery.event_id), [hook for hook in hooks.hooks if hook.id == delivery.id]
        assert delivery.trace_id == (number and trace_id(number))
        assert hook.headers.get("traceparent") == (number and traceparent(number))

    # A producer's second try has another span, or another trace altogether.
    again = await api.post("/v1/events", json=CLOUD_EVENT | {"id": "5"} | within(50))
    assert again.json()["status"] == "duplicate"
    await stack.publish("hook.x", id="1", headers=within(50))
    await stack.routed()
    assert [arrival.outcome for arrival in (await stack.story("1")).arrivals] == ["routed", "duplicate"]

    found = (await api.get("/v1/deliveries", params={"trace_id": trace_id(12)})).json()["items"]
    assert [each["event_id"] for each in found] == ["12", "12"]
    assert [row["event_id"] for row in (await stack.cli("deliveries", "--trace-id", trace_id(4), "--json")).rows] == [
        "4"
    ]
    assert f"trace {trace_id(1)}" in (await stack.cli("explain", "1")).out

    # What an operator sends later stays in the trace.
    operator = await stack.api("operator")
    await stack.sql("UPDATE deliveries SET (status, reason) = ('failed', 'retries_exhausted') WHERE event_id = '4'")
    [failed] = await stack.deliveries(event_id="4")
    assert (await operator.post("/v1/failures/retry", json={"ids": [failed.id]})).is_success
    resend = {"from_sequence": 1, "to_sequence": 1, "resend": True, "accept_duplicates": True}
    assert (await operator.post("/v1/replays", json=resend)).is_success
    await hooks.hooks.reaches(18)
    assert {hook.headers.get("traceparent") for hook in hooks.hooks[16:]} == {traceparent(1), traceparent(4)}
    assert [len(await stack.deliveries(trace_id=trace_id(number))) for number in (1, 4)] == [2, 2]


async def test_spans_lead_from_the_producer_to_each_attempt_and_a_collector_holds_nothing_up(
    stack, config, hooks, serve
):
    collector, answers = await serve(HookReceiver()), iter([503])
    collector.script = lambda _: 503
    hooks.script = lambda hook: next(answers, 200) if hook.event_id == "ada-1" else 200
    config["tracing"] = {"endpoint": collector.url(""), "headers": {"Authorization": "Bearer s3cret"}}
    service = await stack.start(config)
    data = {"host": "private-host", "percent": 97}
    await stack.publish("disk.full", id="ada-1", severity="warning", data=data, headers=within(1))
    await stack.publish("hook.x", id="unsampled", headers=within(2, "00"))
    await stack.publish("hook.x", id="own")
    await stack.publish("hook.x", b"{private", headers=within(3))
    deliveries = {(d.event_id, d.channel): d for d in await stack.settled()}
    await collector.hooks.reaches(1)
    collector.script = lambda _: 200
    await eventually(lambda: len(spans_at(collector)) == 7, "every span")

    def of(trace):
        return sorted(
            (s for s in spans_at(collector) if s.trace_id.hex() == trace),
            key=lambda s: (s.name, s.start_time_unix_nano),
        )

    route, email, refused, accepted = of(trace_id(1))
    assert (route.name, route.kind, route.parent_span_id.hex()) == ("route", Span.SPAN_KIND_CONSUMER, PARENT)
    assert attributes(route) == {
        "tocsin.tenant": "acme",
        "tocsin.kind": "disk.full",
        "tocsin.stream.sequence": 1,
        "tocsin.outcome": "routed",
        "tocsin.deliveries": 2,
    }
    for span in (email, refused, accepted):
        assert (span.kind, span.parent_span_id) == (Span.SPAN_KIND_CLIENT, route.span_id)
        assert route.start_time_unix_nano < span.start_time_unix_nano < span.end_time_unix_nano
    assert (email.name, attributes(email)["tocsin.delivery.id"]) == ("send email", deliveries["ada-1", "email"].id)
    assert (refused.status.code, refused.status.message) == (Status.STATUS_CODE_ERROR, "HTTP 503")
    assert (accepted.status.code, attributes(accepted)["tocsin.result"]) == (Status.STATUS_CODE_UNSET, "accepted")
    passed_on = [hook.headers["traceparent"] for hook in hooks.hooks if hook.event_id == "ada-1"]
    assert passed_on == [f"00-{trace_id(1)}-{span.span_id.hex()}-01" for span in (refused, accepted)]

    assert (deliveries["unsampled", "webhook"].trace_id, of(trace_id(2))) == (trace_id(2), [])
    root, send = of(deliveries["own", "webhook"].trace_id)
    assert (root.parent_span_id, send.parent_span_id) == (b"", root.span_id)
    assert [span.status.message for span in of(trace_id(3))] == ["invalid_json"]

    first = collector.accepted[0]
    assert (first.path, first.headers["authorization"]) == ("/v1/traces", "Bearer s3cret")
    assert first.headers["content-type"] == "application/x-protobuf"
    resource = ExportTraceServiceRequest.FromString(first.body).resource_spans[0].resource
    assert attributes(resource)["service.name"] == "tocsin"
    exported = b"".join(hook.body for hook in collector.hooks)
    assert [word for word in (b"ada-1", b"ada@", b"private", b"127.0.0.1", b"% used") if word in exported] == []
    assert "s3cret" not in service.log

    # More than are encoded in one turn; then a refusal, which is final; then no answer at all.
    await stack.publish_all("quiet", ({"id": n} for n in range(100)))
    await eventually(lambda: len(spans_at(collector)) == 107, "the spans of a burst")
    collector.script = lambda _: 400
    await stack.publish("quiet")
    await eventually(lambda: service.metric("tocsin_spans_total", result="dropped"))
    assert await service.metric("tocsin_spans_total", result="exported") == 107
    assert [line["cause"] for line in service.logged("cannot export traces")] == ["HTTP 503", "HTTP 400"]
    collector.script, asked = (lambda _: HANG), len(collector.hooks)
    await stack.publish("quiet")
    await collector.hooks.reaches(asked + 1)
    await stack.publish("hook.x", id="meanwhile")
    assert (await stack.settled())[0].status == "sent"
    assert await service.stop() == 0


async def test_neither_the_commands_nor_a_worker_without_tracing_import_the_sdk(stack):
    modules = "tocsin.cli.main, tocsin.cli.wiring.service, tocsin.operations.doctor"
    program = f"import sys, {modules}; print([m for m in sys.modules if m.startswith(('opentelemetry.sdk', 'google'))])"
    assert (await run_command(sys.executable, "-P", "-c", program, env=stack.env)).out == "[]\n"
