"""Commands that make a study, or fill it with simulated takes."""

from pathlib import Path
from typing import Annotated

import typer

from lipcmd_collect.cli.options import HERE, JsonOption, ProtocolOption, StudyOption, open_study
from lipcmd_collect.cli.output import count, progress_bar, show
from lipcmd_collect.errors import UsageError


def init(
    folder: Annotated[Path | None, typer.Argument(metavar="DIR", help="Where to make it.")] = None,
    study: StudyOption = HERE,
    protocol: ProtocolOption = None,
    json: JsonOption = False,
) -> None:
    """Make a study, with the bundled protocols."""
    from lipcmd_collect.study.folder import Study

    made = Study.create(folder or study)
    names = made.protocol_names()
    show(
        json,
        {"study": str(made.root.absolute()), "protocols": names},
        f"{made.root} is a study, with the protocols {', '.join(names)}.\n"
        "Use one, or add your own to its protocols folder. Then, in the study:\n"
        f"  lipcmd-collect doctor --protocol {protocol or 'NAME'}\n"
        f"  lipcmd-collect collect --protocol {protocol or 'NAME'}",
    )


def simulate(
    participants: Annotated[
        int | None, typer.Option(metavar="N", min=1, max=1000, help="How many people.")
    ] = None,
    discard: Annotated[bool, typer.Option("--discard", help="Delete the simulated takes.")] = False,
    seed: Annotated[int, typer.Option(metavar="N", help="Another seed gives other takes.")] = 0,
    study: StudyOption = HERE,
    protocol: ProtocolOption = None,
    json: JsonOption = False,
) -> None:
    """Fill a protocol with simulated people, to rehearse."""
    if discard == (participants is not None):
        raise UsageError("Say what to do.", "Give either --participants N or --discard.")
    opened = open_study(study, protocol)
    if participants is None:
        from lipcmd_collect.dataset.rehearsals import discard_simulated

        takes = discard_simulated(opened)
        show(
            json,
            {"discarded": takes},
            f"Deleted {count(takes, 'simulated take')} of {opened.name}.",
        )
        return
    from lipcmd_collect.dataset.rehearsals import has_real_takes
    from lipcmd_collect.recorder.simulate import simulate

    takes = simulate(opened, participants, seed, progress_bar)
    text = f"Added {count(takes, 'simulated take')} to {opened.name}."
    if has_real_takes(opened):
        text += " It has real takes, so `status`, the manifest and releases leave these out."
    show(
        json,
        {"protocol": opened.name, "participants": participants, "takes": takes, "simulated": True},
        text,
    )


COMMANDS = (init, simulate)
