import json
from datetime import timedelta

import pytest
from msgspec import structs
from svix.webhooks import Webhook

from tests.channels.cases.resend import CASE, KEY, error
from tests.harness.hooks import SECRET
from tocsin.channels.callbacks import Forged, NoCallbacks
from tocsin.domain.outcomes import Blame
from tocsin.domain.receipts import Receipt
from tocsin.schema.errors import ConfigurationError
from tocsin.testing.samples import NOW, attempt, callback, event, preflight, request

ADA = "ada@example.com"


@pytest.fixture
def resend(provider, hooks):
    hooks.script = lambda _: CASE.accepted
    return lambda **settings: provider(CASE.settings_at(hooks.url("")) | settings)


def signed(kind, at=NOW, secret=SECRET, **data):
    body = json.dumps({"type": kind, "data": {"email_id": "e-1", "tags": {"tocsin_reference": "ref"}, **data}})
    signatures = "v1,b2xk " + Webhook(secret).sign("msg_1", at, body)
    return callback(body, {"svix-id": "msg_1", "svix-timestamp": f"{at.timestamp():.0f}", "svix-signature": signatures})


async def test_the_request_and_a_later_retry_by_another_worker_are_the_same(resend, hooks):
    files = [{"filename": name, "content": "eA==", "content_type": "text/csv"} for name in ("a.txt", "data")]
    first = request(f"Ada <{ADA}>", html="<p>Body</p>", about=event(attachments=files), ttl=7200)
    await attempt(resend(), first)
    await attempt(resend(), structs.replace(first, now=first.now + timedelta(hours=1)))
    one, two = hooks.hooks
    assert (one.headers, one.body) == (two.headers, two.body)
    assert (one.method, one.path, one.headers["authorization"]) == ("POST", "/emails", f"Bearer {KEY}")
    assert (one.headers["idempotency-key"], one.headers["user-agent"]) == (first.id, "Tocsin")
    assert one.json == {
        "from": "alerts@example.com",
        "to": [ADA],
        "subject": "Subject",
        "text": "Body",
        "html": "<p>Body</p>",
        "attachments": [
            {"filename": "a.txt", "content": "eA=="},
            {"filename": "data", "content": "eA==", "content_type": "text/csv"},
        ],
        "headers": {"Auto-Submitted": "auto-generated"},
        "tags": [{"name": "tocsin_reference", "value": first.reference}],
    }


async def test_a_spent_quota_pauses_the_provider_and_a_retry_under_way_does_not(resend, hooks):
    hooks.script = lambda _: error(429, "monthly_quota_exceeded")
    outcome = await attempt(resend(), request(ADA))
    assert (outcome.retry_after, outcome.blame) == (600, Blame.DESTINATION)
    hooks.script = lambda _: error(409, "concurrent_idempotent_requests")
    assert (await attempt(resend(), request(ADA))).blame is Blame.ENDPOINT


async def test_a_key_that_may_only_send_passes_the_preflight(resend, hooks):
    hooks.script = lambda _: error(401, "restricted_api_key")
    assert (await preflight(resend())).result == "accepted"
    hooks.script = lambda _: error(400, "validation_error", "API key is invalid")
    assert (await preflight(resend())).result == "auth_config_error"
    assert {(hook.method, hook.path) for hook in hooks.hooks} == {("GET", "/domains")}


@pytest.mark.parametrize(
    ("kind", "data", "fate", "detail"),
    [
        ("email.delivered", {}, "delivered", "email.delivered"),
        ("email.complained", {}, "complained", "email.complained"),
        ("email.failed", {"failed": {"reason": ADA}}, "undelivered", "email.failed"),
        ("email.suppressed", {}, "undelivered", "email.suppressed"),
        ("email.bounced", {"bounce": {"type": "Permanent", "subType": ADA}}, "bounced", "Bounce Permanent"),
        ("email.bounced", {"bounce": {"type": "Transient"}}, "undelivered", "Bounce Transient"),
        ("email.bounced", {}, "undelivered", "Bounce"),
        ("email.delivery_delayed", {}, None, None),
        ("email.sent", {}, None, None),
    ],
)
async def test_receipts_signed_by_svix(resend, kind, data, fate, detail):
    assert await resend().receipts(signed(kind, **data)) == ([Receipt(fate, "e-1", detail, "ref")] if fate else [])


async def test_a_callback_that_is_altered_stale_or_signed_by_another_is_refused(resend):
    good = signed("email.delivered")
    for bad in (
        structs.replace(good, body=good.body.replace(b"e-1", b"e-2")),
        structs.replace(good, headers=good.headers | {"svix-id": "msg_2"}),
        signed("email.delivered", at=NOW - timedelta(minutes=6)),
        signed("email.delivered", at=NOW + timedelta(minutes=6)),
        signed("email.delivered", secret="whsec_" + "A" * 32),
        signed("email.delivered", email_id=""),
        signed(None),
    ):
        with pytest.raises(Forged):
            await resend().receipts(bad)
    with pytest.raises(NoCallbacks):
        await resend(callback_secret="").receipts(good)


async def test_a_malformed_callback_secret_is_an_error_that_does_not_quote_it(resend):
    with pytest.raises(ConfigurationError, match=r"must be whsec_.*Resend") as caught:
        resend(callback_secret="hunter2")
    assert "hunter2" not in str(caught.value)
