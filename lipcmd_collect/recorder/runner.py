"""Joining a session to its store and its capture: what the daemon and `simulate` have in common."""

from lipcmd_collect.devices.base import VideoDevice
from lipcmd_collect.errors import UsageError
from lipcmd_collect.protocol.model import Slot
from lipcmd_collect.recorder.attempts import SaveCopy, SaveDecision, SaveTake, SessionWrite, slot_of
from lipcmd_collect.recorder.camera_delay import SessionDelay
from lipcmd_collect.recorder.capture.capture import Capture, CapturedTake
from lipcmd_collect.recorder.capture.setup_check import SetupResult
from lipcmd_collect.recorder.condition_order import balanced_order
from lipcmd_collect.recorder.schedule import PRACTICE, PromptQueue, schedule
from lipcmd_collect.recorder.session import Session
from lipcmd_collect.recorder.setup_changes import SetupMonitor, setup_warnings
from lipcmd_collect.signals.verdict import SETUP_FLAGS, Ending, Verdict
from lipcmd_collect.study.folder import Study
from lipcmd_collect.study.participants.enrolment import require_consent, require_consent_to_video
from lipcmd_collect.study.records import timestamp
from lipcmd_collect.study.store import SessionStore
from lipcmd_collect.study.take import Take
from lipcmd_collect.wire import Open, Prompt, TakeResult

RECENT_TAKES = 20
_OVERRULED = "The movement check is overruled until this session ends."


class SessionRunner:
    """Holds the participant's folder until it is closed."""

    def __init__(self, study: Study, capture: Capture, request: Open) -> None:
        self.participant = request.participant
        self.recent: tuple[TakeResult, ...] = ()
        self._study, self._protocol, self._capture = study, study.protocol, capture
        self._takes: dict[str, Take] = {}  # By prompt.
        self._monitor = SetupMonitor()
        self._delay = SessionDelay(capture)
        self._setup_warnings: tuple[str, ...] = ()
        self._channel_warnings: tuple[str, ...] = ()
        simulated, order = capture.simulated, tuple[str, ...]()
        if request.condition is not None:
            self._protocol.require_condition(request.condition)
        if self._protocol.session.condition_order == "balanced":
            order = balanced_order(study, self.participant, simulated=simulated)
        self.store = SessionStore(
            study, self.participant, simulated=simulated, condition_order=order
        )
        try:
            self.require_consent_to_camera()
            queue = self._queue_for(request, (request.condition,) if request.condition else order)
        except BaseException:
            self.store.close()
            raise
        self._consent_warnings = self._warn_of_consent(queue.slots)
        self.session = Session(
            self.store.head.session,
            self._protocol,
            queue,
            capture,
            guided=request.guided,
            on_beep=self._tell_devices,
        )
        self._watch(True)

    @property
    def warnings(self) -> tuple[str, ...]:
        overruled = [_OVERRULED] if self.session.overruled else []
        of_setup = (*self._delay.warnings, *self._setup_warnings, *self._channel_warnings)
        return (*self._consent_warnings, *of_setup, *overruled)

    def require_consent_to_camera(self) -> None:
        """As it is on record now. A rehearsal with a real camera films a real person too."""
        for device in (each.device for each in self._capture.sensors.values()):
            if isinstance(device, VideoDevice) and not device.simulated:
                person = require_consent(self._study, self.participant)
                require_consent_to_video(person, live=device.live)

    def close(self) -> None:
        self._capture.switch(False)
        self._watch(False)
        self._delay.close()
        self.store.close()

    def update(self, event: SetupResult | CapturedTake | None = None) -> None:
        """As the session's."""
        condition = self.session.condition
        if event and (verdict := event.verdict).accepted:
            flags = (flag for flag in verdict.flags if flag in SETUP_FLAGS)
            self._channel_warnings = tuple(map(verdict.advice_on, flags))
        if isinstance(event, SetupResult) and not event.error:
            self._delay.apply()
            if setup := self._capture.setup:
                self.store.setup = setup
                event = event._replace(error=self._monitor.check_setup(setup, condition))
                if not self._capture.simulated:
                    self._setup_warnings = setup_warnings(self.store.index.takes, setup, condition)
        elif isinstance(event, CapturedTake) and (
            error := self._monitor.check_take(event.verdict, condition)
        ):
            event = event._replace(
                verdict=event.verdict | Verdict(flags=("level_step",)), error=error
            )
        self.session.update(event)

    def prompt_of(self, take_id: str) -> str:
        """That of a recent take which could count."""
        found = (take for take in self.recent if take.id == take_id and take.status == "accepted")
        if not (take := next(found, None)):
            raise UsageError(
                f'"{take_id}" is no recent take of this session, or the checks rejected it.',
                "Pick another take.",
            )
        return take.prompt

    def write(self, write: SessionWrite) -> TakeResult | None:
        """It blocks until that is on the disk, and gives the result of any new take."""
        match write:
            case SaveTake(prompt, (tracks, verdict, _, ending), action):
                take = None
                if prompt.repetition != PRACTICE:
                    redo, action = prompt.why == "redo", action if verdict.accepted else None
                    take = self.store.save(
                        slot_of(prompt), tracks, verdict, redo=redo, ending=ending, action=action
                    )
                start = next((timestamp(track.start) for track in tracks.values()), None)
                return self._add(prompt, take, verdict, start=start, ending=ending)
            case SaveCopy(source, prompt, verdict):
                take = self.store.copy(self._takes[source], slot_of(prompt), verdict)
                self.recent = tuple(each for each in self.recent if each.prompt != source)
                start, ending = take.record.start, take.record.ending
                return self._add(prompt, take, verdict, start=start, ending=ending)
            case SaveDecision(prompts, action):
                stored = (self._takes[each] for each in prompts if each in self._takes)
                self.store.decide([take for take in stored if take.verdict.accepted], action)
                self.recent = tuple(map(self._up_to_date, self.recent))
                return None

    def _queue_for(self, request: Open, conditions: tuple[str, ...]) -> PromptQueue:
        simulated, protocol = self._capture.simulated, self._protocol
        filled = self.store.index.current(simulated=simulated)
        practice_takes = protocol.session.practice_takes if request.guided and not filled else 0
        queue = PromptQueue(
            schedule(protocol, self.participant, conditions), filled, practice_takes
        )
        left = list(dict.fromkeys(slot.condition for slot in queue.slots))
        if len(left) > 1 and not (request.guided or simulated):
            raise UsageError(
                "A session with nobody to change the set-up can record only one condition.",
                f"Name it with --condition: {', '.join(left)}.",
            )
        self.store.require_room_for(queue.slots)
        return queue

    def _warn_of_consent(self, slots: list[Slot]) -> tuple[str, ...]:
        """While they are still there to be asked."""
        person = self.store.participant
        modes = {self._protocol.speech_in(slot.condition) for slot in slots}
        spoken = self._protocol.has_audio and not modes <= {"silent"}
        if person.consent != "release" or "voice" in person.covers or not spoken:
            return ()
        return (
            f"The consent of {person.id} does not cover their voice, so their spoken takes stay in "
            f"the lab. If they agree: lipcmd-collect participant consent {person.id} release "
            f"--covers {','.join(['voice', *person.covers])}",
        )

    def _watch(self, on: bool) -> None:
        for sensor in self._capture.sensors.values():
            sensor.watching = on

    def _tell_devices(self, slot: Slot) -> None:
        protocol = self._protocol
        for sensor in self._capture.sensors.values():
            sensor.device.on_prompt(
                self.participant,
                slot.word,
                protocol.conditions[slot.condition].attributes,
                protocol.mode_of(slot),
                protocol.seconds_of(slot.word),
            )

    def _add(
        self,
        prompt: Prompt,
        take: Take | None,
        verdict: Verdict,
        *,
        start: str | None,
        ending: Ending | None,
    ) -> TakeResult:
        if take:
            self._takes[prompt.id] = take
        result = TakeResult(
            **slot_of(prompt)._asdict(),
            prompt=prompt.id,
            id=take.id if take else None,
            path=take.path if take else None,
            start=start,
            status=verdict.status,
            flags=verdict.flags,
            reasons=verdict.reasons,
            advice=verdict.advice,
            figures=verdict.figures,
            ending=ending,
        )
        self.recent = (*self.recent, self._up_to_date(result))[-RECENT_TAKES:]
        return self.recent[-1]

    def _up_to_date(self, result: TakeResult) -> TakeResult:
        if not (take := self._takes.get(result.prompt)):
            return result
        return result.model_copy(update={"counts": take.counts, "redone": take.is_redone})
