"""Instance hardness: keep the rows that a classifier finds easiest (Smith, Martinez and Giraud-Carrier, 2014)."""

from typing import Any

import numpy as np

from gpuimb.arguments import whole_number
from gpuimb.backends import Array, to_host
from gpuimb.backends.draws import Draws, host_generator
from gpuimb.backends.threads import thread_count
from gpuimb.errors import InputError, InputTypeError, Parameter, Technique
from gpuimb.progress import progress
from gpuimb.sampling.base import Sampler, parameters
from gpuimb.sampling.dataset import Dataset, LocalDataset
from gpuimb.sampling.nearmiss import least_scored
from gpuimb.sampling.plan import Plan
from gpuimb.sampling.strategy import UNDER


@parameters
class InstanceHardnessThreshold(Sampler):
    """Undersample to the rows whose own class a classifier finds most probable, out of fold.

    Counts are exact: rows that tie at the threshold are taken in a fixed, pseudo-random order.

    Parameters
    ----------
    estimator : classifier or str, optional
        It needs `predict_proba`. By default, the built-in "random_forest".
    preprocessing : {"auto", "none", "scale"}
        What the estimator gets, as in `ImbalancedClassifier`.
    sampling_strategy : str, float, dict or callable, default "auto"
        How many to keep; "auto" cuts every class to the size of the smallest.
    cv : int, default 5
        How many stratified folds. They are fitted side by side.
    column_kinds, random_state, n_jobs
        As in `SMOTE`.

    Attributes
    ----------
    estimator_ : classifier
        An unfitted copy of the one that judged the rows.

    Examples
    --------
    >>> import gpuimb as gi
    >>> table = gi.make_transactions(1000, fraud_rate=0.1, random_state=0)
    >>> sampler = gi.InstanceHardnessThreshold(cv=2, random_state=0)
    >>> X, y = sampler.fit_resample(table.drop(columns="fraud"), table["fraud"])
    >>> float(y.mean())
    0.5
    """

    estimator: Any = None
    preprocessing: str = "auto"
    sampling_strategy: Any = "auto"
    cv: int = 5
    column_kinds: Any = None
    random_state: Any = None
    n_jobs: int | None = None

    _sampling_type = UNDER
    _distributed = False

    def _plan(self, data: Dataset, targets: dict[int, int], draws: Draws) -> Plan:
        assert isinstance(data, LocalDataset)
        probability, estimator = self._own_class_probability(data, draws.seed)
        counts = data.xp.ones(data.n_rows, dtype=np.int32)
        for code, count in targets.items():
            members = data.members(code)
            counts[members] = 0
            counts[least_scored(data, members, -probability[members], count)] = 1
        hardness = {"row": data.xp.arange(data.n_rows), "hardness": 1 - probability}
        return Plan(counts, details={"hardness": hardness}, fitted={"estimator_": estimator})

    def _own_class_probability(self, data: LocalDataset, seed: int) -> tuple[Array, Any]:
        """Each row's, from the fold that held it out; and an unfitted copy of the estimator."""
        from gpuimb.models.concurrency import run_fits
        from gpuimb.models.estimators import clone_with
        from gpuimb.models.fitting import fit_model
        from gpuimb.models.folds import PreparedFold
        from gpuimb.models.model import Model
        from gpuimb.models.own_estimator import score_columns
        from gpuimb.models.splits import hold_out
        from gpuimb.sampling.training import labelled_rows

        xp = data.xp
        cv = whole_number(self.cv, "cv", 2)
        given = "random_forest" if self.estimator is None else self.estimator
        model = Model.read(given, self.preprocessing) if isinstance(given, str) or hasattr(given, "fit") else None
        if model is None or not model.has_probabilities:
            raise InputTypeError(Parameter("estimator"), f" needs predict_proba, which {self.estimator!r} lacks.")
        if data.labels.counts.min() < 2:
            raise InputError(
                f"Class {data.labels.name_of(data.rarest)!r} has 1 row, so the fold that holds it out cannot learn "
                "the class. Use ",
                Technique("RandomUnderSampler"),
                ".",
            )
        rows = labelled_rows(data, model)
        splits = hold_out(np.arange(data.n_rows), to_host(data.labels.codes), cv, host_generator(seed))
        splits = [split for split in splits if len(split.held)]
        own_column = data.backend.asarray(score_columns(rows.labels))[data.labels.codes]
        probability = xp.empty(data.n_rows)
        estimators = {}

        def judge(i: int) -> None:
            fold = PreparedFold.from_split(rows, splits[i])
            assert fold.held is not None
            fitted = fit_model(model, fold.training_set(model), seed, n_folds=len(splits))
            scores = data.backend.asarray(fitted.scores(fold.held.rows, as_margins=False))
            if scores.shape[1] == 1:
                scores = xp.concatenate([1 - scores, scores], axis=1)
            held = data.backend.asarray(splits[i].held)
            probability[held] = scores[xp.arange(len(held)), own_column[held]]
            estimators[i] = clone_with(fitted.estimator)

        with progress("Measuring hardness", len(splits), "folds") as advance:
            run_fits(judge, range(len(splits)), thread_count(None), lambda _: advance(1))
        return probability, estimators[0]
