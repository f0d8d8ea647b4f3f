"""A strict stand-in for the `cupy` module: it has a function only if the installed CuPy does, with that signature."""

from contextlib import contextmanager, nullcontext
from contextvars import ContextVar
from importlib.machinery import ModuleSpec
from types import ModuleType, SimpleNamespace

import cupy as real
import cupyx.scipy.sparse  # noqa: F401 (Dask imports it, which must not first happen over the stand-in.)
import numpy as np

from gpuimb.backends.counting import MAX_HISTOGRAM_BINS
from tests.emulation.card import CARD, OutOfMemoryError
from tests.emulation.device_array import (
    argument,
    checked_options,
    compute,
    ndarray,
    on_device,
    operand,
    signature_of,
    upload,
)
from tests.emulation.host_kernels import RawModule

NO_ARRAY_FIRST = {"arange", "empty", "eye", "full", "identity", "indices", "linspace", "ones", "zeros", "tri"}
NO_ARRAY_FIRST |= {"triu_indices", "tril_indices", "result_type", "can_cast", "isscalar", "ndim", "shape", "size"}
SEQUENCE_FIRST = {"concatenate", "stack", "hstack", "vstack", "dstack", "column_stack", "select"}
OPERANDS = {"x", "y", "v", "b", "xp", "fp", "weights", "test_elements", "a_min", "a_max", "src", "fill_value"}
ATOMIC_DTYPES = {"add": "ifdIL", "subtract": "iI", "maximum": "ifdIL", "minimum": "ifdIL", "bitwise_or": "ilIL"}


class Ufunc:
    def __init__(self, name):
        self.name, self.numpy = name, getattr(np, name)

    def __call__(self, *args, out=None, dtype=None, casting="same_kind"):
        options = {} if out is None else {"out": argument(out)}
        return compute(self.numpy, *map(operand, args), dtype=dtype, casting=casting, **options)

    def at(self, array, indices, values):
        if array.dtype.char not in ATOMIC_DTYPES.get(self.name, ""):
            raise TypeError(f"cupy.{self.name}.at does not support {array.dtype}")
        self.numpy.at(array.inside, argument(indices), operand(values))

    def __getattr__(self, method):
        supported = {"reduce": ("add", "multiply"), "accumulate": ("add", "multiply"), "reduceat": ("add",)}
        if method != "outer" and method not in supported:
            raise AttributeError(method)
        if self.name not in supported.get(method, [self.name]):
            raise NotImplementedError(f"`cupy_{self.name}.{method}` is not supported yet")
        return lambda *args, **options: compute(getattr(self.numpy, method), *argument(args), **options)


def _function(name):
    def call(*args, **kwargs):
        given = signature_of(getattr(real, name)).bind(*args, **kwargs).arguments
        kwargs |= checked_options(name, given)
        first = next(iter(given.values()))
        arrays = [] if name in NO_ARRAY_FIRST else first if name in SEQUENCE_FIRST else [first]
        for array in arrays if name not in ("broadcast_arrays", "meshgrid", "atleast_1d", "atleast_2d") else first:
            if not isinstance(array, ndarray):
                raise TypeError(f"cupy.{name} takes device arrays, not {type(array)}")
        for key in OPERANDS & given.keys():
            if given[key] is not None:
                operand(given[key])
        if name == "searchsorted" and not isinstance(given["v"], ndarray | int | float):
            raise NotImplementedError("Only python scalars or ndarrays are supported for v")
        if name == "isin" and not isinstance(given["test_elements"], ndarray):
            raise TypeError("cupy.isin takes device arrays")
        result = compute(getattr(np, name), *argument(args), **{key: argument(v) for key, v in kwargs.items()})
        if name == "bincount" and given.get("weights") is None and len(result) > MAX_HISTOGRAM_BINS:
            raise AssertionError("So many bins take gigabytes on a GPU: use gpuimb.backends.counting.bincount")
        if name in ("empty", "empty_like"):
            result.inside.fill(np.nan if result.dtype.kind == "f" else 113)  # A pool hands back used memory.
        return on_device(np.asarray(result)) if name == "count_nonzero" and isinstance(result, int) else result

    return call


def array(obj, dtype=None, copy=True, order="K", ndmin=0):
    if not isinstance(obj, ndarray) and hasattr(obj, "__cuda_array_interface__"):
        obj = obj.values  # A stand-in cuDF column.
    if isinstance(obj, ndarray) or (isinstance(obj, list | tuple) and obj and isinstance(obj[0], ndarray)):
        return compute(np.array, argument(obj), dtype, copy=copy or None, order=order, ndmin=ndmin)
    return upload(np.array(obj, dtype, order=order, ndmin=ndmin))


def asarray(a, dtype=None, order=None, *, copy=None):
    unchanged = isinstance(a, ndarray) and not copy and order is None and (dtype is None or a.dtype == dtype)
    return a if unchanged else array(a, dtype, bool(copy), order or "K")


class Device(nullcontext):
    id = 0
    pci_bus_id = "0000:00:00.0"
    compute_capability = "90"

    @property
    def attributes(self):
        return {"MultiProcessorCount": CARD.processors, "ClockRate": CARD.clock_khz}

    @property
    def mem_info(self):
        return CARD.memory - CARD.used, CARD.memory

    def synchronize(self):
        pass


def _checked(path, **members):
    """A namespace that holds only names which the real one at `path` has too."""
    assert all(hasattr(path, name) for name in members), (path, members)
    return SimpleNamespace(**members)


class StandIn(ModuleType):
    __spec__ = ModuleSpec("cupy", None)
    __version__ = real.__version__

    def __getattr__(self, name):
        if name.startswith("_"):
            raise AttributeError(name)
        theirs = getattr(real, name)
        # Loading skops makes scikit-learn import these two. Their functions refuse the stand-in's arrays.
        if theirs is getattr(np, name, None) or name in ("linalg", "fft"):
            return theirs
        if isinstance(theirs, real.ufunc):
            return Ufunc(name)
        if isinstance(theirs, type) or not callable(theirs) or not hasattr(np, name):
            raise AttributeError(f"The CuPy stand-in has no {name!r}")
        return _function(name)


_pool = _checked(
    real.cuda.MemoryPool,
    malloc=object(),
    free_bytes=int,
    used_bytes=lambda: CARD.used,
    get_limit=int,
    free_all_blocks=int,
)
_ALLOCATOR = ContextVar("allocator", default=_pool.malloc)


@contextmanager
def _using_allocator(allocator):
    token = _ALLOCATOR.set(allocator)
    try:
        yield
    finally:
        _ALLOCATOR.reset(token)


cupy = StandIn("cupy")
vars(cupy).update(
    __spec__=StandIn.__spec__,
    ndarray=ndarray,
    array=array,
    asarray=asarray,
    asanyarray=asarray,
    asnumpy=lambda a, order="C": a.get(order=order) if isinstance(a, ndarray) else np.asarray(a),
    matmul=lambda a, b: a @ b,
    RawModule=RawModule,
    get_default_memory_pool=lambda: _pool,
    cuda=_checked(
        real.cuda,
        Device=Device,
        memory=_checked(real.cuda.memory, OutOfMemoryError=OutOfMemoryError),
        get_current_stream=lambda: _checked(real.cuda.Stream, synchronize=lambda: None),
        nvrtc=_checked(real.cuda.nvrtc, getVersion=lambda: (13, 0)),
        get_allocator=_ALLOCATOR.get,
        using_allocator=_using_allocator,
        runtime=_checked(
            real.cuda.runtime,
            getDeviceCount=lambda: 1,
            getDeviceProperties=lambda device: {"name": b"Emulated GPU"},
            driverGetVersion=lambda: 13000,
            runtimeGetVersion=lambda: 13000,
        ),
    ),
)
