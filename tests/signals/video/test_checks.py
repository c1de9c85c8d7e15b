import numpy as np
import pytest

from lipcmd_collect.signals.verdict import Verdict
from lipcmd_collect.signals.video.checks import check_picture, check_video
from lipcmd_collect.signals.video.observation import Observer
from lipcmd_collect.signals.video.picture import Frame
from lipcmd_collect.signals.video.video import Video
from tests.support.footage import filmed
from tests.support.pictures import blurred, changed, compressed, dimmed, moved, noisy, pasted

BOX = (0.35, 0.57, 0.3, 0.3)  # Round the mouth of a whole drawn face.
views = pytest.mark.parametrize("view", ["face", "mouth"])


def found(frames, seconds=1.0, view="face", box=None):
    verdict = check_video(list(map(Observer(Video(view, box)).observe, frames)), seconds)
    return verdict.reasons + verdict.flags


@views
@pytest.mark.parametrize(
    ("word", "seconds", "fps", "size"),
    [
        ("help", 0.5, 30, (320, 240)),
        ("six", 0.5, 15, (640, 480)),
        ("emergency", 0.7, 60, (320, 240)),
        ("turn the light on", 2.5, 15, (320, 240)),
        ("up", 1.5, 8, (640, 480)),
    ],
)
def test_a_clean_take_has_no_finding(view, word, seconds, fps, size):
    assert found(filmed(word, seconds, word, view=view, fps=fps, size=size), seconds, view) == ()


@views
@pytest.mark.parametrize("seconds", [0.5, 1])
@pytest.mark.parametrize("fault", ["frozen", "dropped_frames", "no_face", "dark"])
def test_each_fault_of_the_simulated_camera_is_named(view, fault, seconds):
    assert found(filmed("help", seconds, view=view, fault=fault), seconds, view) == (fault,)


@views
def test_a_blurred_mouth_is_flagged_though_the_noise_is_sharp(view):
    rng, radius = np.random.default_rng(0), {"face": 3, "mouth": 12}[view]
    frames = changed(filmed(view=view), lambda picture, _: noisy(blurred(picture, radius), rng))
    assert found(frames, view=view) == ("blurred",)


def test_a_mouth_that_leaves_the_picture_rejects_the_take():
    frames = changed(filmed(), lambda picture, _: moved(picture, down=76), 0.5)
    assert found(frames) == ("mouth_out_of_frame",)


def test_a_face_that_is_lost_for_a_moment_wastes_no_take():
    wall = pasted((320, 240))
    assert found(changed(filmed(), lambda *_: wall, 0.4, 0.5)) == ()


@pytest.mark.parametrize(("fps", "lost"), [(30, {4, 10, 11, 12, 20}), (15, {0, 7}), (8, {3})])
def test_an_odd_lost_frame_wastes_no_take(fps, lost):
    assert found([each for n, each in enumerate(filmed(fps=fps)) if n not in lost]) == ()


@pytest.mark.parametrize("count", [0, 1])
def test_a_take_with_hardly_a_frame_has_dropped_them(count):
    assert found(filmed()[:count]) == ("dropped_frames",)


@views
def test_a_slower_source_whose_frames_are_repeated_is_not_frozen(view):
    source = filmed(fps=25, view=view)
    assert found([Frame(source[n * 25 // 30].picture, n / 30) for n in range(29)], view=view) == ()


@views
@pytest.mark.parametrize(("mode", "wanted"), [("silent", ()), ("still", ("no_movement",))])
def test_a_still_mouth_in_compressed_footage_is_not_frozen(view, mode, wanted):
    frames = compressed(filmed(seconds=2, mode=mode, view=view, fps=25), 28)
    assert found(frames, 2, view) == wanted


def test_one_picture_throughout_is_frozen():
    first = filmed(seconds=0.1)[0].picture
    assert found([Frame(first, n / 30) for n in range(30)]) == ("frozen",)


def test_a_dark_face_in_a_lit_room_is_not_dark():
    lamp = pasted((40, 40))
    frames = changed(
        filmed(), lambda p, _: pasted((320, 240), (dimmed(p, 0.22), 0, 0), (lamp, 0, 0))
    )
    assert found(frames) == ()


@pytest.mark.parametrize("box", [None, BOX])
@pytest.mark.parametrize(("mode", "wanted"), [("silent", ()), ("still", ("no_movement",))])
def test_only_the_lips_count_when_the_head_nods_and_the_light_changes(box, mode, wanted):
    def nod(picture, time):
        turn = np.sin(2 * np.pi * time)
        return dimmed(moved(picture, 2 * turn, 5 * turn, 3 * turn), 0.85 + 0.15 * turn)

    assert found(changed(filmed(mode=mode), nod), box=box) == wanted


@views
def test_a_word_that_an_edge_cuts_is_flagged(view):
    frames = filmed("papa", 1.5, view=view)
    late = [Frame(picture, time - 0.5) for picture, time in frames if time >= 0.5]
    assert found(late, 1, view) == ("starts_early",)
    assert found([each for each in frames if each.time < 0.7], 0.7, view) == ("ends_late",)


def test_the_picture_alone_is_judged_with_its_figures_and_needs_no_movement():
    verdict = check_picture(list(map(Observer(Video()).observe, filmed(mode="still", fps=15))), 1)
    assert (verdict.reasons, verdict.flags) == ((), ())
    assert verdict.figures["video_fps"] == pytest.approx(15, abs=1)
    assert verdict.figures["mouth_pixels"] == pytest.approx(43, abs=4)


def joined(echo_moves, lips_move):
    figures = {"tone_dbfs": -20, "rest_db": -60, "voice_db": 0}
    echo = Verdict((), (), figures | {"movement_db": 20})
    still_echo = Verdict((), ("no_movement",), figures)
    lips = Verdict((), () if lips_move else ("no_movement",), {"lip_movement": 5 * lips_move})
    return (echo if echo_moves else still_echo) | lips


@pytest.mark.parametrize(
    ("echo", "lips", "advice"),
    [
        (True, False, "The echo moved, but the camera saw still lips."),
        (False, True, "The camera saw the lips move, but the echo did not."),
        (False, False, "No movement seen."),
    ],
)
def test_a_word_must_move_in_both_signals_and_the_advice_names_the_still_one(echo, lips, advice):
    verdict = joined(echo, lips).in_mode("silent")
    assert verdict.flags == ("no_movement",)
    assert verdict.advice.startswith(advice)


@pytest.mark.parametrize("echo", [True, False])
@pytest.mark.parametrize("lips", [True, False])
def test_a_still_word_must_be_still_in_both_signals(echo, lips):
    assert joined(echo, lips).in_mode("still").flags == (("movement",) if echo or lips else ())
