"""Three hosts, each with a NATS node and a worker, through partitions and a rolling restart.

With `-s` it prints how long delivery stalled in each phase.
"""

import asyncio
import re
import time
from contextlib import AsyncExitStack, asynccontextmanager
from itertools import pairwise

import pytest

from tests.faults.cluster import Cluster, HubPostgres, Node
from tests.faults.drill import LONG, Drill, restart_server
from tests.faults.network import HUB, network_of
from tests.faults.oracle import doubts_of
from tests.faults.rota import Rota
from tests.harness.mail import MailReceiver
from tests.harness.servers import PgBouncer
from tests.harness.stack import ROOT, Stack, new_database
from tests.harness.waiting import eventually
from tocsin import Published, Publisher
from tocsin.operations.keys import new_key
from tocsin.store.database import DatabaseTrouble, Store
from tocsin.testing.receiver import HookReceiver

EVENTS_A_SECOND = 30
MOST_OWED = 150  # the producer waits at that, so a slow machine is not taken for a stalled cluster
ACK_WAIT = "15s"  # longer than an election, so that it cannot be what ends a stall


@pytest.fixture
def network(monkeypatch):
    for receiver in (HookReceiver, MailReceiver):
        monkeypatch.setattr(receiver, "host", HUB)
    with network_of(3) as network:
        yield network


@pytest.fixture
def postgres(network, tmp_path):
    (server := HubPostgres(tmp_path / "postgres")).start()
    yield server
    server.stop()


@pytest.fixture
async def stack(network, tmp_path, postgres):
    nodes = [Node(tmp_path, host, network.hosts) for host in network.hosts]
    async with Stack.create(tmp_path, postgres, nodes) as stack:
        try:
            yield stack
        finally:
            network.heal()
    for service in stack.services:
        print(service.log[-4000:])


class SteadyDrill(Drill):
    """Its producer keeps one connection, as a service would, and so has to find its own way to the majority."""

    def __init__(self, *arguments):
        super().__init__(*arguments)
        self.publisher, self._offered_at, self._publishing = None, {}, []

    async def publish(self, count):
        await asyncio.sleep(count / EVENTS_A_SECOND)
        await eventually(lambda: len(self.acknowledged) - len(self.hooks.hooks) < MOST_OWED, "the backlog", 120)
        events, started = [self._event(plain=False) for _ in range(count)], time.monotonic()
        self._offered_at |= {event["id"]: started for event in events}
        while events:
            results = await self.publisher.publish_many("acme", "k", events)
            self.acknowledged += [result.id for result in results if isinstance(result, Published)]
            events = [event for event, result in zip(events, results, strict=True) if not isinstance(result, Published)]
        self._publishing.append(time.monotonic() - started)

    async def caught_up(self):
        """Waits until new events have been acknowledged, and they and all before them have reached the webhook."""
        enough = len(self.acknowledged) + 100
        await eventually(lambda: len(self.acknowledged) >= enough, "JetStream to take events", 120)
        owed = set(self.acknowledged)
        await eventually(lambda: owed <= {hook.event_id for hook in self.hooks.hooks}, "their delivery", 120)

    @asynccontextmanager
    async def phase(self, name):
        """It is over only when nothing is left behind."""
        seen, self._publishing = len(self.hooks.hooks), []
        yield
        await self.caught_up()
        hooks = self.hooks.hooks[seen - 1 :]
        stall = max(later.at - earlier.at for earlier, later in pairwise(hooks))
        delay = max(hook.at - self._offered_at[hook.event_id] for hook in hooks)
        print(f"{name}: longest publish {max(self._publishing):.1f} s, pause {stall:.1f} s, delay {delay:.1f} s")


def documented_tcp_settings():
    return dict(re.findall(r"^(tcp_\w+) = (\d+)$", (ROOT / "docs" / "servers.md").read_text(), re.M))


@pytest.mark.parametrize("way", ["direct", "pooled"] if LONG else ["direct"])
async def test_a_host_that_vanishes_loses_its_locks_and_stops_waiting(network, postgres, tmp_path, way):
    """Neither end would time out by itself before the test does."""
    url, keys, host = await new_database(postgres), new_key(), network.hosts[0]
    async with AsyncExitStack() as stack:
        here = await stack.enter_async_context(Store.open(url, keys, upgrade=True))
        if way == "pooled":
            pooler = PgBouncer(tmp_path / "pooler", postgres, listen_addr="*", **documented_tcp_settings())
            pooler.databases["*"] = f"host={HUB} port={postgres.port}"
            url = stack.enter_context(pooler).in_front_of(url)
        with host.entered():
            there = await stack.enter_async_context(Store.open(url, keys, size=1))

        taken_over = []

        async def hold_a_lock():
            async with there.transaction() as db:
                await db.run("lock_schema")
                network.cut(host, network.hub)
                async with here.transaction() as other:
                    await other.run("lock_schema")
                    taken_over.append(True)
                await db.connection.execute("SELECT", timeout=3600)

        with pytest.raises(DatabaseTrouble):
            await hold_a_lock()
        assert taken_over


@pytest.mark.skipif(not LONG, reason="it takes minutes of real time, so `make chaos` runs it")
@pytest.mark.timeout(900)
async def test_partitions_and_a_rolling_restart(network, stack, config, hooks, mail, serve, seed):
    drill, cluster = SteadyDrill(stack, config, hooks, mail, seed), Cluster(stack, offset=seed % 3)
    at_once, rota = drill.limit_concurrency(), Rota(drill, await serve(HookReceiver()))
    config["retry"]["ack_wait"] = ACK_WAIT
    stack.configure(config)
    await cluster.formed()
    for worker in [cluster.launch_worker(node) for node in cluster.nodes]:
        await worker.ready()

    async def partition(name, stream, *also_from):
        victim = (await cluster.whole())[stream]
        majority = [node for node in cluster.nodes if node is not victim]
        await cluster.watch_from(majority[0])
        async with drill.phase(name):
            network.cut(victim.host, *(node.host for node in majority), *also_from)
            await eventually(lambda: cluster.problems(victim), "the worker that is cut off to say so")
        await cluster.ready(*majority)
        async with drill.phase("still cut off"):
            stranded = len(cluster.workers[victim].logged("work will be published later"))
        assert len(cluster.workers[victim].logged("work will be published later")) == stranded, "it takes no work"
        assert await cluster.problems(victim)
        async with drill.phase("healed"):
            network.heal()
            await cluster.ready()

    leader = (await cluster.whole())["TOCSIN_EVENTS"]
    async with Publisher(leader.url) as drill.publisher, drill.traffic(), rota.night():
        await partition("cut off from its peers", "TOCSIN_EVENTS")
        await partition("cut off from everything", "TOCSIN_WORK", network.hub)
        assert len(stack.services) == 3, "they came back by themselves"

        before = set(drill.acknowledged)
        async with drill.phase("rolling restart"):
            for node in cluster.nodes:
                await cluster.whole()
                node.process.terminate()
                await eventually(lambda node=node: not node.running, "the node to stop")
                await drill.progress()
                await restart_server(node)
                await cluster.whole()
                assert await cluster.workers[node].stop() == 0
                await cluster.launch_worker(node).ready()

    await rota.judge()
    deliveries = await drill.judge(in_flight=at_once)
    in_doubt = {row["delivery_id"].hex() for row in await doubts_of(stack, "acme")}
    assert [d for d in deliveries if d.event_id not in before and d.id in in_doubt] == []
    print(f"{len(deliveries)} deliveries, {len(in_doubt)} in doubt")
