"""The TUI against a real recorder."""

import asyncio
import errno
from contextlib import AsyncExitStack, asynccontextmanager
from unittest.mock import Mock
from urllib.parse import urlsplit

import numpy as np
import pytest
import segno

from lipcmd_collect import wire
from lipcmd_collect.controller.client import Client
from lipcmd_collect.dataset.validate import validate
from lipcmd_collect.study.participants.enrolment import enrol, require_consent
from lipcmd_collect.study.store import SessionStore
from lipcmd_collect.study.take_index import read_index
from lipcmd_collect.tui.held_keys import FIRST_REPEAT_SECONDS, HeldKeys
from lipcmd_collect.tui.session.app import ControllerApp
from lipcmd_collect.tui.widgets.block_letters import big_lines
from lipcmd_collect.tui.widgets.fonts import font_for
from lipcmd_collect.tui.widgets.maps import WATERFALL_SECONDS
from tests.support.recorder import recorder_on, simulator, until
from tests.support.stimuli import study_with
from tests.support.studies import NO_PRACTICE, make_study
from tests.support.textual_driver import AppDriver


@asynccontextmanager
async def controller_at(url, *arguments, size=(80, 24), **options):
    async with (
        Client(url) as client,
        ControllerApp(client, *arguments, **options).run_test(
            size=size, notifications=True
        ) as pilot,
    ):
        yield AppDriver(pilot)


async def test_a_long_consent_text_scrolls_while_the_id_is_typed(study):
    (study.root / "consent.txt").write_text("\n".join(f"Clause {n}." for n in range(1, 26)))
    async with (
        recorder_on(study, simulator(study, speed=10)) as recorder,
        controller_at(recorder.url) as driver,
    ):
        await driver.sees("p01")
        await driver.press("e")
        await driver.sees("↑ ↓ scroll")
        await driver.press("p", "down", "pagedown", "7")
        await driver.sees("Clause 25.")
        await driver.press("up", "pageup")
        await driver.sees("Clause 1.")
        await driver.sees("Their id: p7")


async def test_enrol_practise_record_redo_note_skip_and_pause(study):
    async with (
        recorder_on(study, simulator(study, speed=10)) as recorder,
        controller_at(recorder.url) as driver,
    ):
        await driver.sees("p01")
        await driver.press("e")
        await driver.sees("young people and pets")
        await driver.press(*"p01", "enter", "enter")
        await driver.sees("Tab to their answer")
        await driver.press("tab", "enter")
        await driver.sees("already taken")
        await driver.press("end", "backspace", "2", "tab", "enter")
        await driver.sees("consent: record")
        await driver.press("enter")
        await driver.sees("PRACTICE")
        await driver.press("s")
        await driver.sees("○  GET READY")
        word = recorder.state.prompt.word
        await driver.space()
        await driver.sees("✓ Saved")
        await driver.press("r")
        await driver.sees(f"Redo {word} #1")
        await driver.press("enter")
        await driver.sees("AGAIN")
        await driver.space()
        await until(lambda: len(driver.app.state.recent) == 2)
        await driver.press("n", *"sq[b]", "enter", "p")
        await driver.sees("PAUSED")
        await driver.sees("1/15")
        await driver.press("question_mark")
        await driver.sees("End the take early")
        await driver.press("escape", "escape")
        await driver.sees("PAUSED")
        await asyncio.sleep(FIRST_REPEAT_SECONDS)
        await driver.press("escape")
        await driver.sees("1 of 15")
        assert driver.app.screen.query_one("#people").highlighted_option.id == "p02"
    index = read_index(study, "p02")
    assert require_consent(study, "p02").consent == "record"
    assert [take.record.word for take in index.takes] == [word, word]
    assert [[note.text for note in take.notes] for take in index.takes] == [[], ["sq[b]"]]


@pytest.mark.parametrize("size", [(80, 24), (200, 55)])
async def test_hands_free_runs_to_the_end_and_shows_words_as_text(study, size):
    study = make_study(study.root, ["[b]x[/]", "[/oops", "さん"], 1, extra=NO_PRACTICE)
    device = simulator(study, faults=[None, None, "gap"])
    async with (
        recorder_on(study, device) as recorder,
        controller_at(recorder.url, "p01", size=size) as driver,
    ):
        await driver.sees("GET READY")
        await driver.press("h")
        await driver.sees("FINISHED")
        await driver.sees("rejected: gap")
        assert {"[b]x[/]", "[/oops"} <= set(driver.text().split())
    assert len(validate(study).rows) == 3


async def test_enter_stops_early_and_quitting_waits_for_the_take(study):
    study = make_study(study.root, seconds=20, extra=NO_PRACTICE)
    async with (
        recorder_on(study, simulator(study, speed=8)) as recorder,
        controller_at(recorder.url, "p01") as driver,
    ):
        for key in ("enter", "q"):
            await driver.sees("GET READY")
            await driver.space()
            await driver.sees("MOUTH IT")
            await driver.press(key)
        await until(lambda: recorder.state.phase == "idle")
    short, whole = (take.files[0].frames for take in read_index(study, "p01").takes)
    assert short < whole == 20 * 44100


async def test_a_note_asked_for_during_a_take_is_on_that_take(study):
    study = make_study(study.root, seconds=20, extra=NO_PRACTICE)
    async with (
        recorder_on(study, simulator(study, speed=8)) as recorder,
        controller_at(recorder.url, "p01", hands_free=True) as driver,
    ):
        await driver.sees("MOUTH IT")
        word = recorder.state.prompt.word
        await driver.press("n", "enter")
        await driver.sees(f"On {word} #1")
        await until(lambda: recorder.state.phase == "paused")
    assert len(read_index(study, "p01").takes) == 1


async def test_quitting_with_a_take_that_cannot_be_saved_says_so_first(study, monkeypatch):
    study = make_study(study.root, extra=NO_PRACTICE)
    async with (
        recorder_on(study) as recorder,
        controller_at(recorder.url, "p01", hands_free=True, takes=5) as driver,
    ):
        with monkeypatch.context() as full:
            full.setattr(
                SessionStore, "save", Mock(side_effect=OSError(errno.ENOSPC, "No space left"))
            )
            await driver.sees("not saved yet")
            await driver.press("q")
            await driver.sees("Q again")
        await driver.space()
        await until(lambda: driver.app.return_code == 0)
    assert len(read_index(study, "p01").takes) == 5


@pytest.mark.parametrize("name", ["default", "far"])
async def test_the_longest_instruction_of_a_condition_is_shown_whole(study, name):
    instruction = "Begin " + "move the [b]tripod back\\n" * 20 + "end."
    study = make_study(study.root, extra=f'[conditions.{name}]\ninstruction = "{instruction}"')
    async with recorder_on(study) as recorder, controller_at(recorder.url, "p01") as driver:
        for text in ("Begin move the [b]tripod", "end.", "Press Y"):
            await driver.sees(text)


async def test_a_set_up_notice_takes_its_own_key_and_the_condition_stays_named(study):
    study = make_study(study.root, extra=f"{NO_PRACTICE}[conditions.far]\ninstruction = 'Go back.'")
    async with recorder_on(study) as recorder, controller_at(recorder.url, "p01") as driver:
        await driver.sees("Go back.")
        await driver.space()
        await driver.press("enter", "p", "w", "w")
        await asyncio.sleep(0.2)
        assert recorder.state.pause.kind == "setup"
        await driver.press("y")
        await driver.sees("GET READY")
        await driver.press("p", "p")
        await driver.sees("Go back.")
        await driver.sees("p01  ·  far")
        assert recorder.state.pause.kind == "person"


async def test_any_recent_take_can_be_given_another_word(study):
    study = make_study(study.root, extra=NO_PRACTICE)
    async with recorder_on(study) as recorder, controller_at(recorder.url, "p01") as driver:
        for count in (1, 2):
            await driver.sees("GET READY")
            await driver.space()
            await driver.sees(f"{count}/15")
        first, second = (take.word for take in recorder.state.recent)
        await driver.press("r")
        await driver.sees(f"Redo {second} #1")
        await driver.press("down", "o")
        await driver.sees(f"prompted as {first} #1")
        await driver.press("enter", *second[:3], "enter")
        await driver.sees("AGAIN")
        assert recorder.state.prompt.word == first
    assert [slot[::2] for slot in read_index(study, "p01").current(simulated=True)] == [
        (second, 1),
        (second, 2),
    ]


async def test_still_takes_can_be_overruled_and_hands_free_ends_with_its_session(study):
    study = make_study(study.root, repetitions=2, extra=NO_PRACTICE)
    async with (
        recorder_on(study, simulator(study, faults=["no_movement"] * 8)) as recorder,
        controller_at(recorder.url, "p01", hands_free=True) as driver,
    ):
        await driver.sees("M if the lips did move")
        await driver.press("m")
        await driver.sees("Every slot is filled")
        await driver.press("escape")
        await driver.sees("6 of 6")
        enrol(study, "p02", "record")
        await driver.sees("p02")
        await driver.press("down", "enter")
        await driver.sees("Space records")
        await asyncio.sleep(0.3)
        assert (recorder.state.participant, recorder.state.recent) == ("p02", ())
        assert (
            driver.app.summary.lines()[0]
            == "p01: 10 simulated takes saved. 6 of 6 slots are filled."
        )


async def test_a_sentence_is_shown_whole_in_plain_text_with_its_advice(study):
    sentence = f"Begin {'and go on ' * 48}to the end."
    study = make_study(study.root, [sentence], extra=NO_PRACTICE)
    async with (
        recorder_on(study, simulator(study, faults=["no_tone"])) as recorder,
        controller_at(recorder.url, "p01") as driver,
    ):
        await driver.sees("GET READY")
        await driver.space()
        for text in ("AGAIN", "the end.", "doctor."):
            await driver.sees(text)
    assert big_lines("turn on the lights in the living room", 76, 14) == []


async def test_a_lost_connection_is_shown_and_mended(study, monkeypatch):
    monkeypatch.setenv("LIPCMD_COLLECT_TOKEN", "the lab's own token")
    first = recorder_on(study)
    url = (await first.__aenter__()).url
    async with controller_at(url, "p01") as driver:
        await driver.sees("● connected")
        await first.__aexit__(None, None, None)
        await driver.sees("✖ reconnecting")
        async with recorder_on(study, port=urlsplit(url).port):
            await driver.sees("● connected")
            await driver.sees("consent: release")


async def test_the_waterfall_flows_and_the_last_take_has_its_map_under_a_large_word(study):
    study = make_study(study.root, extra=NO_PRACTICE)
    async with (
        recorder_on(study, simulator(study, speed=10)) as recorder,
        controller_at(recorder.url, "p01") as driver,
    ):
        await driver.sees("GET READY")
        live, last = driver.app.screen.query("#live, #last")
        assert not last.image.size
        await driver.space()
        await until(lambda: live.image.size and live.image.max() > 60)
        await driver.sees("✓ Saved")
        assert last.image.shape == (68, 21)
        assert last.image.max() > 60
        assert live.image.shape == (68, WATERFALL_SECONDS * wire.PICTURE_FRAMES_PER_SECOND)
        assert driver.app.screen.query_one("BigWord").size.height >= 12
        await driver.press("p")
        await driver.sees("sound off")
        await until(lambda: not live.image.size)


async def test_a_digit_shows_that_microphone_with_its_distances(tmp_path):
    enrol(study := study_with(tmp_path, "sweeps", extra=NO_PRACTICE), "p01", "record")
    async with (
        recorder_on(study, simulator(study, speed=10, rate=44100)) as recorder,
        controller_at(recorder.url, "p01") as driver,
    ):
        await driver.sees("GET READY")
        await driver.space()
        await driver.sees("✓ Saved")
        await driver.sees("mic 1/2 · live")
        first = (last := driver.app.screen.query_one("#last")).image
        await driver.press("2", "3")
        await driver.sees("mic 2/2 · live")
        assert min(first.max(), last.image.max()) > 120
        assert (first != last.image).any()
        await driver.press("w")
        await driver.sees("PLACE MICROPHONE 2 OF 2")
        await driver.sees("30 cm")
        await driver.sees("Up is further away")


async def test_no_take_starts_while_the_waterfall_hides_the_word(study):
    study = make_study(study.root, repetitions=1, extra=NO_PRACTICE)
    async with recorder_on(study) as recorder, controller_at(recorder.url, "p01") as driver:
        await driver.sees("GET READY")
        await driver.press("w", "h", "s")
        await driver.sees("PLACE THE MICROPHONE")
        await asyncio.sleep(0.5)
        assert (recorder.state.phase, recorder.state.recent) == ("prompt", ())
        await driver.space()
        await driver.sees("Every slot is filled")


async def test_warnings_are_shown_as_text_until_each_is_read(study):
    async with recorder_on(study) as recorder, controller_at(recorder.url, "p01") as driver:
        await driver.sees("PRACTICE")
        await driver.press("p")
        await driver.sees("PAUSED")
        recorder.state = recorder.state.model_copy(update={"warnings": ("[b]Louder", "[/Other")})
        recorder.publish(recorder.state)
        await driver.sees("! [b]Louder  (X shows 1 more)")
        await driver.press("x")
        await driver.sees("! [/Other")
        await driver.press("x")
        await until(lambda: "Other" not in driver.text())


async def test_the_people_screen_says_what_is_wrong(study):
    async with recorder_on(study) as recorder, controller_at(recorder.url, "p02") as driver:
        await driver.sees('Nobody is enrolled as "p02"')
        await driver.sees("consent: release")
        async with controller_at(recorder.url) as watcher:
            await watcher.sees("Another controller is in charge")
        await driver.press("enter")
        await driver.sees("PRACTICE")


async def test_the_phones_code_is_shown_whole_until_the_phone_comes(study):
    device, arrived = simulator(study), asyncio.Event()
    device.max_absence_seconds, device.absent_message, opening = None, "No phone yet.", device.open

    async def open_on_arrival():
        await arrived.wait()
        return await opening()

    device.open = open_on_arrival
    pages = {
        name: f"https://192.168.1.20:8765/{name}?token={'x' * 43}" for name in ("phone", "screen")
    }
    async with (
        recorder_on(study, device) as recorder,
        controller_at(recorder.url, pages=pages) as driver,
    ):
        await driver.sees("No phone yet.")
        await driver.sees("The phone's page")
        code = np.array(segno.make_qr(pages["phone"], error="L").matrix)
        region = driver.app.screen.query_one("#code").region
        cells = [
            [driver.app.screen.get_style_at(x, y) for x in region.column_range]
            for y in region.line_range
        ]
        drawn = [
            [getattr(cell, half).triplet == (0, 0, 0) for cell in row]
            for row in cells
            for half in ("bgcolor", "color")
        ]
        np.testing.assert_array_equal(np.array(drawn)[:-1], np.pad(code, 2))
        await driver.press("a")
        await driver.sees("The screen's page")
        arrived.set()
        await driver.sees("Who is recording?")
        assert "No phone yet." not in driver.text()


async def test_a_watcher_that_inherits_control_does_not_open_the_participant_it_was_given(study):
    enrol(study, "p02", "record")
    async with recorder_on(study, simulator(study)) as recorder, AsyncExitStack() as stack:
        first = await stack.enter_async_context(Client(recorder.url))
        await anext(first.events())
        await first.send(wire.Open(participant="p02", guided=True))
        async with controller_at(recorder.url, "p01", hands_free=True) as driver:
            await driver.sees("starts nothing")
            await until(lambda: driver.app.state.participant == "p02")
            await stack.aclose()
            await driver.sees("● connected")
            await asyncio.sleep(0.5)
            assert (driver.app.state.participant, driver.app.state.hands_free) == ("p02", False)


async def test_a_mistyped_condition_is_named(study):
    async with (
        recorder_on(study, simulator(study)) as recorder,
        controller_at(recorder.url, None, "quite") as driver,
    ):
        await driver.sees('There is no condition "quite"')


@pytest.mark.parametrize("first_repeat", [0.2, 0.5, 0.66])
def test_a_held_space_counts_once_however_late_it_first_repeats(first_repeat):
    keys, times = HeldKeys(), [10, *np.arange(10 + first_repeat, 15, 0.09), 15.3]
    assert [at for at in times if not keys.repeats("space", at)] == [10, 15.3]


def test_a_held_arrow_repeats_and_a_held_skip_does_not():
    keys, times = HeldKeys(), np.arange(0, 1, 0.04)
    assert sum(not keys.repeats("s", at) for at in times) == 2
    assert not any(keys.repeats("down", 1 + at) for at in times)


@pytest.mark.parametrize("word", ["up", "have a good time", "привет", "ありがとう", "你好"])
def test_a_word_in_any_script_is_drawn_large_within_its_space(word):
    if not font_for(word):
        pytest.skip("needs the system packages fonts-dejavu-core and fonts-noto-cjk")
    lines = big_lines(word, 76, 14)
    assert 5 <= sum(bool(line.strip()) for line in lines) <= len(lines) <= 14
    assert len(lines[0]) <= 76
    assert lines != big_lines(word[::-1], 76, 14)  # Boxes for missing letters would be alike.


def test_a_word_that_no_font_holds_is_left_to_the_terminal():
    assert big_lines("\U0010fff0", 76, 14) == []
