"""Contracts that outlive a process: wire messages, the configuration file and SQL migrations."""
