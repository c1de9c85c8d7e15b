"""Takes with the same samples. Only one copy counts, so none can be on both sides."""

from collections import Counter, defaultdict
from collections.abc import Container, Iterator
from dataclasses import dataclass, field

from lipcmd_collect.dataset.manifest import Row
from lipcmd_collect.names import counted

_MAX_NAMED = 10


@dataclass
class Duplicates:
    further: list[Row] = field(default_factory=list)  # Copies of a take that counts.
    disputed: list[list[Row]] = field(default_factory=list)  # They differ on the word or person.

    @property
    def paths(self) -> set[str]:
        return {row.path for rows in (self.further, *self.disputed) for row in rows}

    def notices(self) -> Iterator[str]:
        if self.further:
            named = ", ".join(row.id for row in self.further[:_MAX_NAMED])
            yield (
                f"Left out, with the same samples as a take that counts: "
                f"{counted(len(self.further), 'duplicate')}, such as {named}. "
                "`lipcmd-collect reject` puts their slots back on the schedule."
            )
        if self.disputed:
            yield (
                f"Left out, as its duplicates differ on the word or the person: "
                f"{counted(len(self.disputed), 'recording')}. `lipcmd-collect reject` the wrong "
                "takes, or their session."
            )
        for rows in self.disputed[:_MAX_NAMED]:
            yield "  " + " = ".join(
                f"{r.id} ({r.participant}, {r.word})" for r in rows[:_MAX_NAMED]
            )


def find_duplicates(current: list[Row], others: list[Row], restored: Container[str]) -> Duplicates:
    """`others` are usable, but not current. `restored` has the ids of takes that a person chose."""
    counts = Counter([row.sha256 for row in (*current, *others)])
    groups: dict[str, list[Row]] = defaultdict(list)
    for row in (*current, *others):
        if counts[row.sha256] > 1:
            groups[row.sha256].append(row)
    found, paths = Duplicates(), {row.path for row in current} if groups else set()
    for rows in groups.values():
        chosen = [row for row in rows if row.id in restored] or rows
        labels = {(row.participant, row.word) for row in chosen}
        # The one that came first goes on counting, so that a second import changes no release.
        counting = sorted(
            (row for row in rows if row.path in paths),
            key=lambda row: ((row.participant, row.word) not in labels, "duplicate" in row.flags),
        )
        if counting and len(labels) > 1:
            found.disputed.append(rows)
        elif counting:
            first_counts = (counting[0].participant, counting[0].word) in labels
            found.further += counting[1:] if first_counts else counting
    return found
