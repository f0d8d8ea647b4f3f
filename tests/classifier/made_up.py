"""Small tables with a known signal, and an estimator that tells what it was shown."""

from typing import ClassVar

import numpy as np
import pandas as pd
from sklearn.linear_model import LogisticRegression


def claims(n_rows=1_500, rate=0.06, seed=0):
    random = np.random.default_rng(seed)
    fraud = np.arange(n_rows) < rate * n_rows
    random.shuffle(fraud)
    return pd.DataFrame(
        {
            "amount": np.exp(random.normal(3 + 1.2 * fraud, 0.8)),
            "age": np.where(random.random(n_rows) < 0.1, np.nan, random.normal(45 - 10 * fraud, 10)),
            "channel": np.where(random.random(n_rows) < 0.2 + 0.5 * fraud, "web", "shop"),
            "day": pd.Timestamp("2024-01-01") + pd.to_timedelta(random.integers(300, size=n_rows), "D"),
            "outcome": np.where(fraud, "fraud", "ok"),
        }
    )


def split_off(table):
    return table.drop(columns="outcome"), table["outcome"]


class Spy(LogisticRegression):
    seen: ClassVar[list] = []

    def fit(self, X, y, sample_weight=None):
        self.seen.append((X.copy(), y.copy(), sample_weight))
        return super().fit(X, y, sample_weight)
