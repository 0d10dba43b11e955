"""Opting out and in, by the API, a mail's link and a phone's STOP, on two workers and across a restart."""

import asyncio
import itertools
import re
from datetime import timedelta
from email.utils import format_datetime

import pytest
from twilio.request_validator import RequestValidator

from tests.channels.cases import twilio
from tocsin.operations.keys import new_key
from tocsin.testing.receiver import Reply

PUBLIC = "https://tocsin.example/behind/a/proxy"
ADA, PHONE = {"channel": "email", "person": "ada"}, "+447700900123"
SENT, OPTED_OUT = ("sent", None), ("suppressed", "opted_out")
ONE_CLICK = {"List-Unsubscribe": "One-Click"}


@pytest.fixture
def acme(config):
    config["public_url"] = PUBLIC
    wording = {"subject": "Hello", "body": "Change: {{ preferences_url }}", "html": '<a href="{{ preferences_url }}">'}
    config["tenants"]["acme"] = {
        "region": "GB",
        "people": {
            "ada": {"email": "ada@example.com", "phone": "07700 900123"},
            "bob": {"email": "bob@example.com", "preferences": {"template": "weekly", "enabled": True}},
        },
        "templates": {
            "weekly": wording | {"category": "news"},
            "daily": wording | {"category": "news"},
            "invoice": wording | {"category": "bills"},
            "other": wording,
        },
        "rules": [{"name": "legal", "match": {"kind": "legal"}, "notify": ADA | {"mandatory": True}}],
    }
    return config["tenants"]["acme"]


@pytest.fixture
def tell(stack):
    """Sends one direct message, and gives its status and reason."""
    numbers = itertools.count()

    async def tell(to, template="other", tenant="acme", **fields):
        await stack.publish("note", id=(id := f"e{next(numbers)}"), tenant=tenant, to=to, template=template, **fields)
        [delivery] = [delivery for delivery in await stack.settled() if delivery.event_id == id]
        return delivery.status, delivery.reason

    return tell


async def restart(stack, **env):
    await stack.services[-1].kill()
    return await stack.start(None, "--workers", "2", **env)


async def choose(api, whose, enabled, **about):
    response = await api.post("/v1/preferences/set", json=whose | {"choices": [{"enabled": enabled, **about}]})
    return response.raise_for_status().json()


async def test_choices_hold_for_people_and_addresses_and_for_what_waited(stack, config, acme, tell, mail):
    config["retry"]["max_attempts"] = 50
    desk = {"email": "desk@example.com"}
    acme["people"] |= {"day": desk, "night": desk | {"preferences": {"enabled": False}}}
    await stack.start(config, "--workers", "2")
    api, ada = await stack.api("editor"), {"person": "ada"}
    assert await tell(ADA) == SENT

    # The narrower wins, in both directions, also when only her address is named.
    await choose(api, ada, False, channel="email")
    await choose(api, ada, True, category="news")
    assert (await stack.cli("preferences", "set", "--person", "ada", "--template", "daily", "--off")).status == 0
    for to in (ADA, {"channel": "email", "address": "Ada <ADA@example.com>"}):
        assert [await tell(to, name) for name in ("invoice", "weekly", "daily")] == [OPTED_OUT, SENT, OPTED_OUT]
    assert [await tell(ADA, mandatory=True), await tell(ADA, severity="critical")] == [SENT, SENT]
    await stack.publish("legal", id="legal")
    assert [d.status for d in await stack.settled() if d.event_id == "legal"] == ["sent"]
    assert [m.message["List-Unsubscribe"] for m in mail.mails[-3:]] == [None] * 3
    assert "opted out of channel email" in (await stack.cli("explain", "e1")).out

    await choose(api, {"person": "day"}, False, category="news")
    shared = {"channel": "email", "address": desk["email"]}
    assert [await tell(shared, "weekly"), await tell(shared, "invoice")] == [OPTED_OUT, SENT]

    stranger = {"channel": "email", "address": "eve@example.com"}
    await asyncio.gather(*(choose(api, {"address": " EVE@example.com"}, False, category=f"c{n}") for n in range(12)))
    assert [await tell(stranger, category="c7"), await tell(stranger)] == [OPTED_OUT, SENT]
    [shown] = (await stack.cli("preferences", "show", "--address", "eve@example.com", "--json")).rows
    assert len(shown["choices"]) == 12

    # One is scheduled and one is retrying when they opt out. Forgetting an opt-in is such a change too.
    count, later = len(mail.mails), stack.clock.now() + timedelta(minutes=30)
    mail.on_recipient = lambda _: "451 try later"
    await stack.publish("note", id="scheduled", to=ADA, template="weekly", send_at=later.isoformat())
    await stack.publish("note", id="retrying", to=stranger, template="invoice")
    await stack.reaches(1, "deliveries WHERE status = 'retrying'")
    await choose(api, {"address": "eve@example.com"}, False)
    await stack.reaches(1, "deliveries WHERE event_id = 'retrying' AND status = 'suppressed'")
    mail.on_recipient = lambda _: None
    token = (await (await stack.api("inbox")).post("/v1/inbox-tokens", json=ada)).json()["token"]
    own = await (await stack.api(token=token)).post(
        "/v1/inbox/preferences/clear", json={"choices": [{"category": "news"}]}
    )
    assert [switch["enabled"] for switch in own.json()["switches"]] == [False] * 3
    await restart(stack)
    stack.clock.move_to(later)
    waited = [(d.status, d.reason) for d in await stack.settled() if d.event_id in ("scheduled", "retrying")]
    assert (waited, len(mail.mails)) == ([OPTED_OUT] * 2, count)

    api = await stack.api("admin")
    (await api.post("/v1/preferences/clear", json=ada | {"all": True})).raise_for_status()
    assert await tell(ADA, "daily") == SENT
    audit = await api.get("/v1/audit", params={"action": "preferences.set"})
    assert len(audit.json()["items"]) == 17
    assert not re.search('example.com|"ada"', audit.text + "".join(service.log for service in stack.services))
    for status, body in (
        (404, {"person": "adda"}),
        (422, {"address": "eve@"}),
        (422, {"address": "12"}),
        (422, ada | {"address": "eve@example.com"}),
        (422, ada | {"choices": [{"enabled": False, "template": "weakly"}]}),
        (422, ada | {"choices": [{"enabled": False, "category": "<b>"}]}),
    ):
        assert (
            await api.post("/v1/preferences/set", json={"choices": [{"enabled": False}]} | body)
        ).status_code == status


async def test_a_mails_link_unsubscribes_with_one_click_and_its_page_resubscribes(
    stack, config, acme, tell, mail, hooks
):
    service = await stack.start(config, "--workers", "2")
    bob, eve = {"channel": "email", "person": "bob"}, {"channel": "email", "address": "eve@example.com"}
    hook = {"channel": "webhook", "address": hooks.url()}
    await stack.publish("note", to=[ADA, bob, eve, hook], template="weekly")
    await stack.settled()
    paths = {}
    for sent in mail.mails:
        url = sent.message["List-Unsubscribe"].strip("<>")
        assert (sent.text(), sent.text("html")) == (f"Change: {url}", f'<a href="{url}">')
        paths[sent.recipients[0][:3]] = url.removeprefix(PUBLIC)
    assert (len(set(paths.values())), hooks.hooks[0].json["body"]) == (3, "Change: ")

    # What a scanner does changes nothing.
    page = await service.get(paths["bob"])
    assert "Unsubscribe from “News” emails" in page.text
    assert not re.search("<script|bob|https?:|src=", page.text)
    assert page.headers["content-security-policy"].startswith("default-src 'none'")
    looks = [("HEAD", ""), ("GET", "?List-Unsubscribe=One-Click"), ("POST", ""), ("GET", "x")]
    statuses = [(await service.request(method, paths["bob"] + more)).status_code for method, more in looks]
    assert (statuses, await stack.count("preferences")) == ([200, 200, 400, 404], 0)

    service = await restart(stack, TOCSIN_KEYS=(keys := f"{new_key()},{stack.env['TOCSIN_KEYS']}"))
    stack.env["TOCSIN_KEYS"], stack._store = keys, None
    assert (await service.request("POST", paths["bob"], data=ONE_CLICK)).status_code == 200
    multipart = {"List-Unsubscribe": (None, "One-Click")}
    assert (await service.request("POST", paths["eve"], files=multipart)).status_code == 200
    assert [await tell(to, "weekly") for to in (bob, eve, ADA)] == [OPTED_OUT, OPTED_OUT, SENT]
    assert [await tell(bob, "invoice"), await tell(bob)] == [SENT, SENT]

    # A mail with no category speaks for all of them.
    await service.request("POST", mail.mails[-1].message["List-Unsubscribe"][len(PUBLIC) + 1 : -1], data=ONE_CLICK)
    assert await tell(bob, "invoice") == OPTED_OUT
    page = (await service.get(paths["bob"])).text
    assert re.findall(r'name="on" value="([^"]*)">', page) == ["email:bills", "email:news", "email:"]
    saved = await service.request("POST", paths["bob"], data={"do": "save", "on": "email:news"})
    assert re.findall(r'value="([^"]*)" checked', saved.text) == ["email:news"]
    assert [await tell(bob, "daily"), await tell(bob, "invoice")] == [SENT, OPTED_OUT]

    link = (await stack.cli("preferences", "link", "--address", "eve@example.com")).out.strip()
    await service.request("POST", link.removeprefix(PUBLIC), data={"do": "nothing-more"})
    assert await tell(eve, "invoice") == OPTED_OUT

    # The mailbox that unsubscribed stays so when its person is gone.
    editor, cy = await stack.api("editor"), {"channel": "email", "address": "cy@example.com"}
    (await editor.put("/v1/people/cy", json={"email": cy["address"]})).raise_for_status()
    assert await tell(cy, "weekly") == SENT
    await service.request("POST", mail.mails[-1].message["List-Unsubscribe"][len(PUBLIC) + 1 : -1], data=ONE_CLICK)
    (await editor.delete("/v1/people/cy")).raise_for_status()
    assert [await tell(cy, "weekly"), await tell(cy, "invoice")] == [OPTED_OUT, SENT]


async def test_stop_and_start_reach_each_tenant_of_the_sender_in_the_order_sent(stack, config, acme, tell, far_end):
    far, other, sent_at = await far_end("twilio"), await far_end("twilio"), {}

    def script(hook, send=far.receiver.script):
        return Reply(200, {"date_created": sent_at[hook.path[-39:-5]]}) if hook.method == "GET" else send(hook)

    far.receiver.script = script
    config["providers"]["texts"] = far.settings | {"tenants": ["acme", "globex"]}
    config["providers"]["others"] = other.settings | {"tenants": ["initech"]}
    config["tenants"] |= dict.fromkeys(("globex", "initech"), acme)
    await stack.start(config, "--workers", "2")
    ada, start = {"channel": "sms", "person": "ada"}, stack.clock.now() - timedelta(minutes=5)

    async def reply(text, second):
        sent_at[sid := f"SM{second:032}"] = format_datetime(start + timedelta(seconds=second))
        form = {"MessageSid": sid, "SmsStatus": "received", "From": PHONE, "Body": text}
        signature = RequestValidator(twilio.TOKEN).compute_signature(f"{PUBLIC}/callbacks/texts", form)
        answer = await stack.services[-1].request(
            "POST", "/callbacks/texts", data=form, headers={"X-Twilio-Signature": signature}
        )
        assert (answer.status_code, answer.text) == (200, "<Response/>")

    await choose(await stack.api("editor"), {"person": "ada"}, True, channel="sms", template="other")
    await reply("stop", 1)
    await restart(stack)
    assert [await tell(ada, tenant=name) for name in ("acme", "globex", "initech")] == [OPTED_OUT, OPTED_OUT, SENT]
    assert [await tell(ADA), await tell(ada, severity="critical")] == [SENT, SENT]
    page = await stack.services[-1].get(far.got[0].form["Body"].partition(PUBLIC)[2])
    assert "your phone sent STOP" in page.text

    await reply("Start", 3)
    await reply("QUIT", 2)
    far.receiver.script, lookups = lambda _: Reply(401, {}), far.receiver.script  # only its id says that it is old
    await reply("stop", 1)
    far.receiver.script = lookups
    assert await tell(ada) == SENT

    # Twilio knows of a STOP that never came here.
    far.answer = twilio.error(21610)
    assert [await tell(ada), await tell(ada)] == [("failed", "opted_out"), OPTED_OUT]
    far.answer = twilio.CASE.accepted
    lifted = await stack.cli("preferences", "clear", "--tenant", "acme", "--address", "07700 900123", "--stop")
    assert (lifted.status, await tell(ada)) == (0, SENT)
