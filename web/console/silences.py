"""Silences, overrides of the noise controls, and storms."""

from typing import Any

from ...domain.access import Right
from ...domain.durations import parse_duration
from ...domain.noise.controls import Control
from ...domain.noise.spans import SpanState
from ...domain.sections import Section
from ...domain.selector_text import selector_fields, selector_words, split_words
from ...operations import silences, storms
from ...operations.on_call import own_tenant
from ...operations.worklist import show_incident
from ...schema.catalogue import Precondition
from ...schema.errors import Conflict, Invalid, read_field
from ...schema.silences import ControlReport, NewOverride, NewSilence, Terms
from .form_bodies import body_of, with_warnings
from .pages import Pages
from .visit import Done, View, Visit

pages = Pages()

_TERMS = ("starts_at", "ends_at", "for", "comment")
_LONGEST_MATCH = 10_000


def _declare(section: Section) -> None:
    noun = section.removesuffix("s")

    @pages.page(f"/{section}")
    async def listing(visit: Visit) -> View:
        call, values = visit.call, dict[str, Any](section=section, noun=noun)
        if call.caller.may(Right.OPERATE):
            states = [state] if (state := visit.choice("state", SpanState)) else []
            page = await silences.list_controls(call, section, states, _words(visit, "matcher"), visit.paging())
            _, tenant = await own_tenant(call)
            values |= {"page": page.map(_row), "zone": tenant.timezone, "bypassable": list(Control)}
            values["match"] = visit.text("match") or await _match_of_incident(visit)
        return View("silences/controls.html", section.capitalize(), values)

    @pages.action(f"/{section}")
    async def add(visit: Visit) -> Done:
        silences.add_control.check(visit.call)
        made = await silences.add_control(visit.call, section, _wanted(visit, section))
        return Done(with_warnings(f"The {noun} is {made.state}.", made.warnings), visit.url(f"/{section}"))

    @pages.action(f"/{section}/extend")
    async def extend(visit: Visit) -> Done:
        """The revision is the page's, so that two people who both add an hour do not add two."""
        silences.change_control.check(visit.call)
        name, more = visit.required("name"), read_field("by", parse_duration, visit.required("by"))
        if (ends_at := (await silences.show_control(visit.call, section, name)).ends_at) is None:
            raise Conflict("it has no end")
        terms, seen = Terms(ends_at=(ends_at + more).isoformat()), frozenset([visit.required("revision")])
        changed = await silences.change_control(visit.call, section, name, terms, Precondition(seen))
        return Done(with_warnings(f"The {noun} was extended.", changed.warnings))

    @pages.action(f"/{section}/end")
    async def end(visit: Visit) -> Done:
        silences.end_control.check(visit.call)
        await silences.end_control(visit.call, section, visit.required("name"))
        return Done(f"The {noun} has ended.")


_declare(Section.SILENCES)
_declare(Section.OVERRIDES)


@pages.page("/storms")
async def list_storms(visit: Visit) -> View:
    caller = visit.call.caller
    page = None if caller.is_limited else await storms.list_storms(visit.call, visit.paging(), reveal=False)
    if page and page.items and caller.may(Right.REVEAL):  # reading is audited, and mostly there is nothing to read
        page = await storms.list_storms(visit.call, visit.paging(), reveal=True)
    return View("silences/storms.html", "Storms", {"page": page})


@pages.action("/storms/{id}/end")
async def end_storm(visit: Visit) -> Done:
    await storms.end_storm(visit.call, visit.path("id"))
    return Done("The storm has ended.")


def _row(report: ControlReport) -> dict[str, Any]:
    return {"report": report, "words": list(selector_words(report.match)), "terms": report.terms}


def _words(visit: Visit, field: str) -> list[str]:
    if len(line := visit.text(field) or "") > _LONGEST_MATCH:
        raise Invalid((field, f"can have {_LONGEST_MATCH} characters"))
    words = split_words(line)
    for word in words:
        try:
            selector_fields([word])
        except ValueError as error:
            raise Invalid((field, f"{word}: {error}")) from None
    return words


def _wanted(visit: Visit, section: Section) -> NewSilence | NewOverride:
    match = selector_fields(_words(visit, "match"))
    if section is Section.OVERRIDES:
        return body_of(visit, NewOverride, *_TERMS, match=match, bypass=visit.fields.getlist("bypass"))
    during = [period.strip() for period in (visit.text("during") or "").split(";") if period.strip()]
    return body_of(visit, NewSilence, *_TERMS, match=match, during=during, everything="everything" in visit.fields)


async def _match_of_incident(visit: Visit) -> str | None:
    """Its keys are content, so they are looked up here and never put in a link."""
    if (id := visit.text("incident")) is None:
        return None
    incident = await show_incident(visit.call, id, reveal=visit.call.caller.may(Right.REVEAL))
    keys = incident.keys if incident.keys and len(incident.keys) == incident.firing else []
    resources = [incident.resource] if incident.resource and not keys and incident.firing <= 1 else []
    scopes = [incident.scope] if incident.scope else []
    return " ".join(selector_words({"kind": [incident.kind], "scope": scopes, "resource": resources, "key": keys}))
