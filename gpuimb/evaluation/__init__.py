"""From scores to a decision: measures, curves, cutoffs and costs."""

from gpuimb.evaluation.binary import Sweep, sweep
from gpuimb.evaluation.bootstrap import Bootstrap
from gpuimb.evaluation.costs import Costs
from gpuimb.evaluation.curves import CURVES
from gpuimb.evaluation.differences import auc_difference, average_precision_difference, cost_difference
from gpuimb.evaluation.groups import GroupSweeps, sweep_groups
from gpuimb.evaluation.intervals import Difference, Interval
from gpuimb.evaluation.measures import MEASURES, Measure, find_measure
from gpuimb.evaluation.multiclass import Confusion, MulticlassSweep, least_cost_classes, multiclass_sweep
from gpuimb.evaluation.point import Point
from gpuimb.evaluation.replicates import Replicates
from gpuimb.evaluation.scorers import scorer

__all__ = [
    "CURVES",
    "MEASURES",
    "Bootstrap",
    "Confusion",
    "Costs",
    "Difference",
    "GroupSweeps",
    "Interval",
    "Measure",
    "MulticlassSweep",
    "Point",
    "Replicates",
    "Sweep",
    "auc_difference",
    "average_precision_difference",
    "cost_difference",
    "find_measure",
    "least_cost_classes",
    "multiclass_sweep",
    "scorer",
    "sweep",
    "sweep_groups",
]
