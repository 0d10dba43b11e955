"""Faults on real processes, judged by the receivers' own logs. `make chaos` runs them long."""
