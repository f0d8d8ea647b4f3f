"""A strict `cupy.ndarray` with NumPy inside. It is no NumPy array, so nothing reaches the host unseen."""

import inspect
import operator
import re
import sys
from functools import cache
from types import SimpleNamespace

import cupy as real
import numpy as np

from tests.emulation.card import CARD

DTYPE_CODES = "?bhilqBHILQefdFD"
COPYING = {"array", "ascontiguousarray", "concatenate", "copy", "empty", "ravel", "reshape", "stack", "take", "view"}
"""What leaves a float32's bits as they are."""
SCALARS = (bool, int, float, complex, np.bool_, np.number)


def on_device(result):
    """Wrap each array and NumPy scalar in `result`: CuPy's reductions give 0-d device arrays."""
    if isinstance(result, tuple | list):
        return (list if isinstance(result, list) else tuple)(map(on_device, result))
    if not isinstance(result, np.ndarray | np.generic):
        return result
    array = object.__new__(ndarray)
    array.inside = np.asarray(result)
    if array.inside.dtype.char not in DTYPE_CODES:
        raise ValueError(f"Unsupported dtype {array.inside.dtype}")
    CARD.allocate(array.inside)
    return array


def argument(value):
    """Unwrap device arrays, at any depth, and refuse host arrays."""
    if isinstance(value, ndarray):
        return value.inside
    if isinstance(value, tuple | list):
        return (list if isinstance(value, list) else tuple)(map(argument, value))
    if hasattr(value, "__array__") and not isinstance(value, np.generic | type):
        raise TypeError(f"Unsupported type {type(value)}: a host array among device operands")
    return value


def operand(value):
    """Unwrap what a kernel can take: a device array or a scalar."""
    if not isinstance(value, (ndarray, *SCALARS)) or isinstance(value, np.timedelta64):
        raise TypeError(f"Unsupported type {type(value)}: not a device array or a scalar")
    return argument(value)


def compute(function, *args, **kwargs):
    """Run NumPy on unwrapped arguments. A GPU raises no floating-point warning."""
    with np.errstate(all="ignore"):
        if CARD.flush_to_zero and not _only_copies(function, args):
            return on_device(_flushed(_flushed_call(function, args, kwargs)))
        return on_device(function(*args, **kwargs))


def _only_copies(function, args):
    name = function.__name__
    return name in COPYING or (name == "astype" and args[0] == function.__self__.dtype)


def _flushed_call(function, args, kwargs):
    if isinstance(owner := getattr(function, "__self__", None), np.ndarray):
        function = getattr(_flushed(owner), function.__name__)
    return function(*map(_flushed, args), **kwargs)


def _flushed(value):
    if not isinstance(value, np.ndarray | np.generic) or value.dtype != np.float32:
        return value
    tiny = (value != 0) & (abs(value) < np.finfo(np.float32).smallest_normal)
    return np.where(tiny, np.float32(0), value) if tiny.any() else value


@cache
def signature_of(function):
    """The real signature, which Cython keeps in the docstring's first line."""
    try:
        return inspect.signature(function)
    except ValueError:
        listed = re.search(r"\((.*)\)", function.__doc__.splitlines()[0])[1]
        return inspect.signature(eval("lambda " + re.sub(r"\b\w+ (?=\w)", "", listed) + ": 0"))


def checked_options(name, given):
    """Refuse the options that CuPy's signature admits and its body does not; `given` maps names to values."""
    if given.get("kind") not in (None, "stable"):
        raise ValueError("kind can only be None or 'stable'")
    if name == "astype" and (given.get("casting") or given.get("subok")):
        raise TypeError("casting and subok are not supported yet")
    if name == "unique" and given.get("axis") is not None:
        raise NotImplementedError("unique(axis=) is a Python loop in CuPy: use lexsort")
    for size in ("shape", "axis", "kth", "start", "stop", "step", "N", "num", "reps", "repeats"):
        parts = given.get(size) if isinstance(given.get(size), tuple | list) else [given.get(size)]
        if any(isinstance(part, ndarray) for part in parts):
            raise TypeError(f"{name}: {size} must be a host integer, not a device array")
    return {"kind": "stable"} if name in ("sort", "argsort") else {}


def _index(key):
    """CuPy copies a host index to the device. It wraps one that is out of range, where NumPy raises IndexError."""
    if isinstance(key, tuple):
        return tuple(map(_index, key))
    if isinstance(key, slice):
        return slice(*(int(end) if isinstance(end, ndarray) else end for end in (key.start, key.stop, key.step)))
    if isinstance(key, np.ndarray | list):
        CARD.transfers.to_device += np.asarray(key).nbytes
        return key
    return argument(key)


class ndarray:
    __slots__ = ("__weakref__", "inside")
    __module__ = "cupy"
    __array_priority__ = 100
    __hash__ = None
    device = SimpleNamespace(id=0)

    def __getattr__(self, name):
        if name in ("shape", "dtype", "ndim", "size", "nbytes", "itemsize", "strides", "flags"):
            return getattr(self.inside, name)
        if name in ("T", "mT", "real", "imag"):
            return on_device(getattr(self.inside, name))
        if name.startswith("_") or not callable(getattr(real.ndarray, name, None)):
            raise AttributeError(f"'ndarray' object has no attribute {name!r}")

        def method(*args, **kwargs):
            given = signature_of(getattr(real.ndarray, name)).bind(self, *args, **kwargs).arguments
            kwargs |= checked_options(name, given)
            if name in ("item", "tolist", "tobytes"):
                return getattr(self.get(), name)()
            named = {key: argument(value) for key, value in kwargs.items()}
            return compute(getattr(self.inside, name), *argument(args), **named)

        return method

    def get(self, stream=None, order="C"):
        CARD.transfers.to_host += self.inside.nbytes
        return self.inside.copy(order)

    def __getitem__(self, key):
        return on_device(self.inside[_index(key)])

    def __setitem__(self, key, value):
        key, value = _index(key), operand(value)
        if isinstance(value, np.ndarray):
            value = compute(value.astype, self.dtype).inside
        self.inside[key] = value
        scattered = any(np.ndim(part) for part in (key if isinstance(key, tuple) else [key]))
        if scattered and np.ndim(value) and ((self.inside[key] != value) & (value == value)).any():
            raise IndexError("Assignment through repeated indices has no defined winner on a GPU")

    def __len__(self):
        return len(self.inside)

    def __iter__(self):
        return (self[i] for i in range(len(self)))

    def __array__(self, dtype=None, copy=None):
        raise TypeError("Implicit conversion to a NumPy array is not allowed. Please use `.get()`.")

    def __array_ufunc__(self, ufunc, method, *inputs, **kwargs):
        if ufunc.__name__.startswith(("less", "greater", "equal", "not_equal")):  # NumPy boxes a scalar on the left.
            inputs = [x[()] if isinstance(x, np.ndarray) and not x.ndim else x for x in inputs]
        return getattr(getattr(sys.modules["cupy"], ufunc.__name__), method)(*inputs, **kwargs)

    def __array_function__(self, function, types, args, kwargs):
        ours = getattr(sys.modules["cupy"], function.__name__, None)
        return NotImplemented if ours is None or np.ndarray in types else ours(*args, **kwargs)

    @property
    def __cuda_array_interface__(self):
        return self.inside.__array_interface__

    def __reduce__(self):
        return upload, (self.get(),)

    def __deepcopy__(self, memo):
        return self.copy()

    def __repr__(self):
        return f"device {self.inside!r}"


def upload(host):
    CARD.transfers.to_device += host.nbytes
    return on_device(host)


def _operator(name):
    def apply(self, *others):
        if name == "matmul" and not isinstance(others[0], ndarray):
            raise TypeError(f"Unsupported type {type(others[0])}")
        return compute(getattr(operator, name), self.inside, *map(operand, others))

    return apply


def _reflected(name):
    return lambda self, other: compute(getattr(operator, name), operand(other), self.inside)


for _name in ["add", "sub", "mul", "truediv", "floordiv", "mod", "pow", "and_", "or_", "xor", "lshift", "rshift"]:
    _bare = _name.rstrip("_")
    setattr(ndarray, f"__{_bare}__", _operator(_name))
    setattr(ndarray, f"__i{_bare}__", _operator(f"i{_bare}"))
    setattr(ndarray, f"__r{_bare}__", _reflected(_name))
for _name in ["lt", "le", "gt", "ge", "eq", "ne", "neg", "pos", "abs", "invert", "matmul"]:
    setattr(ndarray, f"__{_name}__", _operator(_name))
for _read in (bool, int, float, complex):
    setattr(ndarray, f"__{_read.__name__}__", lambda self, read=_read: read(self.get()))
ndarray.__divmod__ = lambda self, other: (self // other, self % other)
ndarray.__format__ = lambda self, spec: format(self.get(), spec)
