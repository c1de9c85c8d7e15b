"""`init` and `use`."""

from pathlib import Path
from typing import Annotated

from lipcmd_collect.cli.options import CommonOptions, ProtocolArgument, argument
from lipcmd_collect.names import counted


def init(
    common: CommonOptions,
    folder: Annotated[Path | None, argument("DIR", "Where to make it.")] = None,
) -> None:
    """Make a study, with the bundled protocols."""
    from lipcmd_collect.study.folder import Study

    made = Study.create(folder or common.study, common.protocol)
    if common.protocol in (names := made.protocol_names()):
        made.make_current()
    common.show(
        {"study": str(made.root.absolute()), "protocols": names},
        f"{made.root} is a study, with the protocols {', '.join(names)}.\n"
        "Use one, or add your own to its protocols folder. Then, in the study:\n"
        f"  lipcmd-collect use {common.protocol or 'NAME'}\n"
        "  lipcmd-collect doctor\n"
        "  lipcmd-collect collect",
    )


def use(common: CommonOptions, name: ProtocolArgument = None) -> None:
    """Choose the protocol that commands use by default, or show it."""
    from lipcmd_collect.study.folder import Study

    study = Study(common.study, name or common.protocol)
    slots = counted(len(study.protocol.slots), "slot")
    if name or common.protocol:
        study.make_current()
    common.show(
        {"protocol": study.name}, f"The current protocol is {study.name}: {slots} a participant."
    )
