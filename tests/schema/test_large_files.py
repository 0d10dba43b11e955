"""Checking a file is as much work as the file is long. Work is counted in calls, which no machine's load changes."""

import cProfile
import pstats
import tracemalloc

import pytest

from tocsin.domain import review
from tocsin.schema import yaml_file
from tocsin.schema.config import Config
from tocsin.schema.errors import ConfigurationError
from tocsin.schema.validation import validate
from tocsin.testing.samples import checked


def people(count):
    return {f"person-{n}": {"email": f"p{n}@example.com"} for n in range(count)}


def rule(name, kind, template=None, **whom):
    return {"name": name, "match": {"kind": kind}, "notify": {"channel": "email", "template": template, **whom}}


def many_rules_for_one_group(size):
    rules = [rule(f"r{n}", f"k{n}", group="all") for n in range(size)]
    return {"people": people(5 * size), "groups": {"all": {"people": list(people(5 * size))}}, "rules": rules}


def members_who_were_renamed(size):
    return {"people": people(5 * size), "groups": {"all": {"people": [f"persn-{n}" for n in range(5 * size)]}}}


def calls_to_review(tenant):
    catalogue = validate(Config, {"tenants": {"acme": tenant}}, ()).catalogue()
    with cProfile.Profile() as profile:
        assert list(review.errors(catalogue, ())) or list(review.warnings(catalogue))
    return pstats.Stats(profile).total_calls


@pytest.mark.parametrize("tenant", [many_rules_for_one_group, members_who_were_renamed])
def test_four_times_the_file_is_about_four_times_the_work(tenant):
    assert calls_to_review(tenant(20)) < 6 * calls_to_review(tenant(5))


def test_rules_overlap_wherever_their_recipients_do():
    tenant = {
        "people": people(3),
        "groups": {"all": {"people": list(people(3))}, "two": {"people": list(people(2))}},
        "templates": {code: {"subject": code} for code in "abcd"},
        "rules": [
            rule("last", "disk.*", "a", person="person-2"),
            rule("two", "disk.*", "b", group="two"),
            rule("all", "disk.full", "c", group="all"),
            rule("two again", "disk.slow", "d", group="two"),
        ],
    }
    mail = {"type": "smtp", "host": "127.0.0.1", "sender": "alerts@example.com"}
    _, warnings = checked({"providers": {"mail": mail}, "tenants": {"acme": tenant}})
    assert sorted(warning.split("acme.")[1].split(" reaches")[0] for warning in warnings) == [
        "rules[2].notify[0]: rule 'last'",
        "rules[2].notify[0]: rule 'two'",
        "rules[3].notify[0]: rule 'two'",
    ]


@pytest.mark.parametrize(
    "content", [b"[%s]" % (b"1," * 9999), b"".join(b"k%d: {}\n" % n for n in range(9999))], ids=len
)
def test_too_many_values_are_refused_before_any_is_kept(monkeypatch, content):
    monkeypatch.setattr(yaml_file, "MAX_VALUES", 10_000)
    assert len(yaml_file.read_yaml(content, {}).value) == 9999
    monkeypatch.setattr(yaml_file, "MAX_VALUES", 9999)
    tracemalloc.start()
    try:
        with pytest.raises(yaml_file.YamlError, match="more than 9999 values"):
            yaml_file.read_yaml(content, {})
        assert tracemalloc.get_traced_memory()[1] < 300_000
    finally:
        tracemalloc.stop()


def test_only_the_first_of_very_many_mistakes_are_put_into_words():
    with pytest.raises(ConfigurationError, match=r"(?s)rules\[0\]: must be a mapping.*and many more$"):
        checked({"tenants": {"acme": {"rules": ["r"] * 1500}}})
