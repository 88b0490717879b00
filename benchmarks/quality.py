"""asv: how good the answers are. `python -m benchmarks.quality [NAME ...]` prints the same as tables.

The real tables are tracked when FASTPROPER_TABLES names a folder of them (see tables.py).
"""

import functools
import os
import sys
import time

import numpy as np
from scipy.linalg import subspace_angles

import fastproper as fp
from fastproper.datasets import CLASS_MODELS, LABEL_MODELS, TARGET_MODELS, make_classification, make_regression
from fastproper.paper.activations import ACTIVATIONS

from . import classes, columns, peers, tables
from .timing import print_header, print_row, seconds, shown

SIZES = [(5000, 10), (100_000, 20), (200_000, 100)]
WIDE = (50_000, 768)
SEEDS = range(5)


@functools.lru_cache(maxsize=len(SEEDS))
def _problem(name, size, seed):
    return make_classification(name, *size, random_state=seed)


def excesses(name, size, fit):
    """Population error above OPT for each seed, in points."""
    problems = [_problem(name, size, seed) for seed in SEEDS]
    models = [fit(problem.X, problem.y) for problem in problems]
    return [100 * problem.excess(model.coef_, model.intercept_) for problem, model in zip(problems, models)]


def _skip_if_missing(learner):
    if learner not in peers.installed_classifiers():
        raise NotImplementedError  # asv's way to skip


class Excess:
    params, param_names = [LABEL_MODELS, SIZES, list(peers.CLASSIFIERS)], ["labels", "size", "learner"]
    unit, timeout = "points", 600

    def setup(self, name, size, learner):
        _skip_if_missing(learner)

    def track_median(self, name, size, learner):
        return np.median(excesses(name, size, peers.CLASSIFIERS[learner]))


class Algorithm1:
    params, param_names, unit = [LABEL_MODELS, ["l1", "l2"]], ["labels", "loss"], "points"

    def track_worst_excess(self, name, loss):
        return max(excesses(name, (30_000, 8), lambda X, y: fp.HalfspaceClassifier(3, loss, 3, refine=False).fit(X, y)))


class PTAS:
    params, param_names, unit, timeout = [["random", "leverage", "wedge"]], ["labels"], "points", 300

    def track_median_excess(self, name):
        return np.median(excesses(name, (150_000, 12), lambda X, y: fp.PTASClassifier(0.05, 0.002).fit(X, y)))


class RealTables:
    params, param_names = [list(peers.CLASSIFIERS), [False, True]], ["learner", "flipped"]
    unit, timeout = "points", 1800

    def setup(self, learner, flipped):
        _skip_if_missing(learner)
        if "FASTPROPER_TABLES" not in os.environ:
            raise NotImplementedError

    def track_mean_lead_over_logistic(self, learner, flipped):
        leads = tables.leads(os.environ["FASTPROPER_TABLES"], learner, flipped)
        return np.mean(list(leads.values()))


class Ranking:
    params, param_names, unit, timeout = [tables.RARE_SHARES], ["rarer class"], "area", 1800

    def setup(self, share):
        if "FASTPROPER_TABLES" not in os.environ:
            raise NotImplementedError

    def track_mean_area_lead_over_logistic(self, share):
        return np.mean(list(tables.area_leads(os.environ["FASTPROPER_TABLES"], share).values()))


class FineStructure:
    params, param_names, unit = [list(columns.KINDS), columns.SIZES], ["columns", "rows"], "points"

    def track_worst_loss(self, kind, n_samples):
        return columns.worst_loss(fp.HalfspaceClassifier(), kind, n_samples)


class PlantedClasses:
    params, param_names, unit = [CLASS_MODELS, classes.CLASS_COUNTS], ["flips", "classes"], "points"

    def track_median_loss(self, name, n_classes):
        return classes.loss_to_planted(fp.HalfspaceClassifier(), name, n_classes)


class Neuron:
    params, param_names = (
        [TARGET_MODELS, list(ACTIVATIONS), ["fastproper", "L-BFGS", "GLMtron"]],
        ["targets", "activation", "learner"],
    )
    unit, timeout = "mean square", 900

    def setup(self, name, activation, learner):
        problem = make_regression(name, 100_000, 20, activation=activation)
        X, y = problem.X, problem.y
        self.fit = {
            "fastproper": lambda: np.mean((fp.NeuronRegressor(activation).fit(X, y).predict(X) - y) ** 2),
            "L-BFGS": lambda: peers.lbfgs_neuron(X, y, activation),
            "GLMtron": lambda: peers.glmtron(X, y, activation),
        }[learner]

    def track_loss(self, name, activation, learner):
        return self.fit()

    def time_fit(self, name, activation, learner):
        self.fit()

    time_fit.repeat = time_fit.rounds = 1


def track_parity_plane_angle():
    problem = make_classification("random", 50_000, 20)
    labels = np.sign((problem.X @ problem.plane).prod(axis=1))
    return np.degrees(subspace_angles(fp.InfluenceSubspace().fit(problem.X, labels).components_.T, problem.plane).max())


track_parity_plane_angle.unit = "degrees"


class ProperOrImproper:
    """Fitted on 100,000 rows of 10 columns, and judged on 500,000 more."""

    params, param_names = [["random", "leverage", "slab"], ["halfspace", "polynomial"]], ["labels", "learner"]
    timeout = 300

    def setup(self, name, learner):
        problem = make_classification(name, 600_000, 10)
        self.X, self.y = problem.X[100_000:], problem.y[100_000:]
        self.model = fp.HalfspaceClassifier() if learner == "halfspace" else fp.PolynomialClassifier(3)
        self.model.fit(problem.X[:100_000], problem.y[:100_000])

    def track_error_percent(self, name, learner):
        return 100 * (1 - self.model.score(self.X, self.y))

    def time_predict(self, name, learner):
        self.model.predict(self.X)

    def track_numbers_needed_to_predict(self, name, learner):
        if learner == "halfspace":
            return self.model.coef_.size + 1
        polynomial = self.model.polynomial_
        return polynomial.coef.size + polynomial.coordinates.projection.size + polynomial.coordinates.centre.size + 1


def print_excess():
    learners = peers.installed_classifiers()
    for size in SIZES:
        print_header(f"{size[0]:,} x {size[1]}", *learners)
        for name in LABEL_MODELS:
            print_row(name, *(f"{Excess().track_median(name, size, learner):.2f}" for learner in learners))


def print_wide():
    print_header(f"{WIDE[0]:,} x {WIDE[1]}", "fastproper", "LogisticRegression")
    for name in LABEL_MODELS:
        print_row(
            name, *(f"{Excess().track_median(name, WIDE, each):.2f}" for each in ("fastproper", "LogisticRegression"))
        )


def print_paper():
    print_header("labels", "Algorithm 1, l1", "Algorithm 1, l2", "PTAS")
    for name in LABEL_MODELS:
        ptas = f"{PTAS().track_median_excess(name):.2f}" if name in PTAS.params[0] else ""
        print_row(name, *(f"{Algorithm1().track_worst_excess(name, loss):.2f}" for loss in ("l1", "l2")), ptas)
    print(f"\nAngle to the plane of sign(uv): {track_parity_plane_angle():.1f} degrees")
    print_header("labels", "learner", "error", "prediction time", "numbers stored")
    for case in ((name, learner) for name in ProperOrImproper.params[0] for learner in ProperOrImproper.params[1]):
        bench = ProperOrImproper()
        bench.setup(*case)
        duration = seconds(functools.partial(bench.time_predict, *case))
        print_row(
            *case,
            f"{bench.track_error_percent(*case):.2f}%",
            shown(duration),
            bench.track_numbers_needed_to_predict(*case),
        )


def print_neuron():
    print_header("activation", "targets", *Neuron.params[2])
    for activation in ACTIVATIONS:
        for name in TARGET_MODELS:
            cells = []
            for learner in Neuron.params[2]:
                bench = Neuron()
                bench.setup(name, activation, learner)
                start = time.perf_counter()
                cells.append(f"{bench.fit():.5g} in {shown(time.perf_counter() - start)}")
            print_row(activation, name, *cells)


if __name__ == "__main__":
    fp.NeuronRegressor().fit(np.eye(9), np.arange(9))  # load the kernels
    for table in sys.argv[1:] or ["excess", "wide", "paper", "neuron"]:
        globals()[f"print_{table}"]()
