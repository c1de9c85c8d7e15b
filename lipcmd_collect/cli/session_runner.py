"""Running a recorder, a controller or both, and printing what they say."""

import asyncio
import sys
from collections.abc import Container, Mapping, Sequence
from contextlib import AbstractAsyncContextManager
from dataclasses import replace
from typing import TYPE_CHECKING

import typer

from lipcmd_collect import wire
from lipcmd_collect.cli.collect import ControllerOptions
from lipcmd_collect.cli.device_options import DeviceOptions
from lipcmd_collect.cli.options import CommonOptions
from lipcmd_collect.cli.output import has_terminal, lines, notify, notify_next
from lipcmd_collect.cli.pairing import PhoneLog, addresses, all_pages, print_links
from lipcmd_collect.controller.client import Client
from lipcmd_collect.controller.headless import HeadlessController, Notice
from lipcmd_collect.errors import UsageError
from lipcmd_collect.names import printable

if TYPE_CHECKING:
    from lipcmd_collect.recorder.server.listener import RunningServer


async def run_recorder(audio: DeviceOptions, common: CommonOptions, *, share_camera: bool) -> None:
    async with _serving(audio, common, audio.known_port, share_camera) as served:
        recorder, url = served.recorder, served.server.controller_url()
        where = " on the simulator" if recorder.simulated else ""
        common.show(
            None,
            f"Recording {recorder.study.name}{where}. Ctrl-C stops. To control it from a terminal:"
            f'\n  lipcmd-collect controller "{url}"',
        )
        _announce(served, common)
        await served.pump


async def run_both(
    audio: DeviceOptions,
    control: ControllerOptions,
    common: CommonOptions,
    *,
    quit_when_done: bool = False,
    share_camera: bool = False,
) -> None:
    pairing = audio.phone or audio.lan
    port = audio.known_port if pairing else audio.port or 0
    async with _serving(audio, common, port, share_camera) as served:
        # The TUI shows the codes and the phone's state itself.
        said = _announce(served, common) if pairing and control.headless else ()
        ours, links = replace(common, protocol=None), all_pages(served.server)
        controlling = asyncio.create_task(
            run_controller(served.url, control, ours, links, said, quit_when_done=quit_when_done)
        )
        try:
            await asyncio.wait([controlling, served.pump], return_when=asyncio.FIRST_COMPLETED)
        finally:
            controlling.cancel()
            await asyncio.wait([controlling])
        (served.pump if served.pump.done() else controlling).result()


async def run_controller(
    url: str,
    control: ControllerOptions,
    common: CommonOptions,
    links: Mapping[str, str] | None = None,
    said: Container[str] = (),
    *,
    quit_when_done: bool = False,
) -> None:
    """`links` are the addresses that the TUI offers as QR codes. `said` is printed by others."""
    async with Client(url, common.protocol) as client:
        if control.headless:
            progress = await _run_headless(client, control, common, said)
            return None if quit_when_done else _say_what_next(progress, common)
        if not has_terminal():
            raise UsageError(
                "There is no terminal to show the prompts on.", "Run it in one, or add --headless."
            )
        from lipcmd_collect.tui.session.app import ControllerApp

        app = ControllerApp(
            client,
            control.participant,
            control.condition,
            hands_free=control.hands_free,
            takes=control.takes,
            quit_when_done=quit_when_done,
            pages=links,
        )
        await app.run_async()
        notify(lines(*app.summary.lines()))
        if app.failure or app.return_code:
            raise app.failure or SystemExit(app.return_code)
        return None if quit_when_done else _say_what_next(app.summary.progress, common)


def _say_what_next(progress: Sequence[wire.Progress], common: CommonOptions) -> None:
    if any(each.filled < each.total for each in progress):
        notify("To go on at the first open slot, run the same command again.")
    if any(each.filled for each in progress):
        steps = {"status": "see who is left", "review": "look at the takes", "split": "publish"}
        notify_next(steps, common.study)


async def _run_headless(
    client: Client, control: ControllerOptions, common: CommonOptions, said: Container[str]
) -> list[wire.Progress]:
    progress = []
    async for event in HeadlessController(
        control.participant, control.condition, control.takes
    ).run(client):
        if isinstance(event, wire.Prompt):
            if not common.json and sys.stdout.isatty():
                print(f"  {printable(event.word)} …", end="\r", flush=True)
        elif isinstance(event, wire.Cue):
            if not common.json and sys.stdout.isatty():
                typer.secho(
                    f"● {printable(event.word)}  NOW \r", nl=False, fg="green", reverse=True
                )
        elif isinstance(event, wire.TakeResult):
            verdict = "REJECTED" if event.reasons else "saved, flagged" if event.flags else "saved"
            common.show(
                {"event": "take", **event.model_dump(exclude={"prompt"})},
                f"{event.word} #{event.repetition}: {verdict}. {event.advice}".strip(),
            )
        elif isinstance(event, Notice):
            if event.text not in said:
                notify(event.text)
        elif isinstance(event, wire.Progress):
            notify(f"{event.filled:,} of {event.total:,} slots are filled.")
            progress.append(event)
        else:
            notify(f"The connection to the recorder at {client.address} is lost. Reconnecting.")
    return progress


def _serving(
    audio: DeviceOptions, common: CommonOptions, port: int, share_camera: bool
) -> AbstractAsyncContextManager["RunningServer"]:
    from lipcmd_collect.recorder.server.listener import serving
    from lipcmd_collect.recorder.service import Recorder

    study = common.open()
    devices = audio.create_all(study.protocol)
    recorder = Recorder(study, devices[study.protocol.signals[0]], devices)
    return serving(recorder, port, audio.network(), share_camera=share_camera)


def _announce(served: "RunningServer", common: CommonOptions) -> PhoneLog:
    """Print the addresses, and from now on what becomes of the phone."""
    log = PhoneLog()
    if served.server.phone:
        served.server.phone.report = log.print
    common.show(
        {"event": "listening", **addresses(served.server), "protocol": served.recorder.study.name}
    )
    if not common.json:
        print_links(served.server, sys.stdout)
    return log
