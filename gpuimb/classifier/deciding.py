"""`ImbalancedClassifier.decide`: each row's action, within a capacity."""

from typing import Any

import numpy as np

from gpuimb.backends import Array
from gpuimb.errors import InputError, Parameter
from gpuimb.evaluation.capacity import Choices, ranks, read_capacity
from gpuimb.evaluation.costs import Costs, check_costs
from gpuimb.evaluation.periods import Periods, period_values, read_periods
from gpuimb.models.decisions import Decider
from gpuimb.models.trained import TrainedModel
from gpuimb.tables import Table, open_table
from gpuimb.tables.new_frame import frame_like
from gpuimb.tables.opening import is_dask


def decide(model: TrainedModel, X: Any, capacity: Any, per: Any, costs: Costs | None) -> Any:
    capacity = read_capacity(capacity, per)
    if costs is not None:
        _check_costs(model, costs)
    decider = Decider(model, capacity is not None, costs)
    if is_dask(X):
        return _decide_partitions(decider, X, capacity, per)
    table = model.open(X)
    periods = read_periods(table, per)
    choices = decider.choices(model.probabilities(table), table)
    rank = ranks(choices.priority, None if periods is None else table.backend.asarray(periods))
    return _frame(decider, table, choices, rank, capacity)


def _check_costs(model: TrainedModel, costs: Costs) -> None:
    check_costs(costs)
    if model.positive is None:
        raise InputError(Parameter("costs"), f" needs two classes, and the model has {len(model.classes)}.")
    own = getattr(model.rule, "typical", None)
    if costs.prevalence not in (None, own and own.prevalence):
        raise InputError(
            "The probabilities are calibrated for one ", Parameter("prevalence"), " when the model is fitted. "
            "Give it in the objective.",
        )  # fmt: skip


def _frame(decider: Decider, table: Table, choices: Choices, rank: Array, capacity: int | None) -> Any:
    actions = choices.with_place if capacity is None else choices.actions(rank <= capacity)
    columns = {"probability": choices.probability, "expected_saving": choices.saving, "rank": rank}
    return frame_like(table, columns | {"action": table.labelled(actions, decider.action_names)})


def _decide_partitions(decider: Decider, frame: Any, capacity: int | None, per: Any) -> Any:
    """Ranks span the partitions, so a few numbers for each row are gathered here. The rows stay where they are."""
    import dask
    import dask.dataframe as dd

    if not np.isscalar(per or 0) or (decider.costs and any(map(np.ndim, decider.costs.prices.values()))):
        raise InputError("For a Dask frame, give ", Parameter("per"), " and costs per row as the names of columns.")
    parts = dask.compute(*(dask.delayed(_score_partition)(decider, part, per) for part in frame.to_delayed()))
    indexes, choices, values = zip(*parts, strict=True)
    periods = Periods()
    codes = None if per is None else np.concatenate([periods.add(own) for own in values])
    periods.warn_if_distinct(per)
    backend = open_table(indexes[0], allow_no_rows=True).backend
    priority = backend.xp.concatenate([own.priority for own in choices])
    rank = ranks(priority, None if codes is None else backend.asarray(codes))
    ends = np.cumsum([len(index) for index in indexes]).tolist()
    frames = [
        _frame(decider, open_table(index, allow_no_rows=True), own, rank[end - len(index) : end], capacity)
        for index, own, end in zip(indexes, choices, ends, strict=True)
    ]
    delayed = [dask.delayed(part, traverse=False) for part in frames]
    return dd.from_delayed(delayed, meta=frames[0].iloc[:0], divisions=frame.divisions, verify_meta=False)


def _score_partition(decider: Decider, part: Any, per: Any) -> tuple[Any, Choices, Any]:
    """A frame that holds only the index, the choices, and the values of `per`."""
    table = decider.model.open(part)
    choices = decider.choices(decider.model.probabilities(table), table)
    index = frame_like(table, {"probability": choices.probability})
    return index, choices, None if per is None else period_values(table, per)
