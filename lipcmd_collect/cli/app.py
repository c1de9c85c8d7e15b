"""The commands, in the order that help lists them."""

import os
from collections.abc import Callable
from contextlib import suppress
from typing import Annotated, Any

import typer
from typer.core import TyperGroup

from lipcmd_collect import __version__
from lipcmd_collect.cli import (
    bench,
    collect,
    demo,
    devices,
    doctor,
    export,
    features,
    import_,
    init,
    inspect,
    participant,
    reassign,
    recognize,
    reject,
    report,
    review,
    simulate,
    split,
    status,
    train,
    validate,
)
from lipcmd_collect.cli.option_groups import with_option_groups
from lipcmd_collect.errors import UsageError


class _Commands(TyperGroup):
    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        if "--install-completion" in args and not ctx.resilient_parsing:
            _refuse_powershell(args)
        return super().parse_args(ctx, args)


def _refuse_powershell(args: list[str]) -> None:
    """There, Typer would set the execution policy to Unrestricted without asking."""
    import shellingham

    names = set(args)
    with suppress(shellingham.ShellDetectionFailure):
        names.add(shellingham.detect_shell()[0])
    if names & {"powershell", "pwsh"}:
        raise UsageError(
            "Installing completion in PowerShell would change its execution policy, so nothing "
            "was changed.",
            "Run this line in each window, or put it in your $PROFILE:\n"
            "  lipcmd-collect --show-completion | Out-String | Invoke-Expression",
        )


app = typer.Typer(
    cls=_Commands,
    help="Record, check and publish silent-speech datasets, and train models on them. "
    "Begin with `demo`; then `init`, `collect` and `split`.",
    no_args_is_help=True,
    rich_markup_mode=None,  # Loading Rich would double the time that help takes.
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)

people = typer.Typer(
    help="Enrol, list and withdraw participants.", no_args_is_help=True, rich_markup_mode=None
)
app.add_typer(people, name="participant")


def _add(group: typer.Typer, *commands: Callable[..., None]) -> None:
    for command in commands:
        # Unless it is given, the list of commands cuts a summary off at the end of the line.
        summary = (command.__doc__ or "").partition("\n\n")[0]
        group.command(command.__name__.rstrip("_"), short_help=summary)(with_option_groups(command))


_add(app, demo.demo, init.init, init.use, simulate.simulate, doctor.doctor, devices.devices)
_add(app, collect.collect, collect.recorder, collect.controller, import_.import_)
_add(app, inspect.inspect, review.review, report.report, status.sessions)
_add(app, reject.reject, reject.restore, reassign.reassign)
_add(app, status.status, status.manifest, validate.validate, split.split)
_add(app, features.features, bench.bench, train.train, train.finetune, recognize.recognize)
_add(app, export.export)
_add(people, participant.add, participant.import_, participant.list_, participant.consent)
_add(people, participant.withdraw, participant.rename, participant.repair)


def _show_version(asked: bool) -> None:
    if asked:
        print(f"lipcmd-collect {__version__}")
        raise typer.Exit


@app.callback()
def _before(
    context: typer.Context,
    version: Annotated[
        bool,
        typer.Option("--version", callback=_show_version, is_eager=True, help="Show the version."),
    ] = False,
) -> None:
    # Our matrices are small, and OpenBLAS's idle threads spin on the cores that audio needs.
    if context.invoked_subcommand not in ("bench", "train", "finetune"):
        os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
