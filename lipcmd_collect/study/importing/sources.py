"""Finding the files of a folder, and what each one's path says of it."""

import os
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import NamedTuple

from lipcmd_collect.errors import UsageError, suggest
from lipcmd_collect.files.disk import is_litter
from lipcmd_collect.names import name_fault
from lipcmd_collect.protocol.model import tidy_word
from lipcmd_collect.study.folder import Study
from lipcmd_collect.study.importing.pattern import Meaning, Pattern

_MOST_SUGGESTIONS = 200  # Each is a search of all the words.


@dataclass(frozen=True)
class Naming:
    """How to read the paths."""

    pattern: str
    participant: str | None = None
    condition: str | None = None
    aliases: Mapping[str, str] = field(default_factory=dict)  # A piece of a path, and its meaning.


class SourceFile(NamedTuple):
    path: str  # Under the folder, with `/`.
    participant: str
    word: str
    condition: str
    repetition: int | None
    session: str

    @property
    def storable_path(self) -> str:
        """On Linux a name need not be valid text."""
        return self.path.encode(errors="replace").decode()


class LeftOut(NamedTuple):
    path: str
    reason: str


@dataclass
class Listing:
    files: list[SourceFile] = field(default_factory=list)  # In natural order.
    left_out: list[LeftOut] = field(default_factory=list)
    unknown_words: Counter[str] = field(default_factory=Counter)
    counts_from_zero: bool = False


def list_sources(study: Study, folder: Path, naming: Naming) -> Listing:
    pattern = Pattern(naming.pattern)
    given = _stand_ins(study, pattern, naming)
    meanings = _meanings(study, naming.aliases)
    read, read_loosely = pattern.reader(meanings), pattern.reader({"repetition": _number})
    listing, explain = Listing(), _Explainer(study, meanings)
    for path in sorted(_walk(study, folder, listing), key=_natural):
        if len(readings := read(path)) == 1:
            fields = given | readings[0]
            repetition = int(fields["repetition"]) if "repetition" in fields else None
            listing.counts_from_zero |= repetition == 0
            who, word, condition = fields["participant"], fields["word"], fields["condition"]
            session = fields.get("session", "")
            listing.files.append(SourceFile(path, who, word, condition, repetition, session))
        else:
            reason = _ambiguity(readings) if readings else explain(read_loosely(path), listing)
            listing.left_out.append(LeftOut(path, reason))
    if listing.counts_from_zero:
        listing.files = [f._replace(repetition=(f.repetition or 0) + 1) for f in listing.files]
    return listing


def _stand_ins(study: Study, pattern: Pattern, naming: Naming) -> dict[str, str]:
    """The values of the fields that the pattern lacks."""
    given = {"participant": naming.participant, "condition": naming.condition}
    conditions = study.protocol.conditions
    for name, value in given.items():
        if value and name in pattern.fields:
            raise UsageError(f"Both the pattern and --{name} give the {name}.", "Keep one of them.")
    if not naming.condition and len(conditions) == 1:
        given["condition"] = next(iter(conditions))
    for name, value in given.items():
        if not value and name not in pattern.fields:
            raise UsageError(
                f"Nothing gives the {name}.", f"Put {{{name}}} in the pattern, or give --{name}."
            )
    if naming.condition:
        study.protocol.need_condition(naming.condition)
    if naming.participant and (fault := name_fault(naming.participant)):
        raise UsageError(f"{naming.participant!r} cannot be a participant's id.", fault)
    return {name: value for name, value in given.items() if value}


def _meanings(study: Study, typed_aliases: Mapping[str, str]) -> dict[str, Meaning]:
    aliases = {tidy_word(piece): tidy_word(meant) for piece, meant in typed_aliases.items()}

    def one_of(names: Iterable[str]) -> Meaning:
        exact = set(names)
        counts = Counter(map(_loose, exact))
        near = {_loose(name): name for name in exact if counts[_loose(name)] == 1}

        @cache
        def meaning(piece: str) -> str | None:
            name = aliases.get(piece, piece)
            return name if name in exact else near.get(_loose(name))

        return meaning

    return {
        "participant": lambda piece: None if name_fault(id := aliases.get(piece, piece)) else id,
        "word": one_of(study.protocol.labels),
        "condition": one_of(study.protocol.conditions),
        "repetition": _number,
    }


def _loose(name: str) -> str:
    """File names spell `good bye` as `Good_Bye` or `good-bye`."""
    return re.sub(r"[\s_-]+", " ", name.casefold())


def _number(piece: str) -> str | None:
    return str(int(piece)) if re.fullmatch(r"[0-9]{1,18}", piece) else None


def _natural(path: str) -> tuple[list[str], str]:
    """`2` comes before `10`, and `take` before `take2`."""
    padded = re.sub(r"[0-9]+", lambda digits: digits[0].zfill(20), path.casefold())
    return re.split(r"[/.]", padded), path


def _walk(study: Study, folder: Path, listing: Listing, under: str = "") -> Iterator[str]:
    try:
        with os.scandir(folder / under) as found:
            entries = sorted(found, key=lambda entry: entry.name)
    except OSError as error:
        listing.left_out.append(LeftOut(under, f"The folder cannot be read: {error.strerror}."))
        return
    for entry in entries:
        path, reason = under + entry.name, None
        if is_litter(entry.name) or entry.name == "__MACOSX":
            reason = "Hidden, or left by an operating system."
        elif entry.is_file():
            yield path
        elif not entry.is_dir():
            reason = "Not a plain file."
        elif (real := Path(entry.path).resolve()) == study.recordings.resolve():
            reason = "This is the study's own folder."
        elif any(up.resolve() == real for up in (folder / path).parents):
            reason = "A link to a folder that holds it."
        else:
            yield from _walk(study, folder, listing, f"{path}/")
        if reason:
            listing.left_out.append(LeftOut(path, reason))


def _ambiguity(readings: list[dict[str, str]]) -> str:
    first, second = readings[:2]
    name = next(name for name in first if first[name] != second[name])
    return (
        f'The {name} could be "{first[name]}" or "{second[name]}". Give a pattern that tells '
        "them apart."
    )


class _Explainer:
    """Says why a path has no reading."""

    def __init__(self, study: Study, meanings: Mapping[str, Meaning]) -> None:
        self._study = study
        self._meanings = meanings
        self._reasons: dict[tuple[str, str], str] = {}

    def __call__(self, loose_readings: list[dict[str, str]], listing: Listing) -> str:
        unknown = [
            [(name, piece) for name, piece in each.items() if not self._means(name, piece)]
            for each in loose_readings
        ]
        if not (nearest := min(unknown, key=len, default=[])):
            return "Its path does not match the pattern."
        listing.unknown_words.update(piece for name, piece in nearest if name == "word")
        if nearest[0] not in self._reasons:
            self._reasons[nearest[0]] = self._reason(*nearest[0])
        return self._reasons[nearest[0]]

    def _means(self, name: str, piece: str) -> bool:
        return self._meanings.get(name, str)(piece) is not None

    def _reason(self, name: str, piece: str) -> str:
        if name == "participant":
            return f'"{piece}" cannot be a participant\'s id. Give one: --alias "{piece}=p01".'
        protocol = self._study.protocol
        known = protocol.labels if name == "word" else protocol.conditions
        near = suggest(piece, known) if len(self._reasons) < _MOST_SUGGESTIONS else ""
        near = near if near.startswith("Did") or name == "condition" else ""
        return f'"{self._study.name}" has no {name} "{piece}". {near}'.strip()
