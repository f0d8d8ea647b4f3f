"""Tables to try things on, with no download."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from scipy.special import expit

from gpuimb.arguments import whole_number
from gpuimb.backends.draws import host_generator
from gpuimb.errors import InputError, InputTypeError, Parameter

# Each level's share of the rows, and what it adds to the log-odds of fraud.
_CATEGORIES = {
    "groceries": (0.28, -0.8),
    "restaurants": (0.20, -0.4),
    "fuel": (0.14, 0.2),
    "clothing": (0.14, 0.0),
    "travel": (0.10, 0.6),
    "electronics": (0.10, 1.1),
    "gift cards": (0.04, 1.8),
}
_CHANNELS = {"in store": (0.55, -0.7), "online": (0.38, 0.7), "phone": (0.07, 0.4)}
_DEVICES = {"android": (0.4, 0.0), "ios": (0.35, -0.2), "desktop": (0.25, 0.3)}
_TIERS = {"basic": (0.45, 0.4), "silver": (0.3, 0.1), "gold": (0.18, -0.2), "platinum": (0.07, -0.6)}
_DAY = 86_400


def make_transactions(n_rows: int = 20_000, *, fraud_rate: float = 0.02, random_state: Any = None) -> pd.DataFrame:
    """Make a table of card transactions, of which a few are fraud.

    Fraud depends on most columns, on some only in combination, and on chance, so a good model ranks it well but
    never perfectly. Rows are in time order, over one year.

    Parameters
    ----------
    n_rows : int, default=20_000
        The number of rows, at least 2.
    fraud_rate : float, default=0.02
        The share of rows that are fraud. Their count is exact, and each class gets at least one row.
    random_state : int, numpy.random.Generator or None, default=None
        The same seed gives the same table.

    Returns
    -------
    pandas.DataFrame
        ``transaction_id`` (text, unique), ``time`` (timestamp), ``amount``, ``distance_km`` (some missing),
        ``account_age_days``, ``purchases_last_day``, ``category`` (text), ``channel`` (category), ``device`` (text,
        missing unless online), ``card_tier`` (ordered category), ``abroad`` (boolean) and ``fraud`` (0 or 1).

    Examples
    --------
    >>> import gpuimb as gi
    >>> table = gi.make_transactions(n_rows=1_000, random_state=0)
    >>> table.shape, int(table["fraud"].sum())
    ((1000, 12), 20)
    """
    n_rows = whole_number(n_rows, "n_rows", 2)
    if not 0 < fraud_rate < 1:
        raise InputError(Parameter("fraud_rate"), f" must lie between 0 and 1, not {fraud_rate!r}.")
    rng = host_generator(random_state)
    category, channel, device, tier = (_draw(rng, n_rows, of) for of in (_CATEGORIES, _CHANNELS, _DEVICES, _TIERS))
    online = channel == list(_CHANNELS).index("online")
    abroad = rng.random(n_rows) < 0.08
    spend, reach, age = rng.standard_normal((3, n_rows))
    purchases = rng.negative_binomial(2, 0.5, n_rows)

    risk = 0.55 * spend + 0.5 * reach - 0.6 * age + 0.3 * np.minimum(purchases, 10) + 0.9 * abroad
    risk += _effect(category, _CATEGORIES) + _effect(channel, _CHANNELS) + _effect(tier, _TIERS)
    risk += online * _effect(device, _DEVICES)
    # Two interactions that no linear model captures: trying a stolen card on tiny sums, and emptying a new account.
    risk += 5.0 * (online & (spend < -1.3) & (purchases >= 4)) + 3.0 * ((age < -1.2) & (spend > 1.0))
    n_fraud = min(max(round(fraud_rate * n_rows), 1), n_rows - 1)
    fraud = np.zeros(n_rows, dtype=np.int64)
    fraud[np.argpartition(risk + rng.logistic(0, 0.75, n_rows), -n_fraud)[-n_fraud:]] = 1

    distance = np.round(np.exp(1.8 + 1.1 * reach + 2.5 * abroad), 1)
    return pd.DataFrame(
        {
            "transaction_id": "T" + _text(pa.array(10 ** len(str(n_rows)) + np.arange(n_rows))),
            "time": np.datetime64("2025-01-01T00:00:00") + np.sort(rng.integers(0, 365 * _DAY, n_rows)),
            "amount": np.round(np.exp(3.6 + 1.1 * spend), 2),
            "distance_km": np.where(rng.random(n_rows) < 0.06, np.nan, distance),
            "account_age_days": (3_000 * expit(1.3 * age - 0.7)).astype(np.int64),
            "purchases_last_day": purchases,
            "category": _text(pa.array(list(_CATEGORIES)).take(category)),
            "channel": pd.Categorical.from_codes(channel, list(_CHANNELS)),
            "device": _text(pa.array(list(_DEVICES)).take(pa.array(device, mask=~online))),
            "card_tier": pd.Categorical.from_codes(tier, list(_TIERS), ordered=True),
            "abroad": abroad,
            "fraud": fraud,
        }
    )


def make_imbalance(
    X: Any, y: Any, *, sampling_strategy: Any = None, random_state: Any = None, verbose: bool = False, **kwargs: Any
) -> tuple[Any, Any]:
    """Drop rows at random, until each class has the number that is asked for.

    Parameters
    ----------
    X : table
    y : vector
    sampling_strategy : dict or callable
        The rows to keep of each class, or a function of `y` and `kwargs` that gives them. Other classes stay whole.
    random_state : int, RandomState or Generator, optional
    verbose : bool, default False
        Print the classes' sizes, before and after.

    Returns
    -------
    X, y
        In the types that were given.

    Examples
    --------
    >>> from gpuimb.datasets import make_imbalance
    >>> make_imbalance([[1], [2], [3], [4]], [0, 0, 1, 1], sampling_strategy={1: 1}, random_state=0)[1]
    [0, 0, 1]
    """
    from gpuimb.sampling.random import RandomUnderSampler

    wanted = sampling_strategy(y, **kwargs) if callable(sampling_strategy) else sampling_strategy
    if not isinstance(wanted, Mapping):
        needed = f" must be a dict of the rows to keep by class, or a function that gives one, not {wanted!r}."
        raise InputTypeError(Parameter("sampling_strategy"), needed)
    result = RandomUnderSampler(sampling_strategy=wanted, random_state=random_state).resample(X, y)
    if verbose:
        print(result)
    return result.X, result.y


def _draw(rng: np.random.Generator, n_rows: int, levels: dict[str, tuple[float, float]]) -> np.ndarray:
    return rng.choice(len(levels), n_rows, p=[share for share, _ in levels.values()])


def _effect(codes: np.ndarray, levels: dict[str, tuple[float, float]]) -> np.ndarray:
    return np.array([effect for _, effect in levels.values()])[codes]


def _text(values: pa.Array) -> pd.Series:
    """Text in the dtype that this version of pandas gives it, made by Arrow with no loop over rows."""
    return values.cast(pa.string()).to_pandas()
