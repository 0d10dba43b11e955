import html
import json
import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from playwright.async_api import expect

from tests.harness.console import MARKUP, browsing, signed_in
from tests.harness.waiting import eventually
from tocsin.web.console.studio_sections import LAYOUTS
from tocsin.web.console.studio_text import from_form, to_form

EVENT = '{"kind": "disk.full", "severity": "critical", "data": {"host": "db-1", "percent": 97.50}}'
PAGING = {"match": {"kind": "db.*", "min_severity": "critical"}, "escalate": "night"}


@pytest.fixture
async def api(stack, config, far_end):
    config["providers"]["texts"] = (await far_end("twilio")).settings
    await stack.start(config)
    api = await stack.api("editor")
    for path, item in {
        "people/bo": {"name": MARKUP, "email": "bo@example.com", "phone": "+447700900124", "scopes": ["north"]},
        "policies/night": {"steps": [{"notify": {"person": "bo", "channel": "email"}, "wait": "10m"}]},
        "rules/databases": PAGING,
    }.items():
        (await api.put(f"/v1/{path}", json=item)).raise_for_status()
    return api


async def test_an_editor_drafts_tries_saves_and_rolls_back(stack, api, mail, hooks):
    await stack.publish("db.down", id=MARKUP, severity="critical", key="db-1")
    await stack.settled()
    async with browsing(stack, "editor", "content") as console:
        page, field = console.page, lambda label: console.page.get_by_label(label)
        preview = page.locator("#preview")

        await console.open("/studio/templates/item?name=disk-full")
        await console.shows("The configuration file declares this template")
        await expect(field("Subject")).not_to_be_editable()
        await expect(preview).to_contain_text("Disk full on sample-host")
        await page.get_by_role("link", name="Copy").click()
        await field("Sample event").fill(EVENT.replace('"db-1"', json.dumps(MARKUP)))
        await field("Body").fill("{{ data.percent }")
        await expect(field("Body")).to_have_attribute("aria-invalid", "true")
        await field("Body").fill("{{ data.percent }}% used ✓" + " and rising" * 50)
        await preview.get_by_role("button", name="sms cut").click()
        await expect(preview.locator("[data-of=sms]")).to_contain_text("segments in UCS-2, because of U+2713")

        outside = hooks.url()
        await field("Body").fill("{{ data.percent }}% used")
        await field("HTML, for email").fill(
            f'<p style="color: rgb(200, 0, 0)">{{{{ data.host }}}}</p><img src="{outside}">'
            f'<link rel="preconnect" href="{outside}"><script>document.body.remove()</script>'
        )
        await console.press("email")
        shown = page.frame_locator("iframe").locator("p")
        await expect(shown).to_have_text(MARKUP)
        await expect(shown).to_have_css("color", "rgb(200, 0, 0)")
        await console.check("studio-template")
        await console.press("Test send")
        await field("Through").select_option("email mail")
        await field("To the address").fill("cy@example.com")
        await console.press("Send")
        await console.shows("Accepted by mail")
        assert (mail.mails[-1].recipients, mail.mails[-1].text()) == (["cy@example.com"], "97.50% used")

        asked = []
        page.once("dialog", lambda dialog: asked.append(dialog.type) or dialog.dismiss())
        await page.get_by_role("link", name="Rules").click(no_wait_after=True)
        assert await eventually(lambda: asked) == ["beforeunload"]
        console.faults.remove("alert")
        await console.press("Save")
        await console.shows("Saved as revision 5")
        await expect(preview).to_contain_text("97.50% used")

        await console.open("/studio/rules")
        await field("Name").fill("DATA")
        await console.press("Filter")
        await expect(page.locator("tbody th")).to_have_text(["databases"])
        await page.get_by_role("link", name="databases").click()
        await expect(preview).to_contain_text("[CRITICAL] db.sample")
        await field("Settings").fill("match: {kind: db.*}\nescalate: nihgt")
        await console.press("Save")
        await expect(page.locator("#draft .problem")).to_contain_text("line 2, escalate: unknown policy 'nihgt'")
        await field("Settings").fill("match: {kind: db.*, labels: {env: live}}\nescalate: night")
        await console.press("Simulate")
        await expect(page.locator("#simulate")).to_contain_text("label env does not match")
        await console.press("Fit to the draft")
        await expect(page.locator("#simulate")).to_contain_text("email page to bo")
        await console.press("Backtest")
        await console.press("Run")
        await console.shows("1 page would be lost")
        await api.put("/v1/rules/databases", json=PAGING | {"ttl": "1h"})
        await console.press("Save")
        await console.shows("somebody else has changed this")
        await console.check("studio-rule")
        await console.press("Save over theirs")
        await console.shows("Saved as revision 7")

        await console.open("/studio/templates/item?name=disk-full-copy")
        await console.press("Delete")
        await console.shows("Deleted disk-full-copy")
        await console.open("/studio/revisions")
        await page.get_by_role("link", name="Revision 5").click()
        await console.press("Roll back to here")
        await expect(page.locator("#rollback del")).to_contain_text(["env: [live]"])
        await console.check("studio-rollback")
        await console.press("Roll back")
        await console.shows("Rolled back to 5, as revision 9")
        assert hooks.connections == 0
        console.faults[:] = [fault for fault in console.faults if outside not in fault]  # which the frame refused
    assert (await api.get("/v1/rules/databases")).json()["value"]["match"] == {
        "kind": ["db.*"],
        "min_severity": "critical",
    }
    assert (await api.get("/v1/templates/disk-full-copy")).status_code == 200


async def test_drafts_need_an_editor_and_saves_the_revision_that_was_read(stack, config, api, mail):
    editor = await signed_in(stack, "editor")
    form = {"item": "bo", "revision": "2", "email": "new@example.com", "event": EVENT, "since": "1d", "latest": "4"}
    form |= {"through": "email mail", "to": "cy@example.com"}
    actions = [f"/people/{name}" for name in ("save", "delete", "sample", "preview", "simulate", "send", "backtest")]
    for other in (await signed_in(stack, "operator", "content"), await signed_in(stack, "editor", scopes=["north"])):
        for path in (*actions, "/email", "/revisions/2/plan", "/revisions/2/rollback"):
            assert (path, (await other.act(f"/studio{path}", **form)).status_code) == (path, 403)
        for path in ("", "/people", "/people/new", "/people/item?name=bo", "/revisions", "/revisions/2"):
            assert (path, (await other.get(f"/console/studio{path}")).status_code) == (path, 403)

    changes = [{"section": "templates", "name": "disk-full", "value": {"subject": "Draft", "body": "Unsaved"}}]
    message = {"template": "disk-full", "channels": ["email"], "changes": changes}
    operator, limited = await stack.api("operator"), await stack.api("editor", kinds=["disk"])
    for path, body in {
        "preview": message,
        "providers/mail/test": {"to": "cy@example.com", "message": message},
        "simulate/changes": {"event": json.loads(EVENT), "changes": changes},
    }.items():
        answers = [(await client.post(f"/v1/{path}", json=body)).status_code for client in (operator, limited, api)]
        assert (path, answers) == (path, [403, 403, 200])
    assert [each.text() for each in mail.mails] == ["Unsaved"]

    async def refusal(path, **fields):
        return (await editor.act(f"/studio{path}", **form | fields)).json()["detail"]

    assert await refusal("/people/save", revision="0") == "item: another person is called that"
    assert "only the file" in await refusal("/people/save", item="ada", revision="1")
    assert (await refusal("/people/save", phone="12")).startswith("phone: ")
    assert (await refusal("/people/preview", settings="\nscopes: [a")).startswith("settings: line ")
    assert "line 2, contcat: unknown key" in await refusal("/people/preview", settings="\ncontcat: sms")
    assert "also given" in await refusal("/people/save", settings="email: bo@example.com")
    assert (await refusal("/people/simulate", event="{")).startswith("event: ")
    assert "this would break" in await refusal("/people/delete")
    assert "changed it since" in await refusal("/people/delete", revision="1")
    assert "changed since" in await refusal("/revisions/2/rollback", latest="3")
    assert "Not saved" in (await editor.act("/studio/people/save", **form | {"revision": "1"})).text
    assert (await api.get("/v1/people/bo")).json()["revision"] == 2

    assert (await editor.act("/studio/people/save", **form)).json()["message"] == "Saved as revision 5."
    assert (await api.get("/v1/people/bo")).json()["value"] == {"email": "new@example.com"}
    first = (await api.get("/v1/people?search=&limit=1")).json()
    second = (await api.get("/v1/people", params={"search": "", "limit": 1, "cursor": first["next"]})).json()
    assert [page["items"][0]["name"] for page in (first, second)] + [second["next"]] == ["ada", "bo", None]
    difference = (await editor.get("/console/studio/revisions/5")).text
    assert "<img src=x" not in difference
    assert html.unescape(re.search("<ins.*?>(.*)</ins>", difference)[1]) == "email: new@example.com"
    for section in LAYOUTS:
        for path in (section, f"{section}/new"):
            assert (path, (await editor.get(f"/console/studio/{path}")).status_code) == (path, 200)

    notify = {"channel": "email", "person": "ada"}
    rules = [{"name": f"far{n}", "match": {"kind": f"far{n}"}, "notify": notify} for n in range(120)]
    config["tenants"]["acme"]["rules"] = [*rules, {"name": "near", "match": {"scope": "south"}, "notify": notify}]
    system = await stack.api("admin", tenant="system")
    (await system.post("/v1/apply", content=json.dumps(config))).raise_for_status()
    misses = (await editor.act("/studio/people/simulate", **form)).text.partition("Others that do not match")[2]
    assert re.findall(r"<b>(near|far\d+)</b>", misses) == ["near", *(f"far{n}" for n in range(99))]
    assert "And 22 more." in misses


AWKWARD = [
    "\n",
    "\r",
    " ",
    "\t",
    "\0",
    "\x85",
    "\u2028",
    "\ufeff",
    "${A}",
    "$${A}",
    "null",
    "007",
    ": ",
    "#",
    "'",
    "é😀",
]
TEXTS = st.lists(st.sampled_from(AWKWARD) | st.text(max_size=3), max_size=5).map("".join)


@settings(max_examples=150)
@given(
    st.fixed_dictionaries({"subject": TEXTS, "body": TEXTS, "a": st.lists(TEXTS), "b": st.dictionaries(TEXTS, TEXTS)})
)
def test_the_form_gives_an_item_back_as_it_was(item):
    fields = LAYOUTS["templates"].fields
    posted = {name: re.sub("\r\n?|\n", "\r\n", text) for name, text in to_form(item, fields).items()}
    assert from_form(posted, fields)[0] == item
