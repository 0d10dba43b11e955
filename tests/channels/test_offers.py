"""How each provider carries the ways to answer an incident, and how replies are read."""

import hmac
import json
from importlib import import_module
from urllib.parse import parse_qsl, unquote_plus, urlsplit
from xml.etree import ElementTree

import pytest
from msgspec import structs

from tocsin.channels.telephony import replies_in
from tocsin.domain.addresses import Channel
from tocsin.domain.catalogue import Person, Tenant
from tocsin.domain.events import Mention
from tocsin.domain.keywords import command_in, seems_an_answer
from tocsin.domain.messages import ACK_URL, Content
from tocsin.domain.offers import offer_of, with_offer
from tocsin.domain.responses import Unclear, meant_by
from tocsin.domain.sms import segments
from tocsin.domain.templating import plain
from tocsin.store.passes import Offers, delivery_in
from tocsin.store.vault import Keyring, new_key
from tocsin.testing.receiver import Reply
from tocsin.testing.samples import NOW, callback, checked, event, request

PUBLIC, TOKEN = "https://tocsin.example", "a_b-" * 9 + "cQ"
MENTION = Mention("00000000000000ff", 1, True, "disk")
OFFER = offer_of(MENTION, f"{PUBLIC}/a", TOKEN)
APPROVAL = offer_of(structs.replace(MENTION, source="approval"), f"{PUBLIC}/a", TOKEN)
CHATS = ("slack", "slack_webhook", "teams", "discord", "telegram", "viber", "signal")
TEXTS = ("twilio", "sns", "africas_talking", "turbosms", "kyivstar", "sms_gateway")


@pytest.fixture
def formatted(provider):
    def format(name, body, offer=OFFER, **settings):
        case = import_module(f"tests.channels.cases.{name}").CASE
        built = provider(case.settings_at("https://far.example") | settings, public_url=PUBLIC)
        asked = request(
            case.address.replace("{base}", "https://far.example"),
            body=body,
            about=structs.replace(event(), incident=MENTION),
        )
        content = with_offer(asked.message.content, built.settings.channels[0], offer)
        return built.format(
            structs.replace(asked, message=structs.replace(asked.message, content=content), offer=offer)
        )

    return format


def wire(formatted):
    return unquote_plus(formatted.payload.read().decode())


@pytest.mark.parametrize("name", [*CHATS, *TEXTS])
async def test_the_link_is_there_once_and_is_never_what_is_cut(formatted, name):
    long = "word ї " * 6000
    for body in (("Short",), (long,), ("Go to ", ACK_URL, " now"), (long, ACK_URL)):
        text = formatted(name, body).parts[0]
        assert (text.text.count(OFFER.url), "invalid" in text.text, text.cut) == (1, False, long in body)
        assert ("Acknowledge" in text.text or "or open" in text.text) == (" now" not in body)
        assert name in CHATS or segments(text.text).number <= 6


@pytest.mark.parametrize("name", ["ntfy", "apns", "fcm", "web_push", "pagerduty", "opsgenie", "webhook"])
async def test_pushes_pagers_and_webhooks_have_a_field_for_it(formatted, name):
    sent = wire(formatted(name, ("x" * 40_000 + " ", ACK_URL)))
    assert f'"{OFFER.url}"' in sent
    assert "invalid" not in sent


@pytest.mark.parametrize("link", [None, "/hosts/db1"])
@pytest.mark.parametrize("body", [("Short",), ("x" * 20_000 + " ", ACK_URL)])
async def test_an_inbox_has_it_as_the_link_or_else_as_the_last_line(provider, link, body):
    asked = request("ada", body=body, about=structs.replace(event(), incident=MENTION, link=link))
    message = structs.replace(asked.message, content=with_offer(asked.message.content, Channel.INBOX, OFFER))
    note = provider({"type": "inbox"}).format(structs.replace(asked, id="00", message=message, offer=OFFER)).payload
    assert (note.link, note.body.endswith(OFFER.line)) == (link or OFFER.url, bool(link))
    assert len(note.body) <= 10_000


@pytest.mark.parametrize(
    ("name", "opening", "closing"),
    [("slack", "<", "|go>"), ("discord", "[go](", ")"), ("teams", "[go](", ")"), ("telegram", '<a href="', '">go</a>')],
)
async def test_an_author_can_label_the_link_but_a_value_cannot_put_it_in_another(formatted, name, opening, closing):
    labelled = wire(formatted(name, (opening, ACK_URL, closing)))
    assert OFFER.url in labelled
    assert "Acknowledge" not in labelled
    for gap in ("", " ", "> ", "\n"):
        sent = formatted(name, (opening, f"https://other.example/?{gap}{ACK_URL}", closing))
        assert wire(sent).count(OFFER.url) == wire(formatted(name, "plain")).count(OFFER.url)
        assert "Acknowledge" in wire(sent)


def test_an_email_has_it_in_both_parts_and_outside_anything_left_open():
    added = with_offer(Content((), ("Hi",), "<html><body class='a'><p>Hi"), Channel.EMAIL, OFFER)
    assert plain(added.body) == f"Hi\n\nAcknowledge: {OFFER.url}"
    assert added.html == f"<html><body class='a'><p><a href=\"{OFFER.url}\">Acknowledge</a></p><p>Hi"
    placed = with_offer(Content((), (), f'<a href="{ACK_URL}">Mine</a>'), Channel.EMAIL, OFFER)
    assert (placed.body, placed.html) == ((), f'<a href="{OFFER.url}">Mine</a>')
    left_open = Content((), ("<https://other.example/?",), f"<img src='https://other.example/?{ACK_URL}<body>")
    added = with_offer(left_open, Channel.EMAIL, OFFER)
    assert plain(added.body).startswith(OFFER.line)
    assert added.html.endswith(left_open.html)


async def test_a_reply_is_asked_for_only_where_one_can_come(formatted):
    def asks(name, **settings):
        return "Reply ACK 100255" in formatted(name, "Body", **settings).parts[0].text

    assert asks("twilio")
    assert asks("sms_gateway", callback_secret="s")
    assert asks("twilio", sender="MG" + "0" * 32, replies=True)
    assert asks("africas_talking", callback_secret="s", sender="12345")
    assert not (asks("twilio", sender="Acme"))
    assert not (asks("twilio", replies=False))
    assert not (asks("sms_gateway"))
    assert not (asks("sns"))
    assert not asks("twilio", auth_token="", api_key="SK" + "0" * 32, api_secret="s")
    assert formatted("twilio", "ї" * 99, max_segments=1).parts[0].text.startswith("Subject\n" + "ї" * 32)


async def test_an_approval_has_only_its_link(formatted):
    secrets = {"twilio": {}, "slack": {"signing_secret": "s"}, "telegram": {"callback_secret": "s"}}
    for name, settings in secrets.items():
        sent = wire(formatted(name, "Body", APPROVAL, **settings))
        assert "Approve or reject" in sent
        assert not any(word in sent for word in ("ACK", "cknowledge"))
    assert TOKEN not in wire(formatted("twilio_voice", "Body", APPROVAL))


async def test_a_long_call_keeps_its_prompt_and_reads_no_link(formatted):
    twiml = dict(parse_qsl(formatted("twilio_voice", ("", ACK_URL, " a&b" * 3000)).payload.read().decode()))["Twiml"]
    said = ElementTree.fromstring(twiml).find("Gather/Say").text
    assert said.endswith("Press 1 to acknowledge.")
    assert "http" not in said
    assert len(twiml) <= 4000


@pytest.mark.parametrize(
    ("meaning", "texts"),
    [
        (("acknowledge", "123456"), ["ACK 123456", "123456", " ack#123-456.", "Ack123456", "123456 ack"]),
        (("acknowledge", "123456"), ["Acknowledged: 123456, on it", "Reply ACK 123456", "\uff21CK 12345\uff16"]),
        (("acknowledge", "123456"), ["ack 123456, eta 5 min", "ACK 123 456 - looking at db1"]),
        (("acknowledge", None), ["ack", "Ack!", "acknowledge"]),
        (("resolve", "123456"), ["RESOLVE 123456", "123456 resolved"]),
        (None, ["", "STOP", "yes", "5", "don't ack 123456", "resolve 123456 later", "ack 123456 654321", "ack later"]),
        (None, ["Liked “Reply ACK 123456”", "I'm driving", "ack 123456 and 654321"]),
    ],
)
def test_replies_as_people_type_them(meaning, texts):
    assert [command_in(text) for text in texts] == [meaning] * len(texts)


def test_a_near_miss_is_told_from_chatter_and_from_what_tocsin_texts_back():
    missed = ("OK", "ack, on it", "resolve 123456 later", "Liked “Reply ACK 123456”", "123456 mine", "Got it!")
    with pytest.raises(Unclear) as hint:
        meant_by(replies_in("+447700900123", "ok", None, None, NOW)[0], [])
    other = ("", "I'm driving", "Oklahoma", "Incident 123456 is resolved by Ada.", str(hint.value))
    assert [seems_an_answer(text) for text in (*missed, *other)] == [True] * len(missed) + [False] * len(other)
    assert [replies_in("+447700900123", text, None, None, NOW)[0].stop for text in ("Stop", "yes")] == [True, False]


def test_the_first_key_signs_and_any_verifies():
    old, new, id = new_key(), new_key(), bytes(range(16))
    before, after = (Offers(Keyring(keys), PUBLIC).of(MENTION, id).token for keys in (old, f"{new},{old}"))
    assert [delivery_in(Keyring(f"{new},{old}"), token) for token in (before, after, after[:-1])] == [id, id, None]
    assert [delivery_in(Keyring(new), token) for token in (before, after)] == [None, id]


def test_an_identity_that_two_people_have_is_nobodys():
    people = {"a": Person(identities={"slack": "U1", "oidc": "s"}), "b": Person(identities={"slack": "U1"})}
    known = Tenant(people=people).person_known_as
    assert [known("slack", "U1"), known("oidc", "s"), known("oidc", "S"), known("slack", "s")] == [
        None,
        "a",
        None,
        None,
    ]


async def test_policies_without_a_public_url_are_warned_of(config):
    config["tenants"]["acme"]["policies"] = {"night": {"steps": [{"notify": "ada"}]}}
    assert "no public_url" in str(checked(config)[1])
    assert "no public_url" not in str(checked(config | {"public_url": PUBLIC})[1])


async def test_pagerdutys_alerts_are_found_even_if_they_are_too_large_to_read(provider, hooks):
    alerts = [{"alert_key": str(n) * 32, "body": "x" * size} for n, size in enumerate((10, 70_000, 10))]

    def listed(hook):
        offset, limit = (int(dict(parse_qsl(urlsplit(hook.path).query))[name]) for name in ("offset", "limit"))
        return Reply(200, {"alerts": alerts[offset : offset + limit], "more": offset + limit < len(alerts)})

    hooks.script = listed
    built = provider({"type": "pagerduty", "signing_secret": "s", "api_key": "k", "api_url": hooks.url("")})
    event = {"id": "1", "event_type": "incident.resolved", "occurred_at": NOW.isoformat(), "data": {"id": "Q1"}}
    body = json.dumps({"event": event | {"agent": {"id": "P1", "type": "user_reference"}}}).encode()
    found = await built.receipts(
        callback(body, {"X-PagerDuty-Signature": f"v1={hmac.digest(b's', body, 'sha256').hex()}"})
    )
    assert [each.external_id for each in found] == [alert["alert_key"] for alert in alerts]
