"""What the publisher says of a dataset, kept in `publishing/NAME.toml` for every release."""

import re
from pathlib import Path
from typing import Annotated

from pydantic import AfterValidator, AliasChoices, BaseModel, ConfigDict, Field, ValidationError

from lipcmd_collect.dataset.release import licences
from lipcmd_collect.dataset.release.licences import CHOICES, NONE, OWN, Licence
from lipcmd_collect.errors import DataError, UsageError
from lipcmd_collect.files.disk import read_text, write_durably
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
# contact = "Where to write with a question"
# citation = '''@misc{...}'''
# schemes = ["participants", "sizes"]
"""

SingleLine = Annotated[
    str, AfterValidator(lambda text: " ".join(re.findall(r"[^\s\0-\x1f\x7f-\x9f]+", text)))
]


class PublisherMetadata(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)

    licence: str = Field(NONE, validation_alias=AliasChoices("licence", "license"))
    title: SingleLine = ""
    authors: list[SingleLine] = []
    description: str = ""
    url: SingleLine = ""
    contact: SingleLine = ""
    citation: str = ""
    schemes: list[str] = []


def metadata_path(study: Study) -> Path:
    return study.root / "publishing" / f"{study.name}.toml"


def read_metadata(study: Study) -> PublisherMetadata:
    path = metadata_path(study)
    return _parse(path, read_text(path)) if path.exists() else PublisherMetadata()


def licence_of(study: Study, metadata: PublisherMetadata) -> Licence | None:
    choice = licences.choice_named(metadata.licence or NONE)
    if choice is None:
        raise DataError(*_unknown(metadata.licence, f"{metadata_path(study)}: "))
    if choice == OWN:
        return licences.own_licence(_own_terms(_terms_path(study)))
    return None if choice == NONE else licences.known_licence(choice)


def choose_licence(study: Study, typed: str) -> None:
    """Keep a licence's id, or the terms in a text file, for this release and those that follow."""
    choice = licences.choice_named(typed)
    if choice is None and Path(typed).is_file():
        choice = OWN
        write_durably(_terms_path(study), f"{_own_terms(Path(typed))}\n".encode())
    elif choice is None:
        raise UsageError(*_unknown(typed))
    elif choice == OWN:
        _own_terms(_terms_path(study))
    import tomlkit

    path = metadata_path(study)
    read_metadata(study)  # So that a mistake in the file is named.
    document = tomlkit.parse(read_text(path).replace("\xa0", " ") if path.exists() else _TEMPLATE)
    document["license" if "license" in document else "licence"] = choice
    write_durably(path, tomlkit.dumps(document).encode())


def _terms_path(study: Study) -> Path:
    return metadata_path(study).with_suffix(".licence.txt")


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
