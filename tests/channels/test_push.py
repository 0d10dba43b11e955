"""What the push providers do beyond the common contract."""

import base64
import json
import pickle
from dataclasses import replace
from datetime import timedelta
from importlib import import_module

import jwt
import pytest
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.serialization import BestAvailableEncryption, Encoding, NoEncryption, PrivateFormat
from hypothesis import given
from hypothesis import strategies as st
from msgspec import structs

from tests.channels.cases import apns, fcm, ntfy, web_push
from tocsin.channels.push.notification import fitted
from tocsin.domain.deep_links import MAX_LINK_LENGTH
from tocsin.domain.deliveries import Lane
from tocsin.domain.outcomes import Blame
from tocsin.schema.errors import ConfigurationError
from tocsin.testing.far_ends import HttpFarEnd
from tocsin.testing.receiver import Reply
from tocsin.testing.samples import attempt, checked, event, preflight, request

ID, KEY = request("").id, "fedcba9876543210" * 2
DATA = {"delivery_id": ID, "event_id": "evt-1", "kind": "disk.full"}
PAGE = {"lane": Lane.PAGE, "key": KEY, "ttl": 90}
FOUR_WEEKS = 2_419_200


@pytest.fixture
def reach(serve, provider):
    """A far end, with a `provider` of its type and a `send` through that."""

    async def reach(name, **settings):
        far = HttpFarEnd(import_module(f"tests.channels.cases.{name}").CASE)
        await serve(far.receiver)
        far.provider = provider(far.settings | settings)

        async def send(*args, answer=far.answer, address=far.address, after=timedelta(0), **fields):
            far.answer, far.request = answer, request(address, *args, **fields)
            return await attempt(far.provider, structs.replace(far.request, now=far.request.now + after))

        far.send = send
        return far

    return reach


def settings_of(module, **changes):
    return checked({"providers": {"p": module.CASE.settings_at("https://example.com") | changes}})[0].providers["p"]


def claims(token, key, algorithm="ES256", **expected):
    return jwt.decode(token, key, [algorithm], options={"verify_iat": False}, **expected)


@given(st.text(max_size=300), st.text(max_size=300), st.integers(100, 700))
def test_a_notification_fills_its_limit_and_never_passes_it(subject, body, limit):
    encoded, parts = fitted(request("", "S" + subject, "B" + body), limit, lambda *texts: texts)
    assert json.loads(encoded) == [part.text for part in parts]
    assert len(encoded) <= limit
    for part, whole in zip(parts, ("S" + subject, "B" + body), strict=True):
        assert whole.startswith(part.text[:-1]) if part.cut else part.text == whole
    if parts[1].cut:
        assert len(encoded) > limit - len("\\u0000")


@pytest.mark.parametrize(("name", "limit"), [("fcm", 4096), ("apns", 4096), ("ntfy", 4096), ("web_push", 2903)])
@pytest.mark.parametrize("unit", ["a", '"\\\n', "\x01", "🔥", "=?"])
async def test_the_whole_payload_fits_in_bytes_beside_the_longest_ids(reach, name, limit, unit):
    far, about = await reach(name), event("k" * 200, id="🔥" * 256)
    assert (await far.send(unit * 9000, unit * 9000, about=about, **PAGE)).result == "accepted"
    assert limit - 10 < len(far.got[0].body) <= limit


@pytest.mark.parametrize("name", ["fcm", "apns", "ntfy", "web_push"])
async def test_a_message_with_no_words_shows_its_kind(reach, name):
    far = await reach(name)
    await far.send((), " \n")
    assert far.case.shown(far.got[0]).strip() == "disk.full"


@pytest.mark.parametrize(
    ("name", "answer", "blame", "gone"),
    [
        ("fcm", fcm.refusal(404, "UNREGISTERED"), Blame.ENDPOINT, True),
        ("fcm", fcm.refusal(404), Blame.EITHER, False),
        ("fcm", fcm.NOT_A_TOKEN, Blame.ENDPOINT, False),
        ("fcm", fcm.refusal(403, "SENDER_ID_MISMATCH"), Blame.ENDPOINT, False),
        ("fcm", fcm.refusal(401, "THIRD_PARTY_AUTH_ERROR"), Blame.ENDPOINT, False),
        ("fcm", fcm.refusal(403), Blame.DESTINATION, False),
        ("fcm", fcm.refusal(429, "QUOTA_EXCEEDED"), Blame.ENDPOINT, False),
        ("fcm", fcm.refusal(429, "QUOTA_EXCEEDED", fcm.PROJECT_QUOTA), Blame.DESTINATION, False),
        ("apns", apns.refusal(410, "Unregistered"), Blame.ENDPOINT, True),
        ("apns", apns.refusal(410, "ExpiredToken"), Blame.ENDPOINT, True),
        ("apns", Reply(410, "<html>"), Blame.DESTINATION, False),
        ("apns", apns.refusal(400, "BadDeviceToken"), Blame.ENDPOINT, False),
        ("apns", apns.refusal(400, "DeviceTokenNotForTopic"), Blame.ENDPOINT, False),
        ("apns", apns.refusal(429, "TooManyRequests"), Blame.ENDPOINT, False),
        ("apns", apns.refusal(429, "TooManyProviderTokenUpdates"), Blame.DESTINATION, False),
        ("apns", apns.refusal(403, "InvalidProviderToken"), Blame.DESTINATION, False),
        ("web_push", Reply(404), Blame.EITHER, True),
        ("web_push", Reply(410), Blame.EITHER, True),
        ("web_push", Reply(403), Blame.EITHER, False),
        ("web_push", Reply(429), Blame.EITHER, False),
        ("ntfy", ntfy.refusal(40301), Blame.ENDPOINT, False),
        ("ntfy", ntfy.refusal(40101), Blame.DESTINATION, False),
        ("ntfy", ntfy.refusal(42901), Blame.DESTINATION, False),
    ],
)
async def test_one_device_pauses_no_other_and_only_a_sure_sign_retires_it(reach, name, answer, blame, gone):
    outcome = await (await reach(name)).send(answer=answer)
    assert (outcome.blame, outcome.gone) == (blame, gone)


@pytest.mark.parametrize(
    "pasted",
    [
        apns.PEM,
        apns.PEM.replace("\n", "\\n"),
        apns.PEM.replace("\n", " "),
        apns.PEM.replace("\n", "\r\n"),
        "".join(apns.PEM.splitlines()[1:-1]),
        base64.b64encode(apns.PEM.encode()).decode(),
        apns.KEY.private_bytes(Encoding.PEM, PrivateFormat.TraditionalOpenSSL, NoEncryption()).decode(),
    ],
    ids=["pem", "escaped", "folded", "crlf", "bare", "base64", "sec1"],
)
async def test_a_key_is_taken_however_it_was_pasted(reach, pasted):
    far = await reach("apns", key=pasted)
    await far.send()
    assert claims(far.got[0].headers["authorization"].split()[1], apns.KEY.public_key())["iss"] == "TEAM123456"


@pytest.mark.parametrize("module", [apns, fcm, web_push])
async def test_a_key_file_is_read_with_the_settings_and_never_again(reach, tmp_path, module):
    (path := tmp_path / "key").write_text(module.CASE.settings["key"] + "\n", "utf-8-sig")
    settings = settings_of(module, key="", key_file=str(path))
    far = await reach(module.CASE.type, key="", key_file=str(path))
    with pytest.raises(ConfigurationError, match="not both"):
        settings_of(module, key_file=str(path))
    path.unlink()
    assert (await far.send()).result == "accepted"
    assert pickle.loads(pickle.dumps(settings)) == settings
    assert module.CASE.secrets[0] not in repr(settings)
    assert settings_of(module, key=" ", key_file=" ").unconfigured == "it has no key or key_file"


LOCKED = apns.KEY.private_bytes(Encoding.PEM, PrivateFormat.PKCS8, BestAvailableEncryption(b"secret")).decode()


@pytest.mark.parametrize(
    ("module", "name", "value", "cause"),
    [
        (apns, "key", fcm.PEM, "P-256"),
        (apns, "key", LOCKED, "passphrase"),
        (apns, "key", apns.PEM[:100], "P-256"),
        (apns, "key_file", apns.PEM, "cannot be read"),
        (apns, "key_id", "AuthKey_KEY1234567.p8", "10 capital"),
        (apns, "topic", "com.example\r\nx: y", "bundle id"),
        (web_push, "key", web_push.PUBLIC, "private key"),
        (web_push, "key", "A" * 43, "private key"),
        (web_push, "key", "ключ", "private key"),
        (web_push, "contact", "the ops team", "email address"),
        (fcm, "key", "AAAAlegacy:server-key", "service account"),
        (fcm, "key", '{"project_info": {}}', "service account"),
        (fcm, "key", json.dumps(fcm.ACCOUNT | {"private_key": apns.PEM}), "RSA"),
        (fcm, "project", "../other", "project's id"),
        (ntfy, "username", "ada", "not both"),
        (ntfy, "base_url", "ntfy.example.com", "http"),
    ],
    ids=lambda value: value if isinstance(value, str) and len(value) < 20 else "",
)
def test_a_malformed_setting_is_refused_with_its_cause_and_is_not_quoted(module, name, value, cause):
    with pytest.raises(ConfigurationError, match=cause) as refusal:
        settings_of(module, **{name: value})
    assert value[-30:] not in str(refusal.value)


async def test_fcm_passes_urgency_ttl_and_key_to_each_platform(reach):
    far = await reach("fcm")
    await far.send(**PAGE)
    [hook], expiry = far.got, str(int(far.request.now.timestamp()) + 90)
    assert (hook.path, hook.headers["authorization"]) == ("/v1/projects/my-app/messages:send", "Bearer ya29.access")
    assert hook.json["message"] == {
        "token": far.address,
        "notification": {"title": "Subject", "body": "Body"},
        "data": DATA,
        "android": {
            "priority": "HIGH",
            "ttl": "90s",
            "collapse_key": KEY,
            "notification": {"tag": KEY, "default_sound": True},
        },
        "apns": {
            "headers": {
                "apns-push-type": "alert",
                "apns-priority": "10",
                "apns-collapse-id": KEY,
                "apns-expiration": expiry,
            },
            "payload": {"aps": {"sound": "default", "interruption-level": "time-sensitive"}},
        },
        "webpush": {
            "headers": {"TTL": "90", "Urgency": "high", "Topic": KEY},
            "notification": {"tag": KEY, "renotify": True, "requireInteraction": True},
        },
    }
    await far.send()
    assert far.got[1].json["message"]["android"] == {
        "priority": "NORMAL",
        "notification": {"tag": ID, "default_sound": True},
    }


@pytest.mark.parametrize(
    "key", [fcm.ACCOUNT, base64.encodebytes(json.dumps(fcm.ACCOUNT).encode()).decode()], ids=["mapping", "base64"]
)
async def test_fcm_trades_a_signed_assertion_for_a_token_and_keeps_it_until_it_is_stale(reach, key):
    far = await reach("fcm", key=key, project="another-app")
    for minutes in (0, 50, 59):
        assert (await far.send(after=timedelta(minutes=minutes))).result == "accepted"
    grants = [hook.form for hook in far.receiver.hooks if hook.path == "/token"]
    first, second = (
        claims(grant["assertion"], fcm.KEY.public_key(), "RS256", audience="https://oauth2.googleapis.com/token")
        for grant in grants
    )
    assert grants[0]["grant_type"] == "urn:ietf:params:oauth:grant-type:jwt-bearer"
    assert jwt.get_unverified_header(grants[0]["assertion"])["kid"] == "key-1"
    assert first["iss"] == fcm.ACCOUNT["client_email"]
    assert first["scope"] == "https://www.googleapis.com/auth/firebase.messaging"
    assert (first["exp"] - first["iat"], (second["iat"] - first["iat"]) // 60) == (3600, 59)
    assert far.got[0].path == "/v1/projects/another-app/messages:send"


async def test_fcm_renews_a_refused_token_once_but_not_for_a_fault_of_apples(reach):
    far, tokens = await reach("fcm"), iter(("first", "second"))
    far.case = replace(
        far.case, aside=lambda hook: Reply(200, {"access_token": next(tokens)}) if hook.path == "/token" else None
    )
    answers = (fcm.refusal(401, "THIRD_PARTY_AUTH_ERROR"), fcm.refusal(401), fcm.refusal(401))
    results = [(await far.send(answer=answer)).result for answer in answers]
    assert results == ["auth_config_error", "transient", "auth_config_error"]
    assert [hook.headers["authorization"] for hook in far.got] == ["Bearer first", "Bearer first", "Bearer second"]


async def test_fcm_waits_a_minute_for_its_quota_and_preflights_without_delivering(reach):
    far = await reach("fcm")
    assert (await preflight(far.provider)).result == "accepted"
    assert far.got[0].json["validate_only"] is True
    assert (await far.send(answer=fcm.refusal(429, fcm.PROJECT_QUOTA))).retry_after == 60


async def test_apns_passes_urgency_ttl_and_key_on(reach):
    far = await reach("apns")
    await far.send()
    await far.send(**PAGE)
    usual, page = far.got
    assert page.path == f"/3/device/{far.address}"
    assert {name: value for name, value in page.headers.items() if name.startswith("apns-")} == {
        "apns-topic": "com.example.app",
        "apns-push-type": "alert",
        "apns-id": "01234567-89ab-cdef-0123-456789abcdef",
        "apns-priority": "10",
        "apns-collapse-id": KEY,
        "apns-expiration": str(int(far.request.now.timestamp()) + 90),
    }
    alert = {"title": "Subject", "body": "Body"}
    assert page.json == {"aps": {"alert": alert, "sound": "default", "interruption-level": "time-sensitive"}, **DATA}
    assert (usual.headers["apns-priority"], usual.headers["apns-collapse-id"]) == ("5", ID)
    assert "apns-expiration" not in usual.headers


async def test_apns_renews_its_token_after_20_minutes_and_before_60(reach):
    far = await reach("apns")
    for minutes in (0, 20, 59):
        await far.send(after=timedelta(minutes=minutes))
    first, kept, renewed = (hook.headers["authorization"].removeprefix("bearer ") for hook in far.got)
    assert first == kept
    assert jwt.get_unverified_header(first) == {"alg": "ES256", "kid": "KEY1234567"}
    first, renewed = (claims(token, apns.KEY.public_key()) for token in (first, renewed))
    assert (renewed["iat"] - first["iat"]) // 60 == 59


async def test_apns_replaces_an_expired_token_unless_it_is_too_young_to_have_expired(reach):
    far, expired, later = await reach("apns"), apns.refusal(403, "ExpiredProviderToken"), timedelta(minutes=25)
    await far.send()
    results = [(await far.send(answer=expired, after=later)).result for _ in range(3)]
    assert results == ["transient", "auth_config_error", "auth_config_error"]
    a, b, c, d = (hook.headers["authorization"] for hook in far.got)
    assert a == b != c == d


async def test_web_push_is_encrypted_afresh_each_time_and_passes_urgency_ttl_and_key_on(reach):
    far = await reach("web_push")
    await far.send()
    await far.send(**PAGE)
    usual, page = far.got
    options = {"tag": KEY, "renotify": True, "requireInteraction": True}
    assert web_push.decrypted(page) == {"title": "Subject", "body": "Body", **options, "data": DATA}
    names = ("content-encoding", "ttl", "urgency", "topic")
    assert [page.headers[name] for name in names] == ["aes128gcm", "90", "high", KEY]
    assert [usual.headers.get(name) for name in names] == ["aes128gcm", str(FOUR_WEEKS), "normal", None]
    salt, sender_key = slice(16), slice(21, 86)
    assert usual.body[salt] != page.body[salt]
    assert usual.body[sender_key] != page.body[sender_key]


async def test_web_push_signs_for_each_origin_and_keeps_the_token(reach, hooks):
    far = await reach("web_push")
    for hours in (0, 1, 11):
        await far.send(after=timedelta(hours=hours))
    await far.send(address=web_push.subscription(hooks.url()))
    first, kept, renewed, other = (hook.headers["authorization"] for hook in (*far.got, *hooks.hooks))
    assert first == kept != renewed
    key = ec.EllipticCurvePublicKey.from_encoded_point(ec.SECP256R1(), base64.urlsafe_b64decode(web_push.PUBLIC + "="))
    for header, receiver in ((first, far.receiver), (other, hooks)):
        token, public = header.removeprefix("vapid t=").split(", k=")
        said = claims(token, key, audience=receiver.url(""))
        assert (public, said["sub"]) == (web_push.PUBLIC, "mailto:ops@example.com")
        assert 3600 < said["exp"] - far.request.now.timestamp() < 24 * 3600


async def test_web_push_does_not_dial_a_private_endpoint_that_an_event_names(reach):
    far = await reach("web_push")
    assert ((await far.send(trusted=False)).reason, far.got) == ("egress_refused", [])


async def test_web_push_takes_keys_in_plain_base64_and_refuses_what_is_no_subscription(reach):
    far = await reach("web_push")
    url, point = far.receiver.url(), web_push.POINT
    for address in (
        url,
        json.dumps({"endpoint": url}),
        web_push.subscription("file:///push"),
        web_push.subscription(url, auth="c2hvcnQ"),
        web_push.subscription(url, p256dh=""),
        web_push.subscription(url, p256dh=base64.b64encode(point[:-1] + bytes([point[-1] ^ 1])).decode()),
    ):
        outcome = await far.send(address=address)
        assert (outcome.result, outcome.gone) == ("invalid_recipient", False)
    await far.send(address=web_push.subscription(url, p256dh=base64.b64encode(point).decode()))
    assert [web_push.decrypted(hook)["body"] for hook in far.got] == ["Body"]


async def test_ntfy_posts_json_to_the_root_and_never_an_empty_message(reach):
    far = await reach("ntfy")
    await far.send(**PAGE)
    await far.send("Only this", "")
    page, usual = far.got
    assert (page.path, page.headers["authorization"]) == ("/", f"Bearer {ntfy.TOKEN}")
    assert page.json == {"topic": far.address, "priority": 5, "sequence_id": KEY, "title": "Subject", "message": "Body"}
    assert usual.json == {"topic": far.address, "priority": 3, "message": "Only this"}


async def test_ntfy_is_given_no_title_that_it_would_decode(reach):
    far, title = await reach("ntfy"), "=?utf-8?q?x?="
    await far.send(title)
    sent = far.got[0].json["title"]
    assert ("=?" in sent, sent.replace("\N{WORD JOINER}", "")) == (False, title)


@pytest.mark.parametrize("title", ["я" * 600, "я" * 6000], ids=["within the whole", "beyond it"])
async def test_ntfy_is_given_no_title_that_it_would_refuse(reach, title):
    far = await reach("ntfy")
    assert "cut to fit: title" in (await far.send(title)).detail
    assert (1000 < len(far.got[0].json["title"].encode()) <= 1024, far.got[0].json["message"]) == (True, "Body")


async def test_ntfy_logs_in_by_password_or_not_at_all_but_never_by_half(reach):
    named = await reach("ntfy", token="", username="ada", password="pässword")
    anonymous = await reach("ntfy", token="")
    await named.send()
    await anonymous.send()
    assert base64.b64decode(named.got[0].headers["authorization"].removeprefix("Basic ")).decode() == "ada:pässword"
    assert "authorization" not in anonymous.got[0].headers
    assert settings_of(ntfy, token="", username="ada").unconfigured == "it has no password"


async def test_ntfy_has_no_server_by_default_and_its_preflight_notices_another_kind(reach):
    assert checked({"providers": {"p": {"type": "ntfy"}}})[0].providers["p"].unconfigured == "it has no base_url"
    far = await reach("ntfy")
    far.answer = Reply(200, "<html>Sign in</html>")
    assert (await preflight(far.provider)).result == "auth_config_error"


@pytest.mark.parametrize("name", ["apns", "fcm", "ntfy", "web_push"])
async def test_the_longest_link_goes_whole_beside_a_long_body(reach, name):
    far, link = await reach(name), "https://example.com/".ljust(MAX_LINK_LENGTH, "a")
    formatted = far.provider.format(request(far.address, body="x" * 5000, about=event(link=link)))
    assert f'"{"click" if name == "ntfy" else "link"}":"{link}"' in formatted.payload.read().decode()
    assert len(formatted.payload.read()) <= 4096
