"""Backtests, held against what a real service did."""

import copy
import json
from collections import Counter
from datetime import timedelta

import pytest
import yaml

from tests.harness.waiting import eventually

LEDGER = ("kind", "event_id", "channel", "address", "status", "reason", "rule", "template", "incident")


def rule(kind, **more):
    return {"name": kind, "match": {"kind": f"{kind}.*"}} | more


def email(person, **more):
    return {"channel": "email", "person": person} | more


@pytest.fixture
def config():
    people = {name: {"email": f"{name}@example.com"} for name in ("ada", "bo", "cy", "di")}
    people["di"]["phone"] = "+447700900123"
    steps = [{"notify": name, "wait": "10m"} for name in ("ada", "bo", "cy")]
    acme = {
        "people": people,
        "policies": {"night": {"steps": steps}},
        "inhibitions": {"site": {"source": {"kind": "site.*"}, "target": {"kind": "link.*"}}},
        "storm_breakers": {"gale": {"limit": 2, "per": "1h", "match": {"kind": "gust.*"}, "summary_every": "5m"}},
        "rules": [
            rule("limited", notify=email("ada", throttle={"limit": 2, "per": "15m"})),
            rule("news", notify=email("bo", digest={"window": "5m"})),
            rule("link", notify=email("cy")),
            rule("site", notify=email("cy")),
            rule("gust", notify={"channel": "webhook", "address": "https://hooks.example.com/gusts"}),
            rule("offer", notify=email("di", fallback="sms")),
            rule("disk", escalate="night", group_by="site"),
            rule("never", notify=email("ada")),
        ],
    }
    return {"providers": {"sim": {"type": "simulated"}}, "tenants": {"acme": acme, "globex": {}}}


async def quiet(stack):
    """Waits until all that is due has been done."""
    await stack.routed()

    async def is_quiet():
        now = stack.clock.now().isoformat()
        busy = f"(SELECT FROM timers WHERE due_at <= '{now}' UNION ALL SELECT FROM deliveries WHERE status > 'scheduled' AND status < 'sent') busy"  # noqa: E501
        return not await stack.count(busy)

    await eventually(is_quiet, "the service to have nothing to do")


async def wait(stack, minutes):
    await quiet(stack)
    stack.clock.move_to(stack.clock.now() + timedelta(minutes=minutes))
    await quiet(stack)


async def backtest(stack, config, *options):
    (path := stack.folder / "new.yaml").write_text(yaml.safe_dump(config, sort_keys=False))
    return await stack.cli("backtest", "--config", path, "--tenant", "acme", "--since", "7d", *options)


async def live_through_an_hour(stack):
    operator = await stack.api("operator")

    async def post(path, **body):
        return (await operator.post(f"/v1/{path}", json=body)).raise_for_status().json()

    async def page(id, site):
        await stack.publish("disk.full", id=id, key=id, severity="critical", labels={"site": site})
        await quiet(stack)
        return (await stack.deliveries(event_id=id) or [None])[0]

    await stack.publish_all("limited.x", ({"id": f"t{n}"} for n in range(4)))
    await stack.publish_all("news.x", ({"id": f"n{n}"} for n in range(3)))
    await stack.publish_all("gust.x", ({"id": f"g{n}"} for n in range(5)))
    await stack.publish("limited.x", id="t0")
    await stack.publish("limited.x", id="elsewhere", tenant="globex")
    await stack.publish("news.oops", id="oops", cancels="n1")
    await stack.publish("offer.x", id="before-opting-out")
    await stack.publish("link.down", id="before-the-silence")
    first = await page("db-1", "north")
    await page("db-2", "north")
    second = await page("db-3", "south")

    silence = await post("silences", match={"kind": "link.*"}, comment="cabling", **{"for": "2h"})
    opted = await stack.cli("preferences", "set", "--tenant", "acme", "--person", "di", "--off", "--channel", "email")
    assert opted.status == 0, opted.err
    await stack.publish("offer.x", id="after-opting-out")
    await stack.publish("link.down", id="dropped")
    await stack.publish("link.down", id="held", key="link-1")
    await post(f"incidents/{second.incident}/snooze", **{"for": "16m", "as": "ada"})
    await wait(stack, 10)
    await post(f"incidents/{first.incident}/acknowledge", **{"as": "bo"})
    await post(f"silences/{silence['name']}/end")
    await stack.reaches(1, "deliveries WHERE event_id = 'held' AND status = 'sent'")

    await stack.publish("site.down", id="site-down", key="site")
    await stack.routed()
    await stack.publish("link.down", id="inhibited", key="link-2")
    await wait(stack, 6)
    opted = await stack.cli("preferences", "set", "--tenant", "acme", "--person", "di", "--on", "--channel", "email")
    assert opted.status == 0, opted.err
    await stack.publish("offer.x", id="after-opting-in")
    await stack.publish("limited.x", id="t-later")
    await stack.publish("site.down", id="site-up", key="site", status="resolved")
    await post(f"incidents/{second.incident}/resolve", **{"as": "ada"})
    await wait(stack, 30)
    for key in ("db-1", "db-2"):
        await stack.publish("disk.full", id=f"{key}-ok", key=key, status="resolved")
    await wait(stack, 1)


async def test_a_backtest_matches_what_happened_and_shows_what_a_change_would_do(stack, config):
    await stack.start(config)
    await live_through_an_hour(stack)
    real = await stack.deliveries(tenant="acme", reveal=True)
    assert Counter(d.reason or d.status for d in real) == {
        "sent": 22,
        "over_throttle": 2,
        "digest": 2,
        "withdrawn": 1,
        "storm": 3,
        "silenced": 1,
        "opted_out": 1,
    }
    actions = dict(map(tuple, await stack.sql("SELECT encode(id, 'hex'), action FROM deliveries")))
    ledger = Counter((*(getattr(d, name) for name in LEDGER), actions[d.id]) for d in real)
    tables = ("events", "deliveries", "timelines", "timers", "catalogue_items")
    before = [await stack.count(table) for table in tables]

    *lines, report = (await backtest(stack, config, "--list", "deliveries", "--reveal", "--fail-on-lost-pages")).rows
    for side in ("current", "proposed"):
        assert Counter(tuple(map(line.get, (*LEDGER, "action"))) for line in lines if line["side"] == side) == ledger
    assert (report["changes"], report["differences"], report["warnings"]) == ([], 0, [])
    assert report["messages"] == {"current": 22, "proposed": 22}
    assert [rule["name"] for rule in report["idle_rules"]] == ["never"]

    # Each disk gets an incident of its own, Bo is paged too late to be needed, and gusts go nowhere.
    changed = copy.deepcopy(config)
    acme = changed["tenants"]["acme"]
    del acme["rules"][6]["group_by"]
    acme["policies"]["night"]["steps"][0]["wait"] = "20m"
    acme["rules"][4]["match"]["kind"] = "gusts.*"
    changed["providers"]["other"] = {"type": "simulated"}
    done = await backtest(stack, changed, "--fail-on-lost-pages")
    print(done.out)
    assert (done.status, "Pages lost: 1" in done.out, "example.com" in done.out) == (1, True, False), done
    [report] = (await backtest(stack, changed, "--json")).rows
    pages = {
        shift: [(p["person"], p["event_id"]) for p in each["first"]] for shift, each in report["page_changes"].items()
    }
    assert pages == {"lost": [("bo", "db-1")], "added": [("ada", "db-2")], "later": [], "sooner": []}
    assert {r.get("person"): tuple(r["messages"].values()) for r in report["recipients"]} == {
        None: (3, 0),
        "bo": (3, 1),
        "ada": (8, 10),
    }
    assert [(rule["name"], rule["current_matches"]) for rule in report["idle_rules"]] == [("gust", 5), ("never", 0)]
    assert report["warnings"] == ["The file's `providers` is not the running one, which was used instead."]

    assert before == [await stack.count(table) for table in tables]
    assert await stack.count("audit WHERE action = 'backtest.run'") == 3

    await stack.sql("UPDATE events SET sealed = NULL WHERE kind = 'gust.x'")
    [report] = (await backtest(stack, config, "--json")).rows
    assert (report["events"]["gone"], "content is gone" in report["warnings"][0]) == (5, True)
    await stack.sql("UPDATE events SET sealed = NULL")
    assert (await backtest(stack, config, "--fail-on-lost-pages")).status == 1


async def test_a_backtest_says_what_it_cannot_live_through_again(stack, config):
    config["tenants"]["acme"]["rules"].append(rule("big", when="data.size > 1", notify=email("ada")))
    config["sources"] = {"old": {"stream": "OLD", "tenant": "acme", "kind": "never.x", "id": "{{ data.id }}"}}
    await stack.jetstream.add_stream(name="OLD", subjects=["old"])
    await stack.jetstream.publish("old", b'{"id": "from before the source"}')
    await stack.start(config)
    api = await stack.api("admin")

    async def run(path, **body):
        task = (await api.post(f"/v1/{path}", json=body)).raise_for_status().json()
        assert (await stack.finished(task["id"])).status == "done"

    for kind in ("link", "gust"):
        silence = {"match": {"kind": f"{kind}.*"}, "comment": "for now", "for": "2h"}
        (await api.post("/v1/silences", json=silence)).raise_for_status()
    to_eve = {"to": [{"channel": "email", "address": "eve@example.com"}], "body": "Hi", "data": {"size": 2}}
    await stack.publish("big.x", to_eve, id="hers", severity="critical")
    await stack.publish("link.down", id="silenced")
    await stack.publish("limited.x", id="plain")
    await stack.settled()
    await run("erasures", address="eve@example.com", confirm=True)
    await run("replays", source="old", from_sequence=1)
    # Retention takes a revision, and leaves its silence. The other's version is under a key that has been dropped.
    [(first,), (second,)] = await stack.sql(
        "SELECT revision FROM catalogue_items WHERE section = 'silences' ORDER BY 1"
    )
    await stack.sql("DELETE FROM tenant_revisions WHERE revision <= $1", first)
    [(gust,)] = await stack.sql("SELECT key FROM catalogue_items WHERE revision = $1", second)
    [name] = [s["name"] for s in (await api.get("/v1/silences")).json()["items"] if "gust" in json.dumps(s)]
    (await api.post(f"/v1/silences/{name}/end")).raise_for_status()
    spoil = "UPDATE catalogue_items SET sealed = set_byte(sealed, 1, 255 - get_byte(sealed, 1))"
    await stack.sql(f"{spoil} WHERE (key, revision) = ($1, $2)", gust, second)

    # Without its data, her event would seem to page only once the condition is gone. Her address is back, too.
    acme = config["tenants"]["acme"]
    del acme["rules"][-1]["when"]
    acme["people"]["ada"]["email"] = "eve@example.com"
    done = await backtest(stack, config, "--list", "deliveries", "--reveal")
    *lines, report = done.rows
    assert sorted((line["event_id"], line["side"], line.get("reason")) for line in lines) == [
        *(("plain", "current", None), ("plain", "proposed", "erased")),
        *(("silenced", "current", "silenced"), ("silenced", "proposed", "silenced")),
    ]
    assert "eve@" not in done.out
    assert [report["events"][count] for count in ("decided", "gone", "replayed")] == [2, 1, 1]
    for cause, warning in zip(("silences", "erasure", "replay"), report["warnings"], strict=True):
        assert cause in warning


async def test_the_api_streams_a_tenants_own_backtest_and_stops_when_its_client_leaves(stack, config):
    config["providers"]["globex-only"] = {"type": "simulated", "tenants": "globex"}
    await stack.start(config, HIDDEN="of-the-server")
    await stack.publish_all("link.down", ({"id": n} for n in range(3)))
    await stack.publish("disk.full", id="db-1", key="db-1")
    await wait(stack, 600)
    editor = await stack.api("editor")

    async def ask(**body):
        return await editor.post("/v1/backtests", json=body)

    change = {"section": "rules", "name": "link", "value": {"match": {"kind": "link.*"}, "notify": email("ada")}}
    response = await ask(changes=[change], listing="differences")
    first, *lines, report = map(json.loads, response.text.splitlines())
    assert (response.headers["content-type"], first["type"], report["type"]) == (
        *("application/x-ndjson", "progress", "report"),
    )
    found = Counter((line["change"], line["person"]) for line in lines if line["type"] == "difference")
    assert found == {("lost", "cy"): 3, ("added", "ada"): 3}
    assert "example.com" not in response.text

    def file(**acme):
        return yaml.safe_dump({"tenants": {"acme": acme, "globex": {"people": "not even valid"}}})

    nobody = change | {"value": {"notify": email("nobody")}}
    for body, status, cause in (
        ({"file": file()}, 200, '"proposed":0'),
        ({"file": file(people={"ada": {"name": "${HIDDEN}"}})}, 422, "HIDDEN is not set"),
        ({"file": file(providers={"email": "globex-onl"})}, 422, "globex-onl'"),
        ({"file": "tenants: {globex: {}}"}, 422, "does not have the tenant acme"),
        ({"changes": [nobody]}, 422, "nobody"),
        ({"changes": [{"section": "deployment", "name": "all", "value": None}]}, 422, "changes[0].section"),
        ({"since": "last week"}, 422, "how long ago"),
        ({"reveal": True}, 403, "content"),
    ):
        response = await ask(**body)
        assert (response.status_code, cause in response.text) == (status, True), response.text
        assert "globex-only" not in response.text

    # Counts would tell what past events held, even if the condition is first written into the catalogue.
    prying = {"match": {"kind": "link.*"}, "when": "data.secret > 5", "notify": email("ada")}
    assert (await ask(changes=[change | {"value": prying}])).status_code == 403
    assert (
        await ask(file=file(rules=[rule("link", notify={"channel": "email", "address": "{{ data.a }}"})]))
    ).status_code == 403
    (await editor.put("/v1/rules/prying", json=prying)).raise_for_status()
    refusal = await ask()
    assert (refusal.status_code, "rules.prying" in refusal.text) == (403, True), refusal.text
    assert (await (await stack.api("editor", "content")).post("/v1/backtests", json={})).status_code == 200
    (await editor.delete("/v1/rules/prying")).raise_for_status()

    # Ten hours of a reminder every millisecond would take longer than this test may.
    endless = {"section": "policies", "name": "night", "value": {"steps": {"notify": "ada"}, "remind_every": "1ms"}}
    async with editor.stream("POST", "/v1/backtests", json={"changes": [endless]}) as response:
        lines = response.aiter_lines()
        while json.loads(await anext(lines))["events"] < 4:
            pass
        assert (await ask()).status_code == 429
        await stack.publish("link.down", id="meanwhile")
        await stack.reaches(1, "deliveries WHERE event_id = 'meanwhile' AND status = 'sent'")

    async def is_free():
        return (await ask()).status_code == 200

    await eventually(is_free, "the abandoned backtest to stop")
