"""Adding starter packs to a file, however it is written."""

import difflib
import json
import re
import textwrap

import pytest
import yaml

from tests.harness.stack import ROOT
from tocsin.cli.starter import init, shipped_packs
from tocsin.operations.cases import run_cases
from tocsin.operations.packs import add_packs
from tocsin.schema.errors import ConfigurationError
from tocsin.testing.samples import checked

PACKS = shipped_packs()
EXAMPLES = ROOT / "examples/packs"
RESULTS = ["critical-results"]  # it has every kind of section
OWN = """\
# Café
providers:
  practice: {type: simulated}
tenants:
  acme:   # 🔔 ours
    people:
      ada: {email: ada@example.com, phone: +447700900123}
    sensitive:
      - lab.>
    templates:
      note:
        body: |
          one

          # two
      # old: {body: gone}

    # About the rules
    rules:
      - name: disks
        notify: {channel: sms, person: ada, template: note}  # why not

  # The operators
  system:
"""


def added(content, names=RESULTS, tenant=None, people=()):
    content = content.encode() if isinstance(content, str) else content
    return add_packs("t.yaml", content, [PACKS[name] for name in names], tenant, people, {}).content


def only_inserted(before, after):
    changes = difflib.SequenceMatcher(None, before.splitlines(True), after.splitlines(True), autojunk=False)
    return {kind for kind, *_ in changes.get_opcodes()} == {"equal", "insert"}


@pytest.mark.parametrize("name", PACKS)
def test_each_pack_stands_alone_passes_its_cases_and_is_documented(name, tmp_path):
    (path := tmp_path / "tocsin.yaml").write_bytes(added((EXAMPLES / "tocsin.yaml").read_bytes(), [name]))
    config, warnings = checked(path.read_bytes())
    assert warnings == []
    assert [case for case in run_cases(path, [EXAMPLES / f"{name}.test.yaml"], None, {}) if not case.passed] == []
    section = (ROOT / "docs/starter-packs.md").read_text().partition(f"## `{name}`")[2].partition("\n## ")[0]
    kinds = [kind for rule in config.tenants["acme"].rules for kind in rule.match.kind]
    fields = re.findall(r"\bdata\.(\w+)", PACKS[name].text)
    assert [word for word in (*kinds, *fields) if f"`{word}`" not in section] == []


def test_all_of_them_go_in_with_their_comments_and_nothing_else_moves():
    text = added(OWN, PACKS, people=["ada"]).decode()
    assert only_inserted(OWN, text)
    assert "# old: {body: gone}\n      # Others may see" in text
    assert "\n\n    # About the rules\n    rules:\n" in text
    assert text.endswith("\n\n  # The operators\n  system:\n")
    comments = [line.strip() for pack in PACKS.values() for line in pack.text.splitlines() if line.startswith("  #")]
    assert [comment for comment in comments if comment not in text] == []
    assert added(text, PACKS, people=["ada"]) == text.encode()


@pytest.mark.parametrize(
    "save",
    [
        lambda text: text.replace("\n", "\r\n").encode("utf-8-sig"),
        lambda text: text.replace("\n", "\r").encode(),
        lambda text: text.replace("\n", "\r\n").encode("utf-16"),
        lambda text: f"%YAML 1.2\n---\n{text}...\n".encode(),
        lambda text: text.rstrip().encode(),
    ],
)
def test_line_ends_encoding_and_markers_are_kept(save):
    assert added(save(OWN), people=["ada"]) == save(added(OWN, people=["ada"]).decode())


def test_other_layouts_give_the_same_configuration():
    data, expected = yaml.load(OWN, yaml.BaseLoader), checked(added(OWN, people=["ada"]))[0]
    data["tenants"]["system"] = None
    flow = yaml.safe_dump(data, default_flow_style=True)
    alone = OWN.replace("\n      - lab.>", " lab.>").replace("- name: disks\n  ", "name: disks\n")
    for text in (yaml.safe_dump(data, indent=4), yaml.safe_dump(data), flow, alone, textwrap.indent(OWN, "  ")):
        assert checked(added(text, people=["ada"]))[0] == expected
    still_json = json.loads(added(json.dumps(data, indent=2), people=["ada"]))
    assert checked(still_json)[0] == expected


@pytest.mark.parametrize(
    "tenants",
    [
        "\n  acme:",
        "\n  acme: {}  # soon\n",
        "\n  acme: ~\n",
        " {acme: }\n",
        " {acme: {rules: [], groups: , sensitive: [x,]}}\n",
        "\n  acme:\n    rules: []\n    groups:\n      clinicians:\n    templates:\n",
        "\n  acme: &own\n    templates:\n      t:\n        body: |\n          unended",
    ],
)
def test_what_is_empty_or_unfinished_takes_a_pack(tenants):
    text = added(f"tenants:{tenants}")
    assert [rule.name for rule in checked(text)[0].tenants["acme"].rules] == ["critical-results"]
    assert (b"# soon" in text) == ("# soon" in tenants)


def test_a_pack_that_was_edited_is_left_alone_and_its_groups_take_more_people():
    edited = added(OWN).replace(b"wait: 10m", b"wait: 3m")
    assert added(edited) == edited
    assert added(edited, people=["ada", "ada"]) == edited.replace(b"people: []", b'people: ["ada"]')


@pytest.mark.parametrize(
    ("text", "options", "cause"),
    [
        (OWN.replace("disks", "critical-results"), {}, r"t.yaml:20: tenants.acme.rules\[0\]: the pack critical-res"),
        (OWN.replace("note", "critical-result"), {}, "t.yaml:11: .* has another called 'critical-result'"),
        (OWN + "templates: {critical-result: {body: b}}", {}, "t.yaml:25: .* would hide it"),
        (OWN + "  beta:\n", {}, "say which with --tenant: acme, system, beta"),
        (OWN, {"tenant": "acne"}, "no tenant 'acne'; did you mean 'acme'"),
        (OWN, {"people": ["bo"]}, "acme has nobody called 'bo'"),
        (OWN.replace("notify", "notfy"), {}, "t.yaml:21: .* unknown key"),
        ("providers:\n", {}, "there is none"),
        (
            OWN.replace("sensitive:", "sensitive: &all") + "    sensitive: *all\n",
            {},
            "acme.sensitive: adding here would change",
        ),
        ("x-a: &a {sensitive: x}\ntenants: {acme: {<<: *a}}", {}, "acme.sensitive: adding here would change"),
        ("x-a: &a {}\ntenants: {acme: *a}", {}, "adding here would change"),
    ],
)
def test_refusals_name_the_line_and_the_cause(text, options, cause):
    with pytest.raises(ConfigurationError, match=cause):
        added(text, **options)


def test_the_command_writes_all_or_nothing_and_keeps_a_link_and_its_mode(tmp_path, capsys):
    real, link = tmp_path / "real.yaml", tmp_path / "tocsin.yaml"
    with pytest.raises(ConfigurationError, match="--pack takes appointments, "):
        init(real, ["risk", "riks"])
    init(real, ["risk"], tenant="bank")
    assert checked(real.read_bytes())[0].tenants["bank"].members("security") == ("ada",)

    secret = real.read_text().replace("  # slack: {", "  slack: {").replace("name: disks", "name: critical-results")
    real.write_text(secret)
    real.chmod(0o640)
    link.symlink_to(real)
    with pytest.raises(ConfigurationError, match="Nothing was written"):
        init(link, ["appointments", "critical-results"])
    assert real.read_text() == secret

    init(link, ["Appointments,crypto-provider"])
    assert "bank now has the pack crypto-provider" in capsys.readouterr().out
    assert only_inserted(secret, real.read_text())
    assert (link.is_symlink(), real.stat().st_mode & 0o777, len(list(tmp_path.iterdir()))) == (True, 0o640, 2)
