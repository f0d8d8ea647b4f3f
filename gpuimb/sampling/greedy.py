"""Wrapper instance selection: keep the parts of the table that make a classifier better."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from gpuimb.arguments import whole_number
from gpuimb.backends import Array, to_host
from gpuimb.backends.counting import bincount
from gpuimb.backends.draws import Draws, host_generator
from gpuimb.backends.threads import thread_count
from gpuimb.progress import progress
from gpuimb.sampling.base import Sampler, parameters
from gpuimb.sampling.combined import SMOTEThen
from gpuimb.sampling.dataset import Dataset, LocalDataset
from gpuimb.sampling.plan import Plan


@parameters
class GreedySelection(Sampler):
    """Cut the rows into stratified subsets, and keep those that improve a classifier.

    It starts from one subset, which holds every class, and merges another whenever a classifier fitted on the union
    scores strictly better on all the rows.

    Parameters
    ----------
    estimator : classifier, optional
        By default a decision tree.
    preprocessing : {"auto", "none", "scale"}
        What the estimator gets, as in `ImbalancedClassifier`.
    scoring : {"auc", "cba", "accuracy"} or scorer, default "auc"
        A scorer is called as `scorer(fitted, X, y)`, with prepared rows and the classes numbered from 0.
    n_subsets : int, default 100
    search : {"one_pass", "best_first"}, default "one_pass"
        Try each subset once, in turn; or try them all and merge the best, until none helps.
    column_kinds, random_state, n_jobs
        As in `SMOTE`.

    Attributes
    ----------
    score_ : float
        On the training rows, so it flatters the selection.

    Examples
    --------
    >>> import gpuimb as gi
    >>> table = gi.make_transactions(2000, random_state=0)
    >>> sampler = gi.GreedySelection(n_subsets=10, random_state=0)
    >>> X, y = sampler.fit_resample(table.drop(columns="fraud"), table["fraud"])
    >>> sorted(set(y))
    [0, 1]
    """

    estimator: Any = None
    preprocessing: str = "auto"
    scoring: Any = "auc"
    n_subsets: int = 100
    search: str = "one_pass"
    column_kinds: Any = None
    random_state: Any = None
    n_jobs: int | None = None

    _distributed = False

    def _plan(self, data: Dataset, targets: dict[int, int], draws: Draws) -> Plan:
        return self.select(data, Plan.keeping_all(data.xp, data.n_rows), draws)

    def select(self, data: Dataset, first: Plan, draws: Draws) -> Plan:
        # For the package's own use: select among the rows that an earlier plan leaves.
        from gpuimb.models.concurrency import run_fits
        from gpuimb.models.scoring import SCORINGS
        from gpuimb.models.splits import stratified_folds

        assert isinstance(data, LocalDataset)
        scoring = self.scoring if callable(self.scoring) else self._choice("scoring", *SCORINGS)
        one_pass = self._choice("search", "one_pass", "best_first") == "one_pass"
        codes = to_host(data.labels.codes[first.sources])
        n_subsets = min(whole_number(self.n_subsets, "n_subsets", 2), int(np.bincount(codes).max()))
        subset = stratified_folds(codes, np.ones(n_subsets), host_generator(draws.seed))
        subset = data.backend.asarray(subset)
        score_rows = self._scorer(data, first, scoring, draws.seed)

        def members(subsets: list[int]) -> Array:
            return data.backend.asarray(np.isin(np.arange(n_subsets), subsets))[subset]

        def score(subsets: list[int]) -> float:
            return score_rows(data.xp.flatnonzero(members(subsets)))

        def try_merging(candidate: int) -> None:
            scores[candidate] = score([*chosen, candidate])

        chosen, untried = [0], list(range(1, n_subsets))
        best = score(chosen)
        scores: dict[int, float] = {}
        trials = [(0, best, True)]
        with progress("Selecting rows", n_subsets - 1, "subsets") as advance:
            while untried:
                contenders = untried[:1] if one_pass else untried
                run_fits(try_merging, contenders, thread_count(None))
                candidate = max(contenders, key=scores.__getitem__)
                merged = scores[candidate] > best
                trials.append((candidate, scores[candidate], merged))
                untried.remove(candidate)
                advance(1)
                if merged:
                    best = scores[candidate]
                    chosen.append(candidate)
                elif not one_pass:
                    break
        rows = first.output_rows
        counts = bincount(rows[members(chosen)], minlength=len(first.counts)).astype(np.int32)
        details = first.details | {
            "subsets": {"row": rows, "subset": subset},
            "trials": dict(zip(("subset", "score", "merged"), map(np.array, zip(*trials, strict=True)), strict=True)),
        }
        return Plan(counts, first.synthetic, details=details, fitted={"score_": best})

    def _scorer(self, data: LocalDataset, first: Plan, scoring: Any, seed: int) -> Callable[[Array], float]:
        """A function that fits the estimator on some rows that `first` leaves, and scores it on all real ones."""
        from sklearn.tree import DecisionTreeClassifier

        from gpuimb.models.fitting import fit_model
        from gpuimb.models.folds import PreparedFold
        from gpuimb.models.model import Model
        from gpuimb.models.scoring import score_model, with_numbered_classes
        from gpuimb.sampling.training import carry_out, labelled_rows

        if self.estimator is None:
            model = Model(DecisionTreeClassifier(), "target_encoded")
        else:
            model = Model.read(self.estimator, self.preprocessing, needs_scores=scoring == "auc")
        real = labelled_rows(data, model)
        if callable(scoring):
            model, labels = with_numbered_classes(model, real.labels)
            real = replace(real, labels=labels)
        # New rows may be learned from, but only real ones are scored.
        training = PreparedFold.of(real, held=real).resampled(carry_out(first, data, real)).training_set(model)
        scored = training.X if first.keeps_rows else training.preprocessor.transform(real.rows)

        def score(positions: Array) -> float:
            fitted = fit_model(model, training.take(positions), seed)
            return score_model(fitted, scored, real.labels, real.weights, scoring)

        return score


@parameters
class HybridSMOTE(SMOTEThen):
    """SMOTE, then greedy selection among the real and new rows, scored on the real rows alone.

    Parameters
    ----------
    estimator, preprocessing, scoring, n_subsets, search
        As in `GreedySelection`.
    smote : SMOTE, optional
        The first step, or a variant of it. It may undersample too, as `SMOTE(over=200, under=200)` does: selection is
        then among the rows that it leaves, and is still scored on every real row.
    sampling_strategy, k_neighbors, random_state, metric, column_kinds, column_weights, missing, device, n_jobs
        As in `SMOTE`.

    Attributes
    ----------
    score_ : float
        As in `GreedySelection`.

    Examples
    --------
    >>> import gpuimb as gi
    >>> table = gi.make_transactions(2000, random_state=0)
    >>> sampler = gi.HybridSMOTE(n_subsets=10, random_state=0)
    >>> X, y = sampler.fit_resample(table.drop(columns="fraud"), table["fraud"])
    >>> float(y.mean())
    0.5
    """

    estimator: Any = None
    preprocessing: str = "auto"
    scoring: Any = "auc"
    n_subsets: int = 100
    search: str = "one_pass"

    _distributed = False
    _fits_models = True

    def _plan(self, data: Dataset, targets: dict[int, int], draws: Draws) -> Plan:
        names = ("estimator", "preprocessing", "scoring", "n_subsets", "search")
        selection = GreedySelection(**{name: getattr(self, name) for name in names})
        return selection.select(data, self._plan_smote(data, targets, draws), draws)
