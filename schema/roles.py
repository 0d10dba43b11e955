"""What a worker process can be asked to do."""

from enum import StrEnum


class Role(StrEnum):
    ROUTER = "router"
    DISPATCHER = "dispatcher"
    SCHEDULER = "scheduler"
