import shutil

import av
import numpy as np
import pytest
import soundfile

from lipcmd_collect.dataset.validate import validate
from lipcmd_collect.errors import UsageError
from lipcmd_collect.study.importing import video_file
from lipcmd_collect.study.participants.enrolment import enrol
from lipcmd_collect.study.withdrawal.erasure import withdraw
from tests.support.footage import BOTH, write_footage
from tests.support.importing import bring, clips, filming, reasons
from tests.support.media import (
    numbered,
    numbers_in,
    remux,
    spoil_packet,
    write_picture,
    write_video,
)
from tests.support.processes import cli
from tests.support.studies import files_in, make_study, tone

NAMED = "{participant}/{word}_{repetition}.{}"
FOLDERS = "{participant}/{word}_{repetition}"


@pytest.fixture
def source(tmp_path):
    (folder := tmp_path / "elsewhere").mkdir()
    return folder


@pytest.fixture
def study(tmp_path):
    return filming(tmp_path / "study")


@pytest.fixture
def both(tmp_path):
    return filming(tmp_path / "study", BOTH)


def put_frames(folder, numbers, name="frame{}.png"):
    for number in numbers:
        write_picture(folder / name.format(number), numbered(number))


def put_sound(path, seconds=0.4, seed=0):
    path.parent.mkdir(exist_ok=True)
    soundfile.write(path, tone(round(44100 * seconds), seed=seed), 44100)


def test_a_take_has_the_frames_and_times_and_nothing_else_of_its_file(study, source):
    times = [0, 0.03, 0.075, 0.105, 0.135]
    write_video(source / "a1/help_1.mov", 5, times=times, sound=[(tone(9600, 48000), 0)])
    bring(study, source, NAMED)
    (clip,) = clips(study)
    assert numbers_in(clip.frames()) == [0, 1, 2, 3, 4]
    assert [*clip.times, clip.seconds] == pytest.approx([*times, 0.165], abs=1e-4)
    assert b"Alice" not in clip.data
    with av.open(str(study.root / validate(study).rows[0].path)) as container:
        assert [each.type for each in container.streams] == ["video"]
        assert "location" not in container.metadata
    once = files_in(study.root)
    assert (bring(study, source, NAMED).already, files_in(study.root)) == (1, once)


def test_a_copy_in_another_container_is_a_duplicate(study, source):
    remux(write_video(source / "a1/help_1.mp4", fps=30), source / "a1/help_2.mkv")
    assert bring(study, source, NAMED).flags["duplicate"] == 1
    assert len(clips(study)) == 1


def test_without_consent_to_video_nothing_is_written(study, source):
    write_video(source / "a1/help_1.mp4")
    enrol(study, "a1", "record")
    before = files_in(study.root)
    with pytest.raises(UsageError, match="add --covers voice,video"):
        bring(study, source, NAMED, covers=("voice",))
    assert "does not cover video" in reasons(bring(study, source, NAMED))["a1/help_1.mp4"]
    assert files_in(study.root) == before


def test_files_whose_consent_lacks_the_face_stay_away_from_one_that_covers_it(study, source):
    write_video(source / "a1/help_1.mp4")
    enrol(study, "a1", "release", covers=("video", "face"))
    done = bring(study, source, NAMED, consent="release")
    assert "add --covers video,face" in reasons(done)["a1/help_1.mp4"]
    assert bring(study, source, NAMED, consent="release", covers=("video", "face")).takes


def test_someone_who_withdrew_stays_out_under_another_id_and_container(study, source):
    original = write_video(source / "a1/help_1.mp4")
    bring(study, source, NAMED)
    withdraw(study, "a1")
    (source / "b2").mkdir()
    remux(original, source / "b2/play_1.mkv")
    done = bring(study, source, NAMED)
    assert not done.takes
    assert "a1, who has withdrawn" in reasons(done)["b2/play_1.mkv"]


def test_what_would_reject_a_sessions_take_is_a_flag_and_its_file_is_named(tmp_path, source):
    study = filming(tmp_path / "study", view="face")
    write_footage(source / "a1/help_1.mp4")
    write_video(source / "a1/help_2.mp4")
    spoil_packet(write_video(source / "a1/help_3.mp4", seed=1), 3)
    write_video(source / "a1/help_4.mp4", [np.full((48, 64, 3), 130, np.uint8), numbered(1)])
    options = ("--pattern", NAMED, "--consent", "record", "--covers", "video")
    said = cli("import", source, *options, study=study).stdout
    assert "  no_face: a1/help_2.mp4, a1/help_3.mp4, a1/help_4.mp4." in said
    assert "  damaged: a1/help_3.mp4, a1/help_4.mp4." in said
    assert len(clips(study)) == 4
    for name in ("help_3.mp4", "help_4.mp4"):
        assert "damaged" in cli("inspect", source / "a1" / name).stdout


def test_each_unusable_file_is_left_out_with_its_cause(study, source, monkeypatch):
    monkeypatch.setattr(video_file, "MAX_TAKE_PIXELS", 64 * 48 * 20)
    write_video(source / "a1/help_1.mp4", 1)
    write_video(source / "a1/help_2.mp4", 3, times=[0, 40, 80])
    write_video(source / "a1/help_3.ts", 9, times=list(range(0, 72, 8)))
    write_video(source / "a1/help_4.mp4", 21)
    put_sound(source / "a1/play_1.wav")
    data = (cut := write_video(source / "a1/play_2.mkv", 20)).read_bytes()
    cut.write_bytes(data[: len(data) * 2 // 3])
    causes = ["fewer than 2", "over 60 s", "over 60 s", "over 20 frames", "cannot be", "cut short"]
    found = reasons(bring(study, source, NAMED)).values()
    assert [cause for cause, it in zip(causes, found, strict=True) if cause in it] == causes


def test_frames_come_in_natural_order_at_the_given_rate(study, source):
    put_frames(source / "a1/help_1", range(8, 13))
    put_frames(source / "a1/help_2", [1, 2, 3, 6, 7], "{:04}.jpg")
    put_frames(source / "a1/help_3", [0, 10, 20])
    assert "--fps 25" in reasons(bring(study, source, FOLDERS))["a1/help_1/frame*.png"]
    assert reasons(bring(study, source, FOLDERS, fps=10)) == {}
    plain, lossy, stepped = clips(study)
    assert (numbers_in(plain.frames()), plain.seconds) == ([8, 9, 10, 11, 12], 0.5)
    assert (lossy.times, stepped.times) == ([0, 0.1, 0.2, 0.5, 0.6], [0, 0.1, 0.2])
    assert bring(study, source, FOLDERS, fps=10).already == 3


def test_pictures_of_two_names_are_never_mixed(study, source):
    put_frames(source / "a1/help_1", [1, 2], "color_{}.jpg")
    put_frames(source / "a1/help_1", [5, 6], "depth_{}.png")
    assert (
        "several names" in reasons(bring(study, source, FOLDERS, fps=15))["a1/help_1/color_*.jpg"]
    )
    bring(study, source, FOLDERS + "/color_{}.jpg", fps=15)
    assert [numbers_in(clip.frames()) for clip in clips(study)] == [[1, 2]]


def test_one_folder_may_hold_the_frames_of_several_words(study, source):
    put_frames(source / "a1", [1, 2], "help_{}.png")
    put_frames(source / "a1", [5, 6], "play_{}.png")
    bring(study, source, "{participant}/{word}_{}.png", fps=15)
    assert [numbers_in(clip.frames()) for clip in clips(study)] == [[1, 2], [5, 6]]


def test_a_broken_frame_is_named(study, source):
    put_frames(source / "a1/help_1", [1, 2, 3])
    (source / "a1/help_1/frame2.png").write_text("not a picture")
    (reason,) = reasons(bring(study, source, FOLDERS, fps=15)).values()
    assert reason.startswith("frame2.png cannot be read")


@pytest.mark.parametrize("suffix", ["wav", "{}"])
def test_halves_pair_by_their_stem_and_a_lone_one_is_named(both, source, suffix):
    for number in (1, 2, 3, 4):
        put_sound(source / f"a1/help_{number}.wav", 1 if number == 3 else 0.4, seed=number)
    write_video(source / "a1/help_1.mp4")
    put_frames(source / "a1/help_2", range(10))
    write_video(source / "a1/help_3.MKV", seed=3)
    write_video(source / "a1/play_1.mp4", seed=4)
    done = bring(both, source, f"{FOLDERS}.{suffix}", fps=25)
    assert [(t.file.video_path, "lengths_differ" in t.flags) for t in done.takes] == [
        ("a1/help_1.mp4", False),
        ("a1/help_2/frame*.png", False),
        ("a1/help_3.MKV", True),
    ]
    left = reasons(done)
    assert set(left) == {"a1/help_4.wav", "a1/play_1.mp4"}
    assert "no video of the same name" in left["a1/help_4.wav"]
    assert suffix == "wav" or "no sound track, and no sound file" in left["a1/play_1.mp4"]
    row = validate(both).rows[0]
    assert (both.root / row.path).read_bytes() == (source / "a1/help_1.wav").read_bytes()
    assert numbers_in(clips(both)[0].frames()) == list(range(10))
    assert bring(both, source, f"{FOLDERS}.{suffix}", fps=25).already == 3


def test_two_videos_for_one_sound_are_not_guessed_between(both, source):
    put_sound(source / "a1/help_1.wav")
    shutil.copy(write_video(source / "a1/help_1.mp4"), source / "a1/help_1.mov")
    assert "either of" in reasons(bring(both, source, f"{FOLDERS}.wav"))["a1/help_1.wav"]
    assert len(bring(both, source, f"{FOLDERS}.mov").takes) == 1


def test_a_videos_own_sound_track_serves_if_it_holds_the_stimulus(both, source, tmp_path):
    write_video(source / "a1/help_1.mov", sound=[(tone(19200, 48000), 0)])
    write_video(source / "a1/help_2.mov", sound=[(tone(19200, 48000, 440), 0)])
    for study in (both, make_study(tmp_path / "echo")):
        assert "no tone" in reasons(bring(study, source, NAMED))["a1/help_2.mov"]
        assert [row.frames for row in validate(study).rows] == [0.4 * 44100]
    assert len(clips(both)[0].times) == 10


def test_without_the_extra_it_says_how_to_get_it(study, source, tmp_path, monkeypatch):
    write_video(source / "a1/help_1.mov", sound=[(tone(19200, 48000), 0)])
    monkeypatch.setattr("lipcmd_collect.extras.find_spec", lambda name: None)
    with pytest.raises(UsageError, match=r"pip install .*\[video\]"):
        bring(study, source, NAMED)
    assert (
        "[video]" in reasons(bring(make_study(tmp_path / "echo"), source, NAMED))["a1/help_1.mov"]
    )


@pytest.mark.parametrize("option", [{"fps": 0}, {"fps": float("nan")}, {"channel": 1}])
def test_an_option_that_cannot_apply_is_refused(study, source, option):
    with pytest.raises(UsageError, match=f"--{next(iter(option))}"):
        bring(study, source, NAMED, **option)
