"""All that is needed to score new rows: what a classifier holds once it is fitted, and what a model file stores."""

from collections.abc import Hashable
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from gpuimb.backends import Array
from gpuimb.evaluation.binary_rule import BinaryRule
from gpuimb.evaluation.class_rule import ClassRule
from gpuimb.io.parsed import parse_text
from gpuimb.models.columns import UntouchedRows
from gpuimb.models.fold_ensemble import FoldEnsemble
from gpuimb.models.profile import ColumnProfile, Drift, may_warn, profile_columns
from gpuimb.models.reference import Reference
from gpuimb.models.rows import Rows
from gpuimb.tables import Labels, Schema, Table, open_table
from gpuimb.tables.opaque import open_rows
from gpuimb.tables.opening import is_instance


@dataclass(frozen=True, eq=False)
class TableFacts:
    """What is kept of the training table, in order to read new rows as it was read, and to notice if they differ."""

    profiles: dict[Hashable, ColumnProfile]
    text_formats: dict[str, Any]
    """How columns of text were read as numbers or dates."""
    source_format: dict[str, Any] | None
    """How the training file was written, if the table came from one."""
    merged_labels: tuple[tuple[Any, int], ...] = ()
    """If the target's labels were merged into two classes: each label, with the position of its class."""

    @classmethod
    def of(cls, rows: Rows, native: Any) -> "TableFacts":
        """`native` is the table as the user gave it."""
        profiles = profile_columns(rows.encoded) if rows.is_encoded else {}
        source_format = native.attrs.get("source_format") if is_instance(native, "pandas", "DataFrame") else None
        return cls(profiles, getattr(rows.table, "formats", {}), source_format)


@dataclass(frozen=True, eq=False)
class TrainedModel:
    ensemble: FoldEnsemble
    classes: np.ndarray
    """Sorted."""
    positive: int | None
    """Its position among two classes, or None among more."""
    threshold: float | None
    table: TableFacts
    rule: BinaryRule | ClassRule
    threshold_range: tuple[float, float] | None = None
    """The cutoffs that the held-out rows could not tell from the best."""
    references: tuple[Reference, ...] = ()
    """What it expects of later rows."""

    @classmethod
    def of(
        cls,
        ensemble: FoldEnsemble,
        labels: Labels,
        threshold: float | None,
        table: TableFacts,
        rule: BinaryRule | ClassRule | None = None,
        threshold_range: tuple[float, float] | None = None,
    ) -> "TrainedModel":
        """With no rule, the cutoff decides, or among more than two classes the likeliest."""
        positive = labels.positives[0] if labels.positives else None
        if rule is None:
            rule = ClassRule.likeliest(labels.classes.tolist()) if positive is None else BinaryRule()
        if isinstance(rule, ClassRule):
            rule = replace(rule, commonest=int(labels.counts.argmax()) if positive is None else 1 - positive)
        return cls(ensemble, labels.classes, positive, threshold, table, rule, threshold_range)

    def at_cutoff(self, threshold: float | None) -> "TrainedModel":
        """The model with a cutoff of the user's, which then decides for every row."""
        if threshold == self.threshold:
            return self
        rule = replace(self.rule, by_row=False) if isinstance(self.rule, BinaryRule) else BinaryRule()
        return replace(self, threshold=threshold, rule=rule)

    @property
    def class_of_label(self) -> dict[Any, int]:
        """Each label's position among the classes. Where several were merged into one, later rows may have either."""
        return {label: code for code, label in enumerate(self.classes.tolist())} | dict(self.table.merged_labels)

    @property
    def own_types(self) -> list[str | None] | None:
        """For a user's pipeline or frozen model, which gets the rows untouched, its columns' types. Else None."""
        preprocessor = self.ensemble.models[0].preprocessor
        if not isinstance(preprocessor, UntouchedRows):
            return None
        return preprocessor.types or [None for _ in (preprocessor.schema.columns if preprocessor.schema else ())]

    def probabilities(self, X: Any, drift: Drift | None = None) -> Array:
        """A column for the positive class, or one for each of more than two, on the rows' device.

        It warns of columns that are unlike those of training, unless it is given a `drift` to count them in.
        """
        rows = self.read(X, drift)
        backend = rows.table.backend
        if not rows.table.n_rows:
            return backend.xp.empty((0, 1 if len(self.classes) == 2 else len(self.classes)))
        return backend.asarray(self.ensemble.probabilities(rows))

    def open(self, X: Any) -> Table:
        """Rows need not be a table if those of training were not."""
        return (open_rows if self.ensemble.schema is None else open_table)(X, allow_no_rows=True)

    def read(self, X: Any, drift: Drift | None = None, warn: bool = True) -> Rows:
        """New rows, as the models take them."""
        schema = self.ensemble.schema
        table = self.open(X)
        if schema is not None and not (schema.named and table.named) and len(table.names) != len(schema.columns):
            raise ValueError(
                f"X has {len(table.names)} features, but ImbalancedClassifier is expecting {len(schema.columns)} "
                "features as input."
            )
        if schema is None or not table.n_rows:
            return Rows.of(table, None)
        rows = self._encode(table, schema) if self.own_types is None else _as_given(table, schema)
        if rows.is_encoded and drift is not None:
            drift.count(rows.table, rows.encoded)
        elif rows.is_encoded and warn and may_warn(rows.encoded):
            drift = Drift(schema, self.table.profiles)
            drift.count(rows.table, rows.encoded)
            drift.warn()
        return rows if self.own_types is None else Rows.of(table, None)

    def _encode(self, table: Table, schema: Schema) -> Rows:
        table = parse_text(table, formats=self.table.text_formats) if self.table.text_formats else table
        try:
            encoded = schema.encode(table)
        except TypeError:  # Numbers or dates may have come as text.
            table = _parsed_where_needed(table, schema)
            encoded = schema.encode(table)
        encoded.refuse_infinite()
        return Rows.of(table, encoded)


def _as_given(table: Table, schema: Schema) -> Rows:
    """Whether it can take a column of another type is for the user's pipeline to say."""
    schema.positions(table)  # Refuses missing columns.
    with suppress(TypeError, ValueError):
        return Rows.of(table, schema.encode(table))
    return Rows.of(table, None)


def _parsed_where_needed(table: Table, schema: Schema) -> Table:
    positions = zip(schema.measured, schema.positions(table), strict=True)
    needed = {j for column, j in positions if column.storage in ("number", "time") and table.storage(j) == "text"}
    found = parse_text(table, skip=[name for j, name in enumerate(table.names) if j not in needed])
    return parse_text(table, formats=found.formats | getattr(table, "formats", {}))
