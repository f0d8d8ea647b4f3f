"""How a trained model decides, in words."""

from math import inf

from gpuimb.evaluation.binary_rule import BinaryRule
from gpuimb.evaluation.cutoff_range import range_in_words
from gpuimb.models.trained import TrainedModel


def how_it_decides(model: TrainedModel) -> str:
    """A phrase to follow a comma, for a model of two classes."""
    if model.threshold is None or not isinstance(model.rule, BinaryRule):
        return ""
    if model.rule.has_review:
        return "deciding whether to pass, review or flag each row by its expected cost"
    if model.rule.by_row:
        return "deciding each row by its own expected cost"
    cutoff = "with a cutoff that flags no row" if model.threshold == inf else f"with a cutoff of {model.threshold:.6g}"
    if model.threshold_range is None:
        return cutoff
    return f"{cutoff} (any cutoff {range_in_words(*model.threshold_range)} may be as good)"
