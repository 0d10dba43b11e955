"""The three examples, each by its own files and the commands of its README."""

import re

from playwright.async_api import expect

from tests.channels.cases import slack
from tests.harness.console import PHONE, browsing
from tests.harness.examples import following
from tests.harness.prometheus import counted, heard
from tests.harness.waiting import eventually
from tocsin.cli.wiring.servers import free_port
from tocsin.testing.receiver import Reply


def told(mail):
    return [(*each.recipients, each.message["subject"]) for each in mail.mails]


async def test_existing_subjects_reach_email_and_slack(stack, mail, hooks):
    hooks.script = lambda _: slack.CASE.accepted
    stack.env |= {"SLACK_TOKEN": slack.TOKEN, "SLACK_URL": f"http://127.0.0.1:{hooks.port}/api"}
    with following(stack, "existing-subjects", {1025: mail.port}) as example:
        await example.next_block()
        await example.next_block()
        await stack.reaches(3, "events")
        await stack.settled()
        deliveries, story = await example.next_block()

    posts = [hook for hook in hooks.hooks if "channel" in hook.json]
    assert sorted((post.json["channel"], slack.shown(post)) for post in posts) == [
        ("#orders", "Order 1041 failed in eu\nThe card has expired. It was for 20."),
        ("#orders", "Order 1042 failed in us\nThe bank declined it. It was for 480."),
    ]
    assert told(mail) == [("ada@example.com", "Order 1042 failed in us")]
    assert deliveries.count(" sent ") == 3
    assert "duplicate" in story
    assert "rule large failed orders did not match" in story


async def test_two_replicas_of_prometheus_page_once_and_a_phone_acknowledges(stack, mail, hooks):
    def pages():
        return [each for each in mail.mails if "InstanceDown" in each.message["subject"]]

    hooks.script = lambda _: Reply(503)
    ports = {1025: mail.port, 9100: hooks.port, 8080: free_port(), 9090: free_port()}
    replicas = [f"127.0.0.1:{port}" for port in (ports[9090], free_port())]
    with following(stack, "on-call", ports) as example:
        [service] = await example.next_block()
        rotation, *_ = await example.next_block()
        assert re.search(r"primary +(ada .* bo|bo .* ada) ", rotation)
        first = (stack.folder / "prometheus.yml").read_text()
        (stack.folder / "b.yml").write_text(first.replace("replica: a", "replica: b"))
        options = f"--web.listen-address={replicas[1]}", "--rules.alert.resend-delay=1s"
        example.start("prometheus", "--config.file=b.yml", *options)

        [page] = await eventually(pages, "the page")
        async with browsing(stack) as phone:
            await phone.page.set_viewport_size(PHONE)
            await phone.page.goto(re.search(r"Acknowledge: (\S+)", page.text())[1])
            await phone.shows("The checkout service is not answering")
            await expect(phone.page.get_by_role("button", name="Acknowledge")).to_be_in_viewport(ratio=1)
            await phone.press("Acknowledge")
            await phone.shows("Acknowledged by Ada")
        assert "acknowledged" in (await example.next_block())[0]

        for replica in replicas:
            await eventually(lambda replica=replica: counted(replica, "prometheus_notifications_sent_total"))
        await heard(service, 1)
        hooks.script = lambda _: Reply(200, "", {"content-type": "text/plain; version=0.0.4"})
        await eventually(lambda: len(pages()) > 1, "the resolve")
        await heard(service, 1)
        await stack.settled()
        assert "alert.InstanceDown" in (await example.next_block())[0]
        assert [await counted(replica, "prometheus_notifications_errors_total") for replica in replicas] == [0, 0]

    about = f"alert.InstanceDown: 127.0.0.1:{hooks.port}"
    assert [(*each.recipients, each.message["subject"]) for each in pages()] == [
        ("ada@example.com", f"[CRITICAL] {about}"),
        ("ada@example.com", f"[RESOLVED] {about}"),
    ]
    assert await stack.count("episodes") == await stack.count("episodes WHERE ending = 'resolved'") == 1


async def test_a_missing_message_is_explained_and_its_fix_backtested_and_replayed(stack, mail):
    with following(stack, "missing-message", {1025: mail.port}) as example:
        await example.next_block()
        await stack.settled()
        deliveries, failures, events, story = await example.next_block()
        assert sorted(re.findall(r"refund-\d+", deliveries)) == ["refund-1041", "refund-1043"]
        assert await stack.deliveries(person="bo") == []
        assert failures.startswith("No ")
        assert re.search("refund-1042 .* no_rule_matched", events)
        assert re.search(r"```text\n(.*)\n```", example.readme)[1] in story

        _, backtest = await example.next_block()
        assert re.search(r"ada +email +2 +3 +\+1", backtest)
        assert "run `tocsin apply` first" in (await stack.cli("replay", "--since", "1h")).err

        _, trial, replay = await example.next_block()
        await stack.settled()

    assert ("a dry run" in trial, "a dry run" in replay) == (True, False)
    assert all(re.search(r"already_sent +2\nemail +queued +1\n", report) for report in (trial, replay))
    assert sorted(told(mail)) == [("ada@example.com", f"The refund of order {n} failed") for n in (1041, 1042, 1043)]

    await stack.publish("notice", tenant="shop", to=[{"channel": "sms", "person": "ada"}])
    await stack.settled()
    assert [d.status for d in await stack.deliveries(person="ada", kind="notice")] == ["failed"]
