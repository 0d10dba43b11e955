import base64
import json
from urllib.parse import parse_qsl

import pytest
import trustme
from botocore.serialize import create_serializer
from botocore.session import Session
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric.padding import PKCS1v15

from tests.channels.cases.ses import CASE, error, mail_in, unverified
from tocsin.channels.callbacks import Forged, NoCallbacks
from tocsin.channels.email.ses_topic import MAX_CERTIFICATES
from tocsin.channels.provider import Failure
from tocsin.domain.outcomes import Blame
from tocsin.domain.receipts import Receipt
from tocsin.schema.errors import ConfigurationError
from tocsin.testing.receiver import HookReceiver, Reply
from tocsin.testing.samples import attempt, callback, preflight, request

ADA, SENDER = CASE.address, CASE.settings["sender"]
TOPIC = "arn:aws:sns:eu-west-2:123456789012:ses-events"
SNS, CERTIFICATE = "https://sns.eu-west-2.amazonaws.com", "/SimpleNotificationService-9c6465fa.pem"
DELIVERY = {"eventType": "Delivery"}


@pytest.fixture(scope="module")
def amazon():
    return trustme.CA(key_type=trustme.KeyType.RSA)


@pytest.fixture
def ses(provider, hooks, amazon):
    """One receiver stands for both SES and SNS."""
    hooks.script = lambda hook: Reply(200, amazon.cert_pem.bytes()) if hook.path.endswith(".pem") else CASE.accepted
    base = hooks.url("")
    return lambda **settings: provider(CASE.settings_at(base) | {"topic_arn": TOPIC, "sns_base_url": base} | settings)


@pytest.fixture(scope="module")
def signed(amazon):
    key = serialization.load_pem_private_key(amazon.private_key_pem.bytes(), None)

    def signed(event, version="2", then=None, **fields):
        """`fields` are signed, and those in `then` are set afterwards."""
        mail = {"mail": {"messageId": "m-1", "tags": {"tocsin_reference": ["ref"]}}}
        message = event if isinstance(event, str) else json.dumps(event | mail, ensure_ascii=False)
        envelope = {"Type": "Notification", "MessageId": "n-1", "TopicArn": TOPIC, "Message": message}
        envelope |= {"Timestamp": "2027-01-01T03:00:00.000Z", **fields}
        text = "".join(f"{name}\n{value}\n" for name, value in sorted(envelope.items()))
        signature = key.sign(text.encode(), PKCS1v15(), hashes.SHA1() if version == "1" else hashes.SHA256())
        proof = {"Signature": base64.b64encode(signature).decode(), "SignatureVersion": version}
        return callback(envelope | proof | {"SigningCertURL": SNS + CERTIFICATE} | (then or {}))

    return signed


def bounce(kind, subtype):
    return {"eventType": "Bounce", "bounce": {"bounceType": kind, "bounceSubType": subtype}}


def complaint(**fields):
    return {"eventType": "Complaint", "complaint": {"complaintSubType": None, **fields}}


async def test_the_request_is_the_one_that_botocore_writes(ses, hooks):
    sending = request("Ada <ada@bücher.example>")
    await attempt(ses(configuration_set="alerts"), sending)
    [hook] = hooks.hooks
    call = {
        "FromEmailAddress": SENDER,
        "Destination": {"ToAddresses": ["ada@xn--bcher-kva.example"]},
        "Content": {"Raw": {"Data": mail_in(hook).raw}},
        "EmailTags": [{"Name": "tocsin_reference", "Value": sending.reference}],
        "ConfigurationSetName": "alerts",
    }
    send_email = Session().get_service_model("sesv2").operation_model("SendEmail")
    theirs = create_serializer("rest-json").serialize_to_request(call, send_email)
    assert (hook.method, hook.path, hook.json) == (theirs["method"], theirs["url_path"], json.loads(theirs["body"]))


async def test_a_local_part_that_is_not_ascii_is_not_sent(ses, hooks):
    assert ((await attempt(ses(), request("ада@example.com"))).result, hooks.hooks) == ("invalid_recipient", [])


@pytest.mark.parametrize(
    ("answer", "blame"),
    [
        (unverified(ADA), Blame.ENDPOINT),
        (unverified(SENDER), Blame.DESTINATION),
        (unverified(SENDER, ADA), Blame.DESTINATION),
        (error(403, "AccessDeniedException", f"not authorized on `arn:aws:ses:x:1:identity/{ADA}'"), Blame.ENDPOINT),
    ],
)
async def test_only_an_unverified_sender_pauses_everyone(ses, hooks, answer, blame):
    hooks.script = lambda _: answer
    outcome = await attempt(ses(), request(ADA))
    assert (outcome.result, outcome.blame) == ("auth_config_error", blame)


@pytest.mark.parametrize(
    ("answer", "result", "words"),
    [
        (Reply(200, {"SendingEnabled": True, "ProductionAccessEnabled": False}), "accepted", "sandbox"),
        (Reply(200, {"SendingEnabled": False}), "auth_config_error", "disabled"),
        (Reply(200, "<html>"), "auth_config_error", "not that of SES"),
        (error(403, "AccessDeniedException"), "accepted", "may not read the account"),
        (error(403, "UnrecognizedClientException"), "auth_config_error", "UnrecognizedClientException"),
    ],
)
async def test_preflight(ses, hooks, answer, result, words):
    hooks.script = lambda _: answer
    outcome = await preflight(ses())
    assert (outcome.result, words in outcome.detail) == (result, True)
    assert [(hook.method, hook.path) for hook in hooks.hooks] == [("GET", "/v2/email/account")]


@pytest.mark.parametrize(
    ("event", "fate", "detail"),
    [
        (DELIVERY, "delivered", "Delivery"),
        ({"notificationType": "Delivery"}, "delivered", "Delivery"),
        (bounce("Permanent", "NoEmail"), "bounced", "Bounce Permanent NoEmail"),
        (bounce("Transient", "MailboxFull"), "undelivered", "Bounce Transient MailboxFull"),
        (bounce("Undetermined", ADA), "undelivered", "Bounce Undetermined"),
        ({"eventType": "Reject"}, "undelivered", "Reject"),
        (complaint(complaintFeedbackType="abuse"), "complained", "Complaint"),
        (complaint(complaintSubType="OnAccountSuppressionList"), "undelivered", "Complaint OnAccountSuppressionList"),
        (complaint(complaintFeedbackType="not-spam"), None, None),
        ({"eventType": "DeliveryDelay"}, None, None),
        ("Successfully validated SNS topic for Amazon SES event publishing.", None, None),
    ],
)
async def test_receipts(ses, signed, event, fate, detail):
    assert await ses().receipts(signed(event)) == ([Receipt(fate, "m-1", detail, "ref")] if fate else [])


@pytest.mark.parametrize("version", ["1", "2"])
async def test_each_version_of_signature_covers_every_field(ses, signed, hooks, version):
    built = ses()
    assert await built.receipts(signed(DELIVERY | {"note": "Київ"}, version, Subject="Amazon SES Email Event"))
    assert await built.receipts(signed(DELIVERY, version, then={"Subject": None}))
    changes = [{name: "é"} for name in ("Message", "MessageId", "Subject", "Timestamp", "Type", "Signature")]
    for change in (*changes, *({"SignatureVersion": other} for other in {"1", "2", "3"} - {version})):
        with pytest.raises(Forged):
            await built.receipts(signed(DELIVERY, version, then=change))
    assert [hook.path for hook in hooks.hooks] == [CERTIFICATE], "fetched once"


async def test_another_topic_or_a_certificate_from_elsewhere_is_refused_before_any_fetch(ses, signed, hooks, serve):
    elsewhere = await serve(HookReceiver())
    urls = [
        elsewhere.url(CERTIFICATE),
        SNS.replace("https", "http") + CERTIFICATE,
        SNS.replace("eu-west-2", "eu-west-1") + CERTIFICATE,
        f"{SNS}.example{CERTIFICATE}",
        f"{SNS}@sns.example{CERTIFICATE}",
        f"{SNS}/?Action=Unsubscribe&x=.pem",
    ]
    forgeries = [signed(DELIVERY, then={"SigningCertURL": url}) for url in urls]
    for forgery in (*forgeries, signed(DELIVERY, TopicArn=TOPIC.replace("1234", "9999"))):
        with pytest.raises(Forged):
            await ses().receipts(forgery)
    assert (hooks.hooks, elsewhere.hooks) == ([], [])


async def test_only_so_many_certificates_are_kept(ses, signed, hooks):
    built = ses()
    for number in (*range(MAX_CERTIFICATES + 1), MAX_CERTIFICATES, 0):
        await built.receipts(signed(DELIVERY, then={"SigningCertURL": f"{SNS}/SimpleNotificationService-{number}.pem"}))
    assert len(hooks.hooks) == MAX_CERTIFICATES + 2


async def test_a_certificate_that_cannot_be_had_just_now_is_no_forgery(ses, signed, hooks, authority):
    built, working = ses(), hooks.script
    not_rsa = Reply(200, authority.cert_pem.bytes())
    for answer, raised in ((503, Failure), (404, Forged), (200, Forged), (not_rsa, Forged)):
        hooks.script = lambda _, answer=answer: answer
        with pytest.raises(raised):
            await built.receipts(signed(DELIVERY))
    hooks.script = working
    assert await built.receipts(signed(DELIVERY))


async def test_a_subscription_is_confirmed_at_sns_and_not_at_the_url_that_it_names(ses, signed, hooks, serve):
    built, elsewhere = ses(), await serve(HookReceiver())

    def invitation(kind="SubscriptionConfirmation", **changes):
        return signed("You have chosen to subscribe", Type=kind, Token="t&1", SubscribeURL=elsewhere.url(), **changes)

    for forgery in (invitation(then={"Token": "t2"}), invitation(TopicArn=TOPIC + "-2")):
        with pytest.raises(Forged):
            await built.receipts(forgery)
    assert await built.receipts(invitation("UnsubscribeConfirmation")) == []
    assert await built.receipts(invitation()) == []
    _, confirmation = hooks.hooks
    query = dict(parse_qsl(confirmation.path.removeprefix("/?")))
    assert (query, elsewhere.hooks) == ({"Action": "ConfirmSubscription", "TopicArn": TOPIC, "Token": "t&1"}, [])
    hooks.script = lambda _: 500
    with pytest.raises(Failure):
        await built.receipts(invitation())


async def test_receipts_need_a_topic(ses, signed):
    with pytest.raises(NoCallbacks):
        await ses(topic_arn="").receipts(signed(DELIVERY))
    with pytest.raises(ConfigurationError, match="must be the ARN of an SNS topic"):
        ses(topic_arn=f"{TOPIC}:a-subscription")
