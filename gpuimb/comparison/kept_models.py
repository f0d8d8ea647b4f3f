"""The model that a comparison keeps of each fit."""

from collections.abc import Iterator

from gpuimb.comparison.fitting import Key, representative
from gpuimb.comparison.problem import Problem, Study
from gpuimb.comparison.summary import Results
from gpuimb.evaluation.goal import Goal
from gpuimb.models.expectations import Populations
from gpuimb.models.splits import read_time
from gpuimb.models.trained import TrainedModel


def kept_models(problem: Problem, study: Study, results: Results) -> Iterator[tuple[Key, TrainedModel]]:
    """Each expects of later rows what it did on its test rows."""
    data = study.data
    binary_rule = problem.rule(study) if data.labels.positives else None
    time = None if problem.scheme.time is None else read_time(study.table, problem.scheme.time)
    populations = Populations(data, data.groups, time, study.goal if isinstance(study.goal, Goal) else None)
    for key in results.fitted:
        fold = representative(results.outcomes[key])
        kept = results.outcomes[key][fold]
        assert kept.ensemble is not None
        assert kept.predictions is not None
        figures = kept.figures
        ends = (figures["threshold_low"], figures["threshold_high"]) if "threshold_low" in figures else None
        rule = binary_rule or kept.rule
        trained = TrainedModel.of(kept.ensemble, data.labels, figures.get("threshold"), study.facts, rule, ends)
        test = results.folds[fold].test
        # Of several folds, only the test rows' predictions were kept.
        on_test = kept.predictions if len(results.folds) > 1 else results.on_test(key)
        yield key, populations.expected_by(trained, test, on_test.probabilities.reshape(len(test), -1))
