"""Tries the studio's unsaved draft out: preview, simulation, test message and backtest."""

import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import msgspec
from fastapi import Response
from fastapi.responses import HTMLResponse, PlainTextResponse

from ...domain import values
from ...domain.addresses import Channel
from ...domain.addressing import addresses_on
from ...domain.catalogue import Person, Rule
from ...domain.incidents.policies import DEFAULT_CONTACTS, Policy
from ...domain.reasons import Refusal
from ...domain.sections import Section
from ...domain.templates import Template
from ...operations import catalogue, preview, providers, simulation
from ...schema.backtests import BacktestReport, Line, NewBacktest
from ...schema.errors import Invalid, NotFound
from ...schema.events import read_object, trimmed
from ...schema.items import read_value
from ...schema.trials import Preview
from ..routes.backtests import streamed
from .pages import Pages
from .rendering import render
from .studio_drafts import Draft, drafted
from .studio_samples import sample_event
from .visit import View, Visit

pages = Pages()

_MAX_WORDINGS = 8  # templates in one preview
_MAX_MISSED = 100  # rules that a simulation lists as not matching
_OF_AN_INCIDENT = re.compile(r"\b(incident\.\w|ack_url\b)")
_EMAIL_HEADERS = {
    "content-security-policy": "sandbox; default-src 'none'; style-src 'unsafe-inline'; img-src data:; "
    "form-action 'none'; base-uri 'none'; frame-ancestors 'self'",
    "x-dns-prefetch-control": "off",
}
# No policy stops a <link> from opening a connection ahead of time, and a frame could hold one.
_CONNECTING = re.compile(r"<(?=link|iframe)", re.IGNORECASE)

_Use = tuple[str | None, Channel, bool]  # a template, on a channel, and whether as an incident's page


@pages.action("/studio/{section}/preview")
async def show_preview(visit: Visit) -> View:
    async with drafted(visit) as draft:
        if not (wanted := await _previews(visit, draft)):  # the draft is checked all the same
            await preview.preview(visit.call, Preview(channels=[Channel.INBOX], changes=draft.changes))
        shown = [(each.template, await preview.preview(visit.call, each)) for each in wanted[:_MAX_WORDINGS]]
    reports = [msgspec.to_builtins(report) | {"template": code} for code, some in shown for report in some]
    for report in reports:
        report["parts"] = [(name, _laid_out(report["channel"], name, text)) for name, text in report["parts"].items()]
    channels = [channel for channel in Channel if any(report["channel"] == channel for report in reports)]
    about = {"layout": draft.layout, "left_out": max(len(wanted) - _MAX_WORDINGS, 0)}
    return View("studio/preview.html", "Preview", about | {"reports": reports, "channels": channels})


@pages.action("/studio/{section}/sample")
async def fit_sample(visit: Visit) -> Response:
    async with drafted(visit) as draft:
        return PlainTextResponse(await sample_event(visit.call, draft.layout.section, draft.name, draft.canonical))


@pages.action("/studio/email")
async def email_frame(visit: Visit) -> Response:
    """A document of its own, since an email's inline styles need another policy. The sandbox stops its links."""
    catalogue.put_item.check(visit.call)
    html = _CONNECTING.sub("<x-", visit.fields.get("html", ""))
    return HTMLResponse(f'<!doctype html><base target="_blank">{html}', headers=_EMAIL_HEADERS)


@pages.action("/studio/{section}/simulate")
async def simulate(visit: Visit) -> View:
    async with drafted(visit) as draft:
        event, reveal = values.encode(_event(visit)), visit.text("reveal") is not None
        result = await simulation.simulate(visit.call, event, reveal=reveal, changes=draft.changes)
    own = draft.name if draft.layout.section is Section.RULES else None
    shown = [rule for rule in result.rules if rule.matches or rule.name == own]
    missed = [rule for rule in result.rules if not rule.matches and rule.name != own]
    missed.sort(key=lambda rule: rule.why_not == simulation.FOR_OTHER_KINDS)  # the near misses first
    rules = {"shown": shown, "missed": missed[:_MAX_MISSED], "missed_count": len(missed)}
    return View(
        "studio/simulation.html", "Simulation", rules | {"deliveries": result.deliveries, "notes": result.notes}
    )


@pages.action("/studio/{section}/send")
async def send(visit: Visit) -> View:
    async with drafted(visit) as draft:
        channel, _, provider = visit.required("through").partition(" ")
        message = next((each for each in await _previews(visit, draft) if channel in each.channels), None)
        if message is None:
            raise Invalid(("through", f"this {draft.layout.noun} has no message for {channel}"))
        message.channels = [Channel(channel)]
        report = await providers.send_trial(visit.call, provider, visit.required("to"), message)
    return View("studio/sent.html", "Test message", {"report": report})


@pages.action("/studio/{section}/backtest")
async def backtest(visit: Visit) -> Response:
    """JSON Lines as the API's, but the report is ready to show."""

    def shown(line: Line) -> Line | dict[str, str]:
        if not isinstance(line, BacktestReport):
            return line
        page = render(visit, View("studio/backtest.html", "Backtest", {"report": line}))
        return {"type": "report", "html": bytes(page.body).decode()}

    async with drafted(visit) as draft:
        wanted = NewBacktest(since=visit.required("since"), changes=draft.changes)
        encode = msgspec.json.Encoder().encode_lines
        return await streamed(visit.call, visit.request, wanted, lambda lines: encode(map(shown, lines)))


async def _previews(visit: Visit, draft: Draft) -> list[Preview]:
    """One for each template that the draft would use."""
    uses, event = list(_uses(visit, draft, draft.value)), _event(visit)
    if isinstance(draft.value, Rule) and (name := draft.value.escalate):
        with suppress(NotFound):  # which the operation tells, with the line
            policy = await catalogue.show_item(visit.call, Section.POLICIES, name)
            uses += _uses(visit, draft, read_value(Section.POLICIES, name, policy.value))
    person = draft.name if isinstance(draft.value, Person) else visit.text("person")
    locale = None if isinstance(draft.value, Person) else visit.text("language")
    previews: dict[tuple[str | None, bool], Preview] = {}
    for template, channel, is_page in uses:
        new = Preview(
            template=template, event=event, person=person, locale=locale, incident=is_page, changes=draft.changes
        )
        previews.setdefault((template, is_page), new).channels.append(channel)
    return list(previews.values())


def _uses(visit: Visit, draft: Draft, item: Any) -> Iterator[_Use]:
    match item:
        case Template():
            is_page = bool(_OF_AN_INCIDENT.search(values.encode(draft.plain).decode()))
            yield from ((draft.name, channel, is_page) for channel in Channel)
        case Person():
            reached = (channel for channel in Channel if addresses_on(channel, draft.name, item))
            yield from ((visit.text("template"), channel, False) for channel in reached)
        case Rule():
            actions = (action for first in item.notify for action in first.chain)
            yield from ((action.template, action.channel, item.opens_incidents) for action in actions)
        case Policy():
            for target in (target for step in item.steps for target in step.notify):
                channels = [target.channel] if target.channel else [each.channel for each in DEFAULT_CONTACTS]
                yield from ((target.template or item.template, channel, True) for channel in channels)


def _event(visit: Visit) -> dict[str, Any]:
    try:
        return read_object(trimmed(visit.fields.get("event", "").encode()))
    except Refusal as refusal:
        raise Invalid(("event", refusal.detail.replace("the body", "it"))) from None


def _laid_out(channel: str, part: str, text: str) -> str:
    """A provider's JSON comes on one line."""
    if part in ("blocks", "card") or (channel == Channel.WEBHOOK and text.startswith("{")):
        with suppress(msgspec.DecodeError):
            return msgspec.json.format(text)
    return text
