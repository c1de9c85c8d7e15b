import numpy as np
import pytest

from lipcmd_collect.devices.simulator.face import MOUTH_BOX, draw_face
from lipcmd_collect.signals.video.codec import picture_of_rgb
from lipcmd_collect.signals.video.observation import Observer
from lipcmd_collect.signals.video.picture import Frame
from lipcmd_collect.signals.video.utterances import LipDetector
from lipcmd_collect.signals.video.video import Video
from tests.support.footage import filmed
from tests.support.pictures import changed, moved, pasted

HOLD = 0.4
pytestmark = pytest.mark.parametrize("view", ["face", "mouth"])


def detected(frames, view, hold=HOLD):
    detector = LipDetector(hold)
    for seen in map(Observer(Video(view)).observe, frames):
        detector.feed(seen)
    return detector.opened, detector.closed


def acted(view, openings):
    """A face whose opening goes straight from one time's to the next."""
    for time in np.arange(0, max(openings), 1 / 20):
        face = draw_face("p01", np.interp(time, list(openings), list(openings.values())), 0)
        yield Frame(
            picture_of_rgb(np.asarray(face.crop(MOUTH_BOX if view == "mouth" else None))), time
        )


def test_the_lips_start_a_word_and_stillness_ends_it(view):
    opened, closed = detected(acted(view, {0.5: 0, 0.7: 0.8, 0.9: 0, 1.6: 0}), view)
    assert (opened, closed) == pytest.approx((0.55, 0.9 + HOLD), abs=0.11)


@pytest.mark.parametrize(
    ("word", "hold"), [("stop", 0.4), ("emergency", 0.4), ("call a nurse", 0.8)]
)
def test_a_simulated_word_is_never_cut_short(view, word, hold):
    frames = filmed(word, 3.5, view=view, fps=15)
    opened, closed = detected(frames, view, hold)
    rest = frames[0].picture.luma.astype(int)
    moving = [time for picture, time in frames if np.abs(picture.luma - rest).max() > 30]
    assert opened - 0.3 < moving[0]
    assert moving[-1] < closed


def test_a_nodding_head_starts_nothing(view):
    frames = changed(filmed(mode="still", view=view), lambda p, t: moved(p, degrees=np.sin(7 * t)))
    assert detected(frames, view) == (None, None)


def test_lips_that_part_and_wait_end_nothing(view):
    _, closed = detected(acted(view, {0.1: 0, 0.3: 0.4, 1.2: 0.4, 1.4: 1, 1.6: 0, 2.2: 0}), view)
    assert closed > 1.6


def test_a_mouth_that_is_not_seen_is_not_still(view):
    frames = list(acted(view, {0.1: 0, 0.3: 0.8, 0.5: 0, 1.8: 0}))
    wall = pasted(frames[0].picture.size)
    assert detected(changed(frames, lambda *_: wall, 0.6, 1.2), view)[1] > 1.5
