"""Failures that end a command with a message, not a traceback."""


class ConfigurationError(Exception):
    """The file, the environment or the command line is wrong. Exit status 2."""


class Unavailable(Exception):
    """Something that Tocsin needs is not there, or refuses. Exit status 1."""
