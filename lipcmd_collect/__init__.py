"""Record, check and publish acoustic silent-speech datasets."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from lipcmd_collect.dataset.api import Dataset, open_dataset
    from lipcmd_collect.dataset.manifest import Row
    from lipcmd_collect.dataset.schemes import Fold
    from lipcmd_collect.errors import LipcmdError
    from lipcmd_collect.signals.acoustic.doppler import doppler_map, signal_gradient

__version__ = "0.1.0"
__all__ = [
    "Dataset",
    "Fold",
    "LipcmdError",
    "Row",
    "doppler_map",
    "open_dataset",
    "signal_gradient",
]

# Loaded on first use, so that the command line starts without numpy.
_HOMES = {
    "Dataset": "dataset.api",
    "Fold": "dataset.schemes",
    "LipcmdError": "errors",
    "Row": "dataset.manifest",
    "open_dataset": "dataset.api",
    "doppler_map": "signals.acoustic.doppler",
    "signal_gradient": "signals.acoustic.doppler",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
