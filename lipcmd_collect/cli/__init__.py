"""Parsing arguments and printing: the one place that joins the parts.

Commands import the library inside their bodies, so that `--help` and completion start at once.
"""

import io
import sys

from lipcmd_collect.cli.output import notify
from lipcmd_collect.errors import LipcmdError, explain


def main() -> None:
    from lipcmd_collect.cli.app import app

    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="backslashreplace")
    try:
        app(prog_name="lipcmd-collect")
    except (LipcmdError, OSError) as error:
        notify(str(explained := explain(error)))
        sys.exit(explained.exit_status)
