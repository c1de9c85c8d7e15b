"""The models that can be named, and what each one reads. It loads no library."""

from collections.abc import Collection
from typing import Literal, NamedTuple

from lipcmd_collect.errors import UsageError
from lipcmd_collect.names import require_name

Features = Literal["frequency", "time-frequency", "gradient", "baseband"]
Vector = Literal["frequency", "time-frequency"]
InputKind = Literal["gradient", "baseband"]


class NetworkSpec(NamedTuple):
    title: str
    features: InputKind = "gradient"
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
    "alexnet": NetworkSpec("AlexNet", learning_rate=2e-4),
    "vgg16": NetworkSpec("VGG16", learning_rate=5e-5),
    "resnet18": NetworkSpec("ResNet18"),
    "lipreader": NetworkSpec("LipReader"),
    "lipreader-no-pd": NetworkSpec("LipReader without PD"),
    "lipreader-no-am": NetworkSpec("LipReader without AM"),
    "compact": NetworkSpec("Compact", "baseband", 3e-3),
}
TITLES = CLASSIFIERS | {name: design.title for name, design in NETWORKS.items()}


def model_named(typed: str, known: Collection[str]) -> str:
    if (name := typed.strip().lower()) in CLASSIFIERS and name not in known:
        raise UsageError(
            f'"{name}" is a baseline, which is scored but never saved.',
            f"Run `lipcmd-collect bench --models {name}`, or train one of: {', '.join(known)}.",
        )
    return require_name(name, known, "model")


def models_named(typed: str) -> list[str]:
    """A list as people type it, with commas or spaces. `all` is every model."""
    names = typed.lower().replace(",", " ").split() or [""]
    if "all" in names:
        return list(TITLES)
    return list(dict.fromkeys(model_named(name, TITLES) for name in names))
