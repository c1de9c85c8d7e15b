"""Where this user's own files are kept, outside any study."""

import os
from pathlib import Path

from platformdirs import user_data_path

HOME_VARIABLE = "LIPCMD_COLLECT_HOME"


def home_folder() -> Path:
    return Path(os.environ.get(HOME_VARIABLE) or user_data_path("lipcmd-collect", appauthor=False))
