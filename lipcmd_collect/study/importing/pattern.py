"""Reading a participant, a word and the rest from a file's path."""

import re
import unicodedata
from collections.abc import Callable, Iterator, Mapping
from functools import cache
from string import Formatter

from lipcmd_collect.errors import UsageError
from lipcmd_collect.names import suggest

FIELDS = ("participant", "word", "condition", "repetition", "session")
_EXAMPLE = 'An example: --pattern "{participant}/{word}_{repetition}.wav".'
_MAX_READINGS = 64  # Of one name. Two already make it ambiguous.

PathMatch = tuple[tuple[str, str], ...]  # Fields and their values.
FieldParser = Callable[[str], str | None]  # What a piece of a path stands for, if anything.
_Token = tuple[str, str | None]  # Fixed text, and the field after it. "" is `{}`.


class Pattern:
    """A regular expression would pick one reading of `good_bye_1` and hide that it had a choice."""

    def __init__(self, text: str) -> None:
        text = unicodedata.normalize("NFC", text).replace("\\", "/").removeprefix("./")
        try:
            parts = [list(Formatter().parse(part)) for part in text.strip("/").split("/")]
        except ValueError as error:
            raise UsageError(f"The pattern {text} is not valid: {error}.", _EXAMPLE) from None
        for fixed, name, form, _ in (token for part in parts for token in part):
            if form or "*" in fixed:
                raise UsageError(
                    f"The pattern cannot hold {f':{form}' if form else '*'}.",
                    f"Write {{}} for what does not matter. {_EXAMPLE}",
                )
            if name and name not in FIELDS:
                raise UsageError(f"The pattern has no field {{{name}}}.", suggest(name, FIELDS))
        self._parts = [tuple((fixed, name) for fixed, name, *_ in part) for part in parts]
        self.fields = {name for part in self._parts for _, name in part if name}
        if "word" not in self.fields:
            raise UsageError("The pattern needs the field {word}.", _EXAMPLE)

    def reader(self, meanings: Mapping[str, FieldParser]) -> Callable[[str], list[dict[str, str]]]:
        """Gives every way to read a path in which each field of `meanings` means something."""

        @cache  # Folders' and files' names repeat all through a dataset.
        def read_part(tokens: tuple[_Token, ...], text: str) -> list[PathMatch]:
            if not tokens:
                return [] if text else [()]
            fixed, name = tokens[0]
            if text[: len(fixed)].lower() != fixed.lower():
                return []
            if name is None:
                return read_part(tokens[1:], text[len(fixed) :])
            found: dict[PathMatch, None] = {}
            for piece, rest in _cuts(text[len(fixed) :], tokens):
                if tails := read_part(tokens[1:], rest):
                    if not name:
                        found |= dict.fromkeys(tails)
                    elif piece and (value := meanings.get(name, str)(piece)) is not None:
                        found |= dict.fromkeys(((name, value), *tail) for tail in tails)
            return list(found)[:_MAX_READINGS]

        def read(path: str) -> list[dict[str, str]]:
            names = unicodedata.normalize("NFC", path).split("/")
            readings: list[PathMatch] = [()] if len(names) == len(self._parts) else []
            for tokens, name in zip(self._parts, names, strict=False):
                joined = (each + more for each in readings for more in read_part(tokens, name))
                # A field that comes twice has to agree with itself.
                readings = [each for each in joined if len(set(each)) == len(dict(each))]
                del readings[_MAX_READINGS:]
            return [dict(each) for each in readings]

        return read


def _cuts(text: str, tokens: tuple[_Token, ...]) -> Iterator[tuple[str, str]]:
    """Each piece that the first token's field could take, with what would be left."""
    if len(tokens) == 1:
        yield text, ""
        return
    following = tokens[1][0].lower()
    for at in range(len(text) + 1):
        if text[at : at + len(following)].lower() == following:
            in_number = not following and re.fullmatch(r"\d\d", text[at - 1 : at + 1])
            if not (in_number and "repetition" in (tokens[0][1], tokens[1][1])):
                yield text[:at], text[at:]
