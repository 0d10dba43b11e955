"""Bounds the work of wording one event anew for each of its readers.

The engine stops a rendering that runs out of fuel, but does not tell how much another used. So a rendering gets
little, and twice as much each time that it runs out, and what it gets is counted. No clock is read, so a replay comes
out the same.
"""

from .reasons import Reason, Refusal
from .templating import FULL_FUEL, OutOfFuel, Program, Text, Variables

MAX_WORK = 40_000_000  # engine instructions

_FREE_FUEL = 1000  # so that light templates go on after a heavy one has spent it all
_IN_FULL = 8  # renderings that are not measured. Most events have no more.


class Allowance:
    """Of one event."""

    __slots__ = ("_in_full", "_usual", "_work", "steps")

    def __init__(self, in_full: int = _IN_FULL) -> None:
        self._in_full, self._work = in_full, 0
        self._usual: dict[Program, int] = {}  # the fuel to try first
        self.steps = 0  # strings, dates and numbers, apart from those of renderings that were begun again

    @property
    def is_untouched(self) -> bool:
        return self._in_full == _IN_FULL and not self._work

    def render(self, program: Program, variables: Variables, free: int = _FREE_FUEL) -> Text:
        if self._in_full:
            self._in_full -= 1
            return program.render(variables)
        fuel = usual = self._usual.get(program, free)
        steps = self.steps
        while True:
            if fuel > free:
                self.spend(fuel)
            try:
                return program.with_fuel(fuel).render(variables)
            except OutOfFuel:
                if fuel == FULL_FUEL:
                    raise
                self.steps, fuel = steps, min(2 * fuel, FULL_FUEL)
                self._usual[program] = min(2 * usual, FULL_FUEL)  # and no more, since this reader may be an exception

    def spend(self, work: int) -> None:
        self._work += work
        if self._work > MAX_WORK:
            raise Refusal(Reason.TEMPLATE_ERROR, "it takes too much work to render for so many readers of one event")


class Gauge(Allowance):
    """Refuses nothing, and finds how many times over an allowance would hold what it has rendered."""

    def __init__(self) -> None:
        super().__init__(in_full=0)

    def spend(self, work: int) -> None:
        self._work += work

    @property
    def times_over(self) -> float:
        return MAX_WORK / (self._work or 1)
