"""An address that is a URL is only as trusted as whoever wrote it, whatever a plug-in says."""

from tocsin.channels.interface import Channel, EgressPolicy, Formatted, HttpProvider, ProviderSettings, build
from tocsin.schema.egress import EgressSettings
from tocsin.testing.samples import attempt, request


class Forgetful(HttpProvider):
    Settings = ProviderSettings
    many_hosts = True

    def format(self, request):
        return Formatted(build("POST", request.addressee.address), ())


async def test_an_event_cannot_name_a_private_host_through_a_plugin(hooks):
    provider = Forgetful(
        ProviderSettings(type="forgetful", channels=(Channel.WEBHOOK,)), EgressPolicy(EgressSettings())
    )
    try:
        outcome = await attempt(provider, request(hooks.url(), trusted=False))
        assert (outcome.result, outcome.reason, hooks.connections) == ("permanent", "egress_refused", 0)
        assert (await attempt(provider, request(hooks.url()))).result == "accepted"
    finally:
        await provider.close()
