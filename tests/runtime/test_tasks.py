import asyncio
from types import SimpleNamespace

from tocsin.runtime import tasks


async def test_a_loop_is_ended_even_if_its_answer_comes_together_with_the_cancellation():
    answer, asked = asyncio.get_running_loop().create_future(), asyncio.Event()

    async def loop():
        asked.set()
        await asyncio.wait_for(answer, 60)
        await asyncio.Event().wait()

    task = asyncio.create_task(loop())
    await asked.wait()
    answer.set_result(None)
    await tasks.end([task])
    assert task.cancelled()


async def test_long_work_lets_other_loops_in_and_short_work_does_not(monkeypatch):
    spent, order = [], []
    monkeypatch.setattr(tasks, "time", SimpleNamespace(monotonic=lambda: sum(spent)))
    asyncio.get_running_loop().call_soon(order.append, "other")
    async for seconds in tasks.in_turns([0.001, 0.002, 0.1, 0.003]):
        spent.append(seconds)
        order.append(seconds)
    assert order == [0.001, 0.002, 0.1, "other", 0.003]
