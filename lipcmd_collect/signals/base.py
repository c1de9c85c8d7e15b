"""The interface of a signal. Sessions, the store, validation and releases know no other."""

from abc import ABC, abstractmethod
from collections.abc import Collection
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple, TypeAlias

from lipcmd_collect.signals.verdict import Verdict

if TYPE_CHECKING:  # numpy is loaded on use: checking files needs none, and starts sooner.
    from numpy.typing import NDArray

    from lipcmd_collect.signals.acoustic.stimulus import Stimulus

Array: TypeAlias = "NDArray[Any]"  # Time is the last axis. Audio is (channels, frames).


class Track(NamedTuple):
    """One signal of one take."""

    samples: Array
    start: float | None = None  # Of its first frame, in seconds since 1970. Unknown if imported.


@dataclass(frozen=True)
class Signal(ABC):
    """One kind of signal, with a protocol's settings. `registry.SIGNALS` lists the kinds."""

    name: ClassVar[str]  # As the protocol's `signals` has it.
    suffix: ClassVar[str]  # Of its files. No two kinds share one.

    sample_rate: int
    stimulus: "Stimulus"
    channels: int = 1  # Microphones.

    @property
    def rate(self) -> int:
        """Frames a second."""
        return self.sample_rate

    @abstractmethod
    def encode(self, samples: Array) -> bytes:
        """The same samples must give the same bytes, as the file's hash stands for the samples."""

    @abstractmethod
    def decode(self, data: bytes) -> Array: ...

    @abstractmethod
    def file_size(self, frames: int) -> int:
        """In bytes, at most."""

    @abstractmethod
    def check(self, samples: Array, faults: Collection[str]) -> Verdict:
        """`faults` holds those that were seen as the samples were captured."""

    @abstractmethod
    def preview(self, samples: Array) -> Array:
        """Pictures of bytes, one for each channel, with time along their rows."""

    @abstractmethod
    def sanitise(self, data: bytes) -> bytes:
        """The file as it may be published."""

    def file_problem(self, data: bytes, frames: int) -> str | None:
        """How a file differs from one of so many frames, where more can be said than its hash."""
        return None
