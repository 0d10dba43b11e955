"""What a process can be asked to do."""

from enum import StrEnum


class WorkerRole(StrEnum):
    API = "api"
    ROUTER = "router"
    DISPATCHER = "dispatcher"
    SCHEDULER = "scheduler"


# What `--role` takes.
NAMED_ROLES = {role.value: {role} for role in WorkerRole} | {"worker": {WorkerRole.ROUTER, WorkerRole.DISPATCHER}}
