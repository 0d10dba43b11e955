"""The examples in the documentation are real."""

import re

import pytest

from tests.harness.hooks import SECRET
from tests.harness.stack import ROOT
from tocsin.channels.registry import PROVIDERS
from tocsin.domain.reasons import Reason
from tocsin.runtime.metrics import REGISTRY
from tocsin.testing.samples import checked

PAGES = {page.name: page.read_text() for page in (ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md")))}


def blocks(language):
    return [block for text in PAGES.values() for block in re.findall(rf"```{language}\n(.*?)```", text, re.S)]


@pytest.mark.parametrize("example", blocks("yaml"), ids=lambda example: example.split(":")[0])
def test_every_configuration_is_valid(example, monkeypatch):
    for name in re.findall(r"\$\{(\w+)\}", example):
        monkeypatch.setenv(name, SECRET)
    assert checked(example)[1] == []


async def test_the_python_example_publishes(stack, config):
    await stack.start(config)
    [example] = blocks("python")
    source = "async def main():\n" + re.sub("(?m)^", "    ", example.replace("nats://127.0.0.1:4222", stack.nats.url))
    exec(source, names := {})
    await names["main"]()
    await stack.routed()
    assert await stack.count("events") == 3


def test_every_reason_and_metric_is_explained():
    metrics = [
        metric.name.removeprefix("tocsin_") for metric in REGISTRY.collect() if metric.name.startswith("tocsin_")
    ]
    text = "".join(PAGES.values())
    assert [name for name in (*Reason, *metrics) if not re.search(f"`{name}(_total)?`", text)] == []


@pytest.mark.parametrize("name", [name for name in PROVIDERS if name != "simulated"])
def test_each_provider_has_a_section_that_says_how_it_was_checked(name):
    section = re.search(rf"(?ms)^### \[?`{name}`(.*?)^##", PAGES["providers.md"])
    assert "Checked against:" in section[1]
