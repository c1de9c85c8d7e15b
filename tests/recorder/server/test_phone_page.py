"""The phone's page in real Chromium, which plays and listens on the virtual sound card."""

import asyncio
import json
import signal
from urllib.parse import urlsplit

import numpy as np
import pytest
from playwright.async_api import expect

from lipcmd_collect.dataset.validate import validate
from lipcmd_collect.recorder.simulate import simulate
from lipcmd_collect.study.take_index import read_index
from tests.support.browser import chromium, headed
from tests.support.contract import assert_good_take
from tests.support.network import relay_to
from tests.support.processes import cli_json, next_json
from tests.support.recorder import raw_controller
from tests.support.studies import make_study

EMPTY_CHAIR = "[session]\npractice_takes = 0\n[checks]\nmovement = false\n"  # The card has no lips.
# Lost frames shift this carrier's phase, even the 10 ms that hold whole periods of 20 kHz.
TELLTALE_HZ = 19937
HIDE = """hidden => {
    Object.defineProperty(document, "hidden", {value: hidden, configurable: true});
    document.dispatchEvent(new Event("visibilitychange"));
}"""
# Keeps each microphone track and socket that the page makes, for the test to count.
SPY = """
    window.tracks = [], window.sockets = 0;
    const ask = navigator.mediaDevices.getUserMedia.bind(navigator.mediaDevices);
    navigator.mediaDevices.getUserMedia = async (wanted) => {
        const stream = await ask(wanted);
        tracks.push(...stream.getTracks());
        return stream;
    };
    window.WebSocket = class extends WebSocket { constructor(url) { super(url); sockets++; } };
"""
BLUETOOTH = """
    window.AudioContext = class extends AudioContext {
        constructor() { super({sampleRate: 16000}); }
    };
"""
SAME_TOKEN = {"LIPCMD_COLLECT_TOKEN": "the-same-at-each-start"}


async def live_microphones(page):
    return await page.evaluate("tracks.filter((track) => track.readyState === 'live').length")


async def says(page, text):
    await expect(page.get_by_text(text)).to_be_visible()


async def prints(process, text):
    """Its standard error, up to the line that holds `text`."""
    said = ""
    while text not in said:
        line = await asyncio.to_thread(process.stderr.readline)
        assert line, said
        said += line
    return said


async def phone_url(process):
    return (await prints(process, "Phone:")).split()[-1]


def button(page, name):
    return page.get_by_role("button", name=name)


def loudness(card):
    listen = ("timeout", "1.5", "parec", "--format=float32le", "--latency-msec=50")
    heard = np.frombuffer(card.run(*listen).stdout, np.float32)
    return np.abs(heard[-4800:]).max()


async def prompted(controller):
    """The next prompt. A busy machine can glitch often enough to pause the session."""
    while controller.state["phase"] != "prompt":
        if controller.state["phase"] == "paused":
            await controller.send("resume")
        await controller.hear("state")
    return controller.state["prompt"]


async def speaking(controller):
    await controller.send("start", prompt=await prompted(controller))
    await controller.phase("speak")


async def outcome(controller):
    return (await controller.hear("take"))["take"]


@pytest.mark.parametrize(("rate", "lan"), [(48000, True), (44100, False)])
async def test_one_page_records_and_another_runs_the_session(
    study, processes, sound_card, rate, lan
):
    study = make_study(study.root, ["help", "play"], repetitions=1, extra=EMPTY_CHAIR)
    network = ("--lan", "--address", "127.0.0.1") * lan
    hello = processes.recorder(study, "--audio", "phone", *network).hello
    async with chromium(sound_card(rate)) as browser:
        screen = await browser.open(hello["screen_url"])
        await button(screen, "p01").click()
        await says(screen, "Waiting for the phone")
        await browser.phone(hello["phone_url"])
        second = await browser.open(hello["phone_url"])
        await headed(second, "Not in use")
        await button(second, "Start").click()
        await headed(second, "Cannot record")
        await says(second, "Another phone is already recording")
        while await screen.locator("#title").inner_text() != "Finished":
            await screen.keyboard.press("Space")
            await asyncio.sleep(0.3)
    found, current = validate(study), read_index(study, "p01").current(simulated=False)
    assert (len(current), found.simulated, found.problems) == (2, False, [])
    for take in read_index(study, "p01").takes:
        if take.record.status == "accepted":
            level_dbfs = assert_good_take(study.root / take.path, 44100, swing_db=0.1)
            assert level_dbfs == pytest.approx(-12, abs=0.5)
    (journal,) = study.takes_folder("p01").glob("*.jsonl")
    lines = map(json.loads, journal.read_text("utf-8").splitlines())
    device = next(line["device"] for line in lines if line["kind"] == "setup")
    assert (device["end"], device["rate"]) == ("phone", rate)
    assert device["details"]["echoCancellation"] is False


async def test_jitter_and_stalls_cost_no_take_and_leave_no_gap(study, processes, sound_card):
    study = make_study(study.root, extra=f"{EMPTY_CHAIR}[tone]\nfrequency_hz = {TELLTALE_HZ}")
    recorder = processes.recorder(study, "--audio", "phone")
    async with (
        relay_to(recorder.hello["phone_url"], jitter_seconds=0.2) as link,
        chromium(sound_card(48000)) as browser,
        raw_controller(recorder.url) as controller,
    ):
        await browser.phone(link.url)
        link.stall(2)  # While the tone is on its way.
        await controller.send("open", participant="p01")
        takes = []
        for before_beep, while_speaking in [(2, 0), (0, 2), (3.5, 0)]:
            for _ in range(6):  # The browser itself glitches on a busy machine.
                prompt = await prompted(controller)
                link.stall(before_beep)
                await speaking(controller)
                link.stall(while_speaking)
                takes.append(take := await outcome(controller))
                assert take["prompt"] == prompt["id"]
                if take["status"] == "accepted":
                    break
            assert take["status"] == "accepted", takes
    for take in takes:
        assert not {"no_beep", "device_lost"} & set(take["reasons"])
        if take["status"] == "accepted":
            assert_good_take(study.root / take["path"], 44100, carrier_hz=TELLTALE_HZ, swing_db=0.1)


async def test_a_locked_screen_or_lost_link_rejects_the_take_and_stops_the_tone(
    study, processes, sound_card
):
    study, card = make_study(study.root, seconds=3), sound_card(48000)
    recorder = processes.recorder(study, "--audio", "phone")
    async with (
        relay_to(recorder.hello["phone_url"]) as link,
        chromium(card) as browser,
        raw_controller(recorder.url) as controller,
    ):
        phone = await browser.phone(link.url)
        await controller.send("open", participant="p01")
        await speaking(controller)
        word = controller.state["prompt"]["word"]
        await phone.evaluate(HIDE, True)
        assert (await outcome(controller))["reasons"] == ["device_lost"]
        assert "screen is locked" in (await controller.phase("waiting"))["message"]

        await phone.evaluate(HIDE, False)
        assert (await prompted(controller))["word"] == word
        assert await asyncio.to_thread(loudness, card) > 0.1
        await speaking(controller)
        link.stall(60)
        assert (await outcome(controller))["reasons"] == ["device_lost"]
        assert "link to the phone is lost" in (await controller.phase("waiting"))["message"]
        await headed(phone, "Reconnecting")
        assert await asyncio.to_thread(loudness, card) < 1e-6

        link.stall(0)
        assert (await prompted(controller))["word"] == word


async def test_the_phone_follows_the_session_and_lets_go_at_its_end(study, processes, sound_card):
    recorder = processes.recorder(study, "--audio", "phone")
    async with (
        relay_to(recorder.hello["phone_url"]) as link,
        chromium(sound_card(48000)) as browser,
        raw_controller(recorder.url) as controller,
    ):
        await controller.send("open", participant="p01")
        phone = await browser.open(link.url, script=SPY)
        await says(phone, "The recorder is waiting for this phone")
        start = await button(phone, "Start").bounding_box()
        for _ in range(3):  # However slow the double tap.
            await phone.mouse.click(start["x"] + start["width"] / 2, start["y"] + 20)
            await asyncio.sleep(0.4)
        word = (await prompted(controller))["word"]
        await expect(phone.locator("#word")).to_have_text(word)
        link.stall(60)
        await expect(phone.locator("#word")).to_have_text("")
        link.stall(0)
        await expect(phone.locator("#word")).to_have_text(word)
        await controller.send("pause")
        await headed(phone, "Paused")
        assert await live_microphones(phone) == await phone.evaluate("tracks.length") == 1
        await prints(recorder, "The phone has joined")
        recorder.send_signal(signal.SIGINT)
        await headed(phone, "Ended")
        assert await live_microphones(phone) == 0
        assert await asyncio.to_thread(recorder.stderr.read) == ""


async def test_a_refused_phone_and_the_terminal_both_say_why(study, processes, sound_card):
    recorder = processes.recorder(study, "--audio", "phone")
    async with chromium(sound_card(48000)) as browser:
        phone = await browser.open(recorder.hello["phone_url"], script=SPY + BLUETOOTH)
        await button(phone, "Start").click()
        await says(phone, "too low a rate")
        await expect(button(phone, "Start")).to_be_visible()
        await headed(phone, "Cannot record")
        assert await live_microphones(phone) == 0
        said = await prints(recorder, "Bluetooth")
        assert "A phone is refused" in said and "--device-rate" not in said
        await button(await browser.phone(recorder.hello["phone_url"]), "Stop").click()
        await prints(recorder, "The phone was stopped")


async def test_hiding_the_page_again_and_again_is_no_fault(study, processes, sound_card):
    study = make_study(study.root, seconds=3)
    collect = processes.start(
        *("collect", "--audio", "phone", "--port", 0, "--json"),
        *("--headless", "--participant", "p01", "--takes", 5),
        study=study,
    )
    async with chromium(sound_card(48000)) as browser:
        phone = await browser.phone(next_json(collect)["phone_url"])
        for _ in range(4):
            await phone.wait_for_selector("[data-look=speak]")
            await phone.evaluate(HIDE, True)
            assert (await asyncio.to_thread(next_json, collect))["reasons"] == ["device_lost"]
            await phone.evaluate(HIDE, False)
        await phone.wait_for_selector("[data-look=speak]")
        collect.terminate()
        said = (await asyncio.to_thread(collect.communicate))[1]
    assert (said.count("has joined"), said.count("page is hidden")) == (5, 4)


async def test_a_page_that_is_back_before_its_network_goes_on(study, processes, sound_card):
    recorder = processes.recorder(study, "--audio", "phone")
    async with (
        relay_to(recorder.hello["phone_url"]) as link,
        chromium(sound_card(48000)) as browser,
    ):
        phone = await browser.phone(link.url, script=SPY)
        for tapping in (False, True):
            await prints(recorder, "has joined")
            await phone.evaluate(HIDE, True)
            link.set_down(True)
            await phone.evaluate("sockets = 0")
            await phone.evaluate(HIDE, False)
            await headed(phone, "Reconnecting")
            if tapping:
                await button(phone, "Start").click()
            await asyncio.sleep(1.5)
            assert await phone.evaluate("sockets") == 1  # Firefox backs off after each that fails.
            link.set_down(False)
        await prints(recorder, "has joined")
        assert await live_microphones(phone) == 1


async def test_a_phone_that_reloads_unheard_is_the_same_phone(study, processes, sound_card):
    recorder = processes.recorder(study, "--audio", "phone")
    async with chromium(sound_card(48000)) as browser:
        phone = await browser.phone(recorder.hello["phone_url"], script=SPY)
        # A second tab has the same storage, and leaves the first one's link open as a stall would.
        async with phone.expect_popup() as opening:
            await phone.evaluate("void open(location.href)")
        await headed(again := await opening.value, "Tap Start")
        await button(again, "Start").click()
        await says(again, "Microphone on")
        await says(phone, "another tab")
        assert await live_microphones(phone) == 0
        await again.reload()
        await button(again, "Start").click()
        await headed(again, "Waiting")


async def test_a_second_phone_of_the_same_model_stops_the_session(study, processes, sound_card):
    recorder = processes.recorder(study, "--audio", "phone")
    async with chromium(sound_card(48000)) as browser, raw_controller(recorder.url) as controller:
        first = await browser.phone(recorder.hello["phone_url"])
        await controller.send("open", participant="p01")
        await speaking(controller)
        await outcome(controller)
        await button(first, "Stop").click()
        await controller.phase("waiting")
        second = await browser.phone(recorder.hello["phone_url"])
        pause = (await controller.phase("paused"))["pause"]
        assert "changed" in pause["cause"]
        await says(second, pause["cause"])


async def test_a_killed_recorder_is_rejoined_and_the_microphone_does_not_wait_for_ever(
    study, processes, sound_card
):
    recorder = processes.recorder(study, "--audio", "phone", env=SAME_TOKEN)
    port = urlsplit(recorder.url).port
    async with chromium(sound_card(48000)) as browser:
        phone = await browser.phone(recorder.hello["phone_url"], script=SPY)
        await phone.clock.install()
        recorder.kill()
        await headed(phone, "Reconnecting")
        await phone.clock.fast_forward(31_000)
        await says(phone, "Microphone off")
        assert await live_microphones(phone) == 0
        again = processes.recorder(study, "--audio", "phone", env=SAME_TOKEN, port=port)
        await prints(again, "has joined")


async def test_doctor_outlasts_a_hidden_page_and_stalls_and_leaves_its_verdict(
    study, processes, sound_card
):
    doctor = processes.start("doctor", "--audio", "phone", "--port", 0, "--json", study=study)
    async with relay_to(await phone_url(doctor)) as link, chromium(sound_card(48000)) as browser:
        phone = await browser.phone(link.url, script=SPY)
        await says(phone, "Measuring")
        await asyncio.sleep(1)
        await phone.evaluate(HIDE, True)
        await prints(doctor, "page is hidden")
        await phone.evaluate(HIDE, False)
        await prints(doctor, "has joined")
        while doctor.poll() is None:
            link.stall(1)
            await asyncio.sleep(1.7)
        found = json.loads(doctor.stdout.read())
        await headed(phone, "Pass" if found["ok"] else "Fail")
        await says(phone, "The recorder has ended")
        assert await live_microphones(phone) == 0
    assert (found["device_rate"], found["best_carrier_hz"]) == (48000, 20000)
    for band in found["sweep"][:-2]:  # The resampler weakens those above.
        assert (band["works"], band["tone_dbfs"]) == (True, pytest.approx(-12, abs=0.5))
    # On a busy machine the browser does drop out, and `doctor` is right to say so.
    assert {finding["code"] for finding in found["findings"]} <= {"gap"}
    assert "--device-rate" not in json.dumps(found)


async def test_recognize_goes_on_after_a_hidden_page(study, processes, sound_card):
    simulate(trained := make_study(study.root.parent / "trained", ["yes", "no"]), 1)
    (model,) = cli_json("train", "--model", "compact", "--epochs", 1, study=trained)
    live = ("--audio", "phone", "--port", 0, "--takes", 1, "--json")
    recognize = processes.start("recognize", "--model", model["path"], *live)
    async with chromium(sound_card(48000)) as browser:
        phone = await browser.phone(await phone_url(recognize), script=SPY)
        for title in ("Keep still", "Get ready"):
            await phone.wait_for_function("(text) => title.textContent === text", arg=title)
            await phone.evaluate(HIDE, True)
            await prints(recognize, "page is hidden")
            await phone.evaluate(HIDE, False)
        assert (await asyncio.to_thread(next_json, recognize))["take"] == 1
        await says(phone, "The recorder has ended")
        assert (await live_microphones(phone), recognize.wait()) == (0, 0)
