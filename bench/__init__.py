"""Tocsin beside Alertmanager, in one run and against the same receivers: `make bench`."""
