"""What `doctor`'s view through the camera means, and what to change."""

from collections.abc import Iterator

from lipcmd_collect.recorder.doctor.camera import CameraDelay, CameraResult
from lipcmd_collect.recorder.doctor.findings import Finding, of_checks
from lipcmd_collect.signals.video.video import Video

MIN_FPS_SHARE = 0.8  # Of the protocol's. In dim light a webcam falls to a half or two thirds.
MIN_MOUTH_PIXELS = 32  # Any narrower, and the crop is enlarged nearly twice.
MIN_BOX_PIXELS = 56  # The same, for a mouth that fills its box as it does a crop.


def camera_findings(found: CameraResult, video: Video) -> list[Finding]:
    verdict = found.verdict
    said = [of_checks(verdict, code) for code in (*verdict.reasons, *verdict.flags)]
    return [*said, *_of_figures(found, video), *(_of_delay(found.delay) if found.delay else ())]


def _of_figures(found: CameraResult, video: Video) -> Iterator[Finding]:
    fps, pixels = map(found.verdict.figures.get, ("video_fps", "mouth_pixels"))
    if fps is not None and fps < MIN_FPS_SHARE * video.fps:
        yield Finding(
            "low_frame_rate",
            f"{fps:.0f} frames a second arrive, and the protocol asks for {video.fps}.",
            "Add light, as a camera slows down in the dark. Or close other programs, or lower "
            "size or fps under [video] in the protocol.",
            fails=False,
        )
    what, least = ("'s box", MIN_BOX_PIXELS) if video.fixed_box else ("", MIN_MOUTH_PIXELS)
    if pixels is not None and pixels < least:
        remedy = "Raise" if video.fixed_box else "Bring the camera closer, or raise"
        yield Finding(
            "small_mouth",
            f"The mouth{what} is {pixels:.0f} pixels wide, and {least} are wanted.",
            f"{remedy} size under [video] in the protocol.",
            fails=False,
        )


def _of_delay(delay: CameraDelay) -> Iterator[Finding]:
    if delay.status == "no_match":
        kept = delay.kept_seconds
        yield Finding(
            "no_match",
            "The lips and the echo do not match, so the camera's delay is not measured."
            + ("" if kept is None else f" Sessions go on using {kept * 1000:.0f} ms."),
            "Measure again, with the mouth as near to the microphone as in a session. Open "
            "it wide at each prompt, and move nothing else. Or give --camera-delay.",
            fails=kept is None,
        )
    elif delay.status == "apart":
        yield Finding(
            "no_match",
            "The picture is not of the mouth that gives the echo, so no delay is measured.",
            "To measure one, use a real camera with a real sound device.",
            fails=False,
        )
    elif delay.not_kept and delay.seconds is not None:
        yield Finding(
            "delay_not_kept",
            f"The camera's delay could not be kept. {delay.not_kept.cause}",
            f"Put that right, or give each session --camera-delay {delay.seconds * 1000:.0f}.",
        )
