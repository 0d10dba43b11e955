import json
import re
import socket
from importlib.metadata import version

import pytest
from typer.testing import CliRunner

from tests.harness.stack import TOCSIN, clean_environment, run_command
from tocsin.cli.main import app
from tocsin.cli.wiring.servers import free_port


async def tocsin(folder, *arguments, **env):
    return await run_command(*TOCSIN, *arguments, env=clean_environment(XDG_STATE_HOME=str(folder), **env), cwd=folder)


async def test_init_writes_a_valid_file_and_never_overwrites_one(tmp_path):
    assert (await tocsin(tmp_path, "check")).status == 2
    assert (await tocsin(tmp_path, "init")).status == 0
    assert await tocsin(tmp_path, "check", LC_ALL="C", PYTHONUTF8="0", PYTHONCOERCECLOCALE="0") == (
        0,
        "tocsin.yaml is valid: 1 provider, 1 tenant, 1 rule, 1 template\n",
        "",
    )
    (tmp_path / "tocsin.yaml").write_text("tenants:\n  acme:\n    rule: []\n")
    assert (await tocsin(tmp_path, "init")).status == 2
    error = "tocsin.yaml:3: tenants.acme.rule: unknown key; did you mean 'rules'?\n"
    assert await tocsin(tmp_path, "check", "--config", "tocsin.yaml") == (2, "", error)
    assert await tocsin(tmp_path, "run") == (2, "", error)


@pytest.mark.parametrize(
    ("change", "status", "cause"),
    [
        ({"TOCSIN_KEYS": ""}, 2, "TOCSIN_KEYS is not set"),
        ({"TOCSIN_KEYS": "hunter2"}, 2, "is not 32 bytes"),
        (
            {"TOCSIN_DATABASE_URL": "postgresql://u:hunter2@127.0.0.1:{closed}/d"},
            1,
            "cannot use PostgreSQL at 127.0.0.1",
        ),
        ({"TOCSIN_DATABASE_URL": "mysql://u:hunter2@127.0.0.1:{closed}"}, 2, "is not a postgresql:// URL"),
        ({"TOCSIN_NATS_URL": "nats://u:hunter2@127.0.0.1:{closed}"}, 1, "cannot use NATS at 127.0.0.1"),
    ],
)
async def test_what_is_missing_stops_the_start_with_the_cause(stack, config, change, status, cause):
    stack.configure(config)
    stack.env |= {name: value.format(closed=free_port()) for name, value in change.items()}
    done = await stack.cli("run", "--listen", "127.0.0.1:0")
    assert (done.status, done.err.count("\n")) == (status, 1)
    assert cause in done.err
    assert "hunter2" not in done.err


async def test_a_port_in_use_is_reported(stack, config):
    stack.configure(config)
    with socket.create_server(("127.0.0.1", 0)) as taken:
        done = await stack.cli("run", "--listen", f"127.0.0.1:{taken.getsockname()[1]}")
    assert (done.status, "choose another with --listen" in done.err) == (1, True)


async def test_publish_from_options(stack, config, hooks, mail):
    await stack.start(config)
    event = ("publish", "--tenant", "acme", "--kind", "hook.x")
    done = await stack.cli(*event, "--id", "a", "--severity", "Error", "--data", '{"n": 1.10}', "--label", "env=a=b")
    assert done == (0, "Published a\n", "")
    [hook] = await hooks.hooks.reaches(1)
    assert (hook.json["severity"], hook.json["labels"], b'{"n":1.10}' in hook.body) == ("error", {"env": "a=b"}, True)

    [receipt] = (await stack.cli(*event, "--to", "email:bob@example.com", "--subject", "Hi", "--json")).rows
    assert (await mail.mails.reaches(1))[0].message["Subject"] == "Hi"
    assert len((await stack.story(receipt["id"])).deliveries) == 2

    for wrong, cause in (
        (("--severity", "huge"), "severity: must be"),
        (("--data", "{"), "--data:"),
        ((), "no events"),
    ):
        done = await stack.cli(*event, *wrong)
        assert (done.status, cause in done.err) == (2, True)


async def test_publish_json_lines_as_people_save_them(stack, config, hooks):
    await stack.start(config)
    lines = [
        '{"id": "a", "data": "é\u2028"}',
        "",
        "{broken",
        '{"id": "b", "kind": "hook.own"}',
        json.dumps({"data": "x" * 600_000}),
        '  {"id": "c"}  ',
    ]
    (stack.folder / "events.jsonl").write_bytes("\r\n".join(lines).encode("utf-8-sig"))
    done = await stack.cli("publish", "events.jsonl", "--tenant", "acme", "--kind", "hook.x")
    assert (done.status, done.out) == (1, "Published 3 events; 2 refused\n")
    assert [line.split(": ")[0] for line in done.err.splitlines()] == ["line 3", "line 5"]

    piped = await stack.cli("publish", input=b'{"tenant": "acme", "kind": "hook.x", "id": "d"}\n')
    assert piped == (0, "Published 1 event\n", "")
    await stack.settled()
    kinds = {hook.event_id: hook.json["kind"] for hook in hooks.hooks}
    assert kinds == {"a": "hook.x", "b": "hook.own", "c": "hook.x", "d": "hook.x"}

    astray = await stack.cli("publish", "--kind", "hook.x", input=b'{"id": "e"}\n{"tenant": "acne"}\n')
    assert astray.err.splitlines() == [
        "line 1: tenant: the event must give it, as text, or give --tenant",
        "warning: the tenant acne is not in the configuration, so its events become dead letters; did you mean 'acme'?",
    ]

    for content, cause in ((b'{\n  "id": 1\n}', "not JSON Lines"), ('{"id": 1}'.encode("utf-16"), "not UTF-8")):
        done = await stack.cli("publish", "-", "--tenant", "acme", "--kind", "hook.x", input=content)
        assert (done.status, cause in done.err) == (1, True)


async def test_listing_and_explaining(stack, config):
    config["providers"] = {"sim": {"type": "simulated"}}
    config["tenants"]["globex"] = {}
    await stack.start(config)
    crowd = [{"channel": "sms", "address": f"+1555{n:04}"} for n in range(1000)]
    await stack.publish_all("x", ({"id": n, "to": crowd} for n in range(3)))
    await stack.publish("x", tenant="globex", id="g", to=[{"channel": "sms", "address": "fail\x1b[2J"}, crowd[7]])
    await stack.publish("disk.full", id="quiet")
    await stack.settled()

    async def listed(*options):
        return (await stack.cli("deliveries", "--json", *options)).rows

    assert len(await listed()) == 50
    assert len({row["id"] for row in await listed("--tenant", "acme", "--limit", "0")}) == 3000
    assert [row["event_id"] for row in await listed("--status", "FAILED")] == ["g"]
    assert sorted(row["event_id"] for row in await listed("--address", "+1 555-0007")) == ["0", "1", "2", "g"]
    assert len(await listed("--address", "+15550007", "--tenant", "globex")) == 1
    assert "address" not in (await listed("--event", "g"))[0]
    assert "fail\\x1b[2J" in (await stack.cli("deliveries", "--tenant", "globex", "--reveal")).out

    assert "rule disks did not match: severity info is below warning" in (await stack.cli("explain", "quiet")).out
    assert (await stack.cli("explain", "g", "--tenant", "acme")).status == 1
    assert (await stack.cli("deliveries", "--status", "lost")).status == 2
    assert await stack.cli("explain", "\udcff") == (2, "", "an argument is not valid UTF-8\n")
    assert (await stack.cli("dead-letters")).out == "No dead letters.\n"


def test_the_help_puts_every_command_in_a_section_and_cuts_no_description():
    text = CliRunner().invoke(app, ["--help"]).output
    assert re.search(r"Find out what happened:\n  explain ", text)
    assert "Other:" not in text
    assert "...\n" not in text.partition("Options:")[2]
    assert CliRunner().invoke(app, ["--version"]).output == f"tocsin {version('tocsin')}\n"
    assert "dismiss" in CliRunner().invoke(app, ["failures", "--help"]).output
