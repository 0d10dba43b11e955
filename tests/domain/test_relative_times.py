"""`relative` counts from when a message is sent."""

from datetime import timedelta

import msgspec
import pytest

from tocsin.domain.causes import Closing, DigestItem
from tocsin.domain.decide import decide
from tocsin.domain.messages import Message
from tocsin.domain.relative_times import as_of
from tocsin.domain.state import State
from tocsin.domain.templating import plain
from tocsin.testing.samples import NOW, checked, event

HOUR = timedelta(hours=1)
DUE = "{{ data.at | relative }}"


def catalogue(template, locale="en", **action):
    acme = {
        "locale": locale,
        "locales": {locale: {"strings": {"due": "due {{ at | relative }}"}}},
        "templates": {
            "t": {"subject": "s"} | template,
            "list": {"subject": "{{ time | relative }}", "body": "{% for e in data.events %}{{ e.body }};{% endfor %}"},
        },
        "rules": {"name": "r", "notify": {"channel": "email", "address": "a@example.com", "template": "t"} | action},
    }
    return checked({"providers": {"sim": {"type": "simulated"}}, "tenants": {"acme": acme}})[0].catalogue()


def routed(catalogue, hours=5, **data):
    about = event(id=f"e{hours}", data={"at": (NOW + hours * HOUR).isoformat()} | data)
    [delivery] = decide(catalogue, State(), about, NOW).deliveries
    return delivery


def sent(delivery, after):
    stored = msgspec.msgpack.decode(msgspec.msgpack.encode(delivery.message), type=Message)
    return as_of(stored.content, NOW + after)


@pytest.mark.parametrize(
    ("body", "expected"),
    {
        DUE: "in 2 hours",
        "{{ data.at | relative | capitalize }}, {{ data.at | relative | upper }}": "In 2 hours, IN 2 HOURS",
        "{{ data.at | relative | title }}": "In 2 Hours",
        "{{ t('due', at=data.at) }}": "due in 2 hours",
        "{% set x %}" + DUE + "{% endset %}{{ x }}": "in 2 hours",
        DUE + ", and not {{ data.text }}": "in 2 hours, and not in 5 hours",
        "{{ time | relative }}, {{ data.at | relative(time) }}": "3 hours ago, in 5 hours",
        "{{ data.at | relative | replace('in ', '') }}": "5 hours",
        "{{ data.at | relative if 'hours' in data.at | relative else data.text | relative }}": "in 5 hours",
        "{{ data.at | relative | replace('in ', '') | duration }}": "5 hours",
    }.items(),
)
def test_a_message_that_has_waited_three_hours(body, expected):
    delivery = routed(catalogue({"body": body}), text="in 5 hours")
    assert plain(sent(delivery, 3 * HOUR).body) == expected
    assert sent(delivery, timedelta(seconds=2)).parts == delivery.message.content.parts


def test_each_part_is_in_its_readers_language_and_the_time_stays_a_value():
    template = {"subject": f"*{DUE}*", "body": "{{ '2027-01-02' | relative }}", "html": f"<b>{DUE}</b>"}
    content = sent(routed(catalogue(template, "de")), 48 * HOUR)
    assert (content.subject, plain(content.body)) == (("*", "vor 2 Tagen", "*"), "vor 1 Tag")
    assert content.html == "<b>vor 2 Tagen</b>"


def test_an_events_text_that_spells_a_mark_stays_as_it_is():
    mark = plain(routed(catalogue({"body": DUE})).message.content.marked.body)
    for body in ("{{ data.text }}", DUE + " {{ data.text }}"):
        content = sent(routed(catalogue({"subject": DUE, "body": body}), text=mark), 3 * HOUR)
        assert (plain(content.subject), plain(content.body)[-len(mark) :]) == ("in 2 hours", mark)


def test_only_a_part_that_uses_it_is_stored_twice():
    message = routed(catalogue({"subject": DUE, "body": "{{ data.text }}"}), text="x" * 10_000).message
    assert 10_000 < message.size < len(msgspec.msgpack.encode(message)) < 11_000


def test_a_message_without_it_is_stored_as_before():
    content = routed(catalogue({"body": "{{ data.at | datetime }}"})).message.content
    assert msgspec.to_builtins(content).keys() == {"subject", "body"}


@pytest.mark.parametrize(
    ("digest", "hours", "expected"),
    [
        ({}, [5], "in {} hours"),
        ({}, [5, 9], "s\nin {} hours\n\ns\nin {} hours"),
        ({"template": "list"}, [5, 9], "in {} hours;in {} hours;"),
    ],
)
def test_a_digest_counts_when_it_closes_and_again_when_it_is_sent(digest, hours, expected):
    gathering = catalogue({"body": DUE}, digest={"window": "1h"} | digest)
    items = [DigestItem(bytes([n]), NOW, d := routed(gathering, n), d.event) for n in hours]
    [delivery] = decide(gathering, State(), Closing("ab" * 16, items, len(items)), NOW + HOUR).deliveries
    assert plain(delivery.message.content.body) == expected.format(4, 8)
    assert plain(sent(delivery, 3 * HOUR).body) == expected.format(2, 6)
    assert not digest or plain(sent(delivery, 3 * HOUR).subject) == "2 hours ago"
