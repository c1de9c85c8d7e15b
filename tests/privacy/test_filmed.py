"""What must never leak of a filmed person. The footage is simulated."""

import shutil
from pathlib import Path

import av
import numpy as np
import pytest

from lipcmd_collect import open_dataset
from lipcmd_collect.dataset.publish import publish
from lipcmd_collect.dataset.release import contents
from lipcmd_collect.dataset.scan import scan
from lipcmd_collect.dataset.validate import validate
from lipcmd_collect.errors import DataError, UsageError
from lipcmd_collect.signals.base import Track
from lipcmd_collect.signals.verdict import Verdict
from lipcmd_collect.signals.video.face_models import FOLDER_VARIABLE
from lipcmd_collect.signals.video.video import Video
from lipcmd_collect.study.corrections.reassignment import reassign
from lipcmd_collect.study.corrections.rename import rename
from lipcmd_collect.study.corrections.reviews import find_takes, review
from lipcmd_collect.study.folder import Study
from lipcmd_collect.study.participants.enrolment import change_consent, enrol
from lipcmd_collect.study.rehearsals import discard_simulated
from lipcmd_collect.study.store import SessionStore
from lipcmd_collect.study.take_cache import cache_path
from lipcmd_collect.study.withdrawal.erasure import withdraw
from tests.support.filmed_takes import film
from tests.support.footage import BOTH, SMALL, VIDEO, clip_of, filmed, make_video_study
from tests.support.lab import Lab
from tests.support.processes import cli, cli_json
from tests.support.studies import copy_of, files_in, merge, read_csv


@pytest.fixture(scope="module")
def _studies(tmp_path_factory):
    made = {}
    for signals in (BOTH, VIDEO):
        made[signals] = study = make_video_study(tmp_path_factory.mktemp("study"), signals, ["a"])
        film(film(study, "p01"), "p02", covers=("face",))
        open_dataset(study.root).with_mouths()
    return made


@pytest.fixture(params=[BOTH, VIDEO], ids="+".join)
def either(request, _studies, tmp_path):
    """p01 agreed to `video` and p02 to `face`. Their crops are cached."""
    return copy_of(_studies[request.param], tmp_path / "study")


@pytest.fixture
def both(_studies, tmp_path):
    return copy_of(_studies[BOTH], tmp_path / "study")


def rows_of(release):
    return [row for side in ("train", "test") for row in read_csv(release / f"data/{side}.csv")]


def sizes_in(release):
    """Of the pictures of every video file, each of which must hold one stream and no tags."""
    sizes = set()
    for path in release.rglob("*.mp4"):
        with av.open(path) as container:
            (stream,) = container.streams
            assert set(container.metadata) <= {"major_brand", "minor_version", "compatible_brands"}
            assert set(stream.metadata) <= {"language", "handler_name", "vendor_id", "encoder"}
            sizes.add((stream.codec_context.width, stream.codec_context.height))
    return sizes


def traces_of(study, who):
    """A piece of each of their videos, crops and landmarks, as they are stored."""
    dataset, pieces = open_dataset(study.root), []
    for row in (row for row in dataset.rows if row.participant == who):
        video = row.video.read(study.root)
        for data in (video, *Video().derive(video).values()):
            pieces.append(data[len(data) // 2 :][:200])
    return pieces


def holders(study, pieces):
    return [name for name, data in files_in(study.root).items() if any(p in data for p in pieces)]


def test_whole_frames_need_the_option_each_time_and_everyones_consent(either):
    with pytest.raises(DataError, match="consent of p01 does not") as refused:
        publish(scan(either), keep_faces=True)
    assert "--covers video,face" in refused.value.remedy
    assert not either.release_names()
    change_consent(either, "p01", "release", ("face",))
    first, faces, last = (publish(scan(either), keep_faces=k).release for k in (False, True, False))
    assert sizes_in(first) == sizes_in(last) == {(96, 96)}
    assert sizes_in(faces) == {(96, 96), SMALL}
    assert "show faces" in (faces / "data/README.md").read_text()
    assert "whole frames are now left out" in (last / "data/README.md").read_text()
    with av.open(faces / "data" / rows_of(faces)[0]["video_path"]) as container:
        assert container.streams.video[0].codec_context.width == SMALL[0]
    crops = [open_dataset(each, signals="video")[0][0] for each in (first, faces)]
    assert np.array_equal(*crops)


def test_an_option_for_a_signal_that_is_not_there_is_refused(study, tmp_path):
    with pytest.raises(UsageError, match="needs video"):
        publish(scan(study), keep_faces=True)
    with pytest.raises(UsageError, match="needs audio"):
        publish(scan(make_video_study(tmp_path / "filmed", VIDEO)), keep_audible=True)


def test_whoever_takes_back_video_is_not_published_and_split_says_so(either):
    pieces = traces_of(either, "p01")
    publish(scan(either))
    change_consent(either, "p01", "release", ("voice",))
    said = cli("split", "--study", either.root).stdout
    assert "no consent that covers video: 2 filmed takes of p01" in said
    assert "Listed as removed: p01" in said
    assert not [name for name in holders(either, pieces) if "mini-v2" in name]
    change_consent(either, "p02", "release")
    with pytest.raises(DataError, match="video included"):
        publish(scan(either))


def test_a_cover_that_ends_during_the_split_stops_it(both, monkeypatch):
    fill = contents.ReleaseContents.fill

    def take_back(*arguments):
        fill(*arguments)
        change_consent(both, "p02", "release", ("video",))

    change_consent(both, "p01", "release", ("face",))
    monkeypatch.setattr(contents.ReleaseContents, "fill", take_back)
    with pytest.raises(DataError, match="consent of p02 changed"):
        publish(scan(both), keep_faces=True)
    assert list(both.releases.rglob("*.mp4")) == []


def test_a_take_with_no_face_is_left_out_and_named(both):
    film(both, "p03", faceless=[0])
    done = cli_json("split", "--study", both.root)[-1]
    release, (lost,) = Path(done["release"]), done["no_face"]
    assert (len(rows_of(release)), sizes_in(release)) == (5, {(96, 96)})
    assert lost == next(row.id for row in scan(both).rows if row.participant == "p03")


def test_a_study_with_no_face_at_all_is_told_about_the_view(tmp_path):
    with pytest.raises(DataError, match='view = "mouth"'):
        publish(scan(film(make_video_study(tmp_path, VIDEO, ["a"]), faceless=[0, 1])))


@pytest.mark.parametrize("video", ['view = "mouth"', "box = [0.1, 0, 0.8, 1]"])
def test_a_face_in_a_fixed_crop_needs_consent_that_covers_it(tmp_path, monkeypatch, video):
    study = film(make_video_study(tmp_path / "study", VIDEO, ["a"], video=video))
    with pytest.raises(DataError, match="whole face is seen in the crops of 2 takes"):
        publish(scan(study))
    assert not study.release_names()
    with monkeypatch.context() as with_no_models:
        with_no_models.setenv(FOLDER_VARIABLE, str(tmp_path))
        assert any("Look at the release's videos" in each for each in publish(scan(study)).notices)
    change_consent(study, "p01", "release", ("face",))
    assert any("whole face is seen" in each for each in publish(scan(study)).notices)


def test_a_face_that_is_seen_in_only_some_crops_is_named(tmp_path):
    study = film(make_video_study(tmp_path, VIDEO, ["a"], video='view = "mouth"'), view="mouth")
    frames = filmed(seconds=0.3, view="mouth")[:-1] + filmed(seconds=0.3)[-1:]
    with SessionStore(study, "p01", simulated=False) as store:
        tracks = {"video": Track(clip_of(frames))}
        take = store.save(study.protocol.slots[0], tracks, Verdict(), redo=True)
    assert any(f"does not cover face: {take.id}." in each for each in publish(scan(study)).notices)


def test_a_mouth_alone_is_not_taken_for_a_face(tmp_path):
    study = film(make_video_study(tmp_path, VIDEO, ["a"], video='view = "mouth"'), view="mouth")
    assert not any("face" in notice for notice in publish(scan(study)).notices)


def phone_video(path, seed):
    """With a sound track, a location and the phone's name."""
    path.parent.mkdir(exist_ok=True)
    with av.open(path, "w", options={"movflags": "use_metadata_tags"}) as file:
        file.metadata.update(location="+48.8577+002.2950/", model="Annas iPhone")
        video, sound = file.add_stream("libx264", 30), file.add_stream("aac", 48000)
        video.codec_context.width, video.codec_context.height = SMALL
        video.metadata["handler_name"] = "Annas camera"
        for frame in filmed(seconds=0.7, seed=seed):
            file.mux(video.encode(av.VideoFrame.from_ndarray(frame.picture.yuv, "yuv420p")))
        noise = np.random.default_rng(seed).normal(0, 0.1, (2, 33600)).astype(np.float32)
        samples = av.AudioFrame.from_ndarray(noise, "fltp", "stereo")
        samples.sample_rate = 48000
        file.mux([*video.encode(), *sound.encode(samples), *sound.encode()])


@pytest.fixture
def imported(tmp_path):
    lab = Lab(tmp_path / "lab")
    make_video_study(lab.root, VIDEO, ["a"], extra="[checks]\nmovement = false")
    for n in (1, 2):
        phone_video(tmp_path / "Annas phone" / f"a_{n}.mov", n)
    lab.bring("p01", tmp_path / "Annas phone", "--covers", "face")
    return lab


def test_no_file_carries_a_sound_track_a_location_or_a_devices_name(imported, tmp_path):
    secrets = (b"Annas", b"48.8577", b"mp4a")
    assert all(each in (tmp_path / "Annas phone/a_1.mov").read_bytes() for each in secrets)
    release = Path(imported.json("split", "--keep-faces")["release"])
    assert sizes_in(release) == {(96, 96), SMALL}
    assert not [name for name, data in files_in(release).items() if any(s in data for s in secrets)]


def test_a_withdrawal_erases_the_crops_of_copies_under_another_id(imported, tmp_path):
    study, other = Study(imported.root, "mini"), imported.copy("elsewhere")
    shutil.copy(imported.protocol, other.protocol)
    shutil.rmtree(other.root / "recordings/p01")
    phone_video(tmp_path / "Annas phone/a_2.mov", 3)
    other.bring("p02", tmp_path / "Annas phone", "--covers", "face")
    open_dataset(other.root, "mini").with_mouths()
    imported.merge(other)
    withdraw(study, "p01")
    (video,) = study.recordings.rglob("*.mp4")
    assert list(study.recordings.rglob("*.cache")) == [cache_path(video)]


def renamed(study, _):
    rename(study, "p01", "p09")
    return "p09"


def reassigned(study, _):
    enrol(study, "p09", "release", covers=("video",))
    reassign(study, scan(study).rows[0].session, "p09")
    return "p09"


def renamed_then_merged_back(study, tmp_path):
    backup = copy_of(study, tmp_path / "backup")
    rename(study, "p01", "p09")
    open_dataset(study.root).with_mouths()
    merge(backup, study)
    return "p09"


@pytest.mark.parametrize("move", [lambda *_: "p01", renamed, reassigned, renamed_then_merged_back])
def test_a_withdrawal_leaves_no_frame_crop_or_landmark(either, tmp_path, move):
    pieces = traces_of(either, "p01")
    publish(scan(either))
    kinds = {Path(name).suffix for name in holders(either, pieces)}
    assert kinds == {".mp4", ".npy", ".cache"}
    who = move(either, tmp_path)
    if not scan(either).problems:
        publish(scan(either))
    assert not withdraw(either, who).left
    assert holders(either, pieces) == []
    left = (path for kind in kinds for path in either.root.rglob(f"*{kind}"))
    assert {path.relative_to(either.root).parts[:2] for path in left} == {("recordings", "p02")}
    assert validate(either).problems == []


def test_crops_that_a_merge_brings_back_are_named_and_erased(both, tmp_path):
    backup = copy_of(both, tmp_path / "backup")
    withdraw(both, "p01")
    cache = next(backup.recordings.glob("p01/*/*/.*.cache"))
    (back := both.root / cache.relative_to(backup.root)).parent.mkdir(parents=True)
    shutil.copy(cache, back)
    assert "p01 has withdrawn" in validate(both).problems[0].message
    withdraw(both, "p01")
    assert not back.exists()


@pytest.mark.parametrize("step", [(Video, "derive"), (Path, "write_bytes")])
def test_a_withdrawal_while_crops_are_made_leaves_none(both, monkeypatch, step):
    dataset, original = open_dataset(both.root), getattr(*step)
    cache_path(both.root / dataset.rows[0].video_path).unlink()

    def withdraw_first(*arguments):
        monkeypatch.undo()
        withdraw(both, "p01")
        return original(*arguments)

    monkeypatch.setattr(*step, withdraw_first)
    dataset.mouth_crops(dataset.rows[0])
    assert [path.name[:10] for path in (both.recordings / "p01").iterdir()] == ["withdrawal"]
    with pytest.raises(DataError, match="is missing"):
        dataset.mouth_crops(dataset.rows[0])


def test_a_take_that_is_erased_by_itself_while_its_crops_are_written_leaves_none(both, monkeypatch):
    dataset, write = open_dataset(both.root), Path.write_bytes
    cache_path(video := both.root / dataset.rows[0].video_path).unlink()
    monkeypatch.setattr(Path, "write_bytes", lambda *given: (video.unlink(), write(*given)))
    dataset.mouth_crops(dataset.rows[0])
    assert not cache_path(video).exists()


def test_discarding_a_rehearsal_erases_its_crops(tmp_path):
    study = film(make_video_study(tmp_path, VIDEO, ["a"]), "sim01", simulated=True)
    assert len(open_dataset(study.root).with_mouths()) == 2
    discard_simulated(study)
    assert files_in(study.recordings) == {}


def test_a_rejected_take_leaves_the_next_release_and_comes_back(either):
    first = publish(scan(either)).release
    takes = find_takes(either, scan(either).rows[0].video_path)
    review(either, takes, "reject")
    assert len(rows_of(publish(scan(either)).release)) == 3
    review(either, find_takes(either, takes[0].id), "restore")
    assert rows_of(publish(scan(either)).release) == rows_of(first)
