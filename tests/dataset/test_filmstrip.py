"""Mouth frames in `inspect`, `review` and the report."""

import io
import re
import shutil
import sys
from base64 import b64decode

import numpy as np
import pytest
from PIL import Image

from lipcmd_collect.dataset.figure import save_figure
from lipcmd_collect.dataset.filmstrip import Filmstrip
from lipcmd_collect.dataset.inspection import inspect
from lipcmd_collect.dataset.report.page import write_report
from lipcmd_collect.dataset.review import StudyReview, TakeFilter, take_image
from lipcmd_collect.errors import DataError, UsageError
from lipcmd_collect.signals.acoustic.doppler import HOPS_PER_SECOND
from lipcmd_collect.signals.video.picture import Frame, Picture
from lipcmd_collect.signals.video.video import Video
from lipcmd_collect.study.folder import Study
from lipcmd_collect.study.take_index import read_index
from lipcmd_collect.tui.inspection import print_inspection
from lipcmd_collect.tui.review.app import ReviewApp
from lipcmd_collect.tui.review.film_view import FilmView
from tests.support.footage import BOTH, VIDEO, clip_of, filmed, make_video_study, write_footage
from tests.support.processes import cli, cli_json
from tests.support.recorder import until
from tests.support.textual_driver import AppDriver


@pytest.fixture(scope="module", params=[VIDEO, BOTH], ids=["video", "both"])
def rehearsed(request, tmp_path_factory):
    study = make_video_study(tmp_path_factory.mktemp("filmed"), request.param)
    cli("simulate", "--participants", 1, "--study", study.root, "--protocol", "mini")
    return study.root


@pytest.fixture
def study(rehearsed, tmp_path):
    return Study(shutil.copytree(rehearsed, tmp_path / "study"), "mini")


def first_take(study):
    return read_index(study, "sim01").takes[0]


def look_at(name, root=None, **options):
    return inspect(root or name.parent, "mini", str(name), None, None, **options)


@pytest.mark.parametrize("seed", range(5))
def test_tiles_go_by_capture_times_and_are_black_where_no_frame_is(seed):
    rng = np.random.default_rng(seed)
    times = np.cumsum(rng.uniform(0.02, 0.05, 80))
    times = times[(times < 0.9) | ((times > 1.55) & (times < 2))]
    stripes = np.tile([[0] * 8 + [40] * 8], (32, 2))
    frames = [Frame(Picture.of_grey((stripes + 100 * t).astype(np.uint8)), t) for t in times]
    for tiles in (None, 5):
        film = Filmstrip.of_clip(clip_of(frames), Video(view="mouth"), tiles)
        seconds = times[-1] + 1 / 30
        greys = [each.mean() for each in np.array_split(film.strip(seconds, 5, 499, 96), 5, 1)]
        middles = (np.arange(5) + 0.5) * seconds / 5
        assert max(greys[2:4]) < 1
        for at in (0, 1, 4):
            assert greys[at] == pytest.approx(20 + 100 * middles[at], abs=6)


def test_a_take_is_shown_with_its_frames_whichever_file_names_it(study, capsys, tmp_path):
    take, has_audio = first_take(study), study.protocol.has_audio
    found = look_at(study.root / take.files[-1].path)
    assert (found.facts["id"], len(found.film.seen)) == (take.id, take.files[-1].frames)
    print_inspection(found)
    text = capsys.readouterr().out
    assert " mouth " in text and ("Hz" in text) == has_audio and (" shut " in text) != has_audio
    save_figure(found, "good", figure := tmp_path / "take.svg")
    drawn = figure.read_text("utf-8")
    assert "The mouth at" in drawn and ("Spectrogram" in drawn) == has_audio
    if has_audio:
        assert take_image(study, take).shape[-1] == round(take.seconds * HOPS_PER_SECOND)
    with pytest.raises(UsageError, match="shown whole"):
        look_at(take.id, study.root, view="mouth")


def test_a_withdrawal_erases_the_report_and_the_figure_of_a_published_take(study, tmp_path):
    common = ("--study", study.root, "--protocol", "mini")
    release = study.root / cli_json("split", *common)[-1]["release"]
    file = next(release.glob("data/[tv]*/*/*.mp4"))
    told = cli_json("inspect", file, "--save", figure := tmp_path / "take.png")[-1]
    assert (told["participant"], told["video"]["width"]) == ("sim01", 96)
    assert told["channels"] == study.protocol.has_audio
    assert look_at(told["id"], release).facts["word"] == told["word"]
    write_report(study, report := tmp_path / "report.html")
    page = report.read_text("utf-8")
    assert "shows the mouths" in page and "The picture by session" in page
    assert bool(re.search("microphone|Hz", page)) == study.protocol.has_audio
    strips = re.findall(r'data:image/jpeg;base64,([^"]+)', page)
    assert len(strips) == 2 and np.std(Image.open(io.BytesIO(b64decode(strips[0])))) > 10
    assert figure.exists()
    cli("participant", "withdraw", "sim01", "--yes", *common)
    assert not (report.exists() or figure.exists())


def test_without_the_extra_a_take_and_the_report_say_how_to_get_it(study, tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "av", None)
    monkeypatch.delitem(sys.modules, "lipcmd_collect.signals.video.codec")
    found = look_at(first_take(study).id, study.root)
    assert not found.film and "pip install" in found.remarks[0]
    print_inspection(found)
    write_report(study, report := tmp_path / "report.html")
    assert "No frames are shown. Video needs the optional extra" in report.read_text("utf-8")


async def test_review_shows_the_frames_and_names_a_missing_file(study):
    (study.root / read_index(study, "sim01").takes[1].files[-1].path).unlink()
    async with ReviewApp(StudyReview(study), TakeFilter()).run_test(size=(80, 24)) as pilot:
        driver, view = AppDriver(pilot), pilot.app.query_one(FilmView)
        await until(lambda: view.film)
        await driver.sees("+40 Hz" if study.protocol.has_audio else " shut ")
        await driver.press("down")
        await driver.sees("is missing")
        assert not view.film


def test_any_video_file_is_judged_with_its_faults_as_flags(tmp_path):
    found = look_at(write_footage(tmp_path / "a.MOV", seconds=1.5, fault="dropped_frames"))
    assert (found.verdict.reasons, found.verdict.flags) == ((), ("dropped_frames",))
    assert np.isnan(found.film.openings(found.seconds, 15)[4])


def test_a_file_with_no_face_shows_its_whole_picture_and_says_so(tmp_path):
    frames = [each for each in filmed(fault="no_face") if 0.25 < each.time < 0.65]
    (path := tmp_path / "wall.mp4").write_bytes(clip_of(frames).data)
    found = look_at(path)
    assert "no_face" in found.verdict.flags and "--view mouth" in found.remarks[-1]
    assert found.film.strip(found.seconds, 2, 81, 30).mean() > 50
    save_figure(found, "no face", tmp_path / "wall.png")


def test_of_a_long_file_only_the_first_minute_is_read(tmp_path):
    frames = [each._replace(time=100 * each.time) for each in filmed(size=(96, 96), view="mouth")]
    (path := tmp_path / "long.mp4").write_bytes(clip_of(frames).data)
    found = look_at(path)
    assert max(found.film.times) < 60 and not found.film.by_face
    assert "first 60 s" in found.remarks[1]


@pytest.mark.parametrize("content", [b"", b"no video at all" * 100])
def test_a_file_that_is_no_video_is_refused(tmp_path, content):
    (path := tmp_path / "a.mp4").write_bytes(content)
    with pytest.raises(DataError, match=r"a\.mp4"):
        look_at(path)
