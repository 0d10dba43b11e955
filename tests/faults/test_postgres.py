import asyncio
import signal
from datetime import timedelta

import pytest

from tests.faults.drill import LONG, kill_server, restart_server, signal_server
from tests.faults.test_workers import stall
from tests.harness.stack import start_postgres
from tests.harness.waiting import eventually

AWAY = timedelta(minutes=2, seconds=30)


@pytest.fixture
def postgres(tmp_path):
    """A server of this test's own, to do harm to."""
    server = start_postgres(tmp_path)
    yield server
    if server.running:
        signal_server(server, signal.SIGCONT)
    server.stop()


@pytest.mark.parametrize("how", ["killed", "stopped", "frozen"])
async def test_postgres_goes_away_and_comes_back(drill, postgres, how):
    service = await drill.start("--workers", "2")
    async with drill.traffic():
        if how == "killed":
            await kill_server(postgres)
        elif how == "frozen":
            signal_server(postgres, signal.SIGSTOP)
        else:
            postgres.process.send_signal(signal.SIGINT)
            await eventually(lambda: not postgres.running)
        await service.problem("PostgreSQL")
        assert (await service.get("/healthz")).status_code == 200
        if how == "frozen":
            signal_server(postgres, signal.SIGCONT)
        else:
            await restart_server(postgres)
        await service.ready()
    assert {(d.status, d.attempts) for d in await drill.judge()} == {("sent", 1)}


@pytest.mark.timeout(600)
async def test_it_is_away_for_minutes_between_a_send_and_its_record(drill, stack, postgres):
    service, gate = await stall(drill, 200)
    await drill.start()
    await kill_server(postgres)
    gate.set()
    await service.problem("PostgreSQL")
    await drill.publish(100)
    if LONG:
        await asyncio.sleep(AWAY.total_seconds())
    else:
        stack.clock.move_to(stack.clock.now() + AWAY)
    await restart_server(postgres)
    await service.ready()
    assert {(d.status, d.attempts) for d in await drill.judge()} == {("sent", 1)}
