"""Groups, links, and the provider that needs no declaration."""

from datetime import timedelta
from itertools import permutations

import pytest

from tocsin.domain.decide import decide
from tocsin.domain.deliveries import Status
from tocsin.domain.inbox import LONGEST_GAP, Inbox, InboxItem, Note, ReadState
from tocsin.domain.reasons import Refusal
from tocsin.domain.receipts import Fate, Receipt, ReceiptHistory, after_receipt
from tocsin.domain.state import State
from tocsin.schema.errors import ConfigurationError
from tocsin.testing.samples import NOW, checked, event

RUNNABLE = [
    "javascript:alert(1)",
    " JavaScript:1",
    "java\tscr\nipt:1",
    "\x01javascript:1",
    "data:text/html,x",
    "//x.org",
]


def arrival(number, at=NOW):
    id = bytes([number])
    return InboxItem(id, b"ada", "acme", "", b"group", "disk.full", NOW, number, id, id, at, at)


def group(kind="disk.full", **fields):
    return Note(b"", "ada", event(kind, **fields), "", "", None).group


def planned(source=None, channel="inbox", providers=None, config=None, **fields):
    acme = {"templates": {"t": {"subject": "Hello", "link": source}}}
    catalogue = checked({"providers": providers, "tenants": {"acme": acme}, **(config or {})})[0].catalogue()
    about = event(to={"channel": channel, "address": "ada@example.com"}, template="t", **fields)
    [delivery] = decide(catalogue, State(), about, NOW).deliveries
    return delivery


def test_the_latest_event_shows_in_whatever_order_they_come():
    for order in permutations((1, 2, 3)):
        inbox = Inbox(0)
        for number in order:
            inbox.receive(arrival(number), is_new_event=True)
        assert [(item.count, item.sealed) for item in inbox.changed.values()] == [(3, b"\x03")]


@pytest.mark.parametrize(("over", "states"), [(0, ["read"]), (1, ["archived", "unread"])])
def test_a_gap_of_exactly_fifteen_minutes_leaves_a_read_item_read(over, states):
    inbox = Inbox(0)
    inbox.mark(arrival(1), ReadState.READ, NOW)
    inbox.receive(arrival(2, NOW + LONGEST_GAP + timedelta(microseconds=over)), is_new_event=True)
    assert [item.state for item in inbox.changed.values()] == states


def test_letter_case_and_spelling_make_one_group_and_different_resources_never_do():
    assert group(resource={"type": "Straße", "id": "É"}) == group("Disk.FULL", resource="STRASSE/e\u0301")
    pairs = [("a/b", "c"), ("a", "b/c"), ("a%2Fb", "c"), ("a", "b%2Fc"), ("", "a/b/c")]
    assert len({group(resource={"type": type_, "id": id}) for type_, id in pairs}) == len(pairs)
    assert group() is None


@pytest.mark.parametrize(
    ("source", "value", "link"),
    [
        ("https://x.org/a b?q={{ data.v }}#top", "a&b=/ é#", "https://x.org/a%20b?q=a%26b%3D%2F%20%C3%A9%23#top"),
        ("{{ data.v }}", "https://x.org/a%20b?c=d", "https://x.org/a%20b?c=d"),
        ("{{ data.v }}/{{ kind }}", "app://open", "app://open/disk.full"),
        ("/{{ data.v }}", "/elsewhere.org", "/%2Felsewhere.org"),
        ("{{ data.v }}", "", None),
    ],
)
def test_values_are_escaped_inside_a_link(source, value, link):
    assert planned(source, data={"v": value}).message.link == link


@pytest.mark.parametrize("link", [*RUNNABLE, "/" + "é" * 400])
def test_a_link_that_would_run_or_not_fit_is_refused_but_costs_no_page(link):
    with pytest.raises(Refusal, match="link: "):
        event(link=link)
    assert planned("{{ data.v }}", data={"v": link}).reason == "template_error"
    assert planned("{{ data.v }}", data={"v": link}, severity="critical").message.link is None


def test_an_events_link_wins_and_other_channels_do_without():
    assert planned("/{{ data.missing }}", link="/own").message.link == "/own"
    assert planned("/{{ data.missing }}", "email", {"sim": {"type": "simulated"}}).message.link is None


def test_the_inbox_is_there_unless_something_takes_its_place():
    everything = {"sim": {"type": "simulated"}}
    assert planned(providers=everything, config={"residency": {"providers": "sim"}}).provider == "inbox"
    assert planned(providers={"sim": {"type": "simulated", "channels": "inbox"}}).provider == "sim"
    assert "off is disabled" in planned(providers={"off": {"type": "inbox", "enabled": False}}).detail
    assert planned(providers={"inbox": {"type": "smtp"}}).provider == "built-in-inbox"


def test_having_been_opened_has_no_bearing_on_a_providers_receipt():
    history = ReceiptHistory({("p", "", Fate.OPENED)}, [("p", "1")])
    assert after_receipt(Status.SENT, "p", Receipt(Fate.BOUNCED, "1"), history).status is Status.FAILED
    assert after_receipt(Status.UNKNOWN, "p", Receipt(Fate.OPENED, ""), history) is None


def test_ids_that_look_like_one_mailbox_are_different_people():
    people = ["ada@example.com", "Ada@example.com", "Ada <ada@example.com>"]
    about = event(to=[{"channel": "inbox", "address": person} for person in people])
    deliveries = decide(checked({"tenants": {"acme": {}}})[0].catalogue(), State(), about, NOW).deliveries
    assert [delivery.addressee.address for delivery in deliveries] == people


def test_a_template_whose_link_could_never_be_sent_is_a_mistake_in_the_file():
    with pytest.raises(ConfigurationError, match="link: must be a web address"):
        planned("javascript:{{ id }}")
