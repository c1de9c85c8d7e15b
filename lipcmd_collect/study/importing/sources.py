"""Finding the files of a folder, and what each one's path says of it."""

import os
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from lipcmd_collect.errors import UsageError
from lipcmd_collect.files.disk import is_system_file
from lipcmd_collect.names import name_matcher, name_problem, normalise_text, suggest
from lipcmd_collect.study.folder import Study
from lipcmd_collect.study.importing.pattern import FieldParser, Pattern

_MAX_SUGGESTIONS = 200  # Each is a search of all the words.


@dataclass(frozen=True)
class PathOptions:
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
class SourceListing:
    files: list[SourceFile] = field(default_factory=list)  # In natural order.
    left_out: list[LeftOut] = field(default_factory=list)
    unknown_words: Counter[str] = field(default_factory=Counter)
    counts_from_zero: bool = False


def list_sources(study: Study, folder: Path, options: PathOptions) -> SourceListing:
    pattern = Pattern(options.pattern)
    given = _fixed_fields(study, pattern, options)
    meanings = _field_parsers(study, options.aliases)
    read, read_loosely = pattern.reader(meanings), pattern.reader({"repetition": _number})
    listing, explain = SourceListing(), _MismatchExplainer(study, meanings)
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


def _fixed_fields(study: Study, pattern: Pattern, options: PathOptions) -> dict[str, str]:
    """The values of the fields that the pattern lacks."""
    given = {"participant": options.participant, "condition": options.condition}
    conditions = study.protocol.conditions
    for name, value in given.items():
        if value and name in pattern.fields:
            raise UsageError(f"Both the pattern and --{name} give the {name}.", "Keep one of them.")
    if not options.condition and len(conditions) == 1:
        given["condition"] = next(iter(conditions))
    for name, value in given.items():
        if not value and name not in pattern.fields:
            raise UsageError(
                f"Nothing gives the {name}.", f"Put {{{name}}} in the pattern, or give --{name}."
            )
    if options.condition:
        study.protocol.require_condition(options.condition)
    if options.participant and (fault := name_problem(options.participant)):
        raise UsageError(f"{options.participant!r} cannot be a participant's id.", fault)
    return {name: value for name, value in given.items() if value}


def _field_parsers(study: Study, typed_aliases: Mapping[str, str]) -> dict[str, FieldParser]:
    aliases = {
        normalise_text(piece): normalise_text(meant) for piece, meant in typed_aliases.items()
    }

    def one_of(names: Iterable[str]) -> FieldParser:
        match = name_matcher(names)
        return lambda piece: match(aliases.get(piece) or piece)

    return {
        "participant": lambda piece: None if name_problem(id := aliases.get(piece, piece)) else id,
        "word": one_of(study.protocol.labels),
        "condition": one_of(study.protocol.conditions),
        "repetition": _number,
    }


def _number(piece: str) -> str | None:
    return str(int(piece)) if re.fullmatch(r"[0-9]{1,18}", piece) else None


def _natural(path: str) -> tuple[list[str], str]:
    """`2` comes before `10`, and `take` before `take2`."""
    padded = re.sub(r"[0-9]+", lambda digits: digits[0].zfill(20), path.casefold())
    return re.split(r"[/.]", padded), path


def _walk(study: Study, folder: Path, listing: SourceListing, under: str = "") -> Iterator[str]:
    try:
        with os.scandir(folder / under) as found:
            entries = sorted(found, key=lambda entry: entry.name)
    except OSError as error:
        listing.left_out.append(LeftOut(under, f"The folder cannot be read: {error.strerror}."))
        return
    for entry in entries:
        path, reason = under + entry.name, None
        if is_system_file(entry.name) or entry.name == "__MACOSX":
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


class _MismatchExplainer:
    """Says why a path has no reading."""

    def __init__(self, study: Study, meanings: Mapping[str, FieldParser]) -> None:
        self._study = study
        self._meanings = meanings
        self._reasons: dict[tuple[str, str], str] = {}

    def __call__(self, loose_readings: list[dict[str, str]], listing: SourceListing) -> str:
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
        near = suggest(piece, known) if len(self._reasons) < _MAX_SUGGESTIONS else ""
        near = near if near.startswith("Did") or name == "condition" else ""
        return f'"{self._study.name}" has no {name} "{piece}". {near}'.strip()
