"""The recorder through its socket."""

import asyncio
import errno
import re
import sys
import threading
from contextlib import AsyncExitStack
from pathlib import Path

import pytest
from websockets.asyncio.client import connect
from websockets.exceptions import ConnectionClosed, InvalidStatus

from lipcmd_collect.dataset.validate import validate
from lipcmd_collect.recorder import service
from lipcmd_collect.recorder.schedule import schedule
from lipcmd_collect.study import journal
from lipcmd_collect.study.store import SessionStore
from lipcmd_collect.study.take_index import read_index
from tests.support.contract import assert_good_take
from tests.support.recorder import raw_controller, recorder_on, simulator, until


def takes(study):
    return read_index(study, "p01").takes


@pytest.mark.parametrize(
    "room", [{"latency_seconds": 0.02}, {"latency_seconds": 0.4, "rate": 48000}]
)
async def test_a_take_is_on_disk_when_it_is_acknowledged(study, room):
    async with (
        recorder_on(study, simulator(study, **room)) as recorder,
        raw_controller(recorder.url) as controller,
    ):
        prompt = await controller.open()
        take = await controller.take()
        assert (take["word"], take["status"], take["flags"]) == (prompt["word"], "accepted", [])
        assert [each.path for each in takes(study)] == [take["path"]]
        assert_good_take(study.root / take["path"], 44100)


async def test_a_repeated_late_or_mislabelled_start_is_refused(study):
    async with recorder_on(study) as recorder, raw_controller(recorder.url) as controller:
        first = await controller.open()
        await controller.send("start", prompt=first)
        await controller.send("start", prompt=first)
        await controller.hear("error", code="stale")
        second = (await controller.phase("prompt"))["prompt"]
        for wrong in (first, {**second, "word": first["word"]}):
            await controller.send("start", prompt=wrong)
            await controller.hear("error", code="stale")
    assert [take.record.word for take in takes(study)] == [first["word"]]


async def test_redo_while_the_take_is_being_written_keeps_both(study, monkeypatch):
    save, disk_is_ready = SessionStore.save, threading.Event()
    monkeypatch.setattr(
        SessionStore, "save", lambda *a, **k: disk_is_ready.wait(30) and save(*a, **k)
    )
    async with recorder_on(study) as recorder, raw_controller(recorder.url) as controller:
        await controller.send("start", prompt=await controller.open())
        await controller.phase("saving")
        await controller.send("redo")
        await controller.send("people")
        await controller.hear("people")
        disk_is_ready.set()
        assert (await controller.phase("prompt"))["prompt"]["why"] == "redo"
        later = await controller.take()
    assert len(takes(study)) == 2
    assert [row.path for row in validate(study).rows] == [later["path"]]


async def test_a_restart_goes_on_at_the_first_missing_slot(study):
    for _ in range(2):
        async with recorder_on(study) as recorder, raw_controller(recorder.url) as controller:
            await controller.open()
            for _ in range(4):
                await controller.take()
    assert [take.record.slot for take in takes(study)] == schedule(study.protocol, "p01")[:8]


async def test_a_disk_that_fills_between_the_wav_and_its_record_loses_nothing(study, monkeypatch):
    def half_written(descriptor):
        if not journal.os.path.samestat(journal.os.fstat(descriptor), path.stat()):
            return
        journal.os.ftruncate(descriptor, path.stat().st_size - 50)
        raise OSError(errno.ENOSPC, "No space left on device")

    async with recorder_on(study) as recorder, raw_controller(recorder.url) as controller:
        await controller.open()
        await controller.take()
        path = next(study.takes_folder("p01").glob("*.jsonl"))
        with monkeypatch.context() as full:
            full.setattr(journal.os, "fsync", half_written)
            await controller.send("start", prompt=controller.state["prompt"])
            state = await controller.phase("paused")
        assert "no space left" in state["pause"]["message"]
        assert len(state["recent"]) == 1
        assert (len(validate(study).rows), validate(study).problems) == (1, [])
        await controller.send("resume")
        await controller.hear("take")
    assert (len(validate(study).rows), validate(study).problems) == (2, [])


async def test_a_lost_device_rejects_the_take_and_the_session_goes_on(study):
    device = simulator(study, faults=["unplugged"])
    async with recorder_on(study, device) as recorder, raw_controller(recorder.url) as controller:
        prompt = await controller.open()
        assert (await controller.take())["reasons"] == ["device_lost"]
        (take,) = await controller.takes(1)
    assert (take["word"], take["status"]) == (prompt["word"], "accepted")


async def test_practice_is_never_stored_and_notes_are(study):
    async with recorder_on(study) as recorder, raw_controller(recorder.url) as controller:
        await controller.open(guided=True)
        assert (await controller.take())["path"] is None
        assert not study.takes_folder("p01").exists()
        await controller.send("skip", prompt=controller.state["prompt"])
        await controller.phase("prompt")
        take = await controller.take()
        await controller.send("note", take=take["id"], text="coughed")
        await controller.send("close")
        await controller.phase("idle")
    assert [(t.id, n.text) for t in read_index(study, "p01").takes for n in t.notes] == [
        (take["id"], "coughed")
    ]


async def test_one_controls_and_a_watcher_carries_on_when_it_goes(study):
    async with (
        recorder_on(study) as recorder,
        raw_controller(recorder.url) as first,
        raw_controller(recorder.url) as second,
    ):
        await second.send("start", prompt=await first.open())
        await second.hear("error", code="watching")
        await first.socket.close()
        state = await second.hear("state", controlling=True)
        assert state["pause"]["kind"] == "alone"
        await second.send("resume")
        await second.phase("prompt")
        assert (await second.take())["status"] == "accepted"


async def test_the_tone_stops_when_nobody_records(study, monkeypatch):
    monkeypatch.setattr(service, "IDLE_SECONDS", 0.1)
    async with recorder_on(study) as recorder, raw_controller(recorder.url) as controller:
        await controller.open()
        assert (await controller.phase("paused"))["pause"]["kind"] == "idle"
        await until(lambda: abs(recorder.device.capture(4410).samples).max() < 0.01)


async def test_a_wrong_token_or_origin_fails_the_handshake(study):
    async with recorder_on(study) as recorder:
        bare = recorder.url.partition("?")[0]
        for url, origin, status in [
            (bare, None, 401),
            (f"{bare}?token=wr%C3%B6ng", None, 401),
            (recorder.url, "https://example.org", 403),
            (recorder.url, "null", 403),
        ]:
            with pytest.raises(InvalidStatus) as refusal:
                await connect(url, origin=origin, proxy=None)
            assert refusal.value.response.status_code == status


async def test_a_bad_message_gets_an_error_and_the_session_goes_on(study):
    bad = [
        "",
        "[]",
        b"\xff",
        "[" * 5000,
        '{"type": "dance"}',
        '{"type": "start"}',
        '{"type": "pause", "version": 2}',
    ]
    async with recorder_on(study) as recorder, raw_controller(recorder.url) as controller:
        await controller.open()
        for text in bad:
            await controller.socket.send(text)
            await controller.hear("error", code="bad_message")
        async with raw_controller(recorder.url) as loud:
            await loud.socket.send(" " * 100_000)
            with pytest.raises(ConnectionClosed, match="1009"):
                await loud.hear("error")
        assert (await controller.take())["status"] == "accepted"


async def test_too_many_connections_or_messages_are_refused_and_the_session_goes_on(study):
    async with recorder_on(study) as recorder, AsyncExitStack() as stack:
        controller, loud, *_ = [
            await stack.enter_async_context(raw_controller(recorder.url)) for _ in range(32)
        ]
        with pytest.raises(InvalidStatus, match="503"):
            await connect(recorder.url, proxy=None)
        with pytest.raises(ConnectionClosed, match="1008"):
            for _ in range(20_000):
                await loud.send("pause")
            await loud.hear("take")
        await controller.open()
        assert (await controller.take())["status"] == "accepted"


async def test_the_psychopy_example_in_the_docs_records_a_session(study, tmp_path):
    page = (Path(__file__).parents[3] / "docs/wire.md").read_text("utf-8")
    example = re.search(r"```python\n(.*?)```", page, re.DOTALL)[1]
    assert len([line for line in example.splitlines() if line]) <= 20
    (tmp_path / "example.py").write_text(example)
    # PsychoPy needs a display, so a stand-in with the same calls prints what each flip would show.
    (tmp_path / "psychopy").mkdir()
    (tmp_path / "psychopy/visual.py").write_text(
        "class Window:\n"
        "    def __init__(self, **options): self.drawn = ''\n"
        "    def flip(self): print(self.drawn); self.drawn = ''\n"
        "    def close(self): pass\n"
        "class TextStim:\n"
        "    def __init__(self, win, text='', **options): self.win, self.text = win, text\n"
        "    def draw(self): self.win.drawn = self.text\n"
    )
    async with recorder_on(study) as recorder:
        script = await asyncio.create_subprocess_exec(
            sys.executable,
            tmp_path / "example.py",
            recorder.url,
            "p01",
            stdout=asyncio.subprocess.PIPE,
        )
        shown = (await script.communicate())[0].decode().splitlines()
    assert script.returncode == 0
    spoken = [line.removeprefix("> ").removesuffix(" <") for line in shown if line.startswith(">")]
    assert spoken == [take.record.word for take in takes(study)]
    assert len(validate(study).rows) == 15
