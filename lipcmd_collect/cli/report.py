"""`report`."""

from pathlib import Path
from typing import Annotated

from lipcmd_collect.cli.options import CommonOptions, option, require_suffix
from lipcmd_collect.names import takes_text


def report(
    common: CommonOptions,
    output: Annotated[
        Path | None, option("FILE", "Default: reports/NAME.html.", "--output", "-o")
    ] = None,
) -> None:
    """Write the study's progress and faults as one HTML file."""
    from lipcmd_collect.dataset.report.page import write_report

    require_suffix(output, ".html", ".htm")
    opened = common.open()
    path = (output or common.study / "reports" / f"{opened.name}.html").absolute()
    found = write_report(opened, path)
    takes = takes_text(found.current, found.simulated)
    shows_people = opened.protocol.has_video and found.sessions
    takes += ". It shows the mouths that were filmed, so keep it in the lab" if shows_people else ""
    common.show(
        {"report": str(path), "takes": found.current, "simulated": found.simulated},
        f"Reported on {takes}. Open it in a browser:\n{path.as_uri()}",
    )
