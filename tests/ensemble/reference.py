"""The ensembles as their papers give them, in plain loops over scikit-learn's trees and our samplers."""

import numpy as np
from sklearn.tree import DecisionTreeClassifier

import gpuimb as gi


def impurity(y, weights, criterion):
    shares = np.bincount(y, weights) / weights.sum()
    shares = shares[shares > 0]
    return 1 - (shares**2).sum() if criterion == "gini" else -(shares * np.log2(shares)).sum()


def best_decrease(X, y, weights, tree, total_weight):
    """The most that any allowed split of these rows lowers impurity times weight. None if there is no such split."""

    def cost(rows):
        return weights[rows].sum() * impurity(y[rows], weights[rows], tree.criterion)

    def is_allowed(rows):
        return (
            rows.sum() >= tree.min_samples_leaf and weights[rows].sum() >= tree.min_weight_fraction_leaf * total_weight
        )

    sides = [column <= value for column in X.T for value in np.unique(column)[:-1]]
    decreases = [cost(s | ~s) - cost(s) - cost(~s) for s in sides if is_allowed(s) and is_allowed(~s)]
    return max(decreases, default=None)


def undersample(y, seed, **settings):
    return gi.RandomUnderSampler(random_state=seed, **settings).fit(y[:, None], y).sample_indices_


def rusboost(X, y, seeds, learning_rate, balanced_error):
    """Each round's weight, and the vote for each class."""
    n_classes = y.max() + 1
    weights = np.full(len(y), 1 / len(y))
    alphas = []
    votes = np.zeros((len(y), n_classes))
    for seed in seeds:
        rows = undersample(y, seed)
        predicted = DecisionTreeClassifier(max_depth=1).fit(X[rows], y[rows], weights[rows]).predict(X)
        error = np.average(predicted != y, weights=weights / np.bincount(y)[y] if balanced_error else weights)
        alphas.append(learning_rate * (np.log((1 - error) / error) + np.log(n_classes - 1)))
        votes[np.arange(len(y)), predicted] += alphas[-1]
        weights *= np.exp(alphas[-1] * (predicted != y))
        weights /= weights.sum()
    return alphas, votes


def self_paced_quotas(hardness, n_bins, pace, total):
    """Each row's bin, and the rows that are due from each bin, where none runs out."""
    edges = np.linspace(hardness.min(), hardness.max(), n_bins + 1)
    bins = np.digitize(hardness, edges[1:-1])
    shares = np.array([1 / (hardness[bins == b].mean() + pace) if b in bins else 0 for b in range(n_bins)])
    return bins, total * shares / shares.sum()
