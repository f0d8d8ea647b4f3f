"""How often the paired 95% intervals of `compare` hold the true difference among several classes, by simulation.

    python -m benchmarks.class_coverage [--runs 1000]

Each class has a normal score of its own. A true value is that of a sample a few hundred times the size. Each cell gives
the share of runs that hold it and, for unequal models, in brackets the share that find the better one.
"""

import argparse
from functools import partial

import numpy as np
from scipy.special import softmax

from gpuimb.evaluation.class_differences import ClassSample
from gpuimb.evaluation.class_rule import class_measure

CLASS_SIZES = ((600, 300, 100), (1000, 66, 23, 17, 6), (500, 200, 50, 2), (500, 40, 1))
"""Independent rows, or groups."""
GROUP_ROWS = 4
WITHIN_GROUP = 0.8
BETWEEN_MODELS = 0.7
MEASURES = ("average_precision", "macro_f1", "balanced_accuracy", "cba", "cost")
SEPARATIONS = {"equal, weak": (1, 1), "equal, strong": (3, 3), "unequal": (3, 2.4)}


class Population:
    def __init__(self, sizes, grouped, seed=0):
        self.random = np.random.default_rng(seed)
        self.shares = np.array(sizes) / sum(sizes)
        self.units = np.repeat(np.arange(sum(sizes)), GROUP_ROWS if grouped else 1)
        self.codes = np.repeat(np.arange(len(sizes)), sizes)[self.units]
        self.sample = ClassSample(self.codes, len(sizes), groups=self.units if grouped else None)
        self.costs = (1 - np.eye(len(sizes))) / np.sqrt(self.shares)[:, None]

    def noise(self):
        shared = self.random.normal(size=(self.units[-1] + 1, len(self.shares)))[self.units]
        return np.sqrt(WITHIN_GROUP) * shared + np.sqrt(1 - WITHIN_GROUP) * self.random.normal(size=shared.shape)

    def models(self, separations):
        """Each one's calibrated probabilities."""
        shared = np.sqrt(BETWEEN_MODELS) * self.noise()
        signal = np.eye(len(self.shares))[self.codes]
        scores = [shared + np.sqrt(1 - BETWEEN_MODELS) * self.noise() + apart * signal for apart in separations]
        return [softmax(apart * own + np.log(self.shares), 1) for apart, own in zip(separations, scores, strict=True)]

    def measure(self, name, probabilities):
        if name == "average_precision":
            return self.sample.average_precision(probabilities)
        actions = (probabilities @ self.costs).argmin(axis=1)
        of_confusion = self.saving if name == "cost" else partial(class_measure, name)
        return self.sample.of_confusion(name, of_confusion, actions, len(self.shares))

    def saving(self, confusion):
        """For each row, so that samples of any size have the same."""
        return -(confusion * self.costs).sum(axis=(-2, -1)) / len(self.codes)


def true_differences(sizes, separations, times=300):
    if separations[0] == separations[1]:
        return dict.fromkeys(MEASURES, 0.0)
    large = Population([times * size for size in sizes], grouped=False, seed=1)
    ours, theirs = large.models(separations)
    return {name: large.measure(name, ours).estimate - large.measure(name, theirs).estimate for name in MEASURES}


def coverage(sizes, grouped, separations, runs):
    """For each measure: the shares of intervals that hold the true difference, and that lie above 0."""
    truth = true_differences(sizes, separations)
    population = Population(sizes, grouped)
    found = {name: [] for name in MEASURES}
    for _ in range(runs):
        ours, theirs = population.models(separations)
        for name in MEASURES:
            difference = population.measure(name, ours).minus(population.measure(name, theirs))
            found[name].append((difference.low <= truth[name] <= difference.high, difference.low > 0))
    return {name: np.mean(found[name], axis=0) for name in MEASURES}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=1000)
    runs = parser.parse_args().runs
    print(f"| Classes | Models | {' | '.join(MEASURES)} |\n|{'---|' * (2 + len(MEASURES))}")
    for sizes, grouped in [*((sizes, False) for sizes in CLASS_SIZES), (CLASS_SIZES[1], True)]:
        for title, separations in SEPARATIONS.items():
            shares = coverage(sizes, grouped, separations, runs).values()
            cells = [f"{held:.0%} ({won:.0%})" if title == "unequal" else f"{held:.0%}" for held, won in shares]
            print(f"| {', '.join(map(str, sizes))}{' groups' if grouped else ''} | {title} | {' | '.join(cells)} |")


if __name__ == "__main__":
    main()
