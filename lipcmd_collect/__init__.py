"""Record, check and publish acoustic silent-speech datasets."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from lipcmd_collect.dataset.api import Dataset, open_dataset
    from lipcmd_collect.dataset.manifest import Row
    from lipcmd_collect.dataset.schemes import Fold
    from lipcmd_collect.errors import LipcmdError
    from lipcmd_collect.signals.acoustic.doppler import doppler_map, signal_gradient
    from lipcmd_collect.signals.acoustic.echo import (
        differential_echo_profile,
        echo_correlation,
        echo_distances_cm,
        echo_profile,
        linear_sweep,
    )
    from lipcmd_collect.signals.acoustic.phase import tone_phase

__version__ = "0.1.0"
__all__ = [
    "Dataset",
    "Fold",
    "LipcmdError",
    "Row",
    "differential_echo_profile",
    "doppler_map",
    "echo_correlation",
    "echo_distances_cm",
    "echo_profile",
    "linear_sweep",
    "open_dataset",
    "signal_gradient",
    "tone_phase",
]

# Loaded on first use, so that the command line starts without numpy.
_MODULES = {
    "Dataset": "dataset.api",
    "Fold": "dataset.schemes",
    "LipcmdError": "errors",
    "Row": "dataset.manifest",
    "open_dataset": "dataset.api",
    "doppler_map": "signals.acoustic.doppler",
    "signal_gradient": "signals.acoustic.doppler",
    "differential_echo_profile": "signals.acoustic.echo",
    "echo_correlation": "signals.acoustic.echo",
    "echo_distances_cm": "signals.acoustic.echo",
    "echo_profile": "signals.acoustic.echo",
    "linear_sweep": "signals.acoustic.echo",
    "tone_phase": "signals.acoustic.phase",
}


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)
