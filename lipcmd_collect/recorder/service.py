"""The recorder itself: it moves each signal through the capture, and carries out instructions."""

import asyncio
import time
from collections.abc import AsyncIterator, Callable, Mapping
from contextlib import ExitStack, asynccontextmanager, suppress
from typing import Any, NoReturn

from lipcmd_collect import wire
from lipcmd_collect.awake import kept_awake
from lipcmd_collect.devices.base import Device
from lipcmd_collect.errors import DeviceError, DiskError, LipcmdError, ProtocolError, explain
from lipcmd_collect.protocol.loading import read_protocol
from lipcmd_collect.protocol.model import DEFAULT_CONDITION
from lipcmd_collect.recorder import pauses
from lipcmd_collect.recorder.attempts import SessionWrite, slot_of
from lipcmd_collect.recorder.capture.capture import Capture, CaptureEvent
from lipcmd_collect.recorder.capture.sensor import Sensor
from lipcmd_collect.recorder.cue import cue_for, waits_for_lips
from lipcmd_collect.recorder.live_view import live_view, take_pictures
from lipcmd_collect.recorder.people import list_participants, record_consent
from lipcmd_collect.recorder.runner import SessionRunner
from lipcmd_collect.recorder.session import StaleError
from lipcmd_collect.study.compatibility import require_compatible
from lipcmd_collect.study.folder import Study
from lipcmd_collect.study.rehearsals import remember_protocol

IDLE_SECONDS = 120  # The stimulus does not play on for a prompt that nobody starts.
_REOPEN_SECONDS = 0.5


class Recorder:
    def __init__(
        self, study: Study, device: Device[Any], others: Mapping[str, Device[Any]] | None = None
    ) -> None:
        """The devices are as `Capture` takes them."""
        self.study = study
        self.device = device
        self.publish: Callable[[wire.Event], None] = lambda _: None  # To every controller.
        self._capture = Capture(device, study.protocol, others)
        self.simulated = self._capture.simulated
        self._capture_phase = self._capture.phase  # As the controllers were last told.
        self._changed_at = time.monotonic()
        self._sensors = list(self._capture.sensors.values())
        self._absences = {each: each.device.absent_message for each in self._sensors}
        self._refused: set[Sensor[Any]] = set()  # Their devices are there, but will not do.
        self._runner: SessionRunner | None = None
        self._awake = ExitStack()
        self._finished = False  # The last session ran to its end.
        self._saving: asyncio.Task[None] | None = None
        self._save_failure = ""  # Why the take that is held was not saved.
        self._disk = asyncio.Lock()  # One thread at a time writes the study.
        self._switching = asyncio.Lock()  # One session at a time begins or ends.
        self._stepped = asyncio.Event()
        self._stopping = False
        self.state = self._describe()

    @asynccontextmanager
    async def running(self) -> AsyncIterator[asyncio.Task[NoReturn]]:
        """Open the devices, and keep their streams moving in the task that is yielded."""
        require_compatible(self.study, simulated=self.simulated)
        pump = None
        try:
            for sensor in self._sensors:
                if sensor.device.max_absence_seconds is not None:
                    await self._capture.open(sensor)
            self._step()
            yield (pump := asyncio.create_task(self._pump_all()))
        finally:
            self._stopping = True
            self._stepped.set()
            if pump:
                pump.cancel()
                await asyncio.wait([pump])
            for sensor in self._sensors:
                await sensor.device.close()
            await self._switch_session(None, at_any_cost=True)

    async def handle(self, instruction: wire.Instruction) -> wire.Event | None:
        """Carry out an instruction or raise, and give any reply for its sender alone."""
        if self._stopping:
            raise StaleError("The recorder is stopping.", "Start it again.")
        match instruction:
            case wire.Enrol() | wire.AddCover():
                await asyncio.to_thread(record_consent, self.study, instruction)
                return await self.handle(wire.ListPeople())
            case wire.ListPeople():
                return await asyncio.to_thread(list_participants, self.study, self._capture)
            case wire.SimpleInstruction(type="words"):
                return wire.WordList(words=tuple(self.study.protocol.active_words))
            case wire.Open():
                await asyncio.shield(self._switch_session(instruction))  # Its thread takes a lock.
            case wire.SimpleInstruction(type="close"):
                await self._switch_session(None)
            case wire.AddNote(take=take, text=text):
                async with self._disk:
                    await asyncio.to_thread(self._require_runner().store.note, take, text)
            case _:
                if isinstance(instruction, wire.Start | wire.Resume):
                    await self._end_without_consent(self._require_runner())
                try:
                    self._apply(self._require_runner(), instruction)
                finally:
                    self._step()
        return None

    def pause(self, pause: wire.Pause) -> None:
        if self._runner:
            self._runner.session.pause(pause)
        self._step()

    def _require_runner(self) -> SessionRunner:
        if not self._runner:
            raise StaleError("No session is open.", "Choose a participant first.")
        return self._runner

    async def _end_without_consent(self, runner: SessionRunner) -> None:
        """Another command may have changed it since the session began."""
        try:
            runner.require_consent_to_camera()
        except LipcmdError:
            await self._switch_session(None)
            raise

    def _apply(self, runner: SessionRunner, instruction: wire.Instruction) -> None:
        session = runner.session
        match instruction:
            case wire.Start(prompt=prompt, hands_free=hands_free):
                session.start(prompt, hands_free=hands_free)
            case wire.Skip(prompt=prompt):
                session.skip(prompt)
            case wire.Redo(slot=slot):
                session.redo(slot_of(slot) if slot else None)
            case wire.Restore(take=take):
                session.restore(runner.prompt_of(take))
            case wire.Relabel(take=take, word=word):
                session.relabel(runner.prompt_of(take), word)
            case wire.HandsFree(session=name, on=on) if name == session.name:
                session.hands_free = on
            case wire.Resume(pause=pause):
                session.resume(pause)
            case wire.SimpleInstruction(type="pause"):
                session.pause(pauses.by_hand(self.study.protocol))
            case wire.SimpleInstruction(type="stop" | "pick" | "overrule" as name):
                getattr(session, name)()

    async def _switch_session(
        self, request: wire.Open | None, *, at_any_cost: bool = False
    ) -> None:
        """End the session, if there is one, and begin the one that is asked for."""
        async with self._switching:
            if self._runner:
                await self._end_session(self._runner, at_any_cost=at_any_cost)
            if request and not self._stopping:
                self._runner = await asyncio.to_thread(self._open_runner, request)
                self._awake.enter_context(kept_awake())
                self._finished = False
                self._update()

    def _open_runner(self, request: wire.Open) -> SessionRunner:
        # Takes made by the old file might not fit the new one, and could not be published.
        if read_protocol(path := self.study.protocol_path) != self.study.protocol:
            raise ProtocolError(
                f"{path} has changed since the recorder started.",
                "Stop the recorder and start it again.",
            )
        runner = SessionRunner(self.study, self._capture, request)
        with suppress(DiskError):  # The first take will tell of a disk that fails.
            remember_protocol(self.study, simulated=self.simulated)
        return runner

    async def _end_session(self, runner: SessionRunner, *, at_any_cost: bool) -> None:
        """A take that has had its beep is finished first, and one that is held is tried again."""
        session = runner.session
        if session.held:
            session.resume()
            self._step()
        while session.due or (session.recording and not self._stopping):
            if not self._stopping:
                self.pause(pauses.by_hand(self.study.protocol))
            self._stepped.clear()
            await self._stepped.wait()
        if session.held and not at_any_cost:
            raise DiskError(
                f"Not all is saved yet, so the session stays open. {self._save_failure}",
                "Put that right and try again, or stop the recorder to give that take up.",
            )
        self._runner, self._finished = None, session.phase == "done"
        self._awake.close()
        async with self._disk:
            runner.close()
        if session.held:
            raise DiskError(
                f"The last take could not be saved. {self._save_failure}",
                "Put that right, and the next session asks for it again. The others are safe.",
            )
        if not self._stopping:  # Or a controller could not tell a restart from a `close`.
            self._step()

    async def _pump_all(self) -> NoReturn:
        pumps = [asyncio.create_task(self._pump(each)) for each in self._sensors]
        try:
            while True:  # They end only by raising.
                await asyncio.gather(*pumps)
        finally:
            for pump in pumps:
                pump.cancel()
            await asyncio.wait(pumps)

    async def _pump(self, sensor: Sensor[Any]) -> NoReturn:
        while True:
            try:
                await self._listen(sensor)
            except DeviceError as error:
                self._absences[sensor] = str(error)
                self._update(self._capture.detach(sensor))
            await self._reopen_device(sensor)

    async def _listen(self, sensor: Sensor[Any]) -> None:
        """Until the device fails, or the capture wants it opened again."""
        if not sensor.info:
            return
        view = live_view(self._capture, sensor)
        self._absences[sensor] = "Opening the device again."
        while sensor.info:
            block = await sensor.listen()
            if (event := self._capture.advance()) or not sensor.info:
                self._update(event)
            elif self._capture.phase != self._capture_phase:
                self._step()
            elif (
                self.state.phase == "prompt" and time.monotonic() - self._changed_at > IDLE_SECONDS
            ):
                self.pause(pauses.idle(self.study.protocol))
            if shown := view(block, self._capture.phase):
                self.publish(shown)

    async def _reopen_device(self, sensor: Sensor[Any]) -> None:
        lost_at, limit = time.monotonic(), sensor.device.max_absence_seconds
        while True:
            try:
                await self._capture.open(sensor)
                self._refused.discard(sensor)
                return self._update()
            except LipcmdError as error:
                self._absences[sensor] = str(error)
                self._refused.add(sensor)
                if limit is not None and time.monotonic() - lost_at > limit:
                    self.pause(wire.Pause.of(error))
            self._step()
            await asyncio.sleep(_REOPEN_SECONDS)

    def _update(self, event: CaptureEvent | None = None) -> None:
        if self._runner:
            self._runner.update(event)
        self._step()

    def _step(self) -> None:
        """Act on what the session has just done, and tell the controllers."""
        if self._runner and not self._saving and (write := self._runner.session.due):
            self._saving = asyncio.create_task(self._save(self._runner, write))
        self._stepped.set()
        self._capture_phase = self._capture.phase
        state = self._describe()
        if state != self.state:
            self.state, self._changed_at = state, time.monotonic()
            self.publish(state)
        self.device.show(state.cue)

    async def _save(self, runner: SessionRunner, write: SessionWrite) -> None:
        try:
            async with self._disk:
                result = await asyncio.to_thread(runner.write, write)
        except Exception as error:  # Whatever it was, the take is still in memory.
            told: LipcmdError = DiskError(
                f"Saving ended in {error!r}.", "Try again, and report it if it comes back."
            )
            told = explain(error) if isinstance(error, LipcmdError | OSError) else told
            self._save_failure = told.cause
            runner.session.not_saved(told)
        else:
            runner.session.saved()
            if result:
                pictures = take_pictures(write, self.study.protocol)
                self.publish(wire.TakeEvent(take=result, **pictures))
        self._saving = None
        self._step()

    def _describe(self) -> wire.State:
        protocol, in_session = self.study.protocol, dict[str, Any]()
        names = [each.info.name for each in self._sensors if each.info]
        absences = [self._absences[each] for each in self._sensors if not each.info]
        if runner := self._runner:
            session = runner.session
            named = list(protocol.conditions) != [DEFAULT_CONDITION]
            in_session = {
                "phase": session.phase,
                "warnings": runner.warnings,
                "session": session.name,
                "participant": runner.participant,
                "condition": session.set_up_for if named else None,
                "hands_free": session.hands_free,
                "still_takes": len(session.still),
                "prompt": session.prompt,
                "pause": session.paused_for,
                "progress": session.progress,
                "recent": runner.recent,
            }
        prompt = in_session.get("prompt")
        state = wire.State(
            protocol=self.study.name,
            signals=protocol.signals,
            waits_for_lips=waits_for_lips(prompt, protocol),
            take_seconds=protocol.seconds_of(prompt.word) if prompt else protocol.take.seconds,
            simulated=self.simulated,
            device=None if absences else " and ".join(names),
            message="\n".join(absences),
            **in_session,
        )
        cue = cue_for(state, protocol, finished=self._finished, refused=bool(self._refused))
        return state.model_copy(update={"cue": cue})
