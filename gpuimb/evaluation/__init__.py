"""From scores to a decision: measures, curves, cutoffs and costs."""

from gpuimb.evaluation.binary import Sweep, sweep
from gpuimb.evaluation.costs import Costs
from gpuimb.evaluation.curves import CURVES
from gpuimb.evaluation.intervals import Interval
from gpuimb.evaluation.measures import MEASURES, Measure, find_measure
from gpuimb.evaluation.point import Point

__all__ = ["CURVES", "MEASURES", "Costs", "Interval", "Measure", "Point", "Sweep", "find_measure", "sweep"]
