import base64
from urllib.parse import parse_qsl, urlsplit

import pytest

from tocsin.schema.errors import ConfigurationError
from tocsin.testing.receiver import RESET, Reply
from tocsin.testing.samples import attempt, checked, request

NUMBER = "+447700900123"
AWKWARD = 'a&to=+1900 #"x"\\ 100% {{ id }}\nя'
FIELDS = {"to": "{{ number }}", "text": "{{ text }}"}
KANNEL = {
    "method": "get",
    "query": {
        "username": "tocsin",
        "password": "p&ss{#",
        **FIELDS,
        "charset": "UTF-8",
        "coding": "{{ 2 if unicode else 0 }}",
        "validity": "{{ (ttl + 59) // 60 if ttl }}",
    },
    "code": r"^(\d+):",
    "results": {"accepted": [0, 3]},
}


@pytest.fixture
def send(provider, hooks):
    async def send(settings, answer=200, text="Text", ttl=None):
        hooks.script = lambda _: answer
        built = provider({"type": "sms_gateway", "url": hooks.url("/send"), **settings})
        return await attempt(built, request(NUMBER, text, (), ttl=ttl))

    return send


def query(hook):
    return parse_qsl(urlsplit(hook.path).query, keep_blank_values=True)


async def test_kannel(send, hooks):
    first = await send(KANNEL, Reply(202, "0: Accepted for delivery"))
    second = await send(KANNEL, Reply(202, "3: Queued for later delivery"), AWKWARD, ttl=90)
    assert (first.result, second.result) == ("accepted", "accepted")
    assert {(hook.method, hook.body) for hook in hooks.hooks} == {("GET", b"")}
    plain, awkward = (dict(query(hook)) for hook in hooks.hooks)
    fixed = {"username": "tocsin", "password": "p&ss{#", "to": NUMBER, "charset": "UTF-8"}
    assert plain == fixed | {"text": "Text", "coding": "0"}
    assert awkward == fixed | {"text": AWKWARD, "coding": "2", "validity": "2"}


async def test_a_form_keeps_its_values_as_written_and_the_url_its_own_query(send, hooks):
    form = {"to": "{{ digits }}", "text": "[Acme] {{ text }}", "ttl": "{{ ttl }}", "pin": "007", "version": 1.0}
    login = {"username": "user", "password": "p:ss", "headers": {"X-Key": "k"}}
    await send({"url": hooks.url("/send?a=b%2Fc"), "query": {"id": "{{ id }}"}, "form": form, **login}, text=AWKWARD)
    [hook] = hooks.hooks
    assert (hook.method, query(hook)) == ("POST", [("a", "b/c"), ("id", request(NUMBER).id)])
    assert hook.form == {"to": NUMBER[1:], "text": f"[Acme] {AWKWARD}", "pin": "007", "version": "1.0"}
    assert hook.headers["content-type"] == "application/x-www-form-urlencoded"
    assert hook.headers["authorization"] == "Basic " + base64.b64encode(b"user:p:ss").decode()
    assert hook.headers["x-key"] == "k"


async def test_json_keeps_its_shape_and_types(send, hooks):
    body = {"to": ["{{ digits }}"], "sms": {"text": "{{ text }}", "ttl": "{{ ttl | default(600) }}", "flash": False}}
    await send({"json": body}, text=AWKWARD, ttl=90)
    await send({"json": body}, text="42")
    assert hooks.hooks[0].headers["content-type"] == "application/json"
    assert [hook.json for hook in hooks.hooks] == [
        {"to": [NUMBER[1:]], "sms": {"text": AWKWARD, "ttl": 90, "flash": False}},
        {"to": [NUMBER[1:]], "sms": {"text": "42", "ttl": 600, "flash": False}},
    ]


async def test_a_get_that_gets_no_answer_is_not_sent_again(send, hooks):
    assert ((await send(KANNEL, RESET)).result, len(hooks.hooks)) == ("unknown_after_write", 1)


@pytest.mark.parametrize(
    ("code", "message_id", "body", "expected"),
    [
        (None, None, "anything", ("accepted", None)),
        (None, "$", 12345678901234567890, ("accepted", "12345678901234567890")),
        (None, "$.id", {"id": "the far end's own words"}, ("accepted", None)),
        (r"^(\w+)", r"ID: (\S+)", "\ufeff\r\nOK ID: 9f-1\n", ("accepted", "9f-1")),
        (r"^(\w+)", r"ID: (\S+)", "OK", ("accepted", None)),
        (r"^(\w+)", None, "ERROR 12", ("permanent", None)),
        (r"^(\w+)", None, "<html>", ("unknown_after_write", None)),
        ("$[0].ok", "$[0].message-id", [{"ok": True, "message-id": 7}], ("accepted", "7")),
        ("$[0].ok", None, [{"ok": False}], ("permanent", None)),
        ("$[0].ok", None, [{"ok": {"a": 1}}], ("unknown_after_write", None)),
        ("$[1].ok", None, [{"ok": True}], ("unknown_after_write", None)),
    ],
)
async def test_the_verdict_and_the_id_are_found_in_json_or_text(send, code, message_id, body, expected):
    results = {"accepted": ["OK", True]} if code else {}
    outcome = await send({"form": FIELDS, "code": code, "message_id": message_id, "results": results}, Reply(200, body))
    assert (outcome.result, outcome.external_id) == expected


async def test_a_code_that_is_not_listed_is_shown_only_if_it_is_a_small_number(send):
    details = [(await send(KANNEL, Reply(202, f"{code}: no"))).detail for code in (17, NUMBER[1:])]
    assert details == [f"HTTP 202, with {named} that results does not list" for named in ("code 17", "a code")]


async def test_a_limit_on_one_number_pauses_only_that_number(send):
    settings = KANNEL | {"results": {"accepted": 0, "throttled": [8, 9]}, "per_number": 9}
    outcomes = [await send(settings, Reply(429, f"{code}:", {"Retry-After": "5"})) for code in (8, 9)]
    assert [(outcome.blame.name, outcome.retry_after) for outcome in outcomes] == [("DESTINATION", 5), ("ENDPOINT", 5)]


async def test_a_template_that_fails_on_one_message_fails_only_that_one(send, hooks):
    outcome = await send({"form": {"text": "{{ text[3] }}"}}, text="a")
    assert (outcome.result, outcome.reason, hooks.hooks) == ("permanent", "missing_variable", [])


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"url": "ftp://hunter2@example.com"}, "url: must be an http"),
        ({"url": "https://example.com/hunter2?to={{number}}"}, "put fields under query"),
        ({"query": {"password": "{{hunter2}}"}}, "query.password: a template is not valid"),
        ({"form": {"password": "{% hunter2 %}"}}, "form.password: a template is not valid"),
        ({"json": {"a": ["hunter2 {{ ttl // 60 }}"]}}, "ttl may be null"),
        ({"json": "hunter2: {{ text }}"}, "must be a mapping or valid JSON"),
        ({"json": FIELDS, "form": FIELDS}, "not both"),
        ({"method": "GET", "form": {"key": "hunter2"}}, "a GET has no body"),
        ({"code": "OK"}, "with one group"),
        ({"code": "(OK"}, "with one group"),
        ({"message_id": "$.a[x]"}, "must be a path"),
        ({"code": "$.code"}, "the codes that mean accepted"),
        ({"results": {"throttled": 402}}, "a status is written as HTTP 402"),
        ({"results": {"throttled": "HTTP 402", "permanent": "HTTP 402"}}, "twice"),
        ({"results": {"fine": "HTTP 200"}}, "must be 'accepted'"),
        ({"per_number": "HTTP 429"}, "results does not list"),
    ],
)
def test_a_mistake_in_the_settings_is_named_and_no_secret_is_quoted(settings, cause):
    with pytest.raises(ConfigurationError, match=cause) as raised:
        checked({"providers": {"p": {"type": "sms_gateway", "url": "https://example.com", **settings}}})
    assert "hunter2" not in str(raised.value)


async def test_with_no_fields_it_is_unconfigured_and_a_form_is_never_printed(provider, hooks):
    bare = {"type": "sms_gateway", "url": hooks.url()}
    assert provider(bare).settings.unconfigured == "it has no query, form or json"
    assert "hunter2" not in repr(provider(bare | {"form": {"key": "hunter2"}}).settings)
