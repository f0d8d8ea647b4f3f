import numpy as np
import pytest
from sklearn.metrics import average_precision_score, balanced_accuracy_score

from benchmarks.class_coverage import MEASURES, Population, true_differences
from gpuimb.evaluation.class_differences import ClassSample
from gpuimb.evaluation.class_rule import class_measure


def test_a_rows_influence_is_what_leaving_it_out_changes():
    random = np.random.default_rng(0)
    codes = random.choice(3, 600, p=[0.6, 0.3, 0.1])
    scores = (random.normal(size=(600, 3)) + 1.5 * np.eye(3)[codes]).round(1)
    weights = random.uniform(0.5, 1.5, 600)
    actions = scores.argmax(axis=1)
    sample = ClassSample(codes, 3, weights)
    pairs = {
        sample.average_precision(scores): lambda w: average_precision_score(np.eye(3)[codes], scores, sample_weight=w),
        sample.of_confusion("", lambda stack: class_measure("balanced_accuracy", stack), actions, 3): lambda w: (
            balanced_accuracy_score(codes, actions, sample_weight=w)
        ),
    }
    for found, measure in pairs.items():
        assert found.estimate == pytest.approx(measure(weights))
        changes = [found.estimate - measure(weights * (np.arange(600) != row)) for row in range(30)]
        np.testing.assert_allclose(found.influence[:30], changes, rtol=0.1, atol=1e-5)


@pytest.mark.parametrize(("sizes", "grouped"), [((200, 100, 40), False), ((200, 40, 3), False), ((60, 25, 10), True)])
def test_intervals_hold_the_true_difference(sizes, grouped):
    separations = (3, 2)
    truth = true_differences(sizes, separations, times=100)
    population = Population(sizes, grouped)
    runs = [population.models(separations) for _ in range(80)]
    for name in MEASURES:
        found = [population.measure(name, ours).minus(population.measure(name, theirs)) for ours, theirs in runs]
        assert np.mean([own.low <= truth[name] <= own.high for own in found]) >= 0.88, name
        if min(sizes) >= 40:
            assert np.mean([own.significant for own in found]) >= 0.8, name
