"""Changing pictures, as a camera, a codec or a moving head would."""

import io

import av
import numpy as np
from PIL import Image, ImageFilter

from lipcmd_collect.signals.video.codec import Clip
from lipcmd_collect.signals.video.picture import Picture


def planes_changed(picture, change):
    """`change` gets each plane as an image, with its scale and its value for black."""
    luma = change(Image.fromarray(picture.luma), 1, 16)
    chroma = [change(Image.fromarray(each), 0.5, 128) for each in picture.chroma]
    return Picture(np.vstack([luma, np.array(chroma).reshape(-1, luma.width)]))


def moved(picture, right=0, down=0, degrees=0):
    def move(image, scale, black):
        shift = (right * scale, down * scale)
        return image.rotate(degrees, Image.Resampling.BILINEAR, translate=shift, fillcolor=black)

    return planes_changed(picture, move)


def dimmed(picture, gain):
    return planes_changed(
        picture, lambda image, _, black: image.point(lambda v: round(black + gain * (v - black)))
    )


def blurred(picture, pixels):
    blur = ImageFilter.GaussianBlur
    return planes_changed(picture, lambda image, scale, _: image.filter(blur(scale * pixels)))


def noisy(picture, rng, levels=2):
    yuv = picture.yuv + levels * rng.standard_normal(picture.yuv.shape, np.float32) + 0.5
    return Picture(yuv.clip(0, 255).astype(np.uint8))


def pasted(size, *placed):
    """A grey picture with others on it. Each comes with its left and top, which are even."""
    width, height = size
    whole = Picture(np.full((height * 3 // 2, width), 128, np.uint8))
    for picture, left, top in placed:
        right, bottom = left + picture.size[0], top + picture.size[1]
        whole.luma[top:bottom, left:right] = picture.luma
        whole.chroma[:, top // 2 : bottom // 2, left // 2 : right // 2] = picture.chroma
    return whole


def compressed(frames, crf, fps=25):
    with av.open(file := io.BytesIO(), "w", format="mp4") as container:
        stream = container.add_stream("libx264", fps, {"crf": str(crf), "preset": "veryfast"})
        context = stream.codec_context
        (context.width, context.height), context.thread_count = frames[0].picture.size, 1
        for picture, _ in frames:
            container.mux(stream.encode(av.VideoFrame.from_ndarray(picture.yuv, "yuv420p")))
        container.mux(stream.encode())
    return list(Clip(file.getvalue()).frames())


def changed(frames, change, start=0, end=np.inf):
    """`change` gets each picture between those times, and its time."""
    return [
        frame._replace(picture=change(*frame)) if start <= frame.time < end else frame
        for frame in frames
    ]
