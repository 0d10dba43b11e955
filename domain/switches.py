"""Preferences as their owner sees them: a switch for each category on each channel."""

from collections.abc import Iterable, Mapping, Sequence
from datetime import datetime
from typing import NamedTuple

from .addresses import Channel, endpoint_on
from .addressing import addressees_of, addresses_on
from .catalogue import Action, Catalogue, Tenant
from .preferences import Choice, Choices, Topic, opt_out
from .routes import routes_of
from .templating import Variables

_NO_VARIABLES = Variables({})


class Switch(NamedTuple):
    channel: Channel
    category: str | None  # None for the messages that have none


class Board(NamedTuple):
    """One person's switches, or one address's."""

    own: Choices
    declared: tuple[Choice, ...]
    addresses: Mapping[Channel, Sequence[Choices]]  # each channel that is shown, with a record for each address there
    categories: Sequence[str]

    @property
    def switches(self) -> list[Switch]:
        return [Switch(channel, category) for category in (*self.categories, None) for channel in self.addresses]

    @property
    def stopped(self) -> bool:
        return self.own.stopped or any(record.stopped for record in self.addresses.get(Channel.SMS, ()))

    def is_on(self, switch: Switch) -> bool:
        """For any one of the addresses."""
        return any(
            not opt_out((Choices(self.declared), record, self.own), switch.channel, Topic(switch.category))
            for record in self.addresses[switch.channel]
        )

    def flipped(self, wanted: Mapping[Switch, bool], now: datetime) -> Choices:
        """The own record, with these switches set and every other as it was."""
        own, known = self.own, set(self.switches)
        wanted = {switch: on for switch, on in wanted.items() if switch in known}
        # The switch for no category is a choice about its whole channel, so those go first.
        for switch in sorted(self.switches, key=lambda switch: switch.category is not None):
            on = wanted.get(switch, self.is_on(switch))
            if switch in wanted or on != self._replace(own=own).is_on(switch):
                own = own.choosing([Choice(on, switch.channel, switch.category)], now, firm=True)
        return own


def categories_of(catalogue: Catalogue, tenant: Tenant, also: Iterable[str | None]) -> list[str]:
    shared = (template for code, template in catalogue.templates.items() if code not in tenant.templates)
    of_shared = (template.category for template in shared if not template.retired)
    return sorted(filter(None, {*of_shared, *tenant.categories_of_templates, *tenant.categories_of_rules, *also}))


def endpoints_by_channel(
    catalogue: Catalogue, tenant_name: str, person_id: str, also: Iterable[Channel | None]
) -> dict[Channel, list[str]]:
    """Where the tenant can reach a person. Everybody has an inbox, so that counts only if it is in use."""
    tenant, found = catalogue.tenants[tenant_name], {}
    if (person := tenant.people.get(person_id)) is None:
        return {Channel.INBOX: [person_id]}
    in_use = {*also, *tenant.channels_of_rules}
    for channel in Channel:
        is_served = channel is not Channel.INBOX and any(
            account.wanted and account.serves(tenant_name, channel) for account in catalogue.providers.values()
        )
        if (is_served or channel in in_use) and addresses_on(channel, person_id, person):
            order = Action(channel, person=person_id)
            addressees = addressees_of(routes_of(catalogue), tenant, order, _NO_VARIABLES, declared=False)
            found[channel] = [endpoint_on(channel, addressee.address) for addressee, _ in addressees]
    return found
