"""Members that are made of trees, as one predictor of plain arrays."""

from collections.abc import Sequence
from dataclasses import fields, replace
from types import SimpleNamespace
from typing import Any

import numpy as np

from gpuimb.models.balanced.boosting import vote_values
from gpuimb.models.balanced.members import Member
from gpuimb.models.predictors import BoostedTrees, Forest
from gpuimb.models.predictors.conversion import from_forest


def _in_common_terms(member: Member, n_classes: int) -> Any:
    """A member's `tree_`, as if it had seen every feature and every class."""
    tree = member.estimator.tree_
    values = np.zeros((tree.node_count, 1, n_classes))
    values[:, :, member.estimator.classes_] = tree.value
    return SimpleNamespace(
        children_left=tree.children_left,
        children_right=tree.children_right,
        feature=tree.feature if member.features is None else member.features[tree.feature.clip(min=0)],
        threshold=tree.threshold,
        weighted_n_node_samples=tree.weighted_n_node_samples,
        value=values,
    )


def forest_of(members: Sequence[Member], n_features: int, n_classes: int) -> Forest:
    """The mean of trees' probabilities."""
    return from_forest([_in_common_terms(member, n_classes) for member in members], n_features)


def vote_of(members: Sequence[Member], shares: np.ndarray, n_features: int, n_classes: int) -> BoostedTrees:
    """The log-odds of a vote among trees, whose shares add up to 1. A tree is repeated for each column of them."""
    values = vote_values(n_classes)
    n_columns = values.shape[1]
    forest = forest_of([member for member in members for _ in range(n_columns)], n_features, n_classes)
    tree = np.repeat(np.arange(len(forest.sizes)), forest.sizes + 1)
    leaves = shares[tree // n_columns] * values[forest.leaves.argmax(axis=1), tree % n_columns]
    arrays = {field.name: getattr(forest, field.name) for field in fields(forest)} | {"leaves": leaves[:, None]}
    return BoostedTrees(**arrays, intercepts=np.zeros(n_columns), floored=False)


def vote_of_boosters(boosters: Sequence[Member], n_features: int, n_classes: int) -> BoostedTrees:
    """The mean log-odds of AdaBoost models."""
    members = []
    shares = []
    for booster in boosters:
        trees = booster.estimator.estimators_
        weights = booster.estimator.estimator_weights_[: len(trees)]
        members += [Member(tree, booster.seed, features=booster.features) for tree in trees]
        shares.append(weights / weights.sum() / len(boosters))
    return vote_of(members, np.concatenate(shares), n_features, n_classes)


def with_classes_swapped(trees: Forest | BoostedTrees) -> Forest | BoostedTrees:
    """The same model of two classes, with the first as its positive one."""
    return replace(trees, leaves=trees.leaves[:, ::-1].copy() if isinstance(trees, Forest) else -trees.leaves)
