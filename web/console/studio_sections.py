"""The sections of the catalogue that the studio edits, and how each is laid out."""

from msgspec import Struct

from ...domain.sections import Section
from ...schema.errors import NotFound
from .studio_text import Field
from .visit import Visit


class Layout(Struct, frozen=True):
    section: Section
    noun: str
    purpose: str
    example: str  # of its YAML
    naming: str = "Name"
    fields: tuple[Field, ...] = ()
    has_preview: bool = True


_RULE = """match:
  kind: disk.*
  min_severity: warning
notify:
  - channel: email
    person: ada
"""
_TEMPLATE = """required: [host]
channels:
  sms:
    body: "{{ data.host }} is full"
"""
_PERSON = """contact:
  - push
  - {channel: sms, after: 2m}
"""
_POLICY = """steps:
  - notify: {schedule: primary}
    wait: 10m
  - notify: [ada, bo]
"""
_SCHEDULE = """layers:
  - people: [ada, bo]
    rotate: weekly
    starts_at: 2027-01-04 09:00
"""
_WORDING = (
    Field("subject", "Subject", "Disk full on {{ data.host }}"),
    Field("body", "Body", "It is {{ data.percent }}% used.", rows=5),
    Field("html", "HTML, for email", rows=2),
)
_CONTACT = (
    Field("name", "Full name"),
    Field("email", "Email"),
    Field("phone", "Phone", "+447700900123"),
    Field("timezone", "Time zone", "The tenant's"),
    Field("locale", "Locale", "The tenant's"),
    Field("chat", "Chat address"),
)
_LAYOUTS = (
    Layout(Section.RULES, "rule", "A rule says who is told of which events.", _RULE),
    Layout(Section.TEMPLATES, "template", "A template words a message.", _TEMPLATE, "Code", _WORDING),
    Layout(Section.PEOPLE, "person", "A person has addresses, and an order of contact.", _PERSON, "ID", _CONTACT),
    Layout(Section.POLICIES, "policy", "A policy pages one step after another until somebody answers.", _POLICY),
    Layout(Section.SCHEDULES, "schedule", "A schedule says who is on call, and when.", _SCHEDULE, has_preview=False),
    Layout(Section.GROUPS, "group", "A group holds people and other groups.", "people: [ada, bo]\n", has_preview=False),
    Layout(
        Section.DESTINATIONS,
        "destination",
        "A destination is an address with a name, such as a chat room.",
        'channel: chat\naddress: "#ops"\n',
        has_preview=False,
    ),
)
LAYOUTS = {str(layout.section): layout for layout in _LAYOUTS}
TABS = [(name.capitalize(), f"/studio/{name}") for name in (*LAYOUTS, "revisions")]


def layout_of(visit: Visit) -> Layout:
    if (layout := LAYOUTS.get(visit.path("section"))) is None:
        raise NotFound("the console has no such page")
    return layout
