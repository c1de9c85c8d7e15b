"""The data card. It is made from the released takes alone, so it tells of nobody else."""

import json
import re
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from fractions import Fraction
from functools import cache, cached_property
from importlib.resources import files
from typing import Any, NamedTuple

import jinja2
import numpy as np

from lipcmd_collect.dataset.manifest import Row
from lipcmd_collect.dataset.release.aggregate import SMALLEST_GROUP, aggregate
from lipcmd_collect.dataset.release.licences import Licence
from lipcmd_collect.dataset.release.metadata import PublisherMetadata
from lipcmd_collect.dataset.release.stimulus_file import period_frames
from lipcmd_collect.dataset.scan import Scan
from lipcmd_collect.dataset.schemes import Fold
from lipcmd_collect.dataset.split import TrainTest
from lipcmd_collect.names import counted, takes_text
from lipcmd_collect.signals.acoustic.audio import Audio
from lipcmd_collect.signals.acoustic.highpass import stop_edge_hz
from lipcmd_collect.signals.acoustic.stimulus import Sweeps, Tones
from lipcmd_collect.signals.video.video import Video

NO_LICENCE = (
    "No licence is granted: ask the publisher before you use or share this dataset. "
    "The publisher can choose one with: lipcmd-collect split --licence ID"
)
_SUBJECTS = {  # By whether there is audio, and video.
    (True, False): "Acoustic silent speech",
    (True, True): "Acoustic silent speech, with video of the lips",
    (False, True): "Video of the lips",
}
_FIGURES = {
    "tone_dbfs": "{played} (dBFS)",
    "margin_db": "{played} over noise (dB)",
    "movement_db": "Movement (dB)",
    "video_fps": "Frames a second",
    "mouth_pixels": "The mouth's width as filmed (pixels)",
}


class TakeCounts(NamedTuple):
    train: int
    test: int
    flagged: int
    sessions: int


class _Verbatim(str):
    """Markdown of our own, which is not escaped."""


@dataclass(frozen=True)
class DataCard:
    found: Scan
    sides: TrainTest
    schemes: Mapping[str, list[Fold]]
    licence: Licence | None
    keep_audible: bool
    keep_faces: bool = False

    def is_raw(self, signal: str) -> bool:
        """Whether its files are published as they were recorded."""
        return {Audio.name: self.keep_audible, Video.name: self.keep_faces}.get(signal, False)

    @property
    def metadata(self) -> PublisherMetadata:
        return self.found.publishing.metadata

    def markdown(self, version: str, changes: Sequence[str]) -> bytes:
        edition = {"version": version, "changes": changes, "citation": self._citation(version)}
        return _template().render(self._facts | edition).encode()

    def croissant(self, version: str) -> dict[str, Any]:
        protocol = self.found.study.protocol
        parts = [self._facts["summary"], *self._facts["paragraphs"]]
        if protocol.has_audio:
            warning = f"Do not resample: the signal is the echo of the {protocol.stimulus}."
            if protocol.channels > 1:
                warning += f" Do not mix down: each file holds {protocol.channels} microphones."
            parts.insert(0, warning)
        return {
            "name": self._title,
            "version": f"{version}.0.0",
            "description": " ".join(parts if self.licence else [*parts, NO_LICENCE]),
            "license": self.licence and self.licence.address,
            "conditionsOfAccess": None if self.licence else NO_LICENCE,
            "creator": [{"@type": "sc:Person", "name": name} for name in self.metadata.authors],
            "url": self.metadata.url,
            "datePublished": self._date,
            "citeAs": self._citation(version),
        }

    @property
    def _title(self) -> str:
        return self.metadata.title or self.found.study.name

    @cached_property
    def _date(self) -> str:
        """Never today's, or the same data would give other bytes tomorrow. A take's day would tell
        when somebody came, so only its month is used."""
        if self.metadata.date:
            return self.metadata.date.isoformat()
        newest = max(self.found.measured[row.id].time for side in self.sides for row in side)
        return newest[: len("YYYY-MM")]

    def _citation(self, version: str) -> str:
        metadata = self.metadata
        parts = ("; ".join(metadata.authors), f"{self._title}, version {version}", "Data set")
        made = ". ".join(part.rstrip(".") for part in parts if part)
        return metadata.citation.strip() or f"{made}. {metadata.url}".strip()

    @cached_property
    def _facts(self) -> dict[str, Any]:
        found, protocol = self.found, self.found.study.protocol
        rows = self.sides.train + self.sides.test
        people, words = self._count(lambda r: r.participant), self._count(lambda r: r.word)
        tests, block = Fraction(str(protocol.split.test_fraction)).as_integer_ratio()
        measured = [found.measured[row.id] for row in rows]
        seconds = [row.seconds for row in rows]
        text = f"{protocol.description}\n\n{self.metadata.description}"
        stimulus = protocol.stimulus
        tones = (
            stimulus.frequencies_hz if protocol.has_audio and isinstance(stimulus, Tones) else ()
        )
        return {
            "title": self._title,
            "protocol": protocol,
            "stimulus": stimulus,
            "tones": tones,
            "sweeps": stimulus.sweeps
            if protocol.has_audio and isinstance(stimulus, Sweeps)
            else (),
            "period_frames": period_frames(stimulus, protocol.sample_rate),
            "metadata": self.metadata,
            "licence": self.licence,
            "no_licence": NO_LICENCE,
            "simulated": found.simulated,
            "summary": f"{_SUBJECTS[protocol.has_audio, protocol.has_video]}: "
            + _summary(found.simulated, len(words), len(people), seconds),
            "video": protocol.has_video and Video.of(protocol),
            "keep_faces": self.keep_faces,
            "delays_ms": sorted(
                round(1000 * each.camera_delay_seconds)
                for each in measured
                if each.camera_delay_seconds is not None
            ),
            "paragraphs": [" ".join(p.split()) for p in re.split(r"\n\s*\n", text) if p.strip()],
            "lengths": " to ".join(dict.fromkeys(f"{f(seconds):.2f} s" for f in (min, max))),
            "stop_hz": not self.keep_audible and stop_edge_hz(stimulus),
            "participants": people,
            "whole": self._count(lambda _: "")[""],
            "words": words,
            "conditions": self._count(lambda row: row.condition),
            "tests": tests,
            "block": block,
            "kept_sides": sum(bool(row.kept_side) for row in rows),
            "schemes": self.schemes,
            "attributes": aggregate(
                [p.attributes for p in found.people if p.id in people], self.metadata.attributes
            ),
            "smallest_group": SMALLEST_GROUP,
            "devices": sorted(Counter(d for each in measured for d in set(each.devices)).items()),
            "flags": sorted(Counter(flag for row in rows for flag in row.flags).items()),
            "figures": list(_figures([each.figures for each in measured], len(tones) == 1)),
        }

    def _count(self, key: Callable[[Row], str]) -> dict[str, TakeCounts]:
        groups: dict[str, TrainTest] = {}
        for at, side in enumerate(self.sides):
            for row in side:
                if (name := key(row)) not in groups:
                    groups[name] = TrainTest([], [])
                groups[name][at].append(row)
        return {
            name: TakeCounts(
                len(train),
                len(test),
                flagged=sum(bool(row.flags) for row in train + test),
                sessions=len({(row.participant, row.session) for row in train + test}),
            )
            for name, (train, test) in sorted(groups.items())
        }


def _summary(simulated: bool, words: int, people: int, seconds: list[float]) -> str:
    minutes = sum(seconds) / 60
    length = f"{minutes / 60:.1f} hours" if minutes >= 120 else f"{minutes:.1f} minutes"
    takes = takes_text(len(seconds), simulated)
    return (
        f"{takes} of {counted(words, 'word')} by {counted(people, 'participant')}, {length} in all."
    )


def _figures(
    measured: list[dict[str, float]], one_tone: bool
) -> Iterator[tuple[str, int, list[str]]]:
    for key, name in _FIGURES.items():
        if values := [figures[key] for figures in measured if key in figures]:
            percentiles = [f"{each:.1f}" for each in np.percentile(values, (5, 50, 95))]
            yield name.format(played="Tone" if one_tone else "Stimulus"), len(values), percentiles


def _escaped(value: object) -> str:
    """A word, a title or an attribute stays text, on one line."""
    if isinstance(value, _Verbatim):
        return value
    text = re.sub(r"[\s\0-\x1f\x7f-\x9f]+", " ", str(value))
    return re.sub(r"([\\`*_\[\]<>|#&~$])", r"\\\1", text)


def _fenced(text: str) -> str:
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
    return _Verbatim(f"{fence}\n{text}\n{fence}")


@cache
def _template() -> jinja2.Template:
    environment = jinja2.Environment(
        finalize=_escaped,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        keep_trailing_newline=True,
    )
    environment.filters.update(
        number="{:,}".format,
        verbatim=_Verbatim,
        fenced=_fenced,
        yaml=lambda text: _Verbatim(json.dumps(text, ensure_ascii=False)),  # So `no` is no bool.
    )
    return environment.from_string((files(__package__) / "data_card.md.jinja").read_text("utf-8"))
