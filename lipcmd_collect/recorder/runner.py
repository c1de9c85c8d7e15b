"""Joining a session to its store and its end: what the daemon and `simulate` have in common."""

from typing import Self

from lipcmd_collect.devices.base import AudioDevice
from lipcmd_collect.errors import DeviceError, UsageError
from lipcmd_collect.protocol.model import Protocol
from lipcmd_collect.recorder.effects import Beep, Effect, Save, Settled
from lipcmd_collect.recorder.schedule import PromptQueue, schedule
from lipcmd_collect.recorder.session import Session
from lipcmd_collect.recorder.setup_changes import setup_warnings
from lipcmd_collect.signals.acoustic.beep import beep
from lipcmd_collect.signals.acoustic.stimulus import tone_loop
from lipcmd_collect.study.folder import Study
from lipcmd_collect.study.records import DeviceInfo, Setup
from lipcmd_collect.study.store import SessionStore
from lipcmd_collect.wire import Open, TakeResult


def require_fast_enough(device: DeviceInfo, protocol: Protocol) -> None:
    if device.rate <= 2 * protocol.tone.frequency_hz:
        raise DeviceError(
            f'"{device.name}" runs at {device.rate} Hz, too low a rate for a tone of '
            f"{protocol.tone.frequency_hz} Hz.",
            "Give --device-rate 48000, or use another device. Bluetooth cannot carry the tone.",
        )


class SessionRunner:
    """Holds the participant's folder until it is closed."""

    def __init__(self, study: Study, end: AudioDevice, request: Open) -> None:
        self.participant = request.participant
        self._protocol = protocol = study.protocol
        self._end = end
        self._device: DeviceInfo | None = None
        self._tone_on = False
        self.warnings: tuple[str, ...] = ()
        self.failure = ""  # Why the take that is held was not saved.
        slots = schedule(protocol, request.participant, request.condition)
        self.store = SessionStore(study, request.participant, simulated=end.simulated)
        try:
            filled = self.store.index.current(simulated=end.simulated)
            practice_takes = protocol.session.practice_takes if request.guided and not filled else 0
            queue = PromptQueue(slots, filled, practice_takes)
            if len(queue.conditions) > 1 and not (request.guided or end.simulated):
                raise UsageError(
                    "A session with nobody to change the set-up can record only one condition.",
                    f"Name it with --condition: {', '.join(queue.conditions)}.",
                )
            self.store.require_room_for(len(queue))
        except BaseException:
            self.store.close()
            raise
        self.session = Session(self.store.head.session, protocol, queue, guided=request.guided)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._end.loop(None)
        self.store.close()

    def attach(self, device: DeviceInfo) -> None:
        self._device, self._tone_on = device, False
        self.session.attach(device.rate, self._end.other_rates)

    def carry_out(self, effect: Effect | None) -> Save | None:
        """Do what the session asks of the end. A take is handed on, since saving it blocks."""
        if self._device and self._tone_on != self.session.wants_tone:
            self._tone_on = self.session.wants_tone
            tone, rate = self._protocol.tone, self._device.rate
            self._end.loop(
                tone_loop(rate, tone.frequency_hz, tone.level_dbfs) if self._tone_on else None
            )
        if self._device and isinstance(effect, Beep):
            attributes = self._protocol.conditions[effect.slot.condition].attributes
            self._end.on_prompt(self.participant, effect.slot.word, attributes)
            self._end.play(beep(self._device.rate))
        elif self._device and isinstance(effect, Settled):
            self.store.setup = Setup(device=self._device, figures=effect.figures)
            if not self._end.simulated:
                earlier = self.store.index.takes
                self.warnings = setup_warnings(earlier, self.store.setup, self.session.condition)
        return effect if isinstance(effect, Save) else None

    def save(self, save: Save) -> TakeResult:
        verdict = save.verdict
        take = (
            None
            if save.practice
            else self.store.save(save.slot, save.samples, verdict, redo=save.redo)
        )
        return TakeResult(
            **save.slot._asdict(),
            prompt=save.prompt_id,
            id=take.id if take else None,
            path=take.path if take else None,
            status="accepted" if verdict.accepted else "rejected",
            flags=verdict.flags,
            reasons=verdict.reasons,
            advice=verdict.advice,
            figures=verdict.figures,
        )
