"""A set of the rows of a block as a Numba value, with a bit for each, on which `&`, `|` and `^` work.

It is one of LLVM's portable vectors. An array of sets is of uint64, with `WORDS` to a set. Indices are not checked.
"""

import operator
from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

from gpuimb.backends.cpu.binning import BLOCK

WORDS = BLOCK // 64
_VECTOR = ir.VectorType(ir.IntType(64), WORDS)


class RowSet(types.Type):
    def __init__(self) -> None:
        super().__init__("RowSet")


@register_model(RowSet)
class _RowSetModel(models.PrimitiveModel):
    def __init__(self, manager: Any, row_set: RowSet) -> None:
        super().__init__(manager, row_set, _VECTOR)


def _address(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    data = context.make_array(signature.args[0])(context, builder, arguments[0]).data
    return builder.gep(builder.bitcast(data, _VECTOR.as_pointer()), [arguments[1]])


def _load(typing: Any, array: Any, index: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.load(_address(context, builder, signature, arguments), align=8)

    return RowSet()(array, types.intp), emit


def _store(typing: Any, array: Any, index: Any, rows: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        builder.store(arguments[2], _address(context, builder, signature, arguments), align=8)

    return types.void(array, types.intp, rows), emit


def _no_rows(typing: Any) -> Any:
    return RowSet()(), lambda *_: ir.Constant(_VECTOR, None)


load: Any = intrinsic(_load)
store: Any = intrinsic(_store)
no_rows: Any = intrinsic(_no_rows)


def _define(operation: Any, instruction: str) -> None:
    type_callable(operation)(lambda context: lambda a, b: a if isinstance(a, RowSet) and a == b else None)
    lower_builtin(operation, RowSet, RowSet)(
        lambda _, builder, __, arguments: getattr(builder, instruction)(*arguments)
    )


_define(operator.and_, "and_")
_define(operator.or_, "or_")
_define(operator.xor, "xor")
