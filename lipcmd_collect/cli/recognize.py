"""`recognize`."""

import os
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from lipcmd_collect.cli.device_options import DeviceOptions
from lipcmd_collect.cli.options import CommonOptions, RawOption, TakesOption, argument, flag, option
from lipcmd_collect.cli.output import notify
from lipcmd_collect.errors import UsageError

if TYPE_CHECKING:
    from lipcmd_collect.models.continuous.segment import StreamResult
    from lipcmd_collect.models.live_screen import LiveScreen
    from lipcmd_collect.models.recognizer import Answer, Recognizer
    from lipcmd_collect.recorder.capture.capture import Capture
    from lipcmd_collect.signals.verdict import Verdict
    from lipcmd_collect.study.importing.pcm import RawFormat

RecordAndText = tuple[dict[str, object], str]  # As JSON, and as text.


@dataclass(frozen=True)
class _Request:
    recognizer: "Recognizer"
    signals: Sequence[str]
    common: CommonOptions
    continuous: bool
    takes: int | None


def recognize(
    common: CommonOptions,
    audio: DeviceOptions,
    files: Annotated[
        list[Path] | None, argument("[FILE]...", "Sound or video files, or folders of them.")
    ] = None,
    model: Annotated[
        Path | None,
        option("PATH", "A path, or a kind such as compact or tuned. Default: train's newest."),
    ] = None,
    signal: Annotated[
        str | None, option("NAME", "audio or video: read only one of a model's two signals.")
    ] = None,
    continuous: Annotated[
        bool, flag("--continuous", "Name every word as it comes: live with no beep, or in a file.")
    ] = False,
    raw: RawOption = None,
    takes: TakesOption = None,
    participant: Annotated[
        str | None, option("ID", "With a phone: store the takes that this person corrects on it.")
    ] = None,
    condition: Annotated[
        str | None, option("NAME", "That of the stored takes, if the protocol has several.")
    ] = None,
) -> None:
    """Name the word in files or, with none, live."""
    from lipcmd_collect.extras import require_extra
    from lipcmd_collect.models import paths

    require_extra("recognize", "`recognize`")
    if files and (takes or audio != DeviceOptions()):
        raise UsageError(
            "Files were given, and so were options for live recording.", "Drop one or the other."
        )
    if raw and not files:
        raise UsageError("--raw describes a file, and none was given.", "Name one, or drop --raw.")
    if (participant or condition) and not (participant and audio.phone):
        raise UsageError(
            "--participant and --condition are for storing takes that are corrected on a phone.",
            "Give --audio phone and --participant ID, or drop them.",
        )
    model = paths.find_model(common.study / "models", common.protocol, model)

    from lipcmd_collect.cli.event_loop import run
    from lipcmd_collect.models.recognizer import Recognizer
    from lipcmd_collect.models.take_files import take_files
    from lipcmd_collect.names import require_name
    from lipcmd_collect.study.importing.pcm import RawFormat

    raw_format = RawFormat.parse(raw) if raw else None
    recognizer = Recognizer(model)
    signals = recognizer.card.signals
    signals = (require_name(signal, signals, "signal"),) if signal else signals
    if "video" in signals:
        require_extra("video", "A model that reads video")
    notify(f"Model: {recognizer.path}, {len(recognizer.card.words)} words.")
    if recognizer.card.simulated:
        notify("It learned from simulated takes, so it cannot read real lips.")
    if gone := paths.withdrawn_from(common.study, model):
        notify(f"Recall this model and train another: {', '.join(gone)} withdrew from its takes.")
    request = _Request(recognizer, signals, common, continuous, takes)
    try:
        if not files:
            return run(_live(request, audio, participant, condition), interrupted_status=0)
        found = take_files(files, common.study, signals)
        usable = [_from_file(request, path, raw_format) for path in found]
    except BrokenPipeError:  # The reader has had enough. Python would flush once more as it exits.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return None
    raise typer.Exit(0 if all(usable) else 1)


def _from_file(request: _Request, path: Path, raw: "RawFormat | None") -> bool:
    from lipcmd_collect.models.continuous.recordings import as_one_word, in_file
    from lipcmd_collect.models.continuous.segment import StreamResult
    from lipcmd_collect.study.importing.errors import UnusableFileError

    recognizer = request.recognizer

    def show(record: dict[str, object], text: str) -> None:
        request.common.show({"path": str(path), **record}, text and f"{path}: {text}")

    def notice(text: str) -> None:
        notify(f"{path}: {text}")

    try:
        if request.continuous:
            result = None
            for named in in_file(recognizer, path, request.signals, notice, raw):
                show(*_describe_utterance(recognizer, result := StreamResult.of(*named)))
            if not result:
                notice("No movement is seen in it.")
        else:
            show(*_describe(recognizer, *as_one_word(recognizer, path, request.signals, raw)))
    except UnusableFileError as error:
        show({"word": None, "error": error.one_line}, "")
        notice(error.one_line)
        return False
    return True


async def _live(
    request: _Request, options: DeviceOptions, participant: str | None, condition: str | None
) -> None:
    from contextlib import AsyncExitStack

    from lipcmd_collect.cli.standalone_device import standalone_device
    from lipcmd_collect.models.correction_store import CorrectionStore
    from lipcmd_collect.models.live_screen import LiveScreen
    from lipcmd_collect.recorder.capture.capture import Capture

    recognizer, signals, common = request.recognizer, request.signals, request.common
    protocol = recognizer.card.protocol_of(signals)
    if options.camera and not protocol.has_video:
        raise UsageError(
            "No video is read, so --camera has no use.", "Drop it, or name another --model."
        )
    options.require_use_in(protocol)
    if participant and request.continuous and protocol.has_video:
        raise UsageError(
            "With --continuous, only takes of sound alone can be stored.",
            "Drop --continuous to store corrected takes, or drop --participant.",
        )
    async with AsyncExitStack() as stack:
        store = None
        if participant:
            store = CorrectionStore(common.open(), participant, condition, recognizer.card, signals)
            stack.enter_context(store)
        devices: dict[str, Any] = {}
        if protocol.has_audio:
            devices["audio"] = await stack.enter_async_context(standalone_device(protocol, options))
        sound = devices.get("audio")
        if protocol.has_video:
            devices["video"] = options.create_camera(protocol, sound)
            stack.push_async_callback(devices["video"].close)
        notify(f"Keep still while the {'sound' if sound else 'picture'} is checked.")
        capture = Capture(devices[signals[0]], protocol, devices)
        screen = LiveScreen(capture, recognizer.card.words, store, notify)
        await (_continuously if request.continuous else _after_cues)(request, capture, screen)


async def _after_cues(request: _Request, capture: "Capture", screen: "LiveScreen") -> None:
    from lipcmd_collect.models.live import ABANDONED, check_setup, recognize_live
    from lipcmd_collect.recorder.camera_delay import SessionDelay

    beeps = "audio" in request.signals
    await check_setup(capture)
    (delay := SessionDelay(capture)).apply()
    for warning in delay.warnings:
        notify(warning)
    cue = "beep" if beeps else '"Now"'
    notify(f"After each {cue}, mouth one word. {screen.note} Ctrl-C stops.")
    async for number, verdict, answer, mouthed, abandoned in recognize_live(
        request.recognizer,
        capture,
        request.takes,
        lambda: None if beeps else notify("Now."),
        screen,
    ):
        _show_live(request, number, mouthed, *_describe(request.recognizer, answer, verdict))
        if abandoned:
            notify(ABANDONED)


async def _continuously(request: _Request, capture: "Capture", screen: "LiveScreen") -> None:
    from contextlib import aclosing

    from lipcmd_collect.models.continuous.live import LiveStream, as_take
    from lipcmd_collect.models.continuous.segment import StreamResult

    def on_ready() -> None:
        notify(f"Mouth words, and keep still between them. {screen.note} Ctrl-C stops.")

    live, number = LiveStream(request.recognizer, capture, notify, on_ready), 0
    async with aclosing(live.results()) as results:
        async for segment, answer in results:
            number += 1
            result = StreamResult.of(segment, answer, live.origin)
            mouthed = live.mouthed(segment.start, segment.end)
            _show_live(request, number, mouthed, *_describe_utterance(request.recognizer, result))
            screen.show_answer(number, answer, as_take(segment))
            if number == request.takes:
                break
    await screen.wait_for_taps()


def _show_live(
    request: _Request, number: int, mouthed: str | None, record: dict[str, object], text: str
) -> None:
    if mouthed:
        record, text = {"mouthed": mouthed, **record}, f'simulated "{mouthed}": {text}'
    request.common.show({"take": number, **record}, f"{number:>3}  {text}")


def _describe_utterance(recognizer: "Recognizer", result: "StreamResult") -> RecordAndText:
    start, end, answer, verdict, signals = result
    record, text = _describe(recognizer, answer, verdict, signals)
    return record | {"start_seconds": start, "end_seconds": end}, f"{start:.1f}-{end:.1f} s  {text}"


def _describe(
    recognizer: "Recognizer",
    answer: "Answer",
    verdict: "Verdict",
    read: Sequence[str] | None = None,
) -> RecordAndText:
    """`read` has the signals that the answer rests on."""
    record: dict[str, object] = {
        "word": None,
        "probability": None,
        "top": [each._asdict() for each in answer.candidates],
        "reasons": verdict.reasons,
        "flags": verdict.flags,
        "simulated": recognizer.card.simulated,
    }
    doubts = f"  [{', '.join(verdict.flags)}]" if verdict.flags else ""
    if read is not None and len(recognizer.card.signals) > 1:
        record["signals"] = list(read)
        doubts += f"  [{read[0]} alone]" if len(read) == 1 else ""
    if not answer.candidates:
        why = verdict.advice_on("no_movement") if verdict.imported else verdict.advice
        return record, f"no word. {why}{doubts}"
    best, *others = answer.candidates
    if not answer.known:
        return record, f"no word. It is none of the model's words; {best.word} is nearest.{doubts}"
    runners_up = ", ".join(f"{each.word} {each.probability:.0%}" for each in others)
    return record | best._asdict(), f"{best.word} {best.probability:.0%}  ({runners_up}){doubts}"
