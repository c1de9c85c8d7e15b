"""The models that can be named, and what each one reads. It loads no library."""

from collections.abc import Collection
from typing import Literal, NamedTuple

from lipcmd_collect.errors import UsageError, suggest

Features = Literal["frequency", "time-frequency", "gradient", "baseband"]
Vector = Literal["frequency", "time-frequency"]
Signal = Literal["gradient", "baseband"]


class Design(NamedTuple):
    title: str
    features: Signal = "gradient"
    learning_rate: float = 1e-3


VECTORS: tuple[Vector, ...] = ("frequency", "time-frequency")
CLASSIFIERS = {
    "dt": "Decision tree",
    "rf": "Random forest",
    "lr": "Logistic regression",
    "knn": "kNN",
    "svm": "Linear SVM",
}
NETWORKS = {
    # Their wide fully connected layers diverge at the usual rate.
    "alexnet": Design("AlexNet", learning_rate=2e-4),
    "vgg16": Design("VGG16", learning_rate=5e-5),
    "resnet18": Design("ResNet18"),
    "lipreader": Design("LipReader"),
    "lipreader-no-pd": Design("LipReader without PD"),
    "lipreader-no-am": Design("LipReader without AM"),
    "compact": Design("Compact", "baseband", 3e-3),
}
TITLES = CLASSIFIERS | {name: design.title for name, design in NETWORKS.items()}


def model_named(typed: str, known: Collection[str]) -> str:
    if (name := typed.strip().lower()) in known:
        return name
    if name in CLASSIFIERS:
        raise UsageError(
            f'"{name}" is a baseline, which is scored but never saved.',
            f"Run `lipcmd-collect bench --models {name}`, or train one of: {', '.join(known)}.",
        )
    raise UsageError(f'There is no model "{typed.strip()}".', suggest(name, known))


def models_named(typed: str) -> list[str]:
    """A list as people type it, with commas or spaces. `all` is every model."""
    names = typed.lower().replace(",", " ").split() or [""]
    if "all" in names:
        return list(TITLES)
    return list(dict.fromkeys(model_named(name, TITLES) for name in names))
