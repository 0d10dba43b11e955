import re
from datetime import timedelta

import pytest

from tests.harness.hooks import SECRET
from tocsin.schema.errors import ConfigurationError
from tocsin.testing.samples import checked

CONFIG = """\
providers:
  hooks: {type: webhook, secret: "${HOOK_SECRET}"}
  mail: {type: smtp, host: 127.0.0.1, port: 2525, tls: none, sender: alerts@example.com}
egress: {allow: [127.0.0.1]}
retry: {max_attempts: 5, backoff_base: 1m, backoff_max: 1h, ack_wait: 1m}
tenants:
  acme:
    people:
      ada: {email: ada@example.com, phone: +447700900123, timezone: Europe/London}
    templates:
      disk-full: {subject: "Disk full on {{ data.host }} – ${{ data.cost }}", body: "{{ data.percent }}% used"}
    rules:
      - name: disks
        match: {kind: "disk.*", min_severity: warning}
        notify:
          - {channel: email, person: ada, template: disk-full}
          - {channel: webhook, address: "http://127.0.0.1:9000/hook", template: disk-full}
"""


@pytest.fixture(autouse=True)
def environment(monkeypatch):
    monkeypatch.setenv("HOOK_SECRET", SECRET)


def problem(text):
    with pytest.raises(ConfigurationError) as caught:
        checked(text)
    return re.sub(r"\S*/tocsin.yaml", "tocsin.yaml", str(caught.value))


def test_a_good_file():
    config, warnings = checked(CONFIG)
    assert warnings == []
    assert config.retry.backoff_max == timedelta(hours=1)
    assert config.providers["hooks"].secret[0].get_secret_value() == SECRET
    assert config.usable_providers == ["hooks", "mail", "inbox"]
    assert SECRET not in repr(config)


@pytest.mark.parametrize(
    "saved",
    [
        CONFIG.replace("\n", "\r\n").encode(),
        CONFIG.encode("utf-8-sig"),
        CONFIG.encode("utf-16"),
        f"---\n# notes\n\n{CONFIG.rstrip()}".encode(),
        CONFIG.replace("warning", "Warning").replace("channel: email", "channel: EMAIL").replace("1h", "60 minutes"),
        CONFIG.replace("    rules:", "    sensitive:\n    rules:") + "sources:\n",
    ],
    ids=["crlf", "bom", "utf-16", "comments", "spellings", "blank keys"],
)
def test_a_file_as_people_save_it_means_the_same(saved):
    assert checked(saved) == checked(CONFIG)


def test_values_keep_their_spelling():
    labels = "labels: {country: no, at: 22:00, zip: 007, version: 1.10, on: true}"
    tenant = checked(CONFIG.replace("min_severity: warning", labels))[0].tenants["acme"]
    assert tenant.people["ada"].phone == "+447700900123"
    assert [values[0] for values in tenant.rules[0].match.labels.values()] == ["no", "22:00", "007", "1.10", "true"]


def test_the_environment_is_read_as_text_and_never_as_yaml(monkeypatch):
    monkeypatch.setenv("NAME", 'x", email: "evil@example.net')
    person = 'name: "${NAME} ${UNSET:-default} $${KEPT}", email:'
    ada = checked(CONFIG.replace("email:", person, 1))[0].tenants["acme"].people["ada"]
    assert (ada.name, ada.email) == ('x", email: "evil@example.net default ${KEPT}', "ada@example.com")


def test_anchors_and_merges():
    config, _ = checked("x-base: &base {email: a@x.org, name: A}\ntenants: {t: {people: {a: {<<: *base, name: B}}}}")
    assert (config.tenants["t"].people["a"].email, config.tenants["t"].people["a"].name) == ("a@x.org", "B")


@pytest.mark.parametrize(
    ("old", "new", "line", "cause"),
    [
        ("min_severity", "min_severty", 14, "match.min_severty: unknown key; did you mean 'min_severity'?"),
        ("egress:", "zzz:", 4, "zzz: unknown key; it takes providers, egress"),
        ("host: 127", "hots: 127", 3, "did you mean 'host'?"),
        ("channel: webhook", "channel: Slack", 17, "or 'webhook'; for Slack, write chat"),
        ("type: smtp", "type: smpt", 3, "did you mean 'smtp'?"),
        ("port: 2525", "port: many", 3, "providers.mail.port: must be a valid integer"),
        ("alerts@example.com", "alerts@@example.com", 3, "sender: not an email address"),
        ("host: 127.0.0.1", "host: 'smtp://127.0.0.1:25'", 3, "with no scheme or port"),
        ("tls: none", "password: *hunter2", 3, "put quotes around a value that starts with *"),
        ("warning}", "warning, scope: !prod }", 14, "put quotes around a value that starts with !"),
        ("warning}", "warning, when: data.a is numbr}", 14, "unknown test 'numbr'"),
        ("${HOOK_SECRET}", "${UNSET}", 2, "the environment variable UNSET is not set"),
        ("${HOOK_SECRET}", "hunter2", 2, "must be whsec_"),
        ("type: webhook", "type: webhook, rate: fast", 2, "not a rate"),
        ("type: webhook", "type: webhook, headers: {Webhook-Id: x}", 2, "Tocsin sets this header itself"),
        ("type: webhook", "type: webhook, body: {a: '{{ nope }}'}", 2, "unknown variable 'nope'"),
        ("[127.0.0.1]", "['http://x']", 4, "must be an IP address"),
        ("backoff_base: 1m", "backoff_base: 60", 5, "write a number and a unit"),
        ("  acme:", "  ac.me:", 7, "a name is 1 to 64 letters"),
        ("Europe/London", "Europe/Lodnon", 9, "did you mean 'Europe/London'?"),
        ("ada@example.com", "ada", 9, "not an email address"),
        ("{{ data.percent }}", "{{ data.percent ", 11, "body: bad syntax in line 1"),
        ("{{ data.percent }}", "{{ percent }}", 11, "as in data.percent"),
        ("{{ data.percent }}", "{{ data.percent | rond }}", 11, "unknown filter 'rond'"),
        ('used"}', 'used", required: [host, data.mount]}', 11, "required variable 'data.mount' is never used"),
        ("subject:", "html:", 11, "an email template needs a subject"),
        ('subject: "Disk full on {{ data.host }} – ${{ data.cost }}", ', "", 16, "has no subject, which email needs"),
        ("    rules:", "      disk-full: {body: x}\n    rules:", 12, "given twice; the first is in line 11"),
        ('"disk.*"', "disk*", 14, "not a pattern"),
        ("warning}", "warning, when: 'data.a >'}", 14, "when: bad syntax"),
        ("person: ada", "person: adda", 16, "did you mean 'ada'?"),
        ("person: ada, ", "", 16, "needs either a person or an address"),
        ("ada, template: disk-full", "ada, template: disk-ful", 16, "did you mean 'disk-full'?"),
        ("person: ada", "person: ada, provider: hooks", 16, "no email provider is called 'hooks'"),
        ("http://127", "htp://127", 17, "not an http:// or https:// URL"),
        ("    people:", "\tpeople:", 8, "indent with spaces, not tabs"),
        ("providers:", "public_url:\xa0http://a\nproviders:", 2, "line 1 has a no-break space after its colon"),
        ("providers:", "```yaml\nproviders:", 1, "take out the ``` lines"),
        ('"{{ data.percent }}% used"', "{{ data.percent }}", 11, "put quotes around"),
        ("retry:", "sources: {s: {stream: S, tenant: acme, id: data.id}}\nretry:", 5, "every event the same id"),
    ],
)
def test_a_mistake_is_reported_with_file_line_and_cause(old, new, line, cause):
    assert old in CONFIG
    lines = problem(CONFIG.replace(old, new, 1)).splitlines()
    assert any(text.startswith(f"tocsin.yaml:{line}: ") and cause in text for text in lines), lines
    assert "hunter2" not in "".join(lines)


def test_required_variables_count_as_used_however_they_are_written():
    body = "{{ data['a'] }} {{ data.b[1:] }} {% for x in data.c %}{% endfor %} {{ data.d.e }} {{ labels | tojson }}"
    template = {"body": body, "required": ["a", "b", "c", "d", "labels.env"]}
    assert checked({"templates": {"t": template}})[0].templates["t"].required[0] == "a"


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "must be a mapping"),
        ("tenants: {é: {}}".encode("latin-1"), "save the file as UTF-8"),
        (b"a: " + b"[" * 100_000, "nest"),
        (b"a: " + b"[" * 40 + b"]" * 40, "nested more than 32 levels"),
        (
            b"x-0: &a0 [1, 1]\n" + b"".join(b"x-%d: &a%d [*a%d, *a%d]\n" % (n + 1, n + 1, n, n) for n in range(40)),
            "values",
        ),
        (b"#" * (17 << 20), "larger than 16 MiB"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_files_that_are_refused_whole(content, cause):
    assert cause in problem(content)


def test_overlapping_actions_with_different_templates_are_pointed_out():
    second = "      - {name: all, match: {kind: %s}, notify: {channel: email, address: ADA@example.com}}\n"
    [warning] = checked(CONFIG + second % "disk.full")[1]
    assert ":18: " in warning
    assert "rule 'disks' reaches the same address with another template" in warning
    assert checked(CONFIG + second % "net.down")[1] == []
