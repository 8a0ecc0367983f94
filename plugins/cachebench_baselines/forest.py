"""Boosted trees as plain arrays, since scikit-learn can store a model only as a pickle."""

from typing import Any, NamedTuple, Self

import numpy as np
from sklearn.ensemble import HistGradientBoostingRegressor

from cachebench.arrays import Array
from cachebench.jit import as_index, kernel
from cachebench.stages import Misfit, Weights

_BINS, _BLOCK = 255, 256


class Forest(NamedTuple):
    """The nodes of all the trees, end to end. A node's children come after it, and a leaf has the feature -1."""

    baseline: Array
    root: Array
    feature: Array
    threshold: Array
    children: Array
    value: Array

    @classmethod
    def fitted(cls, x: Array, y: Array, weight: Array, **settings: Any) -> Self:
        """Fits a `HistGradientBoostingRegressor` with a Poisson loss, these settings and positive weights.

        The features are binned here, because scikit-learn would sort each feature once per bin, which takes far longer
        than the boosting.
        """
        edges = [_bin_edges(column, weight) for column in x.T]
        bins = np.column_stack([np.searchsorted(one, column) for one, column in zip(edges, x.T, strict=True)])
        model = HistGradientBoostingRegressor(loss="poisson", early_stopping=False, **settings).fit(bins, y, weight)
        # `_predictors` and `_baseline_prediction` are private, but scikit-learn has no public view of these trees, and
        # saved weights must hold them as arrays. Its public `predict` would also make a run over half as long again.
        # `GradientBoostingRegressor` exposes its trees, but has no Poisson loss.
        trees = [tree.nodes for (tree,) in model._predictors]
        counts, nodes = [len(tree) for tree in trees], np.concatenate(trees)
        root = np.cumsum([0, *counts[:-1]])
        children = np.column_stack([nodes["left"], nodes["right"]]) + np.repeat(root, counts)[:, None]
        feature = np.where(nodes["is_leaf"], -1, nodes["feature_idx"])
        splits = zip(feature, nodes["num_threshold"].astype(int), strict=True)
        threshold = np.array([edges[column][last_bin] if column >= 0 else 0.0 for column, last_bin in splits])
        return cls(model._baseline_prediction.ravel(), root, feature, threshold, children, nodes["value"].copy())

    @classmethod
    def restore(cls, weights: Weights, features: int) -> Self:
        forest = cls(*(weights[f"trees.{name}"] for name in cls._fields))
        if forest.feature.max() >= features:
            raise Misfit(f"their trees use more than the {features} features here")
        return forest

    def weights(self) -> dict[str, Array]:
        return {f"trees.{name}": array for name, array in self._asdict().items()}

    def predict(self, x: Array) -> Array:
        """Predicts for `x`, which is (rows, features) and is read fastest if each column is contiguous."""
        sums = np.full(len(x), self.baseline[0])
        _add_leaves(self, np.ascontiguousarray(x.T, np.float64), sums, np.empty(_BLOCK, np.int64))
        factor: Array = np.exp(sums)
        return factor


def _bin_edges(values: Array, weight: Array) -> Array:
    """Weighted quantiles or, where each value can have a bin of its own, the points halfway between them."""
    distinct = np.unique(values)
    if len(distinct) <= _BINS:
        edges = (distinct[:-1] + distinct[1:]) / 2
    else:
        edges = np.quantile(values, np.arange(1, _BINS) / _BINS, weights=weight, method="inverted_cdf")
    return np.unique(edges)


@kernel
def _add_leaves(forest: Forest, columns: Array, sums: Array, at: Array) -> None:
    """Adds each tree's leaf value to each row's sum.

    For a block of rows, each node in turn moves the rows that are `at` it to a child. That takes more steps than a
    descent for each row, but has no unpredictable branches.
    """
    for first in range(0, len(sums), _BLOCK):
        some = sums[first : first + _BLOCK]
        for tree, root in enumerate(forest.root):
            for row in range(len(some)):
                at[row] = root
            for node in range(root, forest.root[tree + 1] if tree + 1 < len(forest.root) else len(forest.feature)):
                if forest.feature[node] >= 0:
                    x, threshold = columns[forest.feature[node]][first:], forest.threshold[node]
                    left, right = forest.children[node, 0], forest.children[node, 1]
                    for row in range(len(some)):
                        here, child = at[row], right if x[row] > threshold else left
                        at[row] = child if here == node else here
            for row in range(len(some)):
                some[row] += forest.value[as_index(at[row])]
