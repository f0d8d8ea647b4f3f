"""The first centres for k-means: greedy k-means++ (Arthur and Vassilvitskii, 2007)."""

import numpy as np


def first_centres(points: np.ndarray, n_clusters: int, random_state: np.random.RandomState) -> np.ndarray:
    """An `init` for `KMeans` that picks the dense rows that its own does.

    That one checks its input anew for each centre, and widens float32 anew, which is half of a small fit.
    """
    wide = points.astype(np.float64, copy=False)
    norms = np.einsum("ij,ij->i", wide, wide)
    columns = np.multiply(wide.T, -2, order="C")
    ones = np.ones(len(points), points.dtype)

    def squared_distances(rows: np.ndarray) -> np.ndarray:
        distances = wide[rows] @ columns
        distances += norms[rows, None]
        distances += norms
        return np.maximum(distances, 0, dtype=points.dtype)

    chosen = [random_state.choice(len(points), p=ones / len(points))]
    nearest = squared_distances(np.array(chosen))[0]
    inertia = nearest @ ones
    for shares in random_state.uniform(size=(n_clusters - 1, 2 + int(np.log(n_clusters)))):
        candidates = nearest[:-1].cumsum().searchsorted(shares * inertia)
        outcomes = np.minimum(nearest, squared_distances(candidates))
        inertias = outcomes @ ones
        best = inertias.argmin()
        chosen.append(candidates[best])
        nearest = outcomes[best]
        inertia = inertias[best]
    return points[chosen]
