import csv
import io
import json
import time

import jwt
import pytest
from cryptography.hazmat.primitives.asymmetric import ec

from tocsin.testing.receiver import HookReceiver, Reply

SECRET_TITLE = '=HYPERLINK("http://example.com","K+ 7.1")'


@pytest.fixture
def ward(config):
    acme = config["tenants"]["acme"]
    acme["people"] |= {name: {"email": f"{name}@example.com"} for name in ("bob", "cy")}
    acme["policies"] = {"night": {"steps": [{"notify": "ada"}, {"notify": "bob"}]}}
    return config


async def paged(stack, incident):
    await stack.settled()
    return sorted(d.person for d in await stack.deliveries(incident=incident) if d.page and d.status == "sent")


async def test_an_incident_is_raised_worked_on_and_exported(stack, ward):
    await stack.start(ward)
    api, reader = await stack.api("escalate"), await stack.api("content")
    new = {"title": SECRET_TITLE, "source": "lab", "record": "r-1", "scope": "north", "policy": "night"}

    async def post(path="", **body):
        response = await api.post(f"/v1/incidents{path}", json=body)
        return response.status_code, response.json()

    first = await api.post("/v1/incidents", json=new | {"to": [{"person": "cy"}]}, headers={"idempotency-key": "k"})
    again = await api.post("/v1/incidents", json=new | {"to": [{"person": "cy"}]}, headers={"idempotency-key": "k"})
    other = await api.post("/v1/incidents", json=new, headers={"idempotency-key": "k"})
    forged = await api.post("/v1/incidents", json=new | {"kind": "tocsin.approval.approved"})
    assert (forged.status_code, "Tocsin's own" in forged.text) == (422, True)
    id, code = first.json()["id"], first.json()["code"]
    assert [r.status_code for r in (first, again, other)] == [201, 200, 409]
    assert (again.json()["id"], again.json()["events"]) == (id, 1)
    status, joined = await post(**new, to=[{"person": "bob"}])
    assert (status, joined["id"], joined["events"], joined["changed"]) == (200, id, 2, False)
    assert await paged(stack, code) == ["cy"]
    assert (await post(f"/{id}/escalate"))[1]["step"] == 2
    assert await paged(stack, id) == ["ada", "cy"]

    for path, body in (
        ("", new | {"source": "approval"}),
        ("", new | {"policy": "nihgt"}),
        ("", new | {"title": " "}),
        ("", new | {"to": [{"address": "x@example.com", "channel": "email"}]}),
        (f"/{id}/reassign", {"to": [{"schedule": "none"}]}),
        (f"/{id}/reassign", {}),
        (f"/{id}/snooze", {"for": "8d"}),
        (f"/{id}/notes", {}),
        (f"/{id}/acknowledge", {}),
        (f"/{id}/acknowledge", {"as": "nobody"}),
    ):
        assert (await post(path, **body))[0] == 422, (path, body)
    for limits in ({"scopes": ["south"]}, {"kinds": ["disk"]}):
        limited = await stack.api("escalate", **limits)
        assert (await limited.get("/v1/incidents")).json()["items"] == []
        assert (await limited.post(f"/v1/incidents/{code}/stop")).status_code == 404
        assert (await limited.post("/v1/incidents", json=new | {"kind": "disk.x"})).status_code == 403

    assert (await post(f"/{id}/snooze"))[1]["snoozed"]
    await post(f"/{id}/notes", note="@SUM(1)\nsecond line")
    [acked] = (await stack.cli("ack", code, "--as", "bob", "--json")).rows
    assert (acked["status"], acked["acknowledged_by"]["person"]) == ("acknowledged", "bob")
    assert acked["acknowledged_by"]["name"].startswith("cli")
    assert (await post(f"/{id}/acknowledge", **{"as": "ada", "note": "Me too"}))[1]["changed"] is False
    [listed] = (await stack.cli("incidents", "--record", "r-1", "--source", "lab", "--json")).rows
    assert listed["id"] == id
    assert "title" not in listed
    story = (await stack.cli("incidents", "show", code, "--reveal")).out
    assert SECRET_TITLE in story
    assert "acknowledged by bob (cli)" in story
    assert (await api.get(f"/v1/incidents/{id}?reveal=true")).status_code == 403

    assert (await post(f"/{id}/resolve"))[1]["seconds_to_resolve"] > acked["seconds_to_acknowledge"] > 0
    assert (await post(f"/{id}/stop"))[0] == 409
    assert [len((await api.get(f"/v1/incidents?status={s}")).json()["items"]) for s in ("unresolved", "all")] == [0, 1]

    plain = (await api.get("/v1/timelines")).text
    assert [who for line in plain.splitlines() for who in json.loads(line)["paged"]] == ["cy", "ada"]
    assert not any(text in plain for text in ("HYPERLINK", "SUM", "r-1", "example.com"))
    sheet = (await reader.get("/v1/timelines?format=csv&reveal=true")).content.decode("utf-8-sig")
    rows = list(csv.DictReader(io.StringIO(sheet)))
    assert {row["title"] for row in rows} == {f"'{SECRET_TITLE}"}
    assert [row["note"] for row in rows if row["what"] == "noted"] == ["'@SUM(1)\nsecond line", "Me too"]
    assert await stack.count("audit WHERE action = 'content.read'") == 2

    for number in range(30):  # more than an export reads with its incident
        await post(f"/{id}/notes", note=str(number))
    rows = (await stack.cli("incidents", "export", "--since", "1h")).rows
    entries = (await api.get(f"/v1/incidents/{id}")).json()["entries"]
    assert [row["number"] for row in rows] == list(range(1, entries + 1))

    [raised] = (await stack.cli("incidents", "raise", "Fire", "--to", "person:ada", "--json")).rows
    await stack.sql("UPDATE incidents SET code = $1", code)
    assert (await api.get(f"/v1/incidents/{code}")).json()["id"] == raised["id"]  # the other is resolved
    await post(title="Flood")
    await stack.sql("UPDATE incidents SET code = $1", code)
    assert (await post(f"/{code}/acknowledge", **{"as": "ada"}))[0] == 409


async def test_somebody_who_signs_in_by_oidc_acts_as_themselves(stack, ward, serve):
    key, issuer = ec.generate_private_key(ec.SECP256R1()), await serve(HookReceiver())
    jwk = jwt.algorithms.ECAlgorithm.to_jwk(key.public_key(), as_dict=True)
    issuer.script = lambda _: Reply(200, {"keys": [jwk]})
    ward["tenants"]["acme"]["people"]["cy"]["identities"] = {"oidc": "u-7"}
    oidc = {"issuer": "https://login.example", "audience": "tocsin", "jwks_url": issuer.url(), "tenant": "acme"}
    await stack.start(ward | {"api": {"oidc": oidc}})

    def signed_in(sub, role, claims):
        claims |= {"iss": oidc["issuer"], "aud": "tocsin", "exp": time.time() + 600, "sub": sub, "roles": [role]}
        return stack.api(token=jwt.encode(claims, key, "ES256"))

    async def ack(sub, body=None, **claims):
        api = await signed_in(sub, "escalate", claims)
        id = (await api.post("/v1/incidents", json={"title": "Fire"})).json()["id"]
        answer = await api.post(f"/v1/incidents/{id}/acknowledge", json=body or {})
        return answer.json()["acknowledged_by"] if answer.is_success else answer.status_code

    assert await ack("u-7") == {"via": "api", "person": "cy", "name": "oidc:u-7"}
    assert await ack("u-7", {"as": "ada"}) == 403
    assert (await ack("u-8", email="Bob@example.com", email_verified=True))["person"] == "bob"
    assert await ack("u-8", email="bob@example.com") == 422
    assert await ack("u-8", email="cy@example.com", email_verified=True) == 422
    assert await ack("robot", {"as": "ada"}) == {"via": "api", "person": "ada", "name": "oidc:robot"}

    asked = {"id": "a1", "form": "Leave", "reference": "L-7", "stage": "HR", "approvers": ["ada", "cy"]}
    others = await stack.api("publish", "operator")
    incident = (await others.post("/v1/approvals", json=asked)).json()["incident"]
    for verb in ("acknowledge", "resolve", "stop", "reassign", "escalate", "snooze"):
        body = {"as": "ada"} | ({"policy": "night"} if verb == "reassign" else {})
        refused = await others.post(f"/v1/incidents/{incident}/{verb}", json=body)
        assert (refused.status_code, "it is an approval" in refused.text) == (409, True), verb
    assert (await others.post("/v1/approvals/a1/approve", json={"as": "ada"})).status_code == 403

    async def approve(sub, body, **claims):
        answer = await (await signed_in(sub, "approve", claims)).post("/v1/approvals/a1/approve", json=body)
        return answer.json()["actor"] if answer.is_success else answer.status_code

    assert await approve("u-7", {"as": "ada"}) == await approve("stranger", {"as": "ada"}) == 403
    assert await approve("u-8", {"as": "ada"}, email="bob@example.com", email_verified=True) == 403
    assert await approve("u-9", {}, email="ada@example.com", email_verified=True) == "ada"
