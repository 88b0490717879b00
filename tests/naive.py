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
