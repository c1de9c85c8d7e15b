"""What a piece of a path, or a table's cell, means in the protocol."""

import re
from collections.abc import Collection, Iterable, Iterator, Mapping
from itertools import count

from lipcmd_collect.errors import UsageError
from lipcmd_collect.names import name_matcher, name_problem, normalise_text, suggest
from lipcmd_collect.study.folder import Study
from lipcmd_collect.study.importing.pattern import FieldParser
from lipcmd_collect.study.importing.sources import PathOptions, SourceFile, SourceListing
from lipcmd_collect.study.participants.enrolment import participants

_MAX_SUGGESTIONS = 200  # Each is a search of all the words.


class Fields:
    """`present` are those that the pattern or the table has."""

    def __init__(self, study: Study, options: PathOptions, present: Collection[str]) -> None:
        self._study = study
        self._given = _fixed_fields(study, options, present)
        self.meanings = _field_parsers(study, options.aliases)
        self._reasons: dict[tuple[str, str], str] = {}
        self._free_ids = _free_ids(study, options.aliases.values())

    def source(self, path: str, values: Mapping[str, str]) -> SourceFile:
        """`values` are what `meanings` gave."""
        fields = {**self._given, **values}
        repetition = int(fields["repetition"]) if "repetition" in fields else None
        who, word, condition = fields["participant"], fields["word"], fields["condition"]
        return SourceFile(path, who, word, condition, repetition, fields.get("session", ""))

    def explain(self, readings: Iterable[Mapping[str, str]], listing: SourceListing) -> str | None:
        """What means nothing, in the reading that has the least of that."""
        unknown = [
            [(name, piece) for name, piece in each.items() if self.meaning(name, piece) is None]
            for each in readings
        ]
        if not (nearest := min(unknown, key=len, default=[])):
            return None
        listing.unknown_words.update(piece for name, piece in nearest if name == "word")
        if nearest[0] not in self._reasons:
            self._reasons[nearest[0]] = self._reason(*nearest[0])
        return self._reasons[nearest[0]]

    def meaning(self, name: str, piece: str) -> str | None:
        return self.meanings.get(name, str)(piece)

    def _reason(self, name: str, piece: str) -> str:
        if name == "participant":
            alias = f'--alias "{piece}={next(self._free_ids)}"'
            return f'"{piece}" cannot be a participant\'s id. Give theirs, or a new one: {alias}.'
        if name == "repetition":
            return f'The repetition "{piece}" is no whole number.'
        protocol = self._study.protocol
        known = protocol.labels if name == "word" else protocol.conditions
        near = suggest(piece, known) if len(self._reasons) < _MAX_SUGGESTIONS else ""
        near = near if near.startswith("Did") or name == "condition" else ""
        return f'"{self._study.name}" has no {name} "{piece}". {near}'.strip()


def _free_ids(study: Study, given: Iterable[str]) -> Iterator[str]:
    """To propose. Someone else's would give that person the takes."""
    taken = {id.lower() for id in (*given, *(each.id for each in participants(study)))}
    yield from (id for number in count(1) if (id := f"new{number:02}") not in taken)


def _fixed_fields(study: Study, options: PathOptions, present: Collection[str]) -> dict[str, str]:
    """The values of the fields that are not `present`."""
    given = {"participant": options.participant, "condition": options.condition}
    conditions, giver = study.protocol.conditions, "table" if options.table else "pattern"
    for name, value in given.items():
        if value and name in present:
            raise UsageError(f"Both the {giver} and --{name} give the {name}.", "Keep one of them.")
    if not options.condition and len(conditions) == 1:
        given["condition"] = next(iter(conditions))
    for name, value in given.items():
        if not value and name not in present:
            field = f'a column "{name}"' if options.table else f"{{{name}}}"
            raise UsageError(
                f"Nothing gives the {name}.", f"Put {field} in the {giver}, or give --{name}."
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
        "repetition": whole_number,
    }


def whole_number(piece: str) -> str | None:
    return str(int(piece)) if re.fullmatch(r"[0-9]{1,18}", piece) else None
