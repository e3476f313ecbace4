import base64
import os
import ssl
from contextlib import asynccontextmanager

import pytest
from aiohttp import web
from aiohttp.test_utils import RawTestServer

from jsondrop.config.deployment.kafka import RegistrySettings, Sasl
from jsondrop.config.load.loader import load_config
from jsondrop.config.settings import Settings
from jsondrop.dev.process import LOOPBACK, free_port
from jsondrop.kafka.auth.oauth import NoToken, OAuthTokens
from jsondrop.kafka.registry import Registry
from jsondrop.model.errors import ConfigError, Unavailable
from jsondrop.model.schema import SubjectSchema
from tests.support.guarded import KEY_PASSWORD, USER


@pytest.mark.parametrize(
    ("change", "says"),
    [
        ({"password": "wrong"}, "HTTP 401; check registry.username and registry.password"),
        ({"tls": {"ca_file": "other-ca.pem"}}, "certificate verify failed"),
        ({"tls": False}, "certificate verify failed"),
        ({"url": f"https://127.0.0.1:{free_port()}"}, "cannot be reached"),
    ],
    ids=["password", "authority", "system", "closed"],
)
async def test_a_wrong_way_to_the_registry_is_named(rig, registry, change, says):
    await Registry(load_config(rig.config_path, Settings).registry).ping()
    with pytest.raises(Unavailable, match=says):
        await Registry(load_config(rig.configure(registry=change), Settings).registry).ping()


@pytest.mark.parametrize(
    ("registry_settings", "says"),
    [
        ("null", "feeds.f: its `value` needs a `registry`"),
        ("{url: 'https://me:hunter2@host'}", "with no password"),
        ("{url: 'http://host', tls: true}", "tls needs a url that starts with https"),
        ("{url: 'http://host', username: me}", "give both username and password"),
    ],
)
def test_settings_that_cannot_work_are_refused(tmp_path, registry_settings, says):
    (path := tmp_path / "c.yaml").write_text(
        "storage: {bucket: b}\nkafka: {bootstrap_servers: k}\nfeeds: {f: {value: avro}}\n"
        f"registry: {registry_settings}"
    )
    with pytest.raises(ConfigError, match=says) as refusal:
        load_config(path, Settings)
    assert "hunter2" not in str(refusal.value)


async def test_a_registry_that_wants_a_client_certificate_gets_it(rig, registry):
    registry.tls.load_verify_locations(rig.folder / "ca.pem")
    registry.tls.verify_mode = ssl.CERT_REQUIRED
    with pytest.raises(Unavailable, match=r"registry\.tls"):
        await Registry(load_config(rig.config_path, Settings).registry).ping()
    tls = {"cert_file": f"{USER}.pem", "key_password": KEY_PASSWORD}
    await Registry(load_config(rig.configure(registry={"tls": tls}), Settings).registry).ping()


@asynccontextmanager
async def serving(answers):
    """By path and query, for what Confluent's registry has and Apicurio lacks."""
    seen = []

    async def answer(request):
        seen.append(request)
        found = answers.get(request.path + "".join(f"?{value}" for value in request.query.values()))
        return web.json_response(found or {"error_code": 40401}, status=200 if found else 404)

    async with RawTestServer(answer, host=LOOPBACK) as server:
        yield f"http://{LOOPBACK}:{server.port}", seen


async def test_references_and_ids_are_read_in_the_subjects_context():
    references = [{"name": name, "subject": name, "version": 1} for name in ("money", ":.shared:place")]
    order = {"id": 1, "schema": "order", "references": references}
    answers = {
        "/subjects/:.shop:orders/versions/latest": order,
        "/schemas/ids/1?:.shop:orders": order,
        "/schemas/ids/1": {"schema": "of the default context"},
        "/subjects/money/versions/1": {"schema": "of the default context"},
        "/subjects/:.shop:money/versions/1": {"schema": "the shop's"},
        "/subjects/:.shared:place/versions/1": {"schema": "shared"},
    }
    async with serving(answers) as (url, _):
        registry = Registry(RegistrySettings(url=url))
        latest = await registry.complete(SubjectSchema("avro", ":.shop:orders", "", "latest"))
        by_id = await registry.by_id(1, [":.shop:orders"])
    assert latest.references == by_id.references == (("money", "the shop's"), (":.shared:place", "shared"))


@pytest.mark.parametrize(
    ("origin", "path"), [("latest", "/versions/latest"), ("look_up", ""), ("register", "/versions")]
)
@pytest.mark.parametrize("kind", ["domainRules", "encodingRules"])
async def test_a_schema_whose_rule_encrypts_is_not_written_in_the_clear(origin, path, kind):
    rule = {"name": "hide", "kind": "TRANSFORM", "type": "ENCRYPT", "mode": "WRITEREAD"}
    others = [rule | change for change in ({"kind": "CONDITION"}, {"mode": "READ"}, {"disabled": True})]
    async with serving({f"/subjects/s{path}": {"id": 7, "schema": "x", "ruleSet": {kind: others}}}) as (
        url,
        _,
    ):
        registry, schema = Registry(RegistrySettings(url=url)), SubjectSchema("avro", "s", "x", origin)
        assert (await registry.complete(schema)).id == 7
        others.append(rule)
        with pytest.raises(Unavailable, match="its rule 'hide' encrypts"):
            await registry.complete(schema)


async def test_the_registry_and_the_token_server_are_reached_through_a_proxy_on_request(monkeypatch):
    for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
        monkeypatch.delenv(name)
    closed = f"http://{LOOPBACK}:{free_port()}"
    sasl = {
        "mechanism": "OAUTHBEARER",
        "token_url": f"{closed}/token",
        "client_id": "a",
        "client_secret": "b",
    }
    async with serving({"/schemas/types": ["AVRO"], "/token": {"access_token": "t"}}) as (proxy, seen):
        monkeypatch.setenv("http_proxy", proxy.replace("//", "//me:word@"))
        with pytest.raises(Unavailable, match=r"HTTP_PROXY, set registry\.use_proxy"):
            await Registry(RegistrySettings(url=closed)).ping()
        with pytest.raises(NoToken, match=r"HTTP_PROXY, set kafka\.sasl\.use_proxy"):
            await OAuthTokens(Sasl(**sasl)).token()
        assert not seen
        await Registry(RegistrySettings(url=closed, use_proxy=True)).ping()
        assert await OAuthTokens(Sasl(**sasl, use_proxy=True)).token() == "t"
    assert {each.headers["Proxy-Authorization"] for each in seen} == {
        f"Basic {base64.b64encode(b'me:word').decode()}"
    }
