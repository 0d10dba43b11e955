"""Checking a file is as much work as the file is long. Work is counted in calls, which no machine's load changes."""

import cProfile
import pstats
import tracemalloc

import pytest

from tocsin.domain import review
from tocsin.operations.checking import load_file
from tocsin.schema import config_file, validation, yaml_file
from tocsin.schema.catalogue_file import CatalogueFile
from tocsin.schema.config import Config
from tocsin.schema.errors import ConfigurationError
from tocsin.schema.validation import Rejected, validate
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


@pytest.fixture
def small_is_large(monkeypatch):
    monkeypatch.setattr(config_file, "_LARGE_FILE_BYTES", 0)
    monkeypatch.setattr(config_file, "_FIRST_VALUES", 1100)
    monkeypatch.setattr(validation, "_MANY_VALUES", 1200)


def test_a_large_file_that_starts_hopelessly_is_not_read_to_its_end(small_is_large, tmp_path):
    (path := tmp_path / "tocsin.yaml").write_text(
        "tenants: {acme: {rules: [{notify: [" + "x," * 1500 + "], name: given after the cut}]}}\n} not YAML"
    )
    with pytest.raises(ConfigurationError) as refused:
        load_file(path)
    *named, last = str(refused.value).splitlines()
    assert [line.split(": ")[1] for line in named] == [f"tenants.acme.rules[0].notify[{n}]" for n in range(20)]
    assert last.endswith("and many more")


def test_a_large_file_that_is_right_is_read_whole(small_is_large):
    assert len(checked({"tenants": {"acme": {"people": people(700)}}})[0].tenants["acme"].people) == 700


@pytest.mark.parametrize(
    ("tenant", "first"),
    [
        ({"rules": [{"name": "right"}] + ["r"] * 1500}, ("rules", 1)),
        ({"people": people(1) | dict.fromkeys(map(str, range(1500)), "p")}, ("people", "0")),
    ],
    ids=["list", "mapping"],
)
def test_among_very_many_values_a_collection_is_checked_up_to_its_first_mistake(small_is_large, tenant, first):
    with pytest.raises(Rejected) as rejected:
        validate(Config, {"tenants": {"acme": tenant}}, ())
    mistake, note = rejected.value.problems
    assert (mistake.place, note.message[:17]) == (("tenants", "acme", *first), "there may be more")


def test_no_more_mistakes_are_looked_for_than_are_counted(monkeypatch):
    found = iter([review.Problem(("tenants",), "wrong")] * 1500)
    monkeypatch.setattr(review, "errors", lambda *_: found)
    with pytest.raises(ConfigurationError, match=r"and many more$"):
        checked({"tenants": {"acme": {}}})
    assert len(list(found)) == 500


def test_one_reading_gives_both_the_settings_and_what_apply_compares(monkeypatch, tmp_path):
    monkeypatch.setenv("SITE", "tocsin.example.com")
    content = b'x-site: &site "https://${SITE}/$${x}"\npublic_url: *site\nretry: {max_attempts: "${TRIES:-3}"}\n'
    (path := tmp_path / "tocsin.yaml").write_bytes(content)
    loaded = load_file(path)
    assert (loaded.config.public_url, loaded.config.retry.max_attempts) == ("https://tocsin.example.com/${x}", 3)
    assert loaded.deployment_as_written == CatalogueFile("f", content, {}).deployment_as_written()
    assert loaded.deployment_as_written["public_url"] == b'"https://${SITE}/$${x}"'
