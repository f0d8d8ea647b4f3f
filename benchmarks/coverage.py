"""How often the 95% intervals hold the true value, and how often real differences are found, by simulation.

    python -m benchmarks.coverage [--runs 1000] [--only WORD]

Scores are normal with unit variance in each class, so every true value is known. Each cell of the table gives the share
of runs for independent rows, then for groups of four rows whose scores correlate at 0.8.
"""

import argparse

import numpy as np
from scipy.special import ndtr, ndtri

import gpuimb as gi

SIZES = (10, 30, 100, 1000)
"""Independent positives: rows, or groups."""
NEGATIVES_PER_POSITIVE = 10
GROUP_ROWS = 4
WITHIN_GROUP = 0.8
BETWEEN_MODELS = 0.7
IN_USE = 0.02
"""A prevalence in use, for a sample that has 1 in 11."""


class Population:
    """Test sets of one size. Labels and groups are fixed, and scores are drawn afresh."""

    def __init__(self, positives, grouped, seed=0):
        self.rng = np.random.default_rng(seed)
        self.n_units = positives * (1 + NEGATIVES_PER_POSITIVE)
        self.unit = np.repeat(np.arange(self.n_units), GROUP_ROWS if grouped else 1)
        self.y = self.unit < positives
        self.groups = self.unit if grouped else None
        self.resample()

    def resample(self):
        self.bootstrap = gi.Bootstrap(self.y, groups=self.groups, n_resamples=500, random_state=self.rng, warn=False)

    def noise(self):
        shared = self.rng.normal(size=self.n_units)[self.unit]
        if self.groups is None:
            return shared
        return np.sqrt(WITHIN_GROUP) * shared + np.sqrt(1 - WITHIN_GROUP) * self.rng.normal(size=len(self.y))

    def sweep(self, auc):
        return gi.sweep(self.y, self.noise() + shift(auc) * self.y, warn=False)

    def sweep_with_random_classes(self, auc):
        """The number of positives varies too, as it does for a precision at the sample's own prevalence."""
        y = self.unit < max(2, self.rng.binomial(self.n_units, self.y.mean()))
        return gi.sweep(y, self.noise() + shift(auc) * y, warn=False)

    def draw_for(self, name, prevalence, auc):
        return self.sweep_with_random_classes(auc) if name == "precision" and prevalence is None else self.sweep(auc)

    def two_models(self, *aucs):
        shared = np.sqrt(BETWEEN_MODELS) * self.noise()
        return [shared + np.sqrt(1 - BETWEEN_MODELS) * self.noise() + shift(auc) * self.y for auc in aucs]

    def amounts(self):
        """Skewed, with a mean of 100."""
        return 100 * self.rng.lognormal(-0.72, 1.2, len(self.y))


def shift(auc):
    """The distance between the classes' means that gives this AUC."""
    return np.sqrt(2) * ndtri(auc)


def true_measure(name, auc, threshold, prevalence=None):
    recall, fpr = ndtr(shift(auc) - threshold), ndtr(-threshold)
    odds = 1 / NEGATIVES_PER_POSITIVE if prevalence is None else prevalence / (1 - prevalence)
    return {"recall": recall, "specificity": 1 - fpr, "precision": odds * recall / (odds * recall + fpr)}[name]


def true_average_precision(auc):
    recalls = (np.arange(2000) + 0.5) / 2000
    return true_measure("precision", auc, shift(auc) - ndtri(recalls)).mean()


def covers(interval, truth):
    """None where there is no interval, as for the precision of flagging nobody."""
    return None if np.isnan(interval.low) else interval.low <= truth <= interval.high


def auc_covers(auc, method="wilson"):
    return lambda p: covers(p.sweep(auc).roc_auc_interval(method=method, groups=p.groups), auc)


def average_precision_covers(auc):
    truth = true_average_precision(auc)
    return lambda p: covers(p.bootstrap.average_precision(p.noise() + shift(auc) * p.y).interval(), truth)


def measure_covers(name, threshold, prevalence=None):
    truth = true_measure(name, 0.9, threshold, prevalence)
    return lambda p: covers(
        p.draw_for(name, prevalence, 0.9).interval(name, threshold, prevalence=prevalence, groups=p.groups), truth
    )


def weighted_precision_covers(p):
    """Nine negatives in ten are left out, and the others weigh 10."""
    weights = np.where(p.y, 1, 10 * (p.rng.random(p.n_units) < 0.1)[p.unit] + 10 * (p.unit == p.n_units - 1))
    swept = gi.sweep(p.y, p.noise() + shift(0.9) * p.y, sample_weight=weights, warn=False)
    return covers(swept.interval("precision", 2.2, groups=p.groups), true_measure("precision", 0.9, 2.2))


def auc_difference(a, b):
    return lambda p: (gi.auc_difference(p.y, *p.two_models(a, b), groups=p.groups, warn=False), a - b)


def average_precision_difference(a, b):
    truth = true_average_precision(a) - true_average_precision(b)

    def run(p):
        first, second = map(p.bootstrap.average_precision, p.two_models(a, b))
        return first.minus(second), truth

    return run


def cost_difference(a, b):
    """Two models flag from a score of 1.3. A false alarm costs 5, and a miss its amount."""
    missed = ndtr(1.3 - shift(a)) - ndtr(1.3 - shift(b))

    def run(p):
        costs = gi.Costs(fp=5, fn=p.amounts())
        first, second = (p.bootstrap.cost(scores >= 1.3, costs) for scores in p.two_models(a, b))
        return first.minus(second), 100 * missed * p.y.sum()

    return run


def nested_cost_difference(extra):
    """One model catches an `extra` share of the positives, at false alarms that cost exactly what that saves."""

    def run(p):
        rank, costs = ndtr(p.noise()), gi.Costs(fp=5, fn=p.amounts())
        alarms = extra * 100 / 5 / NEGATIVES_PER_POSITIVE
        first = p.bootstrap.cost(rank < np.where(p.y, 0.7, 0.02), costs)
        return first.minus(p.bootstrap.cost(rank < np.where(p.y, 0.7 + extra, 0.02 + alarms), costs)), 0

    return run


def difference_covers(difference):
    return lambda p: covers(*difference(p))


def finds(difference):
    return lambda p: difference(p)[0].significant


def floor_holds(name, floor, prevalence=None, confidence=0.9, auc=0.97):
    """Whether the cutoff chosen under a floor meets it in the population. None if no cutoff was offered."""
    criterion = "precision" if name == "recall" else "recall"
    costs = gi.Costs(fp=1, fn=1, prevalence=prevalence)

    def run(p):
        settings = {f"min_{name}": floor, "confidence": confidence, "costs": costs, "groups": p.groups}
        try:
            point = p.draw_for(name, prevalence, auc).best(criterion, **settings)
        except gi.InputError:
            return None
        return np.isinf(point.threshold) or true_measure(name, auc, point.threshold, prevalence) >= floor

    return run


COVERAGE = {
    "AUC 0.7": auc_covers(0.7),
    "AUC 0.97": auc_covers(0.97),
    "AUC 0.999": auc_covers(0.999),
    'AUC 0.97, `method="delong"`': auc_covers(0.97, "delong"),
    f"Average precision {true_average_precision(0.7):.2f}": average_precision_covers(0.7),
    f"Average precision {true_average_precision(0.9):.2f}": average_precision_covers(0.9),
    f"Average precision {true_average_precision(0.99):.2f}": average_precision_covers(0.99),
    "Recall 0.90": measure_covers("recall", 0.53),
    "Specificity 0.98": measure_covers("specificity", 2.05),
    "Precision 0.67": measure_covers("precision", 2.05),
    "Precision 0.52 at a prevalence in use": measure_covers("precision", 2.7, IN_USE),
    "Precision 0.72, negatives weighted 10": weighted_precision_covers,
    "AUC difference, equal models": difference_covers(auc_difference(0.9, 0.9)),
    "AUC difference, 0.97 and 0.9": difference_covers(auc_difference(0.97, 0.9)),
    "Average precision difference, equal models": difference_covers(average_precision_difference(0.9, 0.9)),
    "Average precision difference, AUCs 0.97 and 0.9": difference_covers(average_precision_difference(0.97, 0.9)),
    "Cost difference, equal models": difference_covers(cost_difference(0.9, 0.9)),
    "Cost difference, AUCs 0.97 and 0.9": difference_covers(cost_difference(0.97, 0.9)),
    "Cost difference, 5% more caught at equal cost": difference_covers(nested_cost_difference(0.05)),
    "Cost difference, 15% more caught at equal cost": difference_covers(nested_cost_difference(0.15)),
}
POWER = {
    "Power, AUC": finds(auc_difference(0.97, 0.9)),
    "Power, average precision": finds(average_precision_difference(0.97, 0.9)),
    "Power, cost": finds(cost_difference(0.97, 0.9)),
}
FLOORS = {
    "Floor holds: recall 0.7": floor_holds("recall", 0.7),
    "Floor holds: specificity 0.95": floor_holds("specificity", 0.95),
    "Floor holds: precision 0.5": floor_holds("precision", 0.5),
    "Floor holds: precision 0.3, AUC 0.75": floor_holds("precision", 0.3, auc=0.75),
    "Floor holds: precision 0.3 at a prevalence in use": floor_holds("precision", 0.3, IN_USE),
    "Floor holds: precision 0.5, no `confidence`": floor_holds("precision", 0.5, confidence=None),
}


def share(check, positives, grouped=False, runs=1000):
    """The share of runs in which a check comes out true, among those that have an answer; NaN if under a tenth do."""
    population, outcomes = Population(positives, grouped), []
    for run in range(1, runs + 1):
        outcomes.append(check(population))
        if run % 50 == 0:
            population.resample()
    answers = [outcome for outcome in outcomes if outcome is not None]
    return np.mean(answers) if len(answers) >= runs / 10 else np.nan


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--runs", type=int, default=1000, help="for each cell; a fifth as many with 1,000 positives")
    parser.add_argument("--only", default="", help="only the lines with this text")
    options = parser.parse_args()
    print("| % of runs: rows / groups |", " | ".join(f"{size:,} positives" for size in SIZES), "|")
    print("|---" * (1 + len(SIZES)) + "|")
    for name, check in (COVERAGE | POWER | FLOORS).items():
        if options.only.lower() in name.lower():
            cells = []
            for size in SIZES:
                runs = options.runs // 5 if size >= 1000 else options.runs
                shares = [share(check, size, grouped, runs) for grouped in (False, True)]
                cells.append(" / ".join("-" if np.isnan(value) else f"{100 * value:.0f}" for value in shares))
            print(f"| {name} |", " | ".join(cells), "|", flush=True)


if __name__ == "__main__":
    main()
