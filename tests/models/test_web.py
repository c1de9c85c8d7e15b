"""`export --web`: the page in real Chromium on the virtual card, its server and its runtime."""

import asyncio
import hashlib
import http.client
import io
import json
import math
import re
import socket
import ssl
import sys
import tarfile
import threading
from contextlib import contextmanager

import numpy as np
import pytest
from playwright.async_api import expect

from lipcmd_collect.errors import DataError, LinkError, UsageError
from lipcmd_collect.models.recognizer import Recognizer
from lipcmd_collect.models.web import runtime
from lipcmd_collect.models.web.page import resampling_filter
from lipcmd_collect.models.web.runtime import runtime_files
from lipcmd_collect.models.web.server import PageServer
from lipcmd_collect.recorder.server.lan import find_lan
from lipcmd_collect.signals.acoustic.resample import resample
from tests.support.browser import chromium, headed
from tests.support.exported_page import (
    TONE_HZ,
    echo_of,
    let_go,
    load_and_stop,
    mouth,
    press,
    serve,
    start,
)
from tests.support.processes import cli

# The test may change what the browser says that it granted.
GRANTS = """
    const granted = MediaStreamTrack.prototype.getSettings;
    MediaStreamTrack.prototype.getSettings = function () {
        return {...granted.call(this), ...window.grants};
    };
"""
# Each of these asks the page's own server, which would be allowed before the model has loaded.
SEND = """async () => {
    const refused = new Set();
    addEventListener("securitypolicyviolation", (each) => refused.add(each.blockedURI.slice(-3)));
    navigator.sendBeacon("one", "audio");
    new Image().src = "two";
    await fetch("six", {method: "POST", body: "audio"}).catch(() => {});
    await import("./ten").catch(() => {});
    for (let n = 0; n < 100 && refused.size < 4; n++) await new Promise((go) => setTimeout(go, 50));
    return [...refused].sort();
}"""
TRIES = 8  # A busy machine breaks the sound up, and the page then asks for the word again.


async def test_the_page_names_a_word_with_its_server_stopped_and_can_send_nothing(
    spoken, compact, dataset, processes, sound_card, tmp_path
):
    server = await asyncio.to_thread(serve, processes, compact["path"], tmp_path, study=spoken)
    recognizer, word = Recognizer(compact["path"]), "<b>你好"
    tests = (dataset.load(row) for row in dataset.test.rows if row.word == word)
    clearest = max(
        tests, key=lambda each: recognizer.probabilities(each)[dataset.words.index(word)]
    )
    card = sound_card(48000)
    echo = echo_of(clearest, dataset.sample_rate, card.rate)
    async with chromium(card) as browser:
        page = await load_and_stop(browser, server, script=GRANTS)
        assert await page.evaluate(SEND) == ["one", "six", "ten", "two"]
        await page.evaluate("window.grants = {noiseSuppression: true}")
        await page.get_by_role("button", name="Start").click()
        await expect(page.get_by_text("keeps noiseSuppression on")).to_be_visible()
        browser.complaints.clear()
        await page.evaluate("window.grants = {}")
        await start(page)
        for _ in range(TRIES):
            await mouth(page, card, echo)
            await page.mouse.move(5, 5)  # Off the button.
            if (answer := await let_go(page))[1] == word:
                break
        assert answer == ("Recognised", word)
        jump = 0.2 * np.sin(2 * np.pi * TONE_HZ * np.arange(card.rate // 2) / card.rate)
        await mouth(page, card, np.pad(jump, card.rate // 3).astype("<f4"))  # As lost audio leaves.
        assert (await let_go(page))[1] == ""
        await expect(page.locator("#detail")).to_contain_text(re.compile("broke up|Let go as soon"))
        await page.evaluate("""for (const type of ["keydown", "keyup"]) {
            hold.dispatchEvent(new KeyboardEvent(type, {key: " ", bubbles: true}));
        }""")
        await headed(page, "Too short")
        await press(page)
        await headed(page, "Too long")
        assert await let_go(page) == ("Too long", "")


@pytest.mark.parametrize(("rate", "new_rate"), [(48000, 44100), (44100, 48000), (96000, 48000)])
def test_the_pages_filter_does_what_our_resampler_does(rate, new_rate):
    taps, noise = resampling_filter(rate, new_rate), np.random.default_rng(0).normal(0, 0.1, 9600)
    up, down = len(taps), rate // math.gcd(rate, new_rate)
    wanted = resample(noise[None].astype(np.float32), rate, new_rate)[0]
    outputs = np.arange(1000, 3000)
    inputs = (outputs * down // up)[:, None] + np.arange(taps.shape[1])
    errors = (
        np.abs((taps[outputs % up] * noise[inputs - delay]).sum(axis=1) - wanted[outputs]).max()
        for delay in range(taps.shape[1] // 2 - 8, taps.shape[1] // 2 + 8)
    )
    assert min(errors) < 2**-16


@contextmanager
def serving(folder, lan=None):
    (folder / "page").mkdir()
    for name in ("page/index.html", "page/main.js", "page/model.onnx", "page/notes.js", "other.js"):
        (folder / name).write_text(name)
    with PageServer(folder / "page", ["index.html", "main.js", "model.onnx"], 0, lan) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.shutdown()


def request(server, path, method="GET", **headers):
    connection = http.client.HTTPConnection("127.0.0.1", server.port)
    if server.lan:
        tls = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        tls.check_hostname, tls.verify_mode = False, ssl.CERT_NONE
        connection = http.client.HTTPSConnection("127.0.0.1", server.port, context=tls)
    connection.request(method, path, headers=headers)
    response = connection.getresponse()
    response.body = response.read()
    connection.close()
    return response


def test_the_server_has_only_the_pages_files_and_only_on_loopback(tmp_path):
    with serving(tmp_path) as server:
        token = f"?token={server.token}"
        assert server.server_address[0] == "127.0.0.1"
        assert request(server, f"/{token}").body == b"page/index.html"
        for path in ("/notes.js", "/../other.js", "/%2e%2e/other.js", f"/{tmp_path}/other.js"):
            assert request(server, path + token).status == 404
        assert [request(server, each).status for each in ("/", "/model.onnx?token=%C3%A9")] == [
            401,
            401,
        ]
        assert request(server, f"/{token}", "POST").status == 501
        script = request(server, "/main.js")
        assert script.headers["Content-Type"].startswith("text/javascript")
        again = request(server, "/main.js", **{"If-None-Match": script.headers["ETag"]})
        assert again.status == 304
        (tmp_path / "page" / "model.onnx").unlink()  # As a withdrawal may.
        assert request(server, f"/model.onnx{token}").status == 404
        with pytest.raises(LinkError, match="in use"):
            PageServer(tmp_path, [], server.port, None)


def test_on_the_network_it_speaks_tls_and_a_silent_visitor_holds_nobody_up(tmp_path):
    with serving(tmp_path, find_lan("127.0.0.1", None, None)) as server:
        assert server.url.startswith("https://127.0.0.1:")
        with socket.create_connection(("127.0.0.1", server.port)):
            assert request(server, f"/model.onnx?token={server.token}").body == b"page/model.onnx"


@pytest.fixture
def npm(tmp_path, monkeypatch):
    """A stand-in that hands out `package.tgz`. The runtime is pinned to what that first holds."""
    (program := tmp_path / "npm").write_text(
        f"#!{sys.executable}\nimport json, shutil, sys\n"
        f"json.dump(sys.argv[1:], open({str(tmp_path / 'asked')!r}, 'w'))\n"
        f"shutil.copy({str(tmp_path / 'package.tgz')!r}, '.')\n"
    )
    program.chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    sha256 = hashlib.sha256(b"real").hexdigest()
    pinned = {name: file._replace(sha256=sha256) for name, file in runtime.FILES.items()}
    monkeypatch.setattr(runtime, "FILES", pinned)
    pack(tmp_path, b"real")
    return program


def pack(folder, data):
    with tarfile.open(folder / "package.tgz", "w:gz") as archive:
        for file in runtime.FILES.values():
            (member := tarfile.TarInfo(f"package/dist/{file.name}")).size = len(data)
            archive.addfile(member, io.BytesIO(data))


def test_npm_is_asked_once_for_the_pinned_version_and_again_if_the_cache_is_damaged(npm, home):
    files, asked = runtime_files(None, print), npm.with_name("asked")
    assert set(files.values()) == {b"real"}
    assert json.loads(asked.read_text())[:3] == ["pack", runtime.PACKAGE, "--ignore-scripts"]
    asked.unlink()
    assert (runtime_files(None, print), asked.exists()) == (files, False)
    next(home.rglob("*.wasm")).write_bytes(b"damaged")
    assert (runtime_files(None, print), asked.exists()) == (files, True)


def test_another_package_a_failure_and_no_npm_are_each_refused(npm, home, tmp_path):
    pack(tmp_path, b"other")
    with pytest.raises(DataError, match="hashes"):
        runtime_files(None, print)
    (tmp_path / "package.tgz").write_bytes(b"cut short")
    with pytest.raises(DataError, match="hashes"):
        runtime_files(None, print)
    (tmp_path / "package.tgz").unlink()
    with pytest.raises(DataError, match="npm could not get"):
        runtime_files(None, print)
    npm.unlink()
    with pytest.raises(UsageError, match="--onnxruntime-web"):
        runtime_files(None, print)
    assert not home.exists()


def test_a_named_folder_needs_no_npm_and_another_version_is_pointed_out(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", "")
    with pytest.raises(UsageError, match="does not hold"):
        runtime_files(tmp_path, print)
    (dist := tmp_path / "node_modules" / "onnxruntime-web" / "dist").mkdir(parents=True)
    for file in runtime.FILES.values():
        (dist / file.name).write_bytes(b"newer")
    said = []
    assert set(runtime_files(tmp_path, said.append).values()) == {b"newer"}
    assert "the only version that was tested" in said[0]


@pytest.mark.parametrize(("options", "remedy"), [("--serve", "--web"), ("--web --lan", "--serve")])
def test_an_option_that_would_do_nothing_is_refused(study, options, remedy):
    done = cli("export", "compact", "--out", "x", *options.split(), study=study, status=2)
    assert f"Add {remedy}." in done.stderr
