"""One deployment with everything on: the example's permissions, TLS on every connection, and PgBouncer."""

import json
from contextlib import AsyncExitStack
from datetime import timedelta

import nats
import pytest
from nats.js.errors import APIError

from tests.api.test_inbox import following, sign_in, subjects
from tests.faults.drill import LONG
from tests.harness.servers import PgBouncer, start_tls_postgres, with_options
from tests.harness.stack import ROOT, Stack
from tests.monitoring.test_status import doctor
from tocsin import Publisher, PublishError
from tocsin.bus import journal
from tocsin.bus.connection import connect
from tocsin.bus.credentials import tls_context
from tocsin.bus.publisher import prepare
from tocsin.bus.removals import remove_event
from tocsin.bus.streams import EVENTS, Streams
from tocsin.cli.wiring.nats_server import NatsServer
from tocsin.cli.wiring.servers import free_port
from tocsin.schema.config import StreamSettings
from tocsin.schema.errors import Unavailable
from tocsin.schema.journal import Shelf
from tocsin.schema.nats_access import NatsAccess
from tocsin.store.database import Store
from tocsin.testing.waiting import PATIENCE, Log

WORKERS = 2 if LONG else 1  # a second one is not forked, and its imports cost more than the story
TO_ADA = {"channel": "inbox", "person": "ada"}
CONFIG = {
    "sources": {"orders": {"stream": "ORDERS", "tenant": "acme", "kind": "invoice.ordered"}},
    "tenants": {
        "acme": {
            "people": {"ada": {}},
            "rules": [{"name": "invoices", "match": {"kind": "invoice.*"}, "notify": TO_ADA}],
        },
        "globex": {
            "people": {"ada": {"contact": ["inbox"]}},
            "policies": {"night": {"steps": {"notify": "ada", "wait": "7d"}}},
            "heartbeats": {"nightly-build": {"every": "1d"}},
            "rules": [{"name": "deploys", "match": {"kind": "deploy.*"}, "escalate": "night"}],
        },
    },
}


class PermittingNats(NatsServer):
    """With the example as it is shipped, and in Tocsin's account one more user, for the test itself."""

    def __init__(self, folder, certificates):
        super().__init__(folder, free_port(), "", "key")
        del self.options["authorization"]
        self.options["tls"] = certificates.for_nats

    def _spawn(self, command):
        example = (ROOT / "deploy" / "nats-permissions.conf").read_text()
        admin = "users: [{user: admin, password: secret-of-admin}, {"
        (self.folder / "nats-permissions.conf").write_text(example.replace("users: [{", admin, 1))
        config = command[-1]
        config.write_text(f"{config.read_text().strip()[1:-1]}\ninclude ./nats-permissions.conf\n")
        return super()._spawn(command)


class Deployment(Stack):
    def url_of(self, user):
        return f"tls://{user}:secret-of-{user}@127.0.0.1:{self.nats.port}"

    async def client_of(self, user):
        """A stock client. What the server objects to goes to its `errors`."""
        errors = Log()

        async def note(error):
            errors.append(str(error))

        tls = tls_context(NatsAccess("", **self.files))
        client = await nats.connect(
            self.url_of(user), tls=tls, inbox_prefix=f"_INBOX_{user}", error_cb=note, connect_timeout=30
        )
        client.errors = errors
        self._cleanup.push_async_callback(client.close)
        return client


@pytest.fixture
async def stack(tmp_path, certificates, monkeypatch):
    async with AsyncExitStack() as cleanup:
        postgres = start_tls_postgres(tmp_path / "postgres", certificates)
        cleanup.callback(postgres.stop)
        pooler = cleanup.enter_context(PgBouncer(tmp_path / "pooler", postgres, certificates))

        for user in ("tocsin", "billing", "ci"):
            monkeypatch.setenv(f"NATS_{user.upper()}_PASSWORD", f"secret-of-{user}")
        server = PermittingNats(tmp_path / "nats", certificates)
        cleanup.callback(server.stop)
        server.start()

        direct_url = with_options(postgres.url, **certificates.for_libpq)
        stack = Deployment(tmp_path, [server], pooler.in_front_of(direct_url))
        stack._cleanup, stack._store, stack.forks, stack.direct_url = cleanup, None, True, direct_url
        stack.files = {"ca": certificates.ca, "cert": certificates.cert, "key": certificates.key}
        stack.env |= {f"TOCSIN_NATS_{name.upper()}": str(path) for name, path in stack.files.items()}
        stack.env["TOCSIN_NATS_URL"], stack.database_url = stack.url_of("tocsin"), direct_url
        stack.client = await stack.client_of("admin")
        stack.jetstream = stack.client.jetstream(timeout=30)
        cleanup.push_async_callback(stack._close)
        yield stack
    print(*(service.log[-4000:] for service in stack.services))  # shown if the test failed


async def test_a_deployment_behind_tls_permissions_and_a_pooler(stack, certificates, strangers, monkeypatch):
    monkeypatch.setattr("tocsin.bus.publisher._ANSWER_SECONDS", PATIENCE)  # a second try would not be a batch
    await stack.jetstream.add_stream(name="ORDERS", subjects=["orders.>"])
    service = await stack.start(CONFIG, "--workers", WORKERS)
    await people_are_told(stack)
    await producers_are_confined(stack)
    await postgres_is_verified_both_ways(stack, certificates, strangers)

    await stack.reaches(WORKERS, "workers WHERE profile IS NOT NULL")
    _, found = await doctor(stack)
    assert ["is verified" in found["ok"][check] for check in ("nats.tls", "postgres.tls")] == [True, True]
    assert "from the pooler to PostgreSQL" in found["ok"]["postgres.pooler.tls"]
    assert "there is one" in (found["ok"] | found["warning"])["postgres.pooler"]
    await the_rarer_rights_suffice(stack)
    assert await service.stop() == 0
    assert [
        word for word in ("may not", "secret-of", "PostgreSQL: ", '"error"', "asyncio") if word in service.log
    ] == []


async def people_are_told(stack):
    billing = Publisher(stack.url_of("billing"), inbox_prefix="_INBOX_billing", timeout=45, **stack.files)
    async with following(await sign_in(stack)) as live, billing:
        await billing.publish("acme", "invoice.due", id="first")
        await live.until(lambda: len(subjects(live)) == 1)
        await stack.jetstream.publish("orders.placed", b"{}")
        await live.until(lambda: len(subjects(live)) == 2)

        # A new rule, and a replay that finds it owed.
        await stack.publish("refund.made", id="late")
        await stack.routed()
        editor = await stack.api("editor")
        rule = {"match": {"kind": "refund.*"}, "notify": TO_ADA}
        (await editor.put("/v1/rules/refunds", json=rule)).raise_for_status()
        replayed = await stack.cli("replay", "--tenant", "acme", "--since", "1h")
        assert replayed.status == 0, replayed
        await live.until(lambda: len(subjects(live)) == 3)

    ci, decisions = await stack.client_of("ci"), Log()
    await ci.jetstream(timeout=30).publish("tocsin.events.globex.deploy.failed", b'{"severity": "critical"}')
    await stack.reaches(1, "deliveries WHERE tenant = 'globex' AND status = 'sent'")
    [(code,)] = await stack.sql("SELECT code FROM incidents")
    operator = await stack.api("operator", tenant="globex")
    (await operator.post(f"/v1/incidents/{code}/acknowledge", json={"as": "ada"})).raise_for_status()

    async def note(message):
        decisions.append(json.loads(message.data)["status"])

    await ci.subscribe(reply := "tocsin.approvals.globex.ci", cb=note)
    await ci.jetstream(timeout=30).publish("tocsin.heartbeats.globex.nightly-build", b"")
    asked = {"id": "1", "form": "Deployment", "reference": "v2", "stage": "live", "approvers": ["ada"]}
    await ci.publish("tocsin.ask.globex", json.dumps(asked | {"reply": {"subject": reply}}).encode())
    await stack.reaches(1, "approvals")
    approver = await stack.api("approve", tenant="globex")
    (await approver.post("/v1/approvals/1/approve", json={"as": "ada"})).raise_for_status()
    assert await decisions.reaches(1) == ["approved"]


async def the_rarer_rights_suffice(stack):
    """To write and trim the journal, and to delete from the event stream."""
    erased = await stack.cli("people", "erase", "bo", "--tenant", "acme", "--yes")
    assert erased.status == 0, erased
    connection = await connect(NatsAccess(stack.url_of("tocsin"), **stack.files))
    streams = Streams(connection, StreamSettings(), timedelta(minutes=1))
    await remove_event(streams, 2, await streams.stored_at(EVENTS, 2))
    assert await streams.stored_exactly_at(EVENTS, 2) is None
    await streams.trim_events(stack.clock.now() + timedelta(days=8))
    assert await streams.stored_exactly_at(EVENTS, 1) is None
    await journal.trim(streams, Shelf.SENDS, 1)
    await connection.finish()


async def producers_are_confined(stack):
    url, own = stack.url_of("billing"), "tocsin.events.acme.invoice.due"
    with pytest.raises(PublishError, match=r"may not subscribe to _INBOX\.>; set TOCSIN_NATS_INBOX_PREFIX"):
        await Publisher(url, **stack.files).__aenter__()
    async with Publisher(url, inbox_prefix="_INBOX_billing", timeout=600, **stack.files) as publisher:
        for tenant, kind in (("globex", "invoice.due"), ("acme", "disk.full"), ("system", "invoice.due")):
            with pytest.raises(PublishError, match=f"may not publish to tocsin.events.{tenant}.{kind}"):
                await publisher.publish(tenant, kind)
        for denied in (0, 7, 19, None):  # anywhere in an atomic batch, it takes no other event with it
            events = [prepare("acme", "disk.full" if n == denied else "invoice.noted", b"{}") for n in range(20)]
            answers = await publisher.send(events)
            assert [isinstance(answer, PublishError) for answer in answers] == [n == denied for n in range(20)]
        assert (await stack.jetstream.get_msg(EVENTS, answers[-1].sequence)).headers["Nats-Batch-Commit"]

    billing, others = await stack.client_of("billing"), "tocsin.events.globex.deploy.forged"
    unwritable = [others, "tocsin.work.inbox.normal", "$JS.API.STREAM.PURGE.TOCSIN_EVENTS", "tocsin.ask.acme"]
    unreadable = ["tocsin.events.>", "_INBOX.>", "_INBOX_ci.>", "tocsin.approvals.globex.ci", ">"]
    for subject in unwritable:
        await billing.publish(subject, b"{}")
    for subject in unreadable:
        await billing.subscribe(subject)
    errors = await billing.errors.reaches(len(unwritable + unreadable))
    assert [error.split('"')[1] for error in errors] == [subject.lower() for subject in unwritable + unreadable]

    jetstream = billing.jetstream(timeout=30)
    for header in ({"Nats-Rollup": "all"}, {"Nats-TTL": "1s"}):
        with pytest.raises(APIError, match=r"not permitted|disabled"):
            await jetstream.publish(own, b"{}", headers=header)
    # JetStream's ack goes to whatever reply subject is named, and must not arrive there as an event.
    await billing.publish(own, b'{"id": "with-a-reply"}', reply=others)
    await jetstream.publish(own, b"{}")
    await jetstream.publish(own, b"{}")
    assert not (await stack.jetstream.stream_info("TOCSIN_EVENTS", subjects_filter=others)).state.subjects
    assert (await stack.story("with-a-reply")).kind == "invoice.due"


async def postgres_is_verified_both_ways(stack, certificates, strangers):
    for url, changes, cause in [
        (stack.direct_url, {"sslrootcert": strangers.ca}, "not trusted: .*; name its CA in sslrootcert"),
        (stack.direct_url.replace("@127.0.0.1", "@localhost"), {}, "not trusted: Hostname mismatch"),
        (stack.direct_url, {"sslcert": None, "sslkey": None}, "requires a valid client certificate"),
        (stack.direct_url, {"sslcert": strangers.cert, "sslkey": strangers.key}, "sslcert and sslkey"),
        (stack.direct_url, {"sslmode": "disable"}, "no encryption"),
        (stack.direct_url.replace("secret-of", "guess-at"), {}, "password authentication failed"),
    ]:
        with pytest.raises(Unavailable, match=cause):
            await Store.open(
                with_options(url, **certificates.for_libpq | changes), stack.env["TOCSIN_KEYS"]
            ).__aenter__()
