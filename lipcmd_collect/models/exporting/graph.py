"""Writing an ONNX graph as NumPy is written. A `Value` is an array that the graph will compute."""

import hashlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from itertools import count
from typing import Any

import numpy as np
import onnx
from numpy.typing import DTypeLike
from onnx import helper, numpy_helper

_END = np.iinfo(np.int64).max
_numbers = count()


def _operator(
    name: str, dtype: DTypeLike | None = None, *, swap: bool = False
) -> Callable[..., "Value"]:
    def apply(self: "Value", *others: Any) -> "Value":
        inputs = [self, *(constant(each, self.dtype) for each in others)]
        return op(name, *(inputs[::-1] if swap else inputs), dtype=dtype)

    return apply


@dataclass(eq=False)
class Value:
    """Numbers and arrays that meet it take its type. Whole numbers divide towards zero."""

    name: str
    dtype: np.dtype[Any]
    source: onnx.NodeProto | onnx.TensorProto | None = None
    needs: Sequence["Value"] = ()
    number: int = field(default_factory=lambda: next(_numbers))  # In the order of making.

    __array_ufunc__ = None  # So that `array * value` comes here.
    __add__ = __radd__ = _operator("Add")
    __mul__ = __rmul__ = _operator("Mul")
    __sub__, __rsub__ = _operator("Sub"), _operator("Sub", swap=True)
    __truediv__ = __floordiv__ = _operator("Div")
    __rtruediv__ = _operator("Div", swap=True)
    __matmul__, __rmatmul__ = _operator("MatMul"), _operator("MatMul", swap=True)
    __mod__, __neg__, __abs__ = _operator("Mod"), _operator("Neg"), _operator("Abs")
    __lt__, __le__ = _operator("Less", bool), _operator("LessOrEqual", bool)
    __gt__, __ge__ = _operator("Greater", bool), _operator("GreaterOrEqual", bool)
    __and__, __or__, __invert__ = _operator("And"), _operator("Or"), _operator("Not")
    at_least, at_most, equals = _operator("Max"), _operator("Min"), _operator("Equal", bool)
    sqrt, floor, sign = _operator("Sqrt"), _operator("Floor"), _operator("Sign")

    def __bool__(self) -> bool:
        raise TypeError("It is not known until the graph runs. Use `where` or `if_else`.")

    def __getitem__(self, key: Any) -> "Value":
        """Slices, None, an Ellipsis, and at most one index or array of them."""
        key, result = key if isinstance(key, tuple) else (key,), self
        dots = next((at for at, each in enumerate(key) if each is ...), len(key))
        items = [(at if at < dots else at - len(key), each) for at, each in enumerate(key)]
        if new := [axis for axis, each in items if each is None]:
            result = op("Unsqueeze", result, vector(*new))
        for axis, each in items:
            if isinstance(each, slice) and each != slice(None):
                start = 0 if each.start is None else each.start
                stop = _END if each.stop is None else each.stop
                result = op("Slice", result, *map(vector, (start, stop, axis, each.step or 1)))
        for axis, each in items:
            if not (each is None or each is ... or isinstance(each, slice)):
                result = op("Gather", result, constant(each, np.int64), axis=axis)
        return result

    @property
    def T(self) -> "Value":  # noqa: N802
        return op("Transpose", self)

    def length(self, axis: int = -1) -> "Value":
        return op("Shape", self, dtype=np.int64)[axis]

    def astype(self, dtype: DTypeLike) -> "Value":
        return op("Cast", self, dtype=dtype, to=helper.np_dtype_to_tensor_dtype(np.dtype(dtype)))

    def reshape(self, *shape: "int | Value") -> "Value":
        return op("Reshape", self, vector(*shape))

    def pad(self, before: "int | Value", after: "int | Value", mode: str = "constant") -> "Value":
        """Along the last axis."""
        zero = constant(0, self.dtype)
        return op("Pad", self, vector(before, after), zero, vector(-1), mode=mode)

    def sum(self, axis: int | None = None) -> "Value":
        return self._reduce("ReduceSum", axis)

    def mean(self, axis: int | None = None) -> "Value":
        return self._reduce("ReduceMean", axis)

    def max(self, axis: int | None = None) -> "Value":
        return self._reduce("ReduceMax", axis)

    def min(self, axis: int | None = None) -> "Value":
        return self._reduce("ReduceMin", axis)

    def count(self, axis: int | None = None) -> "Value":
        return self.astype(np.int64).sum(axis)

    def argmax(self) -> "Value":
        """The first, along the last axis."""
        values = self.astype(np.float32) if self.dtype == bool else self
        return op("ArgMax", values, dtype=np.int64, axis=-1, keepdims=0)

    def cumsum(self) -> "Value":
        return op("CumSum", self, constant(-1, np.int64))

    def smallest(self, count: "int | Value", *, ordered: bool = True) -> tuple["Value", "Value"]:
        """So many along the last axis, and their places."""
        values = op("TopK", self, vector(count), largest=0, sorted=int(ordered))
        return values, _next_output(values, np.int64)

    def _reduce(self, name: str, axis: int | None) -> "Value":
        return op(name, self, *([] if axis is None else [vector(axis)]), keepdims=0)


def begin(name: str) -> Value:
    """The float32 input of a new graph. Its values are numbered anew, so its bytes repeat."""
    global _numbers
    _numbers = count()
    return Value(name, np.dtype(np.float32))


def op(name: str, *inputs: Value, dtype: DTypeLike | None = None, **attributes: Any) -> Value:
    """One of ONNX's operators. By default the result has the first input's type."""
    result = placeholder(dtype or inputs[0].dtype)
    names = [each.name for each in inputs]
    result.source, result.needs = helper.make_node(name, names, [result.name], **attributes), inputs
    return result


def placeholder(dtype: DTypeLike) -> Value:
    return Value(f"v{next(_numbers)}", np.dtype(dtype))


def constant(values: Any, dtype: DTypeLike = np.float32) -> Value:
    """Equal ones are stored once. A `Value` stays as it is."""
    if isinstance(values, Value):
        return values
    tensor = numpy_helper.from_array(np.asarray(values, dtype))
    tensor.name = "c" + hashlib.sha256(tensor.SerializeToString()).hexdigest()[:12]
    return Value(tensor.name, np.dtype(dtype), tensor, number=-1)


def vector(*items: int | Value) -> Value:
    """Of whole numbers."""
    if not any(isinstance(each, Value) for each in items):
        return constant(items, np.int64)
    return concatenate([constant(each, np.int64)[None] for each in items])


def concatenate(values: Sequence[Value], axis: int = 0) -> Value:
    return op("Concat", *values, axis=axis) if values[1:] else values[0]


def arange(stop: int | Value) -> Value:
    return op("Range", *(constant(each, np.int64) for each in (0, stop, 1)))


def where(condition: Value, yes: Value, no: Value | float) -> Value:
    return op("Where", condition, yes, constant(no, yes.dtype), dtype=yes.dtype)


def if_else(condition: Value, yes: Callable[[], Value], no: Callable[[], Value]) -> Value:
    """Only one of the two is computed."""
    then, then_needs = _subgraph(next(_numbers), [], [result := yes()])
    otherwise, else_needs = _subgraph(next(_numbers), [], [no()])
    chosen = op("If", condition, dtype=result.dtype, then_branch=then, else_branch=otherwise)
    chosen.needs = [condition, *then_needs, *else_needs]
    return chosen


def repeat(
    times: Value, step: Callable[[Value, Value], Value | tuple[Value, Value]], state: Value
) -> Value:
    """`state = step(number, state)`, so many times. A step may also give whether to go on."""
    start = next(_numbers)
    inputs = number, going, before = [placeholder(each) for each in (np.int64, bool, state.dtype)]
    after, going = found if isinstance(found := step(number, before), tuple) else (found, going)
    body, needs = _subgraph(start, inputs, [going, after])
    result = op("Loop", times, constant(True, bool), state, dtype=state.dtype, body=body)
    result.needs = [*result.needs, *needs]
    return result


def sources(outputs: Sequence[Value]) -> tuple[list[onnx.NodeProto], list[onnx.TensorProto]]:
    """The nodes that they need, in order, and the constants."""
    made, constants = _trace(0, outputs)
    tensors = {each.name: each.source for each in constants}
    return made, [each for each in tensors.values() if isinstance(each, onnx.TensorProto)]


def _next_output(first: Value, dtype: DTypeLike) -> Value:
    result = placeholder(dtype)
    assert isinstance(first.source, onnx.NodeProto)
    first.source.output.append(result.name)
    result.needs = [first]
    return result


def _subgraph(
    start: int, inputs: Sequence[Value], outputs: Sequence[Value]
) -> tuple[onnx.GraphProto, list[Value]]:
    """Of what was made since the number `start`, with the earlier values that it reads."""
    outputs = [op("Identity", each) for each in outputs]
    nodes, earlier = _trace(start, outputs)

    def typed(value: Value) -> onnx.ValueInfoProto:
        kind = helper.np_dtype_to_tensor_dtype(value.dtype)
        return helper.make_tensor_value_info(value.name, kind, [] if value in inputs[:2] else None)

    graph = helper.make_graph(nodes, f"g{start}", [*map(typed, inputs)], [*map(typed, outputs)])
    return graph, earlier


def _trace(start: int, outputs: Sequence[Value]) -> tuple[list[onnx.NodeProto], list[Value]]:
    seen, waiting = dict[Value, None](), list(outputs)
    while waiting:
        if (value := waiting.pop()) not in seen:
            seen[value] = None
            waiting += value.needs if value.number >= start else ()
    made = sorted((each for each in seen if each.number >= start), key=lambda each: each.number)
    nodes = [each.source for each in made if isinstance(each.source, onnx.NodeProto)]
    return nodes, [each for each in seen if each.number < start]
