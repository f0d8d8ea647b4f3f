"""What is particular to the GPU's search: its levels of boxes, its parts, its launches and its limits."""

from fractions import Fraction

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from gpuimb.backends import ASYMMETRIC, NOMINAL, NUMERIC, Neighbours
from gpuimb.backends.cuda import index as launcher
from tests import reference_distances as reference

KINDS = [NUMERIC, NOMINAL, NUMERIC, ASYMMETRIC]


def mixed_rows(n, missing=0.0):
    rng = np.random.default_rng(0)
    table = np.column_stack([rng.normal(size=n), rng.integers(0, 5, n), rng.integers(0, 50, n), rng.random(n) < 0.2])
    table[rng.random(table.shape) < missing] = np.nan
    return table


def search(gpu, values, queries, metric, k, farthest=False, advance=lambda count: None):
    index = gpu.index(gpu.asarray(values), gpu.xp.arange(len(values)), metric)
    found = index.search(gpu.asarray(queries), k, gpu.xp.full(len(queries), -1), farthest, advance)
    return Neighbours(*map(gpu.to_host, found))


def check(gpu, values, queries, metric, k, farthest=False):
    expected = reference.neighbours(reference.distances(queries, values, metric), k, farthest=farthest)
    assert_array_equal(search(gpu, values, queries, metric, k, farthest), expected)


@pytest.mark.parametrize("farthest", [False, True])
@pytest.mark.parametrize("name", ["gower", "manhattan", "euclidean"])
def test_groups_of_tiles_are_skipped_without_loss(gpu, name, farthest):
    table = np.random.default_rng(0).normal(size=(40_070, 2)).astype(np.float32)
    check(gpu, table[70:], table[:70], reference.metric_for(table[70:], name), 4, farthest)


@pytest.mark.parametrize("farthest", [False, True])
@pytest.mark.parametrize(
    ("width", "missing", "skip"), [(3, 0, True), (3, 0.1, False), (3, 0.001, True), (4, 0.4, True)]
)
def test_boxes_hold_levels_and_missing_values(gpu, width, missing, skip, farthest):
    table = mixed_rows(18_000, missing)[:, :width]
    metric = reference.metric_for(table, kinds=KINDS[:width], weights=[1, 0.3, 2, 1][:width], skip_missing=skip)
    check(gpu, table, table[:9], metric, 6, farthest)


def test_more_groups_than_one_tile_of_boxes_holds(emulated_gpu, card):
    card.processors = 1
    values = np.arange(2**21 + 40_000, dtype=np.float32)[:, None]
    queries = np.array([[0.25], [2**21 - 0.5], [2**21 + 39_999], [2**20 + 0.5]])
    metric = reference.metric_for(values, "manhattan")
    nearest = [[0, 1, 2], [2**21 - 1, 2**21, 2**21 - 2], [2**21 + 39_999, 2**21 + 39_998, 2**21 + 39_997]]
    nearest += [[2**20, 2**20 + 1, 2**20 - 1]]
    found = search(emulated_gpu, values, np.tile(queries, (100, 1)), metric, 3)
    assert found.rows.tolist() == nearest * 100
    assert card.tile_bytes < values.nbytes / 100


@pytest.mark.parametrize("k", [1, 33, 1000])
def test_few_queries_are_split_over_the_rows(emulated_gpu, card, k):
    table = np.random.default_rng(0).integers(0, 9, (9_000, 6)).astype(np.float32)
    check(emulated_gpu, table, table[:3], reference.metric_for(table, "manhattan"), k)
    assert dict(card.launches)["scan"] > 1


@pytest.mark.parametrize("width", [1, 16, 17, 32, 33, 2000])
def test_any_number_of_columns(gpu, width):
    rng = np.random.default_rng(0)
    kinds = rng.choice([NUMERIC, NOMINAL, ASYMMETRIC], width)
    table = np.where(kinds == NUMERIC, rng.normal(size=(140, width)), rng.integers(0, 2, (140, width)))
    metric = reference.metric_for(table, kinds=kinds)
    check(gpu, table, table[:3], metric, 5)
    matrix = gpu.distances(gpu.asarray(table[:35]), gpu.asarray(table), metric)
    assert_array_equal(gpu.to_host(matrix), reference.distances(table[:35], table, metric))


def hard_quotients(rng, n):
    """Differences and spans whose quotients lie as near as can be to halfway between two floats."""
    spans = [int(span) | 1 for span in rng.integers(2**52, 2**53, n)] + [2**53 - 1, 2**52 + 1]
    for span in spans:
        halfways = [offset * pow(span, -1, 2**54) % 2**54 | 2**53 for offset in range(-15, 16, 2)]
        halfways += [offset * pow(span, -1, 2**53) % 2**53 | 2**53 for offset in range(-15, 16, 2)]
        yield [float(round(Fraction(halfway * span, 2**53))) for halfway in halfways], float(span)


@pytest.mark.parametrize("scale", [1.0, 2.0**-340, 2.0**-1040, 2.0**230, 2.0**400])
def test_the_matrix_rounds_each_quotient_as_a_division_would(gpu, scale):
    for differences, span in hard_quotients(np.random.default_rng(0), 100):
        table = np.array([[0.0], [span * scale]])
        queries = np.array([*np.multiply(differences, scale), 5e-324 if scale < 1e-300 else 0.0])[:, None]
        metric = reference.metric_for(table)
        found = gpu.distances(gpu.asarray(queries), gpu.asarray(table), metric)
        assert_array_equal(gpu.to_host(found), np.abs(queries - table.T) / (span * scale))


@pytest.mark.parametrize("farthest", [False, True])
@pytest.mark.parametrize("skip", [False, True])
@pytest.mark.parametrize("whole", [False, True])
def test_queries_are_projected_as_on_the_host(gpu, whole, skip, farthest):
    table = mixed_rows(400)[:, :3]
    table = (table > 0.5).astype(np.float64) if whole else table
    queries = np.concatenate([table[:130], [[np.nan, 1, 1], [99, 1, 1], [0.5, 1, 0], [1e100, 0, 0]]])
    metric = reference.metric_for(table, kinds=KINDS[:3], skip_missing=skip)
    index = gpu.index(gpu.asarray(table), gpu.xp.arange(len(table)), metric)
    found = index.layout.place(gpu.asarray(queries), farthest)
    expected = index.screen.project(queries, farthest)
    assert_allclose(gpu.to_host(found.margin), expected.margin, rtol=1e-12)
    assert_array_equal(gpu.to_host(found.on_lattice), expected.on_lattice)
    assert expected.on_lattice.any() == (whole and not skip)
    for ours, theirs in zip(found.forms, expected.forms, strict=True):
        assert_array_equal(ours, theirs)


def test_a_row_falls_in_its_own_tile_and_its_probes_differ(gpu):
    table = np.random.default_rng(0).normal(size=(2_700, 5))
    layout = gpu.index(gpu.asarray(table), gpu.xp.arange(len(table)), reference.metric_for(table)).layout
    rows = gpu.to_host(layout.keys)[: len(table)]
    probes = gpu.to_host(layout.place(gpu.asarray(table[rows]), farthest=False).probes)
    assert sorted(rows) == list(range(len(table)))
    assert_array_equal(probes[:, 0], np.arange(len(table)) // 128)
    assert all(len(set(row[row >= 0])) == (row >= 0).sum() for row in probes)
    assert probes.max() == layout.n_tiles - 1


def on_segments(n_segments, width):
    """Rows such as SMOTE makes: most have a very near neighbour, which may lie across any cut."""
    rng = np.random.default_rng(0)
    starts, ends = rng.normal(size=(2, n_segments, 1, width))
    return (starts + rng.random((n_segments, 20, 1)) * (ends - starts) / 2).reshape(-1, width).astype(np.float32)


@pytest.mark.parametrize("name", ["gower", "euclidean"])
def test_queries_with_near_neighbours_share_few_tiles(emulated_gpu, card, name):
    gpu = emulated_gpu
    table = on_segments(500, 30)
    metric = reference.metric_for(table, name)
    rows = np.arange(len(table))
    index = gpu.index(gpu.asarray(table), gpu.asarray(rows), metric)
    found = index.search(gpu.asarray(table), 1, gpu.asarray(rows), False, lambda count: None)
    expected = reference.neighbours(reference.distances(table[::40], table, metric), 1, exclude=rows[::40])
    assert_array_equal([gpu.to_host(part)[::40] for part in found], expected)
    assert card.tile_bytes < 0.4 * len(table) / 64 * table.nbytes


def test_subnormal_float32_values_keep_their_distances(gpu):
    table = np.array([[0], [1e-40], [3e-40], [1]], dtype=np.float32)
    check(gpu, table, table, reference.metric_for(table, "manhattan"), 3)


def test_row_numbers_and_offsets_past_2_to_the_31(gpu, request):
    """Only the last rows are written, so under emulation the host never backs the rest."""
    if request.node.get_closest_marker("emulated"):
        pytest.importorskip("tests.emulation.card").CARD.memory = 1 << 40
    start, tail = 2**31 - 100, np.random.default_rng(0).random((300, 1), dtype=np.float32)
    try:
        values = gpu.xp.zeros((start + len(tail), 1), dtype=np.float32)
    except MemoryError:
        pytest.skip("needs 9 GB of address space")
    values[start:] = gpu.asarray(tail)
    metric, rows = reference.metric_for(tail, "manhattan"), gpu.xp.arange(start, len(values))
    found = gpu.index(values, rows, metric).search(values[start:], 2, rows, False, lambda count: None)
    expected = reference.neighbours(reference.distances(tail, tail, metric), 2, exclude=np.arange(len(tail)))
    assert_array_equal(gpu.to_host(found.rows) - start, expected[1])
    assert_array_equal(gpu.to_host(found.distances), expected[0])


def test_a_long_search_reports_progress_and_can_be_interrupted(emulated_gpu, card, monkeypatch):
    monkeypatch.setattr(launcher, "FIRST_LAUNCH_TERMS", 1)
    monkeypatch.setattr(launcher, "LAUNCH_SECONDS", 0)
    table, done = np.random.default_rng(0).random((300, 2)), []
    metric = reference.metric_for(table)
    found = search(emulated_gpu, table, table, metric, 2, advance=done.append)
    assert done == [64, 64, 64, 64, 44]
    assert_array_equal(found, reference.neighbours(reference.distances(table, table, metric), 2))

    def interrupt(count):
        raise KeyboardInterrupt

    card.launches.clear()
    with pytest.raises(KeyboardInterrupt):
        search(emulated_gpu, table, table, metric, 2, advance=interrupt)
    assert [name for name, _ in card.launches][-3:] == ["scan", "scan", "merge_heaps"]
    assert [name for name, _ in card.launches].count("merge_heaps") == 1


def test_counting_stops_at_the_kth_closer_row(emulated_gpu, card):
    gpu, table = emulated_gpu, np.random.default_rng(0).random((9_000, 24))
    index = gpu.index(gpu.asarray(table), gpu.xp.arange(len(table)), reference.metric_for(table))
    queries, exclude = gpu.asarray(table[:4]), gpu.xp.arange(4)

    def count(k, distance):
        card.barriers, rival = 0, Neighbours(gpu.xp.full(4, distance), gpu.xp.zeros(4, dtype=np.int64))
        return index.count_closer(queries, k, exclude, rival, lambda count: None).tolist(), card.barriers

    (few, early), (every, full) = count(3, 1.0), count(10_000, 1.0)
    assert (few, every) == ([3] * 4, [8_999] * 4)
    assert early * 10 < full
    third = gpu.to_host(index.search(queries, 3, exclude, False, lambda count: None).distances)[0, 2]
    assert count(5, third)[0][0] == 2


def test_a_rival_between_whole_sums_is_not_taken_for_a_tie(gpu):
    table = np.arange(6.0)[:, None]
    index = gpu.index(gpu.asarray(table), gpu.xp.arange(6), reference.metric_for(table, "manhattan"))
    rival = Neighbours(gpu.asarray([2.4, 2.0, np.nan]), gpu.asarray([0, 0, -1]))
    counts = index.count_closer(gpu.xp.zeros((3, 1)), 9, gpu.xp.full(3, -1), rival, lambda count: None)
    assert counts.tolist() == [3, 2, 6]


def test_a_search_copies_nothing_to_the_host_that_grows_with_the_rows(emulated_gpu, transfers):
    copied = []
    for n in (310, 3100):
        table = emulated_gpu.asarray(mixed_rows(n, missing=0.1))
        metric, rows = reference.metric_for(table.get(), kinds=KINDS), emulated_gpu.xp.arange(n)
        transfers.reset()
        emulated_gpu.index(table, rows, metric).search(table[: n // 10], 3, rows[: n // 10], False, lambda count: None)
        copied.append((transfers.to_host, transfers.to_device))
    assert copied[0] == copied[1]
