import shutil
import signal

import nats.js.errors
import pytest

from tests.faults.drill import Drill, kill_server, restart_server
from tests.harness.stack import Stack, new_nats
from tests.harness.waiting import eventually
from tocsin.cli.wiring.servers import free_port


@pytest.mark.parametrize("how", ["killed", "stopped", "frozen"])
async def test_nats_goes_away_and_comes_back(drill, stack, how):
    service = await drill.start("--workers", "2")
    async with drill.traffic():
        if how == "killed":
            await kill_server(stack.nats)
        else:
            stack.nats.process.send_signal(signal.SIGSTOP if how == "frozen" else signal.SIGINT)
        try:
            await service.problem("NATS")
        finally:
            stack.nats.process.send_signal(signal.SIGCONT)
        if how != "frozen":
            await eventually(lambda: not stack.nats.running)
            await restart_server(stack.nats)
        await service.ready()
    assert {(d.status, d.attempts) for d in await drill.judge()} == {("sent", 1)}


async def test_its_consumers_and_the_work_stream_vanish_under_load(drill, stack):
    service = await drill.start("--workers", "2")
    async with drill.traffic():
        await stack.jetstream.delete_consumer("TOCSIN_EVENTS", "router")
        await stack.jetstream.delete_consumer("TOCSIN_WORK", "hooks_normal")
        await drill.progress()
        await stack.jetstream.delete_stream("TOCSIN_WORK")
    assert {(d.status, d.attempts) for d in await drill.judge()} == {("sent", 1)}
    await service.ready()


async def test_it_comes_back_empty_and_the_work_is_rebuilt_from_the_ledger(drill, stack):
    service = await drill.start("--role", "router,scheduler")
    await drill.publish(300)
    await stack.routed()
    await kill_server(stack.nats)
    await service.problem("NATS")
    shutil.rmtree(stack.nats.folder)
    await restart_server(stack.nats)
    await drill.publish(300)  # these take the places in the stream that the lost work had
    await drill.start("--role", "dispatcher")
    assert {(d.status, d.attempts) for d in await drill.judge()} == {("sent", 1)}
    assert await service.metric("tocsin_work_republished_total") > 0


async def test_a_mere_backlog_is_not_published_again(drill, stack):
    service = await drill.start("--role", "router,scheduler")
    await drill.publish(300, plain=True)
    await stack.routed()
    rows = await stack.count("work")
    await stack.reaches(rows, "work WHERE due_at > received_at + interval '10 seconds'")  # each has been checked
    await stack.reaches(rows, "work WHERE state = 'published' AND sequence IS NOT NULL")
    assert (await stack.jetstream.stream_info("TOCSIN_WORK")).state.last_seq == rows
    assert await service.metric("tocsin_work_republished_total") == 0


async def test_a_full_stream_refuses_publishers_and_drops_nothing(drill, stack):
    drill.config["streams"] = {"max_bytes": "1MiB"}
    await drill.start("--role", "dispatcher,scheduler")

    async def fill():
        for number in range(1000):
            await stack.publish("k", id=f"big-{number}", padding="x" * 8000)
            drill.acknowledged.append(f"big-{number}")

    with pytest.raises(nats.js.errors.APIError, match="maximum bytes exceeded"):
        await fill()
    assert len(drill.acknowledged) > 100
    await drill.start("--role", "router")
    await drill.publish(200)  # possible once routed events have been trimmed
    await drill.judge()


async def test_a_cluster_of_three_loses_its_leader(tmp_path, postgres, config, hooks, mail, seed):
    servers, ports = {f"n{n}": new_nats(tmp_path / f"n{n}") for n in range(3)}, [free_port() for _ in range(3)]
    for (name, server), port in zip(servers.items(), ports, strict=True):
        routes = [f"nats://127.0.0.1:{other}" for other in ports if other != port]
        server.options |= {
            "server_name": name,
            "cluster": {"name": "c", "listen": f"127.0.0.1:{port}", "routes": routes},
        }

    async with Stack.create(tmp_path, postgres, list(servers.values())) as stack:

        async def leader(stream):
            try:
                cluster = (await stack.client.jetstream(timeout=0.5).stream_info(stream)).cluster
            except (nats.errors.Error, OSError):
                return None
            return len(cluster.replicas) == 2 and all(peer.current for peer in cluster.replicas) and cluster.leader

        drill = Drill(stack, config, hooks, mail, seed)
        service = await drill.start("--workers", "2")
        async with drill.traffic():
            for stream in ("TOCSIN_EVENTS", "TOCSIN_WORK"):
                victim = servers[await eventually(lambda stream=stream: leader(stream), f"a leader of {stream}")]
                await kill_server(victim)
                await service.ready()
                await drill.progress()
                await restart_server(victim)
        await eventually(lambda: leader("TOCSIN_EVENTS"))
        assert {(d.status, d.attempts) for d in await drill.judge()} == {("sent", 1)}
