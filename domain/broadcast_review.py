"""What can be told of a broadcast before anything is sent. It is asked when one is made, and again when it starts."""

from collections.abc import Sequence

from .allowance import Gauge
from .broadcasts import Broadcast
from .catalogue import Catalogue, Tenant
from .deliveries import Addressee
from .noise.handling import PLAIN
from .readers import reader_of
from .reasons import Reason, Refusal
from .templating import did_you_mean
from .wording import Writer

SAMPLE = 20  # people

_PAGE_BYTES = 4 * 1024 * 1024
_PAGE_SHARE = 1 / 8  # of an allowance, since others may take more than the sample, and other work waits for a page


def check_names(catalogue: Catalogue, broadcast: Broadcast) -> Tenant:
    """Raises Refusal."""
    event, group = broadcast.event, broadcast.group
    if (tenant := catalogue.tenants.get(event.tenant)) is None:
        raise Refusal(Reason.UNKNOWN_TENANT, f"tenant: {event.tenant} is not in the configuration")
    if group is not None and group not in tenant.groups:
        raise Refusal(Reason.UNKNOWN_PERSON, f"group: none is called {group!r}{did_you_mean(group, tenant.groups)}")
    for channel in broadcast.channels:
        if not any(
            account.usable and account.serves(event.tenant, channel) for account in catalogue.providers.values()
        ):
            raise Refusal(Reason.NO_PROVIDER, f"channels: no {channel} provider can be used")
    return tenant


def try_wording(catalogue: Catalogue, tenant: Tenant, broadcast: Broadcast, sample: Sequence[str]) -> int:
    """Returns how many people's messages fit in a page. Raises Refusal, unless only some people lack something."""
    gauge = Gauge()
    writer, sizes = Writer(catalogue, tenant, broadcast.event, gauge), dict[int, int]()
    readers = [reader_of(tenant, Addressee(person=id, owner=id), PLAIN) for id in sample or ["nobody"]]
    for channel in broadcast.channels:
        worded = [writer.message(channel, broadcast.event.phrasing, reader, None) for reader in readers]
        sizes |= {id(message): message.size for message, _ in worded if message}
        faults = [fault for _, fault in worded if fault]
        if not sample or len(faults) < len(readers):
            faults = [fault for fault in faults if ": person." not in fault.detail]
        if faults:
            raise faults[0]
    by_size = _PAGE_BYTES * len(readers) // (sum(sizes.values()) + 1)
    by_work = int(gauge.times_over * len(readers) * _PAGE_SHARE)
    return max(min(by_size, by_work), 1)
