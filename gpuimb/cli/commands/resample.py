"""`gpuimb resample`."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from gpuimb.cli.cluster import is_partitioned, open_folder
from gpuimb.cli.console import in_flags, note, say
from gpuimb.cli.options import Device, Kinds, Reading, Sampling, Scheduler, Seed

if TYPE_CHECKING:
    from gpuimb.sampling import Sampler


def resample(
    file: Path,
    /,
    *,
    target: str,
    method: str,
    out: Path,
    annotate: bool = False,
    summary: bool = False,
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
        One of weighting, undersample, oversample, smote, borderline, adasyn, tomek, nearmiss, enn, repeated_enn,
        all_knn, cleaning_rule, smote_tomek, smote_enn, greedy, hybrid.
    out
        The file to write: .csv, .tsv, either with .gz, or .parquet. For a folder that is read, a folder.
    annotate
        Drop no row. Add columns that say which rows are synthetic, and how many times each row counts.
    summary
        Print the new rows' statistics beside those of the real rows of their class.
    prefix
        How the names of added columns start.
    """
    import numpy as np

    from gpuimb.cli import dataset
    from gpuimb.cli.sheet import read_sheet
    from gpuimb.cli.writer import Output, check_new_names, check_table_output

    sampler = _make_sampler(method, sampling, seed, device)
    if is_partitioned(file, out, scheduler):
        if annotate or summary or reading.missing:
            raise ValueError(
                "--missing, --annotate and --summary need the rows in memory. Give --out a file, not a folder."
            )
        with open_folder(file, out, scheduler) as frame:
            _resample_partitions(frame, file, out, sampler, target, kind, f"{prefix}weight")
        return
    check_table_output(out, file)
    sheet = read_sheet(file, [target], reading)
    target, kinds = sheet.find(target), dataset.read_kinds(kind, sheet.find)
    # A method that measures no distance needs no column but the target.
    measures = "column_kinds" in sampler.get_params()
    typed = dataset.read_typed(sheet, dataset.wishes_for(sheet, kinds) if measures else {}, reading, target)
    X = table = dataset.as_table(typed)
    if measures:
        X = table.drop_columns([target, *_identifiers(table, [target, *kinds])])
        if not X.num_columns:
            raise ValueError(f"{file} has no column besides {target!r} that can be measured.")
        sampler.set_params(column_kinds={name: kinds[name] for name in X.column_names if name in kinds})
    result = sampler.resample(X, table[target])

    output = Output(sheet, typed, out, reading)
    if annotate:
        rows, steps = result.annotated("\0"), result.details().get("steps")
        sources = np.append(np.arange(len(X)), np.zeros(0, int) if steps is None else steps["source"])
        n_real = len(X)
        added = {prefix + name[1:]: rows[name] for name in rows.column_names if name.startswith("\0")}
    else:
        rows, sources = result.X, result.origin["source"].to_numpy()
        n_real = len(sources) - int(result.origin["synthetic"].sum())
        added = {} if result.sample_weight is None else {f"{prefix}weight": result.sample_weight}
    check_new_names(sheet.names, list(added), file, "--prefix")
    output.gather(sources, rows.select(X.column_names)[n_real:] if n_real < len(sources) else None)
    output.add(added)
    output.write()
    if summary:
        say(in_flags(result.summary().to_string(index=False, float_format="{:,.4g}".format)))
    say(f"{result!r}\nWrote {len(sources):,} rows to {out}" + f", with the columns {', '.join(added)}" * bool(added))


def _resample_partitions(
    frame: Any, folder: Path, out: Path, sampler: "Sampler", target: str, kind: Sequence[str], weight: str
) -> None:
    from gpuimb.cli.dataset import read_kinds
    from gpuimb.cli.sheet import find_column
    from gpuimb.cli.writer import check_new_names
    from gpuimb.distributed import write_parquet

    names = list(frame.columns)
    find = partial(find_column, names=names, where=folder)
    target, kinds = find(target), read_kinds(kind, find)
    if "column_kinds" in sampler.get_params():
        first = next((part for lazy in frame.partitions if len(part := lazy.compute())), None)
        identifiers = [] if first is None else _identifiers(first, [target, *kinds])
        kinds.pop(target, None)
        sampler.set_params(column_kinds=kinds | dict.fromkeys(identifiers, "ignore"))
    result = sampler.resample(frame.drop(columns=target), frame[target])
    vectors = {target: result.y} | ({} if result.sample_weight is None else {weight: result.sample_weight})
    check_new_names(names, list(vectors)[1:], folder, "--prefix")
    joined = result.X.map_partitions(_beside, list(vectors), *vectors.values(), align_dataframes=False)
    write_parquet(joined[[*names, *list(vectors)[1:]]], out)
    say(f"{result!r}\nWrote {joined.npartitions:,} files to {out}")


def _beside(part: Any, names: list[str], *vectors: Any) -> Any:
    """Add columns by position, as index labels repeat from file to file."""
    return part.assign(**{name: vector.array for name, vector in zip(names, vectors, strict=True)})


def _identifiers(table: Any, settled: list[str]) -> list[str]:
    """A row number would count as a distance, and a new row would get a number from between two real ones."""
    from gpuimb.comparison.screening import is_identifier
    from gpuimb.tables import open_table

    opened = open_table(table)
    names = [str(name) for name in opened.names if name not in settled and is_identifier(opened, name)]
    for name in names:
        note(f"  Column {name!r} looks like an identifier, so it is carried along but not measured. See --kind.")
    return names


def _make_sampler(method: str, sampling: Sampling, seed: int, device: str) -> "Sampler":
    from gpuimb.sampling import SAMPLERS

    name = method.lower().replace("-", "_").replace("+", "_")
    if name not in SAMPLERS:
        raise ValueError(f"There is no method {method!r}. The methods are {', '.join(SAMPLERS)}.")
    sampler, options = SAMPLERS[name](), sampling.options()
    known = sampler.get_params()
    if "k_neighbors" in options and "k_neighbors" not in known and "n_neighbors" in known:
        options["n_neighbors"] = options.pop("k_neighbors")
    if unknown := [option for option in options if option not in known]:
        raise ValueError(f"The method {name} takes no {unknown[0]}. Its parameters are {list(known)}.")
    shared: dict[str, Any] = {"random_state": seed, "device": device}
    return sampler.set_params(**{key: value for key, value in shared.items() if key in known} | options)
