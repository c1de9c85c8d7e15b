"""The recorder itself: it moves audio through the session, and obeys instructions."""

import asyncio
import time
from collections import deque
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from typing import NoReturn

from lipcmd_collect import wire
from lipcmd_collect.devices.base import AudioDevice
from lipcmd_collect.errors import DeviceError, DiskError, LipcmdError, ProtocolError
from lipcmd_collect.protocol.loading import read_protocol
from lipcmd_collect.recorder.effects import Effect, Save
from lipcmd_collect.recorder.live_view import LiveView, picture_of
from lipcmd_collect.recorder.people import list_participants
from lipcmd_collect.recorder.runner import SessionRunner, require_fast_enough
from lipcmd_collect.recorder.session import Session, StaleError, slot_of
from lipcmd_collect.study.compatibility import require_compatible
from lipcmd_collect.study.folder import Study
from lipcmd_collect.study.participants.enrolment import enrol
from lipcmd_collect.study.records import DeviceInfo

IDLE_SECONDS = 120  # The tone does not play on for a prompt that nobody starts.
RECENT_TAKES = 20
_REOPEN_SECONDS = 0.5

_BY_HAND = wire.Pause(kind="person", message="The tone is off.")
_ALONE = wire.Pause(kind="alone", message="The controller was disconnected.")
_IDLE = wire.Pause(kind="idle", message="Nothing was recorded for two minutes, so the tone is off.")


class Recorder:
    def __init__(self, study: Study, end: AudioDevice) -> None:
        self.study = study
        self.end = end
        self.publish: Callable[[wire.Event], None] = lambda _: None  # To every controller.
        self.state = wire.State(
            protocol=study.name, take_seconds=study.protocol.take.seconds, simulated=end.simulated
        )
        self._changed_at = time.monotonic()
        self._heard_until = 0.0  # In a take: the time that the audio read so far reaches.
        self._device: DeviceInfo | None = None
        self._absence = end.absent_message
        self._runner: SessionRunner | None = None
        self._recent: deque[wire.TakeResult] = deque(maxlen=RECENT_TAKES)
        self._saving: asyncio.Task[None] | None = None
        self._disk = asyncio.Lock()  # One thread at a time writes the study.
        self._switching = asyncio.Lock()  # One session at a time begins or ends.
        self._stepped = asyncio.Event()
        self._stopping = False

    @asynccontextmanager
    async def running(self) -> AsyncIterator[asyncio.Task[NoReturn]]:
        """Open the end, and keep audio moving in the task that is yielded."""
        require_compatible(self.study, simulated=self.end.simulated)
        pump = None
        try:
            if self.end.max_absence_seconds is not None:
                await self._open_device()
            self._step()
            yield (pump := asyncio.create_task(self._pump()))
        finally:
            self._stopping = True
            self._stepped.set()
            if pump:
                pump.cancel()
                await asyncio.wait([pump])
            await self.end.close()
            await self._switch_session(None, at_any_cost=True)

    async def handle(self, instruction: wire.Instruction) -> wire.Event | None:
        """Carry out an instruction or raise, and give any reply for its sender alone."""
        if self._stopping:
            raise StaleError("The recorder is stopping.", "Start it again.")
        match instruction:
            case wire.Enrol(participant=participant, consent=consent):
                await asyncio.to_thread(enrol, self.study, participant, consent)
                return await self.handle(wire.ListPeople())
            case wire.ListPeople():
                return await asyncio.to_thread(
                    list_participants, self.study, simulated=self.end.simulated
                )
            case wire.Open():
                await asyncio.shield(self._switch_session(instruction))  # Its thread takes a lock.
            case wire.SimpleInstruction(type="close"):
                await self._switch_session(None)
            case wire.AddNote(take=take, text=text):
                async with self._disk:
                    await asyncio.to_thread(self._require_runner().store.note, take, text)
            case _:
                self._step(self._apply(self._require_runner().session, instruction))
        return None

    def abandoned(self) -> None:
        """Nobody is showing the prompt any more."""
        self._pause(_ALONE)

    def _pause(self, pause: wire.Pause) -> None:
        if self._runner:
            self._runner.session.pause(pause)
        self._step()

    def _require_runner(self) -> SessionRunner:
        if not self._runner:
            raise StaleError("No session is open.", "Choose a participant first.")
        return self._runner

    def _apply(self, session: Session, instruction: wire.Instruction) -> Effect | None:
        match instruction:
            case wire.Start(prompt=prompt, hands_free=hands_free):
                return session.start(prompt, hands_free=hands_free)
            case wire.Skip(prompt=prompt):
                session.skip(prompt)
            case wire.Redo(slot=slot):
                session.redo(slot_of(slot) if slot else None)
            case wire.SimpleInstruction(type="stop"):
                session.stop(time.monotonic() - self._heard_until)
            case wire.SimpleInstruction(type="pause"):
                session.pause(_BY_HAND)
            case wire.SimpleInstruction(type="resume"):
                return session.resume()
        return None

    async def _switch_session(
        self, request: wire.Open | None, *, at_any_cost: bool = False
    ) -> None:
        """End the session, if there is one, and begin the one that is asked for."""
        async with self._switching:
            if self._runner:
                await self._end_session(self._runner, at_any_cost=at_any_cost)
            if request and not self._stopping:
                self._runner = await asyncio.to_thread(self._open_runner, request)
                self._recent.clear()
                if self._device:
                    self._runner.attach(self._device)
                self._step()

    def _open_runner(self, request: wire.Open) -> SessionRunner:
        # Takes made by the old file might not fit the new one, and could not be published.
        if read_protocol(path := self.study.protocol_path) != self.study.protocol:
            raise ProtocolError(
                f"{path} has changed since the recorder started.",
                "Stop the recorder and start it again.",
            )
        return SessionRunner(self.study, self.end, request)

    async def _end_session(self, runner: SessionRunner, *, at_any_cost: bool) -> None:
        """A take that has had its beep is finished first, and one that is held is tried again."""
        session = runner.session
        if session.held:
            self._step(session.resume())
        while session.phase == "saving" or (session.recording and not self._stopping):
            if not self._stopping:
                self._pause(_BY_HAND)
            self._stepped.clear()
            await self._stepped.wait()
        if session.held and not at_any_cost:
            raise DiskError(
                f"The last take is not saved yet, so the session stays open. {runner.failure}",
                "Put that right and try again, or stop the recorder to give that take up.",
            )
        self._runner = None
        async with self._disk:
            runner.close()
        if session.held:
            raise DiskError(
                f"The last take could not be saved. {runner.failure}",
                "Put that right, and the next session asks for it again. The others are safe.",
            )
        if not self._stopping:  # Or a controller could not tell a restart from a `close`.
            self._step()

    async def _open_device(self) -> None:
        device = await self.end.open()
        require_fast_enough(device, self.study.protocol)
        self._device = device
        if self._runner:
            self._runner.attach(device)
        self._step()

    async def _pump(self) -> NoReturn:
        while True:
            if self._device:
                try:
                    await self._listen(self._device)
                except DeviceError as error:
                    self._device, self._absence = None, str(error)
                    self._step(self._runner.session.detach() if self._runner else None)
            await self._reopen_device()

    async def _listen(self, device: DeviceInfo) -> None:
        """Until the end fails, or the session wants it at another rate."""
        live = LiveView(device.rate, self.study.protocol.tone.frequency_hz)
        while True:
            block = await self.end.read()
            if not self._runner:
                continue
            session = self._runner.session
            if rate := session.wanted_rate:
                self.end.try_rate(rate)
                self._device, self._absence = None, f"Opening the device again, at {rate} Hz."
                return self._step()
            phase, now = session.phase, time.monotonic()
            reached = self._heard_until + len(block.samples) / device.rate
            self._heard_until = min(reached, now) if phase == "speak" else now
            effect = session.feed(block)
            if effect or session.phase != phase:
                self._step(effect)
            elif phase == "prompt" and now - self._changed_at > IDLE_SECONDS:
                self._pause(_IDLE)
            if session.wants_tone and (level := live.feed(block)):
                self.publish(level)

    async def _reopen_device(self) -> None:
        lost_at = time.monotonic()
        while True:
            await self.end.close()
            try:
                return await self._open_device()
            except LipcmdError as error:
                self._absence = str(error)
            patience = self.end.max_absence_seconds
            if patience is not None and time.monotonic() - lost_at > patience:
                self._pause(wire.Pause(kind="fault", message=self._absence))
            self._step()
            await asyncio.sleep(_REOPEN_SECONDS)

    def _step(self, effect: Effect | None = None) -> None:
        """Act on what the session has just done, and tell the controllers."""
        if self._runner and (save := self._runner.carry_out(effect)):
            self._saving = asyncio.create_task(self._save(self._runner, save))
        self._stepped.set()
        state = self._describe()
        if state != self.state:
            self.state, self._changed_at = state, time.monotonic()
            self.publish(state)

    async def _save(self, runner: SessionRunner, save: Save) -> None:
        try:
            async with self._disk:
                outcome = await asyncio.to_thread(runner.save, save)
        except Exception as error:  # Whatever it was, the take is still in memory.
            told = _explained(error)
            runner.failure = told.cause
            runner.session.not_saved(f"The last take is not saved yet. {told}")
        else:
            runner.session.saved()
            self._recent.append(outcome)
            self.publish(wire.TakeEvent(take=outcome, picture=self._picture(save)))
        self._step()

    def _picture(self, save: Save) -> wire.Picture:
        if save.samples is None:
            return ()
        protocol = self.study.protocol
        return picture_of(save.samples, protocol.sample_rate, protocol.tone.frequency_hz)

    def _describe(self) -> wire.State:
        state = wire.State(
            protocol=self.state.protocol,
            take_seconds=self.state.take_seconds,
            simulated=self.end.simulated,
            device=self._device.name if self._device else None,
            message="" if self._device else self._absence,
        )
        if not self._runner:
            return state
        session = self._runner.session
        return state.model_copy(
            update={
                "phase": session.phase,
                "warnings": self._runner.warnings,
                "session": session.name,
                "participant": self._runner.participant,
                "prompt": session.prompt,
                "pause": session.paused_for,
                "progress": session.progress,
                "recent": tuple(self._recent),
            }
        )


def _explained(error: Exception) -> LipcmdError:
    if isinstance(error, OSError):
        return DiskError.of(error)
    if isinstance(error, LipcmdError):
        return error
    return DiskError(f"Saving ended in {error!r}.", "Try again, and report it if it comes back.")
