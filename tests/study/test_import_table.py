import shutil

import numpy as np
import pytest
import soundfile
from hypothesis import given, settings
from hypothesis import strategies as st

from lipcmd_collect.dataset.validate import validate
from lipcmd_collect.errors import LipcmdError
from lipcmd_collect.study.importing import video_file
from lipcmd_collect.study.importing.known_files import _cover, _is_covered
from lipcmd_collect.study.importing.sources import PathOptions
from lipcmd_collect.study.withdrawal.erasure import withdraw
from tests.support.footage import BOTH
from tests.support.importing import bring, clips, filming, reasons
from tests.support.media import numbered, numbers_in, write_picture, write_video
from tests.support.processes import cli, cli_json
from tests.support.studies import files_in, make_study, tone

TIMED = "path,word,start_seconds,end_seconds"


@pytest.fixture
def source(tmp_path):
    """A WAV and a video of 1.6 s."""
    write_video((folder := tmp_path / "elsewhere") / "long.mp4", 40)
    soundfile.write(folder / "long.wav", tone(70560), 44100)
    return folder


@pytest.fixture
def study(tmp_path):
    return filming(tmp_path / "study")


def table(folder, *rows, participant="a1", **more):
    (path := folder / "table.csv").write_text("\n".join(rows), "utf-8")
    return PathOptions(participant=participant, table=path, **more)


def test_rows_are_cut_to_the_sample_and_the_frame_on_one_clock(tmp_path, source):
    study = filming(tmp_path / "study", BOTH)
    bring(study, source, table(source, TIMED, "long.wav,help,1.1,1.6", "long.mp4,help,0.2,0.6"))
    whole, _ = soundfile.read(source / "long.wav")
    early, late = (soundfile.read(study.root / row.path)[0] for row in validate(study).rows)
    assert np.array_equal(early, whole[8820:26460])
    assert np.array_equal(late, whole[48510:])
    early, late = clips(study)
    assert (numbers_in(early.frames()), early.times[0], early.seconds) == ([*range(5, 15)], 0, 0.4)
    assert (numbers_in(late.frames()), late.times[0], late.seconds) == ([*range(28, 40)], 0.02, 0.5)


def test_context_is_added_as_far_as_the_file_goes(tmp_path, source):
    study = filming(tmp_path / "study", BOTH)
    rows = (TIMED, "long.wav,help,0.04,0.08", "long.wav,help,0.8,0.84", "long.wav,help,1.48,1.56")
    assert all(
        "--context" in it for it in reasons(bring(study, source, table(source, *rows))).values()
    )
    assert len(bring(study, source, table(source, *rows, context_seconds=0.2)).takes) == 3
    assert [row.frames / 44100 for row in validate(study).rows] == [0.28, 0.44, 0.32]
    assert [clip.seconds for clip in clips(study)] == [0.28, 0.44, 0.32]
    again = bring(study, source, table(source, *rows, context_seconds=0.3))
    assert (again.already, again.other_contexts) == (3, {0.2})


def test_a_long_file_is_decoded_once_whatever_the_rows_order(study, source, monkeypatch):
    opened, decode = [], video_file.decode_frames
    monkeypatch.setattr(video_file, "decode_frames", lambda it: opened.append(it) or decode(it))
    starts = np.random.default_rng(0).permutation(12)
    rows = (
        f"long.mp4,{('help', 'play')[n // 6]},{0.12 * n:.2f},{0.12 * n + 0.12:.2f}" for n in starts
    )
    naming = table(source, TIMED, *rows)
    assert "overlap" not in bring(study, source, naming).flags
    assert [n for clip in clips(study) for n in numbers_in(clip.frames())] == list(range(36))
    once = files_in(study.root)
    assert (bring(study, source, naming).already, len(opened)) == (12, 1)
    assert files_in(study.root) == once


def test_a_stretch_that_shares_frames_with_an_earlier_take_is_left_out(study, source):
    bring(study, source, table(source, TIMED, "long.mp4,help,0.4,0.8"))
    shutil.copy(source / "long.mp4", source / "renamed.mp4")
    rows = ("renamed.mp4,play,0,0.3", "renamed.mp4,play,0.88,1", "renamed.mp4,play,1.3,1.5")
    options = (
        "--participant",
        "b2",
        "--consent",
        "record",
        "--covers",
        "video",
        "--context",
        "0.1",
    )
    command = ("import", source, "--table", table(source, TIMED, *rows).table, *options)
    refused = cli(*command, study=study)
    assert "It overlaps an earlier take" in refused.stdout + refused.stderr
    assert len(validate(study).rows) == 3
    assert (
        "  overlap: renamed.mp4 (line 3).\n" in cli(*command, "--keep-faulty", study=study).stdout
    )
    assert ["overlap" in row.flags for row in validate(study).rows].count(True) == 1


@settings(derandomize=True)
@given(st.lists(st.tuples(st.integers(0, 30), st.integers(1, 8)), max_size=12))
def test_an_overlap_is_found_just_when_there_is_one(spans):
    edges, covered = [], set()
    for start, length in spans:
        cells = set(range(start, start + length))
        assert _is_covered(edges, start, start + length) == bool(cells & covered)
        _cover(edges, start, start + length)
        covered |= cells


def test_a_row_given_twice_or_with_a_corrected_word_is_a_duplicate(study, source):
    rows = (TIMED, "long.mp4,help,0,0.4", "long.mp4,help,0,0.4")
    assert bring(study, source, table(source, *rows)).flags["duplicate"] == 1
    assert bring(study, source, table(source, TIMED, "long.mp4,play,0,0.4")).flags["duplicate"] == 1


def test_no_other_stretch_of_a_withdrawn_recording_comes_back(study, source):
    bring(study, source, table(source, TIMED, "long.mp4,help,0,0.4"))
    withdraw(study, "a1")
    done = bring(study, source, table(source, TIMED, "long.mp4,help,1,1.4", participant="b2"))
    assert "a1, who has withdrawn" in reasons(done)[2]


def test_a_withdrawal_spares_other_peoples_parts_of_the_same_file(study, source):
    bring(study, source, table(source, TIMED, "long.mp4,help,0,0.4"))
    rows = (TIMED, "long.mp4,help,0.4,0.8", "long.mp4,play,0.1,0.3")
    bring(study, source, table(source, *rows, participant="b2"), keep_faulty=True)
    withdraw(study, "a1")
    found = validate(study)
    assert (found.problems, [(r.participant, r.word) for r in found.rows]) == ([], [("b2", "help")])
    assert len(list(study.recordings.rglob("*.mp4"))) == 1


def test_columns_give_the_person_the_slot_and_the_session(tmp_path, source):
    study = make_study(tmp_path / "echo")
    rows = [
        "Path;Word;Participant;Repetition;Session;Start seconds;End seconds;notes",
        "long.wav;Good-Bye;a1;;mon;0;0,3;",
        ".\\LONG.wav;good bye;a1;1.0;tue;0:00.4;0:00:00.7;noisy",
        f"{source / 'long.wav'};help;Bob;2;;8e-1;1.1 s",
    ]
    options = ("--table", table(source, *rows).table, "--alias", "Bob=b2", "--consent", "record")
    (done,) = cli_json("import", source, *options, study=study)
    slots = [(t["line"], t["participant"], t["word"], t["repetition"]) for t in done["takes"]]
    assert slots == [(2, "a1", "good bye", 2), (3, "a1", "good bye", 1), (4, "b2", "help", 2)]
    assert (done["left_out"], done["unlisted"]) == ([], ["long.mp4"])
    rows = validate(study).rows
    assert ({row.frames for row in rows}, len({row.session for row in rows})) == ({13230}, 3)


def test_video_path_names_the_other_half_or_a_folder_of_frames(tmp_path, source):
    study = filming(tmp_path / "study", BOTH)
    for number in range(16):
        write_picture(source / f"pictures  of it/{number}.png", numbered(number))
    rows = ("path,word,video_path", "long.wav,help,pictures  of it/", "long.wav,play,gone.mp4")
    done = bring(study, source, table(source, *rows), fps=10)
    assert reasons(done) == {3: "Its video_path names no file under the folder."}
    assert numbers_in(clips(study)[0].frames()) == list(range(16))


def test_a_path_cannot_leave_the_folder(study, source, tmp_path):
    secret = write_video(tmp_path / "secret/a.mp4")
    write_picture(tmp_path / "secret/1.png", numbered(1))
    (source / "link.mp4").symlink_to(secret)
    (source / "linked").symlink_to(secret.parent)
    (source / "frames").mkdir()
    (source / "frames/1.png").symlink_to(tmp_path / "secret/1.png")
    paths = ["../secret/a.mp4", "x/../../secret/a.mp4", "..\\secret\\a.mp4", secret, "C:\\a.mp4"]
    paths += ["link.mp4", "linked/a.mp4", "frames", f"{source}/../secret/a.mp4"]
    done = bring(study, source, table(source, "path,word", *(f"{it},help" for it in paths)), fps=9)
    assert ["out of the folder" in it for it in reasons(done).values()] == [True] * len(paths)


@pytest.mark.parametrize("signals", [["audio"], ["video"]])
def test_each_bad_row_is_named_by_its_line_and_the_rest_come_in(tmp_path, source, signals):
    study = filming(tmp_path / "study") if "video" in signals else make_study(tmp_path / "study")
    bad = {
        "hepl,0,1": 'Did you mean "help"?',
        ",0,1": "has no word",
        "help,1,": "has no end_seconds",
        "help,-1,1": "is no time",
        "help,nan,1": "is no time",
        "help,1,1": "is not after",
        "help,1200,1500": "over 60 s",
        "help,1.2,1.9": "ends after the file",
        "help,20,21": "ends after the file",
        "help,0.5,0.52": "--context",
    }
    name = "long.mp4" if "video" in signals else "long.wav"
    rows = (f"{name},{row}" for row in (*bad, "help,1.2,1.63"))
    done = bring(study, source, table(source, TIMED, *rows))
    found = reasons(done)
    assert {row: it for n, (row, it) in enumerate(bad.items(), 2) if it in found[n]} == bad
    assert len(done.takes) == 1


@pytest.mark.parametrize(
    ("rows", "more", "message"),
    [
        (["path,label", "long.mp4,help"], {}, 'no column "word"'),
        (["path,word"], {}, "no rows"),
        (["path,word,start_ms,end_ms", "long.mp4,help,0,500"], {}, '"start_ms"'),
        (["path,word,participant", "long.mp4,help,a1"], {}, "Both the table and --participant"),
        (["path,word", "long.mp4,help"], {"participant": None}, 'a column "participant"'),
        (["path,word", "long.mp4,help"], {"context_seconds": 1}, "whole files"),
        (["path,word", "long.mp4,help"], {"pattern": "{word}"}, "one of --pattern and --table"),
    ],
)
def test_a_table_that_could_be_misread_is_refused(study, source, rows, more, message):
    with pytest.raises(LipcmdError, match=message):
        bring(study, source, table(source, *rows, **more))
