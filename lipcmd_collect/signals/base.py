"""The interface of a signal, through which takes are stored, validated and published."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection
from typing import TYPE_CHECKING, Any, ClassVar, Generic, NamedTuple, Self, TypeAlias, TypeVar

from lipcmd_collect.signals.verdict import Verdict

if TYPE_CHECKING:  # numpy is loaded on use: checking files needs none, and starts sooner.
    from numpy.typing import NDArray

    from lipcmd_collect.protocol.signal_settings import SignalSettings

Array: TypeAlias = "NDArray[Any]"  # Time is the last axis. Audio is (channels, frames).
Files: TypeAlias = dict[str, bytes]  # By name, such as "audio" or "landmarks".
SamplesT = TypeVar("SamplesT")


class Track(NamedTuple):
    """One signal of one take."""

    samples: Any  # As its signal has them: an `Array` of audio, or a `Clip` of video.
    start: float | None = None  # In seconds since 1970. Unknown if it was imported.


class Signal(ABC, Generic[SamplesT]):
    """One kind of signal, with a protocol's settings. `registry.SIGNALS` lists the kinds."""

    name: ClassVar[str]  # As the protocol's `signals` has it.
    suffix: ClassVar[str]  # Of its files. No two kinds share one.

    @classmethod
    def of(cls, settings: "SignalSettings") -> Self:
        return cls()

    @property
    @abstractmethod
    def rate(self) -> int:
        """Frames a second."""

    def measure(self, samples: Any) -> tuple[int, float | None]:
        """How many frames there are, and their mean rate if that may differ from `rate`."""
        return samples.shape[-1], None

    @abstractmethod
    def encode(self, samples: SamplesT) -> bytes:
        """The same samples must give the same bytes, as the file's hash stands for the samples."""

    @abstractmethod
    def decode(self, data: bytes) -> SamplesT: ...

    @abstractmethod
    def file_size(self, frames: int) -> int:
        """The bytes to allow for."""

    @abstractmethod
    def check(self, samples: SamplesT, faults: Collection[str]) -> Verdict:
        """`faults` holds those that were seen as the samples were captured."""

    @property
    def recipe(self) -> str:
        """Changes whenever `derive` would give something else for the same file."""
        return ""

    def derive(self, data: bytes) -> Files:
        """What is slow to work out from a file. A study keeps it."""
        return {}

    def release_suffixes(self, *, raw: bool) -> dict[str, str]:
        """Of the files that `publish` gives, by name. The first has the signal's own name."""
        return {self.name: self.suffix}

    def release_size(self, frames: int, *, raw: bool) -> int:
        """The bytes to allow for those files."""
        return self.file_size(frames)

    @abstractmethod
    def publish(self, data: bytes, derived: Callable[[], Files], *, raw: bool) -> Files:
        """A take's files in a release. Only with `raw` may they hold a voice or a face."""

    def file_problem(self, data: bytes, frames: int) -> str | None:
        """How a file differs from one of so many frames, where more can be said than its hash."""
        return None
