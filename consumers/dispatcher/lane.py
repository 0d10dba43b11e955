"""One lane of one provider, in one worker.

A single loop records the attempts that have finished and then claims as many as there are free slots. Each
step is one statement for whatever has gathered since the last, so batches grow with the load and an idle lane
adds no delay. A slot is free again only once its outcome is recorded, which bounds what a crash leaves in doubt.
"""

import asyncio
from collections.abc import Container
from datetime import datetime, timedelta
from functools import partial
from typing import Any

import msgspec

from ...bus.pull import Puller
from ...bus.streams import lane_consumer
from ...channels.provider import Provider
from ...domain.circuits import Circuit, shows_health
from ...domain.claims import Claim, Standing, Step, Wait, next_step
from ...domain.deliveries import Lane, Status, Transition
from ...domain.outcomes import WORKER_LOST
from ...domain.retry import LONGEST_QUICK_PAUSE
from ...domain.routes import routes_of
from ...runtime import metrics
from ...runtime.logs import log
from ...runtime.tasks import wait
from ...schema.work import decode_work
from ...store import circuits, sending
from ...store.database import DatabaseTrouble
from ...store.sending import Claimed, DeliveryChange, Ref
from ..context import Context
from .backlog import Backlog, Parcel, Ticket
from .claimer import Claimer
from .courier import Courier
from .diverter import Diverter
from .doubts import terms_of
from .recorder import Finished, Recorder
from .second_look import look_again
from .settler import Settler

# Room for the full shares of a dozen tenants, so that a newcomer's work is pulled, and can be served in turn.
_HELD_MESSAGES = 32768
_HELD_BYTES = 3 * 1024 * 1024
_GATHER_MILLISECONDS, _FULL_ENOUGH = 5, 16


class LaneDispatcher:
    def __init__(self, context: Context, name: str, provider: Provider[Any, Any], lane: Lane) -> None:
        self._context, self._name, self._provider, self._lane = context, name, provider, lane
        settings = provider.settings
        peers = routes_of(context.config.catalogue()).peers(name)
        self.puller = Puller(context.streams, lane_consumer(name, lane), _HELD_MESSAGES, _HELD_BYTES)
        self.puller.stands_by = bool(settings.unavailable)
        self._backlog = Backlog(settings.limits.slots(lane, provider.slots), many_hosts=provider.many_hosts)
        self._wake = asyncio.Event()
        self._is_behind = False  # the last claim left ordinary work waiting
        self._courier = Courier(context, name, provider, lane, self._wake)
        self._claimer = Claimer(context, name, lane, self._backlog, self._courier.sending)
        self._recorder = Recorder(context, name, terms_of(context.config, name, lane), peers)
        self._diverter = Diverter(context, name, lane, has_peers=bool(peers))
        self._settler = Settler(context, name, lane, self.puller, self._diverter)

        self._claiming = f"claim for {name} ({lane})"
        metrics.SENDING.labels(name, lane).set_function(lambda: len(self._courier.sending))

    async def run(self) -> None:
        """After `stopping`, claims nothing more, and returns when all that is in flight is recorded."""
        try:
            async with asyncio.TaskGroup() as tasks:
                tasks.create_task(self._settler.run())
                tasks.create_task(self._unpack())
                await self._pump()
                self._settler.close()
        finally:
            self._courier.cancel()

    async def _unpack(self) -> None:
        while messages := await self.puller.take(_HELD_MESSAGES):
            for message in messages:
                try:
                    work = decode_work(message.data)
                except msgspec.DecodeError:
                    work = None
                if work is None or not work.deliveries:
                    log.warning("dropped a message that is not work", provider=self._name)
                    await self.puller.ack([message])
                    continue
                parcel = Parcel(message, work, len(work.deliveries))
                self._backlog.add([Ticket(parcel, Ref(work.tenant, work.received_at, id)) for id in work.deliveries])
            self._wake.set()
        self._wake.set()

    async def _pump(self) -> None:
        stopping, pause = self._context.stopping, None
        while self._courier.sending or not stopping.is_set():
            await (self._wake.wait() if pause is None else wait(self._wake, pause))
            self._wake.clear()
            if self._courier.finished:
                await self._let_more_finish()
                await self._give_way()
                await self._record()
            if self._courier.unsent:
                await self._look_into(self._let_go_of_unsent())
            try:
                pause = await self._claim(0 if stopping.is_set() else self._backlog.wanted)
                self._context.troubles.clear(self._claiming)
            except DatabaseTrouble as trouble:
                self._context.troubles.note(self._claiming, trouble)
                await wait(stopping, pause := 0.25)

    async def _claim(self, wanted: int) -> float | None:
        """Returns when to try again, if nothing else will wake the loop."""
        term = self._context.lease.term
        if wanted and not self._context.lease.covers(term, self._context.clock.now()):
            return 0.05
        await self._give_way()
        with self._context.precedence.taken(by_page=self._lane is Lane.PAGE):
            claims = await self._claimer.claim(wanted)
        self._is_behind = self._lane is Lane.NORMAL and self._backlog.waiting > 0
        granted, refused = [], []
        for ticket in claims.tickets:
            # Work from before a restore can have the id of a delivery that was made again, at another time.
            if (claimed := claims.granted.get(ticket.ref.id)) and claimed.received_at == ticket.ref.received_at:
                granted.append((ticket, claims.granted.pop(claimed.id)))
            else:
                self._backlog.free(ticket)
                refused.append(ticket)
        keyring = self._context.store.keyring
        if stale := [(ticket, claimed) for ticket, claimed in granted if claimed.needs_second_look(keyring)]:
            called_off = await self._look_again(stale, claims.claim)
            granted = [(ticket, claimed) for ticket, claimed in granted if claimed.id not in called_off]
        while granted:
            await self._give_way()
            del granted[: self._courier.start(granted, claims.claim, term)]
            await asyncio.sleep(0)
        if refused:
            await self._look_into(refused)
            self._wake.set()
        return claims.ask_again_in

    async def _look_again(self, stale: list[tuple[Ticket, Claimed]], claim: Claim) -> Container[bytes]:
        """Returns the ids of those that are not to be sent after all."""
        found = await self._context.troubles.persist("look again", partial(look_again, self._context, stale))
        if tickets := [ticket for ticket, claimed in stale if claimed.id in found]:
            changes = [DeliveryChange(ticket.ref, found[ticket.ref.id], claim) for ticket in tickets]
            for ticket in tickets:
                self._backlog.free(ticket)
            await self._give_back_probes(tickets)
            self._follow(tickets, changes, await self._recorder.commit(changes))
            self._wake.set()
        return found

    async def _let_more_finish(self) -> None:
        """A step costs as much as several sends. When work is waiting for slots anyway, a fuller one saves time."""
        courier = self._courier
        for _ in range(_GATHER_MILLISECONDS if self._is_behind else 0):
            if len(courier.finished) >= min(len(courier.sending), _FULL_ENOUGH):
                return
            await asyncio.sleep(0.001)

    async def _give_way(self) -> None:
        if self._lane is Lane.NORMAL:
            await self._context.precedence.give_way()

    async def _record(self) -> None:
        finished, self._courier.finished = self._courier.finished, []
        changes, overtaken = await self._recorder.record(finished)
        for item in finished:
            self._backlog.free(
                item.ticket, (item.at - item.claim.at).total_seconds(), healthy=shows_health(item.outcome)
            )
            del self._courier.sending[item.ticket.ref.id]
        self._follow([item.ticket for item in finished], changes, overtaken)

    def _let_go_of_unsent(self) -> list[Ticket]:
        tickets, self._courier.unsent = self._courier.unsent, []
        for ticket in tickets:
            self._backlog.free(ticket)
            del self._courier.sending[ticket.ref.id]
        return tickets

    async def _look_into(self, tickets: list[Ticket]) -> None:
        """Finds out why these are not being sent, and does what that calls for."""
        await self._give_back_probes(tickets)
        standings = await self._context.troubles.persist("read deliveries", partial(self._standings, tickets))
        now, worker = self._context.clock.now(), self._context.lease.worker
        changed: dict[bytes, tuple[Ticket, DeliveryChange]] = {}
        lost: dict[bytes, Finished] = {}
        probed: set[int] = set()
        for ticket in tickets:
            id, ticket.probing = ticket.ref.id, None
            standing = standings.get(id)
            if id in self._courier.sending or id in changed or id in lost:  # the same work came twice
                self._defer(ticket, Wait(now + LONGEST_QUICK_PAUSE, None), now)
                continue
            if standing is None:
                self._close(ticket)
                continue
            ticket.looks, ticket.ahead = (ticket.looks + 1) * (standing.ahead == ticket.ahead), standing.ahead
            match next_step(standing, worker, now, ticket.looks, self._lane):
                case Wait() as waiting:
                    self._defer(ticket, waiting, now)
                case Transition() as ending:
                    changed[id] = ticket, DeliveryChange(ticket.ref, ending)
                case Step.UNCLAIM:
                    changed[id] = (
                        ticket,
                        DeliveryChange(ticket.ref, Transition(Status.QUEUED, due_at=now), standing.claim),
                    )
                case Step.TAKE_OVER if standing.claim:
                    lost[id] = Finished(ticket, standing.claim, WORKER_LOST, now, None)
                case Step.PROBE:
                    await self._probe(ticket, standing, probed, now)
        if changed:
            changes = [change for _, change in changed.values()]
            self._follow([ticket for ticket, _ in changed.values()], changes, await self._recorder.commit(changes))
        if lost:
            self._follow([item.ticket for item in lost.values()], *await self._recorder.record(list(lost.values())))

    async def _standings(self, tickets: list[Ticket]) -> dict[bytes, Standing]:
        async with self._context.store.session() as db:
            return await sending.standings(
                db, self._name, [ticket.ref for ticket in tickets], self._context.clock.now()
            )

    async def _probe(self, ticket: Ticket, standing: Standing, probed: set[int], now: datetime) -> None:
        circuit = standing.circuit
        assert circuit is not None
        deadline = now + self._provider.longest_attempt

        async def take() -> bool:
            async with self._context.store.session() as db:
                return await circuits.take_probe(db, circuit.id, now, deadline)

        is_spared = circuit.id in probed or (
            circuit.spares(self._lane, now) and await self._diverter.could_divert(ticket.ref)
        )
        if not is_spared and await self._context.troubles.persist("take a probe", take):
            ticket.probing = msgspec.structs.replace(circuit, probe_at=deadline)
            self._requeue(ticket)
        else:
            self._defer(ticket, standing.held(), now)
        probed.add(circuit.id)

    async def _give_back_probes(self, unsent: list[Ticket]) -> None:
        """Or each circuit would wait for an outcome that is not coming."""

        async def give_back(circuit: Circuit) -> None:
            async with self._context.store.session() as db:
                await circuits.give_back_probe(db, circuit.id, self._context.clock.now(), circuit.probe_at)

        for circuit in [ticket.probing for ticket in unsent if ticket.probing]:
            await self._context.troubles.persist("give back a probe", partial(give_back, circuit))

    def _follow(self, tickets: list[Ticket], changes: list[DeliveryChange], overtaken: set[bytes]) -> None:
        now = self._context.clock.now()
        for ticket, change in zip(tickets, changes, strict=True):
            ticket.probing, ticket.stalled, due_at = None, change.transition.ends_round, change.transition.due_at
            if ticket.ref.id in overtaken:
                self._requeue(ticket)
            elif due_at is None:
                self._close(ticket)
            elif due_at - now <= LONGEST_QUICK_PAUSE and not ticket.stalled:
                self._defer(ticket, Wait(due_at, None), now)
            else:
                self._requeue(ticket)  # its claim will be refused, and tell all that it waits for

    def _defer(self, ticket: Ticket, waiting: Wait, now: datetime) -> None:
        """A short wait is spent here. For any other, the delivery goes back to JetStream or to another provider."""
        pause = waiting.until - now
        if ticket.stalled:
            waiting = msgspec.structs.replace(waiting, stalled=True)
        if waiting.is_only_for_time and pause <= LONGEST_QUICK_PAUSE and not waiting.stalled:
            # The event loop's timers count whole milliseconds, and can fire a fraction early.
            seconds = (pause + timedelta(milliseconds=1)).total_seconds()
            asyncio.get_running_loop().call_later(seconds, self._requeue, ticket)
        else:
            ticket.parcel.waits[ticket.ref.id] = waiting
            self._close(ticket)

    def _requeue(self, ticket: Ticket) -> None:
        self._backlog.add([ticket], first=True)
        self._wake.set()

    def _close(self, ticket: Ticket) -> None:
        ticket.parcel.open -= 1
        if not ticket.parcel.open:
            self._settler.add(ticket.parcel)
