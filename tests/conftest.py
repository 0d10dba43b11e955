import os
import signal
import ssl
from importlib import import_module

import pytest
import trustme
from hypothesis import HealthCheck, settings

from tests.harness.far_ends import SmtpFarEnd
from tests.harness.hooks import SECRET
from tests.harness.mail import MailReceiver
from tests.harness.stack import Stack, migrated_template, start_postgres
from tocsin.testing.far_ends import HttpFarEnd
from tocsin.testing.receiver import HookReceiver
from tocsin.testing.samples import providers

# No test may find real cloud credentials, or look for them on the network.
for name in [name for name in os.environ if name.startswith("AWS_")]:
    del os.environ[name]
os.environ.update(AWS_EC2_METADATA_DISABLED="true", AWS_CONFIG_FILE=os.devnull, AWS_SHARED_CREDENTIALS_FILE=os.devnull)

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def postgres(tmp_path_factory):
    """It comes to hold hundreds of databases, and autovacuum would visit each one every few seconds."""
    server = start_postgres(tmp_path_factory.mktemp("postgres"))
    (server.folder / "data" / "postgresql.auto.conf").write_text("autovacuum = off\nfsync = off\n")
    server.process.send_signal(signal.SIGHUP)
    yield server
    server.stop()


@pytest.fixture
async def stack(tmp_path, postgres):
    async with Stack.create(tmp_path, postgres, template=await migrated_template(postgres)) as stack:
        stack.forks = not os.environ.get("CHAOS")
        yield stack
    for service in stack.services:
        print(service.log[-4000:])  # shown if the test failed


@pytest.fixture
async def serve():
    """Starts receivers, and stops them afterwards."""
    started = []

    async def start(receiver):
        started.append(await receiver.start())
        return receiver

    yield start
    for receiver in started:
        await receiver.stop()


@pytest.fixture
async def hooks(serve):
    return await serve(HookReceiver())


@pytest.fixture
async def mail(serve):
    return await serve(MailReceiver())


@pytest.fixture
def far_end(serve):
    """Starts the far end of a type of provider."""

    async def start(name):
        far = (SmtpFarEnd if name == "smtp" else HttpFarEnd)(import_module(f"tests.channels.cases.{name}").CASE)
        await serve(far.receiver)
        return far

    return start


@pytest.fixture
async def provider():
    async with providers() as build:
        yield build


@pytest.fixture
def config(hooks, mail):
    """A configuration to adapt. `hook.*` goes to the webhook receiver, `mail.*` to Ada, and `disk.*` to both."""
    by_mail = {"channel": "email", "person": "ada", "template": "disk-full"}
    by_hook = {"channel": "webhook", "address": hooks.url(), "template": "disk-full"}
    return {
        "providers": {"hooks": {"type": "webhook", "secret": SECRET}, "mail": mail.settings()},
        "egress": {"allow": ["127.0.0.1"]},
        "retry": {"backoff_base": "600ms", "backoff_max": "1s", "ack_wait": "2s"},
        "tenants": {
            "acme": {
                "people": {"ada": {"email": "ada@example.com"}},
                "templates": {
                    "disk-full": {"subject": "Disk full on {{ data.host }}", "body": "{{ data.percent }}% used"}
                },
                "rules": [
                    {
                        "name": "disks",
                        "match": {"kind": "disk.*", "min_severity": "warning"},
                        "notify": [by_mail, by_hook],
                    },
                    {
                        "name": "hooks",
                        "match": {"kind": "hook.*"},
                        "notify": [{"channel": "webhook", "address": hooks.url()}],
                    },
                    {"name": "mails", "match": {"kind": "mail.*"}, "notify": [{"channel": "email", "person": "ada"}]},
                ],
            }
        },
    }


@pytest.fixture(scope="session")
def authority(tmp_path_factory):
    """A private CA: `file` for the client, and `server`, a TLS context for 127.0.0.1 and localhost."""
    authority = trustme.CA()
    authority.file = tmp_path_factory.mktemp("ca") / "ca.pem"
    authority.cert_pem.write_to_path(authority.file)
    authority.server = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    authority.issue_cert("127.0.0.1", "localhost").configure_cert(authority.server)
    return authority
