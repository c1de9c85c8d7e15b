"""A controller with no screen: hands-free, until the schedule is done."""

from collections.abc import AsyncIterator, Sequence
from dataclasses import dataclass

from lipcmd_collect import wire
from lipcmd_collect.controller.client import Client, Disconnected
from lipcmd_collect.errors import DataError, DeviceError, LinkError, LipcmdError, UsageError

RECONNECT_SECONDS = 10  # For a recorder that has gone away.
_NO_BEEP = (
    "With no audio there is no beep. The cue is the word turning green, in a terminal or on the "
    "participant's page."
)


@dataclass(frozen=True)
class Notice:
    """A warning, or why nothing is being recorded."""

    text: str


HeadlessEvent = wire.Prompt | wire.Cue | wire.TakeResult | wire.Progress | Notice | Disconnected


class HeadlessController:
    """Decides what to send. `run` moves the messages."""

    def __init__(self, participant: str | None, condition: str | None, takes: int | None) -> None:
        self._participant = participant
        self._condition = condition
        self._takes = takes
        self._session: str | None = None
        self._opening = False
        self._may_open = True  # At the start, and since the recorder may have been restarted.
        self._found_open: str | None = None  # A session that was there before ours.
        self._started: str | None = None
        self._reported: set[str] = set()
        self._reconnected = False
        self._noticed: tuple[str, ...] = ()

    async def run(self, client: Client) -> AsyncIterator[HeadlessEvent]:
        """Yields each prompt before it is started, each take once, and the progress at the end.

        Where there is no beep, it also yields the cue that takes its place.
        """
        async for event in client.events(RECONNECT_SECONDS):
            if isinstance(event, Disconnected):
                self._opening, self._reconnected, self._may_open = False, True, True
                yield event
            elif isinstance(event, wire.ErrorEvent) and event.code != "stale":
                raise (UsageError if event.code == "refused" else DataError)(
                    event.cause, event.remedy
                )
            elif isinstance(event, wire.TakeEvent):
                for take in self._unreported([event.take]):
                    yield take
            elif isinstance(event, wire.State):
                ours = self._is_ours(event)
                # Acknowledgements that were sent while the link was down.
                for take in self._unreported(event.recent if ours else []):
                    yield take
                for notice in self._notices(event):
                    yield notice
                if ours and event.phase == "speak" and "audio" not in event.signals:
                    yield event.cue
                if ours and self._finished(event):
                    await client.send(wire.SimpleInstruction(type="close"))
                    if fault := _fault(event):
                        raise fault
                    yield event.progress
                    return
                if instruction := self._answer(event, ours=ours):
                    if isinstance(instruction, wire.Start):
                        yield instruction.prompt
                    await client.send(instruction)

    def _is_ours(self, state: wire.State) -> bool:
        new = state.session != self._found_open and state.participant == self._participant
        if self._opening and new:
            self._opening, self._session = False, state.session
        return state.session is not None and state.session == self._session

    def _unreported(self, takes: Sequence[wire.TakeResult]) -> list[wire.TakeResult]:
        ours = (take for take in takes if take.id and take.id.startswith(f"{self._session}."))
        fresh = [take for take in ours if take.prompt not in self._reported]
        self._reported.update(take.prompt for take in fresh)
        return fresh

    def _notices(self, state: wire.State) -> list[Notice]:
        """Each once, for as long as it holds."""
        texts = [f"Warning: {warning}" for warning in state.warnings]
        if "audio" not in state.signals and not state.simulated:
            texts.append(_NO_BEEP)
        if state.phase == "waiting":
            texts.append(state.message)
        if _paused_by_hand(state):
            texts.append("Paused from the participant's page. Go on from there.")
        before, self._noticed = self._noticed, tuple(texts)
        return [Notice(text) for text in texts if text and text not in before]

    def _finished(self, state: wire.State) -> bool:
        enough = self._takes is not None and len(self._reported) >= self._takes
        return enough or state.phase == "done" or _fault(state) is not None

    def _answer(self, state: wire.State, *, ours: bool) -> wire.Instruction | None:
        reconnected, self._reconnected = self._reconnected, False
        if reconnected:
            self._started = None
        if not state.controlling:
            if reconnected:  # The recorder has yet to notice that our old connection is dead.
                self._reconnected = True
                return wire.SimpleInstruction(type="control")
            raise LinkError("Another controller is in charge of this recorder.", "Close it first.")
        if not ours:
            return self._open(state)
        self._may_open = False
        if state.phase == "paused" and not _paused_by_hand(state):
            return wire.Resume(pause=state.pause)
        if state.phase == "prompt" and state.prompt and state.prompt.id != self._started:
            self._started = state.prompt.id
            return wire.Start(prompt=state.prompt, hands_free=True)
        return None

    def _open(self, state: wire.State) -> wire.Open | None:
        if self._opening:
            return None
        # Somebody else may be in the chair by now, and must not be recorded under our id.
        if not self._may_open or (
            self._session and state.participant not in (None, self._participant)
        ):
            raise LinkError(
                "The session was ended from another controller.",
                "Check who is being recorded, and run this again.",
            )
        if state.phase in ("ready", "speak", "saving"):
            return None  # An earlier controller's take is worth finishing.
        self._participant = self._participant or state.participant
        if not self._participant:
            raise UsageError("A headless session needs a participant.", "Give --participant ID.")
        self._opening, self._found_open = True, state.session
        return wire.Open(participant=self._participant, condition=self._condition)


def _paused_by_hand(state: wire.State) -> bool:
    return state.pause is not None and state.pause.kind == "person"


def _fault(state: wire.State) -> LipcmdError | None:
    if state.pause and state.pause.kind == "fault":
        return DeviceError(state.pause.cause, state.pause.remedy)
    return None
