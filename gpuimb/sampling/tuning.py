"""Choose how much to oversample, and from how many neighbours, by cross-validation."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import product
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone

from gpuimb.arguments import whole_number
from gpuimb.backends import to_host
from gpuimb.backends.draws import Draws, host_generator
from gpuimb.backends.threads import thread_count
from gpuimb.errors import InputError, Parameter
from gpuimb.models.concurrency import run_fits
from gpuimb.models.copies import find_copies_among
from gpuimb.models.fitting import fit_model
from gpuimb.models.folds import PreparedFold
from gpuimb.models.groups import join_groups, read_groups
from gpuimb.models.model import Model
from gpuimb.models.rows import LabelledRows, Rows, encode_table
from gpuimb.models.scoring import score_model
from gpuimb.models.splits import hold_out
from gpuimb.progress import progress
from gpuimb.sampling.base import Sampler
from gpuimb.sampling.combined import SMOTEThen
from gpuimb.sampling.dataset import LocalDataset
from gpuimb.sampling.inputs import open_inputs
from gpuimb.sampling.smote import Interpolator
from gpuimb.sampling.strategy import Percent
from gpuimb.sampling.training import carry_out, dataset_of


@dataclass(frozen=True)
class Tuning:
    """What `tune_sampler` found.

    Attributes
    ----------
    table : pandas.DataFrame
        A row per amount and k: the mean and standard deviation over the folds of AUC and accuracy, and whether its
        mean AUC is `level` with the best, that is, within one standard error of it.
    amount, k_neighbors
        The smallest amount that is level with the best, and the best k for that amount.
    sampler
        An unfitted copy of the sampler with those settings.
    """

    table: pd.DataFrame
    amount: float
    k_neighbors: int
    sampler: Sampler

    def __repr__(self) -> str:
        chosen = f"Chosen: {self.amount:g}% new rows, from {self.k_neighbors} neighbours"
        return f"{chosen}\n{self.table.to_string(index=False, float_format='{:.4f}'.format)}"


def _with_settings(sampler: Sampler, amount: float, k: int) -> Sampler:
    tuned = clone(sampler)
    first = getattr(tuned, "smote", None) or tuned
    settings = {"sampling_strategy": Percent(amount), getattr(first, "_k_parameter", "k_neighbors"): k}
    # With no new rows, `under` would keep none of the others.
    cleared = ["over", "replications"] if amount else ["over", "replications", "under"]
    first.set_params(**settings, **{name: None for name in cleared if hasattr(first, name)})
    return tuned


def tune_sampler(
    sampler: Sampler,
    estimator: Any,
    X: Any,
    y: Any,
    *,
    amounts: Sequence[float] = range(100, 1001, 100),
    k_neighbors: Sequence[int] = (3, 5, 7),
    cv: int = 10,
    groups: Any = None,
    preprocessing: str = "auto",
    sample_weight: Any = None,
    random_state: Any = 0,
    n_jobs: int | None = None,
) -> Tuning:
    """Choose the amount of oversampling, and k, by stratified cross-validation.

    Each fold's training rows are resampled on their own, from one neighbour search, and its other rows are scored.

    Parameters
    ----------
    sampler : SMOTE, or a sampler built on it
    estimator : classifier
    X, y, sample_weight
        As in `resample`.
    amounts : list of float, default 100 to 1000
        New rows as a percentage of the real ones, in every class but the largest. Include 0 to try none.
    k_neighbors : list of int, default (3, 5, 7)
    cv : int, default 10
    groups : vector, optional
        Rows with the same value, such as a customer's, stay in one fold. Copies of a row do so in any case.
    preprocessing : {"auto", "none", "scale"}
        What the estimator gets, as in `ImbalancedClassifier`.
    random_state : int, RandomState or Generator, default 0
        Seeds the folds, and the sampler and estimator if they have no seeds of their own.
    n_jobs : int, optional
        Folds at a time. The default is one for each core.

    Examples
    --------
    >>> import gpuimb as gi
    >>> from sklearn.naive_bayes import GaussianNB
    >>> table = gi.make_transactions(2000, random_state=0)
    >>> X, y = table.drop(columns="fraud"), table["fraud"]
    >>> tuning = gi.tune_sampler(gi.SMOTE(), GaussianNB(), X, y, amounts=[100, 500], k_neighbors=[5], cv=3)
    >>> tuning.table.columns.tolist()
    ['amount', 'k_neighbors', 'auc_mean', 'auc_std', 'accuracy_mean', 'accuracy_std', 'level']
    """
    if not isinstance(sampler, Interpolator | SMOTEThen):
        raise TypeError(f"tune_sampler takes SMOTE or a sampler built on it, not {sampler!r}.")
    ks = sorted({whole_number(k, "k_neighbors") for k in np.atleast_1d(k_neighbors)})
    grid = list(product(sorted({Percent(amount).percent for amount in np.atleast_1d(amounts).tolist()}), ks))
    if not grid:
        raise ValueError("amounts and k_neighbors each need at least one value.")
    kinds, distance = sampler.shared_column_kinds(), sampler.distance_settings()
    data = open_inputs(X, y, sample_weight, kinds, distance, "tune_sampler").data
    assert isinstance(data, LocalDataset)
    model = Model.read(estimator, preprocessing)
    labels = data.labels.with_positive(None, "y") if len(data.labels.classes) == 2 else data.labels
    groups = None if groups is None else read_groups(groups, "groups", data.n_rows)
    rows = encode_table(data.table, kinds) if data.sparse_table is None else Rows.of(data.table, None)
    whole = LabelledRows(rows, labels, data.weights, groups)
    draws = Draws.seeded(random_state)
    codes = to_host(labels.codes)
    copies = find_copies_among(whole.rows, codes)
    together = join_groups(groups, copies)
    splits = hold_out(np.arange(len(codes)), codes, whole_number(cv, "cv", 2), host_generator(draws.seed), together)
    in_every_fold = np.all([labels.take(split.held).counts > 0 for split in splits], axis=0)
    if not in_every_fold.all():
        code = int(in_every_fold.argmin())
        found = f"{labels.counts[code]} rows"
        if together is not None and groups is not None:
            found += f" in {len(np.unique(together[codes == code]))} groups"
        elif copies is not None:
            found += ", copies included"
        raise InputError(f"Class {labels.name_of(code)!r} has {found}, too few for ", Parameter("cv", cv), " folds.")
    scores = np.empty((len(grid), 2, cv))

    def run_fold(i: int) -> Iterator[None]:
        fold = PreparedFold.from_split(whole, splits[i])
        train, held = dataset_of(fold.train, sampler, kinds), fold.held
        assert held is not None
        # From the largest k down: the first search then serves all the rest.
        for place in reversed(range(len(grid))):
            plan = _with_settings(sampler, *grid[place]).plan(train, None, draws.fork(i))
            fitted = fit_model(
                model, fold.resampled(carry_out(plan, train, fold.train)).training_set(model), draws.seed
            )
            X = fitted.preprocessor.transform(held.rows)
            scores[place, :, i] = [score_model(fitted, X, held.labels, held.weights, s) for s in ("auc", "accuracy")]
            yield

    with progress("Tuning", cv, "folds") as advance:
        run_fits(run_fold, range(cv), thread_count(n_jobs), lambda _: advance(1))
    table = pd.DataFrame(grid, columns=["amount", "k_neighbors"])
    for j, name in enumerate(["auc", "accuracy"]):
        table[f"{name}_mean"], table[f"{name}_std"] = scores[:, j].mean(axis=1), scores[:, j].std(axis=1, ddof=1)
    top = table.loc[table["auc_mean"].idxmax()]
    table["level"] = table["auc_mean"] >= top["auc_mean"] - top["auc_std"] / np.sqrt(cv)
    amount, k = grid[table[table["level"]].sort_values(["amount", "auc_mean"], ascending=[True, False]).index[0]]
    return Tuning(table, amount, k, _with_settings(sampler, amount, k))
