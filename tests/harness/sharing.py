"""Keys and settings for the sharing plug-in, and securesystemslib as another party's implementation of DSSE."""

import json
import tempfile
from functools import partial
from pathlib import Path

import yaml
from cryptography.hazmat.primitives.asymmetric import ec, ed25519
from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat, PublicFormat
from securesystemslib.dsse import Envelope
from securesystemslib.signer import SSlibKey

from tocsin.channels.plugins.configuring import plug_in
from tocsin.channels.plugins.loading import load
from tocsin.operations.checking import SETTINGS_CLASSES
from tocsin.schema.config_file import load_config
from tocsin.schema.plugins import Plugin
from tocsin_sharing.dsse import key_id

from .stack import ROOT

ED25519, P256 = ed25519.Ed25519PrivateKey.generate(), ec.generate_private_key(ec.SECP256R1())
SOURCE = ROOT / "plugins" / "sharing"


def private_pem(key):
    return key.private_bytes(Encoding.PEM, PrivateFormat.PKCS8, NoEncryption()).decode()


def public_pem(key):
    return key.public_key().public_bytes(Encoding.PEM, PublicFormat.SubjectPublicKeyInfo).decode()


def exchange(base="https://members.example", **clearances):
    """A provider's settings, with a subscriber for each keyword."""
    subscribers = {name: {"url": f"{base}/{name}", "clearance": each} for name, each in clearances.items()}
    return {"type": "threat_sharing", "sender": "acme-bank", "key": private_pem(ED25519), "subscribers": subscribers}


def loaded(config):
    """The configuration and its warnings, with the plug-in loaded from its source."""
    plugin = Plugin(id="sharing", providers={"threat_sharing": "tocsin_sharing.provider:ThreatSharing"}, admitted=True)
    load(plugin)
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "tocsin.yaml"
        path.write_text(yaml.safe_dump(config, sort_keys=False))
        return load_config(path, SETTINGS_CLASSES, partial(plug_in, running=[plugin]))[:2]


def their_key(key):
    return SSlibKey.from_crypto(key.public_key(), key_id(key.public_key()))


def opened_by_them(envelope, *keys):
    """The payload, if each of the keys has signed it."""
    theirs = Envelope.from_dict(json.loads(envelope))
    theirs.verify([their_key(key) for key in keys], threshold=len(keys))
    return theirs.payload
