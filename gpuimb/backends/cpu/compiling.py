"""How the CPU kernels are compiled: on first use, once per dtype, into the user's cache folder or NUMBA_CACHE_DIR.

No kernel allocates, so all run without Numba's reference counting. None uses `fastmath`: NaN marks a missing value,
and the deciding sum must keep its order.
"""

import gc
import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import Any
from zlib import crc32

import numba
import numpy as np
from numba.core.caching import FunctionCache
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler
from numba.core.runtime import rtsys
from numba.extending import register_jitable

from gpuimb.caches import cache_folder

_OPTIONS: dict[str, Any] = {"error_model": "numpy", "_nrt": False, "no_cfunc_wrapper": True}
_FOLDER = Path(__file__).parent
_SOURCES = crc32(b"".join(path.read_bytes() for path in [*sorted(_FOLDER.glob("*.py")), _FOLDER.with_name("ties.py")]))
_NOTICE = (
    "gpuimb is compiling its kernels for this CPU. That takes a few seconds, and the result is kept for next time."
)


class _LoadingContext:
    """Numba's target context, less the import of every function that it can compile, and with them of SciPy.

    That takes a quarter of a second, and loading machine code needs only the runtime. Compiling does it anyway.
    """

    def __init__(self, context: Any) -> None:
        self._context = context

    def __getattr__(self, name: str) -> Any:
        return getattr(self._context, name)

    def refresh(self) -> None:
        rtsys.initialize(self._context)


class _KernelCache(FunctionCache):
    def load_overload(self, sig: Any, target_context: Any) -> Any:
        return super().load_overload(sig, _LoadingContext(target_context))


class _InnerLibrary(JITCodeLibrary):
    """A function that only kernels call. It is optimised as a whole, and made machine code, as a part of each.

    Numba would do both for the function alone, and again at each level of the calls above it.
    """

    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalized = True
        self._get_module_for_linking()  # Keeps a copy for the callers.
        for function in self._final_module.functions:
            if not function.is_declaration:
                function.linkage = "available_externally"
        super()._finalize_final_module()


class _InnerCompiler(Compiler):
    def compile_extra(self, func: Callable[..., Any]) -> Any:
        self.state.library = _InnerLibrary(self.state.targetctx.codegen(), func.__qualname__)
        return super().compile_extra(func)


@cache
def _announce() -> None:
    logging.getLogger("gpuimb").warning(_NOTICE)


class _KernelCompiler(Compiler):
    """Runs only when the cache has nothing to load, and says why the call is slow."""

    def compile_extra(self, func: Callable[..., Any]) -> Any:
        _announce()
        # Numba makes millions of objects that last, and to look among them for garbage takes a sixth of its time.
        was_collecting = gc.isenabled()
        gc.disable()
        try:
            return super().compile_extra(func)
        finally:
            if was_collecting:
                gc.enable()


def kernel(function: Callable[..., Any]) -> Callable[..., Any]:
    """Compile a function that Python calls. It releases the GIL."""
    # Numba notices a change only in a kernel's own file, not in those that it calls. It names its cache by this.
    function.__qualname__ += f"_{_SOURCES:08x}"
    # A bare GPU host may lack platformdirs, and Numba raises RuntimeError if it can write nowhere.
    with suppress(ImportError, RuntimeError), _caching() as folder:
        compiled = numba.njit(nogil=True, cache=True, pipeline_class=_KernelCompiler, **_OPTIONS)(function)
        if Path(compiled.stats.cache_path).is_relative_to(folder):  # Numba's second choice is __pycache__.
            compiled._cache = _KernelCache(function)
            return compiled
    return numba.njit(nogil=True, pipeline_class=_KernelCompiler, **_OPTIONS)(function)


@contextmanager
def _caching() -> Iterator[str]:
    """Numba reads this setting as it decorates a function, so the user's own functions never see ours."""
    config: Any = numba.config
    given = config.CACHE_DIR
    config.CACHE_DIR = given or str(cache_folder() / "numba")
    try:
        yield config.CACHE_DIR
    finally:
        config.CACHE_DIR = given


def inner(function: Callable[..., Any]) -> Callable[..., Any]:
    """Compile a function into the kernels that call it."""
    return register_jitable(forceinline=True, pipeline_class=_InnerCompiler, **_OPTIONS)(function)


def routine(function: Callable[..., Any]) -> Callable[..., Any]:
    """Compile a function that kernels call from several places, and that is too large to copy into each."""
    return register_jitable(pipeline_class=_InnerCompiler, **_OPTIONS)(function)


def frozen(array: np.ndarray) -> np.ndarray:
    """A read-only view. Numba compiles anew for each mix of writable and read-only arguments."""
    view = np.ascontiguousarray(array).view()
    view.flags.writeable = False
    return view
