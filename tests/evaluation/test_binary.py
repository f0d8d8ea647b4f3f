import json
import pickle
import subprocess
import sys

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import given
from sklearn import metrics

import gpuimb as gi
from gpuimb.backends import to_host
from gpuimb.evaluation import MEASURES, Sweep
from gpuimb.evaluation.ranking import SortedScores, Tally
from tests.evaluation import reference
from tests.evaluation.reference import on, samples

PROC = json.loads((reference.DATA / "penguins_proc.json").read_text())


@pytest.fixture
def penguins(backend):
    table = reference.read("penguins.csv")
    return gi.sweep(*on(backend, table["response"].astype(int), table["score"].copy()))


def large(n, share=0.1, dtype=np.float64):
    rng = np.random.default_rng(0)
    y = rng.random(n, dtype=np.float32) < share
    return y, rng.standard_normal(n, dtype=dtype) + y


def test_penguin_areas_match_proc(penguins):
    assert penguins.roc_auc == pytest.approx(PROC["auc"], abs=1e-14)
    assert penguins.average_precision == pytest.approx(0.15490785461328024, abs=1e-14)
    assert penguins.roc_auc_variance == pytest.approx(PROC["delong_var"], abs=1e-14)
    assert penguins.roc_auc_interval(method="delong") == pytest.approx(PROC["delong_ci95"], abs=1e-12)
    assert penguins.roc_auc_interval(0.1, "wald") == pytest.approx(PROC["delong_ci90"], abs=1e-12)


def test_penguin_cutoffs(penguins):
    assert penguins.at(0.5).confusion_matrix().tolist() == [[137, 0], [9, 0]]
    youden = penguins.best("youden")
    assert (youden.threshold, youden.tp, youden.fp) == (0.0698874385619875, 8, 41)
    assert (youden.sensitivity, youden.specificity) == pytest.approx((0.8889, 0.7007), abs=5e-5)
    assert penguins.best("top_left").threshold == penguins.best("mcc").threshold == 0.08305408299213904
    assert (penguins.best("errors").errors, penguins.best("errors").mcc) == (9, 0)
    assert penguins.best(gi.Costs(fp=100, fn=500)).cost == 4000
    assert penguins.at(youden.threshold, strict=True).tp == penguins.at(0.0699).tp == 7
    weighted = penguins.best(gi.Costs(fp=1, fn=3, prevalence=0.2))
    assert weighted.fp == PROC["youden_fn_cost3_prevalence_0.2"][0]["fp"]


def test_penguin_intervals_match_r(penguins):
    point = penguins.best("youden")
    for name, expected in PROC["intervals95_at_G"].items():
        assert point.interval(name) == pytest.approx(expected["wilson"], abs=1e-12)
    nobody = penguins.at(0.5)
    assert nobody.interval("recall") == (0, pytest.approx(PROC["intervals95_edges"]["none"]["wilson"][1]))
    assert nobody.interval("specificity") == (pytest.approx(PROC["intervals95_edges"]["all"]["wilson"][0]), 1)


def test_crossing_curves():
    table = reference.read("penguins_two_classifiers.csv")
    aucs = [gi.sweep(table[f"truth_{m}"], table[f"score_{m}"], pos_label=1).roc_auc for m in "ab"]
    assert aucs == pytest.approx([0.7381798002219756, 0.7247113997113998], abs=1e-14)


def test_a_constant_score_has_the_prevalence_as_its_average_precision():
    s = gi.sweep(reference.read("penguins.csv")["response"], np.zeros(146))
    assert (s.roc_auc, s.average_precision) == (0.5, pytest.approx(9 / 146))


@given(samples())
def test_areas_and_curves_match_scikit_learn(backend, sample):
    y, score, weights = sample
    s = gi.sweep(*on(backend, y, score), True, *on(backend, weights))
    assert s.device == backend.name
    score = score.astype(float)  # From 1.10, scikit-learn works in the scores' own precision.
    assert s.roc_auc == pytest.approx(metrics.roc_auc_score(y, score, sample_weight=weights), abs=1e-12)
    expected = metrics.average_precision_score(y, score, sample_weight=weights)
    assert s.average_precision == pytest.approx(expected, abs=1e-12)
    assert s.roc_auc_variance == pytest.approx(reference.delong_variance(y, weights, score), abs=1e-12)
    fpr, tpr, thresholds = metrics.roc_curve(y, score, sample_weight=weights, drop_intermediate=False)
    np.testing.assert_allclose(s.curve("roc"), np.column_stack([thresholds, fpr, tpr]), rtol=0, atol=1e-12)
    precision, recall, _ = metrics.precision_recall_curve(y, score, sample_weight=weights)
    found = s.curve("precision_recall", None).to_numpy()[:0:-1, 1:]
    np.testing.assert_allclose(found, np.column_stack([recall, precision])[:-1], rtol=0, atol=1e-12)


@pytest.mark.parametrize("weighted", [False, True])
def test_many_batches_match_scikit_learn(backend, weighted):
    y, score = large(500_000, 0.45, np.float32)
    weights = np.random.default_rng(1).random(len(y)) if weighted else None
    s = gi.sweep(*on(backend, y, score), True, *on(backend, weights))
    score = score.astype(float)
    fpr, tpr, thresholds = metrics.roc_curve(y, score, sample_weight=weights, drop_intermediate=False)
    np.testing.assert_allclose(s.curve("roc", None), np.column_stack([thresholds, fpr, tpr]), rtol=0, atol=1e-12)
    assert s.roc_auc == pytest.approx(metrics.auc(fpr, tpr), abs=1e-12)
    expected = metrics.average_precision_score(y, score, sample_weight=weights)
    assert s.average_precision == pytest.approx(expected, abs=1e-12)
    assert s.best("youden").threshold == thresholds[np.argmax(tpr - fpr)]


def test_counts_stay_exact_past_float32s_whole_numbers():
    y, score = large(1001, dtype=np.float32)
    copies = 2**24 // 850 | 1
    s = gi.sweep(np.tile(y, copies), np.tile(score, copies))
    assert s.at(-np.inf).fp == (~y).sum() * copies > 2**24
    score = score.astype(float)
    assert s.roc_auc == pytest.approx(metrics.roc_auc_score(y, score), abs=1e-12)
    assert s.average_precision == pytest.approx(metrics.average_precision_score(y, score), abs=1e-12)


@given(samples())
def test_every_measure_matches_its_definition(backend, sample):
    y, score, weights = sample
    s = gi.sweep(*on(backend, y, score), True, *on(backend, weights))
    thresholds = reference.candidates(score, weights)
    expected = pd.DataFrame([reference.outcome(y, score, t, weights) for t in thresholds])
    assert set(MEASURES) <= set(expected)
    table = s.table(measures=list(expected))
    assert table["threshold"].tolist() == thresholds
    np.testing.assert_allclose(table[list(expected)], expected, rtol=1e-12, atol=1e-12)
    single = s.at(thresholds[1]).to_dict(list(expected))
    np.testing.assert_allclose(list(single.values()), table.iloc[1], rtol=1e-14)
    assert table["tp"].dtype == (np.int64 if weights is None else np.float64)


@given(samples())
def test_thresholds_are_compared_unrounded_in_any_order(backend, sample):
    y, score, weights = sample
    s, wide = gi.sweep(*on(backend, y, score), True, *on(backend, weights)), score.astype(float)
    thresholds = np.concatenate([wide, wide + 1e-12, wide - 1e-12, wide.round(1), [1e300, -1e300, np.inf, -np.inf]])
    for strict, compare in ((False, np.greater_equal), (True, np.greater)):
        points = s.at(thresholds, strict=strict)
        expected = pd.DataFrame([reference.cells(y, compare(wide, t), weights) for t in thresholds])
        np.testing.assert_array_equal(points.to_frame(list(expected))[list(expected)], expected)
        flagged = to_host(points[len(y)].flag(backend.asarray(score)))
        assert flagged.tolist() == compare(wide, thresholds[len(y)]).tolist()
    np.testing.assert_array_equal(to_host(s.at(strict=True).fp), to_host(s.at().fp))


@given(samples())
def test_precision_at_recall_is_that_of_the_highest_cutoff_to_reach_it(backend, sample):
    y, score, weights = sample
    s = gi.sweep(*on(backend, y, score), True, *on(backend, weights))
    rows = [reference.outcome(y, score, t, weights) for t in reference.candidates(score, weights)]
    expected = [next(r["precision"] for r in rows if r["recall"] >= level) for level in (0.1, 0.7, 1)]
    assert to_host(s.precision_at_recall([0.1, 0.7, 1])) == pytest.approx(expected)
    assert s.precision_at_recall(0.7) == pytest.approx(expected[1])
    assert s.ks == pytest.approx(max(r["ks"] for r in rows))


def test_any_vector_type_gives_the_same_sweep():
    pl = pytest.importorskip("polars")
    y, score = large(200)
    labels, expected = np.where(y, "fraud", "ok").tolist(), gi.sweep(y, score).roc_auc
    for vector in (list, np.array, pd.Series, pl.Series, pa.array):
        s = gi.sweep(vector(labels), vector(score.tolist()), sample_weight=vector([2] * 200))
        assert (s.roc_auc, s.pos_labels) == (pytest.approx(expected), ("fraud",))


def test_several_labels_can_be_positive_and_scores_are_never_flipped():
    s = gi.sweep(["a", "b", "c", "c"], [1, 2, 3, 4], pos_label=["a", "b"])
    assert (s.positives, s.roc_auc) == (2, 0)


def test_inputs_are_neither_changed_nor_relied_on_later():
    y, score = large(100)
    amounts, before = np.arange(100.0), (y.copy(), score.copy())
    s, expected = gi.sweep(y, score), gi.sweep(y, score).best(gi.Costs(fp=9, fn=amounts)).to_dict()
    np.testing.assert_array_equal((y, score), before)
    y[:], score[:] = False, 0
    assert pickle.loads(pickle.dumps(s)).best(gi.Costs(fp=9, fn=amounts)).to_dict() == expected


def test_device_moves_the_work(gpu):
    y, score = large(100)
    assert gi.sweep(y, score, device="gpu").device == gi.sweep(y, gpu.asarray(score)).device == "gpu"
    assert gi.sweep(*on(gpu, y, score), device="cpu").device == "cpu"


class Partitions:
    """Negatives that can be counted but never gathered."""

    squared = None

    def __init__(self, parts):
        self.parts = [SortedScores(part) for part in parts]
        self.total = sum(part.total for part in self.parts)

    def tally(self, thresholds):
        return Tally(*map(sum, zip(*(part.tally(thresholds) for part in self.parts), strict=True)))


def test_areas_and_cutoffs_need_only_counts_from_each_partition():
    y, score = large(2000)
    score = score.round(1)
    whole = gi.sweep(y, score)
    parted = Sweep(SortedScores(score[y]), Partitions(np.split(score[~y], [0, 7, 900])), (True,))
    for read in (
        repr,
        lambda s: s.roc_auc_interval(),
        lambda s: s.at(0.3).to_dict(alpha=0.05),
        lambda s: s.best(gi.Costs(fp=1, fn=9), min_precision=0.3).to_dict(),
        lambda s: s.best("mcc").to_dict(),
        lambda s: s.precision_at_recall(0.5),
    ):
        assert read(parted) == read(whole)


def test_a_sweep_imports_no_heavy_library():
    code = (
        "import sys, numpy as np, gpuimb as gi;"
        "s = gi.sweep(np.array([0, 1, 0]), np.array([.1, .9, .2])); s.roc_auc_interval(); s.best(gi.Costs(fp=1, fn=2));"
        "print({'numba', 'pandas', 'sklearn', 'scipy', 'cupy'} & set(sys.modules))"
    )
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout == "set()\n"


@pytest.mark.parametrize(
    ("y", "score", "options", "message"),
    [
        ([0, 1, 0], [0.1, np.nan, 0.2], {}, r"y_score is missing \(NaN\) in 1 of 3 rows, first at position 1"),
        ([0, 1, 0], [0.1, None, 0.2], {}, "missing"),
        ([0, 1, 0], [0.1, 0.3, -np.inf], {}, "y_score is infinite"),
        ([0, 1, 0], [0.1, 0.3], {}, "3 rows, but y_score has 2"),
        ([0, 1, 0], np.ones((3, 2)), {}, "y_score"),
        ([0, 0, 0], [1, 2, 3], {}, "only one class"),
        ([], [], {}, "empty"),
        ([0, 1, 2], [1, 2, 3], {}, "positive one must be named"),
        ([0, 1, 0], [1, 2, 3], {"pos_label": "yes"}, "'yes' does not occur"),
        ([0, 1, 0], [1, 2, 3], {"sample_weight": [1, -1, 1]}, "negative weights"),
        ([0, 1, 0], [1, 2, 3], {"sample_weight": [1, 0, 1]}, "no positive row with a weight above 0"),
        ([0, 1, 0], [1, 2, 3], {"sample_weight": [1e-200] * 3}, "total weight must lie between"),
        ([0, 1, 0], [1, 2, 3], {"device": "tpu"}, "device must be"),
    ],
)
def test_bad_input_is_named(y, score, options, message):
    with pytest.raises(ValueError, match=message):
        gi.sweep(y, score, **options)


@pytest.mark.parametrize(
    ("ask", "message"),
    [
        (lambda s: s.at(np.nan), "cannot be missing"),
        (lambda s: s.at("youden"), "best"),
        (lambda s: s.roc_auc_interval(alpha=95), "alpha must lie"),
        (lambda s: s.roc_auc_interval(method="exact"), "'wald' or 'logit'"),
        (lambda s: s.table(measures=["speed"]), "no measure 'speed'"),
        (lambda s: s.curve("det"), "no curve 'det'"),
        (lambda s: s.curve("cost"), "without costs"),
        (lambda s: s.thresholds(0), "max_points"),
        (lambda s: s.precision_at_recall(80), "between 0 and 1"),
        (lambda s: s.at(0.5).interval("mcc"), "mcc has no interval"),
        (lambda s: s.brier_score, "needs probabilities, but the scores run from 1 to 3"),
    ],
)
def test_bad_questions_are_named(ask, message):
    with pytest.raises(ValueError, match=message):
        ask(gi.sweep([0, 1, 0], [1, 2, 3]))
