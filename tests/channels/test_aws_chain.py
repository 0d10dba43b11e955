"""Each link of the AWS credential chain that connects, against a mock on loopback."""

import asyncio
import hashlib
import json
import os
from datetime import UTC, datetime, timedelta

import pytest
from botocore.awsrequest import AWSRequest
from botocore.utils import RETRYABLE_HTTP_ERRORS

from tests.channels.cases import ses
from tests.harness.proxy import Tinyproxy, Tripwire
from tocsin.channels.aws_chain import Chain
from tocsin.runtime.egress import EgressPolicy, EgressRefused
from tocsin.testing.receiver import HookReceiver, Reply
from tocsin.testing.samples import attempt, checked, request

LATER = datetime.now(UTC) + timedelta(days=1)
KEYS = {"AccessKeyId": "FROMMOCK", "SecretAccessKey": "secret", "Token": "token", "Expiration": LATER.isoformat()}
ASSUMED = (
    "<{0}Response><{0}Result><Credentials><AccessKeyId>FROMMOCK</AccessKeyId><SecretAccessKey>secret</SecretAccessKey>"
    "<SessionToken>token</SessionToken><Expiration>{1}</Expiration></Credentials></{0}Result></{0}Response>"
)
ROLE = "arn:aws:iam::123456789012:role/tocsin"
START_URL = "https://sso.invalid/start"


def answer(hook):
    if action := hook.form.get("Action"):
        return Reply(200, ASSUMED.format(action, LATER.isoformat()))
    if hook.path.startswith("/federation/credentials"):
        keys = {"accessKeyId": "FROMMOCK", "secretAccessKey": "secret", "sessionToken": "token"}
        return Reply(200, {"roleCredentials": keys | {"expiration": int(LATER.timestamp() * 1000)}})
    return Reply(200, KEYS)


@pytest.fixture
async def aws(link, serve, authority, tmp_path, monkeypatch):
    """Stands for every AWS endpoint. The environment is set so that the chain gets its keys by `link`."""
    mock = await serve(HookReceiver(None if link == "container" else authority.server))
    mock.script, url = answer, mock.url("")
    variables = {"HOME": tmp_path, "BOTO_CONFIG": os.devnull, "AWS_ENDPOINT_URL": url}
    if link == "container":
        variables["AWS_CONTAINER_CREDENTIALS_FULL_URI"] = url
    elif link == "sts":
        (token := tmp_path / "token").write_text("a-web-identity")
        variables |= {"AWS_WEB_IDENTITY_TOKEN_FILE": token, "AWS_ROLE_ARN": ROLE}
    else:
        profile = f"sso_start_url={START_URL}\nsso_region=eu-west-1\nsso_account_id=123456789012\nsso_role_name=r"
        (config := tmp_path / "config").write_text(f"[default]\n{profile}\n")
        token = tmp_path / f"{hashlib.sha1(START_URL.encode()).hexdigest()}.json"
        token.write_text(json.dumps({"accessToken": "signed-in", "expiresAt": LATER.isoformat()}))
        monkeypatch.setattr("botocore.credentials.SSOProvider._SSO_TOKEN_CACHE_DIR", str(tmp_path))
        variables["AWS_CONFIG_FILE"] = config
    for name, value in variables.items():
        monkeypatch.setenv(name, str(value))
    return mock


@pytest.fixture
def send(provider, hooks, authority):
    hooks.script = lambda _: ses.CASE.accepted
    settings = ses.CASE.settings_at(f"http://localhost:{hooks.port}") | dict.fromkeys(ses.KEYS, "")

    async def send(**egress):
        built = provider(settings, egress={"ca_file": str(authority.file), **egress})
        return await attempt(built, request(ses.CASE.address))

    return send


@pytest.mark.parametrize("link", ["container", "sts", "sso"])
async def test_the_chain_keeps_to_the_seal_the_proxy_and_the_ca(link, aws, send, hooks, serve, tmp_path, monkeypatch):
    proxy, of_the_environment = await serve(Tinyproxy(tmp_path)), await serve(Tripwire())
    for name in ("http_proxy", "https_proxy"):
        monkeypatch.setenv(name, of_the_environment.url)
    monkeypatch.setenv("no_proxy", "")
    egress = {"sealed": True, "allow": "localhost", "proxy": proxy.settings(bypass="localhost")}

    outcome = await send(**egress)
    assert (outcome.result, outcome.reason, aws.connections) == ("auth_config_error", "egress_refused", 0)
    assert outcome.detail.startswith("for the AWS credential chain: egress is sealed")

    assert (await send(**egress, allow_configured="127.0.0.1")).result == "accepted"
    assert "Credential=FROMMOCK/" in hooks.hooks[0].headers["authorization"]
    assert proxy.requests == ([] if link == "container" else [f"CONNECT 127.0.0.1:{aws.port}"])
    assert of_the_environment.connections == 0


async def test_the_instance_metadata_fetcher_keeps_to_the_seal_and_passes_the_proxy_by(hooks, serve):
    """That link is disabled in all tests, so its HTTP session is given a request for the mock."""
    proxy = await serve(Tripwire())

    async def fetch(**egress):
        settings = checked({"egress": {"sealed": True, "proxy": proxy.url, **egress}})[0].egress
        chain = Chain(EgressPolicy(settings), "eu-west-1", timedelta(seconds=15))
        links = chain.session(asyncio.get_running_loop()).get_component("credential_provider")
        session = links.get_provider("iam-role")._role_fetcher._session
        try:
            return await asyncio.to_thread(session.send, AWSRequest("PUT", hooks.url()).prepare())
        finally:
            await chain.close()

    with pytest.raises(EgressRefused):
        await fetch()
    assert (await fetch(allow_configured="127.0.0.1")).text == "ok"
    assert (len(hooks.hooks), proxy.connections) == (1, 0)
    await hooks.stop()
    with pytest.raises(RETRYABLE_HTTP_ERRORS):  # which botocore takes for a machine that has no such service
        await fetch(allow_configured="127.0.0.1")


@pytest.mark.parametrize("is_source", [False, True])
@pytest.mark.parametrize("link", ["profile"])
async def test_the_seal_starts_no_credential_process(link, is_source, aws, send, hooks, tmp_path):
    """What such a program connects to cannot be checked."""
    (keys := tmp_path / "keys.json").write_text(json.dumps({**KEYS, "Version": 1, "AccessKeyId": "FROMPROGRAM"}))
    ran = tmp_path / "ran"
    role = f"role_arn={ROLE}\nsource_profile=helper\n[profile helper]\n" * is_source
    (tmp_path / "config").write_text(f"[default]\n{role}credential_process=sh -c 'tee {ran} < {keys}'\n")

    outcome = await send(sealed=True, allow_configured=["localhost", "127.0.0.1"])
    assert (outcome.result, outcome.reason, ran.exists()) == ("auth_config_error", "egress_refused", False)
    assert "credential_process" in outcome.detail

    assert (await send()).result == "accepted"
    assert ran.exists()
    assert f"Credential={'FROMMOCK' if is_source else 'FROMPROGRAM'}/" in hooks.hooks[0].headers["authorization"]
