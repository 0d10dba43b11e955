"""A worker dies at each turn of an escalation step."""

import asyncio

import pytest

from tests.faults.drill import LONG, SABOTAGED
from tests.faults.rota import Rota
from tocsin.testing.receiver import HookReceiver

POINTS = [
    "after operations.incident_changes:Changes.keep 2",  # written, and not committed
    "before operations.incident_changes:Changes.lock 2",  # its timers are taken
    "before consumers.dispatcher.recorder:Recorder.record 3",  # paged, and not recorded
]


@pytest.mark.parametrize("point", POINTS if LONG else POINTS[:1])
async def test_no_step_is_lost_or_run_twice(drill, serve, point):
    rota = Rota(drill, await serve(HookReceiver()))
    doomed = await drill.start(command=SABOTAGED, KILL_AT=point)
    await asyncio.gather(*(rota.incident(endings) for endings in [(), None] * 10))
    assert await doomed.ended() == -9
    await drill.start()
    await rota.judge()
