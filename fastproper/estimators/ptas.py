"""The paper's approximation scheme."""

from dataclasses import dataclass

import numpy as np

from ..checks import check_between
from ..data.rows import Rows
from ..data.whitening import fit_whitening
from ..paper.ptas import learn_ptas
from ..validation.error_estimate import estimate_error, split_test
from .base import LinearClassifier


@dataclass(eq=False, repr=False)
class PTASClassifier(LinearClassifier):
    """Aims at error (1 + gamma) OPT + epsilon: Algorithm 2.

    A sigmoid loss gives a constant-factor halfspace. For sigma = 1, 1/2, ..., epsilon, rows are kept with a
    Gaussian probability of width about sigma around the best halfspace so far and whitened, and Algorithm 1 runs on
    them roughly. The sigma that does best runs again at accuracy gamma^2, or as fine as the rows support. Held-out
    rows choose. Memory is `HalfspaceClassifier`'s plus 24 bytes a row.

    Parameters
    ----------
    gamma, epsilon : float
        The multiplicative and the additive slack.
    delta, class_weight, random_state, n_jobs, verbose
        As for `HalfspaceClassifier`.

    Attributes
    ----------
    coef_, intercept_, error_estimate_, timings_
        As for `HalfspaceClassifier`. There is no refit, so the estimate is of this very model.
    initial_coef_, initial_intercept_ : array of shape (d,), float
        The constant-factor halfspace.
    sigma_ : float or None
        The width that won; None if the constant-factor halfspace did.

    Examples
    --------
    >>> from fastproper.datasets import make_classification
    >>> problem = make_classification("leverage", 20_000, 5)
    >>> model = PTASClassifier(gamma=0.1, epsilon=0.01).fit(problem.X, problem.y)
    >>> problem.error(model.coef_, model.intercept_) <= 1.1 * problem.opt + 0.01
    True
    """

    _saved = (*LinearClassifier._saved, "initial_coef_", "initial_intercept_", "sigma_", "error_estimate_")

    gamma: float = 0.1
    epsilon: float = 0.005
    delta: float = 0.05

    def _check_parameters(self) -> None:
        check_between(self.gamma, "gamma", 0, float("inf"))
        check_between(self.epsilon, "epsilon", 0, 1)
        check_between(self.delta, "delta", 0, 1)

    def _learn(self, rows: Rows) -> None:
        rows, test, training = split_test(rows)
        whitening = fit_whitening(rows)
        fit = learn_ptas(training, whitening, self.gamma, self.epsilon, self.delta)
        coef, intercept = whitening.to_user(fit.plane)
        self.initial_coef_, initial_intercept = whitening.to_user(fit.initial)
        self.initial_intercept_, self.sigma_ = float(initial_intercept), fit.sigma
        self.error_estimate_ = None if test is None else estimate_error(test, coef, intercept, self.delta)
        self._set_weights(coef, intercept, rows.team)

    def _set_constant(self, scores: np.ndarray, n_features: int) -> None:
        super()._set_constant(scores, n_features)
        self.initial_coef_, self.initial_intercept_ = self.coef_[0].copy(), float(scores[0])
        self.sigma_ = self.error_estimate_ = None
