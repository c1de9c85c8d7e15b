"""The models that can be named, and what each one reads. It loads no library."""

from collections.abc import Callable, Collection
from dataclasses import dataclass
from importlib import import_module
from typing import Any, Literal, NamedTuple

from lipcmd_collect.errors import UsageError
from lipcmd_collect.names import require_name

Features = str  # A `Vector`, or a key of `inputs.kinds.INPUT_KINDS`.
Vector = Literal["frequency", "time-frequency"]
Named = str | Callable[..., Any]  # A callable, or `MODULE:NAME` of one in this package.


@dataclass(frozen=True)
class Method:
    """How a network learns, unless the user says otherwise. The main optimiser is AdamW."""

    learning_rate: float = 1e-3
    epochs: int = 30  # The LIPCMD paper's thirtyfold enlarged set, seen once.
    batch_size: int = 0  # With none, it follows the data's size.
    weight_decay: float = 0
    warm_up: float = 0.1  # Of the steps.
    schedule: Literal["cosine", "plateau"] = "cosine"
    mixup: float = 0  # Its alpha.
    label_smoothing: float = 0
    muon: bool = False  # For the hidden layers' weights.


class NetworkSpec(NamedTuple):
    """For an input of several parts, `shape` and `batch` are tuples, and the network's `forward`
    has an argument for each part. A part whose signal is missing is all zeros.

    On a GPU, an augmentation and a network named here run in a CUDA graph. So they draw random
    numbers only with PyTorch, on the batch's device, and never read a tensor's value.
    """

    title: str
    network: Named  # (shape, words) -> a Module that gives logits
    features: Features = "gradient"
    method: Method = Method()
    augmentation: Named = "training.augment:augment"  # (batch, SignalSettings) -> batch
    distils: tuple[Literal["probabilities", "attention"], ...] = ()


VECTORS: tuple[Vector, ...] = ("frequency", "time-frequency")
CLASSIFIERS = {
    "dt": "Decision tree",
    "rf": "Random forest",
    "lr": "Logistic regression",
    "knn": "kNN",
    "svm": "Linear SVM",
}


def _visual(title: str, network: str, batch_size: int) -> NetworkSpec:
    method = Method(3e-4, 80, batch_size, weight_decay=0.01, warm_up=0, mixup=0.4)
    augmentation = "training.augment_video:shift_and_flip"
    return NetworkSpec(title, f"networks.visual:{network}", "mouth", method, augmentation)


def _webcam(title: str, network: str, epochs: int) -> NetworkSpec:
    method = Method(1e-3, epochs, 32, warm_up=0, schedule="plateau")
    augmentation = "training.augment_video:unchanged"
    return NetworkSpec(title, f"networks.webcam:{network}", "lips", method, augmentation)


_RESNET = "networks.lipcmd:resnet18"
NETWORKS = {
    # Their wide fully connected layers diverge at the usual rate.
    "alexnet": NetworkSpec("AlexNet", "networks.lipcmd:alexnet", method=Method(2e-4)),
    "vgg16": NetworkSpec("VGG16", "networks.lipcmd:vgg16", method=Method(5e-5)),
    "resnet18": NetworkSpec("ResNet18", _RESNET),
    "lipreader": NetworkSpec("LipReader", _RESNET, distils=("probabilities", "attention")),
    "lipreader-no-pd": NetworkSpec("LipReader without PD", _RESNET, distils=("attention",)),
    "lipreader-no-am": NetworkSpec("LipReader without AM", _RESNET, distils=("probabilities",)),
    "resnet18-mstcn": _visual("ResNet18 + MS-TCN", "resnet18_mstcn", 32),
    "resnet18-vit": _visual("ResNet18 + ViT", "resnet18_vit", 32),
    "wideresnet18-mstcn": _visual("WideResNet18 + MS-TCN", "wideresnet18_mstcn", 32),
    "wideresnet18-transformer": _visual(
        "WideResNet18 + Transformer", "wideresnet18_transformer", 32
    ),
    "efficientnet-mstcn": _visual("EfficientNet-b0 + MS-TCN", "efficientnet_mstcn", 16),
    "vit-mstcn": _visual("ViT + MS-TCN", "vit_mstcn", 16),
    "vivit": _visual("ViViT", "vivit", 16),
    "resblock3d": _webcam("ResBlock3D", "resblock3d", 50),
    "conv3d-lstm": _webcam("Conv3D + LSTM", "conv3d_lstm", 100),
    "conv2d-lstm": _webcam("Conv2D + LSTM", "conv2d_lstm", 50),
    "conv3d-attention-lstm": _webcam("Conv3D + attention + LSTM", "conv3d_attention_lstm", 50),
    "compact": NetworkSpec("Compact", "networks.compact:Compact", "baseband", Method(3e-3)),
    "compact-video": NetworkSpec(
        "Compact video",
        "networks.compact_video:CompactVideo",
        "small-mouth",
        Method(6e-3, 60, 32, weight_decay=1.0, label_smoothing=0.1, muon=True),
        "training.augment_compact:warp_and_relight",
    ),
    "compact-fused": NetworkSpec(
        "Compact fused",
        "networks.compact_fused:CompactFused",
        "fused",
        Method(3e-3, 40, weight_decay=0.05, label_smoothing=0.1),
        "training.augment_compact:augment_both",
    ),
}
TITLES = CLASSIFIERS | {name: design.title for name, design in NETWORKS.items()}
DEFAULT_NETWORKS = {"audio": "lipreader", "video": "compact-video"}  # By the first signal.

Network = str | NetworkSpec | Callable[..., Any]


def spec_of(model: Network) -> NetworkSpec:
    """A bare callable (shape, words) -> Module is trained as ResNet18 is."""
    if isinstance(model, str):
        return NETWORKS[model]
    return model if isinstance(model, NetworkSpec) else NetworkSpec("Your network", model)


def resolve(named: Named) -> Callable[..., Any]:
    if callable(named):
        return named
    module, name = named.split(":")
    found: Callable[..., Any] = getattr(import_module(f"{__package__}.{module}"), name)
    return found


def features_of(model: str) -> Features:
    name = require_name(model, TITLES, "model")
    return NETWORKS[name].features if name in NETWORKS else VECTORS[0]


def model_named(typed: str, known: Collection[str]) -> str:
    if (name := typed.strip().lower()) in CLASSIFIERS and name not in known:
        raise UsageError(
            f'"{name}" is a baseline, which is scored but never saved.',
            f"Run `lipcmd-collect bench --models {name}`, or train one of: {', '.join(known)}.",
        )
    return require_name(name, known, "model")
