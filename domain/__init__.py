"""Decisions as pure functions. Nothing here does I/O, and time is an argument."""
