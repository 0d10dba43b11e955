from urllib.parse import urlencode

import pytest

from tests.channels.cases.africas_talking import CASE
from tocsin.channels.callbacks import Forged, NoCallbacks
from tocsin.domain.receipts import Receipt
from tocsin.testing.samples import attempt, callback, preflight, request

SECRET = CASE.settings["callback_secret"]


@pytest.fixture
def africas_talking(provider, hooks):
    hooks.script = lambda _: CASE.accepted
    return lambda **settings: provider(CASE.settings_at(hooks.url("")) | settings)


def report(query=f"secret={SECRET}", **fields):
    return callback(
        urlencode({"id": "ATXid_1", "status": "Success", "phoneNumber": CASE.address} | fields), query=query
    )


async def test_the_requests(africas_talking, hooks):
    await attempt(africas_talking(), request(CASE.address))
    await attempt(africas_talking(sender="ACME"), request(CASE.address))
    await preflight(africas_talking(username="a&b"))
    plain, named, check = hooks.hooks
    assert (plain.method, plain.path) == ("POST", "/version1/messaging")
    assert plain.form == {"username": "acme", "to": CASE.address, "message": "Subject\nBody", "bulkSMSMode": "1"}
    assert named.form == plain.form | {"from": "ACME"}
    assert (check.method, check.path) == ("GET", "/version1/user?username=a%26b")
    assert {(hook.headers["apikey"], hook.headers["accept"]) for hook in hooks.hooks} == {
        ("atsk_a1b2c3", "application/json")
    }


@pytest.mark.parametrize(("username", "host"), [("acme", "api"), ("sandbox", "api.sandbox")])
async def test_the_sandbox_has_its_own_host(africas_talking, username, host):
    formatted = africas_talking(username=username, base_url=None).format(request(CASE.address))
    assert formatted.payload.url == f"https://{host}.africastalking.com/version1/messaging"


@pytest.mark.parametrize(
    ("fields", "expected"),
    [
        ({}, [("delivered", "Success")]),
        ({"status": "Failed", "failureReason": "UserDoesNotExist"}, [("undelivered", "Failed: UserDoesNotExist")]),
        ({"status": "Rejected", "failureReason": "No such user as +254711082000"}, [("undelivered", "Rejected")]),
        ({"status": "Expired"}, [("undelivered", "Expired")]),
        ({"status": "Sent"}, []),
        ({"status": "Buffered"}, []),
    ],
)
async def test_a_final_report_gives_a_receipt_that_quotes_nothing(africas_talking, fields, expected):
    receipts = await africas_talking().receipts(report(**fields))
    assert receipts == [Receipt(fate, "ATXid_1", detail) for fate, detail in expected]


async def test_a_report_needs_the_secret_in_its_url_escaped_or_not(africas_talking):
    assert await africas_talking().receipts(report(urlencode({"secret": SECRET})))
    for forged in (report(""), report("secret="), report("secret=é"), report("", secret=SECRET), report(id="")):
        with pytest.raises(Forged):
            await africas_talking().receipts(forged)
    with pytest.raises(NoCallbacks):
        await africas_talking(callback_secret="").receipts(report("secret="))
