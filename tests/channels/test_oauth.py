"""Access tokens, as a provider that takes them uses them."""

import asyncio
from datetime import timedelta

import pytest
from msgspec import structs

from tocsin.testing.receiver import HANG, RESET, Reply
from tocsin.testing.samples import attempt, preflight, request


class Account:
    """Grants t1, t2 and so on, and takes a message with any of them that is not revoked."""

    def __init__(self):
        self.asked, self.used, self.revoked = 0, [], set()
        self.grant = lambda: Reply(200, {"access_token": f"t{self.asked}", "expires_in": 1000})

    def __call__(self, hook):
        if hook.path == "/token":
            self.asked += 1
            return self.grant()
        self.used.append(token := hook.headers["authorization"].removeprefix("Bearer "))
        return 401 if token in self.revoked else Reply(200, {"msgId": "m-1"})


@pytest.fixture
def account(hooks):
    hooks.script = Account()
    return hooks.script


@pytest.fixture
def client(provider, hooks):
    login = {"client_id": "id", "client_secret": "secret", "sender": "Acme", "timeout": "1s"}
    return provider({"type": "kyivstar", "base_url": hooks.url(""), "token_url": hooks.url("/token"), **login})


@pytest.fixture
def send(client):
    first = request("+380671234567")

    async def send(after=0):
        return (await attempt(client, structs.replace(first, now=first.now + timedelta(seconds=after)))).result

    return send


async def once(gate, answer):
    await gate.wait()
    return answer


async def test_a_token_is_kept_until_shortly_before_it_expires(account, send):
    assert [await send(after) for after in (0, 1, 899, 901, 902)] == ["accepted"] * 5
    assert account.used == ["t1", "t1", "t1", "t2", "t2"]


async def test_sends_that_start_together_share_one_renewal(account, send):
    assert await asyncio.gather(*(send() for _ in range(20))) == ["accepted"] * 20
    assert account.asked == 1


@pytest.mark.parametrize(
    ("answer", "result"),
    [
        (400, "auth_config_error"),
        (401, "auth_config_error"),
        (Reply(200, "<html>"), "auth_config_error"),
        (Reply(200, {"access_token": "a\r\nX-Evil: 1"}), "auth_config_error"),
        (429, "throttled"),
        (503, "transient"),
        (RESET, "transient"),
        (HANG, "transient"),
    ],
)
async def test_they_share_its_failure_too_which_leaves_no_message_in_doubt_and_is_not_kept(
    account, send, answer, result
):
    working, account.grant = account.grant, lambda: answer
    assert await asyncio.gather(send(), send(), send()) == [result] * 3
    assert (account.asked, account.used) == (1, [])
    account.grant = working
    assert await send() == "accepted"


async def test_a_send_that_is_cancelled_leaves_the_renewal_to_the_others(account, send, hooks):
    gate = asyncio.Event()
    account.grant = lambda: once(gate, Reply(200, {"access_token": "t1"}))
    first, second = asyncio.create_task(send()), asyncio.create_task(send())
    await hooks.hooks.reaches(1)
    first.cancel()
    gate.set()
    assert (await second, account.asked, account.used) == ("accepted", 1, ["t1"])


async def test_a_revoked_token_is_renewed_once_for_all_who_used_it_and_so_is_a_later_one(account, send):
    for token in ("t1", "t2"):
        assert await send() == "accepted"
        account.revoked.add(token)
        assert await asyncio.gather(send(), send(), send()) == ["transient"] * 3
    assert (await send(), account.asked) == ("accepted", 3)


async def test_a_fresh_token_that_is_refused_too_is_a_fault_of_the_account_until_one_is_taken(account, send):
    account.revoked = {"t1", "t2", "t3"}
    assert [await send() for _ in range(4)] == ["transient", "auth_config_error", "auth_config_error", "accepted"]


async def test_even_if_the_server_grants_the_same_token_again(account, send):
    account.revoked, account.grant = {"same"}, lambda: Reply(200, {"access_token": "same"})
    assert [await send() for _ in range(2)] == ["transient", "auth_config_error"]


async def test_a_late_refusal_of_an_old_token_says_nothing_of_the_new_one(account, send, hooks):
    await send()
    gate = asyncio.Event()
    hooks.script = lambda _: once(gate, 401)
    late = asyncio.create_task(send())
    await hooks.hooks.reaches(3)
    hooks.script = account
    assert await send(after=950) == "accepted"
    gate.set()
    assert await late == "transient"
    account.revoked.add("t2")
    assert [await send(after=950) for _ in range(2)] == ["transient", "accepted"]
    assert account.used == ["t1", "t2", "t2", "t3"]


async def test_a_preflight_does_not_trust_the_token_in_hand(account, send, client):
    await send()
    account.grant = lambda: 401
    assert (await preflight(client)).result == "auth_config_error"
