"""`--lan`: TLS, tokens and refusals, on loopback and between namespaces of the test's own."""

import asyncio
import hashlib
import http.client
import json
import os
import socket
import ssl
import subprocess
import time
from datetime import timedelta
from importlib.resources import files
from urllib.parse import parse_qs, urlsplit

import pytest
from textual.app import App
from websockets.asyncio.client import connect
from websockets.exceptions import ConnectionClosed, InvalidStatus

from lipcmd_collect import wire
from lipcmd_collect.cli.pairing import all_pages
from lipcmd_collect.controller.client import Client, RefusedError
from lipcmd_collect.dataset.validate import validate
from lipcmd_collect.devices.phone.device import Phone
from lipcmd_collect.recorder.server import certificate, tokens
from lipcmd_collect.recorder.server.lan import Lan, find_lan
from lipcmd_collect.recorder.server.listener import Server, serving
from lipcmd_collect.recorder.service import Recorder
from lipcmd_collect.tui.session.pages import PagesScreen
from tests.support.network import two_hosts
from tests.support.processes import cli, cli_json
from tests.support.recorder import RawController, simulator
from tests.support.studies import files_in
from tests.support.textual_driver import AppDriver

HEADLESS = ("--participant", "p01", "--headless")
SIMULATED = ("--audio", "simulated", "--speed", 50)
LAN = ("--lan", "--address", "127.0.0.1")
UNCHECKED = ssl._create_unverified_context()


class Styled(App):
    CSS_PATH = str(files("lipcmd_collect.tui.session") / "app.tcss")


def token_of(url):
    return parse_qs(urlsplit(url).query)["token"][0]


def socket_to(url, **options):
    return connect(
        url.replace("https:", "wss:"), ssl=UNCHECKED, proxy=None, max_queue=None, **options
    )


async def refusal_of(url, **options):
    with pytest.raises(InvalidStatus) as refusal:
        await socket_to(url, **options)
    return refusal.value.response.status_code


def get(url):
    scheme, place, path, query, _ = urlsplit(url)
    connection = (
        http.client.HTTPSConnection(place, context=UNCHECKED)
        if scheme == "https"
        else http.client.HTTPConnection(place)
    )
    connection.request("GET", f"{path}?{query}")
    with connection.getresponse() as response:
        return response.status, response.headers, response.read().decode()


def test_a_controller_on_another_host_runs_a_session_and_refuses_a_changed_certificate(
    study, processes, home
):
    env = {"LIPCMD_COLLECT_TOKEN": "the-same-at-each-start"}
    with two_hosts() as (here, there):
        recorder = processes.recorder(study, *SIMULATED, "--lan", prefix=here, env=env)
        url, port = recorder.url, urlsplit(recorder.url).port
        assert url.startswith("wss://10.77.0.1:")
        takes = cli_json("controller", url, *HEADLESS, prefix=there)
        assert {take["path"] for take in takes} >= {row.path for row in validate(study).rows}
        assert len(validate(study).rows) == 15
        recorder.terminate()
        assert recorder.communicate() == ("", "")
        (home / "certificate.pem").unlink()
        processes.recorder(study, *SIMULATED, "--lan", prefix=here, env=env, port=port)
        said = cli("controller", url, *HEADLESS, prefix=there, status=1).stderr
    assert said.startswith(f"The certificate at 10.77.0.1:{port} is not the one")
    cli("split", study=study)
    stored = b"".join(files_in(study.root).values())
    for key in ("url", "phone_url", "watch_url"):
        assert token_of(recorder.hello[key]).encode() not in stored


@pytest.mark.parametrize(
    ("adapter", "default", "first"),
    [
        ("Ethernet2", "wlan0", "10.77.0.1"),  # As Windows names a virtual machine's.
        ("Ethernet2", "Ethernet2", "10.88.0.1"),
        ("br-lan", "br-lan", "10.88.0.1"),
        ("docker0", None, "10.77.0.1"),
        ("tun0", "tun0", "10.77.0.1"),
    ],
)
def test_the_links_hold_the_default_routes_address_and_the_others_are_offered(
    study, processes, adapter, default, first
):
    with two_hosts() as (here, _):
        steps = [
            f"link add {adapter} type veth peer name far",
            f"address add 10.88.0.1/24 dev {adapter}",
            *(f"link set {name} up" for name in (adapter, "far")),
            *([f"route add default dev {default}"] if default else []),
        ]
        for step in steps:
            subprocess.run([*here, "ip", *step.split()], check=True)
        doctor = processes.start("doctor", "--audio", "phone", "--lan", study=study, prefix=here)
        said = "".join(doctor.stderr.readline() for _ in range(3))
    (other,) = {"10.77.0.1", "10.88.0.1"} - {first}
    assert said.startswith(f"Phone: https://{first}:8765/") and f"put {other} in" in said


async def test_the_terminal_shows_a_code_for_each_address():
    lan = Lan(("10.77.0.1", "10.88.0.1"), certificate.self_signed_certificate())
    state = wire.State(protocol="demo", take_seconds=1, simulated=False)
    async with Styled().run_test() as pilot:
        await pilot.app.push_screen(PagesScreen(all_pages(Server(None, Phone(), lan)), state))
        driver = AppDriver(pilot)
        await driver.sees("https://10.77.0.1:")
        await driver.sees("10.88.0.1")
        await driver.press("n")
        await driver.sees("https://10.88.0.1:")


async def test_the_token_is_not_sent_to_a_wrong_certificate():
    heard = asyncio.Queue()

    async def listen(reader, writer):
        heard.put_nowait(await reader.read(100))

    context = certificate.self_signed_certificate().context
    async with await asyncio.start_server(listen, "127.0.0.1", ssl=context) as other:
        url = f"wss://127.0.0.1:{other.sockets[0].getsockname()[1]}/?token=secret"
        for address in (url, f"{url}&fingerprint={'0' * 64}"):
            with pytest.raises(RefusedError, match="certificate"):
                await Client(address).__aenter__()
    assert all(heard.get_nowait() == b"" for _ in range(heard.qsize()))


async def test_intruders_are_refused_while_the_session_goes_on(study, processes):
    hello = processes.recorder(study, *SIMULATED, *LAN).hello
    bare = hello["url"].partition("?")[0]
    phone, watch = token_of(hello["phone_url"]), token_of(hello["watch_url"])
    async with socket_to(hello["url"]) as connection:
        controller = RawController(connection)
        prompt = await controller.open()
        for url in (
            bare,
            f"{bare}?token=wrong",
            f"{bare}?token={phone}",
            f"{bare}screen?token={phone}",
            f"{bare}screen?token={watch}",
            f"{bare}phone?token={watch}",
        ):
            assert await refusal_of(url) == 401
        for origin in ("https://example.org", "https://127.0.0.1:1", f"http{bare[3:-1]}"):
            assert await refusal_of(hello["url"], origin=origin) == 403
        for url in (hello["watch_url"], f"{bare}?token={watch}"):
            async with socket_to(url) as watching:
                watcher = RawController(watching)
                for order in ({"type": "control"}, {"type": "people"}):
                    await watcher.send(**order)
                    await watcher.hear("error", code="watching")
                await watcher.send("start", prompt=prompt)
                await watcher.hear("error", code="watching")
                await watching.send(" " * 100_000)
                with pytest.raises(ConnectionClosed, match="1009"):
                    await watcher.hear("error")
        take = await controller.take()
    assert (take["prompt"], take["status"]) == (prompt["id"], "accepted")


async def test_guessing_is_slowed_and_the_right_token_still_gets_in(study):
    lan = find_lan("127.0.0.1", None, None)
    async with serving(Recorder(study, simulator(study)), 0, lan) as served:
        wrong = served.url.replace("token=", "token=x")
        assert {await refusal_of(wrong) for _ in range(tokens.FREE_FAILURES)} == {401}
        began = time.monotonic()
        statuses = await asyncio.gather(*(refusal_of(wrong) for _ in range(20)))
        assert set(statuses) == {429, 503}
        assert statuses.count(429) <= (time.monotonic() - began) / tokens.HOLD_SECONDS
        async with socket_to(served.url) as connection:
            assert json.loads(await connection.recv())["controlling"]


def test_plain_http_gets_the_reason_and_the_right_address_but_no_token(study, processes):
    hello = processes.recorder(study, "--audio", "phone", *LAN).hello
    plain = hello["phone_url"].replace("https:", "http:")
    assert all(text in get(plain)[2] for text in ("plain HTTP", f'href="{hello["phone_url"]}"'))
    for url in (plain.partition("?")[0], plain.partition("/phone")[0] + '/?token="><b>'):
        page = get(url)[2]
        assert hello["phone_url"].partition("?")[0] in page
        assert token_of(plain) not in page
        assert "<b>" not in page


def test_pages_need_their_token_and_load_nothing_from_outside(study, processes):
    hello = processes.recorder(study, *SIMULATED).hello
    status, headers, _ = get(hello["screen_url"])
    assert (status, headers["Referrer-Policy"]) == (200, "no-referrer")
    assert headers["Content-Security-Policy"].startswith("default-src 'none'; script-src 'self';")
    root = hello["screen_url"].partition("/screen")[0]
    assert get(f"{root}/static/worklet.js")[1]["Content-Type"].startswith("text/javascript")
    assert [get(f"{root}/{path}")[0] for path in ("screen", "static/../tokens.py")] == [401, 404]
    assert "--audio phone" in get(hello["phone_url"])[2]


def test_a_silent_connection_does_not_hold_up_the_exit(study, processes):
    recorder = processes.recorder(study, *SIMULATED, *LAN)
    with socket.create_connection(("127.0.0.1", urlsplit(recorder.url).port)):
        get(recorder.hello["screen_url"])
        recorder.terminate()
        assert recorder.communicate(timeout=8) == ("", "")


def test_the_certificate_is_private_and_kept_until_it_expires(home, monkeypatch):
    with monkeypatch.context() as short:
        short.setattr(certificate, "_LIFETIME", timedelta(hours=1))
        expiring = certificate.self_signed_certificate().fingerprint
    first, second = (certificate.self_signed_certificate().fingerprint for _ in range(2))
    assert expiring != first == second
    (path,) = home.iterdir()
    assert os.name == "nt" or path.stat().st_mode & 0o077 == 0


def test_a_lab_may_bring_its_own_certificate(study, processes, home, tmp_path):
    key, mark, public = certificate._new_certificate().decode().partition("-----BEGIN CERT")
    (tmp_path / "lab.crt").write_text(mark + public)
    (tmp_path / "lab.key").write_text(key)
    own = (*SIMULATED, *LAN, "--certificate", tmp_path / "lab.crt")
    url = processes.recorder(study, *own, "--key", tmp_path / "lab.key").url
    assert url.endswith(hashlib.sha256(ssl.PEM_cert_to_DER_cert(mark + public)).hexdigest())
    assert len(cli_json("controller", url, *HEADLESS, "--takes", 1)) == 1
    assert not home.exists()
    assert "--key" in cli("recorder", *own, "--port", 0, study=study, status=1).stderr
