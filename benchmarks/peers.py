"""One small adapter for each peer. Optional ones import their library only when called."""

import importlib.util
import subprocess
import tempfile
from pathlib import Path

import numpy as np
import scipy.linalg
import scipy.optimize
from sklearn.linear_model import LogisticRegression
from sklearn.svm import LinearSVC

import fastproper as fp
from fastproper.paper.activations import ACTIVATIONS


def _cleanlab(X, y):
    from cleanlab.classification import CleanLearning

    return CleanLearning(LogisticRegression(), seed=0, find_label_issues_kwargs={"n_jobs": 1}).fit(X, (y > 0) * 1).clf


# Each fits a model that has coef_ and intercept_.
CLASSIFIERS = {
    "fastproper": lambda X, y: fp.HalfspaceClassifier().fit(X, y),
    "LogisticRegression": lambda X, y: LogisticRegression().fit(X, y),
    "LinearSVC": lambda X, y: LinearSVC(random_state=0).fit(X, y),
    "cleanlab": _cleanlab,
}


def installed_classifiers():
    return [name for name in CLASSIFIERS if name != "cleanlab" or importlib.util.find_spec(name)]


def numpy_count_errors(X, y, weights, biases):
    """A blocked matrix product, in X's precision."""
    rows = np.column_stack([X, np.ones(len(X), X.dtype)]) * y[:, None].astype(X.dtype)
    planes = np.column_stack([weights, biases]).astype(X.dtype)
    counts = np.zeros(len(planes), np.int64)
    height = 128 if X.shape[1] < 32 else 1024
    for first in range(0, len(rows), 2048):
        block = np.ascontiguousarray(rows[first : first + 2048].T)
        for k in range(0, len(planes), height):
            counts[k : k + height] += (planes[k : k + height] @ block < 0).sum(axis=1, dtype=np.uint16)
    return counts


def numpy_search_cover(X, y, epsilon):
    """Projection, bincount and cumulative sum for each pair of opposite directions."""
    cover = fp.sphere_cover(X.shape[1], epsilon)
    scaled, y = X.T / epsilon, y.astype(float)
    middle = np.ceil(np.linalg.norm(scaled, axis=0).max()) + 1
    best = len(y)
    n_negative, n_positive = (y < 0).sum(), (y > 0).sum()
    for direction in cover[: len(cover) // 2]:
        below = np.bincount((direction @ scaled + middle).astype(np.intp), y).cumsum()
        best = min(best, n_negative + below.min(), n_positive - below.max())
    return best


def blas_least_squares(X, y, degree):
    """Features, then a BLAS Gram matrix and Cholesky."""
    A = fp.hermite_features(X, degree)
    return scipy.linalg.cho_solve(scipy.linalg.cho_factor(A.T @ A), y.astype(A.dtype) @ A)


def highs_l1(A, y, method):
    """HiGHS on the whole dual LP, without presolve, which only slows it here. Returns the loss."""
    zeros, options = np.zeros(A.shape[1]), {"presolve": False}
    return -scipy.optimize.linprog(-y, A_eq=A.T, b_eq=zeros, bounds=(-1, 1), method=method, options=options).fun


_QUANTREG = """
suppressMessages(library(quantreg))
args <- commandArgs(TRUE)
n <- as.integer(args[2]); m <- as.integer(args[3])
values <- readBin(args[1], "double", n * (m + 1))
A <- matrix(values[1:(n * m)], n); y <- values[(n * m + 1):(n * (m + 1))]
set.seed(0)
best <- Inf
while (best == Inf || spent < 1) {
  seconds <- system.time(fit <- suppressWarnings(rq.fit(A, y, method = args[4])))[["elapsed"]]
  spent <- if (best == Inf) seconds else spent + seconds
  best <- min(best, seconds)
}
cat(best, format(sum(abs(y - A %*% fit$coefficients)), digits = 17))
"""


def quantreg_l1(A, y, timeout=90):
    """Seconds and loss of the faster of R quantreg's fn and pfn, timed inside R."""
    results = []
    with tempfile.TemporaryDirectory() as folder:
        data, script = Path(folder, "data"), Path(folder, "fit.R")
        np.column_stack([A, y]).astype(float).T.tofile(data)
        script.write_text(_QUANTREG)
        for method in ("fn", "pfn"):
            command = ["Rscript", script, data, *map(str, A.shape), method]
            try:
                output = subprocess.run(command, capture_output=True, check=True, timeout=timeout).stdout
            except subprocess.TimeoutExpired, subprocess.CalledProcessError:
                continue  # pfn gives up on some degenerate problems
            results.append(tuple(map(float, output.split())))
            timeout = results[0][0] + 10
    return min(results)


def lbfgs_neuron(X, y, activation, n_starts=20):
    """The least mean square loss of random L-BFGS starts."""
    rng, evaluate = np.random.default_rng(0), ACTIVATIONS[activation].evaluate

    def objective(point):
        value, slope = evaluate(X @ point[:-2] + point[-2])
        residual = point[-1] * value - y
        inner = point[-1] * residual * slope
        return np.mean(residual**2), 2 / len(y) * np.append(inner @ X, [inner.sum(), residual @ value])

    starts = [np.append(rng.normal(0, X.shape[1] ** -0.5, X.shape[1]), rng.normal(size=2)) for _ in range(n_starts)]
    return min(scipy.optimize.minimize(objective, start, jac=True, method="L-BFGS-B").fun for start in starts)


def glmtron(X, y, activation, n_steps=200):
    """The least mean square loss along GLMtron's path. It has no outer scale to learn."""
    coef, intercept, best = np.zeros(X.shape[1]), 0.0, np.inf
    for _ in range(n_steps):
        residual = y - ACTIVATIONS[activation](X @ coef + intercept)
        best = min(best, np.mean(residual**2))
        coef, intercept = coef + residual @ X / len(y), intercept + residual.mean()
    return best


def tukey_depth_mistakes(X, y):
    """Fewest mistakes as the exact Tukey depth of the origin among the rows y (x, 1), by data-depth."""
    from depth.model.multivariate import halfspace

    rows = y[:, None] * np.column_stack([X, np.ones(len(X))])
    return round(float(np.ravel(halfspace(np.zeros((1, rows.shape[1])), rows))[0]) * len(X))


def openturns_features(X, degree):
    import openturns as ot

    factory = ot.OrthogonalProductPolynomialFactory([ot.HermiteFactory()] * X.shape[1])
    size = len(fp.hermite_indices(X.shape[1], degree))
    return ot.AggregatedFunction([factory.build(k) for k in range(size)])(X.astype(float))


def chaospy_features(X, degree):
    import chaospy

    gaussian = chaospy.Iid(chaospy.Normal(), X.shape[1])
    return chaospy.generate_expansion(degree, gaussian, normed=True)(*X.T)
