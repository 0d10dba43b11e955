"""Tunes the garbage collector for a process that makes many objects at once."""

import gc


def collect_seldom() -> None:
    """A batch or an import makes thousands of objects, and collecting in the middle of one finds nothing."""
    gc.freeze()
    gc.set_threshold(20_000, 10, 10)
