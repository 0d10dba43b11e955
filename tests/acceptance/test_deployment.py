"""The roles as separate processes, started as the Kubernetes manifests and the systemd unit start them."""

import shutil
import signal
import subprocess
from datetime import timedelta

import pytest
import yaml

from tests.harness.deployments import KUBERNETES, UNIT, manifests, pod, unit, unit_command
from tests.harness.hooks import SECRET
from tests.harness.stack import ROOT, TOCSIN, Service, Stack, clean_environment
from tests.harness.waiting import eventually
from tocsin.channels.registry import PROVIDERS, provider_class
from tocsin.cli.service import run
from tocsin.consumers.pools import pools_for
from tocsin.schema.errors import ConfigurationError
from tocsin.schema.roles import NAMED_ROLES

ROLES = ("api", "worker", "scheduler")
ONLY_ON_THE_API = {"/v1/events": 401, "/console/sign-in": 200, "/callbacks/hooks": 405, "/a/x": 404}


def launch(stack, arguments, environment):
    """On a free port of the loopback, and otherwise as given."""
    arguments[arguments.index("--listen") + 1] = "127.0.0.1:0"
    log = stack.folder / f"tocsin-{len(stack.services)}.log"
    stack.services.append(Service(stack, TOCSIN, arguments, clean_environment(**environment), log))
    return stack.services[-1]


def as_kubernetes_would(stack, role, config):
    [container], volume = pod(role)["containers"], stack.folder / f"volume-{len(stack.services)}"
    [mount] = [each["mountPath"] for each in container["volumeMounts"] if each["name"] == "config"]
    (volume / "..2027_01_01").mkdir(parents=True)
    (volume / "..2027_01_01" / "tocsin.yaml").write_text(yaml.safe_dump(config, sort_keys=False))
    (volume / "..data").symlink_to("..2027_01_01")
    (volume / "tocsin.yaml").symlink_to("..data/tocsin.yaml")
    secret = {name: stack.env[name] for name in ("TOCSIN_KEYS", "TOCSIN_NATS_URL", "TOCSIN_DATABASE_URL")}
    own = {each["name"]: each["value"].replace(mount, str(volume)) for each in container["env"]}
    links = {"TOCSIN_PORT": "tcp://10.0.0.1:80", "TOCSIN_NATS_PORT": "tcp://10.0.0.2:4222"}  # were they left on
    return launch(stack, container["args"], secret | {"HOOK_SECRET": SECRET} | own | links)


def as_systemd_would(stack, role):
    (credentials := stack.folder / "credentials").mkdir(exist_ok=True)
    for name in (each.partition(":")[0] for each in unit(role)["LoadCredential"]):
        (credentials / name).write_text(stack.env[name] + "\n")
    arguments, environment = unit_command(role)
    environment["TOCSIN_CONFIG"] = environment["TOCSIN_CONFIG"].replace("/etc/tocsin", str(stack.folder))
    return launch(stack, arguments, environment | {"CREDENTIALS_DIRECTORY": str(credentials), "HOOK_SECRET": SECRET})


def saying(subject, hooks):
    rule = {"name": "all", "notify": {"channel": "webhook", "address": hooks.url(), "template": "t"}}
    tenant = {"templates": {"t": {"subject": subject, "body": "b"}}, "rules": rule}
    return yaml.safe_load((KUBERNETES / "tocsin.yaml").read_text()) | {"tenants": {"acme": tenant}}


async def test_the_roles_start_at_once_on_nothing_and_follow_an_update_and_its_rollback(tmp_path, postgres, hooks):
    async with Stack.create(tmp_path, postgres) as stack:
        stack.forks = True
        first, second = saying("first", hooks), saying("second", hooks)
        api, worker, scheduler = pods = [as_kubernetes_would(stack, role, first) for role in ROLES]
        for each in pods:
            await each.ready()
            assert (await each.get("/healthz")).status_code == 200
            assert await each.metric("tocsin_worker_ready") == 1
        assert await stack.count("catalogue_revisions") == 1
        for path, status in ONLY_ON_THE_API.items():
            answers = [await each.get(path) for each in pods]
            assert [answer.status_code for answer in answers] == [status, 404, 404]
            assert answers[0].text != answers[1].text
        headers = {"authorization": f"Bearer {await stack.token('publish')}"}

        async def subject_in_force(delay=0):
            count = len(hooks.hooks)
            later = {"send_at": (stack.clock.now() + timedelta(seconds=delay)).isoformat()} if delay else {}
            event = {"kind": "k"} | later
            (await api.request("POST", "/v1/events", json=event, headers=headers)).raise_for_status()
            return (await hooks.hooks.reaches(count + 1))[-1].json["subject"]

        assert await subject_in_force(0.5) == "first"  # it is put off, so that each of the three has a part in it
        await stack.settled()
        await eventually(lambda: worker.metric("tocsin_deliveries_total", status="sent"))
        assert [await each.metric("tocsin_events_total") for each in pods] == [0, 1, 0]
        assert await scheduler.stop() == 0  # nothing more is put off, and it is the costliest to keep

        # The API sends nothing, and still has to say that a plug-in is missing.
        updated = as_kubernetes_would(stack, "api", second | {"plugins": {"required": "absent"}})
        await updated.problem("the plug-in absent")
        await stack.reaches(3, "workers")
        stack.configure(first)
        restarted = await as_systemd_would(stack, "api").ready()
        assert await subject_in_force() == "second"

        assert await updated.stop() == 0
        await eventually(lambda: restarted.logged("saved"), "the older file to be saved", 90)  # or the lease to end
        assert await subject_in_force() == "first"

        stack.configure(second)
        restarted.process.send_signal(signal.SIGHUP)
        await eventually(lambda: restarted.logged("reloaded"))
        assert await subject_in_force() == "second"


def test_the_pods_fit_postgresqls_default_connections_while_they_are_updated():
    page, needed = (ROOT / "docs/deployment.md").read_text(), 0
    for role in ROLES:
        spec, pools = manifests()["Deployment", f"tocsin-{role}"]["spec"], pools_for(NAMED_ROLES[role])
        at_start = sum(map(bool, pools))
        assert f"| `{role}` | {at_start} | {sum(pools)} |" in page
        needed += spec["replicas"] * sum(pools) + spec["strategy"]["rollingUpdate"]["maxSurge"] * at_start
    assert needed < 100 - 3  # some are reserved for superusers, and a command needs one


@pytest.mark.parametrize("version", ["1.31", "1.37"])
def test_the_manifests_fit_kubernetes_own_schemas(version):
    schemas = pytest.importorskip("kubernetes_validate", reason="the schemas are 100 MB, so `make chaos` installs them")
    for manifest in manifests().values():
        assert schemas.validate(manifest, version, strict=True) == version


def test_the_manifests_fit_each_other():
    found = manifests()
    for role in ROLES:
        deployment, budget = (found[kind, f"tocsin-{role}"]["spec"] for kind in ("Deployment", "PodDisruptionBudget"))
        labels, [container] = deployment["template"]["metadata"]["labels"], pod(role)["containers"]
        assert deployment["selector"] == budget["selector"] == {"matchLabels": labels}
        assert (found["Service", "tocsin"]["spec"]["selector"].items() <= labels.items()) == (role == "api")
        assert container["args"][-1] == f"0.0.0.0:{container['ports'][0]['containerPort']}"
        assert container["args"][:4] == unit_command(role)[0][:4] == ["run", "--role", role, "--listen"]


def test_a_stop_has_time_for_the_slowest_provider():
    slowest = max(provider_class(name).Settings.timeout for name in PROVIDERS).total_seconds()
    allowed = pod("worker")["terminationGracePeriodSeconds"], int(*unit("worker")["TimeoutStopSec"])
    assert min(allowed) >= 2 * slowest + 30


@pytest.mark.skipif(not shutil.which("systemd-analyze"), reason="systemd is not installed")
def test_systemd_finds_no_fault_in_the_unit(tmp_path):
    (tmp_path / UNIT.name).write_text(UNIT.read_text().replace("/opt/tocsin/bin/tocsin", *TOCSIN))
    command = ["systemd-analyze", "verify", "--recursive-errors=no", tmp_path / "tocsin@worker.service"]
    done = subprocess.run(command, capture_output=True, text=True)
    assert (done.returncode, [line for line in done.stderr.splitlines() if "tocsin" in line]) == (0, [])


@pytest.mark.parametrize(
    ("role", "workers", "cause"), [("web", 1, "--role takes api, "), ("api", 2, "only the first of")]
)
def test_roles_that_make_no_sense_are_refused(role, workers, cause):
    with pytest.raises(ConfigurationError, match=cause):
        run(role=[role], workers=workers)
