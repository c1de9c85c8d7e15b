"""What NumPy has and ONNX lacks: complex numbers, quantiles, sliding windows and a solver."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from lipcmd_collect.models.exporting import graph
from lipcmd_collect.models.exporting.graph import Value, arange, constant, op, repeat, where

TINY = 1e-30  # Keeps a ratio finite in silence.


@dataclass(frozen=True)
class Complex:
    """The right side of a product may be real."""

    real: Value
    imag: Value

    @classmethod
    def of(cls, values: ArrayLike) -> "Complex":
        return cls(constant(np.real(values)), constant(np.imag(values)))

    @classmethod
    def concatenate(cls, parts: Sequence["Complex"], axis: int = 0) -> "Complex":
        real, imag = [each.real for each in parts], [each.imag for each in parts]
        return cls(graph.concatenate(real, axis), graph.concatenate(imag, axis))

    @classmethod
    def unstacked(cls, parts: Value) -> "Complex":
        return cls(parts[0], parts[1])

    def stacked(self) -> Value:
        """As one value, which is what a branch or a loop gives."""
        return graph.concatenate([self.real[None], self.imag[None]])

    def map(self, function: Callable[[Value], Value]) -> "Complex":
        """To each part."""
        return Complex(function(self.real), function(self.imag))

    def __getitem__(self, key: Any) -> "Complex":
        return self.map(lambda part: part[key])

    def __add__(self, other: "Complex") -> "Complex":
        return Complex(self.real + other.real, self.imag + other.imag)

    def __sub__(self, other: "Complex") -> "Complex":
        return Complex(self.real - other.real, self.imag - other.imag)

    def __mul__(self, other: "Complex | Value | float") -> "Complex":
        return self._product(other, Value.__mul__)

    def __matmul__(self, other: "Complex | Value") -> "Complex":
        return self._product(other, Value.__matmul__)

    def __abs__(self) -> Value:
        return self.power().sqrt()

    @property
    def T(self) -> "Complex":  # noqa: N802
        return self.map(lambda part: part.T)

    def length(self, axis: int = -1) -> Value:
        return self.real.length(axis)

    def sum(self, axis: int) -> "Complex":
        return self.map(lambda part: part.sum(axis))

    def conj(self) -> "Complex":
        return Complex(self.real, -self.imag)

    def power(self) -> Value:
        return self.real * self.real + self.imag * self.imag

    def angle(self) -> Value:
        x, y = self.real, self.imag
        acute = op("Atan", abs(y) / (abs(x) + TINY))
        return where(x < 0, math.pi - acute, acute) * y.sign()

    def _product(self, other: Any, times: Callable[[Value, Any], Value]) -> "Complex":
        if not isinstance(other, Complex):
            return self.map(lambda part: times(part, other))
        a, b, c, d = self.real, self.imag, other.real, other.imag
        return Complex(times(a, c) - times(b, d), times(a, d) + times(b, c))


def matmul(real: Value, other: Complex) -> Complex:
    return other.map(lambda part: real @ part)


def double(values: Value | ArrayLike) -> Value:
    return constant(values, np.float64).astype(np.float64)


def single(values: Value) -> Value:
    return values.astype(np.float32)


def rotation(turns: Value) -> Complex:
    """exp(2πi * turns), from float64."""
    radians = single(turns - turns.floor()) * (2 * math.pi)
    return Complex(op("Cos", radians), op("Sin", radians))


def waves(rows: Value | ArrayLike, columns: Value | ArrayLike) -> Complex:
    """The `rotation` of an outer product. Of constants, a runtime makes it once, as it loads."""
    return rotation(double(rows)[:, None] * double(columns))


def diff(values: Value) -> Value:
    return values[..., 1:] - values[..., :-1]


def quantile(values: Value, share: float) -> Value:
    """Along the last axis, the nearest one."""
    place = (double(values.length() - 1) * share + 0.5).astype(np.int64)
    return values.smallest(place + 1, ordered=False)[0].max(-1)


def median(values: Value) -> Value:
    """Along the last axis, between the middle two."""
    count = values.length()
    return values.smallest(count // 2 + 1)[0][..., graph.vector((count - 1) // 2, -1)].mean(-1)


def correlate(rows: Value, weights: ArrayLike, step: int = 1) -> Value:
    """The weighted sum of each whole window of each row, from every `step`th place on."""
    return op("Conv", rows[:, None], constant(weights)[None, None], strides=[step])[:, 0]


def windows(length: Value, size: int, step: int = 1) -> Value:
    """The places of each whole window: (windows, size)."""
    return (arange((length - size) // step + 1) * step)[:, None] + np.arange(size)


def pieces(samples: Value, size: int) -> Value:
    return samples[: samples.length() // size * size].reshape(-1, size)


def identity(size: Value) -> Value:
    return double(arange(size)[:, None].equals(arange(size)))


def inverse(matrix: Value) -> Value:
    """Of a positive definite matrix in float64, by Gauss and Jordan."""
    unit = identity(matrix.length())

    def eliminate(at: Value, both: Value) -> Value:
        return both - (both[:, at] - unit[at])[:, None] * (both[at] / both[at][at])

    both = repeat(matrix.length(), eliminate, graph.concatenate([matrix, unit], 1))
    return both[:, matrix.length() :]
