import json

import msgspec
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tocsin.domain import values
from tocsin.domain.conditions import holds
from tocsin.domain.reasons import Reason, Refusal
from tocsin.domain.templating import Program, Variables, plain

JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False, allow_infinity=False) | st.text(),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(), inner, max_size=3),
)


def variables(data, **more):
    return Variables({"data": values.decode((data if isinstance(data, str) else json.dumps(data)).encode()), **more})


def render(source, data, **options):
    return plain(Program(source, **options).render(variables(data)))


def refusal(source, data):
    with pytest.raises(Refusal) as caught:
        render(source, data)
    return caught.value


@given(JSON)
def test_any_json_value_survives(value):
    assert json.loads(render("{{ data.v | tojson }}", {"v": value})) == value
    printed = render("{{ data.v }}", {"v": value})
    assert (printed if isinstance(value, str) else json.loads(printed)) == value


@pytest.mark.parametrize(
    "text", ["19.90", "1e400", "1E2", "97.0", "-0.0", "0.1000000000000000000001", "7" * 60, "true", "null"]
)
def test_values_are_printed_as_they_were_written(text):
    assert render("{{ data.v }} {{ data.list }}", f'{{"v": {text}, "list": [{text}]}}') == f"{text} [{text}]"


def test_numbers_printed_as_written_still_compute():
    source = "{{ data.n }} {{ data.n | int }} {{ data.n * 2.5 }} {{ data.n > 20 }}"
    source += "{% for n in [7] %} {{ loop.index }}{% endfor %}"
    assert render(source, '{"n": 1.00}') == "1.00 1 2.5 false 1"


def test_braces_in_expressions():
    assert render(
        """{{ "}}" ~ 'a' }} {{ {"a": {"b": 1}} | tojson }} {{- 1 + 1 -}} {% raw %}{{ 1 + 1 }}{% endraw %}""", {}
    ) == ('}}a {"a":{"b":1}}2{{ 1 + 1 }}')


def test_inserted_values_are_kept_apart_from_the_authors_markup():
    text = Program("<a|{{ data.a }}> and {{ data.b }}").render(variables({"a": "<!channel>\0", "b": "{{ 1 }}"}))
    assert text == ("<a|", "<!channel>\0", "> and ", "{{ 1 }}", "")


def test_a_template_can_filter_its_own_output():
    assert render("{% set q %}on {{ data.host }}{% endset %}{{ q | urlencode }}", {"host": "a&b"}) == "on%20a%26b"


def test_html_escapes_values_and_not_markup():
    assert render("<b>{{ data.a }}</b>{{ data.b }}", {"a": "<i>&", "b": ["<"]}, html=True) == (
        "<b>&lt;i&gt;&amp;</b>[&quot;&lt;&quot;]"
    )


def test_optional_values():
    source = "{% if data.x %}X{% endif %}{{ data.x | default('d') }}{{ '!' if data.x }}{{ data.get('x', 1) }}"
    assert render(source, {}) == "d1"
    assert render("{{ data.x | default('d') }} {{ data.y | default(0) }}", '{"x": null, "y": 19.90}') == "d 19.90"


def test_a_field_may_be_named_like_a_method():
    assert render("{{ data.items }} {% for k, v in data.items() %}{{ k }}{% endfor %}", {"items": 2}) == "2 items"
    assert refusal("{{ data.items }}", {}).detail == "data.items is missing"


@pytest.mark.parametrize("source", ["{{ data.pop('a') }}", "{{ data.a.append(2) }}", "{{ data.clear() }}"])
def test_a_template_cannot_change_the_data_for_the_next_one(source):
    shared = variables({"a": [1]})
    with pytest.raises(Refusal):
        Program(source).render(shared)
    assert shared.names["data"] == {"a": [1]}


@pytest.mark.parametrize(
    ("source", "name"),
    [
        ("Hello {{ data.host }} {{ data.gone }}", "data.gone"),
        ("é\n{{ data.gone | upper }}", "data.gone"),
        ('{{ data["a-b"] }}', "data.a-b"),
        ("{% for x in data.gone %}{% endfor %}", "data.gone"),
        ("{{ key }}", "key"),
        ("{{ data.gone if data.host else 1 }}", "data.gone"),
    ],
)
def test_a_missing_variable_is_named(source, name):
    caught = refusal(source, {"host": "db-1"})
    assert (caught.reason, caught.detail) == (Reason.MISSING_VARIABLE, f"{name} is missing")


def test_errors_do_not_quote_values():
    assert "hunter2" not in refusal("{% include data.secret %}", {"secret": "hunter2"}).detail


@pytest.mark.parametrize(
    "source",
    [
        "{% for a in range(9999) %}{% for b in range(9999) %}{% endfor %}{% endfor %}",
        "{{ 'x' * 10000000000 }}",
        "{% for a in range(90000) %}{{ data.long }}{% endfor %}",
    ],
)
def test_work_and_length_are_bounded(source):
    assert refusal(source, {"long": "x" * 100_000}).reason in (Reason.TEMPLATE_ERROR, Reason.TOO_LARGE)


@pytest.mark.parametrize(
    ("expression", "expected"),
    [
        ("data.percent >= 90", True),
        ("{{ data.percent > 97 }}", False),
        ("data.missing < 10", False),
        ("data.missing.deeper == 1", False),
        ("data.missing < 10 or data.percent > 90", True),
        ("labels.count > 5", False),
        ("labels.count < 10 and not data.percent < 50", True),
        ("labels.env != 'dev'", True),
        ("data.percent + 1 > 97.5", True),
        ("'a < 1' in data.note", True),
        ("severity >= 'warning'", True),
        ("labels.count == 3 and data.percent == '97' and data.percent == 97.0 and labels.muted == false", True),
        ("data.missing < data.percent * 0.1", False),
        ("labels.count > data.percent * 0.9", False),
        ("data.missing == 'null'", False),
        ("1 < (data.percent | abs if data.percent > 0 else 0) <= 97", True),
        ("data.list == [1, 2] and data.list | length > 1 and 3 not in data.list and data.x is not defined", True),
    ],
)
def test_conditions(expression, expected):
    assert (
        holds(
            expression,
            variables(
                {"percent": 97, "note": "a < 1", "list": [1, 2]},
                labels={"count": "3", "muted": "false"},
                severity="critical",
            ),
        )
        is expected
    )


@pytest.mark.parametrize(
    "source",
    [
        "{{ 1" + "+1" * 100_000 + " }}",
        "{{ data" + ".a" * 100_000 + " ~ '}}' }}",
        "{% if 1 %}" + "{% elif 1 %}" * 50_000 + "{% endif %}",
        "{#" * 400_000,
        "{{" * 400_000,
        "{% raw %}" * 100_000,
        '{{ "' + '\\"' * 400_000,
    ],
    ids=lambda source: source[:12],
)
@pytest.mark.timeout(20)
def test_a_template_that_would_crash_or_stall_the_engine_is_refused(source):
    with pytest.raises(Refusal):
        Program(source)


def test_the_longest_chains_that_are_allowed_compile():
    assert Program("{{ 1" + "+1" * 2000 + " }}{% if 0 %}" + "{% elif 0 %}" * 500 + "{% endif %}").problem(()) is None


@pytest.mark.parametrize("source", ["{{ data | safe }}", "{{ data | e }}", "{% set x = data | safe %}{{ x }}"])
def test_text_that_is_marked_safe_can_be_stored(source):
    text = Program(source).render(Variables({"data": "plain"}))
    assert msgspec.msgpack.decode(msgspec.msgpack.encode(text))[:2] == ["", "plain"]
