"""Every public operation beside its peers. `compare.py` and the asv suite both time these.

A workload takes a shape, and returns our call and its peers' by name. A shape ends in a layout:
"f8" or "f4" for the float width, with "F" after it for column-major order.
"""

import functools
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
from scipy import sparse
from sklearn.linear_model import LogisticRegression, LogisticRegressionCV
from sklearn.preprocessing import PolynomialFeatures
from sklearn.svm import LinearSVC

import fastproper as fp

from . import features, peers
from .timing import seconds


class SelfTimed:
    """A peer that reports its own seconds: it runs in another process, or is the best of several."""

    def __init__(self, call):
        self.seconds = call


def data(n, d, layout="f8", name="massart"):
    problem = fp.datasets.make_classification(name, n, max(d, 2))
    return np.asarray(problem.X[:, :d], layout[:2], order=layout[2:] or "C"), problem.y


def hermite_features(n, d, degree, layout):
    X, _ = data(n, d, layout)
    shape = n, len(fp.hermite_indices(d, degree))
    others = {
        "plain fill": lambda: np.full(shape, 1.0, X.dtype),
        "PolynomialFeatures": lambda: PolynomialFeatures(degree).fit_transform(X),
    }
    if n <= 20_000 and d <= 10:
        others["OpenTURNS"] = lambda: peers.openturns_features(X, degree)
        others["chaospy"] = lambda: peers.chaospy_features(X, degree)
    return lambda: fp.hermite_features(X, degree), others


def l1_regression(n, d, degree, target, layout):
    X, y = data(n, d, "f8", "random")
    A, rng = fp.hermite_features(X, degree), np.random.default_rng(0)
    if target == "degenerate":
        y = np.where(X[:, 0] > 2, 1, -1)
    elif target == "real":
        y = A @ rng.standard_normal(A.shape[1]) + rng.standard_t(2, n)
    A, y = np.asarray(A, layout[:2], order=layout[2:] or "C"), y.astype(float)

    def quantreg():
        duration, loss = peers.quantreg_l1(A, y)
        assert fp.l1_regression(A, y).loss <= loss * (1 + 1e-9)
        return duration

    others = {"R quantreg": SelfTimed(quantreg)}
    if A.size < 4e6 and n <= 20_000 and target == "labels":
        methods = [functools.partial(peers.highs_l1, A, y, method) for method in ("highs-ds", "highs-ipm")]
        others["HiGHS"] = SelfTimed(lambda: min(map(seconds, methods)))
    return lambda: fp.l1_regression(A, y), others


def least_squares(n, d, degree, layout):
    X, y = data(n, d, layout)
    others = {"BLAS Gram": lambda: peers.blas_least_squares(X, y, degree)}
    return lambda: fp.fit_polynomial(X, y, degree, loss="l2"), others


def influence_subspace(d, degree):
    size = len(fp.hermite_indices(d, degree))
    polynomial = fp.HermitePolynomial(np.random.default_rng(0).standard_normal(size), d, degree)
    return lambda: fp.influence_subspace(polynomial), {}


def sphere_cover(dim, epsilon):
    return lambda: fp.sphere_cover(dim, epsilon)[:], {}


def count_errors(n, d, n_planes, layout):
    X, y = data(n, d, layout)
    planes = np.random.default_rng(0).standard_normal((n_planes, d + 1)).astype(X.dtype)
    arguments = X, y, planes[:, :-1], planes[:, -1]
    square = np.ones((2000, 2000), np.float32)

    def at_peak():
        return seconds(lambda: square @ square.copy()) * n * d * n_planes / 2000**3

    others = {"NumPy": lambda: peers.numpy_count_errors(*arguments)}
    if d <= 8:
        others["multiply-add peak"] = SelfTimed(at_peak)
    return lambda: fp.count_errors(*arguments), others


def search_cover(n, d, epsilon, layout):
    X, y = data(n, d, layout)
    return lambda: fp.search_cover(X, y, epsilon), {"NumPy": lambda: peers.numpy_search_cover(X, y, epsilon)}


def halfspace_fit(n, d, layout):
    X, y = data(n, d, layout)
    others = {"LogisticRegression": lambda: LogisticRegression().fit(X, y)}
    if n <= 5000:
        others["LogisticRegressionCV"] = lambda: LogisticRegressionCV().fit(X, y)
    else:
        others["LinearSVC"] = lambda: LinearSVC().fit(X, y)
    return lambda: fp.HalfspaceClassifier().fit(X, y), others


def class_data(n, d, n_classes, dtype="f4"):
    problem = fp.datasets.make_multiclass("one_sided", n, d, n_classes)
    return problem.X.astype(dtype), problem.y


def classes_fit(n, d, n_classes):
    X, y = class_data(n, d, n_classes)
    return lambda: fp.HalfspaceClassifier().fit(X, y), {"LogisticRegression": lambda: LogisticRegression().fit(X, y)}


def words(n, d, per_row, n_classes):
    """Words of Zipf's frequencies, and planted classes with a tenth of the labels drawn again."""
    rng = np.random.default_rng(0)
    used = (d ** rng.random(n * per_row)).astype(np.int32) - 1
    X = sparse.csr_array((np.ones(len(used), np.float32), used, np.arange(n + 1, dtype=np.int32) * per_row), (n, d))
    X.sum_duplicates()
    scores = X @ rng.standard_normal((d, n_classes), np.float32)
    y = np.where(rng.random(n) < 0.1, rng.integers(n_classes, size=n), (scores - scores.mean(axis=0)).argmax(axis=1))
    return X, y


def sparse_fit(*shape):
    X, y = words(*shape)
    return lambda: fp.HalfspaceClassifier().fit(X, y), {"LogisticRegression": lambda: LogisticRegression().fit(X, y)}


def audit(n, d, n_classes):
    problem = fp.datasets.make_multiclass("one_sided", n, d, n_classes)
    return lambda: fp.audit_labels(problem.X, problem.y), {}


def classes_predict(method, n, d, n_classes, dtype):
    X, y = class_data(n, d, n_classes, dtype)
    ours, theirs = (model.fit(X[:5000], y[:5000]) for model in (fp.HalfspaceClassifier(), LogisticRegression()))
    return lambda: getattr(ours, method)(X), {"LogisticRegression": lambda: getattr(theirs, method)(X)}


def predict(n, d, layout):
    X, y = data(max(n, 2000), d, layout)
    ours, theirs = (model.fit(X[:2000], y[:2000]) for model in (fp.HalfspaceClassifier(), LogisticRegression()))
    return lambda: ours.predict(X[:n]), {"LogisticRegression": lambda: theirs.predict(X[:n])}


def exact_fit(n, d):
    X, y = data(n, d, name="random")

    def prove():
        model = fp.ExactHalfspaceClassifier(time_limit=120).fit(X, y)
        assert model.is_optimal_
        return model.n_errors_

    def depth():
        assert peers.tukey_depth_mistakes(X, y) == prove()

    return prove, {"data-depth": depth} if n <= 600 and d <= 3 else {}


def far_flips(n, d, n_flips):
    """Separable rows, but for a few that lie far from the plane."""
    rng = np.random.default_rng(0)
    X = rng.standard_normal((n, d))
    y = X[:, 0] > 0
    y[rng.choice(np.flatnonzero(np.abs(X[:, 0]) > 1.5), n_flips, replace=False)] ^= True
    return X, y


def exact_branching(n, d, n_flips):
    X, y = far_flips(n, d, n_flips)

    def prove():
        assert fp.ExactHalfspaceClassifier(time_limit=120).fit(X, y).is_optimal_

    return prove, {}


def other_fits(estimator, n, d):
    X, y = data(n, d)
    others = {"LinearSVC": lambda: LinearSVC().fit(X, y)}
    if estimator == "NeuronRegressor":
        problem = fp.datasets.make_regression("opposed", n, d)
        X, y = problem.X, problem.y
        others = {"20 L-BFGS starts": lambda: peers.lbfgs_neuron(X, y, "relu")}
    elif estimator == "HermiteFeatures":
        return lambda: fp.HermiteFeatures().fit_transform(X), {
            "PolynomialFeatures": lambda: PolynomialFeatures().fit_transform(X)
        }
    return lambda: getattr(fp, estimator)().fit(X, y), others


def save_and_load(d):
    model, folder = fp.HalfspaceClassifier().fit(*data(3000, d)), tempfile.TemporaryDirectory()

    def round_trip():
        fp.save(model, Path(folder.name, "model.json"))
        fp.load(Path(folder.name, "model.json"))

    return round_trip, {}


_SCRIPTS = {
    "fit": "pickle.dump(LinearSVC().fit(table.iloc[:, :-1], table.y), open('model.pickle', 'wb'))",
    "predict": "pd.Series(pd.read_pickle('model.pickle').predict(table.iloc[:, :-1])).to_csv('o.csv', index=False)",
}


def command(name, n, d):
    """Whole processes on a CSV file, beside the script that one would write with pandas and LinearSVC."""
    folder, (X, y) = tempfile.TemporaryDirectory(), data(n, d)
    header = ",".join([*(f"x{j}" for j in range(d)), "y"])
    np.savetxt(Path(folder.name, "t.csv"), np.column_stack([X, y]), "%.6g", ",", header=header, comments="")

    def run(*arguments):
        subprocess.run([sys.executable, *arguments], cwd=folder.name, check=True, capture_output=True)

    def ours(name):
        options = "t.csv --target y --model m.json" if name == "fit" else "m.json t.csv --output o.csv"
        run("-m", "fastproper", name, *options.split())

    def script(name):
        start = "import pickle, pandas as pd; from sklearn.svm import LinearSVC; table = pd.read_csv('t.csv'); "
        run("-c", start + _SCRIPTS[name])

    if name == "predict":
        ours("fit")
        script("fit")
    return lambda: ours(name), {"pandas script": lambda: script(name)}


def _feature(make):
    return functools.update_wrapper(functools.partial(features.calls, make), make)


# The first shape of each is the one that asv tracks.
SHAPES = {
    hermite_features: [
        (100_000, 10, 3, "f8"),
        (100_000, 10, 3, "f4"),
        (20_000, 10, 4, "f8F"),
        (2003, 101, 2, "f4F"),
        (1_000_000, 3, 3, "f8"),
        (1000, 5, 3, "f8"),
    ],
    l1_regression: [
        (20_000, 8, 3, "labels", "f8"),
        (30_000, 7, 3, "labels", "f4F"),
        (100_000, 10, 3, "labels", "f8"),
        (20_000, 10, 4, "labels", "f8"),
        (20_000, 8, 3, "degenerate", "f8"),
        (20_000, 8, 3, "real", "f8"),
        (200_000, 4, 1, "real", "f8"),
        (5000, 5, 3, "labels", "f8"),
    ],
    least_squares: [
        (100_000, 10, 3, "f8"),
        (100_000, 10, 3, "f4"),
        (20_000, 10, 4, "f8F"),
        (1_000_000, 3, 3, "f8"),
        (1000, 5, 3, "f8"),
    ],
    influence_subspace: [(30, 3), (6, 3)],
    sphere_cover: [(4, 0.05), (3, 0.05)],
    count_errors: [
        (100_000, 3, 10_000, "f8"),
        (100_000, 3, 10_000, "f4"),
        (100_000, 8, 10_000, "f8F"),
        (100_000, 8, 10_000, "f4"),
        (5003, 5, 1001, "f8"),
        (50_000, 40, 2000, "f4"),
        (20_000, 768, 1000, "f8"),
        (20_000, 768, 1000, "f4"),
    ],
    search_cover: [
        (20_000, 3, 0.05, "f8"),
        (200_000, 3, 0.1, "f4F"),
        (5000, 4, 0.1, "f8"),
        (100_000, 2, 0.005, "f8"),
        (1000, 3, 0.05, "f8"),
    ],
    halfspace_fit: [
        (100_000, 20, "f8"),
        (1000, 10, "f8"),
        (1_000_000, 5, "f8"),
        (400_000, 20, "f4"),
        (170_003, 47, "f8F"),
        (100_000, 100, "f8"),
        (200_000, 100, "f8"),
        (2_000_000, 5, "f8"),
        (2_000_000, 100, "f4"),
        (50_000, 768, "f4"),
        (12_000, 4096, "f4"),
    ],
    classes_fit: [(20_000, 20, 10), (100_000, 20, 10), (20_000, 512, 10), (30_000, 64, 100)],
    sparse_fit: [(10_000, 20_000, 30, 4), (1_000_000, 1_000_000, 50, 2)],
    audit: [(20_000, 20, 10)],
    classes_predict: [
        (method, *shape)
        for method in ("predict_proba", "predict")
        for shape in ((200_000, 20, 10, "f8"), (50_000, 512, 100, "f4"), (1000, 20, 10, "f8"))
    ],
    predict: [
        (1_000_000, 20, "f8"),
        (1_000_000, 20, "f4"),
        (1_000_000, 20, "f8F"),
        (50_000, 768, "f4"),
        (1000, 10, "f8"),
        (1, 10, "f8"),
    ],
    exact_fit: [(600, 3), (100_000, 3), (100_000, 4)],
    exact_branching: [(10_000, 30, 10)],
    other_fits: [
        (name, 100_000, 20)
        for name in (
            "NeuronRegressor",
            "PTASClassifier",
            "PolynomialClassifier",
            "InfluenceSubspace",
            "HermiteFeatures",
        )
    ],
    save_and_load: [(100,)],
    command: [("fit", 1000, 10), ("fit", 1_000_000, 20), ("predict", 1_000_000, 20)],
}
SHAPES |= {
    _feature(make): [(size, interface) for size in sizes for interface in ("python", "command")]
    for make, sizes in features.SIZES.items()
}
