import pytest
from botocore.serialize import create_serializer
from botocore.session import Session

from tests.channels.cases.sns import CASE, error
from tocsin.schema.errors import ConfigurationError
from tocsin.testing.samples import attempt, preflight, request

PHONE = CASE.address


@pytest.fixture
def sns(provider, hooks):
    hooks.script = lambda _: CASE.accepted
    return lambda **settings: provider(CASE.settings_at(hooks.url("")) | settings)


@pytest.mark.parametrize(
    ("sender", "attribute"),
    [("", None), ("Tocsin", "AWS.SNS.SMS.SenderID"), ("+18005550100", "AWS.MM.SMS.OriginationNumber")],
)
async def test_the_form_is_the_one_that_botocore_writes_for_a_transactional_text(sns, hooks, sender, attribute):
    await attempt(sns(sender=sender), request(PHONE))
    values = {"AWS.SNS.SMS.SMSType": "Transactional"} | ({attribute: sender} if attribute else {})
    attributes = {name: {"DataType": "String", "StringValue": value} for name, value in values.items()}
    publish = Session().get_service_model("sns").operation_model("Publish")
    call = {"PhoneNumber": PHONE, "Message": "Subject\nBody", "MessageAttributes": attributes}
    assert hooks.hooks[0].form == create_serializer("query").serialize_to_request(call, publish)["body"]


@pytest.mark.parametrize(("unit", "length"), [("a", 10 * 153), ("日", 7 * 67), ("é", 5 * 153)])
async def test_a_text_stays_within_1600_bytes_whatever_the_segments(sns, unit, length):
    [sms] = sns(max_segments=10).format(request(PHONE, (), unit * 2000)).parts
    assert (len(sms.text), sms.cut) == (length, True)
    assert len(sms.text.encode()) <= 1600


async def test_an_empty_message_still_has_a_text(sns, hooks):
    await attempt(sns(), request(PHONE, (), ()))
    assert hooks.hooks[0].form["Message"] == "disk.full"


async def test_keys_that_may_only_publish_pass_the_preflight_and_wrong_ones_do_not(sns, hooks):
    for code, result in (("AuthorizationError", "accepted"), ("SignatureDoesNotMatch", "auth_config_error")):
        hooks.script = lambda _, code=code: error(403, code)
        assert (await preflight(sns())).result == result
    assert {hook.form["Action"] for hook in hooks.hooks} == {"GetSMSAttributes"}


async def test_a_sender_that_sns_would_refuse_is_an_error(sns):
    with pytest.raises(ConfigurationError, match="sender ID of up to 11"):
        sns(sender="Tocsin Alerts")
