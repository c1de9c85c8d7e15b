"""What a controller has seen done, for when it ends."""

from collections import Counter

from lipcmd_collect import wire
from lipcmd_collect.names import counted


class RunSummary:
    def __init__(self) -> None:
        self._latest: dict[str, wire.State] = {}  # By participant.
        self._takes: Counter[str | None] = Counter()
        self._participant: str | None = None

    def add(self, event: object) -> None:
        if isinstance(event, wire.State) and event.participant:
            self._participant = event.participant
            self._latest[event.participant] = event
        elif isinstance(event, wire.TakeEvent) and event.take.id:
            self._takes[self._participant] += event.take.status == "accepted"

    def lines(self) -> list[str]:
        lines = []
        for participant, state in self._latest.items():
            takes = counted(
                self._takes[participant], "simulated take" if state.simulated else "take"
            )
            filled, total = state.progress.filled, state.progress.total
            lines.append(f"{participant}: {takes} saved. {filled:,} of {total:,} slots are filled.")
        return lines or ["Nothing was recorded."]

    @property
    def progress(self) -> list[wire.Progress]:
        return [state.progress for state in self._latest.values()]
