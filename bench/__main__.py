"""Runs the trials, and prints medians and ratios. Run it while the machine does nothing else."""

import argparse
import os
import platform
import sys
import tempfile
from pathlib import Path
from statistics import median

import uvloop

from tests.harness.hooks import SECRET
from tocsin.cli.wiring.servers import free_port

from . import (
    api,
    backtest,
    broadcast,
    bulk,
    console,
    desk,
    incidents,
    large,
    noise,
    publishing,
    replay,
    sizes,
    soak,
    trials,
)
from .inbox import HEAVY, fill_inboxes
from .receivers import Receivers
from .systems import ALERTMANAGER, Alertmanager, Tocsin
from .trials import markers

HOOK, SLOW_HOOK = ["/hook"], ["/slow"]
_INBOX = {"a page": "/v1/inbox/messages", "the next": "/v1/inbox/messages?cursor=", "the count": "/v1/inbox/unread"}
_SEARCHES = {
    "deliveries": "/v1/deliveries",
    "their next page": "/v1/deliveries?cursor=",
    "to one address": "/v1/deliveries?address=%2B447700900107",
    "of a rare status": "/v1/deliveries?status=failed",
    "of an open status": "/v1/deliveries?status=retrying",
    "of a rare kind": "/v1/deliveries?kind=rare",
    "of a rare scope": "/v1/deliveries?scope=rare",
    "of a rare channel": "/v1/deliveries?channel=push",
    "events": "/v1/events",
    "an event's story": "/v1/events/f500",
    "attempts": "/v1/attempts",
    "of a rare result": "/v1/attempts?result=invalid_recipient",
}


class Bench:
    def __init__(self, receivers, options):
        self.receivers, self.options = receivers, options
        self._plain = None

    async def webhooks(self):
        """50,000 events, a webhook each"""
        ours, theirs = await self._side_by_side("answered at once", HOOK, 50_000)
        self._plain = ours
        backlog = await self._rates("a ready backlog", HOOK, 50_000, ready_backlog=True)
        _ratio("a ready backlog / Alertmanager", backlog, theirs)
        await self._side_by_side("answered after 50 ms", SLOW_HOOK, 50_000)

    async def email(self):
        """10,000 events, a two-part email each, over STARTTLS"""
        await self._side_by_side("", "smtp", 10_000)

    async def sms(self):
        """20,000 events, an SMS each"""
        await self._side_by_side("by SNS", "sns", 20_000)
        _ratio("Twilio / one webhook each", await self._rates("by Twilio", "twilio", 20_000), await self._plain_rate())

    async def push(self):
        """20,000 events, a push notification each"""
        _ratio("FCM / one webhook each", await self._rates("by FCM", "fcm", 20_000), await self._plain_rate())

    async def fan_out(self):
        """500 events to 100 webhooks each"""
        rate = await self._rates("Tocsin", [f"/hook/{n}" for n in range(100)], 500)
        _ratio("fan-out / one webhook each", rate, await self._plain_rate())

    async def latency(self):
        """Publish to arrival at 100 events a second"""

        async def trial(kind):
            async with kind.running(self.receivers, self.options, HOOK) as system:
                await trials.warm_up(system, self.receivers)
                return await trials.latency(system, self.receivers, 1000, 100)

        ours, theirs = zip(*[(await trial(Tocsin), await trial(Alertmanager)) for _ in self._runs], strict=True)
        _ratio("p99, Tocsin / Alertmanager", _percentiles("Tocsin", ours), _percentiles("Alertmanager", theirs))

    async def pages(self):
        """A critical event, beside at least 100,000 other deliveries"""
        closed = f"http://127.0.0.1:{free_port()}"
        crowds = {
            "busy": [{"channel": "webhook", "address": self.receivers.url(f"/hook/{n}")} for n in range(100)],
            "dead": [{"channel": "webhook", "address": f"{closed}/{n}", "provider": "dead"} for n in range(100)],
        }
        rules = [{"name": kind, "match": {"kind": kind}, "notify": notify} for kind, notify in crowds.items()]
        providers = {"dead": {"type": "webhook", "secret": SECRET}}

        async def trial(kind, events):
            async with Tocsin.running(self.receivers, self.options, HOOK, rules, providers) as system:
                await trials.warm_up(system, self.receivers, severity="critical")
                await system.publish(system.prepare(markers("m", events), kind))
                await system.stack.routed()
                result = await trials.latency(system, self.receivers, 400, 50, severity="critical")
                left = await system.stack.count("deliveries WHERE status IN ('queued', 'retrying')")
                assert not events or left >= 100_000, f"only {left} were left to stand behind"
                return result

        idle = _percentiles("idle", [await trial("busy", 0) for _ in self._runs])
        for label, kind, events in (("behind a backlog", "busy", 2500), ("beside a dead provider", "dead", 1000)):
            _ratio(f"p99, {label} / idle", _percentiles(label, [await trial(kind, events) for _ in self._runs]), idle)

    async def memory(self):
        """Peak memory, in one run each"""
        peaks = []
        for kind, events in ((Alertmanager, 100_000), (Tocsin, 100_000), (Tocsin, 1_000_000)):
            result = await self._throughput(kind, HOOK, events)
            _report(f"{kind.name}, {events:,} events", [result])
            peaks.append(result.memory["workers"])
        _ratio("workers at 100,000 / Alertmanager", peaks[1], peaks[0])
        _ratio("workers at 1,000,000 / at 100,000", peaks[2], peaks[1])

    async def rules(self):
        """The first trial again, with 5,000 rules"""
        hook = {"channel": "webhook", "address": self.receivers.url("/never")}
        rules = [{"name": f"r{n}", "match": {"kind": f"service{n}.*"}, "notify": hook} for n in range(5000)]
        rate = await self._rates("5,000 rules", HOOK, 50_000, rules=rules)
        _ratio("5,000 rules / one", rate, await self._plain_rate())

    async def ingest(self):
        """30,000 events, until JetStream has them"""

        async def trial(over_http):
            async with Tocsin.running(self.receivers, self.options, HOOK) as system:
                await trials.warm_up(system, self.receivers)
                return await api.ingest(system, 30_000, over_http=over_http)

        http, direct = map(median, zip(*[(await trial(True), await trial(False)) for _ in self._runs], strict=True))
        print(f"  in batches of {api.BATCH} over HTTP {http:,.0f} a second; straight to NATS {direct:,.0f}")
        _ratio("HTTP / NATS", http, direct)

    async def scale(self):
        """Pages of listings and of the console at 20,000 and at 2,000,000 rows; and then the first trial again"""
        filler = {"name": "fill", "match": {"kind": "fill"}}
        filler["notify"] = [{"channel": "sms", "address": f"+4477009001{n:02}"} for n in range(20)]
        providers = {"filler": {"type": "simulated", "channels": ["sms", "push"]}}
        async with Tocsin.running(
            self.receivers, self.options, HOOK, [filler], providers, tenant=console.TENANT
        ) as system:
            rare = {"scope": "rare", "to": {"channel": "push", "address": "fail"}}
            await system.stack.publish_all("rare", (rare | {"id": n} for n in range(50)))  # the oldest of all
            viewer, pages, times = await system.stack.api("viewer"), await console.prepare(system.stack), []
            for start, events in ((0, 1000), (1000, 100_000)):
                await api.fill_ledger(system, start, events, 20)
                times.append(await console.times(system.stack, pages) | await api.page_times(viewer, _SEARCHES))
            _compare(*times)
            results = [await trials.throughput(system, self.receivers, 50_000, start=n * 50_000) for n in self._runs]
        _ratio("2,000,000 stored / none", _report("2,000,000 stored", results), await self._plain_rate())

    async def inbox(self):
        """An inbox that holds half of all rows, at 2,000,000 rows and at 20,000"""
        times = []
        for rows in (20_000, 2_000_000):
            async with Tocsin.running(self.receivers, self.options, HOOK) as system:
                await fill_inboxes(await system.stack.store(), "acme", rows)
                signed_in = await (await system.stack.api("inbox")).post("/v1/inbox-tokens", json={"person": HEAVY})
                times.append(await api.page_times(await system.stack.api(token=signed_in.json()["token"]), _INBOX))
        _compare(*times)

    async def desk(self):
        """Operations with 10,000 of each thing and with 1,000; and commands' start-up. Commands are in CPU time"""
        usual, large, starts = await desk.measure()
        _compare(usual, large)
        bare = starts.pop("python")
        for words, taken in starts.items():
            _ratio(f"tocsin {words}, {taken:.0f} ms / bare Python, {bare:.0f} ms", taken, bare)

    async def noise(self):
        """The first trial again, with preferences, a throttle and 1,000 silences"""
        await self._beside_plain("screened", noise.screened, 50_000)

    async def timers(self):
        """100,000 timers that are due at once, a webhook each"""
        await self._beside_plain("drained", noise.drained, 100_000)

    async def broadcast(self):
        """A broadcast to 200,000 people, a push notification each"""
        plain = await self._rates("an event each", "fcm", min(self.options.people, 20_000))
        found = await broadcast.measure(self.receivers, self.options)
        rate = _report(f"{self.options.people:,} people", found.rates)
        _ratio("broadcast / an event each", rate, plain)
        _ratio("broadcast / one webhook each", rate, await self._plain_rate())
        _ratio("workers' peak memory, everyone / a tenth of them", found.rates[-1].memory["workers"], found.small_peak)
        idle = _percentiles("an idle page", [found.idle])
        _ratio("p99, a page beside it / idle", _percentiles("a page beside it", [found.page]), idle)
        _percentiles("an event for the same provider", [found.ordinary])
        print(f"  after kill -9: {found.killed}")

    async def escalation(self):
        """From when a step is due until its page arrives"""

        async def p99(label, *trial):
            runs = [await incidents.lateness(self.receivers, self.options, HOOK, *trial) for _ in self._runs]
            return _percentiles(label, runs)

        few = await p99("10 open, 5 due a second", 10, 5)
        _ratio("p99, 10,000 / 10", await p99("10,000 open, 500 due a second", 10_000, 500), few)
        _ratio("p99, 10,000 at once / 10", await p99("10,000 open, all due at once", 10_000, None), few)

    async def repeats(self):
        """50,000 repeats of one alert, which page once"""
        await self._beside_plain("repeats", incidents.repeats, 50_000)

    async def replay(self):
        """A dry run of `tocsin replay` on `--past-events`, a webhook each"""
        live, tenth, runs = await replay.measure(self.receivers, self.options, HOOK)
        _ratio("dry run / live dispatch", _report("dry run", runs), _report("live dispatch", [live]))
        _ratio("workers' peak memory, all / a tenth of them", runs[-1].memory["workers"], tenth.memory["workers"])

    async def backtest(self):
        """`tocsin backtest` on `--past-events` of a week, a webhook each"""
        found, live = await backtest.measure(self.receivers, self.options, HOOK), await self._plain_rate()
        for label, (runs, small_peak) in found.items():
            _ratio(f"{label} / live dispatch", _report(label, runs), live)
            _ratio("peak memory, all / a tenth of them", runs[-1].memory["backtest"], small_peak)

    async def sizes(self):
        """Bytes for each event, in one run each"""
        for events, fan_out in ((20_000, 1), (4000, 10)):
            found = await sizes.of_an_event(self.receivers, self.options, events, fan_out)
            print(f"  {events:,} events to {fan_out}: " + ", ".join(f"{k} {size:,.0f}" for k, size in found.items()))

    async def soak(self):
        """Mixed traffic at a steady rate, with the API and the console in use"""
        readings = await soak.soak(self.receivers, self.options)
        print(f"  {soak.EVENTS_A_SECOND} events a second; at the end of each minute:")
        for name in readings[0].megabytes:
            print(f"      {name}, MB:", *(f"{reading.megabytes[name]:.0f}" for reading in readings))
        print("      the workers' open files:", *(reading.open_files for reading in readings))
        last, halfway = (readings[n].megabytes["workers"] for n in (-1, (len(readings) - 1) // 2))
        _ratio("workers' memory, at the end / halfway", last, halfway)

    async def large(self):
        """Ten times the usual size, and text that is not Latin"""
        runs = [await large.measure(self.receivers, self.options, HOOK) for _ in self._runs]
        found = {label: [*map(median, zip(*(run[label] for run in runs), strict=True))] for label in runs[0]}
        for label, (rate, cpu) in found.items():
            print(f"  {label:<36} {rate:7,.0f} a second, CPU {cpu:,.0f} µs {large.unit_of(label)}")
        for above, below in large.PAIRS:
            _ratio(f"rate, {above} / {below}", found[above][0], found[below][0])
            _ratio(f"CPU for {large.unit_of(above)}, likewise", found[above][1], found[below][1])

    async def bulk(self):
        """CPU for `--bulk-size` of each thing, and for a tenth. The job is ten times as large, but not a form's"""
        for trial in (bulk.catalogue, bulk.tasks, bulk.forms):
            tenth, whole = await bulk.measure(trial, self.options.bulk_size)
            _compare(tenth.times, whole.times)
            _ratio(f"workers' peak memory, {whole.peak:.0f} MB / {tenth.peak:.0f} MB", whole.peak, tenth.peak)

    async def publisher(self):
        """The producer's CPU for an event: `Publisher`, and `json.dumps` with a publish of nats-py's"""
        runs = [await publishing.measure() for _ in self._runs]
        for label in runs[0]:
            ours, bare = map(median, zip(*(run[label] for run in runs), strict=True))
            _ratio(f"{label}, {ours:,.0f} µs / {bare:,.0f} µs", ours, bare)

    @property
    def _runs(self):
        return range(self.options.runs)

    async def _plain_rate(self):
        self._plain = self._plain or await self._rates("one webhook each", HOOK, 50_000)
        return self._plain

    async def _beside_plain(self, label, trial, events):
        runs = [
            (await trial(self.receivers, self.options, HOOK, events), await self._throughput(Tocsin, HOOK, 50_000))
            for _ in self._runs
        ]
        ours, plain = zip(*runs, strict=True)
        _ratio(f"{label} / one webhook each", _report(label, ours), _report("one webhook each", plain))

    async def _side_by_side(self, label, notify, events):
        """The two take turns, so that a change in the machine's mood falls on both."""
        kinds = (Tocsin, Alertmanager)
        runs = [[await self._throughput(kind, notify, events) for kind in kinds] for _ in self._runs]
        rates = [_report(f"{kind.name} {label}", results) for kind, *results in zip(kinds, *runs, strict=True)]
        _ratio("Tocsin / Alertmanager", *rates)
        return rates

    async def _rates(self, label, *trial, **options):
        return _report(label, [await self._throughput(Tocsin, *trial, **options) for _ in self._runs])

    async def _throughput(self, kind, notify, events, *, ready_backlog=False, **more):
        fan_out = 1 if isinstance(notify, str) else len(notify)
        async with kind.running(self.receivers, self.options, notify, **more) as system:
            await trials.warm_up(system, self.receivers, fan_out)
            return await trials.throughput(system, self.receivers, events, fan_out, ready_backlog=ready_backlog)


def _report(label, results):
    def medians(part):
        groups = [getattr(result, part) for result in results]
        return ", ".join(f"{name} {median(group[name] for group in groups):,.0f}" for name in groups[0])

    rates = [result.rate for result in results]
    print(f"  {label:<36} {median(rates):7,.0f} a second  ({min(rates):,.0f} to {max(rates):,.0f})")
    print(f"      CPU, µs a message: {medians('cpu')}\n      peak MB: {medians('memory')}")
    return median(rates)


def _percentiles(label, results):
    p50, p99 = map(median, zip(*results, strict=True))
    print(f"  {label:<36} p50 {p50:.1f} ms, p99 {p99:.1f} ms")
    return p99


def _compare(small, large):
    for label in small:
        _ratio(f"{label}, {large[label]:.1f} ms / {small[label]:.1f} ms", large[label], small[label])


def _ratio(label, above, below):
    print(f"  => {label}: {above / below:.2f}")


async def main():
    rows = (
        "webhooks",
        "email",
        "sms",
        "push",
        "fan_out",
        "latency",
        "pages",
        "memory",
        "rules",
        "ingest",
        "scale",
        "inbox",
        "desk",
        "noise",
        "timers",
        "broadcast",
        "escalation",
        "repeats",
        "replay",
        "backtest",
        "sizes",
        "soak",
        "large",
        "bulk",
        "publisher",
    )
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("rows", nargs="*", help=f"any of {', '.join(rows)}; the default is all")
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument("--workers", type=int, default=os.cpu_count())
    parser.add_argument("--people", type=int, default=200_000, help="in the broadcast")
    parser.add_argument("--past-events", type=int, default=1_000_000, help="in the replay and the backtest")
    parser.add_argument("--bulk-size", type=int, default=10_000, help="at least 200")
    parser.add_argument("--soak-minutes", type=int, default=20)
    parser.add_argument("--no-fsync", action="store_true", help="leave NATS at its own default, which syncs lazily")
    options = parser.parse_args()
    if not set(options.rows) <= set(rows):
        parser.error(f"the rows are {', '.join(rows)}")
    if ALERTMANAGER is None:
        parser.error("prometheus-alertmanager is not installed; on Debian: apt-get install prometheus-alertmanager")

    sys.stdout.reconfigure(line_buffering=True)
    print(f"{os.cpu_count()} cores ({platform.machine()}); Python {platform.python_version()}")
    print(f"--workers {options.workers}; medians of {options.runs}")
    with tempfile.TemporaryDirectory(prefix="tocsin-bench-") as folder:
        bench = Bench(Receivers(Path(folder)), options)
        for row in options.rows or rows:
            print(f"\n{getattr(bench, row).__doc__}")
            await getattr(bench, row)()


if __name__ == "__main__":
    uvloop.run(main())
