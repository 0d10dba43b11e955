import pytest

from tocsin.channels.simulated import Simulated, SimulatedSettings
from tocsin.testing.samples import attempt, request


@pytest.mark.parametrize(
    ("address", "result"),
    [("ada@example.com", "accepted"), (" ", "invalid_recipient"), ("Fail@example.com", "invalid_recipient")],
)
async def test_it_fails_a_blank_recipient_or_one_that_starts_with_fail(address, result):
    assert (await attempt(Simulated(SimulatedSettings(type="simulated"), None), request(address))).result == result
