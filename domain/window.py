"""How many sends to have in flight at one destination."""

_START = 8
_SLOW_MARGIN = 0.9  # seconds; a server that drops connections from its backlog costs a whole one


class Window:
    """Starts small, widens while answers come promptly, and narrows when they fail or drag.

    So a host that hangs ties up few slots, and a small receiver is not met by hundreds of connections at once.
    """

    __slots__ = ("_fastest", "_size", "busy")

    def __init__(self) -> None:
        self._size = float(_START)
        self._fastest = float("inf")
        self.busy = 0

    @property
    def room(self) -> int:
        return max(int(self._size) - self.busy, 0)

    def observe(self, seconds: float, *, healthy: bool) -> None:
        """Call this while the send still counts as busy."""
        if healthy:
            self._fastest = min(self._fastest, seconds)
        if not healthy or seconds > 2 * self._fastest + _SLOW_MARGIN:
            self._size = max(self._size * 0.8, _START)
        elif self.busy * 2 >= self._size:  # widen only a window that is in use
            self._size += 1
