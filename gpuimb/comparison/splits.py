"""Dividing a table's rows into train, validation and test, once or several times."""

import reprlib
from collections.abc import Hashable
from dataclasses import dataclass
from numbers import Integral, Real
from typing import Any, NamedTuple

import numpy as np

from gpuimb.backends import to_host
from gpuimb.classifier.holdout import ENOUGH_POSITIVES, N_FOLDS, Part, deal, hold_out
from gpuimb.classifier.inputs import read_groups
from gpuimb.evaluation.findings import SPLITS, split_named
from gpuimb.tables import Table

TRAIN, VALIDATION, TEST = range(3)
PROPORTIONS = (0.6, 0.2, 0.2)
MAX_FOLDS = 1_000
_LEAST_ROWS = {"train": 3, "validation": 2, "test": 2}
_CODES: dict[Any, int] = {key: code for code, name in enumerate(SPLITS) for key in (name, code)}


class Fold(NamedTuple):
    """Each row's split, and the parts that models are fitted on: one, or several if choices are made out of fold."""

    split: np.ndarray
    parts: list[Part]

    @property
    def held(self) -> np.ndarray:
        return np.concatenate([part.held for part in self.parts])

    @property
    def test(self) -> np.ndarray:
        return np.flatnonzero(self.split == TEST)


@dataclass(frozen=True)
class Splitting:
    """How to divide the rows, as `compare` was told."""

    split: Any
    group: Hashable | None
    time: Hashable | None
    folds: int | None
    repeats: int
    out_of_fold: bool | None

    def __post_init__(self) -> None:
        if self.folds is not None and not (isinstance(self.folds, Integral) and self.folds >= 2):
            raise ValueError(f"folds must be a whole number of at least 2, not {self.folds!r}.")
        if not (isinstance(self.repeats, Integral) and self.repeats >= 1):
            raise ValueError(f"repeats must be a whole number of at least 1, not {self.repeats!r}.")
        if (count := (self.folds or 1) * self.repeats) > MAX_FOLDS:
            raise ValueError(f"folds and repeats make {count:,} splits, and the limit is {MAX_FOLDS:,}.")
        if len(self.columns) > 1:
            raise ValueError("Give only one of a split column, group= and time=.")
        if self._is_fixed and count > 1:
            raise ValueError(f"Column {self.columns[0]!r} gives just one split, so it takes no folds= or repeats=.")
        if self._column is None:
            shares = list(self.split) if hasattr(self.split, "__iter__") and len(self.split) == 3 else []
            numbers = bool(shares) and all(isinstance(share, Real) and share >= 0 for share in shares)
            if not (numbers and shares[TRAIN] and shares[TEST] and np.isclose(sum(shares), [1, 100], rtol=0.011).any()):
                raise ValueError(
                    "split must be the name of a column, or the shares of train, validation and test, which add up to "
                    f"1, such as {PROPORTIONS}. It is {reprlib.repr(self.split)}."
                )

    @property
    def _column(self) -> Any:
        return self.split if isinstance(self.split, str | Integral) else None

    @property
    def _is_fixed(self) -> bool:
        return self._column is not None or self.time is not None

    @property
    def _shares(self) -> np.ndarray:
        shares = np.array(self.split if self._column is None else PROPORTIONS, dtype=float)
        return shares / shares.sum()

    @property
    def columns(self) -> list[Hashable]:
        """The columns that the split is read from. They are not predictors."""
        return [name for name in (self._column, self.group, self.time) if name is not None]

    def __str__(self) -> str:
        if self._column is not None:
            return f"by column {self._column!r}"
        size = f"{self.folds}-fold" if self.folds else "/".join(f"{100 * share:.3g}" for share in self._shares)
        by = f"in order of {self.time!r}" if self.time is not None else "stratified"
        by += "" if self.group is None else f", keeping each {self.group!r} together"
        return f"{size}, {by}" + f", {self.repeats} repeats" * (self.repeats > 1)

    def divide(self, table: Table, truth: np.ndarray, classes: list[Any], seed: int) -> list[Fold]:
        """Every fold, each checked for enough rows of both classes."""
        random, codes, shares = np.random.default_rng(seed), truth.astype(np.int64), self._shares
        groups = None
        if self.group is not None:
            groups = read_groups(table.column(self.group), f"Column {self.group!r}", table.n_rows)

        def with_validation(split: np.ndarray) -> np.ndarray:
            """Carve validation rows out of the training rows."""
            if shares[VALIDATION]:
                share = float(shares[VALIDATION] / shares[:TEST].sum())
                split[hold_out(np.flatnonzero(split == TRAIN), codes, share, random, groups)[0].held] = VALIDATION
            return split

        fixed = self._is_fixed
        if self._column is not None:
            splits = [_from_column(table, self._column)]
            fixed = bool((splits[0] == VALIDATION).any())
            splits = splits if fixed else [with_validation(splits[0])]
        elif self.time is not None:
            splits = [_in_time(table, self.time, shares)]
        else:
            sizes = np.ones(self.folds) if self.folds else np.array([shares[TEST], 1 - shares[TEST]])
            lots = (deal(codes, sizes, random, groups) for _ in range(self.repeats))
            tests = (lot == k for lot in lots for k in range(self.folds or 1))
            splits = [with_validation(np.where(test, TEST, TRAIN).astype(np.int8)) for test in tests]

        pooled = self.out_of_fold
        if pooled is None:
            # A user's own validation rows are never trained on, nor is the future.
            few = min(np.bincount(codes[split == VALIDATION], minlength=2).min() for split in splits) < ENOUGH_POSITIVES
            pooled = few and not fixed
        folds = []
        for i, split in enumerate(splits):
            parts = [Part(np.flatnonzero(split == TRAIN), np.flatnonzero(split == VALIDATION))]
            parts = hold_out(np.flatnonzero(split != TEST), codes, N_FOLDS, random, groups) if pooled else parts
            folds.append(Fold(split, parts))
            self._check(folds[-1], codes, classes, f" of fold {i}" * (len(splits) > 1))
        return folds

    def _check(self, fold: Fold, codes: np.ndarray, classes: list[Any], where: str) -> None:
        sides = [("test", fold.test), ("validation", fold.held), *(("train", part.train) for part in fold.parts)]
        if not all(len(part.held) for part in fold.parts):
            sides.append(("validation", fold.held[:0]))
        for name, rows in sides:
            counts = np.bincount(codes[rows], minlength=2)
            code = int(counts[1] <= counts[0])
            if counts[code] < _LEAST_ROWS[name]:
                raise ValueError(
                    f"Class {classes[code]!r} has {(codes == code).sum():,} rows, and the split ({self}) leaves "
                    f"{counts[code]} of them in the {name} rows{where}, which need at least {_LEAST_ROWS[name]}. "
                    "Use more rows of that class, or another split."
                )


def _from_column(table: Table, name: Hashable) -> np.ndarray:
    codes, levels = table.factors(table.position(name))
    keys = [split_named(key) if isinstance(key, str) else key for key in levels.keys]
    codes = to_host(codes)
    split = np.array([*(_CODES.get(key, -1) for key in keys), -1], dtype=np.int8)[codes]
    if (strays := np.flatnonzero(split < 0)).size:
        found = "a missing value" if codes[strays[0]] < 0 else repr(levels.keys[codes[strays[0]]])
        raise ValueError(
            f"The split column {name!r} holds {found} at position {strays[0]}. "
            f"Each row needs one of {', '.join(SPLITS)} (or 0, 1, 2)."
        )
    for code in (TRAIN, TEST):
        if not (split == code).any():
            raise ValueError(
                f"The split column {name!r} has no {SPLITS[code]} rows. Mark them {SPLITS[code]!r} or {code}."
            )
    return split


def _in_time(table: Table, name: Hashable, shares: np.ndarray) -> np.ndarray:
    """The earliest rows train and the latest test. Rows of one moment stay together."""
    j = table.position(name)
    if table.storage(j) not in ("time", "number", "ordered"):
        raise TypeError(f"The time column {name!r} holds {table.storage(j)} values. Convert it to dates or numbers.")
    order = to_host(table.factors(j).codes)
    if (gaps := np.flatnonzero(order < 0)).size:
        raise ValueError(f"The time column {name!r} is missing in {len(gaps):,} rows, first at position {gaps[0]}.")
    starts = np.sort(order)[np.minimum(np.rint(np.cumsum(shares[:TEST]) * len(order)).astype(int), len(order) - 1)]
    return np.searchsorted(starts, order, side="right").astype(np.int8)
