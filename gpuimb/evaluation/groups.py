"""Results for each group of rows, such as train, validation and test."""

from collections.abc import Iterable, Iterator, Mapping
from itertools import pairwise
from typing import TYPE_CHECKING, Any

from gpuimb.backends import Array, Device
from gpuimb.errors import InputError, Parameter
from gpuimb.evaluation.binary import Sweep
from gpuimb.evaluation.costs import Costs, check_costs
from gpuimb.evaluation.inputs import ClassMasks
from gpuimb.evaluation.reversal import warn_if_reversed
from gpuimb.tables import read_labels, read_numbers

if TYPE_CHECKING:
    import pandas as pd


def sweep_groups(
    y_true: Any,
    y_score: Any,
    groups: Any,
    pos_label: Any = None,
    sample_weight: Any = None,
    *,
    device: Device = "auto",
    warn: bool = True,
) -> "GroupSweeps":
    """A `Sweep` for each group of rows. The positive class is settled once, over all of them.

    `groups` has a label for each row. In a group that lacks a class, whatever needs that class is NaN. The other
    parameters are those of `sweep`.

    Examples
    --------
    >>> import gpuimb as gi
    >>> split = ["validation"] * 3 + ["test"] * 3
    >>> groups = gi.sweep_groups([0, 0, 1, 0, 0, 1], [0.1, 0.2, 0.5, 0.1, 0.7, 0.6], split)
    >>> cutoff = groups["validation"].best("f1").threshold
    >>> groups.table(cutoff)[["roc_auc", "tp", "fp"]].to_dict("index")
    {'test': {'roc_auc': 0.5, 'tp': 1, 'fp': 1}, 'validation': {'roc_auc': 1.0, 'tp': 1, 'fp': 0}}
    """
    scores = read_numbers(y_score, "y_score")
    masks = ClassMasks.read(y_true, pos_label, sample_weight, device, scores)
    scores = masks.read_scores(scores)
    labels = read_labels(groups, "groups")
    if len(labels.codes) != len(scores):
        raise InputError(f"y_true has {len(scores):,} rows, but ", Parameter("groups"), f" has {len(labels.codes):,}.")
    order = masks.backend.xp.argsort(masks.backend.asarray(labels.codes), kind="stable")
    ends = labels.counts.cumsum().tolist()
    rows = {labels.name_of(code): order[start:end] for code, (start, end) in enumerate(pairwise([0, *ends]))}
    sweeps = {
        name: Sweep(*masks.take(own).rank(scores[own], require_both=False), masks.pos_labels)
        for name, own in rows.items()
    }
    if warn:
        warn_if_reversed({f"the scores in group {name!r}": own.ranked for name, own in sweeps.items()})
    return GroupSweeps(sweeps, rows)


class GroupSweeps(Mapping[Any, Sweep]):
    """A mapping from each group's label, in sorted order, to its `Sweep`. Make one with `sweep_groups`."""

    def __init__(self, sweeps: dict[Any, Sweep], rows: dict[Any, Array]) -> None:
        self._sweeps, self._rows = sweeps, rows

    def __getitem__(self, group: Any) -> Sweep:
        if group not in self._sweeps:
            raise KeyError(f"There is no group {group!r}. The groups are {list(self)}.")
        return self._sweeps[group]

    def __iter__(self) -> Iterator[Any]:
        return iter(self._sweeps)

    def __len__(self) -> int:
        return len(self._sweeps)

    def costs_of(self, group: Any, costs: Costs) -> Costs:
        """Cut costs that have an entry for every row down to one group's rows."""
        check_costs(costs)
        costs.check_rows(sum(map(len, self._rows.values())))
        return costs.take(self._rows[group])

    def table(
        self,
        threshold: float | None = None,
        measures: Iterable[str] | None = None,
        *,
        alpha: float = 0.05,
        costs: Costs | None = None,
    ) -> "pd.DataFrame":
        """A pandas table with a row per group: its sizes and areas and, given a threshold, the measures there."""
        if threshold is None and (costs is not None or measures is not None):
            raise ValueError("Costs and measures are read at a cutoff, so pass threshold= too.")
        table = summary_table(self, "group", alpha)
        if threshold is None:
            return table
        names = measures if measures is None or isinstance(measures, str) else list(measures)
        rows = [
            s.at(threshold, costs and self.costs_of(group, costs)).to_dict(names, alpha) for group, s in self.items()
        ]
        return table.assign(**{column: [row[column] for row in rows] for column in rows[0]})

    def __repr__(self) -> str:
        return "\n".join(f"{group}: {s!r}" for group, s in self.items())


def summary_table(sweeps: Mapping[Any, Sweep], key: str, alpha: float) -> "pd.DataFrame":
    """A row of sizes and areas for each sweep."""
    import pandas as pd

    columns = ["positives", "negatives", "prevalence", "average_precision", "roc_auc"]
    rows = [[*(getattr(s, name) for name in columns), *s.roc_auc_interval(alpha)] for s in sweeps.values()]
    return pd.DataFrame(rows, pd.Index(list(sweeps), name=key), [*columns, "roc_auc_low", "roc_auc_high"])
