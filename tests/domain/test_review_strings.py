"""What is found wrong with variants and strings before they are saved."""

import pytest

from tocsin.domain.catalogue import Tenant
from tocsin.domain.review_strings import locale_doubts, string_errors
from tocsin.schema.errors import ConfigurationError
from tocsin.schema.validation import spelt, validate
from tocsin.testing.samples import checked

DAYS = {"one": "{{ count }} день", "few": "{{ count }} дні", "many": "{{ count }} днів", "other": "{{ count }} дня"}


def bundles(**strings):
    return {"locales": {locale: {"strings": own} for locale, own in strings.items()}}


def template(**fields):
    return {"templates": {"x": {"body": "B"} | fields}}


@pytest.mark.parametrize(
    ("tenant", "cause"),
    [
        (bundles(ua={}), r"locales.ua: unknown language; did you mean 'uk'"),
        (
            bundles(uk={"n": {"one": "a", "other": "b"}}),
            r"strings.n: uk needs the plural form 'few', as for a count of 2",
        ),
        (bundles(en={"n": {"one": "a"}}), "en needs the plural form 'other'"),
        (bundles(en={"n": {"zero": "", "one": "a", "other": "b"}}), r"n.zero: en has no such plural form.*write =0"),
        (bundles(en={"disk": {"full": "a"}}), "'full' is not a plural form"),
        (bundles(en={"n": ["a"]}), "strings.n: must be text, or a mapping"),
        (bundles(en={"n": {"one": None, "other": "b"}}), "strings.n: must be text, or a mapping"),
        (bundles(uk={"n": DAYS | {"few": "{{ count"}}), "n.few: bad syntax"),
        (bundles(en={"a": "{{ n | numbr }}"}), "unknown filter 'numbr'"),
        (bundles(en={"a": "{{ t('a') }}"}), "a string cannot have"),
        (bundles(en={"a": "{% for x in y %}{% endfor %}"}), "a string cannot have"),
        (bundles(en={"a": "x" * 10_001}), "10000 characters"),
        (bundles(en_GB={}, EN_gb={}), "locales: en-GB is given twice"),
        (template(body="{{ t('gone') }}"), "x.body: there is no string 'gone' for en"),
        (template(body="{{ t('gone' }}"), "x.body: bad syntax"),
        (template(locales={"uk": None}), "locales.uk: a locale's variant needs"),
        (template(locales={"uk": {"channels": {"sms": {"body": "{{ host }}"}}}}), "sms.body: unknown variable 'host'"),
        (template(locales={"uk": {"html": "H"}}), "locales.uk: an email template needs a subject"),
        (template(locales={"uk": {"ttl": "1h"}}), "uk.ttl: unknown key"),
        (template(locales={"en_GB": {"body": "a"}, "en-gb": {"body": "b"}}), "en-GB is given twice"),
        (template(body=None, locales={"en": {"body": "a"}}), "outside `locales`"),
        (template(body="{{ time | date('%d %b') }}"), "date: the format is"),
        (template(body="{{ data.n | currency }}"), "currency: it needs the three letters"),
        (template(body="{{ data.n | number(decimals=2) }}"), "number: it does not take"),
        (template(body="{{ t('files', 3) }}"), r"t\(\) takes a key"),
        (template(link="/{{ time | date }}"), "link: .* only in a template's subject"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_is_refused(tenant, cause):
    with pytest.raises(ConfigurationError, match=cause):
        checked({"tenants": {"acme": tenant}})


def test_what_is_allowed():
    strings = bundles(
        fr={"n": {"one": "a", "other": "b"}}, en={"n": {"=1": "a", "other": "b"}}, ja={"n": {"other": ""}}
    )
    body = "{{ data.a | currency(data.code) }} {{ [time] | map('date') | join }} {{ time | date(skeleton='yMMM') }}"
    only_in_variant = template(body=body, required="b", locales={"uk": {"body": "{{ data.b }} {{ locale }}"}})
    assert checked({"tenants": {"acme": strings | only_in_variant}})[1] == []


def test_each_key_must_be_there_for_every_reader_and_be_given_its_values():
    body = """{{ t("helo") }} {{ t('only-uk') }} {{ t('days', n=f(1, count=2)) }} {{ t("hello", name=t('gone')) }}
        {{ t('kind.' ~ kind) }} {{ t('days', **data) }} {# t('comment') #} t('text') {{ "t('quoted')" }}"""
    fields = template(body=body, locales={"uk-UA": {"body": "{{ t('only-uk') }}"}})
    fields |= bundles(
        en={"hello": "{{ name }}", "days": "days"}, uk={"only-uk": "", "days": DAYS, "hello": "{{ nme }}"}
    )
    tenant = validate(Tenant, fields, ())
    assert [(spelt(at), cause) for at, cause in string_errors(tenant.templates["x"], tenant, ())] == [
        ("body", "there is no string 'helo' for en; did you mean 'hello'?"),
        ("body", "there is no string 'only-uk' for en"),
        ("body", "string 'days' of uk needs count, which t() is not given"),
        ("body", "there is no string 'gone' for en"),
        ("body", "string 'hello' of uk needs nme, which t() is not given"),
    ]


def test_a_top_level_template_needs_the_strings_of_a_tenant_that_uses_it():
    rule = {"name": "r", "notify": {"channel": "sms", "address": "+447700900123", "template": "x"}}
    config = template(body="{{ t('a') }}") | {"providers": {"sim": {"type": "simulated"}}}
    with pytest.raises(ConfigurationError, match="in template 'x', there is no string 'a'"):
        checked(config | {"tenants": {"acme": {"rules": rule}}})
    [warning] = checked(config | {"tenants": {"acme": {"rules": rule} | bundles(en={"a": "A"}, uk={}), "b": {}}})[1]
    assert "locales.uk: it lacks a" in warning


def test_what_is_not_translated_is_pointed_out():
    fields = bundles(en={"a": "", "b": ""}, en_GB={}, uk={"a": ""}, de={"a": "", "b": ""}, de_CH={})
    variants = {
        "uk": {"body": "B"},
        "en-GB": {"body": "B"},
        "de": {"subject": "S", "body": "B"},
        "de-CH": {"body": "B"},
    }
    tenant = validate(Tenant, fields | template(subject="S", locales=variants), ())
    assert [(spelt(at), cause) for at, cause in locale_doubts(tenant, ())] == [
        ("locales.uk", "it lacks b, so its readers get those in en"),
        ("templates.x.locales.uk", "it has no subject, so its readers get one in another language"),
    ]
