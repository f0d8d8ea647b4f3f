"""Repeat each call to the stand-in on the real CuPy, over the null runtime, so as to count what a job would launch.

The stand-in supplies the values, and so the shapes and the course of the job. Import this first, in a process of its
own: it leaves the stand-in as `cupy`.
"""

from tests.emulation.null_runtime import RECORD, cupy as real  # isort: skip

import sys
from contextlib import contextmanager
from functools import partial

from tests.emulation import cupy_standin
from tests.emulation.device_array import ndarray
from tests.emulation.host_kernels import RawModule

_NOT_OPERATIONS = {"__getattr__", "__len__", "__iter__", "__repr__", "__array__", "__format__", "__reduce__"}
_depth = 0


@contextmanager
def real_cupy():
    """CuPy imports itself inside some of its functions."""
    before = sys.modules["cupy"]
    sys.modules["cupy"] = real
    try:
        yield
    finally:
        sys.modules["cupy"] = before


def _twin(value):
    """`value`, with each stand-in array made a real one of the same address, shape, strides and dtype."""
    if type(value) in (tuple, list):
        return type(value)(map(_twin, value))
    if isinstance(value, dict):
        return {name: _twin(item) for name, item in value.items()}
    if not isinstance(value, ndarray):
        return value
    memory = real.cuda.UnownedMemory(value.inside.ctypes.data, 1 << 40, None, device_id=0)
    first = real.ndarray(1, value.dtype, real.cuda.MemoryPointer(memory, 0))
    return real.lib.stride_tricks.as_strided(first, value.shape, value.strides)


def _repeated(ours, theirs):
    """`ours`, followed by `theirs` on real arrays. What the stand-in calls within itself is not repeated."""

    def call(*arguments, **named):
        global _depth
        _depth += 1
        try:
            result = ours(*arguments, **named)
        finally:
            _depth -= 1
        if not _depth:
            first = result[0] if isinstance(result, tuple) and result else result
            RECORD.reply = len(first) if isinstance(first, ndarray) and first.ndim else 0
            with real_cupy():
                theirs(*_twin(arguments), **_twin(named))
        return result

    return call


def _method(name):
    return lambda array, *arguments, **named: getattr(array, name)(*arguments, **named)


def _array_attribute(array, name, find=ndarray.__getattr__):
    found = find(array, name)
    if not callable(found):
        return found
    return partial(_repeated(lambda _, *arguments, **named: found(*arguments, **named), _method(name)), array)


class _Function:
    """A function or ufunc of the stand-in, with its methods such as `at`."""

    def __init__(self, ours, theirs):
        self._ours = ours
        self._theirs = theirs

    def __call__(self, *arguments, **named):
        return _repeated(self._ours, self._theirs)(*arguments, **named)

    def __getattr__(self, name):
        return _Function(getattr(self._ours, name), getattr(self._theirs, name))


def _module_attribute(module, name, find=cupy_standin.StandIn.__getattr__):
    found = find(module, name)
    return found if found is getattr(real, name) else _Function(found, getattr(real, name))


def _launch_for_real(module, name, grid, block, arguments):
    """This also shows that the real CuPy accepts the arguments."""
    real.RawModule(code=module.code, options=module.options).get_function(name)(grid, block, arguments)


for _name, _ours in list(vars(ndarray).items()):
    if callable(_ours) and _name not in _NOT_OPERATIONS and hasattr(real.ndarray, _name):
        setattr(ndarray, _name, _repeated(_ours, _method(_name)))
for _name in ("array", "asarray", "asanyarray", "asnumpy", "matmul"):
    setattr(cupy_standin.cupy, _name, _Function(getattr(cupy_standin.cupy, _name), getattr(real, _name)))
ndarray.__getattr__ = _array_attribute
cupy_standin.StandIn.__getattr__ = _module_attribute
RawModule._launch = _repeated(RawModule._launch, _launch_for_real)
sys.modules["cupy"] = cupy_standin.cupy
