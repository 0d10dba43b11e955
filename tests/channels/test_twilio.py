"""Messages and calls, checked against Twilio's own library."""

from asyncio import to_thread
from urllib.parse import quote, urlencode, urlsplit
from xml.etree import ElementTree

import pytest
from twilio.http.http_client import TwilioHttpClient
from twilio.request_validator import RequestValidator
from twilio.rest import Client
from twilio.twiml.voice_response import VoiceResponse

from tests.channels.cases.twilio import ACCOUNT, CASE, TOKEN, error
from tocsin.channels.callbacks import Forged, NoCallbacks
from tocsin.domain.receipts import Receipt
from tocsin.schema.errors import ConfigurationError
from tocsin.testing.receiver import Reply
from tocsin.testing.samples import attempt, callback, preflight, request

NUMBER, SERVICE, KEY = CASE.address, "MG" + "2" * 32, "SK" + "3" * 32
CALLBACKS = "https://tocsin.example/callbacks/p"
DELIVERED = {"MessageSid": "SM1", "MessageStatus": "delivered", "To": NUMBER, "FromCity": "Київ", "FromZip": ""}


@pytest.fixture
def twilio(provider, hooks):
    hooks.script = lambda _: CASE.accepted

    def build(public_url="https://tocsin.example", **settings):
        return provider(CASE.settings_at(hooks.url("")) | settings, public_url=public_url)

    return build


@pytest.fixture
def library(hooks):
    def build(*login):
        http = TwilioHttpClient()
        http.session.trust_env = False
        client = Client(*login, http_client=http)
        client.api.base_url = hooks.url("")
        return client

    return build


def essentials(hook):
    return hook.method, hook.path, hook.headers["authorization"], hook.headers["content-type"], hook.form


def signed(form, url=CALLBACKS, token=TOKEN):
    signature = RequestValidator(token).compute_signature(url, form)
    return callback(urlencode(form), {"X-Twilio-Signature": signature}, urlsplit(url).query)


async def test_a_message_is_the_request_that_the_library_makes(twilio, library, hooks):
    sent = request(NUMBER, "Диск", "a & b", ttl=100_000)
    await attempt(twilio(sender="+1 (500) 555-0006"), sent)
    await to_thread(
        library(ACCOUNT, TOKEN).messages.create,
        NUMBER,
        from_="+15005550006",
        body="Диск\na & b",
        validity_period=36_000,
        status_callback=f"{CALLBACKS}?reference={sent.reference}",
    )
    ours, theirs = map(essentials, hooks.hooks)
    assert ours == theirs


async def test_so_is_one_by_api_key_and_messaging_service_which_asks_for_no_callback_it_cannot_verify(
    twilio, library, hooks
):
    built = twilio(sender=SERVICE, auth_token="", api_key=KEY, api_secret="shh")
    assert (built.settings.unconfigured, await preflight(built)) == (None, None)
    await attempt(built, request(NUMBER, "Hi", ()))
    await to_thread(library(KEY, "shh", ACCOUNT).messages.create, NUMBER, messaging_service_sid=SERVICE, body="Hi")
    ours, theirs = map(essentials, hooks.hooks)
    assert ours == theirs


async def test_so_is_a_call_whose_text_cannot_add_a_verb(twilio, library, hooks):
    built = twilio(None, type="twilio_voice", language="uk-UA", voice="Google.uk-UA-Standard-A")
    await attempt(built, request(NUMBER, ("a < b & ", "</Say><Dial>+1900</Dial>\0\x1b\uffff Диск"), ()))
    twiml = VoiceResponse()
    twiml.say("a < b & </Say><Dial>+1900</Dial> Диск", loop=2, language="uk-UA", voice="Google.uk-UA-Standard-A")
    await to_thread(library(ACCOUNT, TOKEN).calls.create, NUMBER, "+15005550006", twiml=str(twiml))
    ours, theirs = map(essentials, hooks.hooks)
    for *_, form in (ours, theirs):
        form["Twiml"] = ElementTree.canonicalize(form["Twiml"])
    assert ours == theirs


@pytest.mark.parametrize("unit", ["a", "&", "я", "a "])
async def test_long_speech_keeps_within_every_limit(twilio, hooks, unit):
    await attempt(twilio(type="twilio_voice", language="l" * 64, voice="v" * 64), request(NUMBER, unit * 9000))
    speech = ElementTree.fromstring(twiml := hooks.hooks[0].form["Twiml"]).findtext("Say")
    assert len(twiml) <= 4000
    assert 400 < len(speech.encode()) <= 3000
    assert len(quote(speech)) <= 4500


@pytest.mark.parametrize(
    ("sender", "code", "blame"),
    [("+15005550006", 21659, "DESTINATION"), ("12345", 21659, "EITHER"), ("+15005550006", 21606, "EITHER")],
)
async def test_a_sender_that_cannot_reach_one_country_does_not_pause_the_rest(twilio, hooks, sender, code, blame):
    hooks.script = lambda _: error(code)
    outcome = await attempt(twilio(sender=sender), request(NUMBER))
    assert (outcome.result, outcome.blame.name) == ("auth_config_error", blame)


async def test_a_suspended_account_fails_its_preflight(twilio, hooks):
    hooks.script = lambda _: Reply(200, {"status": "suspended"})
    assert (await preflight(twilio())).result == "auth_config_error"
    assert [(hook.method, hook.path) for hook in hooks.hooks] == [("GET", f"/2010-04-01/Accounts/{ACCOUNT}.json")]


async def test_credentials_that_are_missing_or_mixed_up_are_named(twilio):
    assert twilio(auth_token=" ").settings.unconfigured == "it has no auth_token"
    assert twilio(api_key=KEY).settings.unconfigured == "it has no api_secret"
    with pytest.raises(ConfigurationError, match="account_sid: must be AC") as raised:
        twilio(account_sid=TOKEN)
    assert TOKEN not in str(raised.value)


async def test_a_receipt_comes_back_with_the_reference_that_went_out(twilio, hooks):
    built, sent = twilio(), request(NUMBER)
    sid = (await attempt(built, sent)).external_id
    form = DELIVERED | {"MessageSid": sid, "MessageStatus": "undelivered", "ErrorCode": "30003"}
    receipts = await built.receipts(signed(form, hooks.hooks[0].form["StatusCallback"]))
    assert receipts == [Receipt("undelivered", sid, "undelivered, code 30003", sent.reference)]


@pytest.mark.parametrize(
    ("type", "resource", "delivered", "undelivered", "interim"),
    [
        ("twilio", "Message", "delivered", ["undelivered", "failed", "canceled"], ["queued", "sending", "sent"]),
        ("twilio_voice", "Call", "completed", ["busy", "no-answer", "failed", "canceled"], ["ringing", "in-progress"]),
    ],
)
async def test_only_a_final_status_gives_a_receipt(twilio, type, resource, delivered, undelivered, interim):
    built = twilio(type=type)
    for statuses, fates in (([delivered], ["delivered"]), (undelivered, ["undelivered"]), (interim, [])):
        for status in statuses:
            receipts = await built.receipts(signed({f"{resource}Sid": "X1", f"{resource}Status": status}))
            assert receipts == [Receipt(fate, "X1", status) for fate in fates]


@pytest.mark.parametrize(
    ("public_url", "as_signed"),
    [
        ("https://tocsin.example", "https://tocsin.example:443"),
        ("https://tocsin.example:8443/a", "https://tocsin.example:8443/a"),
        ("https://tocsin.example:8443/a", "https://tocsin.example/a"),
        ("http://tocsin.example", "http://tocsin.example:80"),
    ],
)
async def test_the_url_may_be_signed_with_or_without_its_port(twilio, public_url, as_signed):
    call = signed(DELIVERED, f"{as_signed}/callbacks/p")
    assert RequestValidator(TOKEN).validate(f"{public_url}/callbacks/p", DELIVERED, call.headers["x-twilio-signature"])
    assert await twilio(public_url).receipts(call) == [Receipt("delivered", "SM1", "delivered")]


async def test_a_callback_that_differs_from_what_was_signed_is_refused(twilio):
    good = signed(DELIVERED, f"{CALLBACKS}?reference=a")
    for forged in (
        callback(good.body, good.headers, "reference=b"),
        callback(good.body + b"&MessageStatus=failed", good.headers, good.query),
        signed(DELIVERED, token="another"),
        signed(DELIVERED, "https://tocsin.example/callbacks/other"),
        signed({"MessageStatus": "delivered"}),
    ):
        with pytest.raises(Forged):
            await twilio().receipts(forged)
    for unable in (twilio(None), twilio(auth_token="", api_key=KEY, api_secret="shh")):
        with pytest.raises(NoCallbacks):
            await unable.receipts(signed(DELIVERED, token=""))
