"""The warning for scores that run the wrong way, as those of the other class do."""

import warnings
from collections.abc import Mapping
from typing import Any

import numpy as np

from gpuimb.errors import InputWarning, Parameter, Part
from gpuimb.evaluation.auc import interval, share_above
from gpuimb.evaluation.ranking import Scores, SortedScores
from gpuimb.evaluation.steps import Steps

_SAMPLED_SCORES = 512
_ADVICE = " Name the class that they are for with ", Parameter("pos_label"), ", or reverse them."


def warn_if_reversed(named: Mapping[str, tuple[SortedScores, Scores, tuple[Any, ...]]], *advice: Part) -> None:
    """Warn once if an AUC is under 0.5 at the 99% level.

    The keys say whose scores they are. The values are the positives' scores, the negatives', and the positive labels.
    """
    for name, (positives, negatives, pos_labels) in named.items():
        if not (positives.total and negatives.total) or _rough_auc(positives, negatives) >= 0.5:
            continue
        steps = Steps(positives, negatives)
        auc = steps.areas()[0]
        if interval(auc, steps.auc_variance(auc), (positives, negatives), None, 0.01 / len(named), "wilson").high < 0.5:
            positive = " or ".join(map(repr, pos_labels))
            found = f"The AUC of {name} is {auc:.3f}, clearly under 0.5: they are lower for the class {positive}."
            warnings.warn(InputWarning(found, *(advice or _ADVICE)), stacklevel=3)
            return


def _rough_auc(positives: SortedScores, negatives: Scores) -> float:
    """The AUC from a few hundred evenly spaced positives, in a time that does not grow with the rows."""
    stride = len(positives.values) // _SAMPLED_SCORES + 1
    spaced = slice(stride // 2, None, stride)
    above = share_above(negatives, positives.values[spaced]).astype(np.float64)
    if positives.weights is None:
        return 1 - float(above.mean())
    return 1 - float((above * positives.weights[spaced]).sum() / positives.weights[spaced].sum())
