"""However a session ends, a take that has had its beep is saved, or its loss is told."""

import asyncio
import errno
import threading
from contextlib import asynccontextmanager

import pytest

from lipcmd_collect import wire
from lipcmd_collect.errors import DiskError, explain
from lipcmd_collect.recorder.service import Recorder
from lipcmd_collect.study.participants.enrolment import enrol
from lipcmd_collect.study.store import SessionStore
from lipcmd_collect.study.take_index import read_index
from tests.support.recorder import raw_controller, recorder_on, simulator, until
from tests.support.studies import edit_protocol, make_study

ENDINGS = [{"type": "close"}, {"type": "open", "participant": "p02"}]


def words_of(study, participant="p01"):
    return [take.record.word for take in read_index(study, participant).takes]


@pytest.fixture(autouse=True)
def p02(study):
    enrol(study, "p02", "record")


@asynccontextmanager
async def held_take(study, failures):
    """A take whose saving has failed, and fails for as long as `failures` holds an error."""
    save = SessionStore.save

    def failing(*arguments, **options):
        if failures:
            raise failures[0]
        return save(*arguments, **options)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(SessionStore, "save", failing)
        async with recorder_on(study) as recorder, raw_controller(recorder.url) as controller:
            await controller.send("start", prompt=(prompt := await controller.open()))
            assert "not saved yet" in (await controller.phase("paused"))["pause"]["message"]
            yield controller, prompt["word"]


def full_disk():
    return [explain(OSError(errno.ENOSPC, "No space left on device"))]


@pytest.mark.parametrize("ending", ENDINGS)
async def test_ending_a_session_lets_its_take_finish(study, ending):
    async with (
        recorder_on(study, simulator(study, 5)) as recorder,
        raw_controller(recorder.url) as controller,
    ):
        await controller.send("start", prompt=(prompt := await controller.open()))
        await controller.send(**ending)
        await controller.hear("state", participant=ending.get("participant"))
    assert (words_of(study), words_of(study, "p02")) == ([prompt["word"]], [])


@pytest.mark.parametrize("ending", ENDINGS)
async def test_a_session_does_not_end_until_its_held_take_is_saved(study, ending):
    async with held_take(study, failures := full_disk()) as (controller, word):
        await controller.send(**ending)
        assert "no space left" in (await controller.hear("error", code="fault"))["cause"]
        assert (controller.state["participant"], controller.state["phase"]) == ("p01", "paused")
        failures.clear()
        await controller.send(**ending)
        assert (await controller.hear("take"))["take"]["word"] == word
        await controller.hear("state", participant=ending.get("participant"))
    assert words_of(study) == [word]


async def test_a_recorder_that_stops_tries_a_held_take_once_more(study):
    async with held_take(study, failures := full_disk()) as (_, word):
        failures.clear()
    assert words_of(study) == [word]


async def test_a_recorder_that_stops_tells_of_a_take_that_it_could_not_save(study):
    with pytest.raises(DiskError, match=r"(?s)no space left.*next session asks for it"):
        async with held_take(study, full_disk()):
            pass
    SessionStore(study, "p01", simulated=True).close()


@pytest.mark.parametrize("error", [OSError(errno.EIO, "Input/output error"), MemoryError()])
async def test_a_take_is_held_whatever_kept_it_from_the_disk(study, error):
    async with held_take(study, failures := [error]) as (controller, word):
        failures.clear()
        await controller.send("resume")
        await controller.hear("take")
    assert words_of(study) == [word]


async def test_a_recorder_stops_at_once_though_a_close_waits_for_a_long_take(study):
    study = make_study(study.root, seconds=30)
    async with (
        recorder_on(study, simulator(study, 2)) as recorder,
        raw_controller(recorder.url) as controller,
    ):
        await controller.send("start", prompt=await controller.open())
        await controller.send("open", participant="p02")
        await controller.phase("speak")
    assert words_of(study) == []
    for participant in ("p01", "p02"):
        SessionStore(study, participant, simulated=True).close()


@pytest.mark.parametrize("cancelled", [False, True])
async def test_a_session_that_opens_as_the_recorder_stops_keeps_no_lock(
    study, monkeypatch, cancelled
):
    locked, go_on = threading.Event(), threading.Event()
    held = []  # Or the garbage collector would release the lock.
    monkeypatch.setattr(
        SessionStore,
        "require_room_for",
        lambda store, _: (held.append(store), locked.set(), go_on.wait(30)),
    )
    recorder = Recorder(study, simulator(study))
    async with recorder.running():
        opening = asyncio.create_task(recorder.handle(wire.Open(participant="p01")))
        await until(locked.is_set)
        if cancelled:
            opening.cancel()
        threading.Timer(0.2, go_on.set).start()
    await asyncio.gather(opening, return_exceptions=True)
    await until(go_on.is_set)
    SessionStore(study, "p01", simulated=True).close()


async def test_no_session_opens_on_a_protocol_that_was_edited_since_the_start(study):
    async with recorder_on(study) as recorder, raw_controller(recorder.url) as controller:
        edit_protocol(study, "[take]", "# A remark changes nothing.\n[take]")
        await controller.open()
        edit_protocol(study, '"help"', '"stop"')
        await controller.send("open", participant="p01")
        assert "has changed since the recorder started" in (await controller.hear("error"))["cause"]


async def test_stop_during_a_stall_keeps_the_audio_that_is_held_up(study):
    study = make_study(study.root, seconds=20)
    device, flowing = simulator(study, 2), asyncio.Event()
    read = device.read
    flowing.set()

    async def stalling():
        await flowing.wait()
        return await read()

    device.read = stalling
    async with recorder_on(study, device) as recorder, raw_controller(recorder.url) as controller:
        await controller.send("start", prompt=await controller.open())
        await controller.phase("speak")
        flowing.clear()
        await asyncio.sleep(1.5)
        await controller.send("stop")
        await controller.send("people")
        await controller.hear("people")
        flowing.set()
        await controller.hear("take")
    (take,) = read_index(study, "p01").takes
    assert 1.3 < take.files[0].frames / 44100 < 10
