import json

import msgspec
import pytest

from tocsin.cli.catalogue_text import documents
from tocsin.domain.items import Item
from tocsin.domain.sections import Section
from tocsin.schema.items import item_report, read_value
from tocsin.schema.yaml_file import read_yaml

PERIODS = [
    "mon-fri 10pm-7am",
    "sat-sun",
    "2027-12-24..2027-12-26",
    {"dates": "2027-01-01", "end": "12:00"},
    "0:00-24:00",
]
DIGEST = {"at": "00:00", "timezone": "europe/kyiv"}


@pytest.mark.parametrize(
    ("section", "given"),
    [
        ("quiet-hours", {"during": PERIODS, "match": {"kind": "a.*"}, "channels": "sms"}),
        ("people", {"locale": "no", "quiet_hours": "22:00-07:00", "preferences": {"enabled": False}, "scopes": "a"}),
        (
            "silences",
            {"match": {}, "starts_at": "2027-03-28T03:30:00.25+02:00", "ends_at": 1906197400, "during": PERIODS},
        ),
        ("overrides", {"match": {"labels": {"a": "b"}}, "bypass": "digests", "ends_at": "2027-01-02"}),
        ("inhibitions", {"source": {"min_severity": "critical"}, "at_most": "90m"}),
        ("storm-breakers", {"limit": 5, "per": "1500ms"}),
        (
            "rules",
            {"notify": {"channel": "sms", "person": "a", "digest": DIGEST, "throttle": {"limit": 1, "per": "1m"}}},
        ),
        ("templates", {"body": "a", "locales": {"NO": {"body": "b"}, "uk_ua": {"channels": {"sms": {"body": "c"}}}}}),
        ("locales", {"strings": {"yes": "no", "empty": "", "n": {"=0": "null", "one": "1", "other": "${A}"}}}),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_an_item_comes_back_the_same_from_json_from_yaml_and_from_storage(section, given):
    value = read_value(section := Section(section), "en", given)
    report = item_report(Item("acme", section, "en", value))
    assert read_value(section, "en", json.loads(json.dumps(report.value))) == value
    assert read_value(section, "en", read_yaml(documents([report]).encode(), {}).value) == value
    assert msgspec.msgpack.decode(msgspec.msgpack.encode(value), type=type(value)) == value
