"""Live recognition on a phone's screen, with a stand-in for the page, and what it stores."""

import asyncio
import json
import time
from contextlib import asynccontextmanager
from pathlib import Path

import numpy as np
import pytest
from playwright.async_api import expect
from websockets.asyncio.client import connect

from lipcmd_collect import open_dataset
from lipcmd_collect.dataset.validate import validate
from lipcmd_collect.devices.phone.device import Phone
from lipcmd_collect.devices.simulator.device import Simulator
from lipcmd_collect.devices.simulator.room import Room
from lipcmd_collect.errors import DiskError, UsageError
from lipcmd_collect.models import live_screen
from lipcmd_collect.models.card import ModelCard, signal_keys
from lipcmd_collect.models.correction_store import CorrectionStore, with_corrections
from lipcmd_collect.models.inputs.kinds import input_of
from lipcmd_collect.models.live import recognize_live
from lipcmd_collect.models.live_screen import LiveScreen
from lipcmd_collect.models.paths import RUN_FILE
from lipcmd_collect.models.recognizer import Answer, Candidate, Recognizer
from lipcmd_collect.models.training.finetuning import few_shots, new_corrections
from lipcmd_collect.models.training.runs import read_model
from lipcmd_collect.recorder.capture.capture import Capture, CapturedTake
from lipcmd_collect.recorder.server.listener import Server
from lipcmd_collect.signals.base import Track
from lipcmd_collect.signals.verdict import Verdict
from lipcmd_collect.study.participants.enrolment import enrol
from lipcmd_collect.study.store import SessionStore
from lipcmd_collect.study.take_index import read_index
from tests.support.browser import chromium, headed
from tests.support.processes import cli, cli_json
from tests.support.studies import WORDS, copy_of, files_in, make_study, record, tone

HELP = Answer([Candidate("help", 0.7), Candidate("play", 0.2)], known=True)
UNKNOWN = HELP._replace(known=False)


def card_of(study):
    protocol, reads = study.protocol, input_of("compact", study.protocol)
    return ModelCard(
        **signal_keys(protocol, ["audio"]),
        model="compact",
        words=WORDS,
        dataset=study.name,
        take=protocol.take,
        features=reads.kind,
        settings=reads.settings,
        simulated=False,
        seed=0,
    )


def store_of(study, participant="p01", condition=None):
    return CorrectionStore(study, participant, condition, card_of(study), ["audio"])


def take_of(seed, starts_in=2.0):
    """By default it starts well after all that has happened so far."""
    return CapturedTake(
        {"audio": Track(tone(44100, seed=seed)[None], time.time() + starts_in)}, Verdict()
    )


def stored(study):
    """The word and the seed of each correction that `finetune` would get."""
    dataset = open_dataset(study.root)
    seeds = [tone(44100, seed=seed) for seed in range(5)]
    return [
        (row.word, int(np.argmin([np.abs(dataset.load(row) - each).max() for each in seeds])))
        for row in with_corrections(dataset).rows
    ]


class Page:
    def __init__(self, socket):
        self.socket = socket

    async def shown(self, title=None):
        """The next cue, or the next with that title."""
        async with asyncio.timeout(20):
            while True:
                message = json.loads(await self.socket.recv())
                if message["type"] == "cue" and title in (None, message["cue"]["title"]):
                    return message

    async def tap(self, message=None, label=None):
        choices = message and message["choices"]
        choice = (
            {"choices": choices["id"], "index": choices["labels"].index(label)} if label else {}
        )
        await self.socket.send(json.dumps({"type": "touch", **choice}))
        await (await self.socket.ping())
        await asyncio.sleep(0.02)


@asynccontextmanager
async def serving(study, store=None):
    server = Server(None, Phone(), None)
    async with server.listening(0):
        yield (
            LiveScreen(Capture(server.phone, study.protocol), WORDS, store),
            server.page_url("/phone"),
        )


@asynccontextmanager
async def phone(study, store=None):
    async with (
        serving(study, store) as (screen, url),
        connect(url.replace("http", "ws", 1), proxy=None) as socket,
    ):
        await socket.send(json.dumps({"type": "hello", "page": "a", "rate": 48000}))
        await (page := Page(socket)).shown()
        yield screen, page


@pytest.fixture(autouse=True)
def patient(monkeypatch):
    """No buttons go, and no phone without audio is lost, only because the machine is slow."""
    monkeypatch.setattr(live_screen, "CHOICE_SECONDS", 60)
    monkeypatch.setattr("lipcmd_collect.devices.phone.device.LOST_SECONDS", 60)


@pytest.fixture
def store(study):
    with store_of(study) as opened:
        yield opened


async def test_with_nobody_named_the_page_says_that_nothing_is_stored(study):
    before = files_in(study.root)
    async with phone(study) as (screen, page):
        screen.show_answer(1, HELP, take_of(0))
        shown = await page.shown()
        assert (shown["cue"]["word"], shown["note"]) == ("help", "Nothing is stored.")
        assert shown["choices"]["labels"] == ["play", "good bye"]
        await page.tap(shown, "play")
        assert (await page.shown("Corrected"))["cue"]["detail"] == "Nothing is stored."
    assert files_in(study.root) == before


async def test_a_late_tap_labels_its_own_take_and_a_second_tap_nothing(study, store):
    async with phone(study, store) as (screen, page):
        screen.show_answer(1, HELP, take_of(1))
        first = await page.shown()
        assert "p01" in first["note"]
        screen.show_answer(2, HELP, take_of(2))
        for label in ("play", "play", "good bye"):
            await page.tap(first, label)
    assert stored(study) == [("play", 1)]


async def test_undo_takes_a_correction_back_and_allows_another(study, store):
    async with phone(study, store) as (screen, page):
        screen.show_answer(1, UNKNOWN, take_of(1))
        await page.tap(await page.shown("Don't know"), "help")
        await page.tap(await page.shown("Corrected"), "Undo")
        await page.tap(await page.shown("Don't know"), "play")
    assert stored(study) == [("play", 1)]


async def test_what_may_be_a_reaching_hand_gets_no_buttons(study, store):
    async with phone(study, store) as (screen, page):
        screen.show_answer(1, HELP, take_of(1))
        await page.shown()
        screen.show_answer(2, UNKNOWN, take_of(2, starts_in=0))
        assert (await page.shown())["choices"] is None
        screen.show_answer(3, HELP, take_of(3))
        await page.tap(await page.shown("Recognised"), "play")
        screen.show_answer(4, HELP, take_of(4, starts_in=-5))  # The tap itself.
        await page.tap(await page.shown(), "Undo")
        assert (await page.shown())["cue"]["title"] == "Recognised"


async def test_a_touch_long_ago_does_not_hide_a_word_that_has_no_track(study):
    async with phone(study) as (screen, page):
        await page.tap()
        screen._touched_at -= 60
        screen.show_answer(1, HELP, CapturedTake({}, Verdict()))
        assert (await page.shown())["cue"]["word"] == "help"


async def test_the_buttons_go_by_themselves_and_a_touch_holds_them(study, monkeypatch):
    async with phone(study) as (screen, page):
        holds = []
        screen.show_answer(1, HELP, take_of(1))
        screen.on_hold = lambda: holds.append(screen.offering)
        await page.shown()
        monkeypatch.setattr(live_screen, "CHOICE_SECONDS", 0.05)
        await page.tap()
        await screen.wait_for_taps()
        after = await page.shown()
    assert (holds, after["cue"]["word"], after["choices"]) == ([True], "help", None)


async def test_a_touch_puts_the_next_beep_off(compact, monkeypatch):
    monkeypatch.setattr("lipcmd_collect.models.live.CHOICE_SECONDS", 3)
    recognizer = Recognizer(compact["path"])
    protocol, touched, beeped = recognizer.card.protocol, [], []
    capture = Capture(device := Simulator(Room.for_protocol(protocol, "a"), 100), protocol)
    screen, advance = LiveScreen(capture, WORDS), capture.advance

    def touch_once():
        if capture.phase == "countdown" and not touched:
            touched.append(capture.seconds)
            screen.on_hold()
        return advance()

    capture.advance = touch_once
    results = recognize_live(recognizer, capture, 1, lambda: beeped.append(capture.seconds), screen)
    assert len([each async for each in results]) == 1
    await device.close()
    assert beeped[0] - touched[0] == pytest.approx(3 + 1, abs=0.2)


async def test_a_take_that_the_disk_refuses_can_be_tried_again(study, store, monkeypatch):
    def full(*_, **__):
        raise DiskError("The disk is full.", "Make room.")

    async with phone(study, store) as (screen, page):
        screen.show_answer(1, HELP, take_of(1))
        with monkeypatch.context() as patch:
            patch.setattr(SessionStore, "save", full)
            await page.tap(await page.shown(), "play")
            failed = await page.shown("Not saved")
        await page.tap(failed, "Try again")
    assert stored(study) == [("play", 1)]


def test_a_correction_is_checked_and_erased_but_never_published_or_tested(study):
    record(study, slots=study.protocol.slots[:-1])
    with store_of(study) as store:
        take = store.save("good bye", take_of(1), None)
    enrol(study, "p02", "release")
    cli("reassign", take.head.session, "--participant", "p02", study=study)
    (moved,) = read_index(study, "p02").takes
    cli("restore", moved.id, study=study)
    cli("split", study=study)
    assert (moved.is_unprompted, validate(study).problems) == (True, [])
    assert len(open_dataset(study.root)) == len(study.protocol.slots) - 1
    published = b"".join(files_in(study.releases).values())
    assert take.id.encode() not in published and b"p02" not in published
    (path := study.root / moved.path).write_bytes(b"damaged")
    assert [each.path for each in validate(study).problems] == [moved.path]
    cli("participant", "withdraw", "p02", "--yes", study=study)
    assert not path.exists()


def test_finetune_learns_from_corrections_alone_and_a_withdrawal_finds_that_model(
    spoken, compact, dataset, tmp_path
):
    study = copy_of(spoken, tmp_path / "study")
    enrol(study, "p01", "record")
    row = dataset.rows[-1]
    with store_of(study) as store:
        tracks = {"audio": Track(dataset.load(row)[None] * 0.9)}
        take = store.save(row.word, CapturedTake(tracks, Verdict()), None)
    base = study.root / "models" / Path(compact["path"]).name
    (tuned,) = cli_json("finetune", "--model", base, "--participant", "p01", study=study)
    assert (tuned["corrected"], tuned["train"], "after" in tuned) == (1, 1, False)
    assert take.id in json.loads((Path(tuned["path"]) / RUN_FILE).read_text("utf-8"))["takes"]
    again = cli("finetune", "--model", base, "--participant", "p01", study=study).stdout
    assert "began as a model of simulated takes" in again and "takes are simulated" not in again
    said = cli("participant", "withdraw", "p01", "--yes", study=study)
    assert Path(tuned["path"]).name in said.stdout + said.stderr


def test_corrections_come_on_top_of_the_shots_and_are_never_tested(spoken, compact, tmp_path):
    enrol(study := copy_of(spoken, tmp_path / "study"), "p01", "record")
    record(study, slots=[slot for slot in study.protocol.slots if slot.word == "help"])
    with store_of(study) as store:
        ids = {store.save("help", take_of(seed), None).id for seed in range(6)}
    fold = few_shots(
        with_corrections(open_dataset(study.root)), read_model(Path(compact["path"])), 1
    )
    assert (len(fold.train), len(fold.test)) == (7, 6)
    assert ids < {row.id for row in fold.train} and ids.isdisjoint(row.id for row in fold.test)


def test_corrections_are_new_to_a_model_of_format_1_that_knows_the_person(study, compact):
    with store_of(study) as store:
        ids = [store.save(word, take_of(seed), None).id for seed, word in enumerate(WORDS)]
    base = read_model(Path(compact["path"]))
    base.run.seen = [("p01", "default")]
    found = new_corrections(with_corrections(open_dataset(study.root)), base)
    assert sorted(row.id for row in found) == sorted(ids)


def test_storing_is_refused_unless_the_person_and_the_protocol_fit(study):
    enrol(study, "sim01", "release", simulated=True)
    for participant, cause in {"p09": "Nobody is enrolled", "sim01": "simulated person"}.items():
        with pytest.raises(UsageError, match=cause):
            store_of(study, participant)
    other = make_study(study.root, extra="[tone]\nfrequency_hz = 19000\n", name="other")
    with pytest.raises(UsageError, match="other settings"):
        CorrectionStore(other, "p01", None, card_of(study), ["audio"])
    two = make_study(study.root, extra="[conditions.near]\n[conditions.far]\n", name="two")
    with pytest.raises(UsageError, match="--condition: near, far"):
        store_of(two)
    assert "--audio phone" in cli("recognize", "--participant", "p01", study=study, status=2).stderr


def test_words_that_the_protocol_lacks_are_said_to_have_no_button(study):
    with store_of(study) as store:
        assert store.warning is None
    card = card_of(study).model_copy(update={"words": (*WORDS, "camera")})
    with CorrectionStore(study, "p01", None, card, ["audio"]) as store:
        assert "no button: camera" in store.warning


async def test_on_the_page_an_early_tap_and_a_double_tap_do_no_harm(study, store, sound_card):
    land_at_once = """new MutationObserver(() => {
        if (choices.children.length > 1) choices.lastChild.click();
    }).observe(choices, {childList: true})"""
    async with serving(study, store) as (screen, url), chromium(sound_card(48000)) as browser:
        page = await browser.phone(url)
        await expect(page.get_by_text("stored, as p01's")).to_be_visible()
        await page.evaluate(land_at_once)
        screen.show_answer(1, HELP, take_of(1))
        await page.get_by_role("button", name="play").dblclick()
        await headed(page, "Corrected")
        await expect(page.get_by_role("button", name="Undo")).to_be_enabled()
    assert stored(study) == [("play", 1)]
