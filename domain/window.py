"""How many sends to have in flight at one destination."""

_SMALLEST = 8
_NOISE = 0.015  # seconds


class Window:
    """Doubles while that makes answers no slower, and halves when they slow down or fail.

    So a host that hangs ties up few slots, and a small receiver is not buried until it times out. It is judged
    on a sample of sends, and only when the last of them has ended: a send that is stuck is the news that matters.
    """

    __slots__ = ("_best", "_failures", "_filled", "_size", "_times", "_to_end", "_to_start", "busy")

    def __init__(self) -> None:
        self.busy = 0
        self._best = float("inf")  # the lowest mean time of a sample
        self._filled = False  # at some point of this sample
        self._resize(_SMALLEST)

    @property
    def room(self) -> int:
        return max(self._size - self.busy, 0)

    def take(self) -> bool:
        """Takes a place. Returns whether this send is in the sample, and so must be passed to `judge`."""
        self.busy += 1
        self._filled = self._filled or self.busy >= self._size
        self._to_start -= 1
        return self._to_start >= 0

    def judge(self, seconds: float | None, *, healthy: bool) -> None:
        """`seconds` is None if it was not sent after all."""
        if seconds is not None:
            self._times.append(seconds)
            self._failures += not healthy
        self._to_end -= 1
        if not self._to_end:
            self._resize(self._next_size() if self._times else self._size)

    def _next_size(self) -> int:
        mean = sum(self._times) / len(self._times)
        if self._failures * 4 > len(self._times) or mean > 2.5 * self._best + 2 * _NOISE:
            if self._size == _SMALLEST and not self._failures:  # it is not our doing: the receiver has changed
                self._best = mean
            return max(self._size // 2, _SMALLEST)
        self._best = min(self._best, mean)
        return self._size * 2 if self._filled and mean < 1.5 * self._best + _NOISE else self._size

    def _resize(self, size: int) -> None:
        self._size = self._to_start = self._to_end = size
        self._times: list[float] = []
        self._failures, self._filled = 0, False
