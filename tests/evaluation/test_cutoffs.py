import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import gpuimb as gi
from gpuimb.backends import to_host
from gpuimb.evaluation import MEASURES, Measure
from tests.evaluation import reference
from tests.evaluation.reference import on, samples

CRITERIA = {name: measure.direction for name, measure in MEASURES.items() if measure.direction} | {"f2": 1}
SHARES = st.sampled_from([0.25, 0.5, 0.7, 1])
LIMITS = st.fixed_dictionaries(
    {},
    optional={
        "min_recall": SHARES,
        "min_precision": SHARES,
        "min_specificity": SHARES,
        "max_flagged": st.integers(0, 30),
        "max_share_flagged": SHARES,
    },
)


def allowed(row, limits):
    return all(
        row[name[4:]] >= limit - 1e-12 if name.startswith("min") else row[name[4:]] <= limit + 1e-12
        for name, limit in limits.items()
    )


@given(samples())
def test_every_criterion_finds_the_highest_best_of_all_cutoffs(backend, sample):
    y, score, weights = sample
    s, thresholds = gi.sweep(*on(backend, y, score), True, *on(backend, weights)), reference.candidates(score, weights)
    rows = [reference.outcome(y, score, t, weights) for t in thresholds]
    for name, direction in CRITERIA.items():
        assert s.best(name).threshold == thresholds[reference.first_best([direction * r[name] for r in rows])], name


@given(samples(), LIMITS)
def test_constraints_are_met_or_refused(backend, sample, limits):
    y, score, weights = sample
    s, thresholds = gi.sweep(*on(backend, y, score), True, *on(backend, weights)), reference.candidates(score, weights)
    rows = [reference.outcome(y, score, t, weights) for t in thresholds]
    for name in ("errors", "mcc", "f1", "youden", "top_left", "recall", "ks"):
        merits = [CRITERIA[name] * r[name] if allowed(r, limits) else -np.inf for r in rows]
        if max(merits) == -np.inf:
            with pytest.raises(ValueError, match=r"No cutoff meets .* (highest|lowest) \w+ is"):
                s.best(name, **limits)
        else:
            assert s.best(name, **limits).threshold == thresholds[reference.first_best(merits)], name


@given(samples())
def test_a_strict_cutoff_flags_the_same_rows(backend, sample):
    y, score, _ = sample
    s, costs = gi.sweep(*on(backend, y, score), True), gi.Costs(fp=1, fn=np.arange(len(y)))
    for criterion in ("youden", "errors", "recall", costs):
        usual, strict = s.best(criterion, costs=costs), s.best(criterion, costs=costs, strict=True)
        assert strict.threshold in [*score.tolist(), -np.inf]
        assert (strict.tp, strict.fp, strict.cost) == (usual.tp, usual.fp, usual.cost)
        assert to_host(strict.flag(score)).tolist() == to_host(usual.flag(score)).tolist()


def test_rounding_does_not_break_a_tie():
    y = [0] * 2 + [1] * 7 + [0] + [1] + [0] * 7 + [1] * 2  # J is 0.7 - 0.2 and then 0.8 - 0.3.
    assert 0.8 - 0.3 > 0.7 - 0.2
    assert gi.sweep(y, -np.arange(20), pos_label=1).best("youden").tp == 7


def test_an_unmet_constraint_gives_the_best_that_can_be_had():
    s = gi.sweep([0, 1, 0, 0, 1], [5, 4, 3, 2, 1])
    with pytest.raises(ValueError, match=r"min_precision=0.9. The highest precision is 0.5, at threshold 4.0"):
        s.best("f1", min_precision=0.9)
    with pytest.raises(ValueError, match=r"With max_flagged=3, the highest recall is 0.5.*lowest flagged is 5"):
        s.best("f1", min_recall=1, max_flagged=3)


def test_a_measure_of_ones_own_is_searched_over_every_cutoff():
    near_three = Measure("near_three", -1, lambda c: abs(c.tp + c.fp - 3))
    assert gi.sweep([0, 1, 0, 0, 1], [5, 4, 3, 2, 1]).best(near_three).threshold == 3


@pytest.mark.parametrize(
    ("criterion", "limits", "message"),
    [
        ("prevalence", {}, "no best cutoff"),
        ("cost", {}, "needs costs"),
        ("f0", {}, "beta"),
        ("f1", {"min_recall": 80}, "min_recall must lie between 0 and 1"),
        ("f1", {"max_flagged": 0.1}, "use max_share_flagged"),
    ],
)
def test_bad_criteria_are_named(criterion, limits, message):
    with pytest.raises(ValueError, match=message):
        gi.sweep([0, 1, 0], [1, 2, 3]).best(criterion, **limits)


@pytest.mark.parametrize(
    ("criterion", "limits"),
    [
        ("f1", {}),
        ("mcc", {}),
        ("recall", {"min_precision": 0.5}),
        ("recall", {"max_share_flagged": 0.05}),
        ("recall", {"max_flagged": 70}),
        ("cost", {"min_precision": 0.6}),
    ],
)
def test_criteria_and_constraints_follow_the_prevalence_in_use(backend, criterion, limits):
    y = np.arange(2000) < 400
    score = np.random.default_rng(0).normal(size=2000) + 2 * y
    weights = np.where(y, 0.02 / 0.2, 0.98 / 0.8)
    expected = gi.sweep(y, score, True, weights).best(criterion, costs=gi.Costs(fp=1, fn=30), **limits)
    swept = gi.sweep(*on(backend, y, score))
    found = swept.best(criterion, costs=gi.Costs(fp=1, fn=30, prevalence=0.02), **limits)
    assert (found.threshold, found.cost) == pytest.approx((expected.threshold, expected.cost))
    assert found.tp == swept.at(found.threshold).tp


@pytest.mark.parametrize(
    ("name", "limit"),
    [("min_precision", 0.6), ("min_specificity", 0.9), ("max_flagged", 150), ("max_share_flagged", 0.1)],
)
def test_more_confidence_leaves_more_margin(backend, name, limit):
    y = np.arange(2000) < 400
    swept = gi.sweep(*on(backend, y, np.random.default_rng(0).normal(size=2000) + 2 * y), True, np.linspace(1, 2, 2000))
    found = [swept.best("recall", confidence=level, **{name: limit}).recall for level in (None, 0.8, 0.999)]
    assert found[0] > found[1] > found[2] > 0


def test_a_floor_that_few_rows_cannot_assure_says_what_they_can():
    swept = gi.sweep(np.arange(100) < 10, -np.arange(100))
    with pytest.raises(gi.InputError, match=r"highest confidence bound on recall is 0\.7") as refusal:
        swept.best("precision", min_recall=0.95, confidence=0.9)
    assert refusal.value.parameter == "min_recall"
    assert swept.best("recall", min_specificity=1, confidence=0.9).threshold == np.inf
    with pytest.raises(gi.InputError, match="confidence must lie between"):
        swept.best("f1", confidence=90)
