"""What PagerDuty and Opsgenie do beyond the common contract."""

import pytest
from msgspec import structs

from tests.channels.cases import opsgenie, pagerduty
from tocsin.domain.deliveries import Lane
from tocsin.domain.events import Mention
from tocsin.domain.outcomes import Blame
from tocsin.testing.receiver import Reply
from tocsin.testing.samples import attempt, event, preflight, request

KEY = "fedcba9876543210" * 2
TEAM, ROUTING_KEY = opsgenie.CASE.address, pagerduty.CASE.address
ABOUT = event(severity="error", resource="db-1", scope="north", labels={"env": "prod", "kind": "a label"})
DETAILS = {"event_id": "evt-1", "kind": "disk.full", "scope": "north", "env": "prod"}

both = pytest.mark.parametrize("case", [pagerduty.CASE, opsgenie.CASE], ids=lambda case: case.type)


@pytest.fixture
def pager(provider, hooks):
    hooks.script = lambda _: 202
    return lambda case, **settings: provider(case.settings_at(hooks.url("")) | settings)


async def life_of_an_alert(built, address):
    outcomes = [
        await attempt(built, request(address, about=about, key=KEY))
        for about in (ABOUT, event(key="k", status="acknowledged"), event(key="k", status="resolved"))
    ]
    assert {(outcome.result, outcome.external_id) for outcome in outcomes} == {("accepted", KEY)}


@both
async def test_an_incident_that_pages_again_after_an_ack_gets_a_new_alert(pager, hooks, case):
    built, thread, keys = pager(case), None, []
    hooks.script = lambda _: 500 if len(hooks.hooks) == 2 else 202  # closing the old one fails
    for status in ("firing", "acknowledged", "firing", "firing", "resolved"):
        about = structs.replace(event(key="k", status=status), incident=Mention("ff", 1, True, "disk"))
        asked = structs.replace(request(case.address, about=about, key=KEY), thread=thread)
        outcome = await attempt(built, asked)
        thread, keys = outcome.thread, [*keys, outcome.external_id]
    assert (keys, thread) == ([KEY, KEY, *[asked.id] * 3], None)
    assert [KEY in hook.path + hook.body.decode() for hook in hooks.hooks] == [True] * 3 + [False] * 3


async def test_pagerduty_triggers_acknowledges_and_resolves_one_alert(pager, hooks):
    await life_of_an_alert(pager(pagerduty.CASE), ROUTING_KEY)
    alert = {"routing_key": ROUTING_KEY, "dedup_key": KEY}
    payload = {
        "summary": "Subject",
        "source": "db-1",
        "severity": "error",
        "timestamp": "2027-01-01T03:00:00Z",
        "class": "disk.full",
        "group": "north",
        "custom_details": {"description": "Body", "event": DETAILS},
    }
    assert {hook.path for hook in hooks.hooks} == {"/v2/enqueue"}
    assert [hook.json for hook in hooks.hooks] == [
        alert | {"event_action": "trigger", "client": "Tocsin", "payload": payload},
        alert | {"event_action": "acknowledge"},
        alert | {"event_action": "resolve"},
    ]


async def test_opsgenie_creates_acknowledges_and_closes_one_alert(pager, hooks):
    await life_of_an_alert(pager(opsgenie.CASE, api_key=f"GenieKey {opsgenie.API_KEY}"), TEAM)
    alert = {
        "alias": KEY,
        "message": "Subject",
        "description": "Body",
        "responders": [{"type": "team", "name": TEAM}],
        "priority": "P2",
        "entity": "db-1",
        "source": "Tocsin",
        "details": DETAILS,
    }
    note = {"source": "Tocsin", "note": "Subject\nBody"}
    assert {hook.headers["authorization"] for hook in hooks.hooks} == {f"GenieKey {opsgenie.API_KEY}"}
    assert [(hook.path, hook.json) for hook in hooks.hooks] == [
        ("/v2/alerts", alert),
        (f"/v2/alerts/{KEY}/acknowledge?identifierType=alias", note),
        (f"/v2/alerts/{KEY}/close?identifierType=alias", note),
    ]


@both
@pytest.mark.parametrize("status", ["acknowledged", "resolved"])
async def test_with_no_key_there_is_no_alert_to_act_on(pager, hooks, case, status):
    outcome = await attempt(pager(case), request(case.address, about=event(key="k", status=status), key=None))
    assert (outcome.result, outcome.detail) == ("permanent", f"the event has no key, so no alert can be {status}")
    assert not hooks.hooks


async def test_a_page_is_of_the_top_severity_whatever_its_event(pager, hooks):
    for case in (pagerduty.CASE, opsgenie.CASE):
        await attempt(pager(case), request(case.address, lane=Lane.PAGE, about=event(severity="warning")))
    assert (hooks.hooks[0].json["payload"]["severity"], hooks.hooks[1].json["priority"]) == ("critical", "P1")


@both
async def test_a_headline_is_one_line_and_never_blank(pager, case):
    def headline(subject, body):
        return pager(case).format(request(case.address, subject, body)).parts[0].text

    assert [headline(" ", "\nfirst\nsecond"), headline("", " \n")] == ["first second", "disk.full"]


@pytest.mark.parametrize(("case", "limit"), [(pagerduty.CASE, 1024), (opsgenie.CASE, 130)], ids=["1024", "130"])
async def test_a_subject_that_is_cut_is_whole_in_the_description(pager, case, limit):
    fits, too_long = (pager(case).format(request(case.address, "a" * n)).parts for n in (limit, limit + 1))
    assert [(part.text, part.cut) for part in fits[:2]] == [("a" * limit, False), ("Body", False)]
    assert (too_long[0].text, too_long[0].cut) == ("a" * (limit - 1) + "…", True)
    assert too_long[1].text == "a" * (limit + 1) + "\nBody"


async def test_opsgenie_escapes_values_but_not_the_authors_html_and_measures_afterwards(pager, hooks):
    await attempt(pager(opsgenie.CASE), request(TEAM, "<" * 100, ("<b>", "<i> & co", "</b>")))
    assert hooks.hooks[0].json["message"] == "&lt;" * 32 + "…"
    assert hooks.hooks[0].json["description"].endswith("\n<b>&lt;i&gt; &amp; co</b>")


async def test_large_labels_are_fitted_and_the_cut_is_recorded(pager, hooks):
    labels = {"n" * 9000: "x", **{f"label{n}": "v" * 2000 for n in range(90)}, "last": "small"}
    large = request(TEAM, about=event(labels=labels, resource="r" * 5000))
    built = pager(opsgenie.CASE)
    assert [part.name for part in built.format(large).parts if part.cut] == ["entity", "details"]
    await attempt(built, large)
    alert = hooks.hooks[0].json
    assert 7000 < sum(len(name + value) for name, value in alert["details"].items()) <= 8000
    assert (alert["details"]["event_id"], alert["details"]["last"], len(alert["entity"])) == ("evt-1", "small", 512)


@pytest.mark.parametrize(
    ("case", "answer", "blame", "wait"),
    [
        (pagerduty.CASE, Reply(429), Blame.ENDPOINT, 30),
        (pagerduty.CASE, Reply(403), Blame.ENDPOINT, None),
        (pagerduty.CASE, Reply(500), Blame.DESTINATION, None),
        (opsgenie.CASE, Reply(429, headers={"X-RateLimit-Period-In-Sec": "10"}), Blame.DESTINATION, 10),
        (opsgenie.CASE, Reply(429, headers={"X-RateLimit-Period-In-Sec": "nan"}), Blame.DESTINATION, None),
        (opsgenie.CASE, Reply(401), Blame.DESTINATION, None),
    ],
)
async def test_a_routing_key_is_paused_alone_and_an_api_key_as_a_whole(pager, hooks, case, answer, blame, wait):
    built, hooks.script = pager(case), lambda _: answer
    outcome = await attempt(built, request(case.address))
    assert (outcome.blame, outcome.retry_after) == (blame, wait)


async def test_opsgenie_does_not_fault_a_key_that_may_only_write(pager, hooks):
    built, hooks.script = pager(opsgenie.CASE), lambda _: 403
    assert await preflight(built) is None
    assert [hook.method for hook in hooks.hooks] == ["GET"]


async def test_an_alert_that_opsgenie_cannot_find_pauses_no_other(far_end, provider):
    far = await far_end("opsgenie")
    far.answer = Reply(404)
    closing = request(far.address, about=event(status="resolved", key="db-1"), key="a" * 32)
    assert (await attempt(provider(far.settings), closing)).result == "permanent"
