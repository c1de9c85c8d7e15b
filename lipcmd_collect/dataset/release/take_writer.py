"""Writing one take into a release. Workers load this, so it imports little."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from lipcmd_collect.dataset.release.bag import PayloadFile, write_payload
from lipcmd_collect.study.take import StoredFile
from lipcmd_collect.study.take_cache import derived_files


@dataclass(frozen=True)
class TakeWriter:
    study_root: Path
    bag_folder: Path
    raw_signals: Collection[str]

    def __call__(
        self, take: tuple[Sequence[StoredFile], Mapping[str, str]]
    ) -> list[dict[str, PayloadFile]]:
        """From its files, and its paths in the release. Gives what each file became, by name."""
        files, paths = take
        return [self._publish(file, paths) for file in files]

    def _publish(self, file: StoredFile, paths: Mapping[str, str]) -> dict[str, PayloadFile]:
        derived = partial(derived_files, self.study_root, file)
        raw = file.signal.name in self.raw_signals
        published = file.signal.publish(file.read(self.study_root), derived, raw=raw)
        return {
            name: write_payload(self.bag_folder, paths[name], data)
            for name, data in published.items()
        }
