"""The measurements. Time always runs from the first publish to the last arrival at the receiver."""

import asyncio
import re
import signal
import statistics
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import psutil

_WARM_UP = 20


@dataclass
class Throughput:
    rate: float  # messages a second
    cpu: dict  # microseconds a message, by kind of process
    memory: dict  # megabytes at the peak, likewise


def markers(letter, count, start=0):
    return [f"{letter}{number}" for number in range(start, start + count)]


async def warm_up(system, receivers, fan_out=1, **event):
    receivers.ask("reset")
    for marker in markers("w", _WARM_UP):
        await system.publish(system.prepare([marker], **event))
    await receivers.reach(_WARM_UP * fan_out)
    receivers.ask("reset")


async def throughput(system, receivers, events, fan_out=1, *, ready_backlog=False, start=0):
    """With `ready_backlog`, the workers are frozen until all is published, and time runs from their thaw."""
    receivers.ask("reset")
    prepared = system.prepare(markers("m", events, start))
    if ready_backlog:
        system.service.signal(signal.SIGSTOP)
        await system.publish(prepared)
    others = {"publisher": [psutil.Process()], "receiver": [psutil.Process(receivers.process.pid)]}
    before, started = cpu_seconds(system.processes | others), time.monotonic()
    if ready_backlog:
        system.service.signal(signal.SIGCONT)
    else:
        await system.publish(prepared)
    return await finish(system.processes, receivers, events * fan_out, before, started, others)


async def finish(processes, receivers, count, cpu_before, started, others=None):
    finished = await receivers.reach(count)
    used = cpu_seconds(processes | (others or {}))
    cpu = {name: (seconds - cpu_before[name]) / count * 1e6 for name, seconds in used.items()}
    return Throughput(count / (finished - started), cpu, peak_memory(processes))


async def latency(system, receivers, events, per_second, **event):
    """The 50th and 99th percentile in milliseconds, for events published one by one at a steady rate.

    The first second's worth opens connections, and is not counted.
    """
    prepared = {marker: system.prepare([marker], **event) for marker in markers("t", per_second + events)}
    sent, publishing, started = {}, [], time.monotonic()
    for number, (marker, message) in enumerate(prepared.items()):
        await asyncio.sleep(started + number / per_second - time.monotonic())
        sent[marker] = time.monotonic()
        publishing.append(asyncio.create_task(system.publish(message)))
    await asyncio.gather(*publishing)
    while not sent.keys() <= (arrived := receivers.ask("times")).keys():
        await asyncio.sleep(0.1)
    delays = [(arrived[marker] - at) * 1000 for marker, at in sent.items()]
    cuts = statistics.quantiles(delays[per_second:], n=100)
    return cuts[49], cuts[98]


def cpu_seconds(groups):
    seconds = dict.fromkeys(groups, 0.0)
    for name, processes in groups.items():
        for process in processes:
            with suppress(psutil.NoSuchProcess):
                times = process.cpu_times()
                ended = times.children_user + times.children_system if name == "PostgreSQL" else 0
                seconds[name] += times.user + times.system + ended
    return seconds


def peak_memory(groups):
    """Each process's own peak. PostgreSQL's processes share most of theirs, so there it is their share now."""
    return _memory(groups, "VmHWM")


def memory_now(groups):
    return _memory(groups, "VmRSS")


def _memory(groups, measure):
    megabytes = dict.fromkeys(groups, 0.0)
    for name, processes in groups.items():
        for process in processes:
            with suppress(OSError, psutil.NoSuchProcess):
                file, field = ("smaps_rollup", "Pss") if name == "PostgreSQL" else ("status", measure)
                text = Path(f"/proc/{process.pid}/{file}").read_text()
                megabytes[name] += int(re.search(rf"{field}:\s+(\d+)", text)[1]) / 1024
    return megabytes
