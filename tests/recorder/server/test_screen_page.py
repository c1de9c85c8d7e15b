"""The participant's page, in real Chromium."""

import asyncio
from contextlib import asynccontextmanager

import pytest
from playwright.async_api import expect

from lipcmd_collect.study.participants.enrolment import enrol, require_consent
from lipcmd_collect.study.take_index import read_index
from tests.support.browser import DESKTOP, chromium, headed
from tests.support.network import relay_to
from tests.support.recorder import raw_controller, recorder_on, simulator, until
from tests.support.studies import NO_PRACTICE, make_study

SMALL, WIDE = {"width": 320, "height": 568}, {"width": 568, "height": 320}
ARABIC = "ضَعِ المِيكْرُوفُونَ بَعِيدًا."
TAP_SECONDS = 0.75  # After this, a tap is no longer the second half of a double one.
# The box round the first or the last letter of an element's text.
LETTER = """(element, last) => {
    const [range, text] = [document.createRange(), element.firstChild];
    range.setStart(text, last ? text.length - 1 : 0);
    range.setEnd(text, last ? text.length : 1);
    return range.getBoundingClientRect().toJSON();
}"""


def button(page, name):
    return page.get_by_role("button", name=name)


async def tap(page, name):
    await asyncio.sleep(TAP_SECONDS)
    await button(page, name).click()


def screen_url(recorder):
    return recorder.url.replace("ws:", "http:").replace("/?", "/screen?")


@asynccontextmanager
async def screen_of(study, viewport=SMALL, participant="p01", **options):
    async with recorder_on(study, simulator(study, **options)) as recorder, chromium() as browser:
        page = await browser.open(screen_url(recorder), viewport)
        if participant:
            await button(page, participant).click()
        yield recorder, page


async def is_inside(locator, *, last):
    letter, box = await locator.evaluate(LETTER, last), await locator.bounding_box()
    return box["y"] - 1 <= letter["top"] and letter["bottom"] <= box["y"] + box["height"] + 1


async def test_a_page_steers_beside_the_terminal_and_a_watcher_only_shows(study, processes):
    word = "<i>ありがとう</i> & a phrase that is far too long for one line"
    study = make_study(study.root, [word], extra=NO_PRACTICE)
    recorder = processes.recorder(study, "--audio", "simulated", "--speed", 5)
    async with chromium() as browser:
        screen = await browser.open(recorder.hello["screen_url"])
        await screen.get_by_text("Enrol a new participant").click()
        await screen.get_by_label("A code").fill("p02")
        await screen.get_by_label("own use").check()
        await tap(screen, "Enrol")
        await tap(screen, "p02")
        watcher = await browser.open(recorder.hello["watch_url"], DESKTOP)
        for page in (screen, watcher):
            await expect(page.get_by_text(word)).to_be_in_viewport(ratio=1)
        await expect(watcher.get_by_role("button")).to_have_count(0)

        async with raw_controller(recorder.url) as terminal:
            assert terminal.state["controlling"]
            await tap(screen, "START")
            first = (await terminal.hear("take"))["take"]
            await tap(screen, "Redo…")
            await tap(screen, f"Redo “{word}”")
            await headed(watcher, "Again")
            await tap(screen, "Hands-free")
            assert (await terminal.hear("take"))["take"]["repetition"] == first["repetition"]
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
        await controller.hear("take")
        link.stall(0)
        prompt = (await controller.phase("prompt"))["prompt"]
        await expect(page.locator("#word")).to_have_text(prompt["word"])


async def test_nor_while_the_stalled_page_is_the_one_in_control(study, processes):
    study = make_study(study.root, extra=NO_PRACTICE)
    recorder = processes.recorder(study, "--audio", "simulated", "--speed", 20)
    async with relay_to(recorder.hello["screen_url"]) as link, chromium() as browser:
        await button(page := await browser.open(link.url), "p01").click()
        await headed(page, "Get ready")
        async with raw_controller(recorder.url.replace("/?", "/screen?")) as second:
            link.stall(60)
            await second.send("skip", prompt=(first := second.state["prompt"]))
            while second.state["prompt"] == first:
                await second.hear("state")
            await second.send("start", prompt=second.state["prompt"])
            assert not (await second.phase("ready"))["controlling"]
            assert await page.locator("#word").inner_text() == ""


async def test_a_page_whose_script_is_stuck_stops_the_session_before_the_next_beep(study):
    async with screen_of(study) as (recorder, page), raw_controller(recorder.url) as terminal:
        await headed(page, "Practice")
        await asyncio.sleep(0.3)
        await page.evaluate(
            "setTimeout(() => { for (const t = Date.now(); Date.now() - t < 5e3; ); })"
        )
        await asyncio.sleep(0.3)
        await terminal.send("skip", prompt=(first := recorder.state.prompt).model_dump())
        await until(lambda: recorder.state.prompt != first)
        await terminal.send("start", prompt=recorder.state.prompt.model_dump())
        assert "has frozen" in (await terminal.phase("paused"))["pause"]["cause"]
        assert recorder.state.recent == ()


async def test_a_redo_names_its_word_and_any_recent_take_can_be_picked(study):
    study = make_study(study.root, extra=NO_PRACTICE)
    async with screen_of(study) as (recorder, page):
        for count in (1, 2):
            await headed(page, "Get ready")
            await tap(page, "START")
            await expect(page.locator("#count")).to_contain_text(f"{count} of 15")
        first, second = (take.word for take in recorder.state.recent)
        await page.keyboard.press("r")
        await expect(button(page, f"Redo “{second}”")).to_be_visible()
        await asyncio.sleep(TAP_SECONDS)
        await page.get_by_role("radio", name=first).check()
        await tap(page, "Another word")
        await page.get_by_label("It was").select_option(second)
        await tap(page, "Save as that word")
        await expect(page.locator("#word")).to_have_text(first)
    assert {slot.word for slot in read_index(study, "p01").current(simulated=True)} == {second}


async def test_hands_free_ends_with_its_session_and_no_double_tap_does_a_second_thing(study):
    study = make_study(study.root, extra=NO_PRACTICE)
    enrol(study, "p02", "record")
    async with screen_of(study, speed=5) as (recorder, page):
        await asyncio.sleep(TAP_SECONDS)
        await button(page, "Hands-free").dblclick(delay=60)
        await until(lambda: recorder.state.recent)
        await asyncio.sleep(TAP_SECONDS)
        await button(page, "Pause").dblclick(delay=60)
        await headed(page, "Paused")
        await button(page, "Pause").click(force=True)
        await asyncio.sleep(TAP_SECONDS)
        assert (recorder.state.participant, recorder.state.phase) == ("p01", "paused")
        await button(page, "Leave").dblclick(delay=60)
        await tap(page, "p02")
        await headed(page, "Get ready")
        await asyncio.sleep(0.5)
        assert (recorder.state.phase, recorder.state.recent) == ("prompt", ())


async def test_the_second_half_of_a_double_tap_misses_a_button_that_has_just_appeared(study):
    async with screen_of(study, participant=None) as (recorder, page):
        box = await button(page, "p01").bounding_box()
        await page.evaluate(
            "document.querySelector('summary').onclick = () => (people.hidden = false)"
        )
        await page.evaluate("people.hidden = true")
        await page.mouse.dblclick(box["x"] + 20, box["y"] + 25)
        await asyncio.sleep(0.3)
        assert (await button(page, "p01").is_visible(), recorder.state.session) == (True, None)


async def test_a_long_instruction_can_be_read_whole_and_only_its_own_button_ends_it(study):
    instruction = f"Begin {'move the tripod back ' * 22}end."
    study = make_study(study.root, extra=f'[conditions.far]\ninstruction = "{instruction}"')
    async with screen_of(study) as (recorder, page):
        await expect(detail := page.locator("#detail")).to_contain_text("Begin")
        assert await is_inside(detail, last=False)
        await detail.evaluate("element => (element.scrollTop = 1e6)")
        assert await is_inside(detail, last=True)
        await asyncio.sleep(TAP_SECONDS)
        await button(page, "START").click(force=True)
        await page.locator("#title").click()
        await page.keyboard.press("Space")
        await expect(button(page, "The set-up is done")).to_be_in_viewport(ratio=1)
        await asyncio.sleep(TAP_SECONDS)
        assert recorder.state.pause.kind == "setup"
        await tap(page, "The set-up is done")
        await headed(page, "Practice")
        await expect(page.locator("#who")).to_contain_text("p01 · far")


@pytest.mark.parametrize("viewport", [SMALL, WIDE], ids=["upright", "sideways"])
async def test_arabic_and_advice_are_shown_whole_on_a_small_phone(study, viewport):
    extra = f'{NO_PRACTICE}[conditions.far]\ninstruction = "{ARABIC}"'
    study = make_study(study.root, ["مَرْحَبًا"], extra=extra)
    async with screen_of(study, viewport, faults=["no_tone"]) as (_, page):
        await expect(detail := page.locator("#detail")).to_contain_text(ARABIC)
        stop, box = await detail.evaluate(LETTER, True), await detail.bounding_box()
        assert stop["right"] < box["x"] + box["width"] / 2  # The sentence ends on the left.
        await tap(page, "The set-up is done")
        await headed(page, "Get ready")
        await tap(page, "START")
        await expect(detail).to_contain_text("or run lipcmd-collect doctor.")
        for element in (detail, word := page.locator("#word")):
            await expect(element).to_be_in_viewport(ratio=1)
            assert await is_inside(element, last=False)
            assert await is_inside(element, last=True)
        assert (await word.bounding_box())["height"] > 80


async def test_the_chooser_refreshes_keeps_its_condition_and_fits_a_long_id(study):
    study = make_study(study.root, extra='[conditions.a]\n[conditions.b]\nspeech = "voiced"')
    async with screen_of(study, participant=None) as (recorder, page):
        await page.get_by_label("Condition").select_option("b")
        await page.get_by_text("Enrol a new participant").click()
        await page.get_by_label("A code").fill("p02")
        enrol(study, "W" * 40, "record")
        await expect(button(page, "W" * 40)).to_be_in_viewport(ratio=1)
        assert await page.evaluate("chooser.scrollWidth <= chooser.clientWidth")
        await page.get_by_label("Agrees to publication too").check()
        await page.get_by_label("Voice: a release").press("Space")
        await tap(page, "Enrol")
        await tap(page, "p02")
        await tap(page, "Leave")
        await tap(page, "p01")
        await until(lambda: (recorder.state.participant, recorder.state.condition) == ("p01", "b"))
    assert require_consent(study, "p02").covers == ("voice",)


async def test_a_watcher_asks_for_a_tap_to_stay_awake_and_goes_on_saying_finished(study, processes):
    recorder = processes.recorder(study, "--audio", "simulated", "--speed", 50)
    like_safari = """navigator.wakeLock.request = async () => {
        if (!navigator.userActivation.isActive || !window.event) throw new Error("No tap.");
        window.locked = true;
    }"""
    async with chromium() as browser:
        page = await browser.open(recorder.hello["watch_url"], script=like_safari)
        await page.get_by_text("Tap anywhere").click()
        assert await page.evaluate("window.locked")
        headless = processes.start("controller", recorder.url, "--headless", "--participant", "p01")
        await asyncio.to_thread(headless.communicate)
        await expect(page.locator("#who")).to_contain_text("mini")
        await headed(page, "Finished")
        recorder.terminate()
        await asyncio.to_thread(recorder.wait)
        await asyncio.sleep(2)
        assert await page.locator("#title").inner_text() == "Finished"
