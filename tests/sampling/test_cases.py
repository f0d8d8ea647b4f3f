"""Inputs that other libraries get wrong, and the settings of each method."""

import tracemalloc
from decimal import Decimal

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone

import gpuimb as gi
from gpuimb.backends.threads import thread_count
from gpuimb.neighbors.search import Searcher
from gpuimb.tables import Schema, open_table
from tests.mixed_tables import awkward_columns, cells, mixed_table, rare_labels

rng = np.random.default_rng(0)
X300, Y300 = rng.normal(size=(300, 3)), rare_labels(300, (0.2, 0.1))


def peak_bytes(work):
    work()
    tracemalloc.start()
    try:
        work()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def test_memory_does_not_grow_with_the_number_of_levels():
    def run(levels):
        table = pd.DataFrame({"x": rng.random(4000), "code": pd.Categorical(np.arange(4000) % levels)})
        return peak_bytes(lambda: gi.SMOTE(n_jobs=1).fit_resample(table, rare_labels(4000)))

    assert run(2000) < 1.2 * run(2)


def test_near_miss_2_streams():
    def run(n):
        X, y = rng.random((n, 3)), rare_labels(n, (0.3,))
        return peak_bytes(lambda: gi.NearMiss(version=2, n_jobs=1).fit_resample(X, y))

    assert run(8000) < 2.2 * run(4000)


@pytest.mark.parametrize("dtype", [bool, int, float, "boolean"])
def test_a_flag_keeps_its_share(dtype):
    table = pd.DataFrame(rng.normal(size=(6000, 3))).assign(flag=pd.Series(rng.random(6000) < 0.28).astype(dtype))
    y = rare_labels(6000)
    new = gi.SMOTE(random_state=0).fit_resample(table, y)[0]["flag"][6000:]
    assert set(new.unique()) == {0, 1}
    assert new.mean() == pytest.approx(table["flag"][y == 1].mean(), abs=0.015)


def to_frame(arrow, frame_type):
    if frame_type == "polars":
        return pytest.importorskip("polars").from_arrow(arrow)
    if frame_type == "pandas objects":
        columns = {name: pd.Series(values, dtype=object) for name, values in arrow.to_pydict().items()}
        return pd.DataFrame(columns).drop(columns=["nanoseconds", "unsigned hash"])
    return arrow.to_pandas(types_mapper=pd.ArrowDtype) if frame_type == "pandas" else arrow


@pytest.mark.parametrize("frame_type", ["arrow", "polars", "pandas", "pandas objects"])
def test_awkward_types_come_back_and_new_values_lie_between_their_parents(frame_type):
    frame, y = to_frame(pa.table(awkward_columns(200)), frame_type), rare_labels(200)
    result = gi.SMOTE(random_state=0).resample(frame, y)
    assert str(getattr(result.X, "schema", None) or result.X.dtypes) == str(
        getattr(frame, "schema", None) or frame.dtypes
    )
    read = (lambda f: f.to_dict("list")) if frame_type == "pandas objects" else cells
    before, after = read(frame), read(result.X)
    for name, column in before.items():
        assert after[name][:200] == column
        interpolated = 0
        for row, source, neighbor, step, _ in result.origin[200:].itertuples():
            a, b, new = column[source], column[neighbor], after[name][row]
            if a is None or b is None or name in ("bytes", "flag"):
                assert new == (a if step < 0.5 else b), name
            else:
                assert min(a, b) <= new <= max(a, b), name
                interpolated += new not in (a, b)
        assert interpolated or name in ("bytes", "flag", "nothing", "no numbers"), name


def test_tomek_after_smote_sees_awkward_types_as_they_are_returned():
    table, y = pa.table(awkward_columns(200)), rare_labels(200)
    first = gi.SMOTE(random_state=0).resample(table, y)
    links = gi.TomekLinks().resample(first.X, first.y).details()["links"]
    assert len(links)
    assert gi.SMOTETomek(random_state=0).resample(table, y).details()["links"].equals(links)


def test_pandas_own_types_come_back():
    n = 120
    table = pd.DataFrame(
        {
            ("a", 1): pd.period_range("2020-01", periods=n, freq="M"),
            ("a", 2): pd.cut(rng.random(n), 4),
            ("b", 1): pd.date_range("2020-01-01", periods=n, tz="Asia/Tokyo"),
            ("b", 2): rng.random(n).astype(np.float16),
            ("c", 1): pd.Series([1, "one", None, 2.5] * 30, dtype=object),
            ("c", 2): pd.Series(["x", "y", None] * 40, dtype=object),
            ("d", 1): pd.array(rng.random(n), dtype="Float32"),
            ("d", 2): pd.to_timedelta(rng.integers(0, 99, n), "s"),
            ("e", 1): pd.interval_range(0, n),
        }
    ).set_axis(pd.MultiIndex.from_product([["p", "synthetic_0"], range(60)], names=["g", "i"]))
    X, _ = gi.SMOTE(random_state=0).fit_resample(table, rare_labels(n))
    pd.testing.assert_frame_equal(X[:n], table)
    assert X.index.is_unique
    assert not X.drop(columns="c").isna().any().any()


@pytest.mark.parametrize("dtype", ["f4", "f2", "i2", "u8", "?", "O", "U3", "M8[D]"])
def test_an_array_keeps_its_dtype(dtype):
    X = rng.integers(0, 50, (60, 2)).astype(dtype)
    out, _ = gi.SMOTE(random_state=0).fit_resample(np.asfortranarray(X), rare_labels(60))
    assert (out.dtype, len(out)) == (X.dtype, 96)
    assert_array_equal(out[:60], X)


def test_dates_stay_dates_and_an_ordinal_may_take_a_level_that_no_row_has():
    new = gi.SMOTE(k_neighbors=30, random_state=0).fit_resample(mixed_table(400, gaps=0), rare_labels(400))[0][400:]
    assert (new["day"] == new["day"].dt.normalize()).all()
    assert "unused" in set(new["grade"])


def test_ignored_columns_are_copied_from_the_source_and_not_measured():
    table = pd.DataFrame(X300).assign(id=np.arange(300) * 1e6, tags=[[i] for i in range(300)])
    result = gi.SMOTE(column_kinds={"id": "ignore", "tags": "ignore"}, random_state=0).resample(table, Y300)
    assert result.origin.equals(gi.SMOTE(random_state=0).resample(X300, Y300).origin)
    assert result.X["tags"].tolist() == [[i] for i in result.origin["source"]]
    assert_array_equal(result.X["id"], result.origin["source"] * 1e6)


@pytest.mark.parametrize("cast", [str, int])
def test_an_ordinal_on_text_or_numbers_steps_through_its_levels(cast):
    order = [cast(level) for level in (1, 10, 100, 1000)]
    table = pd.DataFrame({"size": [order[0], order[3], order[1]] + [order[2]] * 60})
    kinds = {"size": order if cast is str else "ordinal"}
    X, _ = gi.SMOTE(k_neighbors=1, column_kinds=kinds, random_state=0).fit_resample(table, [1, 1] + [0] * 61)
    assert set(X["size"][63:]) == set(order)
    assert X["size"].dtype == table["size"].dtype


def test_identical_rows_of_opposite_classes_are_links():
    sampler = gi.TomekLinks()
    with pytest.warns(UserWarning, match="every row of class"):
        sampler.fit_resample(np.tile(X300[:50], (2, 1)), np.repeat([0, 1], 50))
    assert sampler.links_.tolist() == [[i, i + 50] for i in range(50)]


def test_tomek_annotation_gives_both_ways_to_remove():
    annotated = gi.TomekLinks().resample([[0], [2], [9], [10]], [0, 0, 0, 1]).annotated()
    assert annotated["resample_weight_majority"].tolist() == [1, 1, 0, 1]
    assert annotated["resample_weight_both"].tolist() == [1, 1, 0, 0]


def test_too_few_rows_names_the_class_and_the_k_that_works():
    message = "Class 'fraud' has 4 rows, but k_neighbors=5 needs 6. Use k_neighbors=3 or RandomOverSampler."
    with pytest.raises(ValueError, match=message):
        gi.SMOTETomek().fit_resample(X300, ["fraud"] * 4 + ["fine"] * 296)


def test_separate_classes_are_not_passed_over_in_silence():
    X = X300 + 100 * (Y300 > 0)[:, None]
    with pytest.warns(UserWarning, match="no borderline rows .90 are safe.* Use SMOTE"):
        assert gi.BorderlineSMOTE().resample(X, Y300 > 0).unchanged
    with pytest.warns(UserWarning, match="spread evenly"):
        assert len(gi.ADASYN().resample(X, Y300 > 0).y) == 420


def test_nearly_empty_rows_are_no_likelier_neighbours_than_others():
    X = rng.normal(size=(1000, 8))
    X[:5, 1:] = np.nan
    neighbours = gi.SMOTE(random_state=0).resample(X, np.arange(1000) < 200).details()["neighbors"]
    assert (neighbours["neighbor"] < 5).mean() <= 5 / 200


@pytest.mark.parametrize(
    ("sampler", "counts"),
    [
        (gi.SMOTE(sampling_strategy=0.5), [210, 105, 105]),
        (gi.SMOTE(sampling_strategy=0.2), [210, 60, 42]),
        (gi.SMOTE(sampling_strategy=0.1), [210, 60, 30]),
        (gi.SMOTE(sampling_strategy="60:40"), [210, 140, 140]),
        (gi.SMOTE(sampling_strategy="25%"), [210, 70, 70]),
        (gi.SMOTE(sampling_strategy="minority"), [210, 60, 210]),
        (gi.SMOTE(sampling_strategy="not minority"), [210, 210, 30]),
        (gi.SMOTE(sampling_strategy={1: 61}), [210, 61, 30]),
        (gi.SMOTE(sampling_strategy=lambda y: {2: len(y)}), [210, 60, 300]),
        (gi.SMOTE(replications=2), [210, 180, 90]),
        (gi.SMOTE(over=50, sampling_strategy="minority"), [210, 60, 45]),
        (gi.RandomOverSampler(sampling_strategy="all"), [210, 210, 210]),
        (gi.RandomUnderSampler(), [30, 30, 30]),
        (gi.RandomUnderSampler(sampling_strategy=0.3), [100, 60, 30]),
        (gi.RandomUnderSampler(sampling_strategy="majority", replacement=True), [30, 60, 30]),
        (gi.NearMiss(sampling_strategy={0: 7, 1: 0}), [7, 0, 30]),
    ],
)
def test_counts_are_exact(sampler, counts):
    assert np.bincount(sampler.fit_resample(X300, Y300)[1]).tolist() == counts


@pytest.mark.parametrize(("majority", "distinct"), [(290, 40), (15, 15)])
def test_the_percent_form_repeats_rows_only_when_there_are_too_few(majority, distinct):
    y = np.repeat([1, 0], [10, majority])
    result = gi.SMOTE(over=200, under=200, random_state=0).resample(X300[: len(y)], y)
    assert np.bincount(result.y).tolist() == [40, 30]
    assert distinct - 3 * (majority < 40) <= result.origin["source"][result.y == 0].nunique() <= distinct


def test_near_miss_3_can_keep_its_shortlist():
    y = Y300 == 2
    shortlist = np.flatnonzero(~y)[gi.NearestNeighbors(3, metric="l2").fit(X300[~y]).kneighbors(X300[y])[1]]
    origin = gi.NearMiss(version=3, keep_shortlist=True, metric="l2").resample(X300, y).origin
    assert set(origin["source"]) == {*shortlist.ravel(), *np.flatnonzero(y)}


@pytest.mark.parametrize(
    ("sampler", "message"),
    [
        (gi.SMOTE(sampling_strategy={1: 5}), "5 rows of class 1, which has 60"),
        (gi.SMOTE(sampling_strategy={7: 500}), "class 7 does not occur"),
        (gi.SMOTE(sampling_strategy="majority"), "cannot be used"),
        (gi.SMOTE(sampling_strategy="100%"), "share above zero"),
        (gi.SMOTE(sampling_strategy=0.5, replications=2), "amount once"),
        (gi.SMOTE(k_neighbors=0), "k_neighbors must be a whole number"),
        (gi.SMOTE(interpolation="cube"), "'line' or 'box'"),
        (gi.SMOTE(random_state="seed"), "random_state"),
        (gi.SMOTE(device="tpu"), "device must be"),
        (gi.SMOTE(metric="nearish"), "nearish"),
        (gi.SMOTE(n_jobs=0), "n_jobs"),
        (gi.TomekLinks(sampling_strategy=0.5), "a list of classes"),
        (gi.RandomUnderSampler(sampling_strategy={1: 61}), "only remove"),
        (gi.NearMiss(version=4), "1 or 2 or 3"),
        (gi.Weighting(costs={0: 1}), "each class"),
    ],
)
def test_a_bad_setting_is_named(sampler, message):
    with pytest.raises(ValueError, match=message):
        sampler.fit_resample(X300, Y300)


@pytest.mark.parametrize("kind", [gi.SMOTE, gi.RandomOverSampler, gi.SMOTETomek])
def test_a_trillion_rows_are_refused_with_their_size(kind):
    with pytest.raises(MemoryError, match=r"new rows would need [\d.]+ TB.*Weighting"):
        kind(sampling_strategy={1: 10**12}).fit_resample(X300, Y300)


def test_weighting_balances_the_weight_that_classes_already_have():
    given = rng.random(300)
    weights = gi.Weighting().resample(X300, Y300, given).sample_weight
    assert_allclose(np.bincount(Y300, weights), given.sum() / 3)
    shares = np.bincount(Y300 > 0, gi.Weighting(sampling_strategy="60:40").resample(X300, Y300 > 0).sample_weight)
    assert_allclose(shares, [180, 120])


def test_weighting_by_costs_weighs_what_an_error_adds():
    sampler = gi.Weighting(costs=gi.Costs(fp=2, fn=21, tp=1))
    sampler.fit_resample(X300, Y300 > 0)
    assert sampler.class_weight_[True] / sampler.class_weight_[False] == pytest.approx(10)
    assert sampler.sample_weight_.sum() == pytest.approx(300)
    with pytest.raises(TypeError, match="per-row costs as sample_weight"):
        gi.Weighting(costs=gi.Costs(fp=1, fn="amount")).fit(X300, Y300 > 0)


@pytest.mark.parametrize("make", [int, np.random.RandomState, np.random.default_rng])
def test_each_form_of_seed_repeats_and_another_seed_differs(make):
    first, again, other = (gi.SMOTE(random_state=make(seed)).fit_resample(X300, Y300)[0] for seed in (1, 1, 2))
    assert_array_equal(first, again)
    assert not (first[300:] == other[300:]).any()


def test_steps_neighbours_and_kept_rows_are_drawn_evenly():
    result = gi.SMOTE(replications=300, random_state=0).resample(X300, Y300 == 1)
    new = result.details()["steps"].merge(
        result.details()["neighbors"], left_on=["source", "neighbor"], right_on=["row", "neighbor"]
    )
    joint = np.histogram2d(new["step"], new["rank"], bins=5)[0]
    assert_allclose(joint, len(new) / 25, rtol=0.15)
    origins = (
        gi.RandomUnderSampler(random_state=seed).resample(X300[:12], np.arange(12) < 3).origin for seed in range(600)
    )
    assert_allclose(np.bincount(pd.concat(origins)["source"])[3:], 200, rtol=0.2)


def test_a_step_keeps_its_own_settings_and_inherits_the_rest():
    X = X300 * [100, 1, 1]
    expected = gi.SMOTE(k_neighbors=2, metric="euclidean", random_state=5).resample(X, Y300).details()["steps"]
    for sampler in (
        gi.SMOTETomek(smote=gi.SMOTE(k_neighbors=2, metric="euclidean", random_state=5), random_state=1),
        gi.SMOTETomek(smote=gi.SMOTE(k_neighbors=2), metric="euclidean", random_state=5),
    ):
        assert sampler.resample(X, Y300).details()["steps"].equals(expected)


@pytest.mark.parametrize(
    ("outer", "own"),
    [
        ({"metric": "euclidean"}, {"metric": "gower"}),
        ({"missing": "skip"}, {"missing": "distinct"}),
        ({"column_weights": [99, 1, 1]}, {"column_weights": {}}),
    ],
)
def test_a_steps_setting_wins_even_if_it_is_the_default(outer, own):
    X = np.where(rng.random((300, 3)) < (0.1 if "missing" in own else 0), np.nan, X300 * [100, 1, 1])
    expected = gi.SMOTE(random_state=0).resample(X, Y300).details()["steps"]
    inheriting = gi.SMOTETomek(smote=gi.SMOTE(), random_state=0, **outer)
    assert not inheriting.resample(X, Y300).details()["steps"].equals(expected)
    for sampler in (
        gi.SMOTETomek(smote=gi.SMOTE(**own), random_state=0, **outer),
        clone(inheriting).set_params(**{f"smote__{name}": value for name, value in own.items()}),
    ):
        assert clone(sampler).resample(X, Y300).details()["steps"].equals(expected)


def test_a_step_runs_on_its_own_device_and_threads(monkeypatch):
    seen, search = [], Searcher.search

    def noting(self, *arguments):
        seen.append((self._device, thread_count(None)))
        return search(self, *arguments)

    monkeypatch.setattr(Searcher, "search", noting)
    gi.SMOTETomek(smote=gi.SMOTE(device="auto", n_jobs=1), device="cpu", n_jobs=3).fit(X300, Y300 > 0)
    assert seen == [("auto", 1), ("cpu", 3)]


@pytest.mark.parametrize("frame_type", ["arrow", "polars", "pandas", "pandas objects"])
@pytest.mark.parametrize(
    ("zone", "step"),
    [
        ("Europe/Oslo", "D"),
        ("Europe/London", "364D"),
        ("America/Sao_Paulo", "D"),
        ("+05:30", "D"),
        ("Asia/Kolkata", "h"),
    ],
)
def test_local_midnights_and_hours_stay_so(frame_type, zone, step):
    def localize(times):
        return times.tz_localize(zone, ambiguous=np.ones(len(times), bool), nonexistent="shift_forward")

    if (frame_type, zone) == ("polars", "+05:30"):
        zone = "Asia/Kathmandu"  # Polars has no fixed offsets.
    # London's are all in winter, and so at midnight in UTC too. Sao Paulo's clocks skipped some midnights.
    times = localize(pd.date_range("2000-01-01", periods=30 if step == "364D" else 2000, freq=step))
    times = times[rng.integers(len(times), size=300)].where(rng.random(300) > 0.05)
    frame = pd.DataFrame({"x": X300[:, 0], "when": times})
    frame = frame.astype({"when": object}) if frame_type == "pandas objects" else to_frame(pa.table(frame), frame_type)
    first = gi.SMOTE(k_neighbors=20, random_state=0).resample(frame, Y300)
    made = pd.to_datetime(list(cells(first.X)["when"]), utc=True).tz_convert(zone)
    new = made[300:].dropna()
    assert new.equals(localize(new.tz_localize(None).floor(step.lstrip("364"))))
    assert not new.isin(times).all()
    ends = [made[first.origin[end][300:]] for end in ("source", "neighbor")]
    assert not (
        ((made[300:] < ends[0]) & (made[300:] < ends[1])) | ((made[300:] > ends[0]) & (made[300:] > ends[1]))
    ).any()
    links = gi.SMOTETomek(k_neighbors=20, random_state=0).resample(frame, Y300).details()["links"]
    pd.testing.assert_frame_equal(links, gi.TomekLinks().resample(first.X, first.y).details()["links"])


def test_a_placeholder_date_in_a_zone_is_no_obstacle():
    days = np.r_[np.datetime64("2024-01-01", "s") + np.arange(299) * 86_400, np.datetime64("9999-12-31", "s")]
    frame = pd.DataFrame({"when": pd.DatetimeIndex(days).tz_localize("America/New_York")})
    X, _ = gi.SMOTE(random_state=0).fit_resample(frame, np.arange(300) % 5 == 4)
    assert (X["when"][X["when"].dt.year < 2030].dt.hour == 0).all()


def test_the_summary_sets_new_rows_beside_real_ones_and_names_a_muted_column():
    table = mixed_table(300).assign(income=np.r_[1e9, rng.normal(size=299)])
    result = gi.SMOTE(random_state=0).resample(table, Y300 == 1)
    summary, new = result.summary().set_index(["column", "statistic"]), result.X[300:]
    assert summary.loc[("amount", "mean"), "real"] == pytest.approx(table["amount"][Y300 == 1].mean())
    assert summary.loc[("amount", "std"), "new"] == pytest.approx(new["amount"].std(ddof=0))
    assert summary.loc[("city", "share Oslo"), "new"] == pytest.approx((new["city"] == "Oslo").mean())
    assert summary.loc[("flag", "share missing"), "new"] == pytest.approx(new["flag"].isna().mean())
    assert pd.Timestamp(summary.loc[("day", "max (days)"), "new"], unit="D") == new["day"].max()
    assert set(summary[summary["note"] != ""].index.get_level_values("column")) == {"income"}
    ranked = gi.SMOTE(column_kinds={"income": "rank"}).resample(table, Y300 == 1)
    assert not ranked.summary()["note"].any()


def test_random_samplers_do_not_look_at_the_values():
    table = pd.DataFrame({"tags": [[i] for i in range(300)], "x": np.inf})
    with pytest.raises(TypeError, match="'tags'"):
        Schema.fit(open_table(table))
    assert len(gi.RandomOverSampler().fit_resample(table, Y300)[0]) == 630


def test_cleaning_never_silently_takes_a_whole_class():
    evenly_mixed = np.arange(1000.0)[:, None], np.arange(1000) % 100 // 99
    with pytest.raises(ValueError, match="removes every row of class 1"):
        gi.SMOTEENN(sampling_strategy={1: 20}, random_state=0).fit_resample(*evenly_mixed)
    X, y = np.array([0, 1, 2, 3, 50, 51, 52, 53, 54, 90, 20, 70, 100])[:, None], [0] * 9 + [1, 1, 1, 2]
    with pytest.warns(UserWarning, match="removes every row of class 1"):
        gi.EditedNearestNeighbours(n_neighbors=1).fit_resample(X, y)


@pytest.mark.parametrize("frame_type", ["arrow", "polars", "pandas"])
def test_decimals_with_more_digits_than_a_float_stay_between_their_parents(frame_type):
    columns = {
        "id": pa.array([Decimal(10**18 + 4 * i) for i in range(60)], pa.decimal128(20, 0)),
        "huge": pa.array([Decimal(10**20 + i) for i in range(60)], pa.decimal128(30, 2)),
        "fine": pa.array([Decimal("2.3")] * 60, pa.decimal128(38, 18)),
        "full": pa.array([Decimal("99999999999999999.9") - i % 2 for i in range(60)], pa.decimal128(18, 1)),
    }
    result = gi.SMOTE(random_state=0).resample(to_frame(pa.table(columns), frame_type), rare_labels(60))
    for name, column in cells(result.X).items():
        for row, source, neighbor, *_ in result.origin[60:].itertuples():
            assert min(column[source], column[neighbor]) <= column[row] <= max(column[source], column[neighbor]), name
    assert gi.gower_distances(pa.table(columns).select(["id"]))[0, 1] == 1 / 59
    assert gi.gower_distances(pa.table(columns).select(["huge"]), column_kinds=["nominal"])[0, 1] == 1


@pytest.mark.parametrize(
    "index",
    [
        pd.date_range("2020-01-01", periods=60, tz="Europe/Oslo"),
        pd.period_range("2020-01", periods=60, freq="M"),
        pd.to_timedelta(range(60), "s"),
        pd.CategoricalIndex(range(60)),
        pd.Index(range(60), dtype=object),
        pd.Index(2**62 + np.arange(60)),
        pd.MultiIndex.from_product([pd.date_range("2020-01-01", periods=30), ["a", "b"]]),
    ],
    ids=lambda index: type(index).__name__,
)
def test_fresh_labels_are_of_the_index_s_own_kind(index):
    X, _ = gi.SMOTE().fit_resample(pd.DataFrame(X300[:60], index).add_prefix("x"), rare_labels(60))
    assert X.index.is_unique
    assert X.index[:60].tolist() == index.tolist()
    assert pa.Table.from_pandas(X).num_rows == 96


def test_euclidean_reads_booleans_as_0_and_1():
    table = pd.DataFrame(X300).assign(flag=X300[:, 0] > 0, always=True)
    expected = gi.NearestNeighbors(metric="euclidean").fit(table.astype(float)).kneighbors()
    assert_array_equal(gi.NearestNeighbors(metric="euclidean").fit(table).kneighbors(), expected)


@pytest.mark.parametrize("frame_type", ["arrow", "polars", "pandas"])
@pytest.mark.parametrize(("name", "shown"), [("label", "label"), ("x", "resample_x")])
def test_annotation_keeps_a_target_given_as_a_frame_or_named_like_a_column(frame_type, name, shown):
    X, y = (to_frame(pa.table(columns), frame_type) for columns in ({"x": X300[:, 0]}, {name: Y300}))
    assert cells(gi.TomekLinks().resample(X, y).annotated())[shown] == Y300.tolist()
