"""What a controller has seen done, for when it ends."""

from collections import defaultdict

from lipcmd_collect import wire
from lipcmd_collect.names import takes_text


class RunSummary:
    def __init__(self) -> None:
        self._latest: dict[str, wire.State] = {}  # By participant.
        # By participant, when each began. A take that is given another word is still one.
        self._takes: dict[str | None, set[str | None]] = defaultdict(set)
        self._participant: str | None = None

    def add(self, event: object) -> None:
        if isinstance(event, wire.State) and event.participant:
            self._participant = event.participant
            self._latest[event.participant] = event
        elif isinstance(event, wire.TakeEvent) and event.take.id and not event.take.reasons:
            self._takes[self._participant].add(event.take.start)

    def lines(self) -> list[str]:
        lines = []
        for participant, state in self._latest.items():
            takes = takes_text(len(self._takes[participant]), state.simulated)
            filled, total = state.progress.filled, state.progress.total
            lines.append(f"{participant}: {takes} saved. {filled:,} of {total:,} slots are filled.")
        return lines or ["Nothing was recorded."]

    @property
    def progress(self) -> list[wire.Progress]:
        return [state.progress for state in self._latest.values()]
