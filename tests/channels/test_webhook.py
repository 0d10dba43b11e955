import base64
from email.utils import formatdate

import pytest
from standardwebhooks import Webhook as Verifier
from standardwebhooks import WebhookVerificationError

from tests.harness.hooks import SECRET
from tocsin.domain.deliveries import Lane
from tocsin.schema.events import read_event
from tocsin.testing.receiver import ENDLESS, GARBAGE, HANG, RESET, HookReceiver
from tocsin.testing.samples import attempt, envelope, event, request

OLD_SECRET = "whsec_" + base64.b64encode(b"the secret before the rotation!").decode()


@pytest.fixture
def webhook(provider):
    return lambda egress=None, **settings: provider({"type": "webhook", "secret": SECRET, **settings}, egress=egress)


async def test_each_secret_of_a_rotation_verifies(webhook, hooks):
    outcome = await attempt(webhook(secret=[SECRET, OLD_SECRET]), request(hooks.url("/a?b=c"), "Grüße", "日本語"))
    [hook] = hooks.hooks
    assert (outcome.result, hook.path, hook.headers["content-type"]) == ("accepted", "/a?b=c", "application/json")
    for secret in (SECRET, OLD_SECRET):
        body = Verifier(secret).verify(hook.body, hook.headers)
        assert (body["id"], body["event_id"], body["subject"], body["body"]) == (hook.id, "evt-1", "Grüße", "日本語")
    with pytest.raises(WebhookVerificationError):
        Verifier(SECRET).verify(hook.body + b" ", hook.headers)


async def test_data_is_passed_on_byte_for_byte_unless_it_is_sensitive(webhook, hooks):
    data = b'{"big": 123456789012345678901234567890, "price": 1.10, "odd": "\\u0000\\ud83d"}'
    about = read_event(envelope(b'{"data": %s}' % data))
    await attempt(webhook(), request(hooks.url(), about=about))
    await attempt(webhook(), request(hooks.url(), about=about, sensitive=True))
    assert data in hooks.hooks[0].body
    assert hooks.hooks[1].json["data"] == {}


@pytest.mark.parametrize(
    "body",
    [
        {"text": "*{{ subject }}*: {{ data.note }}", "n": "{{ data.n }}", "fixed": [1, True, "2", None]},
        '{"text": "*{{ subject }}*: {{ data.note }}", "n": "{{ data.n }}", "fixed": [1, true, "2", null]}',
    ],
)
async def test_a_custom_body_is_valid_json_whatever_the_values(webhook, hooks, body):
    await attempt(webhook(body=body), request(hooks.url(), about=event(data={"note": 'a\n"b"\\', "n": [1, None]})))
    [hook] = hooks.hooks
    expected = {"text": '*Subject*: a\n"b"\\', "n": [1, None], "fixed": [1, True, "2", None]}
    assert Verifier(SECRET).verify(hook.body, hook.headers) == expected


async def test_a_custom_body_that_fails_stops_a_delivery_but_not_a_page(webhook, hooks):
    provider = webhook(body={"text": "{{ data.gone }}"})
    outcome = await attempt(provider, request(hooks.url()))
    assert (outcome.result, outcome.detail, hooks.hooks) == ("permanent", "body: data.gone is missing", [])
    await attempt(provider, request(hooks.url(), lane=Lane.PAGE))
    assert hooks.hooks[0].json["subject"] == "Subject"


async def test_custom_headers_go_only_to_hosts_that_the_operator_named(webhook, hooks):
    provider = webhook({"allow": "127.0.0.1"}, headers={"Authorization": "Bearer token"})
    await attempt(provider, request(hooks.url(), trusted=False))
    assert hooks.hooks[0].headers["authorization"] == "Bearer token"
    assert "authorization" in provider.format(request("https://example.com/", trusted=True)).payload.headers
    assert "authorization" not in provider.format(request("https://example.com/", trusted=False)).payload.headers


async def test_a_login_in_the_url_becomes_basic_authentication(webhook, hooks):
    await attempt(webhook(), request(hooks.url().replace("//", "//user:p%40ss@")))
    assert hooks.hooks[0].headers["authorization"] == "Basic " + base64.b64encode(b"user:p@ss").decode()


@pytest.mark.parametrize(
    ("answer", "result", "wait"),
    [
        (204, "accepted", None),
        (ENDLESS, "accepted", None),
        (400, "permanent", None),
        (401, "auth_config_error", None),
        (410, "invalid_recipient", None),
        (429, "throttled", None),
        ((429, {"retry-after": "0.376"}), "throttled", 0.376),
        ((503, {"retry-after": "7"}), "throttled", 7),
        ((503, {"retry-after": "soon"}), "transient", None),
        (500, "transient", None),
        ((307, {"location": "/elsewhere"}), "permanent", None),
        (RESET, "unknown_after_write", None),
        (GARBAGE, "unknown_after_write", None),
        (HANG, "unknown_after_write", None),
    ],
)
async def test_one_request_and_one_outcome_that_quotes_nothing(webhook, hooks, answer, result, wait):
    hooks.script = lambda _: answer
    outcome = await attempt(webhook(timeout="500ms"), request(hooks.url("/private-path"), "private subject"))
    assert (outcome.result, outcome.retry_after, len(hooks.hooks)) == (result, wait, 1)
    assert "private" not in outcome.detail


async def test_retry_after_can_be_a_date(webhook, hooks):
    sent = request(hooks.url())
    hooks.script = lambda _: (429, {"retry-after": formatdate(sent.now.timestamp() + 60, usegmt=True)})
    assert 59 <= (await attempt(webhook(), sent)).retry_after <= 60


async def test_a_refused_connection_is_known_not_to_have_sent_anything(webhook, hooks):
    await hooks.stop()
    outcome = await attempt(webhook(), request(hooks.url()))
    assert (outcome.result, outcome.detail, outcome.blame.name) == (
        "transient",
        "the connection was refused",
        "DESTINATION",
    )


async def test_connections_are_reused(webhook, hooks):
    provider = webhook()
    for _ in range(20):
        await attempt(provider, request(hooks.url()))
    assert hooks.connections < 5


@pytest.mark.parametrize("host", ["127.0.0.1", "localhost", "2130706433", "0x7f.1", "127.1", "[::ffff:127.0.0.1]"])
async def test_an_address_from_an_event_cannot_reach_our_loopback_receiver(webhook, hooks, host):
    outcome = await attempt(webhook(), request(f"http://{host}:{hooks.port}/", trusted=False))
    assert (outcome.result, outcome.reason, hooks.connections) == ("permanent", "egress_refused", 0)


@pytest.mark.parametrize(("allow", "host"), [("127.0.0.0/8", "127.0.0.1"), ("127.0.0.1", "localhost")])
async def test_unless_it_is_allowed(webhook, hooks, allow, host):
    outcome = await attempt(webhook({"allow": allow}), request(f"http://{host}:{hooks.port}/", trusted=False))
    assert (outcome.result, hooks.hooks[0].headers["host"]) == ("accepted", f"{host}:{hooks.port}")


async def test_the_address_that_was_checked_is_the_one_dialled(webhook, hooks, monkeypatch):
    """The name exists only for the policy's lookup, so a second lookup could not have reached the receiver."""

    async def addresses(_host, trusted):
        return ["127.0.0.1"]

    provider = webhook()
    monkeypatch.setattr(provider.egress, "addresses", addresses)
    assert (
        await attempt(provider, request(f"http://pinned.invalid:{hooks.port}/", trusted=False))
    ).result == "accepted"


async def test_a_proxy_in_the_environment_is_not_used(webhook, hooks, serve, monkeypatch):
    proxy = await serve(HookReceiver())
    monkeypatch.setenv("HTTP_PROXY", proxy.url(""))
    monkeypatch.setenv("NO_PROXY", "")
    await attempt(webhook(), request(hooks.url()))
    assert (len(hooks.hooks), proxy.connections) == (1, 0)


async def test_certificates_are_checked_and_a_private_ca_can_be_trusted(webhook, serve, authority):
    secure = await serve(HookReceiver(authority.server))
    outcome = await attempt(webhook(), request(secure.url()))
    assert (outcome.result, outcome.detail) == ("transient", "the TLS certificate is not trusted")
    assert (await attempt(webhook({"ca_file": str(authority.file)}), request(secure.url()))).result == "accepted"


@pytest.mark.parametrize("address", ["not a url", "file:///etc/passwd", "http://a b/", "http://x.org/\r\nHost: y"])
async def test_an_address_that_is_no_url(webhook, address):
    assert (await attempt(webhook(), request(address, trusted=False))).result == "invalid_recipient"
