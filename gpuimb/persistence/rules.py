"""How a model decides, as the optional field `rule` of a model file."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from gpuimb.evaluation.binary_rule import BinaryRule
from gpuimb.evaluation.class_rule import ClassRule
from gpuimb.evaluation.cost_matrix import CostMatrix
from gpuimb.evaluation.costs import Costs
from gpuimb.persistence.preprocessing import Record, plain_name


def pack_costs(costs: Costs) -> Record:
    return costs.prices | {"prevalence": costs.prevalence}


def pack_rule(rule: BinaryRule | ClassRule) -> Record:
    if isinstance(rule, BinaryRule):
        costs = None if rule.typical is None else pack_costs(rule.typical)
        return {"costs": costs, "columns": dict(rule.columns), "by_row": rule.by_row, "keeps_cutoff": rule.keeps_cutoff}
    return {
        "criterion": rule.criterion,
        "matrix": rule.matrix.values.tolist(),
        "actions": list(map(plain_name, rule.matrix.actions)),
        "class_actions": rule.matrix.class_actions,
        "commonest": rule.commonest,
    }


def unpack_rule(saved: Record | None, classes: np.ndarray, settings: Mapping[str, Any]) -> BinaryRule | ClassRule:
    if saved is None:
        return _from_settings(classes, settings)
    if "matrix" not in saved:
        costs = None if saved["costs"] is None else Costs(**saved["costs"])
        if not set(saved["columns"]) <= set(costs.prices if costs else ()):
            raise ValueError("a column is named for a cost that the model does not have")
        return BinaryRule(costs, dict(saved["columns"]), bool(saved["by_row"]), bool(saved["keeps_cutoff"]))
    values = np.array(saved["matrix"], dtype=np.float64).reshape(len(classes), len(saved["actions"]))
    class_actions = [range(values.shape[1]).index(action) for action in saved["class_actions"]]
    if len(class_actions) != len(classes) or not np.isfinite(values).all():
        raise ValueError("the cost matrix does not fit the classes")
    commonest = range(len(classes)).index(saved["commonest"])
    return ClassRule(CostMatrix(values, list(saved["actions"]), class_actions), saved["criterion"], commonest)


def _from_settings(classes: np.ndarray, settings: Mapping[str, Any]) -> BinaryRule | ClassRule:
    """A file without the field keeps to its cutoff."""
    if len(classes) > 2:
        return ClassRule.likeliest(classes.tolist())
    costs = settings["objective"]
    keeps_cutoff = any(settings.get(limit) for limit in ("min_precision", "min_specificity", "max_share_flagged"))
    if not isinstance(costs, Costs):
        return BinaryRule(keeps_cutoff=keeps_cutoff)
    columns = {name: cost for name, cost in costs.prices.items() if isinstance(cost, str)}
    return BinaryRule(costs, columns, keeps_cutoff=keeps_cutoff)
