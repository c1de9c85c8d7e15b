"""A phone: a page that plays what it is given, and streams what its microphone hears."""

import asyncio
import hmac
import secrets
from collections.abc import Callable
from contextlib import suppress
from functools import partial

from websockets.asyncio.server import ServerConnection, broadcast
from websockets.exceptions import ConnectionClosed

from lipcmd_collect.devices.base import AudioDevice, Block
from lipcmd_collect.devices.channels import ChannelMap
from lipcmd_collect.devices.phone.connection import PhoneConnection
from lipcmd_collect.devices.phone.heartbeat import heartbeat
from lipcmd_collect.devices.phone.messages import (
    AudioPacket,
    Choices,
    CueMessage,
    Hello,
    PhoneCloseCode,
    PlayMode,
    Standby,
    Touch,
    Welcome,
)
from lipcmd_collect.errors import DeviceError
from lipcmd_collect.signals.acoustic.units import Samples
from lipcmd_collect.study.records import DeviceInfo
from lipcmd_collect.wire import Cue

LOST_SECONDS = 5  # Wi-Fi stalls for a second or two, and then delivers everything.
_PROCESSING = ("echoCancellation", "noiseSuppression", "autoGainControl", "voiceIsolation")
_TRACKING = ("deviceId", "groupId")


class PhoneAwayError(DeviceError):
    """The page has gone, and `open` waits for it to come back."""


_LOST = PhoneAwayError(
    "The link to the phone is lost.",
    "Wake the phone, and check its Wi-Fi. Recording goes on when its page is back.",
)
_LOSSES: dict[int, DeviceError] = {
    PhoneCloseCode.HIDDEN: PhoneAwayError(
        "The phone's screen is locked, or its page is hidden.",
        "Bring the page back, and recording goes on.",
    ),
    PhoneCloseCode.INTERRUPTED: PhoneAwayError(
        "A call or another app took the phone's audio.", "End it, and tap Start on the phone."
    ),
    PhoneCloseCode.STOPPED: PhoneAwayError("The phone was stopped.", "Tap Start on its page."),
}
_GARBLED = PhoneAwayError("The phone sent something that is not audio.", "Load its page again.")
_REFUSED = "A phone is refused."
_REPLACED = "This phone now records in another tab.\nClose this one."
_TAKEN = DeviceError("Another phone is already recording.", "Stop that one first.")

# For a page that has not been tapped.
_WAITING_CUE = Cue(
    look="ready",
    title="Tap Start",
    detail="The recorder is waiting for this phone.\nTurn the volume up and Bluetooth off, "
    "and put the microphone 2–4 cm from the lips.",
)
_TAKEN_CUE = Cue(title="Not in use", detail=str(_TAKEN))


class Phone(AudioDevice):
    """The server hands it each page that connects. `open` waits for one, however long."""

    max_absence_seconds = None
    absent_message = "Waiting for the phone. Open its page, and tap Start."

    def __init__(self, channels: ChannelMap | None = None) -> None:
        self._channels = channels = channels or ChannelMap()
        self.speakers = len(channels.outputs)
        self.report: Callable[[str], None] = lambda _: None  # Each join, refusal and loss.
        self.on_touch: Callable[[Touch], None] = lambda _: None
        self._welcome = Welcome.of(channels, LOST_SECONDS)
        self._link: PhoneConnection | None = None  # The phone that is connected.
        self._opened: PhoneConnection | None = None  # The one that is read. It may be lost by now.
        self._standby: dict[ServerConnection, str] = {}  # The ids of pages that await a tap.
        self._refusal: DeviceError | None = None  # Of an unfit phone, for `open` to raise.
        self._cue = Cue(title="Connected", detail="Keep this page open.")
        self._choices: Choices | None = None
        self._note = ""
        self._salt = secrets.token_bytes()  # A page keeps its id, which must not link two studies.
        self._changed = asyncio.Event()

    @property
    def sound_pending(self) -> bool:
        return bool(self._opened and self._opened.sound_pending)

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
        link.was_read = True
        while not (block := link.next_block()):
            if link.loss:
                raise PhoneAwayError(link.loss.cause, link.loss.remedy)
            await self._wait_for_change()
        return block

    def loop(self, samples: Samples | None) -> None:
        if self._opened:
            each = samples is not None and len(samples) > 1
            self._opened.send(PlayMode.LOOP_EACH if each else PlayMode.LOOP, samples)

    def play(self, samples: Samples) -> None:
        if self._opened:
            self._opened.send(PlayMode.PLAY, samples)

    def show(self, cue: Cue, choices: Choices | None = None) -> None:
        if (cue, choices) != (self._cue, self._choices):
            self._cue, self._choices = cue, choices
            self._send_cues()

    def hide_choices(self) -> None:
        self.show(self._cue)

    def set_note(self, note: str) -> None:
        """It stays at the foot of the page, from before Start is tapped."""
        self._note = note
        self._send_cues()

    async def close(self) -> None:
        """A page that was of use stays connected, so that opening again needs no tap."""
        self.loop(None)
        link, self._opened = self._opened, None
        if link and not link.was_read and self._cue.look == "fault":  # Opened, and found unfit.
            self._lose(link, DeviceError(_REFUSED, self._cue.detail), refusal=_REFUSED)

    async def serve(self, connection: ServerConnection) -> None:
        """Serve one page until it goes."""
        with suppress(ConnectionClosed, TimeoutError), heartbeat(connection):
            try:
                link = self._accept(connection, await self._hello_of(connection))
            except DeviceError as refusal:
                self.report(f"{_REFUSED}\n{refusal}")
                await connection.close(PhoneCloseCode.REFUSED, str(refusal))
                return
            await self._listen(link)
            if link.refusal:
                await connection.close(PhoneCloseCode.REFUSED, link.refusal)

    async def _hello_of(self, connection: ServerConnection) -> Hello:
        """A page on standby says hello once it is tapped, however long that takes."""
        greeting = await asyncio.wait_for(connection.recv(), LOST_SECONDS)
        with suppress(ValueError):
            self._standby[connection] = Standby.model_validate_json(greeting).page
            try:
                self._send_cues()
                greeting = await connection.recv()
            finally:
                del self._standby[connection]
        try:
            return Hello.model_validate_json(greeting)
        except ValueError:
            raise DeviceError("This page does not fit the recorder.", "Load it again.") from None

    def _accept(self, connection: ServerConnection, hello: Hello) -> PhoneConnection:
        if self._taken_from(hello.page):
            raise DeviceError(_TAKEN.cause, _TAKEN.remedy)
        if self._link:  # That link is dead, or else a second tab's, which must not come back.
            self._lose(self._link, _LOST, refusal=_REPLACED)
        if refusal := self._rejection(hello):
            self._refusal = refusal
            self._changed.set()
            raise refusal
        self._link = PhoneConnection(connection, hello)
        broadcast([connection], self._welcome.model_dump_json())
        self._send_cues()
        self.report(f'The phone has joined: "{hello.name}" at {hello.rate} Hz.')
        return self._link

    def _taken_from(self, page: str) -> bool:
        return self._link is not None and self._link.hello.page != page

    def _rejection(self, hello: Hello) -> DeviceError | None:
        if kept := [name for name in _PROCESSING if hello.settings.get(name)]:
            return DeviceError(
                f"The phone's browser keeps {kept[0]} on, which spoils the echo.",
                "Open the page in another browser.",
            )
        inputs = hello.max_input_channel(len(self._channels.inputs))
        shortage = partial(self._channels.shortage, device="The phone's browser")
        found = shortage("input", inputs) or shortage("output", hello.outputs)
        return DeviceError(*found) if found else None

    async def _listen(self, link: PhoneConnection) -> None:
        sending = asyncio.create_task(link.send_sounds())
        try:
            while not link.loss:
                async with asyncio.timeout(LOST_SECONDS):
                    message = await link.connection.recv()
                if isinstance(message, str):
                    self.on_touch(Touch.model_validate_json(message))
                else:
                    link.receive(AudioPacket.unpack(message, len(self._channels.inputs)))
                    self._changed.set()
        except ValueError:
            self._lose(link, _GARBLED)
        except ConnectionClosed as closed:
            self._lose(link, _LOSSES.get(closed.rcvd.code, _LOST) if closed.rcvd else _LOST)
        finally:
            sending.cancel()
            self._lose(link, _LOST)

    def _lose(self, link: PhoneConnection, loss: DeviceError, refusal: str = "") -> None:
        if link.loss:
            return
        link.loss, link.refusal, self._link = loss, refusal, None
        self._changed.set()
        if link.connection.server.is_serving():  # Otherwise it is the recorder that has left.
            self.report(str(loss))
            self._send_cues()

    def _send_cues(self) -> None:
        for connection, page in self._standby.items():
            cue = _TAKEN_CUE if self._taken_from(page) else _WAITING_CUE
            broadcast([connection], CueMessage(cue=cue, note=self._note).model_dump_json())
        if self._link:
            message = CueMessage(cue=self._cue, choices=self._choices, note=self._note)
            broadcast([self._link.connection], message.model_dump_json())

    async def _wait_for_change(self) -> None:
        self._changed.clear()
        await self._changed.wait()

    def _info(self, hello: Hello) -> DeviceInfo:
        granted = {name: value for name, value in hello.settings.items() if name not in _TRACKING}
        details = {
            "page": hmac.digest(self._salt, hello.page.encode(), "sha256")[:8].hex(),
            "browser": hello.browser,
            "microphone": hello.microphone,
            **self._channels.details,
        }
        return DeviceInfo(end="phone", name=hello.name, rate=hello.rate, details=granted | details)
