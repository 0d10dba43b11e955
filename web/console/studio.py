"""The studio: lists the catalogue's items, and edits one."""

from fastapi import Response
from fastapi.responses import RedirectResponse

from ...domain.sections import Section
from ...operations import catalogue, providers
from ...schema.catalogue import ItemReport, Precondition
from ...schema.errors import Invalid, NotFound, Stale
from .pages import Pages
from .studio_drafts import NAME, Draft, drafted
from .studio_samples import sample_event
from .studio_sections import TABS, Layout, layout_of
from .studio_text import difference, to_form
from .visit import Done, View, Visit

pages = Pages()

_NEW = "0"  # the revision of an item that does not exist


@pages.page("/studio")
async def first_tab(visit: Visit) -> Response:
    catalogue.list_items.check(visit.call)
    return RedirectResponse(visit.url("/studio/rules"), 303)


@pages.page("/studio/{section}")
async def listing(visit: Visit) -> View:
    layout = layout_of(visit)
    page = await catalogue.list_items(visit.call, layout.section, visit.paging(), visit.text("search") or "")
    return View("studio/list.html", "Studio", {"tabs": TABS, "layout": layout, "page": page})


@pages.page("/studio/{section}/item")
async def editor(visit: Visit) -> View:
    layout = layout_of(visit)
    item = await catalogue.show_item(visit.call, layout.section, visit.required("name"))
    return await _editor(visit, layout, item.name, item, item)


@pages.page("/studio/{section}/new")
async def new_item(visit: Visit) -> View:
    layout, copied = layout_of(visit), visit.text("copy")
    catalogue.put_item.check(visit.call)
    original = await catalogue.show_item(visit.call, layout.section, copied) if copied else None
    return await _editor(visit, layout, f"New {layout.noun}", None, original)


async def _editor(visit: Visit, layout: Layout, title: str, item: ItemReport | None, shown: ItemReport | None) -> View:
    value = dict(shown.value) if shown else {}
    if layout.section is Section.RULES:
        first = {key: value[key] for key in ("match", "when") if key in value}
        value = first | {key: part for key, part in value.items() if key != "name"}
    values = {
        "tabs": TABS,
        "layout": layout,
        "item": item,
        "shown": shown,
        "form": to_form(value, layout.fields),
        "event": await sample_event(visit.call, layout.section, shown.name if shown else "", value),
        "providers": await providers.list_providers(visit.call, only_available=True),
    }
    return View("studio/editor.html", title, values)


@pages.action("/studio/{section}/save")
async def save(visit: Visit) -> View | Done:
    async with drafted(visit, is_saving=True) as draft:
        section, read = draft.layout.section, visit.text("over") or visit.required("revision")
        try:
            saved, _ = await catalogue.put_item(visit.call, section, draft.name, draft.plain, _still_at(read))
        except Stale:
            if visit.text("revision") == _NEW:
                raise Invalid(("name", f"another {draft.layout.noun} is called that")) from None
            return await _conflict(visit, draft)
    location = visit.url(f"/studio/{section}/item", name=draft.name)
    if saved.warnings:  # which are too long for a passing message
        return View("studio/saved.html", "Saved", {"saved": saved, "location": location})
    return Done(
        "Nothing had changed." if str(saved.revision) == read else f"Saved as revision {saved.revision}.", location
    )


async def _conflict(visit: Visit, draft: Draft) -> View:
    """Shows what saving all the same would do to the other editor's version."""
    try:
        theirs = await catalogue.show_item(visit.call, draft.layout.section, draft.name)
    except NotFound:
        return View("studio/conflict.html", "Not saved")
    values = {"layout": draft.layout, "theirs": theirs, "lines": difference(theirs.value, draft.canonical)}
    return View("studio/conflict.html", "Not saved", values)


@pages.action("/studio/{section}/delete")
async def delete(visit: Visit) -> Done:
    layout, name = layout_of(visit), visit.required(NAME)
    try:
        await catalogue.delete_item(visit.call, layout.section, name, _still_at(visit.required("revision")))
    except Stale:
        raise Stale("somebody has changed it since you opened it; reload the page, and look again") from None
    return Done(f"Deleted {name}. A rollback can bring it back.", visit.url(f"/studio/{layout.section}"))


def _still_at(revision: str) -> Precondition:
    return Precondition(none_of=frozenset("*")) if revision == _NEW else Precondition(frozenset([revision]))
