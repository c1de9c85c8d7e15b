"""The pages in real Chromium. As the phone, it plays and listens on the virtual sound card."""

import asyncio
import json

import numpy as np
import pytest
from playwright.async_api import expect

from lipcmd_collect.dataset.validate import validate
from lipcmd_collect.study.take_index import read_index
from tests.support.browser import DESKTOP, chromium, headed
from tests.support.contract import assert_good_take
from tests.support.network import relay_to
from tests.support.recorder import raw_controller
from tests.support.studies import make_study

NO_PRACTICE = "[session]\npractice_takes = 0\n"
# Lost frames shift this carrier's phase, even the 10 ms that hold whole periods of 20 kHz.
TELLTALE_HZ = 19937
HIDE = """hidden => {
    Object.defineProperty(document, "hidden", {value: hidden, configurable: true});
    document.dispatchEvent(new Event("visibilitychange"));
}"""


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
    study = make_study(study.root, ["help", "play"], repetitions=1, extra=NO_PRACTICE)
    network = ("--lan", "--address", "127.0.0.1") * lan
    hello = processes.recorder(study, "--audio", "phone", *network).hello
    async with chromium(sound_card(rate)) as browser:
        screen = await browser.open(hello["screen_url"])
        await button(screen, "p01").click()
        await expect(screen.get_by_text("Waiting for the phone")).to_be_visible()
        await browser.phone(hello["phone_url"])
        second = await browser.open(hello["phone_url"])
        await button(second, "Start").click()
        await expect(second.get_by_text("Another phone is already recording")).to_be_visible()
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
    study = make_study(study.root, extra=f"[tone]\nfrequency_hz = {TELLTALE_HZ}")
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


async def test_doctor_measures_a_phone(study, processes, sound_card):
    doctor = processes.start("doctor", "--audio", "phone", "--port", 0, "--json", study=study)
    url = doctor.stderr.readline().removeprefix("Phone:").strip()
    async with chromium(sound_card(48000)) as browser:
        await browser.phone(url)
        found = json.loads((await asyncio.to_thread(doctor.communicate))[0])
    (band,) = (band for band in found["sweep"] if band["frequency_hz"] == 20000)
    assert (found["device_rate"], band["tone_dbfs"]) == (48000, pytest.approx(-12, abs=0.5))
    # On a busy machine the browser does drop out, and `doctor` is right to say so.
    assert {finding["code"] for finding in found["findings"]} <= {"gap"}


async def test_a_page_steers_beside_the_terminal_and_a_watcher_only_shows(study, processes):
    word = "<i>ありがとう</i> & a phrase that is far too long for one line"
    study = make_study(study.root, [word], extra=NO_PRACTICE)
    recorder = processes.recorder(study, "--audio", "simulated", "--speed", 5)
    async with chromium() as browser:
        screen = await browser.open(recorder.hello["screen_url"])
        await screen.get_by_text("Enrol a new participant").click()
        await screen.get_by_label("A code").fill("p02")
        await screen.get_by_label("own use").check()
        await button(screen, "Enrol").click()
        await button(screen, "p02").click()
        watcher = await browser.open(recorder.hello["watch_url"], DESKTOP)
        for page in (screen, watcher):
            await expect(page.get_by_text(word)).to_be_in_viewport(ratio=1)
        await expect(watcher.get_by_role("button")).to_have_count(0)

        async with raw_controller(recorder.url) as terminal:
            assert terminal.state["controlling"]
            await asyncio.sleep(0.3)
            await button(screen, "START").click()
            first = await outcome(terminal)
            await button(screen, "Redo").click()
            await headed(watcher, "Again")
            await button(screen, "Hands-free").click()
            assert (await outcome(terminal))["repetition"] == first["repetition"]
            await screen.close()
            state = await terminal.phase("paused")
            assert (state["controlling"], state["pause"]["kind"]) == (True, "alone")


async def test_no_beep_sounds_while_a_stalled_page_shows_the_word_before(study, processes):
    recorder = processes.recorder(study, "--audio", "simulated", "--speed", 20)
    async with (
        relay_to(recorder.hello["watch_url"]) as link,
        chromium() as browser,
        raw_controller(recorder.url) as controller,
    ):
        page = await browser.open(link.url)
        first = await controller.open()
        await expect(page.locator("#word")).to_have_text(first["word"])
        link.stall(60)
        await controller.send("skip", prompt=first)
        await controller.send("start", prompt=(await controller.phase("prompt"))["prompt"])
        await controller.phase("ready")
        assert await page.locator("#word").inner_text() == ""
        await outcome(controller)
        link.stall(0)
        await expect(page.locator("#word")).to_have_text((await prompted(controller))["word"])
