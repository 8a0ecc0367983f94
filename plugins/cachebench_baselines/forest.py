"""Fitted trees as plain arrays, since scikit-learn can store a model only as a pickle."""

from typing import Any, NamedTuple, Self

import numpy as np

from cachebench.arrays import Array
from cachebench.jit import allocating_kernel
from cachebench.stages import Misfit, Weights


class Forest(NamedTuple):
    """The nodes of all the trees, end to end. A node's children come after it, and a leaf has the feature -1."""

    baseline: Array
    root: Array
    feature: Array
    threshold: Array
    children: Array
    value: Array

    @classmethod
    def of(cls, model: Any) -> Self:
        """From a `HistGradientBoostingRegressor` with a Poisson loss, which has no public view of its trees."""
        trees = [tree.nodes for (tree,) in model._predictors]
        counts, nodes = [len(tree) for tree in trees], np.concatenate(trees)
        root = np.cumsum([0, *counts[:-1]])
        children = np.column_stack([nodes["left"], nodes["right"]]) + np.repeat(root, counts)[:, None]
        feature = np.where(nodes["is_leaf"], -1, nodes["feature_idx"])
        baseline = model._baseline_prediction.ravel()
        return cls(baseline, root, feature, nodes["num_threshold"].copy(), children, nodes["value"].copy())

    @classmethod
    def restore(cls, weights: Weights, features: int) -> Self:
        forest = cls(*(weights[f"trees.{name}"] for name in cls._fields))
        if forest.feature.max() >= features:
            raise Misfit(f"their trees use more than the {features} features here")
        return forest

    def weights(self) -> dict[str, Array]:
        return {f"trees.{name}": array for name, array in self._asdict().items()}

    def predict(self, x: Array) -> Array:
        factor: Array = np.exp(_sums(self, np.ascontiguousarray(x, np.float64)))
        return factor


@allocating_kernel
def _sums(forest: Forest, x: Array) -> Array:
    sums = np.full(len(x), forest.baseline[0])
    for row in range(len(x)):
        for node in forest.root:
            while forest.feature[node] >= 0:
                node = forest.children[node, int(x[row, forest.feature[node]] > forest.threshold[node])]
            sums[row] += forest.value[node]
    return sums
