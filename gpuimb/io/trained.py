"""Read a file's columns as a model was trained on them, whatever they look like."""

import re
from collections.abc import Hashable, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from gpuimb.errors import InputError
from gpuimb.io.formats import FORMATS
from gpuimb.io.inference import ParsedColumn
from gpuimb.io.names import fold, listed, match_levels, matching_names, tidy
from gpuimb.io.options import DATE_ORDERS, ReadOptions
from gpuimb.io.raw import RawTable
from gpuimb.io.schema import LENIENT, dtype_of_levels, parse_cells
from gpuimb.io.source_format import SourceFormat
from gpuimb.tables import Column, Schema

_ZONED = re.compile(r"timestamp\[(\w+), tz=(.+)\]")


@dataclass(frozen=True)
class TrainedColumns:
    schema: Schema
    source: SourceFormat
    text_formats: Mapping[str, Any]
    """How the model parsed columns of text for itself, in a frame or a Parquet file."""
    types: list[str | None] | None
    """For a user's pipeline, each column's type in training, where that is known. None for any other model."""

    @classmethod
    def of(cls, model: Any, source_format: Mapping[str, Any] | None) -> "TrainedColumns":
        """`model` is a `TrainedModel`."""
        if model.ensemble.schema is None:
            raise InputError(
                "This model was fitted on rows that were not a table, such as a list of texts or a sparse matrix, so "
                "no columns of a file can be matched to it. In Python, give predict_proba rows of that kind."
            )
        return cls(
            model.ensemble.schema, SourceFormat.from_dict(source_format), model.table.text_formats, model.own_types
        )

    @property
    def columns(self) -> tuple[Column, ...]:
        """A pipeline also gets those that are ignored."""
        return self.schema.measured if self.types is None else self.schema.columns

    @property
    def names(self) -> list[Hashable]:
        return [column.name for column in self.columns]

    @cached_property
    def _levels(self) -> list[list[Any]]:
        return [column.levels.keys if column.levels else [] for column in self.columns]

    def parse(self, raw: RawTable, options: ReadOptions) -> dict[str, ParsedColumn]:
        """The model's columns in its order, under the file's names. Those in doubt have a `problem`."""
        names = self._find_in(raw)
        options = self.source.options(options)
        earlier = self._conventions_for(raw)
        dtypes = dict(zip(names, map(_dtype_of, self.columns, self._levels), strict=True))
        parsed = {}
        for name, column in zip(names, self.columns, strict=True):
            if found := self._parse_as_its_text(raw, name, column, options):
                parsed[name] = found
        parsed |= parse_cells(raw, {name: dtypes[name] for name in names if name not in parsed}, options, earlier)
        for name, column, levels in zip(names, self.columns, self._levels, strict=True):
            # A word such as NA is not missing in a column where the model knows it as a level.
            if known := tuple(word for word in parsed[name].markers if word in levels):
                as_words = replace(options, not_missing=(*options.not_missing, *known))
                parsed |= parse_cells(raw, {name: dtypes[name]}, as_words)
            if dtypes[name] == "number":
                parsed[name] = self._source_of(column).check_unit(str(column.name), parsed[name])
        return {name: parsed[name] for name in names}

    def parse_others(self, raw: RawTable, dtypes: Mapping[str, str], options: ReadOptions) -> dict[str, ParsedColumn]:
        """Columns that are no predictors, such as costs and labels, read as the training file was."""
        return parse_cells(raw, dtypes, self.source.options(options), self._conventions_for(raw))

    def _conventions_for(self, raw: RawTable) -> list[str]:
        """A file with another separator comes from another program, whose conventions may differ."""
        return self.source.conventions if raw.separator == self.source.separator else []

    def _find_in(self, raw: RawTable) -> list[str]:
        present = set(raw.names)
        wanted = [tidy(str(name)) for name in self.names]
        pairs = zip(self.names, wanted, strict=True)
        absent = [name for name, text in pairs if text not in present and not matching_names(text, raw.names)]
        if len(absent) > 1:
            problem = f"{raw.path} lacks the columns {listed(absent, 40)}."
            raise InputError(f"{problem} Its columns are {listed(raw.names, 40)}.", column=absent[0])
        return [text if text in present else raw.find(text) for text in wanted]

    def _parse_as_its_text(self, raw: RawTable, name: str, column: Column, options: ReadOptions) -> ParsedColumn | None:
        """With the date order or decimal mark that the column had as text in training, if its cells allow that."""
        saved = self.text_formats.get(str(column.name))
        convention: Any = saved and FORMATS[saved["format"]].convention
        is_workbook = raw.is_text and raw.separator is None
        if convention in DATE_ORDERS:
            options = replace(options, date_order=options.date_order or convention)
        elif convention and not is_workbook:  # Whose numeric cells come with a point, whatever was typed.
            options = replace(options, decimal=options.decimal or convention)
        else:
            return None
        found = parse_cells(raw, {name: column.storage}, options)[name]
        return None if found.problem else found

    def _source_of(self, column: Column) -> SourceFormat:
        saved = self.text_formats.get(str(column.name))
        return replace(self.source, units={str(column.name): fold("".join(saved["unit"]))}) if saved else self.source

    def values(self, parsed: Mapping[str, ParsedColumn]) -> list[Any]:
        """From what `parse` gave, the Arrow arrays that the model is to get."""
        arrays = []
        for j, (found, column, levels) in enumerate(zip(parsed.values(), self.columns, self._levels, strict=True)):
            values = found.values
            if column.storage == "empty":
                values = pa.nulls(len(values))
            elif _dtype_of(column, levels) == "text" and found.storage == "text":
                values = match_levels(values, list(map(str, levels)))
            arrays.append(values if self.types is None else _as_trained(values, column, self.types[j]))
        return arrays

    def table(self, parsed: Mapping[str, ParsedColumn]) -> Any:
        """The same, as a table under the model's names."""
        table = pa.table(self.values(parsed), names=list(map(str, self.names)))
        if not self.schema.named:
            return table if self.types is None else table.to_pandas().to_numpy()
        return table if table.column_names == self.names else table.to_pandas().set_axis(self.names, axis=1)


def _dtype_of(column: Column, levels: list[Any]) -> str:
    if column.storage in ("empty", "other"):
        return LENIENT
    return dtype_of_levels(levels) if column.storage in ("text", "ordered") else column.storage


def _as_trained(values: Any, column: Column, name: str | None) -> Any:
    """Values in the type of this name, unless they would lose by it, as fractions would as integers."""
    if isinstance(values, pa.ChunkedArray):
        values = values.combine_chunks()
    if pa.types.is_dictionary(values.type):
        values = values.dictionary_decode()
    if name is None and column.storage == "ordered":
        name = "category"
    with suppress(ValueError, pa.ArrowException):
        if name == "category":
            return _as_categories(values, column)
        if name is not None:
            zoned = _ZONED.fullmatch(name)
            return values.cast(pa.timestamp(*zoned.groups()) if zoned else pa.type_for_alias(name))
    return values


def _as_categories(values: pa.Array, column: Column) -> pa.DictionaryArray:
    """The levels of training keep their codes, and any others follow."""
    known = pa.array(column.levels.keys) if column.levels else pa.nulls(0, pa.string())
    values = values.cast(known.type)
    levels = pa.concat_arrays([known, values.drop_null()]).unique()
    return pa.DictionaryArray.from_arrays(pc.index_in(values, levels), levels, ordered=column.storage == "ordered")
