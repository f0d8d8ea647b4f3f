import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from gpuimb.models.splits import stratified_folds


@given(st.integers(3, 60), st.integers(3, 300), st.lists(st.integers(1, 9), min_size=2, max_size=3))
def test_each_fold_has_its_share_of_each_class_and_at_least_one_row(rare, common, shares):
    codes, shares = np.repeat([0, 1], [common, rare]), np.array(shares)
    folds = stratified_folds(codes, shares, np.random.default_rng(0), None)
    for code, size in enumerate((common, rare)):
        counts = np.bincount(folds[codes == code], minlength=len(shares))
        assert counts.min() >= 1
        assert abs(counts - size * shares / shares.sum()).max() < 2


def test_groups_stay_whole_and_share_out_the_rare_class():
    random = np.random.default_rng(0)
    groups = random.integers(400, size=5_000)
    codes = ((groups < 60) & (random.random(5_000) < 0.3)).astype(int)
    folds = stratified_folds(codes, np.ones(3), random, groups)
    assert len(set(zip(groups, folds, strict=True))) == len(set(groups))
    np.testing.assert_allclose(np.bincount(folds[codes == 1]), codes.sum() / 3, rtol=0.1)
    np.testing.assert_allclose(np.bincount(folds), 5_000 / 3, rtol=0.1)
