"""What holds for every provider that is built on `telephony`."""

import importlib
import pickle
from dataclasses import replace

import pytest

from tocsin.domain.sms import segments
from tocsin.testing.far_ends import HttpFarEnd
from tocsin.testing.samples import attempt, request

SMS = ["africas_talking", "turbosms", "kyivstar", "twilio", "sms_gateway"]
every_provider = pytest.mark.parametrize("name", [*SMS, "twilio_voice"])


@pytest.fixture
async def far(name, serve):
    far = HttpFarEnd(importlib.import_module(f"tests.channels.cases.{name}").CASE)
    await serve(far.receiver)
    return far


@every_provider
async def test_only_one_number_in_international_form_is_sent_to(far, provider):
    built = provider(far.settings)
    for address in ("+447700900123,+447700900124", "+44770090 +44770091", "+447700900123\n", "07700900123", "sip:a@b"):
        assert (await attempt(built, request(address))).result == "invalid_recipient"
    assert not far.receiver.hooks


@every_provider
async def test_a_message_with_no_words_names_its_event(far, provider):
    await attempt(provider(far.settings), request(far.address, (), " "))
    assert far.case.shown(far.got[0]) == "disk.full"


@every_provider
async def test_an_id_that_holds_the_number_is_not_kept(far, provider):
    body = far.answer.content.replace(far.case.external_id.encode(), b"0000-" + far.address[1:].encode())
    far.answer = replace(far.answer, body=body)
    outcome = await attempt(provider(far.settings), request(far.address))
    assert (outcome.result, outcome.external_id) == ("accepted", None)


@every_provider
async def test_settings_reach_a_worker_unchanged(far, provider):
    settings = provider(far.settings).settings
    assert pickle.loads(pickle.dumps(settings)) == settings


@pytest.mark.parametrize("name", SMS)
async def test_the_text_keeps_within_max_segments(far, provider):
    await attempt(provider(far.settings | {"max_segments": 2}), request(far.address, "я" * 500))
    assert segments(far.case.shown(far.got[0])).number == 2


@pytest.mark.parametrize(
    ("name", "letter", "limit"),
    [("turbosms", "a", 1521), ("turbosms", "я", 661), ("kyivstar", "a", 6 * 153), ("twilio", "a", 1600)],
)
async def test_and_within_the_limit_of_the_provider(far, provider, letter, limit):
    await attempt(provider(far.settings | {"max_segments": 10}), request(far.address, letter * 5000))
    assert 0.9 * limit < len(far.case.shown(far.got[0])) <= limit
