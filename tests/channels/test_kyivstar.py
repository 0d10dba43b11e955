import base64

import pytest

from tests.channels.cases.kyivstar import CASE
from tocsin.testing.samples import attempt, request


@pytest.mark.parametrize(
    ("ttl", "extra"), [(None, {}), (90, {"messageTtlSec": 90}), (10**6, {"messageTtlSec": 86_400})]
)
async def test_the_requests(provider, hooks, ttl, extra):
    hooks.script = lambda hook: CASE.aside(hook) or CASE.accepted
    await attempt(provider(CASE.settings_at(hooks.url("")) | {"max_segments": 10}), request(CASE.address, ttl=ttl))
    login, sms = hooks.hooks
    assert login.headers["authorization"] == "Basic " + base64.b64encode(b"acme:a-client-secret").decode()
    assert login.form == {"grant_type": "client_credentials"}
    assert (sms.method, sms.path, sms.headers["authorization"]) == ("POST", "/rest/v1/sms", "Bearer an-access-token")
    assert sms.json == {"from": "Acme", "to": "380671234567", "text": "Subject\nBody", "maxSegments": 6, **extra}
