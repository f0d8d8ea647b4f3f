"""Wrapper instance selection: keep the parts of the table that make a classifier better."""

from typing import Any

import numpy as np

from gpuimb.arguments import whole_number
from gpuimb.backends import Array
from gpuimb.backends.draws import Draws
from gpuimb.backends.threads import run_tasks, thread_count
from gpuimb.progress import progress
from gpuimb.sampling.base import Sampler, parameters
from gpuimb.sampling.combined import SMOTEThen
from gpuimb.sampling.dataset import Dataset, LocalDataset
from gpuimb.sampling.plan import Plan


def deal(data: Dataset, n_subsets: int, draws: Draws) -> Array:
    """Each row's subset. Every class is shuffled and dealt from the first subset on, so that one holds them all."""
    subset = data.xp.empty(data.n_rows, dtype=np.int64)
    for code in range(len(data.labels.counts)):
        members = data.members(code)
        shuffled = members[data.xp.argsort(draws.for_class(members).bits(members))]
        subset[shuffled] = data.xp.arange(len(members)) % n_subsets
    return subset


@parameters
class GreedySelection(Sampler):
    """Cut the rows into stratified subsets, and keep those that improve a classifier.

    It starts from one subset, which holds every class, and merges another whenever a classifier fitted on the union
    scores strictly better on all the rows.

    Parameters
    ----------
    estimator : classifier, optional
        By default a decision tree. Text, dates and gaps are prepared for it as in `ImbalancedClassifier`.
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
    scoring: Any = "auc"
    n_subsets: int = 100
    search: str = "one_pass"
    column_kinds: Any = None
    random_state: Any = None
    n_jobs: int | None = None

    _distributed = False

    def _plan(self, data: Dataset, targets: dict[int, int], draws: Draws) -> Plan:
        from sklearn.tree import DecisionTreeClassifier

        from gpuimb.sampling.learner import SCORINGS, Learner

        assert isinstance(data, LocalDataset)
        scoring = self.scoring if callable(self.scoring) else self._choice("scoring", *SCORINGS)
        one_pass = self._choice("search", "one_pass", "best_first") == "one_pass"
        n_subsets = min(whole_number(self.n_subsets, "n_subsets", 2), int(data.labels.counts.max()))
        real, first = data.grown_from or (data, Plan.keeping_all(data.xp, data.n_rows))
        learner = Learner(DecisionTreeClassifier() if self.estimator is None else self.estimator, real, draws.seed)
        weights = None if real.weights is None else real.weights[first.sources]
        rows = learner.prepare(real.build(first), data.labels.codes, weights)
        # New rows may be learned from, but only real ones judge.
        judges, subset = rows.take(data.xp.arange(real.n_rows)), deal(data, n_subsets, draws)

        def members(subsets: list[int]) -> Array:
            return data.backend.asarray(np.isin(np.arange(n_subsets), subsets))[subset]

        def score(subsets: list[int]) -> float:
            return learner.score(learner.fit(rows.take(data.xp.flatnonzero(members(subsets)))), judges, scoring)

        def try_merging(candidate: int) -> None:
            scores[candidate] = score([*chosen, candidate])

        chosen, best, untried = [0], score([0]), list(range(1, n_subsets))
        scores, trials = dict[int, float](), [(0, best, True)]
        with progress("Selecting rows", n_subsets - 1, "subsets") as advance:
            while untried:
                contenders = untried[:1] if one_pass else untried
                run_tasks(try_merging, contenders, thread_count(None))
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
        details = {
            "subsets": {"row": data.xp.arange(data.n_rows), "subset": subset},
            "trials": dict(zip(("subset", "score", "merged"), map(np.array, zip(*trials, strict=True)), strict=True)),
        }
        return Plan(members(chosen).astype(np.int32), details=details, fitted={"score_": best})


@parameters
class HybridSMOTE(SMOTEThen):
    """SMOTE, then greedy selection among the real and new rows, scored on the real rows alone.

    Parameters
    ----------
    estimator, scoring, n_subsets, search
        As in `GreedySelection`.
    smote, sampling_strategy, k_neighbors, random_state, metric, column_kinds, column_weights, missing, device, n_jobs
        As in `SMOTETomek`.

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
    scoring: Any = "auc"
    n_subsets: int = 100
    search: str = "one_pass"

    _distributed = False

    def _second(self) -> Sampler:
        names = ("estimator", "scoring", "n_subsets", "search")
        return GreedySelection(**{name: getattr(self, name) for name in names})
