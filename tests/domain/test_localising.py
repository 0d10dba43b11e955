"""Variants, strings and formats, as the Writer words them for a reader."""

import json
import subprocess
import sys

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tocsin.domain.addresses import Channel
from tocsin.domain.catalogue import Catalogue, Tenant
from tocsin.domain.events import Phrasing
from tocsin.domain.locales import cldr, lineage, locale_tag
from tocsin.domain.reasons import Reason
from tocsin.domain.templating import plain
from tocsin.domain.wording import Reader, Writer
from tocsin.schema.validation import validate
from tocsin.testing.samples import event

STRINGS = {
    "en": {
        "hello": "Hello, *{{ name }}* & <b>all</b>",
        "files": {"=0": "no files", "one": "{{ count }} file", "other": "{{ count }} files"},
        "days": {"one": "{{ count }} day", "other": "{{ count }} days"},
        "at": "at {{ when | time }}",
        "colour": "color",
        "maybe": "{{ name if name else 'nobody' }}",
        "again": "{{ t('again', t=t) }}",
        "twice": "{{ text }}{{ text }}",
    },
    "en-GB": {"colour": "colour"},
    "uk": {
        "files": {"one": "{{ count }} файл", "few": "{{ count }} файли", "many": "{{ count }} файлів", "other": "файлу"}
    },
}


def writer(template, data=None, default="en", **fields):
    template = {"body": template} if isinstance(template, str) else template
    bundles = {locale: {"strings": strings} for locale, strings in STRINGS.items()}
    tenant = validate(Tenant, {"templates": {"x": template}, "locale": default, "locales": bundles}, ())
    about = event(data=data or {}, **fields)
    return Writer(Catalogue({}, {}, {}, None, None, None), tenant, about)


def word(by, locale="en", zone="UTC", channel=Channel.CHAT, person=None):
    return by.message(channel, Phrasing("x"), Reader(person, locale, zone), None)


def content(by, *reader, **more):
    message, fault = word(by, *reader, **more)
    assert fault is None, fault.detail
    return message.content


def say(source, value=None, locale="en", zone="UTC", **fields):
    """With plain spaces, since CLDR changes its mind about those."""
    return " ".join(plain(content(writer(source, {"v": value}, **fields), locale, zone).body).split())


def fault(source, value=None):
    message, fault = word(writer(source, {"v": value}))
    assert message is None
    return fault


@pytest.mark.parametrize(
    ("tag", "spellings"),
    {
        "uk-UA": "uk_UA,UK-ua, uk-ua ,uk_UA.UTF-8",
        "en-GB": "en-gb,en_UK,British English,en-GB-u-hc-h23,en_GB@euro",
        "uk": "Ukrainian,ukr,UK",
        "he": "iw",
        "sr-Latn-RS": "sr_RS@latin,SR-LATN-RS",
        "es-419": "es_419",
    }.items(),
)
def test_a_locale_has_one_spelling(tag, spellings):
    assert {locale_tag(typed) for typed in (tag, *spellings.split(","))} == {tag}


@pytest.mark.parametrize(
    ("typed", "cause"),
    [
        ("ua", "did you mean 'uk'"),
        ("xx-GB", "unknown language$"),
        ("en-XX", "unknown region"),
        ("en-Abcd", "unknown script"),
        *((typed, "not a locale") for typed in ("", "C", "root", "../en", "en,uk;q=0.8", "en-" + "abcde-" * 9999)),
    ],
    ids=lambda text: text[:20],
)
def test_what_is_no_locale_is_refused(typed, cause):
    with pytest.raises(ValueError, match=cause):
        locale_tag(typed)


def test_a_locale_falls_back_through_its_script_and_its_wider_region():
    assert [tag for tag in lineage("zh-TW") if tag in ("zh", "zh-Hans", "zh-Hant")] == ["zh-Hant", "zh"]
    assert [tag for tag in lineage("es-MX") if tag in ("es", "es-ES", "es-419")] == ["es-419", "es"]
    assert [str(cldr(tag)) for tag in ("zh-TW", "de-JP", "sr-ME")] == ["zh_Hant_TW", "de", "sr_Latn_ME"]


def test_a_variant_is_the_exact_one_then_the_languages_then_the_tenants_then_the_base():
    template = {"body": "base", "locales": {tag: {"body": tag} for tag in ("pt", "pt_br", "de")}}
    by = writer(template, default="de-AT")
    assert [plain(content(by, tag).body) for tag in ("pt-BR", "pt-PT", "pt", "fr")] == ["pt_br", "pt", "pt", "de"]
    assert plain(content(writer(template), "fr").body) == "base"


def test_the_language_counts_for_more_than_the_channel():
    by = writer(
        {
            "subject": "S",
            "body": "B",
            "html": "H",
            "channels": {"sms": {"body": "SMS"}},
            "locales": {
                "uk": {"subject": "uk S", "body": "uk B"},
                "de": {"subject": "de S", "html": "de H", "channels": {"sms": {"body": "de SMS"}}},
                "de-CH": {"subject": "ch S"},
            },
        }
    )

    def parts(locale, channel):
        return [part.text for part in content(by, locale, channel=channel).parts]

    assert parts("fr", Channel.SMS) == ["", "SMS", ""]
    assert parts("uk", Channel.SMS) == parts("uk", Channel.EMAIL) == ["uk S", "uk B", ""]
    assert parts("de", Channel.SMS) == parts("de-CH", Channel.SMS) == ["", "de SMS", ""]
    assert parts("de-CH", Channel.EMAIL) == ["ch S", "", "de H"]
    assert parts("de", Channel.CHAT) == ["de S", "B", ""]


@pytest.mark.parametrize(
    ("locale", "count", "expected"),
    [
        *(("en", n, text) for n, text in ((0, "no files"), (1, "1 file"), (1.0, "1 file"), (1.5, "1.5 files"))),
        *(("uk-UA", n, f"{n} {text}") for n, text in ((0, "файлів"), (21, "файл"), ("22", "файли"), (111, "файлів"))),
        ("uk", 1.5, "файлу"),
        ("uk", -1, "-1 файл"),
    ],
)
def test_plurals(locale, count, expected):
    assert say("{{ t('files', count=data.v) }}", count, locale) == expected


def test_strings_fall_back_and_keep_the_plurals_of_their_own_language():
    assert [say("{{ t('colour') }}", None, tag) for tag in ("en-GB", "en-US", "uk")] == ["colour", "color", "color"]
    assert say("{{ t('days', count=21) }}", None, "uk") == "21 days"
    assert say("{{ t('maybe', name=data.gone) }} {{ t(data.v) | upper }}", "colour") == "nobody COLOR"


def test_values_stay_apart_from_markup_through_strings():
    name = "<!channel>\0{{ 1 }}"
    by = writer(
        {
            "subject": "{{ t('hello', name=data.v) | trim }}",
            "body": "_{% set hi = t('hello', name=t('maybe', name=data.v)) %}{{ hi }}_{{ data.v }}",
            "html": "<p>{{ t('hello', name=t('maybe', name=data.v)) }}</p>",
        },
        {"v": name},
    )
    worded = content(by, channel=Channel.EMAIL)
    assert worded.subject == ("", f"Hello, *{name}* & <b>all</b>", "")
    assert worded.body == ("_Hello, *", name, "* & <b>all</b>_", name, "")
    assert worded.html == "<p>Hello, *&lt;!channel&gt;\0{{ 1 }}* & <b>all</b></p>"
    assert json.loads(say("{{ t('maybe', name=data.v) | tojson }}", '"')) == '"'
    assert say("{% filter upper %}{{ t('colour') }}{% endfilter %}") == "COLOR"


@pytest.mark.parametrize(
    "value",
    [
        *("2027-03-28T01:30:00Z", "2027-03-28T03:30:00.123456789+02:00", "2027-03-28 01:30:00"),
        *("2027-03-28 01:30:00 +0000 UTC", "Sun, 28 Mar 2027 01:30:00 GMT"),
        *(1806197400, 1806197400.5, "1806197400", 1806197400000, 1806197400000000000),
    ],
)
def test_a_time_is_read_as_producers_send_it(value):
    assert say("{{ data.v | datetime }}", value, "de", "Europe/Berlin") == "28.03.2027, 03:30"


@pytest.mark.parametrize(
    ("zone", "moment", "expected"),
    [
        ("America/New_York", "2027-03-14T06:59:00Z", "1:59:00 AM EST"),
        ("America/New_York", "2027-03-14T07:00:00Z", "3:00:00 AM EDT"),
        ("America/New_York", "2027-11-07T05:30:00Z", "1:30:00 AM EDT"),
        ("America/New_York", "2027-11-07T06:30:00Z", "1:30:00 AM EST"),
        ("Europe/Dublin", "2027-07-01T12:00:00Z", "1:00:00 PM GMT+01:00"),
        ("Australia/Lord_Howe", "2027-10-02T15:30:00Z", "2:30:00 AM +1100"),
    ],
)
def test_daylight_saving(zone, moment, expected):
    assert say("{{ data.v | time('long') }}", moment, "en", zone) == expected


@pytest.mark.parametrize(
    ("source", "value", "locale", "expected"),
    [
        ("date", "2027-01-01T03:00:00Z", "en", "Dec 31, 2026"),
        *(("date", day, "en", "Jan 1, 2027") for day in ("2027-01-01", "2027/01/01", 20270101)),
        ("datetime", "2027-01-01", "en-GB", "1 Jan 2027"),
        ("date('long')", "2027-01-01", "uk", "1 січня 2027 р."),
        ("date(skeleton='MMMd')", "2027-01-02", "en-GB", "2 Jan"),
        ("datetime(\"yyyy-MM-dd 'um' HH:mm xxx\")", "2027-07-01T12:00:00Z", "de", "2027-07-01 um 05:00 -07:00"),
        ("time", "14:30", "en", "2:30 PM"),
        ("relative", "2027-01-01T06:00:00Z", "uk", "через 3 години"),
        ("relative", "2027-01-01T02:55:00Z", "en", "5 minutes ago"),
        ("relative", "2027-01-02", "en", "in 2 days"),
        ("relative('2027-03-14T09:00:00Z')", "2027-03-14T11:00:00Z", "en", "in 2 hours"),
        ("duration", 5400, "en", "1 hour 30 minutes"),
        ("duration", 3661, "fi", "1 tunti 1 minuutti 1 sekunti"),
        ("duration", "48h", "uk", "2 дні"),
        ("duration('narrow')", "90", "en", "1m 30s"),
        ("duration", 0.25, "en", "0.25 seconds"),
        ("duration", 0, "en", "0 seconds"),
        ("number", 1234567.891, "de", "1.234.567,891"),
        ("number", "12345678", "en-IN", "1,23,45,678"),
        ("number", 10**29 + 1, "en", "100,000,000,000,000,000,000,000,000,001"),
        ("number(2)", 2.665, "en", "2.67"),
        ("number(0)", -0.2, "en", "0"),
        ("percent", 0.975, "de", "98 %"),
        ("percent(1)", 0.975, "en", "97.5%"),
        ("currency('eur')", 1234.5, "de", "1.234,50 €"),
        ("currency('JPY')", 1234.5, "en", "¥1,235"),
        ("currency('USD', 0)", -5, "en", "-$5"),
    ],
)
def test_formats(source, value, locale, expected):
    assert say(f"{{{{ data.v | {source} }}}}", value, locale, "America/Los_Angeles") == expected


def test_a_scheduled_message_is_relative_to_when_it_is_sent():
    assert say("{{ data.v | relative }}", "2027-01-05T10:00:00Z", send_at="2027-01-05T09:00:00Z") == "in 1 hour"


def test_a_format_does_not_take_an_sms_out_of_its_cheap_alphabet():
    by = writer("{{ time | time }} {{ 1234.5 | currency('EUR') }}")
    assert plain(content(by, "fr", channel=Channel.SMS).body) == "03:00 1 234,50 €"
    assert plain(content(by, "en", channel=Channel.SMS).body) == "3:00 AM €1,234.50"


@pytest.mark.parametrize(
    ("source", "value", "cause"),
    [
        *(("data.v | number", v, "number: ") for v in ("secret", "NaN", "1e9999", "9" * 9999, 1e308, True, [1])),
        ("1 | number(data.v)", 10**9, "from 0 to 30"),
        ("1 | currency(data.v)", "secret", "three letters"),
        ("data.v | duration", "1" * 200_000 + "x", "100 characters"),
        ("data.v | duration", "secret", "not a length of time"),
        *(("data.v | date", v, "date: ") for v in ("secret", "2027-02-30", 1e300, "1" * 9999, {"a": 1})),
        ("data.v | time", "2027-01-01", "no time of day"),
        *(("time | date(data.v)", v, "MM is the month") for v in ("dd/mm/yyyy", "HH:MM", "HH:mm:SS")),
        *(("time | date(data.v)", v, "date: ") for v in ("y" * 9999, "%Y", "YYYY-MM-DD", "secret", "MMMMMMM", 1)),
        ("time | date(skeleton=data.v)", "secret", "no such skeleton"),
        ("time | date(secret=1)", None, "does not take"),
        ("t('files', count=data.v)", "secret", "count: not a number"),
        ("t('files', count=data.v)", "1e9999", "digits"),
        ("t(data.v)", "secret", "no string with that key"),
        ("t('gone')", None, "no string 'gone'"),
        ("t('again', t=t)", None, "string again of en"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_what_cannot_be_written_is_a_fault_that_quotes_no_value(source, value, cause):
    found = fault(f"{{{{ {source} }}}}", value)
    assert (found.reason, cause in found.detail, "secret" in found.detail) == (Reason.TEMPLATE_ERROR, True, False)


@pytest.mark.parametrize(
    ("source", "name"),
    [("data.gone | date", "data.gone"), ("data.v | number", "data.v"), ("t('files', count=data.gone)", "count")],
)
def test_a_missing_value_is_named(source, name):
    found = fault(f"{{{{ {source} }}}}")
    assert (found.reason, found.detail.endswith(f": {name} is missing")) == (Reason.MISSING_VARIABLE, True)


@pytest.mark.parametrize("call", ["n | number", "t('colour')", "t('twice', text=data.v)"])
@pytest.mark.timeout(20)
def test_work_is_bounded(call):
    source = f"{{% for n in range(99999) %}}{{% set unused = {call} %}}{{% endfor %}}"
    assert "a message can have" in fault(source, "x" * 200_000).detail


@settings(max_examples=150, derandomize=True, deadline=None)
@given(
    st.sampled_from(["date", "time", "datetime", "relative", "duration", "number", "percent", "currency('CHF')"]),
    st.integers() | st.floats(allow_nan=False, allow_infinity=False) | st.datetimes().map(str) | st.text("0-9.e:"),
    st.sampled_from(["en", "uk", "ar-EG", "zh-TW", "fi"]),
    st.sampled_from(["UTC", "Pacific/Kiritimati", "America/Adak"]),
)
def test_any_value_is_written_or_refused_with_its_cause(name, value, locale, zone):
    message, found = word(writer(f"{{{{ data.v | {name} }}}}", {"v": value}), locale, zone)
    assert plain(message.content.body) if message else f"x: {name.partition('(')[0]}: " in found.detail


@pytest.mark.parametrize(
    "template", ["{{ t('gone') }}", " {{ 'x' if data.x }}\n", {"body": "x", "locales": {"uk": {"body": ""}}}]
)
def test_a_page_whose_string_is_missing_or_whose_text_is_blank_still_says_what_happened(template):
    message, found = word(writer(template, severity="critical"), "uk")
    assert (plain(message.content.subject), found.reason) == ("[CRITICAL] disk.full", Reason.TEMPLATE_ERROR)


@pytest.mark.parametrize(
    ("template", "renderings", "messages"),
    [
        ("{{ time }} {% for t in [1] %}{{ t }}{% endfor %}", 1, 1),
        ({"body": "a", "locales": {"uk": {"body": "b"}}}, 2, 2),
        ("{{ t('colour') }}", 3, 2),
        ("{{ locale }}", 3, 3),
        ("{{ timezone }}", 9, 3),
        ("{{ t('at', when=time) }}", 9, 4),
        ("{{ person.id }} {{ time | time }} {{ 1.5 | number }}", 18, 12),
        ("{{ person.id }} {{ person.locale }} {{ person.timezone }}", 18, 18),
    ],
)
def test_readers_share_a_rendering_unless_it_would_differ(template, renderings, messages):
    zones = ("UTC", "Europe/Paris", "Europe/Berlin")
    readers = [(tag, zone, Channel.CHAT, id) for tag in ("en", "en-GB", "uk") for zone in zones for id in "ab"]
    by = writer(template)
    shared = [word(by, *reader)[0] for reader in readers]
    assert shared == [word(writer(template), *reader)[0] for reader in readers]
    assert (len(by._worded), len(set(map(id, shared)))) == (renderings, messages)


def test_babel_is_not_loaded_until_it_is_needed():
    program = """if True:
        import sys, tocsin.cli.main
        from tocsin.testing.samples import checked, event
        from tocsin.domain.wording import *
        config, _ = checked({"tenants": {"acme": {"locale": "en", "templates": {"x": {"body": "{{ time }}"}}}}})
        by = Writer(Catalogue({}, {}, {}, None, None, None), config.tenants["acme"], event())
        assert by.message(Channel.SMS, Phrasing("x"), Reader("ada", "en", "UTC"), None)[0]
        assert "babel" not in sys.modules
    """
    subprocess.run([sys.executable, "-c", program], check=True)
