import asyncio
import json

BAD = {
    "invalid_json": b"{nope",
    "invalid_field": b'{"id": "typo", "severity": ["high"]}',
    "too_large": json.dumps({"data": "x" * 900_000}).encode(),
    "too_deep": b"[" * 100_000,
    "too_many_recipients": json.dumps({"to": [{"channel": "sms", "address": "1"}] * 1001}).encode(),
}


async def test_bad_events_become_dead_letters_while_their_neighbours_flow(stack, config, hooks):
    await (await stack.start(config)).stop()  # so that all of it lands in one batch
    for number, body in enumerate(BAD.values()):
        await stack.publish("hook.x", body)
        await stack.publish("hook.x", id=number)
    await stack.publish("hook.x", tenant="nobody")
    await stack.jetstream.publish("tocsin.events.acme", b"{}")
    await stack.publish("disk.full", id="incomplete", severity="error", data={"host": "db-1"})
    await stack.publish("unheard.of", id="unmatched")
    await stack.start()

    failed = [d for d in await stack.settled() if d.status != "sent"]
    assert sorted(hook.event_id for hook in hooks.hooks) == list("01234")
    assert [(d.reason, d.detail) for d in failed] == [
        ("missing_variable", "template disk-full: data.percent is missing")
    ] * 2
    letters = (await stack.cli("dead-letters", "--json", "--reveal")).rows[::-1]
    assert [letter["reason"] for letter in letters] == [*BAD, "unknown_tenant", "invalid_subject"]
    assert [letter["body"].encode() for letter in letters[:5]] == list(BAD.values())
    assert [letter["reason"] for letter in (await stack.cli("dead-letters", "--json", "--tenant", "nobody")).rows] == [
        "unknown_tenant"
    ]
    assert "severity: must be one of" in (await stack.cli("explain", "typo")).out
    assert (await stack.story("unmatched")).outcome == "no_rule_matched"

    await stack.publish("hook.x", id="typo")  # put right, under the same id
    assert (await hooks.hooks.reaches(6))[-1].event_id == "typo"


async def test_no_header_or_subject_can_stop_the_router(stack, config, hooks):
    service = await stack.start(config)
    odd = [
        (b"hook.x", b"NATS/1.0\r\nStatus: 404\r\nDescription: No Messages\r\n\r\n"),
        (b"hook.x", b"NATS/1.0 408 Request Timeout\r\n\r\n"),
        (b"hook.x", b"NATS/1.0 \xff\xfe \xff\r\n\r\n"),
        (b"hook.x", b"NATS/1.0\r\n\xff\xfe: \xff\r\nno colon\r\n\r\n"),
        (b"hook.x", b"NATS/1.0"),
        (b"hook.\xff", b"NATS/1.0\r\n\r\n"),
        (b"hook.\x01", b"NATS/1.0\r\n\r\n"),
    ]
    reader, writer = await asyncio.open_connection("127.0.0.1", stack.nats.port)
    login = {"user": "tocsin", "pass": stack.nats.password, "headers": True, "verbose": False}
    writer.write(b"CONNECT %s\r\nSUB acks 1\r\n" % json.dumps(login).encode())
    for kind, head in odd:
        writer.write(b"HPUB tocsin.events.acme.%s acks %d %d\r\n%s{}\r\n" % (kind, len(head), len(head) + 2, head))
        await reader.readuntil(b'"seq":')
    writer.close()
    await stack.publish("hook.x", id="after")

    await stack.settled()
    assert "after" in [hook.event_id for hook in hooks.hooks]
    assert len(hooks.hooks) + len(await stack.dead_letters()) == len(odd) + 1
    assert await service.is_ready()


async def test_an_event_that_the_database_refuses_does_not_take_its_batch_down(stack, config, hooks):
    await (await stack.start(config)).stop()
    await stack.sql("ALTER TABLE events ADD CHECK (1 / (event_id <> '13')::int = 1)")
    await stack.publish_all("hook.x", ({"id": n} for n in range(40)))
    await stack.start()
    await stack.settled()
    assert sorted(int(hook.event_id) for hook in hooks.hooks) == [n for n in range(40) if n != 13]
    assert [(letter.reason, letter.event_id) for letter in await stack.dead_letters()] == [("internal_error", "13")]


async def test_any_json_value_reaches_templates_and_webhooks_unchanged(stack, config, hooks, mail):
    await stack.start(config)
    value = '[12345678901234567890123456789012345678901234567890,19.90,1e400,null,true,{"":"\\u0000 🔥 {{ 7 }} <b>"}]'
    data = f'{{"host": "𝔘\\u00e9", "percent": {value}}}'.encode()
    await stack.publish("disk.full", b'{"id": 42, "severity": "ERROR", "time": 1798772400, "x": 1, "data": %s}' % data)
    [hook], [letter] = await hooks.hooks.reaches(1), await mail.mails.reaches(1)
    assert data in hook.body
    assert hook.event_id == "42"
    assert (letter.message["Subject"], letter.text()) == ("Disk full on 𝔘é", f"{value}% used")
