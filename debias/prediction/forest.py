"""A quantile regression forest (Meinshausen 2006) of extremely randomised trees (Geurts 2006).

Each node tries one random threshold in each of about 20 columns. All the splits are scored in one
vectorised pass over the node's rows, which is what makes it several times faster than a library's.
"""

# ruff: noqa: NPY002  (a kernel has Numba's own generator, one for each thread)
from typing import NamedTuple

import numpy as np

from debias.jit import compile_kernel

IN_BAG_FRACTION = 0.75  # the fraction of rows in each tree, drawn without replacement
MAX_TREE_ROWS = 5000
CANDIDATE_COLUMNS = 20  # the expected number that a node tries, if there are more
MAX_BINS = 512  # of equal count; a quantile is resolved to one of them
BLOCK_SIZE = 512  # queries that traverse one tree while it is in the cache


class Trees(NamedTuple):
    """Nodes (n_trees, n_nodes). A leaf has `column` −1 and holds `members[first:last]`.

    Another node sends a row to node `first` if its column is at most `threshold`, else to the next.
    """

    column: np.ndarray
    threshold: np.ndarray
    first: np.ndarray
    last: np.ndarray
    members: np.ndarray


@compile_kernel
def _find_best_split(
    X: np.ndarray, labels: np.ndarray, rows: np.ndarray, min_leaf_size: int, workspace: np.ndarray
) -> tuple[int, float]:
    """Return the candidate split that minimises the squared error of `labels` (n, 2), or −1."""
    n, d = len(rows), X.shape[1]
    threshold, count, first, second = workspace[0], workspace[1], workspace[2], workspace[3]
    a = X[rows[np.random.randint(n)]]
    b = X[rows[np.random.randint(n)]]
    fraction = np.random.random()
    mean_first = mean_second = np.float32(0)
    for j in range(d):
        threshold[j], count[j], first[j], second[j] = a[j] + fraction * (b[j] - a[j]), 0, 0, 0
    for i in rows:
        mean_first, mean_second = mean_first + labels[i, 0], mean_second + labels[i, 1]
    mean_first, mean_second = mean_first / np.float32(n), mean_second / np.float32(n)
    for i in rows:
        row, p, q = X[i], labels[i, 0] - mean_first, labels[i, 1] - mean_second
        for j in range(d):
            left = np.float32(row[j] <= threshold[j])
            count[j] += left
            first[j] += left * p
            second[j] += left * q
    best, best_gain = -1, 0.0
    for j in range(d):
        gain = (first[j] ** 2 + second[j] ** 2) / (count[j] * (n - count[j]))
        if min_leaf_size <= count[j] <= n - min_leaf_size and gain > best_gain:
            if d > CANDIDATE_COLUMNS and np.random.random() * d > CANDIDATE_COLUMNS:
                gain *= 1e-9  # a column that is not a candidate is only a fallback
            if gain > best_gain:
                best, best_gain = j, gain
    return best, threshold[best]


@compile_kernel
def _grow_trees(
    X: np.ndarray, labels: np.ndarray, trees: Trees, min_leaf_size: int, seed: int
) -> None:
    np.random.seed(seed)
    workspace = np.empty((4, X.shape[1]), np.float32)
    for t in range(len(trees.members)):
        members, first, last = trees.members[t], trees.first[t], trees.last[t]
        first[0], last[0], node, size = 0, len(members), 0, 1
        while node < size:
            rows = members[first[node] : last[node]]
            column, threshold = -1, 0.0
            if len(rows) >= 2 * min_leaf_size:
                column, threshold = _find_best_split(X, labels, rows, min_leaf_size, workspace)
            trees.column[t, node], trees.threshold[t, node] = column, threshold
            if column >= 0:
                middle = 0
                for i in range(len(rows)):
                    row = rows[i]
                    rows[i], rows[middle] = rows[middle], row
                    middle += X[row, column] <= threshold
                first[size], last[size + 1] = first[node], last[node]
                last[size] = first[size + 1] = first[node] + middle
                first[node], size = size, size + 2
            node += 1


@compile_kernel
def _predict_quantiles(
    trees: Trees, X: np.ndarray, skip: np.ndarray, values: np.ndarray, levels: np.ndarray
) -> np.ndarray:
    """`trees.members` are bins here, with `values`. Query i ignores tree t if `skip[t, i]`."""
    out = np.empty((len(X), len(levels)))
    for start in range(0, len(X), BLOCK_SIZE):
        block = X[start : start + BLOCK_SIZE]
        weights = np.full((len(block), len(values)), 1e-12, np.float32)
        nodes = np.empty(len(block), np.uint32)
        for t in range(len(trees.members)):
            column, threshold, first = trees.column[t], trees.threshold[t], trees.first[t]
            nodes[:], is_descending = 0, True
            while is_descending:  # level by level, so that the queries' loads overlap
                is_descending = False
                for i in range(len(block)):
                    node = nodes[i]
                    j = column[node]
                    child = first[node] + (block[i, np.uint32(max(j, 0))] > threshold[node])
                    nodes[i] = child if j >= 0 else node
                    is_descending |= j >= 0
            for i in range(len(block)):
                if not (skip.size and skip[t, start + i]):
                    low, high = first[nodes[i]], trees.last[t, nodes[i]]
                    leaf_weight = np.float32(1 / (high - low))
                    for k in range(low, high):
                        weights[i, np.uint32(trees.members[t, k])] += leaf_weight
        for i in range(len(block)):
            total, cumulative, k = weights[i].sum(), 0.0, -1
            for j in range(len(levels)):
                while cumulative < levels[j] * total and k < len(values) - 1:
                    k += 1
                    cumulative += weights[i, k]
                out[start + i, j] = values[k]
    return out


class QuantileForest:
    """Conditional quantiles of y.

    Parameters
    ----------
    X : ndarray of shape (n, d)
    y : ndarray of shape (n,)
    labels : ndarray of shape (n, 2)
        The functions of y whose means the splits separate.
    n_trees, min_leaf_size : int
    seed : int
    """

    def __init__(
        self,
        X: np.ndarray,
        y: np.ndarray,
        labels: np.ndarray,
        n_trees: int,
        min_leaf_size: int,
        seed: int,
    ) -> None:
        n, rng = len(y), np.random.default_rng(seed)
        size = min(int(IN_BAG_FRACTION * n), MAX_TREE_ROWS)
        members = np.array([rng.choice(n, size, False) for _ in range(n_trees)], np.int32)
        self._in_bag = np.zeros((n_trees, n), bool)
        np.put_along_axis(self._in_bag, members, True, axis=1)
        dtypes = (np.int32, np.float32, np.int32, np.int32)
        nodes = [np.empty((n_trees, 2 * size // min_leaf_size + 1), dtype) for dtype in dtypes]
        trees = Trees._make([*nodes, members])
        _grow_trees(_to_float32(X), _to_float32(labels), trees, min_leaf_size, rng.integers(2**32))
        bins = np.argsort(np.argsort(y, kind="stable")) * min(n, MAX_BINS) // n
        self._values = np.bincount(bins, y) / np.bincount(bins)
        self._trees = trees._replace(members=bins[members].astype(np.int32))

    def predict_quantiles(
        self, X: np.ndarray, levels: np.ndarray, out_of_bag: bool = False
    ) -> np.ndarray:
        """Return quantiles (k, q) at rows (k, d), for increasing `levels` (q,).

        If `out_of_bag`, X is the first k training rows, and each uses only its out-of-bag trees.
        """
        skip = np.ascontiguousarray(self._in_bag[:, : len(X) if out_of_bag else 0])
        return _predict_quantiles(self._trees, _to_float32(X), skip, self._values, levels)


def _to_float32(array: np.ndarray) -> np.ndarray:
    return np.require(array, np.float32, ["C", "W"])
