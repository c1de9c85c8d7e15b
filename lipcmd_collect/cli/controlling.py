"""Running a controller, with or without a screen."""

import sys
from collections.abc import Mapping
from dataclasses import dataclass

from lipcmd_collect import wire
from lipcmd_collect.cli.output import notify, printable, show
from lipcmd_collect.controller.client import Client
from lipcmd_collect.controller.headless import HeadlessController, Notice
from lipcmd_collect.errors import UsageError


def has_terminal() -> bool:
    """Textual draws on standard error, and on Windows on standard output."""
    return all(stream and stream.isatty() for stream in (sys.stdin, sys.stdout, sys.stderr))


@dataclass(frozen=True)
class ControllerOptions:
    participant: str | None
    condition: str | None
    headless: bool
    hands_free: bool
    takes: int | None
    as_json: bool
    quit_when_done: bool = False
    protocol: str | None = None  # The one that the recorder must have.

    async def at(self, url: str, pages: Mapping[str, str] | None = None) -> None:
        """`pages` are the addresses that the TUI offers as QR codes."""
        async with Client(url, self.protocol) as client:
            await (
                self._without_screen(client) if self.headless else self._on_screen(client, pages)
            )

    async def _on_screen(self, client: Client, pages: Mapping[str, str] | None) -> None:
        if not has_terminal():
            raise UsageError(
                "There is no terminal to show the prompts on.", "Run it in one, or add --headless."
            )
        from lipcmd_collect.tui.session.app import ControllerApp

        app = ControllerApp(
            client,
            self.participant,
            self.condition,
            hands_free=self.hands_free,
            takes=self.takes,
            quit_when_done=self.quit_when_done,
            pages=pages,
        )
        await app.run_async()
        if app.failure:
            raise app.failure
        if app.return_code:
            raise SystemExit(app.return_code)

    async def _without_screen(self, client: Client) -> None:
        async for news in HeadlessController(self.participant, self.condition, self.takes).run(
            client
        ):
            if isinstance(news, wire.Prompt):
                if not self.as_json and sys.stdout.isatty():
                    print(f"  {printable(news.word)} …", end="\r", flush=True)
            elif isinstance(news, wire.TakeResult):
                verdict = (
                    "REJECTED" if news.reasons else "saved, in doubt" if news.flags else "saved"
                )
                record = {"event": "take", **news.model_dump(exclude={"prompt"})}
                show(
                    self.as_json,
                    record,
                    f"{news.word} #{news.repetition}: {verdict}. {news.advice}".strip(),
                )
            elif isinstance(news, Notice):
                notify(news.text)
            elif isinstance(news, wire.Progress):
                notify(f"{news.filled:,} of {news.total:,} slots are filled.")
            else:
                notify(f"The connection to the recorder at {client.place} is lost. Reconnecting.")
