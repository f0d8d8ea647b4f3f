"""What a trained model is, and how it decides, in words."""

from math import inf

from gpuimb.evaluation.binary_rule import BinaryRule
from gpuimb.evaluation.cutoff_range import range_in_words
from gpuimb.evaluation.findings import measure_title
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


def describe_model(model: TrainedModel) -> dict[str, str]:
    """Facts to show by name. They hold no value of any predictor."""
    ensemble = model.ensemble
    n_models = len(ensemble.models)
    pooled = f"the {ensemble.pooling} of {n_models} models, each trained with one fold of the rows held out"
    facts = {
        "made of": pooled if n_models > 1 else "one model",
        "probabilities": "calibrated on held-out rows" if ensemble.calibrations else "the model's own, not calibrated",
        "classes": ", ".join(map(str, model.classes.tolist())),
    }
    if model.positive is not None:
        facts["positive class"] = str(model.classes[model.positive])
    if isinstance(model.rule, BinaryRule):
        facts["used"] = how_it_decides(model)
        if model.rule.columns:
            facts["reads costs from"] = ", ".join(dict.fromkeys(model.rule.columns.values()))
    elif model.rule.criterion == "cost":
        facts["used"] = "giving each row the action of least expected cost"
    else:
        facts["used"] = f"giving each row a class, for the best {measure_title(model.rule.criterion)}"
    if ensemble.schema is not None:
        facts["columns"] = ", ".join(str(column.name) for column in ensemble.schema.measured)
    if model.references:
        facts["later checks"] = "it keeps a profile of its training rows, for gpuimb check or its method check"
    return facts
