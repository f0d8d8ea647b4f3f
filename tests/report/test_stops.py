import base64
import json
import zlib
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

import gpuimb as gi
from gpuimb.report.axis import ScoreAxis
from gpuimb.report.packing import pack
from gpuimb.report.stops import CRITERIA, Stops, as_shown
from tests.report.made_up import scored_rows


def stops_of(per_group=2000, start=0.5, **sweeps):
    return Stops(sweeps, next(iter(sweeps)), start, ScoreAxis.covering(list(sweeps.values())), (0.05,), per_group)


def counted(truth, scores, thresholds):
    flagged = scores.astype(np.float64) >= thresholds[:, None]
    return list(zip(flagged[:, truth].sum(axis=1), flagged[:, ~truth].sum(axis=1), strict=True))


@given(
    st.lists(st.tuples(st.booleans(), st.floats(-(2.0**100), 2.0**100, width=32) | st.floats(0, 1)), min_size=2),
    st.sampled_from([np.float32, np.float64]),
)
def test_a_small_table_has_a_stop_for_every_outcome_with_exact_counts(rows, dtype):
    truth, scores = np.array([row[0] for row in rows]), np.array([row[1] for row in rows], dtype)
    assume(0 < truth.sum() < len(truth))
    sweep = gi.sweep(truth, scores, True)
    stops = stops_of(all=sweep)
    points = stops.points("all")
    shown = list(zip(points["tp"], points["fp"], strict=True))
    assert shown == counted(truth, scores, points["threshold"])
    assert set(shown) == set(counted(truth, scores, np.append(scores.astype(float), np.inf)))
    bins = stops.axis.histogram(sweep)
    assert (bins["positives"].sum(), bins["negatives"].sum()) == (truth.sum(), (~truth).sum())
    assert (bins["low"] < bins["high"]).all()


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_a_large_table_keeps_the_grid_the_hull_and_each_criterion(backend, dtype):
    groups = {name: scored_rows(20_000, seed=seed) for seed, name in enumerate(["validation", "test"])}
    groups = {name: (truth, scores.astype(dtype)) for name, (truth, scores) in groups.items()}
    sweeps = {name: gi.sweep(*map(backend.asarray, rows)) for name, rows in groups.items()}
    stops = stops_of(100, **sweeps)
    assert len(stops.thresholds) < 600
    assert {0.001, 0.07, 0.29, 0.5} <= set(stops.thresholds)
    wanted = np.array([*sweeps["validation"].hull(), *(sweeps["validation"].best(c).threshold for c in CRITERIA)])
    for name, rows in groups.items():
        points = stops.points(name)
        shown = list(zip(points["tp"], points["fp"], strict=True))
        assert shown == counted(*rows, points["threshold"])
        assert [shown[stops.step(each)] for each in wanted] == counted(*rows, wanted)


def test_a_threshold_is_shortened_only_as_far_as_it_flags_the_same_rows():
    scores = [0.12345678901, 0.5000001, 0.50000012345678, 0.7000000000001, 0.7000000000002]
    thresholds = set(stops_of(all=gi.sweep([0, 0, 1, 0, 1], scores)).thresholds)
    assert {0.123456, 0.5, 0.500000123, 0.7, 0.7000000000002} <= thresholds


@pytest.mark.parametrize(
    ("scores", "domain", "root"),
    [
        ([0.001, 0.002, 0.003, 0.004, 0.9], (0, 1), True),
        ([0.1, 0.3, 0.5, 0.7, 0.9], (0, 1), False),
        ([-3.1, 0, 1, 2, 4.2], (-3.5, 4.5), False),
        ([610, 640, 700, 720, 798], (610, 800), False),
    ],
)
def test_the_axis_is_round_and_opens_out_crowded_scores(scores, domain, root):
    axis = ScoreAxis.covering([gi.sweep([0, 0, 0, 1, 1], scores)])
    assert (axis.domain, axis.root) == (domain, root)
    assert 30 <= len(axis.grid) <= 200


def test_a_tiny_rate_is_not_shown_as_zero():
    shown = as_shown("fpr", np.array([0, 1.234e-6, 0.0044449, 0.88889, 1 - 1.234e-6, 1, np.nan]))
    np.testing.assert_array_equal(shown, [0, 1.2e-6, 0.0044, 0.889, 0.9999988, 1, np.nan])


@given(st.lists(st.floats() | st.integers(-(10**9), 10**9).map(lambda k: k / 1000), min_size=1))
def test_packing_loses_nothing(values):
    packed = json.loads(zlib.decompress(base64.b64decode(pack({"t": {"c": np.array(values)}}))))["tables"]["t"]["c"]
    total, read = 0.0, []
    for cell in packed["cells"]:
        if cell is not None and "scale" in packed:
            total += cell
            cell = total / packed["scale"]
        read.append(cell)
    assert read == [value if np.isfinite(value) else None for value in values]


@pytest.mark.parametrize("strict", [False, True])
@pytest.mark.parametrize("room", [2_000, 500_000])
def test_every_cutoff_of_three_digits_has_a_stop_that_flags_the_same_rows(backend, strict, room):
    truth, probabilities = scored_rows(20_000)
    scores = np.log(probabilities / (1 - probabilities)).round(4)
    sweep = gi.sweep(backend.asarray(truth), backend.asarray(scores))
    stops = replace(stops_of(100, all=sweep), room=room, strict=strict)
    least = json.loads(zlib.decompress(base64.b64decode(stops.packed())))["exact"]["from"]
    assert (least < 1e-10) == (room > 2_000)
    typed = np.array([float(f"{digits}e{power}") for digits in range(-999, 1000) for power in range(-6, -1)])
    typed = typed[abs(typed) >= least]
    side = "right" if strict else "left"
    taken = stops.thresholds[np.searchsorted(stops.thresholds, typed, side) - strict]
    np.testing.assert_array_equal(*(np.searchsorted(np.sort(scores), each, side) for each in (typed, taken)))
