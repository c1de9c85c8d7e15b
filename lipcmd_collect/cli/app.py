"""The commands, in the order that help lists them."""

import os
from typing import Annotated

import typer

from lipcmd_collect import __version__
from lipcmd_collect.cli import (
    collect,
    correcting,
    dataset,
    demo,
    doctor,
    import_,
    models,
    participant,
    pictures,
    study,
)

app = typer.Typer(
    help="Record, check and publish acoustic silent-speech datasets. "
    "Begin with `demo`; then `init`, `collect` and `split`.",
    no_args_is_help=True,
    rich_markup_mode=None,  # Loading Rich would double the time that help takes.
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)

for module in (demo, study, doctor, collect, import_, pictures, correcting, dataset, models):
    for command in module.COMMANDS:
        app.command(command.__name__.rstrip("_"))(command)
app.add_typer(participant.app, name="participant")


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
