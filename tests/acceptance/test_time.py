from datetime import UTC, datetime, timedelta

HOUR = timedelta(hours=1)


async def test_scheduled_deliveries_leave_once_at_their_time_among_several_schedulers(stack, config, hooks):
    await stack.start(config, "--workers", "3")
    now = stack.clock.now()
    await stack.publish_all(
        "hook.x", ({"id": n, "send_at": (now + (1 + n % 2) * HOUR).isoformat()} for n in range(200))
    )
    await stack.routed()
    assert ({d.status for d in await stack.deliveries()}, hooks.hooks) == ({"scheduled"}, [])

    stack.clock.move_to(now + HOUR)
    await stack.reaches(100, "deliveries WHERE status = 'sent'")
    assert sorted(int(hook.event_id) for hook in hooks.hooks) == list(range(0, 200, 2))
    stack.clock.move_to(now + 2 * HOUR)
    await stack.settled()
    assert sorted(int(hook.event_id) for hook in hooks.hooks) == list(range(200))


async def test_what_came_due_while_everything_was_down_goes_at_start_up_unless_it_has_expired(stack, config):
    service, now = await stack.start(config), stack.clock.now()
    await stack.publish("hook.x", id="due", send_at=(now + HOUR).isoformat())
    await stack.publish("hook.x", id="stale", send_at=(now + HOUR).isoformat(), expires_at=(now + 2 * HOUR).isoformat())
    await stack.routed()
    await service.stop()
    stack.clock.move_to(now + 3 * HOUR)
    await stack.start()
    assert {(d.event_id, d.status) for d in await stack.settled()} == {("due", "sent"), ("stale", "expired")}


async def test_expiry_is_checked_at_send_time(stack, config, hooks):
    await stack.start(config, "--role", "router")
    await stack.publish("hook.x", expires_at=(stack.clock.now() + HOUR).isoformat())
    await stack.routed()
    stack.clock.move_to(stack.clock.now() + HOUR)
    await stack.start(None, "--role", "dispatcher")
    assert ([(d.status, d.attempts) for d in await stack.settled()], hooks.hooks) == ([("expired", 0)], [])


async def test_work_behind_an_open_circuit_expires_after_three_days_and_a_page_does_not(stack, config, hooks):
    await stack.start(config)
    await hooks.stop()
    await stack.publish_all("hook.x", ({"id": n, "severity": "critical" if n < 10 else "info"} for n in range(110)))
    await stack.reaches(2, "circuits")
    await stack.routed()
    stack.clock.move_to(stack.clock.now() + 73 * HOUR)
    await stack.reaches(100, "deliveries WHERE status = 'expired'")
    await hooks.start()
    await stack.settled()
    assert sorted(int(hook.event_id) for hook in hooks.hooks) == list(range(10))


async def test_a_duplicate_is_known_across_a_month_boundary_and_a_year_later(stack, config, hooks):
    year = stack.clock.now().year + 1
    stack.clock.move_to(datetime(year, 1, 31, 23, 58, tzinfo=UTC))
    await stack.start(config)
    await stack.publish("hook.x", id="old")
    await stack.settled()
    for number, moment in enumerate([datetime(year, 2, 1, tzinfo=UTC), datetime(year + 1, 2, 1, tzinfo=UTC)]):
        stack.clock.move_to(moment)  # the second is far beyond the partitions made ahead
        await stack.publish("hook.x", id="old")
        await stack.publish("hook.x", id=f"new-{number}")
        await stack.settled()

    assert [hook.event_id for hook in hooks.hooks] == ["old", "new-0", "new-1"]
    assert [arrival.outcome for arrival in (await stack.story("old")).arrivals] == ["routed", "duplicate", "duplicate"]
    partitions = await stack.sql("SELECT tableoid::regclass::text FROM deliveries ORDER BY received_at")
    assert [row[0] for row in partitions] == [
        f"deliveries_{month}" for month in (f"{year}_01", f"{year}_02", f"{year + 1}_02")
    ]


async def test_the_last_instant_of_the_calendar_means_never(stack, config, hooks):
    await stack.start(config)
    hooks.script = lambda _: 500 if len(hooks.hooks) < 3 else 200
    never, soon = "9999-12-31T23:59:59.9999999Z", stack.clock.now() + timedelta(seconds=0.5)
    await stack.publish("hook.x", key="k", time=never, expires_at=never, send_at=soon.isoformat())
    assert [(d.status, d.attempts) for d in await stack.settled()] == [("sent", 4)]
