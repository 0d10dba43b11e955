import json
import re
from datetime import timedelta
from functools import reduce

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tocsin.domain import values
from tocsin.domain.alerts import Format
from tocsin.domain.events import Event, Recipient
from tocsin.domain.reasons import Refusal
from tocsin.schema import alert_formats
from tocsin.schema.alert_mapping import Mapper
from tocsin.schema.errors import TooLarge
from tocsin.schema.events import Unreadable, read_event, read_json, substance
from tocsin.testing.samples import NOW, checked, envelope, event


def refusal(body, **more):
    with pytest.raises(Unreadable) as caught:
        read_event(envelope(body, **more))
    return caught.value


@pytest.mark.parametrize("kind", ["tocsin.approval.approved", "tocsin.digest", "Tocsin.approval", "tocsin"])
def test_only_the_operators_can_publish_tocsins_own_kinds(kind):
    forged = refusal({"id": "e"}, subject=f"tocsin.events.acme.{kind}")
    assert (forged.reason, forged.kind, "Tocsin's own" in forged.detail) == ("invalid_subject", kind, True)
    assert read_event(envelope({}, f"tocsin.events.system.{kind}")).kind == kind
    assert read_event(envelope({}, f"tocsin.events.acme.my-{kind}")).kind == f"my-{kind}"


def test_an_alert_that_is_mapped_to_one_of_tocsins_own_kinds_is_renamed_and_not_lost():
    settings = checked({"alerts": {"kind": "{{ labels.job }}.{{ labels.alertname }}"}})[0].alerts
    [alert] = alert_formats.read_alerts(Format.PROMETHEUS, [{"labels": {"job": "tocsin", "alertname": "Down"}}])
    assert Mapper(settings, "acme", None, NOW).signal(alert).facts.kind == "alert.tocsin.Down"


@pytest.mark.parametrize(
    "body", [b"", b"{}", b"\xef\xbb\xbf{}\r\n", b'{"id": null, "to": null, "time": "", "labels": [], "extra": [1]}']
)
def test_every_field_is_optional(body):
    read = read_event(envelope(body))
    assert (read.tenant, read.kind, read.severity, read.time, read.data) == ("acme", "disk.full", "info", NOW, b"{}")
    assert read.id == "EVENTS-7-20270101T030000000000"


def test_the_id_comes_from_the_body_and_then_from_the_header():
    headers = {"Nats-Msg-Id": "from-header"}
    assert read_event(envelope({}, headers=headers)).id == "from-header"
    assert read_event(envelope({"id": 0}, headers=headers)).id == "0"
    assert event(id=12345678901234567890123).id == "12345678901234567890123"


def test_the_body_cannot_choose_its_tenant_or_kind():
    read = read_event(envelope({"tenant": "globex", "kind": "other"}))
    assert (read.tenant, read.kind) == ("acme", "disk.full")


def test_ordinary_variations():
    read = event(
        severity=" WARN ",
        status="Resolved",
        labels={"port": 80, "tls": True, "gone": None},
        resource={"type": "host", "id": 7},
        to={"channel": "SMS", "address": 447700900123},
    )
    assert (read.severity, read.status, read.resource) == ("warning", "resolved", "host/7")
    assert read.labels == {"port": "80", "tls": "true"}
    assert (read.to[0].channel, read.to[0].address) == ("sms", "447700900123")


@pytest.mark.parametrize(
    "spelling",
    [
        *("2027-01-01T03:00:00Z", "2027-01-01t03:00:00z", "2027-01-01T04:00:00+01:00", "2026-12-31T22:00:00-0500"),
        *("2027-01-01 03:00:00", "2027-01-01 03:00", "2027-01-01T03:00:00.000000000Z", "20270101T030000Z"),
        *("2027-01-01 03:00:00 UTC", "2027-01-01 03:00:00+00", "2027-01-01 04:00:00 +0100 CET", "2027/01/01 03:00:00"),
        *("2027-01-01T04:00:00+01:00[Europe/Paris]", "Fri, 01 Jan 2027 03:00:00 GMT", "1 Jan 2027 04:00 +0100"),
        *(1798772400, 1798772400.0, "1798772400", 1798772400000, 1798772400000000, 1798772400000000000),
    ],
)
def test_timestamps(spelling):
    assert event(expires_at=spelling).expires_at == NOW


@pytest.mark.parametrize("unset", ["0001-01-01T00:00:00Z", 0])
def test_a_zero_time_means_not_set(unset):
    assert event(expires_at=unset).expires_at is None


@pytest.mark.parametrize("data", [b"[1, 2.50]", b'"text"', b"null", b"1e400", b'{"a":"\\u0000\\ud83d", "a" : 2}'])
def test_data_is_kept_byte_for_byte(data):
    assert read_event(envelope(b'{"id": "\\ud83d", "data": ' + data + b"}")).data == data


@pytest.mark.parametrize(
    ("body", "reason", "detail"),
    [
        (b'{"id": "a",}', "invalid_json", "trailing comma"),
        (b'{"data": "\xff"}', "invalid_json", "not valid JSON"),
        (b"[1]", "invalid_json", "must be a JSON object, not an array"),
        ({"id": {"a": 1}}, "invalid_field", "id: must be text, not an object"),
        ({"id": "a\0b"}, "invalid_field", "id: must be at most 256 characters"),
        ({"severity": "secret"}, "invalid_field", "severity: must be one of info, warning, error, critical"),
        ({"time": "01/02/2027"}, "invalid_field", "time: not a time"),
        ({"time": "1 Jan 2027 04:00 CET"}, "invalid_field", "time: not a time"),
        ({"send_at": 1e300}, "invalid_field", "send_at: not a time"),
        ({"send_at": "2029-01-01"}, "invalid_field", "send_at: more than 366 days ahead"),
        ({"labels": ["secret"]}, "invalid_field", "labels: must be an object"),
        ({"to": ["secret@example.com"]}, "invalid_field", "to[0]: must be an object"),
        ({"to": [{"channel": "fax", "address": "secret"}]}, "invalid_field", "to[0].channel: must be one of"),
        ({"to": [{"channel": "sms", "person": "a", "template": "t", "body": "b"}]}, "invalid_field", "not both"),
        ({"to": [{"channel": "sms"}]}, "invalid_field", "to[0]: needs an address or a person"),
        (
            {"to": {"channel": "sms", "person": "a"}, "template": "a secret text"},
            "invalid_field",
            "template: must be a code",
        ),
        ({"to": [{"channel": "sms", "address": "1"}] * 1001}, "too_many_recipients", "the limit is 1000"),
        ({"labels": dict.fromkeys(map(str, range(101)), "")}, "too_large", "labels: there are 101"),
        ({"data": "x" * 262_144}, "too_large", "larger than 262144 bytes"),
        (b'{"data":' + b"[" * 64 + b"]" * 64 + b"}", "too_deep", "64 levels"),
        (b"[" * 200_000, "too_deep", "64 levels"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_input_is_refused_with_its_field_and_cause_but_not_its_value(body, reason, detail):
    caught = refusal(body)
    assert caught.reason == reason
    assert detail in caught.detail
    assert "secret" not in caught.detail


def test_the_depth_limit_itself_is_allowed():
    assert read_event(envelope(b'{"data":' + b"[" * 63 + b"]" * 63 + b', "more": [[], []]}')).data.count(b"[") == 63


def test_a_refusal_keeps_what_it_could_read_of_the_identity():
    caught = refusal({"id": "evt-9", "severity": 3})
    assert (caught.tenant, caught.kind, caught.id) == ("acme", "disk.full", "evt-9")
    assert refusal({}, subject="tocsin.events.acme").reason == "invalid_subject"


FIELDS = st.sampled_from([*Event.__struct_fields__, *Recipient.__struct_fields__, "status"])
ANYTHING = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text() | st.datetimes().map(str),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(FIELDS, inner, max_size=3),
)


@given(st.dictionaries(FIELDS, ANYTHING).map(lambda fields: json.dumps(fields).encode()) | st.binary())
def test_any_body_is_an_event_or_a_refusal(body):
    try:
        result = substance(read_event(envelope(body)))
    except Unreadable as refused:
        result = refused.detail
    assert result


def test_only_content_makes_a_repeat_a_conflict():
    first = read_event(envelope(b'{"id": "a", "data": {"x": 1, "y": 2}, "labels": {"a": "1", "b": "2"}}'))
    repeat = {"labels": {"b": 2, "a": 1}, "data": {"y": 2, "x": 1}, "time": "2027-05-05", "trace": "t"}
    assert substance(event(**repeat)) == substance(first)
    assert substance(event(**repeat | {"data": {"y": 2, "x": 3}})) != substance(first)
    assert substance(event(**repeat | {"severity": "error"})) != substance(first)


def source(**mapping):
    config = {"tenants": {"acme": {}}, "sources": {"s": {"stream": "ORDERS", "tenant": "acme", **mapping}}}
    return checked(config)[0].sources["s"]


def test_a_source_maps_subjects_headers_and_fields():
    mapped = source(
        tenant="{{ tokens[1] }}",
        kind="order.{{ tokens[2] }}",
        id="{{ data.order.number }}",
        severity="{{ data.level }}",
        severities={"P1": "critical"},
        time="{{ data.at }}",
        labels={"region": "{{ headers.Region }}"},
    )
    body = b'{"order": {"number": 42}, "level": "p1", "at": 1798772460, "to": "ignored"}'
    read = mapped.read_event(envelope(body, "orders.globex.failed", {"Region": "eu"}))
    assert (read.tenant, read.kind, read.id, read.severity) == ("globex", "order.failed", "42", "critical")
    assert (read.time, read.labels, read.data, read.to) == (NOW + timedelta(minutes=1), {"region": "eu"}, body, ())


def test_a_source_names_the_field_that_it_could_not_map():
    with pytest.raises(Unreadable, match=r"id: data.number is missing") as caught:
        source(id="{{ data.number }}").read_event(envelope({}, "orders.failed"))
    assert (caught.value.tenant, caught.value.kind) == ("acme", "orders.failed")


def test_null_ids_in_a_source_do_not_make_its_events_one():
    mapped = source(id="order-{{ data.number }}")
    assert len({mapped.read_event(envelope({"number": None}, "a", sequence=n)).id for n in (1, 2)}) == 2


@given(st.text(st.sampled_from("\\ud83dde00\ud83d\ude00\U0001f600"), max_size=12))
def test_only_lone_halves_of_surrogate_pairs_are_mended(text):
    written = json.dumps(text)
    assert values.decode(written.encode()) == re.sub("[\ud800-\udfff]", "\ufffd", json.loads(written))


@pytest.mark.parametrize("text", ["[[[", "]]]", '"]', "\\", '\\"{', "", '""}'])
def test_depth_is_of_the_json_and_not_of_brackets_in_its_text(text):
    def nested(depth):
        return json.dumps(reduce(lambda inner, n: [text, inner] if n % 2 else {text: inner}, range(depth), text))

    assert read_json(nested(64).encode())
    with pytest.raises(Refusal, match="64 levels"):
        read_json(nested(65).encode())


def test_far_too_many_alerts_are_refused_before_they_are_decoded():
    with pytest.raises(TooLarge, match="at most 50000 alerts"):
        alert_formats.decode(b"[" + b"{}," * 500_000 + b"{}]")
    assert alert_formats.decode(b'["' + b"{}" * 600_000 + b'"]')
