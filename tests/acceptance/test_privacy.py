import base64
import json
import subprocess
from datetime import timedelta
from pathlib import Path

from tests.harness.hooks import SECRET
from tocsin.testing.receiver import GARBAGE
from tocsin.testing.waiting import Log

MARK = "zq7private"


def spellings(secret):
    """As text, as the hex of a dumped bytea, and in base64 at each alignment."""
    raw = secret.encode()
    return [raw, raw.hex().encode(), *(base64.b64encode(b"." * n + raw)[4:-4] for n in range(3))]


async def test_no_address_or_content_is_in_the_database_the_work_stream_the_logs_or_the_metrics(
    stack, config, hooks, mail, postgres
):
    acme = config["tenants"]["acme"]
    acme["people"]["ada"] = {"name": f"{MARK} name", "email": f"{MARK}@example.com"}
    acme["templates"] |= {
        "disk-full": {"subject": f"{MARK} {{{{ data.host }}}}", "body": "{{ data }}", "html": "<p>{{ data.host }}</p>"},
        "broken": {"subject": "{{ data.host + 1 }}"},
    }
    acme["rules"][0]["notify"][1]["address"] = hooks.url(f"/{MARK}")
    config["retry"]["max_attempts"] = 1
    work = Log()

    async def note(message):
        work.append(message.subject.encode() + message.data + repr(message.headers).encode())

    await stack.client.subscribe("tocsin.work.>", cb=note)
    service = await stack.start(config)
    hooks.script = lambda hook: {"500": 500, "400": 400, "bad": GARBAGE}.get(hook.path[-3:], 200)
    mail.on_recipient = lambda address: f"550 5.1.1 <{address}> is unknown" if "gone" in address else None

    private = {"data": {"host": MARK, MARK: 1}, "labels": {MARK: MARK}, "resource": MARK, "key": MARK}
    addresses = [
        *(("email", f"{MARK}{suffix}") for suffix in ("@example.net", "-gone@example.net", " is no address")),
        *(("webhook", hooks.url(f"/{MARK}/{suffix}")) for suffix in ("500", "400", "bad")),
        *(("webhook", f"ftp://{MARK}"), ("sms", MARK)),
    ]
    to = [{"channel": channel, "address": address} for channel, address in addresses]
    await stack.publish("disk.full", private, id="good", severity="error")
    await stack.publish("disk.full", private, id="good", severity="critical")
    await stack.publish("direct", private, to=[*to, {"channel": "email", "person": MARK}], subject=MARK, body=MARK)
    await stack.publish("direct", private, to=to[:1], template="broken")
    await stack.publish("direct", private, to=to[:1], template="broken", severity="critical")
    await stack.publish("direct", private, severity=MARK)
    await stack.publish("direct", private, tenant="nobody")
    await stack.publish("direct", f'{{"{MARK}": {MARK}'.encode(), headers={MARK: MARK})
    statuses = {delivery.status for delivery in await stack.settled()}
    await stack.publish("direct", private, to=to[:1], send_at=(stack.clock.now() + timedelta(days=1)).isoformat())
    await stack.routed()
    assert statuses == {"sent", "failed", "unknown"}
    assert len(await stack.dead_letters()) == 4

    pg_dump = Path(postgres.process.args[0]).with_name("pg_dump")
    places = {
        "the dump": subprocess.run([pg_dump, stack.database_url], capture_output=True, check=True).stdout,
        "the work stream": b"".join(await work.reaches(3)),
        "the metrics": (await service.metrics()).encode(),
        "the log": service.log.encode(),
        "PostgreSQL's log": postgres.log.read_bytes(),
        "NATS's files": b"".join(path.read_bytes() for path in stack.nats.folder.rglob("*") if path.is_file()),
        "the listings": "".join([(await stack.cli(command, "--json")).out for command in ("dead-letters",)]).encode(),
    }
    assert b"disk.full" in places["the dump"]
    assert b"not sent" in places["the log"]
    for name, content in places.items():
        for secret in (MARK, "example.net", SECRET.removeprefix("whsec_"), stack.env["TOCSIN_KEYS"]):
            assert not any(spelling in content for spelling in spellings(secret)), f"{secret} is in {name}"

    # And all of it is there for whoever has the key, and asks.
    [found] = (await stack.cli("deliveries", "--address", f"{MARK.upper()}@example.com", "--json", "--reveal")).rows
    assert (found["address"], found["subject"]) == (f"{MARK}@example.com", f"{MARK} {MARK}")
    assert json.loads(found["body"]) == private["data"]
