"""Reading a study of format 1. Its files stay as they are, and are migrated as they are read.

Format 2 only adds keys to journals, so they need no migration.
"""

from collections.abc import Callable
from pathlib import PurePosixPath

from pydantic import BaseModel

from lipcmd_collect.files.versioned import Json


def participant_record(content: Json) -> Json:
    """A tombstone gave the paths of a person's sessions in other people's folders."""
    paths = map(PurePosixPath, content.get("copies", ()))
    return content | {"sessions": [path.stem for path in paths if path.suffix == ".jsonl"]}


def output(content: Json, provenance_of: Callable[[list[str]], BaseModel]) -> Json:
    """An output named the people that it was made from, as they were called at the time."""
    return content | {"made_from": provenance_of(content["participants"])}
