"""Boundaries finer than a column's spread: python -m benchmarks.columns

Each kind gives rows, and a score whose sign is the true rule.
"""

import numpy as np
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import fastproper as fp

from .timing import print_header, print_row

SIZES, FLIPS, SEEDS = (5000, 200_000), (0.0, 0.05), range(3)
_TEST_ROWS = 50_000


def _skewed(rng, n, sigma, d, share):
    X = 1000 * rng.lognormal(0, sigma, (n, d))
    return X, np.quantile(X[:, 0], share) - X[:, 0]


def _skewed_sum(rng, n):
    X = rng.lognormal(0, 2, (n, 5))
    total = X[:, 0] + 2 * X[:, 1]
    return X, np.quantile(total, 0.1) - total


def _filled(rng, n, fill, shares, coef):
    X = rng.uniform(-1, 1, (n, len(coef)))
    X[rng.random(X.shape) < shares] = fill
    return X, X @ coef


def _timestamps(rng, n, duration):
    start = 1_700_000_000_000 + rng.integers(0, 31_536_000_000, n)
    return np.column_stack([start, start + duration.astype(np.int64), rng.standard_normal(n)]), duration - 1000


KINDS = {
    "lowest 5% of a skewed column": lambda rng, n: _skewed(rng, n, 1.5, 1, 0.05),
    "the same among ten very skewed": lambda rng, n: _skewed(rng, n, 2.5, 10, 0.05),
    "a sum of skewed columns": _skewed_sum,
    "-9999 in 40%": lambda rng, n: _filled(rng, n, -9999, [0.4, 0, 0], [1, 0, 0]),
    "1e20 in 70%": lambda rng, n: _filled(rng, n, 1e20, [0.7, 0, 0, 0], [1, 1, -1, 0]),
    "-9999 in a column that does not matter": lambda rng, n: _filled(rng, n, -9999, [0, 0, 0.15], [1, 1, 0]),
    "-9999 in columns that do and do not": lambda rng, n: _filled(rng, n, -9999, [0.3, 0.3, 0.3, 0], [1, 1, 0, 1]),
    "start and end times": lambda rng, n: _timestamps(rng, n, rng.uniform(0, 2000, n)),
    "the same with skewed durations": lambda rng, n: _timestamps(rng, n, rng.lognormal(10, 2, n)),
}


def problem(kind, n_samples, flips, seed):
    """Training rows and flipped labels, then test rows and true labels."""
    rng = np.random.default_rng(seed)
    X, score = KINDS[kind](rng, n_samples + _TEST_ROWS)
    y = score > 0
    return X[:n_samples], y[:n_samples] ^ (rng.random(n_samples) < flips), X[n_samples:], y[n_samples:]


def worst_loss(model, kind, n_samples):
    """The most points of disagreement with the true rule, over FLIPS and SEEDS."""
    problems = (problem(kind, n_samples, flips, seed) for flips in FLIPS for seed in SEEDS)
    return max(100 * (1 - model.fit(X, y).score(X_test, y_test)) for X, y, X_test, y_test in problems)


if __name__ == "__main__":
    models = {"fastproper": fp.HalfspaceClassifier(), "logistic": make_pipeline(StandardScaler(), LogisticRegression())}
    print_header("columns", *(f"{name}, {n:,} rows" for name in models for n in SIZES))
    for kind in KINDS:
        print_row(kind, *(f"{worst_loss(model, kind, n):.2f}" for model in models.values() for n in SIZES))
