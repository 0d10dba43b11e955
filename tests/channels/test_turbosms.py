import hashlib

import pytest

from tests.channels.cases.turbosms import CASE, MESSAGE_ID, answer, entry
from tocsin.channels.callbacks import Forged, NoCallbacks
from tocsin.domain.receipts import Receipt
from tocsin.testing.receiver import RESET, Reply
from tocsin.testing.samples import attempt, callback, preflight, request


@pytest.fixture
def turbosms(provider, hooks):
    hooks.script = lambda _: CASE.accepted
    return lambda **settings: provider(CASE.settings_at(hooks.url("")) | settings)


def webhook(status="DELIVRD", id="e-1", secret="a-webhook-key", **fields):
    signature = hashlib.sha1(f"{secret}{id}".encode()).hexdigest()
    data = {"message_id": MESSAGE_ID, "status": status, "error_code": "000"}
    return callback({"id": id, "signature": signature, "type": "DLR_SMS_API", "try": 1, "data": data} | fields)


async def test_the_request(turbosms, hooks):
    await attempt(turbosms(), sent := request(CASE.address, "Диск"))
    [hook] = hooks.hooks
    assert (hook.path, hook.headers["authorization"]) == ("/message/send.json", "Bearer a-turbo-token")
    sms = {"sender": "Acme", "text": "Диск\nBody"}
    assert hook.json == {"sequence_id": sent.id, "recipients": ["380671234567"], "sms": sms}
    assert b"\n" not in hook.body


@pytest.mark.parametrize("code", [427, 428])
async def test_a_limit_on_one_number_pauses_only_that_number(turbosms, hooks, code):
    hooks.script = lambda _: entry(802, code)
    outcome = await attempt(turbosms(), request(CASE.address))
    assert (outcome.result, outcome.blame.name, outcome.retry_after) == ("throttled", "ENDPOINT", 10)


async def test_a_message_goes_once_through_remembered_refusals_and_a_lost_answer(turbosms, hooks):
    executed, verdicts = {}, iter([428, 503, 0])

    def script(hook):
        if (sequence_id := hook.json["sequence_id"]) in executed:
            return entry(507, executed[sequence_id])
        executed[sequence_id] = code = next(verdicts)
        return entry(803, code) if code else RESET

    hooks.script = script
    outcomes = [await attempt(turbosms(), request(CASE.address)) for _ in range(4)]
    assert [outcome.result for outcome in outcomes] == ["throttled", "transient", "unknown_after_write", "accepted"]
    assert (outcomes[-1].external_id, list(executed.values())) == (MESSAGE_ID, [428, 503, 0])
    assert max(map(len, executed)) <= 40


async def test_remembered_refusals_are_not_followed_without_end(turbosms, hooks):
    hooks.script = lambda _: entry(507, 428)
    assert ((await attempt(turbosms(), request(CASE.address))).result, len(hooks.hooks)) == ("permanent", 50)


@pytest.mark.parametrize(
    ("reply", "result"), [(answer(105), "auth_config_error"), (answer(999), "transient"), (Reply(200), "transient")]
)
async def test_a_preflight_reads_the_body(turbosms, hooks, reply, result):
    hooks.script = lambda _: reply
    assert ((await preflight(turbosms())).result, hooks.hooks[0].path) == (result, "/user/balance.json")


@pytest.mark.parametrize(
    ("status", "fate"),
    [("DELIVRD", "delivered"), ("UNDELIV", "undelivered"), ("EXPIRED", "undelivered"), ("REJECTD", "undelivered")],
)
@pytest.mark.parametrize("id", ["e-1", 42])
async def test_a_receipt_has_the_signed_id_as_its_nonce(turbosms, status, fate, id):
    assert await turbosms().receipts(webhook(status, id)) == [Receipt(fate, MESSAGE_ID, status)]
    assert turbosms().nonce(webhook(status, id)) == str(id)


async def test_other_news_gives_no_receipt(turbosms):
    for news in (webhook("ENROUTE"), webhook(type="DLR_SMS_SQL", data={"id": 1, "status": "DELIVRD"})):
        assert await turbosms().receipts(news) == []


async def test_a_webhook_that_is_forged_or_malformed_is_refused(turbosms):
    for forged in (webhook(secret="another"), webhook(signature=""), webhook(data=[]), webhook(["DELIVRD"])):
        with pytest.raises(Forged):
            await turbosms().receipts(forged)
    with pytest.raises(NoCallbacks):
        await turbosms(callback_secret="").receipts(webhook(secret=""))
