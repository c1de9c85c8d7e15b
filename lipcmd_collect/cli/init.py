"""`init`."""

from pathlib import Path
from typing import Annotated

from lipcmd_collect.cli.options import CommonOptions, argument


def init(
    common: CommonOptions,
    folder: Annotated[Path | None, argument("DIR", "Where to make it.")] = None,
) -> None:
    """Make a study, with the bundled protocols."""
    from lipcmd_collect.study.folder import Study

    made = Study.create(folder or common.study)
    names = made.protocol_names()
    common.show(
        {"study": str(made.root.absolute()), "protocols": names},
        f"{made.root} is a study, with the protocols {', '.join(names)}.\n"
        "Use one, or add your own to its protocols folder. Then, in the study:\n"
        f"  lipcmd-collect doctor --protocol {common.protocol or 'NAME'}\n"
        f"  lipcmd-collect collect --protocol {common.protocol or 'NAME'}",
    )
