"""The default fit's CPU time on sparse and tied columns, over its time on Gaussian columns of the same shape.

python -m benchmarks.ties [first seed] [number of problems]
"""

import sys
import time

import numpy as np

import fastproper as fp

from .timing import print_header, print_row


def one_hot(rng, n, d):
    sizes = [len(part) for part in np.array_split(range(d), rng.integers(1, d // 2 + 1))]
    return np.hstack([np.eye(size)[rng.choice(size, n, p=rng.dirichlet(np.ones(size)))] for size in sizes])


def mixed(rng, n, d):
    X = COLUMNS[rng.choice(["0/1", "falling 0/1", "one-hot", "counts"])](rng, n, d)
    n_real = rng.integers(1, d // 2 + 1)
    X[:, :n_real] = rng.standard_normal((n, n_real))
    return X


COLUMNS = {
    "0/1": lambda rng, n, d: 1.0 * (rng.random((n, d)) < rng.choice([0.01, 0.03, 0.1, 0.5])),
    "falling 0/1": lambda rng, n, d: 1.0 * (rng.random((n, d)) < 0.5 / np.arange(1, d + 1)),
    "one-hot": one_hot,
    "grid": lambda rng, n, d: 1.0 * rng.integers(0, rng.integers(3, 8), (n, d)),
    "mostly zero": lambda rng, n, d: rng.lognormal(size=(n, d)) * (rng.random((n, d)) < rng.choice([0.02, 0.1, 0.3])),
    "counts": lambda rng, n, d: 1.0 * rng.poisson(10 ** rng.uniform(-2, 0.5, d), (n, d)),
    "mixed": mixed,
}


def labels(X, coef, noise, share):
    """About this share of the rows is positive: those of highest noisy score."""
    scores = X @ coef
    scores = scores / (scores.std() or 1.0) + noise
    y = scores > np.quantile(scores, 1 - share)
    y[scores.argmax()], y[scores.argmin()] = True, False
    return y


def problem(seed):
    """The kind of columns, a tied problem, and a Gaussian one that is labelled in the same way."""
    rng = np.random.default_rng(seed)
    kind = list(COLUMNS)[seed % len(COLUMNS)]
    n, d = round(500 * 100 ** rng.random()), round(2 * 20 ** rng.random())
    rule = rng.standard_normal(d), rng.choice([0, 0.25, 1]) * rng.logistic(size=n), rng.choice([0.5, 0.5, 0.2, 0.02])
    return kind, *((X, labels(X, *rule)) for X in (COLUMNS[kind](rng, n, d), rng.standard_normal((n, d))))


def cpu_seconds(X, y):
    start = time.process_time()
    fp.HalfspaceClassifier(n_jobs=1).fit(X, y)
    return time.process_time() - start


def main(first=1000, count=500):
    found = {}
    for seed in range(first, first + count):
        kind, *pair = problem(seed)
        tied, gaussian = (min(cpu_seconds(*each) for _ in range(2)) for each in pair)
        for name in (kind, "all"):
            found.setdefault(name, []).append((tied / gaussian, seed))
    print_header("columns", "problems", "median ratio", "worst ratio", "its seed")
    for name in filter(found.get, [*COLUMNS, "all"]):
        worst, seed = max(found[name])
        print_row(name, len(found[name]), f"{np.median(found[name], axis=0)[0]:.2f}", f"{worst:.2f}", seed)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
