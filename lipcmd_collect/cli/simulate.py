"""`simulate`."""

from typing import Annotated

from lipcmd_collect.cli.options import CommonOptions, flag, option
from lipcmd_collect.cli.output import progress_bar
from lipcmd_collect.errors import UsageError
from lipcmd_collect.names import counted


def simulate(
    common: CommonOptions,
    participants: Annotated[
        int | None, option("N", "How many people in all, from sim01 on.", min=1, max=1000)
    ] = None,
    discard: Annotated[bool, flag("--discard", "Delete the simulated takes.")] = False,
    seed: Annotated[int, option("N", "Another seed gives other takes.")] = 0,
) -> None:
    """Add the takes of simulated people, to try the tool with no hardware."""
    if discard == (participants is not None):
        raise UsageError("Say what to do.", "Give either --participants N or --discard.")
    opened = common.open()
    if participants is None:
        from lipcmd_collect.study.rehearsals import discard_simulated

        takes = discard_simulated(opened)
        common.show(
            {"discarded": takes},
            f"Deleted {counted(takes, 'simulated take')} of {opened.name}.",
        )
        return
    from lipcmd_collect.recorder.simulate import simulate
    from lipcmd_collect.study.rehearsals import has_real_takes

    takes = simulate(opened, participants, seed, progress_bar)
    text = f"Added {counted(takes, 'simulated take')} to {opened.name}."
    if not takes:
        text += (
            f" Everyone up to sim{participants:02} has finished it."
            " For more people, give a larger --participants."
        )
    elif has_real_takes(opened):
        text += " It has real takes, so `status`, the manifest and releases leave these out."
    common.show(
        {"protocol": opened.name, "participants": participants, "takes": takes, "simulated": True},
        text,
    )
