"""The sections of a catalogue. It imports nothing, since the command line reads it as it starts."""

from enum import StrEnum
from typing import NamedTuple


class Section(StrEnum):
    """The kinds of item that a catalogue is made of."""

    TEMPLATES = "templates"
    RULES = "rules"
    PEOPLE = "people"
    GROUPS = "groups"
    DESTINATIONS = "destinations"
    SCOPES = "scopes"
    PROVIDER_PREFERENCES = "provider-preferences"
    LOCALES = "locales"
    QUIET_HOURS = "quiet-hours"
    INHIBITIONS = "inhibitions"
    STORM_BREAKERS = "storm-breakers"
    POLICIES = "policies"
    SCHEDULES = "schedules"
    SCHEDULE_OVERRIDES = "schedule-overrides"
    HEARTBEATS = "heartbeats"
    SILENCES = "silences"
    OVERRIDES = "overrides"

    # Only the file has these.
    SETTINGS = "settings"
    SHARED_TEMPLATES = "shared-templates"
    DEPLOYMENT = "deployment"

    @property
    def key(self) -> str:
        """In the file, and in Tenant."""
        return self.name.lower()


class Called(NamedTuple):
    item: str
    section: str


# Each of these has the same routes and commands: list, show, put and delete.
EDITABLE = {
    Section.PEOPLE: Called("person", "people and their devices"),
    Section.GROUPS: Called("group", "groups of people"),
    Section.DESTINATIONS: Called("destination", "named addresses"),
    Section.RULES: Called("rule", "rules"),
    Section.TEMPLATES: Called("template", "a tenant's templates"),
    Section.LOCALES: Called("locale", "the strings of each locale"),
    Section.POLICIES: Called("policy", "who is paged, step by step, until somebody answers"),
    Section.SCHEDULES: Called("schedule", "rotations of who is on call"),
    Section.HEARTBEATS: Called("heartbeat", "what must check in, and how often"),
    Section.QUIET_HOURS: Called("quiet hours", "a tenant's calendars of quiet hours"),
    Section.INHIBITIONS: Called("inhibition", "which alerts hold back which others"),
    Section.STORM_BREAKERS: Called("storm breaker", "the rates above which messages give way to summaries"),
    Section.SCOPES: Called("scope", "the provider preferences of scopes"),
    Section.PROVIDER_PREFERENCES: Called("provider preferences", "a tenant's own provider preferences"),
}
