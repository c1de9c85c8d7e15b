import numpy as np
import pytest

from lipcmd_collect.errors import DataError
from lipcmd_collect.signals.video.crops import crop_frames, mouth_region, mouth_regions
from lipcmd_collect.signals.video.landmarks import MOUTH_CORNERS, FaceTracker
from lipcmd_collect.signals.video.picture import Frame, Picture
from lipcmd_collect.signals.video.track import track_frames
from lipcmd_collect.signals.video.video import Video
from lipcmd_collect.signals.video.warp import Region, warp
from tests.support.footage import filmed
from tests.support.pictures import changed, dimmed, moved, noisy, pasted

STILL = filmed(mode="still")
MOUTH = np.array([160, 164])  # In a picture of 320 x 240.


def face(side):
    return filmed(seconds=0.1, size=(side, side))[0].picture


def mouth_at(points):
    return points[MOUTH_CORNERS].mean(axis=0)


def hidden(start, end):
    return changed(STILL, lambda picture, _: dimmed(picture, 0), start, end)


def apart(crops, others):
    return np.abs(crops.astype(int) - others).mean()


def test_the_square_has_the_mouth_in_the_middle_and_a_third_of_the_way_down():
    crops = crop_frames(STILL, Video())
    middle = crops[0, 20:, 24:72]
    assert crops.shape == (len(STILL), 96, 96)
    assert 20 + middle.mean(axis=1).argmin() == pytest.approx(32, abs=3)
    assert apart(crops[0], crops[0, :, ::-1]) < 5


def test_the_lip_box_holds_the_lips_however_wide_they_are_open():
    boxes = crop_frames(filmed("papa"), Video(), "lips")
    assert boxes.shape[1:] == (46, 140)
    assert (boxes[:, 15:31, 50:90].mean(axis=(1, 2)) < 0.8 * boxes[:, 0, 0]).all()


@pytest.mark.parametrize("degrees", [-80, 25, 60])
def test_a_tilted_head_is_levelled(degrees):
    upright = [Frame(pasted((480, 480), (face(320), 80, 80)), 0)]
    tilted = changed(upright, lambda picture, _: moved(picture, degrees=degrees))
    assert apart(crop_frames(tilted, Video()), crop_frames(upright, Video())) < 10
    (_, lips), (_, wanted) = (next(mouth_regions(each, "lips")) for each in (tilted, upright))
    assert np.degrees(wanted.angle - lips.angle) == pytest.approx(degrees, abs=3)
    assert lips[2:4] == pytest.approx(wanted[2:4], abs=4)


@pytest.mark.parametrize("degrees", [-150, 135, 180])
def test_a_camera_that_is_upside_down_never_gives_the_eyes_for_the_mouth(degrees):
    upright = [Frame(pasted((480, 480), (face(320), 80, 80)), n / 30) for n in range(5)]
    turned = changed(upright, lambda picture, _: moved(picture, degrees=degrees))
    assert apart(crop_frames(turned, Video()), crop_frames(upright, Video())) < 10


@pytest.mark.parametrize(("left", "top"), [(0, 0), (860, 440), (1500, 860)])
def test_a_small_face_is_found_anywhere_in_a_large_picture(left, top):
    points = FaceTracker().track(Frame(pasted((1920, 1080), (face(200), left, top)), 0))
    assert mouth_at(points) == pytest.approx([left + 100, top + 137], abs=4)


def test_the_nearest_face_is_followed_and_one_behind_it_never_takes_its_place():
    behind, near = (face(220), 420, 20), (face(420), 0, 40)
    alone, both = pasted((640, 480), behind), pasted((640, 480), behind, near)
    tracker = FaceTracker()
    found = [tracker.track(Frame(p, n)) for n, p in enumerate([alone, both, both, alone, both])]
    assert [p if p is None else round(mouth_at(p)[0], -1) for p in found] == [
        530,
        210,
        210,
        None,
        210,
    ]
    assert mouth_at(FaceTracker().track(Frame(both, 0)))[0] == pytest.approx(210, abs=5)


def test_the_square_shakes_less_than_the_landmarks_do():
    rng = np.random.default_rng(0)
    frames = changed(STILL, lambda picture, _: noisy(picture, rng, 5))
    own = [mouth_region(points)[:3] for _, points in track_frames(frames)]
    smoothed = [region[:3] for _, region in mouth_regions(frames)]
    assert np.diff(smoothed, axis=0).std() < np.diff(own, axis=0).std() / 3


def test_the_landmarks_keep_each_frames_own_lips():
    frames = filmed("papa")
    own = list(map(FaceTracker().track, frames))
    assert np.array_equal([points for _, points in track_frames(frames)], own)


@pytest.mark.parametrize("shift", [lambda t: 60 * np.sin(9 * t), lambda t: 70.0 * (t > 0.5)])
def test_the_square_stays_on_a_mouth_that_moves_fast_or_jumps(shift):
    frames = changed(STILL, lambda picture, time: moved(picture, shift(time)))
    for frame, region in mouth_regions(frames):
        assert region.x == pytest.approx(MOUTH[0] + shift(frame.time), abs=5)


@pytest.mark.parametrize(("start", "end"), [(0, 0.09), (0.4, 0.55), (0.89, 1)])
def test_a_few_frames_with_no_face_are_bridged(start, end):
    for _, points in track_frames(hidden(start, end)):
        assert mouth_at(points) == pytest.approx(MOUTH, abs=3)


@pytest.mark.parametrize(("start", "end"), [(0, 0.31), (0.31, 0.71), (0.71, 1)])
def test_a_longer_loss_gives_black_crops_and_nothing_of_the_picture(start, end):
    wall = pasted((320, 240))
    frames = changed(STILL, lambda *_: wall, start, end)
    shown = crop_frames(frames, Video()).any(axis=(1, 2))
    assert shown.tolist() == [not start <= frame.time < end for frame in frames]


@pytest.mark.parametrize("down", range(80, 130, 8))
def test_no_mouth_is_drawn_on_the_eyes_once_the_real_one_has_left(down):
    frames = changed(STILL[:6], lambda picture, _: moved(picture, down=down), 0.02)
    *_, (_, points) = track_frames(frames)
    assert points is None or mouth_at(points)[1] > 230


def test_a_video_with_no_face_is_refused_with_the_setting_that_needs_none():
    with pytest.raises(DataError, match='view = "mouth"'):
        crop_frames(hidden(0, 1), Video())


def test_a_box_keeps_its_shape_in_the_square_and_shows_nothing_outside_itself():
    grey = np.full((64, 128), 255, np.uint8)
    grey[16:48, 32:96] = 100
    frames, video = [Frame(Picture.of_grey(grey), 0)], Video(box=(0.25, 0.25, 0.5, 0.5))
    square, box = crop_frames(frames, video)[0], crop_frames(frames, video, "lips")[0]
    assert square.any(axis=1).tolist() == [24 <= row < 72 for row in range(96)]
    assert (square[25:71, 1:-1] == 100).all()
    assert (box[1:-1, 1:-1] == 100).all()


@pytest.mark.parametrize("seed", range(20))
def test_a_point_lands_where_its_region_says(seed):
    rng, plane = np.random.default_rng(seed), np.zeros((600, 800), np.uint8)
    angle = rng.uniform(-3, 3) * (seed % 2)
    region = Region(*rng.uniform(280, 320, 2), *rng.uniform(60, 380, 2), angle)
    x, y = region.to_picture(share := rng.uniform(0.2, 0.8, 2)).round().astype(int)
    plane[y - 8 : y + 8, x - 8 : x + 8] = 255
    spot = np.argwhere(warp(plane, region, (64, 48)) > 127).mean(axis=0)[::-1] + 0.5
    assert spot == pytest.approx(share * (64, 48), abs=1)
