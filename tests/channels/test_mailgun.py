import base64
import hashlib
import hmac
import re

import pytest

from tests.channels.cases.mailgun import CASE, KEY, SANDBOX, SIGNING_KEY, form_in, mail_in
from tocsin.channels.callbacks import Forged, NoCallbacks
from tocsin.domain.outcomes import Blame
from tocsin.domain.receipts import Receipt
from tocsin.testing.receiver import Reply
from tocsin.testing.samples import NOW, attempt, callback, preflight, request

ADA = "ada@example.com"
TOKEN = "a8ce0edb2dd8301dee6c2405235584e45aa91d1e9f979f3de0"


@pytest.fixture
def mailgun(provider, hooks):
    hooks.script = lambda _: CASE.accepted
    return lambda **settings: provider(CASE.settings_at(hooks.url("")) | settings)


def signed(event, age=0, key=SIGNING_KEY, token=TOKEN):
    timestamp = str(int(NOW.timestamp()) - age)
    signature = hmac.new(key.encode(), (timestamp + TOKEN).encode(), hashlib.sha256).hexdigest()
    about = {"message": {"headers": {"message-id": CASE.external_id}}, "user-variables": {"tocsin_reference": "ref"}}
    proof = {"timestamp": timestamp, "token": token, "signature": signature}
    return callback({"signature": proof, "event-data": about | event})


def failed(reason, status=None):
    return {"event": "failed", "severity": "permanent", "reason": reason, "delivery-status": {"enhanced-code": status}}


async def test_the_request(mailgun, hooks):
    sending = request(f'"Lovelace, Ada" <{ADA}>')
    await attempt(mailgun(), sending)
    [hook] = hooks.hooks
    assert (hook.method, hook.path) == ("POST", "/v3/example.com/messages.mime")
    assert base64.b64decode(hook.headers["authorization"].removeprefix("Basic ")).decode() == f"api:{KEY}"
    assert form_in(hook)[0] == {"to": ADA, "v:tocsin_reference": sending.reference}
    assert mail_in(hook).message["To"].addresses[0].display_name == "Lovelace, Ada"


@pytest.mark.parametrize(
    ("settings", "url"),
    [
        ({}, "https://api.mailgun.net/v3/example.com"),
        ({"region": "EU", "domain": " MG.example.com"}, "https://api.eu.mailgun.net/v3/mg.example.com"),
        ({"base_url": "https://proxy.example/v3/"}, "https://proxy.example/v3/example.com"),
        ({"base_url": "https://proxy.example/v3/example.com"}, "https://proxy.example/v3/example.com"),
    ],
)
async def test_where_it_would_post(mailgun, settings, url):
    assert mailgun(**{"base_url": None} | settings).format(request(ADA)).payload.url == f"{url}/messages.mime"


@pytest.mark.parametrize(("ttl", "window"), [(10, "5m"), (3600, "1h"), (5390, "1h30m"), (10**6, "24h")])
async def test_a_ttl_bounds_its_retries(mailgun, hooks, ttl, window):
    await attempt(mailgun(), request(ADA, ttl=ttl))
    assert form_in(hooks.hooks[0])[0]["o:deliver-within"] == window


async def test_no_variable_of_mailgun_is_left_for_it_to_fill_in(mailgun, hooks):
    text = "%recipient.x% %recipient% %recipient_email% %unsubscribe_url% %tag_unsubscribe_url% 97% /a%20b%2Fc"
    await attempt(mailgun(), request(ADA, text, text, text))
    mail = mail_in(hooks.hooks[0])
    for got in (mail.message["Subject"], mail.text(), mail.text("html")):
        assert not re.search(r"%[a-z][\w.]*%", got)
        assert got.replace("\u2060", "") == text
        assert got.endswith(" 97% /a%20b%2Fc")


async def test_the_wait_is_read_in_milliseconds(mailgun, hooks):
    sending = request(ADA)
    hooks.script = lambda _: Reply(429, headers={"X-RateLimit-Reset": int(sending.now.timestamp() * 1000) + 2500})
    assert (await attempt(mailgun(), sending)).retry_after == pytest.approx(2.5, abs=0.01)


async def test_a_recipient_that_a_sandbox_refuses_does_not_pause_the_rest(mailgun, hooks):
    hooks.script = lambda _: Reply(403, {"message": SANDBOX})
    assert (await attempt(mailgun(), request(ADA))).blame is Blame.ENDPOINT


async def test_a_preflight_carries_no_message_and_is_not_fooled_by_a_200(mailgun, hooks):
    hooks.script = lambda _: Reply(200, "Mailgun Magnificent API")
    assert (await preflight(mailgun())).result == "auth_config_error"
    assert [hook.body for hook in hooks.hooks] == [b""]


@pytest.mark.parametrize(
    ("event", "fate", "detail"),
    [
        ({"event": "delivered"}, "delivered", "delivered"),
        ({"event": "complained"}, "complained", "complained"),
        ({"event": "rejected"}, "undelivered", "rejected"),
        (failed("bounce"), "bounced", "failed bounce"),
        (failed("suppress-bounce", ""), "bounced", "failed suppress-bounce"),
        (failed("generic", "5.1.1"), "bounced", "failed generic 5.1.1"),
        (failed("bounce", "5.7.1"), "undelivered", "failed bounce 5.7.1"),
        (failed("old"), "undelivered", "failed old"),
        (failed(ADA, ADA), "undelivered", "failed"),
        (failed("generic", "4.2.2") | {"severity": "temporary"}, None, None),
        ({"event": "opened"}, None, None),
        ({"event": "delivered", "message": {}}, None, None),
    ],
)
async def test_receipts(mailgun, event, fate, detail):
    expected = [Receipt(fate, CASE.external_id, detail, "ref")] if fate else []
    assert await mailgun().receipts(signed(event)) == expected
    assert mailgun().nonce(signed(event)) == TOKEN


async def test_a_late_retry_is_believed_and_a_forgery_is_not(mailgun):
    event = {"event": "delivered"}
    assert await mailgun().receipts(signed(event, age=8 * 3600))
    for bad in (signed(event, age=10 * 3600), signed(event, key=KEY), signed(event, token="another"), signed({})):
        with pytest.raises(Forged):
            await mailgun().receipts(bad)
    with pytest.raises(NoCallbacks):
        await mailgun(callback_secret="").receipts(signed(event, key=""))
