import asyncio
import base64
import io
from fractions import Fraction

import av
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from lipcmd_collect.errors import DataError
from lipcmd_collect.signals.video.codec import Encoder, picture_of_rgb
from lipcmd_collect.signals.video.media_file import CutShortError, decode_frames, read_frames
from lipcmd_collect.signals.video.picture import Frame, Picture, grey_of
from lipcmd_collect.signals.video.sound_track import SoundTrack
from tests.support.browser import chromium
from tests.support.media import (
    numbered,
    numbers_in,
    remux,
    set_matrix,
    spoil_packet,
    write_picture,
    write_video,
)

ORANGE, ORANGE_YUV = (220, 110, 40), (132, 83, 181)  # By BT.601's own formula.


def flat(colour, size=(64, 48)):
    return np.full((size[1], size[0], 3), colour, np.uint8)


def encoded(pictures, times, seconds):
    encoder = Encoder(30)
    for picture, time in zip(pictures, times, strict=True):
        encoder.add(Frame(picture, time))
    return encoder.finish(seconds)


def first_picture(path):
    return next(read_frames(path)).picture


@settings(max_examples=25, derandomize=True, deadline=None)
@given(st.lists(st.integers(1, 900_000), min_size=2, max_size=8))
def test_a_clip_keeps_every_time_and_its_length_to_the_microsecond(steps):
    *times, seconds = (np.cumsum(steps) / 1e6).tolist()
    clip = encoded([picture_of_rgb(numbered(n)) for n in range(len(times))], times, seconds)
    assert clip.times == [frame.time for frame in clip.frames()] == pytest.approx(times, abs=1e-9)
    assert clip.seconds == pytest.approx(seconds, abs=1e-9)
    assert numbers_in(clip.frames()) == list(range(len(times)))


@pytest.mark.parametrize("size", [(66, 34), (322, 242)])
def test_the_same_frames_give_the_same_bytes(size):
    pictures = [picture_of_rgb(numbered(n, size)) for n in range(4)]
    assert len({encoded(pictures, [0, 0.04, 0.08, 0.12], 0.2).data for _ in range(5)}) == 1


def test_a_small_grey_picture_comes_back_within_three_levels():
    greys = np.random.default_rng(0).integers(0, 256, (5, 32, 64), np.uint8)
    clip = encoded(map(Picture.of_grey, greys), np.arange(5) / 15, 1 / 3)
    error = np.array([grey_of(frame.picture.luma) for frame in clip.frames()]) - greys.astype(int)
    assert np.abs(error).max() <= 3
    assert abs(error.mean()) < 0.1


@pytest.mark.parametrize(
    ("name", "stream"),
    [
        *((f"a.{suffix}", {}) for suffix in ("mp4", "mov", "mkv", "mpg", "ts", "avi", "webm")),
        ("b-frames.avi", {"codec": "libx264"}),
        ("ten-bits.mp4", {"pix_fmt": "yuv420p10le"}),
        ("grey.mkv", {"codec": "ffv1", "pix_fmt": "gray"}),
        ("full.mp4", {"color_range": 2}),
    ],
)
def test_every_container_gives_the_frames_in_order_at_their_times(tmp_path, name, stream):
    frames = list(read_frames(write_video(tmp_path / name, 40, Fraction(30000, 1001), **stream)))
    assert numbers_in(frames) == list(range(40))
    assert [frame.time for frame in frames] == pytest.approx(np.arange(40) * 1001 / 30000, abs=1e-9)


def test_a_varying_rate_keeps_its_times(tmp_path):
    times = [0.5, 0.531, 0.57, 0.712, 0.745, 0.9]
    frames = read_frames(write_video(tmp_path / "a.mp4", 6, times=times))
    assert [frame.time for frame in frames] == pytest.approx(np.subtract(times, 0.5), abs=1e-4)


def test_time_goes_on_where_two_files_were_joined(tmp_path):
    (path := write_video(tmp_path / "a.mpg")).write_bytes(path.read_bytes() * 2)
    assert [frame.time for frame in read_frames(path)] == pytest.approx(np.arange(20) / 25)


@pytest.mark.parametrize(
    "stream",
    [
        {},
        {"color_range": 2},
        {"colorspace": 1},
        {"colorspace": 1, "color_range": 2, "pix_fmt": "yuv444p10le"},
        {"codec": "mjpeg", "pix_fmt": "yuvj422p"},
        {"codec": "png", "pix_fmt": "rgb24"},
    ],
)
def test_a_colour_is_the_same_in_any_range_and_matrix(tmp_path, stream):
    picture = first_picture(write_video(tmp_path / "a.mov", [flat(ORANGE)] * 2, **stream))
    yuv = [plane.mean() for plane in (picture.luma, *picture.chroma)]
    assert yuv == pytest.approx(ORANGE_YUV, abs=2)


@pytest.mark.parametrize(
    ("matrix", "shown"),
    [
        ((0, 1, -1, 0), lambda it: np.rot90(it, -1)),  # A phone that is held upright.
        ((0, -1, 1, 0), np.rot90),
        ((-1, 0, 0, -1), lambda it: it[::-1, ::-1]),
        ((-1, 0, 0, 1), np.fliplr),
        ((0, 1, 1, 0), np.transpose),
    ],
)
def test_a_picture_is_turned_and_mirrored_as_its_file_says(tmp_path, matrix, shown):
    noise = np.random.default_rng(0).integers(0, 256, (48, 64, 3), np.uint8)
    stored = first_picture(path := write_video(tmp_path / "a.mp4", [noise] * 2))
    set_matrix(path, *matrix)
    picture = first_picture(path)
    assert np.array_equal(picture.luma, shown(stored.luma))
    assert np.array_equal(picture.chroma, [shown(plane) for plane in stored.chroma])


def test_an_odd_size_gains_an_edge_and_is_not_blurred(tmp_path):
    grey = np.random.default_rng(0).integers(0, 256, (33, 47), np.uint8)
    write_picture(path := tmp_path / "a.png", np.dstack([grey] * 3))
    expected = np.pad(grey, ((0, 1), (0, 1)), "edge").astype(int)
    assert np.abs(grey_of(first_picture(path).luma) - expected).max() <= 1


def test_wide_pixels_are_made_square(tmp_path):
    path = write_video(tmp_path / "a.mp4", sample_aspect_ratio=Fraction(3, 2))
    assert first_picture(path).size == (96, 48)


def test_a_cover_picture_is_no_video(tmp_path):
    write_picture(cover := tmp_path / "cover.jpg", numbered(0))
    with av.open(str(tmp_path / "a.mp4"), "w") as container, av.open(str(cover)) as picture:
        sound = container.add_stream("aac", 48000, layout="mono")
        stream = container.add_stream_from_template(picture.streams.video[0])
        stream.disposition = av.stream.Disposition.attached_pic.value
        (packet := next(picture.demux())).stream = stream
        container.mux(packet)
        silence = av.AudioFrame.from_ndarray(np.zeros((1, 9600), np.float32), "fltp", "mono")
        silence.sample_rate = 48000
        container.mux(sound.encode(silence) + sound.encode())
    with av.open(str(tmp_path / "a.mp4")) as container:
        assert container.streams.video
    with pytest.raises(DataError, match="holds no video"):
        first_picture(tmp_path / "a.mp4")


def test_a_damaged_packet_marks_the_frames_up_to_the_next_key_frame(tmp_path):
    options = {"x264-params": "keyint=10:scenecut=0:bframes=0"}
    spoil_packet(path := write_video(tmp_path / "a.mp4", 30, options=options), 14)
    damage = {round(frame.time * 25): frame.damaged for frame in decode_frames(path)}
    assert damage == {number: 14 < number < 20 for number in range(30) if number != 14}


@pytest.mark.parametrize(
    ("name", "muxer"), [("a.mp4", {"movflags": "faststart"}), ("a.mkv", {}), ("a.avi", {})]
)
def test_a_file_that_is_cut_short_is_noticed_but_still_plays(tmp_path, name, muxer):
    data = (path := write_video(tmp_path / name, 100, muxer=muxer)).read_bytes()
    path.write_bytes(data[: len(data) * 2 // 3])
    with pytest.raises(CutShortError):
        list(decode_frames(path))
    assert 10 < len(list(read_frames(path))) < 100


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.txt", "some words\n" * 900),
        ("b.mp4", "ffconcat version 1.0\nfile a.mp4\n"),
        ("c.mp4", ""),
    ],
)
def test_text_and_playlists_are_no_video(tmp_path, name, text):
    write_video(tmp_path / "a.mp4")
    (tmp_path / name).write_text(text)
    with pytest.raises(DataError, match=f"{name} cannot be read"):
        first_picture(tmp_path / name)


def test_a_picture_over_the_limit_is_refused_by_its_size(tmp_path):
    write_picture(path := tmp_path / "a.png", flat(0, (4100, 16)))
    with pytest.raises(DataError, match="4100 x 16"):
        first_picture(path)


def test_a_title_that_is_not_utf_8_does_no_harm(tmp_path):
    path = write_video(tmp_path / "a.mkv")
    path.write_bytes(path.read_bytes().replace(b"Alice", b"Al\xefce"))
    assert len(list(read_frames(path))) == 10


def test_a_copy_in_another_container_has_the_very_same_times(tmp_path):
    original = write_video(tmp_path / "a.mp4", 20, 30)
    times = [
        [f.time for f in read_frames(p)] for p in (original, remux(original, tmp_path / "a.mkv"))
    ]
    assert times[0] == times[1]


@pytest.mark.parametrize("first_picture_at", [0, 0.5])
def test_sound_keeps_its_place_beside_the_pictures_even_after_a_gap(tmp_path, first_picture_at):
    ramp = np.arange(1, 96001, dtype=np.float32) / 96000
    sound = [(ramp[9600:48000], 0.2), (ramp[57600:], 1.2)]
    times = [first_picture_at, first_picture_at + 0.04]
    track = SoundTrack(write_video(tmp_path / "a.mkv", 2, times=times, sound=sound))
    ramp[:9600] = ramp[48000:57600] = 0
    expected = ramp[round(first_picture_at * 48000) :]
    for start, stop in [(0, 100), (50, 30000), (60, 70), (40000, 60000), (70000, 99000)]:
        assert np.array_equal(track.read(start, stop)[0], expected[start:stop])


_SHOW = """async (data) => {
    const video = document.createElement("video");
    video.src = "data:video/mp4;base64," + data;
    video.muted = true;
    await video.play();
    await new Promise((done, fail) => { video.onended = done; video.onerror = fail; });
    const canvas = new OffscreenCanvas(8, 8).getContext("2d");
    canvas.drawImage(video, 0, 0, 8, 8);
    const colour = [...canvas.getImageData(4, 4, 1, 1).data].slice(0, 3);
    return [video.videoWidth, video.videoHeight, video.currentTime, colour];
}"""


def test_chromium_plays_a_clip_to_its_end_in_its_colours():
    sizes = [(64, 32), (1280, 720)]
    pictures = ([picture_of_rgb(flat(c, size)) for c in (0, 0, ORANGE)] for size in sizes)
    clips = [encoded(each, [0.02, 0.05, 0.1], 0.3) for each in pictures]

    async def play():
        async with chromium() as browser:
            page = await browser.open("about:blank")
            return [await page.evaluate(_SHOW, base64.b64encode(c.data).decode()) for c in clips]

    for size, clip, (*shown, seconds, colour) in zip(
        sizes, clips, asyncio.run(play()), strict=True
    ):
        assert tuple(shown) == size
        assert seconds == pytest.approx(0.3, abs=0.03)
        assert colour == pytest.approx(ORANGE, abs=4)
        with av.open(io.BytesIO(clip.data)) as container:
            assert container.streams.video[0].profile == "Constrained Baseline"
