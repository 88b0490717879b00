"""Fewest training mistakes, with a proof."""

import numbers
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..checks import check_between, is_frame
from ..data.margins import margins
from ..data.rows import Rows
from ..default.close_fits import close_fits
from ..exact.learner import search_exact
from ..exact.rounding import rounding_slack
from ..limits import check_memory
from ..runtime.team import Team
from .base import LinearClassifier

# A proof stands only if the rounding of its sums is below this share of the lightest row.
_MAX_SLACK = 0.01


@dataclass(eq=False, repr=False)
class ExactHalfspaceClassifier(LinearClassifier):
    """Minimises sum_i weight_i [y_i != sign(w.x_i + b)] on the training rows, and proves it if time allows.

    Annealed line searches keep a strong incumbent. Branch and bound on boxes of planes, and sets of rows that no
    plane gets all right, raise a lower bound. The search ends when they meet, at the time limit, or on Ctrl-C. Among
    equally good halfspaces it returns one of wide margin. Every rank holds all rows, in up to five float64 copies, and
    each thread up to 340 MB more.

    Parameters
    ----------
    time_limit : float
        Seconds, counted after compilation.
    class_weight, random_state, n_jobs, verbose
        As for `HalfspaceClassifier`.

    Attributes
    ----------
    coef_, intercept_, timings_
        As for `HalfspaceClassifier`.
    n_errors_ : int, or float with weights
        The mistakes that `predict` makes on the training rows.
    lower_bound_ : int, or float with weights
        No halfspace makes fewer, except by parting rows that are tied to within the rounding of X's type.
        Whole numbers are exact; one that would be rounded to join float columns is refused.
    is_optimal_ : bool
        Whether the two are equal.

    Examples
    --------
    >>> model = ExactHalfspaceClassifier().fit([[0, 0], [1, 1], [0, 1], [1, 0]], ["a", "a", "b", "b"])
    >>> model.n_errors_, model.is_optimal_
    (1, True)
    """

    _saved = (*LinearClassifier._saved, "n_errors_", "lower_bound_", "is_optimal_")

    time_limit: float = 10.0

    def _check_parameters(self) -> None:
        if self.time_limit != np.inf:
            check_between(self.time_limit, "time_limit", 0, np.inf)

    def _matrix(self, X: Any, team: Team) -> np.ndarray:
        """Refuses integers that joining them with floats would round: the bound would be for other numbers."""
        matrix = super()._matrix(X, team)
        is_float = np.result_type(*team.gather(matrix.dtype)).kind == "f"
        if is_float and max(float(matrix.max(initial=0)), -float(matrix.min(initial=0))) >= 2**53:
            for part in [X[column] for column in X.columns] if is_frame(X) else [X]:
                for value in np.asarray(part, object).flat:
                    if isinstance(value, numbers.Integral) and int(value) != float(value):
                        raise ValueError(
                            f"X holds the integer {value}, which float64 would round. "
                            "Subtract an offset from its column, or convert it to float yourself"
                        )
        return matrix

    def _learn(self, rows: Rows) -> None:
        team, weight = rows.team, rows.given_weight
        check_memory("The exact search", rows.count * (40 * rows.X.shape[1] + 200), "Use HalfspaceClassifier.")
        X, signed = rows.X, 2.0 * rows.codes - 1
        if weight is not None:
            X, signed = X[weight > 0], (signed * weight)[weight > 0]
        X, signed = team.concatenate(np.asarray(X), signed)
        fit = search_exact(close_fits, X, signed, float(self.time_limit), team.share(rows.seed), team)
        self._set_weights(fit.coef, fit.intercept, team)

        wrong = (margins(rows.X, self.coef_[0], self.intercept_[0], team) >= 0) != rows.codes
        n_errors = team.total(float(wrong.sum() if weight is None else weight[wrong].sum()))
        slack = rounding_slack(np.abs(signed)) * fit.lower_bound
        bound = fit.lower_bound - slack
        is_resolved = slack <= _MAX_SLACK * np.abs(signed).min()
        self.is_optimal_ = bool(is_resolved and n_errors <= fit.lower_bound + slack)
        self.n_errors_ = round(n_errors) if weight is None else n_errors
        self.lower_bound_ = self.n_errors_ if self.is_optimal_ else round(bound) if weight is None else float(bound)

    def _set_constant(self, scores: np.ndarray, n_features: int) -> None:
        super()._set_constant(scores, n_features)
        self.n_errors_, self.lower_bound_, self.is_optimal_ = 0.0, 0.0, True
