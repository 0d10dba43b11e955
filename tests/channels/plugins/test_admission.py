"""No code of a bundle runs until it is admitted, and then only the bytes that were verified."""

import base64
import json
import os
import py_compile
import shutil
import sys
from importlib import import_module
from importlib.resources import files

import pytest

from tests.harness.plugins import BOARD, PACKAGE
from tocsin.channels.plugins import bundles
from tocsin.operations import plugins
from tocsin.schema.errors import ConfigurationError

MAIN = f"{PACKAGE}/__init__.py"


def append(path, text):
    with path.open("a") as file:
        file.write(text)


def replace_with(path, make):
    path.rename(moved := path.parents[3] / "moved")
    make(moved, path)


def listing(path):
    def spoil(w):
        w.sign_with(files=json.loads((w.bundle / "manifest.json").read_text())["files"] | {path: "0" * 64})

    return spoil


def crowd(w):
    for number in range(bundles.MAX_ENTRIES):
        (w.bundle / str(number)).touch()


def another_trust_root(w):
    (w.folder / "trust.pem").write_text(plugins.new_signing_key(w.folder / "other.pem"))


SPOILT = {
    "changed file": ("file_mismatch", "does not have the SHA-256", lambda w: append(w.bundle / MAIN, "#")),
    "extra file": ("file_mismatch", "extra.py' is not in", lambda w: (w.bundle / PACKAGE / "extra.py").touch()),
    "hidden file": ("file_mismatch", "'.env' is not in", lambda w: (w.bundle / ".env").touch()),
    "lost file": ("file_mismatch", "is missing", lambda w: (w.bundle / MAIN).unlink()),
    "linked file": ("bad_layout", "is a link", lambda w: replace_with(w.bundle / MAIN, os.symlink)),
    "pipe": ("bad_layout", "not a regular", lambda w: replace_with(w.bundle / MAIN, lambda _, at: os.mkfifo(at))),
    "huge file": ("too_large", "16 MiB", lambda w: os.truncate(w.bundle / MAIN, 1 << 36)),
    "huge manifest": ("too_large", "256 KiB", lambda w: os.truncate(w.bundle / "manifest.json", 1 << 36)),
    "many files": ("too_large", "1000 files", crowd),
    "no manifest": ("bad_layout", "No such file", lambda w: (w.bundle / "manifest.json").unlink()),
    "deep manifest": ("bad_manifest", "", lambda w: (w.bundle / "manifest.json").write_text('{"x":' + "[" * 99_999)),
    "changed manifest": ("bad_signature", "no key of", lambda w: append(w.bundle / "manifest.json", " ")),
    "no signature": ("unsigned", "plugins sign", lambda w: (w.bundle / "manifest.sig").unlink()),
    "stranger": ("bad_signature", "no key of", another_trust_root),
    "no trust root": ("no_trust_root", "No such file", lambda w: (w.folder / "trust.pem").unlink()),
    "private key": ("no_trust_root", "public", lambda w: shutil.copy(w.folder / "signing.pem", w.folder / "trust.pem")),
    "id": ("bad_manifest", "$.id", lambda w: w.sign_with(id="../x")),
    "contract": ("wrong_contract", "contract 2", lambda w: w.sign_with(contract=2)),
    "profile": ("wrong_profile", "regulated", lambda w: w.sign_with(profile="regulated")),
    "capability": ("not_granted", "signing", lambda w: w.sign_with(capabilities=["channel:chat", "signing"])),
    "path upwards": ("bad_manifest", "not a plain path", listing(f"{PACKAGE}/../../x.py")),
    "second package": ("bad_manifest", "not a plain path", listing("httpx/__init__.py")),
    "foreign class": ("bad_manifest", "not among", lambda w: w.sign_with(providers={"noticeboard": "os:system"})),
    "built-in type": (
        "name_taken",
        "webhook is a built-in",
        lambda w: w.sign_with(providers=dict.fromkeys(("noticeboard", "webhook"), f"{PACKAGE}:Noticeboard")),
    ),
}


@pytest.mark.parametrize(("ground", "words", "spoil"), SPOILT.values(), ids=SPOILT)
def test_a_spoilt_bundle_is_rejected_before_it_runs(workshop, ground, words, spoil):
    spoil(workshop.mount())
    config = workshop.config()
    [plugin], [problem] = config.plugins.found, config.plugins.problems
    assert (plugin.ground, plugin.admitted, workshop.has_run) == (ground, False, False)
    assert words in problem
    assert config.account("board").readiness == "unavailable"
    assert BOARD["token"] not in repr(config)


@pytest.mark.parametrize("package", ["json", "httpx", "tocsin", "winreg"])
def test_a_bundle_cannot_shadow_a_module(workshop, package):
    workshop.swap(PACKAGE, package)
    (workshop.source / PACKAGE).rename(workshop.source / package)
    assert (workshop.mount().plugin().ground, workshop.has_run) == ("name_taken", False)


def test_what_was_verified_is_what_is_loaded_however_late(workshop, monkeypatch):
    (workshop.source / PACKAGE / "parts").mkdir()
    (workshop.source / PACKAGE / "parts" / "late.py").write_text("WORD = 'signed'")
    (workshop.source / PACKAGE / "word.txt").write_text("signed")
    package = workshop.mount().bundle / PACKAGE
    (planted := workshop.folder / "planted.py").write_text("raise SystemExit")
    cached = package / "__pycache__" / f"__init__.{sys.implementation.cache_tag}.pyc"
    py_compile.compile(planted, cached, invalidation_mode=py_compile.PycInvalidationMode.UNCHECKED_HASH)

    def then_swapped(*arguments, verify=bundles.verified_files):
        verified = verify(*arguments)
        for name in ("__init__.py", "parts/late.py", "word.txt", "new.py"):
            (package / name).write_text("WORD = 'swapped'")
        return verified

    monkeypatch.setattr(bundles, "verified_files", then_swapped)
    assert workshop.plugin().loaded
    assert import_module(f"{PACKAGE}.parts.late").WORD == (files(PACKAGE) / "word.txt").read_text() == "signed"
    with pytest.raises(ModuleNotFoundError):
        import_module(f"{PACKAGE}.new")


def test_a_kubernetes_volume_and_a_copy_through_macos_are_admitted(workshop):
    volume = workshop.mount().bundle
    for litter in (".DS_Store", f"{PACKAGE}/.___init__.py", "../.DS_Store"):
        (volume / litter).write_text("litter")
    real = volume.rename(workshop.folder / "real")
    volume.mkdir()
    real = real.rename(volume / "..2027_01_01_03_00_00.1")
    (volume / "..data").symlink_to(real.name)
    for entry in real.iterdir():
        (volume / entry.name).symlink_to(f"..data/{entry.name}")
    assert workshop.plugin().loaded
    assert workshop.plugin(folder=str(volume)).loaded


def test_during_a_rotation_either_key_will_do(workshop):
    old = (trust := workshop.mount().folder / "trust.pem").read_text()
    new = plugins.new_signing_key(workshop.folder / "new.pem")
    trust.write_text("\ufeff" + (new + old).replace("\n", "\r\n"))
    assert workshop.plugin().signer in old
    plugins.sign(workshop.bundle, workshop.folder / "new.pem")
    signatures = workshop.bundle / "manifest.sig"
    signatures.write_bytes(b"".join(base64.encodebytes(base64.b64decode(s)) for s in signatures.read_text().split()))
    for root in (old, new):
        trust.write_text(root)
        assert workshop.plugin().signer in root


def test_two_bundles_cannot_have_one_type_unless_one_is_rejected(workshop):
    copy = shutil.copytree(workshop.mount().bundle, workshop.bundle.with_name("earlier"))
    assert [plugin.ground for plugin in workshop.config().plugins.found] == ["name_taken"] * 2
    assert not workshop.has_run
    (copy / "manifest.sig").unlink()
    assert (workshop.config().plugins.problems, workshop.has_run) == ([], True)


def test_an_installed_copy_does_not_stand_in_for_a_rejected_bundle(workshop, monkeypatch):
    (workshop.mount().bundle / "manifest.sig").unlink()
    workshop.install(monkeypatch)
    assert "rejected (unsigned)" in workshop.config().plugins.problems[0]
    assert not workshop.has_run


@pytest.mark.parametrize(
    ("groups", "ground"), [([".v2"], "wrong_contract"), ([""], "wrong_contract"), ([".v0", ".v1"], None)]
)
def test_an_installed_one_runs_only_if_it_offers_this_contract(workshop, monkeypatch, groups, ground):
    others = "".join(
        f'providers{group}"]\nnoticeboard = "gone:Gone"\n[project.entry-points."tocsin.' for group in groups[:-1]
    )
    workshop.swap("providers.v1", f"{others}providers{groups[-1]}")
    workshop.install(monkeypatch)
    assert (workshop.plugin().ground, workshop.has_run) == (ground, ground is None)


def test_packing_is_repeatable_and_writes_over_nothing_but_a_bundle(workshop):
    manifest = (workshop.mount().bundle / "manifest.json").read_bytes()
    (workshop.source / PACKAGE / ".env").write_text("SECRET=1")
    plugins.pack(workshop.source, workshop.bundle)
    assert (workshop.bundle / "manifest.json").read_bytes() == manifest
    assert workshop.plugin().ground == "unsigned"
    for out in (workshop.folder, workshop.source, workshop.source / PACKAGE / "out"):
        with pytest.raises(ConfigurationError, match=r"neither empty nor a bundle|apart from its source"):
            plugins.pack(workshop.source, out)
    with pytest.raises(ConfigurationError, match="File exists"):
        plugins.new_signing_key(workshop.folder / "signing.pem")
    with pytest.raises(ConfigurationError, match="not an unencrypted Ed25519 private key"):
        plugins.sign(workshop.bundle, workshop.folder / "trust.pem")
    append(workshop.bundle / MAIN, "#")
    with pytest.raises(ConfigurationError, match="does not have the SHA-256"):
        plugins.sign(workshop.bundle, workshop.folder / "signing.pem")


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        ("tool.tocsin.plugin", "tool.other", "no table"),
        ("tocsin.providers", "other", "nothing under"),
        ('"network"', '"netwrk"', "did you mean 'network'"),
        ("providers.v1", "providers.v2", "nothing under .*providers.v1"),
        ('profile = "standard"', "", "missing required field `profile`"),
        (f"{PACKAGE}:", f"{PACKAGE}.gone:", "not among its files"),
        ("noticeboard =", "smtp =", "smtp is a built-in"),
    ],
)
def test_a_wrong_source_is_refused_with_the_cause(workshop, old, new, words):
    workshop.swap(old, new)
    with pytest.raises(ConfigurationError, match=words):
        workshop.mount()
    assert not workshop.bundle.exists()


def test_an_archive_is_not_opened_and_says_so(workshop):
    shutil.make_archive(workshop.mount().bundle, "zip", workshop.bundle)
    shutil.rmtree(workshop.bundle)
    [problem] = workshop.config().plugins.problems
    assert "must be unpacked" in problem


def test_nothing_is_packed_that_would_be_too_large_once_signed(workshop, monkeypatch):
    shutil.rmtree(workshop.source / PACKAGE / "__pycache__", ignore_errors=True)
    monkeypatch.setattr(bundles, "MAX_ENTRIES", 4)
    assert workshop.mount().plugin().ground is None
    (workshop.source / PACKAGE / "more.py").touch()
    with pytest.raises(ConfigurationError, match="more than 4 files"):
        plugins.pack(workshop.source, workshop.bundle)
