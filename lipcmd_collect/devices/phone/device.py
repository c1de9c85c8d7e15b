"""A phone: a page that plays what it is given, and streams what its microphone hears."""

import asyncio
import time
from collections import deque
from collections.abc import Sequence
from contextlib import suppress

from websockets.asyncio.server import ServerConnection, broadcast
from websockets.exceptions import ConnectionClosed

from lipcmd_collect.devices.base import AudioDevice, Block
from lipcmd_collect.devices.clock import FrameClock
from lipcmd_collect.devices.mixer import RAMP_SECONDS
from lipcmd_collect.devices.phone.heartbeat import heartbeat
from lipcmd_collect.devices.phone.messages import (
    AudioPacket,
    Hello,
    PhoneCloseCode,
    PlayMode,
    Welcome,
)
from lipcmd_collect.errors import DeviceError
from lipcmd_collect.signals.acoustic.units import Samples
from lipcmd_collect.study.records import DeviceInfo

LOST_SECONDS = 5  # Wi-Fi stalls for a second or two, and then delivers everything.
LATE_SECONDS = 0.4  # The most audio that is delivered while a sound is still on its way.
_MAX_PACKETS = 2000  # About 40 s. Beyond it the oldest are dropped, which shows as a gap.
_PROCESSING = ("echoCancellation", "noiseSuppression", "autoGainControl", "voiceIsolation")
_TRACKING = ("deviceId", "groupId")

_LOST = DeviceError(
    "The link to the phone is lost.",
    "Wake the phone, and check its Wi-Fi. The session goes on when its page is back.",
)
_LOSSES: dict[int, DeviceError] = {
    PhoneCloseCode.HIDDEN: DeviceError(
        "The phone's screen is locked, or its page is hidden.",
        "Bring the page back, and the session goes on.",
    ),
    PhoneCloseCode.INTERRUPTED: DeviceError(
        "A call or another app took the phone's audio.", "End it, and tap Start on the phone."
    ),
    PhoneCloseCode.STOPPED: DeviceError("The phone was stopped.", "Tap Start on its page."),
}
_GARBLED = DeviceError("The phone sent something that is not audio.", "Load its page again.")


class _PhoneConnection:
    """One connection of a page, from its hello until it is lost."""

    def __init__(self, connection: ServerConnection, hello: Hello) -> None:
        self.connection = connection
        self.hello = hello
        self._packets: deque[tuple[AudioPacket, float]] = deque(maxlen=_MAX_PACKETS)
        self.loss: DeviceError | None = None
        self._sounds = 0
        self._late_frames = 0
        self._next_frame: int | None = None
        self._gap = False
        self._clock = FrameClock(hello.rate)

    @property
    def has_audio(self) -> bool:
        return bool(self._packets)

    def receive(self, packet: AudioPacket) -> None:
        self._packets.append((packet, time.perf_counter()))

    def send(self, sound: PlayMode, samples: Samples | None) -> None:
        self._sounds, self._late_frames = self._sounds + 1, 0
        broadcast([self.connection], sound.pack(samples))

    def discard_audio(self) -> None:
        self._packets.clear()
        self._clock = FrameClock(self.hello.rate)
        self._next_frame, self._gap = None, False

    def next_block(self) -> Block | None:
        """Time is counted in frames, so it stands still while a stall holds a sound back.

        Otherwise a take would give up on its beep, and the beep would sound under the next word.
        """
        while self._packets:
            packet, arrived = self._packets.popleft()
            lost = packet.glitch or self._next_frame not in (None, packet.frame)
            captured = self._clock.time_of(len(packet.samples), arrived, gap=lost)
            self._gap |= lost
            self._next_frame = packet.frame + len(packet.samples)
            if packet.sounds < self._sounds:
                self._late_frames += len(packet.samples)
                if self._late_frames > LATE_SECONDS * self.hello.rate:
                    continue
            gap, self._gap = self._gap, False
            return Block(packet.samples[None], captured, gap)
        return None


class Phone(AudioDevice):
    """The server hands it each page that connects. `open` waits for one, however long."""

    max_absence_seconds = None
    absent_message = "Waiting for the phone. Open its page, and tap Start."

    def __init__(self, input_channel: int = 1, output_channels: Sequence[int] = (1,)) -> None:
        self._welcome = Welcome(
            input_channel=input_channel,
            output_channels=list(output_channels),
            ramp_seconds=RAMP_SECONDS,
            lost_seconds=LOST_SECONDS,
        )
        self._link: _PhoneConnection | None = None  # The phone that is connected.
        self._opened: _PhoneConnection | None = None  # The one that is read. It may be lost by now.
        self._refusal: DeviceError | None = None  # Of an unfit phone, for `open` to raise.
        self._changed = asyncio.Event()

    async def open(self) -> DeviceInfo:
        while not (self._link and self._link.has_audio):
            refusal, self._refusal = self._refusal, None
            if refusal:
                raise refusal
            await self._wait_for_change()
        self._opened, self._refusal = self._link, None
        self._opened.discard_audio()
        return self._info(self._opened.hello)

    async def read(self) -> Block:
        link = self._opened
        assert link
        while not (block := link.next_block()):
            if link.loss:
                raise DeviceError(link.loss.cause, link.loss.remedy)
            await self._wait_for_change()
        return block

    def loop(self, samples: Samples | None) -> None:
        if self._opened:
            self._opened.send(PlayMode.LOOP, samples)

    def play(self, samples: Samples) -> None:
        if self._opened:
            self._opened.send(PlayMode.PLAY, samples)

    async def close(self) -> None:
        """The page stays connected, so that opening again needs no tap."""
        self.loop(None)
        self._opened = None

    async def serve(self, connection: ServerConnection) -> None:
        """Serve one page until it goes."""
        with suppress(ConnectionClosed, TimeoutError):
            greeting = await asyncio.wait_for(connection.recv(), LOST_SECONDS)
            try:
                link = self._accept(connection, greeting)
                with heartbeat(connection):
                    await self._listen(link)
            except DeviceError as refusal:
                await connection.close(PhoneCloseCode.REFUSED, str(refusal))

    def _accept(self, connection: ServerConnection, greeting: str | bytes) -> _PhoneConnection:
        try:
            hello = Hello.model_validate_json(greeting)
        except ValueError:
            raise DeviceError("This page does not fit the recorder.", "Load it again.") from None
        if self._link and self._link.hello.page != hello.page:
            raise DeviceError("Another phone is already recording.", "Stop that one first.")
        if self._link:  # The phone noticed first that its old link is dead.
            self._lose(self._link, _LOST)
        if refusal := self._rejection(hello):
            self._refusal = refusal
            self._changed.set()
            raise refusal
        self._link = _PhoneConnection(connection, hello)
        broadcast([connection], self._welcome.model_dump_json())
        return self._link

    def _rejection(self, hello: Hello) -> DeviceError | None:
        if kept := [name for name in _PROCESSING if hello.settings.get(name)]:
            return DeviceError(
                f"The phone's browser keeps {kept[0]} on, which spoils the echo.",
                "Open the page in another browser.",
            )
        if self._welcome.input_channel > 1 and hello.settings.get("channelCount", 1) == 1:
            return DeviceError("The phone's microphone has one channel.", "Drop --input-channel.")
        return None

    async def _listen(self, link: _PhoneConnection) -> None:
        try:
            while not link.loss:
                async with asyncio.timeout(LOST_SECONDS):
                    message = await link.connection.recv()
                link.receive(AudioPacket.unpack(message))
                self._changed.set()
        except ValueError:
            self._lose(link, _GARBLED)
        except ConnectionClosed as closed:
            self._lose(link, _LOSSES.get(closed.rcvd.code, _LOST) if closed.rcvd else _LOST)
        finally:
            self._lose(link, _LOST)

    def _lose(self, link: _PhoneConnection, loss: DeviceError) -> None:
        link.loss = link.loss or loss
        if self._link is link:
            self._link = None
        self._changed.set()

    async def _wait_for_change(self) -> None:
        self._changed.clear()
        await self._changed.wait()

    def _info(self, hello: Hello) -> DeviceInfo:
        granted = {name: value for name, value in hello.settings.items() if name not in _TRACKING}
        details = {
            "browser": hello.browser,
            "microphone": hello.microphone,
            "input_channel": str(self._welcome.input_channel),
            "output_channels": ",".join(map(str, self._welcome.output_channels)),
        }
        name = "".join(filter(str.isprintable, hello.model)) or "phone"
        return DeviceInfo(end="phone", name=name, rate=hello.rate, details=granted | details)
