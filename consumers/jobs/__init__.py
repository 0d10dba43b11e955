"""Periodic jobs. Each is one bounded pass that claims its work; `registry` lists them."""
