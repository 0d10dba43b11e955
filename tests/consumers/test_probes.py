"""A probe that is never sent must not keep its circuit waiting."""

# The delivery's time runs out just as it is picked.
EXPIRE_THE_PROBE = """
    CREATE FUNCTION expire_the_probe() RETURNS trigger LANGUAGE plpgsql AS $$
    BEGIN
        UPDATE deliveries SET expires_at = received_at WHERE event_id = 'late' AND status = 'queued';
        RETURN NULL;
    END $$
"""


async def test_the_next_delivery_probes_at_once_if_the_first_has_expired(stack, config, hooks):
    await stack.start(config, "--role", "worker")
    await stack.publish("hook.x", id="first")
    await stack.settled()
    await stack.sql(EXPIRE_THE_PROBE)
    await stack.sql("CREATE TRIGGER picked AFTER UPDATE ON circuits FOR EACH ROW EXECUTE FUNCTION expire_the_probe()")
    await stack.sql(
        "INSERT INTO circuits (target, provider, lane, reason, opened_at, probe_at, faulted) "
        "SELECT destination, provider, lane, 'transient', received_at, received_at, true FROM deliveries"
    )
    await stack.publish("hook.x", id="late")
    await stack.reaches(1, "deliveries WHERE status = 'expired'")
    assert await stack.count(f"circuits WHERE probe_at <= '{stack.clock.now()}'") == 1
    await stack.publish("hook.x", id="next")
    assert [hook.event_id for hook in await hooks.hooks.reaches(2)] == ["first", "next"]
