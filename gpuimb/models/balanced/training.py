"""The rows that an ensemble learns from, and balanced samples of them."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy.sparse import issparse

from gpuimb.backends.draws import Draws
from gpuimb.tables import open_table


def take(X: Any, rows: np.ndarray | None, features: np.ndarray | None = None) -> Any:
    """Some rows and columns of a matrix or a frame. None stands for all."""
    if isinstance(X, np.ndarray) or issparse(X):
        X = X if rows is None else X[rows]
        return X if features is None else X[:, features]
    X = X if rows is None else open_table(X).take(rows)
    if features is None:
        return X
    table = open_table(X)
    return table.select([table.names[j] for j in features])


@dataclass(frozen=True, eq=False)
class TrainingRows:
    """All on the host. `X` is a matrix, dense or sparse, or for a user's pipeline a frame. `y` holds class codes."""

    X: Any
    y: np.ndarray
    n_classes: int
    weights: np.ndarray | None = None

    def take(self, rows: np.ndarray, features: np.ndarray | None = None) -> "TrainingRows":
        weights = None if self.weights is None else self.weights[rows]
        return TrainingRows(take(self.X, rows, features), self.y[rows], self.n_classes, weights)

    @cached_property
    def by_class(self) -> list[np.ndarray]:
        """The positions of each class's rows."""
        return [np.flatnonzero(self.y == code) for code in range(self.n_classes)]


@dataclass(frozen=True)
class Undersampling:
    """The rows that `RandomUnderSampler` keeps for a seed, in its order, with no pass over the table."""

    targets: Mapping[int, int]
    """The rows to draw, by class code. Any other class stays whole."""
    replacement: bool = False

    def rows(self, data: TrainingRows, seed: int) -> np.ndarray:
        draws = Draws.seeded(seed)
        drawn = []
        for code, members in enumerate(data.by_class):
            if code not in self.targets:
                drawn.append(members)
            elif self.replacement:
                drawn.append(members[draws.for_class(members).below(np.arange(self.targets[code]), len(members))])
            else:
                drawn.append(draws.for_class(members).choose(members, self.targets[code]))
        rows = np.sort(np.concatenate(drawn))
        is_copy = np.diff(rows, prepend=-1) == 0
        return np.concatenate([rows[~is_copy], rows[is_copy]])
