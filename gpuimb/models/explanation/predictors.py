"""Each predictor's contributions, on the scale on which they add up, and the way from there to its scores."""

from collections.abc import Callable
from functools import partial
from typing import TypeAlias

import numpy as np

from gpuimb.backends import Array, backend_of
from gpuimb.models.explanation.attribution import Attribution, secant_slopes
from gpuimb.models.explanation.inner_features import Players
from gpuimb.models.explanation.tree_shap import Routing, TreeShap
from gpuimb.models.predictors import Blend, BoostedTrees, Forest, Linear, NaiveBayes, Network, Predictor, RbfSvm
from gpuimb.models.predictors.base import (
    every_class,
    margins_from_log_probabilities,
    margins_from_probabilities,
    probabilities_from_log_odds,
)
from gpuimb.models.predictors.blend import forest_log_odds, margins_from_log_odds
from gpuimb.models.predictors.dense import ACTIVATIONS

Method: TypeAlias = Callable[[Array], Attribution]
"""From a matrix of features."""


def method_for(
    predictor: Predictor, players: Players, means: np.ndarray | None, routing: Routing | None = None
) -> Method | None:
    """None if there is none, or if the predictor was saved without what its method needs."""
    match predictor:
        case Forest() | BoostedTrees() if predictor.covers is not None:
            return TreeShap(predictor, players, routing)
        case NaiveBayes():
            return partial(_naive_bayes, predictor, players)
        case Linear() if means is not None:
            return partial(_linear, predictor, players, means)
        case Network() if means is not None:
            return partial(_network, predictor, players, means)
        case RbfSvm(one_vs_one=False) if means is not None:
            return partial(_rbf_svm, predictor, players, means)
        case Blend():
            methods = [method for member in predictor.members if (method := method_for(member, players, means))]
            return partial(_blend, predictor, methods) if len(methods) == len(predictor.members) else None
    return None


def row_cells(predictor: Predictor) -> int:
    """About how many numbers its method holds for each row."""
    match predictor:
        case Blend():
            return max(map(row_cells, predictor.members))
        case Network():
            return 2 * sum(map(len, predictor.weights))
        case RbfSvm():
            return 2 * sum(predictor.centres.shape)
    return 2 * predictor.n_features


def scores_from(predictor: Predictor, outputs: Array, as_margins: bool) -> Array:
    """The predictor's margins or probabilities, from the outputs that its method explains."""
    if not as_margins:
        return outputs if isinstance(predictor, Forest) else probabilities_from_log_odds(outputs)
    match predictor:
        case Blend():
            return margins_from_log_odds(outputs)
        case Forest() | Network() | BoostedTrees(floored=True):
            return margins_from_probabilities(every_class(scores_from(predictor, outputs, as_margins=False)))
        case NaiveBayes() if predictor.n_classes > 2:
            return margins_from_log_probabilities(outputs)
    return outputs


def _linear(model: Linear, players: Players, means: np.ndarray, X: Array) -> Attribution:
    backend = backend_of(X)
    deviations = X - backend.asarray(means)
    found = [players.sum_features(deviations * weights) for weights in backend.asarray(model.weights.T)]
    return Attribution(backend.asarray(means[None] @ model.weights + model.intercepts), backend.xp.stack(found))


def _naive_bayes(model: NaiveBayes, players: Players, X: Array) -> Attribution:
    """Each feature's log-likelihood, less its mean under the model's own mixture of the classes."""
    backend = backend_of(X)
    centre = model.priors @ model.means
    spread = model.priors @ (model.variances + (model.means - centre) ** 2)
    mean_squares = spread + (model.means - centre) ** 2
    terms = np.log(2 * np.pi * model.variances) + mean_squares / model.variances
    base = np.log(model.priors + np.finfo(np.float64).tiny) - terms.sum(axis=1) / 2
    found = []
    for own in zip(model.means, model.variances, mean_squares, strict=True):
        means, variances, usual = map(backend.asarray, own)
        found.append(players.sum_features((usual - (X - means) ** 2) / (2 * variances)))
    if model.n_classes == 2:
        return Attribution(backend.asarray(np.diff(base)[None]), (found[1] - found[0])[None])
    return Attribution(backend.asarray(base[None]), backend.xp.stack(found))


def _network(model: Network, players: Players, means: np.ndarray, X: Array) -> Attribution:
    """DeepLIFT's rescale rule: each unit counts by its mean slope between the mean features and the row's."""
    backend = backend_of(X)
    activation = ACTIVATIONS[model.activation]
    layers = zip(map(backend.asarray, model.weights), map(backend.asarray, model.biases), strict=True)
    *hidden, (last_weights, last_biases) = layers
    start = backend.asarray(means[None])
    deviations = X - start
    end = X
    slopes = []
    for weights, biases in hidden:
        start = start @ weights + biases
        end = end @ weights + biases
        slopes.append(secant_slopes(activation, start, end))
        start = activation(start)
        end = activation(end)
    found = []
    for multipliers in last_weights.T:
        for (weights, _), own in zip(reversed(hidden), reversed(slopes), strict=True):
            multipliers = (multipliers * own) @ weights.T
        found.append(players.sum_features(multipliers * deviations))
    return Attribution(start @ last_weights + last_biases, backend.xp.stack(found))


def _rbf_svm(model: RbfSvm, players: Players, means: np.ndarray, X: Array) -> Attribution:
    """The same rule: each kernel is the exponential of a sum over the features."""
    backend = backend_of(X)
    xp = backend.xp
    centres = backend.asarray(model.centres - means)
    deviations = X - backend.asarray(means)
    start = -model.gamma * (centres * centres).sum(axis=1)[None]
    end = start + model.gamma * (2 * deviations @ centres.T - (deviations * deviations).sum(axis=1)[:, None])
    slopes = secant_slopes(xp.exp, start, end)
    weights = backend.asarray(model.weights)
    found = []
    for own in weights.T:
        multipliers = slopes * own
        pulls = 2 * multipliers @ centres - deviations * multipliers.sum(axis=1)[:, None]
        found.append(players.sum_features(model.gamma * deviations * pulls))
    return Attribution(xp.exp(start) @ weights + backend.asarray(model.intercepts), xp.stack(found))


def _blend(model: Blend, methods: list[Method], X: Array) -> Attribution:
    base = backend_of(X).asarray(model.intercepts[None])
    contributions = 0.0
    for member, method, weight in zip(model.members, methods, model.weights.tolist(), strict=True):
        found = method(X).through(forest_log_odds) if isinstance(member, Forest) else method(X)
        base = base + weight * found.base
        contributions = contributions + weight * found.contributions
    return Attribution(base, contributions)
