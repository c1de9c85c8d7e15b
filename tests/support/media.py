"""Video files as other programs write them. Each frame's brightness tells its number."""

import struct
from fractions import Fraction

import av
import numpy as np

from lipcmd_collect.signals.video.picture import grey_of

_CODECS = {".mpg": "mpeg2video", ".webm": "libvpx", ".avi": "mpeg4"}
_STEP, _NUMBERS = 5, 40


def numbered(number, size=(64, 48), seed=0):
    """RGB. The top half tells the number, up to 40. The rest differs with the seed."""
    width, height = size
    grey = np.full((height, width), 20 + _STEP * (number % _NUMBERS), np.uint8)
    grey[height // 2 :] = np.random.default_rng([seed, number]).integers(30, 200, width)
    return np.dstack([grey] * 3)


def numbers_in(frames):
    return [round((grey_of(frame.picture.luma[:8]).mean() - 20) / _STEP) for frame in frames]


def write_video(path, pictures=10, fps=25, *, times=None, sound=None, seed=0, **stream):
    """`pictures` are RGB, or a count. `sound` is 48 kHz samples, and when they start.

    `stream` may have `codec`, `options`, `muxer` for the container's, and any of its attributes.
    """
    if isinstance(pictures, int):
        pictures = [numbered(number, seed=seed) for number in range(pictures)]
    path.parent.mkdir(parents=True, exist_ok=True)
    codec = stream.pop("codec", _CODECS.get(path.suffix, "libx264"))
    with av.open(str(path), "w", options=stream.pop("muxer", {})) as container:
        container.metadata.update(location="+48.8577+002.2950/", comment="Alice's phone")
        options = {"crf": "8", **stream.pop("options", {})} if codec == "libx264" else {}
        context = (video := container.add_stream(codec, fps, options)).codec_context
        context.height, context.width = pictures[0].shape[:2]
        context.thread_count, context.bit_rate = 1, 4_000_000
        if times:
            context.time_base = video.time_base = Fraction(1, 90000)
        for name, value in {"pix_fmt": "yuv420p", **stream}.items():
            setattr(context, name, value)
        audio = sound and container.add_stream("pcm_f32le", 48000, layout="mono")
        for number, rgb in enumerate(pictures):
            frame = av.VideoFrame.from_ndarray(rgb, "rgb24").reformat(
                format=context.pix_fmt,
                dst_colorspace={1: "ITU709"}.get(stream.get("colorspace")),
                dst_color_range=stream.get("color_range"),
            )
            frame.pts = round(times[number] * 90000) if times else number
            frame.time_base = Fraction(1, 90000) if times else 1 / Fraction(fps)
            container.mux(video.encode(frame))
        container.mux(video.encode())
        for samples, start in sound or ():
            for at in range(0, len(samples), 4800):
                frame = av.AudioFrame.from_ndarray(samples[None, at : at + 4800], "flt", "mono")
                frame.sample_rate, frame.time_base = 48000, Fraction(1, 48000)
                frame.pts = round(start * 48000) + at
                container.mux(audio.encode(frame))
    return path


def write_picture(path, rgb):
    path.parent.mkdir(parents=True, exist_ok=True)
    codec, form = ("png", "rgb24") if path.suffix == ".png" else ("mjpeg", "yuvj420p")
    encoder = av.CodecContext.create(codec, "w")
    encoder.height, encoder.width, encoder.pix_fmt = *rgb.shape[:2], form
    encoder.time_base = Fraction(1, 25)
    frame = av.VideoFrame.from_ndarray(rgb, "rgb24").reformat(format=form)
    path.write_bytes(b"".join(map(bytes, encoder.encode(frame) + encoder.encode())))


def remux(source, path):
    """The same packets in another container."""
    with av.open(str(source)) as old, av.open(str(path), "w") as new:
        stream = new.add_stream_from_template(old.streams.video[0])
        for packet in old.demux(video=0):
            if packet.size:
                packet.stream = stream
                new.mux(packet)
    return path


def set_matrix(path, a, b, c, d):
    """Of an MP4's first track, as a phone sets it: (x, y) is shown at (ax + cy, bx + dy)."""
    data = bytearray(path.read_bytes())
    at = data.index(b"tkhd") + 44
    data[at : at + 20] = struct.pack(">5i", *(each << 16 for each in (a, b, 0, c, d)))
    path.write_bytes(data)


def spoil_packet(path, number):
    with av.open(str(path)) as container:
        packet = list(container.demux(video=0))[number]
    data = bytearray(path.read_bytes())
    data[packet.pos : packet.pos + packet.size] = b"\xff" * packet.size
    path.write_bytes(data)


def write_sound(path, pcm, form, codec, options=None, rate=44100, bit_rate=0):
    """Mono 16-bit samples, in any container and codec."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with av.open(str(path), "w", form, options=options) as container:
        stream = container.add_stream(codec, rate, layout="mono")
        stream.codec_context.bit_rate = bit_rate
        frame = av.AudioFrame.from_ndarray(pcm[None], "s16", "mono")
        frame.sample_rate, frame.pts = rate, 0
        container.mux(stream.encode(frame) + stream.encode())
    return path
