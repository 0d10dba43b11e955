"""Holds the ledger against what the receivers themselves saw."""

from collections import Counter

from tocsin.testing.receiver import ENDLESS, GARBAGE, HANG, RESET

_TAKEN = (200, ENDLESS, None, GARBAGE, HANG, RESET)  # it has the message, whether or not it said so


class Violation(AssertionError):
    pass


def require(condition, promise, examples=()):
    if not condition:
        raise Violation(f"{promise}: {sorted(examples, key=str)[:5]}")


async def doubts_of(stack, tenant):
    query = "SELECT delivery_id, detail FROM attempts WHERE result = 'unknown_after_write' AND tenant = $1"
    return await stack.sql(query, tenant)


async def judge(stack, acknowledged, hooks, mail, in_flight):
    """`in_flight` is the most sends that can have been under way when workers died. Returns the deliveries."""
    deliveries = [d for d in await stack.settled(timeout=120) if d.tenant == "acme"]
    expected = Counter((event, channel) for event in acknowledged for channel in ("email", "webhook"))
    found = Counter((d.event_id, d.channel) for d in deliveries)
    require(
        found == expected,
        "every acknowledged event has one final delivery a channel",
        (expected - found) + (found - expected),
    )

    received = [(hook.id, hook.event_id, "webhook") for hook in hooks.hooks if hook.answer in _TAKEN]
    received += [(letter.id, letter.text().rpartition("Event ")[2], "email") for letter in mail.mails]
    strangers = set(received) - {(d.id, d.event_id, d.channel) for d in deliveries}
    require(not strangers, "every copy carries its delivery's id", strangers)

    copies = Counter(id for id, _, _ in received)
    doubts = await doubts_of(stack, "acme")
    in_doubt = Counter(row["delivery_id"].hex() for row in doubts)
    for d in deliveries:
        require(d.status in ("sent", "unknown"), "nothing fails or expires", [d])
        require(d.status != "sent" or copies[d.id], "`sent` means that the receiver has it", [d])
        require(d.status != "unknown" or in_doubt[d.id], "`unknown` follows an attempt in doubt", [d])
        may_resend = d.channel == "webhook" or d.page
        require(copies[d.id] <= 1 + may_resend * in_doubt[d.id], "a second copy needs an attempt in doubt", [d])

    lost = [row["delivery_id"].hex() for row in doubts if "worker" in row["detail"]]
    require(len(lost) <= in_flight, f"at most {in_flight} sends are in doubt, not {len(lost)}", lost)
    return deliveries
