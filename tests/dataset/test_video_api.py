"""Mouth crops, landmarks and times from Python, on simulated footage."""

import pickle
import shutil
from pathlib import Path

import numpy as np
import pytest

from lipcmd_collect import open_dataset
from lipcmd_collect.dataset.publish import publish
from lipcmd_collect.dataset.scan import scan
from lipcmd_collect.errors import DataError, UsageError
from lipcmd_collect.signals.video.crops import crop, crop_frames, regions_of
from lipcmd_collect.signals.video.landmarks import LIPS
from lipcmd_collect.signals.video.track import track_frames
from lipcmd_collect.signals.video.video import Video
from lipcmd_collect.study.participants.enrolment import enrol
from lipcmd_collect.study.take_cache import cache_path
from tests.support.filmed_takes import film
from tests.support.footage import BOTH, VIDEO, make_video_study
from tests.support.studies import record


@pytest.fixture(scope="module", params=[BOTH, VIDEO], ids="+".join)
def published(request, tmp_path_factory):
    study = film(make_video_study(tmp_path_factory.mktemp("study"), request.param))
    return open_dataset(study.root), open_dataset(publish(scan(study)).release)


def test_a_study_and_its_release_give_the_same(published):
    study, release = published
    for ours, theirs in zip(study.rows, release.rows, strict=True):
        frames = ours.video.frames
        for kind, shape in {"square": (96, 96), "lips": (46, 140)}.items():
            crops = study.mouth_crops(ours, kind)
            assert (crops.shape, crops.dtype) == ((frames, *shape), np.uint8)
            assert np.array_equal(crops, release.mouth_crops(theirs, kind))
        assert study.lip_landmarks(ours).shape == (frames, 40, 2)
        assert np.array_equal(study.lip_landmarks(ours), release.lip_landmarks(theirs))
        assert np.array_equal(study.frame_times(ours), release.frame_times(theirs))
        assert ours.seconds == theirs.seconds == pytest.approx(0.3, abs=0.04)
        assert theirs.frames / theirs.sample_rate == pytest.approx(theirs.seconds, rel=0.02)


def test_the_crops_are_as_good_as_those_cut_from_the_whole_frames(published):
    study, release = published
    clip = study.rows[0].video.load(study.root)
    for kind, most in {"square": 0.5, "lips": 5}.items():
        placed = regions_of(track_frames(clip.frames()), kind)
        direct = np.array([crop(frame.picture, region, kind) for frame, region in placed], int)
        assert np.abs(release.mouth_crops(release.rows[0], kind) - direct).mean() < most


def test_the_landmarks_are_in_the_crops_pixels(published):
    study, release = published
    clip, lips = study.rows[0].video.load(study.root), release.lip_landmarks(release.rows[0])
    tracked = list(track_frames(clip.frames()))
    landmarks = np.array([points for _, points in tracked])
    squares = [square for _, square in regions_of(tracked)]
    back = [square.to_picture(each / 96) for square, each in zip(squares, lips, strict=True)]
    assert np.abs(back - landmarks[:, LIPS]).max() < 0.01


def test_items_hold_the_chosen_signals(published):
    for dataset in published:
        row, both = dataset.rows[0], dataset.protocol.has_audio
        crops = dataset.mouth_crops(row)
        assert np.array_equal(dataset[0][0], dataset.load(row) if both else crops)
        assert np.array_equal(open_dataset(dataset.root, signals="video")[0][0], crops)
        lips = pickle.loads(pickle.dumps(dataset.with_signals("video", crop="lips").train))
        assert lips[0][0].shape[1:] == (46, 140)
        if both:
            item, _ = (pair := dataset.with_signals(*BOTH))[0]
            assert (item["audio"].ndim, item["video"].ndim) == (1, 3)
            assert pair.gradients()[0][0].shape[-2:] == (68, 300)
            continue
        assert "Hz" not in repr(dataset)
        for needs_audio in (
            lambda d: d.with_signals("audio"),
            lambda d: d.load(d.rows[0]),
            lambda d: d.sample_rate,
            lambda d: d.gradients(),
        ):
            with pytest.raises(UsageError):
                needs_audio(dataset)


def test_audio_alone_has_no_crops(study):
    enrol(study, "p77", "release")
    record(study, "p77", study.protocol.slots[:1])
    dataset = open_dataset(study.root)
    with pytest.raises(UsageError, match="needs video"):
        dataset.mouth_crops(dataset.rows[0])


def test_a_take_with_no_face_is_told_and_remembered(tmp_path, monkeypatch):
    dataset = open_dataset(film(make_video_study(tmp_path, VIDEO), faceless=[1]).root)
    assert dataset.with_mouths().rows == [dataset.rows[0], *dataset.rows[2:]]
    monkeypatch.delattr(Video, "derive")
    assert list(map(dataset.has_mouth, dataset.rows)) == [True, False, True, True]
    with pytest.raises(DataError, match=f"No face is seen in take {dataset.rows[1].id}"):
        dataset[1]


def test_a_mouth_alone_has_crops_and_no_landmarks(tmp_path):
    study = film(make_video_study(tmp_path, VIDEO, video='view = "mouth"'), view="mouth")
    clip = scan(study).rows[0].video.load(study.root)
    direct = crop_frames(clip.frames(), Video("mouth"), "lips").astype(int)
    for dataset in map(open_dataset, (study.root, publish(scan(study)).release)):
        assert np.abs(dataset.mouth_crops(dataset.rows[0], "lips") - direct).mean() < 3  # No bars.
        with pytest.raises(UsageError, match="no landmarks"):
            dataset.lip_landmarks(dataset.rows[0])


def test_a_damaged_or_foreign_or_unwritable_cache_changes_nothing(published, tmp_path, monkeypatch):
    dataset = open_dataset(shutil.copytree(published[0].root, tmp_path / "copy"))
    row, other = dataset.rows[:2]
    crops, cache = dataset.mouth_crops(row), cache_path(dataset.root / row.video_path)
    whole, foreign = cache.read_bytes(), cache_path(dataset.root / other.video_path).read_bytes()
    for wrong in (b"", whole[:-40], whole[:900] + bytes(9) + whole[909:], foreign):
        cache.write_bytes(wrong)
        assert np.array_equal(dataset.mouth_crops(row), crops)
        assert cache.read_bytes() == whole

    def refuse(*_):
        raise PermissionError

    cache.unlink()
    monkeypatch.setattr(Path, "write_bytes", refuse)
    assert np.array_equal(dataset.mouth_crops(row), crops)
