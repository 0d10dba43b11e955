import asyncio
import re
from datetime import UTC, date, datetime, timedelta
from html import unescape
from secrets import token_hex
from zoneinfo import ZoneInfo

import pytest
from playwright.async_api import expect

from tests.harness.console import MARKUP, PHONE, browsing, signed_in
from tocsin.domain.incidents.records import Happening
from tocsin.domain.sections import Section
from tocsin.domain.selector_text import selector_fields, selector_words, split_words
from tocsin.operations.silences import list_controls
from tocsin.schema.incidents import EntryReport
from tocsin.schema.on_call import CoverReport, ShiftReport
from tocsin.schema.requests import Paging
from tocsin.web.console.incident_words import timeline_of, told
from tocsin.web.console.shift_calendar import days_of, midnights

SET_HIDDEN = """hidden => {
    Object.defineProperty(document, "hidden", {value: hidden, configurable: true});
    document.dispatchEvent(new Event("visibilitychange"));
}"""


@pytest.fixture
def paging(config):
    steps = [{"notify": {"schedule": "primary"}, "wait": "10m"}, {"notify": ["bo", "cy"]}]
    config["tenants"]["acme"] = {
        "timezone": "Europe/London",
        "people": {name: {"email": f"{name}@example.com"} for name in ("ada", "bo", "cy")},
        "templates": {"down": {"subject": "{{ data.title }}", "body": "Down: {{ data.title }}"}},
        "schedules": {
            "primary": {"layers": {"people": ["ada", "bo", "cy"], "rotate": "daily", "starts_at": "2024-01-01 09:00"}},
            "office": {"layers": {"people": ["cy"], "during": "mon-fri 09:00-17:00"}, "allow_gaps": True},
        },
        "policies": {"night": {"steps": steps, "template": "down"}},
        "storm_breakers": {"hosts": {"match": {"kind": "host.*"}, "limit": 2, "per": "10m", "key": "{{ data.site }}"}},
        "rules": [
            {"name": "databases", "match": {"kind": "db.*"}, "escalate": "night"},
            {"name": "hosts", "match": {"kind": "host.*"}, "notify": {"channel": "email", "person": "ada"}},
        ],
    }
    return config


async def fire(stack, key, severity="critical", **more):
    await stack.publish("db.down", {"id": token_hex(8)}, key=key, severity=severity, resource=key, **more)


async def controls(stack, section):
    return (await list_controls(await stack.call("acme"), section, (), (), Paging())).items


async def test_a_night_on_call(stack, paging):
    await stack.start(paging)
    async with browsing(stack, "operator", "content") as console:
        page, dialog = console.page, console.page.locator("dialog[open]")
        await console.open("/incidents")
        await console.shows("Nothing is open")
        await fire(stack, f"db-1 {MARKUP}", scope="north")
        await fire(stack, "db-2", "warning")
        await fire(stack, "db-3", "error")
        await expect(page).to_have_title("(3) Incidents · Tocsin")
        rows = page.locator(".worklist > li")
        await expect(rows.first).to_contain_text(MARKUP)

        await page.set_viewport_size(PHONE)
        await console.press("Acknowledge")
        await expect(page.get_by_label("Acting as")).to_be_focused()
        await page.get_by_label("Acting as").fill("ada")
        await console.press("Acknowledge")
        await expect(page).to_have_title("(2) Incidents · Tocsin")
        await expect(rows.last).to_contain_text("Acknowledged by ada")
        await console.press("Snooze", rows.first)
        await console.press("Snooze", dialog)
        await expect(rows.nth(1)).to_contain_text("Snoozed until")
        await console.check("worklist")

        await console.press("Note", rows.last)
        await dialog.get_by_label("Note").fill(f"Looking\n{MARKUP}")
        await page.evaluate(SET_HIDDEN, True)
        await fire(stack, "db-4", id="while-hidden")
        await stack.reaches(1, "deliveries WHERE status = 'sent' AND event_id = 'while-hidden'")
        assert await rows.count() == 3
        await page.evaluate(SET_HIDDEN, False)
        await expect(rows).to_have_count(4)
        await console.press("Add note", dialog)
        await console.shows("was given your note")

        await rows.last.get_by_role("link").click()
        await console.press("Escalate")
        await console.press("Page the next step", dialog)
        await console.shows("Paged bo by email, cy by email")
        await console.press("Reassign")
        await dialog.get_by_label("Page", exact=True).fill("bob")
        await console.press("Reassign", dialog)
        await expect(dialog.get_by_role("alert")).to_contain_text("bob")
        await dialog.get_by_label("Page", exact=True).fill("bo, schedule:primary,")
        await console.press("Reassign", dialog)
        await console.shows("Reassigned by ada to bo, the schedule primary")
        await expect(page.locator(".timeline")).to_contain_text(f"Looking\n{MARKUP}")
        await expect(page.get_by_role("table")).to_contain_text("sent")
        await console.check("incident")

        await page.get_by_role("link", name="Silence", exact=True).click()
        await page.get_by_label("Comment").fill(MARKUP)
        await console.press("Add silence")
        await console.shows("The silence is active")
        [made] = await controls(stack, Section.SILENCES)
        assert made.match == {"kind": ["db.down"], "scope": ["north"], "key": [f"db-1 {MARKUP}"]}
        await console.press("+4 h")
        await console.shows("was extended")
        [extended] = await controls(stack, Section.SILENCES)
        assert extended.ends_at - made.ends_at == timedelta(hours=4)
        await page.get_by_text("New silence").click()
        await console.check("silences")
        await console.press("End")
        await console.shows("Nothing is silenced")

        await console.open("/on-call")
        await console.press("Override")
        await dialog.get_by_label("Schedule").select_option("office")
        await dialog.get_by_label("Who is on call", exact=True).fill("bo")
        await dialog.get_by_label("Or until").fill(f"{stack.clock.now() + timedelta(days=2):%Y-%m-%d}T20:00")
        await dialog.get_by_label("Comment").fill(MARKUP)
        await console.press("Add override", dialog)
        await expect(page.locator(".who").first).to_have_text("bo")
        office = page.get_by_role("region", name="Shifts of office")
        for text in ("Times in Europe/London", "00:00\N{EN DASH}20:00 bo (override)", "20:00\N{EN DASH}24:00 Nobody"):
            await expect(office).to_contain_text(text)
        await console.check("on-call")
        await console.press("End")
        await console.shows("None is in force")

        await console.open("/incidents/new")
        await page.get_by_label("Title").fill(MARKUP)
        await page.get_by_label("Page", exact=True).fill("cy")
        await console.press("Raise incident")
        await console.shows("Opened as critical by ada")
        await console.press("Resolve")
        await console.press("Resolve", dialog)
        await console.shows("Resolved by ada")

        await console.open("/incidents")
        await stack.sql("DELETE FROM sign_ins")
        await page.evaluate(SET_HIDDEN, False)
        await console.shows("your sign-in has ended")


async def test_each_reader_sees_and_does_only_what_is_theirs(stack, paging):
    await stack.start(paging)
    viewer, north = await signed_in(stack, "viewer"), await signed_in(stack, "operator", scopes=["north"], person="bo")
    operator = await signed_in(stack, "operator", "content", person="ada")
    waiting = asyncio.create_task(viewer.get("/console/incidents/changes?after=0"))
    await fire(stack, "db-secret", scope="south")
    await stack.publish_all("host.down", ({"id": str(n), "data": {"site": MARKUP}} for n in range(4)))
    assert (await waiting).json() == {"changed": True}
    await stack.routed()
    [(id,)] = await stack.sql("SELECT id FROM incidents")

    paths = ("/incidents", "/incidents?status=all", "/on-call", "/silences", "/overrides", "/storms")
    for client, path in [
        *((client, path) for client in (viewer, north) for path in paths),
        (viewer, f"/incidents/{id}"),
    ]:
        page = await client.get(f"/console{path}")
        assert (path, page.status_code, "db-secret" in page.text, "onerror" in page.text) == (path, 200, False, False)
    assert await stack.count("audit WHERE action = 'content.read'") == 0
    assert id not in (await north.get("/console/incidents")).text
    assert id not in (await operator.get("/console/incidents?scope=north")).text
    assert not (await north.get("/console/incidents/changes?after=0&at_once=1")).json()["changed"]
    assert (await north.act(f"/incidents/{id}/acknowledge")).status_code == 404
    assert (await north.act("/silences", match="db.*")).status_code == 403

    storms = (await operator.get("/console/storms")).text
    assert MARKUP in unescape(storms)
    assert "<b id=injected>" not in storms
    [end_storm] = re.findall(r'action="/console(/storms/\w+/end)"', unescape(storms))
    verbs = ("acknowledge", "resolve", "snooze", "note", "escalate", "reassign", "stop")
    for path in (
        *(f"/incidents/{id}/{verb}" for verb in verbs),
        *("/incidents/new", "/on-call/overrides", "/on-call/swaps", "/on-call/overrides/x/end", end_storm),
        *(f"/{section}{verb}" for section in ("silences", "overrides") for verb in ("", "/extend", "/end")),
    ):
        assert (path, (await viewer.act(path)).status_code) == (path, 403)

    async def says(path, **fields):
        answer = (await operator.act(path, **fields)).json()
        return answer.get("message") or answer["detail"]

    assert await says(end_storm) == "The storm has ended."
    assert "No storm is under way" in (await operator.get("/console/storms")).text
    assert "was stopped" in await says(f"/incidents/{id}/stop")
    assert "was acknowledged" in await says(f"/incidents/{id}/acknowledge")
    assert "already acknowledged by ada" in await says(f"/incidents/{id}/acknowledge")
    assert "swapped" in await says("/on-call/swaps", schedule="primary", person="ada", **{"with": "bo"})
    assert (await says("/silences", match="db.* env!=a|b")).startswith("match: env!=a|b: for several values")
    assert "is active" in await says("/overrides", match="'host=~db-\\d+'", bypass=["throttles", "digests"])
    [made] = await controls(stack, Section.OVERRIDES)
    assert (made.match, made.bypass) == ({"matchers": ["host=~db-\\d+"]}, ["throttles", "digests"])
    assert made.author == "console:ada"
    assert "by console:ada" in (await viewer.get("/console/on-call")).text
    twice = [await operator.act("/overrides/extend", name=made.name, revision=made.revision, by="1h") for _ in "12"]
    assert [answer.status_code for answer in twice] == [200, 412]
    assert "has ended" in await says("/overrides/end", name=made.name)
    for path in ("/on-call?start=9999-12-31", "/on-call?zone=Mars", "/on-call?days=9", "/incidents/changes?after=-1"):
        assert (path, (await operator.get(f"/console{path}")).status_code) == (path, 422)
    assert "Times in Asia/Tokyo" in unescape((await viewer.get("/console/on-call?zone=Asia/Tokyo&days=28")).text)


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("disk.*  'host=~db-\\d+'\n\"severity<=warning\"", ["kind=disk.*", "severity<=warning", "host=~db-\\d+"]),
        ('{env="prod", site="a b"} team= x!=1', ["env=prod", 'site="a b"', 'team=""', "x!=1"]),
        ("env != 'a b' severity >= error", ["severity>=error", 'env!="a b"']),
    ],
)
def test_matchers_are_typed_as_on_a_command_line_and_can_be_pasted_back(line, words):
    assert list(selector_words(selector_fields(split_words(line)))) == words
    assert selector_fields(split_words(" ".join(words))) == selector_fields(split_words(line))


def test_a_day_on_which_the_clocks_go_back_has_25_hours():
    zone, noon = ZoneInfo("Europe/London"), datetime(2027, 10, 31, 12, tzinfo=UTC)
    start, end = bounds = midnights(date(2027, 10, 31), 1, zone)
    shifts = [ShiftReport("s", ["ada"], start, noon), ShiftReport("s", [], noon, end)]
    [day] = days_of(shifts, [CoverReport(["ada"], noon - timedelta(hours=1), noon)], bounds, zone, noon)
    assert [(s.starts, s.ends, s.width, s.is_override) for s in day.stretches] == [
        ("00:00", "11:00", 48, False),
        ("11:00", "12:00", 4, True),
        ("12:00", "24:00", 48, False),
    ]


def test_every_happening_has_its_own_words_and_a_page_that_did_not_go_says_so():
    def sentence(what, *to):
        return told(EntryReport(1, datetime.now(UTC), what, "open", None, {"to": to})).sentence

    sent = {"person": "ada", "channel": "sms"}
    assert len({sentence(what, sent) for what in Happening}) == len(Happening)
    assert sentence("paged", sent | {"reason": "quiet_hours"}) == "Nothing was sent to ada by sms (quiet hours)"


def test_a_run_of_events_that_joined_is_one_line():
    whats = enumerate(("joined", "acknowledged", "joined", "joined"), 1)
    entries = [EntryReport(n, datetime.now(UTC), what, "open", None, {"firing": n}) for n, what in whats]
    assert [line.sentence for line in timeline_of(entries)] == [
        "2 events joined; 4 firing",
        "Acknowledged",
        "Another event joined; 1 firing",
    ]
