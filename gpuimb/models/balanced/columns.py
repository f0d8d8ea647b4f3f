"""Any table as an ensemble's members take it: the user's columns, one for one, in their own units."""

from dataclasses import replace
from math import isnan
from typing import Any

import numpy as np
from sklearn.ensemble import AdaBoostClassifier

from gpuimb.backends import to_host
from gpuimb.errors import InputError
from gpuimb.models.balanced.members import is_made_of_trees
from gpuimb.models.balanced.trees import LARGEST_FOR_TREES
from gpuimb.models.column_settings import takes_missing
from gpuimb.models.columns import Conversion, ConvertedColumns
from gpuimb.models.features import Features
from gpuimb.models.rows import LabelledRows
from gpuimb.tables import Schema, Table

_MEDIAN_ROWS = 1_000


def member_columns(member: Any, train: LabelledRows, features: Features) -> ConvertedColumns:
    """As for any estimator of the user's, but trees get a complete matrix, so that plain arrays can score it.

    There, a column that has missing values in training gets a number below all its others, which one split sets apart.
    """
    if not is_made_of_trees(member):
        columns = ConvertedColumns.fit(member, None, train, features)
        return replace(columns, as_frame=any(conversion.form == "category" for conversion in columns.conversions))
    takes_no_missing = AdaBoostClassifier()
    columns = replace(ConvertedColumns.fit(member, takes_no_missing, train, features), as_frame=False)
    unfilled = replace(columns, conversions=[replace(conversion, fill=None) for conversion in columns.conversions])
    values = to_host(unfilled.transform(train.rows)).astype(np.float64, copy=False)
    low = np.fmin.reduce(values, axis=0)
    high = np.fmax.reduce(values, axis=0)
    for j in np.flatnonzero(np.maximum(-low, high) > LARGEST_FOR_TREES).tolist():
        name = columns.conversions[j].name
        raise InputError(f"Column {name!r} has values past {LARGEST_FOR_TREES:.1e}, too large for trees.", column=name)
    below = np.maximum(low - (high - low) - abs(low) - 1, -LARGEST_FOR_TREES)
    fills = np.where(np.isnan(values).any(axis=0), below, np.nan).tolist()
    pairs = zip(columns.conversions, fills, strict=True)
    return replace(columns, conversions=[own if isnan(fill) else replace(own, fill=fill) for own, fill in pairs])


def complete_columns(member: Any, table: Table) -> ConvertedColumns:
    """The same for a float matrix with no missing values, of which only a few rows need be read."""
    assert table.matrix is not None
    sample = to_host(table.matrix[:: -(-table.n_rows // _MEDIAN_ROWS)])
    medians = np.median(sample, axis=0).tolist()
    needs_fill = is_made_of_trees(member) or not takes_missing(member)
    conversions = [
        Conversion(name, "number", sample.dtype.name, median if needs_fill else None)
        for name, median in zip(table.names, medians, strict=True)
    ]
    return ConvertedColumns(Schema.fit(table), conversions, as_frame=False)
