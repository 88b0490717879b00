"""Slow, obvious restatements to test against. This file never imports the package."""

import itertools
import math

import numpy as np
from numpy.polynomial import hermite_e
from scipy.optimize import linprog


def hermite_indices(n_features, degree):
    indices = [a for a in itertools.product(range(degree + 1), repeat=n_features) if sum(a) <= degree]
    return np.array(sorted(indices, key=lambda a: (sum(a), [-power for power in a])))


def hermite_features(X, degree):
    def univariate(x, power):
        return hermite_e.hermeval(x, [0] * power + [1]) / math.sqrt(math.factorial(power))

    X = np.asarray(X, float)
    columns = [
        np.prod([univariate(X[:, i], power) for i, power in enumerate(a)], axis=0)
        for a in hermite_indices(X.shape[1], degree)
    ]
    return np.column_stack(columns)


def gauss_hermite_grid(n_features, order):
    """Points and weights that integrate polynomials of degree below 2 * order under N(0, I)."""
    nodes, weights = hermite_e.hermegauss(order)
    points = np.array(list(itertools.product(nodes, repeat=n_features)))
    return points, np.prod(list(itertools.product(weights / weights.sum(), repeat=n_features)), axis=1)


def l1_loss(A, y, weight=None):
    """The optimum of the whole dual LP."""
    weight = np.ones(len(y)) if weight is None else weight
    bounds = np.column_stack([-weight, weight])
    result = linprog(-y, A_eq=A.T, b_eq=np.zeros(A.shape[1]), bounds=bounds, method="highs")
    assert result.status == 0
    return -result.fun


def count_errors(X, y, weights, biases):
    margins = np.asarray(X, float) @ np.asarray(weights, float).T + biases
    return ((margins >= 0) != (np.asarray(y)[:, None] > 0)).sum(axis=0)


def _determinant(matrix):
    if not matrix:
        return 1
    minors = ([row[:j] + row[j + 1 :] for row in matrix[1:]] for j in range(len(matrix)))
    return sum((-1) ** j * matrix[0][j] * _determinant(minor) for j, minor in enumerate(minors) if matrix[0][j])


def _fewest_nonpositive(rows, weights):
    """Every open cell of a central arrangement touches a line where rank - 1 of its planes meet."""
    columns = []
    for j in range(len(rows[0])):
        if np.linalg.matrix_rank(np.array(rows, float)[:, [*columns, j]]) > len(columns):
            columns.append(j)
    rows = [[row[j] for j in columns] for row in rows]
    if len(rows) == len(columns):
        return 0
    best, seen = math.inf, set()
    for subset in itertools.combinations(rows, len(columns) - 1):
        line = [(-1) ** j * _determinant([row[:j] + row[j + 1 :] for row in subset]) for j in range(len(columns))]
        margins = [sum(a * b for a, b in zip(row, line)) for row in rows]
        tied = tuple(i for i, margin in enumerate(margins) if margin == 0)
        if any(line) and tied not in seen:
            seen.add(tied)
            wrong = min(sum(w for w, margin in zip(weights, margins) if side * margin < 0) for side in (1, -1))
            if wrong < best and tied:
                wrong += _fewest_nonpositive([rows[i] for i in tied], [weights[i] for i in tied])
            best = min(best, wrong)
    return best


def fewest_mistakes(X, y, weights=None):
    """The least weight of mistakes by a halfspace with no row on its plane, in exact integer arithmetic."""
    rows = [[int(label) * int(value) for value in (*row, 1)] for row, label in zip(X, y)]
    return _fewest_nonpositive(rows, [1] * len(rows) if weights is None else list(weights))


def _fewest_by_walls(rows):
    """Every open cell has a wall, on which the rows parallel to one row vanish. Rows are (vector, weight)."""
    best = math.inf if rows else 0
    for wall, _ in rows:
        j = next(j for j, value in enumerate(wall) if value)
        flat = [
            ([a * abs(wall[j]) - b * row[j] * (1 if wall[j] > 0 else -1) for a, b in zip(row, wall)], w)
            for row, w in rows
        ]
        tied = [(row[j], w) for (row, w), (rest, _) in zip(rows, flat) if not any(rest)]
        wrong = min(sum(w for value, w in tied if side * value < 0) for side in (1, -1))
        if len(tied) == len(rows):
            return wrong
        best = min(best, wrong + _fewest_by_walls([(rest, w) for rest, w in flat if any(rest)]))
    return best


def fewest_mistakes_at_any_scale(X, y, weights=None):
    """`fewest_mistakes` for whole numbers of any size, on a dozen rows. No step uses floating point."""
    rows = [[int(label) * int(value) for value in (*row, 1)] for row, label in zip(X, y)]
    return _fewest_by_walls(list(zip(rows, [1] * len(rows) if weights is None else weights)))


def tempered_loss(scores, codes, weight, power):
    """The sum of weight (1 - p^power) / power, or of -weight log p, with p the softmax probability of the code."""
    chances = np.exp(scores - scores.max(axis=1, keepdims=True))
    own = chances[np.arange(len(codes)), codes] / chances.sum(axis=1)
    return weight @ ((1 - own**power) / power if power else -np.log(own))
