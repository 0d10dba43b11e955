"""Each reader gets their language and their clock, from the file and from the API."""

import json
from datetime import UTC, datetime

DAYS = {"one": "{{ count }} день", "few": "{{ count }} дні", "many": "{{ count }} днів", "other": "{{ count }} дня"}
PEOPLE = "id,email,Language,Time zone,Quiet hours\nolha,olha@example.com,uk_UA,Europe/Kyiv,2030-01-01\n"


async def test_variants_strings_and_formats_across_a_restart_and_a_change_of_the_clocks(stack, config, mail):
    acme = config["tenants"]["acme"]
    acme |= {"locale": "en-gb", "timezone": "Europe/London"}
    acme["locales"] = {"en": {"strings": {"days": {"one": "{{ count }} day", "other": "{{ count }} days"}}}}
    acme["templates"]["visit"] = {
        "subject": "Your visit",
        "body": "{{ data.at | time }}, {{ t('days', count=data.days) }}, {{ data.fee | number(2) }}",
        "locales": {"uk": {"subject": "Ваш візит"}},
    }
    stack.clock.move_to(datetime(2027, 3, 27, 12, tzinfo=UTC))
    service = await stack.start(config, "--workers", "2")
    api = await stack.api("admin")
    kept = (await api.put("/v1/locales/UK", json={"strings": {"days": DAYS}})).raise_for_status().json()
    own = {"quiet_hours": {"during": "2029-01-01 22:00-07:00", "channels": ["sms"]}}
    (await api.put("/v1/people/olha", json=own)).raise_for_status()
    imported = (await api.post("/v1/people/import", content=PEOPLE)).raise_for_status().json()

    async def visit(id, at):
        guest = {"address": "guest@example.com", "locale": "DE_de", "timezone": "America/New_York"}
        to = [{"channel": "email", **whom} for whom in ({"person": "ada"}, {"address": "olha@example.com"}, guest)]
        before = len(mail.mails)
        await stack.publish("visit", id=id, to=to, template="visit", data={"at": at, "days": 3, "fee": 0.5})
        await stack.settled()
        return {m.recipients[0].split("@")[0]: (m.message["Subject"], m.text()) for m in mail.mails[before:]}

    assert await visit("winter", "2027-03-28T00:30:00Z") == {
        "ada": ("Your visit", "00:30, 3 days, 0.50"),
        "olha": ("Ваш візит", "02:30, 3 дні, 0,50"),
        "guest": ("Your visit", "20:30, 3 days, 0,50"),
    }

    (await api.delete("/v1/locales/uk")).raise_for_status()
    (await api.put("/v1/people/olha", json={})).raise_for_status()
    (await api.post(f"/v1/revisions/{imported['revision']}/rollback")).raise_for_status()
    await service.kill()
    stack.clock.move_to(datetime(2027, 3, 28, 1, tzinfo=UTC))
    await stack.start(None, "--workers", "2")
    api = await stack.api("admin")
    assert (await api.get("/v1/locales/uk")).json()["value"] == kept["value"]
    quiet = (await api.get("/v1/people/olha")).json()["value"]["quiet_hours"]
    assert quiet == {"during": [{"dates": ["2030-01-01"]}], "channels": ["sms"]}
    summer = await visit("summer", 1806197400)
    assert {who: text[:5] for who, (_, text) in summer.items()} == {"ada": "02:30", "olha": "04:30", "guest": "21:30"}

    (await api.put("/v1/templates/soon", json={"subject": "s", "body": "{{ data.at | relative }}"})).raise_for_status()
    late = {"time": "2027-03-27T20:00:00Z", "data": {"at": "2027-03-28T04:10:00Z"}}
    await stack.publish("visit", late, to={"channel": "email", "person": "ada"}, template="soon")
    await stack.settled()
    assert mail.mails[-1].text() == "in 3 hours"  # as it is sent, and not as it happened

    data = {"at": 1806197400, "days": 5, "fee": 1}
    asked = {
        "template": "visit",
        "event": {"kind": "tocsin.digest", "data": data},
        "channels": ["sms"],
        "person": "olha",
    }
    for more, text in (({}, "04:30, 5 днів, 1,00"), ({"locale": "en_US", "timezone": "UTC"}, "1:30 AM, 5 days, 1.00")):
        [report] = (await api.post("/v1/preview", json=asked | more)).json()["items"]
        assert report["parts"]["text"].endswith(text)
    (await api.put("/v1/locales/en_gb", json={"strings": {"bye": "Bye"}})).raise_for_status()
    (await api.put("/v1/templates/bye", json={"body": "{{ t('bye') }}"})).raise_for_status()
    for cause, response in {
        "there is no string 'bye'": await api.delete("/v1/locales/EN-GB"),
        "needs name": await api.put("/v1/locales/de", json={"strings": {"bye": "{{ name }}"}}),
        "did you mean 'ja'": await api.put("/v1/locales/jp", json={}),
        "did you mean 'uk'": await api.post(
            "/v1/events", json={"kind": "visit", "to": {"channel": "email", "person": "ada", "locale": "ua"}}
        ),
    }.items():
        assert (response.status_code, cause in response.text) == (422, True), response.text
    refused = await api.post("/v1/preview", json=asked | {"locale": "ua"})
    assert (refused.status_code, refused.json()["errors"][0]["field"]) == (422, "locale")
    options = (
        "--data",
        json.dumps(data),
        "--channel",
        "sms",
        "--locale",
        "UK-ua",
        "--timezone",
        "asia/tokyo",
        "--json",
    )
    [row] = (await stack.cli("preview", "visit", *options)).rows
    assert row["parts"]["text"] == "Ваш візит\n10:30, 5 days, 1,00"
