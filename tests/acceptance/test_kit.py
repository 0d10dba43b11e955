"""The offline kit. Gathering its wheels needs a package index and a minute, so that part is in `make chaos`."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

from deploy.kit import gather
from tests.harness.sharing import ED25519, exchange, public_pem
from tests.harness.stack import ROOT
from tocsin.domain.approval_templates import SHIPPED
from tocsin.testing.bundling import mounted
from tocsin.testing.samples import checked

SHARING = ROOT / "plugins/sharing"
SYSTEM_PATH = "/usr/sbin:/usr/bin:/sbin:/bin"
SUBSCRIBER = """
import http.server, pathlib
class Handler(http.server.BaseHTTPRequestHandler):
    def do_POST(self):
        pathlib.Path("envelope.json").write_bytes(self.rfile.read(int(self.headers["content-length"])))
        self.send_response(204)
        self.end_headers()
http.server.HTTPServer(("127.0.0.1", 9000), Handler).serve_forever()
"""
ON_THE_OTHER_MACHINE = """
ip link set lo up
[ "$(ip -o link show up | cut -d: -f2)" = " lo" ]
sh kit/install.sh "my tocsin"
PATH="$PWD/my tocsin/bin:$PATH"
python -c 'import nkeys'
tocsin init --config starter.yaml
tocsin init --pack risk --pack crypto-provider --person ada
tocsin check
tocsin plugins probe --out probe.json
python subscriber.py & subscriber=$!
trap "kill $subscriber" EXIT
tocsin run --embedded data > log 2>&1 &
trap "kill $subscriber $!; wait" EXIT
until grep -qs '"started"' log; do kill -0 $!; sleep 0.2; done
tocsin publish --tenant acme --kind crypto.provider.changed --id first --label tlp=green --data '{"current": "hsm"}'
until tocsin deliveries --channel inbox --status sent --json --reveal | grep .; do sleep 0.2; done
until tocsin deliveries --channel webhook --status sent --json | grep .; do sleep 0.2; done
$VERIFIER verify envelope.json --key sharing.pub --subscriber north --sender acme-bank > payload.json
"""


@pytest.fixture
def bundle(tmp_path):
    (signer := tmp_path / "signer").mkdir()
    return Path(mounted(SHARING, signer)["folder"], "sharing").rename(tmp_path / "my bündle")


def test_it_has_readable_defaults_and_installs_nothing_once_it_has_been_changed(tmp_path, bundle):
    def install(argument):
        return subprocess.run(["sh", kit / "install.sh", argument], capture_output=True, text=True, cwd=tmp_path)

    def refusal():
        done = install("new")
        assert (done.returncode, (tmp_path / "new").exists()) == (1, False)
        return done.stderr

    gather.add_files(kit := tmp_path / "the kit")
    gather.add_bundles(kit, [bundle])
    (kit / "wheels").mkdir()
    (wheel := kit / "wheels" / "a-1-py3-none-any.whl").write_text("a")
    gather.write_sums(kit)
    assert checked((kit / "starter/default-templates.yaml").read_bytes())[0].templates == SHIPPED
    assert (kit / "starter/packs/risk.yaml").is_file()
    assert install("--verify").returncode == 0
    assert "is not empty" in install(bundle).stderr
    assert list(bundle.iterdir())

    for added in ("wheels/b-1-py3-none-any.whl", "bundles/my bündle/more.py"):
        (kit / added).touch()
        assert added in refusal()
        (kit / added).unlink()
    wheel.write_text("b")
    assert f"{wheel.name}: FAILED" in refusal()
    wheel.unlink()
    assert f"{wheel.name}: FAILED" in refusal()


def test_what_is_asked_wrongly_leaves_no_kit(tmp_path, bundle):
    kit = tmp_path / "out/kit"
    other = shutil.copytree(bundle, tmp_path / "other")
    unsigned = shutil.copytree(bundle, tmp_path / "unsigned", ignore=shutil.ignore_patterns("*.sig"))
    (shutil.copytree(bundle, tmp_path / "edited") / "tocsin_sharing/tlp.py").write_text("")
    for cause, folder, extras, bundles in (
        ("exists already", bundle, [], []),
        ("no extra called 'embeded'", kit, ["embeded"], []),
        ("no such folder", kit, [], [tmp_path / "none"]),
        ("two bundles are called my bündle", kit, [], [bundle, bundle]),
        ("two bundles have the package tocsin_sharing", kit, [], [bundle, other]),
        ("'manifest.json': No such file", kit, [], [SHARING]),
        ("it is not signed", kit, [], [unsigned]),
        ("tlp.py' does not have the SHA-256", kit, [], [tmp_path / "edited"]),
    ):
        with pytest.raises(gather.Refused, match=cause):
            gather.gather(folder, extras, bundles, [])
    (bundle / "outside").symlink_to(ROOT)
    with pytest.raises(gather.Refused, match="'outside' is a link"):
        gather.gather(kit, [], [bundle], [])
    assert list(kit.parent.iterdir()) == []


def test_a_plugin_is_installed_or_bundled_and_never_both(tmp_path, bundle):
    assert SHARING in gather.plugins_besides(gather.add_bundles(tmp_path / "a", []))
    assert SHARING not in gather.plugins_besides(gather.add_bundles(tmp_path / "b", [bundle]))


def test_a_platform_takes_wheels_for_an_older_glibc():
    older = ["manylinux_2_18_aarch64", "manylinux_2_17_aarch64", "manylinux2014_aarch64"]
    assert gather.platform_tags("manylinux_2_18_aarch64") == older
    assert gather.platform_tags("musllinux_1_2_x86_64") == ["musllinux_1_2_x86_64"]


@pytest.mark.skipif(os.environ.get("CHAOS") != "long", reason="it is part of `make chaos`")
@pytest.mark.timeout(900)
@pytest.mark.parametrize("is_mounted", [False, True])
def test_it_installs_and_delivers_where_there_is_no_network(tmp_path, bundle, is_mounted):
    options = ["--bundle", bundle] if is_mounted else []
    subprocess.run([sys.executable, gather.__file__, "--output", tmp_path / "made", *options], check=True)
    shutil.move(tmp_path / "made", tmp_path / "kit")
    pins = gather.CONSTRAINTS.read_text().lower().replace("-", "_").split()
    wheels = ["==".join(path.name.lower().split("-")[:2]) for path in tmp_path.glob("kit/*/*.whl")]
    assert [wheel for wheel in wheels if wheel not in pins and not wheel.startswith("tocsin")] == []

    rule = {"name": "share", "match": {"kind": "crypto.>"}, "notify": {"channel": "webhook", "provider": "exchange"}}
    config = {
        "egress": {"sealed": True, "allow_configured": "127.0.0.1"},
        "providers": {"exchange": exchange("http://127.0.0.1:9000", north="TLP:AMBER"), "inbox": {"type": "inbox"}},
        "tenants": {"acme": {"people": {"ada": {}}, "rules": [rule]}},
    }
    if is_mounted:
        terms = {"profile": "regulated", "capabilities": ["channel:webhook", "network", "signing"]}
        config["plugins"] = {"folder": "my tocsin/share/tocsin/bundles", "trust_root": "signer/trust.pem", **terms}
    (tmp_path / "tocsin.yaml").write_text(yaml.safe_dump(config))
    (tmp_path / "sharing.pub").write_text(public_pem(ED25519))
    (tmp_path / "subscriber.py").write_text(SUBSCRIBER)

    as_user = ["--map-current-user", "--keep-caps"] if os.geteuid() else []
    verifier = "tocsin plugins run tocsin-sharing" if is_mounted else "tocsin-sharing"
    done = subprocess.run(
        ["unshare", "--net", *as_user, "timeout", "400", "sh", "-ec", ON_THE_OTHER_MACHINE],
        env={"PATH": SYSTEM_PATH, "HOME": str(tmp_path), "PYTHON": sys.executable, "VERIFIER": verifier},
        cwd=tmp_path,
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stdout + done.stderr
    assert "Cryptographic provider changed to hsm" in done.stdout
    [plugin] = json.loads((tmp_path / "probe.json").read_text())["plugins"]
    assert (plugin["status"], plugin["mounted"]) == ("probed", is_mounted)
    assert json.loads((tmp_path / "payload.json").read_text())["event"]["data"] == {"current": "hsm"}
