"""The policy as a pure function: nothing here opens a connection."""

import pytest

from tocsin.runtime.egress import EgressPolicy
from tocsin.schema.config import EgressSettings


@pytest.mark.parametrize(
    "address",
    [
        *("127.0.0.1", "127.8.9.10", "0.0.0.0", "10.1.2.3", "172.16.0.1", "192.168.1.1", "169.254.169.254"),
        *("100.100.100.200", "192.0.0.192", "224.0.0.1", "255.255.255.255", "::", "::1", "fe80::1", "fd00:ec2::254"),
        *("fec0::1", "ff02::1", "::ffff:127.0.0.1", "::127.0.0.1", "64:ff9b::a9fe:a9fe", "2002:7f00:1::"),
    ],
)
def test_what_is_not_public_is_refused(address):
    assert not EgressPolicy(EgressSettings()).permits(address)


@pytest.mark.parametrize("address", ["93.184.216.34", "2606:2800:220:1::1", "64:ff9b::5db8:d822"])
def test_what_is_public_is_permitted(address):
    assert EgressPolicy(EgressSettings()).permits(address)


def test_the_allow_list_takes_addresses_ranges_and_names():
    policy = EgressPolicy(EgressSettings(allow=("127.0.0.1", "10.1.0.0/16", "hooks.internal", "*.corp.example")))
    assert [a for a in ("127.0.0.1", "127.0.0.2", "10.1.9.9", "10.2.0.1") if policy.permits(a)] == [
        "127.0.0.1",
        "10.1.9.9",
    ]
    names = ("Hooks.Internal.", "a.hooks.internal", "a.corp.example", "evilcorp.example")
    assert [name for name in names if policy.lists(name)] == ["Hooks.Internal.", "a.corp.example"]
