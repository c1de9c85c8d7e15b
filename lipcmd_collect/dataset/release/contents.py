"""What goes into a release."""

import hashlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import groupby

from lipcmd_collect.dataset.manifest import Row
from lipcmd_collect.dataset.release import exports, layout
from lipcmd_collect.dataset.release.bag import Bag
from lipcmd_collect.dataset.release.changes import changes
from lipcmd_collect.dataset.release.data_card import NO_LICENCE, DataCard
from lipcmd_collect.dataset.release.layout import ParticipantShare, ReleaseInfo
from lipcmd_collect.dataset.schemes import encode_scheme
from lipcmd_collect.dataset.split import TrainTest
from lipcmd_collect.dataset.take_files import read_take
from lipcmd_collect.files.table_output import encode_table
from lipcmd_collect.parallel import in_batches
from lipcmd_collect.progress import ProgressCallback
from lipcmd_collect.signals.acoustic import wav
from lipcmd_collect.signals.acoustic.highpass import remove_audible
from lipcmd_collect.study.folder import Study

# Raise it with any change to the filter or the catalogues, whose bytes no fingerprint sees.
_RECIPE = 1
_BATCH = 32


@dataclass(frozen=True)
class ReleaseContents:
    card: DataCard

    @property
    def study(self) -> Study:
        return self.card.found.study

    @cached_property
    def rows(self) -> list[Row]:
        """With the study's paths and hashes, in the manifest's order."""
        return sorted(self.card.sides.train + self.card.sides.test, key=lambda row: row.place)

    def head(self, number: int) -> ReleaseInfo:
        return self._head.model_copy(update={"name": f"{self.study.name}-v{number}"})

    def fill(
        self,
        bag: Bag,
        head: ReleaseInfo,
        earlier: Sequence[ReleaseInfo],
        progress: ProgressCallback,
    ) -> None:
        card, add = self.card, partial(self._add_takes, bag)
        rows = list(
            in_batches(add, card.sides.train + card.sides.test, _BATCH, "Publishing", progress)
        )
        sides = TrainTest(rows[: len(card.sides.train)], rows[len(card.sides.train) :])
        for side, table in sides._asdict().items():
            bag.add(f"{side}.csv", encode_table(Row._fields, table))
        for name, folds in card.schemes.items():
            paths = [self._paths[row.path] for row in self.rows]
            bag.add(f"schemes/{name}.csv", encode_scheme(self.rows, folds, paths))
        for files in (
            exports.hugging_face(sides),
            exports.lhotse(sides),
            exports.croissant(sides, card.croissant(head.version)),
            self._documents(head.version, changes(head, earlier)),
        ):
            for name, data in files:
                bag.add(name, data)
        bag.add(layout.INFO_FILE, f"{head.model_dump_json(indent=2)}\n".encode())

    def _documents(self, version: str, news: Sequence[str]) -> Iterator[tuple[str, bytes]]:
        licence = self.card.licence
        yield "README.md", self.card.markdown(version, news)
        yield "LICENSE.txt", f"{licence.text if licence else NO_LICENCE}\n".encode()
        yield layout.PROTOCOL_FILE, layout.encode_protocol(self.study.protocol)

    @cached_property
    def _head(self) -> ReleaseInfo:
        """Its fingerprint covers all that a release holds, but for its number and its history."""
        card = self.card
        shares = {
            id: ParticipantShare(
                takes=len(cells := [row[1:] for row in rows]), digest=_sha256(ascii(cells))
            )
            for id, rows in groupby(self.rows, lambda row: row.participant)
        }
        documents = dict(self._documents("", ()))
        digests = [(id, share.digest) for id, share in shares.items()]
        whole = (layout.FORMAT, _RECIPE, digests, documents, card.croissant(""))
        return ReleaseInfo(
            name=self.study.name,
            fingerprint=_sha256(ascii(whole)),
            licence=card.licence.name if card.licence else None,
            keep_audible=card.keep_audible,
            schemes=list(card.schemes),
            protocol_sha256=hashlib.sha256(documents[layout.PROTOCOL_FILE]).hexdigest(),
            participants=shares,
        )

    @cached_property
    def _paths(self) -> dict[str, str]:
        """Each take's path in the release, by its path in the study."""
        return {
            row.path: layout.take_path(side, index)
            for side, rows in self.card.sides._asdict().items()
            for index, row in enumerate(rows)
        }

    def _add_takes(self, bag: Bag, rows: Sequence[Row]) -> list[Row]:
        published = []
        for row in rows:
            data, path = read_take(self.study.root, row), self._paths[row.path]
            if not self.card.keep_audible:
                rate, carrier_hz = row.sample_rate, self.study.protocol.tone.frequency_hz
                data = wav.encode(remove_audible(wav.decode(data), rate, carrier_hz), rate)
            published.append(row._replace(path=path, sha256=bag.add(path, data)))
        return published


def _sha256(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()
