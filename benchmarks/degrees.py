"""Labels of degrees 3 and 4 in many dimensions: python -m benchmarks.degrees {cases,frontier PICTURE}"""

import argparse

import numpy as np

import fastproper as fp
from fastproper.datasets import make_classification

from .timing import print_header, print_row, shown

_TEST_ROWS = 40_000


def _gaussian(name):
    def excess(n, d, seed):
        problem = make_classification(name, n, d, random_state=seed)
        model = fp.HalfspaceClassifier().fit(problem.X.astype(np.float32), problem.y)
        return 100 * problem.excess(model.coef_, model.intercept_), sum(model.timings_.values())

    return excess


def _on_rows(draw, threshold=0.0, beyond=1.1774):
    """sign(u - threshold), flipped where u is far from zero. It is judged beside the best threshold on u."""

    def excess(n, d, seed):
        rng = np.random.default_rng(seed)
        X = draw(rng, (n + _TEST_ROWS, d))
        u = (X - X.mean(axis=0)) @ rng.standard_normal(d)
        u *= 0.6745 / np.median(np.abs(u))
        y = (u > threshold) ^ (np.abs(u) > beyond)
        model = fp.HalfspaceClassifier().fit(X[:n], y[:n])
        best = max(np.mean((side * (u[n:] - cut) > 0) == y[n:]) for side in (1, -1) for cut in (threshold, beyond))
        return 100 * (best - model.score(X[n:], y[n:])), sum(model.timings_.values())

    return excess


def _correlated(rng, shape):
    return rng.standard_normal(shape) @ (np.eye(shape[1]) + rng.standard_normal((shape[1], shape[1])) / 10)


def _student(rng, shape):
    return rng.standard_normal(shape) / np.sqrt(rng.chisquare(3, (shape[0], 1)) / 3)


CASES = {
    "cubic, 5,000 x 100": (_gaussian("cubic"), 5000, 100),
    "cubic, 20,000 x 300": (_gaussian("cubic"), 20_000, 300),
    "cubic, 100,000 x 768": (_gaussian("cubic"), 100_000, 768),
    "cubic, correlated 20,000 x 200": (_on_rows(_correlated), 20_000, 200),
    "cubic, Laplace 20,000 x 200": (_on_rows(lambda rng, shape: rng.laplace(size=shape)), 20_000, 200),
    "cubic, 0/1 20,000 x 200": (_on_rows(lambda rng, shape: 1.0 * (rng.random(shape) < 0.3)), 20_000, 200),
    "cubic, even 0/1 20,000 x 200": (_on_rows(lambda rng, shape: 1.0 * (rng.random(shape) < 0.5)), 20_000, 200),
    "shifted cubic, Student's t 20,000 x 100": (_on_rows(_student, 0.1, 1.25), 20_000, 100),
    "band, 20,000 x 50": (_gaussian("band"), 20_000, 50),
    "band, 50,000 x 100": (_gaussian("band"), 50_000, 100),
}


def print_cases(options):
    print_header("labels and rows", "median", "ninth of ten", "worst", "time")
    for name, (excess, n, d) in CASES.items():
        if any(text in name for text in options.only):
            points, seconds = np.transpose([excess(n, d, options.seed + seed) for seed in range(10)])
            figures = np.median(points), *np.sort(points)[-2:]
            print_row(name, *(f"{each:.2f}" for each in figures), shown(np.median(seconds)))


# For each degree: a label model whose first Hermite term has it, and the most columns that are tried.
FRONTIER = {1: ("random", 512), 2: ("slab", 512), 3: ("cubic", 512), 4: ("band", 256)}


def rows_needed(name, n_features, n_samples):
    """From this many up, the first at which most of five seeds go three quarters of the way from a constant to OPT."""
    problem = make_classification(name, 1, n_features)
    gap = 100 * min(problem.excess(np.zeros(n_features), side) for side in (1, -1))
    while np.median([_gaussian(name)(n_samples, n_features, seed)[0] for seed in range(5)]) > gap / 4:
        n_samples = round(n_samples * 2**0.5)
    return n_samples


def print_frontier(options):
    import matplotlib.pyplot as plt

    figure, axes = plt.subplots(figsize=(6.4, 4.4), layout="constrained")
    print_header("degree", *(f"{2**k} columns" for k in range(4, 10)))
    for degree, (name, most) in FRONTIER.items():
        columns, needed = 2 ** np.arange(4, most.bit_length()), [50]
        for n_features in columns.tolist():
            needed.append(rows_needed(name, n_features, needed[-1]))
        print_row(degree, *(f"{count:,}" for count in needed[1:]))
        (line,) = axes.loglog(columns, needed[1:], "o-", label=f"degree {degree} ({name})")
        # No halfspace can be learnt from fewer rows than columns, so the law's power is at least 1.
        axes.loglog(columns, needed[-1] * (columns / most) ** max(degree / 2, 1), ":", color=line.get_color())
    axes.plot([], [], "k:", label="slope of $d^{k/2}$, and of $d$ for degree 1")
    axes.set(xlabel="columns", ylabel="rows needed")
    axes.set_xticks(2 ** np.arange(4, 10), map(str, 2 ** np.arange(4, 10)))
    axes.set_xticks([], minor=True)
    axes.legend()
    figure.savefig(options.picture, dpi=110)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("table", choices=("cases", "frontier"))
    parser.add_argument("picture", nargs="?")
    parser.add_argument("--only", nargs="+", default=[""], help="cases whose name holds any of these")
    parser.add_argument("--seed", type=int, default=0, help="the first of ten")
    options = parser.parse_args()
    globals()[f"print_{options.table}"](options)
