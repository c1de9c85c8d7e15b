"""Participants' attributes, in groups too large to point to a person."""

import math
from collections import Counter
from collections.abc import Iterable, Sequence

from lipcmd_collect.protocol.model import Attributes

# The fewest people in a group that is shown. Counts are given in steps of as many, or two
# releases that differ by one person would tell that person's attributes.
SMALLEST_GROUP = 5


def aggregate(
    people: Sequence[Attributes], keys: Iterable[str]
) -> dict[str, list[tuple[str, str]]]:
    """For each of `keys`, its groups and their sizes, such as ("20 to under 30", "5-9")."""
    shown = {}
    for key in sorted(keys):
        if groups := _groups([person[key] for person in people if person.get(key, "") != ""]):
            shown[key] = [(name, _size(count)) for name, count in groups.items()]
    return shown


def _groups(values: Sequence[object]) -> dict[str, int]:
    numbers = [number for value in values if (number := _number(value)) is not None]
    texts = Counter(_text(value) for value in values if _number(value) is None)
    return _bands(numbers) | _large(dict(sorted(texts.items())))


def _bands(numbers: list[float]) -> dict[str, int]:
    """The narrowest round bands that place at least half of the people."""
    spread = (max(numbers) - min(numbers) if numbers else 0) or 1
    for factor in (0.5, 1, 2, 5, 10):
        width = factor * 10 ** math.floor(math.log10(spread))
        counts = Counter(math.floor(round(number / width, 6)) for number in numbers)
        bands = _large(
            {
                f"{at * width:.12g} to under {(at + 1) * width:.12g}": counts[at]
                for at in sorted(counts)
            }
        )
        if 2 * sum(bands.values()) >= len(numbers):
            return bands
    return {}


def _large(counts: dict[str, int]) -> dict[str, int]:
    return {name: count for name, count in counts.items() if count >= SMALLEST_GROUP}


def _size(count: int) -> str:
    least = count - count % SMALLEST_GROUP
    return f"{least}-{least + SMALLEST_GROUP - 1}"


def _number(value: object) -> float | None:
    """A roster's cells may be text, even where they hold numbers."""
    try:
        number = float(str(value))
    except ValueError:
        return None
    return number if number == 0 or 1e-9 < abs(number) < 1e15 else None


def _text(value: object) -> str:
    return " ".join(str(value).split()).casefold()
