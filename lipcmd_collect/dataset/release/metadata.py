"""What the publisher says of a dataset, kept in `publishing/NAME.toml` for every release."""

import datetime
import re
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, AliasChoices, BaseModel, ConfigDict, Field, ValidationError

from lipcmd_collect.dataset.release import licences
from lipcmd_collect.dataset.release.licences import CHOICES, NONE, OWN, Licence
from lipcmd_collect.errors import DataError, UsageError
from lipcmd_collect.files.disk import read_text, write_durably
from lipcmd_collect.files.table_input import column_name
from lipcmd_collect.files.toml_input import describe_error, parse_toml
from lipcmd_collect.names import suggest
from lipcmd_collect.study.folder import Study

_TEMPLATE = """\
# For the data card of each release. Every key is optional, and comments are not published.

licence = "none"
# title = "The dataset's name, as others should write it"
# authors = ["Family, Given"]
# description = "Anything more that users should know: the room, the devices, the ethics approval."
# url = "https://doi.org/..."
# date = 2030-01-31  # Of publication. Default: the month of the newest take.
# contact = "Where to write with a question"
# citation = '''@misc{...}'''
# schemes = ["participants", "sizes"]
# attributes = ["age"]
"""

SingleLine = Annotated[
    str, AfterValidator(lambda text: " ".join(re.findall(r"[^\s\0-\x1f\x7f-\x9f]+", text)))
]


class PublisherMetadata(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, defer_build=True)

    licence: str = Field(NONE, validation_alias=AliasChoices("licence", "license"))
    title: SingleLine = ""
    authors: list[SingleLine] = []
    description: str = ""
    url: SingleLine = ""
    date: datetime.date | None = None
    contact: SingleLine = ""
    citation: str = ""
    schemes: list[str] = []
    attributes: list[Annotated[str, AfterValidator(column_name)]] = []  # No others are published.
    flagged: Literal["default", "drop", "keep"] = "default"


@dataclass(frozen=True)
class Publishing:
    """What the publisher has chosen. New choices are stored only once a split has succeeded."""

    path: Path
    metadata: PublisherMetadata
    _new: dict[str, str] = field(default_factory=dict)
    _new_terms: str = ""

    @classmethod
    def read(cls, study: Study) -> Self:
        path = study.root / "publishing" / f"{study.name}.toml"
        return cls(path, _parse(path, read_text(path)) if path.exists() else PublisherMetadata())

    def with_licence(self, typed: str) -> Self:
        """A licence's id, or a text file of terms."""
        if choice := licences.choice_named(typed):
            chosen = self._with(licence=choice)
            chosen.licence()
            return chosen
        if not Path(typed).is_file():
            raise UsageError(*_unknown(typed))
        return replace(self._with(licence=OWN), _new_terms=_own_terms(Path(typed)))

    def with_flagged(self, *, drop: bool | None, keep: bool | None) -> Self:
        """None leaves that choice as it is, and False takes it back."""
        if drop and keep:
            raise UsageError("Flagged takes cannot be both dropped and kept.", "Choose one.")
        if drop or keep:
            return self._with(flagged="drop" if drop else "keep")
        taken_back = {"drop": drop, "keep": keep}.get(self.metadata.flagged) is False
        return self._with(flagged="default") if taken_back else self

    def licence(self) -> Licence | None:
        choice = licences.choice_named(self.metadata.licence or NONE)
        if choice is None:
            raise DataError(*_unknown(self.metadata.licence, f"{self.path}: "))
        if choice == OWN:
            return licences.own_licence(self._new_terms or _own_terms(self._terms_path))
        return None if choice == NONE else licences.known_licence(choice)

    def store(self) -> None:
        if not self._new:
            return
        import tomlkit

        if self._new_terms:
            write_durably(self._terms_path, f"{self._new_terms}\n".encode())
        text = read_text(self.path).replace("\xa0", " ") if self.path.exists() else _TEMPLATE
        document = tomlkit.parse(text)
        for key, value in self._new.items():
            document["license" if key == "licence" and "license" in document else key] = value
        write_durably(self.path, tomlkit.dumps(document).encode())

    def _with(self, **new: str) -> Self:
        return replace(self, metadata=self.metadata.model_copy(update=new), _new=self._new | new)

    @property
    def _terms_path(self) -> Path:
        return self.path.with_suffix(".licence.txt")


def _own_terms(path: Path) -> str:
    if text := path.is_file() and read_text(path).strip():
        return text
    raise DataError(f"{path} holds no terms.", "Give them as text: `split --licence FILE`.")


def _unknown(typed: str, place: str = "") -> tuple[str, str]:
    return (
        f'{place}"{typed}" is not a licence that is known here. {suggest(typed, CHOICES)}',
        "For any other terms, give their text: `lipcmd-collect split --licence FILE`.",
    )


def _parse(path: Path, text: str) -> PublisherMetadata:
    try:
        return PublisherMetadata.model_validate(parse_toml(path, text))
    except ValidationError as error:
        faults = "\n".join(
            f"{path}: {describe_error(fault, _key_hint)}" for fault in error.errors()
        )
        raise DataError(faults, "Correct the file, then try again.") from None


def _key_hint(key: str) -> str:
    twice = "There is a licence too. Keep one."
    return twice if key == "license" else suggest(key, PublisherMetadata.model_fields)
