"""`recognize` with no file: the devices, and a line for each take or utterance."""

from collections.abc import Sequence
from contextlib import AsyncExitStack, aclosing
from dataclasses import dataclass
from typing import Any

from lipcmd_collect.cli.device_options import DeviceOptions
from lipcmd_collect.cli.options import CommonOptions
from lipcmd_collect.cli.output import notify
from lipcmd_collect.cli.recognize_output import describe, describe_utterance
from lipcmd_collect.cli.standalone_device import standalone_device
from lipcmd_collect.errors import UsageError
from lipcmd_collect.models.continuous.live import LiveStream, as_take
from lipcmd_collect.models.continuous.segment import StreamResult
from lipcmd_collect.models.correction_store import CorrectionStore
from lipcmd_collect.models.live import ABANDONED, check_setup, recognize_live
from lipcmd_collect.models.live_screen import LiveScreen
from lipcmd_collect.models.recognizer import Recognizer
from lipcmd_collect.recorder.camera_delay import SessionDelay
from lipcmd_collect.recorder.capture.capture import Capture


@dataclass(frozen=True)
class LiveRequest:
    recognizer: Recognizer
    signals: Sequence[str]
    common: CommonOptions
    continuous: bool
    takes: int | None


async def run_live(
    request: LiveRequest, options: DeviceOptions, participant: str | None, condition: str | None
) -> None:
    recognizer, signals, common = request.recognizer, request.signals, request.common
    protocol = recognizer.card.protocol_of(signals)
    if options.camera and not protocol.has_video:
        raise UsageError(
            "No video is read, so --camera has no use.", "Drop it, or name another --model."
        )
    options.require_use_in(protocol)
    if participant and options.simulated_camera:
        raise UsageError(
            "The camera is simulated, and its takes would be stored as a real person's.",
            "Name a real camera, or drop --participant.",
        )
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
            if store.warning:
                notify(store.warning)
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


async def _after_cues(request: LiveRequest, capture: Capture, screen: LiveScreen) -> None:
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
        _show_live(request, number, mouthed, *describe(request.recognizer, answer, verdict))
        if abandoned:
            notify(ABANDONED)


async def _continuously(request: LiveRequest, capture: Capture, screen: LiveScreen) -> None:
    def on_ready() -> None:
        notify(f"Mouth words, and keep still between them. {screen.note} Ctrl-C stops.")

    live, number = LiveStream(request.recognizer, capture, notify, on_ready), 0
    async with aclosing(live.results()) as results:
        async for segment, answer in results:
            number += 1
            result = StreamResult.of(segment, answer, live.origin)
            mouthed = live.mouthed(segment.start, segment.end)
            _show_live(request, number, mouthed, *describe_utterance(request.recognizer, result))
            screen.show_answer(number, answer, as_take(segment))
            if number == request.takes:
                break
    await screen.wait_for_taps()


def _show_live(
    request: LiveRequest, number: int, mouthed: str | None, record: dict[str, object], text: str
) -> None:
    if mouthed:
        record, text = {"mouthed": mouthed, **record}, f'simulated "{mouthed}": {text}'
    request.common.show({"take": number, **record}, f"{number:>3}  {text}")
