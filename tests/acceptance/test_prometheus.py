"""Debian's Alertmanager fires and resolves an alert through Tocsin. The on-call example tests Prometheus alone."""

import subprocess

import pytest
import yaml

from tests.harness.prometheus import counted, heard
from tocsin.cli.wiring.servers import free_port, stop_with_parent
from tocsin.testing.receiver import HookReceiver, Reply


@pytest.fixture
def launch(tmp_path):
    """Starts a program on loopback with this configuration, and gives its address."""
    processes = []

    def start(program, config, *options):
        folder, address = tmp_path / f"{program}-{len(processes)}", f"127.0.0.1:{free_port()}"
        folder.mkdir()
        (folder / "config.yml").write_text(yaml.safe_dump(config))
        command = [program, "--config.file=config.yml", f"--web.listen-address={address}", "--log.level=warn", *options]
        processes.append(subprocess.Popen(command, cwd=folder, preexec_fn=stop_with_parent()))
        return address

    yield start
    for process in processes:
        process.kill()
        process.wait()


@pytest.fixture
async def disk(serve):
    """An exporter of one gauge."""
    disk = await serve(HookReceiver())
    disk.used = 97
    disk.script = lambda _: Reply(200, f"disk_used {disk.used}\n", {"content-type": "text/plain; version=0.0.4"})
    return disk


@pytest.fixture
def prometheus(launch, disk, tmp_path):
    rule = {
        "alert": "DiskFull",
        "expr": "disk_used > 90",
        "labels": {"severity": "page"},
        "annotations": {"summary": "{{ $value }}% used"},
    }
    (rules := tmp_path / "rules.yml").write_text(yaml.safe_dump({"groups": [{"name": "disks", "rules": [rule]}]}))

    def start(address):
        config = {
            "global": {"scrape_interval": "200ms", "evaluation_interval": "200ms"},
            "rule_files": [str(rules)],
            "scrape_configs": [{"job_name": "disks", "static_configs": [{"targets": [f"127.0.0.1:{disk.port}"]}]}],
            "alerting": {"alertmanagers": [{"static_configs": [{"targets": [address]}]}]},
        }
        return launch("prometheus", config, "--storage.tsdb.path=data", "--rules.alert.resend-delay=1s")

    return start


@pytest.fixture
async def service(stack, config, hooks):
    notify = [{"channel": "webhook", "address": hooks.url()}]
    match = {"kind": "alert.*", "min_severity": "critical"}
    config["tenants"]["acme"]["rules"] = [{"name": "alerts", "match": match, "notify": notify}]
    return await stack.start(config)


async def test_alertmanager_uses_its_webhook_pagerduty_and_opsgenie_receivers(
    stack, service, launch, prometheus, disk, hooks
):
    url, token = await service.url(), await stack.token("publish")
    receiver = {
        "name": "tocsin",
        "webhook_configs": [
            {"url": f"{url}/v1/alerts/alertmanager", "http_config": {"authorization": {"credentials": token}}}
        ],
        # It gives both pagers the same key, so they are kept apart by scope.
        "pagerduty_configs": [
            {
                "url": f"{url}/v2/enqueue",
                "routing_key": await stack.token("publish", scopes=["north"]),
                "severity": "critical",
            }
        ],
        "opsgenie_configs": [{"api_url": f"{url}/", "api_key": await stack.token("publish", scopes=["south"])}],
    }
    route = {"receiver": "tocsin", "group_wait": "0s", "group_interval": "300ms", "repeat_interval": "300ms"}
    config = {"route": route, "receivers": [receiver]}
    alertmanager = launch("prometheus-alertmanager", config, "--storage.path=data", "--cluster.listen-address=")
    prometheus(alertmanager)
    await hooks.hooks.reaches(3)
    await heard(service, 6)
    disk.used = 10
    await hooks.hooks.reaches(6)
    await stack.settled()

    told = [(hook.json["subject"].split()[0], hook.json["kind"]) for hook in hooks.hooks]
    kinds = ["alert.DiskFull", "alert.DiskFull", "alert.pagerduty"]
    assert sorted(told) == [(state, kind) for state in ("[CRITICAL]", "[RESOLVED]") for kind in kinds]
    assert await counted(alertmanager, "alertmanager_notification_requests_failed_total") == 0
