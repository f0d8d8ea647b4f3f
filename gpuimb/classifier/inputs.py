"""Reading and checking what a classifier, or a comparison, is given."""

import warnings
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from sklearn.exceptions import DataConversionWarning
from sklearn.utils import check_random_state

from gpuimb.backends import to_host
from gpuimb.classifier.training import Target
from gpuimb.evaluation import Costs, sweep
from gpuimb.models.features import Features
from gpuimb.tables import Encoded, Schema, Table, open_table, open_vector, read_labels, read_weights


def read_table(X: Any) -> Table:
    """Open a table, with the errors that scikit-learn expects of an estimator."""
    if (shape := getattr(X, "shape", ()))[1:] == (0,):
        raise ValueError(f"X has 0 feature(s) (shape={shape}) while a minimum of 1 is required.")
    if isinstance(X, np.ndarray) and X.dtype.kind == "c":
        raise ValueError(f"Complex data not supported: X has dtype {X.dtype}.")
    return open_table(X)


def encode_whole(table: Table, column_kinds: Any) -> Encoded:
    """Encode before any split, so that an error about a cell gives its position in the user's own table."""
    encoded = Schema.fit(table, column_kinds).encode(table)
    _ = encoded.bounds
    return encoded


def read_target(y: Any, table: Table, pos_label: Any, sample_weight: Any) -> Target:
    if y is None:
        raise ValueError("ImbalancedClassifier requires y to be passed, but the target y is None.")
    if isinstance(y, np.ndarray) and y.shape[1:] == (1,):
        message = "A column-vector y was passed when a 1d array was expected."
        warnings.warn(message, DataConversionWarning, stacklevel=3)
    labels = read_labels(y)
    if len(labels.codes) != table.n_rows:
        raise ValueError(f"X has {table.n_rows:,} rows, but y has {len(labels.codes):,}.")
    if labels.classes.dtype.kind == "f" and (labels.classes % 1).any():
        raise ValueError(f"Unknown label type: y is continuous, with values such as {labels.describe()}.")
    labels.require_two("y")
    codes, classes = table.backend.asarray(labels.codes, np.int32), labels.classes
    if len(classes) > 2 and pos_label is not None:
        raise ValueError(f"pos_label needs two classes, but y has {len(classes)}. Try y == {pos_label!r}.")
    if len(classes) == 2 and labels.with_positive(pos_label, "y").positives == (0,):
        codes, classes = 1 - codes, classes[::-1]
    weights = read_weights(sample_weight, table.n_rows)
    return Target(codes, classes, None if weights is None else table.backend.asarray(weights))


def read_groups(groups: Any, name: str, n_rows: int) -> np.ndarray:
    """Codes from 0, on the host."""
    codes = to_host(open_vector(groups, name).table.factors(0).codes).astype(np.int64)
    if len(codes) != n_rows:
        raise ValueError(f"{name} has {len(codes):,} values, but there are {n_rows:,} rows.")
    if (gaps := np.flatnonzero(codes < 0)).size:
        raise ValueError(f"{name} is missing in {len(gaps):,} rows, first at position {gaps[0]}. Fill in or drop them.")
    # Numbered as they first appear, so that the split does not depend on the type of the table.
    _, first, codes = np.unique(codes, return_index=True, return_inverse=True)
    return np.argsort(np.argsort(first))[codes]


def read_seed(random_state: Any) -> int:
    """A whole number as it is, or one drawn from a generator (for None, NumPy's global one)."""
    if isinstance(random_state, int | np.integer) and random_state >= 0:
        return int(random_state)
    if isinstance(random_state, np.random.Generator):
        return int(random_state.integers(2**30))
    if not isinstance(random_state, np.random.RandomState | None):
        raise ValueError(f"random_state must be a whole number from 0 up, a generator or None, not {random_state!r}.")
    return int(check_random_state(random_state).randint(2**30))


def read_goal(criterion: Any, limits: dict[str, Any], table: Table) -> Any:
    """A cutoff's criterion with its cost columns read. A bad one is refused now, and not after the fitting."""
    if isinstance(criterion, Costs):
        criterion = criterion.read_from(table.native)
        criterion.on(table.backend, table.n_rows)
    # A perfect model with one positive among many meets any limits that are well formed.
    trial = sweep([1, 0], [1.0, 0.0], 1, [1e-9, 1.0])
    trial.best("errors" if isinstance(criterion, Costs) else criterion, **limits)
    return criterion


def check_columns(table: Table, schema: Schema, learned: Sequence[Features]) -> None:
    """Refuse missing columns, and warn of levels that the model would silently take as unknown."""
    if not (schema.named and table.named) and len(table.names) != len(schema.columns):
        raise ValueError(
            f"X has {len(table.names)} features, but ImbalancedClassifier is expecting {len(schema.columns)} features "
            "as input."
        )
    found = {column.name: (column, j) for column, j in zip(schema.measured, schema.positions(table), strict=True)}
    partial = {column.name for features in learned for column, coding in features.nominal() if not coding.complete}
    for name in (column.name for column, _ in learned[0].nominal()):
        column, j = found[name]
        if column.levels is None or table.storage(j) == "other":
            continue
        codes, levels = table.factors(j)
        strays = np.flatnonzero(column.levels.codes_of(levels) == len(column.levels))
        if name in partial:
            # New values are normal among many levels, but not respellings of known ones.
            folded = {str(key).strip().casefold() for key in column.levels.keys}
            strays = np.array([code for code in strays if str(levels.keys[code]).strip().casefold() in folded], int)
        if len(strays):
            xp = table.backend.xp
            rows = to_host(xp.bincount(codes.astype(np.int64) + 1, minlength=len(levels) + 1))[1:][strays]
            if rows.any():
                shown = ", ".join(repr(levels.keys[code]) for code in strays[rows > 0][:3])
                warnings.warn(
                    f"Column {name!r} has values that the model was not trained on in {rows.sum():,} of "
                    f"{table.n_rows:,} rows, such as {shown}. They count as unknown. It knows "
                    f"{', '.join(map(repr, column.levels.keys[:3])) or 'none'}{', ...' * (len(column.levels) > 3)}.",
                    stacklevel=4,
                )


def by_partition(frame: Any, method: Callable[[Any], Any], meta: Any) -> Any:
    """Apply a method to each partition of a Dask frame. `meta` is a series' (name, dtype), or a frame's dtypes."""
    return frame.map_partitions(_labelled, method, meta, meta=meta)


def _labelled(part: Any, method: Callable[[Any], Any], like: Any) -> Any:
    found = method(part)
    columns = {name: found[:, j] for j, name in enumerate(like)} if isinstance(like, dict) else {like[0]: found}
    frame = type(part)(columns)
    frame.index = part.index
    return frame if isinstance(like, dict) else frame[like[0]].astype(like[1])
