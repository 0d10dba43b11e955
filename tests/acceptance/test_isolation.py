"""Trouble stays local. Each test blocks something outright, so none of them measures speed."""

import asyncio
import json
import threading
from collections import Counter
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from tests.harness.hooks import SECRET
from tests.harness.waiting import eventually
from tocsin.store.work import DESTINATION_SHARE, TENANT_SHARE
from tocsin.testing.receiver import HookReceiver


def crowd(receiver, count):
    return [{"channel": "webhook", "address": receiver.url(f"/{n}")} for n in range(count)]


async def test_a_concurrency_limit_holds_across_workers_and_keeps_a_slot_for_pages(stack, config, hooks):
    config["providers"]["hooks"] |= {"concurrency": 8, "timeout": "10m"}
    config["retry"]["ack_wait"] = "30s"  # a lease that lapses on a busy machine would free its slots
    service = await stack.start(config, "--workers", "3")
    gate = hooks.hold()
    # A host is given three quarters of what the others leave. Two that came together could stop at three each.
    for host, in_flight in (("127.0.0.1", 6), ("localhost", 7)):
        for number in range(150):
            await stack.publish("x", to={"channel": "webhook", "address": f"http://{host}:{hooks.port}/{number}"})
        await hooks.hooks.reaches(in_flight)
    await stack.publish("hook.x", id="page", severity="critical")
    assert (await hooks.hooks.reaches(8))[7].event_id == "page"

    hooks.script = lambda _: asyncio.sleep(0.01, 200)
    gate.set()
    assert len(await stack.settled()) == len(hooks.hooks) == 301
    assert hooks.busiest == 8
    assert sum([await service.metric("tocsin_attempts_total", worker=worker) > 0 for worker in "123"]) > 1


async def test_a_rate_limit_holds_across_workers_and_a_page_does_not_queue_for_it(stack, config, hooks):
    config["providers"]["hooks"]["rate"] = "40/s"
    await stack.start(config, "--workers", "3")
    for number in range(160):
        await stack.publish("hook.x", id=number)
    await stack.publish("hook.x", id="page", severity="critical")
    await stack.settled()
    starts = [row[0].timestamp() for row in await stack.sql("SELECT started_at FROM attempts ORDER BY 1")]
    assert max(sum(0 <= later - start < 1 for later in starts) for start in starts) <= 40 * 1.1 + 2
    assert hooks.hooks[-1].at - hooks.hooks[0].at > 3.5
    assert [hook.event_id for hook in hooks.hooks].index("page") < 120


async def test_a_host_that_hangs_holds_up_no_other_host_and_no_page(stack, config, hooks, serve):
    config["providers"]["hooks"]["timeout"] = "10m"
    stuck = await serve(HookReceiver())
    stuck.hold()
    await stack.start(config, "--workers", "2")
    await stack.publish_all("x", [{"to": crowd(stuck, 1000)}] * 20)
    await stack.routed()
    assert (await stack.sql("SELECT sum(size) FROM work WHERE state = 'published'"))[0][0] < 2 * DESTINATION_SHARE + 128

    await stack.publish("hook.x", id="other host")
    await stack.publish("x", id="page", severity="critical", to=crowd(stuck, 1))
    await hooks.hooks.reaches(1)
    await stuck.hooks.until(lambda: any(hook.event_id == "page" for hook in stuck.hooks))
    assert len(stuck.hooks) <= 2 * 8 + 1


async def test_one_tenants_burst_does_not_put_another_at_the_back(stack, config, serve):
    config["tenants"]["globex"] = {}
    hosts = [await serve(HookReceiver()) for _ in range(10)]
    await stack.start(config, "--role", "router")
    await stack.publish_all("x", [{"to": crowd(host, 1000)} for host in hosts] * 3)
    await stack.routed()
    assert (await stack.sql("SELECT sum(size) FROM work WHERE state = 'published'"))[0][0] < TENANT_SHARE + 64
    await stack.publish("x", tenant="globex", id="small", to=crowd(hosts[0], 1))
    await stack.routed()

    await stack.start(None, "--role", "dispatcher")  # no scheduler: finished work itself lets in the rest
    await eventually(lambda: sum(len(host.hooks) for host in hosts) == 30_001, timeout=120)
    arrivals = sorted((hook for host in hosts for hook in host.hooks), key=lambda hook: hook.at)
    assert [hook.event_id for hook in arrivals].index("small") < 3000


async def test_a_dead_provider_and_a_broken_path_hold_up_nothing_else(stack, config, hooks, mail):
    config["retry"] = {}
    service = await stack.start(config)
    await mail.stop()
    hooks.script = lambda hook: 500 if hook.path == "/broken" else 200
    to = [{"channel": "email", "person": "ada"}, {"channel": "webhook", "address": hooks.url("/broken")}]
    await stack.publish_all("x", [{"to": to}] * 500)
    await stack.reaches(2, "circuits")
    await stack.publish_all("hook.x", [{}] * 100)
    await hooks.hooks.until(lambda: len(hooks.accepted) == 100)

    async def reported():
        held = await service.metric("tocsin_backlog", state="held")
        return held > 900 and await service.metric("tocsin_open_circuits") == 2

    await eventually(reported, "the work to wait out of the stream")
    assert await service.metric("tocsin_deliveries_total", provider="hooks", status="sent") == 100
    assert await service.metric("tocsin_pipeline_seconds_count") == 100
    assert await service.metric("tocsin_events_total", outcome="routed") == 600


async def test_messages_that_a_receiver_chokes_on_do_not_shut_out_good_ones(stack, config, hooks):
    await stack.start(config)
    hooks.script = lambda hook: 500 if hook.json["data"] == "poison" else 200
    await stack.publish_all("hook.x", [{"data": "poison"}] * 300)
    await stack.reaches(1, "circuits")
    await stack.routed()
    await stack.publish("hook.x", id="good")
    await hooks.hooks.until(lambda: hooks.accepted)


async def test_a_small_receiver_is_not_overrun(stack, config):
    """Python's stock server: a connection for each request, and room for five to wait."""
    seen = Counter()

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            seen[json.loads(self.rfile.read(int(self.headers["content-length"])))["event_id"]] += 1
            self.send_response(200)
            self.end_headers()

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        config["providers"] = {"hooks": {"type": "webhook", "secret": SECRET}}
        config["tenants"]["acme"]["rules"][1]["notify"][0]["address"] = f"http://127.0.0.1:{server.server_port}/"
        await stack.start(config, "--workers", "2")
        await stack.publish_all("hook.x", ({"id": n} for n in range(2500)))
        deliveries = await stack.settled(timeout=120)
        server.shutdown()
    assert {d.status for d in deliveries} == {"sent"}
    assert seen.keys() == set(map(str, range(2500)))
    # On a busy machine, the server leaves a few connections waiting for longer than the timeout.
    assert seen.total() - 2500 <= await stack.count("attempts WHERE result = 'unknown_after_write'") <= 50


async def test_full_mailboxes_fail_on_their_own_and_never_pause_the_mail_server(stack, config, mail):
    config["retry"]["max_attempts"] = 2
    service = await stack.start(config)
    mail.on_recipient = lambda _: "452 4.2.2 mailbox full"
    await stack.publish("x", to=[{"channel": "email", "address": f"{n}@example.com"} for n in range(12)])
    assert {(d.status, d.attempts) for d in await stack.settled()} == {("failed", 6)}
    assert not service.logged("circuit opened")


async def test_a_host_that_hangs_leaves_slots_of_a_shared_limit_to_others(stack, config, hooks, serve):
    config["providers"]["hooks"] |= {"concurrency": 12, "timeout": "10m"}
    stuck = await serve(HookReceiver())
    stuck.hold()
    await stack.start(config, "--workers", "3")
    for _ in range(30):
        await stack.publish("x", to=crowd(stuck, 20))
        await stack.routed()
    await stack.publish("hook.x")
    await hooks.hooks.reaches(1)
    assert len(stuck.hooks) == 8  # of the 10 that are not kept for pages


async def test_a_burst_to_thousands_of_hosts_does_not_put_another_tenant_at_the_back(stack, config):
    config["providers"] = {"sim": {"type": "simulated", "rate": "5/s"}}
    config["tenants"]["globex"] = {}
    await stack.start(config)
    hosts = [{"channel": "webhook", "address": f"http://host-{n}.invalid/"} for n in range(10_000)]
    await stack.publish_all("x", ({"to": hosts[start : start + 1000]} for start in range(0, len(hosts), 1000)))
    await stack.routed()
    await stack.publish("x", tenant="globex", to=hosts[:1])
    await stack.reaches(1, "deliveries WHERE tenant = 'globex' AND status = 'sent'")
