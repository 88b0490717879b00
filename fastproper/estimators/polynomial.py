"""The improper learner that the paper starts from."""

from dataclasses import dataclass

import numpy as np

from ..checks import check_integer
from ..data.rows import Rows
from ..data.whitening import fit_whitening
from ..paper.influence import influence_subspace
from ..paper.reduction import fit_polynomials, user_polynomial
from ..runtime.team import Team
from ..solvers.threshold import best_threshold
from .base import Classifier, constant_polynomial

# The threshold is sorted out of at most this many rows.
_THRESHOLD_ROWS = 1_000_000
# A polynomial of labels with no influence above this is a constant.
_NO_INFLUENCE = 1e-12
# Above this share of rows, rarity alone never makes the L1 fit constant.
_RARE = 0.3


@dataclass(eq=False, repr=False)
class PolynomialClassifier(Classifier):
    """sign(P(x) - t), where P minimises E |y - P(x)| and t makes the fewest mistakes.

    This is the learner of Kalai, Klivans, Mansour and Servedio, on whitened columns. If one class is so rare
    that the best P is constant, P is fitted again with the classes balanced. The regression holds about
    256 MB of features, or two rows for each feature if that is more, and samples the rows beyond that.

    Parameters
    ----------
    degree, class_weight, random_state, n_jobs, verbose
        As for `HalfspaceClassifier`.

    Attributes
    ----------
    polynomial_, threshold_ : HermitePolynomial, float
        P, as a function of X's rows, and t.
    timings_
        As for `HalfspaceClassifier`.

    Examples
    --------
    >>> X = np.random.default_rng(0).standard_normal((2000, 2))
    >>> y = X[:, 0] * X[:, 1] > 0
    >>> PolynomialClassifier(degree=2).fit(X, y).score(X, y) > 0.9
    True
    """

    _saved = (*Classifier._saved, "polynomial_", "threshold_")

    degree: int | str = "auto"

    def _check_parameters(self) -> None:
        check_integer(self.degree, "degree", 1, "auto")

    def _learn(self, rows: Rows) -> None:
        team, whitening = rows.team, fit_whitening(rows)
        is_rare = rows.class_counts.min() < _RARE * rows.count
        for balance in (False, True) if is_rare else (False,):
            frame, (fitted,) = fit_polynomials(rows, whitening, self.degree, ("l1",), 1, balance)
            if team.share(len(influence_subspace(fitted, threshold=_NO_INFLUENCE).influences)):
                break
        self.polynomial_ = polynomial = team.share(user_polynomial(fitted, whitening, frame))
        with team.stage("threshold"):
            sample = rows.sample(_THRESHOLD_ROWS)
            blocks = team.map(lambda some: polynomial.values(sample.block(some)), len(sample), polynomial.block_rows)
            scores, signed = team.concatenate(np.concatenate(blocks), (sample.y * sample.weight).astype(np.float64))
            self.threshold_ = best_threshold(scores, signed)[0]

    def _set_constant(self, scores: np.ndarray, n_features: int) -> None:
        self.polynomial_, self.threshold_ = constant_polynomial(scores[0], n_features), 0.0

    def _scores(self, X: np.ndarray, team: Team) -> np.ndarray:
        return self.polynomial_.evaluate(X, team) - self.threshold_
