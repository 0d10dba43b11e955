"""Silences and overrides."""

from typing import Annotated

from fastapi import Query, Response

from ...domain.noise.spans import SpanState
from ...domain.sections import Section
from ...operations import silences
from ...operations.calls import Call
from ...schema.reports import Page
from ...schema.silences import ControlReport, NewOverride, NewSilence, OverrideTerms, SilenceTerms
from ..api import Api, Paged
from .catalogue import Conditional, add_route, tagged

api = Api("Silences and overrides")


@api.route("POST /silences", silences.add_control, status=201, gives=ControlReport)
async def add_silence(call: Call, body: NewSilence) -> Response:
    """Make a silence, or a maintenance window."""
    return tagged(await silences.add_control(call, Section.SILENCES, body), 201)


@api.route("POST /overrides", silences.add_control, status=201, gives=ControlReport)
async def add_override(call: Call, body: NewOverride) -> Response:
    """Let some events bypass noise controls for a while."""
    return tagged(await silences.add_control(call, Section.OVERRIDES, body), 201)


@api.route("PATCH /silences/{name:path}", silences.change_control, gives=ControlReport)
async def change_silence(call: Call, name: str, body: SilenceTerms, precondition: Conditional) -> Response:
    return tagged(await silences.change_control(call, Section.SILENCES, name, body, precondition))


@api.route("PATCH /overrides/{name:path}", silences.change_control, gives=ControlReport)
async def change_override(call: Call, name: str, body: OverrideTerms, precondition: Conditional) -> Response:
    return tagged(await silences.change_control(call, Section.OVERRIDES, name, body, precondition))


def _add_routes(section: Section, noun: str) -> None:
    async def list_all(
        call: Call,
        paging: Paged,
        state: Annotated[tuple[SpanState, ...], Query()] = (),
        matcher: Annotated[tuple[str, ...], Query(max_length=20)] = (),
    ) -> Page[ControlReport]:
        return await silences.list_controls(call, section, state, matcher, paging)

    async def show(call: Call, name: str) -> Response:
        return tagged(await silences.show_control(call, section, name))

    async def end(call: Call, name: str) -> Response:
        return tagged(await silences.end_control(call, section, name))

    path = f"/{section}/{{name:path}}"
    add_route(api, f"GET /{section}", silences.list_controls, list_all, f"List {section}")
    add_route(api, f"GET {path}", silences.show_control, show, f"Show {noun}", gives=ControlReport)
    add_route(api, f"POST {path}/end", silences.end_control, end, f"End {noun}", gives=ControlReport)


_add_routes(Section.SILENCES, "silence")
_add_routes(Section.OVERRIDES, "override")
