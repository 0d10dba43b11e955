"""The catalogue: its items, their history, and files of them."""

import re
from typing import Annotated, Any

from fastapi import Depends, Header, Response

from ...domain.items import MODELS, WHOLE
from ...domain.reasons import Refusal
from ...domain.sections import EDITABLE, Section
from ...operations import catalogue, configuration, people, revisions
from ...operations.calls import Call, Operation
from ...schema.catalogue import ChangeReport, Edit, ItemReport, OneDevice, Precondition
from ...schema.errors import TooLarge
from ...schema.events import read_json
from ...schema.reports import Page
from ...schema.silences import ControlReport, SavedItem
from ..api import Api, Handler, Paged, respond
from ..problems import Malformed

api = Api("Catalogue")

MAX_ITEM_BYTES = 1024 * 1024

_TEXT = {"type": "string"}


async def _precondition(
    if_match: Annotated[str | None, Header()] = None, if_none_match: Annotated[str | None, Header()] = None
) -> Precondition:
    return Precondition(None if if_match is None else _tags(if_match), _tags(if_none_match or ""))


def _tags(header: str) -> frozenset[str]:
    """A proxy that compresses makes tags weak, and they still name the same revision."""
    return frozenset(re.findall(r'[^\s,"]+', header.replace("W/", "")))


Conditional = Annotated[Precondition, Depends(_precondition)]


async def _from_path(name: str) -> str:
    return name


async def _whole() -> str:
    return WHOLE


def _add_routes(section: Section, noun: str) -> None:
    is_single = section is Section.PROVIDER_PREFERENCES
    path, name_of = (f"/{section}", _whole) if is_single else (f"/{section}/{{name:path}}", _from_path)

    async def list_all(call: Call, paging: Paged, search: str | None = None) -> Page[ItemReport]:
        return await catalogue.list_items(call, section, paging, search)

    async def show(call: Call, item: Annotated[str, Depends(name_of)], precondition: Conditional) -> Response:
        report = await catalogue.show_item(call, section, item)
        if precondition.rules_out(report.revision):
            return respond(None, 304, _etag(report))
        precondition.check(report.revision)
        return tagged(report)

    async def put(
        call: Call, item: Annotated[str, Depends(name_of)], body: bytes, precondition: Conditional
    ) -> Response:
        report, is_new = await catalogue.put_item(call, section, item, _plain(body), precondition)
        return tagged(report, 201 if is_new else 200)

    async def delete(call: Call, item: Annotated[str, Depends(name_of)], precondition: Conditional) -> None:
        await catalogue.delete_item(call, section, item, precondition)

    if not is_single:
        add_route(api, f"GET /{section}", catalogue.list_items, list_all, f"List {section}")
    add_route(api, f"GET {path}", catalogue.show_item, show, f"Show {noun}", gives=ItemReport)
    takes = {"application/json": MODELS[section]}
    add_route(api, f"PUT {path}", catalogue.put_item, put, f"Put {noun}", takes=takes, gives=SavedItem)
    add_route(api, f"DELETE {path}", catalogue.delete_item, delete, f"Delete {noun}", status=204)


def add_route(
    api: Api, route: str, operation: Operation[..., Any], handler: Handler, summary: str, **options: Any
) -> None:
    handler.__name__, handler.__doc__ = summary.lower().replace(" ", "_"), summary
    api.route(route, operation, **options)(handler)


def _plain(body: bytes) -> Any:
    if len(body) > MAX_ITEM_BYTES:
        raise TooLarge(f"an item is at most {MAX_ITEM_BYTES} bytes")
    try:
        return read_json(body.removeprefix(b"\xef\xbb\xbf"))
    except Refusal as refusal:
        raise Malformed(refusal.detail) from None


def _etag(report: ItemReport | ControlReport) -> dict[str, str]:
    return {"etag": f'"{report.revision}"'}


def tagged(report: ItemReport | ControlReport, status: int = 200) -> Response:
    return respond(report, status, _etag(report))


for section, called in EDITABLE.items():
    _add_routes(section, called.item)


@api.route("POST /people/{name:path}/devices", catalogue.add_device, gives=ItemReport)
async def add_device(call: Call, name: str, body: OneDevice) -> Response:
    return tagged(await catalogue.add_device(call, name, body))


# Not a DELETE with the token in its path, which proxies would log.
@api.route("POST /people/{name:path}/devices/remove", catalogue.remove_device, gives=ItemReport)
async def remove_device(call: Call, name: str, body: OneDevice) -> Response:
    return tagged(await catalogue.remove_device(call, name, body))


@api.route("POST /people/import", people.import_people, takes={"text/csv": _TEXT})
async def import_people(call: Call, body: bytes, encoding: str = "utf-8", dry_run: bool = False) -> Edit:
    return await people.import_people(call, body, encoding, dry_run=dry_run)


api.forward("GET /revisions", revisions.list_revisions)


@api.route("GET /revisions/{revision}/diff", revisions.diff)
async def diff(call: Call, revision: int, paging: Paged, since: int | None = None) -> Page[ChangeReport]:
    return await revisions.diff(call, revision, since, paging)


@api.route("POST /revisions/{revision}/rollback", revisions.roll_back)
async def roll_back(call: Call, revision: int, precondition: Conditional, dry_run: bool = False) -> Edit:
    return await revisions.roll_back(call, revision, precondition, dry_run=dry_run)


@api.route("POST /apply", configuration.apply_file, takes={"application/yaml": _TEXT})
async def apply_file(call: Call, body: bytes, dry_run: bool = False) -> Edit:
    return await configuration.apply_file(call, "body", body, {}, dry_run=dry_run)
