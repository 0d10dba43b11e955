"""Signing and credentials, and SES and SNS against moto's server. Every address here is on loopback."""

import asyncio
import hashlib
import hmac
import json
import os
import pickle
import re
import subprocess
import sys
import threading
from datetime import UTC, datetime, timedelta

import pytest
from moto.core import DEFAULT_ACCOUNT_ID
from moto.server import DomainDispatcherApplication, create_backend_app
from moto.ses.models import ses_backends
from moto.sns.models import sns_backends
from msgspec import structs
from werkzeug.serving import make_server

from tests.channels.cases import ses, sns
from tocsin.domain.receipts import Receipt
from tocsin.schema.errors import ConfigurationError
from tocsin.testing.receiver import HookReceiver, Reply
from tocsin.testing.samples import attempt, callback, checked, preflight, request

ADA, PHONE = ses.CASE.address, sns.CASE.address
NO_KEYS = dict.fromkeys(ses.KEYS, "")

both = pytest.mark.parametrize("case", [ses.CASE, sns.CASE], ids=["ses", "sns"])


@pytest.fixture(autouse=True)
def _no_files_or_proxies_of_the_machine(monkeypatch):
    monkeypatch.setenv("BOTO_CONFIG", os.devnull)
    monkeypatch.setenv("no_proxy", "*")


@pytest.fixture
def by_chain(provider, hooks):
    hooks.script = lambda _: ses.CASE.accepted
    return lambda **settings: provider(ses.CASE.settings_at(hooks.url("")) | NO_KEYS | settings)


@pytest.fixture
async def role(serve, monkeypatch):
    """A container's credential endpoint, which gives new keys each time."""
    role = await serve(HookReceiver())
    role.lifetime = timedelta(hours=1)

    def grant(_hook):
        keys = {"AccessKeyId": f"ROLE{len(role.hooks)}", "SecretAccessKey": "role-secret", "Token": "role-token"}
        return Reply(200, keys | {"Expiration": (datetime.now(UTC) + role.lifetime).isoformat()})

    role.script = role.grant = grant
    monkeypatch.setenv("AWS_CONTAINER_CREDENTIALS_FULL_URI", role.url())
    return role


@pytest.fixture
def moto():
    """Starts moto's server. It tells the service by a request's signature, unless it is given one."""
    servers = []

    def start(service=None):
        app = create_backend_app(service) if service else DomainDispatcherApplication(create_backend_app)
        servers.append(server := make_server("127.0.0.1", 0, app, threaded=True))
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        return f"http://127.0.0.1:{server.port}"

    yield start
    for server in servers:
        server.shutdown()


def signer_of(hook, secret):
    """Checks Signature Version 4 on what arrived, without botocore. Gives the key's id, region and service."""
    form = r"AWS4-HMAC-SHA256 Credential=(\w+)/(\S+), SignedHeaders=(\S+), Signature=(\w+)"
    key_id, scope, names, signature = re.fullmatch(form, hook.headers["authorization"]).groups()
    assert {"host", *(name for name in hook.headers if name.startswith("x-amz-"))} <= set(names.split(";"))
    headers = "".join(f"{name}:{hook.headers[name]}\n" for name in names.split(";"))
    canonical = "\n".join([hook.method, hook.path, "", headers, names, hashlib.sha256(hook.body).hexdigest()])
    text = ["AWS4-HMAC-SHA256", hook.headers["x-amz-date"], scope, hashlib.sha256(canonical.encode()).hexdigest()]
    key = f"AWS4{secret}".encode()
    for step in (*scope.split("/"), "\n".join(text)):
        key = hmac.digest(key, step.encode(), "sha256")
    assert key.hex() == signature
    return key_id, *scope.split("/")[1:3]


def later(seconds):
    sending = request(ADA)
    return structs.replace(sending, now=sending.now + timedelta(seconds=seconds))


@both
@pytest.mark.parametrize("token", ["", "a/session+token=="])
async def test_the_bytes_that_arrive_are_the_ones_signed(provider, hooks, case, token, monkeypatch):
    monkeypatch.setenv("AWS_ACCESS_KEY_ID", "NOTTHISONE")
    built = provider(case.settings_at(hooks.url("")) | {"session_token": token})
    await attempt(built, request(case.address, "Диск + 100% 🔥", "a&b=c ~\n"))
    await preflight(built)
    signers = [signer_of(hook, ses.KEYS["secret_access_key"]) for hook in hooks.hooks]
    assert signers == [("AKIDEXAMPLE", "eu-west-1", case.type)] * 2
    assert {hook.headers.get("x-amz-security-token", "") for hook in hooks.hooks} == {token}


@pytest.mark.parametrize(
    ("case", "region", "host"),
    [
        (ses.CASE, " EU-West-1", "email.eu-west-1.amazonaws.com"),
        (sns.CASE, "us-gov-west-1", "sns.us-gov-west-1.amazonaws.com"),
        (sns.CASE, "cn-north-1", "sns.cn-north-1.amazonaws.com.cn"),
    ],
)
async def test_the_region_picks_the_host(provider, case, region, host):
    url = provider(case.settings | {"base_url": None, "region": region}).format(request(case.address)).payload.url
    assert (url.scheme, url.host) == ("https", host)


@both
def test_settings(case):
    def settings(**changes):
        return checked({"providers": {"p": case.settings | {"base_url": None} | changes}})[0].providers["p"]

    assert pickle.loads(pickle.dumps(settings())) == settings()
    assert settings(**NO_KEYS).unconfigured is None
    assert [settings(**{name: ""}).unconfigured for name in NO_KEYS] == [f"it has no {name}" for name in NO_KEYS]
    with pytest.raises(ConfigurationError, match="must be an AWS region"):
        settings(region="example.net/")


def test_without_botocore_a_configured_provider_says_what_to_install(tmp_path):
    providers = {case.type: case.settings | {"base_url": None} for case in (ses.CASE, sns.CASE)}
    (path := tmp_path / "tocsin.yaml").write_text(json.dumps({"providers": providers | {"idle": {"type": "sns"}}}))
    program = "import sys; sys.modules['botocore'] = None; from tocsin.cli.main import main; main()"
    done = subprocess.run([sys.executable, "-c", program, "check", "--config", path], capture_output=True, text=True)
    assert done.returncode == 2
    assert re.findall(r"(\w+) needs botocore: pip install 'tocsin\[aws\]'", done.stderr) == ["ses", "sns"]


async def test_a_chain_that_finds_nothing_says_so_and_is_asked_again(by_chain, hooks, monkeypatch):
    built = by_chain()
    for outcome in (await attempt(built, request(ADA)), await preflight(built)):
        assert (outcome.result, hooks.hooks) == ("auth_config_error", [])
        assert "no AWS credentials were found" in outcome.detail
    monkeypatch.setenv("AWS_ACCESS_KEY_ID", "FROMENV")
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "env-secret")
    assert (await attempt(built, request(ADA))).result == "accepted"
    assert signer_of(hooks.hooks[0], "env-secret")[0] == "FROMENV"


@pytest.mark.parametrize(
    ("variables", "cause"),
    [
        ({"AWS_PROFILE": "private"}, "ProfileNotFound"),
        ({"AWS_ACCESS_KEY_ID": "private"}, "PartialCredentialsError"),
        ({"AWS_ACCESS_KEY_ID": "private\n", "AWS_SECRET_ACCESS_KEY": "private"}, "a line break"),
    ],
)
async def test_a_broken_chain_is_a_fault_of_the_account(by_chain, monkeypatch, variables, cause):
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    outcome = await attempt(by_chain(), request(ADA))
    assert outcome.result == "auth_config_error"
    assert cause in outcome.detail
    assert "private" not in outcome.detail


async def test_a_credentials_file_is_read_again_once_its_keys_are_refused(by_chain, hooks, tmp_path, monkeypatch):
    monkeypatch.setenv("AWS_SHARED_CREDENTIALS_FILE", str(path := tmp_path / "credentials"))
    built = by_chain()
    for key_id, answer in (("OLD", ses.error(403, "ExpiredTokenException")), ("NEW", ses.CASE.accepted)):
        path.write_text(f"[default]\naws_access_key_id = {key_id}\naws_secret_access_key = file-secret\n")
        hooks.script = lambda _, answer=answer: answer
        await attempt(built, request(ADA))
    assert [signer_of(hook, "file-secret")[0] for hook in hooks.hooks] == ["OLD", "NEW"]


async def test_sends_share_one_lookup_of_a_role(by_chain, hooks, role):
    """The role is served by this test's own event loop, so a lookup that blocked the loop would fail."""
    built = by_chain()
    await asyncio.gather(*(attempt(built, request(ADA)) for _ in range(20)))
    await attempt(built, later(60))
    assert [signer_of(hook, "role-secret")[0] for hook in hooks.hooks] == ["ROLE0"] * 21
    assert (len(role.hooks), hooks.hooks[0].headers["x-amz-security-token"]) == (1, "role-token")


async def test_a_role_that_is_about_to_expire_is_renewed(by_chain, hooks, role):
    built, role.lifetime = by_chain(), timedelta(seconds=50)
    await attempt(built, request(ADA))
    role.lifetime = timedelta(hours=1)
    await attempt(built, later(20))
    old, new = (signer_of(hook, "role-secret")[0] for hook in hooks.hooks)
    assert old != new


async def test_a_slow_chain_ends_the_attempt_in_time_and_serves_the_next(by_chain, hooks, role):
    built, gate = by_chain(timeout="500ms"), role.hold()
    outcome = await attempt(built, request(ADA))
    assert (outcome.result, hooks.hooks) == ("transient", [])
    [asked] = role.hooks
    asked.answer = role.grant(asked)
    gate.set()
    assert ((await attempt(built, request(ADA))).result, len(role.hooks)) == ("accepted", 1)


async def test_ses_against_moto(provider, moto):
    backend = ses_backends[DEFAULT_ACCOUNT_ID]["eu-west-1"]
    built = provider(ses.CASE.settings_at(moto()) | {"sender": "Тосин <alerts@example.com>"})
    assert (await attempt(built, request(ADA))).detail == "HTTP 400 MessageRejected"
    backend.verify_email_identity("alerts@example.com")
    outcome = await attempt(built, request(ADA))
    [sent] = backend.sent_messages
    assert (outcome.result, outcome.external_id, set(sent.destinations)) == ("accepted", sent.id, {ADA})
    assert "Subject: Subject\r\n" in sent.raw_data


async def test_sns_against_moto(provider, moto):
    built = provider(sns.CASE.settings_at(moto()) | {"sender": "Tocsin"})
    outcome = await attempt(built, request(PHONE, "Диск", "97% & more"))
    assert sns_backends[DEFAULT_ACCOUNT_ID]["eu-west-1"].sms_messages == {
        outcome.external_id: (PHONE, "Диск\n97% & more")
    }
    assert (await preflight(built)).detail == "HTTP 200"


async def test_a_receipt_that_moto_signs_and_posts(provider, moto, hooks):
    backend = sns_backends[DEFAULT_ACCOUNT_ID]["us-east-1"]
    arn = backend.create_topic("ses-events").arn
    backend.subscribe(arn, hooks.url(), "http")
    news = json.dumps({"eventType": "Delivery", "mail": {"messageId": "m-1"}})
    await asyncio.to_thread(backend.publish, message=news, arn=arn)
    base_url = moto("sns")
    built = provider(ses.CASE.settings_at(base_url) | {"topic_arn": arn, "sns_base_url": base_url})
    assert await built.receipts(callback(hooks.hooks[0].body)) == [Receipt("delivered", "m-1", "Delivery")]
