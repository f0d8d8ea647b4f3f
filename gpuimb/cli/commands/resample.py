"""`gpuimb resample`."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from gpuimb.cli.cluster import is_partitioned, open_folder
from gpuimb.cli.console import note, say
from gpuimb.cli.imports import import_sklearn_base
from gpuimb.cli.options import Device, Kinds, Reading, Sampling, Scheduler, Seed
from gpuimb.errors import InputError, Parameter
from gpuimb.files import replacing_all

if TYPE_CHECKING:
    from gpuimb.sampling import Resampled, Sampler

_SAMPLE_BYTES = 10**8


def resample(
    file: Path,
    /,
    *,
    target: str,
    method: str,
    out: Path,
    annotate: bool = False,
    summary: bool = False,
    details: Path | None = None,
    prefix: str = "resample_",
    kind: Kinds = (),
    sampling: Sampling = Sampling(),
    seed: Seed = 0,
    device: Device = "auto",
    scheduler: Scheduler = None,
    reading: Reading = Reading(),
) -> None:
    """Balance the classes of a table, for use in another tool.

    Real rows come back exactly as they were. Resample training rows only: a model tested on resampled rows looks
    far better than it is. For example:

    `gpuimb resample train.csv --target fraud --method smote --amount 20% --out balanced.csv`

    Parameters
    ----------
    file
        A CSV, TSV (either may be gzipped), Parquet or Excel file, or a folder of Parquet files.
    target
        The column that holds the classes.
    method
        One of weighting, undersample, oversample, shrinkage, smote, smotenc, smoten, borderline, adasyn, kmeans_smote,
        svm_smote, nearmiss, centroids, condensed, one_sided, tomek, enn, repeated_enn, all_knn, cleaning_rule,
        smote_tomek, smote_enn, hardness, greedy, hybrid.
    out
        The file to write: .csv, .tsv, either with .gz, or .parquet. For a folder that is read, a folder.
    annotate
        Drop no row. Add columns that say which rows are synthetic, and how many times each row counts.
    summary
        Print the new rows' statistics beside those of the real rows of their class.
    details
        A folder for the method's intermediate tables: each row's origin, neighbours and distances, steps, links and
        trials. They are CSV, or Parquet if --out is. Rows are given by position in the input, from 0.
    prefix
        How the names of added columns start.
    """
    import numpy as np

    from gpuimb.cli.inputs import as_table, describe, read_kinds
    from gpuimb.cli.outputs import check_new_names, check_table_output, write_table
    from gpuimb.io.reading import read_raw
    from gpuimb.io.schema import dtypes_for, parse_file
    from gpuimb.io.writing import TableWriter, is_text_name

    sampler = _make_sampler(method, sampling, seed, device)
    if details is not None:
        _check_details_folder(details, file, out)
    if is_partitioned(file, out, scheduler):
        if annotate or summary or reading.missing:
            raise ValueError(
                "--missing, --annotate and --summary need the rows in memory. Give --out a file, not a folder."
            )
        with open_folder(file, out, scheduler) as frame:
            result = _resample_partitions(frame, file, out, sampler, target, kind, f"{prefix}weight")
        _write_details(_detail_tables(result, details, ".parquet", file, out))
        return
    check_table_output(out, file)
    raw = read_raw(file, [target], reading)
    target = raw.find(target)
    kinds = read_kinds(kind, raw.find)
    measures = _reads_columns(sampler)
    # Parquet's categories stay as they are, so that a folder gives the same rows in memory as by partition.
    parsed = parse_file(raw, dtypes_for(raw, kinds) if measures else {}, reading, target, kinds, merge_case=raw.is_text)
    describe(raw, parsed)
    X = table = as_table(parsed)
    if measures:
        X = table.drop_columns([target, *_identifiers(table, [target, *kinds])])
        if not X.num_columns:
            raise ValueError(f"{file} has no column besides {target!r} that can be measured.")
        sampler.set_params(column_kinds={name: kinds[name] for name in X.column_names if name in kinds})
    result = sampler.resample(X, table[target])
    detail_tables = _detail_tables(result, details, ".csv" if is_text_name(out) else ".parquet", file, out)

    if annotate:
        rows = result.annotated("\0")
        steps = result.details().get("steps")
        sources = np.append(np.arange(len(X)), np.zeros(0, int) if steps is None else steps["source"])
        n_real = len(X)
        added = {prefix + name[1:]: rows[name] for name in rows.column_names if name.startswith("\0")}
    else:
        rows = result.X
        sources = result.origin["source"].to_numpy()
        n_real = len(sources) - int(result.origin["synthetic"].sum())
        added = {} if result.sample_weight is None else {f"{prefix}weight": result.sample_weight}
    check_new_names(raw.names, list(added), file, "--prefix")
    writer = TableWriter(raw, parsed, out, reading)
    writer.gather(sources, rows.select(X.column_names)[n_real:] if n_real < len(sources) else None)
    writer.add(added)
    write_table(writer)
    if summary:
        say(result.summary().to_string(index=False, float_format="{:,.4g}".format))
    columns = f", with the columns {', '.join(added)}" if added else ""
    say(f"{result!r}\nWrote {len(sources):,} rows to {out}{columns}")
    _write_details(detail_tables)


def _check_details_folder(folder: Path, file: Path, out: Path) -> None:
    from gpuimb.cli.outputs import check_output

    if folder.is_file() or folder.resolve().is_relative_to(out.resolve()):
        raise ValueError(f"--details needs a folder, apart from --out, and {folder} is not one.")
    check_output(folder, file, folder=True)


def _detail_tables(result: "Resampled", folder: Path | None, suffix: str, file: Path, out: Path) -> dict[Path, Any]:
    """The tables that --details asks for, by the path of each."""
    from gpuimb.cli.outputs import check_output

    if folder is None:
        return {}
    tables = {
        folder / f"{name}{suffix}": table for name, table in {"origin": result.origin, **result.details()}.items()
    }
    for path in tables:
        check_output(path, file)
        if path.resolve() == out.resolve():
            raise ValueError(f"--details would write {path}, which is --out. Give it another folder.")
    return tables


def _write_details(tables: dict[Path, Any]) -> None:
    if not tables:
        return
    import pyarrow as pa
    from pyarrow.csv import write_csv
    from pyarrow.parquet import write_table

    with replacing_all(list(tables)) as scratches:
        for scratch, table in zip(scratches, tables.values(), strict=True):
            write = write_csv if scratch.suffix == ".csv" else write_table
            write(pa.Table.from_pandas(table, preserve_index=False), scratch)
    say(f"Wrote {', '.join(map(str, tables))}")


def _reads_columns(sampler: "Sampler") -> bool:
    """A method that only copies, drops or weights random rows needs no column but the target."""
    settings = sampler.get_params()
    return bool(settings.get("shrinkage", "column_kinds" in settings))


def _resample_partitions(
    frame: Any, folder: Path, out: Path, sampler: "Sampler", target: str, kind: Sequence[str], weight: str
) -> "Resampled":
    from gpuimb.cli.inputs import read_kinds
    from gpuimb.cli.outputs import check_new_names
    from gpuimb.distributed import write_parquet
    from gpuimb.io.names import find_column

    names = list(frame.columns)
    find = partial(find_column, names=names, where=folder)
    target = find(target)
    kinds = read_kinds(kind, find)
    if _reads_columns(sampler):
        identifiers = _identifiers(_first_rows(frame), [target, *kinds])
        kinds.pop(target, None)
        sampler.set_params(column_kinds=kinds | dict.fromkeys(identifiers, "ignore"))
    result = sampler.resample(frame.drop(columns=target), frame[target])
    vectors = {target: result.y} | ({} if result.sample_weight is None else {weight: result.sample_weight})
    check_new_names(names, list(vectors)[1:], folder, "--prefix")
    joined = result.X.map_partitions(_beside, list(vectors), *vectors.values(), align_dataframes=False)
    write_parquet(joined[[*names, *list(vectors)[1:]]], out)
    say(f"{result!r}\nWrote {joined.npartitions:,} files to {out}")
    return result


def _first_rows(frame: Any) -> Any:
    """Enough partitions to tell an identifier from a category of many levels, which one small file is not."""
    import pandas as pd

    parts = []
    size = 0
    for lazy in frame.partitions:
        parts.append(lazy.compute())
        size += parts[-1].memory_usage().sum()
        if size > _SAMPLE_BYTES:
            break
    return pd.concat(parts)


def _beside(part: Any, names: list[str], *vectors: Any) -> Any:
    """Add columns by position, as index labels repeat from file to file."""
    return part.assign(**{name: vector.array for name, vector in zip(names, vectors, strict=True)})


def _identifiers(table: Any, settled: list[str]) -> list[str]:
    """A row number would count as a distance, and a new row would get a number from between two real ones."""
    from gpuimb.models.identifiers import is_identifier
    from gpuimb.tables import open_table

    opened = open_table(table, allow_no_rows=True)
    names = [str(name) for name in opened.names if name not in settled and is_identifier(opened, name)]
    for name in names:
        note(f"  Column {name!r} looks like an identifier, so it is carried along but not measured. See --kind.")
    return names


def _make_sampler(method: str, sampling: Sampling, seed: int, device: str) -> "Sampler":
    import_sklearn_base()
    from gpuimb.sampling import SAMPLERS

    name = method.lower().replace("-", "_").replace("+", "_")
    if name not in SAMPLERS:
        raise ValueError(f"There is no method {method!r}. The methods are {', '.join(SAMPLERS)}.")
    sampler = SAMPLERS[name]()
    options = sampling.options([name])
    known = sampler.get_params()
    if unknown := [option for option in options if option not in known]:
        raise InputError(f"The method {name} takes no ", Parameter(unknown[0]), f". Its parameters are {list(known)}.")
    shared: dict[str, Any] = {"random_state": seed, "device": device}
    return sampler.set_params(**{key: value for key, value in shared.items() if key in known} | options)
