"""STOP and START, as each provider of SMS passes them on."""

from datetime import timedelta
from email.utils import format_datetime
from urllib.parse import urlencode

import pytest
from twilio.request_validator import RequestValidator

from tests.channels.cases import africas_talking, sms_gateway, twilio
from tocsin.channels.callbacks import Forged, NoCallbacks
from tocsin.domain import keywords
from tocsin.testing.receiver import RESET, Reply
from tocsin.testing.samples import NOW, attempt, callback, request

PHONE, SID, EARLIER = "+447700900123", "SM" + "2" * 32, NOW - timedelta(minutes=5)


@pytest.fixture
def to_twilio(provider, hooks):
    built = provider(twilio.CASE.settings_at(hooks.url("")), public_url="https://tocsin.example")
    hooks.script = lambda _: Reply(200, {"date_created": format_datetime(EARLIER)})

    def call(token=twilio.TOKEN, **fields):
        form = {"MessageSid": SID, "SmsStatus": "received", "From": PHONE, "To": "+15005550006"} | fields
        signature = RequestValidator(token).compute_signature("https://tocsin.example/callbacks/p", form)
        return built.receipts(callback(urlencode(form), {"X-Twilio-Signature": signature}))

    call.provider = built
    return call


async def test_twilio_is_asked_when_a_keyword_was_sent_and_it_counts_without_an_answer(to_twilio, hooks):
    assert await to_twilio(Body="Stop") == [keywords.Reply(PHONE, True, EARLIER, SID)]
    assert await to_twilio(Body="see you at 5") == []
    assert [hook.path for hook in hooks.hooks] == [f"/2010-04-01/Accounts/{twilio.ACCOUNT}/Messages/{SID}.json"]
    for failure in (RESET, twilio.error(20003, 401)):
        hooks.script = lambda _, failure=failure: failure
        assert await to_twilio(Body="alta", OptOutType="START") == [keywords.Reply(PHONE, False, NOW, SID)]
    assert await to_twilio(Body="cancel", OptOutType="HELP") == []
    assert await to_twilio(Body="STOP", From=f"whatsapp:{PHONE}") == []
    with pytest.raises(Forged):
        await to_twilio("another token", Body="STOP")


async def test_twilios_own_refusal_is_a_stop_whether_it_comes_at_once_or_later(to_twilio, hooks):
    receipt, reply = await to_twilio(MessageStatus="failed", ErrorCode="21610", From="+15005550006", To=PHONE)
    assert (receipt.fate, reply) == ("undelivered", keywords.Reply(PHONE, True, EARLIER, SID))
    hooks.script = lambda _: twilio.error(21610)
    outcome = await attempt(to_twilio.provider, request(PHONE))
    assert (outcome.result, outcome.reason) == ("invalid_recipient", "opted_out")


async def test_africas_talking_passes_on_texts_and_bulk_opt_outs(provider, hooks):
    built = provider(africas_talking.CASE.settings_at(hooks.url("")) | {"callback_secret": "shh"})

    def call(form, query="secret=shh"):
        return built.receipts(callback(urlencode(form), query=query))

    text = {"from": PHONE, "to": "12345", "text": "stop", "id": "a", "date": "2027-01-01 02:55:00"}
    assert await call(text) == [keywords.Reply(PHONE, True, EARLIER, "a")]
    for date in ("soon", "2027-01-01T06:00:00Z"):
        assert await call(text | {"date": date, "text": "START"}) == [keywords.Reply(PHONE, False, NOW, "a")]
    assert await call({"senderId": "Acme", "phoneNumber": PHONE}) == [keywords.Reply(PHONE, True, NOW)]
    with pytest.raises(Forged):
        await call(text, "secret=wrong")


async def test_a_gateway_gives_its_fields_in_the_query_a_form_or_json(provider, hooks):
    settings = sms_gateway.CASE.settings_at(hooks.url(""))
    built = provider(settings | {"callback_secret": "shh", "reply_fields": {"number": "msisdn"}})
    fields = {"msisdn": 447700900123, "text": "QUIT", "id": 7, "time": int(EARLIER.timestamp())}
    for body, query in ((fields, ""), (urlencode(fields), ""), ("QUIT", urlencode(fields).replace("=44", "=+44"))):
        replies = await built.receipts(callback(body, query=f"secret=shh&{query}"))
        assert replies == [keywords.Reply(PHONE, True, EARLIER, "7")]
    for forged in (callback(fields), callback({"from": PHONE, "text": "STOP"}, query="secret=shh")):
        with pytest.raises(Forged):
            await built.receipts(forged)
    with pytest.raises(NoCallbacks):
        await provider(settings).receipts(callback(fields, query="secret="))
