"""What goes into a release."""

import hashlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import groupby

from lipcmd_collect.dataset.manifest import Row, TableColumns, encode_rows
from lipcmd_collect.dataset.release import exports, layout
from lipcmd_collect.dataset.release.bag import Bag, PayloadFile
from lipcmd_collect.dataset.release.changes import Changes
from lipcmd_collect.dataset.release.data_card import NO_LICENCE, DataCard
from lipcmd_collect.dataset.release.layout import ParticipantShare, ReleaseInfo
from lipcmd_collect.dataset.release.stimulus_file import encode_period
from lipcmd_collect.dataset.release.take_writer import TakeWriter
from lipcmd_collect.dataset.schemes import encode_scheme
from lipcmd_collect.dataset.split import TrainTest
from lipcmd_collect.parallel import parallel_map
from lipcmd_collect.progress import ProgressCallback
from lipcmd_collect.study.folder import Study

# Raise it with any change to the filter or the exports, whose bytes no fingerprint sees.
_RECIPE = 2


@dataclass(frozen=True)
class ReleaseContents:
    card: DataCard

    @property
    def study(self) -> Study:
        return self.card.found.study

    @cached_property
    def rows(self) -> list[Row]:
        """With the study's paths and hashes, in the manifest's order."""
        return sorted(self.card.sides.train + self.card.sides.test, key=lambda row: row.sort_key)

    def info(self, number: int) -> ReleaseInfo:
        return self._info.model_copy(update={"name": f"{self.study.name}-v{number}"})

    def fill(
        self,
        bag: Bag,
        info: ReleaseInfo,
        earlier: Sequence[ReleaseInfo],
        progress: ProgressCallback,
    ) -> None:
        card = self.card
        rows = self._add_takes(bag, card.sides.train + card.sides.test, progress)
        sides = TrainTest(rows[: len(card.sides.train)], rows[len(card.sides.train) :])
        kept_sides, protocol = any(row.kept_side for row in rows), self.study.protocol
        columns = TableColumns(protocol, dict(rows[0].extra_files))
        for side, table in sides._asdict().items():
            bag.add(f"{side}.csv", encode_rows(table, columns, kept_sides=kept_sides))
        for name, folds in card.schemes.items():
            paths = [self._paths[row.id][protocol.signals[0]] for row in self.rows]
            bag.add(f"schemes/{name}.csv", encode_scheme(self.rows, folds, paths))
        played_sha256 = None
        if protocol.has_audio:
            played = encode_period(protocol.stimulus, protocol.sample_rate)
            played_sha256 = bag.add(layout.STIMULUS_FILE, played)
        for files in (
            exports.hugging_face(sides, columns),
            exports.lhotse(sides, columns, protocol.channels) if protocol.has_audio else (),
            exports.croissant(sides, columns, card.croissant(info.version), played_sha256),
            self._documents(info.version, Changes(card.found, info, earlier).lines()),
        ):
            for name, data in files:
                bag.add(name, data)
        bag.add(layout.INFO_FILE, f"{info.model_dump_json(indent=2)}\n".encode())

    def _documents(self, version: str, change_lines: Sequence[str]) -> Iterator[tuple[str, bytes]]:
        licence = self.card.licence
        yield "README.md", self.card.markdown(version, change_lines)
        yield "LICENSE.txt", f"{licence.text if licence else NO_LICENCE}\n".encode()
        yield layout.PROTOCOL_FILE, layout.encode_protocol(self.study.protocol)

    @cached_property
    def _info(self) -> ReleaseInfo:
        """Its fingerprint covers all that a release holds, but for its number and its history."""
        card = self.card
        enrolments = {each.id: min(each.enrolment_ids) for each in card.found.people}
        shares = {
            id: _share(list(rows), enrolments[id])
            for id, rows in groupby(self.rows, lambda row: row.participant)
        }
        documents = dict(self._documents("", ()))
        digests = [(id, share.digest) for id, share in shares.items()]
        recipes = filter(None, (signal.recipe for signal in self.study.protocol.signal.values()))
        whole = (layout.FORMAT, _RECIPE, digests, documents, card.croissant(""), *recipes)
        return ReleaseInfo(
            name=self.study.name,
            fingerprint=_sha256(ascii(whole)),
            licence=card.licence.name if card.licence else None,
            simulated=card.found.simulated,
            keep_audible=card.keep_audible,
            keep_faces=card.keep_faces,
            schemes=list(card.schemes),
            protocol_sha256=hashlib.sha256(documents[layout.PROTOCOL_FILE]).hexdigest(),
            participants=shares,
        )

    @cached_property
    def _paths(self) -> dict[str, dict[str, str]]:
        """The paths of each take's files in the release, by its id and their names.

        Only the first lies under `train/` or `test/`, since Hugging Face chooses its loader by the
        commonest kind of file there.
        """
        (first, first_suffix), *others = (
            named
            for name, signal in self.study.protocol.signal.items()
            for named in signal.release_suffixes(raw=self.card.is_raw(name)).items()
        )
        paths: dict[str, dict[str, str]] = {}
        for side, rows in self.card.sides._asdict().items():
            for index, row in enumerate(rows):
                more = {name: layout.take_path(name, len(paths), suffix) for name, suffix in others}
                paths[row.id] = {first: layout.take_path(side, index, first_suffix), **more}
        return paths

    def _add_takes(self, bag: Bag, rows: list[Row], progress: ProgressCallback) -> list[Row]:
        """Give their rows as the release has them."""
        raw_signals = list(filter(self.card.is_raw, self.study.protocol.signals))
        write = TakeWriter(self.study.root, bag.folder, raw_signals)
        takes = [(row.files, self._paths[row.id]) for row in rows]
        written = parallel_map(write, takes, "Publishing", progress)
        return [_released(bag, row, payloads) for row, payloads in zip(rows, written, strict=True)]


def _released(bag: Bag, row: Row, payloads: list[dict[str, PayloadFile]]) -> Row:
    added = {
        name: file._replace(path=payload.name, sha256=bag.record(payload))
        for file, named in zip(row.files, payloads, strict=True)
        for name, payload in named.items()
    }
    files = tuple(added.pop(file.signal.name) for file in row.files)
    return row._replace(
        path=files[0].path, sha256=files[0].sha256, files=files, extra_files=(*added.items(),)
    )


def _share(rows: list[Row], enrolment: str) -> ParticipantShare:
    """Its digest is of what the rows say, and not of where the files lie."""
    said = [row[1 : Row._fields.index("id")] for row in rows]
    said += [(row.id, row.kept_side) for row in rows if row.kept_side]
    digest = _sha256(ascii(said + [file.sha256 for row in rows for file in row.files[1:]]))
    sessions = sorted({row.session for row in rows})
    return ParticipantShare(takes=len(rows), digest=digest, enrolment=enrolment, sessions=sessions)


def _sha256(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()
