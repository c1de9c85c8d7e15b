"""The phone end, with a stand-in for the page that can misbehave on demand."""

import asyncio
import json
import struct
from contextlib import asynccontextmanager

import numpy as np
import pytest
from websockets.asyncio.client import connect
from websockets.exceptions import ConnectionClosed

from lipcmd_collect.devices.channels import ChannelMap
from lipcmd_collect.devices.phone.connection import LATE_SECONDS
from lipcmd_collect.devices.phone.device import Phone
from lipcmd_collect.errors import DeviceError
from lipcmd_collect.recorder.server.listener import Server
from lipcmd_collect.wire import Cue

FRAMES = 1000


class Page:
    def __init__(self, socket):
        self.socket = socket
        self.frame = 0

    async def capture(self, level=0.0, *, sounds=0, glitch=False, skip=0):
        self.frame += skip
        samples = np.full(FRAMES, level, "<f4").tobytes()
        await self.socket.send(struct.pack("<QII", self.frame, sounds, glitch) + samples)
        self.frame += FRAMES

    async def cue(self):
        while (message := json.loads(await self.socket.recv()))["type"] != "cue":
            pass
        return message["cue"]

    async def sound(self):
        while isinstance(message := await self.socket.recv(), str):
            pass
        return int.from_bytes(message[:4], "little"), message[4:]

    async def farewell(self):
        with pytest.raises(ConnectionClosed) as closed:
            while True:
                await self.socket.recv()
        return closed.value.rcvd


@pytest.fixture
async def server():
    made = Server(None, Phone(), None)
    async with made.listening(0):
        yield made


@asynccontextmanager
async def page_of(server, **hello):
    async with connect(server.page_url("/phone").replace("http", "ws", 1), proxy=None) as socket:
        await socket.send(json.dumps({"type": "hello", "page": "a", "rate": 48000, **hello}))
        yield Page(socket)


async def opened(server, page):
    await page.capture()
    return await server.phone.open()


async def test_the_device_has_what_was_granted_and_nothing_that_tracks_the_phone(server):
    settings = {"echoCancellation": False, "sampleRate": 44100, "deviceId": "f00d"}
    async with page_of(server, model="Pixel\x1b 8", settings=settings) as page:
        device = await opened(server, page)
    assert (device.end, device.name, device.rate) == ("phone", "Pixel 8", 48000)
    assert device.details.items() >= {"echoCancellation": False, "sampleRate": 44100}.items()
    assert "f00d" not in device.model_dump_json()


async def test_frame_numbers_reveal_every_gap(server):
    faults = [{}, {}, {"skip": 1}, {}, {"skip": 480}, {"skip": -FRAMES}, {"glitch": True}, {}]
    async with page_of(server) as page:
        await opened(server, page)
        for fault in faults:
            await page.capture(**fault)
        assert [(await server.phone.read()).gap for _ in faults] == [bool(f) for f in faults]


async def test_time_stands_still_until_the_phone_has_the_beep(server):
    async with page_of(server) as page:
        await opened(server, page)
        server.phone.play(np.ones(10, np.float32))
        for _ in range(4 * 48000 // FRAMES):  # Longer than the cutter waits.
            await page.capture()
        await page.capture(0.5, sounds=1)
        blocks = [await server.phone.read()]
        while not blocks[-1].samples.any():
            blocks.append(await server.phone.read())
    assert len(blocks) - 1 == LATE_SECONDS * 48000 // FRAMES
    assert not any(block.gap for block in blocks)


@pytest.mark.parametrize(
    ("last_words", "cause"),
    [
        (4001, "screen is locked"),
        (4002, "another app"),
        (None, "link to the phone is lost"),
        ("{}", "not audio"),
        (b"x" * 16, "not audio"),
        (b"x" * 19, "not audio"),
        (b"x" * 100_000, "link to the phone is lost"),
    ],
    ids=lambda value: str(value)[:12],
)
async def test_a_loss_names_its_cause_after_the_audio_before_it(
    server, monkeypatch, last_words, cause
):
    async with page_of(server) as page:
        await opened(server, page)
        if last_words is None:
            monkeypatch.setattr("lipcmd_collect.devices.phone.device.LOST_SECONDS", 0.1)
        await page.capture(0.5)
        if isinstance(last_words, int):
            await page.socket.close(last_words)
        elif last_words:
            await page.socket.send(last_words)
        assert (await server.phone.read()).samples.all()
        with pytest.raises(DeviceError, match=cause):
            await server.phone.read()


async def test_a_second_phone_is_refused_and_the_first_may_come_back(server):
    async with page_of(server) as first:
        await opened(server, first)
        async with page_of(server, page="b") as second:
            assert "Another phone" in (await second.farewell()).reason
        await first.capture()
        assert not (await server.phone.read()).gap
        async with page_of(server, model="back") as again:
            with pytest.raises(DeviceError, match="lost"):
                await server.phone.read()
            assert (await opened(server, again)).name == "back"


async def test_two_phones_of_one_model_differ_and_no_id_outlasts_the_recorder(server):
    ids = []
    for name in "aba":
        async with page_of(server, page=name, model="Pixel 8") as page:
            ids.append((await opened(server, page)).details["page"])
    async with (later := Server(None, Phone(), None)).listening(0), page_of(later) as page:
        ids.append((await opened(later, page)).details["page"])
    assert ids[0] == ids[2] and len(set(ids)) == 3


async def test_of_two_tabs_of_one_phone_the_older_is_told_to_stay_away(server):
    async with page_of(server) as older:
        await opened(server, older)
        async with page_of(server) as newer:
            await opened(server, newer)
            await older.capture()
            farewell = await older.farewell()
    assert (farewell.code, "another tab" in farewell.reason) == (4000, True)


async def test_only_the_recording_phone_gets_the_word(server):
    server.phone.show(Cue(word="help"))
    async with page_of(server, type="standby", page="b") as idle:
        assert (await idle.cue())["title"] == "Tap Start"
        async with page_of(server) as recording:
            assert (await recording.cue())["word"] == "help"
            server.phone.show(Cue(word="play"))
            assert (await recording.cue())["word"] == "play"
        while (cue := await idle.cue())["title"] != "Tap Start":
            assert (cue["word"], "Another phone" in cue["detail"]) == ("", True)


async def test_a_browser_that_keeps_its_processing_on_is_refused(server):
    opening = asyncio.create_task(server.phone.open())
    async with page_of(server, settings={"autoGainControl": True}) as page:
        assert "autoGainControl" in (await page.farewell()).reason
    with pytest.raises(DeviceError, match="autoGainControl"):
        await opening


@pytest.mark.parametrize("hello", [{"rate": 0}, {"version": 2}, {"model": "x" * 1000}])
async def test_a_bad_hello_is_refused(server, hello):
    async with page_of(server, **hello) as page:
        assert "Load it again" in (await page.farewell()).reason


@pytest.mark.parametrize(
    ("channels", "hello", "cause"),
    [
        (ChannelMap((1, 2)), {"inputs": 1}, "1 input channel, and the protocol needs 2"),
        (ChannelMap((1, 2)), {"settings": {"channelCount": 2}}, "and the protocol needs 2"),
        (ChannelMap((2,)), {}, "so no channel 2"),
        (ChannelMap((1,), (1, 2, 3), 3), {}, "2 output channels, and the protocol needs 3"),
        (ChannelMap((1,), (8,)), {"outputs": 6}, "so no channel 8"),
    ],
)
async def test_a_browser_with_too_few_channels_is_told_why(channels, hello, cause):
    async with (server := Server(None, Phone(channels), None)).listening(0):
        async with page_of(server, **hello) as page:
            assert cause in (await page.farewell()).reason
        with pytest.raises(DeviceError, match=cause):
            await server.phone.open()


async def test_a_page_that_knows_one_channel_and_one_row_still_works():
    server, loop = Server(None, Phone(ChannelMap((2,), (1, 2))), None), np.ones((1, 48000), "<f4")
    async with server.listening(0), page_of(server, settings={"channelCount": 2}) as page:
        assert json.loads(await page.socket.recv())["input_channel"] == 2
        await opened(server, page)
        server.phone.loop(loop)
        assert await page.sound() == (1, loop.tobytes())


async def test_a_long_loop_comes_in_parts_and_the_beep_after_it():
    server = Server(None, Phone(ChannelMap((1,), (1, 2), 2)), None)
    loop = np.arange(2 * 200_001, dtype="<f4").reshape(2, -1)
    async with server.listening(0), page_of(server) as page:
        await opened(server, page)
        server.phone.loop(loop)
        server.phone.play(loop[0, :5])
        modes, parts = zip(*[await page.sound() for _ in range(10)], strict=True)
    assert (modes, max(map(len, parts))) == ((*[4] * 8, 3, 2), 4 * 48000)
    assert b"".join(parts[:-1]) == loop.tobytes()
