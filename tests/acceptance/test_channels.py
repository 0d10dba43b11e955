"""Every provider through the whole pipeline, and the commands about providers."""

import base64
import itertools
import json

from tocsin.channels.registry import PROVIDERS, provider_class
from tocsin.testing.receiver import Reply

APPROVED = {"approved": ["telegram", "viber", "signal"]}


async def test_one_template_reaches_every_provider_and_leaves_nothing_in_the_clear(stack, far_end):
    ends = {name: await far_end(name) for name in PROVIDERS if name not in ("simulated", "inbox")}
    notify = [
        {"channel": provider_class(name).Settings.channels[0].value, "address": far.address}
        | {"provider": name, "name": name, "template": "t"}
        for name, far in ends.items()
    ]
    acme = {"templates": {"t": {"subject": "Disk {{ data.host }}", "body": "{{ data.text }}"}}}
    providers = {name: far.settings for name, far in ends.items()}
    tenants = {"acme": acme | {"rules": {"name": "all", "notify": notify}}}
    service = await stack.start({"providers": providers, "routing": APPROVED, "tenants": tenants})
    await stack.publish("x", id="a", data={"host": "private-host", "text": "free < 10% " + "x" * 5000})
    assert {d.provider: d.status for d in await stack.settled()} == dict.fromkeys(ends, "sent")
    for name, far in ends.items():
        [got] = far.got
        assert "Disk private-host" in far.case.shown(got), name
        assert "free < 10%" in far.case.shown(got), name

    told = (await stack.cli("explain", "a")).out
    assert "cut to fit: text" in told
    visible = told + service.log + await service.metrics() + str(await stack.sql("SELECT * FROM attempts"))
    for private in ("private-host", *(text for far in ends.values() for text in (far.address, *far.case.secrets))):
        assert private not in visible


async def test_a_key_has_one_slack_thread_until_it_is_resolved(stack, far_end):
    slack, stamps = await far_end("slack"), itertools.count(1)
    slack.answer = lambda _: Reply(200, {"ok": True, "ts": f"{next(stamps)}.0"})
    rules = {"name": "r", "notify": {"channel": "chat", "address": "#ops"}}
    await stack.start({"providers": {"slack": slack.settings}, "tenants": {"acme": {"rules": rules}}})
    statuses = ["firing"] * 5 + ["acknowledged", "resolved", "firing", "firing"]
    await stack.publish_all("x", ({"key": "k", "status": status} for status in statuses))
    await stack.settled()
    await stack.publish("x", key="other")
    threads = [got.json.get("thread_ts") for got in await slack.got.reaches(10)]
    assert threads == [None, *["1.0"] * 6, None, "8.0", None]


async def test_a_page_does_not_wait_for_a_thread_that_is_not_about_to_start(stack, far_end):
    slack = await far_end("slack")
    rules = {"name": "r", "notify": {"channel": "chat", "address": "#ops"}}
    await stack.start({"providers": {"slack": slack.settings}, "tenants": {"acme": {"rules": rules}}})
    await stack.publish("x", key="k", send_at=stack.clock.now().timestamp() + 86400)
    await stack.publish("x", key="k", severity="critical")
    assert "CRITICAL" in slack.case.shown((await slack.got.reaches(1))[0])


async def test_a_pager_is_triggered_acknowledged_and_resolved_under_one_id(stack, far_end):
    pager = await far_end("pagerduty")
    rules = {"name": "r", "notify": {"channel": "pager", "address": pager.address}}
    await stack.start({"providers": {"pd": pager.settings}, "tenants": {"acme": {"rules": rules}}})
    await stack.publish_all("x", ({"key": "k", "status": s} for s in ("firing", "acknowledged", "resolved")))
    await stack.settled()
    assert [got.json["event_action"] for got in pager.got] == ["trigger", "acknowledge", "resolve"]
    [id] = {got.json["dedup_key"] for got in pager.got}
    assert len((await stack.cli("deliveries", "--json", "--external-id", id)).rows) == 3


async def test_attachments_go_by_email_within_their_limit(stack, config, mail):
    await stack.start(config)
    (stack.folder / "Рахунок.pdf").write_bytes(content := bytes(range(256)) * 400)
    (stack.folder / "big.bin").write_bytes(bytes(200_000))
    publish = ("publish", "--tenant", "acme", "--kind", "mail.x", "--attach")
    assert (await stack.cli(*publish, "Рахунок.pdf")).status == 0
    [file] = (await mail.mails.reaches(1))[0].message.iter_attachments()
    assert (file.get_filename(), file.get_content_type(), file.get_content()) == (
        "Рахунок.pdf",
        "application/pdf",
        content,
    )
    assert "larger than 262144 bytes" in (await stack.cli(*publish, "big.bin")).err

    await stack.publish("mail.x", attachments=[{"filename": "a", "content": "not base64!"}])
    await stack.publish("mail.x", attachments=[{"filename": "a", "content": base64.b64encode(b"a").decode()}] * 11)
    assert {letter.detail for letter in await stack.dead_letters(2)} == {
        "attachments[0].content: must be base64",
        "attachments: there are 11; the limit is 10",
    }


async def test_providers_says_each_ones_state_and_why_with_no_server(stack, config):
    config["providers"] |= {
        "off": config["providers"]["mail"] | {"enabled": False},
        "bare": config["providers"]["mail"] | {"sender": "example.com"},
        "bot": {"type": "telegram", "token": "1:a"},
        "sim": {"type": "simulated"},
    }
    stack.configure(config | {"residency": {"providers": ["hooks", "mail", "off", "bare", "bot"]}})
    del stack.env["TOCSIN_DATABASE_URL"]
    assert [(row["name"], row["state"], row["why"]) for row in (await stack.cli("providers", "--json")).rows] == [
        ("hooks", "ready", None),
        ("mail", "ready", None),
        ("off", "disabled", "it has enabled: false"),
        ("bare", "unconfigured", "its sender is a bare domain, not an address"),
        ("bot", "unapproved", "it is not in routing.approved"),
        ("sim", "excluded", "it is not in residency.providers"),
        ("inbox", "ready", None),
    ]
    assert len((await stack.cli("providers", "--available")).out.splitlines()) == 4
    refused = await stack.cli("providers", "test", "sim", "--to", "a@example.com")
    assert (refused.status, "residency" in refused.out) == (1, True)


async def test_a_preflight_that_passes_ends_the_fault_and_a_test_sends_one_message(stack, config, far_end):
    sms = await far_end("twilio")
    sms.answer = Reply(401, {"code": 20003})
    config["retry"] = {}
    await stack.start(config | {"providers": {"texts": sms.settings, "hooks": config["providers"]["hooks"]}})
    await stack.publish("x", to={"channel": "sms", "address": sms.address})
    await stack.reaches(1, "work WHERE state = 'held'")
    await stack.sql("UPDATE circuits SET probe_at = now() + interval '1 hour'")
    failed = await stack.cli("providers", "preflight")
    assert (failed.status, "auth_config_error" in failed.out, "unchecked" in failed.out) == (1, True, True)

    sms.answer = lambda got: sms.case.preflight if got.method == "GET" else sms.case.accepted
    assert (await stack.cli("providers", "--config", stack.config, "preflight", "texts")).status == 0
    assert [d.status for d in await stack.settled()] == ["sent"]

    [row] = (await stack.cli("providers", "test", "texts", "--to", "+65 8123 4567", "--json")).rows
    assert (row["external_id"], sms.got[-1].form["To"]) == (sms.case.external_id, "+6581234567")
    assert "did you mean 'texts'" in (await stack.cli("providers", "test", "text", "--to", "1")).err


async def test_preview_shows_each_channel_as_its_provider_would_send_it(stack, config):
    config["providers"]["bot"] = {"type": "telegram", "token": "1:a"}
    config["tenants"]["acme"]["templates"]["note"] = {"body": "{{ data.text }}"}
    stack.configure(config | {"routing": APPROVED})
    event = json.dumps({"data": {"text": "’" + "a" * 98 + "<"}}).encode()
    rows = {
        row["channel"]: row for row in (await stack.cli("preview", "note", "--event", "-", "--json", input=event)).rows
    }
    assert rows["sms"]["notes"] == ["2 segments in UCS-2, because of U+2019 RIGHT SINGLE QUOTATION MARK"]
    assert (rows["chat"]["provider"], rows["chat"]["parts"]["text"][-5:]) == ("bot", "a&lt;")
    assert "an email needs a subject" in rows["email"]["error"]
    assert json.loads(rows["webhook"]["parts"]["body"])["body"].endswith("a<")

    missing = await stack.cli("preview", "disk-full", "--data", '{"host": "db-1"}')
    assert (missing.status, "data.percent is missing" in missing.out) == (1, True)
    assert (await stack.cli("preview", "disk-ful")).status == 2
