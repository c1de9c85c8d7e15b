"""The work of `split`: validate, write the tables, publish the next release."""

from dataclasses import dataclass
from pathlib import Path

from lipcmd_collect.dataset.manifest import write_rows
from lipcmd_collect.dataset.release.contents import Contents
from lipcmd_collect.dataset.release.history import issue_release
from lipcmd_collect.dataset.split import Sides, refuse_empty, split_rows
from lipcmd_collect.dataset.survey import Survey
from lipcmd_collect.dataset.tables import write_table
from lipcmd_collect.errors import DataError
from lipcmd_collect.study.progress import Meter, unmetered
from lipcmd_collect.study.protocol import Slot


@dataclass(frozen=True)
class Published:
    tables: Sides  # Of everyone, for the lab's own use.
    released: Sides | None = None
    release: Path | None = None
    new: bool = False  # False if the latest release already holds exactly this.
    withheld: tuple[str, ...] = ()  # Participants with takes, but no consent to release them.


def publish(
    found: Survey,
    *,
    release: bool = True,
    drop_flagged: bool = False,
    keep_audible: bool = False,
    meter: Meter = unmetered,
) -> Published:
    """`found` comes from `validate`. Everything is checked before anything is written."""
    found.refuse_problems()
    study = found.study
    rows = [row for row in found.rows if not (drop_flagged and row.flags)]
    tables = split_rows(rows, study.protocol.split)
    refuse_empty(tables, f'"{study.name}"')
    agreed = {person.id for person in found.people if person.consent == "release"}
    released = Sides(*([row for row in side if row.participant in agreed] for side in tables))
    if release and not (released.train or released.test):
        raise DataError(
            "Nobody with takes has agreed to their release.",
            "Split for the lab's own use with --no-release, or record a new consent with "
            "`lipcmd-collect participant consent ID release`.",
        )
    if release:
        refuse_empty(released, "those who agreed to a release")
    for name, table in {"manifest": found.rows, **tables._asdict()}.items():
        write_rows(study, name, table)
    missing = ((id, *slot) for id, slots in found.missing().items() for slot in slots)
    write_table(study.manifests / "missing.csv", ("participant", *Slot._fields), missing)
    if not release:
        return Published(tables)
    folder, new = issue_release(Contents(study, released, keep_audible), meter)
    withheld = sorted({row.participant for row in rows} - agreed)
    return Published(tables, released, folder, new, tuple(withheld))
