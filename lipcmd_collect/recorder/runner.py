"""Joining a session to its store and its capture: what the daemon and `simulate` have in common."""

from lipcmd_collect.errors import UsageError
from lipcmd_collect.protocol.model import Slot
from lipcmd_collect.recorder.capture.capture import Capture, CapturedTake
from lipcmd_collect.recorder.capture.setup_check import SetupResult
from lipcmd_collect.recorder.schedule import PRACTICE, PromptQueue, schedule
from lipcmd_collect.recorder.session import Save, Session, slot_of
from lipcmd_collect.recorder.setup_changes import setup_warnings
from lipcmd_collect.study.folder import Study
from lipcmd_collect.study.records import Setup, timestamp
from lipcmd_collect.study.store import SessionStore
from lipcmd_collect.wire import Open, TakeResult


class SessionRunner:
    """Holds the participant's folder until it is closed."""

    def __init__(self, study: Study, capture: Capture, request: Open) -> None:
        self.participant = request.participant
        self.warnings: tuple[str, ...] = ()
        protocol = study.protocol
        self._capture = capture
        simulated = capture.device.simulated
        slots = schedule(protocol, request.participant, request.condition)
        self.store = SessionStore(study, request.participant, simulated=simulated)
        try:
            filled = self.store.index.current(simulated=simulated)
            practice_takes = protocol.session.practice_takes if request.guided and not filled else 0
            queue = PromptQueue(slots, filled, practice_takes)
            if len(queue.conditions) > 1 and not (request.guided or simulated):
                raise UsageError(
                    "A session with nobody to change the set-up can record only one condition.",
                    f"Name it with --condition: {', '.join(queue.conditions)}.",
                )
            self.store.require_room_for(len(queue))
        except BaseException:
            self.store.close()
            raise

        def on_beep(slot: Slot) -> None:
            attributes = protocol.conditions[slot.condition].attributes
            capture.device.on_prompt(request.participant, slot.word, attributes)

        self.session = Session(
            self.store.head.session,
            protocol,
            queue,
            capture,
            guided=request.guided,
            on_beep=on_beep,
        )

    def close(self) -> None:
        self._capture.switch(False)
        self.store.close()

    def update(self, event: SetupResult | CapturedTake | None = None) -> Save | None:
        """As the session's. A take is handed back, since saving it blocks."""
        if isinstance(event, SetupResult) and event.baseline and self._capture.info:
            self.store.setup = setup = Setup(
                device=self._capture.info, figures=event.verdict.figures
            )
            if not self._capture.device.simulated:
                self.warnings = setup_warnings(
                    self.store.index.takes, setup, self.session.condition
                )
        return self.session.update(event)

    def save(self, save: Save) -> TakeResult:
        slot, (tracks, verdict, *_), take = slot_of(save.prompt), save.take, None
        if slot.repetition != PRACTICE:
            take = self.store.save(slot, tracks, verdict, redo=save.prompt.why == "redo")
        return TakeResult(
            **slot._asdict(),
            prompt=save.prompt.id,
            id=take.id if take else None,
            path=take.path if take else None,
            start=next((timestamp(track.start) for track in tracks.values()), None),
            status=verdict.status,
            flags=verdict.flags,
            reasons=verdict.reasons,
            advice=verdict.advice,
            figures=verdict.figures,
        )
