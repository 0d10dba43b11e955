"""Faults of every kind, one after another, in an order that the seed decides."""

import signal

import pytest

from tests.faults.drill import LONG, kill_server, restart_server
from tests.faults.rota import Rota
from tests.faults.test_postgres import postgres  # noqa: F401
from tests.faults.test_receivers import misbehave
from tocsin.testing.receiver import HookReceiver


@pytest.mark.timeout(1500)
async def test_a_bad_day(drill, stack, postgres, serve):  # noqa: F811
    at_once = drill.limit_concurrency()
    drill.config["providers"]["hooks"]["timeout"] = "1s"
    rota = Rota(drill, await serve(HookReceiver()))
    services = [await drill.start(), await drill.start()]
    misbehave(drill, 0.01)
    in_flight = 0

    async def kill_a_worker():
        nonlocal in_flight
        await services.pop(drill.random.randrange(2)).kill()
        in_flight += at_once
        services.append(await drill.start())

    async def freeze_a_worker():
        nonlocal in_flight
        victim = drill.random.choice(services)
        victim.signal(signal.SIGSTOP)
        in_flight += at_once
        await drill.progress()
        victim.signal(signal.SIGCONT)

    async def stop_a_worker():
        assert await services.pop(drill.random.randrange(2)).stop() == 0
        services.append(await drill.start())

    async def kill_nats():
        await kill_server(stack.nats)
        await restart_server(stack.nats)

    async def kill_postgres():
        await kill_server(postgres)
        await restart_server(postgres)

    async def purge_the_work_stream():
        await stack.client.flush(30)
        await stack.jetstream.purge_stream("TOCSIN_WORK")

    faults = [kill_a_worker, freeze_a_worker, stop_a_worker, kill_nats, kill_postgres, purge_the_work_stream]
    faults *= 5 if LONG else 1
    drill.random.shuffle(faults)
    async with drill.traffic(), rota.night():
        for fault in faults:
            print(fault.__name__)
            await fault()
            await drill.progress()
    await rota.judge()
    await drill.judge(in_flight)
    for service in services:
        await service.ready()
