"""Taking people and sessions out of the tables that were written while they counted."""

import csv
import io
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path

from lipcmd_collect.errors import DataError
from lipcmd_collect.files.disk import write_durably
from lipcmd_collect.study.folder import Study

FOLD_PREFIX = "fold_"  # Of a fold's column in a scheme's table.
_UNTESTED = ("", "train", "validation")


@dataclass(frozen=True)
class TableFilter:
    participants: Collection[str] = ()
    sessions: Collection[str] = ()
    paths: Collection[str] = ()  # Of single takes.

    def tables(self, study: Study) -> dict[Path, bytes]:
        """Each table of any protocol that would lose rows, as it is without them."""
        folder = study.root / "manifests"  # A `**` follows no link, and a `*` does.
        tables = sorted({*folder.glob("[!.]*.csv"), *folder.glob("*/**/[!.]*.csv")})
        return {path: data for path in tables if (data := self.table(path))}

    def prune(self, study: Study) -> None:
        for path, data in self.tables(study).items():
            write_durably(path, data)

    def table(self, path: Path) -> bytes | None:
        """The table less its unwanted rows, if it has any."""
        text = path.read_bytes().decode("utf-8-sig", "surrogateescape")
        named = any(name in text for name in (*self.participants, *self.sessions))
        if not text or not (named or self.paths):
            return None
        # A spreadsheet may have saved it again with semicolons.
        separator = ";" if ";" in text.partition("\n")[0] else ","
        try:
            columns, *rows = csv.reader(io.StringIO(text, newline=""), delimiter=separator)
        except csv.Error as error:
            raise DataError(
                f"{path} is not valid CSV: {error}.", "Correct it or delete it, then try again."
            ) from None
        kept = [row for row in rows if not self._holds(dict(zip(columns, row, strict=False)))]
        if len(kept) == len(rows):
            return None
        gone = _folds_with_no_test(columns, kept)
        writer = csv.writer(out := io.StringIO(), delimiter=separator, lineterminator="\n")
        writer.writerows(
            [c for at, c in enumerate(row) if at not in gone] for row in (columns, *kept)
        )
        return out.getvalue().encode(errors="surrogateescape")

    def _holds(self, cells: dict[str, str]) -> bool:
        folder = cells.get("path", "").rpartition("/")[0].rpartition("/")[2]
        session = cells.get("session", folder)  # A scheme has no such column.
        return (
            session in self.sessions
            or cells.get("participant") in self.participants
            or cells.get("path") in self.paths
        )


def _folds_with_no_test(columns: list[str], rows: list[list[str]]) -> set[int]:
    """A fold is named after the person that it tests, so it goes with them."""
    folds = (at for at, name in enumerate(columns) if name.startswith(FOLD_PREFIX))
    cells = {at: {row[at] for row in rows if at < len(row)} for at in folds}
    return {
        at
        for at, each in cells.items()
        if all(c in _UNTESTED or c.startswith("shot-") for c in each)
    }
