"""Tells when two configurations must treat an event alike, so that one decision can stand for both."""

from collections.abc import Collection
from functools import lru_cache

from ..catalogue import Catalogue, Rule, Tenant
from ..events import Event, Phase
from ..items import Change
from ..sections import Section
from ..wording import Writer

_TEMPLATES = (Section.TEMPLATES, Section.SHARED_TEMPLATES)
# These are compared for each kind or event, or concern only incidents.
_LOOKED_INTO = {
    *(Section.RULES, *_TEMPLATES, Section.INHIBITIONS, Section.STORM_BREAKERS),
    *(Section.POLICIES, Section.SCHEDULES, Section.SCHEDULE_OVERRIDES, Section.HEARTBEATS),
}


class Likeness:
    def __init__(self, current: Tenant, proposed: Tenant, changes: Collection[Change]) -> None:
        self._tenants = current, proposed
        self._is_possible = all(
            change.after.section in _LOOKED_INTO or change.fields == ["rule_order"] for change in changes
        )
        self._rules = {item.name for _, item in changes if item.section is Section.RULES}
        self._templates = {item.name for _, item in changes if item.section in _TEMPLATES}
        self._watchful = [tenant.noise for tenant in self._tenants if tenant.inhibitions or tenant.storm_breakers]
        self._telling_rules = lru_cache(1024)(self._find_telling_rules)
        self._words_alike = self._is_possible and not self._templates
        self._last: tuple[Event, Writer] | None = None

    def writer_for(self, catalogue: Catalogue, tenant: Tenant, event: Event) -> Writer:
        """An event that is decided twice is worded once, if no change can show in a message."""
        if self._words_alike and self._last and self._last[0] is event and self._last[1].is_as_good_as_new:
            return self._last[1]
        self._last = event, Writer(catalogue, tenant, event)
        return self._last[1]

    def holds_for(self, event: Event) -> bool:
        """It must meet nothing that has changed, and neither read nor leave any state, in which the two may differ."""
        if not self._is_possible or event.key is not None or event.status is not Phase.FIRING:
            return False
        if event.raises or event.replaces or event.cancels or (event.to and self._templates):
            return False
        for noise in self._watchful:
            if noise.targets.find(event) or noise.storm_breakers.find(event):
                return False
        telling = self._telling_rules(event.kind)
        return not telling or all(not rule.enabled or rule.match.obstacle(event) for rule in telling)

    def _find_telling_rules(self, kind: str) -> list[Rule]:
        """Those of either side by which an event of this kind could be treated differently, or leave state."""
        sides = [tenant.rules_for(kind) for tenant in self._tenants]
        current, proposed = ([rule for rule in rules if not self._is_telling(rule)] for rules in sides)
        return [rule for rules in sides for rule in rules if current != proposed or self._is_telling(rule)]

    def _is_telling(self, rule: Rule) -> bool:
        templates = (link.template for action in rule.notify for link in action.chain)
        is_changed = rule.name in self._rules or not self._templates.isdisjoint(templates)
        return is_changed or rule.opens_incidents or rule.is_counted
