"""Tables that are ready for one step of the default learner."""

import numpy as np

import fastproper as fp
from fastproper.data.rows import Rows
from fastproper.data.spreads import Spreads
from fastproper.data.whitening import Whitening
from fastproper.default.ridge import best_ridge
from fastproper.plan import plan_fit
from fastproper.solvers.subproblem import LOGISTIC_LOSS
from fastproper.validation.folds import Candidate, CrossValidation


def rows_of(team, X, y):
    return Rows.of(X, y, None, 0, team, max(2, int(y.max()) + 1))


def as_given(team, X, y, variances=None):
    """Folds and descents in the columns' own coordinates, so that a plane is (coef, intercept)."""
    rows, ones = rows_of(team, X, y), np.ones(X.shape[1])
    variances = ones if variances is None else variances
    identity = Whitening(Spreads(0 * ones, ones), ones, np.eye(len(ones) + 1), variances, 1.0, 0 * ones)
    return CrossValidation.of(rows, rows, identity, plan_fit(X.shape, rows.n_classes))


class Hidden:
    """A label model in its own hidden coordinates, so that a plane is (u, v, noise, intercept)."""

    def __init__(self, team, name, n_samples=20_000):
        self.problem = fp.datasets.make_classification(name, n_samples, 3)
        self.basis = np.column_stack([self.problem.plane, np.cross(*self.problem.plane.T)])
        self.validation = as_given(team, self.problem.X @ self.basis, self.problem.y > 0)
        self.folds, self.logistic = self.validation.folds, best_ridge(self.validation)

    def judged(self, plane, loss=LOGISTIC_LOSS):
        return self.folds.judge(self.folds.everywhere(np.array(plane, float)), loss)

    def erring(self, n_mistakes, plane=(1, 0, 0, 0), fold=0):
        """A candidate that is said to be wrong on the first rows of a fold."""
        mistakes = np.zeros(len(self.folds.codes), bool)
        mistakes[np.flatnonzero(self.folds.fold == fold)[:n_mistakes]] = True
        return Candidate(self.folds.everywhere(np.array(plane, float)), mistakes, n_mistakes, LOGISTIC_LOSS)

    def excess(self, plane):
        """In points above OPT."""
        return 100 * self.problem.excess(self.basis @ plane[:-1], plane[-1])


def flipped(rng, y, share):
    n_classes = int(y.max()) + 1
    return (y + rng.integers(1, n_classes, len(y)) * (rng.random(len(y)) < share)) % n_classes


def accuracy(rng, X, y, n_rows, flips=0.05):
    """In percent on the true labels of the later rows, after a fit to the first ones with some labels changed."""
    model = fp.HalfspaceClassifier(max_features=None)  # a fit on few columns could stand in for the step under test
    return 100 * model.fit(X[:n_rows], flipped(rng, y[:n_rows], flips)).score(X[n_rows:], y[n_rows:])
