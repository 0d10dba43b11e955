"""An approval's timer, when it cannot be fired."""

from datetime import timedelta

import msgspec
import pytest
from structlog.testing import capture_logs

from tests.harness.by_hand import scheduler_context
from tocsin.consumers.jobs.registry import JOBS
from tocsin.consumers.passes import make_pass
from tocsin.domain.events import Actor
from tocsin.operations.approval_changes import Approvals
from tocsin.operations.approvals import changing
from tocsin.schema.approvals import NewApproval
from tocsin.schema.errors import Unavailable

[JOB] = (job for job in JOBS if job.name == "close_approvals")


async def test_an_outage_puts_off_no_timer_and_a_missing_key_or_a_fault_only_its_own(stack, monkeypatch):
    config, incidents = {"tenants": {"acme": {"people": {"ada": {}}}}}, {}
    async with scheduler_context(stack, config) as context:
        for minutes, id in enumerate(("sealed", "incident-sealed", "faulty", "sound"), 1):
            asked = {"id": id, "form": "f", "reference": "r", "stage": "s", "expires_in": f"{minutes}m"}
            async with changing(context.call_as("test", "acme"), "acme") as approvals:
                wanted = msgspec.convert(asked | {"approvers": "ada"}, NewApproval)
                incidents[id] = (await approvals.ask(wanted, Actor("api")))[0].incident
        await stack.sql("UPDATE approvals SET sealed = sealed || 'x' WHERE id = 'sealed'")
        await stack.sql("UPDATE incidents SET sealed = sealed || 'x' WHERE id = $1", incidents["incident-sealed"])
        stack.clock.move_to(stack.clock.now() + timedelta(hours=1))
        put_off = f"timers WHERE kind = 'approval' AND due_at > '{stack.clock.now()}'"
        look_at, outage = Approvals.look_at, Unavailable("PostgreSQL is away")

        async def troubled(self, incident):
            if outage or incident == incidents["faulty"]:
                raise outage or RuntimeError
            await look_at(self, incident)

        monkeypatch.setattr(Approvals, "look_at", troubled)
        with pytest.raises(Unavailable):
            await make_pass(context, JOB, 4)
        assert await stack.count(put_off) == 0

        outage = None
        with capture_logs() as logs:
            await make_pass(context, JOB, 4)
        assert [line["event"] for line in logs] == [
            *["timers wait for a key that is not in TOCSIN_KEYS"] * 2,
            "a timer failed, and is put off",
        ]
        assert await stack.count(put_off) == 3
        assert [row[0] for row in await stack.sql("SELECT id FROM approvals WHERE status = 'expired'")] == ["sound"]
