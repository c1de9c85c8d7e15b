"""Reading a study of format 1. Its files stay as they are, and are migrated as they are read."""

from collections import Counter
from collections.abc import Callable, Mapping
from pathlib import PurePosixPath

from pydantic import BaseModel

from lipcmd_collect.files.versioned import Json
from lipcmd_collect.study.records import Consent


def session_head(content: Json) -> Json:
    """Its takes filled their slots even if nothing moved, and they still do."""
    return content | {"first_format": 1}


def participant_record(content: Json) -> Json:
    """A tombstone gave the paths of a person's sessions in other people's folders. An import did
    not record a new consent, but from the tombstone's time on it needed one."""
    paths = map(PurePosixPath, content.get("copies", ()))
    sessions = [path.stem for path in paths if path.suffix == ".jsonl"]
    return content | {"sessions": sessions, "new_consent_from": content.get("time")}


def output(content: Json, provenance_of: Callable[[list[str]], BaseModel]) -> Json:
    """An output named the people that it was made from, as they were called at the time."""
    return content | {"made_from": provenance_of(content["participants"]), "sides_stored": False}


def replaced_consents(consents: Mapping[str, Consent]) -> set[str]:
    """Consents had only serials. From one that two stations both used, their order is unknown."""
    serials = {name: each.serial for name, each in consents.items() if each.supersedes is None}
    counts = Counter(serials.values())
    last = min((serial for serial in counts if counts[serial] > 1), default=max(counts, default=0))
    return {name for name, serial in serials.items() if serial < last}
