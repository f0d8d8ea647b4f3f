"""`sweep`: from a user's labels and scores, in memory or in partitions, to a `Sweep`."""

from typing import Any

from gpuimb.backends import Device
from gpuimb.evaluation.binary import Sweep
from gpuimb.evaluation.inputs import ClassMasks
from gpuimb.evaluation.reversal import warn_if_reversed
from gpuimb.tables import read_numbers
from gpuimb.tables.opening import is_dask


def sweep(
    y_true: Any,
    y_score: Any,
    pos_label: Any = None,
    sample_weight: Any = None,
    *,
    device: Device = "auto",
    warn: bool = True,
) -> Sweep:
    """Sort one model's scores, ready to give any curve, measure or cutoff.

    Parameters
    ----------
    y_true : vector
        Labels of any type.
    y_score : vector
        Higher means more likely positive. They need not be probabilities, and are never flipped.
    pos_label : label or list of labels, optional
        By default True or 1 for labels that are boolean, 0 and 1, or -1 and 1. For others, the rarer of two.
    sample_weight : vector, optional
    device : {"auto", "cpu", "gpu"}
        "auto" works where the scores are, but lets a GPU sort host scores if that is quicker.
    warn : bool
        Whether to warn of an AUC clearly under 0.5, which mostly means that the scores are the other class's.

    Returns
    -------
    Sweep

    Examples
    --------
    >>> import gpuimb as gi
    >>> s = gi.sweep(["ok", "ok", "fraud", "ok", "fraud"], [0.1, 0.2, 0.3, 0.6, 0.8])
    >>> s
    Sweep(positive='fraud', positives=2, negatives=3, roc_auc=0.8333, average_precision=0.8333)
    >>> s.best(gi.Costs(fp=1, fn=5))
    Point(threshold=0.3, tp=2, fp=1, tn=2, fn=0, recall=1, precision=0.6667, cost=1)
    """
    if is_dask(y_true) or is_dask(y_score):
        from gpuimb.distributed.cluster import side_by_side
        from gpuimb.evaluation.partitioned import ScoredPart, rank_partitions

        parts = side_by_side(ScoredPart, y_true=y_true, y_score=y_score, sample_weight=sample_weight)
        swept = Sweep(*rank_partitions(parts, pos_label))
    else:
        scores = read_numbers(y_score, "y_score")
        masks = ClassMasks.read(y_true, pos_label, sample_weight, device, scores)
        swept = Sweep(*masks.rank_positives(masks.read_scores(scores)), masks.pos_labels)
    if warn:
        warn_if_reversed({"the scores": swept.ranked})
    return swept
