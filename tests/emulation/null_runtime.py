"""The real CuPy over a CUDA runtime that does nothing. Import this before CuPy, in a process of its own.

Values are meaningless, but CuPy picks, writes and launches its kernels as it would on a card, and `RECORD` notes them.
"""

import ctypes
import itertools
import os
import time
from collections import Counter
from dataclasses import dataclass, field
from functools import partial

import numpy as np
from cupy_backends.cuda.api import driver, runtime


@dataclass
class Record:
    launches: Counter = field(default_factory=Counter)
    """By kind: "kernel", and "library" for a sort, scan or reduction that CuPy hands to Thrust or CUB."""
    sources: dict = field(default_factory=dict)
    """For each kernel that CuPy would compile, by its source and options: a call that compiles it."""
    reply: int = 0
    """What a read of one integer from the device gives. CuPy reads the length of a selection so."""


RECORD = Record()
_DEVICE_TO_HOST = 2
_ATTRIBUTES = {
    runtime.cudaDevAttrMaxThreadsPerBlock: 1024,
    runtime.cudaDevAttrWarpSize: 32,
    runtime.cudaDevAttrMultiProcessorCount: 132,
    75: 9,  # The compute capability's major number.
}
_addresses = itertools.count(1 << 48, 1 << 36)
_kept_alive = []


def _copy(target, source, size, kind, *_):
    if ctypes.c_int(kind).value == _DEVICE_TO_HOST:
        number = RECORD.reply if size in (4, 8) else 0
        ctypes.memmove(target, number.to_bytes(size, "little"), size)


def _host_memory(size, *_):
    _kept_alive.append(ctypes.create_string_buffer(size))
    return ctypes.addressof(_kept_alive[-1])


_ANSWERS = {
    "getDeviceProperties": lambda *_: {"warpSize": 32, "name": b"No GPU", "major": 9, "minor": 0},
    "deviceGetAttribute": lambda attribute, *_: _ATTRIBUTES.get(ctypes.c_int(attribute).value),
    "malloc": lambda *_: next(_addresses),
    "hostAlloc": _host_memory,
    "memcpy": _copy,
    "memcpyAsync": _copy,
    "launchKernel": lambda *_: RECORD.launches.update(["kernel"]),
    "funcGetAttribute": lambda *_: 1024,
    **dict.fromkeys(["runtimeGetVersion", "driverGetVersion"], lambda *_: 13000),
    **dict.fromkeys(
        ["getDeviceCount", "moduleLoadData", "moduleGetFunction", "ctxGetCurrent", "eventCreateWithFlags"], lambda *_: 1
    ),
}


def _replace(module, name):
    """Replace a function in the table through which CuPy's other compiled modules call it."""
    name_of = ctypes.PYFUNCTYPE(ctypes.c_char_p, ctypes.py_object)(("PyCapsule_GetName", ctypes.pythonapi))
    new_capsule = ctypes.PYFUNCTYPE(ctypes.py_object, *[ctypes.c_void_p] * 3)(("PyCapsule_New", ctypes.pythonapi))
    signature = name_of(module.__pyx_capi__[name])
    if b"(" not in signature or name in ("get_build_version", "_is_cuda_python"):
        return
    returns_object = signature.startswith(b"PyObject *")

    def answer(*arguments):
        result = _ANSWERS[name](*arguments) if name in _ANSWERS else None
        return result if returns_object else result or 0

    callback = ctypes.PYFUNCTYPE(ctypes.py_object if returns_object else ctypes.c_int64, *[ctypes.c_int64] * 5)(answer)
    label = ctypes.create_string_buffer(signature)
    _kept_alive.extend([callback, label])
    module.__pyx_capi__[name] = new_capsule(callback, label, None)
    if hasattr(module, name):
        setattr(module, name, answer)


for _module in (runtime, driver):
    for _name in list(_module.__pyx_capi__):
        _replace(_module, _name)

import cupy  # noqa: E402
from cupy.cuda import compiler, cub, function, thrust  # noqa: E402


def _note_source(source, options=(), *more, **named):
    RECORD.sources[source, tuple(options)] = partial(_compile, source, options, *more, **named)
    module = function.Module()
    module.load(b"nothing")
    return module


def _library(result):
    def call(*arguments, **named):
        RECORD.launches["library"] += 1
        return result(*arguments, **named)

    return call


def _reduced(array, operation, reduced_axes, kept_axes, out=None, keepdims=False, *_):
    shape = [size if axis in kept_axes else 1 for axis, size in enumerate(array.shape) if keepdims or axis in kept_axes]
    return cupy.empty(shape, np.int64 if operation in (cub.CUPY_CUB_ARGMIN, cub.CUPY_CUB_ARGMAX) else array.dtype)


def seconds_to_compile(calls):
    """The CPU time that these calls of `RECORD.sources` take, for sm_90, with nothing in CuPy's cache."""
    os.environ["CUPY_CACHE_IN_MEMORY"] = "1"
    start = time.process_time()
    for call in calls:
        call()
    return time.process_time() - start


_compile = compiler._compile_module_with_cache
compiler._compile_module_with_cache = _note_source
thrust.sort = thrust.argsort = thrust.lexsort = _library(lambda *_: None)
cub.device_reduce = cub.device_segmented_reduce = _library(_reduced)
cub.device_scan = _library(lambda array, operation: array)
cub.device_histogram = _library(lambda array, counts, bins: counts)
