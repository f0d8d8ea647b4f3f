import pandas as pd
import pytest
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.metrics import roc_auc_score

import gpuimb as gi
from gpuimb.tables import Schema, open_table


def test_a_seed_fixes_the_table():
    first = gi.make_transactions(500, random_state=1)
    pd.testing.assert_frame_equal(first, gi.make_transactions(500, random_state=1))
    assert not first.equals(gi.make_transactions(500, random_state=2))


def test_it_holds_every_type_and_gaps():
    table = gi.make_transactions(2_000, random_state=0)
    storages = {column.storage for column in Schema.fit(open_table(table)).columns}
    assert storages == {"number", "time", "boolean", "text", "ordered"}
    assert table["transaction_id"].is_unique
    assert table["time"].is_monotonic_increasing
    assert set(table.columns[table.isna().any()]) == {"distance_km", "device"}


@pytest.mark.parametrize(("n_rows", "rate", "count"), [(2, 0.02, 1), (10, 0.99, 9), (5_000, 0.01, 50)])
def test_the_fraud_count_is_exact(n_rows, rate, count):
    assert gi.make_transactions(n_rows, fraud_rate=rate, random_state=0)["fraud"].sum() == count


def test_the_signal_is_real_but_imperfect():
    table = gi.make_transactions(12_000, random_state=0)
    X, y = pd.get_dummies(table.drop(columns=["transaction_id", "time", "fraud"])), table["fraud"]
    model = HistGradientBoostingClassifier(max_iter=30, max_depth=4, random_state=0).fit(X[:8_000], y[:8_000])
    assert 0.85 < roc_auc_score(y[8_000:], model.predict_proba(X[8_000:])[:, 1]) < 0.99


@pytest.mark.parametrize(("setting", "value"), [("n_rows", 1), ("n_rows", 2.5), ("fraud_rate", 0), ("fraud_rate", 2)])
def test_bad_settings_are_named(setting, value):
    with pytest.raises(ValueError, match=setting):
        gi.make_transactions(**{setting: value})
