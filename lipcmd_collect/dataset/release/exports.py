"""The takes, listed as each tool wants them: Hugging Face, lhotse and Croissant."""

import gzip
import hashlib
import io
import json
from collections.abc import Iterable, Iterator
from typing import Any

from lipcmd_collect.dataset.manifest import LOOP_START, VIDEO_FPS, Row, TableColumns
from lipcmd_collect.dataset.release.layout import STIMULUS_FILE
from lipcmd_collect.dataset.split import TrainTest

_TAKES = "takes.json"
_FIELDS = {
    "path": ("sc:Text", "The WAV file, relative to this file."),
    "split": ("sc:Text", "train or test."),
    "id": ("sc:Text", "The take's, which is the same in every version."),
    "participant": ("sc:Text", "A pseudonym."),
    "word": ("sc:Text", "What was mouthed."),
    "label": ("sc:Integer", "The word's place in the protocol, from 0."),
    "condition": ("sc:Text", "The set-up, as protocol.toml describes it."),
    "repetition": ("sc:Integer", "From 1."),
    "session": ("sc:Text", "One session of the participant."),
    "sample_rate": ("sc:Integer", "In Hz. Do not resample."),
    "frames": ("sc:Integer", "The length, in samples."),
    "sha256": ("sc:Text", "Of the WAV file."),
    "simulated": ("sc:Boolean", "True if no person made the take."),
    "flags": ("sc:Text", "The checks' flags, separated by spaces."),
}
_VIDEO_ALONE = {  # In place of those above.
    "path": ("sc:Text", "The video file, relative to this file."),
    "frames": ("sc:Integer", "The length, in frames."),
    "sha256": ("sc:Text", "Of the video file."),
}
_MEDIA_TYPES = {"wav": "audio/wav", "mp4": "video/mp4", "npy": "application/x-npy"}
_LABELS = ("split", "id", "participant", "word", "label", "condition")
_ADDED_FIELDS = {
    "video_path": ("sc:Text", "The video, relative to this file."),
    "video_frames": ("sc:Integer", "The video's length, in frames."),
    "video_sha256": ("sc:Text", "Of the video."),
    VIDEO_FPS: ("sc:Float", "The video's mean frame rate. Each frame has its own time."),
    "mouth_path": ("sc:Text", "The video of mouth crops."),
    "mouth_sha256": ("sc:Text", "Of the video of mouth crops."),
    "landmarks_path": ("sc:Text", "A NumPy array of the lips' points in each crop."),
    "landmarks_sha256": ("sc:Text", "Of that array's file."),
    LOOP_START: ("sc:Float", f"Where in {STIMULUS_FILE} the take starts, as channel 1 hears it."),
}
_STIMULUS = "One period of what was played: a NumPy array of speakers by frames."
_CR_TERMS = (
    "citeAs column extract field fileObject fileProperty fileSet format includes isLiveDataset "
    "jsonPath key md5 parentField path recordSet references regex repeated replace samplingRate "
    "separator source subField transform equivalentProperty"
)
_CONTEXT = {
    "@language": "en",
    "@vocab": "https://schema.org/",
    "sc": "https://schema.org/",
    "cr": "http://mlcommons.org/croissant/",
    "rai": "http://mlcommons.org/croissant/RAI/",
    "dct": "http://purl.org/dc/terms/",
    "conformsTo": "dct:conformsTo",
    "data": {"@id": "cr:data", "@type": "@json"},
    "dataType": {"@id": "cr:dataType", "@type": "@vocab"},
    "examples": {"@id": "cr:examples", "@type": "@json"},
    **{term: f"cr:{term}" for term in _CR_TERMS.split()},
}
_encode = json.JSONEncoder(ensure_ascii=False).encode


def hugging_face(sides: TrainTest, columns: TableColumns) -> Iterator[tuple[str, bytes]]:
    """JSON, as in a CSV file `null` would not stay a word, nor `007` an id."""
    for side, rows in sides._asdict().items():
        records = (
            {"file_name": row.path.partition("/")[2], **_cells(row, columns)} for row in rows
        )
        yield f"{side}/metadata.jsonl", _lines(records)


def lhotse(sides: TrainTest, columns: TableColumns, channels: int) -> Iterator[tuple[str, bytes]]:
    ids = list(range(channels))
    for side, rows in sides._asdict().items():
        yield f"recordings_{side}.jsonl.gz", _zipped(_lines(_recording(row, ids) for row in rows))
        supervisions = (_supervision(row, columns, ids) for row in rows)
        yield f"supervisions_{side}.jsonl.gz", _zipped(_lines(supervisions))


def croissant(
    sides: TrainTest, columns: TableColumns, about: dict[str, Any], stimulus_sha256: str | None
) -> Iterator[tuple[str, bytes]]:
    """It reads a JSON file of its own: mlcroissant gives CSV and JSON Lines to pandas, which
    turns `null` into NaN and `007` into 7."""
    records = (
        _encode({"path": row.path, "split": side, **_cells(row, columns)})
        for side, rows in sides._asdict().items()
        for row in rows
    )
    yield _TAKES, (takes := ("[\n" + ",\n".join(records) + "\n]\n").encode())
    listing = {"contentUrl": _TAKES, "sha256": hashlib.sha256(takes).hexdigest()}
    distribution = [_node("FileObject", _TAKES, encodingFormat="application/json", **listing)]
    distribution += _file_sets(first := sides.train[0])
    if stimulus_sha256:
        played = {"contentUrl": STIMULUS_FILE, "sha256": stimulus_sha256, "description": _STIMULUS}
        distribution.append(
            _node("FileObject", STIMULUS_FILE, encodingFormat=_MEDIA_TYPES["npy"], **played)
        )
    meanings = _FIELDS | _ADDED_FIELDS | (_VIDEO_ALONE if first.path == first.video_path else {})
    fields = [_field(name, meanings) for name in ("path", "split", *_cells(first, columns))]
    document = {
        "@context": _CONTEXT,
        "@type": "sc:Dataset",
        "conformsTo": "http://mlcommons.org/croissant/1.0",
        **{key: value for key, value in about.items() if value},
        "distribution": distribution,
        "recordSet": [
            _node("RecordSet", "takes", key={"@id": "takes/path"}, field=fields),
            *_media_records(first),
        ],
    }
    yield "croissant.json", f"{json.dumps(document, ensure_ascii=False, indent=2)}\n".encode()


def _node(kind: str, name: str, **properties: object) -> dict[str, object]:
    return {"@type": f"cr:{kind}", "@id": name, "name": name.rpartition("/")[2], **properties}


def _file_sets(row: Row) -> Iterator[dict[str, object]]:
    """Every take has the same kinds of file."""
    for name, file in (*((each.signal.name, each) for each in row.files), *row.extra_files):
        suffix = file.path.rpartition(".")[2]
        folders = TrainTest._fields if file.path == row.path else (name,)
        includes = [f"{folder}/*/*.{suffix}" for folder in folders]
        kind = _MEDIA_TYPES.get(suffix, "application/octet-stream")
        # mlcroissant opens neither WAV nor MP4, but for the second type it hands over the bytes.
        kinds = [kind, "text/plain"]
        yield _node("FileSet", f"{name}_files", encodingFormat=kinds, includes=includes)


def _media_records(row: Row) -> Iterator[dict[str, object]]:
    """For each signal, its files with their labels. To join the two, mlcroissant reads every file
    into memory, so the files are also offered alone."""
    for file in row.files:
        signal, column = file.signal.name, "path" if file.path == row.path else "video_path"
        yield _media_record(signal, signal, column)
        yield _media_record(f"{signal}_stream", signal, None)


def _media_record(name: str, signal: str, path_column: str | None) -> dict[str, object]:
    def field(key: str, kind: str, source: object, **more: object) -> dict[str, object]:
        return _node("Field", f"{name}/{key}", dataType=kind, source=source, **more)

    def of_file(part: str) -> dict[str, object]:
        return {"fileSet": {"@id": f"{signal}_files"}, "extract": {"fileProperty": part}}

    def of_takes(key: str) -> dict[str, object]:
        return {"field": {"@id": f"takes/{key}"}}

    # The pattern changes nothing, but makes mlcroissant compare the path as text.
    path = of_file("fullpath") | {"transform": {"regex": "(.*)"}}
    join = {"references": of_takes(path_column)} if path_column else {}
    fields = [
        field("path", "sc:Text", path, **join),
        field(signal, f"sc:{signal.capitalize()}Object", of_file("content")),
        *(field(key, _FIELDS[key][0], of_takes(key)) for key in _LABELS if join),
    ]
    return _node("RecordSet", name, key={"@id": f"{name}/path"}, field=fields)


def _field(name: str, meanings: dict[str, tuple[str, str]]) -> dict[str, object]:
    kind, meaning = meanings.get(name, ("sc:Text", "As protocol.toml has it."))
    path = f"$[*].{name}" if name in _FIELDS else f'$[*]."{name}"'  # It may be in any script.
    source = {"fileObject": {"@id": _TAKES}, "extract": {"jsonPath": path}}
    return _node("Field", f"takes/{name}", description=meaning, dataType=kind, source=source)


def _cells(row: Row, columns: TableColumns) -> dict[str, object]:
    # An empty list has no type, so a split with no flag would not match one with some.
    own = {name: getattr(row, name) for name in _FIELDS if name not in ("path", "split")}
    if row.path == row.video_path:
        del own["sample_rate"]
    return own | {"flags": " ".join(row.flags)} | columns.added_cells(row) | row.file_cells()


def _id(row: Row) -> str:
    """The same for a slot in every release."""
    return f"{row.participant}.{row.label}.{row.condition}.{row.repetition}"


def _recording(row: Row, channel_ids: list[int]) -> dict[str, object]:
    return {
        "id": _id(row),
        "sources": [{"type": "file", "channels": channel_ids, "source": row.path}],
        "sampling_rate": row.sample_rate,
        "num_samples": row.frames,
        "duration": row.frames / row.sample_rate,
        "channel_ids": channel_ids,
    }


def _supervision(row: Row, columns: TableColumns, channel_ids: list[int]) -> dict[str, object]:
    cells = _cells(row, columns)
    return {
        "id": _id(row),
        "recording_id": _id(row),
        "start": 0.0,
        "duration": row.frames / row.sample_rate,
        "channel": channel_ids if len(channel_ids) > 1 else 0,
        "text": row.word,
        "speaker": row.participant,
        "custom": {
            name: cells[name]
            for name in ("label", "condition", "repetition", "session", "simulated", "flags")
        }
        | {"take": row.id, **columns.added_cells(row), **row.file_cells()},
    }


def _lines(records: Iterable[object]) -> bytes:
    return b"".join(f"{_encode(record)}\n".encode() for record in records)


def _zipped(data: bytes) -> bytes:
    """With no time in its header, and unlike `gzip.compress`, no mark of the operating system."""
    with gzip.GzipFile(
        fileobj=(buffer := io.BytesIO()), mode="wb", compresslevel=6, mtime=0
    ) as file:
        file.write(data)
    return buffer.getvalue()
