"""Bounds the work of wording one event anew for each of its readers.

The engine stops a rendering that runs out of fuel, but does not tell how much another used. So there is no sum to keep:
the more renderings an event has had, the less fuel the next one gets. No clock is read, so a replay comes out the same.
"""

from .reasons import Reason, Refusal
from .templating import FULL_FUEL, OutOfFuel, Program, Text, Variables

MAX_STEPS = 200_000  # strings, dates and numbers, whose cost the engine does not see

_IN_FULL = 8  # renderings. Each doubling of their number halves the fuel.
_LEAST_FUEL = 1000
_EXCEPTIONS = 4  # later renderings that need more, and get it

_SPENT = "it takes too much work to render for so many readers of one event"


class Allowance:
    """Of one event."""

    __slots__ = ("_exceptions", "_renderings", "_stopped", "steps")

    def __init__(self) -> None:
        self._renderings = self._exceptions = self.steps = 0
        self._stopped: tuple[Program, ...] = ()

    @property
    def is_untouched(self) -> bool:
        return not self._renderings

    def render(self, program: Program, variables: Variables) -> Text:
        if program in self._stopped:
            raise Refusal(Reason.TEMPLATE_ERROR, _SPENT)
        fuel = max(FULL_FUEL >> (self._renderings // _IN_FULL).bit_length(), _LEAST_FUEL)
        self._renderings += 1
        if (text := self.attempt(program, variables, fuel)) is not None:
            return text
        if self._exceptions == _EXCEPTIONS:
            self._stopped += (program,)
            raise Refusal(Reason.TEMPLATE_ERROR, _SPENT)
        self._exceptions += 1
        return program.render(variables)

    def attempt(self, program: Program, variables: Variables, fuel: int) -> Text | None:
        """None if it could do with more fuel."""
        if fuel >= FULL_FUEL:
            return program.render(variables)
        steps = self.steps
        try:
            return program.with_fuel(fuel).render(variables)
        except OutOfFuel:
            self.steps = steps
            return None

    def spend(self, steps: int) -> None:
        self.steps += steps
        if self.steps > MAX_STEPS:
            raise Refusal(Reason.TEMPLATE_ERROR, _SPENT)


class Gauge(Allowance):
    """Refuses nothing, and finds how many times over an allowance would hold what it has rendered."""

    def __init__(self) -> None:
        super().__init__()
        self._halvings = (FULL_FUEL // _LEAST_FUEL).bit_length()

    def render(self, program: Program, variables: Variables) -> Text:
        self._renderings += 1
        while (text := self.attempt(program, variables, FULL_FUEL >> self._halvings)) is None:
            self._halvings -= 1
        return text

    def spend(self, steps: int) -> None:
        self.steps += steps

    @property
    def times_over(self) -> float:
        return min((_IN_FULL << self._halvings) / (self._renderings or 1), MAX_STEPS / (self.steps or 1))
