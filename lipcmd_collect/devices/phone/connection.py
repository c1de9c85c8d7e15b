"""The audio of one connection of a phone's page, from its hello until it is lost."""

import asyncio
import time
from collections import deque
from contextlib import suppress

from websockets.asyncio.server import ServerConnection
from websockets.exceptions import ConnectionClosed

from lipcmd_collect.devices.base import Block
from lipcmd_collect.devices.clock import FrameClock
from lipcmd_collect.devices.phone.messages import AudioPacket, Hello, PlayMode
from lipcmd_collect.errors import DeviceError
from lipcmd_collect.signals.acoustic.units import Samples

LATE_SECONDS = 0.4  # The most audio that is delivered while a sound is still on its way.
_MAX_PACKETS = 2000  # 20 to 40 s. Beyond it the oldest are dropped, which shows as a gap.


class PhoneConnection:
    def __init__(self, connection: ServerConnection, hello: Hello) -> None:
        self.connection = connection
        self.hello = hello
        self.loss: DeviceError | None = None
        self.refusal = ""  # Why the page must not come back by itself, once it is lost.
        self.was_read = False
        self.sound_pending = False  # The phone lacked the latest sound in the last block read.
        self._packets: deque[tuple[AudioPacket, float]] = deque(maxlen=_MAX_PACKETS)
        self._unsent: asyncio.Queue[bytes] = asyncio.Queue()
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
        self._sounds, self._late_frames, self.sound_pending = self._sounds + 1, 0, True
        for message in sound.pack(samples, max_samples=self.hello.rate):
            self._unsent.put_nowait(message)

    async def send_sounds(self) -> None:
        """A long loop goes in parts, as fast as the link takes them, so that pings and cues pass
        between them and neither side takes the link for lost."""
        with suppress(ConnectionClosed):
            while True:
                await self.connection.send(await self._unsent.get())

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
            frames = packet.samples.shape[1]
            captured = self._clock.time_of(frames, arrived, gap=lost)
            self._gap |= lost
            self._next_frame = packet.frame + frames
            self.sound_pending = packet.sounds < self._sounds
            if self.sound_pending:
                self._late_frames += frames
                if self._late_frames > LATE_SECONDS * self.hello.rate:
                    continue
            gap, self._gap = self._gap, False
            return Block(packet.samples, captured, gap)
        return None
