"""A delivery's life, on real PostgreSQL, with workers that claim, report, stall and die in any order."""

import asyncio
import itertools
from contextlib import AsyncExitStack
from datetime import timedelta

from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    initialize,
    invariant,
    precondition,
    rule,
    run_state_machine_as_test,
)

from tests.harness.stack import new_database
from tocsin.domain.claims import Claim, Step, next_step
from tocsin.domain.decide import decide
from tocsin.domain.deliveries import Lane, Status, Transition
from tocsin.domain.outcomes import WORKER_LOST, Outcome, Result
from tocsin.domain.retry import PAGE_RESENDS, TRIES_PER_ROUND, RetryPolicy, Terms, after_attempt, uses_a_try
from tocsin.domain.state import State
from tocsin.schema.events import read_event
from tocsin.store import partitions, sending
from tocsin.store.database import Store
from tocsin.store.entries import Entries
from tocsin.store.sending import Attempt, DeliveryChange, Ref
from tocsin.store.vault import new_key
from tocsin.testing.samples import NOW, checked, envelope

CATALOGUE = checked({"providers": {"p": {"type": "simulated"}}, "tenants": {"acme": {}}})[0].catalogue()
POLICY = RetryPolicy(max_attempts=2)
LEASE = timedelta(minutes=1)
WORKERS = st.integers(1, 3)
# Weighted towards those that leave a delivery open, so that lives are long enough to be interesting.
RESULTS = st.sampled_from([*Result, *[Result.TRANSIENT, Result.UNKNOWN_AFTER_WRITE] * 3])


def lifecycle(run, db):
    numbers = itertools.count()

    class Lifecycle(RuleBasedStateMachine):
        @initialize(lane=st.sampled_from(Lane), deduplicates=st.sampled_from([None, timedelta.max]))
        def route(self, lane, deduplicates):
            self.terms, self.now = Terms(POLICY, lane, deduplicates), NOW
            body = {
                "id": next(numbers),
                "to": [{"channel": "sms", "address": "+447700900123"}],
                "expires_at": "2027-01-01T04:00Z",
            }
            arrived = envelope(body, sequence=body["id"])
            entries, event = Entries(db, 1, NOW), read_event(arrived)
            entries.add_decision(arrived, event, decide(CATALOGUE, State(), event, NOW))
            run(entries.flush())
            self.ref = Ref(
                "acme", NOW, run(db.connection.fetchval("SELECT id FROM deliveries WHERE event_id = $1", event.id))
            )
            self.in_flight = {}  # by worker: the claim under which it is sending
            self.given_up = set()  # claims that another worker has taken over
            self.results, self.recorded, self.before = [], [], (Status.QUEUED, [])

        @rule(worker=WORKERS, seconds=st.sampled_from([0.001, 1, 1, 61, 61, 1800]))
        def look_at_the_work(self, worker, seconds):
            """Time passes, and a worker that is not sending this delivery is handed it."""
            self.now += timedelta(seconds=seconds)
            run(sending.renew_lease(db, worker, self.now + LEASE))
            if worker in self.in_flight:
                return
            claim = Claim(worker, self.now)
            if run(sending.claim(db, "p", claim, [self.ref], [])):
                assert set(self.in_flight.values()) <= self.given_up, "two workers are sending it"
                assert Result.ACCEPTED not in self.results, "it was sent again after an acceptance"
                assert self.now < NOW + timedelta(hours=1), "it was sent after it expired"
                resends = PAGE_RESENDS if self.terms.lane is Lane.PAGE else 0
                assert self.terms.deduplicates or self.doubts() <= resends, "a blind resend"
                self.in_flight[worker] = claim
            elif standing := run(sending.standings(db, "p", [self.ref], self.now)).get(self.ref.id):
                match next_step(standing, worker, self.now):
                    case Step.TAKE_OVER:
                        self.given_up.add(standing.claim)
                        assert self.record(worker, standing.claim, WORKER_LOST)
                    case Transition() as ending:
                        run(sending.record(db, "p", worker, [DeliveryChange(self.ref, ending)], self.now))

        @precondition(lambda self: self.in_flight)
        @rule(data=st.data(), result=RESULTS)
        def report(self, data, result):
            claim = self.in_flight.pop(data.draw(st.sampled_from(sorted(self.in_flight))))
            was = self.state()[0]
            moved = self.record(claim.worker, claim, Outcome(result, "report"))
            if claim not in self.given_up and Result.ACCEPTED not in self.results:
                assert moved
            if result is Result.ACCEPTED:
                assert self.state()[0] is (was if was in (Status.FAILED, Status.EXPIRED) else Status.SENT)
            elif claim in self.given_up:
                assert not moved, "a stale worker overwrote a newer outcome"
            self.results.append(result)

        @precondition(lambda self: self.recorded)
        @rule(data=st.data())
        def record_again(self, data):
            """The commit's answer was lost, so the worker writes the same thing once more."""
            before, (worker, change) = self.state(), data.draw(st.sampled_from(self.recorded))
            run(sending.record(db, "p", worker, [change], self.now))
            assert self.state() == before

        @invariant()
        def the_ledger_tells_the_truth(self):
            (was, earlier), (status, attempts) = self.before, self.state()
            assert set(earlier) <= set(attempts)
            assert not was.final or status is was or (was, status) == (Status.UNKNOWN, Status.SENT)
            assert status is not Status.SENT or Result.ACCEPTED in self.results
            assert status is not Status.UNKNOWN or self.doubts()
            assert status is not Status.EXPIRED or not self.doubts()
            tries = {started for started, _, counted in attempts if counted}
            assert self.terms.lane is Lane.PAGE or len(tries) <= POLICY.max_attempts * TRIES_PER_ROUND + len(
                self.given_up
            )
            self.before = status, attempts

        def record(self, worker, claim, outcome):
            history = run(sending.histories(db, [self.ref]))[self.ref.id]
            counted = uses_a_try(outcome, circuit_open=False)
            next_ = after_attempt(self.terms, outcome, history, self.now, counted=counted, chance=0)
            self.recorded.append(
                (worker, change := DeliveryChange(self.ref, next_, claim, Attempt(outcome, counted, self.now)))
            )
            return not run(sending.record(db, "p", worker, [change], self.now))

        def doubts(self):
            in_doubt = {at for at, result, _ in self.state()[1] if result == Result.UNKNOWN_AFTER_WRITE}
            return len(in_doubt)

        def state(self):
            where, key = "WHERE received_at = $1 AND", (NOW, self.ref.id)
            status = run(db.connection.fetchval(f"SELECT status::text FROM deliveries {where} id = $2", *key))
            attempts = run(
                db.connection.fetch(f"SELECT started_at, result, counted FROM attempts {where} delivery_id = $2", *key)
            )
            return Status(status), sorted(map(tuple, attempts))

    return Lifecycle


def test_the_delivery_lifecycle(postgres):
    with asyncio.Runner() as runner:
        run, resources = runner.get_loop().run_until_complete, AsyncExitStack()
        store = run(resources.enter_async_context(Store.open(run(new_database(postgres)), new_key(), upgrade=True)))
        db = run(resources.enter_async_context(store.session()))
        run(partitions.create_missing(db, NOW))
        try:
            run_state_machine_as_test(lifecycle(run, db), settings=settings(max_examples=150, stateful_step_count=25))
        finally:
            run(resources.aclose())


async def test_a_claim_reads_a_shared_message_once(postgres):
    to = [{"channel": "sms", "address": f"+44770090012{n}", "body": body} for n, body in enumerate("abab")]
    event = read_event(arrived := envelope({"id": "e", "to": to}))
    async with Store.open(await new_database(postgres), new_key(), upgrade=True) as store, store.transaction() as db:
        await partitions.ensure(db, NOW)
        entries = Entries(db, 1, NOW)
        entries.add_decision(arrived, event, decide(CATALOGUE, State(), event, NOW))
        await entries.flush()
        refs = [Ref(*row) for row in await db.connection.fetch("SELECT tenant, received_at, id FROM deliveries")]
        claimed = (await sending.claim(db, "p", Claim(1, NOW), refs, [])).values()
        opened = [each.open(store.keyring, "acme") for each in claimed]
    assert sorted(who.address[-1] + message.content.body[-1] for who, message in opened) == ["0a", "1b", "2a", "3b"]
    assert len({id(each.sealed_message) for each in claimed}) == 2
