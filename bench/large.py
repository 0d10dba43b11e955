"""Ten times the usual size, and text that is not Latin, all on one service."""

from typing import NamedTuple

from . import trials
from .systems import Tocsin, way

_TENANTS = 1000
LATIN, OTHER = "The disk is full. ", "Диск заповнено. 磁盘已满。 القرص ممتلئ 🔥 "
_ROW = '<tr><td class="cell" style="padding: 4px; color: #333">A few words of a newsletter</td></tr>\n'
_FOOT = '<p>{{ data.host }}</p><a href="{{ preferences_url }}">Unsubscribe</a>'
_WORDING = {"subject": "Disk full on {{ data.host }}", "body": "Free some space on {{ data.host }}."}


class Load(NamedTuple):
    events: int
    kilobytes: int = 0  # of each event or email, where that is what grows
    more: object = None  # in the event's data
    tenants: tuple = ("acme",)


def repeated(text, kilobytes):
    return text * (kilobytes * 1000 // len(text.encode()))


def fields_of(kilobytes):
    return [{"n": 1000 + n, "load": 1.5} for n in range(kilobytes * 1000 // len('{"n": 1000, "load": 1.5}, '))]


_LOADS = {
    "20 KB of text": Load(1500, 20, repeated(LATIN, 20)),
    "200 KB of text": Load(200, 200, repeated(LATIN, 200)),
    "200 KB, not Latin": Load(200, 200, repeated(OTHER, 200)),
    "20 KB of fields": Load(800, 20, fields_of(20)),
    "200 KB of fields": Load(100, 200, fields_of(200)),
    "an email of 10 KB": Load(1000, 10, tenants=("mail10",)),
    "an email of 100 KB": Load(300, 100, tenants=("mail100",)),
    "100 tenants": Load(5000, tenants=tuple(f"t{n}" for n in range(100))),
    "1,000 tenants": Load(5000, tenants=tuple(f"t{n}" for n in range(_TENANTS))),
}
PAIRS = (
    ("200 KB of text", "20 KB of text"),
    ("200 KB of fields", "20 KB of fields"),
    ("200 KB, not Latin", "200 KB of text"),
    ("an email of 100 KB", "an email of 10 KB"),
    ("1,000 tenants", "100 tenants"),
)


def _tenant(actions, **wording):
    rule = {"name": "disks", "notify": [action | {"template": "disk"} for action in actions]}
    return {"templates": {"disk": _WORDING | wording}, "rules": [rule]}


async def measure(receivers, options, notify):
    """For each load: its rate, and the CPU of Tocsin and its servers, for a kilobyte if it has a size."""
    (_, hooks), (mail, letters) = way(receivers, notify), way(receivers, "smtp")
    others = {f"t{n}": _tenant(hooks) for n in range(_TENANTS)}
    others |= {f"mail{size}": _tenant(letters, html=repeated(_ROW, size) + _FOOT) for size in (10, 100)}
    async with Tocsin.running(receivers, options, notify, providers={"mail": mail}, other_tenants=others) as system:
        found, start = {}, 0
        for label, load in _LOADS.items():
            system.more_data = {"more": load.more}
            system.tenants = load.tenants
            warming = max(20, len(load.tenants))
            await trials.throughput(system, receivers, warming, start=start)
            result = await trials.throughput(system, receivers, load.events, start=start + warming)
            start += warming + load.events
            found[label] = result.rate, sum(result.cpu[name] for name in system.processes) / (load.kilobytes or 1)
        return found


def unit_of(label):
    return "a KB" if _LOADS[label].kilobytes else "a message"
