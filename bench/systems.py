"""The two systems under test, behind one interface. Each trial starts its own, with nothing stored."""

import asyncio
import json
import shutil
import subprocess
import tempfile
from contextlib import asynccontextmanager, suppress
from importlib import import_module
from itertools import cycle
from pathlib import Path

import psutil
import yaml
from pyreqwest.client import ClientBuilder
from pyreqwest.exceptions import RequestError

from tests.harness.hooks import SECRET
from tests.harness.stack import Stack, new_nats, start_postgres
from tests.harness.waiting import eventually
from tocsin import Published, Publisher
from tocsin.bus.publisher import prepare
from tocsin.cli.wiring.servers import free_port, stop_with_parent

ALERTMANAGER = shutil.which("prometheus-alertmanager")

_TEXT = "The disk on {host} is {percent}% full. Free some space, or add some, before writes start to fail."
_HTML = f"<html><body><h1>Disk full</h1><p>{_TEXT}</p></body></html>"
# Each of these messages goes to someone else.
_ADDRESSES = dict.fromkeys(("sns", "twilio"), "+447700{:06}") | {"fcm": "dGVzdC1kZXZpY2UtMDAwMQ:APA91{:0135}"}


def _facts(marker):
    return {"host": f"db-#{marker}#", "percent": "97"}


def way(receivers, notify):
    """A provider's settings, and the actions that use it."""
    match notify:
        case "smtp":
            mail = {"type": "smtp", "host": "127.0.0.1", "port": receivers.mail_port, "sender": "alerts@example.com"}
            return mail, [{"channel": "email", "address": "oncall@example.com"}]
        case "sns" | "twilio" | "fcm":
            case = import_module(f"tests.channels.cases.{notify}").CASE
            settings = case.settings_at(receivers.url("")) | {"base_url": receivers.url(f"/{notify}")}
            return settings, [{"channel": "push" if notify == "fcm" else "sms", "address": "{{ data.to }}"}]
    return {"type": "webhook", "secret": SECRET}, [{"channel": "webhook", "address": receivers.url(p)} for p in notify]


def _tree(process):
    first = psutil.Process(process.pid)
    return [first, *first.children(recursive=True)]


class Tocsin:
    """`tocsin run` with its defaults, on the servers that `--embedded` starts."""

    name = "Tocsin"

    def __init__(self, stack, postgres, service, publisher, notify):
        self._address = _ADDRESSES.get(str(notify))
        self.more_fields, self.more_data = lambda _marker: {}, {}
        self.tenants = ("acme",)  # which publish by turns
        self.stack, self.service, self._postgres, self._publisher = stack, service, postgres, publisher

    @classmethod
    @asynccontextmanager
    async def running(
        cls,
        receivers,
        options,
        notify,
        rules=(),
        providers=None,
        *,
        tenant=None,
        other_tenants=None,
        action=None,
        movable_clock=False,
    ):
        """`notify` is a type of provider, or a list of paths for webhooks."""
        names = {"host": "{{ data.host }}", "percent": "{{ data.percent }}"}
        template = {
            "subject": "Disk full on {{ data.host }}",
            "body": _TEXT.format(**names),
            "html": _HTML.format(**names),
        }
        provider, actions = way(receivers, notify)
        actions = [each | {"template": "disk"} | (action or {}) for each in actions]
        config = {
            "providers": {"main": provider, **(providers or {})},
            "egress": {"ca_file": str(receivers.ca_file)},
            "tenants": {
                "acme": {
                    "templates": {"disk": template},
                    "rules": [{"name": "disks", "match": {"kind": "disk.*"}, "notify": actions}, *rules],
                    **(tenant or {}),
                },
                **(other_tenants or {}),
            },
        }
        with tempfile.TemporaryDirectory(prefix="tocsin-bench-") as name:
            postgres, nats = start_postgres(Path(name)), new_nats(Path(name) / "nats")
            if options.no_fsync:
                del nats.options["jetstream"]["sync_interval"]
            try:
                async with Stack.create(Path(name), postgres, [nats]) as stack:
                    if not movable_clock:
                        del stack.env["TOCSIN_CLOCK_FILE"]
                    service = await stack.start(config, "--workers", str(options.workers))
                    async with Publisher(nats.url, timeout=60) as publisher:
                        yield cls(stack, postgres, service, publisher, notify)
            finally:
                postgres.stop()

    @property
    def processes(self):
        return {
            "workers": self.service.processes,
            "NATS": _tree(self.stack.nats.process),
            "PostgreSQL": _tree(self._postgres.process),
        }

    def prepare(self, markers, kind="disk.full", severity="warning"):
        events = ({"id": m, "severity": severity, "data": self._data(m), **self.more_fields(m)} for m in markers)
        bodies = (json.dumps(event, ensure_ascii=False).encode() for event in events)
        return [prepare(tenant, kind, body) for tenant, body in zip(cycle(self.tenants), bodies)]

    def _data(self, marker):
        to = {"to": self._address.format(int(marker[1:]))} if self._address else {}
        return _facts(marker) | to | self.more_data

    async def publish(self, prepared):
        for start in range(0, len(prepared), 5000):
            for result in await self._publisher.send(prepared[start : start + 5000]):
                assert isinstance(result, Published), result


class Alertmanager:
    name = "Alertmanager"

    def __init__(self, process, client, url):
        self._process, self._client, self._url = process, client, url

    @classmethod
    @asynccontextmanager
    async def running(cls, receivers, _options, notify):
        names = {"host": "{{ .CommonLabels.host }}", "percent": "{{ .CommonLabels.percent }}"}
        email = {
            "to": "oncall@example.com",
            "from": "alerts@example.com",
            "smarthost": f"127.0.0.1:{receivers.mail_port}",
            "tls_config": {"ca_file": str(receivers.ca_file)},
            "headers": {"Subject": "Disk full on {{ .CommonLabels.host }}"},
            "text": _TEXT.format(**names),
            "html": _HTML.format(**names),
        }
        sms = {
            "api_url": receivers.url("/sns"),
            "sigv4": {"region": "eu-west-1", "access_key": "AKIDEXAMPLE", "secret_key": "bench"},
            "phone_number": "+447700900123",
            "message": _TEXT.format(**names),
        }
        match notify:
            case "smtp":
                receiver = {"email_configs": [email]}
            case "sns":
                receiver = {"sns_configs": [sms]}
            case paths:
                receiver = {"webhook_configs": [{"url": receivers.url(path)} for path in paths]}
        config = {
            "route": {"receiver": "all", "group_by": ["..."], "group_wait": "0s"},
            "receivers": [{"name": "all", **receiver}],
        }
        with tempfile.TemporaryDirectory(prefix="tocsin-bench-") as folder:
            (Path(folder) / "config.yaml").write_text(yaml.safe_dump(config))
            address = f"127.0.0.1:{free_port()}"
            flags = [f"--config.file={folder}/config.yaml", f"--storage.path={folder}", "--cluster.listen-address="]
            command = [ALERTMANAGER, *flags, f"--web.listen-address={address}"]
            env = {"AWS_EC2_METADATA_DISABLED": "true"}
            process = subprocess.Popen(command, env=env, stderr=subprocess.DEVNULL, preexec_fn=stop_with_parent())
            try:
                async with ClientBuilder().no_proxy().error_for_status().build() as client:

                    async def ready():
                        with suppress(RequestError):
                            return await client.get(f"http://{address}/-/ready").build().send()

                    await eventually(ready, "Alertmanager to start")
                    yield cls(process, client, f"http://{address}/api/v2/alerts")
            finally:
                process.kill()
                process.wait()

    @property
    def processes(self):
        return {"workers": _tree(self._process)}

    def prepare(self, markers):
        alerts = [{"labels": {"alertname": "disk.full", "severity": "warning", **_facts(marker)}} for marker in markers]
        return [json.dumps(alerts[start : start + 100]).encode() for start in range(0, len(alerts), 100)]

    async def publish(self, prepared):
        bodies = iter(prepared)

        async def post():
            for body in bodies:
                await (
                    self._client.post(self._url)
                    .header("content-type", "application/json")
                    .body_bytes(body)
                    .build()
                    .send()
                )

        await asyncio.gather(*(post() for _ in range(4)))
