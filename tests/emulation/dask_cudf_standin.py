"""Importing this teaches the real Dask to hold the stand-in's frames, as importing dask_cudf teaches it cuDF's."""

import dask.dataframe as dd
import numpy as np
from dask.dataframe import dispatch
from dask.dataframe.dask_expr._backends import get_collection_type

from tests.emulation.cudf_standin import DataFrame, Index, Series, concat

_KINDS = {DataFrame: dd.DataFrame, Series: dd.Series, Index: dd.Index}

for _ours, _collection in _KINDS.items():
    get_collection_type.register(_ours, lambda _, collection=_collection: collection)
    dispatch.make_meta_dispatch.register(_ours, lambda part, index=None: part.take(np.arange(0)))
    dispatch.meta_nonempty.register(_ours, lambda part: part)
    dispatch.concat_dispatch.register(_ours, lambda parts, **_: concat(parts))
