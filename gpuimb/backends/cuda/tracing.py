"""Write one CUDA kernel from elementwise array code, by running that code on arrays that only record it.

Sizes, strides and scalars are the kernel's arguments, so one compiled kernel serves every call of the same code.

`cupy.fuse` does not do this job. It cannot take rows by an index array, as most of this code does; it leaves the
compiler free to fuse a product into a sum, which changes bits; and its kernels cannot run on the tests' emulator.
"""

from collections.abc import Callable, Sequence
from functools import cache
from math import prod
from typing import Any, Literal

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin

from gpuimb.backends.cuda.kernels import THREADS, launch, program
from gpuimb.backends.protocol import Array, Backend

C_TYPES = {
    np.dtype(code): name
    for code, name in {
        "?": "bool",
        "i1": "signed char",
        "u1": "unsigned char",
        "i2": "short",
        "u2": "unsigned short",
        "i4": "int",
        "u4": "unsigned",
        "i8": "i64",
        "u8": "u64",
        "f4": "float",
        "f8": "double",
    }.items()
}
_TESTS = {
    "equal": "{0} == {1}",
    "not_equal": "{0} != {1}",
    "less": "{0} < {1}",
    "less_equal": "{0} <= {1}",
    "greater": "{0} > {1}",
    "greater_equal": "{0} >= {1}",
    "isnan": "{0} != {0}",
}
_BITWISE = {"bitwise_and": "{0} & {1}", "bitwise_or": "{0} | {1}", "bitwise_xor": "{0} ^ {1}"}
_INTEGER = _BITWISE | {  # Unsigned arithmetic wraps round, as all of NumPy's does.
    "add": "(u64){0} + (u64){1}",
    "subtract": "(u64){0} - (u64){1}",
    "multiply": "(u64){0} * (u64){1}",
    "floor_divide": "{0} / {1} - ({0} % {1} != 0 && ({0} < 0) != ({1} < 0))",
    "left_shift": "(u64){0} << {1}",
    "right_shift": "{0} >> {1}",
    "minimum": "{0} < {1} ? {0} : {1}",
    "maximum": "{0} > {1} ? {0} : {1}",
}
_DOUBLE = {"add": "{0} + {1}", "subtract": "{0} - {1}", "multiply": "__dmul_rn({0}, {1})", "floor": "floor({0})"}
"""A product by __dmul_rn is never fused into a sum."""
_OPERATIONS = {"b": _BITWISE | {"invert": "!{0}"}, "i": _INTEGER, "u": _INTEGER, "f": _DOUBLE}

Index = tuple[str, ...]
"""The names of a cell's position along each axis."""


class Traced(NDArrayOperatorsMixin):
    """An array that a kernel will compute. `cell` adds the lines for one of its cells, and gives that cell's name."""

    def __init__(self, kernel: "Kernel", shape: tuple[int, ...], dtype: Any, formula: Callable[[Index], str]) -> None:
        self.kernel = kernel
        self.shape = shape
        self.dtype = np.dtype(dtype)
        self.itemsize = self.dtype.itemsize
        self._cell = cache(lambda index: kernel.define(formula(index), dtype))

    def cell(self, index: Index) -> str:
        """The index may be that of a larger array, to which this one is broadcast."""
        own = index[len(index) - len(self.shape) :]
        return self._cell(tuple("0" if size == 1 else at for at, size in zip(own, self.shape, strict=True)))

    def astype(self, dtype: Any) -> "Traced":
        if self.dtype == dtype:
            return self
        if self.dtype == np.float32:
            return self.kernel.apply("widened({0})", np.float64, self).astype(dtype)
        narrows = self.dtype == np.float64 and np.dtype(dtype) == np.float32
        return self.kernel.apply("narrowed({0})" if narrows else "{0}", dtype, self)

    def view(self, dtype: Any) -> "Traced":
        if np.dtype(dtype).kind not in "iu" or np.dtype(dtype).itemsize != self.itemsize:
            raise TypeError(f"Fused code cannot view {self.dtype} as {np.dtype(dtype)}.")
        bits = {"f": "__float_as_int({0})", "d": "__double_as_longlong({0})"}
        return self.kernel.apply(bits.get(self.dtype.char, "{0}"), dtype, self)

    def __getitem__(self, key: Any) -> "Traced":
        """Either `[rows]` or `[:, None]`. A row out of range, which NumPy refuses, reads the nearest one."""
        if isinstance(key, tuple) and key == (slice(None), None) and len(self.shape) == 1:
            return Traced(self.kernel, (*self.shape, 1), self.dtype, lambda index: self.cell(index[:1]))
        if not isinstance(key, Traced) or key.dtype.kind not in "iu":
            raise TypeError(f"Fused code cannot index by {key!r}.")
        if prod(key.shape) and not self.shape[0]:
            raise IndexError("There are no rows to take.")
        length = self.kernel.scalar(np.int64(self.shape[0]))
        rows = self.kernel.apply("{0} < 0 ? max({0} + {1}, 0ll) : min({0}, {1} - 1)", "i8", key.astype("i8"), length)
        depth = len(key.shape)

        def formula(index: Index) -> str:
            return self.cell((rows.cell(index[:depth]), *index[depth:]))

        return Traced(self.kernel, key.shape + self.shape[1:], self.dtype, formula)

    def take(self, rows: "Traced", axis: Literal[0]) -> "Traced":
        return self[rows]

    def __bool__(self) -> bool:
        raise TypeError("Fused code cannot branch on an array's values.")

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, dtype: Any = None, out: Any = None) -> Any:
        """An operator such as `+=` gives a new array: other names for the old one do not see the change."""
        name = ufunc.__name__
        common = np.dtype(dtype) if dtype else _common_type(inputs)
        operands = [self.kernel.operand(value, common) for value in inputs]
        if common == np.float32:  # A GPU would flush subnormals. One operation in float64 rounds to the same float32.
            operands = [operand.astype(np.float64) for operand in operands]
        formula = (_TESTS | _OPERATIONS[common.kind]).get(name)
        if formula is None or method != "__call__":
            raise TypeError(f"Fused code has no {name}.{method} for {common}.")
        if name in _TESTS:
            return self.kernel.apply(formula, bool, *operands)
        return self.kernel.apply(formula, operands[0].dtype, *operands).astype(out[0].dtype if out else common)

    def __array_function__(self, function: Any, types: Any, arguments: Any, named: Any) -> Any:
        if function is not np.where:
            return NotImplemented
        condition, *choices = arguments
        common = _common_type(choices)
        return self.kernel.apply(
            "{0} ? {1} : {2}", common, condition, *(self.kernel.operand(c, common) for c in choices)
        )


def _common_type(values: Sequence[Any]) -> np.dtype:
    return np.result_type(*(value.dtype if isinstance(value, Traced) else value for value in values))


class Kernel:
    """A kernel as it is being written, with the arguments of its one launch. A thread has one cell of each result."""

    def __init__(self, gpu: Backend) -> None:
        self._gpu = gpu
        self._parameters: list[str] = []
        self._arguments: list[Any] = []
        self._lines: list[str] = []
        self._stores: list[str] = []
        self._indices: dict[tuple[int, ...], tuple[Index, str]] = {}

    def read(self, array: Array) -> Traced:
        return Traced(self, array.shape, array.dtype, self._addresses(array, "const "))

    def scalar(self, value: np.generic) -> Traced:
        name = self._parameter(C_TYPES[value.dtype], value)
        return Traced(self, (), value.dtype, lambda index: name)

    def operand(self, value: Any, dtype: np.dtype) -> Traced:
        return value.astype(dtype) if isinstance(value, Traced) else self.scalar(dtype.type(value))

    def apply(self, formula: str, dtype: Any, *operands: Traced) -> Traced:
        shape = np.broadcast_shapes(*(operand.shape for operand in operands))
        return Traced(self, shape, dtype, lambda index: formula.format(*(operand.cell(index) for operand in operands)))

    def define(self, formula: str, dtype: Any) -> str:
        name = f"v{len(self._lines)}"
        self._lines.append(f"const {C_TYPES[np.dtype(dtype)]} {name} = {formula};")
        return name

    def write(self, result: Traced, out: Array) -> None:
        if np.broadcast_shapes(result.shape, out.shape) != out.shape:
            raise ValueError(f"Cannot write a result of shape {result.shape} into one of {out.shape}.")
        if out.size:
            index, is_mine = self._index(out.shape)
            value = result.astype(out.dtype).cell(index)
            self._stores.append(f"if ({is_mine}) {self._addresses(out, '')(index)} = {value};")

    def count(self, mask: Traced, total: Array) -> None:
        """Add to the one uint64 in `total`."""
        if prod(mask.shape):
            index, is_mine = self._index(mask.shape)
            counter = self._parameter("u64*", total)
            self._stores.append(f"if ({is_mine} && {mask.cell(index)}) atomicAdd({counter}, 1ull);")

    def launch(self) -> None:
        if not self._stores:
            return
        header = f"KERNEL __launch_bounds__(THREADS) fused({', '.join(self._parameters)}) {{"
        thread = "const i64 thread = (i64)blockIdx.x * THREADS + threadIdx.x;"
        code = "\n".join([header, thread, *self._lines, *self._stores, "}"])
        blocks = -(-max(map(prod, self._indices)) // THREADS)
        launch(self._gpu, program(more_code=code), "fused", blocks, *self._arguments)

    def _parameter(self, c_type: str, argument: Any) -> str:
        name = f"p{len(self._parameters)}"
        self._parameters.append(f"{c_type} {name}")
        self._arguments.append(argument)
        return name

    def _addresses(self, array: Array, qualifier: str) -> Callable[[Index], str]:
        first_cell = array[(slice(1),) * array.ndim] if array.ndim else array
        pointer = self._parameter(f"{qualifier}{C_TYPES[array.dtype]}*", first_cell)
        strides = [self._parameter("i64", np.int64(stride // array.itemsize)) for stride in array.strides]
        return lambda index: f"{pointer}[{' + '.join(map('{} * {}'.format, index, strides)) or 0}]"

    def _index(self, shape: tuple[int, ...]) -> tuple[Index, str]:
        """A thread's cell, and whether it has one. One past the end reads for the last cell, and writes nothing."""
        if shape not in self._indices:
            size = self._parameter("i64", np.int64(prod(shape)))
            rest = self.define(f"min(thread, {size} - 1)", "i8")
            later: list[str] = []
            for length in shape[:0:-1]:
                divisor = self._parameter("i64", np.int64(length))
                later.insert(0, self.define(f"{rest} % {divisor}", "i8"))
                rest = self.define(f"{rest} / {divisor}", "i8")
            self._indices[shape] = (rest, *later), f"thread < {size}"
        return self._indices[shape]


def as_tuple(arrays: Any) -> tuple[Array, ...]:
    return arrays if isinstance(arrays, tuple) else (arrays,)


def run_traced(gpu: Backend, function: Callable[..., Any], *arrays: Array, out: Any = None) -> Any:
    """`fusion.fused`, on a GPU."""
    kernel = Kernel(gpu)
    results = function(*map(kernel.read, arrays))
    if out is None:
        made = tuple(gpu.xp.empty(result.shape, dtype=result.dtype) for result in as_tuple(results))
        out = made if isinstance(results, tuple) else made[0]
    for target, result in zip(as_tuple(out), as_tuple(results), strict=True):
        kernel.write(result, target)
    kernel.launch()
    return out
