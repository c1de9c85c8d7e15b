"""Releases of simulated footage, in the tools that others will load them with."""

import json
import re
import shutil

import av
import bagit
import numpy as np
import pytest

from lipcmd_collect import open_dataset
from lipcmd_collect.dataset.publish import publish
from lipcmd_collect.dataset.release.validate import validate_release
from lipcmd_collect.dataset.scan import scan
from lipcmd_collect.dataset.validate import set_aside, validate
from lipcmd_collect.signals.video.video import Video
from lipcmd_collect.study.corrections.reassignment import reassign
from lipcmd_collect.study.participants.enrolment import change_consent
from lipcmd_collect.study.records import DeviceInfo
from tests.support.filmed_takes import film
from tests.support.footage import BOTH, VIDEO, make_video_study
from tests.support.processes import cli_json
from tests.support.studies import copy_of, files_in, read_csv

KINDS = {"both": (BOTH, False), "both, faces": (BOTH, True), "video": (VIDEO, False)}


@pytest.fixture(scope="module", params=KINDS)
def made(request, tmp_path_factory):
    signals, keep_faces = KINDS[request.param]
    study = make_video_study(tmp_path_factory.mktemp("study"), signals, ["train", "null"])
    film(study, "007", covers=("face",))
    return study, publish(scan(study), schemes=["sizes"], keep_faces=keep_faces).release


def table(release, side):
    return read_csv(release / f"data/{side}.csv")


def test_every_frame_opens_in_pyav_at_its_own_time(made):
    study, release = made
    ours = {row.id: row for row in scan(study).rows}
    for row in table(release, "train") + table(release, "test"):
        clip = ours[row["id"]].video.load(study.root)
        with av.open(release / "data" / row["video_path"]) as container:
            assert [frame.time for frame in container.decode(video=0)] == pytest.approx(clip.times)
        assert len(clip.times) / float(row["video_fps"]) == pytest.approx(clip.seconds, abs=1e-3)
        assert np.load(release / "data" / row["landmarks_path"]).shape == (len(clip.times), 40, 2)
        assert (row["path"] == row["video_path"]) != study.protocol.has_audio


def test_it_is_a_valid_bag_and_any_changed_file_is_named(made, tmp_path):
    bagit.Bag(str(made[1])).validate()
    assert validate_release(made[1]).problems == []
    data = shutil.copytree(made[1] / "data", tmp_path / "data")  # Its tables alone must tell.
    paths = {text for name, text in table(made[1], "test")[0].items() if name.endswith("path")}
    for path in paths:
        (data / path).write_bytes((data / path).read_bytes()[:-1])
    assert {problem.path for problem in validate_release(data).problems} == paths


@pytest.mark.parametrize("way", ["folder", "path", "bag's path"])
def test_datasets(made, offline, monkeypatch, way):
    import datasets

    study, release = made
    monkeypatch.chdir(data := release / "data")
    first = study.protocol.signals[0]
    given = {"folder": f"{first}folder", "path": str(data), "bag's path": str(release)}[way]
    loaded = datasets.load_dataset(given, data_dir="." if way == "folder" else None, streaming=True)
    assert sorted(loaded) == ["test", "train"]
    for side, takes in loaded.items():
        assert type(takes.features[first]).__name__.lower() == first
        takes = takes.cast_column("video_path", datasets.Video())
        # As Arrow, because decoding needs torchcodec and FFmpeg.
        rows = [row for batch in takes.with_format("arrow") for row in batch.to_pylist()]
        for row, listed in zip(rows, table(release, side), strict=True):
            assert row["word"] == listed["word"]
            assert (data / listed["path"]).samefile(row[first]["path"])
            assert (data / listed["video_path"]).samefile(row["video_path"]["path"])


def test_lhotse_where_there_is_audio(made, offline):
    import lhotse

    study, data = made[0], made[1] / "data"
    if not study.protocol.has_audio:
        assert list(data.glob("*.gz")) == []
        return
    recordings = lhotse.load_manifest(data / "recordings_test.jsonl.gz").with_path_prefix(data)
    supervisions = lhotse.load_manifest(data / "supervisions_test.jsonl.gz")
    lhotse.validate_recordings_and_supervisions(recordings, supervisions, read_data=True)
    assert [each.video_path for each in supervisions] == [
        row["video_path"] for row in table(made[1], "test")
    ]


def test_mlcroissant(made, offline):
    import mlcroissant

    data = made[1] / "data"
    takes = list(mlcroissant.Dataset(data / "croissant.json").records("takes"))
    rows = table(made[1], "train") + table(made[1], "test")
    assert [(t["takes/video_path"].decode(), t["takes/video_fps"]) for t in takes] == [
        (row["video_path"], float(row["video_fps"])) for row in rows
    ]
    for signal in made[0].protocol.signals:
        column = "path" if signal == "audio" else "video_path"
        records = mlcroissant.Dataset(data / "croissant.json").records(signal)
        assert {
            take[f"{signal}/id"].decode(): (
                take[f"{signal}/word"].decode(),
                take[f"{signal}/{signal}"],
            )
            for take in records
        } == {row["id"]: (row["word"], (data / row[column]).read_bytes()) for row in rows}
    described = json.loads((data / "croissant.json").read_text())["distribution"]
    found = {
        path for each in described for glob in each.get("includes", ()) for path in data.glob(glob)
    }
    assert found == set(data.glob("*/*/*.*"))


def test_a_second_split_tracks_no_face_and_gives_the_same_bytes(made, tmp_path, monkeypatch):
    study = copy_of(made[0], tmp_path / "study")
    monkeypatch.delattr(Video, "derive")
    options = {"schemes": ["sizes"], "keep_faces": (made[1] / "data/mouth").exists()}
    assert not publish(scan(study), **options).new
    shutil.rmtree(study.releases / made[1].name)
    assert files_in(publish(scan(study), **options).release) == files_in(made[1])


def test_the_commands_count_takes_and_a_damaged_video_is_named(made, tmp_path):
    study = copy_of(made[0], tmp_path / "study")
    assert cli_json("status", "--study", study.root)[-1]["filled"] == 4
    row = read_csv(study.manifests / "manifest.csv")[0]
    (study.root / row["video_path"]).write_bytes(b"")
    assert [problem.path for problem in set_aside(validate(study))] == [row["video_path"]]
    assert cli_json("manifest", "--study", study.root)[-1]["takes"] == 3


def test_the_fingerprint_covers_the_video_and_how_it_is_cropped(tmp_path, monkeypatch):
    found = scan(film(make_video_study(tmp_path, BOTH, ["a"])))
    assert publish(found).release.name == "mini-v1"
    first, second = found.rows
    found.rows[:] = (
        first._replace(files=(first.files[0], second.video)),
        second._replace(files=(second.files[0], first.video)),
    )
    assert publish(found).release.name == "mini-v2"
    monkeypatch.setattr(Video, "recipe", "another")
    assert publish(found).release.name == "mini-v3"


def test_video_alone_says_nothing_of_sound_and_needs_no_cover_for_a_voice(tmp_path):
    conditions = '[conditions.aloud]\nspeech = "voiced"\n[conditions.quiet]\n'
    study = film(make_video_study(tmp_path, VIDEO, ["a"], extra=conditions))
    data = publish(scan(study)).release / "data"
    assert len(open_dataset(data)) == 4
    assert not (data / "stimulus.npy").exists()
    for name in ("README.md", "protocol.toml", "croissant.json", "train/metadata.jsonl"):
        sound = r"stimulus|sample.rate|resample|microphone|\btone|echo|wav\b|audi|ultrasound|dbfs"
        assert re.findall(sound, (data / name).read_text().lower()) == []
    change_consent(study, "p01", "record")
    reassign(study, scan(study).rows[0].session, condition="quiet", was="aloud")
    assert not any(row.flags for row in scan(study).rows)


@pytest.mark.parametrize(
    ("details", "said"), [({}, "was not measured"), ({"delay_seconds": 0.12}, "times: 120 ms.")]
)
def test_the_card_says_whether_the_cameras_delay_is_known(tmp_path, details, said):
    camera = DeviceInfo(end="camera", name="Annas webcam", rate=30, details=details)
    study = film(make_video_study(tmp_path, BOTH, ["a"]), camera=camera)
    release = publish(scan(study)).release
    card = (release / "data/README.md").read_text()
    assert all(text in card for text in (said, "| frames from a camera |", "MediaPipe"))
    assert "30 Hz" not in card  # Only asked for. The rate that arrived is among the figures.
    assert not any(b"Annas" in data for data in files_in(release).values())
